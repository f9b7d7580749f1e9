"""Ratings, spans and rankings: their quality, their speed, and how their time grows."""

from functools import partial

import numpy as np
import pandas as pd
from crowdkit.aggregation import DawidSkene

import crowdsift
from benches.harness import DATA, median_seconds, side_by_side
from benches.tables import KIND_QUALITY, KIND_SPEED, add_growth
from tests.reference.kinds import INVENTED, real_ratings, triples, with_guessers

_ENTITIES = DATA / "spans" / "entities"


def kind_quality(quick: bool) -> None:
    sets = real_ratings(DATA)
    spoiled = [(with_guessers(data, seed), gold) for data, gold in sets for seed in range(10)]
    for name, own in (("Real ratings", sets), ("The same, with four workers who guess", spoiled)):
        ours = [crowdsift.RatingConsensus().fit_predict(data).corr(gold) for data, gold in own]
        means = [data.groupby("task")["rating"].mean().corr(gold) for data, gold in own]
        KIND_QUALITY.add(name, "Correlation", f"{np.mean(ours):.3f}", f"{np.mean(means):.3f}")
    entities = _ENTITIES / "answers.jsonl", _ENTITIES / "gold.jsonl"
    for name, measure, inputs, methods in (
        ("Real spans", "F1", entities, ["span-consensus", "span-vote"]),
        (
            "Invented rankings",
            "Pairs in order",
            INVENTED["ranking"](),
            ["ranking-consensus", "borda"],
        ),
    ):
        scores = crowdsift.evaluate(*inputs).set_index("method").iloc[:, 0]
        KIND_QUALITY.add(name, measure, *(f"{it:.1f}%" for it in scores[methods]))


def _token_tags(data: pd.DataFrame) -> pd.DataFrame:
    """A row for each worker and token, up to the end of the last span that anybody marked."""
    rows = []
    for task, own in data.groupby("task"):
        length = max((it["end"] for spans in own["spans"] for it in spans), default=0)
        for worker, spans in zip(own["worker"], own["spans"], strict=True):
            tags = ["O"] * length
            for start, end, label in triples(spans):
                tags[start:end] = [f"B-{label}"] + [f"I-{label}"] * (end - start - 1)
            rows += [(f"{task}:{at}", worker, tag) for at, tag in enumerate(tags)]
    return pd.DataFrame(rows, columns=["task", "worker", "label"])


def span_speed(quick: bool) -> None:
    data = pd.read_json(_ENTITIES / "answers.jsonl", lines=True)[: 50 if quick else None]
    tags = _token_tags(data)
    calls = partial(crowdsift.SpanConsensus().fit_predict, data), partial(DawidSkene().fit, tags)
    seconds, peer_seconds = side_by_side(*calls, repeats=3, runs_per_turn=(5, 1))
    work = f"SpanConsensus on {len(data):,} answers, which are {len(tags):,} tags of tokens"
    KIND_SPEED.compare(work, seconds, "crowd-kit's DawidSkene", peer_seconds)


def kind_growth(quick: bool) -> None:
    methods = crowdsift.RatingConsensus, crowdsift.SpanConsensus, crowdsift.RankingConsensus
    for method, invent in zip(methods, INVENTED.values(), strict=True):
        tasks = 100 if quick else 4000
        growths = []
        for more in ({"tasks": 10 * tasks}, {"tasks": tasks, "answers": 50}):
            crowds = invent(tasks=tasks, workers=200), invent(**more, workers=200)
            small, large = (
                median_seconds(partial(method().fit_predict, it))[0] for it, _ in crowds
            )
            growths.append(large / small)
        add_growth(method.__name__, growths)
