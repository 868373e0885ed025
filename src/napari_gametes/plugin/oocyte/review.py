"""The Review tab for oocytes."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from napari_gametes.core.cells import REJECTED
from napari_gametes.core.layers import Change
from napari_gametes.oocyte.bodies import NO_POLAR_BODY
from napari_gametes.oocyte.report import portrait
from napari_gametes.oocyte.review import accept, cosines
from napari_gametes.plugin.controls.dock import Dock
from napari_gametes.plugin.controls.gallery import Tile
from napari_gametes.plugin.controls.layout import button, fill_page, row, text
from napari_gametes.plugin.controls.plot import Plot, Series
from napari_gametes.plugin.review_panel import ReviewPanel
from napari_gametes.vision import palette
from napari_gametes.vision.arrays import Bytes

_TILE_SIDE = 104
_PICTURES_KEPT = 256
_NOTES_SHOWN = 2
_UNDECIDED = 0.5  # the most doubtful score
_HINT = (
    "N goes to the next cell. "
    "Move, draw or delete boxes in the polar bodies layer, and edit outlines in the contour layer."
)


class OocyteReviewPanel(ReviewPanel):
    """The counts, the gallery, and the cosine along the selected cell's outline."""

    def __init__(self, dock: Dock) -> None:
        super().__init__(dock, (_TILE_SIDE, _TILE_SIDE))
        self.cosine = Plot("Cosine along the outline, from 3 o'clock", height=116, horizontal_marker=True)
        self.cosine.setToolTip("Drag the line to change the cosine threshold.")
        self._picture = lru_cache(_PICTURES_KEPT)(self._draw)
        buttons = row(
            self._action(
                "a", "Accept", partial(self.judge, accept), "Its polar bodies, or that none is visible, are right."
            ),
            self._action("r", "Reject", partial(self.label, NO_POLAR_BODY), "No polar body is visible."),
            self._action("x", "No oocyte", partial(self.label, REJECTED), "Leave this object out."),
            self._action("u", "Undo", self.undo),
        )
        fill_page(
            self, self.summary, self.warnings, self.gallery, buttons, text(_HINT), self.cosine, growing=self.gallery
        )

    def tile(self, cell_id: int) -> Tile:
        """Show a cell with its polar bodies, over their hour or why it was not judged."""
        cell = self.review.stack.cell(cell_id)
        if cell["polar_body"] is None:
            caption, colour = cell["status"], palette.EXCLUDED
        elif cell["polar_body"]:
            caption, colour = f"{cell['clock']:.1f} o'clock", palette.POLAR_BODY
        else:
            caption, colour = "none visible", palette.MEMBRANE
        if cell["reviewed_polar_body"] is not None:
            caption += " ✓"
        return Tile(self._picture(cell["plane"], cell["row"]), caption, colour)

    def refresh(self, change: Change) -> None:
        """Follow a change of the review."""
        rows = self.review.stack.rows
        if change == "shapes":
            certainty = np.nan_to_num(np.abs(rows["score"] - _UNDECIDED), nan=1)
            self.gallery.set_ids(rows["id"][np.argsort(certainty, kind="stable")].tolist())
        if change != "dragging":
            self._picture.cache_clear()
            self.summary.setText(self._in_words())
            self.gallery.viewport().update()
        self.show_selected()

    def _in_words(self) -> str:
        """Count each cell once, over all samples, and add what their notes say."""
        summaries = self.review.summaries()
        visible = sum(summary["polar_body_visible"] for summary in summaries)
        without = sum(summary["distinct_scored"] for summary in summaries) - visible
        not_judged = sum(summary["excluded"] for summary in summaries)
        notes = list(dict.fromkeys(summary["note"] for summary in summaries if summary["note"]))
        counts = f"Oocytes: {visible} with a polar body, {without} with {NO_POLAR_BODY}, {not_judged} not judged."
        return " ".join([counts, *notes[:_NOTES_SHOWN]])

    def show_selected(self) -> None:
        """Plot the cosine along the selected cell's outline."""
        values = cosines(self.review, self.gallery.current)
        self.cosine.draw(
            [Series(np.linspace(0, 360, len(values)), np.maximum(values, 0), palette.SKY)], (0, 360), (0, 1)
        )
        self.cosine.set_marker(max(0, self.review.stack.shown_settings.cosine_threshold))

    def _action(self, key: str, title: str, action: Callable[[], object], tip: str = "") -> object:
        """Bind a key, and make the button that does the same."""
        self.gallery.keys[key] = action
        return button(f"{title} ({key.upper()})", action, tip)

    def _draw(self, plane: int, cell: int) -> Bytes:
        read_picture = partial(self.review.images.read_if_there, plane)
        pixels = portrait(self.review.stack.frames[plane], cell, read_picture, _TILE_SIDE)
        return np.zeros((_TILE_SIDE, _TILE_SIDE), np.uint8) if pixels is None else pixels
