"""Tracks that a person is checking. Every correction is saved as it is made, and the events follow at once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from napari_gametes.core.cells import REJECTED
from napari_gametes.core.corrections import CONFIRMED, Correction, with_drawn_cells
from napari_gametes.core.errors import InputError
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.layers import ShapeEdit
from napari_gametes.core.picture import Picture
from napari_gametes.core.progress import Progress, ignore
from napari_gametes.core.stack import ResultStack
from napari_gametes.oocyte.analysis import OocyteAnalysis
from napari_gametes.oocyte.bodies import NO_POLAR_BODY, box_correction, polar_bodies
from napari_gametes.oocyte.boxes import read_boxes
from napari_gametes.oocyte.oocytes import Oocytes
from napari_gametes.oocyte.track.corrected import NOT_REMOVED, REMOVAL, STRETCH, TRACK, CorrectedTracks
from napari_gametes.oocyte.track.fate import REMOVED
from napari_gametes.oocyte.track.frame import TrackedFrame
from napari_gametes.oocyte.track.saving import Reading, planned_files, write_tracks
from napari_gametes.oocyte.track.sequence import TrackedSequence
from napari_gametes.oocyte.track.stored import FrameNotes, StoredFrame
from napari_gametes.oocyte.track.tracks import Tracks
from napari_gametes.study.claim import claimed
from napari_gametes.study.edits import reshaped
from napari_gametes.study.facts import FrameFacts
from napari_gametes.study.folder import ResultsFolder
from napari_gametes.study.outputs import BatchResult
from napari_gametes.study.run import Run
from napari_gametes.study.store import CorrectionStore, FileContent
from napari_gametes.study.user_data import UserJournals
from napari_gametes.vision.arrays import Array, Floats

_LABEL_REACH = 30  # planes on each side, in which a drawn cell's label is looked for; set by hand


class TrackReview:
    """The review of one tracked sequence, without a GUI.

    Parameters
    ----------
    run : Run
        That which tracked it.
    frames : sequence of StoredFrame
        What the machine saw, one a plane.
    sequence : TrackedSequence
        Its pictures, which need not be there any more.
    reading : Reading
        How they were read.
    folder : ResultsFolder, optional
        Results that receive every correction too.
    tracks : Tracks, optional
        The machine's, if they were gathered already.

    Attributes
    ----------
    tracks : Tracks
        The results as they stand.
    listeners : list of callable
        Each is called after a change.
    """

    def __init__(
        self,
        run: Run,
        frames: Sequence[StoredFrame],
        sequence: TrackedSequence,
        reading: Reading,
        folder: ResultsFolder | None = None,
        tracks: Tracks | None = None,
    ) -> None:
        assert isinstance(run.analysis, OocyteAnalysis)
        self.run = run
        self.analysis = run.analysis
        self.folder = folder
        self.listeners: list[Callable[[], None]] = []
        self._frames = list(frames)
        self._sequence = sequence
        self._reading = reading
        (self._source,) = run.sources
        self._store = corrections_to(self._source.name, (frame.notes for frame in frames), folder)
        self._unmeasured = ""
        self._corrected = CorrectedTracks(self.analysis, self._source, self._frames, {})
        self.tracks = tracks or Tracks.from_frames(map(self._corrected.result, range(len(frames))))
        self._follow()

    @property
    def warnings(self) -> list[str]:
        """What the person must be told about these results, in sentences."""
        sentences = [self._reading.problem, self._unmeasured, *self._store.damage()]
        if count := self.unplaced_count:
            sentences.append(f"Corrections that match no cell now: {count}. They are kept.")
        return list(filter(None, sentences))

    @property
    def unplaced_count(self) -> int:
        """How many corrections are about a picture or a cell that is not here."""
        return len(self._corrected.unplaced) + len(self._store.to_other_pictures())

    def pixels(self, plane: int) -> Array | None:
        """Read the (height, width) or (height, width, 3) frame that was tracked. None if it is gone or replaced."""
        return self._sequence.read(plane, self._frames[plane].notes.identity)

    def accept(self, plane: int, label: int) -> None:
        """Confirm what a cell shows in one plane: its polar bodies, or that none is visible."""
        frame, row = self._find(plane, label)
        bodies = polar_bodies(frame)[row]
        boxes = [box_correction(frame.place, body.box, CONFIRMED, body.outline) for body in reversed(bodies)]
        self._correct(plane, boxes or [frame.label_correction(row, NO_POLAR_BODY)])

    def none_seen(self, plane: int, label: int) -> None:
        """Say that a cell shows no polar body in one plane."""
        frame, row = self._find(plane, label)
        self._correct(plane, [frame.label_correction(row, NO_POLAR_BODY)])

    def reject_stretch(self, plane: int, label: int) -> None:
        """Say that what is taken for a cell's polar body, from one plane on, is none."""
        self._say(plane, label, STRETCH, REJECTED)

    def mark_removed(self, plane: int, label: int) -> None:
        """Say that a plane is the first after a cell's polar body was taken out."""
        earlier = (cell for own in self.tracks.cells[:plane] for cell in own if cell["label"] == label)
        if all(cell["state"] == "searching" for cell in earlier):
            raise InputError(f"Cell {label} shows no polar body before this frame. Draw its box in 3 frames in a row.")
        self._say(plane, label, REMOVAL, REMOVED)

    def mark_not_removed(self, plane: int, label: int) -> None:
        """Say that a cell's polar body, which is unseen in a plane, is only hidden."""
        frame, row = self._find(plane, label)
        if frame.rows["polar_body"][row]:
            raise InputError("The polar body is seen in this frame. Go to one after it has gone.")
        self._say(plane, label, REMOVAL, NOT_REMOVED)

    def leave_out(self, plane: int, label: int) -> None:
        """Leave a cell out of every plane, with its events, or take that back."""
        frame, row = self._find(plane, label)
        self._say(plane, label, TRACK, "" if frame.reviewed[row] == REJECTED else REJECTED)

    def edit_shapes(self, plane: int, contours: ShapeEdit, boxes: ShapeEdit) -> None:
        """Take in what a person did to one plane's membranes and boxes, whose shapes are (vertices, 2)."""
        frame = self._corrected.scored(plane)
        stack = ResultStack([frame], [frame.cells.labels], self.analysis.settings)
        drawn = [self._labelled(each, plane) for each in reshaped(stack, contours)]
        moved = read_boxes(stack, replace(boxes, read_plane=lambda _: self.pixels(plane)))
        self._correct(plane, drawn + moved)

    def undo(self) -> None:
        """Take back the last step."""
        if self._store.undo():
            self._follow()

    def tell_listeners(self) -> None:
        """Say that the `tracks` may have changed. `save` does not, since it may run in another thread."""
        for listener in list(self.listeners):
            listener()

    def results(self, progress: Progress) -> Iterator[tuple[StoredFrame, TrackedFrame]]:
        """Give what the machine saw in each plane, and its corrected results."""
        for plane, frame in enumerate(self._frames):
            progress(plane, len(self._frames), "Saving")
            yield frame, self._corrected.result(plane)

    def save(self, path: str | Path, overwrite: bool = False, progress: Progress = ignore) -> BatchResult:
        """Write a results folder, which then receives every further correction too.

        Parameters
        ----------
        path : str or Path
            The folder.
        overwrite : bool
            Whether results other than those that this review opened or saved may be replaced.
        progress : Progress

        Returns
        -------
        BatchResult

        Raises
        ------
        OtherResultsError
            If only `overwrite` is lacking.
        """
        folder = ResultsFolder(Path(path).absolute())
        if self.folder and self.folder.path.resolve() == folder.path.resolve():
            folder = self.folder
        source = self._sequence.source_in(folder, [frame.notes.identity for frame in self._frames])
        analysis = self.analysis.with_settings(self.analysis.settings.replaced(use_corrections=True))
        run = replace(self.run, analysis=analysis, sources=[source])
        with claimed(folder, run, planned_files(folder, source), overwrite, from_review=True):
            self._sequence.keep_at(source)
            self.folder = replace(folder, known_state=folder.stored_run().state)
            self._store.keep_in(folder.journal())
            self._apply_corrections()
            return write_tracks(folder, run, self.results(progress), self._reading, progress)

    def _find(self, plane: int, label: int) -> tuple[ScoredFrame[Oocytes], int]:
        frame = self._corrected.scored(plane)
        for row in np.flatnonzero(frame.cells.labels == label):
            return frame, int(row)
        raise InputError(f"Cell {label} is not in this frame. Go to one that shows it.")

    def _say(self, plane: int, label: int, part: str, value: str) -> None:
        frame, row = self._find(plane, label)
        self._correct(plane, [replace(frame.label_correction(row, value), part=part)])

    def _labelled(self, correction: Correction, plane: int) -> Correction:
        """Give a cell that was added the label of the one that lies there just before or after, or else a new one."""
        if not correction.draws_a_cell or correction.label:
            return correction
        nearby = range(max(plane - _LABEL_REACH, 0), min(plane + _LABEL_REACH + 1, len(self._frames)))
        for other in sorted(nearby, key=lambda other: abs(other - plane)):
            cells = self._corrected.cells_in(other)
            if (row := correction.row_in(cells)) is not None:
                return replace(correction, label=int(cells.labels[row]))
        highest = max(frame.cells.labels.max(initial=0) for frame in self._frames)
        return replace(correction, label=int(highest) + 1)

    def _correct(self, plane: int, corrections: list[Correction]) -> None:
        if corrections:
            self._store.record([replace(correction, frame=plane) for correction in corrections])
            self._follow()

    def _follow(self) -> None:
        self._apply_corrections()
        self.tell_listeners()

    def _apply_corrections(self) -> None:
        corrections = self._store.of_file(self._source.name)
        for plane, own in corrections.items():
            frame = self._frames[plane]
            try:
                cells = with_drawn_cells(frame.cells, own, partial(self._measure_drawn, plane))
                self._frames[plane] = replace(frame, cells=cells)
            except InputError as error:
                self._unmeasured = str(error)
        changed_before = self._corrected.changed_planes
        self._corrected = CorrectedTracks(self.analysis, self._source, self._frames, corrections)
        for plane in changed_before | self._corrected.changed_planes:
            self.tracks.put(plane, self._corrected.result(plane))

    def _measure_drawn(self, plane: int, outlines: Floats) -> Oocytes:
        pixels = self.pixels(plane)
        if pixels is None:
            raise InputError("A drawn outline is kept, but cannot be measured without its frame.")
        return self.analysis.measure_drawn(Picture.from_array(pixels), outlines)


def corrections_to(file: str, frames: Iterable[FrameNotes], folder: ResultsFolder | None) -> CorrectionStore:
    """Gather the corrections to a sequence's pictures: the user's own, and those of a results folder."""
    facts = [FrameFacts(notes.identity, notes.shape, view=plane) for plane, notes in enumerate(frames)]
    user = UserJournals(OocyteAnalysis.settings_type.gamete)
    return CorrectionStore({file: FileContent(facts)}, user, folder.journal() if folder else None)
