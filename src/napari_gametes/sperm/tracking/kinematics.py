"""The kinematic parameters of computer-aided sperm analysis (CASA), and the motility classes that follow from them."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import convolve1d

from napari_gametes.core.columns import Rows
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.sperm.tracking.columns import IMMOTILE, NON_PROGRESSIVE, PROGRESSIVE
from napari_gametes.vision import palette
from napari_gametes.vision.arrays import Booleans, Floats, Texts
from napari_gametes.vision.geometry import length_of

SMOOTHING_S = 0.4
"""The width of the Hann window that gives the average path. It removes a beat of 5 Hz or more."""

_HYSTERESIS = 0.25  # a crossing must pass the average path by this fraction of the RMS swing; set by hand

MOTILITY_COLOURS = {
    PROGRESSIVE: palette.GREEN,
    NON_PROGRESSIVE: palette.YELLOW,
    IMMOTILE: palette.VERMILION,
    "": palette.SKY,
}
"""The colour of each class, and of a sperm without a class."""

CUT_OFFS = ("motile_vcl", "progressive_vcl", "progressive_lin", "progressive_vap", "progressive_str")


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
    """

    vcl: float
    vsl: float
    vap: float
    alh: float
    bcf: float


def compute_average_path(centres: Floats, frame_rate: float) -> Floats:
    """Smooth a (points, 2) path. Smoothing the steps keeps both ends in place, and never lengthens the path."""
    radius = _smoothing_radius(frame_rate)
    kernel = np.square(np.cos(np.pi * np.arange(-radius, radius + 1) / (SMOOTHING_S * frame_rate)))
    steps = convolve1d(np.diff(centres, axis=0), kernel / kernel.sum(), axis=0, mode="reflect")
    return np.vstack([centres[0], centres[0] + steps.cumsum(axis=0)])


def compute_kinematics(centres: Floats, times: Floats, is_seen: Booleans) -> Kinematics:
    """Compute the kinematic parameters of a path.

    Parameters
    ----------
    centres : (points, 2) float array
        At least two points.
    times : (points,) float array
        In seconds, and about evenly spaced.
    is_seen : (points,) bool array
        False where the position is interpolated. The swing is unknown there, so VCL, ALH and BCF skip those points.
    """
    duration = times[-1] - times[0]
    frame_rate = (len(times) - 1) / duration
    average = compute_average_path(centres, frame_rate)
    vsl = length_of(centres[-1] - centres[0]) / duration
    vap = length_of(np.diff(average, axis=0)).sum() / duration
    is_seen_step = is_seen[1:] & is_seen[:-1]
    vcl = vap
    if is_seen_step.any():
        vcl = max(length_of(np.diff(centres, axis=0))[is_seen_step].sum() / np.diff(times)[is_seen_step].sum(), vap)

    # Near its ends the average path is pulled towards the head, which would hide some of the swing.
    radius = _smoothing_radius(frame_rate)
    inner = slice(radius, len(centres) - radius)
    swings = _lateral_offsets(centres - average, np.gradient(average, axis=0))[inner][is_seen[inner]]
    if len(swings) < max(radius, 2):
        return Kinematics(vcl, vsl, vap, np.nan, np.nan)
    swings -= swings.mean()  # on a curve, the average path runs a little inside
    rms = swings.std()
    sides = np.sign(swings[np.abs(swings) > _HYSTERESIS * rms])
    crossings = np.count_nonzero(np.diff(sides))
    return Kinematics(vcl, vsl, vap, 2 * np.sqrt(2) * rms, crossings * frame_rate / (len(swings) - 1))


def _smoothing_radius(frame_rate: float) -> int:
    """Return the number of points on each side of the smoothing window's centre."""
    return int(SMOOTHING_S * frame_rate / 2)


def _lateral_offsets(offsets: Floats, travel: Floats) -> Floats:
    """Return the signed component of (points, 2) offsets perpendicular to the (points, 2) direction of travel."""
    # A head that beats on the spot has no direction of travel, so the principal axis of its swing is used instead.
    if length_of(travel.sum(axis=0)) < 2 * length_of(offsets).max():
        _, axes = np.linalg.eigh(offsets.T @ offsets)
        return offsets @ axes[:, -1]
    across = offsets[:, 0] * travel[:, 1] - offsets[:, 1] * travel[:, 0]
    return across / np.maximum(length_of(travel), np.finfo(float).tiny)


def classify_motility(rows: Rows, settings: SpermSettings) -> Texts:
    """Return the motility class of each row of `KINEMATICS`. It is empty where VCL is unknown."""
    vcl = rows["vcl_um_s"]
    is_motile = (vcl > 0) & (vcl >= settings.motile_vcl)
    is_progressive = (
        (vcl >= settings.progressive_vcl)
        & (rows["lin"] >= settings.progressive_lin)
        & (rows["vap_um_s"] >= settings.progressive_vap)
        & (np.nan_to_num(rows["str"]) >= settings.progressive_str)
    )
    conditions = [np.isnan(vcl), ~is_motile, is_progressive]
    return np.select(conditions, ["", IMMOTILE, PROGRESSIVE], NON_PROGRESSIVE).astype(object)


def describe_cut_offs(settings: SpermSettings) -> str:
    """Describe the cut-offs that are in effect, and say if they are the defaults."""
    minima = {
        "VCL {:g} µm/s": settings.progressive_vcl,
        "LIN {:g}": settings.progressive_lin,
        "VAP {:g} µm/s": settings.progressive_vap,
        "STR {:g}": settings.progressive_str,
    }
    progressive = " and ".join(text.format(value) for text, value in minima.items() if value) or "any speed"
    is_default = all(getattr(settings, name) == SpermSettings.model_fields[name].default for name in CUT_OFFS)
    suffix = " (our own default, not a standard)" if is_default else ""
    return f"motile from VCL {settings.motile_vcl:g} µm/s, progressive from {progressive}{suffix}"
