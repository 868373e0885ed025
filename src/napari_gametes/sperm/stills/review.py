"""What is particular to a review of sperm heads: their classes, the doubt about each, and the labels for training."""

from collections.abc import Sequence

import numpy as np

from napari_gametes.core.examples import Example
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.progress import Progress, no_progress
from napari_gametes.sperm.classify.labelled import LabelledHeads
from napari_gametes.sperm.classify.model import weights_for
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.parts.anatomy import PARTS_JOBS as PARTS_JOBS
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.sperm.stills.analysis import SpermAnalysis
from napari_gametes.study.stills.labelling import StillsReview
from napari_gametes.study.training_set.writer import labelled_rows
from napari_gametes.vision.arrays import Floats


def analysis_of(review: StillsReview) -> SpermAnalysis:
    """Give the analysis of a review of sperm heads."""
    assert isinstance(review.analysis, SpermAnalysis)
    return review.analysis


def doubt(review: StillsReview) -> Floats:
    """Give a (heads,) array that is highest where the machine is least sure, and NaN where it said nothing."""
    rows = review.results.stack.rows
    if np.isfinite(rows["confidence"]).any():
        return 1 - rows["confidence"]
    return -np.abs(rows["deviation"] - analysis_of(review).threshold)


def gathered_heads(
    examples: Sequence[Example],
    without_pictures: Sequence[ScoredFrame[Heads]],
    settings: SpermSettings,
    progress: Progress = no_progress,
) -> LabelledHeads:
    """Describe a protocol's labelled heads for training, each at the pixel size of its own day.

    Parameters
    ----------
    examples : sequence of Example
        From its store.
    without_pictures : sequence of ScoredFrame
        Results whose pictures are gone, and whose heads were described as these settings ask. A model that learns
        from them keeps no cells.
    settings : SpermSettings
        Those of the training, without a pixel size.
    progress : callable, optional

    Returns
    -------
    LabelledHeads
    """
    if not without_pictures:
        return LabelledHeads.from_examples(examples, settings, progress)
    parts = [_as_described(frame) for frame in without_pictures]
    if examples:
        parts.append(LabelledHeads.from_examples(examples, settings, progress))
    classes = np.concatenate([part.classes for part in parts])
    pixel_sizes = np.concatenate([part.pixel_sizes for part in parts])
    heads = Heads.joined([part.heads for part in parts])
    of_parts = np.vstack([part.parts for part in parts])
    return LabelledHeads(heads, classes, pixel_sizes, np.zeros(len(classes)), stored_part_features=of_parts)


def describes_as(review: StillsReview, settings: SpermSettings) -> bool:
    """Tell whether a review's heads were described as a training with these settings needs them."""
    has_same_fit = review.analysis.settings.in_force().fit == settings.in_force().fit
    networks = {job: name for job, name in review.origin.weights.items() if job not in PARTS_JOBS}
    return has_same_fit and networks == weights_for(settings.changed(parts=False), None)


def _as_described(frame: ScoredFrame[Heads]) -> LabelledHeads:
    """Take one frame's labelled heads as they are."""
    rows = labelled_rows(frame)
    pixel_sizes = np.full(len(rows), frame.place.pixel_size or np.nan)
    return LabelledHeads(frame.cells[rows], frame.given_classes[rows].astype(str), pixel_sizes, np.zeros(len(rows)))
