"""Track one sequence into a results folder, and open that again."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from napari_gametes.core.errors import InputError
from napari_gametes.core.progress import Progress, ignore
from napari_gametes.io.discovery import is_results_folder
from napari_gametes.io.read_table import read_table
from napari_gametes.oocyte.analysis import OocyteAnalysis
from napari_gametes.oocyte.classify.model import PolarBodyModel
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.oocyte.track.frame import TRACKED_SAMPLES, TrackedFrame
from napari_gametes.oocyte.track.recording import Cue, Recording
from napari_gametes.oocyte.track.review import TrackReview, corrections_to
from napari_gametes.oocyte.track.saving import Reading, planned_files, tracking_run, write_tracks
from napari_gametes.oocyte.track.sequence import TrackedSequence
from napari_gametes.oocyte.track.stored import StoredFrame, read_frames
from napari_gametes.oocyte.track.tracker import Tracker
from napari_gametes.study.claim import claimed
from napari_gametes.study.facts import identity_of
from napari_gametes.study.folder import ResultsFolder
from napari_gametes.study.outputs import BatchResult
from napari_gametes.study.protocol_use import Choices, GivenProtocol
from napari_gametes.study.run import ERRORS, Run
from napari_gametes.study.workers import one_thread
from napari_gametes.vision.arrays import Array

_OF_A_RECORDING = "The targets and commands are those of the recording."


class SequenceTracker:
    """Tracks a sequence with its own pixel size and times. A live run's recording also brings its set-up.

    Parameters
    ----------
    sequence : TrackedSequence
    settings : OocyteSettings
    model : PolarBodyModel, str, Path or None
    progress : Progress

    Attributes
    ----------
    run : Run
        What it stands for.
    reading : Reading
        Filled in by `frames`.
    """

    def __init__(
        self,
        sequence: TrackedSequence,
        settings: OocyteSettings,
        model: PolarBodyModel | str | Path | None,
        progress: Progress,
    ) -> None:
        self._sequence = sequence
        self._progress = progress
        self._recording = None if sequence.loose else Recording.in_folder(sequence.source.path, settings)
        if self._recording:
            settings = self._recording.settings
            model = model or self._recording.model
        self._analysis = OocyteAnalysis.create(settings, model, progress)
        Tracker(self._analysis)  # refuses settings that it cannot keep to, before anything is read or written
        self.run = tracking_run(self._analysis, sequence.source)
        self.reading = Reading()

    def frames(self) -> Iterator[tuple[StoredFrame, TrackedFrame]]:
        """Give what is seen in each frame, and its results. The next is decoded while this one is analysed."""
        with self._sequence.open() as frames, ThreadPoolExecutor(1) as reader:
            frames.check_is_one_sequence()
            remarks = [frames.picture(0).remark, _OF_A_RECORDING if self._recording else ""]
            self.reading.remark = " ".join(filter(None, remarks))
            self.reading.pixel_aspect = frames.pixel_aspect
            settings = self._analysis.settings
            analysis = self._analysis.with_settings(
                settings.changed(pixel_size=settings.pixel_size_given(frames.pixel_size))
            )
            tracker = Tracker(analysis, self._sequence.source.sample, self._sequence.source.name)

            def read(plane: int) -> tuple[Array, str]:
                pixels = frames.read(plane)
                return pixels, identity_of(pixels)

            coming = reader.submit(read, 0)
            for plane in range(len(frames)):
                pixels, identity = coming.result()
                if plane + 1 < len(frames):
                    coming = reader.submit(read, plane + 1)
                cue = self._recording.cues[plane] if self._recording else Cue(plane, frames.seconds_at(plane))
                result = tracker.step(pixels, cue.frame, cue.time_s, cue.timestamp, cue.commands)
                result = replace(result, identity=identity)
                self._progress(plane + 1, len(frames), "Tracking")
                yield StoredFrame.from_result(result), result
            self.reading.problem = frames.problem


def track_file(
    path: str | Path,
    out: str | Path,
    settings: OocyteSettings | None = None,
    *,
    model: PolarBodyModel | str | Path | None = None,
    protocol: GivenProtocol = None,
    overwrite: bool = False,
    progress: Progress = ignore,
) -> BatchResult:
    """Track a sequence into a results folder. One that breaks off gives the frames that it has.

    Parameters
    ----------
    path : str or Path
        A video, a TIFF stack, a folder of frames, or a live run's recording.
    out : str or Path
        The results folder.
    settings : OocyteSettings, optional
        By default, the defaults.
    model : PolarBodyModel, str or Path, optional
        A model or its file; by default the bundled one.
    protocol : str, Path or Protocol, optional
        The name or file of a protocol, which supplies whatever the other arguments leave open.
    overwrite : bool
        Whether results that were made in another way may be replaced.
    progress : callable, optional
        Called with the frames done, their total and a text.

    Returns
    -------
    BatchResult
    """
    path = Path(os.path.abspath(path))
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    chosen = Choices.from_call(OocyteSettings, protocol, settings, model)
    sequence = TrackedSequence.at(path, chosen.settings)
    tracker = SequenceTracker(sequence, chosen.settings, chosen.model, progress)
    run = tracker.run
    folder = ResultsFolder(Path(os.path.abspath(out)))
    _keep_good_tracks(folder, sequence, overwrite)
    with one_thread(), claimed(folder, run, planned_files(folder, sequence.source), overwrite):
        result = write_tracks(folder, run, tracker.frames(), tracker.reading, progress)
        if not chosen.settings.use_corrections:
            return result
        stored = folder.tracks(sequence.source.name)
        store = corrections_to(sequence.source.name, (frame.notes for frame in read_frames(stored)), folder)
        copied = store.keep_in(folder.journal())
        unplaced = len(store.to_other_pictures())
        if store.count():
            review = TrackReview(run, list(read_frames(stored)), sequence, tracker.reading, folder)
            result = write_tracks(folder, run, review.results(progress), tracker.reading, progress)
            unplaced = review.unplaced_count
    return replace(result, corrections=store.count(), copied=copied, unplaced=unplaced, damage=store.damage())


def open_tracks(folder: ResultsFolder, run: Run) -> TrackReview | None:
    """Open a folder's tracks as they were left, with every correction. None if it holds only masks and tables."""
    (source,) = run.sources
    stored = folder.stored_run()
    if not folder.tracks(source.name).exists():
        if not stored.is_finished:
            raise InputError(f"The run that was writing {folder.path} did not finish. Track the sequence again.")
        return None
    frames = list(read_frames(folder.tracks(source.name)))
    errors = read_table(folder.table(ERRORS), ERRORS.names)["error"] if folder.table(ERRORS).exists() else []
    reading = Reading(problem=" ".join(errors))
    if not frames:
        raise InputError(f"{folder.path} holds no tracked frame. {reading.problem}")
    sequence = TrackedSequence(source, run.analysis.settings)
    if sequence.read(0, frames[0].notes.identity) is not None:
        with sequence.open() as pictures:
            reading = Reading(pictures.picture(0).remark, reading.problem, pictures.pixel_aspect)
    return TrackReview(run, frames, sequence, reading, replace(folder, known_state=stored.state))


def _keep_good_tracks(folder: ResultsFolder, sequence: TrackedSequence, overwrite: bool) -> None:
    """Refuse to track a damaged sequence over results that have more of it. It is read through to find out."""
    samples = folder.table(TRACKED_SAMPLES)
    if not (is_results_folder(folder.path) and folder.stored_run().command == "track" and samples.exists()):
        return
    tracked = int(read_table(samples, ["frames"])["frames"].astype(int).sum())
    readable = 0
    try:
        with sequence.open() as frames:
            for _ in frames:
                readable += 1
            problem = frames.problem
    except InputError as error:
        problem = str(error)
    may_replace = overwrite and readable > 0
    if problem and readable < tracked and not may_replace:
        raise InputError(
            f"{problem} {folder.path} holds the tracks of {tracked} frames and only {readable} can be read now, "
            "so it was left as it is."
        )
