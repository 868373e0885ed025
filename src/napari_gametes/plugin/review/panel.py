"""What the Review tabs of both gametes share: a gallery that is linked with the canvas, the keys and the counts."""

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
    """A gamete's panel adds its actions, calls `lay_out`, and provides the methods from `first_order` to `refresh`.

    Parameters
    ----------
    dock : Dock
        The widget that it is part of.
    framing : Framing
        How its cells are shown.
    orders : sequence of str
        Those that it has beside `AS_FOUND`.
    goal : int, optional
        How many cells of a sample are to be counted. Without it, all.

    Attributes
    ----------
    sync : LayerSync or None
        Of the results on show.
    samples : SampleTable
        It stands under the canvas, as does the next.
    summary : QLabel
        The counts and the note of the chosen cell's sample.
    warnings : QLabel
        The review's, while it has any.
    on_click : callable or None
        Gets the place of a click on the canvas, which then selects nothing.
    tracks_with_labels, changed : Signal
        Emitted when other results are shown, and when those on show have changed.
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
        self._sample = ""  # that is marked in the table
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
        self._settling = QTimer(self, singleShot=True, interval=0)  # Qt knows what is in view once it has laid it out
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
        """Show the cells in another way."""
        chosen = self.gallery.current
        self._framing = framing
        self.portraits.frame_by(framing)
        self.gallery.set_picture_size(framing.tile_size)
        self.gallery.pick(chosen)

    def lay_out(self, plots: QWidget, *alerts: QWidget) -> None:
        """Put the parts together, with a gamete's plots and alerts under the canvas."""
        self.add_action("0", "Clear", partial(self.give_class, ""), "Take your class away.")
        self.add_action(BACK_KEY, "Back", self.go_back)
        self.add_action(NEXT_KEY, "Next", self.go_on, "Or Space.")
        self.add_action(UNDO_KEY, "Undo", self.undo, "Or Ctrl+Z.")
        fill_page(self, self.warnings, self.browser, self.legend, self._buttons, self.card, growing=self.browser)
        self.layout().setStretchFactor(self.card, 1)
        self.strip.lay_out(alerts, plots)

    @property
    def review(self) -> StillsReview:
        """The review on show. Without one the panel is disabled, so nothing in it asks."""
        assert self.sync is not None
        return self.sync.review

    def follow(self, sync: LayerSync | None) -> None:
        """Show other results, or none. Nothing of the last stays up."""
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
        """Do something to the chosen cell, and unless told otherwise, go on to the next."""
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
        """Give the chosen cell a class, or with an empty name none, and go on."""
        self.judge(lambda review, cell_id: set_class(review, cell_id, name))

    def toggle_tag(self, name: str) -> None:
        """Give the chosen cell a tag, or take it away."""
        self.judge(lambda review, cell_id: toggle_tag(review, cell_id, name), go_on=False)

    def label(self, value: str) -> None:
        """Give the chosen cell a label, and go on."""
        self.judge(lambda review, cell_id: set_label(review, cell_id, value))

    def go_on(self) -> None:
        """Choose the next cell. After the last none is chosen, so that one key too many changes nothing."""
        self.gallery.advance()
        if self.gallery.current == NO_CELL:
            self._show_chosen()

    def go_back(self) -> None:
        """Choose the cell before, or after the last cell that one again."""
        if self.gallery.current == NO_CELL:
            self.choose(self._last_chosen)
        else:
            self.gallery.retreat()

    def undo(self) -> None:
        """Take back the last correction, and if that judged a cell, choose it."""
        if self.sync is None:
            return
        self.sync.collect_edits()
        before = self.review.results.stack.rows
        self.review.undo()
        if is_in_view(self):
            self.choose(_judged_otherwise(before, self.review.results.stack.rows))

    def choose(self, cell_id: int) -> None:
        """Choose a cell, even one that the filters hide."""
        if self.review.results.stack.find(cell_id):
            self.browser.apply_filters(also=cell_id)
            self.gallery.pick(cell_id)

    def pick_at(self, position: Any) -> None:
        """Choose the cell at a place on the canvas, which stays as it is."""
        if self.sync is None or self.sync.masks is None:
            return
        cell_id = self.sync.masks.get_value(position, world=True)
        if cell_id:
            self._stays_in_place = True
            self.choose(int(cell_id))
            self._stays_in_place = False
            self.gallery.setFocus()

    def showEvent(self, event: Any) -> None:
        """Bring the strip along."""
        own_dock = holder_of(self, QDockWidget)
        if own_dock is not None and own_dock is not self._own_dock:
            self._own_dock = own_dock
            own_dock.visibilityChanged.connect(self._settle_soon)  # behind another's tab, a dock is not hidden
        self._settle_soon()

    def hideEvent(self, event: Any) -> None:
        """Take the strip away."""
        self._settle_soon()

    def first_order(self, review: StillsReview) -> str:
        """Choose the order in which some results are first shown."""
        raise NotImplementedError

    def ranks(self, order: str) -> Floats:
        """Give a (cells,) array whose highest come first in one of the gamete's orders, and NaN last."""
        raise NotImplementedError

    def findings(self, cell: Row, briefly: bool) -> str:
        """Say what is known of a cell beside its class, for its tile or in full."""
        raise NotImplementedError

    def finished(self, pixels: Bytes | None, cell: Row, size: Size, span: float) -> Bytes | None:
        """Draw on a copy of a cell's (height, width, 3) picture, or stand in for one that is not there."""
        raise NotImplementedError

    def in_words(self, summary: Row) -> str:
        """Give a sample's counts as a sentence."""
        raise NotImplementedError

    def show_selected(self) -> None:
        """Show the gamete's own details of the chosen cell."""
        raise NotImplementedError

    def refresh(self, change: Change, summaries: Sequence[Row]) -> None:
        """Let the gamete's own parts follow a change of the review."""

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
            self.gallery.setFocus()  # away from any field of the last tab
            self.keys.take_precedence()
        else:
            self.strip.hide()
        self.keys.correct_hint()
        self.marker.mark(self.sync if is_open else None, self.gallery.current)

    def _follow_review(self, change: Change) -> None:
        stack = self.review.results.stack
        if change != "dragging":
            adopt_names(self.review)
            if self.review.results.stack is not stack and change != "shapes":  # that has told every listener already
                return
        summaries = self.review.summaries()
        self._summaries = {summary["sample"] or "": summary for summary in summaries}
        self.samples.show_entries(*sample_entries(self.review, self._goal))
        if change != "dragging":
            settings = self.review.analysis.settings
            self.legend.show_names(settings.classes, settings.tags)
            self.keys.actions = self._actions | self.legend.actions_by_key
            # Not sorted after a verdict, or cells would move under the reviewer's hand.
            self.browser.show_cells(self.review.results.stack, sort=change == "shapes")
            self._show_warnings()
        self.gallery.viewport().update()
        self.refresh(change, summaries)
        self._show_chosen()
        if change != "dragging":
            self.changed.emit()

    def _begin_anew(self) -> None:
        """Go on among other cells, with the first of them unless the chosen one is among them."""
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
        """Show the chosen cell large, with its class, its tags and its sample."""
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
        """Show the first few, and all of them in the tooltip."""
        warnings = self.review.warnings
        lines = warnings[:_WARNINGS_SHOWN]
        if len(warnings) > len(lines):
            lines.append(f"And {len(warnings) - len(lines)} more: point here to read them.")
        self.warnings.setText("\n".join(lines))
        self.warnings.setToolTip("".join(f"<p>{escape(warning)}</p>" for warning in warnings))
        self.warnings.setVisible(bool(warnings))

    def _clicked(self, viewer: Any, event: Any) -> Iterator[None]:
        """Follow one press of the mouse. napari resumes this at each of its events, and updates `event`."""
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
    """Find the first cell on which a person's word differs, or `NO_CELL`."""
    if not np.array_equal(before["id"], now["id"]):
        return NO_CELL
    names = [name for name in now if name.startswith("reviewed_") or name in ("tags", "status")]
    differs = np.any([before[name] != now[name] for name in names], axis=0)
    return int(now["id"][differs][0]) if differs.any() else NO_CELL
