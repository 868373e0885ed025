"""Many videos in, one results folder out."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from napari_gametes.core.corrections import Correction
from napari_gametes.core.errors import FILE_ERRORS, ResultsError
from napari_gametes.core.progress import Progress, ignore, working_on_file
from napari_gametes.io.discovery import Source
from napari_gametes.io.images import open_frames
from napari_gametes.sperm.analysis import SpermAnalysis
from napari_gametes.sperm.motility.outputs import planned_files, write_motility
from napari_gametes.sperm.motility.result import VideoResult
from napari_gametes.sperm.motility.timed import TimedVideo
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.sperm.teach.finder import Finder
from napari_gametes.sperm.track.stored import VideoRecord
from napari_gametes.sperm.track.video import TrackedVideo, track_video
from napari_gametes.study.claim import claimed, inherited_sheet
from napari_gametes.study.facts import FrameFacts
from napari_gametes.study.folder import ResultsFolder
from napari_gametes.study.groups.sheet import Sheet
from napari_gametes.study.outputs import BatchResult, check_can_report
from napari_gametes.study.run import Origin, Run, Stamp
from napari_gametes.study.store import CorrectionStore, FileContent
from napari_gametes.study.user_data import UserJournals
from napari_gametes.study.workers import WORKER_CRASHED, Workers

FINDING_SETTINGS = ("as_published", "segmentation", "polarity", "head_length", "min_area", "stack", "channel")
"""The settings on which the tracks depend."""

MEASURING_SETTINGS = ("pixel_size", "prefer_own_pixel_size", "region", "limits", *SpermSettings.names_in("tracking"))
"""Those that act on stored tracks."""


def tracking_analysis(settings: SpermSettings, finder: Finder | str | Path | None) -> SpermAnalysis:
    """Keep what bears on motility of a set-up that may serve the heads' shapes too."""
    own = settings.model_dump(include={*FINDING_SETTINGS, *MEASURING_SETTINGS, "sample_by", "use_corrections"})
    return SpermAnalysis.create(SpermSettings(**own, parts=False)).with_finder(finder)


def content_of(video: TrackedVideo) -> FileContent:
    """Give what a video's corrections are found by. A frame alone would not do: a track is of the whole video."""
    return FileContent(
        [FrameFacts(f"{video.identity}-{frame}", video.shape, frame) for frame in range(video.frame_count)]
    )


def corrections_to(source: Source, store: CorrectionStore | None) -> list[Correction]:
    """List those to any frame of a video."""
    return [each for of_frame in store.of_file(source.name).values() for each in of_frame] if store else []


def naming_the_video(progress: Progress, index: int, count: int) -> Progress:
    """Say with each step which of several videos it is of."""
    which = f", video {index + 1} of {count}" if count > 1 else ""
    return lambda done, total, task: progress(done, total, task + which)


def run_tracking(
    run: Run, folder: ResultsFolder, workers: Workers, overwrite: bool, progress: Progress, sheet: Sheet | None
) -> BatchResult:
    """Track a run's videos, and write its results. The same call again tracks only the videos that have changed.

    The arguments are as for `run_batch`.
    """
    run = replace(run, sheet=inherited_sheet(folder, run) if sheet is None else sheet)
    check_can_report(run)
    settings = run.analysis.settings
    with claimed(folder, run, planned_files(folder, run), overwrite):
        contents, errors = _track_all(run, folder, workers, progress)
        store = None
        copied = 0
        if settings.use_corrections:
            store = CorrectionStore(contents, UserJournals(run.gamete), None)
            copied = store.keep_in(folder.journal())

        def result_of(source: Source) -> VideoResult | None:
            if source.name not in contents:
                return None
            timed = TimedVideo(VideoRecord.read(folder.sperm_tracks(source.name)).video, settings)
            return VideoResult(source, timed, settings, corrections_to(source, store))

        return replace(write_motility(folder, run, result_of, errors, store, progress), copied=copied)


@dataclass(frozen=True)
class _Tracker:
    """What a worker needs to bring one video's record up to date."""

    analysis: SpermAnalysis
    origin: Origin
    folder: ResultsFolder
    progress: Progress

    def bring_up_to_date(self, stamped: tuple[Source, Stamp]) -> tuple[FileContent | None, str]:
        """Give the video's content if it has a record now, and what went wrong with it."""
        source, stamp = stamped
        path = self.folder.sperm_tracks(source.name)
        with suppress(ResultsError):
            record = VideoRecord.read(path)
            # A folder's stamp says nothing of its files.
            if (record.origin, record.stamp) == (self.origin, stamp) and source.path.is_file():
                return content_of(record.video), record.video.problem
        settings = self.analysis.settings
        try:
            with (
                working_on_file(self.progress) as progress,
                open_frames(source.path, settings.stack, settings.channel, grey=True) as frames,
            ):
                video = track_video(frames, self.analysis, progress)
        except FILE_ERRORS as error:
            return None, str(error)
        VideoRecord(video, self.origin, stamp).write(path)
        return content_of(video), video.problem


def _track_all(
    run: Run, folder: ResultsFolder, workers: Workers, progress: Progress
) -> tuple[Mapping[str, FileContent], Mapping[str, str]]:
    """Give the content of each video that has a record now, and what went wrong with each, by their names."""
    contents: dict[str, FileContent] = {}
    errors: dict[str, str] = {}
    done = 0

    def tell_frames(frame: int, frame_count: int, task: str) -> None:
        naming_the_video(progress, done, len(run.sources))(frame, frame_count, task)

    assert isinstance(run.analysis, SpermAnalysis)
    tracker = _Tracker(run.analysis, run.origin, folder, ignore if workers.pool else tell_frames)
    stamped = list(zip(run.sources, run.stamps, strict=True))
    progress(0, len(stamped), "Tracking")
    outcomes = workers.map_items(_Tracker.bring_up_to_date, tracker, stamped, 1, lambda _: (None, WORKER_CRASHED))
    for source, (content, error) in zip(run.sources, outcomes, strict=True):
        if content:
            contents[source.name] = content
        if error:
            errors[source.name] = error
        done += 1
        progress(done, len(stamped), "Tracking")
    return contents, errors
