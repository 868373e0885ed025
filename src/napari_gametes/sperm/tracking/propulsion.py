"""Tell a cell that moves by itself from one that is carried along. Distances are in head lengths.

Each function takes a `window` of a track, the cell's mean `activity` around it, the video's `drift`, and the
`head_length` in pixels. The activity is NaN without the finder for videos, and then the path alone decides.
"""

import numpy as np

from napari_gametes.sperm.tracking.drift import (
    MAX_JITTER,
    Drift,
    displacement_of,
    has_direction,
    is_head_first,
    spread_of,
    swing_of,
)
from napari_gametes.sperm.tracking.track import Track
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import length_of

# All are set by hand.
_MIN_BEAT = 0.35  # the activity from which a cell with a still head counts as beating
_CERTAINLY_ACTIVE = 0.7  # a dead cell in a current can reach a lower activity
_CERTAINLY_LIMP = -0.6  # under this activity, a head that moves was only pushed, or was mistaken for its neighbour
_MIN_DISPLACEMENT = 0.4
_DOWNSTREAM = 0.85  # the cosine between a cell's motion and the current


def own_path(window: Track, activity: float, drift: Drift, head_length: float) -> Floats | None:
    """Return the (frames, 2) path that a head makes by itself, or None if it is still or is only carried along."""
    jitter, min_displacement = MAX_JITTER * head_length, _MIN_DISPLACEMENT * head_length
    in_fluid, on_glass = drift.subtract_drift(window), drift.subtract_glass(window)
    swum, over_glass = displacement_of(in_fluid), displacement_of(on_glass)

    def goes_ahead(displacement: Floats) -> bool:
        return bool(length_of(displacement) > min_displacement and is_head_first(window, displacement))

    stays = length_of(over_glass) < np.minimum(min_displacement, length_of(swum))
    if stays and goes_ahead(swum) and not drift.shows_glass[window.start : window.stop].any():
        return in_fluid  # the stage follows it

    # A beating cell sticks to the glass or goes with the current. A limp one may lie at any depth between.
    is_active = activity > _CERTAINLY_ACTIVE
    path = on_glass if stays and activity > _CERTAINLY_LIMP else in_fluid
    unexplained = path[window.is_seen] if is_active else drift.unexplained_path(window)
    if spread_of(unexplained) <= jitter:
        return None
    if np.isnan(activity):
        return path

    swings = min(swing_of(on_glass), swing_of(unexplained)) > jitter
    is_fluid_still = drift.is_known[window.start : window.stop].any() and not _is_carried(window, drift, head_length)
    may_go_ahead = not has_direction(window) and (is_active or not drift.has_current_at(window))
    if activity > _CERTAINLY_LIMP and (swings or is_fluid_still or may_go_ahead):
        return path
    current = over_glass - swum
    is_downstream = over_glass @ current > _DOWNSTREAM * length_of(over_glass) * length_of(current)
    outruns_current = not is_active and is_downstream and length_of(current) > min_displacement
    return path if goes_ahead(displacement_of(unexplained)) and not outruns_current else None


def beats_in_place(window: Track, activity: float, drift: Drift, head_length: float) -> bool:
    """Test whether a cell without an `own_path` beats its tail. In a current, a limp one looks more active."""
    return activity > (_CERTAINLY_ACTIVE if _is_carried(window, drift, head_length) else _MIN_BEAT)


def _is_carried(window: Track, drift: Drift, head_length: float) -> bool:
    """Test whether the fluid around a cell moves."""
    fluid = drift.fluid[window.start : window.stop]
    return drift.has_current_at(window) or bool(length_of(fluid[-1] - fluid[0]) > _MIN_DISPLACEMENT * head_length)
