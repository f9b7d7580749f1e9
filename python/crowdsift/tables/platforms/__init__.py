"""The annotation platforms whose exports are recognised, with one module for each.

To add a platform, write a module with a `layout(reader, request)` function that returns `None` for
other files, and list that module in `_EXPORTS`.
"""

from crowdsift.tables._reader import Reader
from crowdsift.tables._request import Request
from crowdsift.tables.platforms import (
    _argilla,
    _doccano,
    _figure_eight,
    _hugging_face,
    _label_studio,
    _mechanical_turk,
    _plain,
    _prodigy,
    _spacy,
    _toloka,
    _zooniverse,
)
from crowdsift.tables.platforms._folders import with_folder_columns
from crowdsift.tables.platforms._layout import Layout
from crowdsift.tables.platforms._nested import with_nested_columns

_EXPORTS = (
    *(_toloka, _mechanical_turk, _label_studio, _zooniverse),
    *(_figure_eight, _argilla, _prodigy, _doccano, _spacy),
)


def recognise(reader: Reader, request: Request) -> Layout:
    """Return the layout of the first platform that fits the file, or else of a plain table."""
    reader = with_folder_columns(_hugging_face.with_class_names(reader))
    found = next(filter(None, (export.layout(reader, request) for export in _EXPORTS)), None)
    return with_nested_columns(found or _plain.layout(reader, request), request)
