"""A protocol as one file: a ZIP archive of its folder."""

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
from napari_gametes.io.archive import ZIP_DAMAGE
from napari_gametes.io.atomic import atomic
from napari_gametes.study.migrations import PROTOCOL_FORMAT
from napari_gametes.study.protocols.protocol import CELLS, DESCRIPTION, Protocol
from napari_gametes.study.protocols.store import ProtocolStore

SUFFIX = "gametes"


def write_protocol(protocol: Protocol, analysis_type: type[Analysis], path: Path, with_pictures: bool) -> None:
    """Write a protocol for another machine, whole or not at all.

    Parameters
    ----------
    protocol : Protocol
    analysis_type : type
        Its gamete's analysis.
    path : Path
        The file.
    with_pictures : bool
        Whether the model's training cuts and the labelled cells go along.
    """
    analysis = _analysis_of(protocol, analysis_type)
    with atomic(path) as temporary, ZipFile(temporary, "w", ZIP_DEFLATED, strict_timestamps=False) as archive:

        def add(file: Path, own_place: Path) -> None:
            archive.write(file, own_place.relative_to(protocol.folder).as_posix())

        archive.writestr(DESCRIPTION, protocol.to_json())
        if protocol.finder is not None:
            add(protocol.finder, protocol.finder)
        if protocol.model is not None and with_pictures:
            add(protocol.model, protocol.model)
        elif protocol.model is not None and analysis.model is not None:
            with TemporaryDirectory() as scratch:
                bare = Path(scratch, "model.npz")
                analysis.model.without_training_images().save(bare)
                add(bare, protocol.model)
        if with_pictures:
            for file in sorted(protocol.cells_folder.rglob("*")):
                if file.is_file() and not file.name.startswith("."):  # not a lock, nor a file that is half written
                    add(file, file)


def gamete_of(path: Path) -> str:
    """Tell whose protocol a file holds."""
    with _opened(path) as archive:
        contents = json_object(archive.read(DESCRIPTION))
        return str(PROTOCOL_FORMAT.migrate(contents, contents["format"], path)["gamete"])


def unpack(path: Path, folder: Path, settings_type: type[Settings], with_cells: bool) -> Protocol:
    """Read a file's protocol, and put its finder and model, and if asked its labelled cells, into a new folder."""
    with _opened(path) as archive:
        protocol = Protocol.from_json(archive.read(DESCRIPTION), folder, settings_type, path)
        for learned in filter(None, (protocol.finder, protocol.model)):
            archive.extract(learned.relative_to(folder).as_posix(), folder)
        cells = [member for member in archive.infolist() if with_cells and _is_of_cells(member.filename)]
        folder.mkdir(parents=True, exist_ok=True)
        if sum(member.file_size for member in cells) > shutil.disk_usage(folder).free:
            raise ProtocolError(f"The disk has no room for the labelled cells of {path}.")
        archive.extractall(folder, cells)
    return protocol


def import_into_store(path: Path, analysis_type: type[Analysis]) -> Protocol:
    """Add a file's protocol to the user's own. A name that is taken gets a number, so that none is replaced."""
    shelf = ProtocolStore(analysis_type.settings_type)
    folder = shelf.blank("imported").folder
    with shelf.filling(folder):
        protocol = unpack(path, folder, shelf.settings_type, with_cells=True)
        try:
            _analysis_of(protocol, analysis_type)
        except ModelError as error:
            reason = str(error).replace(str(folder), path.name)
            raise ProtocolError(f"{path} was not imported. {reason}") from error
        return shelf.add(protocol, may_number=True)


def _analysis_of(protocol: Protocol, analysis_type: type[Analysis]) -> Analysis:
    """Load a protocol's model and check its finder, under the default settings, which suit any."""
    defaults = analysis_type.settings_type()
    if protocol.finder is not None:
        analysis_type.create(defaults).with_finder(protocol.finder)
    return analysis_type.create(defaults, protocol.model)


def _is_of_cells(name: str) -> bool:
    return PurePosixPath(name).parts[:1] == (CELLS,)


@contextmanager
def _opened(path: Path) -> Iterator[ZipFile]:
    if not path.is_file():
        raise ProtocolError(f"There is no file {path}.")
    try:
        with ZipFile(path) as archive:
            yield archive
    except ProtocolError:
        raise
    except (*ZIP_DAMAGE, ValueError, KeyError) as error:
        raise ProtocolError(f"{path} is damaged, or is no exported protocol.") from error
    except OSError as error:
        raise ProtocolError(f"Cannot unpack {path}: {error.strerror or error}.") from error
