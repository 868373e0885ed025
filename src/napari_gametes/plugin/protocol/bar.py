"""The button that shows the active protocol, and the menu that manages protocols."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from qtpy.QtWidgets import QAction, QInputDialog, QMenu, QPushButton, QSizePolicy, QWidget

from napari_gametes.core.errors import ProtocolError
from napari_gametes.plugin.controls.layout import ask_file, ask_replace, button, column, fill_page, row, warning_text
from napari_gametes.plugin.controls.notices import show_errors
from napari_gametes.plugin.controls.task import TaskBar
from napari_gametes.plugin.protocol.binding import Binding
from napari_gametes.study.protocols.archive import SUFFIX, import_into_store, write_protocol
from napari_gametes.study.protocols.protocol import Protocol, checked_name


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
        self.go_on_button = button("Go on without it", binding.accept_losses, "What the form shows stands in for it.")
        fill_page(self, self.button, self.problems, self.go_on_button)
        self.layout().setContentsMargins(0, 0, 0, 0)
        self._differences = warning_text()
        ways_out = row(button("Back to the protocol", binding.restore), button("Keep in the protocol", binding.adopt))
        self.aside = column(self._differences, ways_out)
        self.aside.setParent(self)
        binding.changed.connect(self._refresh)
        self._refresh()

    def switch(self, folder: Path) -> None:
        """Activate a stored protocol."""
        self._shared.switch(self._shared.store.read(folder))
        self._binding.restore()

    def new(self, name: str) -> None:
        """Create a protocol with default settings. It inherits the current objectives, with none of them selected."""
        shelf = self._shared.store
        self._shared.switch(shelf.add(replace(shelf.blank(name), objectives=self._shared.protocol.objectives)))

    def copy(self, name: str) -> None:
        """Copy the protocol with its labelled cells, and activate the copy."""
        original = self._shared.protocol
        self._task.start(lambda _: self._shared.store.copy(original, name), self._shared.switch)

    def rename(self, name: str) -> None:
        """Rename the protocol."""
        self._shared.rename(checked_name(name))

    def remove(self) -> None:
        """Remove the protocol from the list if the user agrees, and activate another."""
        shelf = self._shared.store
        present = self._shared.protocol
        others = [folder for folder in shelf.names() if folder != present.folder]
        if not others:
            raise ProtocolError("This is the only protocol. Begin a new one first.")
        self._task.check_idle()
        if ask_replace(self, f"'{present.name}' and its labelled cells will no longer be offered.", "Remove it?"):
            self.switch(others[0])
            place = shelf.remove(present.folder)
            self._task.message.setText(f"'{present.name}' was removed. Its files stay in {place}")

    def import_file(self, path: Path) -> None:
        """Add an exported protocol and activate it. No existing protocol is replaced."""

        def finish(protocol: Protocol) -> None:
            self._shared.switch(protocol)
            self._task.message.setText(f"Imported as '{protocol.name}'. {protocol.calibration_in_words}")

        self._task.start(lambda _: import_into_store(path, self._binding.setup.analysis_type), finish)

    def export(self, path: Path, with_pictures: bool = False) -> None:
        """Write the protocol as one file."""
        protocol = self._shared.protocol
        done = f"The protocol is in {path}, {'with' if with_pictures else 'without'} pictures."
        self._task.start(
            lambda _: write_protocol(protocol, self._binding.setup.analysis_type, path, with_pictures),
            lambda _: self._task.message.setText(done),
        )

    def _refresh(self) -> None:
        protocol = self._binding.protocol
        is_aside = self._binding.is_aside
        if is_aside:
            title = f"Set-up of these results, not of '{protocol.name}'"
        else:
            title = " · ".join(filter(None, [f"Protocol: {protocol.name}", protocol.objective]))
        self.button.setText(_without_shortcut(title))
        self.button.setToolTip(f"Shared by the {protocol.gamete} widgets, and remembered across restarts.")
        self.problems.setText("\n".join(self._binding.problems))
        self.problems.setVisible(bool(self._binding.problems))
        self.go_on_button.setVisible(bool(self._binding.losses))
        self.aside.setVisible(is_aside)
        if is_aside:
            listed = ", ".join(self._binding.differences())
            self._differences.setText(f"This is the set-up of the opened results. It differs in: {listed}.")
            self._differences.show()

    def _fill_menu(self) -> None:
        self._menu.clear()
        present = self._shared.protocol
        for folder, name in self._shared.store.names().items():
            entry = self._add(_without_shortcut(name), partial(self.switch, folder))
            entry.setCheckable(True)
            entry.setChecked(folder == present.folder)
        self._menu.addSeparator()
        self._add("New…", lambda: self._ask_name("New protocol", "", self.new))
        self._add("Copy…", lambda: self._ask_name("Copy the protocol", f"{present.name} copy", self.copy))
        self._add("Rename…", lambda: self._ask_name("Rename the protocol", present.name, self.rename))
        self._add("Remove…", self.remove)
        self._menu.addSeparator()
        self._add("Import…", lambda: ask_file(self, "Import a protocol", SUFFIX, self.import_file))
        for title, with_pictures in (("Export…", False), ("Export with pictures…", True)):
            export = partial(self.export, with_pictures=with_pictures)
            self._add(title, partial(ask_file, self, "Export the protocol", SUFFIX, export, saving=True))

    def _add(self, title: str, action: Callable[[], object]) -> QAction:
        def act() -> None:
            with show_errors(self):
                action()

        entry = self._menu.addAction(title)
        entry.triggered.connect(act)
        return entry

    def _ask_name(self, title: str, offered: str, then: Callable[[str], object]) -> None:
        name, is_accepted = QInputDialog.getText(self, title, "Name", text=offered)
        if is_accepted:
            then(name)


def _without_shortcut(title: str) -> str:
    """Escape ampersands, which Qt would treat as shortcut markers."""
    return title.replace("&", "&&")
