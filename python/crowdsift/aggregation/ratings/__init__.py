"""Ratings: scores, grades and measurements."""
