"""The peers' defaults, where ours differ, for the same numbers by changing one import."""

from crowdsift.compat import crowdkit, lexartifacts

__all__ = ["crowdkit", "lexartifacts"]
