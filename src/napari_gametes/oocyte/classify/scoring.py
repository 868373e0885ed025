"""The second pass: score oocytes from the values that the first pass stored."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_gametes.core.classes import class_title
from napari_gametes.learning.metrics import join_sentences
from napari_gametes.oocyte.classify.model import PolarBodyModel
from napari_gametes.oocyte.classify.stages import NOT_IN_THE_PAPER, StageClassifier
from napari_gametes.oocyte.oocytes import POLAR_BODY, Oocytes
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.vision.arrays import Floats, Texts

_OUTLIERS = "No classes from the model: these cells look unlike all of its training cells. Label some, and train again."


@dataclass(frozen=True)
class Scores:
    """The scores of the oocytes in an image.

    Attributes
    ----------
    polar_body : (cells,) float array
        The score of each cell's best candidate, or NaN if it has none.
    classes : (cells,) text array
        From the model's classifier of whole cells. Without one they are empty strings.
    confidence : (cells,) float array
        That classifier's probability for the class, or NaN.
    """

    polar_body: Floats
    classes: Texts
    confidence: Floats


@dataclass(frozen=True)
class OocyteScorer:
    """Scores the oocytes of one sample.

    Attributes
    ----------
    note : str
        Why there are no classes, or any caveat about the results.
    stages : StageClassifier or None
        Without it no cell gets a class, because a missing polar body does not reveal the stage.
    """

    note: str
    stages: StageClassifier | None = None

    def score(self, cells: Oocytes, pixel_size: float | None) -> Scores:
        """Score the cells of one image. The pixel size is not used."""
        best = [max((part.score for part in own if part.name == POLAR_BODY), default=np.nan) for own in cells.parts]
        if self.stages is None:
            return Scores(np.array(best, float), np.full(len(cells), "", dtype=object), np.full(len(cells), np.nan))
        return Scores(np.array(best, float), *self.stages.classify(cells.features))

    def same_as(self, other: Self) -> bool:
        """Return whether two scorers give the same scores."""
        return self == other


def choose_scorer(cells: Oocytes, model: PolarBodyModel, settings: OocyteSettings) -> OocyteScorer:
    """Decide whether the model classifies a sample, from its whole cells or an evenly spaced subset of them."""
    stages = model.stages
    if stages is None:
        return OocyteScorer(model.note)
    if settings.as_published:
        return OocyteScorer(join_sentences(model.note, NOT_IN_THE_PAPER))
    if stages.are_mostly_outliers(cells.features):
        return OocyteScorer(join_sentences(model.note, _OUTLIERS))
    notes = [model.note, stages.warning]
    if unlearned := [class_title(name) for name in settings.classes if name and name not in stages.classes]:
        notes.append(f"The model has not learned {', '.join(unlearned)}, so only your own labels count there.")
    return OocyteScorer(join_sentences(*notes), stages)
