"""Write labelled cells as class folders, which the `train` commands and other programs read."""

from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import tifffile

from napari_gametes.core.errors import InputError
from napari_gametes.core.examples import Example
from napari_gametes.core.progress import Progress, ignore
from napari_gametes.io.atomic import atomic
from napari_gametes.io.class_names import folder_name
from napari_gametes.study.labelled.store import CellStore
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.geometry import area_and_centre

_MICROMETRES_PER_CENTIMETRE = 10_000
_SUBFOLDER = "labelled cells"


def write_class_folders(store: CellStore, folder: Path, progress: Progress = ignore) -> Counter[str]:
    """Write each cell as a TIFF in its class's subfolder: centred, in colour, and with its pixel size.

    Parameters
    ----------
    store : CellStore
    folder : Path
        New or empty, since a cell that has changed its class would otherwise stand in two.
    progress : callable, optional

    Returns
    -------
    Counter of str
        How many cells each class got.

    Raises
    ------
    InputError
        If the folder is in use, or the store holds no cells.
    """
    if not _is_free(folder):
        raise InputError(f"{folder} is not empty. Choose a new folder, so that no cell stands in two classes.")
    examples = store.examples(progress)
    if not examples:
        raise InputError("No cell has a class yet. Give some a class on the Review tab.")
    written: Counter[str] = Counter()
    for done, example in enumerate(examples):
        progress(done, len(examples), "Writing the cells")
        written[example.class_name] += 1
        _write_crop(folder / folder_name(example.class_name) / f"cell-{done + 1:05}.tif", example)
    return written


def free_folder_in(folder: Path) -> Path:
    """Give a folder itself if it is empty, and else a name in it that is not taken."""
    if _is_free(folder):
        return folder
    target = folder / _SUBFOLDER
    number = 1
    while not _is_free(target):
        number += 1
        target = folder / f"{_SUBFOLDER} {number}"
    return target


def _is_free(folder: Path) -> bool:
    """Tell whether a folder is new, or holds none but hidden files."""
    if not folder.exists():
        return True
    return folder.is_dir() and all(path.name.startswith(".") for path in folder.iterdir())


def _write_crop(path: Path, example: Example) -> None:
    """Write what the cell was found in: its colours, or the chosen channel."""
    pixels = _centred(example)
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


def _centred(example: Example) -> Array:
    """Give a cut at its original size, with its edge repeated where the picture's own left the cell off centre."""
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
