"""The oocyte-specific parts of a review: confirming a cell, and what training takes from it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from napari_gametes.core.cells import REJECTED, SCORED, UNRESOLVED
from napari_gametes.core.corrections import CONFIRMED, FileCorrections
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.picture import to_grey
from napari_gametes.core.progress import Progress
from napari_gametes.oocyte.bodies import (
    NO_POLAR_BODY,
    Body,
    list_candidates,
    list_marked_bodies,
    make_box_correction,
    polar_bodies,
)
from napari_gametes.oocyte.classify.image_training import MarkedCell, MarkedCells, check_image_count
from napari_gametes.oocyte.classify.library import AUTOMATIC, USER, Library, Patch
from napari_gametes.oocyte.oocytes import NOT_WHOLE, UNSCORED_STATUSES, Oocytes
from napari_gametes.oocyte.segment.membrane import Membrane
from napari_gametes.oocyte.segment.ring import Ring
from napari_gametes.study.stills.labelling import StillsReview, set_label
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import length_of
from napari_gametes.vision.pyramid import Pyramid

CONFIDENT = 0.95  # the score from which a detection may join the library unreviewed; set by hand
_NEGATIVE_CLEARANCE = 0.35  # in radii; a patch closer than this to a polar body still shows it
_HASH_DIGITS = 8


@dataclass(frozen=True)
class _Mark:
    """The (y, x) point and frame at which to crop a patch, with its class and the origin of that label."""

    point: Floats
    frame: int
    positive: bool
    labelled_by: str


def accept(review: StillsReview, cell_id: int) -> None:
    """Confirm what a cell shows now: its polar bodies, that none is visible, or that it is not one whole cell."""
    found = review.results.stack.find(cell_id)
    if not found:
        return
    plane, row = found
    frame = review.results.stack.frames[plane]
    status = frame.rows["status"][row]
    if status in UNSCORED_STATUSES:  # there is no verdict on its polar body to confirm
        if status in NOT_WHOLE:
            set_label(review, cell_id, status)
        return
    bodies = polar_bodies(frame)[row]
    if not bodies:
        set_label(review, cell_id, NO_POLAR_BODY)
        return
    undo_rejection = frame.label_correction(row, "")
    best_last = [
        make_box_correction(replace(frame.place, frame=body.frame), body.box, CONFIRMED, body.outline)
        for body in reversed(bodies)
    ]
    review.correct([undo_rejection, *best_last])


def next_status(review: StillsReview, cell_id: int) -> None:
    """Cycle a cell's label through cleaved, fragmented, covered by cumulus, blastocyst, and no label."""
    found = review.results.stack.find(cell_id)
    if found:
        plane, row = found
        frame = review.results.stack.frames[plane]
        labels = [status for status in NOT_WHOLE if status != frame.cells.status[row]]
        label = frame.reviewed[row]
        set_label(review, cell_id, [*labels, ""][labels.index(label) + 1 if label in labels else 0])


def reviewed_cells_reader(review: StillsReview) -> Callable[[Progress], MarkedCells]:
    """Note the cells whose polar body result the user has reviewed, and return a thread-safe reader of them.

    A cell whose polar body lies in another plane of a focal stack is left out.
    """
    images = review.images
    reviewed = []
    for plane, frame in enumerate(review.results.stack.frames):
        for row, bodies in enumerate(polar_bodies(frame)):
            is_reviewed = frame.rows["reviewed_polar_body"][row] is not None and frame.cells.status[row] == SCORED
            if is_reviewed and all(body.frame == frame.place.frame for body in bodies):
                points = np.reshape([body.centre for body in bodies], (-1, 2))
                reviewed.append((plane, Membrane.from_outline(frame.cells.outlines[row]), points, frame.place.file))
    check_image_count(len({plane for plane, *_ in reviewed}))

    def read(progress: Progress) -> MarkedCells:
        pyramid_of = lru_cache(maxsize=1)(lambda plane: Pyramid(images.picture(plane).grey()))
        marked = MarkedCells()
        for done, (plane, membrane, points, file) in enumerate(reviewed):
            progress(done, len(reviewed), "Reading the reviewed cells")
            marked.cells.append(MarkedCell.cropped(Ring(pyramid_of(plane), membrane), points, file))
        return marked

    return read


def library_patches(review: StillsReview, automatic: bool) -> tuple[list[Patch], tuple[str, ...]]:
    """Return the patches to add to the sample library, and the sources whose earlier patches they replace.

    With `automatic`, confident detections are included besides those that the user reviewed. Only the cells of
    reviewed images are replaced, because the patches of others may be a colleague's work.
    """
    patches = []
    sources = []
    content_of = cache(review.images.first_release_name)  # libraries have used this name since the first release
    for plane, frame in enumerate(review.results.stack.frames):
        for row, bodies in enumerate(list_marked_bodies(frame)):
            if not frame.cells.measurable[row]:
                continue
            source = _source_name(
                frame, row, content_of(review.images.planes[plane][0]), review.metadata_of(plane).video is not None
            )
            if review.was_reviewed(plane):
                sources.append(source)
            marks = _marks_of_cell(frame, row, bodies, automatic)
            for number in dict.fromkeys(mark.frame for mark in marks):
                membrane = Membrane.from_outline(frame.cells.outlines[row] + frame.cells.drift_to(row, number))
                grey = to_grey(review.images.read(review.results.stack.plane_of(plane, number)))
                patches += _crop_patches(
                    Ring(Pyramid(grey), membrane), [mark for mark in marks if mark.frame == number], source
                )
    return patches, tuple(sources)


def _source_name(frame: ScoredFrame[Oocytes], row: int, content: str, is_video: bool) -> str:
    """Name a cell for cross-validation. All frames of a video are one source, and a retraced cell keeps its name."""
    image = f"{frame.place.file} {content[:_HASH_DIGITS]}"
    if is_video:
        return image
    return f"{image} frame {frame.place.frame} cell {frame.cells.labels[row]}"


def _marks_of_cell(frame: ScoredFrame[Oocytes], row: int, bodies: list[Body], automatic: bool) -> list[_Mark]:
    if frame.rows["status"][row] != SCORED or frame.cells.status[row] == UNRESOLVED:  # too few pixels to learn from
        return []
    visible = [body for body in bodies if body.reviewed != REJECTED]
    negatives = [body for body in bodies if body.reviewed == REJECTED]
    if frame.reviewed[row] == NO_POLAR_BODY and not negatives:
        negatives = list_candidates(frame, row)[:1]
    clearance = _NEGATIVE_CLEARANCE * frame.cells.radii[row]

    marks = [_Mark(body.centre, body.frame, True, USER) for body in visible if body.reviewed]
    for negative in negatives:
        if all(length_of(negative.centre - body.centre) > clearance for body in visible):
            marks.append(_Mark(negative.centre, negative.frame, False, USER))
    if automatic:
        marks += [
            _Mark(body.centre, body.frame, True, AUTOMATIC)
            for body in visible
            if not body.reviewed and body.score >= CONFIDENT
        ]
    return marks


def _crop_patches(ring: Ring, marks: list[_Mark], source: str) -> list[Patch]:
    columns = np.array([ring.position_of(mark.point)[0] for mark in marks], dtype=float)
    patches = []
    for pixels, mark in zip(ring.patches(columns), marks, strict=True):
        y, x = mark.point.round(1).tolist()
        patches.append(Patch(pixels, mark.positive, source, y, x, mark.labelled_by))
    return patches


@dataclass
class LibraryUpdater:
    """Keeps a sample library up to date with a review. It uses no widget, so it can finish after the window closes.

    Attributes
    ----------
    own_library : Path
        The protocol's library, which is the only one that is updated without the user asking.
    library : Path
        The library in use.
    automatic : bool
        Whether confident, unreviewed detections are added too.
    """

    own_library: Path
    library: Path
    automatic: bool = False
    _review: StillsReview | None = None
    _saved_corrections: dict[int, FileCorrections] = field(default_factory=dict)

    def set_review(self, review: StillsReview | None) -> None:
        """Save the corrections of the previous review, and switch to another review or to none."""
        try:
            self.save_pending()
        finally:
            self._review = review
            self._saved_corrections = review.corrections if review else {}

    def update(self) -> bool:
        """Bring the library up to date with the review, and return whether it changed."""
        if self._review is None:
            return False
        self._saved_corrections = self._review.corrections
        patches, sources = library_patches(self._review, self.automatic)
        return Library(self.library).add(patches, replacing=sources)

    def save_pending(self) -> None:
        """Add any new corrections to the protocol's library, so that a later training can use them."""
        if self._review is None or self.library != self.own_library:
            return
        if self._review.corrections != self._saved_corrections:
            self.update()
