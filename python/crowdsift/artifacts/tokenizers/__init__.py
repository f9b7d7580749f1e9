"""Loads the tokenizer, the stop words and the emoji."""
