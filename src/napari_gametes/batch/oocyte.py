"""The second pass of an oocyte batch: write oocytes.csv, polar_bodies.csv and samples.csv."""

from collections.abc import Sequence
from itertools import islice

import pandas as pd

from napari_gametes.batch.extract import Job, by_sample
from napari_gametes.batch.workers import Workers
from napari_gametes.core.corrections import Correction
from napari_gametes.core.progress import Progress
from napari_gametes.io.tables import table_writer, write_table
from napari_gametes.oocyte.analysis import PLACE
from napari_gametes.oocyte.oocytes import Oocytes
from napari_gametes.oocyte.summary import summarize
from napari_gametes.oocyte.tables import BODY_COLUMNS, CELL_COLUMNS, Row, tabulate
from napari_gametes.report.oocyte import oocyte_section
from napari_gametes.report.page import MAX_SECTIONS, Section
from napari_gametes.results.folder import ResultsFolder
from napari_gametes.results.pipeline import OocytePipeline
from napari_gametes.results.record import Record
from napari_gametes.results.unplaced import unplaced


def write_oocyte_tables(
    folder: ResultsFolder, pipeline: OocytePipeline, jobs: list[Job], workers: Workers, progress: Progress
) -> tuple[pd.DataFrame, list[Section], list[Correction]]:
    """Returns the samples' summary, their sections of the report, and the corrections that found no cell."""
    samples = by_sample(jobs)
    chunks = [workers.chunks(files, 64) for files in samples.values()]
    tabulated = workers.map(
        _tabulate, ((folder, pipeline.settings.min_score, chunk) for parts in chunks for chunk in parts)
    )
    rows, lost, done = [], [], 0
    sections: list[Section] = []
    with (
        table_writer(folder.table("oocytes"), PLACE + CELL_COLUMNS) as write_cells,
        table_writer(folder.table("polar_bodies"), PLACE + BODY_COLUMNS) as write_bodies,
    ):
        for (sample, files), parts in zip(samples.items(), chunks, strict=True):
            tables, is_video = [], False
            for chunk, (cells, bodies, strays, has_video) in zip(parts, islice(tabulated, len(parts)), strict=True):
                tables.append(write_cells(cells))
                write_bodies(bodies)
                lost += strays
                is_video |= has_video
                done += len(chunk)
                progress(done, len(jobs), "Writing tables")
            table = pd.concat(tables).infer_objects()
            rows.append(summarize(sample, table, is_video))
            if len(sections) < MAX_SECTIONS:
                sections.append(oocyte_section(sample, table, folder, pipeline, files))
    summary = pd.DataFrame(rows or [summarize("", pd.DataFrame(columns=CELL_COLUMNS), False)])[: len(rows)]
    write_table(folder.table("samples"), summary)
    return summary, sections, lost


def _tabulate(
    folder: ResultsFolder, min_score: float, jobs: Sequence[Job]
) -> tuple[list[Row], list[Row], list[Correction], bool]:
    cell_rows, body_rows, lost, has_video = [], [], [], False
    for source, corrections in jobs:
        record = Record.read(folder.record(source.name), Oocytes)
        frames = record.standing(corrections)
        for frame, cells in enumerate(frames):
            place = {"sample": source.sample, "file": source.name, "frame": frame}
            rows = tabulate(cells, min_score, record.pixel_size, corrections.get(frame, ()))
            cell_rows += [place | row for row in rows[0]]
            body_rows += [place | row for row in rows[1]]
        lost += unplaced(frames, corrections)
        has_video |= record.is_video
    return cell_rows, body_rows, lost, has_video
