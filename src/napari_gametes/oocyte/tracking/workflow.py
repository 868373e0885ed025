"""The oocyte tracking workflow: follow the cells and their polar bodies through one sequence."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from napari_gametes.core.columns import Row, Table
from napari_gametes.core.corrections import FileCorrections, replay, with_drawn_cells
from napari_gametes.core.errors import FILE_ERRORS, InputError
from napari_gametes.core.layers import ResultLayer
from napari_gametes.core.picture import Picture
from napari_gametes.core.progress import Cancelled, Progress, no_progress
from napari_gametes.core.settings import LIMIT_SETTINGS, Settings
from napari_gametes.core.tally import Percentage
from napari_gametes.io.camera.recording import FrameInfo, Recording
from napari_gametes.io.discovery import Source, image_files, sample_of
from napari_gametes.io.frames import Frames
from napari_gametes.io.masks import mask_writer
from napari_gametes.learning.weights import weights_in_use
from napari_gametes.oocyte.oocytes import Oocytes
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.oocyte.stills.analysis import OocyteAnalysis
from napari_gametes.oocyte.stills.columns import PIPETTES, POLAR_BODIES
from napari_gametes.oocyte.tracking.control import TARGET_SETTINGS, Command, TrackControl
from napari_gametes.oocyte.tracking.corrections import CorrectedTracks
from napari_gametes.oocyte.tracking.frame import EVENTS, TRACKED_OOCYTES, TRACKED_SAMPLES, TrackedFrame
from napari_gametes.oocyte.tracking.migrations import record_from_tables, record_without_summary
from napari_gametes.oocyte.tracking.record import SequenceRecord, StoredFrame, StoredFrames, sequence_metadata
from napari_gametes.oocyte.tracking.removal import REMOVAL_JOB
from napari_gametes.oocyte.tracking.report import TrackSummary
from napari_gametes.oocyte.tracking.results import LAYERS, TrackingResults
from napari_gametes.oocyte.tracking.tracker import Tracker
from napari_gametes.study.frame_metadata import FrameMetadata, content_hash_of
from napari_gametes.study.groups.cell_values import CellValues
from napari_gametes.study.groups.comparison import Comparison
from napari_gametes.study.groups.sheet import Groups
from napari_gametes.study.images import ImageSet
from napari_gametes.study.report.images import ReportImages
from napari_gametes.study.report.sample_pages import SamplePageData
from napari_gametes.study.results import run
from napari_gametes.study.results.folder import ResultsFolder
from napari_gametes.study.results.run import Origin, Stamp
from napari_gametes.study.workflow import AddRows, OpenFile, SampleInputs, StoredFile, StudySummary, Workflow
from napari_gametes.vision.arrays import Array, Floats

_RECORDING_NOTE = "The targets and commands are those of the recording."
_SETTINGS_NOT_AFFECTING_EVENTS = {"sample_by", "use_corrections", *LIMIT_SETTINGS, "classes", "tags"}


def read_recording(path: Path, settings: OocyteSettings) -> Recording[OocyteSettings] | None:
    """Read a live run's recording, or return None if the path is not one. Non-default `settings` override its own."""
    return Recording.in_folder(path, settings, Command.from_dict, TARGET_SETTINGS)


class OocyteTracking(Workflow[SequenceRecord]):
    """Tracks oocytes through one sequence, and streams the record to limit memory. `Workflow` describes each member."""

    analysis: OocyteAnalysis

    analysis_type = OocyteAnalysis
    command: ClassVar[run.Command] = "track"
    record_suffix = ".zip"
    files_per_process = 2
    has_limits = False

    @classmethod
    def for_sequence(
        cls, path: Path | None, settings: OocyteSettings, model: Any = None, progress: Progress = no_progress
    ) -> Self:
        """Create the workflow for the sequence at a path. A live run's recording supplies its settings and model."""
        if recording := path and read_recording(path, settings):
            settings, model = recording.settings, model or recording.model
        workflow = cls.create(settings, model, progress=progress)
        Tracker(workflow.analysis)  # rejects unsupported settings before anything is read or written
        return workflow

    @property
    def origin(self) -> Origin:
        """The origin of new tracks. Their events are stored, so they depend on nearly every setting."""
        origin = Origin.for_new_results(
            self.analysis, self.settings.effective().model_dump(exclude=_SETTINGS_NOT_AFFECTING_EVENTS)
        )
        removal = {} if self.settings.as_published else weights_in_use([REMOVAL_JOB])
        return replace(origin, weights=origin.weights | removal)

    @property
    def tables(self) -> tuple[Table, ...]:
        """The cells, polar bodies and pipettes of every frame, and the events."""
        return TRACKED_OOCYTES, POLAR_BODIES, PIPETTES, EVENTS

    @property
    def layers(self) -> tuple[ResultLayer, ...]:
        """The shapes of the current frame, and the turn arrows and tracks of all frames."""
        return LAYERS

    def find_sources(self, inputs: Sequence[str | Path]) -> tuple[list[Source], list[str]]:
        """Return the only input, which is a file or a folder of frames."""
        (path,) = (Path(os.path.abspath(each)) for each in inputs)
        if not path.exists():
            raise InputError(f"There is no file or folder {path}.")
        return [_source_at(path, self.settings)], []

    @classmethod
    def regroup(cls, images: ImageSet, settings: Settings) -> tuple[ImageSet, list[str]]:
        """Join all planes of a layer into one sequence."""
        if len(images.planes) < 2:
            raise InputError(f"'{images.name}' is a single image. Use the Oocyte widget, or open a video.")
        paths = [source.path for source in images.sources]
        if images.array_frames:
            return replace(images), []
        sequence = replace(images, counts=[len(images.planes)], errors={})
        if len(paths) == 1:
            return replace(sequence, sources=[_source_at(paths[0], settings)], replaced=set(images.replaced)), []
        if set(images.counts) == {1} and image_files(paths[0].parent) == paths:
            return replace(sequence, sources=[_source_at(paths[0].parent, settings)]), []
        joined = Frames(len(images.planes), images.shape, images.read, pixel_size=images.pixel_size, is_video=True)
        return replace(sequence, sources=images.sources[:1], array_frames=joined), []

    def track(self, source: Source, frames: Frames, control: TrackControl | None = None) -> Iterator[TrackedFrame]:
        """Yield each frame's result, using the file's pixel size and times, while the next frame is being decoded."""
        frames.check_is_one_sequence()
        recording = read_recording(source.path, self.settings) if source.name else None
        calibrated = self.with_settings(pixel_size=self.settings.effective_pixel_size(frames.pixel_size))
        tracker = Tracker(calibrated.analysis, source.sample, source.name, bool(recording and recording.counts_frames))

        def read(plane: int) -> tuple[Array, str]:
            pixels = frames.read(plane)
            return pixels, content_hash_of(pixels)

        with ThreadPoolExecutor(1) as reader:
            next_frame = reader.submit(read, 0)
            for plane in range(len(frames)):
                pixels, identity = next_frame.result()
                if plane + 1 < len(frames):
                    next_frame = reader.submit(read, plane + 1)
                info = recording.frames[plane] if recording else FrameInfo(plane, frames.seconds_at(plane))
                commands = [*info.commands, *(control.drain() if control else ())]
                yield replace(
                    tracker.step(pixels, info.frame, info.time_s, info.timestamp, commands), identity=identity
                )

    def extract(
        self, source: Source, frames: Frames, progress: Progress, on_frame: Callable[[TrackedFrame], None] | None = None
    ) -> SequenceRecord:
        """Track a sequence. If reading fails part-way, return the frames tracked so far.

        The same applies to a run that is cancelled while `on_frame` is showing its results to the user.
        """
        record = SequenceRecord(metadata=[], origin=self.origin)
        is_recording = read_recording(source.path, self.settings) is not None
        remark = f"{frames.picture(0).remark} {_RECORDING_NOTE if is_recording else ''}".strip()
        shapes: list[tuple[int, int]] = []
        hashes = []

        def track_and_report() -> Iterator[StoredFrame]:
            try:
                for result in self.track(source, frames):
                    yield StoredFrame.from_result(result)
                    shapes[:] = [result.scored.place.shape]
                    hashes.append(result.identity)
                    if on_frame:
                        on_frame(result)
                    progress(len(hashes), len(frames), "Tracking")
                record.problem = frames.problem
            except FILE_ERRORS as error:
                if not hashes:
                    raise
                record.problem = str(error)
            except Cancelled:
                if on_frame is None:
                    raise
                record.problem = f"The tracking stopped after {len(hashes)} frames."

        record.frames = StoredFrames.spool(track_and_report())
        first = FrameMetadata("", shapes[0], 0, frames.pixel_size, remark=remark, pixel_aspect=frames.pixel_aspect)
        record.metadata = sequence_metadata(first, hashes)
        return record

    def add_drawn_cells(self, record: SequenceRecord, corrections: FileCorrections, open_file: OpenFile) -> None:
        """Measure each drawn outline in its frame, which must still be the one that was tracked."""

        def measure(plane: int, outlines: Floats) -> Oocytes:
            with open_file() as frames:
                pixels = frames.read(plane) if plane < len(frames) else None
            if pixels is None or content_hash_of(pixels) != record.metadata[plane].content_hash:
                raise InputError("The file holds another video now.")
            return self.analysis.measure_drawn(Picture.from_array(pixels), outlines)

        for plane, own in corrections.items():
            if any(correction.draws_a_cell for correction in own):
                stored = record.frame_list()
                cells = with_drawn_cells(stored[plane].cells, own, partial(measure, plane))
                stored[plane] = replace(stored[plane], cells=cells)

    def read_record(self, folder: ResultsFolder, file: str) -> SequenceRecord:
        """Read the summary of a sequence's tracks. Its frames stay on disk."""
        path = self.record_path(folder, file)
        return SequenceRecord.read(path) or record_without_summary(folder, file, path)

    def record_to_review(self, folder: ResultsFolder, file: str) -> SequenceRecord | None:
        """Read a sequence's tracks, or the tables and masks that release 0.1.0 stored."""
        return super().record_to_review(folder, file) or record_from_tables(folder, file)

    def mask_paths(self, folder: ResultsFolder, file: str) -> list[Path]:
        """List the mask of the cells."""
        return [folder.mask(file)]

    def write_masks(self, paths: Sequence[Path], record: SequenceRecord, corrections: FileCorrections) -> None:
        """Write one page for each frame."""
        with mask_writer(paths[0]) as write:
            for plane, frame in enumerate(record.frames):
                mask = replay(frame.cells, corrections.get(plane, ())).mask(frame.notes.shape, dtype=np.uint16)
                write(mask, frame.notes.pixel_size, record.metadata[plane].pixel_aspect)

    def verify_frames(
        self, record: SequenceRecord, frames: Frames, stamp: Stamp, is_quick: bool
    ) -> SequenceRecord | None:
        """Compare every frame, or only the first and the last."""
        if record.read_only_reason:  # it has no hashes
            return record
        planes = (0, len(record.metadata) - 1) if is_quick else range(len(record.metadata))
        if any(content_hash_of(frames.read(plane)) != record.metadata[plane].content_hash for plane in planes):
            return None
        return record if is_quick else replace(record, stamp=stamp)

    def evaluate(self, file: StoredFile, prepared: None, add_rows: AddRows) -> TrackSummary:
        """Write each frame's rows and events. Only a sequence with corrections is loaded into memory completely."""
        record = self.read_record(file.folder, file.source.name)
        summary = TrackSummary(file.source, record.metadata[0].remark)
        results: Iterable[TrackedFrame]
        if file.corrections:
            corrected = CorrectedTracks(self.analysis, file.source, record.frame_list(), file.corrections)
            results = map(corrected.result, range(len(record.metadata)))
            summary.unplaced = corrected.unplaced
        else:
            results = (CorrectedTracks(self.analysis, file.source, [frame], {}).result(0) for frame in record.frames)
        for result in results:
            add_rows(TRACKED_OOCYTES, result.rows)
            for table in (POLAR_BODIES, PIPETTES):
                add_rows(table, result.scored.tables[table.name])
            if result.events:
                add_rows(EVENTS, EVENTS.rows_from(list(map(asdict, result.events))))
            summary.add(result)
        return summary

    def start_totals(self, sample: SampleInputs) -> "_OneSequence":
        """Return an accumulator for the sample's only sequence."""
        return _OneSequence()

    def summarise(self, summaries: Sequence[TrackSummary], groups: Groups) -> StudySummary:
        """Report the sequence's counts and its first events."""
        no_cells = CellValues([], np.empty((0, 0)))
        rows = [summary.row() for summary in summaries]
        return StudySummary(
            table=TRACKED_SAMPLES,
            samples=[SamplePageData(row["sample"], row, {}, {}, no_cells, ReportImages()) for row in rows],
            pages=lambda *_: (summary.section(self.settings) for summary in summaries),
        )

    def compare(self, groups: Groups, rows: Sequence[Row], shares: Sequence[Percentage]) -> Comparison:
        """Return an empty comparison, because a run has only one sample."""
        return Comparison(groups, rows, (), ())

    def results(self, images: ImageSet, records: Mapping[int, SequenceRecord]) -> TrackingResults:
        """Create the results for a review."""
        return TrackingResults(self.analysis, images, records[0])


@dataclass
class _OneSequence:
    """The totals of a sample that is one sequence."""

    summary: TrackSummary | None = None

    def add(self, result: TrackSummary) -> None:
        self.summary = result

    def finish(self, failed_files: int) -> TrackSummary | None:
        return self.summary


def _source_at(path: Path, settings: Settings) -> Source:
    return Source(path, path.name, path.name if path.is_dir() else sample_of(path, path.name, settings.sample_by))
