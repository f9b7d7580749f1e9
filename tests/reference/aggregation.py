"""The aggregation formulas, written as plainly as possible."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
from nltk.translate.gleu_score import sentence_gleu
from scipy.stats import chi2


def cosine(a, b):
    lengths = np.linalg.norm(a) * np.linalg.norm(b)
    return 1 - a @ b / lengths if lengths else np.inf


def closeness(a, b):
    return np.exp(-np.sum((a - b) ** 2) / (a @ a) / (b @ b)) if a.any() and b.any() else 0.0


def word_gleu(own, other):
    return sentence_gleu([other.split()], own.split())


def character_gleu(own, other):
    return sentence_gleu([list(other)], own.split())


def rasa(data, truths=None, n_iter=100, tol=1e-9, alpha=0.05, lambdas=None, similarity=word_gleu):
    """With `lambdas`, HRRASA."""
    truths = {} if truths is None else dict(truths)
    tasks, workers = data["task"].tolist(), data["worker"].tolist()
    vectors = np.array(data["embedding"].tolist(), float)
    rows = {task: [r for r, own in enumerate(tasks) if own == task] for task in sorted(set(tasks))}
    local, iterated = np.ones(len(tasks)), dict(rows)
    for task, own in rows.items() if lambdas else ():
        if len({workers[row] for row in own}) == 1:
            del iterated[task]
            continue
        outputs = data["output"].tolist()
        for i in own:
            terms = [
                lambdas[0] * closeness(vectors[i], vectors[j])
                + lambdas[1] * similarity(outputs[i], outputs[j])
                for j in own
                if workers[j] != workers[i]
            ]
            local[i] = max(np.mean(terms), 1e-60)
        if (local[own] == 1e-60).all():
            local[own] = 1

    def centres_of(weights):
        means = {t: np.average(vectors[own], 0, weights[own]) for t, own in rows.items()}
        return {task: np.asarray(truths.get(task, mean), float) for task, mean in means.items()}

    counts = Counter(workers[row] for own in iterated.values() for row in own)
    skills, losses = dict.fromkeys(sorted(set(workers)), 1.0), []
    centres = centres_of(local)
    for iteration in range(n_iter):
        weights = np.array([skills[worker] for worker in workers]) * local
        previous, centres, sums = centres, centres_of(weights), Counter()
        for task, own in iterated.items():
            for row in own:
                sums[workers[row]] += np.sum((vectors[row] - centres[task]) ** 2) / local[row]
        skills |= {w: chi2.isf(alpha / 2, n) / max(sums[w], 1e-5) for w, n in counts.items()}
        if iteration:
            moved = sum(np.sum((centres[task] - previous[task]) ** 2) for task in iterated)
            size = sum(np.sum(centres[task] ** 2) for task in iterated)
            losses.append(moved / size if size else 0.0)
            if losses[-1] < tol:
                break
    own_centres = [centres[task] for task in tasks]
    nearness = np.array(list(map(closeness, vectors, own_centres)))
    return SimpleNamespace(
        skills=list(skills.values()),
        centres=list(centres.values()),
        scores=list(map(cosine, vectors, own_centres)),
        losses=losses,
        weights=np.array([skills[worker] for worker in workers]) * local,
        ranks=np.array([skills[worker] for worker in workers]) * nearness + local,
    )


def rover(answers):
    """The winning words of one task. Each cell keeps its cost and its whole path."""
    slots = []
    for earlier, words in enumerate(answers):
        row = [(at, [(slot, "") for slot in slots[:at]]) for at in range(len(slots) + 1)]
        for word in words:
            fresh = (Counter({"": earlier}), word)
            above, row = row, [(row[0][0] + 1, [*row[0][1], fresh])]
            for at, slot in enumerate(slots):
                options = [
                    (above[at][0] + (slot[word] == 0), [*above[at][1], (slot, word)]),
                    (row[at][0] + (slot[""] == 0), [*row[at][1], (slot, "")]),
                    (above[at + 1][0] + 1, [*above[at + 1][1], fresh]),
                ]
                row.append(min(options, key=lambda option: option[0]))
        slots = [slot + Counter([word]) for slot, word in row[-1][1]]
    winners = (max(slot, key=lambda word: (slot[word], len(word), word)) for slot in slots)
    return [word for word in winners if word]
