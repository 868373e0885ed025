"""An .npz of arrays with a JSON header."""

import json
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from napari_gametes.core.formats import json_object
from napari_gametes.io.atomic import atomic
from napari_gametes.vision.arrays import Array

Header = dict[str, Any]
"""Whatever JSON can hold."""

ZIP_DAMAGE = (BadZipFile, EOFError, RuntimeError, zlib.error)
"""What `zipfile` raises for a damaged archive. A RuntimeError is about its encryption or compression."""


def write_archive(path: Path, header: Header, arrays: dict[str, Array], compress: bool = False) -> None:
    """Write an archive, whole or not at all.

    Parameters
    ----------
    path : Path
        The file.
    header : dict
        What is not an array.
    arrays : dict of str to array
        Of any shape, but not of Python objects, which would need pickle.
    compress : bool
        Whether to spend time on a smaller file.
    """
    with atomic(path) as temporary, temporary.open("wb") as file:
        _write(file, header, arrays, compress)


def read_archive(path: Path) -> tuple[Header, dict[str, Array]]:
    """Read what `write_archive` wrote.

    Parameters
    ----------
    path : Path
        The file.

    Returns
    -------
    header : dict
    arrays : dict of str to array

    Raises
    ------
    ValueError
        If the file is no such archive.
    """
    with path.open("rb") as file:
        return _read(file)


@contextmanager
def piece_writer(path: Path) -> Iterator[Callable[[Header, dict[str, Array]], None]]:
    """Write archives one after the other into a ZIP file, which appears when the ``with`` block ends."""
    with atomic(path) as temporary, ZipFile(temporary, "w") as pieces:

        def write(header: Header, arrays: dict[str, Array]) -> None:
            piece = BytesIO()
            _write(piece, header, arrays)
            pieces.writestr(f"{len(pieces.filelist)}.npz", piece.getvalue())

        yield write


def read_pieces(path: Path) -> Iterator[tuple[Header, dict[str, Array]]]:
    """Read what `piece_writer` wrote, each piece as `read_archive` does."""
    try:
        with ZipFile(path) as pieces:
            for name in pieces.namelist():
                yield _read(BytesIO(pieces.read(name)))
    except ZIP_DAMAGE as error:
        raise ValueError("it is not a whole ZIP file") from error


def _write(file: IO[bytes], header: Header, arrays: dict[str, Array], compress: bool = False) -> None:
    header_bytes = np.frombuffer(json.dumps(header).encode(), dtype=np.uint8)
    contents: dict[str, Any] = {"header": header_bytes, **arrays}
    save = np.savez_compressed if compress else np.savez
    save(file, allow_pickle=False, **contents)


def _read(file: IO[bytes]) -> tuple[Header, dict[str, Array]]:
    try:
        with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            arrays = dict(archive)
        header = json_object(arrays.pop("header").tobytes())
    except (*ZIP_DAMAGE, KeyError) as error:
        raise ValueError("it is not a whole .npz archive with a header") from error
    return header, arrays
