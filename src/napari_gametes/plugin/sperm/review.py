"""The Review tab for sperm heads."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QComboBox, QLineEdit

from napari_gametes.core.cells import REJECTED
from napari_gametes.core.columns import Row
from napari_gametes.core.layers import Change
from napari_gametes.core.tally import Share
from napari_gametes.plugin.controls.dock import Dock
from napari_gametes.plugin.controls.gallery import Tile
from napari_gametes.plugin.controls.layout import button, fill_page, row, text
from napari_gametes.plugin.controls.plot import Plot, histogram
from napari_gametes.plugin.review_panel import ReviewPanel
from napari_gametes.plugin.sperm.pictures import HeadPictures
from napari_gametes.sperm.analysis import SpermAnalysis
from napari_gametes.sperm.layers import MAP_RANGE, caption
from napari_gametes.sperm.review import analysis_of, doubt, offered_classes
from napari_gametes.study.summary import share_in_words
from napari_gametes.vision.palette import ORANGE, SKY

_TILE_SIZE = (76, 47)  # the upright view, a fifth larger
_SAMPLES_SHOWN = 3
_CLASS_KEYS = 9
_BY_DEVIATION = "By deviation"
_BY_DOUBT = "By doubt"
_HISTOGRAM_TOP = (1.6, 4.0)  # thresholds: the least and the most that the axis spans
_THRESHOLD_DECIMALS = 2


class SpermReviewPanel(ReviewPanel):
    """The counts, the threshold to drag, the gallery, and the selected head beside the model.

    Attributes
    ----------
    threshold_set : Signal
        Emitted with the threshold when a drag ends.
    """

    threshold_set = Signal(float)

    def __init__(self, dock: Dock) -> None:
        super().__init__(dock, _TILE_SIZE)
        self.classes: list[str] = []
        self.order = QComboBox()
        self.order.addItems([_BY_DEVIATION, _BY_DOUBT])
        self.order.currentIndexChanged.connect(lambda: self.refresh("shapes"))
        self.new_class = QLineEdit(placeholderText="Add a class")
        self.new_class.returnPressed.connect(self._add_class)
        self.histogram = Plot("Deviation", height=92)
        self.histogram.dragged.connect(self._drag_threshold)
        self.histogram.released.connect(self._settle_threshold)
        self.pictures = HeadPictures("head", "model mean", "deviation")
        self.gallery.keys |= {"r": partial(self.label, REJECTED), "0": partial(self.label, "")}
        self._legend = text()
        self._histogram_top = 1.0
        controls = row(self.order, self.new_class, button("Undo", self.undo))
        fill_page(
            self,
            self.summary,
            self.warnings,
            self.histogram,
            controls,
            self.gallery,
            self._legend,
            self.pictures,
            growing=self.gallery,
        )

    def tile(self, cell_id: int) -> Tile:
        """Show a head upright, over its deviation or why it was left out."""
        stack = self.review.stack
        head = stack.cell(cell_id)
        words = caption(head["status"], head["deviation"])
        view = stack.frames[head["plane"]].cells.views[head["row"]]
        return Tile(view, f"{words} ✓" if head["reviewed_class"] else words, head["colour"])

    def refresh(self, change: Change) -> None:
        """Follow a change of the review."""
        rows = self.review.stack.rows
        analysis = analysis_of(self.review)
        if change != "dragging":
            self._offer(offered_classes(self.review))
            highest = np.nanmax(rows["deviation"], initial=0)
            self._histogram_top = float(np.clip(highest, *np.multiply(_HISTOGRAM_TOP, analysis.threshold)))
        if change == "shapes":  # not after a verdict, or heads would move under the reviewer's hand
            rank = doubt(self.review) if self.order.currentText() == _BY_DOUBT else rows["deviation"]
            self.gallery.set_ids(rows["id"][np.argsort(-rank, kind="stable")].tolist())
        self._draw_histogram(analysis.threshold)
        shares = self.review.shares
        sentences = [_in_words(analysis, summary, shares) for summary in self.review.summaries()[:_SAMPLES_SHOWN]]
        self.summary.setText("\n".join(sentences))
        self.gallery.viewport().update()
        self.show_selected()

    def show_selected(self) -> None:
        """Show the selected head normalised, the model's mean, and where they differ."""
        self.pictures.clear()
        found = self.review.stack.find(self.gallery.current)
        if not found:
            return
        plane, head = found
        frame = self.review.stack.frames[plane]
        pattern = frame.cells.patterns[head]
        self.pictures.show("head", pattern)
        template = frame.scorer.template
        if template is not None:
            self.pictures.show("model mean", template.mean)
            limits = (0, MAP_RANGE * analysis_of(self.review).threshold)
            self.pictures.show("deviation", np.abs(template.departures(pattern)), limits, heat=True)

    def _draw_histogram(self, threshold: float) -> None:
        deviations = self.review.stack.rows["deviation"]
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

    def _settle_threshold(self) -> None:
        if self.histogram.marker is None:
            return
        self.review.change_settings("verdicts")
        self.threshold_set.emit(analysis_of(self.review).threshold)

    def _add_class(self) -> None:
        self._offer([self.new_class.text().strip().lower()])
        self.new_class.clear()
        self.gallery.setFocus()

    def _offer(self, classes: list[str]) -> None:
        """Give each new class the next key, which it keeps for as long as the widget is open."""
        self.classes = list(dict.fromkeys(filter(None, [*self.classes, *classes])))[:_CLASS_KEYS]
        hints = []
        for number, name in enumerate(self.classes, start=1):
            self.gallery.keys[str(number)] = partial(self.label, name)
            hints.append(f"{number} {name}")
        hints += ["R reject", "0 clear", "N next", "U undo"]
        self._legend.setText("Keys: " + " · ".join(hint.replace(" ", "\N{NO-BREAK SPACE}") for hint in hints))


def _in_words(analysis: SpermAnalysis, summary: Row, shares: Sequence[Share]) -> str:
    counts = f"{summary['sample']}: {summary['found']} found, {summary['scored']} scored"
    sentences = [f"{counts} (under 200)" if summary["under_200"] else counts]
    excluded = {status: summary[f"excluded_{status}"] for status in analysis.exclusions}
    if summary["excluded"]:
        sentences.append("Excluded: " + ", ".join(f"{count} {status}" for status, count in excluded.items() if count))
    sentences += filter(None, [share_in_words(share, summary) for share in shares])
    if not np.isnan(summary["atypical"]):
        sentences.append(f"{summary['atypical']} atypical")
    if summary["scored"] > 1:
        suffix, unit = ("px", "px") if np.isnan(summary["length_um_mean"]) else ("um", "µm")
        length, width = (
            f"{summary[f'{name}_{suffix}_mean']:.1f} ± {summary[f'{name}_{suffix}_sd']:.1f}"
            for name in ("length", "width")
        )
        sentences.append(f"Heads {length} by {width} {unit}")
    return ". ".join([*sentences, summary["note"]]).strip()
