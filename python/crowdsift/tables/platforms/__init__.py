"""The annotation platforms whose exports are recognised, with one module for each.

To add a platform, write a module with a `layout(reader)` function that returns `None` for other
files, and list that function in `_EXPORTS`.
"""

from crowdsift.tables._reader import Reader
from crowdsift.tables.platforms import _label_studio, _mechanical_turk, _plain, _toloka
from crowdsift.tables.platforms._layout import Layout

_EXPORTS = (_toloka.layout, _mechanical_turk.layout, _label_studio.layout)


def recognise(reader: Reader) -> Layout:
    """Return the layout of the first platform that fits the file, or else of a plain table."""
    return next(filter(None, (layout(reader) for layout in _EXPORTS)), _plain.layout(reader))
