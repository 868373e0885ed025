"""Find the tail that leaves each object of a frame, and whether it beats. Lengths are in head lengths."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from napari_gametes.sperm.tracking.live_finder import FRAME_OFFSETS
from napari_gametes.sperm.tracking.track import Detections
from napari_gametes.vision.arrays import Array, Floats
from napari_gametes.vision.geometry import length_of, unit_vector
from napari_gametes.vision.pixels import blur, quantile
from napari_gametes.vision.pyramid import Pyramid

# All are set by hand.
_HEAD_PIXELS = 8.0  # in the reduced frame
_LINE_BLUR = 0.9  # pixels of that frame
_ORIENTATIONS = 8
_DIRECTIONS = 48
_CURVATURES = np.array([-0.3, -0.15, 0, 0.15, 0.3])  # radians for each head length
_DISTANCES = np.linspace(1.2, 4.0, 8)  # from the head's centre; nearer than that lies its halo
_WEAK_POINTS = 2  # of those may miss the tail, where it crosses something
_NOISE_QUANTILE = 0.6
_NOISE_FLOOR = 0.02  # of the strongest lines, for a video without noise
_SLACK = np.ones((3, 3), np.uint8)  # a tail follows no arc exactly
_OPPOSITE = 3  # directions to each side of the one that is opposite a tail
_MIN_OBJECT_STRENGTH = 10.0
_MIN_BEHIND = 0.85  # the cosine between a head's backward direction and the start of its tail
_MIN_CERTAINTY = 0.5  # a direction that is shorter counts as this long

_STRIP_DISTANCES = np.linspace(2.0, 4.0, 12)  # the midpiece hardly moves
_STRIP_OFFSETS = np.linspace(-0.4, 0.4, 7)  # across the tail
_HEAD_WINDOW = (13, 13)  # pixels, in which a head is followed to the frames around
_MAX_JERK = 0.4  # a head that departs further from a steady course was lost, or swims anyway
_MIN_SIGNAL = 2.0  # of a tail's energy to that of the noise
_TINY = 1e-12
_MIN_SHOWN = 0.5  # of the strip


def _arc_points(starts: Floats, curvatures: Floats, distances: Floats) -> tuple[Floats, Floats]:
    """Return the (..., distances, 2) offsets along some (...) arcs, and their (..., distances) headings."""
    turns = curvatures[..., None] * (distances - _DISTANCES[0])
    return distances[:, None] * unit_vector(starts[..., None] + turns / 2), starts[..., None] + turns


_STARTS = np.arange(_DIRECTIONS) * 2 * np.pi / _DIRECTIONS
_OFFSETS, _HEADINGS = _arc_points(_STARTS[:, None], _CURVATURES[None], _DISTANCES)
_OFFSET_PIXELS = np.rint(_OFFSETS * _HEAD_PIXELS).astype(int)
_ORIENTATION_INDICES = np.rint(_HEADINGS / np.pi * _ORIENTATIONS).astype(int) % _ORIENTATIONS
_PADDING = int(np.abs(_OFFSET_PIXELS).max()) + 1


class Tails(NamedTuple):
    """The tails of some objects. Each attribute is an (objects,) float array.

    Attributes
    ----------
    strengths, own_strengths
        Of the clearest arc in any direction, and of the one behind the head, relative to the noise.
    through
        Of a line that goes on to both sides, relative to the object itself.
    starts, curvatures
        The direction in which the second arc leaves the head, and its turn for each head length, in radians.
    """

    strengths: Floats
    own_strengths: Floats
    through: Floats
    starts: Floats
    curvatures: Floats


def find_tails(grey: Floats, found: Detections, head_length: float) -> Tails:
    """Find dark tails at the objects that were `found` in a (height, width) frame. `head_length` is in pixels.

    A tail is a line along most of an arc that leads away from the object. A line that also leaves on the opposite side
    is a scratch or another cell's tail.
    """
    step = head_length / _HEAD_PIXELS
    lines = _line_maps(Pyramid(grey).reduced(step))
    _, height, width = lines.shape
    last = np.subtract((height, width), 2 * _PADDING + 1)
    y, x = _PADDING + np.rint((found.centres + 0.5) / step - 0.5).astype(int).clip(0, last).T
    offsets = (_ORIENTATION_INDICES * height + _OFFSET_PIXELS[..., 0]) * width + _OFFSET_PIXELS[..., 1]
    by_arc = np.sort(lines.ravel()[(y * width + x)[:, None, None, None] + offsets], axis=-1)[..., _WEAK_POINTS]
    by_direction = by_arc.max(axis=2)
    best = by_direction.argmax(axis=1)
    opposite = best[:, None] + _DIRECTIONS // 2 + np.arange(-_OPPOSITE, _OPPOSITE + 1)
    ahead = np.take_along_axis(by_direction, opposite % _DIRECTIONS, axis=1).max(axis=1)
    on_object = lines[_ORIENTATION_INDICES[best, 0, 0], y, x]
    backward = -found.directions / np.maximum(length_of(found.directions), _MIN_CERTAINTY)[:, None]
    behind = np.where(backward @ unit_vector(_STARTS).T > _MIN_BEHIND, by_direction, 0)
    own = behind.argmax(axis=1)
    curvatures = _CURVATURES[by_arc[np.arange(len(own)), own].argmax(axis=1)]
    return Tails(
        by_direction.max(axis=1) - ahead,
        behind.max(axis=1),
        # Beyond the image's edge, the line may go on unseen.
        through=np.where(ahead == 0, by_direction.max(axis=1), ahead)
        / np.maximum(np.abs(on_object), _MIN_OBJECT_STRENGTH),
        starts=_STARTS[own],
        curvatures=curvatures,
    )


def measure_persistence(clip: Sequence[Floats], centres: Floats, tails: Tails, head_length: float) -> Floats:
    """Return how much of each tail lies in the same place, relative to its head, a few frames earlier and later.

    The (objects,) result is near 1 for a limp tail, even in a current, and near 0 for one that beats. It is NaN if the
    tail is too faint or the head jerks. The `clip` is a (height, width) frame and those at the `FRAME_OFFSETS`.
    """
    if not len(centres):
        return np.zeros(0)
    step = head_length / _HEAD_PIXELS
    frame, earliest, before, after, latest = (blur(Pyramid(each).reduced(step), _LINE_BLUR) for each in clip)
    heads = (centres + 0.5) / step - 0.5
    offsets, headings = _arc_points(tails.starts, tails.curvatures, _STRIP_DISTANCES)
    across = _STRIP_OFFSETS[:, None] * unit_vector(headings + np.pi / 2)[:, :, None]
    points = (offsets[:, :, None] + across) * _HEAD_PIXELS

    def strips(image: Floats, places: Floats) -> Floats:
        y, x = np.moveaxis(places[:, None, None] + points, -1, 0)
        values = Pyramid(image).sample(y, x, step=1)
        return values - values.mean(axis=2, keepdims=True)

    own = strips(frame, heads)
    velocities = (_follow(frame, after, heads, heads) - _follow(frame, before, heads, heads)) / 2
    noise = quantile(np.abs(after - frame)[::3, ::3]) ** 2  # about the variance of one frame's noise
    energies = np.square(own).mean(axis=2) - noise
    shows_tail = energies > _MIN_SIGNAL * noise
    is_known = shows_tail.mean(axis=1) >= _MIN_SHOWN
    kept = np.zeros(energies.shape)
    for other, offset in ((earliest, FRAME_OFFSETS[0]), (latest, FRAME_OFFSETS[-1])):
        places = _follow(frame, other, heads, heads + offset * velocities)
        is_known &= length_of(places - heads - offset * velocities) < _MAX_JERK * _HEAD_PIXELS
        kept += ((own * strips(other, places)).mean(axis=2) / np.where(shows_tail, energies, np.inf)).clip(0, 1) / 2
    return np.where(is_known, kept.sum(axis=1) / np.maximum(shows_tail.sum(axis=1), 1), np.nan)


def _follow(frame: Floats, other: Floats, heads: Floats, guesses: Floats) -> Floats:
    """Return where the (objects, 2) heads of a frame are in another, by optical flow from some guesses."""
    low, high, _, _ = cv2.minMaxLoc(frame)
    gain = 255 / max(high - low, _TINY)
    images: list[Array] = [cv2.convertScaleAbs(each, alpha=gain, beta=-low * gain) for each in (frame, other)]
    start, guess = (np.ascontiguousarray(each[:, ::-1], np.float32) for each in (heads, guesses))
    found, _, _ = cv2.calcOpticalFlowPyrLK(
        images[0], images[1], start, guess, winSize=_HEAD_WINDOW, maxLevel=0, flags=cv2.OPTFLOW_USE_INITIAL_FLOW
    )
    return np.asarray(found, float)[:, ::-1]


def _line_maps(reduced: Floats) -> Floats:
    """Return padded (orientations, height, width) maps that are positive on a dark line of each orientation."""
    smooth = blur(reduced, _LINE_BLUR)
    yy, xy, xx = (cv2.Sobel(smooth, cv2.CV_32F, across, 2 - across, ksize=3) for across in range(3))
    glance = np.abs(yy[::3, ::3])
    noise = quantile(glance, _NOISE_QUANTILE) + _NOISE_FLOOR * quantile(glance, 0.998) + _TINY
    maps = np.zeros((_ORIENTATIONS, *np.add(smooth.shape, 2 * _PADDING)), np.float32)
    for index, (down, right) in enumerate(unit_vector(np.arange(_ORIENTATIONS) * np.pi / _ORIENTATIONS).tolist()):
        curvature = cv2.addWeighted(yy, right**2 / noise, xx, down**2 / noise, 0)
        maps[index, _PADDING:-_PADDING, _PADDING:-_PADDING] = cv2.dilate(
            cv2.scaleAdd(xy, -2 * down * right / noise, curvature), _SLACK
        )
    return maps
