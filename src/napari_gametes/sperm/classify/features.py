"""The features of the learned head classifier.

Every model uses the shape, the width profile, the normalised intensities and HOG of the grey head. A model may also
use the measurements of the cell's parts, and its colours. Stored models depend on every feature, and on their order.
"""

from collections.abc import Collection
from dataclasses import replace

import cv2
import numpy as np

from napari_gametes.learning.hog import Hog
from napari_gametes.learning.svm import Projection
from napari_gametes.sperm.heads import VIEW_COLUMN, VIEW_SHAPE, Heads
from napari_gametes.sperm.measure import ellipticity, regularity, rugosity
from napari_gametes.sperm.normalize import mirror_patterns
from napari_gametes.sperm.parts import names
from napari_gametes.sperm.parts.flagella import describe_flagella
from napari_gametes.vision.arrays import Floats, Texts

GROUPS = ("shape", "profile", "pattern", "hog", "picture", "edges")
PARTS = "parts"
COLOUR = "colour"
OPTIONAL_GROUPS = (PARTS, COLOUR)

# All constants below are set by hand.
HOG = Hog(window=40, block=16, cell=8, step=6, bins=9, centre_weight=1.0)  # its window is as high as a view
_HEAD_WINDOW = slice(20, 60)  # the columns of a view that contain the head
_NECK_WINDOW = slice(0, 40)  # the columns that contain the midpiece and the cap
_NECK_WEIGHT = 0.5
_COARSE_SIZE = (20, 16)  # the width and height of a downsampled view
_STATIONS = np.linspace(-0.46, 0.46, 14)  # where the width is measured, in head lengths from the centre

_JITTER_ANGLE_SD = 5.0  # degrees
_JITTER_ZOOM_SD = 0.04
_JITTER_SHIFT_SD = 0.7  # pixels

# Each optional feature has a fixed unit, which is a clear difference. If it were scaled by its own SD, the noise in a
# feature that never varies would count as much as a defect.
_ACROSOME_UNIT = 0.25  # fractions
_VACUOLE_UNIT = 0.1
_TAIL_LENGTH_UNIT = 4.0  # head lengths
_MIDPIECE_LENGTH_UNIT = 1.0
_MIDPIECE_WIDTH_UNIT = 0.15
_ANGLE_UNIT = 60.0  # degrees
_FINDING_UNIT = 0.2  # so that a finding counts for more than any measurement
_HUE_UNIT = 0.25  # of a unit vector
_OPTIONAL_SCALES = {PARTS: 0.2, COLOUR: 1.0}  # for comparison, the variances of the `GROUPS` add up to 5.5
_MIN_KNOWN_FRACTION = 0.25  # of the training heads, for an optional feature to be used
_MIN_BACKGROUND = 0.1  # times a head's own intensity, so that a black background causes no division by zero


def head_sizes(heads: Heads) -> Floats:
    """Return the (heads,) square roots of the heads' areas, in pixels."""
    return np.sqrt(heads.areas)


def mirror_heads(heads: Heads) -> Heads:
    """Return the heads as they would appear if they lay on their other face."""
    return replace(
        heads,
        outlines=heads.outlines * np.array([-1, 1], np.float32),
        directions=-heads.directions,
        patterns=mirror_patterns(heads.patterns),
        views=heads.views[:, ::-1],
    )


def jitter_views(heads: Heads, rng: np.random.Generator) -> Heads:
    """Return the heads with each view slightly rotated, zoomed and shifted, as an alignment error would."""
    height, width = VIEW_SHAPE
    centre = (VIEW_COLUMN, (height - 1) / 2)
    views = []
    for view in heads.views:
        angle = rng.normal(0, _JITTER_ANGLE_SD)
        matrix = cv2.getRotationMatrix2D(centre, angle=angle, scale=rng.normal(1, _JITTER_ZOOM_SD))
        matrix[:, 2] = matrix[:, 2] + rng.normal(0, _JITTER_SHIFT_SD, size=2)
        views.append(
            cv2.warpAffine(view, matrix, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        )
    return replace(heads, views=np.array(views))


def head_features(heads: Heads, relative_sizes: Floats, hog: Hog) -> dict[str, Floats]:
    """Return a (heads, features) array for each of the `GROUPS`. A head of the usual size has a relative size of 1."""
    upper, lower = _side_distances(heads)
    widths = upper - lower
    midline = (upper + lower) / 2
    log_size = np.log(relative_sizes)
    log_ellipticity = np.log(ellipticity(heads))
    log_length = log_size + log_ellipticity / 2
    log_width = log_size - log_ellipticity / 2
    bend = np.abs(midline).mean(axis=1)
    roughness = np.abs(np.diff(widths, n=2)).mean(axis=1)
    shape = [
        log_size,
        log_length,
        log_width,
        log_ellipticity,
        rugosity(heads),
        regularity(heads),
        bend,
        roughness,
        heads.trait("contrast"),
        np.log(heads.trait("blur")),
        heads.trait("head"),
        heads.trait("tail"),
    ]
    views = heads.views.astype(np.float32)
    slope_y, slope_x = np.gradient(views, axis=(1, 2))
    head_hog = hog(heads.views[:, :, _HEAD_WINDOW])
    neck_hog = hog(heads.views[:, :, _NECK_WINDOW])
    return {
        "shape": np.column_stack(shape),
        "profile": np.hstack([widths, widths / widths.max(axis=1, keepdims=True)]),
        "pattern": heads.patterns,
        "hog": np.hstack([head_hog, _NECK_WEIGHT * neck_hog]),
        "picture": _downsample(views),
        "edges": np.sqrt(_downsample(np.hypot(slope_y, slope_x))),
    }


def _downsample(views: Floats) -> Floats:
    """Shrink each view, and flatten it to one row."""
    return np.array([cv2.resize(view, _COARSE_SIZE, interpolation=cv2.INTER_AREA).ravel() for view in views])


def _side_distances(heads: Heads) -> tuple[Floats, Floats]:
    """Return the signed (heads, stations) distances of the upper and the lower side from the axis, in head lengths."""
    upright = heads.poses.to_head(heads.outlines)
    across = upright[..., :1]
    along = upright[..., 1:]
    lengths = np.ptp(along, axis=1, keepdims=True)
    along = (along - along.min(axis=1, keepdims=True)) / lengths - 0.5

    # As (heads, edges, stations): how far each edge starts and ends past each station, and where it crosses.
    start = along - _STATIONS
    end = np.roll(along, -1, axis=1) - _STATIONS
    crosses = (start <= 0) != (end <= 0)
    fraction = start / np.where(crosses, start - end, 1)
    crossings = (across * (1 - fraction) + np.roll(across, -1, axis=1) * fraction) / lengths
    upper = crossings.max(axis=1, where=crosses, initial=-np.inf)
    lower = crossings.min(axis=1, where=crosses, initial=np.inf)
    return upper, lower


def part_features(heads: Heads) -> Floats:
    """Return the (heads, features) of the acrosome, vacuoles and flagellum, with NaN where a part is not visible."""
    flagella = describe_flagella(heads)
    lengths = heads.poses.lengths

    def measured(name: str) -> Floats:
        return np.array([getattr(each, name) for each in flagella], float)

    def one_hot(findings: Texts, *classes: str) -> list[Floats]:
        return [np.where(findings == "", np.nan, findings == name) / _FINDING_UNIT for name in classes]

    return np.column_stack(
        [
            np.where(heads.has_outlined_parts, heads.acrosome_shares, np.nan) / _ACROSOME_UNIT,
            heads.vacuole_shares / _VACUOLE_UNIT,
            measured("length") / lengths / _TAIL_LENGTH_UNIT,
            measured("midpiece_length") / lengths / _MIDPIECE_LENGTH_UNIT,
            measured("midpiece_width") / lengths / _MIDPIECE_WIDTH_UNIT,
            measured("insertion_angle") / _ANGLE_UNIT,
            measured("sharpest_bend") / _ANGLE_UNIT,
            *one_hot(np.array([each.traced_form for each in flagella], object), names.BENT, names.COILED, names.ABSENT),
            *one_hot(np.array([each.traced_droplet for each in flagella], object), names.PROXIMAL, names.DISTAL),
        ]
    )


def colour_features(heads: Heads) -> Floats:
    """Return the (heads, features) hue and contrast of head and acrosome, which do not depend on the lamp's power."""
    features = []
    for intensities in (heads.intensities, heads.acrosome_intensities):
        strength = np.sqrt(np.nansum(np.square(intensities), axis=1, keepdims=True)) + np.finfo(np.float32).eps
        contrast = np.arcsinh(intensities / (np.abs(heads.backgrounds) + _MIN_BACKGROUND * strength))
        features += [intensities / strength / _HUE_UNIT, contrast / _HUE_UNIT]
    return np.hstack(features)


def optional_features(heads: Heads, groups: Collection[str]) -> dict[str, Floats]:
    """Return a (heads, features) array for each of the `OPTIONAL_GROUPS` that is in `groups`."""
    functions = {PARTS: part_features, COLOUR: colour_features}
    return {group: compute(heads) for group, compute in functions.items() if group in groups}


def fit_optional_projections(features: dict[str, Floats]) -> dict[str, Projection]:
    """Centre each optional group, and zero its rarely known features. A group with no other features is dropped."""
    projections = {}
    for group, values in features.items():
        is_known = np.isfinite(values)
        is_used = is_known.mean(axis=0) >= _MIN_KNOWN_FRACTION
        means = np.nansum(values, axis=0) / np.maximum(is_known.sum(axis=0), 1)
        if is_used.any():
            projections[group] = Projection(means, is_used * _OPTIONAL_SCALES[group], axes=np.zeros((0, 0)))
    return projections
