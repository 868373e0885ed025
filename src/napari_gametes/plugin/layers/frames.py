"""Determine which images to analyse for an image layer, whichever reader created it, and what its axes mean."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from napari_builtins.io import magic_imread

from napari_gametes.core.errors import InputError
from napari_gametes.core.lazy_stack import LazyStack
from napari_gametes.core.picture import to_grey
from napari_gametes.core.settings import Settings
from napari_gametes.io.axes import CHANNELS, COLUMNS, DEPTH, PAGES, POSITIONS, ROWS, SAMPLES, TIME, UNNAMED
from napari_gametes.io.calibration import Calibration
from napari_gametes.io.discovery import TIFFS
from napari_gametes.plugin.layers.images import IMAGES, calibration_of, full_data, image_layer, scale_options
from napari_gametes.plugin.layers.planes import PlaneAxes
from napari_gametes.study.images import ImageSet, array_scene

_LABELS = {
    TIME: ("t", "time", "timepoint"),
    DEPTH: ("z", "depth"),
    CHANNELS: ("c", "ch", "channel", "channels"),
    POSITIONS: ("p", "position", "positions", "scene", "field"),
}
_CODE_OF_LABEL = {label: code for code, labels in _LABELS.items() for label in labels}


@dataclass(frozen=True)
class LayerImages:
    """The images to analyse for a layer.

    Attributes
    ----------
    images : ImageSet
        If the layer shows files as a batch reads them, the set refers to those files and shares their corrections.
    axes : PlaneAxes or None
        The position of the planes in the layer. None if the layer does not show them, so they need a new layer.
    notes : list of str
        Sentences that tell the user about any automatic decisions.
    """

    images: ImageSet
    axes: PlaneAxes | None
    notes: list[str] = field(default_factory=list)


def images_in_layer(viewer: Any, layer: Any, settings: Settings, keep_layer: bool = False) -> LayerImages:
    """Return the images to analyse for a layer, which may come from any reader or from an array.

    The settings `stack` and `channel` apply. If they choose no channel, the one that the viewer displays is
    used. With `keep_layer`, the layer is analysed as it is even if its file would be read differently, which is
    needed when masks are drawn on it.
    """
    is_square = calibration_of(layer).aspect == 1
    if keep_layer and not is_square:
        raise InputError(f"The scale of '{layer.name}' has non-square pixels, but masks need square ones.")
    opened = layer.metadata.get(IMAGES)
    if opened is not None and not opened.array_frames and is_square:
        as_shown = _read_layer(viewer, layer, Settings())
        if _matches_files(opened, as_shown.images, full_data(layer)):
            return _with_settings(opened, as_shown, settings)
    in_layer = _read_layer(viewer, layer, settings)
    on_disk = _open_source_file(layer, in_layer.images.settings)
    if on_disk is None or in_layer.axes is None:
        return in_layer
    if _matches_files(on_disk, in_layer.images, full_data(layer)):
        return replace(in_layer, images=on_disk)
    if not keep_layer and _is_unchanged_napari_layer(layer):
        note = f"napari's reader shows {on_disk.name} incompletely or incorrectly, so it was opened again."
        return LayerImages(on_disk, None, [*in_layer.notes, note])
    note = f"The layer differs from {on_disk.name}, so that file's pixel size and corrections do not apply."
    return replace(in_layer, notes=[*in_layer.notes, note])


def ensure_layer(viewer: Any, layer: Any, found: LayerImages) -> tuple[Any, PlaneAxes]:
    """Return a layer that shows the images, and its axes. If a new layer has to be added, the old one is hidden."""
    if found.axes is not None:
        return layer, found.axes
    layers = image_layer(found.images)
    if not layers:
        raise InputError(f"The images of '{layer.name}' can no longer be read.")
    data, options, _ = layers[0]
    shape = found.images.layer_shape
    options |= scale_options(calibration_of(layer).pixel_size, len(shape))
    layer.visible = False
    return viewer.add_image(data, **options), PlaneAxes(shape[:-2])


def _read_layer(viewer: Any, layer: Any, settings: Settings) -> LayerImages:
    """Return the images in the layer's own data, ignoring any file that it came from."""
    data = full_data(layer)
    outer_shape = tuple(data.shape[: layer.ndim - 2])
    codes = axis_codes_of(layer, tuple(data.shape))
    long_axes = [axis for axis, size in enumerate(outer_shape) if size > 1]
    channel_axis = next((axis for axis in long_axes if codes[axis] == CHANNELS), None)
    notes = []
    if channel_axis is not None and settings.channel is None and settings.stack != "frames":
        displayed = round(layer.world_to_data(viewer.dims.point)[channel_axis])
        settings = settings.changed(channel=int(np.clip(displayed, 0, outer_shape[channel_axis] - 1)))
        notes.append(f"Channel {settings.channel}, the displayed one, was analysed.")

    aspect = calibration_of(layer).aspect
    scene = array_scene(data, codes, settings, calibration_of(layer) if aspect != 1 else Calibration())
    images = ImageSet.from_array(scene, layer.name, settings)
    if aspect != 1:
        return LayerImages(images, None, [*notes, "The layer's pixels are not square, so it was stretched."])
    meanings = zip(long_axes, scene.axes.codes, strict=False)  # the scene has the axes longer than 1, then y and x
    steps = {CHANNELS: scene.axes.channel, SAMPLES: scene.axes.colour_index or 0}
    chosen = {axis: steps[code] for axis, code in meanings if code in steps}
    return LayerImages(images, PlaneAxes(outer_shape, chosen), notes)


def _with_settings(opened: ImageSet, as_shown: LayerImages, settings: Settings) -> LayerImages:
    """Keep the planes that were chosen when the files were opened, unless the settings now ask for others."""
    wanted = opened.settings.changed(channel=settings.channel)
    if settings.stack != "auto":
        wanted = wanted.changed(stack=settings.stack)
    if (wanted.stack, wanted.channel) == (opened.settings.stack, opened.settings.channel):
        return replace(as_shown, images=opened)
    images = ImageSet.from_sources(opened.name, opened.sources, wanted)
    return LayerImages(images, None, [f"{opened.name} was opened again, with the other channel or stack axis."])


def _open_source_file(layer: Any, settings: Settings) -> ImageSet | None:
    """Open the file from which another reader created the layer, if this plugin can read it."""
    if not layer.source.path or not Path(layer.source.path).is_file():
        return None
    for stack in dict.fromkeys([settings.stack, "frames"]):  # a short unnamed axis holds fields, as in an array
        try:
            images = ImageSet.from_paths([Path(layer.source.path)], settings.changed(stack=stack))
        except InputError:
            continue
        return images
    return None


def _matches_files(on_disk: ImageSet, in_layer: ImageSet, data: Any) -> bool:
    """Return whether a layer's data matches the files. For lazily loaded data, only the first plane is compared."""
    if on_disk.layer_shape != in_layer.layer_shape:
        return False
    if isinstance(data, LazyStack):
        return True
    planes = range(len(on_disk.planes) if isinstance(data, np.ndarray) else 1)
    try:
        return all(np.array_equal(to_grey(on_disk.read(plane)), to_grey(in_layer.read(plane))) for plane in planes)
    except InputError:
        return False


def _is_unchanged_napari_layer(layer: Any) -> bool:
    """Return whether a layer comes from napari's own reader, with its pixels and its scale unchanged."""
    if layer.source.reader_plugin != "napari" or not isinstance(layer.data, np.ndarray) or any(layer.scale != 1):
        return False
    return np.array_equal(layer.data, magic_imread(layer.source.path), equal_nan=True)


def axis_codes_of(layer: Any, shape: tuple[int, ...]) -> str:
    """Return one axis code from `io.axes` for each axis of a layer whose data has the given shape."""
    outer_count = layer.ndim - 2
    codes = [_CODE_OF_LABEL.get(label.strip().lower(), UNNAMED) for label in layer.axis_labels[:outer_count]]
    if set(codes) == {UNNAMED} and layer.source.path and IMAGES not in layer.metadata:
        codes = _codes_in_file(Path(layer.source.path), shape, outer_count)
    return "".join(codes) + ROWS + COLUMNS + (SAMPLES if layer.rgb else "")


def _codes_in_file(path: Path, shape: tuple[int, ...], outer_count: int) -> list[str]:
    """Return the codes of the axes before y and x, taken from the TIFF if the layer's last axes have its shape.

    Any earlier axes run over files, and stay unnamed.
    """
    codes = [UNNAMED] * outer_count
    long_axes = [axis for axis, size in enumerate(shape) if size > 1]
    stored = _tiff_axes(path)
    own_axes = long_axes[len(long_axes) - len(stored) :]
    if [shape[axis] for axis in own_axes] != [size for _, size in stored]:
        return codes
    for axis, (code, _) in zip(own_axes, stored, strict=True):
        if axis < outer_count and code not in (PAGES, ROWS, COLUMNS):
            codes[axis] = code
    return codes


def _tiff_axes(path: Path) -> list[tuple[str, int]]:
    """Return the code and length of each axis longer than 1 in a TIFF, or in a folder's first TIFF, if there is one."""
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    tiff = next((file for file in files if file.suffix.lower() in TIFFS and not file.name.startswith(".")), None)
    if tiff is None:
        return []
    try:
        with tifffile.TiffFile(tiff) as file:
            series = file.series[0]
            return [(code, size) for code, size in zip(series.axes, series.shape, strict=True) if size > 1]
    except (OSError, ValueError, IndexError):  # the file has gone or changed since the layer was read
        return []
