"""The figures of one path, as computer-aided sperm analysis names them."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import convolve1d

from napari_gametes.vision.arrays import Booleans, Floats
from napari_gametes.vision.geometry import length_of

SMOOTHING_S = 0.4
"""The width of the Hann window that gives the average path. It takes out a beat of 5 Hz or more."""

_HYSTERESIS = 0.25  # set by hand: of the RMS swing, by which a head must pass the average path to have crossed it


class Kinematics(NamedTuple):
    """Lengths are in the path's units, and times in seconds.

    Attributes
    ----------
    vcl, vsl, vap : float
        The speed along the path, from its first point to its last, and along the average path.
    alh : float
        The full width of the head's sideways swing: that of a sine with its RMS, so twice the amplitude.
    bcf : float
        How often the head crosses the average path: twice in each beat. Both are NaN for a path that is too short.
    """

    vcl: float
    vsl: float
    vap: float
    alh: float
    bcf: float


def average_path(centres: Floats, frame_rate: float) -> Floats:
    """Smooth a (points, 2) path. Its steps are smoothed, so that it keeps both ends and never grows longer."""
    reach = _reach(frame_rate)
    kernel = np.square(np.cos(np.pi * np.arange(-reach, reach + 1) / (SMOOTHING_S * frame_rate)))
    steps = convolve1d(np.diff(centres, axis=0), kernel / kernel.sum(), axis=0, mode="reflect")
    return np.vstack([centres[0], centres[0] + steps.cumsum(axis=0)])


def kinematics(centres: Floats, times: Floats, is_seen: Booleans) -> Kinematics:
    """Measure a path.

    Parameters
    ----------
    centres : (points, 2) float array
        At least two.
    times : (points,) float array
        In seconds, and about evenly spaced.
    is_seen : (points,) bool array
        False where the head was hidden. Its swing there is unknown, so VCL, ALH and BCF leave those points out.

    Returns
    -------
    Kinematics
    """
    duration = times[-1] - times[0]
    frame_rate = (len(times) - 1) / duration
    average = average_path(centres, frame_rate)
    vsl = length_of(centres[-1] - centres[0]) / duration
    vap = length_of(np.diff(average, axis=0)).sum() / duration
    is_whole = is_seen[1:] & is_seen[:-1]
    vcl = vap
    if is_whole.any():
        vcl = max(length_of(np.diff(centres, axis=0))[is_whole].sum() / np.diff(times)[is_whole].sum(), vap)

    # Near its ends the average path is drawn toward the head, which would hide some of the swing.
    inner = slice(_reach(frame_rate), len(centres) - _reach(frame_rate))
    swings = _sideways(centres - average, np.gradient(average, axis=0))[inner][is_seen[inner]]
    if len(swings) < max(_reach(frame_rate), 2):
        return Kinematics(vcl, vsl, vap, np.nan, np.nan)
    swings -= swings.mean()  # on a curve, the average path runs a little inside
    rms = swings.std()
    sides = np.sign(swings[np.abs(swings) > _HYSTERESIS * rms])
    crossings = np.count_nonzero(np.diff(sides))
    return Kinematics(vcl, vsl, vap, 2 * np.sqrt(2) * rms, crossings * frame_rate / (len(swings) - 1))


def _reach(frame_rate: float) -> int:
    """Count the points that smoothing takes from each side."""
    return int(SMOOTHING_S * frame_rate / 2)


def _sideways(offsets: Floats, travel: Floats) -> Floats:
    """Give the signed part of (points, 2) offsets that lies across the (points, 2) direction of travel."""
    # A head that beats on the spot goes nowhere, so the widest axis of its swing stands for the side.
    if length_of(travel.sum(axis=0)) < 2 * length_of(offsets).max():
        _, axes = np.linalg.eigh(offsets.T @ offsets)
        return offsets @ axes[:, -1]
    across = offsets[:, 0] * travel[:, 1] - offsets[:, 1] * travel[:, 0]
    return across / np.maximum(length_of(travel), np.finfo(float).tiny)
