"""Tell when a sample's images cannot be of one slide, because their heads plainly differ in size or in stain."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_gametes.sperm.heads import Heads
from napari_gametes.vision.arrays import Floats

# All set by hand, so that no real slide of docs/accuracy.md is taken for a mixture.
_MIN_HEADS = 3  # of a view that is compared
_MAX_SIZE_RATIO = 1.5  # of one view's lower quartile of lengths to another's upper, so a few odd heads do not count
_MIN_CONTRAST = 0.1  # between a head and its background, of their sum. Fainter heads tell nothing of the stain
_MAX_HUE_ANGLE = np.radians(35)  # between the colours that two views' dark heads absorb


@dataclass(frozen=True)
class Mixture:
    """The `note` on a sample that mixes slides, or "". Heads of another stain also have no common percentages."""

    note: str = ""
    withholds_percentages: bool = False


def _describe(heads: Heads, pixel_size: float | None) -> Floats:
    """Return a view's (3 + channels,) pixel size, the two quartiles of its head lengths, and its median contrasts."""
    quartiles = np.percentile(heads.poses.lengths, (25, 75))
    contrasts = heads.intensities / (np.abs(heads.intensities + heads.backgrounds) + np.abs(heads.backgrounds) + 1e-9)
    return np.array([pixel_size or np.nan, *quartiles, *np.median(contrasts, axis=0)])


def find_mixture(views: Sequence[tuple[Heads, float | None]]) -> Mixture:
    """Compare the scored heads of a sample's views, each of which has its pixel size in µm."""
    views = [view for view in views if len(view[0]) >= _MIN_HEADS]
    if len(views) < 2:
        return Mixture()
    pixel_sizes, lower, upper, *channels = np.array([_describe(*view) for view in views]).T
    scales, unit = (pixel_sizes, "µm") if np.isfinite(pixel_sizes).all() else (1, "pixels")
    shortest, longest = (upper * scales).min(), (lower * scales).max()
    ways = []
    if longest > _MAX_SIZE_RATIO * shortest:
        ways.append(f"size (about {shortest:.3g} and {longest:.3g} {unit} long)")
    advice = "Give each slide and magnification its own sample."
    if _differ_in_stain(np.nan_to_num(channels).T):
        ways.insert(0, "stain")
    note = f"No means and no verdict: the images mix slides whose heads differ in {' and '.join(ways)}. {advice}"
    return Mixture(note, withholds_percentages="stain" in ways) if ways else Mixture()


def _differ_in_stain(contrasts: Floats) -> bool:
    """Test (views, channels) contrasts. Bright heads may have any colour, since that is how viability shows."""
    strongest = np.take_along_axis(contrasts, np.abs(contrasts).argmax(axis=1, keepdims=True), axis=1)[:, 0]
    is_dark, is_bright = strongest < -_MIN_CONTRAST, strongest > _MIN_CONTRAST
    hues = contrasts[is_dark] / np.linalg.norm(contrasts[is_dark], axis=1, keepdims=True)
    return bool(is_dark.any() and (is_bright.any() or (hues @ hues.T).min() < np.cos(_MAX_HUE_ANGLE)))
