"""The Review tab for sperm heads, with the keys that correct a head's tail, droplet, acrosome and viability."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import cv2
import numpy as np
from qtpy.QtCore import QTimer, Signal

from napari_gametes.core.cells import REJECTED, SCORED
from napari_gametes.core.columns import Row
from napari_gametes.core.errors import InputError
from napari_gametes.core.layers import Change
from napari_gametes.plugin.controls.dock import Dock
from napari_gametes.plugin.controls.layout import button, row, warning_text
from napari_gametes.plugin.controls.plot import Plot, histogram
from napari_gametes.plugin.review.browser import AS_FOUND
from napari_gametes.plugin.review.panel import ReviewPanel
from napari_gametes.plugin.review.thumbnails import Framing, Size
from napari_gametes.plugin.sperm.patterns import PatternImages
from napari_gametes.sperm.findings import VIABLE, describe_findings, next_finding_value
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.parts import names
from napari_gametes.sperm.settings import ENOUGH_HEADS
from napari_gametes.sperm.stills.layers import MAP_RANGE, TAILS
from napari_gametes.sperm.stills.review import analysis_of
from napari_gametes.study.stills.labelling import StillsReview, set_label
from napari_gametes.vision.arrays import Bytes, Floats
from napari_gametes.vision.geometry import angle_of, length_of
from napari_gametes.vision.palette import ORANGE, SKY

# The tip points right, and the head lies right of the middle, so that the midpiece shows.
_FRAMING = Framing(
    tile_size=(74, 46),
    tile_span=1.05,
    large_span=1.25,
    canvas_span=5,
    centre_at=0.62,
    directions=lambda heads: heads.directions,
)
_BY_DEVIATION = "By deviation"
_BY_UNCERTAINTY = "By uncertainty"
_BY_TAIL = "By tail"
_TAIL_ORDER = (names.NORMAL, "", names.ABSENT, names.BENT, names.COILED)  # in reverse display order
_HISTOGRAM_TOP = (1.6, 4.0)  # the minimum and maximum extent of the axis, in multiples of the threshold
_THRESHOLD_DECIMALS = 2
_MAX_NAMED_SAMPLES = 3
_SHORT_NAMES = {
    "tail bent": "bent",
    "tail coiled": "coil",
    "tail absent": "no tail",
    "proximal droplet": "prox",
    "distal droplet": "dist",
    "acrosome damaged": "acro",
}


def _whole_cell_points(heads: Heads, head: int) -> Floats:
    """Return the (points, 2) positions of a head's outline and its flagellum."""
    return np.vstack([heads.outlines[head], *(part.points for part in heads.parts_named(head, names.FLAGELLUM))])


def _long_axis_directions(heads: Heads) -> Floats:
    """Return the (heads,) directions from each cell's furthest point to its head."""
    directions = heads.directions.copy()
    for head, centre in enumerate(heads.centres):
        for part in heads.parts_named(head, names.FLAGELLUM):
            directions[head] = angle_of(centre - part.points[length_of(part.points - centre).argmax()])
    return directions


_WHOLE_CELLS = Framing(
    tile_size=(126, 64),
    tile_span=2,
    large_span=2.5,
    canvas_span=14,
    directions=_long_axis_directions,
    required_points=_whole_cell_points,
)


class SpermReviewPanel(ReviewPanel):
    """Adds a draggable threshold, the selected head beside the model's mean, and a warning about unreliable counts.

    Attributes
    ----------
    threshold_set : Signal
        Emitted with the threshold when a drag ends.
    teaching_requested : Signal
        Emitted when the user presses "Teach the finder…".
    """

    threshold_set = Signal(float)
    teaching_requested = Signal()

    def __init__(self, dock: Dock) -> None:
        super().__init__(dock, _FRAMING, [_BY_DEVIATION, _BY_UNCERTAINTY, _BY_TAIL], goal=ENOUGH_HEADS)
        self.histogram = Plot("Deviation", height=78)
        self.histogram.dragged.connect(self._drag_threshold)
        self.histogram.released.connect(self._end_threshold_drag)
        self._histogram_top = 1.0
        self.patterns = PatternImages("head", "model mean", "deviation", zoom=2)
        self.unreliable = warning_text()
        self.unreliable.show()
        self.teach_button = button("Teach the finder…", self.teaching_requested.emit)
        self._alert = row(self.unreliable, self.teach_button)
        self._alert.layout().setStretch(0, 1)
        self.add_action("r", "Reject", partial(self.label, REJECTED), "Leave this head out.")
        self._finding_actions = FindingActions(self, dock.viewer, _FRAMING)
        plots = row(self.histogram, self.patterns)
        plots.layout().setStretch(0, 1)
        self.lay_out([self._alert], [plots])

    def default_order(self, review: StillsReview) -> str:
        """Sort by deviation only with a model. A manual count would be biased if the unusual heads came first."""
        return AS_FOUND if review.analysis.model is None else _BY_DEVIATION

    def ranks(self, order: str) -> Floats:
        """Rank the heads by deviation, by the classifier's uncertainty, or by tail and then by droplet."""
        if order == _BY_TAIL:
            rows = self.review.results.stack.rows
            has_droplet = np.isin(rows[names.DROPLET], (names.PROXIMAL, names.DISTAL))
            return np.array([_TAIL_ORDER.index(tail) for tail in rows[names.TAIL]]) + has_droplet / 2
        return self.doubts() if order == _BY_UNCERTAINTY else self.review.results.stack.rows["deviation"]

    def describe_cell(self, cell: Row, briefly: bool) -> str:
        """Describe the head's deviation and defects. The full text adds the model's confidence and all findings."""
        words = describe_findings(cell, only_defects=briefly)
        has_deviation = cell["status"] == SCORED and np.isfinite(cell["deviation"])
        if briefly:
            short = [_SHORT_NAMES.get(word, word) for word in words]
            return " ".join([f"{cell['deviation']:.1f}", *short] if has_deviation else short)
        if has_deviation and np.isfinite(cell["confidence"]):
            words.insert(0, f"model: {cell['machine_class']} {cell['confidence']:.0%}")
        if has_deviation:
            words.insert(0, f"deviation {cell['deviation']:.1f}")
        return ", ".join(words)

    def annotate(self, pixels: Bytes | None, cell: Row, size: Size, span: float) -> Bytes | None:
        """Substitute the stored grey crop if the image is missing."""
        if pixels is not None:
            return pixels
        view = self.review.results.stack.frames[cell["plane"]].cells.views[cell["row"]]
        zoom = size[0] / view.shape[1]
        return cv2.resize(view, None, fx=zoom, fy=zoom)

    def describe_counts(self, summary: Row) -> str:
        """Describe how many heads were found, and why some were left out."""
        counts = f"{summary['found']} found, {summary['scored']} scored"
        if summary["under_200"]:
            counts += f" (under {ENOUGH_HEADS})"
        if not np.isnan(summary["atypical"]):
            counts += f", {summary['atypical']} atypical"
        if not summary["excluded"]:
            return f"{counts}."
        excluded = {status: summary[f"excluded_{status}"] for status in self.review.analysis.exclusions}
        reasons = ", ".join(f"{count} {status}" for status, count in excluded.items() if count)
        return f"{counts}. Left out: {reasons}."

    def advise(self, summary: Row) -> str:
        """Name the first thing that the sample lacks: a reliable count, enough heads, classes or a review."""
        if summary["unreliable"] or not summary["found"]:
            return "teach the finder on one field."
        if summary["under_200"]:
            return f"add fields with {ENOUGH_HEADS - summary['distinct_scored']} more heads."
        if not summary["classified"]:
            return "give heads a class with the number keys, or choose a model."
        return "save the results." if summary["reviewed"] else "check the doubtful heads, then save the results."

    def refresh(self, change: Change, summaries: Sequence[Row]) -> None:
        """Draw the histogram, and name the samples whose count is unreliable."""
        threshold = analysis_of(self.review).threshold
        if change != "dragging":
            self._finding_actions.refresh()
            highest = np.nanmax(self.review.results.stack.rows["deviation"], initial=0)
            self._histogram_top = float(np.clip(highest, *np.multiply(_HISTOGRAM_TOP, threshold)))
        self._draw_histogram(threshold)
        unreliable = [summary["sample"] for summary in summaries if summary["unreliable"]]
        empty = [summary["sample"] for summary in summaries if not summary["found"]]
        sentences = []
        if unreliable:
            sentences.append(f"Unreliable count: {_list_samples(unreliable)}.")
        if empty:
            sentences.append(f"No head found: {_list_samples(empty)}.")
        self.unreliable.setText(" ".join(sentences))
        self.unreliable.setToolTip("\n".join([*unreliable, *empty]))
        self._alert.setVisible(bool(sentences))

    def show_details(self) -> None:
        """Show the selected head's normalised pattern, the model's mean, and their difference."""
        self.patterns.clear()
        found = self.review.results.stack.find(self.gallery.current)
        if not found:
            return
        plane, head = found
        frame = self.review.results.stack.frames[plane]
        self.patterns.show("head", frame.cells.patterns[head])
        template = frame.scorer.template
        if template is not None:
            self.patterns.show("model mean", template.mean)
            (pattern,) = frame.scorer.compared_patterns(frame.cells[head : head + 1])
            limits = (0, MAP_RANGE * analysis_of(self.review).threshold)
            self.patterns.show("deviation", np.abs(template.z_scores(pattern)), limits, heat=True)

    def _draw_histogram(self, threshold: float) -> None:
        deviations = self.review.results.stack.rows["deviation"]
        model = analysis_of(self.review).model
        if model is not None and not model.uses_threshold:
            self.histogram.title.setText("Deviation; a learned model has no threshold")
            self.histogram.setToolTip("")
            self.histogram.draw([histogram(deviations, self._histogram_top, SKY)], (0, self._histogram_top))
            self.histogram.set_marker(None)
            return
        self.histogram.setToolTip("Drag the line to change the threshold.")
        passed = histogram(deviations[deviations < threshold], self._histogram_top, SKY)
        failed = histogram(deviations[deviations >= threshold], self._histogram_top, ORANGE)
        self.histogram.title.setText(f"Deviation; threshold {threshold:g}")
        self.histogram.draw([passed, failed], (0, self._histogram_top))
        self.histogram.set_marker(threshold)

    def _drag_threshold(self, value: float) -> None:
        threshold = max(10**-_THRESHOLD_DECIMALS, round(value, _THRESHOLD_DECIMALS))
        self.review.change_settings("dragging", threshold=threshold)

    def _end_threshold_drag(self) -> None:
        if self.histogram.marker is None:
            return
        self.review.change_settings("verdicts")
        self.threshold_set.emit(analysis_of(self.review).threshold)


def _list_samples(samples: list[str]) -> str:
    named = ", ".join(samples[:_MAX_NAMED_SAMPLES])
    others = len(samples) - _MAX_NAMED_SAMPLES
    return f"{named} and {others} more" if others > 0 else named


class FindingActions:
    """Adds the actions that correct a head's findings to a Review tab.

    Each button is visible only for results that it applies to. `head_framing` is the panel's initial framing.
    """

    def __init__(self, panel: ReviewPanel, viewer: Any, head_framing: Framing) -> None:
        self._panel = panel
        self._viewer = viewer
        self._head_framing = head_framing
        self._shows_whole_cells = False
        self._whole = panel.add_action("w", "Whole", self._toggle_whole, "Show whole cells, or heads alone.")
        self._whole.setCheckable(True)
        self._part_buttons = [
            self._whole,
            panel.add_action(
                "t",
                "Tail",
                partial(self._cycle_finding, names.TAIL),
                "Normal, bent, coiled or absent: press again for the next.",
            ),
            panel.add_action(
                "p",
                "Droplet",
                partial(self._cycle_finding, names.DROPLET),
                "None, proximal or distal: press again for the next.",
            ),
            panel.add_action(
                "a",
                "Acrosome",
                partial(self._cycle_finding, names.ACROSOME),
                "Intact or damaged: press again for the next.",
            ),
            panel.add_action(
                "e", "Redraw", self._redraw, "Click along a tail from its head, and double-click its tip."
            ),
        ]
        self._viable = panel.add_action(
            "v", "Live", partial(self._cycle_finding, VIABLE), "Live or dead: press again for the next."
        )

    def refresh(self) -> None:
        """Show the buttons that apply to the current results."""
        analysis = self._panel.review.analysis
        for part_button in self._part_buttons:
            part_button.setVisible(analysis.draws_parts)
        self._viable.setVisible(analysis.settings.stain != "none")

    def _cycle_finding(self, part: str) -> None:
        def set_next_value(review: StillsReview, cell_id: int) -> None:
            set_label(review, cell_id, next_finding_value(review.results.stack.cell(cell_id), part), part)

        key_button = self._viable if part == VIABLE else self._whole
        if not key_button.isHidden():
            self._panel.apply_to_selected(set_next_value, advance=False)

    def _toggle_whole(self) -> None:
        self._shows_whole_cells = not self._shows_whole_cells
        self._whole.setChecked(self._shows_whole_cells)
        self._panel.set_framing(_WHOLE_CELLS if self._shows_whole_cells else self._head_framing)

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
        tails.events.data.connect(self._on_path_added)

    def _on_path_added(self, event: Any) -> None:
        if event.action == "added":
            event.source.events.data.disconnect(self._on_path_added)
            # Napari is still finishing the path.
            QTimer.singleShot(0, partial(self._end_redraw, event.source))

    def _end_redraw(self, tails: Any) -> None:
        tails.mode = "pan_zoom"
        if self._panel.sync:
            self._panel.sync.collect_edits()
