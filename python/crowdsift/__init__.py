"""Quality control of crowd-labelled text."""
