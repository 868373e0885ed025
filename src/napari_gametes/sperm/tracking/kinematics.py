"""The kinematic parameters of computer-aided sperm analysis (CASA)."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import convolve1d

from napari_gametes.vision.arrays import Booleans, Floats
from napari_gametes.vision.geometry import length_of

SMOOTHING_S = 0.4
"""The width of the Hann window that gives the average path by default. It removes a beat of 5 Hz or more."""

_END_S = 0.25  # at each end of a path, over which its position is averaged; set by hand
_HYSTERESIS = 0.25  # a crossing must pass the average path by this fraction of the RMS swing; set by hand


class Kinematics(NamedTuple):
    """The kinematic parameters of a path. Lengths are in the path's units, and times in seconds.

    Attributes
    ----------
    vcl, vsl, vap : float
        The curvilinear, straight-line and average-path velocity.
    alh : float
        The amplitude of lateral head displacement, as the peak-to-peak width of a sine with the same RMS.
    bcf : float
        The beat-cross frequency: how often the head crosses the average path, which is twice in each beat.
        ALH and BCF are NaN for a path that is too short.
    progress : float
        The VSL without the head's swing.
    beats : float
        1 if the cell moves its tail, and otherwise 0.
    """

    vcl: float
    vsl: float
    vap: float
    alh: float
    bcf: float
    progress: float
    beats: float = 1


def compute_average_path(centres: Floats, frame_rate: float, smoothing: int | None = None) -> Floats:
    """Smooth a (points, 2) path by a moving mean of `smoothing` points, or with None by the Hann window.

    Smoothing the steps keeps both ends in place, and never lengthens the path.
    """
    kernel = _smoothing_kernel(frame_rate, smoothing)
    steps = convolve1d(np.diff(centres, axis=0), kernel / kernel.sum(), axis=0, mode="reflect")
    return np.vstack([centres[0], centres[0] + steps.cumsum(axis=0)])


def compute_kinematics(centres: Floats, times: Floats, is_seen: Booleans, smoothing: int | None = None) -> Kinematics:
    """Compute the kinematic parameters of a path.

    Parameters
    ----------
    centres : (points, 2) float array
        At least two points.
    times : (points,) float array
        In seconds, and about evenly spaced.
    is_seen : (points,) bool array
        False where the position is interpolated. The swing is unknown there, so VCL, ALH and BCF skip those points.
    smoothing : int, optional
        As for `compute_average_path`.
    """
    duration = times[-1] - times[0]
    frame_rate = (len(times) - 1) / duration
    average = compute_average_path(centres, frame_rate, smoothing)
    progress = _progress(centres, times)
    vsl = length_of(centres[-1] - centres[0]) / duration
    width = len(_smoothing_kernel(frame_rate, smoothing))
    radius = width // 2
    vap = length_of(np.diff(average, axis=0)).sum() / duration
    if smoothing and len(times) > 2 * width:  # other systems leave out the ends, which a moving mean does not reach
        vap = max(length_of(np.diff(average[radius:-radius], axis=0)).sum() / np.ptp(times[radius:-radius]), vsl)
    is_seen_step = is_seen[1:] & is_seen[:-1]
    vcl = vap
    if is_seen_step.any():
        vcl = max(length_of(np.diff(centres, axis=0))[is_seen_step].sum() / np.diff(times)[is_seen_step].sum(), vap)

    # Near its ends the average path is pulled towards the head, which would hide some of the swing.
    if width % 2 == 0:  # each point of the average path then lies half a frame later
        average = (average + np.roll(average, 1, axis=0)) / 2
    inner = slice(radius, len(centres) - radius)
    swings = _lateral_offsets(centres - average, np.gradient(average, axis=0))[inner][is_seen[inner]]
    if len(swings) < max(radius, 2):
        return Kinematics(vcl, vsl, vap, np.nan, np.nan, progress)
    swings -= swings.mean()  # on a curve, the average path runs a little inside
    rms = swings.std()
    sides = np.sign(swings[np.abs(swings) > _HYSTERESIS * rms])
    crossings = np.count_nonzero(np.diff(sides))
    return Kinematics(vcl, vsl, vap, 2 * np.sqrt(2) * rms, crossings * frame_rate / (len(swings) - 1), progress)


def _smoothing_kernel(frame_rate: float, smoothing: int | None) -> Floats:
    if smoothing:
        return np.ones(smoothing)
    radius = int(SMOOTHING_S * frame_rate / 2)
    return np.square(np.cos(np.pi * np.arange(-radius, radius + 1) / (SMOOTHING_S * frame_rate)))


def _progress(centres: Floats, times: Floats) -> float:
    """Return the speed from the start of a (points, 2) path to its end, each averaged so that the swing cancels."""
    count = max(min(int(np.searchsorted(times, times[0] + _END_S)), len(times) // 2), 1)
    distance = length_of(centres[-count:].mean(axis=0) - centres[:count].mean(axis=0))
    return float(distance / (times[-count:].mean() - times[:count].mean()))


def _lateral_offsets(offsets: Floats, travel: Floats) -> Floats:
    """Return the signed component of (points, 2) offsets perpendicular to the (points, 2) direction of travel."""
    # A head that beats on the spot has no direction of travel, so the principal axis of its swing is used instead.
    if length_of(travel.sum(axis=0)) < 2 * length_of(offsets).max():
        _, axes = np.linalg.eigh(offsets.T @ offsets)
        return offsets @ axes[:, -1]
    across = offsets[:, 0] * travel[:, 1] - offsets[:, 1] * travel[:, 0]
    return across / np.maximum(length_of(travel), np.finfo(float).tiny)
