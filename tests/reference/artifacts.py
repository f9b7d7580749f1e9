"""Slow and plain versions of the artifact counts and statistics."""

import math
from collections import Counter
from fractions import Fraction


def grams_of(tokens, ngrams=1, stopwords=()):
    runs = (tokens[at : at + n] for n in range(1, ngrams + 1) for at in range(len(tokens) - n + 1))
    return {" ".join(run) for run in runs if not any(token in stopwords for token in run)}


def count(token_lists, label_sets, ngrams=1, stopwords=()):
    """Numbers of texts by token, by label and by (label, token)."""
    tokens, labels, pairs = Counter(), Counter(), Counter()
    for token_list, label_set in zip(token_lists, label_sets, strict=True):
        grams = grams_of(token_list, ngrams, stopwords)
        tokens.update(grams)
        labels.update(set(label_set))
        pairs.update((label, gram) for label in set(label_set) for gram in grams)
    return tokens, labels, pairs


def pmi(both, token, label, texts):
    return math.log2(Fraction(both * texts, token * label))


def scores(label, tokens, labels, pairs, texts):
    logs = {}
    for token, having in tokens.items():
        both = pairs[label, token]
        weighted = both * pmi(both, having, labels[label], texts) if both else 0
        logs[token] = max(0, math.log2(max(weighted, 1e-16)))
    low, high = min(logs.values(), default=0), max(logs.values(), default=0)
    return {token: (log - low) / (high - low) if high > low else 0 for token, log in logs.items()}


def log_odds_z(both, token, label, texts):
    """Equations 15, 16, 19 and 21 of Monroe, Colaresi and Quinn, with the data set as the prior."""
    if token == texts:
        return 0
    delta = variance = 0
    for sign, having, size in ((1, both, label), (-1, token - both, texts - label)):
        yes, no = having + token, size + texts - having - token
        delta += sign * math.log(yes / no)
        variance += 1 / yes + 1 / no
    return delta / math.sqrt(variance)


def g2(both, token, label, texts):
    cells = [
        (both, token, label),
        (token - both, token, texts - label),
        (label - both, texts - token, label),
        (texts - token - label + both, texts - token, texts - label),
    ]
    size = 2 * sum(n * math.log(n * texts / (row * column)) for n, row, column in cells if n)
    return math.copysign(size, both * texts - token * label)


def conflicts(texts, label_sets):
    seen = {}
    for text, label_set in zip(texts, label_sets, strict=True):
        seen.setdefault(text, set()).add(frozenset(label_set))
    return sum(len(sets) > 1 for sets in seen.values())


def predictability(training, held_out, top_k=20):
    """The accuracy and the baseline. Both arguments are lists of (tokens, labels)."""
    tokens, labels, pairs = count(*zip(*training, strict=True))
    evidence = {}
    for label, size in labels.items():
        own = {
            t: pmi(n, tokens[t], size, len(training)) for (of, t), n in pairs.items() if of == label
        }
        best = sorted(own, key=lambda token: (-pairs[label, token] * own[token], token))[:top_k]
        evidence[label] = {token: own[token] for token in best if own[token] > 0}
    majority = min(labels, key=lambda label: (-labels[label], label))
    right = 0
    for text, truth in held_out:
        totals = {
            label: sum((own[t] for t in sorted(set(text)) if t in own), math.log2(labels[label]))
            for label, own in evidence.items()
        }
        right += min(totals, key=lambda label: (-totals[label], label)) in truth
    return right / len(held_out), sum(majority in truth for _, truth in held_out) / len(held_out)
