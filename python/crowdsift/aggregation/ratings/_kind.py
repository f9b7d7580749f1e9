"""Ratings as a kind of answer."""

import numpy as np
import pandas as pd
import pyarrow as pa

from crowdsift._data.columns import Floats, Integers
from crowdsift.aggregation.core._agreement import IntervalAlpha
from crowdsift.aggregation.core._kind import Kind
from crowdsift.aggregation.core._shard import Answers
from crowdsift.tables.kinds import RatingCells


class RatingKind(RatingCells, Kind):
    confidence_note = "1 minus a result's expected error, as a share of the range of the ratings."

    def errors(self, truths: pa.ChunkedArray, found: pa.ChunkedArray, threads: int) -> Floats:
        """In the ratings' own unit. Only a method knows their range."""
        return np.asarray(np.abs(truths.to_numpy() - found.to_numpy()))

    def measures(self, truths: pa.ChunkedArray, results: pa.Table) -> dict[str, float]:
        pairs = pd.DataFrame({"true": truths.to_numpy(), "found": results["result"].to_numpy()})
        error = (pairs["found"] - pairs["true"]).abs().mean()
        return {"mean_error": error, "correlation": float(pairs.corr().to_numpy()[0, 1])}

    def agreeing(
        self, answers: Answers, results: pa.ChunkedArray, blanks_vote: bool, threads: int
    ) -> Integers:
        """A mean seldom equals an answer, so this counts the value that is nearest to it."""
        tasks, nearest = answers.tasks.codes, np.full(len(results), np.inf)
        gaps = answers.outputs.to_numpy() - results.to_numpy()[tasks]
        # Of two values that are equally near, the lower one counts.
        gaps = np.maximum(-gaps, gaps * (1 + 1e-9))
        np.minimum.at(nearest, tasks, gaps)
        return np.bincount(tasks[gaps == nearest[tasks]], minlength=len(results))

    def agreement(self, answers: Answers) -> IntervalAlpha:
        name = "Krippendorff's interval alpha"
        return IntervalAlpha.of(name, answers.tasks.codes, answers.outputs.to_numpy())

    def shown(self, answers: pa.ChunkedArray) -> pa.ChunkedArray:
        texts = [None if it is None else f"{it:.6g}" for it in answers.to_pylist()]
        return pa.chunked_array([texts], pa.large_string())


RATINGS = RatingKind()
