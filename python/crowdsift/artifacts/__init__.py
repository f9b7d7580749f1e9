"""The audit of a labelled data set. It finds lexical artifacts: tokens that give a label away."""
