"""The rows of heads.csv, with a person's labels applied."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from napari_gametes.core.cells import SCORED
from napari_gametes.core.corrections import REJECTED, Correction, labels_for
from napari_gametes.core.tabular import table_of
from napari_gametes.sperm.classify.model import DEBRIS_CLASSES
from napari_gametes.sperm.classify.scoring import Scorer, Scores
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.measure.morphometry import MEASURES, acrosome_share, measure
from napari_gametes.vision.arrays import Array

COLUMNS = (
    "sample",
    "file",
    "frame",
    "label",
    "y",
    "x",
    "status",
    "class",
    "deviation",
    "confidence",
    "machine_status",
    "machine_class",
    "reviewed_class",
    *MEASURES,
)


@dataclass(frozen=True)
class ScoredField:
    """One picture's heads, measured and scored. Only the threshold and a person's labels are still to be applied."""

    heads: Heads
    scorer: Scorer
    scores: Scores
    fixed: dict[str, Array]

    @classmethod
    def of(
        cls,
        heads: Heads,
        scorer: Scorer,
        pixel_size: float | None,
        sample: str | None = None,
        file: str | None = None,
        frame: int = 0,
    ) -> "ScoredField":
        count, missing = len(heads), heads.status == "missing"
        measures = measure(heads.outlines, pixel_size) | {"acrosome_share": acrosome_share(heads)}
        measures |= {"y": heads.centres[:, 0], "x": heads.centres[:, 1]}
        if missing.any():
            measures = {name: np.where(missing, np.nan, values) for name, values in measures.items()}
        place = {
            "sample": np.full(count, sample, object),
            "file": np.full(count, file, object),
            "frame": np.full(count, frame),
        }
        return cls(heads, scorer, scorer.score(heads, pixel_size), place | {"label": heads.labels} | measures)

    def columns(self, threshold: float, reviewed: Array | None = None) -> dict[str, Array]:
        """A person's label wins: a class makes a head count, whatever the machine said."""
        verdicts, status = self.scorer.verdicts(self.scores, threshold), self.heads.status.astype(object)
        status[(status == SCORED) & _among(verdicts, DEBRIS_CLASSES)] = "debris"
        machine = np.where(status == SCORED, verdicts, "")
        said = np.full(len(status), "", object) if reviewed is None else reviewed
        final = np.where(said == "", status, SCORED)
        final[_among(said, DEBRIS_CLASSES)], final[said == REJECTED] = "debris", REJECTED
        return self.fixed | {
            "status": final,
            "class": np.where(final == SCORED, np.where(said == "", machine, said), ""),
            "deviation": np.where(final == SCORED, self.scores.deviations, np.nan),
            "confidence": np.where(self.heads.status == SCORED, self.scores.confidence, np.nan),
            "machine_status": status,
            "machine_class": machine,
            "reviewed_class": said,
        }

    def reviewed(self, corrections: Sequence[Correction]) -> Array:
        return np.array(labels_for(self.heads, corrections), object)


def _among(values: Array, names: tuple[str, ...]) -> Array:
    return np.logical_or.reduce([values == name for name in names])


def as_table(fields: Sequence[dict[str, Array]]) -> pd.DataFrame:
    """The columns of one or more pictures as a table, in which unknown text is missing rather than empty."""
    columns = {name: np.concatenate([field[name] for field in fields]) for name in COLUMNS}
    for name in ("class", "machine_class", "reviewed_class"):
        columns[name][columns[name] == ""] = None
    return table_of(COLUMNS, columns)
