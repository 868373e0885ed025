"""The Set-up tab of the Semen analysis widget, which edits the protocol."""

from dataclasses import replace
from functools import partial

from qtpy.QtWidgets import QComboBox, QMenu, QPushButton, QWidget

from napari_gametes.core.errors import InputError
from napari_gametes.core.limits import parse_number
from napari_gametes.plugin.controls.errors import show_errors
from napari_gametes.plugin.controls.layout import STRETCH, fill_page, ignore_wheel_until_focused, labelled
from napari_gametes.plugin.controls.limits import LimitsTable
from napari_gametes.plugin.protocol.binding import Binding
from napari_gametes.sperm.ejaculate.columns import MEASURES
from napari_gametes.sperm.ejaculate.starting_points import STARTING_POINTS, add_starting_point
from napari_gametes.sperm.settings import MOTILITY, SLIDES, VIABILITY
from napari_gametes.study.protocols.protocol import Objective, Protocol

_FROM_FILES = "from each file"
_WHO = ("laboratory", "operator")
_OF_SLIDES = ("chamber_depth", "chamber_factor", "stain")
_DOSES = ("sperm_per_dose", "dose_counts", "dose_volume")
_VERDICT = ("slides", "min_cells", "limits_source")


class SetUpPanel(QWidget):
    """The starting points, each slide's objective, the doses and the limits.

    Attributes
    ----------
    objectives : dict of str to QComboBox
        By slide. Each lists the protocol's objectives, and takes a typed pixel size.
    limits, references : LimitsTable
    """

    def __init__(self, binding: Binding) -> None:
        super().__init__()
        self._binding = binding
        form = binding.setup.form
        for name in ("chamber_depth", "sperm_per_dose", "dose_volume"):
            form.fields[name].native.setSpecialValueText("not given")
        start = QPushButton("Start a new protocol from published limits")
        start.setMenu(QMenu(start))
        for species in STARTING_POINTS:
            start.menu().addAction(species).triggered.connect(partial(self.start_from, species))
        self.objectives = {slide: QComboBox(editable=True) for slide in SLIDES}
        for slide, chooser in self.objectives.items():
            chooser.setToolTip("Choose an objective, or type its pixel size in µm.")
            chooser.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
            chooser.activated.connect(partial(self._choose_objective, slide))
            chooser.lineEdit().editingFinished.connect(partial(self._choose_objective, slide))
            ignore_wheel_until_focused(chooser)
        self.limits = LimitsTable(form.fields["limits"], lambda: MEASURES)
        self.references = LimitsTable(form.fields["references"], lambda: MEASURES, "Reference values, with no verdict")
        fields = {form.title(name): form.fields[name] for name in _WHO}
        fields |= {f"{slide.capitalize()} objective": chooser for slide, chooser in self.objectives.items()}
        fields |= {form.title(name): form.fields[name] for name in _OF_SLIDES} | binding.setup.choosers
        fields |= {form.title(name): form.fields[name] for name in (*_DOSES, *_VERDICT)}
        fill_page(self, start, labelled(fields), self.limits, self.references, STRETCH)
        binding.changed.connect(self._show_objectives)
        self._show_objectives()

    def start_from(self, species: str, *_: object) -> None:
        """Make and activate a protocol for a species, with the present objectives."""
        with show_errors(self):
            shared = self._binding.shared
            objectives = shared.protocol.objectives
            shared.switch(add_starting_point(species))
            shared.edit(lambda protocol: replace(protocol, objectives=objectives))

    def _show_objectives(self) -> None:
        protocol = self._binding.shared.protocol
        for slide, chooser in self.objectives.items():
            chooser.clear()
            chooser.addItem(_FROM_FILES, "")
            for name, objective in protocol.objectives.items():
                size = f"{objective.pixel_size:g} µm"
                chooser.addItem(name if name == size else f"{name}: {size}", name)
            chooser.setCurrentIndex(chooser.findData(_for_slide(protocol, slide).objective))

    def _choose_objective(self, slide: str, *_: object) -> None:
        chooser, shared = self.objectives[slide], self._binding.shared
        typed = chooser.currentText().strip() or _FROM_FILES
        name, new = chooser.itemData(chooser.findText(typed)), None
        with show_errors(self):
            if name is None:
                try:
                    new = Objective(parse_number(typed.removesuffix("m").rstrip("µμu ")))
                except ValueError as error:
                    raise InputError(f"The pixel size: {error}.") from None
                name = f"{new.pixel_size:g} µm"
            if new or name != _for_slide(shared.protocol, slide).objective:
                shared.edit(lambda protocol: _with_objective(protocol, slide, name, new))


def _for_slide(protocol: Protocol, slide: str) -> Protocol:
    return (
        protocol.for_viability()
        if slide == VIABILITY
        else protocol.for_command("track" if slide == MOTILITY else "analyze")
    )


def _with_objective(protocol: Protocol, slide: str, name: str, new: Objective | None) -> Protocol:
    changed = _for_slide(protocol, slide).with_objective(name, new).for_command(None)
    return replace(protocol, objectives=changed.objectives, viability_objective=name) if slide == VIABILITY else changed
