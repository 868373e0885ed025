"""The Review tab for oocytes."""

from functools import partial

import cv2
import numpy as np

from napari_gametes.core.cells import REJECTED
from napari_gametes.core.columns import Row
from napari_gametes.oocyte.bodies import NO_POLAR_BODY, polar_bodies
from napari_gametes.oocyte.oocytes import UNSCORED_STATUSES
from napari_gametes.oocyte.paper import CURVATURE, RING
from napari_gametes.oocyte.stills.review import accept, cosines, next_status
from napari_gametes.plugin.controls.dock import Dock
from napari_gametes.plugin.controls.plot import Plot, Series
from napari_gametes.plugin.review.panel import ReviewPanel
from napari_gametes.plugin.review.thumbnails import Framing, Size
from napari_gametes.study.stills.labelling import StillsReview
from napari_gametes.vision import palette
from napari_gametes.vision.arrays import Bytes, Floats
from napari_gametes.vision.drawing import box_outline

# Includes most or all of the zona.
_FRAMING = Framing(tile_size=(74, 54), tile_span=1.3, large_span=1.45, canvas_span=1.8)
_BY_UNCERTAINTY = "By uncertainty"
_FOUND_BY = {CURVATURE: ", found by the cosine rule", RING: ", found by the search all round"}
_UNDECIDED_SCORE = 0.5  # the score of greatest uncertainty


class OocyteReviewPanel(ReviewPanel):
    """Adds the actions for reviewing polar bodies, and a plot of the cosine along the selected cell's outline."""

    def __init__(self, dock: Dock) -> None:
        super().__init__(dock, _FRAMING, [_BY_UNCERTAINTY])
        self.cosine = Plot("Cosine", height=78, horizontal_marker=True)
        self.cosine.setToolTip("Drag the line to change the cosine threshold.")
        self.add_action(
            "a",
            "Accept",
            partial(self.apply_to_selected, accept),
            "Confirm the detected polar bodies, or that none is visible.",
        )
        self.add_action(
            "r", "None seen", partial(self.label, NO_POLAR_BODY), "The cell is intact, and shows no polar body."
        )
        self.add_action(
            "c",
            "Not whole",
            partial(self.apply_to_selected, next_status, advance=False),
            "Cleaved, fragmented, in cumulus or a blastocyst: press again for the next. No polar body is scored.",
        )
        self.add_action("x", "Leave out", partial(self.label, REJECTED), "The object is not an oocyte.")
        self.lay_out(self.cosine)

    def default_order(self, review: StillsReview) -> str:
        """Start with the most uncertain polar body."""
        return _BY_UNCERTAINTY

    def ranks(self, order: str) -> Floats:
        """Rank the cells by how close their score is to 0.5."""
        return -np.abs(self.review.results.stack.rows["score"] - _UNDECIDED_SCORE)

    def describe_cell(self, cell: Row, briefly: bool) -> str:
        """Describe the clock position of the cell's polar body, or the reason why the cell was not scored."""
        if cell["status"] in UNSCORED_STATUSES:
            if briefly:
                # Without a class, the tile's title shows the status.
                return str(cell["status"]) if cell["class"] else ""
            return "counted, but polar body not scored"
        if cell["polar_body"] is None:
            return ""
        score = "" if np.isnan(cell["score"]) else f", score {cell['score']:.2f}"
        if not cell["polar_body"]:
            return "none seen" if briefly else f"{NO_POLAR_BODY}{score}"
        if briefly:
            return f"body at {round(cell['clock']) or 12}"
        elsewhere = "" if cell["polar_body_frame"] == cell["frame"] else f" in frame {cell['polar_body_frame']:.0f}"
        search = _FOUND_BY.get(cell["found_by"], "")
        return f"polar body at {cell['clock']:.1f} o'clock{elsewhere}{score}{search}"

    def annotate(self, pixels: Bytes | None, cell: Row, size: Size, span: float) -> Bytes | None:
        """Draw the boxes of the cell's polar bodies."""
        if pixels is None:
            return None
        drawn = pixels.copy()
        for body in polar_bodies(self.review.results.stack.frames[cell["plane"]])[cell["row"]]:
            box = self.thumbnails.to_crop_coordinates(box_outline(*body.box), cell["plane"], cell["row"], size, span)
            cv2.polylines(drawn, [np.rint(box[:, ::-1]).astype(np.int32)], True, palette.rgb(palette.POLAR_BODY))
        return drawn

    def describe_counts(self, summary: Row) -> str:
        """Describe a sample's counts, with each cell counted once."""
        visible = summary["polar_body_visible"]
        without = summary["distinct_scored"] - visible
        excluded = {status: summary[f"excluded_{status}"] for status in self.review.analysis.exclusions}
        reasons = ", ".join(f"{count} {status}" for status, count in excluded.items() if count)
        not_scored = f"{summary['excluded']} not scored" + (f" ({reasons})" if reasons else "")
        return f"{visible} with a polar body, {without} with {NO_POLAR_BODY}, {not_scored}."

    def show_details(self) -> None:
        """Plot the cosine along the selected cell's outline."""
        values = cosines(self.review, self.gallery.current)
        self.cosine.draw(
            [Series(np.linspace(0, 360, len(values)), np.maximum(values, 0), palette.SKY)], (0, 360), (0, 1)
        )
        threshold = self.review.results.stack.shown_settings.cosine_threshold
        self.cosine.title.setText(f"Cosine along the outline, from 3 o'clock; threshold {threshold:.3g}")
        self.cosine.set_marker(max(0, threshold))
