"""Lexical artifacts: tokens and phrases that give a label away."""
