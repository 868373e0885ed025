"""A widget's protocol controls, and the button whose menu manages the protocols."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from qtpy.QtWidgets import QAction, QInputDialog, QMenu, QPushButton, QSizePolicy, QWidget

from napari_gametes.core.errors import ProtocolError
from napari_gametes.plugin.controls.dock import Dock
from napari_gametes.plugin.controls.errors import show_errors
from napari_gametes.plugin.controls.layout import (
    ask_file,
    button,
    column,
    confirm,
    fill_page,
    row,
    set_warning,
    warning_text,
)
from napari_gametes.plugin.controls.task import TaskBar
from napari_gametes.plugin.protocol.binding import Binding
from napari_gametes.plugin.protocol.calibration import CalibrationBox
from napari_gametes.plugin.setup import Setup
from napari_gametes.study.protocols.archive import SUFFIX, import_into_store, write_protocol
from napari_gametes.study.protocols.protocol import Protocol, validate_name


class ProtocolControls:
    """Binds a widget's controls to the gamete's protocol, and sets their initial values.

    The widget places `bar` at its top, and `calibration` beside the pixel size.
    """

    def __init__(self, dock: Dock, setup: Setup, task: TaskBar) -> None:
        self.binding = Binding(dock, setup)
        self.bar = ProtocolBar(self.binding, task)
        self.calibration = CalibrationBox(dock, self.binding)


class ProtocolBar(QWidget):
    """The protocol's button, with any problems listed below it. `task` runs the slow copies and shows their outcome.

    Attributes
    ----------
    button : QPushButton
        Shows the name of the active protocol, and opens the menu.
    problems : QLabel
        Lists the parts of the protocol that could not be applied or saved.
    continue_button : QPushButton
        Visible while a part of the protocol cannot be read.
    results_notice : QWidget
        For the widget to lay out. It is visible while opened results have a different set-up from the protocol, and
        offers to restore the protocol or to update it.
    """

    def __init__(self, binding: Binding, task: TaskBar) -> None:
        super().__init__()
        self._binding = binding
        self._shared = binding.shared
        self._task = task
        self.button = QPushButton()
        self.button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._menu = QMenu(self)
        self._menu.aboutToShow.connect(self._fill_menu)
        self.button.setMenu(self._menu)
        self.problems = warning_text()
        self.continue_button = button(
            "Go on without it", binding.accept_fallbacks, "Use the values that the form shows instead."
        )
        fill_page(self, self.button, self.problems, self.continue_button)
        self.layout().setContentsMargins(0, 0, 0, 0)
        self._differences = warning_text()
        choices = row(button("Back to the protocol", binding.restore), button("Keep in the protocol", binding.adopt))
        self.results_notice = column(self._differences, choices)
        self.results_notice.setParent(self)
        binding.changed.connect(self._refresh)
        self._refresh()

    def switch(self, folder: Path) -> None:
        """Activate a stored protocol."""
        self._shared.switch(self._shared.store.read(folder))
        self._binding.restore()

    def new(self, name: str) -> None:
        """Create a protocol with default settings. It inherits the current objectives, with none of them selected."""
        store = self._shared.store
        self._shared.switch(store.add(replace(store.blank(name), objectives=self._shared.protocol.objectives)))

    def copy(self, name: str) -> None:
        """Copy the protocol with its labelled cells, and activate the copy."""
        original = self._shared.protocol
        self._task.start(lambda _: self._shared.store.copy(original, name), self._shared.switch)

    def rename(self, name: str) -> None:
        """Rename the protocol."""
        self._shared.rename(validate_name(name))

    def remove(self) -> None:
        """Remove the protocol from the list if the user agrees, and activate another."""
        store = self._shared.store
        current = self._shared.protocol
        others = [folder for folder in store.names() if folder != current.folder]
        if not others:
            raise ProtocolError("This is the only protocol. Create a new one first.")
        self._task.check_idle()
        if confirm(self, f"'{current.name}' and its labelled cells will be removed from the list.", "Remove it?"):
            self.switch(others[0])
            place = store.remove(current.folder)
            self._task.message.setText(f"'{current.name}' was removed. Its files stay in {place}")

    def import_file(self, path: Path) -> None:
        """Add an exported protocol and activate it. No existing protocol is replaced."""

        def finish(protocol: Protocol) -> None:
            self._shared.switch(protocol)
            self._task.message.setText(f"Imported as '{protocol.name}'. {protocol.calibration_summary}")

        self._task.start(lambda _: import_into_store(path, self._binding.setup.analysis_type), finish)

    def export(self, path: Path, with_pictures: bool = False) -> None:
        """Write the protocol as one file."""
        protocol = self._shared.protocol
        done = f"The protocol is in {path}, {'with' if with_pictures else 'without'} images."
        self._task.start(
            lambda _: write_protocol(protocol, self._binding.setup.analysis_type, path, with_pictures),
            lambda _: self._task.message.setText(done),
        )

    def _refresh(self) -> None:
        protocol = self._binding.protocol
        is_overridden = self._binding.is_overridden
        if is_overridden:
            title = f"Set-up of these results, not of '{protocol.name}'"
        else:
            title = " · ".join(filter(None, [f"Protocol: {protocol.name}", protocol.objective]))
        self.button.setText(_escape_ampersands(title))
        self.button.setToolTip(f"Shared by the {protocol.gamete} widgets, and remembered across restarts.")
        set_warning(self.problems, "\n".join(self._binding.problems))
        self.continue_button.setVisible(bool(self._binding.read_errors))
        self.results_notice.setVisible(is_overridden)
        if is_overridden:
            listed = ", ".join(self._binding.differences())
            self._differences.setText(f"This is the set-up of the opened results. It differs in: {listed}.")
            self._differences.show()

    def _fill_menu(self) -> None:
        self._menu.clear()
        current = self._shared.protocol
        for folder, name in self._shared.store.names().items():
            entry = self._add(_escape_ampersands(name), partial(self.switch, folder))
            entry.setCheckable(True)
            entry.setChecked(folder == current.folder)
        self._menu.addSeparator()
        self._add("New…", lambda: self._ask_for_name("New protocol", "", self.new))
        self._add("Copy…", lambda: self._ask_for_name("Copy the protocol", f"{current.name} copy", self.copy))
        self._add("Rename…", lambda: self._ask_for_name("Rename the protocol", current.name, self.rename))
        self._add("Remove…", self.remove)
        self._menu.addSeparator()
        self._add("Import…", lambda: ask_file(self, "Import a protocol", SUFFIX, self.import_file))
        for title, with_pictures in (("Export…", False), ("Export with pictures…", True)):
            export = partial(self.export, with_pictures=with_pictures)
            self._add(title, partial(ask_file, self, "Export the protocol", SUFFIX, export, saving=True))

    def _add(self, title: str, action: Callable[[], object]) -> QAction:
        def run_action() -> None:
            with show_errors(self):
                action()

        entry = self._menu.addAction(title)
        entry.triggered.connect(run_action)
        return entry

    def _ask_for_name(self, title: str, default_name: str, then: Callable[[str], object]) -> None:
        name, is_accepted = QInputDialog.getText(self, title, "Name", text=default_name)
        if is_accepted:
            then(name)


def _escape_ampersands(title: str) -> str:
    """Escape ampersands, which Qt would treat as shortcut markers."""
    return title.replace("&", "&&")
