"""Gather a review's labelled cells into a store, in a thread, so that no key waits for the disk."""

from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from threading import Event, Lock
from typing import Any

from napari_gametes.core.errors import GametesError, InputError
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.picture import Picture
from napari_gametes.core.stack import ResultStack
from napari_gametes.study.facts import identity_of, is_provisional
from napari_gametes.study.labelled.store import CellStore, DamagedCellsError
from napari_gametes.study.labelled.update import labelled_rows, updated_cells
from napari_gametes.study.review import Review

_QUIET_S = 0.4  # set by hand: the labels of this long are written together


@dataclass
class Gathered:
    """How a store stands after a round of gathering.

    Attributes
    ----------
    counts : Counter of str
        Each class's cells in the store.
    held_back : Counter of str
        Those of the review's pictures that are new to the store, and were not to be added.
    left_out : list of ScoredFrame
        The review's frames with labelled cells, whose pictures are neither to be read nor in the store.
    problems : list of str
        What a user should know of those, or of files that could not be read or written.
    """

    counts: Counter[str] = field(default_factory=Counter)
    held_back: Counter[str] = field(default_factory=Counter)
    left_out: list[ScoredFrame[Any]] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


class _PictureGoneError(InputError):
    """The picture that was analysed cannot be read any more."""


class Gatherer:
    """Keeps one store in step with the reviews that it is offered.

    Parameters
    ----------
    folder : Path
        The store's.

    Attributes
    ----------
    store : CellStore
    """

    def __init__(self, folder: Path) -> None:
        self.store = CellStore(folder)
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="gametes-gathering")
        self._lock = Lock()
        self._hurry = Event()
        self._waiting: dict[Review, tuple[ResultStack[Any], bool]] = {}
        self._latest: Review | None = None
        self._next_round: Future[Gathered] | None = None
        self._done: dict[str, ScoredFrame[Any]] = {}  # by identity, as the store has them

    def offer(self, review: Review | None, *, adding: bool = True, at_once: bool = False) -> Future[Gathered]:
        """Have a review's cells gathered as they stand now, or with None only have the store counted.

        Parameters
        ----------
        review : Review or None
        adding : bool
            Whether pictures that are new to the store join it. Those that it has follow their labels in any case.
        at_once : bool
            Whether someone waits for it. Otherwise further labels get a moment to join.

        Returns
        -------
        Future of Gathered
            It tells of the review that was offered last.
        """
        with self._lock:
            self._latest = review
            if review is not None:
                was_adding = review in self._waiting and self._waiting.pop(review)[1]
                self._waiting[review] = (review.stack, adding or was_adding)
            if self._next_round is None:
                self._next_round = self._thread.submit(self._round)
            if at_once:
                self._hurry.set()
            return self._next_round

    def forget_all(self) -> None:
        """Empty the store, after whatever has been offered."""
        self.offer(None, at_once=True)
        self._thread.submit(self._forget).result()

    def close(self) -> None:
        """Finish what has been offered, and end the thread."""
        self._hurry.set()
        self._thread.shutdown()

    def _forget(self) -> None:
        self._done = {}
        self.store.clear()

    def _round(self) -> Gathered:
        """Gather all that is waiting."""
        self._hurry.wait(_QUIET_S)
        with self._lock:
            self._hurry.clear()
            self._next_round = None
            waiting = self._waiting
            self._waiting = {}
            latest = self._latest
        outcomes = {review: self._gather(review, stack, adding) for review, (stack, adding) in waiting.items()}
        gathered = Gathered() if latest is None else outcomes[latest]
        problems = [problem for outcome in outcomes.values() for problem in outcome.problems]
        try:
            gathered.counts = self.store.counts()
        except InputError as error:
            problems.append(str(error))
        if damaged := self.store.damaged:
            self._done = {}  # so that the next round writes them anew, if it has their pictures
            problems.append(f"Damaged files of labelled cells are passed over: {len(damaged)}, such as {damaged[0]}.")
        gathered.problems = list(dict.fromkeys(problems))
        return gathered

    def _gather(self, review: Review, stack: ResultStack[Any], adding: bool) -> Gathered:
        """Gather the frames that have changed."""
        gathered = Gathered()
        in_store = set(self.store.pictures())
        seen = set()
        done = {}
        failure = ""
        for plane, frame in enumerate(stack.frames):
            identity = review.identity(plane)
            if identity in seen or not review.was_reviewed(plane):
                continue
            seen.add(identity)
            if not adding and identity not in in_store:
                gathered.held_back.update(frame.given_classes[labelled_rows(frame)].tolist())
                continue
            try:
                if not _has_same_labels(frame, self._done.get(identity)) or identity not in in_store:
                    self._gather_frame(review, plane, frame)
                done[identity] = frame
            except _PictureGoneError:
                gathered.problems = [f"Cells cannot be kept without their picture, and {frame.place.file} is gone."]
                if identity not in in_store:
                    gathered.left_out.append(frame)
            except GametesError as error:
                failure = f"Not every labelled cell is kept. {error}"
        self._done = done
        if failure:
            gathered.problems.append(failure)
        return gathered

    def _gather_frame(self, review: Review, plane: int, frame: ScoredFrame[Any]) -> None:
        """Write one picture's cells, if the store has others."""
        identity = review.identity(plane)
        if is_provisional(identity):  # results of release 0.1.0, whose picture has not been found
            if len(labelled_rows(frame)):
                raise _PictureGoneError
            return
        try:
            stored = self.store.read(identity)
        except DamagedCellsError:
            stored = []
        cells = updated_cells(stored, frame, review.history(plane), partial(_picture_of, review, plane))
        if cells != stored:
            self.store.write(identity, cells, frame.place.file)


def _picture_of(review: Review, plane: int) -> Picture:
    """Read a plane, which must still be the picture that was analysed."""
    try:
        picture = review.images.picture(plane)
    except InputError as error:
        raise _PictureGoneError from error
    if identity_of(picture.planes[0]) != review.identity(plane):
        raise _PictureGoneError
    return picture


def _has_same_labels(frame: ScoredFrame[Any], earlier: ScoredFrame[Any] | None) -> bool:
    """Tell whether a frame is an earlier one, but for such things as a threshold."""
    if earlier is None:
        return False
    has_same_cells = frame.cells is earlier.cells and frame.place.pixel_size == earlier.place.pixel_size
    return has_same_cells and frame.corrections == earlier.corrections
