"""Crowds of ratings, spans and rankings. Each gives a frame, and the truth by task."""

import numpy as np
import pandas as pd

EMOTIONS = ("anger", "disgust", "fear", "joy")


def _crowd(name, tasks, answers, workers, truth_of, answer_to, seed):
    """The last fifth of the workers guess."""
    random = np.random.default_rng(seed)
    truth = pd.Series({f"t{it:04}": truth_of(random) for it in range(tasks)})
    rows = [
        (task, f"w{it:02}", answer_to(random, true if it < 0.8 * workers else truth_of(random)))
        for task, true in truth.items()
        for it in random.choice(workers, answers, replace=False)
    ]
    return pd.DataFrame(rows, columns=["task", "worker", name]), truth


def invented_ratings(tasks=200, answers=5, workers=20, seed=0):
    def truth_of(random):
        return round(random.uniform(0, 100), 1)

    def answer_to(random, true):
        return round(true + random.normal(0, 4), 1)

    return _crowd("rating", tasks, answers, workers, truth_of, answer_to, seed)


def invented_spans(tasks=200, answers=5, workers=20, seed=0, length=3, slack=1):
    """Workers miss a fifth of the spans, and move a fifth of the ends by up to `slack`."""

    def truth_of(random):
        starts = np.sort(random.choice(20, 4, replace=False)) * 3 * length + slack
        return [span(it, it + length, random.choice(["PER", "LOC", "ORG"])) for it in starts]

    def answer_to(random, true):
        def moved(offset):
            return offset + random.integers(-slack, slack + 1) * (random.random() < 0.2)

        kept = [it for it in true if random.random() < 0.8]
        return [span(moved(it["start"]), moved(it["end"]), it["label"]) for it in kept]

    return _crowd("spans", tasks, answers, workers, truth_of, answer_to, seed)


def invented_rankings(tasks=200, answers=5, workers=20, seed=0):
    def truth_of(random):
        return random.permutation(list("abcdef")).tolist()

    def answer_to(random, true):
        return [true[it] for it in np.argsort(np.arange(len(true)) + random.normal(0, 0.8, 6))]

    return _crowd("ranking", tasks, answers, workers, truth_of, answer_to, seed)


INVENTED = {"rating": invented_ratings, "spans": invented_spans, "ranking": invented_rankings}


def with_guessers(data, seed):
    tasks, random = data["task"].unique(), np.random.default_rng(seed)
    rows = (
        {"task": tasks, "worker": f"x{n}", "rating": random.integers(101, size=len(tasks))}
        for n in range(4)
    )
    return pd.concat([data, *map(pd.DataFrame, rows)])


def real_ratings(data_dir):
    return [
        (pd.read_csv(it / "answers.csv"), pd.read_csv(it / "gold.csv", index_col=0)["rating"])
        for it in (data_dir / "ratings" / name for name in EMOTIONS)
    ]


def span(start, end, label):
    return {"start": int(start), "end": int(end), "label": str(label)}


def triples(spans):
    return [(it["start"], it["end"], it["label"]) for it in spans]


def span_f1(found, truth, units=triples):
    pairs = [(set(units(found[task])), set(units(truth[task]))) for task in truth.index]
    return 200 * sum(len(a & b) for a, b in pairs) / sum(len(a) + len(b) for a, b in pairs)


def one_task(name, answers, **columns):
    return pd.DataFrame({"task": "t", "worker": range(len(answers)), name: answers, **columns})
