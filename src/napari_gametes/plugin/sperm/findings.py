"""The keys and buttons by which a person corrects a head's tail, droplet and viability, and redraws its tail."""

from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import QTimer

from napari_gametes.core.errors import InputError
from napari_gametes.plugin.review.panel import ReviewPanel
from napari_gametes.plugin.review.thumbnails import Framing
from napari_gametes.sperm.findings import VIABLE, next_finding_value
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.parts import names
from napari_gametes.sperm.stills.layers import TAILS
from napari_gametes.study.stills.labelling import StillsReview, set_label
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import angle_of, length_of


def _whole_cell(heads: Heads, row: int) -> Floats:
    """Return the (points, 2) positions of a head's outline and its flagellum."""
    return np.vstack([heads.outlines[row], *(part.points for part in heads.parts_named(row, names.FLAGELLUM))])


def _lengthwise(heads: Heads) -> Floats:
    """Return the (heads,) directions from each cell's furthest point to its head."""
    directions = heads.directions.copy()
    for row, centre in enumerate(heads.centres):
        for part in heads.parts_named(row, names.FLAGELLUM):
            directions[row] = angle_of(centre - part.points[length_of(part.points - centre).argmax()])
    return directions


_WHOLE_CELLS = Framing(
    tile_size=(126, 64), tile_span=2, large_span=2.5, canvas_span=14, directions=_lengthwise, held_points=_whole_cell
)


class FindingKeys:
    """Adds the actions that correct a head's tail, droplet and viability to a Review tab.

    Each button is visible only for results that it applies to. `head_framing` is the panel's initial framing.
    """

    def __init__(self, panel: ReviewPanel, viewer: Any, heads_alone: Framing) -> None:
        self._panel = panel
        self._viewer = viewer
        self._heads_alone = heads_alone
        self._shows_whole_cells = False
        self._whole = panel.add_action("w", "Whole", self._toggle_whole, "Show whole cells, or heads alone.")
        self._whole.setCheckable(True)
        self._of_parts = [
            self._whole,
            panel.add_action("t", "Tail", partial(self._step, names.TAIL), "Normal, bent, coiled or absent, in turn."),
            panel.add_action("p", "Droplet", partial(self._step, names.DROPLET), "None, proximal or distal, in turn."),
            panel.add_action(
                "e", "Redraw", self._redraw, "Click along a tail from its head, and double-click its tip."
            ),
        ]
        self._viable = panel.add_action("v", "Live", partial(self._step, VIABLE), "Live or dead, in turn.")

    def refresh(self) -> None:
        """Show the buttons that apply to the current results."""
        analysis = self._panel.review.analysis
        for button in self._of_parts:
            button.setVisible(analysis.draws_parts)
        self._viable.setVisible(analysis.settings.stain != "none")

    def _step(self, part: str) -> None:
        def say_next(review: StillsReview, cell_id: int) -> None:
            set_label(review, cell_id, next_finding_value(review.results.stack.cell(cell_id), part), part)

        button = self._viable if part == VIABLE else self._whole
        if not button.isHidden():
            self._panel.judge(say_next, go_on=False)

    def _toggle_whole(self) -> None:
        self._shows_whole_cells = not self._shows_whole_cells
        self._whole.setChecked(self._shows_whole_cells)
        self._panel.frame_by(_WHOLE_CELLS if self._shows_whole_cells else self._heads_alone)

    def _redraw(self) -> None:
        """Activate napari's path tool in the tails layer, until one path has been drawn."""
        sync = self._panel.sync
        if sync is None or self._whole.isHidden():
            return
        tails = sync.layers.get(TAILS)
        if tails is None:
            raise InputError("The layer of tails was removed. Press Analyse to get it back.")
        tails.visible = True
        self._viewer.layers.selection.active = tails
        tails.mode = "add_polyline"
        tails.events.data.connect(self._end_with_the_path)

    def _end_with_the_path(self, event: Any) -> None:
        if event.action == "added":
            event.source.events.data.disconnect(self._end_with_the_path)
            # Napari is still finishing the path.
            QTimer.singleShot(0, partial(self._put_the_tool_down, event.source))

    def _put_the_tool_down(self, tails: Any) -> None:
        tails.mode = "pan_zoom"
        if self._panel.sync:
            self._panel.sync.collect_edits()
