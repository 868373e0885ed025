"""The interface through which the batch runner, the review and the widgets serve every kind of analysis.

There are four workflows: sperm stills, oocyte stills, sperm motility and oocyte tracking. Each works in two passes.
The first extracts a record from each file, which is slow, so the record is stored. The second evaluates the records
with the settings and the user's corrections, which is quick, so it is repeated after every change.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Protocol, Self, TypeVar

from napari_gametes.core.corrections import Correction, FileCorrections, reshaping_numbers
from napari_gametes.core.errors import ResultsError
from napari_gametes.core.progress import Progress, no_progress
from napari_gametes.io.discovery import Source, find_sources
from napari_gametes.io.frames import Frames
from napari_gametes.io.images import open_frames
from napari_gametes.study.corrections.store import FileContent
from napari_gametes.study.frame_metadata import FrameMetadata, is_provisional
from napari_gametes.study.results.run import Command, Origin, Stamp, stamp_of

if TYPE_CHECKING:
    from napari_gametes.core.analysis import Analysis
    from napari_gametes.core.columns import Row, Rows, Table
    from napari_gametes.core.layers import Change, LayerData, ResultLayer
    from napari_gametes.core.settings import Settings
    from napari_gametes.core.tally import Percentage
    from napari_gametes.study.groups.cell_values import CellValues
    from napari_gametes.study.groups.comparison import Comparison
    from napari_gametes.study.groups.sheet import Groups
    from napari_gametes.study.images import ImageSet
    from napari_gametes.study.qc import QcField
    from napari_gametes.study.report.page import Section
    from napari_gametes.study.report.sample_pages import SamplePageData
    from napari_gametes.study.results.folder import ResultsFolder
    from napari_gametes.vision.arrays import Bytes

OpenFile = Callable[[], AbstractContextManager[Frames]]
"""Opens a record's input file. It is called only if the pixels are needed."""

AddRows = Callable[["Table", "Rows"], None]
"""Appends rows to one of the workflow's tables."""

SizeHints = dict[int, tuple[float, ...]]
"""For some frames of one file, the cell sizes in pixels at which each is to be searched again."""


@dataclass(frozen=True)
class MaskState:
    """The changes that a mask file has relative to the automatic segmentation.

    Attributes
    ----------
    redrawn : tuple of int
        The numbers of the corrections that draw or erase.
    pixel_size : float or None
        The user's pixel size in µm. Without one, each page has that of its frame.
    """

    redrawn: tuple[int, ...] = ()
    pixel_size: float | None = None


@dataclass(kw_only=True)
class Record(ABC):
    """The result of the first pass for one file. Each workflow adds its own cells or tracks.

    Attributes
    ----------
    metadata : list of FrameMetadata
        One for each frame.
    origin : Origin
        The release, networks and settings that made the record.
    stamp : Stamp
        The state of the input file when it was read.
    problem : str
        Why only a part of the file was analysed. Usually empty.
    mask_state : MaskState
        The state of the record's mask file, if the workflow writes one.
    first_release_name : str or None
        The name under which release 0.1.0 kept the file's corrections: empty until needed, and None for videos.
    read_only_reason : str
        Why the results can be neither corrected nor saved. Usually empty.
    """

    metadata: list[FrameMetadata]
    origin: Origin
    stamp: Stamp = ()
    problem: str = ""
    mask_state: MaskState = field(default_factory=MaskState)
    first_release_name: str | None = None
    read_only_reason: str = ""

    @property
    def content_hashes(self) -> list[str]:
        """The content hash of each frame."""
        return [metadata.content_hash for metadata in self.metadata]

    @property
    def content(self) -> FileContent:
        """The keys by which the file's corrections are looked up."""
        return FileContent(self.metadata)

    @property
    def focal_stacks(self) -> dict[int, tuple[int, ...]]:
        """For each frame that is a plane of a focal stack, all the frames of that stack."""
        frames_by_view: dict[int, list[int]] = {}
        for frame, metadata in enumerate(self.metadata):
            frames_by_view.setdefault(metadata.view, []).append(frame)
        stacks = [tuple(frames) for frames in frames_by_view.values() if len(frames) > 1]
        return {frame: stack for stack in stacks for frame in stack}

    @abstractmethod
    def write(self, path: Path) -> None:
        """Write the record atomically."""


RecordType = TypeVar("RecordType", bound=Record)


@dataclass(frozen=True)
class StoredFile:
    """An input whose record is in a results folder. It is small, so it can be sent to worker processes."""

    folder: ResultsFolder
    source: Source
    corrections: FileCorrections
    pixel_sizes: set[float | None]


class FileResult(Protocol):
    """The result of the second pass for one file, apart from the rows that it wrote."""

    @property
    def unplaced(self) -> Sequence[Correction]:
        """The corrections that match no cell or track."""


class SampleTotals(Protocol):
    """Adds up the files of one sample as they are evaluated."""

    def add(self, result: Any) -> None:
        """Add the next file's `FileResult`."""

    def finish(self, failed_files: int) -> Any:
        """Return the sample's summary, given how many of its files are missing from it, wholly or in part."""


@dataclass(frozen=True)
class SampleInputs:
    """One sample at the start of the second pass.

    Attributes
    ----------
    prepared
        The result of `Workflow.prepare_sample`.
    groups : Groups
        The study's sample sheet.
    sample_count : int
        The number of samples in the study.
    is_illustrated : bool
        Whether the report shows images of this sample.
    """

    name: str
    files: Sequence[StoredFile]
    prepared: Any
    groups: Groups
    sample_count: int
    is_illustrated: bool


@dataclass(frozen=True)
class StudySummary:
    """All the samples of a study, before the sheet's columns and the limits are added.

    Attributes
    ----------
    table : Table
        The columns of samples.csv.
    pages : callable
        Makes the report's pages from the final table and samples.
    percentages : sequence of Percentage
        The percentages among the columns.
    unreliable : collection of str
        The samples that get no verdict from the limits.
    notes : sequence of str
        Notes on the whole study.
    method : dict of str to str, optional
        The report's lines on the method, in place of those on the model and its thresholds.
    """

    table: Table
    samples: Sequence[SamplePageData]
    pages: Callable[[Table, Sequence[SamplePageData]], Iterable[Section]]
    percentages: Sequence[Percentage] = ()
    unreliable: Sequence[str] = ()
    notes: Sequence[str] = ()
    method: dict[str, str] | None = None


class Results(ABC):
    """A workflow's second pass, held in memory for a review, so that each change redoes as little as it can."""

    @property
    @abstractmethod
    def unplaced(self) -> list[Correction]:
        """The corrections that match no cell or track."""

    @property
    def percentages(self) -> Sequence[Percentage]:
        """The percentages in the `summaries`."""
        return ()

    @property
    def start_plane(self) -> int | None:
        """The plane to show first. None leaves the viewer's sliders where they are."""
        return None

    @abstractmethod
    def apply_corrections(self, corrections: Mapping[int, FileCorrections]) -> Change:
        """Replace the corrections of some files, which are given by their index. The first call has every file."""

    @abstractmethod
    def apply_settings(self, analysis: Analysis) -> Change:
        """Evaluate the same records with other settings."""

    @abstractmethod
    def view(self, plane: int, selected: int) -> Any:
        """Return the data from which the workflow's `layers` are drawn, given the current plane and selected cell."""

    @abstractmethod
    def layer_data(self) -> list[LayerData]:
        """Return static layers of all planes, which work without a review."""

    @abstractmethod
    def qc_fields(self) -> Iterator[QcField]:
        """Draw each field or video for checking by eye."""

    def summaries(self, groups: Callable[[], Groups]) -> list[Row]:
        """Return the rows of samples.csv for comparing groups. `groups` reads the sample sheet, if that is needed."""
        return []

    def denominators(self, groups: Callable[[], Groups]) -> list[dict[str, float]]:
        """Return, for each of the `summaries`, the number of cells behind each percentage and mean."""
        return []

    def example_image(self, side: int) -> Bytes:
        """Draw one typical field with its results, as (height, width, 3) RGB whose longer side is `side` pixels."""
        raise NotImplementedError

    def cell_values(self, sample: str) -> CellValues:
        """Return the measurements of the cells in one of the `summaries`, for plots."""
        raise KeyError(sample)


@dataclass(frozen=True)
class Workflow(ABC, Generic[RecordType]):
    """One kind of analysis, with the settings, model and finder of its `analysis`. It is sent to worker processes.

    Attributes
    ----------
    analysis_type : type
        The gamete's `Analysis`.
    command : {"analyze", "track"}
        Whether it is for stills or for videos.
    record_suffix : str
        The ending of its records' file names.
    files_per_process : int
        How many files make another worker process worth starting.
    has_limits : bool
        Whether the setting `limits` applies to its samples.
    """

    analysis: Analysis

    analysis_type: ClassVar[type[Analysis]]
    command: ClassVar[Command]
    record_suffix: ClassVar[str]
    files_per_process: ClassVar[int]
    has_limits: ClassVar[bool] = True

    @classmethod
    def create(cls, settings: Any, model: Any = None, finder: Any = None, progress: Progress = no_progress) -> Self:
        """Make the workflow from settings, and from a model and a finder or their files."""
        return cls(cls.analysis_type.create(settings, model, progress).with_finder(finder))

    @property
    def settings(self) -> Any:
        """The analysis's settings."""
        return self.analysis.settings

    @property
    def is_for_videos(self) -> bool:
        """Whether each input is one video, whose frames are read without colour."""
        return self.command == "track"

    @property
    def origin(self) -> Origin:
        """The origin of the records that this release would extract."""
        return Origin.for_new_results(self.analysis, self.settings.extraction_values())

    @property
    @abstractmethod
    def tables(self) -> tuple[Table, ...]:
        """The tables to which `evaluate` adds rows."""

    @property
    def workbook_tables(self) -> tuple[Table, ...]:
        """The `tables` that also go into the Excel workbook."""
        return self.tables

    @property
    @abstractmethod
    def layers(self) -> tuple[ResultLayer, ...]:
        """The layers that show a review in napari, from the bottom up."""

    def with_settings(self, **values: Any) -> Self:
        """Return a copy with other settings. None unsets a value."""
        return replace(self, analysis=self.analysis.with_settings(self.settings.replaced(**values)))

    # Inputs

    def find_sources(self, inputs: Sequence[str | Path]) -> tuple[list[Source], list[str]]:
        """List the inputs of a batch, with notes on any files that were skipped."""
        return find_sources(inputs, self.settings.sample_by), []

    @classmethod
    def regroup(cls, images: ImageSet, settings: Settings) -> tuple[ImageSet, list[str]]:
        """Divide the files of an image layer into inputs as `find_sources` would, with the same notes."""
        return images.regrouped(settings.sample_by), []

    def open(self, source: Source) -> Frames:
        """Open an input."""
        return open_frames(source.path, self.settings.stack, self.settings.channel, grey=self.is_for_videos)

    # The first pass

    @abstractmethod
    def extract(self, source: Source, frames: Frames, progress: Progress) -> RecordType:
        """Find the cells or tracks in one open file. The caller adds the stamp."""

    def size_hints(self, files: Sequence[Sequence[FrameMetadata]]) -> list[SizeHints]:
        """Return the frames in one sample's files to search again, with the sizes that its other frames suggest."""
        return [{} for _ in files]

    def extract_again(self, record: RecordType, hints: SizeHints, frames: Frames) -> None:
        """Search the frames that `size_hints` named, and change the record in place."""

    def add_drawn_cells(self, record: RecordType, corrections: FileCorrections, open_file: OpenFile) -> None:
        """Measure the cells that the user drew and that the record lacks, and add them to it."""

    def fill_unread_frames(self, records: dict[int, RecordType], images: ImageSet) -> None:
        """Add empty frames for those that could not be read, if the layers need one for every plane of the images."""

    # Stored records

    def record_path(self, folder: ResultsFolder, file: str) -> Path:
        """Return where a results folder keeps the record of one input."""
        return folder.record(file, self.record_suffix)

    @abstractmethod
    def read_record(self, folder: ResultsFolder, file: str) -> RecordType:
        """Read one input's record, of any released version."""

    def record_to_review(self, folder: ResultsFolder, file: str) -> RecordType | None:
        """Read one input's record for a review, or return None if it has none."""
        return self.read_record(folder, file) if self.record_path(folder, file).exists() else None

    def record_if_readable(self, folder: ResultsFolder, file: str) -> RecordType | None:
        """Read one input's record, or return None if it is absent or damaged."""
        with suppress(ResultsError):
            return self.read_record(folder, file)
        return None

    def mask_paths(self, folder: ResultsFolder, file: str) -> list[Path]:
        """List the label images that a results folder holds for one input."""
        return []

    def other_paths(self, folder: ResultsFolder, sample: str) -> list[Path]:
        """List the files that `prepare_sample` may write."""
        return []

    def write_masks(self, paths: Sequence[Path], record: RecordType, corrections: FileCorrections) -> None:
        """Write the `mask_paths` of one input, with its corrections applied."""

    def mask_state(self, corrections: FileCorrections, pixel_sizes: set[float | None]) -> MaskState:
        """Return the state that a file's masks should have, given the pixel sizes that the file states."""
        return MaskState(reshaping_numbers(corrections), self.settings.pixel_size_override(pixel_sizes))

    def write_record(self, folder: ResultsFolder, file: str, record: RecordType, corrections: FileCorrections) -> None:
        """Write one input's masks and then its record, so that the stored `mask_state` is never ahead of the masks."""
        if paths := self.mask_paths(folder, file):
            self.write_masks(paths, record, corrections)
            record.mask_state = self.mask_state(corrections, record.content.pixel_sizes)
        record.write(self.record_path(folder, file))

    def verify(self, record: RecordType, source: Source, is_quick: bool = False) -> RecordType | None:
        """Check that a file still holds the images of a record. A file that has not been touched is not read.

        Return the record with the file's current stamp, or None if the file holds other images now.
        With `is_quick`, a video is checked by a few frames only, and keeps its stamp.
        An `InputError` is raised if the file is missing or cannot be read.
        """
        stamp = stamp_of(source.path)
        if stamp and stamp == record.stamp and not any(map(is_provisional, record.content_hashes)):
            return record
        with self.open(source) as frames:
            count = len(record.metadata)
            if len(frames) < count or (len(frames) > count and not record.problem):
                return None
            return self.verify_frames(record, frames, stamp, is_quick)

    @abstractmethod
    def verify_frames(self, record: RecordType, frames: Frames, stamp: Stamp, is_quick: bool) -> RecordType | None:
        """Compare an open file's pixels with a record, for `verify`."""

    def inherit_hashes(self, record: RecordType, earlier: RecordType, open_file: OpenFile) -> None:
        """Add to a new record the hashes that its images had in an earlier one, so that those corrections apply."""

    # The second pass

    def prepare_sample(self, name: str, files: Sequence[StoredFile]) -> Any:
        """Compute the values that `evaluate` needs from a file's whole sample."""

    @abstractmethod
    def evaluate(self, file: StoredFile, prepared: Any, add_rows: AddRows) -> FileResult:
        """Apply the settings and corrections to one record, and write its rows of the `tables`."""

    @abstractmethod
    def start_totals(self, sample: SampleInputs) -> SampleTotals:
        """Return empty totals for one sample."""

    @abstractmethod
    def summarise(self, summaries: Sequence[Any], groups: Groups) -> StudySummary:
        """Combine the summaries that each sample's `SampleTotals.finish` returned."""

    def limit_titles(self) -> dict[str, str]:
        """Return the title of each value that may get a limit, by its name in the setting `limits`."""
        return {}

    @abstractmethod
    def compare(self, groups: Groups, rows: Sequence[Row], percentages: Sequence[Percentage]) -> Comparison:
        """Test the differences between groups, given the rows of samples.csv."""

    @staticmethod
    def headline(row: Row, percentages: Sequence[Percentage]) -> list[str]:
        """Return the main values in one row of samples.csv as short phrases."""
        return [f"{row['scored']} scored", f"{row['excluded']} excluded"]

    @abstractmethod
    def results(self, images: ImageSet, records: Mapping[int, RecordType]) -> Results:
        """Create the in-memory results of a review. The records are keyed by the index of their source."""


Workflows = Mapping[tuple[str, str], type[Workflow[Any]]]
"""Every workflow, by the gamete and the command that stored results name."""
