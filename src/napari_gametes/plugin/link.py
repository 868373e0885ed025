"""Keeps a review and its layers in step, both ways. It lives in the layers, so it outlasts any widget."""

from typing import Any
from weakref import WeakValueDictionary

import napari
import numpy as np
from qtpy.QtCore import QCoreApplication, Qt, QTimer
from qtpy.QtWidgets import QApplication

from napari_gametes.core.corrections import Correction
from napari_gametes.layers import oocyte, sperm
from napari_gametes.layers.common import ROLE, LayerData, label_colours
from napari_gametes.layers.lazy import LazyStack
from napari_gametes.plugin.controls.notices import notices
from napari_gametes.plugin.images import IMAGES
from napari_gametes.plugin.outputs import named, unwrapped, update
from napari_gametes.review import edits
from napari_gametes.review.layers import review_layers
from napari_gametes.review.oocyte import OocyteReview
from napari_gametes.review.sperm import SpermReview
from napari_gametes.review.start import AnyReview
from napari_gametes.vision.palette import YELLOW

LINK = "gametes_link"
MASKS = (sperm.HEADS, oocyte.CYTOPLASM)
_OOCYTE_REDRAWS = {"threshold": (oocyte.CANDIDATES,), "verdicts": (oocyte.CYTOPLASM, oocyte.BODIES)}
_RECOLOUR_AFTER = 100  # ms; without a graphics card, redrawing the canvas at every step would make a drag stutter
_LOOK_EVERY = 400  # ms; typing in the features table emits no event, so the layers are also looked at now and then


class Link:
    def __init__(self, review: AnyReview) -> None:
        self.review = review
        self.layers: WeakValueDictionary[str, Any] = WeakValueDictionary()
        self._shown: dict[str, Any] = {}
        self._selected, self._writing, self._recolouring = 0, False, False
        self._touched: set[str] = set()
        self._timer: Any = None
        review.listeners.append(self._follow_review)

    def __deepcopy__(self, memo: object) -> None:
        return None  # a duplicated layer is the user's own

    @property
    def masks(self) -> Any:
        return next((self.layers[role] for role in MASKS if role in self.layers), None)

    def layer_data(
        self, name: str, placement: dict[str, Any], metadata: dict[str, Any] | None = None
    ) -> list[LayerData]:
        return named(
            self._remembered(review_layers(self.review)),
            name,
            placement,
            {LINK: self, IMAGES: self.review.images, **(metadata or {})},
        )

    def attach_when_shown(self) -> None:
        """For layers that a reader is about to hand to napari."""

        def attach() -> None:
            if viewer := napari.current_viewer():
                self.attach(viewer)

        if QCoreApplication.instance():
            QTimer.singleShot(0, attach)

    def attach(self, viewer: Any) -> None:
        for layer in unwrapped(viewer).layers:
            role = layer.metadata.get(ROLE)
            if layer.metadata.get(LINK) is self and role not in self.layers:
                self.layers[role] = layer
                for name in ("data", "paint", "set_data") if role in MASKS else ("data",):
                    getattr(layer.events, name).connect(self._note_edit)
                if role == oocyte.BODIES:
                    layer.feature_defaults = {"score": np.nan, "shown": ""}
        if self.layers and not self._timer:
            self._viewer = unwrapped(viewer)
            self._viewer.layers.events.removing.connect(self._release)
            self._timer = QTimer(interval=_LOOK_EVERY)
            self._timer.timeout.connect(self._look)
            self._timer.start()

    def detach(self) -> None:
        """Take in the last edits, and let the layers go."""
        with notices():
            self.absorb()
        self.layers.clear()
        if self._timer:
            self._timer.stop()
            self._timer = None
            self._viewer.layers.events.removing.disconnect(self._release)

    def absorb(self, layers: list[LayerData] | None = None) -> None:
        """Record as corrections whatever a person has changed in the attached layers, or in the given ones."""
        held = {
            role: (layer.data, getattr(layer, "features", None), getattr(layer, "shape_type", None))
            for role, layer in self.layers.items()
        }
        for data, options, _ in layers or ():
            if options.get("metadata", {}).get(LINK) is self:
                held.setdefault(options["metadata"][ROLE], (data, options.get("features"), options.get("shape_type")))
        self._touched.clear()
        self.review.correct(
            [correction for role, contents in held.items() for correction in self._edits(role, *contents)]
        )

    def select(self, cell_id: int) -> None:
        """Mark a cell on the canvas, and bring it into view."""
        masks, found = self.masks, self.review.find(cell_id)
        if masks is None or not found:
            return
        self._selected, (plane, row) = cell_id, found
        place = masks.data_to_world([plane] * self.review.is_stack + self.review.cells[plane].centres[row].tolist())
        if self.review.is_stack:
            self._viewer.dims.set_point(self._viewer.dims.ndim - 3, place[0])
        self._viewer.scene.camera.center = tuple(place[-2:])
        masks.selected_label = cell_id
        self._recolour()

    def _edits(self, role: str, data: Any, features: Any, kinds: Any) -> list[Correction]:
        review = self.review
        if role in MASKS:
            typed = edits.typed(review, features, self._shown[role]) if isinstance(review, SpermReview) else []
            return typed + edits.painted(review, data)
        if isinstance(review, OocyteReview) and role == oocyte.CONTOUR:
            return edits.reshaped(review, self._shown[role], data, kinds)
        if isinstance(review, OocyteReview) and role == oocyte.BODIES:
            return edits.reboxed(review, self._shown[role], data)
        return []

    def _remembered(self, layers: list[LayerData]) -> list[LayerData]:
        for data, options, kind in layers:
            if kind in ("labels", "shapes"):
                self._shown[options["name"]] = (
                    options["features"].copy() if kind == "labels" else [shape.copy() for shape in data]
                )
        return layers

    def _note_edit(self, event: Any) -> None:
        if not self._writing:
            self._touched.add(event.source.metadata.get(ROLE))
            if event.type == "paint" or getattr(event, "action", "") in ("added", "changed", "removed"):
                QTimer.singleShot(0, self._look)

    def _look(self) -> None:
        """Not in the middle of a stroke or a drag."""
        drawing = any(
            getattr(layer, "mode", "").startswith(("add_polygon", "add_path")) for layer in self.layers.values()
        )
        if not self._timer or drawing or QApplication.mouseButtons() != Qt.MouseButton.NoButton:
            return
        with notices():
            if self._touched:
                self.absorb()
            elif isinstance(self.review, SpermReview) and self.masks is not None:
                self.review.correct(edits.typed(self.review, self.masks.features, self._shown[sperm.HEADS]))

    def _release(self, event: Any) -> None:
        role = self._viewer.layers[event.index].metadata.get(ROLE)
        if self.layers.get(role) is self._viewer.layers[event.index]:
            with notices():
                self.absorb()
            del self.layers[role]
            if not self.layers:
                self.detach()

    def _follow_review(self, change: str) -> None:
        """Redraw no more than the change calls for, since this runs on every key press and every step of a drag."""
        self._writing = True
        try:
            if isinstance(self.review, OocyteReview):
                self._redraw(change, _OOCYTE_REDRAWS.get(change))
                return
            if change != "threshold":
                self._redraw(change, None if change == "shapes" else (sperm.HEADS, sperm.SCORES))
                self._recolour()
            elif self._timer and not self._recolouring:
                self._recolouring = True
                QTimer.singleShot(_RECOLOUR_AFTER, self._recolour)
        finally:
            self._writing = False

    def _recolour(self) -> None:
        self._recolouring = False
        if isinstance(self.review, SpermReview) and self.masks is not None:
            colours = dict(zip(self.review.rows["id"].tolist(), sperm.head_colours(self.review.rows), strict=True))
            self.masks.colormap = label_colours(colours | {self._selected: YELLOW})

    def _redraw(self, change: str, roles: tuple[str, ...] | None) -> None:
        made = review_layers(self.review) if self.layers else []
        for data, options, kind in self._remembered([each for each in made if not roles or each[1]["name"] in roles]):
            if (layer := self.layers.get(options["name"])) is None:
                continue
            if kind == "labels" and change == "shapes":
                _repaint(layer, data)  # in place, so that napari's own undo keeps working
            replaced = kind == "shapes" or (kind != "labels" and change == "shapes")
            update(
                layer,
                data if replaced else None,
                options | {"colormap": None} if options["name"] == sperm.HEADS else options,
            )


def _repaint(layer: Any, masks: Any) -> None:
    if isinstance(layer.data, LazyStack):
        layer.data.forget()
    else:
        layer.data[...] = masks
    layer.refresh()
