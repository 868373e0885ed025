"""The QC images of stills."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numpy as np

from napari_gametes.core.cells import DEBRIS
from napari_gametes.core.columns import split_rows
from napari_gametes.core.stack import ResultStack
from napari_gametes.study.images import ImageSet
from napari_gametes.study.qc import FIELD_SIDE, TILE_SIDE, QcCell, QcField, or_black
from napari_gametes.study.report.images import cell_overlay, label_position
from napari_gametes.vision.drawing import Overlay


def qc_fields(stack: ResultStack[Any], images: ImageSet) -> Iterator[QcField]:
    """Draw each plane, with every cell's label, verdict and score beside it."""
    style = stack.analysis.report
    for plane, frame in enumerate(stack.frames):
        if images.sources[images.planes[plane][0]].name in images.errors and not len(frame.cells):
            continue
        read = cache(lambda own, shape=frame.place.shape: or_black(images.try_read(own), shape))
        image, remark = read(plane)
        overlay = Overlay(image, FIELD_SIDE, in_colour=True)
        rows = np.flatnonzero(np.isfinite(frame.rows["y"])).tolist()
        style.draw(overlay, frame, rows)

        def draw_tile(row: int, plane: int = plane, read: Any = read) -> Overlay:
            return cell_overlay(stack.frames[plane], row, read(stack.plane_to_show(plane, row))[0], TILE_SIDE)[0]

        cells = []
        table, doubts = split_rows(frame.rows), style.doubts(frame.rows, frame.analysis)
        for row in rows:
            label, caption = table[row]["label"], style.caption(table[row])
            if table[row]["status"] != DEBRIS:  # it can outnumber the cells
                overlay.label(label_position(frame.cells.outlines[row]), f"{label} {caption}")
                cells.append(QcCell(doubts[row], [caption, f"cell {label}"], partial(draw_tile, row)))
        overlay.scale_bar(frame.place.pixel_size)
        overlay.footer(images.name_of(plane) + remark)
        yield QcField(images.name_of(plane), overlay.pixels, cells)
