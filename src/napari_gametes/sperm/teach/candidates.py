"""The objects that a taught finder decides on, and what it knows of each."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit

from napari_gametes.learning.detector import Detections
from napari_gametes.learning.weights import Weights
from napari_gametes.sperm.segment.find import Found
from napari_gametes.sperm.segment.outline import OUTLINE_JOB, Traces
from napari_gametes.sperm.segment.point import trace_at
from napari_gametes.sperm.teach.spots import SpotMap
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.colour import Channels

FEATURES = ("judge", "spot", "head", "tail", "length", "width", "blur", "strength", "nearness", "outshone")

# Stored finders were fitted with these numbers. All are set by hand.
_OWN_PLACE = 0.45  # head lengths; a peak nearer to an object that the networks proposed is that object
_SAME_HEAD = 0.55  # the overlap from which two traced objects are one
_UNPROPOSED = -6.0  # the judge's logit for what the detector passed over
_LOGIT_RANGE = 8.0
_FAR = 1.5  # head lengths, from a neighbour
_TINY = 1e-12


@dataclass(frozen=True)
class Candidates:
    """The objects of one field.

    Attributes
    ----------
    traces : Traces
    features : (objects, len(FEATURES)) float array
    contrasts : (objects,) float array
        How strongly each shows, over the picture's brightness.
    """

    traces: Traces
    features: Floats
    contrasts: Floats

    @property
    def bundled_logits(self) -> Floats:
        """(objects,) float array: the bundled judge's word on each."""
        return self.features[:, FEATURES.index("judge")]


def candidates_in(
    weights: Weights, channels: Channels, proposed: Found, spots: SpotMap, head_length: float
) -> Candidates:
    """Add the spot filter's peaks to what the networks proposed, and describe them all.

    Parameters
    ----------
    weights : dict of str to str
        The networks', by job.
    channels : Channels
        The picture.
    proposed : Found
        What the networks found in it.
    spots : SpotMap
        The taught filter's answer to it.
    head_length : float
        The taught one, in pixels.

    Returns
    -------
    Candidates
    """
    found = _with_peaks(weights, channels, proposed, spots.peaks(), head_length)
    traces = found.traces
    if not len(traces):
        return Candidates(traces, np.zeros((0, len(FEATURES))), np.zeros(0))
    poses = traces.poses
    judge = _clipped(found.logits)
    spot = _clipped(spots.near(poses.centres))

    strengths = np.sqrt(np.square(traces.glimpses[:, 0]).mean(axis=1)) + _TINY
    plainness = expit(judge) + expit(spot)
    usual_strength = np.quantile(strengths, 0.5, weights=plainness, method="inverted_cdf")

    # An object beside a plainer one is often its midpiece or its halo.
    distances, neighbours = KDTree(poses.centres).query(poses.centres, k=2)
    neighbours = np.minimum(neighbours[:, 1], len(traces) - 1)  # a lone object has none, at an infinite distance
    nearness = _FAR - np.minimum(distances[:, 1] / head_length, _FAR)

    columns = {
        "judge": judge,
        "spot": spot,
        "head": _clipped(traces.head),
        "tail": _clipped(traces.tail),
        "length": np.log(poses.lengths / head_length),
        "width": np.log(poses.widths / head_length),
        "blur": np.log(traces.blur),
        "strength": np.log(strengths / usual_strength),
        "nearness": nearness,
        "outshone": nearness * (plainness[neighbours] - plainness),
    }
    grey = channels.grey.level(0)
    brightness = cv2.norm(grey, cv2.NORM_L1) / grey.size + _TINY
    return Candidates(traces, np.column_stack([columns[name] for name in FEATURES]), strengths / brightness)


def _with_peaks(weights: Weights, channels: Channels, proposed: Found, peaks: Floats, head_length: float) -> Found:
    """Trace the (peaks, 2) places where nothing was proposed. Where two objects coincide, the earlier one stays."""
    if len(proposed.traces):
        distances, _ = KDTree(proposed.traces.poses.centres).query(peaks)
        peaks = peaks[distances > _OWN_PLACE * head_length]
    if not len(peaks):
        return proposed
    traces = proposed.traces.followed_by(trace_at(weights[OUTLINE_JOB], channels, peaks, head_length))
    logits = np.concatenate([proposed.logits, np.full(len(peaks), _UNPROPOSED)])
    rows = np.arange(len(traces))
    distinct = Detections(traces.poses.centres, traces.poses.lengths, -rows.astype(float), rows).distinct(_SAME_HEAD)
    return Found(traces, logits)[np.union1d(rows[: len(proposed.traces)], distinct.extras)]


def _clipped(logits: Floats) -> Floats:
    return np.clip(logits, -_LOGIT_RANGE, _LOGIT_RANGE)
