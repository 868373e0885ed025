"""Track one sequence into a results folder, writing as it goes, so that memory stays flat."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from napari_gametes.core.columns import Row, Table
from napari_gametes.core.errors import InputError
from napari_gametes.core.progress import Progress, ignore
from napari_gametes.io.discovery import Source, is_results_folder, sample_of
from napari_gametes.io.frames import Frames
from napari_gametes.io.images import open_frames
from napari_gametes.io.masks import mask_writer
from napari_gametes.io.read_table import read_table
from napari_gametes.io.tables import table_writer, write_table
from napari_gametes.oocyte.analysis import OocyteAnalysis
from napari_gametes.oocyte.classify.model import PolarBodyModel
from napari_gametes.oocyte.columns import POLAR_BODIES
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.oocyte.track.frame import EVENTS, TRACKED_OOCYTES, TRACKED_SAMPLES, TrackedFrame
from napari_gametes.oocyte.track.report import TrackSummary
from napari_gametes.oocyte.track.tracker import Tracker
from napari_gametes.study.claim import claimed
from napari_gametes.study.folder import ResultsFolder
from napari_gametes.study.outputs import BatchResult, gather_tables
from napari_gametes.study.protocol_use import Choices, GivenProtocol
from napari_gametes.study.report.page import headlines, write_report
from napari_gametes.study.run import ERRORS, Run
from napari_gametes.study.workers import one_thread

_STREAMED_TABLES = (TRACKED_OOCYTES, POLAR_BODIES, EVENTS)
_ROWS_AT_ONCE = 500  # a write takes about as long as a frame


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
        A video, a TIFF stack, or a folder of frames.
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
    analysis = OocyteAnalysis.create(chosen.settings, chosen.model, progress)
    Tracker(analysis)  # refuses settings that it cannot keep to, before the folder is touched
    sample = path.name if path.is_dir() else sample_of(path, path.name, analysis.settings.sample_by)
    source = Source(path, path.name, sample)
    run = Run.starting_now("track", analysis, [source])
    folder = ResultsFolder(Path(os.path.abspath(out)))
    outputs = {
        folder.report,
        folder.workbook,
        folder.mask(source.name),
        *map(folder.table, (*_STREAMED_TABLES, TRACKED_SAMPLES, ERRORS)),
    }

    _keep_good_tracks(folder, source, analysis.settings, overwrite)
    with one_thread(), claimed(folder, run, outputs, overwrite):
        summary = TrackSummary(source)
        error = _track_source(folder, source, analysis, summary, progress)
        errors = pd.DataFrame([(source.name, error)] if error else [], columns=ERRORS.names)
        samples = pd.DataFrame([summary.row()], columns=TRACKED_SAMPLES.names)
        write_table(folder.table(ERRORS), errors)
        write_table(folder.table(TRACKED_SAMPLES), samples)
        write_report(folder, run, headlines(samples, TRACKED_SAMPLES), [summary.section(analysis.settings)], errors)
        unwritten = gather_tables(folder, [TRACKED_SAMPLES, *_STREAMED_TABLES, ERRORS], progress)
    return BatchResult(folder.path, samples, errors, unwritten=unwritten)


def _keep_good_tracks(folder: ResultsFolder, source: Source, settings: OocyteSettings, overwrite: bool) -> None:
    """Refuse to track a damaged sequence over results that have more of it. It is read through to find out."""
    samples = folder.table(TRACKED_SAMPLES)
    if not (is_results_folder(folder.path) and folder.stored_run().command == "track" and samples.exists()):
        return
    tracked = int(read_table(samples, ["frames"])["frames"].astype(int).sum())
    readable = 0
    try:
        with open_frames(source.path, settings.stack, settings.channel, grey=True) as frames:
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


def track_frames(frames: Frames, analysis: OocyteAnalysis, sample: str = "", file: str = "") -> Iterator[TrackedFrame]:
    """Track a file's frames, with its pixel size and times. The next frame is decoded while this one is analysed."""
    _check_is_one_sequence(frames)
    settings = analysis.settings.changed(pixel_size=analysis.settings.pixel_size_given(frames.pixel_size))
    tracker = Tracker(analysis.with_settings(settings), sample, file)

    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(frames.read, 0)
        for index in range(len(frames)):
            image = coming.result()
            if index + 1 < len(frames):
                coming = reader.submit(frames.read, index + 1)
            yield tracker.step(image, index, _time_of(frames, index))


def _check_is_one_sequence(frames: Frames) -> None:
    """Refuse frames that do not follow each other in time. Slices alone pass, since ImageJ calls any stack's so."""
    if frames.series_count > 1:
        raise InputError(f"The file holds time series of {frames.series_count} places. Save each as a file of its own.")
    planes = max(map(len, frames.focal_stacks), default=1)
    if planes > 1 and len(frames.focal_stacks) > 1:
        raise InputError(f"The file has {planes} focal planes at each time or place. Save one plane's sequence alone.")


def _time_of(frames: Frames, index: int) -> float | None:
    """Give a frame's seconds. The focal planes of one time point share theirs."""
    if frames.times:
        return frames.time_of(index)
    return index / frames.frame_rate if frames.frame_rate else None


def _track_source(
    folder: ResultsFolder, source: Source, analysis: OocyteAnalysis, summary: TrackSummary, progress: Progress
) -> str:
    """Write each frame's rows and mask, and give what went wrong with the sequence, if anything."""
    problem = ""
    waiting: dict[Table, list[Row]] = {table: [] for table in _STREAMED_TABLES}
    with ExitStack() as files:
        writers = {table: files.enter_context(table_writer(folder.table(table), table.names)) for table in waiting}
        write_mask = files.enter_context(mask_writer(folder.mask(source.name)))
        try:
            frames = files.enter_context(
                open_frames(source.path, analysis.settings.stack, analysis.settings.channel, grey=True)
            )
            summary.remark = frames.picture(0).remark
            for result in track_frames(frames, analysis, source.sample, source.name):
                progress(result.frame + 1, len(frames), "Tracking")
                waiting[TRACKED_OOCYTES] += result.cell_rows()
                waiting[POLAR_BODIES] += result.body_rows()
                waiting[EVENTS] += map(asdict, result.events)
                for table, rows in waiting.items():
                    if len(rows) >= _ROWS_AT_ONCE:
                        writers[table](rows)
                        rows.clear()
                place = result.scored.place
                write_mask(result.cells.mask(place.shape, dtype=np.uint16), place.pixel_size, frames.pixel_aspect)
                summary.add(result)
            problem = frames.problem
        except InputError as error:
            problem = str(error)
        for table, rows in waiting.items():
            writers[table](rows)
    return problem
