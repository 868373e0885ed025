"""How well a sperm model does on heads that did not build it."""

from dataclasses import dataclass

import numpy as np

from napari_gametes.learning.folds import folds_of
from napari_gametes.learning.metrics import Confusion
from napari_gametes.sperm.classify.model import DEBRIS_CLASSES, NON_NORMAL, NORMAL
from napari_gametes.sperm.paper import best_threshold, is_normal
from napari_gametes.vision.arrays import Array, Booleans, Floats


@dataclass(frozen=True)
class Assessment:
    """The outcome of training or of an evaluation. Printed, it is a short report.

    Attributes
    ----------
    confusion : Confusion
        The true classes against the model's answers.
    normal, other : (heads,) float array
        The deviations of the normal heads, and of the other heads. Both are empty without a template of normal heads.
    threshold : float
        For those deviations.
    remark : str
        How the figures were got.
    warning : str
        The model's.
    """

    confusion: Confusion
    normal: Floats
    other: Floats
    threshold: float
    remark: str
    warning: str = ""

    def __str__(self) -> str:
        """Give the whole report."""
        return "\n".join(filter(None, [self.remark, str(self.confusion), self._errors(), self.warning]))

    def brief(self) -> str:
        """Give the report on one line, without the confusion matrix, its accuracies and the warning."""
        return " ".join(filter(None, [self._errors(), self.remark]))

    def _errors(self) -> str:
        """State the paper's two errors. A model without normal heads has neither."""
        mistakes = {
            "false rejection": ~is_normal(self.normal, self.threshold),
            "false acceptance": is_normal(self.other, self.threshold),
        }
        errors = [
            f"{name} {is_wrong.mean():.1%} ({is_wrong.sum()} of {len(is_wrong)})"
            for name, is_wrong in mistakes.items()
            if len(is_wrong)
        ]
        return f"Deviation at threshold {self.threshold:g}: {', '.join(errors)}." if errors else ""


def confusion_by_deviation(normal: Floats, other: Floats, threshold: float) -> Confusion:
    """Count what a threshold says of the (heads,) deviations of normal heads and of other heads."""
    deviations = np.concatenate([normal, other])
    return _normal_against_other(np.arange(len(deviations)) < len(normal), is_normal(deviations, threshold))


def confusion_by_held_out_threshold(normal: Floats, other: Floats) -> Confusion:
    """Judge each fold of heads by a threshold that is fitted to the other folds.

    Parameters
    ----------
    normal, other : (heads,) float array
        The deviations of normal heads and of other heads. Each has one for every fold, and no copies.

    Returns
    -------
    Confusion
    """
    deviations = np.concatenate([normal, other])
    is_called_normal = np.arange(len(deviations)) < len(normal)
    folds = folds_of(is_called_normal, groups=np.arange(len(deviations)))
    passes = np.zeros(len(deviations), dtype=bool)
    for fold in np.unique(folds):
        is_fitted = folds != fold
        threshold = best_threshold(deviations[is_fitted & is_called_normal], deviations[is_fitted & ~is_called_normal])
        passes[~is_fitted] = is_normal(deviations[~is_fitted], threshold)
    return _normal_against_other(is_called_normal, passes)


def learned_warning(truth: Array, answers: Array) -> str:
    """Warn if a learned model is at chance: over all classes, or for normal against the other heads.

    Debris is easily told from heads, which would hide a share of normal heads that means nothing.

    Parameters
    ----------
    truth, answers : (heads,) str arrays
        Each head's class, and its cross-validated answer. No head is a copy of another.

    Returns
    -------
    str
        Empty if it is better than chance at both.
    """
    if warning := Confusion.from_answers(truth, answers).chance_warning("training heads"):
        return warning
    is_sperm = ~np.isin(truth, DEBRIS_CLASSES)
    confusion = _normal_against_other(truth[is_sperm] == NORMAL, answers[is_sperm] == NORMAL)
    if len(confusion.classes) < 2:
        return ""
    return confusion.chance_warning("training heads, for normal against the others")


def _normal_against_other(is_called_normal: Booleans, passes: Booleans) -> Confusion:
    """Count (heads,) answers in two classes."""
    return Confusion.from_answers(np.where(is_called_normal, NORMAL, NON_NORMAL), np.where(passes, NORMAL, NON_NORMAL))
