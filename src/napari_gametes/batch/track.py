"""Track one sequence into a results folder, writing as it goes, so that memory stays flat."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from napari_gametes.batch.run import BatchResult
from napari_gametes.batch.workers import one_thread
from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import to_grey
from napari_gametes.core.progress import Progress, ignore
from napari_gametes.io.discovery import Source, sample_of
from napari_gametes.io.frames import Frames
from napari_gametes.io.images import open_frames
from napari_gametes.io.masks import mask_writer
from napari_gametes.io.tables import table_writer, write_table
from napari_gametes.oocyte.analysis import PLACE
from napari_gametes.oocyte.classify.model import PolarBodyModel, load_model
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.oocyte.tables import BODY_COLUMNS, Row
from napari_gametes.oocyte.track.events import EVENT_COLUMNS
from napari_gametes.oocyte.track.tracker import TRACK_COLUMNS, TrackedFrame, Tracker
from napari_gametes.report.page import Section, write_report
from napari_gametes.report.track import TrackSection
from napari_gametes.results.folder import ResultsFolder, Run
from napari_gametes.results.pipeline import OocytePipeline
from napari_gametes.vision.arrays import Array

_ROWS_AT_ONCE = 500


def track_frames(frames: Frames, settings: OocyteSettings, model: PolarBodyModel) -> Iterator[TrackedFrame]:
    """Track a file's frames, with its pixel size and times. The next frame is decoded while this one is analysed."""
    tracker = Tracker(settings.changed(pixel_size=settings.pixel_size or frames.pixel_size), model)

    def read(index: int) -> Array:
        return to_grey(frames.read(index))

    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(read, 0)
        for index in range(len(frames)):
            grey = coming.result()
            if index + 1 < len(frames):
                coming = reader.submit(read, index + 1)
            time = frames.times[index] if frames.times else index / frames.frame_rate if frames.frame_rate else None
            yield tracker.step(grey, index, time)


def track_file(
    path: str | Path,
    out: str | Path,
    settings: OocyteSettings | None = None,
    *,
    model: PolarBodyModel | str | Path | None = None,
    overwrite: bool = False,
    progress: Progress = ignore,
) -> BatchResult:
    """Track a video, a TIFF stack or a folder of frames into the folder `out`.

    A sequence that breaks off gives what it has.
    """
    path, pipeline = Path(os.path.abspath(path)), OocytePipeline(settings or OocyteSettings(), load_model(model))
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")

    def tracked() -> Iterator[TrackedFrame]:
        with open_frames(path, pipeline.settings.stack, pipeline.settings.channel, grey=True) as frames:
            for result in track_frames(frames, pipeline.settings, pipeline.model):
                progress(result.frame + 1, len(frames), "Tracking")
                yield result
            if frames.problem:
                raise InputError(frames.problem)

    source = Source(
        path, path.name, path.name if path.is_dir() else sample_of(path, path.name, pipeline.settings.sample_by)
    )
    with one_thread():
        return write_track(
            ResultsFolder(Path(os.path.abspath(out))), Run("track", pipeline, [source]), tracked(), overwrite
        )


def write_track(folder: ResultsFolder, run: Run, results: Iterable[TrackedFrame], overwrite: bool) -> BatchResult:
    source, section, failures = run.sources[0], TrackSection(), []
    with folder.claimed(run, overwrite):
        with (
            table_writer(folder.table("oocytes"), PLACE + TRACK_COLUMNS) as write_cells,
            table_writer(folder.table("polar_bodies"), PLACE + BODY_COLUMNS) as write_bodies,
            table_writer(folder.table("events"), EVENT_COLUMNS) as write_events,
            mask_writer(folder.mask(source.name)) as write_mask,
        ):
            waiting: dict[Callable[[list[Row]], object], list[Row]] = {
                write_cells: [],
                write_bodies: [],
                write_events: [],
            }
            try:
                for result in results:
                    place = {"sample": source.sample, "file": source.name, "frame": result.frame}
                    for rows, new in zip(waiting.values(), (*result.rows, map(asdict, result.events)), strict=True):
                        rows += [place | row for row in new]
                    for write in [write for write, rows in waiting.items() if len(rows) >= _ROWS_AT_ONCE]:
                        write(waiting[write])
                        waiting[write] = []
                    write_mask(result.cells.mask(result.shape, dtype="uint16"))
                    section.add(result)
            except InputError as error:
                failures.append((source.name, str(error)))
            for write, rows in waiting.items():
                write(rows)
        errors = pd.DataFrame(failures, columns=["file", "error"])
        samples = pd.DataFrame([{"sample": source.sample, **section.counts}])
        write_table(folder.table("errors"), errors)
        write_table(folder.table("samples"), samples)
        sections: list[Section] = [section.finished(source, run.pipeline.settings)]
        write_report(folder, run, samples, sections, errors)
    return BatchResult(folder.path, samples, errors)
