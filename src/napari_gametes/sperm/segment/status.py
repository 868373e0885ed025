"""Say which objects of a field can be scored. Whether one is a head at all is the judge's word alone."""

import numpy as np

from napari_gametes.core.cells import BLURRED, BORDER, DEBRIS, HOOKED, OVERLAP, SCORED, SMALL, UNRESOLVED
from napari_gametes.sperm.paper import too_small
from napari_gametes.sperm.segment.find import Found
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.vision.arrays import Booleans, Floats, Texts

NO_OBJECT = ""
"""The status of what is too unlike a head to be worth a row."""

LEAST_LENGTH = 14.0
"""The usual head length, in pixels, from which a field is scored. benchmarks/resolution.py measures it."""

# Set by hand.
_LEAST_PROBABILITY = 0.01  # under this, an object is not even listed as debris
_LEAST_HOOKED = -1.5  # a logit; under 0, since the network met a hook in only one field of ten
_MAY_OVERLAP = -2.5  # a logit; in simulation, most normal heads above it that have an intruder fail a deviation model
_MAX_INTRUDER = 0.6  # of the head's own contrast
_MAX_BLUR = 0.115  # head lengths; beyond it the cap and the acrosome have run together


def status_in_field(found: Found, contrast: Floats, is_cut: Booleans, settings: SpermSettings) -> Texts:
    """Give each object of a field its status.

    Parameters
    ----------
    found : Found
        The objects.
    contrast : (objects,) float array
        As `edge.surroundings` gives it.
    is_cut : (objects,) bool array
        By the picture's edge.
    settings : SpermSettings
        For `polarity` and `min_area`.

    Returns
    -------
    (objects,) text array
        `SCORED`, an exclusion, or `NO_OBJECT`.
    """
    traces = found.traces
    is_head = found.logits > 0
    if settings.polarity != "auto":
        is_head &= (contrast > 0) == (settings.polarity == "dark")

    # Later reasons win.
    status = np.full(len(traces), SCORED, dtype=object)
    status[traces.blur > _MAX_BLUR] = BLURRED
    status[traces.overlap > 0] = OVERLAP
    # The paper's rule, but a small head with a tail is a finding, so it stays.
    is_small = too_small(traces.poses.lengths * traces.poses.widths, is_head, settings.min_area)
    status[is_small & (traces.tail < 0)] = SMALL
    # These two go by the whole field. Head by head, they would drop just the small or the misshapen ones.
    if is_head.any() and np.median(traces.poses.lengths[is_head]) < LEAST_LENGTH:
        status[:] = UNRESOLVED
    elif is_head.any() and np.median(traces.hooked[is_head]) > _LEAST_HOOKED:
        status[:] = HOOKED
    status[is_cut] = BORDER
    status[~is_head] = DEBRIS
    status[found.probabilities < _LEAST_PROBABILITY] = NO_OBJECT
    return status


def are_grazed(found: Found, intruder: Floats) -> Booleans:
    """Tell which of the (objects,) have a strong tail or dirt at their rim. `intruder` is from `edge.surroundings`."""
    return (found.traces.overlap > _MAY_OVERLAP) & (intruder > _MAX_INTRUDER)
