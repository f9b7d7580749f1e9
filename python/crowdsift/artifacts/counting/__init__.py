"""Counts tokens by label, and ranks and finds them."""
