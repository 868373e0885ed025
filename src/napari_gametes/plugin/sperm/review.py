"""The Review tab for sperm heads."""

from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QComboBox, QLineEdit

from napari_gametes.core.cells import EXCLUSIONS, SCORED
from napari_gametes.core.corrections import REJECTED
from napari_gametes.layers.sperm import head_colours
from napari_gametes.plugin.controls.gallery import Tile
from napari_gametes.plugin.controls.layout import Dock, button, row, text
from napari_gametes.plugin.controls.plot import Plot, histogram
from napari_gametes.plugin.review_panel import ReviewPanel
from napari_gametes.plugin.sperm.pictures import HeadPictures
from napari_gametes.sperm.heads import VIEW_SHAPE
from napari_gametes.vision.palette import ORANGE, SKY

_MAX_SAMPLES = 3


class SpermReviewPanel(ReviewPanel):
    threshold_set = Signal(float)

    def __init__(self, dock: Dock) -> None:
        super().__init__(dock, (VIEW_SHAPE[1] + 12, VIEW_SHAPE[0] + 7))
        self.order, self.new_class, self._legend = QComboBox(), QLineEdit(), text()
        self.order.addItems(["By deviation", "By doubt"])
        self.order.currentIndexChanged.connect(lambda: self.refresh("shapes"))
        self.new_class.setPlaceholderText("Add a class")
        self.new_class.returnPressed.connect(self._add_class)
        self.histogram, self.pictures = Plot("Deviation", 84), HeadPictures("head", "model mean", "deviation")
        self.histogram.setToolTip("Drag the line to change the threshold.")
        self.histogram.dragged.connect(lambda value: self.review.set_threshold(max(0.01, round(value, 2))))
        self.histogram.released.connect(self._settle_threshold)
        self.classes: list[str] = []
        self._row_of: dict[int, int] = {}
        self._colours: list[str] = []
        self._lost = ""
        self.gallery.keys |= {"r": partial(self.label, REJECTED), "0": partial(self.label, "")}
        controls = row(self.order, self.new_class, button("Undo", self.undo))
        for part in (self.summary, self.histogram, controls, self.gallery, self._legend, self.pictures.native):
            self.layout().addWidget(part, int(part is self.gallery))

    def label(self, value: str) -> None:
        self.judge(lambda head: self.review.set_label(head, value))

    def tile(self, cell_id: int) -> Tile:
        rows, index = self.review.rows, self._row_of[cell_id]
        deviation, reviewed = rows["deviation"][index], rows["reviewed_class"][index]
        caption = (
            rows["status"][index]
            if rows["status"][index] != SCORED
            else ""
            if np.isnan(deviation)
            else f"{deviation:.1f}"
        )
        return (
            self.review.cells[rows["plane"][index]].views[rows["row"][index]],
            f"{caption} ✓" if reviewed else caption,
            self._colours[index],
        )

    def refresh(self, change: str) -> None:
        if not self.review:
            return
        rows, threshold = self.review.rows, self.review.threshold
        self._colours, deviations = head_colours(rows), rows["deviation"]
        if change != "threshold":
            self._lost = self.unplaced_note()
            self._offer(self.review.classes)
            self._top = max(1.6 * threshold, min(4 * threshold, deviations[np.isfinite(deviations)].max(initial=0)))
        if change == "shapes":  # not after a verdict, or heads would move under the reviewer's hand
            self._row_of = {cell: index for index, cell in enumerate(rows["id"].tolist())}
            key = self.review.doubt() if self.order.currentIndex() else deviations
            self.gallery.set_ids(rows["id"][np.argsort(-key, kind="stable")].tolist())
        parts = (deviations[deviations < threshold], SKY), (deviations[deviations >= threshold], ORANGE)
        self.histogram.title = f"Deviation; threshold {threshold:g}"
        self.histogram.draw([histogram(values, self._top, colour) for values, colour in parts], (0, self._top))
        self.histogram.set_marker(threshold)
        self.summary.setText("\n".join(map(_sentence, self.review.summaries()[:_MAX_SAMPLES])) + self._lost)
        self.gallery.viewport().update()
        self.show_selected()

    def show_selected(self) -> None:
        pattern = template = None
        if found := self.review.find(self.gallery.current):
            field = self.review.fields[found[0]]
            pattern, template = field.heads.patterns[found[1]], field.scorer.template
        self.pictures.set(0, pattern)
        self.pictures.set(1, template and template.mean)
        self.pictures.set(
            2, template and np.abs(template.departures(pattern)), (0, 1.5 * self.review.threshold), heat=True
        )

    def _settle_threshold(self) -> None:
        self.review.set_threshold(self.review.pipeline.settings.threshold, settled=True)
        self.threshold_set.emit(self.review.threshold)

    def _add_class(self) -> None:
        self._offer([self.new_class.text().strip().lower()])
        self.new_class.clear()
        self.gallery.setFocus()

    def _offer(self, classes: list[str]) -> None:
        """A class keeps its key for as long as the widget is open."""
        self.classes = list(dict.fromkeys(filter(None, [*self.classes, *classes])))[:9]
        self.gallery.keys |= {str(number): partial(self.label, name) for number, name in enumerate(self.classes, 1)}
        numbered = [f"{number} {name}" for number, name in enumerate(self.classes, 1)]
        self._legend.setText(
            "Keys: "
            + " · ".join(key.replace(" ", "\u00a0") for key in [*numbered, "R reject", "0 clear", "N next", "U undo"])
        )


def _sentence(summary: dict[str, Any]) -> str:
    reasons = ", ".join(f"{count} {reason}" for reason in EXCLUSIONS if (count := summary[f"excluded_{reason}"]))
    parts = [
        f"{summary['sample']}: {summary['found']} found, {summary['scored']} scored"
        + " (under 200)" * summary["under_200"]
    ]
    parts += [f"Excluded: {reasons}"] * bool(reasons)
    for name in [
        key.removeprefix("percent")
        for key, share in summary.items()
        if key.startswith("percent_") and not np.isnan(share)
    ]:
        low, high = (summary.get(f"{end}{name}", summary[end]) for end in ("ci_low", "ci_high"))
        parts.append(
            f"{summary[f'percent{name}']:.1f}% {name[1:]}" + ("" if np.isnan(low) else f" ({low:.1f} to {high:.1f})")
        )
    if not np.isnan(summary["atypical"]):
        parts.append(f"{summary['atypical']} atypical")
    unit = "um" if not np.isnan(summary["length_um_mean"]) else "px"
    if summary["scored"] > 1:
        sizes = [
            f"{summary[f'{name}_{unit}_mean']:.1f} ± {summary[f'{name}_{unit}_sd']:.1f}" for name in ("length", "width")
        ]
        parts.append(f"Heads {' by '.join(sizes)} {unit.replace('u', 'µ')}")
    return ". ".join([*parts, summary["note"]]).strip()
