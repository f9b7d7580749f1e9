"""Bradley-Terry against evalica, and the other classes that need all answers against crowd-kit."""

from functools import partial

import evalica
import numpy as np
import pandas as pd
from crowdkit import aggregation as crowdkit

import crowdsift
from benches.harness import DATA, side_by_side
from benches.tables import COMPARISONS
from crowdsift.compat import crowdkit as compat
from tests.reference.comparisons import invented_comparisons
from tests.reference.labels import read_real


def bradley_terry(quick: bool) -> None:
    for count, items in ((1_000_000, 200), (200_000, 3000)):
        data, _ = invented_comparisons(count // (10 if quick else 1), items)
        sides = (data["label"] == data["left"]).map(
            {True: evalica.Winner.X, False: evalica.Winner.Y}
        )
        theirs = partial(evalica.bradley_terry, data["left"], data["right"], sides.tolist())
        ours = partial(crowdsift.BradleyTerry().fit_predict, data)
        assert ours().corr(theirs().scores, "spearman") > 0.999
        seconds = side_by_side(ours, theirs)
        work = f"BradleyTerry on {len(data):,} comparisons of {items:,} items"
        COMPARISONS.compare(work, seconds[0], "evalica", seconds[1])


def other_classes(quick: bool) -> None:
    votes = pd.read_csv(DATA / "comparisons" / "llmfao.csv").query("winner != 'tie'")
    votes = votes.assign(label=np.where(votes["winner"] == "left", votes["left"], votes["right"]))
    labels = read_real(DATA, "product")[0]
    # crowd-kit's MMSR gives no skills on `product`.
    several = read_real(DATA, "bird")[0]
    for name, data in (("NoisyBradleyTerry", votes), ("KOS", labels), ("MMSR", several)):
        calls = (
            partial(getattr(it, name)().fit_predict, data[: 500 if quick else None])
            for it in (compat, crowdkit)
        )
        seconds = side_by_side(*calls, repeats=1, runs_per_turn=(5, 1))
        COMPARISONS.compare(
            f"{name} on {len(data):,} real answers", seconds[0], "crowd-kit", seconds[1]
        )
