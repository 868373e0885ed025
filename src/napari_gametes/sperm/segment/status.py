"""Decide which objects of a field can be scored."""

import numpy as np

from napari_gametes.core.cells import BLURRED, BORDER, DEBRIS, HOOKED, OVERLAP, SCORED, SMALL, UNRESOLVED
from napari_gametes.sperm.paper import is_too_small
from napari_gametes.sperm.segment.find import ScoredObjects
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.vision.arrays import Booleans, Floats, Texts

NO_OBJECT = ""
"""The status of an object that is too unlike a head to be listed."""

MIN_SCORED_LENGTH = 14.0
"""The median head length, in pixels, from which a field is scored. benchmarks/resolution.py measures it."""

# For the statuses. All are set by hand.
_MIN_PROBABILITY = 0.01  # under this, an object is not even listed as debris
_MIN_HOOKED_LOGIT = -1.5  # under 0, since only one training field in ten had hooks
_MIN_GRAZED_LOGIT = -2.5  # in simulation, most normal heads above it that have an intruder fail a deviation model
_MAX_INTRUDER = 0.6  # of the head's own contrast
_MAX_BLUR = 0.115  # head lengths; beyond it the cap and the acrosome have run together


def assign_status(found: ScoredObjects, contrast: Floats, is_at_border: Booleans, settings: SpermSettings) -> Texts:
    """Return each object's status: `SCORED`, a reason for exclusion, or `NO_OBJECT`.

    Only the rescorer and the `polarity` setting decide whether an object is a head. `contrast` comes from
    `measure_surroundings`, and all arrays are (objects,).
    """
    traces = found.traces
    is_head = found.logits > 0
    if settings.polarity != "auto":
        is_head &= (contrast > 0) == (settings.polarity == "dark")

    # Later reasons override earlier ones.
    status = np.full(len(traces), SCORED, dtype=object)
    status[traces.blur > _MAX_BLUR] = BLURRED
    status[traces.overlap > 0] = OVERLAP
    # The paper's rule, but a small head with a tail is a finding, so it stays.
    is_small = is_too_small(traces.poses.lengths * traces.poses.widths, is_head, settings.min_area)
    status[is_small & (traces.tail < 0)] = SMALL
    # These two apply to the whole field. Head by head, they would exclude just the small or misshapen ones.
    if is_head.any() and np.median(traces.poses.lengths[is_head]) < MIN_SCORED_LENGTH:
        status[:] = UNRESOLVED
    elif is_head.any() and np.median(traces.hooked[is_head]) > _MIN_HOOKED_LOGIT:
        status[:] = HOOKED
    status[is_at_border] = BORDER
    status[~is_head] = DEBRIS
    status[found.probabilities < _MIN_PROBABILITY] = NO_OBJECT
    return status


def find_grazed(found: ScoredObjects, intruder: Floats) -> Booleans:
    """Test which (objects,) have a high-contrast tail or dirt at their rim, by `measure_surroundings`' `intruder`."""
    return (found.traces.overlap > _MIN_GRAZED_LOGIT) & (intruder > _MAX_INTRUDER)
