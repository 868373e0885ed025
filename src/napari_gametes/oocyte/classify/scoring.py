"""The second pass: score oocytes by what the first pass stored of them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_gametes.core.classes import class_title
from napari_gametes.oocyte.classify.model import PolarBodyModel
from napari_gametes.oocyte.classify.stages import NOT_IN_THE_PAPER, StageClassifier
from napari_gametes.oocyte.oocytes import POLAR_BODY, Oocytes
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.vision.arrays import Floats, Texts

_UNLIKE = "No classes from the model: these cells look unlike all that it learned from. Label some, and train again."


@dataclass(frozen=True)
class Scores:
    """What the machine says of a picture's oocytes.

    Attributes
    ----------
    polar_body : (cells,) float array
        The score of each cell's best candidate; NaN where it has none.
    classes : (cells,) text array
        From a user's classifier of whole cells; else empty strings.
    confidence : (cells,) float array
        That classifier's probability for the class; else NaN.
    """

    polar_body: Floats
    classes: Texts
    confidence: Floats


@dataclass(frozen=True)
class CandidateScorer:
    """How one sample is scored.

    Attributes
    ----------
    note : str
        Why there are no classes, or what to know before trusting a verdict.
    stages : StageClassifier or None
        Without it, no cell gets a class: a missing polar body tells no stage.
    """

    note: str
    stages: StageClassifier | None = None

    def score(self, cells: Oocytes, pixel_size: float | None) -> Scores:
        """Score the cells of one picture. Their size in µm has no part in it."""
        best = [max((part.score for part in own if part.name == POLAR_BODY), default=np.nan) for own in cells.parts]
        if self.stages is None:
            return Scores(np.array(best, float), np.full(len(cells), "", dtype=object), np.full(len(cells), np.nan))
        return Scores(np.array(best, float), *self.stages.classify(cells.features))

    def same_as(self, other: Self) -> bool:
        """Tell whether two scorers give the same scores."""
        return self == other


def scorer_for(cells: Oocytes, model: PolarBodyModel, settings: OocyteSettings) -> CandidateScorer:
    """Decide, from a sample's whole cells or an even choice of them, whether the model gives them classes."""
    stages = model.stages
    if stages is None:
        return CandidateScorer(model.note)
    if settings.as_published:
        return CandidateScorer(f"{model.note} {NOT_IN_THE_PAPER}".strip())
    if stages.are_unlike(cells.features):
        return CandidateScorer(f"{model.note} {_UNLIKE}".strip())
    remarks = [model.note, stages.warning]
    if unlearned := [class_title(name) for name in settings.classes if name and name not in stages.classes]:
        remarks.append(f"The model has not learned {', '.join(unlearned)}, so only a person's labels count there.")
    return CandidateScorer(" ".join(filter(None, remarks)), stages)
