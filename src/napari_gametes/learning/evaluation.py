"""A classifier's performance: confusion matrices, confidence intervals, and the report of a training or a test."""

from dataclasses import dataclass, field, fields
from statistics import NormalDist

import numpy as np

from napari_gametes.vision.arrays import Array, Floats, Integers

CONFIDENCE = 0.95

POSITIVE = "positive"
NEGATIVE = "negative"
"""The two classes of a detector's `Evaluation`."""

_CORNER = "true \\ model"  # the heading of the printed table's rows and columns
_COLUMN_GAP = 2  # spaces


def wilson_interval(hits: float, total: float) -> tuple[float, float]:
    """Return Wilson's 95% interval for the fraction ``hits / total``. Unlike SciPy's, it accepts mean counts."""
    z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
    middle = (hits + z**2 / 2) / (total + z**2)
    margin = z * np.sqrt(hits * (total - hits) / total + z**2 / 4) / (total + z**2)
    return float(middle - margin) if hits > 0 else 0.0, float(middle + margin) if hits < total else 1.0


def join_sentences(*sentences: str) -> str:
    """Join the sentences that are not empty."""
    return " ".join(filter(None, sentences))


@dataclass(frozen=True, eq=False, repr=False)
class Confusion:
    """A confusion matrix. Printing it shows the table and both accuracies.

    Attributes
    ----------
    classes : list of str
        The true classes, which name the rows.
    answers : list of str
        The predicted classes, which name the columns: `classes` in the same order, and then any others.
    counts : (classes, answers) int array
    """

    classes: list[str]
    answers: list[str]
    counts: Integers

    @classmethod
    def from_predictions(cls, truth: Array, predicted: Array) -> "Confusion":
        """Build the matrix from two (samples,) text arrays: each sample's true class and its predicted class."""
        classes = sorted(map(str, set(truth)))
        answers = classes + sorted(map(str, set(predicted) - set(classes)))
        counts = np.zeros((len(classes), len(answers)), dtype=int)
        for row, name in enumerate(classes):
            of_class = predicted[truth == name]
            counts[row] = [np.count_nonzero(of_class == answer) for answer in answers]
        return cls(classes, answers, counts)

    def count(self, true_class: str, predicted_class: str) -> int:
        """Return the number of samples of one class that were predicted as another, or as the same."""
        if true_class not in self.classes or predicted_class not in self.answers:
            return 0
        return int(self.counts[self.classes.index(true_class), self.answers.index(predicted_class)])

    @property
    def recalls(self) -> Floats:
        """The fraction of each class that was predicted correctly, as a (classes,) float array."""
        return self.counts.diagonal() / self.counts.sum(axis=1)

    @property
    def accuracy(self) -> float:
        """The fraction of all samples that were predicted correctly."""
        return float(self.counts.diagonal().sum() / self.counts.sum())

    @property
    def balanced_accuracy(self) -> float:
        """The mean of the recalls, so that every class has the same weight."""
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
        """Return a warning if the balanced accuracy's interval reaches down to chance, or else "".

        `samples` names the distinct, held-out samples that were counted, such as "training heads".
        """
        chance = 1 / len(self.classes)
        low, high = self.balanced_interval
        if low > chance:
            return ""
        return (
            f"The model did no better than chance on {self.counts.sum()} held-out {samples} "
            f"(balanced accuracy {self.balanced_accuracy:.2f}, {CONFIDENCE:.0%} interval {low:.2f} to {high:.2f}, "
            f"chance {chance:.2f}), so its predictions cannot be trusted. Check the labels, add more, and train again."
        )

    def format_accuracies(self) -> str:
        """Return one line with the accuracy and the balanced accuracy."""
        low, high = self.balanced_interval
        return (
            f"Accuracy {self.accuracy:.3f}; "
            f"balanced accuracy {self.balanced_accuracy:.3f} ({CONFIDENCE:.0%} interval {low:.3f} to {high:.3f})"
        )

    def __eq__(self, other: object) -> bool:
        """Compare by value."""
        return _have_equal_fields(self, other)

    def __repr__(self) -> str:
        """Return one line with the classes and the counts."""
        return f"<Confusion of {', '.join(self.classes)}: {self.counts.tolist()}>"

    def __str__(self) -> str:
        """Return the table, followed by a line with both accuracies."""
        width = max(len(name) for name in [*self.answers, _CORNER]) + _COLUMN_GAP

        def line(heading: str, cells: list[str] | list[int]) -> str:
            return heading.ljust(width) + "".join(str(cell).rjust(width) for cell in cells)

        lines = [line(_CORNER, self.answers)]
        for name, row in zip(self.classes, self.counts.tolist(), strict=True):
            lines.append(line(name, row))
        return "\n".join([*lines, self.format_accuracies()])


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """A model's performance on cells that it was not fitted to. Printing it shows a short report.

    Every ``train_*`` and ``evaluate_*`` function for a model returns one.

    Attributes
    ----------
    confusion : Confusion
        The true classes against the predicted ones.
    note : str
        How the numbers were obtained, and which cells were left out.
    warning : str
        Why the model cannot be trusted. It is usually empty.
    is_detection : bool
        Whether the model detects polar bodies. The classes are then "positive" and "negative", and `tp`, `tn`, `fp`
        and `fn` are available.
    normal, other : (heads,) float array
        The deviations of the normal sperm heads, and of all other heads. Both are empty for oocytes, and for a model
        that has no template of normal heads.
    threshold : float
        The threshold for those deviations. It is NaN for oocytes.
    error_rates : str
        A sentence with the false rejection and false acceptance rates at that threshold, if there are deviations.
    """

    confusion: Confusion
    note: str = ""
    warning: str = ""
    is_detection: bool = False
    normal: Floats = field(default_factory=lambda: np.zeros(0))
    other: Floats = field(default_factory=lambda: np.zeros(0))
    threshold: float = np.nan
    error_rates: str = ""

    @property
    def tp(self) -> int:
        """The number of true positives of a polar body model."""
        return self._detection_count(POSITIVE, POSITIVE)

    @property
    def tn(self) -> int:
        """The number of true negatives of a polar body model."""
        return self._detection_count(NEGATIVE, NEGATIVE)

    @property
    def fp(self) -> int:
        """The number of false positives of a polar body model."""
        return self._detection_count(NEGATIVE, POSITIVE)

    @property
    def fn(self) -> int:
        """The number of false negatives of a polar body model."""
        return self._detection_count(POSITIVE, NEGATIVE)

    @property
    def errors(self) -> int:
        """The number of wrong predictions."""
        return int(self.confusion.counts.sum() - self.confusion.counts.trace())

    def _detection_count(self, true_class: str, predicted_class: str) -> int:
        if not self.is_detection:
            raise AttributeError("Only the evaluation of a polar body model has tp, tn, fp and fn. Use `confusion`.")
        return self.confusion.count(true_class, predicted_class)

    def __eq__(self, other: object) -> bool:
        """Compare by value."""
        return _have_equal_fields(self, other)

    def __repr__(self) -> str:
        """Return one line with the number of correct predictions."""
        total = self.confusion.counts.sum()
        return f"<Evaluation: {total - self.errors} of {total} correct{', with a warning' if self.warning else ''}>"

    def __str__(self) -> str:
        """Return the whole report."""
        if self.is_detection:
            precision = _format_fraction(self.tp, self.tp + self.fp)
            recall = _format_fraction(self.tp, self.tp + self.fn)
            table = f"TP {self.tp}, TN {self.tn}, FP {self.fp}, FN {self.fn}; precision {precision}, recall {recall}"
            table += f", success rate {self.confusion.accuracy:.3f}"
        else:
            table = str(self.confusion)
        return "\n".join(filter(None, [self.note, table, self.error_rates, self.warning]))


def _format_fraction(part: int, whole: int) -> str:
    return f"{part / whole:.3f}" if whole else "unknown"


def _have_equal_fields(first: Confusion | Evaluation, second: object) -> bool:
    """Compare two dataclasses whose fields may be arrays or NaN."""
    if type(first) is not type(second):
        return False
    pairs = ((getattr(first, each.name), getattr(second, each.name)) for each in fields(first))
    return all(np.array_equal(a, b, equal_nan=True) if isinstance(a, np.ndarray | float) else a == b for a, b in pairs)
