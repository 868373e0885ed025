"""Labelled cells in small cuts of their pictures: what a model keeps, and what gathers in a protocol."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from napari_gametes.core.cells import MACHINE, Cells
from napari_gametes.core.picture import MIN_SIDE, Picture
from napari_gametes.vision.arrays import Array, Floats


@dataclass(frozen=True, eq=False)
class Example:
    """One labelled cell, in a small cut of its picture.

    Attributes
    ----------
    picture : Picture
        One plane, with the file's own colour and bit depth. Its `pixel_size` is that of the original.
    reduction : int
        How many of the original's pixels make one of the cut's, each way: 1, or a power of 2 for a very large cell.
    outline : (vertices, 2) float array
        As (y, x) in the cut.
    direction : float
        Of a head, from the neck to the tip, in radians. 0 for a cell that has none.
    class_name : str
        What a person called it.
    is_drawn : bool
        Whether a person drew the outline or gave it as a mask. It then stands when the model is fitted again.
    is_by_paper : bool
        Whether the paper's segmentation gave it, from the whole picture. It then stands for that segmentation.
    from_whole_picture : tuple of float
        What was measured of parts that reach beyond the cut, in the gamete's own order. NaN where it was not.
    """

    picture: Picture
    reduction: int
    outline: Floats
    direction: float
    class_name: str
    is_drawn: bool
    is_by_paper: bool = False
    from_whole_picture: tuple[float, ...] = ()

    def with_pixel_size(self, pixel_size: float | None) -> Self:
        """Make a copy whose original has another pixel size, in µm."""
        return replace(self, picture=replace(self.picture, pixel_size=pixel_size))


@dataclass(frozen=True)
class Framing:
    """How much of the picture goes with each cell.

    Attributes
    ----------
    centres : (cells, 2) float array
        As (y, x).
    sizes : (cells,) float array
        In pixels, by whichever measure suits the gamete.
    directions : (cells,) float array
        As an `Example` keeps them.
    reach : float
        How many sizes the cut reaches each way from the centre.
    largest : float
        The size in pixels above which a cell is halved.
    """

    centres: Floats
    sizes: Floats
    directions: Floats
    reach: float
    largest: float


def cut_cells(picture: Picture, cells: Cells, classes: ArrayLike, framing: Framing, plane: int = 0) -> list[Example]:
    """Cut labelled cells out of their picture.

    Parameters
    ----------
    picture : Picture
        With the `pixel_size` that is in force.
    cells : Cells
        The labelled ones only.
    classes : (cells,) array_like of str
        Each cell's class.
    framing : Framing
    plane : int
        The focal plane in which the cells were found.

    Returns
    -------
    list of Example
        One for each cell.
    """
    pixels = picture.planes[plane]
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        # A model file holds finite numbers only, so the gaps get what the analysis saw there.
        seen = picture.grey(plane) if pixels.ndim == 2 else picture.grey(plane)[..., None]
        pixels = np.where(np.isfinite(pixels), pixels, seen).astype(pixels.dtype)

    examples = []
    for row, class_name in zip(range(len(cells)), np.asarray(classes), strict=True):
        size = framing.sizes[row]
        reduction = 1
        while size / reduction > framing.largest and min(pixels.shape[:2]) >= 2 * reduction * MIN_SIDE:
            reduction *= 2
        y, x = framing.centres[row]
        rows = _span(y, framing.reach * size, reduction, pixels.shape[0])
        columns = _span(x, framing.reach * size, reduction, pixels.shape[1])
        cut = _reduced(pixels[rows, columns], reduction)
        # Coordinates count from the centre of the first pixel, half a pixel inside the edge that stays in place.
        outline = (cells.outlines[row] - (rows.start, columns.start) + 0.5) / reduction - 0.5
        examples.append(
            Example(
                picture=Picture([cut], picture.channels, picture.finding_channel, picture.pixel_size),
                reduction=reduction,
                outline=outline.astype(np.float32),
                direction=float(framing.directions[row]),
                class_name=str(class_name),
                is_drawn=bool(cells.drawn_by[row] != MACHINE),
            )
        )
    return examples


def examples_to_file(examples: Sequence[Example]) -> tuple[list[dict[str, Any]], dict[str, Array]]:
    """Lay examples out for a file.

    Parameters
    ----------
    examples : sequence of Example

    Returns
    -------
    entries : list of dict
        One for each example, for the file's JSON header.
    arrays : dict of str to array
        Each example's pixels, and the (examples, vertices, 2) outlines. Empty without examples.
    """
    entries = [
        {
            "class": example.class_name,
            "direction": example.direction,
            "drawn": example.is_drawn,
            "by_paper": example.is_by_paper,
            "from_whole_picture": [value if np.isfinite(value) else None for value in example.from_whole_picture],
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


def examples_from_file(entries: Sequence[Mapping[str, Any]], arrays: Mapping[str, Array]) -> tuple[Example, ...]:
    """Undo `examples_to_file`.

    Parameters
    ----------
    entries : sequence of mapping
        From the file's header.
    arrays : mapping of str to array
        All of the file's.

    Returns
    -------
    tuple of Example

    Raises
    ------
    ValueError
        If an example's arrays are not a picture and an outline.
    """
    examples = []
    for index, entry in enumerate(entries):
        pixels = arrays[f"examples.pixels.{index}"]
        outline = arrays["examples.outlines"][index]
        if pixels.ndim not in (2, 3) or outline.ndim != 2 or outline.shape[1] != 2:
            raise ValueError(f"its training cell {index} is not a picture with an outline")
        picture = Picture([pixels], tuple(entry["channels"]), entry["finding_channel"], entry["pixel_size"])
        examples.append(
            Example(
                picture=picture,
                reduction=entry["reduction"],
                outline=outline,
                direction=entry["direction"],
                class_name=entry["class"],
                is_drawn=entry["drawn"],
                is_by_paper=entry.get("by_paper", False),
                from_whole_picture=tuple(np.array(entry.get("from_whole_picture", ()), float).tolist()),
            )
        )
    return tuple(examples)


def _span(centre: float, reach: float, reduction: int, size: int) -> slice:
    """Choose the pixels along one axis: inside the picture, in whole blocks, and enough for a picture."""
    blocks = size // reduction
    start = np.clip(np.floor((centre - reach) / reduction), 0, blocks - MIN_SIDE)
    stop = np.clip(np.ceil((centre + reach + 1) / reduction), start + MIN_SIDE, blocks)
    return slice(int(start) * reduction, int(stop) * reduction)


def _reduced(pixels: Array, reduction: int) -> Array:
    """Average square blocks of pixels into a new array of the same type."""
    if reduction == 1:
        return pixels.copy()
    height, width, *channels = pixels.shape
    blocks = pixels.reshape(height // reduction, reduction, width // reduction, reduction, *channels)
    means = blocks.mean(axis=(1, 3))
    if pixels.dtype.kind != "f":
        means = means.round()
    return means.astype(pixels.dtype)
