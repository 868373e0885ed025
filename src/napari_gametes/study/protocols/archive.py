"""Export and import a protocol as one file: a ZIP archive of its folder."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

from napari_gametes.core.analysis import Analysis
from napari_gametes.core.errors import ModelError, ProtocolError
from napari_gametes.core.formats import json_object
from napari_gametes.core.settings import Settings
from napari_gametes.io.archive import DAMAGED_ZIP_ERRORS
from napari_gametes.io.atomic import atomic
from napari_gametes.study.migrations import PROTOCOL_FORMAT
from napari_gametes.study.protocols.protocol import CELLS, PROTOCOL_FILE, Protocol
from napari_gametes.study.protocols.store import ProtocolStore

SUFFIX = "gametes"


def write_protocol(protocol: Protocol, analysis_type: type[Analysis], path: Path, with_pictures: bool) -> None:
    """Export a protocol atomically. `with_pictures` includes the model's training images and the labelled cells."""
    analysis = _analysis_of(protocol, analysis_type)
    with atomic(path) as temporary, ZipFile(temporary, "w", ZIP_DEFLATED, strict_timestamps=False) as archive:

        def add(file: Path, protocol_path: Path) -> None:
            archive.write(file, protocol_path.relative_to(protocol.folder).as_posix())

        archive.writestr(PROTOCOL_FILE, protocol.to_json())
        if protocol.finder is not None:
            add(protocol.finder, protocol.finder)
        if protocol.model is not None and with_pictures:
            add(protocol.model, protocol.model)
        elif protocol.model is not None and analysis.model is not None:
            with TemporaryDirectory() as scratch:
                stripped = Path(scratch, "model.npz")
                analysis.model.without_training_images().save(stripped)
                add(stripped, protocol.model)
        if with_pictures:
            for file in sorted(protocol.cells_folder.rglob("*")):
                if file.is_file() and not file.name.startswith("."):  # skips locks and temporary files
                    add(file, file)


def gamete_of(path: Path) -> str:
    """Return the gamete of an exported protocol."""
    with _open_archive(path) as archive:
        contents = json_object(archive.read(PROTOCOL_FILE))
        return str(PROTOCOL_FORMAT.migrate(contents, contents["format"], path)["gamete"])


def unpack(path: Path, folder: Path, settings_type: type[Settings], with_cells: bool) -> Protocol:
    """Read an exported protocol, and extract its finder, its model and optionally its cells into a new folder."""
    with _open_archive(path) as archive:
        protocol = Protocol.from_json(archive.read(PROTOCOL_FILE), folder, settings_type, path)
        for learned in filter(None, (protocol.finder, protocol.model)):
            archive.extract(learned.relative_to(folder).as_posix(), folder)
        cells = [member for member in archive.infolist() if with_cells and _is_in_cells_folder(member.filename)]
        folder.mkdir(parents=True, exist_ok=True)
        if sum(member.file_size for member in cells) > shutil.disk_usage(folder).free:
            raise ProtocolError(f"The disk has no room for the labelled cells of {path}.")
        archive.extractall(folder, cells)
    return protocol


def import_into_store(path: Path, analysis_type: type[Analysis]) -> Protocol:
    """Add an exported protocol to the user's store. A name that is taken gets a number, so nothing is replaced."""
    store = ProtocolStore(analysis_type.settings_type)
    folder = store.blank("imported").folder
    with store.delete_on_error(folder):
        protocol = unpack(path, folder, store.settings_type, with_cells=True)
        try:
            _analysis_of(protocol, analysis_type)
        except ModelError as error:
            reason = str(error).replace(str(folder), path.name)
            raise ProtocolError(f"{path} was not imported. {reason}") from error
        return store.add(protocol, number_if_taken=True)


def _analysis_of(protocol: Protocol, analysis_type: type[Analysis]) -> Analysis:
    """Load a protocol's model and check its finder, under the default settings, which suit any model."""
    defaults = analysis_type.settings_type()
    if protocol.finder is not None:
        analysis_type.create(defaults).with_finder(protocol.finder)
    return analysis_type.create(defaults, protocol.model)


def _is_in_cells_folder(name: str) -> bool:
    return PurePosixPath(name).parts[:1] == (CELLS,)


@contextmanager
def _open_archive(path: Path) -> Iterator[ZipFile]:
    if not path.is_file():
        raise ProtocolError(f"There is no file {path}.")
    try:
        with ZipFile(path) as archive:
            yield archive
    except ProtocolError:
        raise
    except (*DAMAGED_ZIP_ERRORS, ValueError, KeyError) as error:
        raise ProtocolError(f"{path} is damaged, or is not an exported protocol.") from error
    except OSError as error:
        raise ProtocolError(f"Cannot unpack {path}: {error.strerror or error}.") from error
