"""The `crowdsift` command."""

from crowdsift.cli._main import main

__all__ = ["main"]
