"""Finds columns by name or number, and lists the names that are recognised without a flag."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache

from crowdsift.errors import InputError
from crowdsift.tables._printable import listed, quoted
from crowdsift.tables._reader import Reader
from crowdsift.tables._request import Column

TASK = ("task", "taskid")
TASK_LIKE = ("item", "itemid", "questionid", "hitid")
WORKER = ("worker", "workerid", "annotator", "annotatorid", "performer", "rater", "raterid")
PEOPLE = (*WORKER, "coder", "judge", "labeler", "labeller", "transcriber")
ANSWER = (
    *("text", "answer", "output", "response", "workeranswer"),
    *("transcription", "transcript", "translation"),
)
TRUTH = ("truth", "gold", "trueanswer", "truetext", "groundtruth", "reference", "gt")
DOCUMENT = ("tweet", "sentence", "utterance", "comment", "review", "content", "document", "query")
LABEL = ("label", "labels")
LABEL_LIKE = ("category", "class", "intent", "sentiment", "target", "tags")
TRUE_LABEL = ("truelabel", "goldlabel")
PLATFORM_PREFIXES = ("input:", "output:", "golden:", "assignment:", "input.", "answer.")

_HEADER_WORDS = frozenset(
    (*TASK, *TASK_LIKE, *WORKER, *ANSWER, *TRUTH, *DOCUMENT, *LABEL, *LABEL_LIKE, "id", "audio")
) | {"unitid", "classificationid", "subjectids", "annotations", "workers", "answers"}
_HEADER_WORDS |= {"chosen", "rejected", "choices", "options", "prompt", "question"}
_HEADER_WORDS |= {"left", "right", "winner", "loser", "modela", "modelb"}
_HEADER_WORDS |= {"rating", "spans", "ranking", "responseid", "startdate", "timestamp"}


def folded(name: str) -> str:
    """Return the name without case, white space or a byte-order mark."""
    return "".join(name.replace("\ufeff", "").casefold().split())


@lru_cache(maxsize=4096)
def simplified(name: str) -> str:
    """Like `folded`, but also without `_` and `-`, so that `Task_ID` matches `taskid`."""
    return folded(name).replace("_", "").replace("-", "")


def as_number(column: Column) -> int | None:
    if isinstance(column, int):
        return column
    return int(column) if column.strip().isdecimal() else None


@dataclass(frozen=True)
class RequestedColumns:
    """The columns that the user asked for. Their names help to tell which row is the header."""

    names: frozenset[str]
    by_number: bool

    @classmethod
    def of(cls, given: Sequence[Column]) -> "RequestedColumns":
        names = frozenset(simplified(str(column)) for column in given if as_number(column) is None)
        return cls(names, by_number=bool(given) and not names)

    def count_names(self, row: Sequence[str]) -> int:
        """Count the distinct cells of a row that look like column names."""
        return sum(
            name in _HEADER_WORDS or name in self.names or name.startswith(PLATFORM_PREFIXES)
            for name in {simplified(cell) for cell in row if len(cell) < 200}
        ) + self._count_numbered_people(row)

    @staticmethod
    def _count_numbered_people(row: Sequence[str]) -> int:
        """A row of data may name one worker as `rater1`, but seldom two."""
        count = len({it for it in row if simplified(it[:200]).rstrip("0123456789") in PEOPLE})
        return count if count > 1 else 0

    def finds_header(self, lines: Sequence[str]) -> bool:
        """Whether one of the first lines has several column names, whatever its delimiter is."""
        return any(self.count_names(re.split(r'[\t,;|"]', line)) > 1 for line in lines[:30])


def named(reader: Reader, *tiers: Sequence[str]) -> list[int]:
    """Return the columns that have one of the given names.

    Each tier is a list of names, and a later tier is tried only if the earlier ones match nothing.
    """
    for tier in tiers:
        if found := [n for n, name in enumerate(reader.names) if simplified(name) in tier]:
            return found
    return []


def prefixed(reader: Reader, prefix: str) -> list[int]:
    return [number for number, name in enumerate(reader.names) if folded(name).startswith(prefix)]


def documents(reader: Reader, prefix: str) -> list[int]:
    """Return the columns of a task's own data that could hold the text that was labelled."""
    tiers = (["text"], DOCUMENT)
    return named(reader, *([prefix + name for name in tier] for tier in tiers))


def matching(reader: Reader, given: Column, *, by_number: bool = True) -> list[int]:
    """Return the columns that a name stands for, or the one with that number, even if too high."""
    if by_number and (number := as_number(given)) is not None:
        return [number - 1]
    for spell in (str, folded, simplified):
        wanted = spell(str(given))
        found = [n for n, name in enumerate(reader.names) if spell(name) == wanted]
        found = found or [n for n, own in reader.aliases.items() if wanted in map(spell, own)]
        if found:
            return found
    return []


def require_distinct(reader: Reader, roles: dict[int, str], flag: str, columns: list[int]) -> None:
    """Record in `roles` that `flag` uses `columns`, none of which may be in use already."""
    for column in columns:
        name = quoted(reader.names[column])
        if roles.get(column) == flag:
            raise reader.source.error(f"{flag} is given the column {name} twice")
        if roles.setdefault(column, flag) != flag:
            raise reader.source.error(f"{roles[column]} and {flag} are both the column {name}")


def choose(reader: Reader, flag: str, given: Column | None, candidates: Sequence[int] = ()) -> int:
    """Return the number, from 0, of the column that the user gave, or else the only candidate."""
    role = flag.removeprefix("--").replace("-", " ")
    if given is not None:
        candidates = matching(reader, given)
        if not candidates:
            raise not_found(reader, f"no column {quoted(str(given))} for {flag}", flag)
        if not 0 <= candidates[0] < len(reader.names):
            raise reader.source.error(
                f"{flag} is {candidates[0] + 1}, "
                f"but the columns are numbered 1 to {len(reader.names)}"
            )
    if not candidates:
        raise not_found(reader, f"cannot tell which column is the {role}", flag)
    if len(candidates) > 1:
        options = ", ".join(f"{quoted(reader.names[n])} ({n + 1})" for n in candidates[:40])
        raise reader.source.error(
            f"several columns could be the {role}: {options}; choose one with {flag}"
        )
    return candidates[0]


def not_found(reader: Reader, cause: str, flag: str) -> InputError:
    if not reader.has_header:
        return reader.source.error(
            f"{cause}: no header was recognised; give {flag} a number from 1 to "
            f"{len(reader.names)}, or a name if the first row is a header"
        )
    advice = f"give {flag} a number or one of {listed(reader.names)}"
    if flag == "--worker":
        advice += (
            ", or a pattern if each worker has a column; for a file each, pass --worker-from-file"
        )
    return reader.source.error(f"{cause}; {advice}")


def unique(name: str, used: Collection[str]) -> str:
    numbered = (f"{name} ({n})" for n in range(2, len(used) + 2))
    return name if name not in used else next(other for other in numbered if other not in used)
