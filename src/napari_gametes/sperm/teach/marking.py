"""Mark the heads of a field under review by clicking, and collect the marks for teaching."""

from collections.abc import Iterable

import numpy as np

from napari_gametes.core.cells import DEBRIS, REJECTED
from napari_gametes.core.corrections import Correction
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.learning.weights import current_weights_name
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.segment.outline import OUTLINE_JOB, outline_at_click
from napari_gametes.sperm.stills.analysis import SpermAnalysis
from napari_gametes.sperm.teach.marks import MarkedField
from napari_gametes.study.corrections.edits import make_erase_correction, make_outline_correction
from napari_gametes.study.stills.labelling import StillsReview
from napari_gametes.vision.arrays import Booleans, Floats
from napari_gametes.vision.colour import Channels
from napari_gametes.vision.geometry import area_and_centre, length_of

_CLICK_TOLERANCE = 4.0  # pixels from the centre of a tiny head; set by hand


def are_heads(frame: ScoredFrame[Heads]) -> Booleans:
    """Return which of the (objects,) are heads, by the user's label or else by the finder. The model is ignored."""
    is_labelled_head = ~np.isin(frame.reviewed, SpermAnalysis.excluding_labels)
    return np.where(frame.reviewed == "", frame.cells.status != DEBRIS, is_labelled_head)


def is_corrected(frame: ScoredFrame[Heads]) -> bool:
    """Return whether the user has added a head to a field, or removed one."""
    was_redrawn = any(correction.reshapes for correction in frame.corrections)
    return was_redrawn or bool((are_heads(frame) != (frame.cells.status != DEBRIS)).any())


def toggle_head(review: StillsReview, plane: int, point: Floats) -> None:
    """Reject the head at a (y, x) point of one plane, or add one if there is none. Either is a single undo step."""
    frame = review.results.stack.frames[plane]
    row = _find_clicked_row(frame.cells, point)
    if row is None:
        review.correct(_outline_head(review, plane, point))
    elif are_heads(frame)[row]:
        is_drawn = bool(frame.cells.drawn_by[row])
        review.correct([make_erase_correction(frame, row) if is_drawn else frame.label_correction(row, REJECTED)])
    elif frame.cells.status[row] != DEBRIS:
        review.correct([frame.label_correction(row, "")])
    else:
        review.correct([make_erase_correction(frame, row), *_outline_head(review, plane, point)])


def collect_marked_fields(review: StillsReview, planes: Iterable[int]) -> list[MarkedField]:
    """Return the given planes as marked fields, with their current heads as the marks."""
    frames = review.results.stack.frames
    region = review.analysis.settings.region
    return [
        MarkedField(review.images.picture(plane), frames[plane].cells.centres[are_heads(frames[plane])], region)
        for plane in planes
    ]


def _find_clicked_row(heads: Heads, point: Floats) -> int | None:
    row = heads.row_at(*point)
    if row is not None or not len(heads):
        return row
    distances = length_of(heads.centres - point)
    return int(distances.argmin()) if distances.min() < _CLICK_TOLERANCE else None


def _outline_head(review: StillsReview, plane: int, point: Floats) -> list[Correction]:
    """Return the corrections that outline a head at a point, and clear any earlier rejection there."""
    frame = review.results.stack.frames[plane]
    channels = Channels.from_pixels(review.images.picture(plane).for_finding())
    lengths = frame.cells.poses.lengths[are_heads(frame)]
    typical_length = float(np.median(lengths)) if len(lengths) else review.analysis.settings.head_length
    outline = outline_at_click(current_weights_name(OUTLINE_JOB), channels, point, typical_length)
    corrections = [make_outline_correction(frame, outline)]
    if any(correction.kind == "label" for correction in frame.corrections):
        _, centre = area_and_centre(outline)
        corrections.append(frame.place.correction("label", centre, value=""))
    return corrections
