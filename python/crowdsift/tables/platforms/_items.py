"""Gives each item one id, where the files' own ids cannot be trusted."""

import hashlib
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from crowdsift.tables._names import unique
from crowdsift.tables._views import ParsedView, parsed_records
from crowdsift.tables.platforms._layout import Layout

# An id in one file, and a hash of the content that it has there.
_Item = tuple[str, bytes]
# Label Studio files an upload under its project with a random prefix, and signs links anew.
_UPLOAD = re.compile(r"/data/upload/\d+/[0-9a-f]{8}-|(?<=\S)\?\S*(Signature|sig)=\S*")


def _item(task: object, *content: object) -> dict[str, _Item]:
    texts = [_UPLOAD.sub("", str(it)).strip() for it in content]
    return {
        "item": (
            "" if task is None else str(task),
            hashlib.blake2b(repr(texts).encode(), digest_size=12).digest(),
        )
    }


def _renamed(names: Mapping[_Item, str], task: object, *content: object) -> dict[str, object]:
    return {"task": names.get(_item(task, *content)["item"], task)}


class _Items:
    """The items of the files so far, by the ids that they have been given."""

    def __init__(self) -> None:
        self._contents: dict[str, bytes] = {}
        self._ids: dict[bytes, list[str]] = {}

    def add(self, layout: Layout, items: Sequence[_Item]) -> dict[_Item, str]:
        """Gives the new id of each of a file's items that needs one. A few matches are no sign of
        another project, because some texts recur by chance and some are edited."""
        contents = self._contents
        known = [it for it in items if it[0] in contents]
        are_reused = 2 * sum(contents[task] != content for task, content in known) > len(known)
        others = [it for it in items if contents.get(it[0]) != it[1]]
        matches = sum(content in self._ids for _, content in others)
        are_moved = matches > 0 and 5 * matches >= min(len(items), len(contents))
        if are_moved and not layout.is_form and max(Counter(it for _, it in items).values()) > 1:
            raise layout.reader.source.error(
                "other files have the same items under other ids, and some items look alike; "
                "name the columns that tell the items apart with --task"
            )
        names, taken = {}, {task for task, content in items if contents.get(task) == content}
        for task, content in others:
            same = (it for it in self._ids.get(content, ()) if are_moved and it not in taken)
            if (name := next(same, None)) is None:
                name = unique(task, contents) if are_reused or are_moved else task
                if contents.setdefault(name, content) == content:
                    self._ids.setdefault(content, []).append(name)
            taken.add(name)
            if name != task:
                names[task, content] = name
        return names


def matched_by_content(layouts: list[Layout]) -> list[Layout]:
    """A project for each annotator gives one item several ids, and two installations give one id to
    different items. An item keeps the id that it has in the first file."""
    if len(layouts) < 2 or not all(it.content and len(it.task) == 1 for it in layouts):
        return layouts
    shared = set.intersection(*(set(map(it.column_name, it.content)) for it in layouts))
    found, items = [], _Items()
    for layout in layouts if shared else ():
        inputs = layout.task + sorted(
            (n for n in layout.content if layout.column_name(n) in shared), key=layout.column_name
        )
        own = dict.fromkeys(it["item"] for it in parsed_records(layout.reader, inputs, _item))
        if names := items.add(layout, [it for it in own if it[0]]):
            view = ParsedView(
                layout.reader, inputs, partial(_renamed, names), {}, replaced={"task": inputs[0]}
            )
            layout = replace(layout, reader=view)
        found.append(layout)
    if all(it is own for it, own in zip(found, layouts, strict=False)):
        return layouts
    return [
        replace(it, name=f"{it.name} whose items were matched by their content") for it in found
    ]
