"""Other libraries' defaults, for changing one import and keeping the same numbers."""
