"""Settle the pixel size of an image layer, and say where it came from."""

from typing import Any

from napari_gametes.core.pixel_size import is_same_size
from napari_gametes.plugin.controls.form import Form
from napari_gametes.plugin.layers.images import pixel_size_for
from napari_gametes.study.images import ImageSet
from napari_gametes.study.protocols.protocol import Protocol


def calibration_for(
    layer: Any, images: ImageSet, form: Form[Any], protocol: Protocol
) -> tuple[dict[str, Any], list[str]]:
    """Choose the pixel size: one typed for these images, else the layer's, else each file's, else the objective's.

    `layer` may be None if no layer shows the images. `form` holds the typed size or the objective's.

    Returns
    -------
    values : dict
        The settings `pixel_size` and `prefer_own_pixel_size`.
    notes : list of str
        Sentences about any size that was ignored or assumed.
    """
    given = form.value("pixel_size")
    is_fallback = given is not None and form.value("prefer_own_pixel_size")
    pixel_size = None if is_fallback else given
    notes: list[str] = []
    if layer is not None:
        pixel_size, notes = pixel_size_for(layer, images, pixel_size)
    if not is_fallback:
        own = images.pixel_size
        if given and own and not notes and not is_same_size(given, own):
            notes = [f"The pixel size {given:g} µm counts, and not the files' own {own:g} µm."]
        return {"pixel_size": pixel_size, "prefer_own_pixel_size": False}, notes

    own = pixel_size or images.pixel_size
    if own is None:
        notes += _about_the_objective(protocol, given, images.shape)
    elif not is_same_size(given, own):
        notes.append(f"The picture's own pixel size, {own:g} µm, counts, and not the objective's {given:g} µm.")
    return {"pixel_size": pixel_size or given, "prefer_own_pixel_size": pixel_size is None}, notes


def _about_the_objective(protocol: Protocol, pixel_size: float, shape: tuple[int, int]) -> list[str]:
    """Return notes on the objective whose pixel size is assumed, since images do not record their objective."""
    if pixel_size != protocol.settings.pixel_size:
        return []
    notes = [f"Objective '{protocol.objective}': {pixel_size:g} µm a pixel."]
    calibrated_on = protocol.objectives[protocol.objective].picture_shape
    if calibrated_on and sorted(calibrated_on) != sorted(shape):
        notes.append(
            f"That was calibrated on {calibrated_on[1]} x {calibrated_on[0]} pixels, and these pictures have "
            f"{shape[1]} x {shape[0]}: check the camera and its binning."
        )
    return notes
