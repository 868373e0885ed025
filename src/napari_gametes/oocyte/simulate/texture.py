"""Textures that are fixed to a simulated oocyte, and so turn with it from frame to frame.

The constants were set by eye.
"""

import cv2
import numpy as np

from napari_gametes.oocyte.simulate.cell import Pose
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.canvas import Window
from napari_gametes.vision.randomness import Rng, any_seed

_TILE_SIDE = 96  # grains, after which a texture repeats
_FINEST_GRAIN = 1.1  # pixels
_TILT_PER_LAYER = 0.22  # radians of tilt that bring a new layer of granules into focus
_SLIDE_PER_TILT = 0.3  # cytoplasm radii that the granules move for a radian of tilt
_LAYERS = 1000  # after which they repeat; a seed cannot be negative, as a tilt can


def turned_noise(rng: Rng, pose: Pose, window: Window, grain: float, follows_tilt: bool = False) -> Floats:
    """Draw a texture that is fixed to the cell.

    Parameters
    ----------
    rng : numpy.random.Generator
    pose : Pose
    window : Window
        Around the point about which the texture turns.
    grain : float
        The size of its features, in cytoplasm radii.
    follows_tilt : bool
        If so, tilting the cell slides the texture and brings other granules into focus.

    Returns
    -------
    (height, width) float32 array
        Of the window's shape, with mean 0 and a variance of about 1.
    """
    depth_in_layers = pose.tilt / _TILT_PER_LAYER if follows_tilt else 0.0
    tile = _tile_at_depth(any_seed(rng), depth_in_layers)

    grain_px = max(grain * pose.radius, _FINEST_GRAIN)
    sine = np.sin(pose.turn) / grain_px
    cosine = np.cos(pose.turn) / grain_px
    top, left = (-window.point).tolist()
    slide = _SLIDE_PER_TILT * depth_in_layers * _TILT_PER_LAYER * pose.radius / grain_px
    window_to_tile = np.array(
        [
            [cosine, sine, cosine * left + sine * top + slide],
            [-sine, cosine, cosine * top - sine * left],
        ]
    )
    height, width = window.shape
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    turned = cv2.warpAffine(tile, window_to_tile, (width, height), flags=flags, borderMode=cv2.BORDER_WRAP)
    return np.asarray(turned, np.float32)


def _tile_at_depth(seed: int, depth_in_layers: float) -> Floats:
    """Blend the two nearest layers of noise, by a cosine and a sine so that the variance stays 1."""
    layer = int(np.floor(depth_in_layers))
    blend = (depth_in_layers - layer) * np.pi / 2
    if blend == 0:
        return _tile(seed, layer)
    return float(np.cos(blend)) * _tile(seed, layer) + float(np.sin(blend)) * _tile(seed, layer + 1)


def _tile(seed: int, layer: int) -> Floats:
    """Give one layer's square of white noise."""
    rng = np.random.default_rng([seed, layer % _LAYERS])
    return rng.standard_normal((_TILE_SIDE, _TILE_SIDE), dtype=np.float32)
