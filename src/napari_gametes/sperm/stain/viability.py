"""Read each head as live or dead, from a viability stain.

Each head is compared with its own slide and never with other heads, so a sample that is all live or all dead reads so.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_gametes.core.cells import DEBRIS, MISSING
from napari_gametes.core.picture import COLOUR, Picture
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.stain.intensity import CHANNEL_SEPARATOR
from napari_gametes.vision.arrays import Array, Booleans

EOSIN = "eosin"
GREEN_RED = "green-red"

# How microscopes name the channels of the two dyes.
_GREEN_NAMES = re.compile(r"green|fitc|gfp|sybr|syto|acridine|488|\bao\b", re.IGNORECASE)
_RED_NAMES = re.compile(
    r"(?<!far )(?<!far-)red|propidium|tritc|rfp|rhod|cy3|ethidium|555|561|594|\bpi\b", re.IGNORECASE
)

# All set by hand, on simulated fields and on the real ones of docs/accuracy.md.
_LEAST_READ = 0.6  # of a field's heads; with fewer, the picture is of another stain
_LEAST_GLOW = 0.25  # of the slide's own light, by which a dye must stand out
_BRIGHTEST_SLIDE = 1.5  # times the usual head's light above it; a brighter one is not fluorescence
_MOST_BLUE = 0.75  # of the stronger of green and red

# Eosin is read in the logarithm of a head's light over its slide's, which no gain changes.
_LEAST_PINK = 0.045  # red less green
_PINK_OF_BRIGHTNESS = 0.2  # more for a bright head, since nigrosin is not quite grey
_MOST_RED_LOST = 0.55  # of the green that is lost; a purple or blue stain takes more
_DARKEST_RED = -0.25  # which a dead head may show all the same, where nigrosin has gathered on it
_LEAST_WHITE = 0.01
_MOST_GREEN = 0.5  # of its brightness, by which a white head may seem green on purple
_BRIGHTEST_WHITE = 2.0


def viable(heads: Heads, stain: str) -> Array:
    """Give a (heads,) object array: True for live, False for dead, and None where the colour cannot be read."""
    verdicts = np.full(len(heads), None)
    is_head = ~np.isin(heads.status, (DEBRIS, MISSING))
    if stain not in (EOSIN, GREEN_RED) or not is_head.any():
        return verdicts
    channels = heads.channel_names[is_head][0].split(CHANNEL_SEPARATOR)
    is_live, is_dead = (_by_eosin if stain == EOSIN else _by_green_and_red)(heads, channels, is_head)
    if (is_live | is_dead)[is_head].mean() >= _LEAST_READ:
        verdicts[is_live & is_head] = True
        verdicts[is_dead & is_head] = False
    return verdicts


def dye_channels(channels: Sequence[str]) -> tuple[int, int] | None:
    """Find the green and the red one among some channels' names. None unless there is just one of each."""
    green, red = (
        [place for place, name in enumerate(channels) if each.search(name)] for each in (_GREEN_NAMES, _RED_NAMES)
    )
    return (green[0], red[0]) if len(green) == len(red) == 1 and green != red else None


def for_both_dyes(picture: Picture, plane: int, stain: str) -> Array:
    """Give what heads are found in. In place of one dye's channel it is both, or half the heads would be lost."""
    dyes = dye_channels(picture.channels) if stain == GREEN_RED else None
    if stain == EOSIN and picture.channels == COLOUR:
        return replace(picture, finding_channel=None).for_finding(plane)
    if dyes is None or picture.finding_channel not in dyes:
        return picture.for_finding(plane)
    green, red = (picture.planes[plane][..., channel] for channel in dyes)
    return np.dstack([red, green, np.zeros_like(red)])


def _by_eosin(heads: Heads, channels: Sequence[str], is_head: Booleans) -> tuple[Booleans, Booleans]:
    """Tell the white heads and the pink ones."""
    slide = heads.backgrounds[:, :3]
    light = slide + heads.intensities[:, :3]
    if tuple(channels) != COLOUR or not np.ptp(light[is_head], axis=1).any():  # grey, perhaps saved as colour
        return _neither(heads)
    red, green, _ = np.log(np.maximum(light, 1e-6) / np.maximum(slide, 1e-6)).T
    pinkness = red - green
    is_pink = pinkness > _LEAST_PINK + _PINK_OF_BRIGHTNESS * np.maximum(green, 0)
    keeps_red = (red > np.minimum(_MOST_RED_LOST * green, _DARKEST_RED)) & (red < _BRIGHTEST_WHITE / 2)
    is_white = (green > _LEAST_WHITE) & (green < _BRIGHTEST_WHITE) & (-pinkness < _LEAST_PINK + _MOST_GREEN * green)
    return is_white & ~is_pink, is_pink & keeps_red


def _by_green_and_red(heads: Heads, channels: Sequence[str], is_head: Booleans) -> tuple[Booleans, Booleans]:
    """Tell the green heads and the red ones."""
    dyes = dye_channels(channels)
    if dyes is None:
        return _neither(heads)
    green, red = heads.intensities[:, dyes].T
    stronger = np.maximum(green, red)
    green_slide, red_slide = heads.backgrounds[:, dyes].T
    slide = np.where(green > red, green_slide, red_slide)
    if np.median(slide[is_head]) > _BRIGHTEST_SLIDE * np.median(stronger[is_head]):
        return _neither(heads)
    glows = stronger > np.maximum(_LEAST_GLOW * slide, 0)
    if tuple(channels) == COLOUR:
        glows &= heads.intensities[:, COLOUR.index("blue")] < _MOST_BLUE * stronger
    return glows & (green > red), glows & (red > green)


def _neither(heads: Heads) -> tuple[Booleans, Booleans]:
    return np.zeros(len(heads), bool), np.zeros(len(heads), bool)
