"""Fills in the HTML templates of an aggregation's report."""

from crowdsift._report._alignment import WORD_LENGTH, grids
from crowdsift._report._charts import linear_axis
from crowdsift._report._marks import excerpts
from crowdsift._report._page import first_that_fits, render, render_page
from crowdsift._report._views import AggregationReport, MarkedTask, TaskView
from crowdsift._report._workers import worker_section

MOST_TASKS = 100
# The rest of the page takes under 1 MB, because its rows and text lengths are limited.
_BYTES_FOR_TASKS = 3_800_000
_TASKS_OPEN_AT_FIRST = 3


def render_aggregation(report: AggregationReport) -> str:
    """Returns one self-contained page of under 5 MB, to be saved as UTF-8."""
    tasks = report.tasks[:MOST_TASKS]
    return render_page(
        "aggregation",
        report=report,
        count_axis=linear_axis(0, max(report.histogram, default=0), least_step=1),
        certainty_axis=linear_axis(0, 1, shares=True),
        workers=worker_section(report.workers),
        task_sections=[
            _task_section(task, rank, _BYTES_FOR_TASKS // len(tasks))
            for rank, task in enumerate(tasks)
        ],
    )


def _task_section(task: TaskView | MarkedTask, rank: int, most_bytes: int) -> str:
    is_open = rank < _TASKS_OPEN_AT_FIRST
    if isinstance(task, MarkedTask):
        marked = (
            render("marks.html", task=task, excerpt=it, is_open=is_open) for it in excerpts(task)
        )
        return first_that_fits(marked, most_bytes)
    versions = (
        render("task.html", task=task, grid=grid, is_open=is_open, word_length=WORD_LENGTH)
        for grid in grids(task)
    )
    return first_that_fits(versions, most_bytes)
