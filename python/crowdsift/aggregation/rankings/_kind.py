"""Rankings as a kind of answer. Two rankings are compared pair of items by pair of items."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift import _core
from crowdsift._data.columns import Codes, Floats, Integers, factorize
from crowdsift._data.lists import offsets_in, rows_of
from crowdsift.aggregation.core._agreement import IntervalAlpha
from crowdsift.aggregation.core._kind import Kind
from crowdsift.aggregation.core._shard import Answers
from crowdsift.aggregation.core._totals import ErrorTally
from crowdsift.tables.kinds._rankings import RankingCells, as_lists


@dataclass(frozen=True)
class Items:
    """The items of some rankings, one after another. Their codes follow the sorted `names`."""

    codes: Codes
    ranks: Codes
    names: pa.ChunkedArray

    @classmethod
    def of(cls, rankings: pa.ChunkedArray) -> "Items":
        items, ranks = pc.list_flatten(rankings).combine_chunks().flatten()
        ids = factorize(pa.chunked_array([items]), "item")
        assert ids.as_arrow
        return cls(ids.codes, ranks.to_numpy(), ids.as_arrow())

    def keys(self, owners: Codes) -> Integers:
        """A number for each pair of an owner, such as a row, and an item."""
        return owners.astype(np.int64) * len(self.names) + self.codes


class RankingKind(RankingCells, Kind):
    confidence_note = (
        "The share of a result's pairs of items that are expected to be in the right order."
    )
    agreement_note = (
        "The share of the answers' pairs of items that the result puts in the same order."
    )

    def errors(self, truths: pa.ChunkedArray, found: pa.ChunkedArray, threads: int) -> Floats:
        """The share of the truth's pairs that are in another order. A missing item comes last."""
        both = pa.chunked_array([*truths.chunks, *found.chunks], self.arrow_type)
        items, offsets = Items.of(both), offsets_in(truths)
        keys, split = items.keys(rows_of(both) % max(len(truths), 1)), offsets[-1]
        places = pc.index_in(keys[:split], pa.array(keys[split:]))
        others = pa.array(items.ranks[split:]).take(places).fill_null(_core.MOST_RANKED).to_numpy()
        errors = _core.ranking_distances(offsets, items.ranks[:split], others, threads)
        # A lone item has no pairs, and is right if it comes first.
        is_lone = np.diff(offsets) == 1
        errors[is_lone] = others[offsets[:-1][is_lone]] > 0
        return np.where(found.is_null().to_numpy(), 1, errors)

    def measures(self, truths: pa.ChunkedArray, results: pa.Table) -> dict[str, float]:
        is_same = pc.equal(self.keys(truths), self.keys(results["result"])).fill_null(False)
        pairs = 100 - 100 * self.errors(truths, results["result"], 1).mean()
        return {"pair_accuracy": pairs, "exact": 100 * is_same.to_numpy().mean()}

    def tally(self, answers: Answers, results: pa.ChunkedArray) -> ErrorTally:
        errors = self.errors(answers.outputs, results.take(answers.tasks.codes), 1)
        return ErrorTally(np.bincount(answers.workers[0], errors, answers.workers[1]).astype(float))

    def agreement(self, answers: Answers) -> IntervalAlpha:
        """Each item of a task is rated by its place, from -1 for the first to 1 for the last."""
        items, offsets = Items.of(answers.outputs), offsets_in(answers.outputs).astype(np.int64)
        rows = rows_of(answers.outputs)
        ties = np.cumsum((np.diff(items.ranks, prepend=0) | np.diff(rows, prepend=-1)) != 0) - 1
        places = np.bincount(ties, np.arange(len(rows)) - offsets[rows]) / np.bincount(ties)
        middles = (np.diff(offsets)[rows] - 1) / 2
        units = _core.factorize_integers(items.keys(answers.tasks.codes[rows]))[0]
        shares = (places[ties] - middles) / np.maximum(middles, 0.5)
        return IntervalAlpha.of("Krippendorff's alpha of the items' places", units, shares)

    def shown(self, answers: pa.ChunkedArray) -> pa.ChunkedArray:
        lists = as_lists(answers, True).to_pylist()
        texts = [None if it is None else " > ".join(map(" = ".join, it)) for it in lists]
        return pa.chunked_array([texts], pa.large_string())


RANKINGS = RankingKind()
