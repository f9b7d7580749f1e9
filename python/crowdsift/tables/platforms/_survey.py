"""A survey, which has a row for each worker and a column for each task."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pyarrow.compute as pc

from crowdsift.tables import _cells
from crowdsift.tables._fields import is_pattern
from crowdsift.tables._names import choose, matching, named, simplified
from crowdsift.tables._reader import Chunk, Reader
from crowdsift.tables._request import Request
from crowdsift.tables._sample import is_filled
from crowdsift.tables._summary import ReadSummary
from crowdsift.tables._views import View, with_row_numbers
from crowdsift.tables.platforms._layout import Layout
from crowdsift.tables.platforms._wide import Columns, StackedView, expanded, numbered_families

# The names of the column that says who responded, with the most telling first.
_RESPONDENT = (
    ("responseid", "respondentid", "respondent", "participantid", "participant"),
    ("emailaddress", "email", "username"),
    ("name", "yourname"),
)
# What Qualtrics and Google Forms record beside the answers.
_BOOKKEEPING = (
    *("timestamp", "score", "totalscore", "startdate", "enddate", "status", "ipaddress"),
    *("progress", "duration(inseconds)", "finished", "recordeddate", "externalreference"),
    *("recipientlastname", "recipientfirstname", "recipientemail", "locationlatitude"),
    *("locationlongitude", "distributionchannel", "userlanguage", "qrecaptchascore", ""),
    *(name for tier in _RESPONDENT for name in tier),
)
_STATUSES = {"survey preview": "preview", "1": "preview", "spam": "spam", "8": "spam"}
_QUESTION_STEMS = ("q", "question", "task", "item")


class _WithoutSubheadings(View):
    """Qualtrics has two more rows under its header: the questions' texts, and their ids as JSON."""

    def __init__(self, inner: Reader, response: int) -> None:
        super().__init__(inner)
        self._response = response

    def needs(self, columns: Sequence[int]) -> list[int]:
        return sorted({*columns, self._response})

    def chunks(self, columns: Sequence[int], summary: ReadSummary) -> Iterator[Chunk]:
        for chunk in self.inner.chunks(self.needs(columns), summary):
            ids = _cells.folded(chunk, self._response)
            is_heading = pc.match_substring_regex(ids, r"^(response ?id$|\{.*importid)")
            yield chunk.without(is_heading, "repeated header", summary).select(columns)


def _questions(layout: Layout, request: Request, taken: set[int]) -> list[int]:
    reader, fields = layout.reader, request.answer_columns
    is_new = len(fields) == 1 and not (is_pattern(reader, fields[0]) or matching(reader, fields[0]))
    if any(is_pattern(reader, it) for it in request.task) or (request.task[1:] and is_new):
        return expanded(reader, "--task", request.task, taken)
    if request.task or layout.task or (fields and not is_new) or request.is_audit:
        return []
    if simplified(reader.names[0]) == "timestamp" or named(reader, ["responseid"]):
        is_long = layout.worker and (layout.text or layout.label)
        return [] if is_long else [n for n in range(len(reader.names)) if n not in taken]
    families = [own for stem, own in numbered_families(reader).items() if stem in _QUESTION_STEMS]
    return sorted(families[0].values()) if families and len(families[0]) > 1 else []


def surveyed(layout: Layout, request: Request) -> tuple[Layout, Request] | None:
    """If each task has a column, return a layout and request that see a row for each answer."""
    reader = layout.reader
    if (
        layout.is_export
        or request.worker[1:]
        or any(is_pattern(reader, it) for it in request.worker)
    ):
        return None
    workers = [choose(reader, "--worker", it) for it in request.worker] or layout.worker
    questions = _questions(layout, request, {*workers, *named(reader, _BOOKKEEPING)})
    if not questions:
        return None
    dropped = {}
    for response in named(reader, ["responseid"])[:1]:
        reader = _WithoutSubheadings(reader, response)
        dropped = dict.fromkeys(named(reader, ["status"]), _STATUSES)
    # Nobody has to give their name in a survey.
    known = (named(reader, tier)[:1] for tier in _RESPONDENT)
    workers = workers or next(
        (it for it in known if it and all(map(is_filled, reader.sample(it)[0]))), []
    )
    if not workers:
        reader, workers = with_row_numbers(reader, request.has_several_files), [len(reader.names)]
    name = str(next(iter(request.answer_columns), "answer"))
    view = StackedView(reader, Columns(questions, [], name), request.blanks == "vote", "task")
    survey = Layout(
        "a survey with a column for each task",
        view,
        task=[view.heading],
        worker=workers,
        text=[view.answer],
        answers=[view.answer],
        stacked=view.answer,
        dropped=dropped,
    )
    answers = [(kind, None) for kind, _ in request.answers[-1:]]
    return survey, replace(request, task=(), worker=(), answers=answers)
