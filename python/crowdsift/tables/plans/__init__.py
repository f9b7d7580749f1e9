"""Decides which columns of a file to read and which rows to keep.

There is one kind of plan for workers' answers, one for labelled texts, and one for the gold (the
true answers).
"""
