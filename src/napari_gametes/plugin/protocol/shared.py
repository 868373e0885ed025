"""The active protocol of one gamete, which all its widgets share."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from qtpy.QtCore import QObject, Signal

from napari_gametes.core.errors import GametesError, ProtocolError, WriteError
from napari_gametes.core.settings import Settings
from napari_gametes.study.protocols.protocol import Protocol
from napari_gametes.study.protocols.store import DEFAULT_PROTOCOL_NAME, ProtocolStore

_instances: dict[Path, "SharedProtocol"] = {}


class SharedProtocol(QObject):
    """Holds the active protocol, which always exists, and saves each change immediately.

    Attributes
    ----------
    problem : str
        The reason why changes cannot be saved. Usually empty.
    load_error : str
        The reason why the last used protocol could not be opened, until the user chooses one. Usually empty.
    changed : Signal
        Emitted when the protocol or either message has changed.
    """

    changed = Signal()

    def __init__(self, store: ProtocolStore) -> None:
        super().__init__()
        self.store = store
        self.problem = ""
        self.load_error = ""
        self._unsaved_edits: list[Callable[[Protocol], Protocol]] = []
        self.protocol = self._open()

    @classmethod
    def for_gamete(cls, settings_type: type[Settings]) -> "SharedProtocol":
        """Return this process's shared protocol for a gamete, refreshed from disk."""
        store = ProtocolStore(settings_type)
        if store.folder not in _instances:
            _instances[store.folder] = cls(store)
        _instances[store.folder].refresh()
        return _instances[store.folder]

    def switch(self, protocol: Protocol) -> None:
        """Activate another stored protocol, and remember it for the next start."""
        self._unsaved_edits.clear()
        self.load_error = ""
        problem = ""
        try:
            self.store.set_last_used(protocol)
        except WriteError as error:
            problem = _save_error_message(error)
        self._set_state(protocol, problem)

    def edit(self, edit: Callable[[Protocol], Protocol]) -> None:
        """Change the protocol. An edit that cannot be saved still applies, and is retried with the next change."""
        edited = edit(self.protocol)  # an invalid value raises here, before anything changes
        self._unsaved_edits.append(edit)
        try:
            stored = self.store.change(self.protocol.folder, self._apply_unsaved_edits)
        except GametesError as error:
            self._set_state(edited, _save_error_message(error))
            return
        self._unsaved_edits.clear()
        self._set_state(stored)

    def rename(self, name: str) -> None:
        """Rename the protocol. The name must not be in use."""
        self._set_state(self.store.change(self.protocol.folder, lambda protocol: replace(protocol, name=name)))

    def refresh(self) -> None:
        """Load changes that another napari window has made. If the file cannot be read, nothing changes."""
        if self._unsaved_edits:
            return
        try:
            stored = self.store.read(self.protocol.folder)
        except ProtocolError:
            return
        if stored.to_json() != self.protocol.to_json():
            self._set_state(stored)

    def _apply_unsaved_edits(self, protocol: Protocol) -> Protocol:
        for edit in self._unsaved_edits:
            protocol = edit(protocol)
        return protocol

    def _set_state(self, protocol: Protocol, problem: str = "") -> None:
        self.protocol = protocol
        self.problem = problem
        self.changed.emit()

    def _open(self) -> Protocol:
        """Open the last used protocol. If that fails, open a fallback without recording it as the last used."""
        last_used = self.store.last_used()
        if last_used is not None:
            try:
                return self.store.read(last_used)
            except ProtocolError as error:
                self.load_error = f"The protocol that was last used cannot be opened. {error}"
        try:
            protocol = self.store.default()
            if not self.load_error:
                self.store.set_last_used(protocol)
        except WriteError as error:
            self.problem = _save_error_message(error)
            return self.store.blank(DEFAULT_PROTOCOL_NAME)
        return protocol


def _save_error_message(error: GametesError) -> str:
    return f"Changes to the protocol cannot be saved. {error}"
