"""Classify each head as live or dead from a viability stain.

Each head is compared with its own background. Other heads only refine the balance of two dyes, and only if a field has
both colours, so the result also holds for a sample that is all live or all dead.
"""

import re
from collections.abc import Sequence

import cv2
import numpy as np
from skimage.filters import threshold_otsu

from napari_gametes.core.cells import DEBRIS, MISSING
from napari_gametes.core.picture import COLOUR, Picture
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.stain.intensity import CHANNEL_SEPARATOR
from napari_gametes.vision.arrays import Array, Booleans, Floats

EOSIN = "eosin"
GREEN_RED = "green-red"

# How microscopes name the channels of the two dyes.
_GREEN_NAMES = re.compile(r"green|fitc|gfp|sybr|syto|acridine|488|\bao\b", re.IGNORECASE)
_RED_NAMES = re.compile(
    r"(?<!far )(?<!far-)red|propidium|tritc|rfp|rhod|cy3|ethidium|555|561|594|\bpi\b", re.IGNORECASE
)

# All set by hand, on simulated fields and on the real ones of docs/accuracy.md.
_MIN_READABLE = 0.6  # of a field's heads; with fewer, the image is of another stain
_MIN_FLUORESCENCE = 0.25  # of the background, by which a dye must exceed it
_MAX_BACKGROUND = 1.5  # times the median head's intensity above it; a brighter image is not fluorescence
_MAX_BLUE = 1.5  # of the stronger of green and red
_MAX_WHITENESS = 0.75  # the weakest of three colours over the strongest
_MIN_HUE_GAP = np.radians(25)  # between a field's green and red heads, whose hues run from 0 to 90 degrees
_RED_MARGIN = 1.5  # by which red must outweigh green, since an overexposed green head turns yellow
_MAX_DYE_GAIN = 5.0  # for the fainter dye; a stronger gain would raise its noise to the level of heads
_BRIGHTEST_QUANTILE = 0.9998  # of a dye's pixels

# Eosin is read from the logarithm of a head's intensity over its background's, which is independent of the gain.
_MIN_PINK = 0.045  # red minus green
_PINK_PER_BRIGHTNESS = 0.2  # a bright head must be pinker, since nigrosin is not quite grey
_MAX_RED_LOST = 0.55  # of the green that is lost; a purple or blue stain absorbs more
_MIN_RED = -0.25  # a dead head may always be this dark in red, since nigrosin can gather on it
_MIN_WHITE = 0.01
_MAX_GREEN = 0.5  # of its brightness, by which a white head may seem green on a purple background
_MAX_WHITE = 2.0
_FULL_SCALES = np.array([2**8, 2**12, 2**16, np.inf])
_CLIPPED = 0.95  # of the full scale, in a head's mean


def classify_viability(heads: Heads, stain: str) -> Array:
    """Return a (heads,) object array: True for live, False for dead, and None where the colour cannot be read."""
    is_viable = np.full(len(heads), None)
    is_head = ~np.isin(heads.status, (DEBRIS, MISSING))
    if stain not in (EOSIN, GREEN_RED) or not is_head.any():
        return is_viable
    channels = heads.channel_names[is_head][0].split(CHANNEL_SEPARATOR)
    is_live, is_dead = (_read_eosin if stain == EOSIN else _read_green_red)(heads, channels, is_head)
    if (is_live | is_dead)[is_head].mean() >= _MIN_READABLE:
        is_viable[is_live & is_head] = True
        is_viable[is_dead & is_head] = False
    return is_viable


def find_dye_channels(channels: Sequence[str]) -> tuple[int, int] | None:
    """Return the indices of the green and red channels, by their names. None unless there is exactly one of each."""
    green, red = (
        [index for index, name in enumerate(channels) if each.search(name)] for each in (_GREEN_NAMES, _RED_NAMES)
    )
    return (green[0], red[0]) if len(green) == len(red) == 1 and green != red else None


def pixels_for_finding(picture: Picture, plane: int, stain: str) -> Array:
    """Return the pixels to search for heads, with their colours balanced so that the camera's gains hide none."""
    dyes = find_dye_channels(picture.channels) if stain == GREEN_RED else None
    if stain == EOSIN and picture.channels == COLOUR:
        pixels = picture.planes[plane]
        slide = np.nanmedian(pixels[::8, ::8], axis=(0, 1))
        return pixels * np.float32(slide.mean() / slide) if (slide > 0).all() else pixels
    if dyes is None or picture.finding_channel not in (None, *dyes):
        return picture.for_finding(plane)
    green, red = (picture.planes[plane][..., channel].astype(np.float32) for channel in dyes)
    levels = np.array([_dye_level(dye[::3, ::3]) for dye in (green, red)])
    gains = levels.max() / np.maximum(levels, levels.max() / _MAX_DYE_GAIN) if levels.any() else np.ones(2)
    return np.asarray(cv2.addWeighted(green, gains[0], red, gains[1], 0))


def _dye_level(pixels: Floats) -> float:
    """Return how far a dye's brightest pixels lie above its median one."""
    known = np.sort(pixels[np.isfinite(pixels)])
    return float(known[int(_BRIGHTEST_QUANTILE * len(known))] - known[len(known) // 2]) if len(known) else 0.0


def _read_eosin(heads: Heads, channels: Sequence[str], is_head: Booleans) -> tuple[Booleans, Booleans]:
    """Return which heads are white (live), and which are pink (dead)."""
    background = heads.backgrounds[:, :3]
    light = background + heads.intensities[:, :3]
    if tuple(channels) != COLOUR or not np.ptp(light[is_head], axis=1).any():  # grey, perhaps saved as colour
        return _all_unreadable(heads)
    red, green, _ = np.log(np.maximum(light, 1e-6) / np.maximum(background, 1e-6)).T
    pinkness = red - green
    is_pink = pinkness > _MIN_PINK + _PINK_PER_BRIGHTNESS * np.maximum(green, 0)
    keeps_red = (red > np.minimum(_MAX_RED_LOST * green, _MIN_RED)) & (red < _MAX_WHITE / 2)
    is_white = (green > _MIN_WHITE) & (green < _MAX_WHITE) & (-pinkness < _MIN_PINK + _MAX_GREEN * green)
    # An overexposed colour reads too low. A head that is overexposed in both is white, unless the background is too.
    full_scale = _FULL_SCALES[np.searchsorted(_FULL_SCALES, np.nanmax(light))] * _CLIPPED
    is_red_clipped, is_green_clipped = (light[:, :2] > full_scale).T
    is_lit = (background[:, :2] < full_scale).all(axis=1)
    is_live = np.where(is_red_clipped, is_green_clipped, is_white & ~is_pink)
    return is_live & is_lit, is_pink & keeps_red & ~is_green_clipped & is_lit


def _read_green_red(heads: Heads, channels: Sequence[str], is_head: Booleans) -> tuple[Booleans, Booleans]:
    """Return which heads are green (live), and which are red (dead)."""
    dyes = find_dye_channels(channels)
    if dyes is None:
        return _all_unreadable(heads)
    green, red = heads.intensities[:, dyes].T
    stronger = np.maximum(green, red)
    green_background, red_background = heads.backgrounds[:, dyes].T
    background = np.where(green > red, green_background, red_background)
    if np.median(background[is_head]) > _MAX_BACKGROUND * np.median(stronger[is_head]):
        return _all_unreadable(heads)
    is_fluorescent = stronger > np.maximum(_MIN_FLUORESCENCE * background, 0)
    if tuple(channels) == COLOUR:
        colours = heads.intensities[:, : len(COLOUR)]
        is_fluorescent &= colours[:, COLOUR.index("blue")] < _MAX_BLUE * stronger
        is_fluorescent &= colours.min(axis=1) < _MAX_WHITENESS * colours.max(axis=1)
    is_used = is_fluorescent & is_head
    is_red = red > _red_per_green(green[is_used], red[is_used]) * green
    return is_fluorescent & ~is_red, is_fluorescent & is_red


def _red_per_green(green: Floats, red: Floats) -> float:
    """Return the ratio of red to green from which a head is dead, given a field's (heads,) intensities."""
    hues = np.arctan2(red, green)
    is_red = hues > threshold_otsu(hues) if len(hues) else hues > 0
    if is_red.all() or not is_red.any() or np.median(hues[is_red]) - np.median(hues[~is_red]) < _MIN_HUE_GAP:
        return 1.0
    green_hue, red_hue = np.median(hues[~is_red]), np.median(hues[is_red])
    balanced = np.arctan2(_RED_MARGIN * np.median(red[is_red]), np.median(green[~is_red]))
    margin = (red_hue - green_hue) / 4  # the boundary stays clear of both groups, however unequal their brightness
    return float(np.tan(np.clip(balanced, green_hue + margin, min(red_hue - margin, np.arctan(_MAX_DYE_GAIN)))))


def _all_unreadable(heads: Heads) -> tuple[Booleans, Booleans]:
    return np.zeros(len(heads), bool), np.zeros(len(heads), bool)
