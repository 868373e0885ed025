"""The base of both Review tabs for stills: a gallery that is linked to the canvas, the keys and the counts."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from html import escape
from typing import Any

import numpy as np
from qtpy.QtCore import QTimer, Signal
from qtpy.QtWidgets import QDockWidget, QMainWindow, QPushButton, QWidget

from napari_gametes.core.cells import SCORED
from napari_gametes.core.classes import class_title
from napari_gametes.core.columns import Row, Rows
from napari_gametes.core.layers import Change
from napari_gametes.plugin.controls.dock import Dock, holder_of, is_in_view
from napari_gametes.plugin.controls.gallery import NO_CELL, Gallery, Tile
from napari_gametes.plugin.controls.layout import fill_page, warning_text
from napari_gametes.plugin.controls.notices import show_errors
from napari_gametes.plugin.layer_sync import LayerSync
from napari_gametes.plugin.review.browser import Browser
from napari_gametes.plugin.review.card import Card
from napari_gametes.plugin.review.keys import BACK_KEY, NEXT_KEY, TAG_KEYS, UNDO_KEY, ReviewKeys, is_drawing
from napari_gametes.plugin.review.legend import Legend, chip, flowing
from napari_gametes.plugin.review.marker import Marker
from napari_gametes.plugin.review.samples import Strip, sample_entries
from napari_gametes.plugin.review.thumbnails import Framing, Size, Thumbnails, shown_length
from napari_gametes.study.stills.labelling import (
    StillsReview,
    adopt_names,
    edit_names,
    set_class,
    set_label,
    toggle_tag,
)
from napari_gametes.vision.arrays import Bytes, Floats

_WARNINGS_SHOWN = 3
_CLICK_WITHIN = 3  # screen pixels; a press that moves further is a pan
_DRAWN = "\N{LOWER RIGHT PENCIL}"
_CHOOSE = "Click a cell, or press N for the first."
_WAS_LAST = "That was the last cell. B goes back, and N starts again."


class ReviewPanel(QWidget):
    """A subclass adds its actions, calls `lay_out`, and implements the methods from `default_order` to `refresh`.

    Parameters
    ----------
    framing : Framing
        How cells are cropped for display.
    orders : sequence of str
        The sort orders other than `AS_FOUND`.
    goal : int, optional
        The number of cells to count in each sample. By default, all of them.

    Attributes
    ----------
    sync : LayerSync or None
        The current results and their layers.
    samples : SampleTable
        The table under the canvas.
    summary : QLabel
        The counts and the note of the selected cell's sample, under that table.
    on_click : callable or None
        If set, it is called with the position of a click on the canvas, and the click selects no cell.
    review_switched, changed : Signal
        Emitted when another review is shown, and when the current one has changed.
    """

    tracks_with_labels = Signal()
    changed = Signal()

    def __init__(self, dock: Dock, framing: Framing, orders: Sequence[str], goal: int | None = None) -> None:
        super().__init__()
        self.sync: LayerSync | None = None
        self.on_click: Callable[[Any], None] | None = None
        self._framing = framing
        self._goal = goal
        self._summaries: dict[str, Row] = {}
        self._sample = ""  # the sample that is highlighted in the table
        self._last_chosen = NO_CELL
        self._actions: dict[str, Callable[[], object]] = {}
        self._own_dock: QDockWidget | None = None
        self._stays_in_place = False

        self.warnings = warning_text()
        self.gallery: Gallery = Gallery(self._tile, framing.tile_size)
        self.gallery.picked.connect(self._picked)
        self.browser = Browser(self.gallery, orders, self.ranks)
        self.browser.rearranged.connect(self._begin_anew)
        self.portraits = Thumbnails(self, framing)
        self.portraits.arrived.connect(self.gallery.viewport().update)
        self.legend = Legend(self.give_class, self.toggle_tag)
        self.legend.edited.connect(self._edit_names)
        self._buttons = QWidget()
        flowing(self._buttons)
        self.card = Card()
        self.strip = Strip(self)
        self.samples = self.strip.table
        self.samples.sample_clicked.connect(self.browser.filters.sample.toggle)
        self.summary = self.strip.notes
        self.marker = Marker(dock)
        self.keys = ReviewKeys(self, self.gallery, dock.viewer)
        self._settling = QTimer(self, singleShot=True, interval=0)  # Qt knows what is visible only after layout
        self._settling.timeout.connect(self._follow_visibility)

        mouse_callbacks = dock.viewer.mouse_drag_callbacks
        mouse_callbacks.append(self._clicked)
        dock.on_close.append(lambda: mouse_callbacks.remove(self._clicked))
        dock.on_close.append(self._close)

    def add_action(self, key: str, title: str, action: Callable[[], object], tip: str = "") -> QPushButton:
        """Bind a key, and make the button that does the same."""
        self._actions[key] = action
        made = chip(key, title, action, tip)
        self._buttons.layout().addWidget(made)
        return made

    def frame_by(self, framing: Framing) -> None:
        """Change how cells are cropped for display."""
        chosen = self.gallery.current
        self._framing = framing
        self.portraits.frame_by(framing)
        self.gallery.set_picture_size(framing.tile_size)
        self.gallery.pick(chosen)

    def lay_out(self, plots: QWidget, *alerts: QWidget) -> None:
        """Lay out the panel, with a gamete's plots and alerts under the canvas."""
        self.add_action("0", "Clear", partial(self.give_class, ""), "Take your class away.")
        self.add_action(BACK_KEY, "Back", self.go_back)
        self.add_action(NEXT_KEY, "Next", self.go_on, "Or Space.")
        self.add_action(UNDO_KEY, "Undo", self.undo, "Or Ctrl+Z.")
        fill_page(self, self.warnings, self.browser, self.legend, self._buttons, self.card, growing=self.browser)
        self.layout().setStretchFactor(self.card, 1)
        self.strip.lay_out(alerts, plots)

    @property
    def review(self) -> StillsReview:
        """The current review. Without one the panel is disabled, so nothing accesses this."""
        assert self.sync is not None
        return self.sync.review

    def follow(self, sync: LayerSync | None) -> None:
        """Clear the panel, and show the review of another `LayerSync` unless it is None."""
        if self.sync:
            self.review.listeners.remove(self._follow_review)
        self.sync = None
        self._last_chosen = NO_CELL
        self._sample = ""
        self.browser.clear()
        self.samples.show_entries([], [])
        self.portraits.follow(sync.review if sync else None)
        self.marker.mark(None)
        self.card.say("Run the analysis, or open a results folder.")
        self.summary.clear()
        self.warnings.hide()
        self.setEnabled(sync is not None)
        if sync:
            self.browser.order.setCurrentText(self.first_order(sync.review))
            self.sync = sync
            adopt_names(self.review)
            self.review.listeners.append(self._follow_review)
            self._follow_review("shapes")
        self._settling.start()
        self.tracks_with_labels.emit()

    def judge(self, action: Callable[[StillsReview, int], object], go_on: bool = True) -> None:
        """Apply an action to the selected cell, and then select the next cell if `advance` is set."""
        if self.sync is None:
            return
        self.sync.collect_edits()
        cell_id = self.gallery.current
        if cell_id != NO_CELL:
            action(self.review, cell_id)
            if go_on:
                self.go_on()
                self.browser.apply_filters(also=self.gallery.current)
        self._show_chosen()

    def give_class(self, name: str) -> None:
        """Assign a class to the selected cell, or clear it with an empty name, and select the next cell."""
        self.judge(lambda review, cell_id: set_class(review, cell_id, name))

    def toggle_tag(self, name: str) -> None:
        """Add a tag to the selected cell, or remove it."""
        self.judge(lambda review, cell_id: toggle_tag(review, cell_id, name), go_on=False)

    def label(self, value: str) -> None:
        """Label the selected cell, and select the next cell."""
        self.judge(lambda review, cell_id: set_label(review, cell_id, value))

    def go_on(self) -> None:
        """Select the next cell. After the last one none is selected, so that an extra key press changes nothing."""
        self.gallery.advance()
        if self.gallery.current == NO_CELL:
            self._show_chosen()

    def go_back(self) -> None:
        """Select the previous cell. If the end was passed, select the last cell again."""
        if self.gallery.current == NO_CELL:
            self.choose(self._last_chosen)
        else:
            self.gallery.retreat()

    def undo(self) -> None:
        """Undo the last correction, and select the cell whose labels it had changed, if any."""
        if self.sync is None:
            return
        self.sync.collect_edits()
        before = self.review.results.stack.rows
        self.review.undo()
        if is_in_view(self):
            self.choose(_judged_otherwise(before, self.review.results.stack.rows))

    def choose(self, cell_id: int) -> None:
        """Select a cell, even one that the filters hide."""
        if self.review.results.stack.find(cell_id):
            self.browser.apply_filters(also=cell_id)
            self.gallery.pick(cell_id)

    def pick_at(self, position: Any) -> None:
        """Select the cell at a position on the canvas, without moving the view."""
        if self.sync is None or self.sync.masks is None:
            return
        cell_id = self.sync.masks.get_value(position, world=True)
        if cell_id:
            self._stays_in_place = True
            self.choose(int(cell_id))
            self._stays_in_place = False
            self.gallery.setFocus()

    def showEvent(self, event: Any) -> None:
        """Show the samples dock along with the panel."""
        own_dock = holder_of(self, QDockWidget)
        if own_dock is not None and own_dock is not self._own_dock:
            self._own_dock = own_dock
            own_dock.visibilityChanged.connect(self._settle_soon)  # a dock behind another tab gets no hide event
        self._settle_soon()

    def hideEvent(self, event: Any) -> None:
        """Hide the samples dock along with the panel."""
        self._settle_soon()

    def first_order(self, review: StillsReview) -> str:
        """Return the sort order in which a review is first shown."""
        raise NotImplementedError

    def ranks(self, order: str) -> Floats:
        """Return a (cells,) array that sorts the cells in the given order: highest first, and NaN last."""
        raise NotImplementedError

    def findings(self, cell: Row, briefly: bool) -> str:
        """Describe a cell's results other than its class, briefly for its tile or in full for the card."""
        raise NotImplementedError

    def finished(self, pixels: Bytes | None, cell: Row, size: Size, span: float) -> Bytes | None:
        """Return a cell's (height, width, 3) image with annotations drawn on a copy, or a substitute if it is None."""
        raise NotImplementedError

    def in_words(self, summary: Row) -> str:
        """Describe a sample's counts in a sentence."""
        raise NotImplementedError

    def show_selected(self) -> None:
        """Show the gamete-specific details of the selected cell."""
        raise NotImplementedError

    def refresh(self, change: Change, summaries: Sequence[Row]) -> None:
        """Update the gamete-specific widgets after a change to the review."""

    def _close(self) -> None:
        self.follow(None)
        self.keys.stop()
        self._settling.blockSignals(True)
        self.strip.hide()
        self.strip.deleteLater()

    def _settle_soon(self, *_: Any) -> None:
        self._settling.start()

    def _follow_visibility(self) -> None:
        window = holder_of(self, QMainWindow)
        is_open = self.sync is not None and window is not None and is_in_view(self)
        if is_open:
            self.strip.show_in(window)
            self.gallery.setFocus()  # move the focus out of any field on the previous tab
            self.keys.take_precedence()
        else:
            self.strip.hide()
        self.keys.correct_hint()
        self.marker.mark(self.sync if is_open else None, self.gallery.current)

    def _follow_review(self, change: Change) -> None:
        stack = self.review.results.stack
        if change != "dragging":
            adopt_names(self.review)
            # Adopt_names has already notified every listener.
            if self.review.results.stack is not stack and change != "shapes":
                return
        summaries = self.review.summaries()
        self._summaries = {summary["sample"] or "": summary for summary in summaries}
        self.samples.show_entries(*sample_entries(self.review, self._goal))
        if change != "dragging":
            settings = self.review.analysis.settings
            self.legend.show_names(settings.classes, settings.tags)
            self.keys.actions = self._actions | self.legend.actions_by_key
            # Do not sort after a label has changed, or the cells would move while the user reviews them.
            self.browser.show_cells(self.review.results.stack, sort=change == "shapes")
            self._show_warnings()
        self.gallery.viewport().update()
        self.refresh(change, summaries)
        self._show_chosen()
        if change != "dragging":
            self.changed.emit()

    def _begin_anew(self) -> None:
        """After a change of filter or order, select the first cell unless the selected one is still shown."""
        self._last_chosen = NO_CELL
        self._sample = str(self.browser.filters.sample.value or self._sample)
        self.gallery.setFocus()
        if self.gallery.current == NO_CELL:
            self.go_on()

    def _edit_names(self, setting: str, old: str, new: str) -> None:
        self.gallery.setFocus()
        with show_errors(self):
            edit_names(self.review, setting, old, new)

    def _tile(self, cell_id: int) -> Tile:
        stack = self.review.results.stack
        cell = stack.cell(cell_id)
        frame = stack.frames[cell["plane"]]
        pixels = self.portraits.tile(cell["plane"], cell["row"])
        pixels = self.finished(pixels, cell, self._framing.tile_size, self._framing.tile_span)
        title = class_title(cell["class"]) or ("no class" if cell["status"] == SCORED else cell["status"])
        keys = dict(zip(self.review.analysis.settings.tags, TAG_KEYS.upper(), strict=False))
        tags = "".join(keys.get(tag, "+") for tag in frame.tags[cell["row"]])
        is_reviewed = bool(frame.are_reviewed[cell["row"]])
        details = [self.findings(cell, briefly=True), tags, _DRAWN if cell["drawn"] else "", "✓" if is_reviewed else ""]
        return Tile(pixels, title, " ".join(filter(None, details)), cell["colour"], is_reviewed)

    def _show_chosen(self) -> None:
        """Show the selected cell on the card, with its class, its tags and its sample."""
        stack = self.review.results.stack
        cell_id = self.gallery.current
        self.marker.mark(self.sync if is_in_view(self) else None, cell_id)
        self.show_selected()
        if cell_id == NO_CELL:
            self.legend.show_cell("", ())
            self.card.say(self._why_none_is_chosen())
        else:
            cell = stack.cell(cell_id)
            plane = cell["plane"]
            frame = stack.frames[plane]
            self._sample = cell["sample"]
            self.legend.show_cell(str(frame.given_classes[cell["row"]]), frame.tags[cell["row"]])
            size = self.card.picture_size
            pixels = self.finished(self.portraits.large(plane, cell["row"], size), cell, size, self._framing.large_span)
            file = self.review.images.name_of(plane)
            findings = self.findings(cell, briefly=False)
            is_counted = bool(frame.are_counted[cell["row"]])
            self.card.show_cell(pixels, cell, file, findings, stack.analysis.measures, is_counted)
        summary = self._summaries.get(self._sample) or next(iter(self._summaries.values()))
        self.samples.mark(summary["sample"] or "")
        self.summary.setText(f"{summary['sample']}: {self.in_words(summary)} {summary['note']}".strip())

    def _why_none_is_chosen(self) -> str:
        if self._last_chosen != NO_CELL:
            return _WAS_LAST
        if self.gallery.ids:
            return _CHOOSE
        return "No cell passes the filters." if len(self.review.results.stack.colours) else "No cell was found."

    def _show_warnings(self) -> None:
        """Show the first few warnings, and list all of them in the tooltip."""
        warnings = self.review.warnings
        lines = warnings[:_WARNINGS_SHOWN]
        if len(warnings) > len(lines):
            lines.append(f"And {len(warnings) - len(lines)} more: point here to read them.")
        self.warnings.setText("\n".join(lines))
        self.warnings.setToolTip("".join(f"<p>{escape(warning)}</p>" for warning in warnings))
        self.warnings.setVisible(bool(warnings))

    def _clicked(self, viewer: Any, event: Any) -> Iterator[None]:
        """Handle one mouse press. napari resumes this generator at each later event, and updates `event`."""
        pressed_at = event.pos
        was_drawing = is_drawing(viewer)
        yield
        while event.type == "mouse_move":
            yield
        if not was_drawing and abs(event.pos - pressed_at).max() < _CLICK_WITHIN:
            with show_errors(self):
                (self.on_click or self.pick_at)(event.position)

    def _picked(self, cell_id: int) -> None:
        if self.sync is None:
            return
        self._last_chosen = cell_id
        cell = self.review.results.stack.cell(cell_id)
        cells = self.review.results.stack.frames[cell["plane"]].cells
        self.sync.select(cell_id)
        centre = cells.centres[cell["row"]]
        if not self._stays_in_place and np.isfinite(centre).all():
            self.sync.zoom_to(cell["plane"], centre, self._framing.canvas_span * shown_length(cells, cell["row"]))
        self.keys.take_precedence()
        self._show_chosen()


def _judged_otherwise(before: Rows, now: Rows) -> int:
    """Return the first cell whose user labels differ between two tables, or `NO_CELL`."""
    if not np.array_equal(before["id"], now["id"]):
        return NO_CELL
    names = [name for name in now if name.startswith("reviewed_") or name in ("tags", "status")]
    differs = np.any([before[name] != now[name] for name in names], axis=0)
    return int(now["id"][differs][0]) if differs.any() else NO_CELL
