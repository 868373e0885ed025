"""Keep a wrong pixel size out of a model, where it would distort the size of every head that is classified."""

from dataclasses import replace

import numpy as np

from napari_gametes.core.errors import ModelError
from napari_gametes.core.pixel_size import PlausibleSize
from napari_gametes.sperm.classify.labelled import LabelledHeads
from napari_gametes.sperm.measure.morphometry import length
from napari_gametes.vision.arrays import Floats

# Set by hand, with a margin on both sides, for the heads of mammals, fowl and most fish.
PLAUSIBLE_HEAD_SIZE = PlausibleSize(length, min_um=1.5, max_um=60, wording="a head {} µm long")

# Both set by hand.
_SUSPECT_SIZE_RATIO = 5.0  # half of the factor of ten that a misplaced decimal point gives
_SUSPECT_LENGTH_RATIO = 3.0  # of lengths in µm; samples of one species differ by less


def drop_implausible_pixel_sizes(labelled: LabelledHeads, given: float | None) -> tuple[LabelledHeads, str]:
    """Drop all pixel sizes of one or more labelled heads if any is implausible, and return a note for the user.

    If the implausible size is `given`, the one that the user set, a `ModelError` is raised instead.
    """
    lengths = length(labelled.heads)
    is_known = np.isfinite(labelled.pixel_sizes)
    if not is_known.any():
        return labelled, _magnification_note(lengths)

    pixel_sizes = np.unique(labelled.pixel_sizes[is_known])
    lengths_um = np.array([size * np.median(lengths[labelled.pixel_sizes == size]) for size in pixel_sizes])
    if error := _pixel_size_error(pixel_sizes, lengths_um):
        if given is not None:
            raise ModelError(f"{error} Correct the pixel size, or leave it out.")
        note = f"{error} So no pixel size is used, and one magnification is assumed."
        return _without_pixel_sizes(labelled), f"{note} {_magnification_note(lengths)}".strip()
    if not is_known.all():
        unknown = np.count_nonzero(~is_known)
        return labelled, f"{unknown} heads have no pixel size, so none is used, and one magnification is assumed."
    if pixel_sizes[-1] >= _SUSPECT_SIZE_RATIO * pixel_sizes[0]:
        span = f"{pixel_sizes[0]:.3g} to {pixel_sizes[-1]:.3g} µm"
        return labelled, f"The pixel sizes run from {span}. They are used, since the heads' lengths agree."
    return labelled, ""


def _pixel_size_error(pixel_sizes: Floats, lengths_um: Floats) -> str:
    """Return why some ascending pixel sizes are implausible, given the median head length at each, or else ""."""
    for size, length_um in zip(pixel_sizes, lengths_um, strict=True):
        if not PLAUSIBLE_HEAD_SIZE.min_um <= length_um <= PLAUSIBLE_HEAD_SIZE.max_um:
            return (
                f"A pixel size of {size:.3g} µm makes the heads {length_um:.3g} µm long, "
                f"outside {PLAUSIBLE_HEAD_SIZE.min_um:g} to {PLAUSIBLE_HEAD_SIZE.max_um:g} µm."
            )
    if (
        pixel_sizes[-1] >= _SUSPECT_SIZE_RATIO * pixel_sizes[0]
        and lengths_um.max() >= _SUSPECT_LENGTH_RATIO * lengths_um.min()
    ):
        return (
            f"The pixel sizes run from {pixel_sizes[0]:.3g} to {pixel_sizes[-1]:.3g} µm, "
            f"which makes the heads {lengths_um.min():.3g} to {lengths_um.max():.3g} µm long."
        )
    return ""


def _magnification_note(lengths: Floats) -> str:
    """Return a note if the (heads,) lengths in pixels cannot all come from one magnification, or else ""."""
    ratios = lengths / np.sort(lengths)[len(lengths) // 2]
    outliers = np.count_nonzero((ratios >= _SUSPECT_SIZE_RATIO) | (ratios <= 1 / _SUSPECT_SIZE_RATIO))
    if not outliers:
        return ""
    return (
        f"{outliers} heads differ at least {_SUSPECT_SIZE_RATIO:g}-fold from the median length in pixels. "
        "Crops of several magnifications each need their pixel size."
    )


def _without_pixel_sizes(labelled: LabelledHeads) -> LabelledHeads:
    """Remove every pixel size, also from the examples."""
    examples = [example.with_pixel_size(None) for example in labelled.examples]
    return replace(labelled, pixel_sizes=np.full(len(labelled.heads), np.nan), examples=tuple(examples))
