"""Write tracks into a results folder as they come, so that memory stays flat."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from napari_gametes.core.columns import Row, Table
from napari_gametes.core.errors import FILE_ERRORS
from napari_gametes.core.progress import Progress
from napari_gametes.io.discovery import Source
from napari_gametes.io.masks import mask_writer
from napari_gametes.io.tables import table_writer, write_table
from napari_gametes.learning.weights import weights_in_use
from napari_gametes.oocyte.analysis import OocyteAnalysis
from napari_gametes.oocyte.columns import POLAR_BODIES
from napari_gametes.oocyte.track.fate import REMOVAL_JOB
from napari_gametes.oocyte.track.frame import EVENTS, TRACKED_OOCYTES, TRACKED_SAMPLES, TrackedFrame
from napari_gametes.oocyte.track.report import TrackSummary
from napari_gametes.oocyte.track.stored import StoredFrame, frame_writer
from napari_gametes.study.folder import ResultsFolder
from napari_gametes.study.outputs import BatchResult, gather_tables
from napari_gametes.study.report.page import headlines, write_report
from napari_gametes.study.run import ERRORS, Run

_STREAMED_TABLES = (TRACKED_OOCYTES, POLAR_BODIES, EVENTS)
_ROWS_AT_ONCE = 500  # a write takes about as long as a frame


@dataclass
class Reading:
    """How a sequence was read. It is filled in while that goes on.

    Attributes
    ----------
    remark : str
        What was done to read it that a user should know.
    problem : str
        Why it is only partly there.
    pixel_aspect : float
        The width over the height of its file's pixels.
    """

    remark: str = ""
    problem: str = ""
    pixel_aspect: float = 1.0


def tracking_run(analysis: OocyteAnalysis, source: Source) -> Run:
    """Describe a run of this release on a sequence as it is now."""
    run = Run.starting_now("track", analysis, [source])
    own = {} if analysis.settings.as_published else weights_in_use([REMOVAL_JOB])
    return replace(run, origin=replace(run.origin, weights=run.origin.weights | own))


def planned_files(folder: ResultsFolder, source: Source) -> set[Path]:
    """List the files that `write_tracks` writes."""
    tables = map(folder.table, (*_STREAMED_TABLES, TRACKED_SAMPLES, ERRORS))
    return {folder.report, folder.workbook, folder.mask(source.name), folder.tracks(source.name), *tables}


def write_tracks(
    folder: ResultsFolder,
    run: Run,
    frames: Iterable[tuple[StoredFrame, TrackedFrame]],
    reading: Reading,
    progress: Progress,
) -> BatchResult:
    """Write a sequence's files into a folder that is claimed for it.

    Parameters
    ----------
    folder : ResultsFolder
    run : Run
    frames : iterable of (StoredFrame, TrackedFrame)
        What the machine saw in each, and its results. If they break off with a file error, those so far are kept.
    reading : Reading
    progress : Progress

    Returns
    -------
    BatchResult
    """
    (source,) = run.sources
    summary = TrackSummary(source)
    waiting: dict[Table, list[Row]] = {table: [] for table in _STREAMED_TABLES}
    with ExitStack() as files:
        writers = {table: files.enter_context(table_writer(folder.table(table), table.names)) for table in waiting}
        write_mask = files.enter_context(mask_writer(folder.mask(source.name)))
        store = files.enter_context(frame_writer(folder.tracks(source.name)))
        try:
            for stored, result in frames:
                store(stored)
                waiting[TRACKED_OOCYTES] += result.cell_rows()
                waiting[POLAR_BODIES] += result.body_rows()
                waiting[EVENTS] += map(asdict, result.events)
                for table, rows in waiting.items():
                    if len(rows) >= _ROWS_AT_ONCE:
                        writers[table](rows)
                        rows.clear()
                place = result.scored.place
                write_mask(result.cells.mask(place.shape, dtype=np.uint16), place.pixel_size, reading.pixel_aspect)
                summary.add(result)
        except FILE_ERRORS as error:
            reading.problem = str(error)
        for table, rows in waiting.items():
            writers[table](rows)

    summary.remark = reading.remark
    errors = pd.DataFrame([(source.name, reading.problem)] if reading.problem else [], columns=ERRORS.names)
    samples = pd.DataFrame([summary.row()], columns=TRACKED_SAMPLES.names)
    write_table(folder.table(ERRORS), errors)
    write_table(folder.table(TRACKED_SAMPLES), samples)
    write_report(folder, run, headlines(samples, TRACKED_SAMPLES), [summary.section(run.analysis.settings)], errors)
    unwritten = gather_tables(folder, [TRACKED_SAMPLES, *_STREAMED_TABLES, ERRORS], progress)
    return BatchResult(folder.path, samples, errors, unwritten=unwritten)
