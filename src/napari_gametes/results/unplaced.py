"""Corrections whose cell the present segmentation does not have. They are kept, and apply again if it comes back."""

from collections.abc import Sequence

from napari_gametes.core.cells import Cells
from napari_gametes.core.corrections import Correction
from napari_gametes.oocyte.oocytes import Oocytes
from napari_gametes.oocyte.tables import owner_of
from napari_gametes.results.record import FileCorrections


def unplaced(frames: Sequence[Cells], corrections: FileCorrections) -> list[Correction]:
    def has_cell(correction: Correction) -> bool:
        if correction.frame >= len(frames):
            return False
        cells = frames[correction.frame]
        if isinstance(cells, Oocytes) and correction.kind == "body":
            return owner_of(cells, correction.y, correction.x) is not None
        return cells.row_at(correction.y, correction.x) is not None

    return [
        each
        for frame in corrections.values()
        for each in frame
        if each.kind in ("label", "body") and each.value and not has_cell(each)
    ]
