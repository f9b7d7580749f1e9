"""Finds the workers who copy each other, for any kind of answer."""
