"""The plan for preference pairs and multiple choice: a prompt, its options, and the right one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift._data.names import label_text
from crowdsift.errors import InputError
from crowdsift.tables import _cells
from crowdsift.tables._literals import json_value, structure
from crowdsift.tables._names import DOCUMENT, choose, named, require_distinct, simplified
from crowdsift.tables._printable import quoted
from crowdsift.tables._reader import TEXT, Chunk, Reader, is_blank
from crowdsift.tables._request import Request
from crowdsift.tables._summary import ReadSummary
from crowdsift.tables.plans._plan import ROW, Plan
from crowdsift.tables.platforms._layout import Layout
from crowdsift.tables.platforms._wide import expanded, numbered_families

# The label is the right option's place from 0. It is empty for a pair, whose first option is right.
CHOICES = pa.schema({"text": TEXT, "label": TEXT, "options": pa.list_(TEXT)})
_PROMPT = ("prompt", "question", "instruction"), ("query", "input", "ctx", "context", "text")
_RIGHT = ("label", "answerkey", "answeridx", "answerindex"), ("answer", "correct", "gold", "winner")
_LISTS = ("choices", "options", "endings", "candidates")
_STEMS = ("choice", "option", "ending", "response", "answer", "sol")
_MESSAGES = re.compile(r"""(?s)^\s*\[?\s*\{.*['"](role|from)['"]""")
_ROWS_SEARCHED = 100_000
# How a label names the right option: by its text, or by its place counted from 0 or from 1.
_Naming = Literal["text", 0, 1]


def _said(cell: object) -> str:
    """A text, or a list of chat messages as one text."""
    if isinstance(cell, str):
        if not _MESSAGES.match(cell):
            return cell
        cell = structure(cell) or cell
    if isinstance(cell, list):
        return "\n\n".join(map(_said, json_value(cell)))
    if not isinstance(cell, dict):
        return "" if cell is None else cell if isinstance(cell, str) else label_text(cell)
    words = _said(next((cell[it] for it in ("content", "value", "text") if it in cell), None))
    return f"{role}: {words}" if (role := cell.get("role") or cell.get("from")) else words


def _texts(chunk: Chunk, column: int) -> pa.Array:
    if not pa.types.is_nested(chunk.columns[column].type):
        cells = _cells.texts(chunk, column, "--options").fill_null("")
        if not pc.match_substring_regex(cells, _MESSAGES.pattern).true_count:
            return cells
    return pa.array(map(_said, chunk.columns[column].to_pylist()), TEXT)


def _listed(cell: object) -> tuple[list[str], list[str]]:
    """The options in one cell, and their names if they have any."""
    value = structure(cell) if isinstance(cell, str) else json_value(cell)
    if isinstance(value, dict) and isinstance(value.get("text"), list):
        return list(map(_said, value["text"])), list(map(str, value.get("label") or ()))
    if isinstance(value, dict):
        return list(map(_said, value.values())), list(value)
    value = value or []
    names = [str(it["label"]) for it in value if isinstance(it, dict) and "label" in it]
    return list(map(_said, value)), names


def _place(label: str, options: list[str], names: list[str], naming: _Naming) -> int:
    """-1 if the label names none of the options."""
    trimmed, key = [it.strip() for it in options], simplified(label).strip("().")
    if naming == "text" or not key.isdecimal():
        for known in (trimmed, names):
            if label in known and (naming == "text" or known is names or len(key) > 1):
                return known.index(label)
        key = key.removeprefix("model")
        ends = [n for n, it in enumerate(names) if simplified(it).endswith(key)]
        is_letter = len(key) == 1 and key.isalpha()
        place = ends[0] if len(ends) == 1 else ord(key) - ord("a") if is_letter else -1
    else:
        place = names.index(key) if key in names else int(key) - naming
    return place if 0 <= place < len(options) and trimmed[place] else -1


def _usual_options(reader: Reader) -> list[int]:
    """Options that are the same in every row are only the list of the classes."""
    letters = [n for it in "abcdefgh" for n in named(reader, [it])]
    families = (own for stem, own in numbered_families(reader).items() if stem in _STEMS)
    several = [own for own in (*(list(it.values()) for it in families), letters) if len(own) > 1]
    lists = [
        n for n in named(reader, _LISTS) if any(_listed(it)[0] for it in reader.sample([n])[0])
    ]
    found = lists[:1] or next(iter(several), [])
    rows = list(map(str, zip(*reader.sample(found), strict=True)))
    return [] if len(rows) > 1 and len(set(rows)) == 1 and named(reader, DOCUMENT) else found


@dataclass(frozen=True)
class ChoicesPlan(Plan):
    prompt: Sequence[int]
    # One column of lists, or a column for each option.
    options: Sequence[int]
    label: int | None
    drop_missing: bool
    na_values: Sequence[str]
    naming: _Naming = 0

    @classmethod
    def of(cls, layout: Layout, request: Request, drop_missing: bool) -> "ChoicesPlan | None":
        """None unless the user or the names of the columns say that the rows are choices."""
        reader, given, label = layout.reader, next(iter(request.answer_columns), None), None
        is_judged = request.task or request.worker or request.worker_from_file or layout.is_export
        is_open = not (request.text or request.keep or request.options or is_judged)
        is_open = is_open and not named(reader, ["text"])
        sides = [
            named(reader, [it], [f"{it}response", f"response{it}", f"text{it}"])
            for it in ("chosen", "rejected")
        ]
        if request.chosen or request.rejected or (is_open and given is None and all(sides)):
            if request.options or given is not None:
                raise InputError("--chosen and --rejected cannot be used with --options or --label")
            asked = zip(
                ("--chosen", "--rejected"), (request.chosen, request.rejected), sides, strict=True
            )
            options = [choose(reader, flag, next(iter(it), None), own) for flag, it, own in asked]
        else:
            labels = named(reader, *_RIGHT)
            options = expanded(reader, "--options", request.options, set())
            if not (
                options := options
                or (_usual_options(reader) if is_open and (labels or given) else [])
            ):
                return None
            label = choose(reader, "--label", given, labels)
        if request.keep:
            raise InputError("--metadata is the same for all options, so it cannot give one away")
        prompt = [choose(reader, "--text", it) for it in request.text] or named(reader, *_PROMPT)
        require_distinct(
            reader, {}, "--options", [*prompt, *options, *([] if label is None else [label])]
        )
        plan = cls(layout, prompt, options, label, drop_missing, request.na_values)
        return plan if label is None else replace(plan, naming=plan._naming(request.needs_labels))

    def _naming(self, must_be_sure: bool) -> _Naming:
        chunk = self.layout.reader.head(self.columns(), _ROWS_SEARCHED)
        rows = [it for it in zip(self._labels(chunk), self._options(chunk), strict=True) if it[0]]
        if all(label in map(str.strip, options) for label, (options, _) in rows):
            return "text"
        numbers = [
            (int(it), len(own)) for it, (own, names) in rows if it.isdecimal() and it not in names
        ]
        if not numbers or any(number == 0 for number, _ in numbers):
            return 0
        if not must_be_sure or any(number == count for number, count in numbers):
            return 1
        raise chunk.source.error(
            "the labels do not show whether the options are counted from 0 or from 1; "
            "write each label as a letter, or as the text of the right option"
        )

    def _labels(self, chunk: Chunk) -> list[str]:
        assert self.label is not None
        cells = _cells.texts(chunk, self.label, "--label").fill_null("").to_pylist()
        return ["" if it in self.na_values else it for it in (label_text(c.strip()) for c in cells)]

    def _options(self, chunk: Chunk) -> list[tuple[list[str], list[str]]]:
        if len(self.options) == 1:
            return list(map(_listed, chunk.columns[self.options[0]].to_pylist()))
        names = [self.layout.reader.names[it] for it in self.options]
        columns = [_texts(chunk, it) for it in self.options]
        # A question with fewer options leaves its last columns empty.
        ends = np.max([max(n, 2) * ~np.asarray(is_blank(it)) for n, it in enumerate(columns, 1)], 0)
        rows = zip(*(it.to_pylist() for it in columns), strict=True)
        return [(list(row[:end]), names) for row, end in zip(rows, ends.tolist(), strict=True)]

    def roles(self) -> dict[str, list[int]]:
        if self.label is None:
            return {
                "prompt": [*self.prompt],
                "chosen": [self.options[0]],
                "rejected": [self.options[1]],
            }
        return {"prompt": [*self.prompt], "options": [*self.options], "label": [self.label]}

    def convert(self, chunk: Chunk, schema: pa.Schema, summary: ReadSummary) -> list[pa.Array]:
        rows, places = self._options(chunk), [""] * len(chunk)
        faults = [
            (
                pa.array([len(it) < 2 for it, _ in rows], pa.bool_()),
                "text",
                "the row has fewer than two options",
            )
        ]
        if self.label is not None:
            labels = zip(self._labels(chunk), rows, strict=True)
            places = [str(_place(it, *own, self.naming) if it else -1) for it, own in labels]
            cause = f"{quoted(self.layout.reader.names[self.label])} names none of the options"
            faults.append((pc.equal(pa.array(places, TEXT), "-1"), "label", cause))
        prompts = [_texts(chunk, it) for it in self.prompt] or [
            pa.repeat(pa.scalar("", TEXT), len(chunk))
        ]
        columns = [
            pc.binary_join_element_wise(*prompts, pa.scalar("\n", TEXT)),
            pa.array(places, TEXT),
            pa.array([it for it, _ in rows], pa.list_(TEXT)),
            *(it for n, it in chunk.columns.items() if n == ROW),
        ]
        is_kept = pa.repeat(True, len(chunk))
        for is_faulty, what, cause in faults:
            if not self.drop_missing:
                advice = "pass --missing drop to leave such rows out, or --text to audit one column"
                chunk.raise_for(is_faulty, f"{cause}; {advice}")
            summary.leave_out(f"missing {what}", pc.and_(is_kept, is_faulty).true_count)
            is_kept = pc.and_not(is_kept, is_faulty)
        summary.use(is_kept.true_count)
        return [it.filter(is_kept) for it in columns]
