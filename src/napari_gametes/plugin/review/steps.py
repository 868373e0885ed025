"""The Steps tab: the paper's figures for the chosen cell, with the numbers that shape them under the canvas."""

from collections.abc import Callable, Sequence
from functools import partial
from html import escape
from itertools import groupby
from typing import Any

from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QAbstractSpinBox, QLabel, QWidget

from napari_gametes.core.errors import GametesError
from napari_gametes.core.progress import Progress
from napari_gametes.core.steps import Step
from napari_gametes.plugin.controls.dock import DockUnderCanvas, ViewWatcher
from napari_gametes.plugin.controls.gallery import NO_CELL
from napari_gametes.plugin.controls.layout import SMALL_FONT, STRETCH, column, fill_page, pixmap, row, scrolling, text
from napari_gametes.plugin.controls.task import TaskBar
from napari_gametes.plugin.review.keys import BACK_KEY, NEXT_KEY, ReviewKeys
from napari_gametes.plugin.review.legend import key_button
from napari_gametes.plugin.review.panel import ReviewPanel
from napari_gametes.plugin.workflow_widget import WorkflowWidget

_WIDTH = 404  # pixels, beside the scroll bar
_GAP = 4
_REDRAW_MS = 30
_HINT = "Steps: click a cell, or press <N> for the next and <B> to go back. Hold <O> to hide the overlays."
_NARROW_SPIN_BOXES = "QAbstractSpinBox { min-width: 58px; min-height: 16px; padding: 0 2px }"


class StepsPanel(QWidget):
    """Shows the figures, and draws them again in a thread whenever the cell, the results or the form have changed.

    Parameters
    ----------
    steps_type : type
        Takes a picture and the settings. Its object gives the steps for a frame, a row, settings and a model.
    fields : sequence of QWidget
        The columns of the form under the canvas.
    note : QWidget
        Shown below them.
    own_layer : str
        The role of a layer that is visible only with this tab.

    Attributes
    ----------
    steps : list of Step
        The figures that are shown.
    task : TaskBar
    """

    def __init__(
        self,
        owner: WorkflowWidget,
        panel: ReviewPanel,
        steps_type: Callable[..., Callable[..., list[Step]]],
        fields: Sequence[QWidget],
        note: QWidget,
        own_layer: str = "",
    ) -> None:
        super().__init__()
        self.steps: list[Step] = []
        self.title = text()
        self.task = TaskBar()
        self._owner, self._panel = owner, panel
        self._steps_type = steps_type
        self._own_layer = own_layer
        self._drawer: tuple[object, Callable[..., list[Step]]] | None = None  # with the picture that it is for
        self._figures = scrolling(QWidget())
        self._figures.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._timer = QTimer(self, singleShot=True, interval=_REDRAW_MS)
        self._timer.timeout.connect(self._redraw)
        self.keys = ReviewKeys(self, self._figures, owner.viewer, _HINT)
        self.keys.actions = {
            BACK_KEY: partial(self._move, panel.select_previous),
            NEXT_KEY: partial(self._move, panel.select_next),
        }
        buttons = [
            key_button(key, title, self.keys.actions[key]) for key, title in ((BACK_KEY, "Back"), (NEXT_KEY, "Next"))
        ]
        header = row(self.title, *buttons)
        header.layout().setStretch(0, 1)
        fill_page(self, header, self._figures, growing=self._figures)
        self.task.setParent(self)
        self.task.hide()

        form = row(*(column(each, STRETCH) for each in fields))
        form.setStyleSheet(_NARROW_SPIN_BOXES)
        for spin_box in form.findChildren(QAbstractSpinBox):
            spin_box.setButtonSymbols(QAbstractSpinBox.ButtonSymbols.NoButtons)
        note.setStyleSheet(f"QLabel {{ {SMALL_FONT} }}")
        self.form_dock = DockUnderCanvas("Steps", self)
        self.form_dock.setWidget(column(form, note))

        self._watcher = ViewWatcher(self)
        self._watcher.changed.connect(self._on_view_changed)
        for signal in (panel.changed, panel.review_switched, panel.gallery.picked, owner.model.chosen):
            signal.connect(self._schedule)
        for field in owner.form.fields.values():
            field.changed.connect(self._schedule)
        owner.on_close += [
            self.task.abandon,
            self._timer.stop,
            self.keys.stop,
            self._watcher.stop,
            self.form_dock.discard,
        ]

    @property
    def is_drawing(self) -> bool:
        """Whether the figures are about to be replaced."""
        return self.task.busy or self._timer.isActive()

    def _move(self, select: Callable[[], None]) -> None:
        if self._panel.sync:
            select()
            self._schedule()

    def _schedule(self, *_: Any) -> None:
        if self._watcher.is_in_view:
            self._timer.start()

    def _on_view_changed(self, is_open: bool) -> None:
        self.form_dock.set_shown(is_open)
        self._panel.set_followed(is_open)
        if is_open:
            self._figures.setFocus()
            self.keys.take_priority()
        self.keys.update_hint()
        self._show_own_layer(is_open)
        self._schedule()

    def _show_own_layer(self, is_shown: bool) -> None:
        if self._panel.sync and (layer := self._panel.sync.layers.get(self._own_layer)) is not None:
            layer.visible = is_shown

    def _redraw(self) -> None:
        if self.task.busy:
            self._timer.start()
            return
        sync, gallery = self._panel.sync, self._panel.gallery
        if sync is None:
            self._show("Press Analyse, and then choose a cell to see each step of the paper.", [])
            return
        self._show_own_layer(True)
        if gallery.current == NO_CELL:
            self._panel.select_next()
        review, stack = sync.review, sync.review.results.stack
        plane, cell = stack.find(gallery.current) or (sync.plane, None)
        frame, shown = stack.frames[plane], plane if cell is None else stack.plane_to_show(plane, cell)
        name = review.images.name_of(shown)
        title = f"No cell is chosen in {name}" if cell is None else f"Cell {frame.cells.labels[cell]} in {name}"
        model = self._owner.model.value
        try:
            settings = self._owner.form.settings()
        except GametesError as error:
            self._show(str(error), [])
            return

        def work(_: Progress) -> tuple[str, list[Step]]:
            try:
                if self._drawer is None or self._drawer[0] != (review, shown):
                    drawer = self._steps_type(review.images.picture(shown), review.analysis.settings)
                    self._drawer = (review, shown), drawer
                return title, self._drawer[1](frame, cell, settings, model)
            except GametesError as error:
                return str(error), []

        self.task.start(work, lambda drawn: self._show(*drawn))

    def _show(self, title: str, steps: list[Step]) -> None:
        self.title.setText(title)
        self.steps = steps
        lines = []
        for across, group in groupby(steps, key=lambda step: step.across):
            figures = [_figure(step, (_WIDTH + _GAP) // across - _GAP) for step in group]
            lines += [row(*figures[start : start + across], STRETCH) for start in range(0, len(figures), across)]
        page = column(*lines, STRETCH)
        scrolled_to = self._figures.verticalScrollBar().value()
        self._figures.setWidget(page)
        page.adjustSize()
        self._figures.verticalScrollBar().setValue(scrolled_to)


def _figure(step: Step, width: int) -> QWidget:
    image = QLabel()
    if step.image is None:
        image.setFixedHeight(0)
    else:
        image.setPixmap(pixmap(step.draw(width)))
    caption = QLabel(f"<b>{escape(step.title)}</b><br>{escape(step.caption)}", wordWrap=True)
    figure = column(image, caption, STRETCH)
    figure.layout().setSpacing(0)
    figure.setStyleSheet(f"QLabel {{ {SMALL_FONT}; padding: 0 }}")
    figure.setFixedWidth(width)
    return figure
