"""The exceptions and warnings that crowdsift raises on purpose."""

__all__ = ["CrowdsiftError", "CrowdsiftWarning", "InputError", "InputTypeError"]


class CrowdsiftError(Exception):
    """A problem that the caller can mend. The message is one line and names the cause."""


class InputError(CrowdsiftError, ValueError):
    """A value, file or parameter is missing, malformed or past a limit."""


class InputTypeError(CrowdsiftError, TypeError):
    """A value or parameter has the wrong type."""


class CrowdsiftWarning(UserWarning):
    """The call worked, but its result may not mean what the caller expects."""
