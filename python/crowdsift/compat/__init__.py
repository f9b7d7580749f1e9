"""The peers' defaults, where ours differ, for the same numbers by changing one import."""
