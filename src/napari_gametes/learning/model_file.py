"""A model file: one .npz of arrays and a versioned JSON header, read without pickle."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from napari_gametes.core.errors import ModelError
from napari_gametes.core.formats import DAMAGE, Format
from napari_gametes.io.archive import Header, read_archive, write_archive
from napari_gametes.learning.weights import is_bundled
from napari_gametes.vision.arrays import Array

Model = TypeVar("Model")
Part = TypeVar("Part")


def _name_the_weights(header: Header) -> Header:
    """Version 1 to 2. Only release 0.1.0 wrote version 1, so its networks made every such model."""
    if header["kind"] == "polar body model":
        jobs = ["oocyte-locator", "oocyte-membrane", "oocyte-ring"]
    else:
        jobs = ["sperm-detector", "sperm-outline"]
    return header | {"weights": {job: f"{job}-1" for job in jobs}, "as_published": False}


MODEL_FORMAT = Format("model", ModelError, (_name_the_weights,))


def write_model(path: str | Path, kind: str, header: Header, arrays: dict[str, Array]) -> None:
    """Write a model file, whole or not at all.

    Parameters
    ----------
    path : str or Path
        The file.
    kind : str
        What sort of model it is, so that it cannot be taken for another.
    header : dict
        What is not an array. Its `weights` name the networks that made the model.
    arrays : dict of str to array
        Numbers only.
    """
    write_archive(Path(path), {"format": MODEL_FORMAT.version, "kind": kind, **header}, arrays, compress=True)


def read_model(path: Path, kind: str, build: Callable[[Header, dict[str, Array]], Model]) -> Model:
    """Read a model file of any released version.

    Parameters
    ----------
    path : Path
        The file.
    kind : str
        The sort of model that is wanted.
    build : callable
        Makes the model from the header and the arrays. It may raise ValueError if they do not fit together.

    Returns
    -------
    Model

    Raises
    ------
    ModelError
        If the file is missing, damaged, of another kind, or from a newer release.
    """
    if not path.is_file():
        raise ModelError(f"There is no model file {path}.")
    try:
        header, arrays = read_archive(path)
        header = MODEL_FORMAT.migrate(header, header["format"], path)
        if header["kind"] != kind:
            raise ModelError(f"{path} is a file of the kind '{header['kind']}'. Choose one of the kind '{kind}'.")
        for name in dict(header["weights"]).values():
            if not is_bundled(name):
                raise ModelError(f"{path} was made with the weights {name}, which are newer. Update napari-gametes.")
        if not all(np.isfinite(values).all() for values in arrays.values()):
            raise ValueError("it holds numbers that are not finite")
        return build(header, arrays)
    except ModelError:
        raise
    except DAMAGE as error:
        raise ModelError(f"{path} is damaged, or not a napari-gametes model ({error}).") from error


def fingerprint(header: Header, arrays: dict[str, Array]) -> str:
    """Hash what a model has learned, whatever its file is called and whichever format holds it.

    Parameters
    ----------
    header : dict
        The fitted values that are not arrays.
    arrays : dict of str to array
        The fitted arrays, without any training pictures.

    Returns
    -------
    str
        SHA-256, in hexadecimal.
    """
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name in sorted(arrays):
        digest.update(name.encode() + np.ascontiguousarray(arrays[name]).tobytes())
    return digest.hexdigest()


def flattened(prefix: str, part: Any) -> dict[str, Array]:
    """Give the arrays of a dataclass, each named ``prefix.field``."""
    return {f"{prefix}.{field.name}": np.asarray(getattr(part, field.name)) for field in fields(part)}


def restored(kind: type[Part], prefix: str, arrays: dict[str, Array]) -> Part:
    """Make a dataclass again from its `flattened` arrays."""
    dataclass: Any = kind
    return kind(**{field.name: arrays[f"{prefix}.{field.name}"] for field in fields(dataclass)})
