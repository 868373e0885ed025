"""The Finder tab: click missed and false heads, and teach the finder from them."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from qtpy.QtWidgets import QCheckBox, QPushButton, QWidget

from napari_gametes.core.errors import InputError
from napari_gametes.core.layers import HIDDEN
from napari_gametes.plugin.controls.choosers import ModelChooser
from napari_gametes.plugin.controls.layout import STRETCH, ask_file, button, fill_page, row, text
from napari_gametes.plugin.stills_widget import StillsWidget
from napari_gametes.sperm.teach.finder import Finder, check_finder_applies
from napari_gametes.sperm.teach.marking import are_heads, collect_marked_fields, is_corrected, toggle_head
from napari_gametes.sperm.teach.teaching import Teaching, teach_from_fields
from napari_gametes.study.user_data import new_model_path
from napari_gametes.vision.palette import GREEN

_INSTRUCTIONS = (
    "If heads are missed or debris is counted, correct one or two fields, and the finder adapts to your microscope. "
    "Every head in those fields must end up green."
)


class TeachingPanel(QWidget):
    """The Finder tab of its `owner`, which must already be assembled. The taught finder is selected in `finders`.

    A field is used for teaching once a head has been added to it or removed, unless the user overrides that.
    """

    def __init__(self, owner: StillsWidget, finders: ModelChooser) -> None:
        super().__init__()
        self._owner = owner
        self._finders = finders
        self._overrides: dict[int, bool] = {}  # by plane: the user's choice of whether to teach from it
        self.marking = QPushButton("Click heads to add or reject them")
        self.marking.setCheckable(True)
        self.marking.setToolTip("A click on a missed head outlines and adds it. A click on a green one rejects it.")
        self.marking.toggled.connect(self._set_marking)
        self.use_field = QCheckBox("Every head in this field is marked")
        self.use_field.clicked.connect(self._override_field)
        self.marks = text()
        self.teach_button = button("Teach the finder", self.teach)
        self.report = text()
        export = button("Export the finder…", lambda: ask_file(self, "Export the finder", "npz", self.export, True))
        controls = row(self.marking, button("Undo", owner.panel.undo))
        fill_page(
            self,
            text(_INSTRUCTIONS),
            controls,
            self.use_field,
            self.marks,
            self.teach_button,
            self.report,
            export,
            STRETCH,
        )
        owner.panel.changed.connect(self._refresh)
        owner.panel.review_switched.connect(self._clear_overrides)
        owner.listen(owner.viewer.dims.events.current_step, self._refresh)
        self._refresh()

    @property
    def planes(self) -> list[int]:
        """The planes that are used for teaching."""
        sync = self._owner.panel.sync
        frames = sync.review.results.stack.frames if sync else []
        return [
            plane
            for plane, frame in enumerate(frames)
            if self._overrides.get(plane, bool(frame.corrections) and is_corrected(frame))
        ]

    def teach(self) -> None:
        """Teach the finder, and if that helps, analyse all fields again with it."""
        review = self._owner.review
        self.report.clear()
        check_finder_applies(review.analysis.settings)
        if not self.planes:
            raise InputError(
                "Correct one field first. If it is already right, tick 'Every head in this field is marked'."
            )
        fields = collect_marked_fields(review, self.planes)
        self.marking.setChecked(False)
        self._owner.task.start(lambda progress: teach_from_fields(fields, progress), self._use_taught_finder)

    def export(self, path: Path) -> None:
        """Write the chosen finder to a file, for a batch or another machine."""
        if self._finders.value is None:
            raise InputError("Teach the finder first, or choose one on the Analyse tab.")
        self._finders.value.save(path)
        self._owner.task.message.setText(f"The finder is in {path}")

    def hideEvent(self, event: Any) -> None:
        """Stop marking when another tab is chosen, so that a later click does not change a head by accident."""
        self.marking.setChecked(False)
        super().hideEvent(event)

    def _use_taught_finder(self, outcome: tuple[Finder, Teaching]) -> None:
        finder, teaching = outcome
        self.report.setText(str(teaching))
        if not teaching.is_kept:
            return
        path = new_model_path("finder")
        finder = replace(finder, name=path.stem)
        finder.save(path)
        self._finders.use(finder)
        self.report.setText(f"{teaching} A copy is in {path}")
        self._owner.run(stay_on_tab=True)

    def _set_marking(self, is_on: bool) -> None:
        self._owner.panel.on_click = self._toggle if is_on else None
        active = self._owner.viewer.layers.selection.active
        if is_on and active is not None:
            active.mode = "pan_zoom"
        if not is_on and self._owner.panel.sync:
            self._owner.panel.sync.highlight({})
        self._refresh()

    def _toggle(self, position: Any) -> None:
        sync = self._owner.panel.sync
        place = sync.place_at(position) if sync else None
        if sync and place:
            sync.collect_edits()
            toggle_head(sync.review, *place)

    def _current_plane(self) -> int | None:
        sync = self._owner.panel.sync
        return sync.current_plane() if sync else None

    def _override_field(self, is_used: bool) -> None:
        plane = self._current_plane()
        if plane is not None:
            self._overrides[plane] = is_used
        self._refresh()

    def _clear_overrides(self) -> None:
        self._overrides.clear()
        self._refresh()

    def _refresh(self, *_: Any) -> None:
        sync = self._owner.panel.sync
        planes = self.planes
        for control in (self.marking, self.use_field, self.teach_button):
            control.setEnabled(sync is not None)
        self.use_field.setChecked(self._current_plane() in planes)
        if sync is None:
            self.marks.setText("Run the analysis first.")
            return
        count = sum(int(are_heads(sync.review.results.stack.frames[plane]).sum()) for plane in planes)
        self.marks.setText(f"Fields to teach from: {len(planes)}. Marked heads in them: {count}.")
        if self.marking.isChecked():
            stack = sync.review.results.stack
            is_head = np.concatenate([are_heads(frame) for frame in stack.frames])
            sync.highlight(dict(zip(stack.rows["id"].tolist(), np.where(is_head, GREEN, HIDDEN).tolist(), strict=True)))
