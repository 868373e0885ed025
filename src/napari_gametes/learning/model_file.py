"""A model file: one .npz of arrays and a versioned JSON header, read without pickle."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from napari_gametes.errors import ModelError
from napari_gametes.imaging import Array
from napari_gametes.io.archive import Header, read_archive, write_archive

FORMAT = 1
T = TypeVar("T")


def flattened(prefix: str, part: Any) -> dict[str, Array]:
    """The arrays of a dataclass, named `prefix.field`."""
    return {f"{prefix}.{field.name}": np.asarray(getattr(part, field.name)) for field in fields(part)}


def restored(kind: Any, prefix: str, arrays: dict[str, Array]) -> Any:
    return kind(**{field.name: arrays[f"{prefix}.{field.name}"] for field in fields(kind)})


def fingerprint(header: Header, arrays: dict[str, Array]) -> str:
    """A hash of what a model holds, whatever its file is called."""
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name in sorted(arrays):
        digest.update(name.encode() + np.ascontiguousarray(arrays[name]).tobytes())
    return digest.hexdigest()


def write_model(path: str | Path, kind: str, header: Header, arrays: dict[str, Array]) -> None:
    write_archive(Path(path), {"format": FORMAT, "kind": kind, **header}, arrays, compress=True)


def read_model(path: Path, kind: str, build: Callable[[Header, dict[str, Array]], T]) -> T:
    if not path.is_file():
        raise ModelError(f"There is no model file {path}.")
    try:
        header, arrays = read_archive(path)
        if header["format"] > FORMAT:
            raise ModelError(
                f"{path} has model format {header['format']}; this release reads {FORMAT}. Update napari-gametes."
            )
        if header["kind"] != kind:
            raise ModelError(f"{path} is a file of the kind '{header['kind']}'. Choose one of the kind '{kind}'.")
        if not all(np.isfinite(values).all() for values in arrays.values()):
            raise ValueError("it holds numbers that are not finite")
        return build(header, arrays)
    except ModelError:
        raise
    except (OSError, ValueError, KeyError, TypeError, IndexError) as error:
        raise ModelError(f"{path} is damaged, or not a napari-gametes model ({error}).") from error
