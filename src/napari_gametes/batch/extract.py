"""The first pass of a batch: each file's cells and mask, on disk. Work that is already there is kept."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from napari_gametes.core.corrections import with_drawn
from napari_gametes.core.errors import InputError, ResultsError
from napari_gametes.core.picture import to_grey
from napari_gametes.io.discovery import Source
from napari_gametes.io.frames import Frames, reading
from napari_gametes.io.images import open_frames
from napari_gametes.results.folder import ResultsFolder
from napari_gametes.results.pipeline import Pipeline
from napari_gametes.results.record import FileCorrections, Record, redrawing, stamp_of
from napari_gametes.vision.arrays import Array

Job = tuple[Source, FileCorrections]


def extract_files(folder: ResultsFolder, pipeline: Pipeline, jobs: Sequence[Job]) -> list[tuple[bool, str]]:
    """For each file, whether it has results, and what went wrong."""
    outcomes = []
    for source, corrections in jobs:
        try:
            outcomes.append((True, _extract_file(folder, pipeline, source, corrections).problem))
        except (InputError, MemoryError) as error:
            for stale in (folder.record(source.name), folder.mask(source.name)):
                stale.unlink(missing_ok=True)
            outcomes.append((False, str(error) or "There was not enough memory for this file."))
    return outcomes


def _extract_file(folder: ResultsFolder, pipeline: Pipeline, source: Source, corrections: FileCorrections) -> Record:
    with reading(source.path):
        stamp = stamp_of(source.path)
    record = None
    with suppress(ResultsError):
        stored = Record.read(folder.record(source.name), pipeline.cells)
        record = stored if stored.stamp == stamp else None
    if record and record.redrawn == redrawing(corrections) and folder.mask(source.name).exists():
        return record
    with open_frames(source.path, pipeline.settings.stack, pipeline.settings.channel, grey=True) as frames:
        record = record or record_of(frames, pipeline)
        record.stamp = stamp
        measure_drawn(record, corrections, pipeline, frames.read)
    record.write(folder.record(source.name), folder.mask(source.name), corrections)
    return record


def record_of(frames: Frames, pipeline: Pipeline, masks: Callable[[int], Array | None] = lambda frame: None) -> Record:
    """A file that breaks off gives the frames that it has."""
    found: list[Any] = []
    problem = frames.problem
    try:
        for index, frame in enumerate(frames):
            found.append(pipeline.extract(to_grey(frame), masks(index)))
    except InputError as error:
        if not found:
            raise
        problem = f"Only {len(found)} of {len(frames)} frames were read. {error}"
    height, width = frames.shape[:2]
    return Record(found, (height, width), pipeline.settings.pixel_size or frames.pixel_size, frames.is_video, problem)


def measure_drawn(
    record: Record, corrections: FileCorrections, pipeline: Pipeline, read: Callable[[int], Array]
) -> None:
    """Measure the cells that a person drew and that the record does not hold yet."""

    def measure(frame: int, outlines: Array) -> Any:
        return pipeline.measure(to_grey(read(frame)), outlines)

    for frame in corrections:
        if frame < len(record.frames):
            record.frames[frame] = with_drawn(record.frames[frame], corrections[frame], partial(measure, frame))


def by_sample(jobs: Iterable[Job]) -> dict[str, list[Job]]:
    samples: dict[str, list[Job]] = {}
    for job in jobs:
        samples.setdefault(job[0].sample, []).append(job)
    return samples
