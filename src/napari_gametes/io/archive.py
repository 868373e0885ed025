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


def write_archive(path: Path, header: Header, arrays: dict[str, Array], compress: bool = False) -> None:
    contents: dict[str, Any] = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays}
    with atomic(path) as temporary, temporary.open("wb") as file:
        (np.savez_compressed if compress else np.savez)(file, allow_pickle=False, **contents)


def read_archive(path: Path) -> tuple[Header, dict[str, Array]]:
    """Raises ValueError for a file that is no such archive."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            arrays = dict(archive)
        return json.loads(arrays.pop("header").tobytes()), arrays
    except (BadZipFile, EOFError, KeyError, zlib.error) as error:
        raise ValueError("it is not a whole .npz archive with a header") from error
