"""What the axes of an image layer hold. napari's own reader forgets that, so the file is asked."""

from pathlib import Path
from typing import Any

import tifffile

from napari_gametes.io.axes import CHANNELS, COLUMNS, DEPTH, PAGES, POSITIONS, ROWS, SAMPLES, TIME, UNNAMED
from napari_gametes.io.discovery import TIFFS
from napari_gametes.plugin.images import IMAGES

_LABELS = {
    TIME: ("t", "time", "timepoint"),
    DEPTH: ("z", "depth"),
    CHANNELS: ("c", "ch", "channel", "channels"),
    POSITIONS: ("p", "position", "positions", "scene", "field"),
}
_LETTER_OF_LABEL = {label: letter for letter, labels in _LABELS.items() for label in labels}


def axis_codes_of(layer: Any, shape: tuple[int, ...]) -> str:
    """Give one of the letters of `io.axes` for each axis of a layer's data, which has this shape."""
    outer_count = layer.ndim - 2
    letters = [_LETTER_OF_LABEL.get(label.strip().lower(), UNNAMED) for label in layer.axis_labels[:outer_count]]
    if set(letters) == {UNNAMED} and layer.source.path and IMAGES not in layer.metadata:
        letters = _letters_in_file(Path(layer.source.path), shape, outer_count)
    return "".join(letters) + ROWS + COLUMNS + (SAMPLES if layer.rgb else "")


def _letters_in_file(path: Path, shape: tuple[int, ...], outer_count: int) -> list[str]:
    """Name the axes before y and x after a TIFF's, if the layer ends in its shape. Earlier ones run over files."""
    letters = [UNNAMED] * outer_count
    long_axes = [axis for axis, size in enumerate(shape) if size > 1]
    stored = _tiff_axes(path)
    own_axes = long_axes[len(long_axes) - len(stored) :]
    if [shape[axis] for axis in own_axes] != [size for _, size in stored]:
        return letters
    for axis, (letter, _) in zip(own_axes, stored, strict=True):
        if axis < outer_count and letter not in (PAGES, ROWS, COLUMNS):
            letters[axis] = letter
    return letters


def _tiff_axes(path: Path) -> list[tuple[str, int]]:
    """List the letter and length of each axis longer than 1 in a TIFF, or in a folder's first. Else none."""
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    tiff = next((file for file in files if file.suffix.lower() in TIFFS and not file.name.startswith(".")), None)
    if tiff is None:
        return []
    try:
        with tifffile.TiffFile(tiff) as file:
            series = file.series[0]
            return [(letter, size) for letter, size in zip(series.axes, series.shape, strict=True) if size > 1]
    except (OSError, ValueError, IndexError):  # the file has gone or changed since the layer was read
        return []
