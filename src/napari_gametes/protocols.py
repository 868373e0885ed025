"""Find, export and import the protocols of either gamete."""

from pathlib import Path

from napari_gametes.analyses import ANALYSES
from napari_gametes.core.analysis import Analysis
from napari_gametes.core.errors import ProtocolError
from napari_gametes.study.protocols.archive import gamete_of, import_into_store, write_protocol
from napari_gametes.study.protocols.options import find_protocol
from napari_gametes.study.protocols.protocol import Protocol
from napari_gametes.study.protocols.store import ProtocolStore
from napari_gametes.study.training_set.store import CellStore, write_class_folders


def load_protocol(protocol: Protocol | str | Path, gamete: str | None = None) -> Protocol:
    """Load a protocol, for example to inspect it or to select another objective with `with_objective`.

    Parameters
    ----------
    protocol : Protocol, str or Path
        The name of a stored protocol, or an exported file, which is not imported. A `Protocol` is returned as it is.
    gamete : {"sperm", "oocyte"}, optional
        Needed only if both gametes have a protocol of that name.

    Returns
    -------
    Protocol

    Examples
    --------
    napari makes the protocol "Default" when a widget is first opened.

    >>> from napari_gametes import load_protocol
    >>> load_protocol("Default", "sperm").gamete
    'sperm'
    """
    return find_protocol(protocol, _analysis_type(gamete or _gamete_for(protocol)).settings_type)


def export_protocol(protocol: Protocol | str | Path, path: str | Path, with_pictures: bool = False) -> None:
    """Write a protocol as one file, with its finder and model.

    Parameters
    ----------
    protocol : Protocol, str or Path
        As for `load_protocol`.
    path : str or Path
        The file to write, usually ``*.gametes``.
    with_pictures : bool
        Whether to include the model's training images and the labelled cells.

    Examples
    --------
    >>> from napari_gametes import export_protocol, load_protocol
    >>> export_protocol(load_protocol("Default", "sperm"), "stud.gametes")
    >>> load_protocol("stud.gametes").name
    'Default'
    """
    found = load_protocol(protocol)
    write_protocol(found, ANALYSES[found.gamete], Path(path), with_pictures)


def export_labelled_cells(protocol: Protocol | str, folder: str | Path) -> dict[str, int]:
    """Write the cells that were labelled under a protocol as class folders, with one TIFF per cell.

    Parameters
    ----------
    protocol : Protocol or str
        A stored protocol, or its name. An exported file must be imported first.
    folder : str or Path
        A new or empty folder.

    Returns
    -------
    dict of str to int
        The number of cells in each class.

    Examples
    --------
    >>> from napari_gametes import export_labelled_cells, load_protocol
    >>> counts = export_labelled_cells(load_protocol("Default", "sperm"), "cells")
    >>> counts["normal"] > 0
    True
    """
    found = load_protocol(protocol)
    store = CellStore(found.cells_folder)
    if not store.content_hashes():
        raise ProtocolError(
            f"The protocol '{found.name}' holds no labelled cells. Label some in napari, "
            "or import a protocol that was exported with its images."
        )
    return dict(write_class_folders(store, Path(folder)))


def import_protocol(path: str | Path) -> Protocol:
    """Add an exported protocol to the stored ones. If its name is taken, a number is added to it.

    Examples
    --------
    >>> from napari_gametes import export_protocol, import_protocol, load_protocol
    >>> export_protocol(load_protocol("Default", "sperm"), "stud.gametes")
    >>> import_protocol("stud.gametes").name
    'Default (2)'
    """
    return import_into_store(Path(path), _analysis_type(gamete_of(Path(path))))


def protocol_names() -> dict[str, list[str]]:
    """Return the names of the stored protocols, by gamete.

    Examples
    --------
    >>> from napari_gametes import protocol_names
    >>> "Default" in protocol_names()["sperm"]
    True
    """
    return {gamete: list(ProtocolStore(kind.settings_type).names().values()) for gamete, kind in ANALYSES.items()}


def _analysis_type(gamete: str) -> type[Analysis]:
    if gamete not in ANALYSES:
        raise ProtocolError(f"There are protocols for {' and '.join(ANALYSES)}, and none for '{gamete}'.")
    return ANALYSES[gamete]


def _gamete_for(protocol: Protocol | str | Path) -> str:
    """Return the gamete of a protocol, given the protocol, its name or its file."""
    if isinstance(protocol, Protocol):
        return protocol.gamete
    if isinstance(protocol, str):
        gametes = [gamete for gamete, kind in ANALYSES.items() if ProtocolStore(kind.settings_type).folder_of(protocol)]
        if len(gametes) > 1:
            raise ProtocolError(
                f"Both gametes have a protocol '{protocol}'. Name the gamete: load_protocol({protocol!r}, 'sperm')."
            )
        if gametes:
            return gametes[0]
    if not Path(protocol).is_file():
        raise ProtocolError(f"There is no protocol '{protocol}', and no such file.")
    return gamete_of(Path(protocol))
