"""Spans: labelled parts of a text."""
