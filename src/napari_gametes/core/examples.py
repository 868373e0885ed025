"""Labelled cells, each in a small crop of its image. Models and protocols store their training cells in this form."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from napari_gametes.core.cells import NOT_DRAWN, Cells
from napari_gametes.core.picture import MIN_SIDE, Picture
from napari_gametes.vision.arrays import Array, Floats


@dataclass(frozen=True, eq=False)
class Example:
    """One labelled cell, in a small crop of its image.

    Attributes
    ----------
    picture : Picture
        The crop: one plane, with the file's own colours and bit depth. Its `pixel_size` is that of the original.
    reduction : int
        The factor by which the crop was shrunk: 1, or a power of 2 for a very large cell.
    outline : (vertices, 2) float array
        As (y, x) in the crop.
    direction : float
        A head's direction from neck to tip, in radians. It is 0 for an oocyte.
    class_name : str
        The class that the user assigned.
    is_drawn : bool
        Whether the user drew the outline or supplied it as a mask. Retraining then keeps the outline.
    is_from_paper_segmentation : bool
        Whether the paper's segmentation of the whole image gave the outline. Retraining with that segmentation then
        keeps it.
    whole_image_features : tuple of float
        Measurements of parts that extend beyond the crop, in the gamete's own order. NaN where not measured.
    """

    picture: Picture
    reduction: int
    outline: Floats
    direction: float
    class_name: str
    is_drawn: bool
    is_from_paper_segmentation: bool = False
    whole_image_features: tuple[float, ...] = ()

    def with_pixel_size(self, pixel_size: float | None) -> Self:
        """Return a copy whose original image has another pixel size, in µm."""
        return replace(self, picture=replace(self.picture, pixel_size=pixel_size))


def crop_cells(
    picture: Picture,
    cells: Cells,
    classes: ArrayLike,
    *,
    centres: Floats,
    sizes: Floats,
    directions: Floats,
    half_width: float,
    max_size: float,
    plane: int = 0,
) -> list[Example]:
    """Crop labelled cells from their image, and return one `Example` for each.

    Parameters
    ----------
    picture : Picture
        With the `pixel_size` that applies.
    cells : Cells
        Only the labelled cells.
    classes : (cells,) array_like of str
    centres : (cells, 2) float array
        As (y, x).
    sizes : (cells,) float array
        In pixels, by whichever measure suits the gamete.
    directions : (cells,) float array
        As for `Example`.
    half_width : float
        The distance from a cell's centre to each side of its crop, as a multiple of its size.
    max_size : float
        In pixels. A larger cell is halved until it is no larger.
    plane : int
        The focal plane in which the cells were found.
    """
    pixels = picture.planes[plane]
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        # A model file holds only finite numbers, so missing pixels get the values that the analysis used.
        filled = picture.grey(plane) if pixels.ndim == 2 else picture.grey(plane)[..., None]
        pixels = np.where(np.isfinite(pixels), pixels, filled).astype(pixels.dtype)

    examples = []
    for row, class_name in zip(range(len(cells)), np.asarray(classes), strict=True):
        size = sizes[row]
        reduction = 1
        while size / reduction > max_size and min(pixels.shape[:2]) >= 2 * reduction * MIN_SIDE:
            reduction *= 2
        y, x = centres[row]
        rows = _crop_slice(y, half_width * size, reduction, pixels.shape[0])
        columns = _crop_slice(x, half_width * size, reduction, pixels.shape[1])
        crop = _block_mean(pixels[rows, columns], reduction)
        # Coordinates count from the centre of the first pixel, half a pixel inside the edge that stays in place.
        outline = (cells.outlines[row] - (rows.start, columns.start) + 0.5) / reduction - 0.5
        examples.append(
            Example(
                picture=Picture([crop], picture.channels, picture.finding_channel, picture.pixel_size),
                reduction=reduction,
                outline=outline.astype(np.float32),
                direction=float(directions[row]),
                class_name=str(class_name),
                is_drawn=bool(cells.drawn_by[row] != NOT_DRAWN),
            )
        )
    return examples


def _crop_slice(centre: float, half_width: float, reduction: int, size: int) -> slice:
    """Return a crop's extent along one axis: inside the image, in whole blocks, and at least `MIN_SIDE` blocks long."""
    blocks = size // reduction
    start = np.clip(np.floor((centre - half_width) / reduction), 0, blocks - MIN_SIDE)
    stop = np.clip(np.ceil((centre + half_width + 1) / reduction), start + MIN_SIDE, blocks)
    return slice(int(start) * reduction, int(stop) * reduction)


def _block_mean(pixels: Array, reduction: int) -> Array:
    """Average square blocks of pixels into a new array of the same type."""
    if reduction == 1:
        return pixels.copy()
    height, width, *channels = pixels.shape
    blocks = pixels.reshape(height // reduction, reduction, width // reduction, reduction, *channels)
    means = blocks.mean(axis=(1, 3))
    if pixels.dtype.kind != "f":
        means = means.round()
    return means.astype(pixels.dtype)
