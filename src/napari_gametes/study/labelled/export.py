"""Write labelled cells as class folders, which the `train` commands and other programs read."""

from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import tifffile

from napari_gametes.core.errors import InputError
from napari_gametes.core.examples import Example
from napari_gametes.core.progress import Progress, no_progress
from napari_gametes.io.atomic import atomic
from napari_gametes.io.class_names import folder_name
from napari_gametes.study.labelled.store import CellStore
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.geometry import area_and_centre

_MICROMETRES_PER_CENTIMETRE = 10_000
_SUBFOLDER = "labelled cells"


def write_class_folders(store: CellStore, folder: Path, progress: Progress = no_progress) -> Counter[str]:
    """Write each cell as a centred colour TIFF with its pixel size, in its class's subfolder. Return the class counts.

    The folder must be new or empty, or a cell whose class has changed would be in two subfolders. An `InputError` is
    raised if it is not, or if the store has no cells.
    """
    if not _is_empty(folder):
        raise InputError(f"{folder} is not empty. Choose a new folder, so that no cell ends up in two classes.")
    examples = store.examples(progress)
    if not examples:
        raise InputError("No cell has a class yet. Give some a class on the Review tab.")
    written: Counter[str] = Counter()
    for done, example in enumerate(examples):
        progress(done, len(examples), "Writing the cells")
        written[example.class_name] += 1
        _write_crop(folder / folder_name(example.class_name) / f"cell-{done + 1:05}.tif", example)
    return written


def choose_export_folder(folder: Path) -> Path:
    """Return the folder itself if it is empty, or else an unused subfolder of it."""
    if _is_empty(folder):
        return folder
    target = folder / _SUBFOLDER
    number = 1
    while not _is_empty(target):
        number += 1
        target = folder / f"{_SUBFOLDER} {number}"
    return target


def _is_empty(folder: Path) -> bool:
    """Return whether a folder does not exist or has only hidden files."""
    if not folder.exists():
        return True
    return folder.is_dir() and all(path.name.startswith(".") for path in folder.iterdir())


def _write_crop(path: Path, example: Example) -> None:
    """Write the channels in which the cell was found: all colours, or the chosen channel."""
    pixels = _centred_crop(example)
    pixels_per_unit = 1.0
    unit = tifffile.RESUNIT.NONE
    if example.picture.pixel_size:
        pixels_per_unit = _MICROMETRES_PER_CENTIMETRE / example.picture.pixel_size
        unit = tifffile.RESUNIT.CENTIMETER
    with atomic(path) as temporary:
        tifffile.imwrite(
            temporary,
            pixels,
            photometric="rgb" if pixels.ndim == 3 else "minisblack",
            metadata=None,
            resolution=(pixels_per_unit, pixels_per_unit),
            resolutionunit=unit,
        )


def _centred_crop(example: Example) -> Array:
    """Return a crop at its original scale. If the image's border left the cell off centre, the edge is repeated."""
    pixels = example.picture.for_finding()
    _, centre = area_and_centre(example.outline)
    excess_before = np.round(2 * centre - (np.array(pixels.shape[:2]) - 1)).astype(int)
    margins = [(max(-excess, 0), max(excess, 0)) for excess in excess_before.tolist()]
    pixels = np.pad(pixels, margins + [(0, 0)] * (pixels.ndim - 2), mode="edge")
    if example.reduction == 1:
        return pixels
    # Without a pixel size, only equal magnification keeps the cells' sizes comparable.
    enlarged = cv2.resize(pixels.astype(np.float64), None, fx=example.reduction, fy=example.reduction)
    return (enlarged if pixels.dtype.kind == "f" else enlarged.round()).astype(pixels.dtype)
