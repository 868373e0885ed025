"""Begin a review of motility, by tracking what a layer shows or by opening a results folder."""

from dataclasses import replace

from napari_gametes.core.errors import FILE_ERRORS, InputError, ResultsError
from napari_gametes.core.progress import Progress, ignore, working_on_file
from napari_gametes.io.read_table import read_table
from napari_gametes.sperm.analysis import SpermAnalysis
from napari_gametes.sperm.motility.batch import naming_the_video
from napari_gametes.sperm.motility.review import VIDEO_IS_GONE, MotilityReview
from napari_gametes.sperm.motility.sources import as_videos, frame_of
from napari_gametes.sperm.track.stored import VideoRecord
from napari_gametes.sperm.track.video import track_video
from napari_gametes.study.folder import ResultsFolder
from napari_gametes.study.images import ImageSet, common_pixel_size, enclosing_shape
from napari_gametes.study.run import ERRORS, Run
from napari_gametes.study.workers import one_thread

_NOT_TRACKED = "It was not tracked: the run stopped before it. Run the batch again."


def videos_of(shown: ImageSet, sample_by: str) -> tuple[ImageSet, list[str]]:
    """Give a layer's files with one source a video, and what `as_videos` says of them."""
    images = shown.regrouped(sample_by)
    if images.held:
        return images, []
    sources, remarks = as_videos(images.sources, images.settings)
    if sources != images.sources:
        images = ImageSet.from_sources(images.name, sources, images.settings)
    return images, remarks


def track_images(
    images: ImageSet, analysis: SpermAnalysis, folder: ResultsFolder | None = None, progress: Progress = ignore
) -> MotilityReview:
    """Track what `videos_of` gave. Earlier corrections to the same videos apply, and so do a `folder`'s."""
    run = Run.starting_now("track", analysis, images.sources)
    if images.held:
        run = replace(run, stamps=[()])
    records = {}
    errors = dict(images.errors)
    for index, source in enumerate(images.sources):
        if not images.counts[index]:
            continue
        try:
            with working_on_file(progress) as report, one_thread(), images.open(index, grey=True) as frames:
                video = track_video(frames, analysis, naming_the_video(report, index, len(images.sources)))
        except FILE_ERRORS as error:
            errors[source.name] = str(error)
            continue
        records[index] = VideoRecord(video, run.origin, run.stamps[index])
    if not records:
        raise InputError(next(iter(errors.values())))
    return MotilityReview(run, replace(images, errors=errors), records, folder)


def open_motility(folder: ResultsFolder, run: Run) -> tuple[MotilityReview, list[str]]:
    """Open a folder's tracks as they were left, and say which of its videos are not there. None need be."""
    written = {}
    if folder.table(ERRORS).exists():
        written = dict(read_table(folder.table(ERRORS), ERRORS.names)[ERRORS.names].to_numpy())
    records = {}
    errors = {}
    for index, (source, stamp) in enumerate(zip(run.sources, run.stamps, strict=True)):
        path = folder.sperm_tracks(source.name)
        record = VideoRecord.read(path) if path.exists() else None
        if record and (record.origin, record.stamp) == (run.origin, stamp):  # or an earlier run left it
            records[index] = record
        if index not in records or records[index].video.problem:
            errors[source.name] = written.get(source.name, _NOT_TRACKED)
    if not records:
        raise ResultsError(f"{folder.path} holds no tracked video. See its errors.csv, or track the videos again.")

    settings = run.analysis.settings
    videos = {index: record.video for index, record in records.items()}
    images = ImageSet(
        name=folder.path.name,
        sources=run.sources,
        counts=[videos[index].frame_count if index in videos else 0 for index in range(len(run.sources))],
        shape=enclosing_shape([video.shape for video in videos.values()]),
        settings=settings,
        pixel_size=common_pixel_size([settings.pixel_size_given(video.pixel_size) for video in videos.values()]),
        errors=errors,
        replaced={index for index, video in videos.items() if frame_of(video, run.sources[index], settings) is None},
    )
    notices = [f"{run.sources[index].name}: {VIDEO_IS_GONE}" for index in sorted(images.replaced)]
    notices += [f"{name}: {error}" for name, error in errors.items()]
    return MotilityReview(run, images, records, replace(folder, known_state=folder.stored_run().state)), notices
