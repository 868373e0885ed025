"""The first pass: from a picture to its heads. Nothing here depends on a model or on the rest of the sample."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from napari_gametes.cells import SCORED, STATUS, Cells, as_labels, at_border, in_reading_order, outlines_in
from napari_gametes.geometry import length_of, resample
from napari_gametes.imaging import Array, Pyramid, blur, standardize
from napari_gametes.sperm.edge import refined, surroundings
from napari_gametes.sperm.find import find_in_crop, find_in_field
from napari_gametes.sperm.normalize import normalized, pattern_matrices
from napari_gametes.sperm.otsu import otsu_labels
from napari_gametes.sperm.outline import VERTICES, Traces, trace
from napari_gametes.sperm.pose import Poses
from napari_gametes.sperm.settings import Fit, SpermSettings

VIEW_SHAPE, VIEW_HEAD, VIEW_COLUMN = (40, 64), 34, 39
TRAITS = ("contrast", "halo", "intruder", "blur", "head", "tail")
_LEAST_LOGIT = -2.5  # under this, an object is not even reported as debris
_LEAST_EVIDENCE = 0.0
_MAX_BLUR = 0.135  # in head lengths: the cap and the acrosome have run together
_MAX_INTRUDER = 0.45  # of the head's own contrast
_MAX_COVERED = 0.12  # of an outline, inside another head


@dataclass(frozen=True)
class Heads(Cells):
    """`patterns` are the paper's normalised heads, and `matrices` map them into the image.

    `views` are upright 8-bit pictures, and `traits` has the columns of `TRAITS`.
    """

    directions: Array
    patterns: Array
    matrices: Array
    views: Array
    traits: Array

    @cached_property
    def poses(self) -> Poses:
        return Poses.of(self.outlines.astype(np.float64), self.directions)

    def trait(self, name: str) -> Array:
        return self.traits[:, TRAITS.index(name)]


def extract_heads(grey: Array, settings: SpermSettings, mask: Array | None = None) -> Heads:
    pyramid = Pyramid(grey)
    if mask is not None:
        labels, outlines = outlines_in(as_labels(mask, grey.shape), VERTICES)
        return replace(drawn_heads(pyramid, outlines, settings.fit), labels=labels)
    if settings.segmentation == "paper":
        return _as_published(pyramid, settings)
    return _in_crop(pyramid, settings) if settings.crops else _in_field(pyramid, settings)


def drawn_heads(pyramid: Pyramid, outlines: Array, fit: Fit) -> Heads:
    """Heads whose outlines are given. Only the border excludes one."""
    outlines = np.array([resample(outline, VERTICES) for outline in outlines]).reshape(-1, VERTICES, 2)
    poses = Poses.of(outlines, np.zeros(len(outlines)))
    # Look from both ends, so that the answer does not depend on how the image is turned.
    ahead, behind = (trace(pyramid, poses.reversed(np.array(turn)), both_sides=True) for turn in (False, True))
    backwards = ahead.reverse > behind.reverse
    traces = ahead.updated(backwards, behind[backwards])
    heads = _describe(pyramid, outlines, replace(traces, poses=poses.reversed(backwards)), fit)
    heads.status[at_border(outlines, pyramid.shape)] = "border"
    return heads


def _describe(pyramid: Pyramid, outlines: Array, traces: Traces, fit: Fit) -> Heads:
    count, poses = len(outlines), Poses.of(outlines, traces.poses.directions)
    views = standardize(poses.views(pyramid, VIEW_SHAPE, VIEW_HEAD, VIEW_COLUMN), (1, 2))
    matrices = pattern_matrices(outlines, poses, fit)
    return Heads(
        labels=np.arange(1, count + 1, dtype=np.int32),
        status=np.full(count, SCORED, STATUS),
        outlines=outlines.astype(np.float32),
        drawn_by=np.zeros(count, np.int64),
        directions=poses.directions,
        patterns=normalized(pyramid, matrices),
        matrices=matrices,
        views=np.clip(128.5 + 26 * views, 0, 255).astype(np.uint8),
        traits=np.column_stack([*surroundings(pyramid, outlines, poses), traces.blur, traces.head, traces.tail]),
    )


def _in_field(pyramid: Pyramid, settings: SpermSettings) -> Heads:
    traces = find_in_field(pyramid, settings.head_length)
    in_view = ((traces.poses.centres > -0.5) & (traces.poses.centres < np.array(pyramid.shape) - 0.5)).all(1)
    order = in_reading_order(traces.poses.centres)
    traces = traces[order[((traces.head > _LEAST_LOGIT) & in_view)[order]]]
    heads = _describe(pyramid, refined(pyramid, traces.outlines, traces.poses), traces, settings.fit)
    debris = _is_debris(heads, settings)
    areas, status = heads.areas, heads.status
    # Later reasons win. A small head with a tail is a finding, so it stays.
    status[traces.blur > _MAX_BLUR] = "blurred"
    status[(traces.overlap > 0.5) | (_covered(traces, ~debris) > _MAX_COVERED) | _is_crossed(heads)] = "overlap"
    if not debris.all():
        status[(areas < settings.min_area * areas[~debris].mean()) & (traces.tail < 0)] = "small"
    status[debris] = "debris"
    status[at_border(heads.outlines, pyramid.shape) & ~debris] = "border"
    return heads


def _is_debris(heads: Heads, settings: SpermSettings) -> Array:
    """The networks judge each object alone. Being fainter than the field's plain heads counts against it, and to a
    limited extent being of another size, so that a small or large head with a tail still passes."""
    logit, contrast = heads.trait("head"), heads.trait("contrast")
    wrong_way = (
        (contrast > 0) != (settings.polarity == "dark") if settings.polarity != "auto" else np.zeros(len(heads), bool)
    )
    plainness = np.square(np.clip(logit - 2, 0, 5)) * ~wrong_way
    if not plainness.any():
        return (logit < _LEAST_EVIDENCE) | wrong_way

    def usual(values: Array, share: float = 0.5) -> float:
        order = values.argsort()
        return float(values[order[plainness[order].cumsum().searchsorted(share * plainness.sum())]])

    contrast = contrast * np.sign(usual(contrast))
    level, size = usual(contrast), np.log(heads.areas) / 2
    fainter = np.maximum(level - contrast, 0) / max(level - usual(contrast, 0.16), 0.25 * level, 1e-6)
    against = np.minimum(np.square(fainter) / 2, 8) + np.minimum(np.square((size - usual(size)) / 0.15) / 2, 3)
    return (logit - against < _LEAST_EVIDENCE) | wrong_way


def _is_crossed(heads: Heads) -> Array:
    """A tail across a head would pass for a flaw in it.

    Where halo or rim drown the head's own contrast, this cannot be told.
    """
    return (heads.trait("intruder") > _MAX_INTRUDER) & (heads.trait("halo") > -0.1) & (heads.trait("halo") < 0.7)


def _covered(traces: Traces, counted: Array) -> Array:
    """The largest share of each outline that lies inside the ellipse of one of the `counted` heads."""
    poses, shares = traces.poses, np.zeros(len(traces))
    pairs = KDTree(poses.centres).query_pairs(poses.lengths.max(initial=0), output_type="ndarray")
    this, other = np.concatenate([pairs, pairs[:, ::-1]]).T
    half_axes = np.stack([poses.widths, poses.lengths], -1)[other, None] / 2
    inside = length_of(poses[other].to_head(traces.outlines[this]) / half_axes) < 0.95
    np.maximum.at(shares, this, inside.mean(1) * counted[other])
    return shares


def _in_crop(pyramid: Pyramid, settings: SpermSettings) -> Heads:
    traces = find_in_crop(pyramid, settings.head_length)
    heads = _describe(pyramid, refined(pyramid, traces.outlines, traces.poses), traces, settings.fit)
    if traces.head[0] < 0 and _is_blank(pyramid.level(0)):
        heads.status[0] = "missing"
    return heads


def _is_blank(grey: Array) -> bool:
    """Nothing but noise and shading: no blob stands out from the rest, or from the noise."""
    side = min(grey.shape)
    fine = blur(grey, max(1.0, side / 40))
    blobs = (fine - blur(fine, side / 12))[side // 6 : -side // 6, side // 6 : -side // 6]
    return bool(np.abs(blobs).max() <= (grey - fine).std() + 1e-3 * np.abs(grey).max())


def _as_published(pyramid: Pyramid, settings: SpermSettings) -> Heads:
    heads = drawn_heads(pyramid, outlines_in(otsu_labels(pyramid.level(0), settings), VERTICES)[1], settings.fit)
    if settings.crops:
        if not len(heads):
            return replace(_in_crop(pyramid, settings), status=np.array(["missing"], STATUS))
        nearest = length_of(heads.centres - np.array(pyramid.shape) / 2).argmin(0, keepdims=True)
        return replace(heads[nearest], labels=np.ones(1, np.int32), status=np.array([SCORED], STATUS))
    areas, whole = heads.areas, heads.status == SCORED
    if whole.any():
        heads.status[whole & (areas < settings.min_area * areas[whole].mean())] = "small"
    return heads
