"""Fits the trees of Consensus on CrowdSpeech's two dev sets, and cross-validates them by task.

    make model            prints the cross-validated figures, then rewrites consensus_model.json
    make cross-validate   only prints them

The model holds only thresholds and scores. None of its features identifies a word, worker or task.
"""

import argparse
import json
import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import catboost
import numpy as np
import pandas as pd
from invented_noise import invented_job, invented_systems
from numpy.typing import NDArray

import crowdsift
from crowdsift import _core
from crowdsift._data.frames import Frame
from crowdsift._data.texts import from_buffers, text_bytes
from crowdsift._engine.runners import LocalRunner
from crowdsift.aggregation.core import _method
from crowdsift.aggregation.core._shard import Answers, MemoryShard, Truths, read_ids
from crowdsift.aggregation.text._consensus_history import NO_TABLE
from crowdsift.aggregation.text._consensus_passes import ConsensusMethod
from crowdsift.aggregation.text._native import NativeShard, State

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("CROWDSIFT_DATA", ROOT.parent / "shared" / "data"))
MODEL = ROOT / "python" / "crowdsift" / "aggregation" / "text" / "consensus_model.json"
SETS = ("dev-clean", "dev-other")
FOLDS = 5
FEWER_ANSWERS = (5, 3, 2, 1)
VOTE_POWER = 1.0
CANDIDATE_TREES = {
    "loss_function": "QuerySoftMax",
    "iterations": 450,
    "depth": 6,
    "learning_rate": 0.1,
    "l2_leaf_reg": 10,
    "rsm": 0.3,
    "leaf_estimation_iterations": 1,
    "leaf_estimation_method": "Newton",
}
RISK_TREES = {"loss_function": "RMSE", "iterations": 300, "depth": 5, "learning_rate": 0.05}
CALIBRATION_EDGES = [0.05, 0.15, 0.3, 0.45, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.995]


@dataclass
class Job:
    """A set of answers after the first two passes of Consensus, ready for the last pass.

    The true texts are kept apart, so that the passes see only what they would see for a user.
    """

    answers: Answers
    state: State
    truth: "pd.Series[str]"
    folds: NDArray[np.int64]

    @classmethod
    def of(
        cls, data: pd.DataFrame, truth: "pd.Series[str]", folds: "pd.Series[int]", known: int = 0
    ) -> "Job":
        """Runs the first two passes, with the first `known` true texts as the gold."""
        tasks, workers = read_ids(Frame(data), None)
        answers = Answers(tasks, workers.coded, data["text"])
        size = text_bytes(answers.texts())
        taught = MemoryShard(replace(answers, truths=Truths.read(truth[:known], tasks)))
        job = _method.Job([taught], LocalRunner(), workers.count, lambda: workers.index, size)
        state = replace(ConsensusMethod(detects_copying=False).fit_job(job).state, past=NO_TABLE)
        return cls(answers, state, truth[tasks.index], folds[tasks.index].to_numpy())

    def examples(self, model: _core.ConsensusModel | None = None) -> tuple[Any, Any, Any]:
        own = self.answers
        labelled = Answers(own.tasks, own.workers, own.outputs, Truths.read(self.truth, own.tasks))
        native = NativeShard.of(labelled, self.state, os.cpu_count() or 1)
        rows, labels, risks = _core.consensus_examples(native, self.state.tables, model)
        rows = rows.reshape(-1, len(_core.CANDIDATE_FEATURES))
        return rows, labels.reshape(-1, 3), risks.reshape(-1, len(_core.RISK_FEATURES))

    def errors(self, model: _core.ConsensusModel) -> tuple[Any, Any]:
        """Each task's true word error rate and confidence."""
        native = NativeShard.of(self.answers, self.state, os.cpu_count() or 1)
        _, (texts, _), confidence = _core.consensus_decide(native, self.state.tables, model)
        rates = crowdsift.word_error_rate(
            self.truth, from_buffers(texts), average=None, normalize=True
        )
        return rates.to_numpy(), confidence


def read_jobs(name: str, random: np.random.Generator) -> Iterator[Job]:
    """Yields the whole set first, and then variants of it that resemble other users' jobs.

    The variants have fewer answers for each task, fewer tasks, or invented mistakes.
    """
    data = crowdsift.read_answers(DATA / "crowdspeech" / f"crowdspeech-{name}-crowd.tsv")
    truth = crowdsift.read_gold(DATA / "crowdspeech" / f"crowdspeech-{name}-gt.txt")
    folds = pd.Series(random.permutation(len(truth)) % FOLDS, truth.index)
    yield Job.of(data, truth, folds)
    for answers in FEWER_ANSWERS:
        part = data[data["task"].isin(truth.sample(1200, random_state=random).index)]
        yield Job.of(
            part.sample(frac=1, random_state=random).groupby("task").head(answers), truth, folds
        )
    tasks, start = random.permutation(truth.index.to_numpy()), 0
    for size in [1] * 40 + [5] * 20 + [30] * 8 + [200] * 3 + [len(tasks)]:
        part = data[data["task"].isin(tasks[start : start + size])].sample(
            frac=1, random_state=random
        )
        kept = pd.Series(random.choice([1, 2, 2, 3, 3, 3, 4, 5, 5, 7], len(truth)), truth.index)
        yield Job.of(part[part.groupby("task").cumcount() < part["task"].map(kept)], truth, folds)
        start += size
    for size in [10] * 10 + [60] * 12 + [300] * 3:
        invented, invented_truth = invented_job(truth.sample(size, random_state=random), random)
        yield Job.of(invented, invented_truth, folds)
    for size in [40] * 8 + [120] * 8:
        some = truth.sample(size, random_state=random)
        yield Job.of(invented_systems(some, random), some, folds, known=size // 4)


def fit_forest(
    pool: catboost.Pool, names: list[str], **settings: Any
) -> tuple[dict[str, Any], Any]:
    """Fits trees. Returns them in the form that Rust reads, and their scores for `pool`."""
    fixed = {"random_seed": 0, "verbose": False, "allow_writing_files": False, "border_count": 32}
    booster = catboost.CatBoost(fixed | settings)
    booster.fit(pool)
    with tempfile.TemporaryDirectory() as folder:
        booster.save_model(f"{folder}/model.json", format="json")
        saved = json.loads(Path(folder, "model.json").read_text())
    trees = [
        {
            "splits": [
                [it["float_feature_index"], float(f"{it['border']:.6g}")]
                for it in tree["splits"] or []
            ],
            "leaves": [round(value, 4) for value in tree["leaf_values"]],
        }
        for tree in saved["oblivious_trees"]
    ]
    bias = round(saved["scale_and_bias"][1][0], 4)
    return {"features": names, "bias": bias, "trees": trees}, booster.predict(pool)


def fit_candidates(jobs: list[Job], held_out: int | None) -> dict[str, Any]:
    """Fits the trees that score a slot's candidates, with a softmax over each slot.

    Short tasks count for more, because they also do in the mean word error rate over tasks.
    """
    rows, is_true, slots, weights = [], [], [], []
    for number, job in enumerate(jobs):
        features, labels, _ = job.examples()
        task, slot, label = labels.astype(np.int64).T
        key = (number << 44) | (task << 20) | slot
        has_truth = np.isin(key, key[label == 1])
        kept = has_truth & (job.folds[task] != held_out)
        words = job.truth.str.split().str.len().to_numpy()[task]
        rows.append(features[kept])
        is_true.append(label[kept])
        slots.append(key[kept])
        weights.append(np.sqrt(20 / words[kept]))
    features = np.concatenate(rows)
    pool = catboost.Pool(
        features,
        np.concatenate(is_true),
        group_id=np.concatenate(slots),
        group_weight=np.concatenate(weights),
        baseline=VOTE_POWER * np.log(features[:, _core.CANDIDATE_FEATURES.index("weight")]),
    )
    return fit_forest(pool, _core.CANDIDATE_FEATURES, **CANDIDATE_TREES)[0]


def fit_risk(risks: Any, rates: Any) -> dict[str, Any]:
    """Fits trees that rank the tasks by error, and a curve from that rank to the error itself."""
    ranks = pd.Series(rates).rank(pct=True)
    forest, predicted = fit_forest(catboost.Pool(risks, ranks), _core.RISK_FEATURES, **RISK_TREES)
    groups = np.searchsorted(np.quantile(predicted, CALIBRATION_EDGES), predicted)
    means = pd.DataFrame({"rank": predicted, "rate": np.minimum(rates, 1)}).groupby(groups).mean()
    # The curve must keep rising, so that a worse rank always gives a lower confidence.
    means["rate"] = means["rate"].cummax() + 1e-4 * np.arange(len(means))
    return {"risk": forest, "calibration": [[0, 0], *means.round(5).to_numpy().tolist()]}


def fit(jobs: list[Job], held_out: int | None = None) -> dict[str, Any]:
    model = {
        "vote_power": VOTE_POWER,
        "candidates": fit_candidates(jobs, held_out),
        "risk": {"features": _core.RISK_FEATURES, "bias": 0, "trees": []},
        "calibration": [[0, 0], [1, 1]],
    }
    native = _core.ConsensusModel(json.dumps(model))
    risks = np.concatenate([job.examples(native)[2][job.folds != held_out] for job in jobs])
    rates = np.concatenate([job.errors(native)[0][job.folds != held_out] for job in jobs])
    return model | fit_risk(risks, rates)


def report(title: str, name: str, rates: Any, confidence: Any) -> None:
    spearman = pd.Series(rates).corr(pd.Series(-confidence), method="spearman")
    riskiest = rates[np.argsort(confidence)[: len(rates) // 5]].sum() / rates.sum()
    print(
        f"{title:<20}{name}  WER {100 * rates.mean():.2f}"
        f"  expected {100 - 100 * confidence.mean():.2f}"
        f"  Spearman {spearman:.3f}  error in the least confident fifth {riskiest:.0%}",
        flush=True,
    )


def cross_validate(jobs: dict[str, list[Job]]) -> None:
    everything = [job for name in SETS for job in jobs[name]]
    titles = ["cross-validated", *(f"  {answers} answers a task" for answers in FEWER_ANSWERS)]
    scored = [(*pair, name) for name in SETS for pair in zip(titles, jobs[name], strict=False)]
    results = [np.zeros((2, len(job.folds))) for _, job, _ in scored]
    for fold in range(FOLDS):
        model = _core.ConsensusModel(json.dumps(fit(everything, fold)))
        for (_, job, _), result in zip(scored, results, strict=True):
            result[:, job.folds == fold] = np.array(job.errors(model))[:, job.folds == fold]
    for (title, _, name), result in zip(scored, results, strict=True):
        report(title, name, *result)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="rewrite the model in the package")
    parser.add_argument("--no-cross-validation", action="store_true")
    arguments = parser.parse_args()
    random = np.random.default_rng(0)
    jobs = {name: list(read_jobs(name, random)) for name in SETS}
    if not arguments.no_cross_validation:
        cross_validate(jobs)
        for name, other in (SETS, SETS[::-1]):
            model = _core.ConsensusModel(json.dumps(fit(jobs[other])))
            report("from the other set", name, *jobs[name][0].errors(model))
    if arguments.write:
        text = json.dumps(fit([job for name in SETS for job in jobs[name]]), separators=(",", ":"))
        MODEL.write_text(text.replace('{"splits"', '\n{"splits"') + "\n", encoding="utf-8")
        for name in SETS:
            report("fitted", name, *jobs[name][0].errors(_core.ConsensusModel(text)))


if __name__ == "__main__":
    main()
