"""The motility workflow: track the sperm in each video, and measure how each sample swims."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from napari_gametes.core.analysis import Analysis
from napari_gametes.core.columns import Row, Table
from napari_gametes.core.corrections import Correction, FileCorrections
from napari_gametes.core.layers import Change, LayerData, ResultLayer
from napari_gametes.core.progress import Progress, no_progress
from napari_gametes.core.settings import LIMIT_SETTINGS, Settings
from napari_gametes.core.tally import Percentage
from napari_gametes.io.discovery import Source
from napari_gametes.io.frames import Frames
from napari_gametes.learning.weights import weights_in_use
from napari_gametes.sperm.segment.search import QUICK_DETECTOR_JOB
from napari_gametes.sperm.settings import TIME_RANGE, SpermSettings
from napari_gametes.sperm.stills.analysis import SpermAnalysis
from napari_gametes.sperm.tracking.columns import (
    FIELDS,
    MAIN_PERCENTAGES,
    MOTILITY,
    MOTILITY_PERCENTAGES,
    MOTILITY_SAMPLES,
    PERCENT_HYPERACTIVATED,
    TRACK_POINTS,
)
from napari_gametes.sperm.tracking.drawing import draw_tracks, qc_field
from napari_gametes.sperm.tracking.grades import describe_cut_offs
from napari_gametes.sperm.tracking.key_frames import uses_live_finder
from napari_gametes.sperm.tracking.layers import LAYERS, VideoView, motility_layers
from napari_gametes.sperm.tracking.live_finder import LIVE_JOB
from napari_gametes.sperm.tracking.record import VideoRecord
from napari_gametes.sperm.tracking.report import LIMIT_TITLES, describe_method, draw_sample_images, motility_pages
from napari_gametes.sperm.tracking.result import VideoResult
from napari_gametes.sperm.tracking.sources import select_videos
from napari_gametes.sperm.tracking.summary import QUANTITIES, SampleMotility, distinct_rates, field_row, format_headline
from napari_gametes.sperm.tracking.timed import TimedVideo
from napari_gametes.sperm.tracking.video import track_video, video_hash
from napari_gametes.study.frame_metadata import content_hash_of
from napari_gametes.study.groups.cell_values import CellValues
from napari_gametes.study.groups.comparison import Comparison
from napari_gametes.study.groups.names import quote_names
from napari_gametes.study.groups.sheet import Groups, samples_of
from napari_gametes.study.images import ImageSet
from napari_gametes.study.qc import QcField, or_black
from napari_gametes.study.report.images import ReportImages
from napari_gametes.study.report.sample_pages import SamplePageData
from napari_gametes.study.results.folder import ResultsFolder
from napari_gametes.study.results.run import Command, Origin, Stamp
from napari_gametes.study.workflow import AddRows, Results, SampleInputs, StoredFile, StudySummary, Workflow
from napari_gametes.vision.arrays import Bytes

FINDING_SETTINGS = (
    "as_published",
    "segmentation",
    "polarity",
    "head_length",
    "min_area",
    "stack",
    "channel",
    *TIME_RANGE,
)
"""The settings on which the tracks depend."""

LIVE_SETTINGS = tuple(name for name in SpermSettings.names_in("tracking") if name not in TIME_RANGE)
MEASURING_SETTINGS = ("pixel_size", "prefer_own_pixel_size", "region", *LIMIT_SETTINGS, *LIVE_SETTINGS)
"""The settings that act on stored tracks."""

_TRACKS_AT_ONCE = 200  # so that a long video's rows are never all in memory


class MotilityWorkflow(Workflow[VideoRecord]):
    """Tracks sperm in videos and measures their motility. `Workflow` describes each member."""

    analysis: SpermAnalysis

    analysis_type = SpermAnalysis
    command: ClassVar[Command] = "track"
    record_suffix = ".tracks.npz"
    files_per_process = 2

    @classmethod
    def create(cls, settings: Any, model: Any = None, finder: Any = None, progress: Progress = no_progress) -> Self:
        """Keep only the settings that affect motility, since the same ones may serve morphology. No model is used."""
        own = settings.model_dump(include={*FINDING_SETTINGS, *MEASURING_SETTINGS, "sample_by", "use_corrections"})
        return super().create(SpermSettings(**own, parts=False), None, finder)

    @property
    def origin(self) -> Origin:
        """Also the time range, and the networks for videos."""
        settings = self.settings
        time_range = {name: getattr(settings, name) for name in TIME_RANGE}
        if any(time_range.values()):
            time_range["frame_rate"] = settings.frame_rate
        origin = Origin.for_new_results(self.analysis, settings.extraction_values() | time_range)
        for_videos = weights_in_use([LIVE_JOB, QUICK_DETECTOR_JOB] if uses_live_finder(settings) else [])
        return replace(origin, weights=origin.weights | for_videos)

    @property
    def tables(self) -> tuple[Table, ...]:
        """The tables of videos, of tracks, and of their points."""
        return FIELDS, MOTILITY, TRACK_POINTS

    @property
    def workbook_tables(self) -> tuple[Table, ...]:
        """Not the points, which are meant for programs, and would soon fill a worksheet."""
        return FIELDS, MOTILITY

    @property
    def layers(self) -> tuple[ResultLayer, ...]:
        """The layers of the video at the slider's position."""
        return LAYERS

    def find_sources(self, inputs: Sequence[str | Path]) -> tuple[list[Source], list[str]]:
        """List the videos. A folder of single frames counts as one video, and other still images are skipped."""
        files, _ = super().find_sources(inputs)
        return select_videos(files, self.settings)

    @classmethod
    def regroup(cls, images: ImageSet, settings: Settings) -> tuple[ImageSet, list[str]]:
        """Regroup a layer's files into one source for each video."""
        images, notes = super().regroup(images, settings)
        if not images.array_frames:
            sources, notes = select_videos(images.sources, images.settings)
            if sources != images.sources:
                images = ImageSet.from_sources(images.name, sources, images.settings)
        return images, notes

    def extract(self, source: Source, frames: Frames, progress: Progress) -> VideoRecord:
        """Track every object that may be a sperm."""
        return VideoRecord.from_video(track_video(frames, self.analysis, progress), self.origin)

    def read_record(self, folder: ResultsFolder, file: str) -> VideoRecord:
        """Read one video's tracks."""
        return VideoRecord.read(self.record_path(folder, file))

    def verify_frames(self, record: VideoRecord, frames: Frames, stamp: Stamp, is_quick: bool) -> VideoRecord | None:
        """Compare the first frame and, unless `is_quick`, the whole video."""
        if content_hash_of(frames.read(0)) != record.video.first_frame:
            return None
        if is_quick:
            return record
        hashes = [content_hash_of(frames.read(frame)) for frame in range(record.video.frame_count)]
        return replace(record, stamp=stamp) if video_hash(hashes) == record.video.identity else None

    def evaluate(self, file: StoredFile, prepared: None, add_rows: AddRows) -> VideoResult:
        """Measure and classify one video's tracks."""
        timed = TimedVideo(self.read_record(file.folder, file.source.name).video, self.settings)
        result = VideoResult(file.source, timed, self.settings, _flatten(file.corrections))
        add_rows(FIELDS, {name: np.array([value], object) for name, value in field_row(result).items()})
        add_rows(MOTILITY, result.rows)
        for start in range(0, len(result.sperm), _TRACKS_AT_ONCE):
            add_rows(TRACK_POINTS, result.point_rows(result.sperm[start : start + _TRACKS_AT_ONCE]))
        return result

    def start_totals(self, sample: SampleInputs) -> "_SampleTotals":
        """Return an accumulator for a sample's videos."""
        return _SampleTotals(sample)

    def summarise(self, summaries: Sequence[SamplePageData], groups: Groups) -> StudySummary:
        """Summarise the study, with notes on the cut-offs and on anything that prevents comparing the samples."""
        rows = [sample.row for sample in summaries]
        return StudySummary(
            table=MOTILITY_SAMPLES,
            samples=summaries,
            pages=lambda _, samples: motility_pages(samples, self.settings),
            percentages=MOTILITY_PERCENTAGES,
            unreliable=[sample.name for sample in summaries if sample.row["unreliable"]],
            notes=[f"Cut-offs: {describe_cut_offs(self.settings)}.", *_frame_rate_notes(rows), *_dilution_notes(rows)],
            method=describe_method(self.settings),
        )

    def limit_titles(self) -> dict[str, str]:
        """List the percentages, the concentration, the kinematics and the counts."""
        return LIMIT_TITLES

    def compare(self, groups: Groups, rows: Sequence[Row], shares: Sequence[Percentage]) -> Comparison:
        """Test the main percentages, the concentration and the kinematics."""
        return Comparison(groups, rows, (), (*MAIN_PERCENTAGES, PERCENT_HYPERACTIVATED), QUANTITIES)

    @staticmethod
    def headline(row: Row, shares: Sequence[Percentage]) -> list[str]:
        """Format a sample's cells in view, percentages, concentration and frame rate."""
        return format_headline(row)

    def results(self, images: ImageSet, records: Mapping[int, VideoRecord]) -> "MotilityResults":
        """Create the results for a review."""
        return MotilityResults(self.settings, images, records)


class MotilityResults(Results):
    """The results of a review of motility. `Results` describes most members.

    Attributes
    ----------
    videos : dict of int to VideoResult
        By file index. A video that could not be tracked is absent.
    first_planes : list of int
        The plane at which each file begins.
    """

    def __init__(self, settings: SpermSettings, images: ImageSet, records: Mapping[int, VideoRecord]) -> None:
        self.videos = {
            index: VideoResult(images.sources[index], TimedVideo(record.video, settings), settings)
            for index, record in records.items()
        }
        self.first_planes = list(accumulate([0, *images.counts]))
        self._images = images
        self._samples = samples_of(each.source for each in self.videos.values())

    @property
    def unplaced(self) -> list[Correction]:
        """The corrections that match no track."""
        return [each for video in self.videos.values() if video.corrections for each in video.unplaced]

    @property
    def start_plane(self) -> int:
        """The plane at which the first video's paths have grown to their full length."""
        index = min(self.videos)
        return self.first_planes[index] + self.videos[index].first_second

    def apply_corrections(self, corrections: Mapping[int, FileCorrections]) -> Change:
        """Replace some videos' corrections, keeping the measurements of unchanged tracks."""
        for index, own in corrections.items():
            self.videos[index] = replace(self.videos[index], corrections=_flatten(own))
        return "shapes"

    def apply_settings(self, analysis: Analysis) -> Change:
        """Classify the tracks again, and measure them again if the frame rate or the smoothing has changed."""
        settings = analysis.settings
        for index, video in self.videos.items():
            timed = video.timed if video.timed.is_measured_as(settings) else TimedVideo(video.video, settings)
            self.videos[index] = replace(video, timed=timed, settings=settings)
        return "shapes"

    def view(self, plane: int, selected: int) -> VideoView:
        """Return the view of the video that contains a plane. If it has no tracks, the first tracked video is used."""
        index, frame = self._images.planes[plane]
        if index not in self.videos:
            index, selected = min(self.videos), 0
        return VideoView(self.videos[index], self.first_planes[index], frame, selected)

    def qc_fields(self) -> Iterator[QcField]:
        """Draw each video."""
        for index, video in self.videos.items():
            yield qc_field(video, self._images, self.first_planes[index])

    def layer_data(self) -> list[LayerData]:
        """Draw the layers of every video, each named after its file."""
        return [
            (data, options | {"name": f"{video.source.name} {options['name']}"}, kind)
            for index, video in self.videos.items()
            for data, options, kind in motility_layers(video, self.first_planes[index])
        ]

    def sample(self, name: str, groups: Groups) -> SampleMotility:
        """Pool the videos of a sample, which must have at least one that was tracked."""
        videos = [video for video in self.videos.values() if video.source.sample == name]
        failed = [each for each in self._images.sources if each.sample == name and each.name in self._images.errors]
        return _pool(name, videos, groups, len(failed))

    def summaries(self, groups: Callable[[], Groups]) -> list[Row]:
        """Return the rows of samples.csv."""
        applied = groups()
        return [self.sample(name, applied).row for name in self._samples]

    def denominators(self, groups: Callable[[], Groups]) -> list[dict[str, float]]:
        """Return the cells behind each value of the `summaries`."""
        applied = groups()
        return [self.sample(name, applied).denominators for name in self._samples]

    def example_image(self, side: int) -> Bytes:
        """Draw the first second of the first video."""
        video = self.videos[min(self.videos)]
        image, _ = or_black(self._images.try_read(self.start_plane), video.video.shape)
        return draw_tracks(image, video, video.first_second, side).pixels

    def cell_values(self, sample: str) -> CellValues:
        """Return the kinematics of a sample's motile cells."""
        return self.sample(sample, Groups()).cell_values()


@dataclass
class _SampleTotals:
    """Collects the `videos` of one sample."""

    inputs: SampleInputs
    videos: list[VideoResult] = field(default_factory=list)

    def add(self, result: VideoResult) -> None:
        self.videos.append(result)

    def finish(self, failed_files: int) -> SamplePageData:
        sample = _pool(self.inputs.name, self.videos, self.inputs.groups, failed_files)
        images = draw_sample_images(self.videos[0]) if self.inputs.is_illustrated else ReportImages()
        fields = [field_row(video) for video in self.videos]
        counts = sample.cell_counts, sample.denominators
        return SamplePageData(sample.name, sample.row, *counts, sample.cell_values(), images, fields=fields)


def _pool(name: str, videos: Sequence[VideoResult], groups: Groups, failed_files: int) -> SampleMotility:
    return SampleMotility(name, videos, groups.dilution_of(name, videos[0].settings.dilution), failed_files)


def _flatten(corrections: FileCorrections) -> list[Correction]:
    return [correction for own in corrections.values() for correction in own]


def _dilution_notes(rows: Sequence[Row]) -> list[str]:
    unknown = [row["sample"] for row in rows if pd.isna(row["dilution"])]
    return [f"Samples with no usable dilution, and so no concentration: {quote_names(unknown)}."] if unknown else []


def _frame_rate_notes(rows: Sequence[Row]) -> list[str]:
    rates = distinct_rates([row["frame_rate_hz"] for row in rows])
    if len(rates) < 2:
        return []
    return [
        f"The samples were filmed at {rates[0]:.4g} to {rates[-1]:.4g} frames a second. VCL rises with the frame rate, "
        "so VCL, LIN, WOB and any grades by cut-offs cannot be compared between them."
    ]
