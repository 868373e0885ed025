"""The protocols in the user's data folder. Several programs may use them at once."""

import re
import shutil
import uuid
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from napari_gametes.core.analysis import TrainedPart
from napari_gametes.core.errors import ProtocolError, WriteError
from napari_gametes.core.formats import DAMAGED_FILE_ERRORS, json_object
from napari_gametes.core.settings import Settings
from napari_gametes.io.archive import DAMAGED_ZIP_ERRORS
from napari_gametes.io.atomic import write_text
from napari_gametes.study.protocols.protocol import PROTOCOL_FILE, TRAINED_PARTS, Protocol, unused_name, validate_name
from napari_gametes.study.user_data import user_folder

DEFAULT_PROTOCOL_NAME = "Default"

_REMOVED = "removed"
_LOCK_WAIT_S = 5  # set by hand; a change takes milliseconds
_HASH_DIGITS = 12  # short, for Windows' limit on paths
_MAX_STEM_LENGTH = 60  # characters, likewise


class ProtocolStore:
    """One gamete's protocols, each in a folder of its own. Nothing is written until one is added or changed.

    Attributes
    ----------
    settings_type : type
        The gamete's settings.
    folder : Path
        The parent of the protocols' folders.
    """

    def __init__(self, settings_type: type[Settings]) -> None:
        self.settings_type = settings_type
        self.folder = user_folder() / "protocols" / settings_type.gamete
        self._last_used = self.folder / "last-used.txt"

    def read(self, folder: Path) -> Protocol:
        """Read the protocol in one of its folders, or raise `ProtocolError`."""
        path = folder / PROTOCOL_FILE
        try:
            text = path.read_bytes()
        except OSError as error:
            raise ProtocolError(f"Cannot read the protocol {path}: {error.strerror}.") from error
        return Protocol.from_json(text, folder, self.settings_type, path)

    def names(self) -> dict[Path, str]:
        """Return each protocol's name by its folder, sorted by name. Unreadable protocols are included."""
        names = {path.parent: _read_name(path) for path in self.folder.glob(f"*/{PROTOCOL_FILE}")}
        return dict(sorted(names.items(), key=lambda item: item[1].casefold()))

    def folder_of(self, name: str) -> Path | None:
        """Return the folder of the protocol with this name, ignoring case, or None."""
        for folder, own in self.names().items():
            if own.casefold() == " ".join(name.split()).casefold():
                return folder
        return None

    def last_used(self) -> Path | None:
        """Return the folder of the protocol that was last chosen in napari."""
        try:
            name = self._last_used.read_text("utf-8").strip()
        except (OSError, UnicodeError):
            return None
        return self.folder / name if name.isalnum() else None

    def set_last_used(self, protocol: Protocol) -> None:
        """Record the protocol with which napari starts."""
        write_text(self._last_used, protocol.folder.name)

    def blank(self, name: str) -> Protocol:
        """Return a protocol with the default settings, whose folder does not exist yet."""
        return Protocol(validate_name(name), self.folder / uuid.uuid4().hex[:_HASH_DIGITS], self.settings_type())

    def add(self, protocol: Protocol, number_if_taken: bool = False) -> Protocol:
        """Store a protocol that was made by `blank`. A name that is taken is refused, or optionally numbered."""
        with self._locked():
            if number_if_taken:
                protocol = replace(protocol, name=unused_name(protocol.name, list(self.names().values())))
            self._check_name_is_free(protocol)
            write_text(protocol.folder / PROTOCOL_FILE, protocol.to_json())
        return protocol

    def default(self) -> Protocol:
        """Return the default protocol, and store it if it is new. A damaged one is left alone, and another is made."""
        with self._locked():
            folder = self.folder_of(DEFAULT_PROTOCOL_NAME)
            if folder is not None:
                with suppress(ProtocolError):
                    return self.read(folder)
            protocol = self.blank(unused_name(DEFAULT_PROTOCOL_NAME, list(self.names().values())))
            write_text(protocol.folder / PROTOCOL_FILE, protocol.to_json())
        return protocol

    def copy(self, original: Protocol, name: str) -> Protocol:
        """Store a copy under another name, with the finder, the model and the labelled cells."""
        blank = self.blank(name)
        self._check_name_is_free(blank)
        copied = replace(original, name=blank.name, folder=blank.folder, revision=1)
        with self.delete_on_error(blank.folder):
            if original.cells_folder.is_dir():
                shutil.copytree(original.cells_folder, copied.cells_folder)
            for kind in TRAINED_PARTS:
                path = getattr(original, kind)
                if path is not None:
                    target = blank.folder / path.relative_to(original.folder)
                    if path.is_file():
                        shutil.copytree(path.parent, target.parent, dirs_exist_ok=True)
                    copied = copied.with_learned({kind: target})
            return self.add(copied)

    def remove(self, folder: Path) -> Path:
        """Move a protocol out of the store, and return its new folder. It is kept because labelling takes work."""
        destination = self.folder / _REMOVED / folder.name
        with self._locked():
            destination.parent.mkdir(exist_ok=True)
            folder.rename(destination)
        return destination

    def change(self, folder: Path, edit: Callable[[Protocol], Protocol]) -> Protocol:
        """Apply an edit to the stored version of a protocol, so that other windows' changes are kept."""
        with self._locked():
            stored = self.read(folder)
            edited = edit(stored)
            if edited.to_json() == stored.to_json():
                return stored
            if edited.name != stored.name:
                self._check_name_is_free(edited)
            edited = replace(edited, revision=stored.revision + 1)
            write_text(folder / PROTOCOL_FILE, edited.to_json())
        return edited

    @contextmanager
    def delete_on_error(self, folder: Path) -> Iterator[None]:
        """Delete a new protocol's folder if the block that fills it fails."""
        try:
            yield
        except BaseException as error:
            shutil.rmtree(folder, ignore_errors=True)
            if isinstance(error, OSError):
                raise WriteError(f"Cannot write to {self.folder}: {error.strerror or error}.") from error
            raise

    def _check_name_is_free(self, protocol: Protocol) -> None:
        for folder, name in self.names().items():
            if folder != protocol.folder and name.casefold() == protocol.name.casefold():
                raise ProtocolError(f"There is a protocol '{name}' already. Choose another name.")

    @contextmanager
    def _locked(self) -> Iterator[None]:
        lock = FileLock(self.folder / ".lock", timeout=_LOCK_WAIT_S)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise WriteError("Another program is changing the protocols. Try again.") from None
        except OSError as error:
            raise WriteError(f"Cannot write to {self.folder}: {error.strerror}.") from error
        try:
            yield
        finally:
            lock.release()


def copy_into_protocol(protocol: Protocol, learned: TrainedPart | None) -> Path | None:
    """Copy a model or finder into a protocol's folder, so that the original may move. Earlier copies are kept."""
    if learned is None:
        return None
    stem = re.sub(r'[\\/:*?"<>|\x00-\x1f]', "_", learned.name)[:_MAX_STEM_LENGTH] or "unnamed"
    path = protocol.folder / "learned" / learned.fingerprint[:_HASH_DIGITS] / f"{stem}.npz"
    # A model from a results folder has no training images, and must not replace a copy of it that has them.
    if getattr(learned, "has_training_images", False) or not _is_intact(path):
        learned.save(path)
    return path


def _is_intact(path: Path) -> bool:
    """Return whether a model file exists and its checksums are correct."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except (*DAMAGED_FILE_ERRORS, *DAMAGED_ZIP_ERRORS):
        return False


def _read_name(path: Path) -> str:
    """Read only a protocol's name, which works for newer releases too. A damaged one is named by its folder."""
    try:
        return str(json_object(path.read_bytes())["name"])
    except DAMAGED_FILE_ERRORS:
        return f"damaged {path.parent.name}"
