"""Keep a wrong pixel size out of a model, where it would misjudge the size of every head that is scored."""

from dataclasses import replace

import numpy as np

from napari_gametes.core.errors import ModelError
from napari_gametes.core.pixel_size import PossibleSize
from napari_gametes.sperm.classify.labelled import LabelledHeads
from napari_gametes.sperm.measure.morphometry import length
from napari_gametes.vision.arrays import Floats

# Set by hand, with room on both sides of the heads of mammals, fowl and most fish.
POSSIBLE_HEAD = PossibleSize(length, least=1.5, most=60, wording="a head {} µm long")

# Both set by hand.
_FAR_APART = 5.0  # a ratio of sizes: half of the tenfold that a slip of the decimal point gives
_UNLIKE_HEADS = 3.0  # a ratio of lengths in µm, beyond what different samples of one species show


def with_checked_pixel_sizes(labelled: LabelledHeads, given: float | None) -> tuple[LabelledHeads, str]:
    """Drop the pixel sizes of labelled heads if they cannot be right.

    Parameters
    ----------
    labelled : LabelledHeads
        At least one.
    given : float or None
        The pixel size that the user gave, in µm.

    Returns
    -------
    labelled : LabelledHeads
        Without any pixel size, in its examples too, if one was wrong.
    remark : str
        What a user should know about the sizes, or an empty string.

    Raises
    ------
    ModelError
        If the wrong one is the user's.
    """
    lengths = length(labelled.heads)
    is_known = np.isfinite(labelled.pixel_sizes)
    if not is_known.any():
        return labelled, _magnification_remark(lengths)

    pixel_sizes = np.unique(labelled.pixel_sizes[is_known])
    lengths_um = np.array([size * np.median(lengths[labelled.pixel_sizes == size]) for size in pixel_sizes])
    if objection := _objection(pixel_sizes, lengths_um):
        if given is not None:
            raise ModelError(f"{objection} Correct the pixel size, or leave it out.")
        remark = f"{objection} So no pixel size is used, and one magnification is assumed."
        return _without_pixel_sizes(labelled), f"{remark} {_magnification_remark(lengths)}".strip()
    if not is_known.all():
        unknown = np.count_nonzero(~is_known)
        return labelled, f"{unknown} heads have no pixel size, so none is used, and one magnification is assumed."
    if pixel_sizes[-1] >= _FAR_APART * pixel_sizes[0]:
        span = f"{pixel_sizes[0]:.3g} to {pixel_sizes[-1]:.3g} µm"
        return labelled, f"The pixel sizes run from {span}. They are used, since the heads' lengths agree."
    return labelled, ""


def _objection(pixel_sizes: Floats, lengths_um: Floats) -> str:
    """Say why rising (sizes,) pixel sizes are wrong, given the median head's length at each; or give nothing."""
    for size, length_um in zip(pixel_sizes, lengths_um, strict=True):
        if not POSSIBLE_HEAD.least <= length_um <= POSSIBLE_HEAD.most:
            return (
                f"A pixel size of {size:.3g} µm makes the heads {length_um:.3g} µm long, "
                f"outside {POSSIBLE_HEAD.least:g} to {POSSIBLE_HEAD.most:g} µm."
            )
    if pixel_sizes[-1] >= _FAR_APART * pixel_sizes[0] and lengths_um.max() >= _UNLIKE_HEADS * lengths_um.min():
        return (
            f"The pixel sizes run from {pixel_sizes[0]:.3g} to {pixel_sizes[-1]:.3g} µm, "
            f"which makes the heads {lengths_um.min():.3g} to {lengths_um.max():.3g} µm long."
        )
    return ""


def _magnification_remark(lengths: Floats) -> str:
    """Say so if (heads,) lengths in pixels cannot all be from one magnification."""
    ratios = lengths / np.sort(lengths)[len(lengths) // 2]
    far_off = np.count_nonzero((ratios >= _FAR_APART) | (ratios <= 1 / _FAR_APART))
    if not far_off:
        return ""
    return (
        f"{far_off} heads differ at least {_FAR_APART:g}-fold from the median length in pixels. "
        "Crops of several magnifications each need their pixel size."
    )


def _without_pixel_sizes(labelled: LabelledHeads) -> LabelledHeads:
    """Forget every pixel size."""
    examples = [replace(example, picture=replace(example.picture, pixel_size=None)) for example in labelled.examples]
    return replace(labelled, pixel_sizes=np.full(len(labelled.heads), np.nan), examples=tuple(examples))
