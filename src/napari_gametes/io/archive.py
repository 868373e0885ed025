"""An .npz of arrays with a JSON header."""

import json
import zlib
from io import BytesIO
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile

import numpy as np

from napari_gametes.core.formats import json_object
from napari_gametes.io.atomic import atomic
from napari_gametes.vision.arrays import Array

Header = dict[str, Any]
"""The JSON-serialisable part of an archive."""

DAMAGED_ZIP_ERRORS = (BadZipFile, EOFError, RuntimeError, zlib.error)
"""The exceptions that `zipfile` raises for a damaged archive. RuntimeError concerns encryption or compression."""


def write_archive(path: Path, header: Header, arrays: dict[str, Array], compress: bool = False) -> None:
    """Write an archive atomically. The arrays must not hold Python objects, which would need pickle."""
    with atomic(path) as temporary, temporary.open("wb") as file:
        _write(file, header, arrays, compress)


def read_archive(path: Path) -> tuple[Header, dict[str, Array]]:
    """Return an archive's header and arrays. Raises a `ValueError` if the file is not such an archive."""
    with path.open("rb") as file:
        return _read(file)


def archive_to_bytes(header: Header, arrays: dict[str, Array]) -> bytes:
    """Return the contents of the file that `write_archive` would write."""
    file = BytesIO()
    _write(file, header, arrays)
    return file.getvalue()


def archive_from_bytes(contents: bytes) -> tuple[Header, dict[str, Array]]:
    """Undo `archive_to_bytes`."""
    return _read(BytesIO(contents))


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
    except (*DAMAGED_ZIP_ERRORS, KeyError) as error:
        raise ValueError("it is not a whole .npz archive with a header") from error
    return header, arrays
