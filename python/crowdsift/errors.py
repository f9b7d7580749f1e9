"""The exceptions and warnings that crowdsift raises on purpose."""

__all__ = ["CrowdsiftError", "CrowdsiftWarning", "InputError", "InputTypeError"]


class CrowdsiftError(Exception):
    """The base class for problems that the caller can fix. Its one-line message names the cause.

    Example:
        >>> try:
        ...     crowdsift.read_answers("missing.csv")
        ... except crowdsift.CrowdsiftError as error:
        ...     print(error)
        missing.csv: no such file
    """


class InputError(CrowdsiftError, ValueError):
    """A value, file or parameter is missing, malformed or past a limit. Also a `ValueError`.

    Example:
        >>> try:
        ...     crowdsift.read_answers("examples/transcripts.csv", text=9)
        ... except crowdsift.InputError as error:
        ...     print(error)
        examples/transcripts.csv: --text is 9, but the columns are numbered 1 to 3
    """


class MissingColumnError(InputError, KeyError):
    """A frame lacks a column. Also a `KeyError`, as in pandas."""

    # A `KeyError` would put its message in quotes.
    __str__ = InputError.__str__


class MissingSkillError(InputError, AssertionError):
    """A worker has no skill. Also an `AssertionError`, as in crowd-kit."""


class InputTypeError(CrowdsiftError, TypeError):
    """A value or parameter has the wrong type. Also a `TypeError`.

    Example:
        >>> try:
        ...     crowdsift.read_answers("examples/transcripts.csv", header="yes")
        ... except crowdsift.InputTypeError as error:
        ...     print(error)
        header must be bool, not str
    """


class CrowdsiftWarning(UserWarning):
    """The call worked, but its result may not mean what the caller expects.

    Example:
        An audit compares labels, so it warns when all texts have the same one.

        >>> import warnings
        >>> texts, labels = ["great film", "great cast"], ["good", "good"]
        >>> with warnings.catch_warnings(record=True) as caught:
        ...     warnings.simplefilter("always", crowdsift.CrowdsiftWarning)
        ...     result = crowdsift.audit(texts, labels)
        >>> caught[0].category.__name__
        'CrowdsiftWarning'
    """
