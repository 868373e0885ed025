"""The base of both Review tabs for stills: a gallery that is linked to the canvas, the keys and the counts."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from html import escape
from typing import Any

import numpy as np
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QMenu, QPushButton, QWidget

from napari_gametes.core.cells import SCORED
from napari_gametes.core.classes import class_title
from napari_gametes.core.columns import Row, Rows
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.layers import Change
from napari_gametes.plugin.controls.dock import Dock, ViewWatcher, is_in_view
from napari_gametes.plugin.controls.errors import show_errors
from napari_gametes.plugin.controls.gallery import NO_CELL, Gallery, Tile
from napari_gametes.plugin.controls.layout import fill_page, set_warning, warning_text
from napari_gametes.plugin.layer_sync import LayerSync
from napari_gametes.plugin.review.browser import Browser
from napari_gametes.plugin.review.card import Card
from napari_gametes.plugin.review.keys import BACK_KEY, NEXT_KEY, TAG_KEYS, UNDO_KEY, ReviewKeys, is_drawing
from napari_gametes.plugin.review.legend import Legend, add_flow_layout, key_button
from napari_gametes.plugin.review.marker import Marker
from napari_gametes.plugin.review.sample_table import SamplesDock, sample_entries
from napari_gametes.plugin.review.thumbnails import Framing, Size, Thumbnails, shown_length
from napari_gametes.study.stills.labelling import (
    StillsReview,
    add_missing_names,
    edit_names,
    set_class,
    set_classes,
    set_label,
    toggle_tag,
)
from napari_gametes.vision.arrays import Bytes, Floats

_WARNINGS_SHOWN = 3
_CLICK_TOLERANCE = 3  # screen pixels; a press that moves further is a pan
_DRAWN = "\N{LOWER RIGHT PENCIL}"
_SELECT_HINT = "Click a cell, or press N for the first."
_END_HINT = "That was the last cell. B goes back, and N starts again."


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
        The result of the selected cell's sample and what to do next, under that table.
    on_click : callable or None
        If set, it is called with the position of a click on the canvas, and the click selects no cell.
    review_switched, changed : Signal
        Emitted when another review is shown, and when the current one has changed.
    """

    review_switched = Signal()
    changed = Signal()

    def __init__(self, dock: Dock, framing: Framing, orders: Sequence[str], goal: int | None = None) -> None:
        super().__init__()
        self.sync: LayerSync | None = None
        self.on_click: Callable[[Any], None] | None = None
        self._framing = framing
        self._goal = goal
        self._summaries: dict[str, Row] = {}
        self._sample = ""  # the sample that is highlighted in the table
        self._last_selected = NO_CELL
        self._actions: dict[str, Callable[[], object]] = {}
        self._is_followed = False
        self._keeps_view = False

        self.warnings = warning_text()
        self.gallery: Gallery = Gallery(self._tile, framing.tile_size)
        self.gallery.picked.connect(self._on_picked)
        self.browser = Browser(self.gallery, orders, self.ranks)
        self.browser.rearranged.connect(self._on_rearranged)
        self.thumbnails = Thumbnails(self, framing)
        self.thumbnails.arrived.connect(self.gallery.viewport().update)
        self.legend = Legend(self.assign_class, self.toggle_tag)
        self.legend.edited.connect(self._edit_names)
        self._buttons = QWidget()
        add_flow_layout(self._buttons)
        self.card = Card()
        self.samples_dock = SamplesDock(self)
        self.samples = self.samples_dock.table
        self.samples.sample_clicked.connect(self.browser.filters.sample.toggle)
        self.summary = self.samples_dock.summary
        self.marker = Marker(dock)
        self.keys = ReviewKeys(self, self.gallery, dock.viewer)
        self._watcher = ViewWatcher(self)
        self._watcher.changed.connect(self._on_view_changed)
        mouse_callbacks = dock.viewer.mouse_drag_callbacks
        mouse_callbacks.append(self._on_mouse_press)
        dock.on_close.append(lambda: mouse_callbacks.remove(self._on_mouse_press))
        dock.on_close.append(self._close)

    def add_action(self, key: str, title: str, action: Callable[[], object], tip: str = "") -> QPushButton:
        """Bind a key, and make the button that does the same."""
        self._actions[key] = action
        new_button = key_button(key, title, action, tip)
        self._buttons.layout().addWidget(new_button)
        return new_button

    def set_framing(self, framing: Framing) -> None:
        """Change how cells are cropped for display."""
        selected = self.gallery.current
        self._framing = framing
        self.thumbnails.set_framing(framing)
        self.gallery.set_image_size(framing.tile_size)
        self.gallery.pick(selected)

    def lay_out(self, alerts: Sequence[QWidget] = (), plots: Sequence[QWidget] = ()) -> None:
        """Lay out the panel, with a gamete's plots and alerts under the canvas."""
        self.add_action("0", "Clear", partial(self.assign_class, ""), "Remove the class that you assigned.")
        self._all_button = key_button(
            "", "All shown", lambda: None, "Give one class to all counted cells that pass the filters."
        )
        self._all_button.setMenu(QMenu(self._all_button))
        self._all_button.menu().aboutToShow.connect(self._offer_classes)
        self._buttons.layout().addWidget(self._all_button)
        self.add_action(BACK_KEY, "Back", self.select_previous)
        self.add_action(NEXT_KEY, "Next", self.select_next, "Or Space.")
        self.add_action(UNDO_KEY, "Undo", self.undo, "Or Ctrl+Z.")
        fill_page(self, self.warnings, self.browser, self.legend, self._buttons, self.card, growing=self.browser)
        self.layout().setStretchFactor(self.card, 1)
        self.samples_dock.lay_out(alerts, plots)

    @property
    def review(self) -> StillsReview:
        """The current review. Without one the panel is disabled, so nothing accesses this."""
        assert self.sync is not None
        return self.sync.review

    def set_sync(self, sync: LayerSync | None) -> None:
        """Clear the panel, and show the review of another `LayerSync` unless it is None."""
        if self.sync:
            self.review.listeners.remove(self._on_review_changed)
        self.sync = None
        self._last_selected = NO_CELL
        self._sample = ""
        self.browser.clear()
        self.samples.show_entries([], [])
        self.thumbnails.set_review(sync.review if sync else None)
        self.marker.mark(None)
        self.card.set_message("Run the analysis, or open a results folder.")
        self.samples_dock.describe()
        self.warnings.hide()
        self.setEnabled(sync is not None)
        if sync:
            self.browser.order.setCurrentText(self.default_order(sync.review))
            self.sync = sync
            add_missing_names(self.review)
            self.review.listeners.append(self._on_review_changed)
            self._on_review_changed("shapes")
        self._watcher.refresh()
        self.review_switched.emit()

    def apply_to_selected(self, action: Callable[[StillsReview, int], object], advance: bool = True) -> None:
        """Apply an action to the selected cell, and then select the next cell if `advance` is set."""
        if self.sync is None:
            return
        self.sync.collect_noticed_edits()
        cell_id = self.gallery.current
        if cell_id != NO_CELL:
            action(self.review, cell_id)
            if advance:
                self.select_next()
                self.browser.apply_filters(also=self.gallery.current)
        self._show_selection()

    def assign_class(self, name: str) -> None:
        """Assign a class to the selected cell, or clear it with an empty name, and select the next cell."""
        self.apply_to_selected(lambda review, cell_id: set_class(review, cell_id, name))

    def assign_class_to_shown(self, name: str) -> None:
        """Assign a class to every cell that passes the filters, as one step that can be undone."""
        if self.sync is not None:
            self.sync.collect_noticed_edits()
            set_classes(self.review, self.browser.passing_ids(), name)

    def toggle_tag(self, name: str) -> None:
        """Add a tag to the selected cell, or remove it."""
        self.apply_to_selected(lambda review, cell_id: toggle_tag(review, cell_id, name), advance=False)

    def label(self, value: str) -> None:
        """Label the selected cell, and select the next cell."""
        self.apply_to_selected(lambda review, cell_id: set_label(review, cell_id, value))

    def select_next(self) -> None:
        """Select the next cell. After the last one none is selected, so that an extra key press changes nothing."""
        self.gallery.advance()
        if self.gallery.current == NO_CELL:
            self._show_selection()

    def select_previous(self) -> None:
        """Select the previous cell. If the end was passed, select the last cell again."""
        if self.gallery.current == NO_CELL:
            self.choose(self._last_selected)
        else:
            self.gallery.retreat()

    def undo(self) -> None:
        """Undo the last correction, and select the cell whose labels it had changed, if any."""
        if self.sync is None:
            return
        self.sync.collect_noticed_edits()
        before = self.review.results.stack.rows
        self.review.undo()
        if is_in_view(self):
            self.choose(_first_relabelled_cell(before, self.review.results.stack.rows))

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
            self._keeps_view = True
            self.choose(int(cell_id))
            self._keeps_view = False
            self.gallery.setFocus()

    def set_followed(self, is_followed: bool) -> None:
        """Say whether another tab shows the selected cell, which is then marked on the canvas too."""
        self._is_followed = is_followed
        self._watcher.refresh()

    def doubts(self) -> Floats:
        """Return a (cells,) array that is highest for the least certain verdicts, and NaN for cells without one."""
        return self.review.analysis.report.doubts(self.review.results.stack.rows, self.review.analysis)

    def default_order(self, review: StillsReview) -> str:
        """Return the sort order in which a review is first shown."""
        raise NotImplementedError

    def ranks(self, order: str) -> Floats:
        """Return a (cells,) array that sorts the cells in the given order: highest first, and NaN last."""
        raise NotImplementedError

    def describe_cell(self, cell: Row, briefly: bool) -> str:
        """Describe a cell's results other than its class, briefly for its tile or in full for the card."""
        raise NotImplementedError

    def annotate(self, pixels: Bytes | None, cell: Row, size: Size, span: float) -> Bytes | None:
        """Return a cell's (height, width, 3) image with annotations drawn on a copy, or a substitute if it is None."""
        raise NotImplementedError

    def describe_counts(self, summary: Row) -> str:
        """Describe a sample's counts in a sentence."""
        raise NotImplementedError

    def advise(self, summary: Row) -> str:
        """Say in a few words what to do next with a sample."""
        raise NotImplementedError

    def are_details_reviewed(self, frame: ScoredFrame[Any], row: int) -> bool:
        """Return whether the user has checked what `describe_cell` says of a cell."""
        return bool(frame.are_reviewed[row])

    def show_details(self) -> None:
        """Show the gamete-specific details of the selected cell."""

    def refresh(self, change: Change, summaries: Sequence[Row]) -> None:
        """Update the gamete-specific widgets after a change to the review."""

    def _close(self) -> None:
        self.set_sync(None)
        self.keys.stop()
        self._watcher.stop()
        self.samples_dock.discard()

    def _on_view_changed(self, is_in_view: bool) -> None:
        is_open = is_in_view and self.sync is not None
        self.samples_dock.set_shown(is_open)
        if is_open:
            self.gallery.setFocus()  # move the focus out of any field on the previous tab
            self.keys.take_priority()
        self.keys.update_hint()
        self._mark_selection()

    def _mark_selection(self) -> None:
        self.marker.mark(self.sync if self._is_followed or is_in_view(self) else None, self.gallery.current)

    def _offer_classes(self) -> None:
        menu = self._all_button.menu()
        menu.clear()
        count = len(self.browser.passing_ids())
        for name in filter(None, self.review.analysis.settings.classes):
            title = f"{class_title(name)}, to all {count}".replace("&", "&&")
            menu.addAction(title).triggered.connect(partial(self._on_class_offered, name))

    def _on_class_offered(self, name: str, *_: object) -> None:
        with show_errors(self):
            self.assign_class_to_shown(name)

    def _on_review_changed(self, change: Change) -> None:
        stack = self.review.results.stack
        if change != "dragging":
            add_missing_names(self.review)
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
        self._show_selection()
        if change != "dragging":
            self.changed.emit()

    def _on_rearranged(self) -> None:
        """After a change of filter or order, select the first cell unless the selected one is still shown."""
        self._last_selected = NO_CELL
        self._sample = str(self.browser.filters.sample.value or self._sample)
        self.gallery.setFocus()
        if self.gallery.current == NO_CELL:
            self.select_next()

    def _edit_names(self, setting: str, old: str, new: str) -> None:
        self.gallery.setFocus()
        with show_errors(self):
            edit_names(self.review, setting, old, new)

    def _tile(self, cell_id: int) -> Tile:
        stack = self.review.results.stack
        cell = stack.cell(cell_id)
        frame = stack.frames[cell["plane"]]
        pixels = self.thumbnails.tile(cell["plane"], cell["row"])
        pixels = self.annotate(pixels, cell, self._framing.tile_size, self._framing.tile_span)
        title = class_title(cell["class"]) or ("no class" if cell["status"] == SCORED else cell["status"])
        keys = dict(zip(self.review.analysis.settings.tags, TAG_KEYS.upper(), strict=False))
        tags = "".join(keys.get(tag, "+") for tag in frame.tags[cell["row"]])
        is_reviewed = self.are_details_reviewed(frame, cell["row"])
        if frame.given_classes[cell["row"]] and not is_reviewed:
            title += " ✓"
        details = [
            self.describe_cell(cell, briefly=True),
            tags,
            _DRAWN if cell["drawn"] else "",
            "✓" if is_reviewed else "",
        ]
        return Tile(pixels, title, " ".join(filter(None, details)), cell["colour"], is_reviewed)

    def _show_selection(self) -> None:
        """Show the selected cell on the card, with its class, its tags and its sample."""
        stack = self.review.results.stack
        cell_id = self.gallery.current
        self._mark_selection()
        self.show_details()
        if cell_id == NO_CELL:
            self.legend.show_cell("", ())
            self.card.set_message(self._no_selection_message())
        else:
            cell = stack.cell(cell_id)
            plane = cell["plane"]
            frame = stack.frames[plane]
            self._sample = cell["sample"]
            self.legend.show_cell(str(frame.given_classes[cell["row"]]), frame.tags[cell["row"]])
            size = self.card.image_size
            pixels = self.annotate(
                self.thumbnails.large(plane, cell["row"], size), cell, size, self._framing.large_span
            )
            file = self.review.images.name_of(plane)
            findings = self.describe_cell(cell, briefly=False)
            is_counted = bool(frame.are_counted[cell["row"]])
            self.card.show_cell(pixels, cell, file, findings, stack.analysis.measures, is_counted)
        summary = self._summaries.get(self._sample) or next(iter(self._summaries.values()))
        self.samples.mark(summary["sample"] or "")
        result = f"{summary['sample']}: {self.describe_counts(summary)}"
        self.samples_dock.describe(result, self.advise(summary), summary["note"])

    def _no_selection_message(self) -> str:
        if self._last_selected != NO_CELL:
            return _END_HINT
        if self.gallery.ids:
            return _SELECT_HINT
        return "No cell passes the filters." if len(self.review.results.stack.colours) else "No cell was found."

    def _show_warnings(self) -> None:
        """Show the first few warnings, and list all of them in the tooltip."""
        warnings = self.review.warnings
        lines = warnings[:_WARNINGS_SHOWN]
        if len(warnings) > len(lines):
            lines.append(f"And {len(warnings) - len(lines)} more: hover here to read them.")
        set_warning(self.warnings, "\n".join(lines))
        self.warnings.setToolTip("".join(f"<p>{escape(warning)}</p>" for warning in warnings))

    def _on_mouse_press(self, viewer: Any, event: Any) -> Iterator[None]:
        """Handle one mouse press. napari resumes this generator at each later event, and updates `event`."""
        pressed_at = event.pos
        was_drawing = is_drawing(viewer)
        yield
        while event.type == "mouse_move":
            yield
        if not was_drawing and abs(event.pos - pressed_at).max() < _CLICK_TOLERANCE:
            with show_errors(self):
                (self.on_click or self.pick_at)(event.position)

    def _on_picked(self, cell_id: int) -> None:
        if self.sync is None:
            return
        self._last_selected = cell_id
        cell = self.review.results.stack.cell(cell_id)
        cells = self.review.results.stack.frames[cell["plane"]].cells
        self.sync.select(cell_id)
        centre = cells.centres[cell["row"]]
        if not self._keeps_view and np.isfinite(centre).all():
            self.sync.zoom_to(cell["plane"], centre, self._framing.canvas_span * shown_length(cells, cell["row"]))
        if is_in_view(self):
            self.keys.take_priority()
        self._show_selection()


def _first_relabelled_cell(before: Rows, now: Rows) -> int:
    """Return the first cell whose user labels differ between two tables, or `NO_CELL`."""
    if not np.array_equal(before["id"], now["id"]):
        return NO_CELL
    names = [name for name in now if name.startswith("reviewed_") or name in ("tags", "status")]
    differs = np.any([before[name] != now[name] for name in names], axis=0)
    return int(now["id"][differs][0]) if differs.any() else NO_CELL
