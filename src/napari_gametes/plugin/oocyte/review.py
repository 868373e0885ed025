"""The Review tab for oocytes."""

from functools import partial
from typing import Any

import cv2
import numpy as np
import pandas as pd

from napari_gametes.core.cells import REJECTED
from napari_gametes.core.columns import Row
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.oocyte.bodies import NO_POLAR_BODY, near_miss, polar_bodies
from napari_gametes.oocyte.oocytes import UNSCORED_STATUSES
from napari_gametes.oocyte.paper import CURVATURE, RING
from napari_gametes.oocyte.stills.review import accept, next_status
from napari_gametes.plugin.controls.dock import Dock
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


class OocyteReviewPanel(ReviewPanel):
    """Adds the actions for reviewing polar bodies."""

    def __init__(self, dock: Dock) -> None:
        super().__init__(dock, _FRAMING, [_BY_UNCERTAINTY])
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
        self.lay_out()

    def default_order(self, review: StillsReview) -> str:
        """Start with the most uncertain polar body."""
        return _BY_UNCERTAINTY

    def ranks(self, order: str) -> Floats:
        """Rank the cells by how close their score is to the minimum score."""
        return self.doubts()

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
            frame = self.review.results.stack.frames[cell["plane"]]
            if candidate := near_miss(frame, cell["row"]):
                score += f" for the best candidate, at {candidate.clock(frame.cells, cell['row']):.1f} o'clock"
            return "none seen" if briefly else f"{NO_POLAR_BODY}{score}"
        if briefly:
            return f"body at {round(cell['clock']) or 12}"
        elsewhere = "" if cell["polar_body_frame"] == cell["frame"] else f" in frame {cell['polar_body_frame']:.0f}"
        search = _FOUND_BY.get(cell["found_by"], "")
        return f"polar body at {cell['clock']:.1f} o'clock{elsewhere}{score}{search}"

    def annotate(self, pixels: Bytes | None, cell: Row, size: Size, span: float) -> Bytes | None:
        """Draw the boxes of the cell's polar bodies, or else of its best candidate."""
        if pixels is None:
            return None
        drawn = pixels.copy()
        frame = self.review.results.stack.frames[cell["plane"]]
        boxes = [(body, palette.POLAR_BODY) for body in polar_bodies(frame)[cell["row"]]]
        if candidate := near_miss(frame, cell["row"]):
            boxes.append((candidate, palette.CANDIDATE))
        for body, colour in boxes:
            box = self.thumbnails.to_crop_coordinates(box_outline(*body.box), cell["plane"], cell["row"], size, span)
            cv2.polylines(drawn, [np.rint(box[:, ::-1]).astype(np.int32)], True, palette.rgb(colour))
        return drawn

    def describe_counts(self, summary: Row) -> str:
        """Describe a sample's counts, with each cell counted once."""
        visible = summary["polar_body_visible"]
        without = summary["distinct_scored"] - visible
        excluded = {status: summary[f"excluded_{status}"] for status in self.review.analysis.exclusions}
        reasons = ", ".join(f"{count} {status}" for status, count in excluded.items() if count)
        not_scored = f"{summary['excluded']} not scored" + (f" ({reasons})" if reasons else "")
        return f"{visible} with a polar body, {without} with {NO_POLAR_BODY}, {not_scored}."

    def advise(self, summary: Row) -> str:
        """Count the verdicts that remain to be checked."""
        rows = self.review.results.stack.rows
        is_open = (
            (rows["sample"] == summary["sample"]) & pd.notna(rows["polar_body"]) & pd.isna(rows["reviewed_polar_body"])
        )
        if not summary["found"]:
            return "see on the Steps tab why no cell is found, or draw its contour."
        return (
            f"check {is_open.sum()} verdicts: A accepts one, R says none seen."
            if is_open.any()
            else "save the results."
        )

    def are_details_reviewed(self, frame: ScoredFrame[Any], row: int) -> bool:
        """Return whether the polar body or the status was checked. A class says nothing of either."""
        return bool(frame.reviewed[row] or frame.rows["reviewed_polar_body"][row] is not None)
