"""Read, write and export model files.

A model file is an .npz archive with a versioned JSON header, and is read without pickle. It may also store the
labelled crops that the model was trained on.
"""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
from pydantic import BaseModel, Field, PositiveInt

from napari_gametes.core.analysis import Model
from napari_gametes.core.errors import GametesError, ModelError
from napari_gametes.core.examples import Example
from napari_gametes.core.formats import Format, validated
from napari_gametes.core.picture import Picture
from napari_gametes.io.archive import Header, read_archive, write_archive
from napari_gametes.learning.migrations import add_weight_names
from napari_gametes.learning.weights import BUNDLED, Weights, is_bundled
from napari_gametes.vision.arrays import Array

Built = TypeVar("Built")
Schema = TypeVar("Schema", bound=BaseModel)

MODEL_FORMAT = Format("model", ModelError, (add_weight_names, dict))  # version 3 only adds optional values


@dataclass(frozen=True)
class CheckedArchive:
    """The contents of a stored archive, with methods that check each value as it is taken out.

    A file is reported as damaged only when one of these checks fails, so that a bug is never blamed on the file.

    Attributes
    ----------
    header : dict
        Migrated to the current format.
    arrays : dict of str to array
        All hold finite numbers.
    damage_error : callable
        Makes the error to raise from the reason why the file is damaged.
    """

    header: Header
    arrays: dict[str, Array]
    damage_error: Callable[[object], GametesError]

    @classmethod
    def read(cls, path: Path, file_format: Format[Header], damage_error: Callable[[object], GametesError]) -> Self:
        """Read an archive of any released version. A missing file raises `FileNotFoundError`."""
        try:
            header, arrays = read_archive(path)
        except FileNotFoundError:
            raise
        except (OSError, ValueError) as error:
            raise damage_error(error) from error
        if "format" not in header:
            raise damage_error("it states no format version")
        header = file_format.migrate(header, header["format"], path)
        if not all(values.dtype.kind in "biuf" and np.isfinite(values).all() for values in arrays.values()):
            raise damage_error("it holds values that are not finite numbers")
        return cls(header, arrays, damage_error)

    def require(self, condition: object, reason: str) -> None:
        """Report the file as damaged, for the given reason, unless the condition is true."""
        if not condition:
            raise self.damage_error(reason)

    def parse_header(self, schema: type[Schema]) -> Schema:
        """Return the header as an instance of a pydantic model."""
        try:
            return validated(schema, self.header)
        except ValueError as error:
            raise self.damage_error(error) from error

    def array(self, name: str, *shapes: tuple[int | None, ...]) -> Array:
        """Return an array that must have one of the given shapes, in which None stands for any length."""
        self.require(name in self.arrays, f"it has no array '{name}'")
        values = self.arrays[name]
        for shape in shapes:
            if len(shape) == values.ndim and all(size in (None, values.shape[axis]) for axis, size in enumerate(shape)):
                return values
        raise self.damage_error(f"its array '{name}' has the wrong shape {values.shape}")


class _CommonHeader(BaseModel):
    kind: str
    weights: Weights


def model_path(model: object, wanted: str) -> Path:
    """Return the file of a model that was given by its path or by the name of a bundled model.

    Anything else raises a `ModelError`, which says that `wanted` is needed, such as "a sperm model".
    """
    if not isinstance(model, str | Path):
        raise ModelError(f"This needs {wanted} or the path of one, but got a {type(model).__name__}.")
    if isinstance(model, str) and model in {path.stem for path in BUNDLED.glob("*.npz")}:
        return BUNDLED / f"{model}.npz"
    return Path(model)


def open_model_file(path: Path, *kinds: str) -> CheckedArchive:
    """Read a model file of any released version, which must be of one of the given kinds.

    Raises
    ------
    ModelError
        If the file is missing, damaged, of another kind, or from a newer release.
    """
    if not path.is_file():
        raise ModelError(f"There is no model file {path}.")
    archive = CheckedArchive.read(
        path, MODEL_FORMAT, lambda reason: ModelError(f"{path} is damaged, or not a napari-gametes model ({reason}).")
    )
    header = archive.parse_header(_CommonHeader)
    if header.kind not in kinds:
        wanted = " or ".join(f"'{kind}'" for kind in kinds)
        raise ModelError(f"{path} is a file of the kind '{header.kind}'. Choose one of the kind {wanted}.")
    for name in header.weights.values():
        if not is_bundled(name):
            raise ModelError(f"{path} was made with the weights {name}, which are newer. Update napari-gametes.")
    return archive


def write_model(path: str | Path, kind: str, header: Header, arrays: dict[str, Array]) -> None:
    """Write a model file atomically. The header's `weights` must name the networks that the model depends on."""
    write_archive(Path(path), {"format": MODEL_FORMAT.version, "kind": kind, **header}, arrays, compress=True)


def fingerprint(header: Header, arrays: dict[str, Array]) -> str:
    """Return the hexadecimal SHA-256 of a model's fitted values, which does not depend on the file's name or format."""
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name in sorted(arrays):
        digest.update(name.encode() + np.ascontiguousarray(arrays[name]).tobytes())
    return digest.hexdigest()


def dataclass_to_arrays(prefix: str, part: Any) -> dict[str, Array]:
    """Return the fields of a dataclass as arrays, each named ``prefix.field``."""
    return {f"{prefix}.{field.name}": np.asarray(getattr(part, field.name)) for field in fields(part)}


def dataclass_from_arrays(kind: type[Built], prefix: str, arrays: dict[str, Array]) -> Built:
    """Rebuild a dataclass from the arrays that `dataclass_to_arrays` returned."""
    dataclass: Any = kind
    return kind(**{field.name: arrays[f"{prefix}.{field.name}"] for field in fields(dataclass)})


class ExampleEntry(BaseModel):
    """The header entry of one stored `Example`."""

    class_name: str = Field(alias="class")
    direction: float
    drawn: bool
    by_paper: bool = False
    from_whole_picture: list[float | None] = []
    reduction: PositiveInt
    channels: tuple[str, ...]
    finding_channel: int | None
    pixel_size: float | None


def examples_to_file(examples: Sequence[Example]) -> tuple[list[Header], dict[str, Array]]:
    """Return the header entries and the arrays that store some examples."""
    entries = [
        {
            "class": example.class_name,
            "direction": example.direction,
            "drawn": example.is_drawn,
            "by_paper": example.is_from_paper_segmentation,
            "from_whole_picture": [value if np.isfinite(value) else None for value in example.whole_image_features],
            "reduction": example.reduction,
            "channels": list(example.picture.channels),
            "finding_channel": example.picture.finding_channel,
            "pixel_size": example.picture.pixel_size,
        }
        for example in examples
    ]
    arrays = {f"examples.pixels.{index}": example.picture.planes[0] for index, example in enumerate(examples)}
    if examples:
        arrays["examples.outlines"] = np.stack([example.outline for example in examples])
    return entries, arrays


def read_examples(archive: CheckedArchive, entries: Sequence[ExampleEntry]) -> tuple[Example, ...]:
    """Read the examples that `examples_to_file` stored."""
    if not entries:
        return ()
    outlines = archive.array("examples.outlines", (len(entries), None, 2))
    examples = []
    for index, entry in enumerate(entries):
        pixels = archive.array(f"examples.pixels.{index}", (None, None), (None, None, None))
        examples.append(
            Example(
                picture=Picture([pixels], entry.channels, entry.finding_channel, entry.pixel_size),
                reduction=entry.reduction,
                outline=outlines[index],
                direction=entry.direction,
                class_name=entry.class_name,
                is_drawn=entry.drawn,
                is_from_paper_segmentation=entry.by_paper,
                whole_image_features=tuple(np.array(entry.from_whole_picture, float).tolist()),
            )
        )
    return tuple(examples)


def export_model(model: Model, path: str | Path, with_pictures: bool = False) -> None:
    """Write a model for sharing. Unlike ``model.save``, this leaves out the images of its training cells.

    Parameters
    ----------
    model : SpermModel or PolarBodyModel
        From `load_model` or from one of the ``train_*`` functions.
    path : str or Path
        The .npz file to write.
    with_pictures : bool
        Include the training images, so that the recipient can retrain the model.

    Raises
    ------
    ModelError
        If `model` is not a model, or if `with_pictures` is true and the model has no training images.

    Examples
    --------
    >>> from napari_gametes import export_model, load_model
    >>> export_model(load_model("human-stained"), "shared.npz")
    >>> load_model("shared.npz").classes
    ('non-normal', 'normal')
    """
    if not hasattr(model, "without_training_images"):
        raise ModelError(f"This needs a model, but got a {type(model).__name__}. Open a model file with load_model.")
    if with_pictures and not model.has_training_images:
        raise ModelError(f"The model {model.name} has no training images to export.")
    (model if with_pictures else model.without_training_images()).save(path)
