"""The shortcut model against scikit-learn, and what each remedy for shortcuts achieves."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from datasketch import MinHash, MinHashLSH
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, StratifiedKFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline

import crowdsift
from benches.harness import DATA, side_by_side
from benches.tables import NEAR_COPIES, REMEDIES, SHORTCUT_MODEL, duration, times

_IMDB = {"text": "Text", "label": "Sentiment"}
_SETS: dict[str, tuple[str, dict[str, Any]]] = {
    "SNLI's hypotheses": ("snli/dev.tsv", {"text": "hypothesis"}),
    "IMDb": ("imdb-counterfactual/original-train.tsv", _IMDB),
    "banking77": ("banking77/train.csv", {}),
    "Hausa tweets": ("afrisenti/hau-train.tsv", {}),
}
_PAIR = ["premise", "hypothesis"]


def _ours(found: crowdsift.Audit) -> float:
    """The model tokenizes the texts itself, and uses nothing of the audit's counts."""
    assert found.shortcut_model is not None
    return found.shortcut_model.accuracy


def _theirs(data: pd.DataFrame) -> float:
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(max_iter=1000))
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    return float(cross_val_score(model, data["text"], data["label"], cv=folds).mean())


def model_against_scikit_learn(quick: bool) -> None:
    for name, (path, columns) in _SETS.items():
        data = crowdsift.read_texts(DATA / path, **columns)
        _compare(name, data.sample(1000, random_state=0) if quick else data, 1 if quick else 5)


def _their_choices(data: pd.DataFrame) -> float:
    """It scores each option, and for a pair of dialogues only their last replies."""
    if "chosen" in data:
        replies = data.map(lambda it: it.rpartition("Assistant:")[2])
        data = pd.DataFrame(
            {"choices": replies[["chosen", "rejected"]].values.tolist(), "label": 0}
        )
    rows = data.explode("choices")
    is_right = (rows.groupby(level=0).cumcount() == rows["label"]).to_numpy()
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(max_iter=1000))
    scores = cross_val_predict(
        model,
        rows["choices"],
        is_right,
        groups=rows.index,
        cv=GroupKFold(5),
        method="decision_function",
    )
    return float(is_right[pd.Series(scores).groupby(rows.index).idxmax()].mean())


def choices_against_scikit_learn(quick: bool) -> None:
    for name, file in (("Preference pairs", "harmless-base-test"), ("TruthfulQA", "truthfulqa")):
        data = pd.read_json(DATA / "choices" / f"{file}.jsonl", lines=True)
        _compare(name, data, 1 if quick else 5, _their_choices)


def near_copies(quick: bool) -> None:
    data = crowdsift.read_texts(DATA / "afrisenti" / "hau-train.tsv")[: 1000 if quick else None]

    def sequences(text: str) -> set[bytes]:
        words = text.lower().split()
        return {" ".join(words[at : at + 3]).encode() for at in range(max(len(words) - 2, 1))}

    def theirs() -> list[tuple[int, int]]:
        index, pairs = MinHashLSH(threshold=0.8), []
        for row, sketch in enumerate(MinHash.bulk(map(sequences, data["text"]))):
            pairs += [(other, row) for other in index.query(sketch)]
            index.insert(row, sketch)
        return pairs

    sets, groups = list(map(sequences, data["text"])), crowdsift.audit(data).duplicates()
    group = groups.set_index("row")["first_row"]
    pairs = [(a, b) for a, b in theirs() if len(sets[a] & sets[b]) >= 0.8 * len(sets[a] | sets[b])]
    assert sum(group.get(a, a) == group.get(b, b) for a, b in pairs) >= 0.95 * len(pairs)
    seconds = side_by_side(lambda: crowdsift.audit(data).duplicates(), theirs, repeats=3)
    NEAR_COPIES.compare(f"{len(data):,} Hausa tweets", seconds[0], "datasketch", seconds[1])


def _compare(
    name: str, data: pd.DataFrame, repeats: int, peer: Callable[[pd.DataFrame], float] = _theirs
) -> None:
    accuracies = [f"{it:.1%}" for it in (_ours(crowdsift.audit(data)), peer(data))]
    # An audit keeps its model, so each repeat needs a new one.
    audits = [crowdsift.audit(data) for _ in range(repeats)]
    model, whole, theirs = side_by_side(
        lambda: _ours(audits.pop()),
        lambda: _ours(crowdsift.audit(data)),
        lambda: peer(data),
        repeats=repeats,
    )
    speed_ups = times(theirs / model), times(theirs / whole)
    SHORTCUT_MODEL.add(name, *accuracies, duration(model), duration(theirs), *speed_ups)


def _remedied(train: pd.DataFrame, fields: list[str]) -> Iterator[tuple[str, pd.DataFrame, Any]]:
    """Yields each remedy's name, its training rows and their weights."""
    found = crowdsift.audit(train, text=fields)
    rows, top = found.rows(), found.top(k=20)
    masked = {
        it: found.mask(train[it], top[top["field"] == it] if fields[1:] else top) for it in fields
    }
    yield "None", train, None
    yield "Masking", train.assign(**masked), None
    yield "Filtering", train[rows["keep"].to_numpy()], None
    yield "Weights", train, rows["weight"].to_numpy()


def _right(train: pd.DataFrame, weights: Any, test: pd.DataFrame, fields: list[str]) -> Any:
    """Trains scikit-learn's model, which stands for the user's own, and marks its right answers."""
    words = make_column_transformer(*((TfidfVectorizer(), field) for field in fields))
    model = LogisticRegression(max_iter=1000)
    model.fit(words.fit_transform(train), train["label"], sample_weight=weights)
    return model.predict(words.transform(test)) == test["label"].to_numpy()


def _add_rows(name: str, fields: list[str], splits: list[tuple[pd.DataFrame, ...]]) -> None:
    """Each split has the rows to train on, an ordinary test set and a hard one."""
    results: dict[str, list[list[float]]] = {}
    for train, *tests in splits:
        for remedy, rows, weights in _remedied(train, fields):
            model = crowdsift.audit(rows, text=fields).shortcut_model
            assert model is not None
            right = _right(rows, weights, pd.concat(tests), fields)
            scores = [part.mean() for part in np.split(right, [len(tests[0])])]
            shortcuts = model.accuracy if weights is None else np.nan
            results.setdefault(remedy, []).append([len(rows) / len(train), shortcuts, *scores])
    for remedy, figures in results.items():
        means = np.mean(figures, axis=0)
        REMEDIES.add(name, remedy, *("" if np.isnan(it) else f"{it:.1%}" for it in means))


def remedies(quick: bool) -> None:
    snli = crowdsift.read_texts(DATA / "snli/dev.tsv", text=_PAIR)[: 900 if quick else None]
    snli["hard"] = crowdsift.audit(snli, text=_PAIR).rows(field="hypothesis")["hard"]
    parts = GroupKFold(5).split(snli, groups=snli["premise"])
    pairs = [(snli.iloc[train], snli.iloc[test]) for train, test in parts]
    _add_rows("SNLI", _PAIR, [(train, test, test[test["hard"]]) for train, test in pairs])
    names = ("original-train", "original-dev", "rewritten-dev")
    paths = [DATA / "imdb-counterfactual" / f"{name}.tsv" for name in names]
    _add_rows("IMDb", ["text"], [tuple(crowdsift.read_texts(path, **_IMDB) for path in paths)])
