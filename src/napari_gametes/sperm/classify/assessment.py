"""How well a sperm model does on heads that did not build it."""

from dataclasses import dataclass

import numpy as np

from napari_gametes.learning.metrics import Confusion
from napari_gametes.sperm.classify.model import NON_NORMAL, NORMAL
from napari_gametes.sperm.paper import is_normal
from napari_gametes.vision.arrays import Floats


@dataclass(frozen=True)
class Assessment:
    """The outcome of training or of an evaluation. Printed, it is a short report.

    Attributes
    ----------
    confusion : Confusion
        The true classes against the model's answers.
    normal, other : (heads,) float array
        The deviations of the normal heads, and of the other heads.
    threshold : float
        For those deviations.
    remark : str
        How the figures were got.
    """

    confusion: Confusion
    normal: Floats
    other: Floats
    threshold: float
    remark: str

    def __str__(self) -> str:
        """Give the whole report."""
        return f"{self.remark}\n{self.confusion}\n{self._errors()}"

    def brief(self) -> str:
        """Give the report on one line, without the confusion matrix."""
        accuracy = str(self.confusion).splitlines()[-1]
        return f"{self.remark} {accuracy}. {self._errors()}."

    def _errors(self) -> str:
        """State the paper's two errors."""
        mistakes = {
            "false rejection": ~is_normal(self.normal, self.threshold),
            "false acceptance": is_normal(self.other, self.threshold),
        }
        errors = [
            f"{name} {is_wrong.mean():.1%} ({is_wrong.sum()} of {len(is_wrong)})"
            for name, is_wrong in mistakes.items()
            if len(is_wrong)
        ]
        return f"Deviation at threshold {self.threshold:g}: {', '.join(errors)}"


def confusion_by_deviation(normal: Floats, other: Floats, threshold: float) -> Confusion:
    """Count what a threshold says of the (heads,) deviations of normal heads and of other heads."""
    truth = np.array([NORMAL] * len(normal) + [NON_NORMAL] * len(other))
    passes = is_normal(np.concatenate([normal, other]), threshold)
    return Confusion.from_answers(truth, np.where(passes, NORMAL, NON_NORMAL))
