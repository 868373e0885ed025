"""Mark the heads of a field under review, one click at a time, and hand the marks to teaching."""

from collections.abc import Iterable

import numpy as np

from napari_gametes.core.cells import DEBRIS, REJECTED
from napari_gametes.core.corrections import Correction
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.learning.weights import in_use
from napari_gametes.sperm.analysis import SpermAnalysis
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.segment.outline import OUTLINE_JOB
from napari_gametes.sperm.segment.point import outline_at
from napari_gametes.sperm.teach.marks import MarkedField
from napari_gametes.study.edits import drawing, erasing
from napari_gametes.study.review import Review
from napari_gametes.vision.arrays import Booleans, Floats
from napari_gametes.vision.colour import Channels
from napari_gametes.vision.geometry import area_and_centre, length_of

_NEAR_MISS = 4.0  # pixels from a tiny head's centre; set by hand


def are_heads(frame: ScoredFrame[Heads]) -> Booleans:
    """Tell which of the (objects,) are heads, by a person's word or else the finder's. A model has no say."""
    by_person = ~np.isin(frame.reviewed, SpermAnalysis.excluding_labels)
    return np.where(frame.reviewed == "", frame.cells.status != DEBRIS, by_person)


def is_corrected(frame: ScoredFrame[Heads]) -> bool:
    """Tell whether a person has added a head to a field, or taken one away."""
    was_redrawn = any(correction.reshapes for correction in frame.corrections)
    return was_redrawn or bool((are_heads(frame) != (frame.cells.status != DEBRIS)).any())


def toggle_head(review: Review, plane: int, point: Floats) -> None:
    """Reject the head at a (y, x) of one plane, or if there is none, add one. Each is one step to undo."""
    frame = review.stack.frames[plane]
    row = _row_near(frame.cells, point)
    if row is None:
        review.correct(_adding(review, plane, point))
    elif are_heads(frame)[row]:
        is_drawn = bool(frame.cells.drawn_by[row])
        review.correct([erasing(frame, row) if is_drawn else frame.label_correction(row, REJECTED)])
    elif frame.cells.status[row] != DEBRIS:
        review.correct([frame.label_correction(row, "")])
    else:
        review.correct([erasing(frame, row), *_adding(review, plane, point)])


def marked_fields(review: Review, planes: Iterable[int]) -> list[MarkedField]:
    """Take the heads that some planes have now for their marks."""
    frames = review.stack.frames
    region = review.analysis.settings.region
    return [
        MarkedField(review.images.picture(plane), frames[plane].cells.centres[are_heads(frames[plane])], region)
        for plane in planes
    ]


def _row_near(heads: Heads, point: Floats) -> int | None:
    row = heads.row_at(*point)
    if row is not None or not len(heads):
        return row
    distances = length_of(heads.centres - point)
    return int(distances.argmin()) if distances.min() < _NEAR_MISS else None


def _adding(review: Review, plane: int, point: Floats) -> list[Correction]:
    """Outline the head at a point. A rejection that was made there earlier must not fall on it."""
    frame = review.stack.frames[plane]
    channels = Channels.from_pixels(review.images.picture(plane).for_finding())
    lengths = frame.cells.poses.lengths[are_heads(frame)]
    usual_length = float(np.median(lengths)) if len(lengths) else review.analysis.settings.head_length
    outline = outline_at(in_use(OUTLINE_JOB), channels, point, usual_length)
    corrections = [drawing(frame, outline)]
    if any(correction.kind == "label" for correction in frame.corrections):
        _, centre = area_and_centre(outline)
        corrections.append(frame.place.correction("label", centre, value=""))
    return corrections
