"""Open the oocyte tracks of earlier releases. Release 0.1.0 kept only masks and tables, and 0.2.0 no summary."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from napari_gametes.core.columns import Row, Table
from napari_gametes.core.errors import InputError, ResultsError
from napari_gametes.core.labels import trace_outlines
from napari_gametes.io.images import open_frames
from napari_gametes.io.read_table import read_table
from napari_gametes.oocyte.segment.membrane import VERTICES
from napari_gametes.oocyte.stills.columns import POLAR_BODIES
from napari_gametes.oocyte.stills.layers import VERTEX_STEP
from napari_gametes.oocyte.tracking.frame import EVENTS, TRACKED_OOCYTES
from napari_gametes.oocyte.tracking.record import SequenceRecord, StoredFrames, sequence_metadata
from napari_gametes.oocyte.tracking.tracks import Tracks
from napari_gametes.study.frame_metadata import FrameMetadata, provisional_hash
from napari_gametes.study.results.folder import ResultsFolder
from napari_gametes.study.results.run import Origin

_ONLY_TABLES = "These results are from release 0.1.0, which kept too little to correct them. Press Track first."


def record_from_tables(folder: ResultsFolder, file: str) -> SequenceRecord | None:
    """Read release 0.1.0's tracks as a read-only record. Return None for any other release."""
    run = folder.stored_run()
    if run.origin.release != "0.1.0" or not folder.mask(file).exists():
        return None
    with open_frames(folder.mask(file), stack="frames") as masks:
        outlines = [trace_outlines(mask, VERTICES // VERTEX_STEP)[1].astype(np.float32) for mask in masks]
        height, width = masks.shape[:2]
        first = FrameMetadata("", (height, width), 0, masks.pixel_size)

    def by_frame(table: Table, column: str) -> list[list[Row]]:
        rows: list[list[Row]] = [[] for _ in outlines]
        for row in _stored_rows(folder, table):
            rows[int(row[column])].append(row)
        return rows

    frames = list(range(len(outlines)))
    cells = by_frame(TRACKED_OOCYTES, "frame")
    bodies = by_frame(POLAR_BODIES, "frame")
    events = by_frame(EVENTS, "confirmed_frame")
    return SequenceRecord(
        tracks=Tracks(first.shape, frames, outlines, cells, bodies, events, [[] for _ in frames]),
        metadata=sequence_metadata(first, (provisional_hash(file, frame) for frame in frames)),
        origin=run.origin,
        problem=folder.read_errors().get(file, ""),
        read_only_reason=_ONLY_TABLES,
    )


def record_without_summary(folder: ResultsFolder, file: str, path: Path) -> SequenceRecord:
    """Read release 0.2.0's tracks, and reconstruct their summary from run.json, errors.csv and the video."""
    notes = [frame.notes for frame in StoredFrames(path)]
    if not notes:
        raise ResultsError(f"{folder.path} holds no tracked frame. {folder.read_errors().get(file, '')}")
    first = FrameMetadata("", notes[0].shape, 0, notes[0].pixel_size)
    record = SequenceRecord(frames=StoredFrames(path), metadata=[], origin=Origin("0.2.0", {}, ""))
    run = folder.stored_run()
    if run.origin.release == record.origin.release:  # otherwise a newer run is replacing these tracks
        record.origin = run.origin
        record.stamp = run.stamps[0]
        record.problem = folder.read_errors().get(file, "")
        stack, channel = run.settings.get("stack", "auto"), run.settings.get("channel")
        with suppress(InputError), open_frames(run.sources[0].path, stack, channel) as frames:
            remark = frames.picture(0).remark
            first = FrameMetadata(
                "", first.shape, 0, frames.pixel_size, remark=remark, pixel_aspect=frames.pixel_aspect
            )
    record.metadata = sequence_metadata(first, (each.identity for each in notes))
    return record


def _stored_rows(folder: ResultsFolder, table: Table) -> list[Row]:
    """Read a table and convert its columns to their declared kinds, even if a spreadsheet has resaved it."""
    stored = read_table(folder.table(table), ["frame", "label"])
    for column in table.columns:
        if column.name not in stored or column.kind == "text":
            continue
        if column.kind == "flag":
            stored[column.name] = stored[column.name].str.lower() == "true"
        else:
            stored[column.name] = pd.to_numeric(stored[column.name].str.replace(",", "."), errors="coerce")
    return stored.dropna(subset="frame").astype({"frame": int, "label": int}).to_dict("records")
