"""Keep a store of labelled cells up to date with a review.

`updated_cells` decides which cells the store should have for an image. `TrainingSetWriter` writes them in a background
thread, so that no key press waits for the disk.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from threading import Event, Lock
from typing import Any

import numpy as np

from napari_gametes.core.cells import REJECTED, Cells
from napari_gametes.core.corrections import WHOLE_CELL, Correction, last_labels
from napari_gametes.core.errors import GametesError, InputError
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.picture import Picture
from napari_gametes.core.stack import ResultStack
from napari_gametes.study.frame_metadata import content_hash_of, is_provisional
from napari_gametes.study.stills.labelling import StillsReview
from napari_gametes.study.training_set.store import CellStore, DamagedCellsError, LabelledCell
from napari_gametes.vision.arrays import Integers

_DEBOUNCE_S = 0.4  # set by hand: labels within this time are written together


def labelled_rows(frame: ScoredFrame[Any]) -> Integers:
    """Return the rows of the cells that the user has given a class and that are suitable for training."""
    return np.flatnonzero((frame.given_classes != "") & frame.cells.usable_for_training)


def updated_cells(
    stored: Sequence[LabelledCell],
    frame: ScoredFrame[Any],
    history: Sequence[Correction],
    read_picture: Callable[[], Picture],
) -> list[LabelledCell]:
    """Return the cells that the store should have for one image, from top to bottom.

    Parameters
    ----------
    stored : sequence of LabelledCell
        The cells that it has now. Unchanged ones are returned as the same objects. A cell stays even if this analysis
        did not find it, as with another region or finder. A cell that was labelled on another computer stays until it
        is corrected on this one.
    frame : ScoredFrame
        The image's current cells.
    history : sequence of Correction
        All corrections that were ever made to the image, including undone ones.
    read_picture : callable
        Called only if a cell has to be cropped.
    """
    rows = labelled_rows(frame)
    labelled = frame.cells[rows]
    classes = frame.given_classes[rows].tolist()
    pixel_size = frame.place.pixel_size

    by_outline = {cell.outline.tobytes(): cell for cell in stored}
    cells = []
    new_rows = []
    for row, class_name in enumerate(classes):
        known = by_outline.pop(labelled.outlines[row].tobytes(), None)
        if known is None:
            new_rows.append(row)
        else:
            cells.append(_with_label(known, class_name, pixel_size))
    for other in by_outline.values():
        stored_cell = Cells.from_outlines(other.outline[None])
        if _overlaps_any(stored_cell, labelled):
            pixel_size = pixel_size or other.example.picture.pixel_size  # the same cell with a new outline
        elif class_name := _current_class(stored_cell, other.example.class_name, frame, history):
            cells.append(_with_label(other, class_name, pixel_size))
    if new_rows:
        new = labelled[np.array(new_rows)]
        picture = replace(read_picture(), pixel_size=pixel_size)
        examples = frame.analysis.crop_examples(picture, new, [classes[row] for row in new_rows])
        cells += [LabelledCell(*cell) for cell in zip(examples, new.outlines, strict=True)]
    return sorted(cells, key=lambda cell: cell.outline.min(axis=0).tolist())


def _with_label(cell: LabelledCell, class_name: str, pixel_size: float | None) -> LabelledCell:
    """Return the cell with a class and a pixel size in µm. If the pixel size is None, it keeps its own."""
    example = cell.example
    pixel_size = pixel_size or example.picture.pixel_size
    if (class_name, pixel_size) == (example.class_name, example.picture.pixel_size):
        return cell
    return replace(cell, example=replace(example.with_pixel_size(pixel_size), class_name=class_name))


def _overlaps_any(stored_cell: Cells, cells: Cells) -> bool:
    """Return whether a stored cell contains the centre of any of `cells`, or any of them contains its centre."""
    if cells.row_at(*stored_cell.inner_point(0)) is not None:
        return True
    return any(stored_cell.row_at(*centre) is not None for centre in cells.centres)


def _current_class(
    stored_cell: Cells, stored_class: str, frame: ScoredFrame[Any], history: Sequence[Correction]
) -> str:
    """Return the class of a stored cell that no labelled cell overlaps now, or "" if it must be removed."""
    kind = frame.analysis.class_kind
    is_erased = _has_correction(stored_cell, frame.corrections, "erase")
    if is_erased or last_labels(stored_cell, frame.corrections)[0] == REJECTED:
        return ""
    if not _has_correction(stored_cell, history, kind):
        return stored_class
    return str(last_labels(stored_cell, frame.corrections, kind=kind)[0])


def _has_correction(stored_cell: Cells, corrections: Sequence[Correction], kind: str) -> bool:
    """Return whether any correction of this kind applies to the stored cell as a whole."""
    of_kind = (each for each in corrections if each.kind == kind and each.part == WHOLE_CELL)
    return any(each.row_in(stored_cell) is not None for each in of_kind)


@dataclass
class StoreStatus:
    """The state of a store after a write.

    Attributes
    ----------
    counts : Counter of str
        The number of stored cells in each class.
    not_added : Counter of str
        The same for the review's images that are not in the store and were not to be added.
    without_image : list of ScoredFrame
        The review's frames that have labelled cells, but whose images are neither readable nor in the store.
    warnings : list of str
        Messages about those frames, and about files that could not be read or written.
    """

    counts: Counter[str] = field(default_factory=Counter)
    not_added: Counter[str] = field(default_factory=Counter)
    without_image: list[ScoredFrame[Any]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class _MissingImageError(InputError):
    """The image that was analysed can no longer be read."""


class TrainingSetWriter:
    """Keeps the `store` in a folder up to date with the reviews that are submitted."""

    def __init__(self, folder: Path) -> None:
        self.store = CellStore(folder)
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="gametes-training-set")
        self._lock = Lock()
        self._skip_delay = Event()
        self._waiting: dict[StillsReview, tuple[ResultStack[Any], bool]] = {}
        self._latest: StillsReview | None = None
        self._next_write: Future[StoreStatus] | None = None
        self._written: dict[str, ScoredFrame[Any]] = {}  # the frames in the store, by content hash

    def submit(self, review: StillsReview | None, *, adding: bool = True, at_once: bool = False) -> Future[StoreStatus]:
        """Schedule writing a review's cells as they are now. With None, the store is only counted.

        Parameters
        ----------
        adding : bool
            Whether images that are new to the store are added. Those that it has are always updated.
        at_once : bool
            Whether to write without delay. Otherwise further labels are awaited for a moment.

        Returns
        -------
        Future of StoreStatus
            It describes the review that was submitted last.
        """
        with self._lock:
            self._latest = review
            if review is not None:
                was_adding = review in self._waiting and self._waiting.pop(review)[1]
                self._waiting[review] = (review.results.stack, adding or was_adding)
            if self._next_write is None:
                self._next_write = self._thread.submit(self._write_waiting)
            if at_once:
                self._skip_delay.set()
            return self._next_write

    def clear(self) -> None:
        """Empty the store, after finishing any scheduled writes."""
        self.submit(None, at_once=True)
        self._thread.submit(self._clear).result()

    def close(self) -> None:
        """Finish any scheduled writes, and end the thread."""
        self._skip_delay.set()
        self._thread.shutdown()

    def _clear(self) -> None:
        self._written = {}
        self.store.clear()

    def _write_waiting(self) -> StoreStatus:
        """Write all the reviews that are waiting."""
        self._skip_delay.wait(_DEBOUNCE_S)
        with self._lock:
            self._skip_delay.clear()
            self._next_write = None
            waiting = self._waiting
            self._waiting = {}
            latest = self._latest
        statuses = {review: self._write_review(review, stack, adding) for review, (stack, adding) in waiting.items()}
        status = StoreStatus() if latest is None else statuses[latest]
        warnings = [warning for each in statuses.values() for warning in each.warnings]
        try:
            status.counts = self.store.counts()
        except InputError as error:
            warnings.append(str(error))
        if damaged := self.store.damaged:
            self._written = {}  # so that they are written again if their images are available
            warnings.append(f"Damaged files of labelled cells were skipped: {len(damaged)}, such as {damaged[0]}.")
        status.warnings = list(dict.fromkeys(warnings))
        return status

    def _write_review(self, review: StillsReview, stack: ResultStack[Any], adding: bool) -> StoreStatus:
        """Write the frames of one review that have changed."""
        status = StoreStatus()
        in_store = set(self.store.content_hashes())
        seen = set()
        written = {}
        failure = ""
        for plane, frame in enumerate(stack.frames):
            content_hash = review.metadata_of(plane).content_hash
            if content_hash in seen or not review.was_reviewed(plane):
                continue
            seen.add(content_hash)
            if not adding and content_hash not in in_store:
                status.not_added.update(frame.given_classes[labelled_rows(frame)].tolist())
                continue
            try:
                if not _has_same_labels(frame, self._written.get(content_hash)) or content_hash not in in_store:
                    self._write_frame(review, plane, frame)
                written[content_hash] = frame
            except _MissingImageError:
                status.warnings = [f"Cells cannot be stored without their image, and {frame.place.file} is gone."]
                if content_hash not in in_store:
                    status.without_image.append(frame)
            except GametesError as error:
                failure = f"Not every labelled cell was stored. {error}"
        self._written = written
        if failure:
            status.warnings.append(failure)
        return status

    def _write_frame(self, review: StillsReview, plane: int, frame: ScoredFrame[Any]) -> None:
        """Write one image's cells, if they differ from the stored ones."""
        content_hash = review.metadata_of(plane).content_hash
        if is_provisional(content_hash):  # results of release 0.1.0, whose image has not been found
            if len(labelled_rows(frame)):
                raise _MissingImageError
            return
        try:
            stored = self.store.read(content_hash)
        except DamagedCellsError:
            stored = []
        cells = updated_cells(stored, frame, review.history(plane), partial(_read_image, review, plane))
        if cells != stored:
            self.store.write(content_hash, cells, frame.place.file)


def _read_image(review: StillsReview, plane: int) -> Picture:
    """Read a plane, and check that it is still the image that was analysed."""
    try:
        picture = review.images.picture(plane)
    except InputError as error:
        raise _MissingImageError from error
    if content_hash_of(picture.planes[0]) != review.metadata_of(plane).content_hash:
        raise _MissingImageError
    return picture


def _has_same_labels(frame: ScoredFrame[Any], earlier: ScoredFrame[Any] | None) -> bool:
    """Return whether two frames have the same cells and corrections. A threshold, for example, may differ."""
    if earlier is None:
        return False
    has_same_cells = frame.cells is earlier.cells and frame.place.pixel_size == earlier.place.pixel_size
    return has_same_cells and frame.corrections == earlier.corrections
