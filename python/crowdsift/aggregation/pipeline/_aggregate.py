"""`aggregate_files`: from files of answers to a file of results."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal

from crowdsift._engine.running import Running
from crowdsift._engine.workspace import StrPath
from crowdsift.aggregation.core._empty_gold import EmptyGold
from crowdsift.aggregation.core._estimator import Estimator
from crowdsift.aggregation.embedding._text_model import with_device
from crowdsift.aggregation.pipeline._choice import MethodChoice
from crowdsift.aggregation.pipeline._inputs import Inputs
from crowdsift.aggregation.pipeline._options import Outputs, Reading, Source
from crowdsift.aggregation.pipeline._production import Production
from crowdsift.aggregation.pipeline._steps import Aggregation, aggregate
from crowdsift.tables import Format, Request
from crowdsift.tables._request import Column, Columns


def aggregate_files(
    sources: Any,
    output: StrPath | None = None,
    *,
    method: str | Estimator | Sequence[str | Estimator] = "consensus",
    parameters: Mapping[str, Any] | None = None,
    blanks: Literal["abstain", "vote"] | None = None,
    encoder: Any = None,
    device: str | None = None,
    task: Columns | None = None,
    worker: Columns | None = None,
    text: Columns | None = None,
    label: Columns | None = None,
    rating: Columns | None = None,
    spans: Columns | None = None,
    ranking: Columns | None = None,
    label_separator: str | None = None,
    exact_labels: bool | None = None,
    na_values: str | Sequence[str] | None = None,
    keep: Columns | None = None,
    weight: Column | None = None,
    worker_from_file: bool = False,
    embedding: Column | None = None,
    gold: Any = None,
    gold_task: Columns | None = None,
    gold_text: Column | None = None,
    gold_encoding: str | None = None,
    gold_header: bool | None = None,
    gold_sheet: str | int | None = None,
    empty_gold: EmptyGold = None,
    workers_output: StrPath | None = None,
    report: StrPath | None = None,
    model: StrPath | None = None,
    save_model: StrPath | None = None,
    exclude_workers: Collection[Any] = (),
    readmit_workers: Collection[Any] = (),
    max_error: float | None = None,
    ask_below: float | None = None,
    probabilities: bool = False,
    raw: bool = False,
    n_jobs: int | None = None,
    memory_limit: int | str | None = None,
    temp_dir: StrPath | None = None,
    checkpoint: StrPath | None = None,
    client: Any = None,
    progress: bool = False,
    encoding: str | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    sheet: str | int | None = None,
    quotes: bool | None = None,
) -> Aggregation:
    """Finds each task's best answer in paths, globs or Parquet folders of any size, or in a frame.

    >>> method = crowdsift.Consensus(worker_weights={"w4": 0})
    >>> done = crowdsift.aggregate_files("examples/transcripts.csv", method=method)
    >>> done.results.loc[4, ["text", "answers", "agreeing"]].to_dict()
    {'text': 'Turn left after the second bakery.', 'answers': 4, 'agreeing': 3}

    Args:
        output: The file for the results, or `"-"` for standard output. Without it they are
            returned, and must fit in memory.
        method: A name that `crowdsift aggregate --help` lists, or an estimator such as
            `ROVER(tokenizer=list)`, which is not changed. For a form it may be a list, with one
            for each kind of answer. The default is each kind's own Consensus.
        parameters: Parameters to set on the methods that have them, such as `{"n_iter": 10}`.
        blanks: `"vote"` makes an empty answer a vote for "nothing here", as in `Consensus`. That
            is the default if there are several fields.
        text, label, rating, spans, ranking: The columns with each kind of answer. Each may be a
            list, or a pattern such as `"Answer.*"`.
        exact_labels: As for `MajorityVote`.
        keep: Columns that belong to the task, to copy to the results.
        weight: A column that says how much each answer counts.
        encoder, embedding: For rasa, hrrasa and closest: `TextRASA`'s encoder, or a stored column.
        device: Where an `encoder` that is a model's name or folder runs, as for `TextRASA`.
        gold: Files with the true answers to some tasks. They show which workers to trust, and are
            the result for their own tasks.
        empty_gold: What an empty cell of the gold means, as for `Consensus.fit`.
        workers_output, report: Files for the table of workers, and for an HTML report.
        model, save_model: A file with what earlier batches have taught, and a file to write that
            to with this batch added. They may be the same file.
        exclude_workers: The ids of workers whose answers do not count. A saved model keeps the ban.
        readmit_workers: The ids of workers whose ban in `model` is lifted.
        max_error: With `gold`, adds the column `accepted`. With 90% probability, the mean error of
            the accepted tasks is below this share, such as 0.05.
        ask_below: Adds `needs_answer`, which is true below this confidence, and `ask`, the best
            known workers who have not answered that task.
        probabilities: Adds a column `probability.LABEL` for each label.
        raw: Write CSV and TSV cells as they are, even those that a spreadsheet would run.
        memory_limit: Such as `"4GB"`; half of the free memory by default.
        temp_dir: Where a job keeps what does not fit in memory.
            With `client`, the workers must share it.
        checkpoint: A folder that keeps finished shards, so that a killed run resumes.
        client: A `distributed.Client` whose workers run the shards.

    The other arguments are `read_answers`'s. Those that start with `gold_` are `read_gold`'s.
    """
    roles = {"task": task, "worker": worker, "keep": keep, "weight": weight, "embedding": embedding}
    answers = {"text": text, "label": label, "rating": rating, "spans": spans, "ranking": ranking}
    request = Request.of(answers, label_separator, worker_from_file, na_values, **roles)
    methods: Sequence[Any] = method if isinstance(method, list | tuple) else [method]
    choice = MethodChoice(
        methods, request, parameters, blanks, with_device(encoder, device), exact_labels
    )
    reading = Reading(
        Source(sources, request, Format(encoding, header, delimiter, sheet, quotes)),
        Source(
            gold,
            Request.of({}, task=gold_task, truth=gold_text),
            Format(gold_encoding, gold_header, sheet=gold_sheet),
        ),
        choice.parameter("exact_labels") if exact_labels is None else exact_labels,
        empty_gold,
    )
    running = Running(n_jobs, memory_limit, temp_dir, checkpoint, client, progress)
    outputs = Outputs(output, workers_output, report, raw, probabilities)
    production = Production(
        model, save_model, exclude_workers, readmit_workers, max_error, ask_below
    )
    need_worker = choice.needs_workers or workers_output is not None or len(exclude_workers) > 0
    inputs = Inputs.open(reading, choice.kinds, choice.blanks, need_worker, running.memory)
    return aggregate(inputs, choice, running, outputs, production)
