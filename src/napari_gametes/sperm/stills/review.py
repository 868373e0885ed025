"""The sperm-specific parts of a review: the uncertainty of each head, and the labelled heads for training."""

from collections.abc import Sequence

import numpy as np

from napari_gametes.core.examples import Example
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.progress import Progress, no_progress
from napari_gametes.sperm.classify.labelled import LabelledHeads
from napari_gametes.sperm.classify.model import JOBS, weights_for
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.sperm.stills.analysis import SpermAnalysis
from napari_gametes.study.stills.labelling import StillsReview
from napari_gametes.study.training_set.writer import labelled_rows


def analysis_of(review: StillsReview) -> SpermAnalysis:
    """Return a review's `SpermAnalysis`."""
    assert isinstance(review.analysis, SpermAnalysis)
    return review.analysis


def collect_labelled_heads(
    examples: Sequence[Example],
    without_pictures: Sequence[ScoredFrame[Heads]],
    settings: SpermSettings,
    progress: Progress = no_progress,
) -> LabelledHeads:
    """Measure a protocol's labelled heads for training, each at the pixel size that it was recorded with.

    `without_pictures` are results whose images are missing, and whose heads were measured with matching settings.
    A model that learns from them keeps no training images. The `settings` must have no pixel size.
    """
    if not without_pictures:
        return LabelledHeads.from_examples(examples, settings, progress)
    parts = [_stored_labelled_heads(frame) for frame in without_pictures]
    if examples:
        parts.append(LabelledHeads.from_examples(examples, settings, progress))
    classes = np.concatenate([part.classes for part in parts])
    pixel_sizes = np.concatenate([part.pixel_sizes for part in parts])
    heads = Heads.joined([part.heads for part in parts])
    part_features = np.vstack([part.parts for part in parts])
    return LabelledHeads(heads, classes, pixel_sizes, np.zeros(len(classes)), stored_part_features=part_features)


def matches_training_settings(review: StillsReview, settings: SpermSettings) -> bool:
    """Return whether a review's heads were measured as training with these settings requires."""
    has_same_fit = review.analysis.settings.effective().fit == settings.effective().fit
    wanted = weights_for(settings, None)
    keys = [*JOBS, *(f"{job}-of-model" for job in JOBS)]  # only these networks affect how a head is described
    return has_same_fit and all(review.origin.weights.get(key) == wanted.get(key) for key in keys)


def _stored_labelled_heads(frame: ScoredFrame[Heads]) -> LabelledHeads:
    """Return one frame's labelled heads with their stored measurements."""
    rows = labelled_rows(frame)
    pixel_sizes = np.full(len(rows), frame.place.pixel_size or np.nan)
    return LabelledHeads(frame.cells[rows], frame.given_classes[rows].astype(str), pixel_sizes, np.zeros(len(rows)))
