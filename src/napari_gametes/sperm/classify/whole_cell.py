"""What the learned classifier may see beside the grey head: the measures of its parts, and its colours.

Stored models depend on every feature here, and on their order. Each has a fixed scale, in which 1 is a plain
difference: scaled by its own spread, the noise in a feature that never varies would count as much as a defect.
"""

from collections.abc import Sequence

import numpy as np

from napari_gametes.learning.svm import Projection
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.parts import names
from napari_gametes.sperm.parts.flagella import flagella_of
from napari_gametes.vision.arrays import Floats, Texts

PARTS = "parts"
COLOUR = "colour"
OPTIONAL_GROUPS = (PARTS, COLOUR)

# All set by hand.
_SCALES = {PARTS: 0.2, COLOUR: 1.0}  # beside the head's own groups, whose variances add up to 5.5
_PLAIN_ACROSOME = 0.25  # shares
_PLAIN_VACUOLES = 0.1
_PLAIN_LENGTH = 4.0  # head lengths
_PLAIN_MIDPIECE = 1.0
_PLAIN_WIDTH = 0.15
_PLAIN_ANGLE = 60.0  # degrees
_PLAIN_FINDING = 0.2  # so that having one counts for more than any measure
_PLAIN_HUE = 0.25  # of a unit vector
_LEAST_KNOWN = 0.25  # of the training heads, for a feature to be learned from
_LEAST_SLIDE = 0.1  # of a head's own light, so that a black slide divides nothing by zero


def part_features(heads: Heads) -> Floats:
    """Give (heads, features), which are NaN where a part does not show."""
    flagella = flagella_of(heads)
    lengths = heads.poses.lengths

    def measured(name: str) -> Floats:
        return np.array([getattr(each, name) for each in flagella], float)

    def found(findings: Texts, *classes: str) -> list[Floats]:
        return [np.where(findings == "", np.nan, findings == name) / _PLAIN_FINDING for name in classes]

    return np.column_stack(
        [
            np.where(heads.show_parts, heads.acrosome_shares, np.nan) / _PLAIN_ACROSOME,
            heads.vacuole_shares / _PLAIN_VACUOLES,
            measured("length") / lengths / _PLAIN_LENGTH,
            measured("midpiece_length") / lengths / _PLAIN_MIDPIECE,
            measured("midpiece_width") / lengths / _PLAIN_WIDTH,
            measured("insertion_angle") / _PLAIN_ANGLE,
            measured("sharpest_bend") / _PLAIN_ANGLE,
            *found(np.array([each.form for each in flagella], object), names.BENT, names.COILED, names.ABSENT),
            *found(np.array([each.droplet for each in flagella], object), names.PROXIMAL, names.DISTAL),
        ]
    )


def colour_features(heads: Heads) -> Floats:
    """Give (heads, features): the hues of a head and its acrosome, and their contrast. A lamp's power changes none."""
    features = []
    for intensities in (heads.intensities, heads.acrosome_intensities):
        strength = np.sqrt(np.nansum(np.square(intensities), axis=1, keepdims=True)) + np.finfo(np.float32).eps
        contrast = np.arcsinh(intensities / (np.abs(heads.backgrounds) + _LEAST_SLIDE * strength))
        features += [intensities / strength / _PLAIN_HUE, contrast / _PLAIN_HUE]
    return np.hstack(features)


def optional_features(heads: Heads, groups: Sequence[str]) -> dict[str, Floats]:
    """Give the (heads, features) of those of some groups that are `OPTIONAL_GROUPS`."""
    makers = {PARTS: part_features, COLOUR: colour_features}
    return {group: make(heads) for group, make in makers.items() if group in groups}


def fit_optional(features: dict[str, Floats]) -> dict[str, Projection]:
    """Centre each group's (heads, features), and switch off what is seldom known. A group of only such is left out."""
    projections = {}
    for group, values in features.items():
        is_known = np.isfinite(values)
        is_used = is_known.mean(axis=0) >= _LEAST_KNOWN
        means = np.nansum(values, axis=0) / np.maximum(is_known.sum(axis=0), 1)
        if is_used.any():
            projections[group] = Projection(means, is_used * _SCALES[group], axes=np.zeros((0, 0)))
    return projections
