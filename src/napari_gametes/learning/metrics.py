"""How well a classifier did, and how sure that figure is."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from napari_gametes.vision.arrays import Array, Floats, Integers

CONFIDENCE = 0.95

_CORNER = "true \\ said"  # heads the printed table's rows and columns
_COLUMN_GAP = 2  # spaces


def wilson_interval(hits: float, total: float) -> tuple[float, float]:
    """Give Wilson's 95% interval for a share.

    Parameters
    ----------
    hits, total : float
        The share is ``hits / total``. They may be mean counts, which SciPy's interval does not take.

    Returns
    -------
    low, high : float
        Between 0 and 1.
    """
    z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
    middle = (hits + z**2 / 2) / (total + z**2)
    margin = z * np.sqrt(hits * (total - hits) / total + z**2 / 4) / (total + z**2)
    return float(middle - margin) if hits > 0 else 0.0, float(middle + margin) if hits < total else 1.0


@dataclass(frozen=True)
class Confusion:
    """How often each true class got each answer.

    Attributes
    ----------
    classes : list of str
        The true classes.
    answers : list of str
        The same classes in the same order, and then any other answer that was given.
    counts : (classes, answers) int array
    """

    classes: list[str]
    answers: list[str]
    counts: Integers

    @classmethod
    def from_answers(cls, truth: Array, given: Array) -> "Confusion":
        """Count a classifier's answers.

        Parameters
        ----------
        truth, given : (samples,) text arrays
            Each sample's true class, and the answer that it got.

        Returns
        -------
        Confusion
        """
        classes = sorted(map(str, set(truth)))
        answers = classes + sorted(map(str, set(given) - set(classes)))
        counts = np.zeros((len(classes), len(answers)), dtype=int)
        for row, name in enumerate(classes):
            given_to_class = given[truth == name]
            counts[row] = [np.count_nonzero(given_to_class == answer) for answer in answers]
        return cls(classes, answers, counts)

    @property
    def recalls(self) -> Floats:
        """The share of each class that got the right answer, as a (classes,) float array."""
        return self.counts.diagonal() / self.counts.sum(axis=1)

    @property
    def accuracy(self) -> float:
        """The share of all samples that got the right answer."""
        return float(self.counts.diagonal().sum() / self.counts.sum())

    @property
    def balanced_accuracy(self) -> float:
        """The mean of the recalls, in which every class weighs the same."""
        return float(self.recalls.mean())

    @property
    def balanced_interval(self) -> tuple[float, float]:
        """The balanced accuracy's 95% interval: the classes' Wilson intervals, combined in quadrature."""
        hits_and_totals = zip(self.counts.diagonal(), self.counts.sum(axis=1), strict=True)
        bounds = np.array([wilson_interval(hits, total) for hits, total in hits_and_totals])
        margins = bounds - self.recalls[:, None]
        below, above = np.linalg.norm(margins, axis=0) / len(self.classes)
        return self.balanced_accuracy - below, self.balanced_accuracy + above

    def chance_warning(self, samples: str) -> str:
        """Warn if the balanced accuracy's interval reaches down to that of guessing.

        Parameters
        ----------
        samples : str
            What was counted, such as "training heads". Each was held out, and is no copy of another.

        Returns
        -------
        str
            Empty if the classifier is plainly better than guessing.
        """
        chance = 1 / len(self.classes)
        low, high = self.balanced_interval
        if low > chance:
            return ""
        return (
            f"The model did no better than chance on {self.counts.sum()} held-out {samples} "
            f"(balanced accuracy {self.balanced_accuracy:.2f}, {CONFIDENCE:.0%} interval {low:.2f} to {high:.2f}, "
            f"chance {chance:.2f}), so its verdicts cannot be trusted. Check the labels, add more, and train again."
        )

    def accuracies_in_words(self) -> str:
        """State both accuracies."""
        low, high = self.balanced_interval
        return (
            f"Accuracy {self.accuracy:.3f}; "
            f"balanced accuracy {self.balanced_accuracy:.3f} ({CONFIDENCE:.0%} interval {low:.3f} to {high:.3f})"
        )

    def __str__(self) -> str:
        """Give the table, and below it a line with both accuracies."""
        width = max(len(name) for name in [*self.answers, _CORNER]) + _COLUMN_GAP

        def line(heading: str, cells: list[str] | list[int]) -> str:
            return heading.ljust(width) + "".join(str(cell).rjust(width) for cell in cells)

        lines = [line(_CORNER, self.answers)]
        for name, row in zip(self.classes, self.counts.tolist(), strict=True):
            lines.append(line(name, row))
        return "\n".join([*lines, self.accuracies_in_words()])
