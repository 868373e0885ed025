"""The sperm heads of one frame, and their typical length."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from napari_gametes.core.cells import Cells, per_cell
from napari_gametes.sperm.migrations import estimate_acrosome_shares, with_empty_parts
from napari_gametes.sperm.paper import PIXELS
from napari_gametes.sperm.segment.pose import Poses
from napari_gametes.sperm.stain.gate import MAX_CHANNELS
from napari_gametes.vision.arrays import Array, Booleans, Bytes, Floats, Texts
from napari_gametes.vision.pixels import as_bytes, standardize
from napari_gametes.vision.pyramid import Pyramid

# Stored results and models depend on all of these.
VERTICES = 64  # of an outline
VIEW_SHAPE = (40, 64)
VIEW_HEAD = 34  # a head's length in its upright view, in pixels
VIEW_COLUMN = 39  # the column of the head's centre: right of the middle, so that the view shows the midpiece
VIEW_SD = 26  # grey levels, so that 8 bits hold about five SDs each way
TRAITS = ("contrast", "halo", "intruder", "blur", "head", "tail")

# These limits on head lengths are set by hand.
_MIN_CLEAR_PROBABILITY = 0.9  # that an object is a head
_MIN_CLEAR_HEADS = 4
_MAGNIFICATION_GAP = 0.4  # octaves between two fields' lengths that mark another magnification
_MAX_SAME_MAGNIFICATION = 0.55  # octaves between two samples; 40x and 60x lie 0.58 apart
_MAX_MAGNIFICATIONS = 3
_STEPS_PER_OCTAVE = 4  # lengths are rounded to these, so that one more field seldom changes them
_LENGTHS_UM = (9.0, 5.0)  # about boar and bull, and human; a search at one finds heads of half to twice that
_PLAUSIBLE_LENGTHS_PX = (4, 500)  # a pixel size that gives a length outside these is wrong


@dataclass(frozen=True, eq=False)
class Heads(Cells):
    """Sperm heads, with everything needed to score them.

    Attributes
    ----------
    directions : (heads,) float array
        From the neck to the tip, in radians clockwise from 3 o'clock.
    patterns : (heads, PIXELS) float32 array
        The paper's normalised heads.
    matrices : (heads, 2, 3) float array
        Each maps the (x, y, 1) of a pattern's 35 x 19 frame to the image's (x, y).
    views : (heads, 40, 64) uint8 array
        Upright crops, with the tip to the right.
    head_probability : (heads,) float array
        The finder's probability that the object is a head. NaN where the finder did not run.
    is_grazed : (heads,) bool array
        Whether a high-contrast tail or dirt lies in the rim of its pattern, and is not marked as `covered`.
    covered : (heads, PIXELS) bool array
        The pixels of each pattern that another object hides. They are left out of its deviation.
    traits : (heads, 6) float array
        The columns are `TRAITS`. The first three come from `segment.edge.measure_surroundings`. The last three come
        from the outline network, as in `segment.outline.Traces`, and are NaN where it did not run.
    acrosome_shares, vacuole_shares : (heads,) float array
        Area fractions. NaN where the optics do not show these parts.
    tail_ends, tail_forms, droplets : (heads,) text array
        What the tracing and the outlining found, as named in `parts.names`. Learned models take these as features.
    tail_calls, droplet_calls, acrosome_calls : (heads,) text array
        The automatic findings, after `parts.defects` has checked them. `parts.flagella` applies the user's drawings.
    tail_reaches : (heads,) float array
        The distance from the head's centre to the furthest point of the automatic trace, in pixels.
    edge_distances : (heads,) float array
        From the head's centre to the edge of the lit field, in pixels. NaN if the whole image is lit.
    midpiece_lengths, midpiece_widths : (heads,) float array
        In pixels.
    channel_names : (heads,) text array
        The names of the image's channels, joined into one string.
    intensities, acrosome_intensities : (heads, MAX_CHANNELS) float array
        The means above the background, in the file's units. NaN for channels that the image lacks.
    backgrounds : (heads, MAX_CHANNELS) float array
        The background around each head.
    """

    directions: Floats = per_cell(dtype=np.float64)
    patterns: Floats = per_cell(PIXELS)
    matrices: Floats = per_cell(2, 3, dtype=np.float64)
    views: Bytes = per_cell(*VIEW_SHAPE, dtype=np.uint8, unknown=0)
    head_probability: Floats = per_cell(dtype=np.float64)
    is_grazed: Booleans = per_cell(dtype=bool, unknown=False)
    covered: Booleans = per_cell(PIXELS, dtype=bool, unknown=False)
    traits: Floats = per_cell(len(TRAITS), dtype=np.float64)
    acrosome_shares: Floats = per_cell(dtype=np.float64)
    vacuole_shares: Floats = per_cell(dtype=np.float64)
    tail_ends: Texts = per_cell(dtype=object, unknown="")
    tail_forms: Texts = per_cell(dtype=object, unknown="")
    droplets: Texts = per_cell(dtype=object, unknown="")
    tail_calls: Texts = per_cell(dtype=object, unknown="")
    droplet_calls: Texts = per_cell(dtype=object, unknown="")
    acrosome_calls: Texts = per_cell(dtype=object, unknown="")
    tail_reaches: Floats = per_cell(dtype=np.float64)
    edge_distances: Floats = per_cell()
    midpiece_lengths: Floats = per_cell(dtype=np.float64)
    midpiece_widths: Floats = per_cell(dtype=np.float64)
    channel_names: Texts = per_cell(dtype=object, unknown="")
    intensities: Floats = per_cell(MAX_CHANNELS)
    acrosome_intensities: Floats = per_cell(MAX_CHANNELS)
    backgrounds: Floats = per_cell(MAX_CHANNELS)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """Rebuild heads from their stored arrays, and migrate those of release 0.1.0."""
        if "acrosome_shares" in arrays:
            return super().from_arrays(arrays)
        heads = super().from_arrays(with_empty_parts(arrays))
        return replace(heads, acrosome_shares=estimate_acrosome_shares(heads))

    @property
    def has_outlined_parts(self) -> Booleans:
        """(heads,) bool array: whether each head's acrosome and vacuoles were outlined."""
        return np.isfinite(self.vacuole_shares)

    @cached_property
    def poses(self) -> Poses:
        """Each head's ellipse and direction."""
        return Poses.from_outlines(self.outlines, toward=self.directions)

    def trait(self, name: str) -> Floats:
        """Return one of the `TRAITS`, as a (heads,) float array."""
        return self.traits[:, TRAITS.index(name)]


def crop_head_views(grey: Pyramid, poses: Poses) -> Bytes:
    """Return the (heads, *VIEW_SHAPE) upright views that `Heads` stores."""
    views = poses.views(grey, VIEW_SHAPE, VIEW_HEAD, VIEW_COLUMN)
    return as_bytes(standardize(views, each=True, overwrite=True), VIEW_SD)


def median_head_length(heads: Heads) -> float | None:
    """Return the median length of a field's clear heads, in pixels, or None if it has too few."""
    return median_clear_length(heads.poses.lengths, heads.head_probability)


def median_clear_length(lengths: Floats, probabilities: Floats) -> float | None:
    """Return the median of the (objects,) lengths whose head probability is high, or None if too few are."""
    clear = lengths[probabilities > _MIN_CLEAR_PROBABILITY]
    return float(np.median(clear)) if len(clear) >= _MIN_CLEAR_HEADS else None


def is_same_magnification(length: float, other_length: float) -> bool:
    """Test whether two fields' head lengths differ by no more than sample and focus can explain."""
    return bool(abs(np.log2(length / other_length)) < _MAX_SAME_MAGNIFICATION)


def expected_head_lengths(field_lengths: Sequence[float], pixel_size: float | None) -> tuple[float, ...]:
    """Return the head lengths, in pixels, that a sparse field may have.

    `field_lengths` are the median lengths in the sample's well-filled fields of the same shape and pixel size. The
    result has one length for each magnification among them, the commonest first. Only without such a field is the pixel
    size, in µm, used.
    """
    if field_lengths:
        octaves = np.sort(np.log2(field_lengths))
        magnifications = np.split(octaves, np.flatnonzero(np.diff(octaves) > _MAGNIFICATION_GAP) + 1)
        commonest = sorted(magnifications, key=len, reverse=True)[:_MAX_MAGNIFICATIONS]
        return tuple(2 ** (round(np.median(group) * _STEPS_PER_OCTAVE) / _STEPS_PER_OCTAVE) for group in commonest)
    if pixel_size is None:
        return ()
    shortest, longest = _PLAUSIBLE_LENGTHS_PX
    return tuple(length / pixel_size for length in _LENGTHS_UM if shortest < length / pixel_size < longest)
