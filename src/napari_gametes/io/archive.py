"""An .npz of arrays with a JSON header."""

import json
import zlib
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from napari_gametes.io.atomic import atomic
from napari_gametes.vision.arrays import Array

Header = dict[str, Any]
"""Whatever JSON can hold."""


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
    header_bytes = np.frombuffer(json.dumps(header).encode(), dtype=np.uint8)
    contents: dict[str, Any] = {"header": header_bytes, **arrays}
    save = np.savez_compressed if compress else np.savez
    with atomic(path) as temporary, temporary.open("wb") as file:
        save(file, allow_pickle=False, **contents)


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
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            arrays = dict(archive)
        header = json.loads(arrays.pop("header").tobytes())
    except (BadZipFile, EOFError, KeyError, zlib.error) as error:
        raise ValueError("it is not a whole .npz archive with a header") from error
    return header, arrays
