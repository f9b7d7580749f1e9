"""Decides which columns hold the workers' answers, and accounts for all the others."""

import re
from collections.abc import Collection, Sequence

from crowdsift.errors import InputError
from crowdsift.tables._names import not_found, simplified
from crowdsift.tables._printable import listed, quoted
from crowdsift.tables._sample import Sample
from crowdsift.tables._shapes import DOUBT, REGIONS, STRUCTURE, UNREADABLE, shape_of
from crowdsift.tables.kinds._base import LABEL_CELLS, TEXT_CELLS, CellKind
from crowdsift.tables.platforms._layout import Layout

# Such a column differs from row to row, and yet is nobody's answer.
_BOOKKEEPING = re.compile(
    r"unnamed:\d+|index.*|.*(id|ids|time|times|timestamp|date|seconds|duration|ms|status|weight)"
    r"|(created|updated|submitted|started|finished)(at|on)?|ts|ip|batch|confidence|skill|trust"
    r"|embeddings?|vectors?|(worker|annotator|rater|user).*"
)
_REMARKS = re.compile(r"(comment|note|remark)s?")
_AS_OTHER_KIND = {
    "spans": "holds spans, whose places would be lost as labels; read it with --spans",
    "ranking": "holds rankings, whose order would be lost as labels; read it with --ranking, or if "
    "the order means nothing, pass --exact-labels",
    REGIONS: "holds drawings or regions, whose places would be lost as labels",
}


def _is_bookkeeping(layout: Layout, column: int) -> bool:
    """pandas and R give the column of row numbers an empty name."""
    is_unnamed = layout.reader.has_header and not layout.reader.names[column].strip()
    return is_unnamed or bool(_BOOKKEEPING.fullmatch(simplified(layout.column_name(column))))


class Questions:
    """`roles` has the columns of each file that are in use for something else than answers."""

    def __init__(
        self,
        layouts: Sequence[Layout],
        roles: Sequence[Collection[int]],
        kinds: Sequence[CellKind],
        sample: Sample,
    ) -> None:
        self._layouts, self._roles, self.sample = layouts, roles, sample
        self._kinds = {it.name: it for it in kinds}
        self._shapes: dict[tuple[str, bool], str | None] = {}
        # Why a column that could have been an answer was not taken.
        self._reasons: dict[str, str] = {}

    def _shape(self, layout: Layout, column: int, is_label_asked: bool = False) -> str | None:
        if column in layout.kinds:
            return layout.kinds[column]
        if (key := (layout.column_name(column), is_label_asked)) not in self._shapes:
            is_stated = column in (*layout.label, *layout.entries) and column not in layout.unstated
            expects_sets = None if layout.is_export and is_stated else is_label_asked
            self._shapes[key] = shape_of(*self.sample.filled(key[0]), expects_sets)
        return self._shapes[key]

    def _candidates(self, layout: Layout, taken: Collection[int]) -> dict[int, CellKind]:
        """A later kind goes before text, which most exports take any answer for."""
        found = {n: it for it in self._kinds.values() for n in it.recognised(layout)}
        if layout.is_export and not layout.is_form:
            found = dict.fromkeys(layout.answers, TEXT_CELLS) | found
        candidates = {}
        for column in sorted(found.keys() - {*taken, *layout.unread, *layout.forms}):
            is_open = found[column].name in (TEXT_CELLS.name, LABEL_CELLS.name)
            shape, name = is_open and self._shape(layout, column), layout.column_name(column)
            if shape == DOUBT:
                raise layout.reader.source.error(
                    f"the order of the lists in {quoted(name)} seems to matter. If they are "
                    "rankings, name the column with --ranking, and if they are sets, with --label"
                )
            if shape in (STRUCTURE, REGIONS):
                self._reasons[name] = UNREADABLE
            else:
                candidates[column] = self._kinds.get(shape or "", found[column])
        context = {n for kind in candidates.values() for n in kind.context(layout)}
        return {column: kind for column, kind in candidates.items() if column not in context}

    def _open(self, layout: Layout, columns: Collection[int], cause: str) -> InputError:
        options = ", ".join(
            f"{quoted(layout.column_name(n))} ({n + 1})" for n in sorted(columns)[:40]
        )
        return layout.reader.source.error(
            f"several columns could be the answer: {options}{cause}; choose with --text, --label, "
            "--rating, --spans or --ranking"
        )

    def _answered(
        self, layout: Layout, found: dict[int, CellKind], taken: Collection[int]
    ) -> list[int]:
        """Where the file does not say which columns are answers, those that vary in a task are."""
        sample, name = self.sample, layout.column_name
        others = (n for n in layout.own_columns() if n not in (*found, *taken, *layout.answers))
        rivals = [
            n
            for n in others
            if not (_is_bookkeeping(layout, n) or _REMARKS.fullmatch(simplified(name(n))))
        ]
        usual = [n for n in found if not layout.is_export or n in (*layout.text, *layout.label)]
        has_unreadable = any(self._reasons.get(name(n)) == UNREADABLE for n in layout.own_columns())
        if (
            len(found) == len(usual) == 1
            and not has_unreadable
            and (layout.is_export or not rivals)
        ):
            return list(found)
        # The shape of a platform's own cells shows that they are answers, even if all agree.
        stated = [
            n
            for n in found
            if layout.is_export and (n in (*layout.gold, *layout.entries) or self._shape(layout, n))
        ]
        varying = [n for n in found if n in stated or sample.varies(name(n))]
        if not layout.is_export and len({found[n].name for n in varying}) < len(varying):
            raise self._open(layout, varying, "")
        if not varying and not has_unreadable:
            if rivals := [n for n in rivals if not layout.is_export and sample.varies(name(n))]:
                same = f". {listed(list(map(name, found)))} is the same for all workers of a task"
                raise self._open(layout, [*found, *rivals], same)
            if len(varying := usual) > 1:
                raise self._open(layout, varying, "")
        reason = (
            "it is the same for all workers of a task"
            if sample.shared_tasks
            else "it may be the task's own"
        )
        self._reasons |= {name(n): reason for n in found if n not in varying}
        return varying

    def recognised(self) -> list[tuple[CellKind, dict[int, int]]]:
        """Each question's kind, and its column by the number of the file."""
        each, known = [], {}
        for layout, taken in zip(self._layouts, self._roles, strict=True):
            # Many files of one shape need only one decision.
            if (key := (layout.name, *layout.reader.names)) not in known or layout.is_form:
                found = self._candidates(layout, taken)
                own = (
                    self._answered(layout, found, taken) if found and not layout.is_form else found
                )
                known[key] = {column: found[column] for column in own}
            each.append(known[key])
            if not each[-1]:
                raise self._none(layout)
        kinds = list(self._kinds.values())
        singles = [next(iter(it.items())) for it in each if len(it) == 1]
        is_alike = len(singles) == len(each) and len({kind.name for _, kind in singles}) == 1
        # Plain files may each have another name for their one column of answers.
        if is_alike and not any(it.is_form for it in self._layouts):
            return [(singles[0][1], dict(enumerate(column for column, _ in singles)))]
        questions: dict[str, tuple[CellKind, dict[int, int]]] = {}
        for file, (layout, columns) in enumerate(zip(self._layouts, each, strict=True)):
            for column, kind in columns.items():
                name = simplified(layout.column_name(column))
                first, places = questions.get(name, (kind, {}))
                # A file in which a question stayed empty may not show its kind.
                questions[name] = max(first, kind, key=kinds.index), places | {file: column}
        return sorted(questions.values(), key=lambda it: kinds.index(it[0]))

    def _none(self, layout: Layout) -> InputError:
        reasons = {name: it for name, it in self._reasons.items() if it == UNREADABLE}
        for name, reason in (
            reasons | {layout.column_name(n): it for n, it in layout.unread.items()}
        ).items():
            advice = (
                f"name another column, or a key of this one, as in --text {quoted(name + '.KEY')}"
            )
            return layout.reader.source.error(f"cannot read {quoted(name)}: {reason}; {advice}")
        return not_found(layout.reader, "cannot tell which column is the text", "--text")

    def check(self, layout: Layout, column: int, kind: CellKind, is_exact: bool) -> None:
        """Raises if a column that the user named would lose its structure."""
        name, cause = quoted(layout.column_name(column)), None
        if layout.unread.get(column) == UNREADABLE:
            cause = f"cannot be read: {UNREADABLE}"
        elif kind.name == LABEL_CELLS.name or (
            kind.name == TEXT_CELLS.name and column in layout.kinds
        ):
            shape = self._shape(layout, column, True) or ""
            cause = None if is_exact and shape == "ranking" else _AS_OTHER_KIND.get(shape)
        if cause:
            raise layout.reader.source.error(f"{name} {cause}")

    def is_choice(self, layout: Layout, column: int) -> bool:
        name = layout.column_name(column)
        return column not in layout.entries and self.sample.is_short_list(
            name, column in layout.unstated
        )

    def unused(self, layout: Layout, used: Collection[int]) -> tuple[dict[str, str], list[int]]:
        """Why each column that may hold something of a worker's was not used, and which of those
        columns hold answers."""
        reasons, answers = {}, []
        named = {n for kind in self._kinds.values() for n in kind.recognised(layout)}
        for column in (n for n in layout.own_columns() if n not in used):
            name = layout.column_name(column)
            is_question = column in layout.unread or (layout.is_form and column in named)
            varies = not is_question and self.sample.varies(name)
            if is_question or (varies and (column in named or column in layout.answers)):
                answers.append(column)
                reasons[name] = layout.unread.get(column) or self._reasons.get(
                    name, "it was not asked for"
                )
            elif name in self._reasons:
                reasons[name] = self._reasons[name]
            elif varies and layout.is_export:
                reasons[name] = "the platform does not list it among the answers"
            elif varies:
                reasons[name] = "it was not named as an answer"
                answers += [] if _is_bookkeeping(layout, column) else [column]
            elif not (self.sample.is_whole or layout.is_form or self.sample.filled(name)[0]):
                reasons[name] = "it is empty in the first rows"
        return reasons, answers
