"""The Review tab for oocytes."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
from qtpy.QtCore import Signal

from napari_gametes.core.corrections import NO_POLAR_BODY, REJECTED
from napari_gametes.core.errors import InputError
from napari_gametes.plugin.controls.gallery import Tile
from napari_gametes.plugin.controls.layout import Dock, button, row, text
from napari_gametes.plugin.controls.plot import Plot, Series
from napari_gametes.plugin.review_panel import ReviewPanel
from napari_gametes.vision import palette
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.drawing import Overlay, corners

_SIDE = 104


class OocyteReviewPanel(ReviewPanel):
    changed = Signal()

    def __init__(self, dock: Dock) -> None:
        super().__init__(dock, (_SIDE, _SIDE))
        self.cosine = Plot("Cosine along the outline, from 3 o'clock", 110, level=True)
        self.cosine.setToolTip("Drag the line to change the cosine threshold.")
        self._picture = lru_cache(256)(self._draw)
        actions: dict[str, tuple[str, Callable[[], object], str]] = {
            "a": (
                "Accept (A)",
                lambda: self.judge(self.review.accept),
                "The cell's polar bodies, or that none is visible, are right.",
            ),
            "r": ("Reject (R)", partial(self.label, NO_POLAR_BODY), "No polar body is visible."),
            "x": ("No oocyte (X)", partial(self.label, REJECTED), "Leave this object out."),
            "u": ("Undo (U)", self.undo, ""),
        }
        self.gallery.keys |= {key: action for key, (_, action, _) in actions.items()}
        hint = text(
            "N goes to the next cell. "
            "Move, draw or delete boxes in the polar bodies layer, and edit outlines in the contour layer."
        )
        for part in (
            self.summary,
            self.gallery,
            row(*(button(*action) for action in actions.values())),
            hint,
            self.cosine,
        ):
            self.layout().addWidget(part, int(part is self.gallery))

    def label(self, value: str) -> None:
        self.judge(lambda cell: self.review.set_label(cell, value))

    def tile(self, cell_id: int) -> Tile:
        cell = self._rows[cell_id]
        caption, colour = cell["status"], palette.EXCLUDED
        if cell["polar_body"] is not None:
            caption, colour = (
                (f"{cell['clock']:.1f} o'clock", palette.POLAR_BODY)
                if cell["polar_body"]
                else ("none visible", palette.MEMBRANE)
            )
        return (
            self._picture(cell["plane"], cell["row"]),
            caption + " ✓" * (cell["reviewed_polar_body"] is not None),
            colour,
        )

    def refresh(self, change: str) -> None:
        if change != "threshold":
            self._rows = {cell["id"]: cell for cell in self.review.rows}
            self._picture.cache_clear()
            if change == "shapes":  # the most doubtful first
                doubt = {cell: np.nan_to_num(abs(values["score"] - 0.5), nan=1) for cell, values in self._rows.items()}
                self.gallery.set_ids(sorted(doubt, key=doubt.__getitem__))
            answers = [cell["polar_body"] for cell in self._rows.values()]
            counts = (
                f"{answers.count(True)} with a polar body, {answers.count(False)} with {NO_POLAR_BODY}, "
                f"{answers.count(None)} not judged."
            )
            self.summary.setText(f"Oocytes: {counts}{self.unplaced_note()}")
            self.gallery.viewport().update()
            self.changed.emit()
        self.show_selected()

    def show_selected(self) -> None:
        found = self.review.find(self.gallery.current)
        cosines = self.review.cosines(*found) if found else np.zeros(0)
        self.cosine.draw([Series(np.linspace(0, 360, len(cosines)), cosines, palette.SKY)], (0, 360), (0, 1))
        self.cosine.set_marker(max(0, self.review.shown_threshold))

    def _draw(self, plane: int, row: int) -> Array:
        cells = self.review.cells[plane]
        reach = 0.8 * np.ptp(cells.outlines[row], axis=0).max()
        try:
            overlay = Overlay(
                self.review.images.read(plane), _SIDE, np.r_[cells.centres[row] - reach, cells.centres[row] + reach]
            )
        except InputError:
            return np.zeros((_SIDE, _SIDE), np.uint8)
        for body in self.review.bodies[plane][row]:
            if body.reviewed != REJECTED:
                overlay.line(corners(*body.box), palette.POLAR_BODY)
        return overlay.pixels
