"""The formats that users store, with their versions and migrations.

Whatever a release has stored must open in every later one. `tests/stored` has samples of each.
"""
