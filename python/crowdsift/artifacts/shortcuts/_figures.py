"""The figures of a shortcut model, from what it got right."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from crowdsift.artifacts.counting._labels import Labels

_Z_95 = 1.96
# The recall of a rarer label is mostly chance.
_LEAST_ROWS = 10
# Cross-validation itself is a little under chance where there is nothing to learn.
_FAR_UNDER_CHANCE = 0.05


@dataclass(frozen=True)
class ShortcutModel:
    """How well a linear model does without understanding the texts: `Audit.shortcut_model`.

    Attributes:
        accuracy: The share of texts that it labels correctly in cross-validation, from 0 to 1. For
            choices, it is the share of questions in which it picks the right option.
        low, high: The ends of that accuracy's 95% confidence interval.
        baseline: The accuracy of always guessing the most frequent label, or a random option.
        n_texts: The number of texts or questions used. Only a sample is used if memory is short.
        balanced_accuracy: The mean `recall` of the labels that have at least ten texts.
        balanced_low, balanced_high: The ends of its 95% confidence interval.
        balanced_baseline: The balanced accuracy of guessing.
        recall: For each label, the share of its texts that the model finds when it treats all
            labels as equally common.
        explained_variance: For labels that are scores, the share of their variance that it
            explains.

    Example:
        >>> model = crowdsift.audit_files("examples/reviews.csv").shortcut_model
        >>> model.accuracy > model.baseline, model.n_texts
        (True, 24)
    """

    accuracy: float
    low: float
    high: float
    baseline: float
    n_texts: int
    balanced_accuracy: float
    balanced_low: float
    balanced_high: float
    balanced_baseline: float
    recall: Mapping[str, float] = field(default_factory=dict, hash=False)
    explained_variance: float | None = None

    @property
    def gain(self) -> float:
        """How far it beats guessing, by the larger of its two accuracies. The balanced one counts
        only if its interval is above its baseline, because rare labels make it noisy.

        Example:
            >>> crowdsift.audit_files("examples/reviews.csv").shortcut_model.gain > 0.1
            True
        """
        plain = self.accuracy - self.baseline
        balanced = self.balanced_accuracy - self.balanced_baseline
        return max(plain, balanced) if self.balanced_low > self.balanced_baseline else plain


def is_under_chance(model: ShortcutModel) -> bool:
    return model.balanced_high < model.balanced_baseline - _FAR_UNDER_CHANCE


def _interval(share: float, variance: float, rows: float, groups: int) -> tuple[float, float]:
    """Wilson's interval. Rows that are right or wrong together count as fewer rows."""
    size = min(rows, share * (1 - share) / variance if variance > 1e-15 else groups)
    pull = _Z_95**2 / size
    centre, half = share + pull / 2, (pull * share * (1 - share) + pull**2 / 4) ** 0.5
    low, high = ((centre + it) / (1 + pull) for it in (-half, half))
    return max(0.0, min(share, low)), min(1.0, max(share, high))


def of_hits(hits: np.ndarray, groups: NDArray[np.intp], baseline: float) -> ShortcutModel:
    share, rows = float(hits.mean()), len(hits)
    variance = float(np.square(np.bincount(groups, hits - share)).sum()) / rows**2
    figures = share, *_interval(share, variance, rows, int(groups.max()) + 1), baseline
    return ShortcutModel(*figures, rows, *figures)


def judged_sizes(labels: Labels) -> NDArray[np.float64]:
    """The number of rows with each label, or infinity if the balanced accuracy leaves it out."""
    sizes = np.bincount(labels.codes).astype(np.float64)
    return (
        np.where(sizes < _LEAST_ROWS, np.inf, sizes) if (sizes >= _LEAST_ROWS).sum() > 1 else sizes
    )


def with_balance(
    model: ShortcutModel, labels: Labels, guesses: NDArray[np.uint32], groups: NDArray[np.intp]
) -> ShortcutModel:
    codes, sizes = labels.codes, judged_sizes(labels)
    hits, count = codes == np.repeat(guesses, labels.lengths()), int(np.isfinite(sizes).sum())
    recall = np.bincount(codes, hits) / sizes
    errors = np.bincount(np.repeat(groups, labels.lengths()), (hits - recall[codes]) / sizes[codes])
    share, rows = float(recall.sum()) / count, count**2 / float((1 / sizes).sum())
    low, high = _interval(share, float(errors @ errors) / count**2, rows, len(errors))
    recalls = zip(labels.names.to_pylist(), recall.tolist(), sizes, strict=True)
    return replace(
        model,
        balanced_accuracy=share,
        balanced_low=low,
        balanced_high=high,
        balanced_baseline=1 / count,
        recall={name: it for name, it, size in recalls if size < np.inf},
    )
