"""How well a classifier did, and how sure that figure is."""

from dataclasses import dataclass

import numpy as np

from napari_gametes.vision.arrays import Array

Z_95 = 1.959964


def wilson_interval(hits: int, total: int) -> tuple[float, float]:
    """The 95% interval of a share."""
    share, slack = hits / total, Z_95**2 / total
    half = np.sqrt(slack * share * (1 - share) + slack**2 / 4)
    return max(0.0, (share + slack / 2 - half) / (1 + slack)), min(1.0, (share + slack / 2 + half) / (1 + slack))


@dataclass(frozen=True)
class Confusion:
    """Counts with one row a true class and one column an answer."""

    classes: list[str]
    answers: list[str]
    counts: Array

    @classmethod
    def from_answers(cls, truth: Array, said: Array) -> "Confusion":
        classes = sorted(map(str, set(truth)))
        answers = classes + sorted(map(str, set(said) - set(classes)))
        return cls(
            classes,
            answers,
            np.array([[np.sum((truth == row) & (said == column)) for column in answers] for row in classes]),
        )

    @property
    def recalls(self) -> Array:
        return self.counts.diagonal() / self.counts.sum(1)

    @property
    def accuracy(self) -> float:
        return float(self.counts.diagonal().sum() / self.counts.sum())

    @property
    def balanced_accuracy(self) -> float:
        return float(self.recalls.mean())

    @property
    def balanced_interval(self) -> tuple[float, float]:
        """The classes' Wilson intervals, combined in quadrature."""
        bounds = np.array(
            [
                wilson_interval(hits, total)
                for hits, total in zip(self.counts.diagonal(), self.counts.sum(1), strict=True)
            ]
        )
        below, above = np.linalg.norm(bounds - self.recalls[:, None], axis=0) / len(bounds)
        return self.balanced_accuracy - below, self.balanced_accuracy + above

    def __str__(self) -> str:
        width = max(map(len, [*self.answers, "true \\ said"])) + 2
        rows = [
            ["true \\ said", *self.answers],
            *([name, *row] for name, row in zip(self.classes, self.counts, strict=True)),
        ]
        low, high = self.balanced_interval
        lines = [f"{name:<{width}}" + "".join(f"{value:>{width}}" for value in values) for name, *values in rows]
        lines.append(
            f"Accuracy {self.accuracy:.3f}; "
            f"balanced accuracy {self.balanced_accuracy:.3f} (95% interval {low:.3f} to {high:.3f})"
        )
        return "\n".join(lines)
