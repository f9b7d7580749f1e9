"""Times each method on a large frame, with one thread and with a thread for each core."""

from collections.abc import Callable, Iterator
from functools import partial

import pandas as pd

import crowdsift
from benches import dumps
from benches.harness import side_by_side
from benches.invented import embedded_answers
from benches.tables import CORES, duration, printing_tables, times
from crowdsift import lexical_artifacts


def _fitting(method: type, data: object) -> Callable[[int], object]:
    def fit(threads: int) -> object:
        made = method()
        made.n_jobs = threads
        return made.fit_predict(data)

    return fit


def jobs() -> Iterator[tuple[str, Callable[[int], object]]]:
    """The ids are strings, as they are in most files."""
    labels = dumps.labels(5_000_000)
    for method in (crowdsift.LabelConsensus, crowdsift.DawidSkene):
        yield f"{method.__name__} on 5 million labels", _fitting(method, labels)
    yield "RASA on 1 million embeddings", _fitting(crowdsift.RASA, embedded_answers(1_000_000))
    texts = dumps.transcripts(500_000)
    for method in (crowdsift.TextHRRASA, crowdsift.ROVER, crowdsift.Consensus):
        yield f"{method.__name__} on 500,000 texts", _fitting(method, texts)
    texts, labels = dumps.labelled_texts(200_000_000).columns
    yield "Audit of 200 MB by words", lambda it: crowdsift.audit(texts, labels, n_jobs=it).top()
    one = pd.Series(labels[:1000].to_pylist()).mode()[0]
    compute = partial(lexical_artifacts.compute, texts, labels, one)
    yield "Artifacts of one label in 200 MB, with BERT", lambda it: compute(n_jobs=it)


def main() -> None:
    cores = crowdsift._core.core_count()
    with printing_tables():
        for work, call in jobs():
            call(cores)
            one, each = side_by_side(partial(call, 1), partial(call, cores), repeats=1)
            # Amdahl's law gives the share of one thread's time that more threads did not shorten.
            serial = (each / one - 1 / cores) / (1 - 1 / cores)
            CORES.add(work, duration(one), duration(each), times(one / each), f"{serial:.0%}")


if __name__ == "__main__":
    main()
