"""The first pass: from a picture to its heads. Nothing here depends on a model or on the rest of the sample."""

from dataclasses import replace

import numpy as np

from napari_gametes.core.cells import SCORED
from napari_gametes.core.labels import as_labels, at_border, in_reading_order, outlines_in
from napari_gametes.sperm.classify.model import SpermModel
from napari_gametes.sperm.heads import VIEW_COLUMN, VIEW_HEAD, VIEW_SHAPE, Heads
from napari_gametes.sperm.normalize import normalized, pattern_matrices
from napari_gametes.sperm.paper import otsu_labels
from napari_gametes.sperm.segment.edge import refined, surroundings
from napari_gametes.sperm.segment.find import find_in_crop, find_in_field
from napari_gametes.sperm.segment.outline import VERTICES, Traces, trace
from napari_gametes.sperm.segment.pose import Poses
from napari_gametes.sperm.segment.status import NO_OBJECT, status_in_field
from napari_gametes.sperm.settings import Fit, SpermSettings
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.geometry import length_of, resample
from napari_gametes.vision.pixels import as_bytes, blur, standardize
from napari_gametes.vision.pyramid import Pyramid


def extract_heads(
    grey: Array, settings: SpermSettings, mask: Array | None = None, model: SpermModel | None = None
) -> Heads:
    settings = settings.in_force()
    pyramid = Pyramid(grey)
    if mask is not None:
        labels, outlines = outlines_in(as_labels(mask, grey.shape), VERTICES)
        return replace(drawn_heads(pyramid, outlines, settings, model), labels=labels)
    if settings.segmentation == "paper":
        return _as_published(pyramid, settings)
    return _in_crop(pyramid, settings) if settings.crops else _in_field(pyramid, settings)


def drawn_heads(pyramid: Pyramid, outlines: Array, settings: SpermSettings, model: SpermModel | None = None) -> Heads:
    """Heads whose outlines are given. Only the border excludes one."""
    outlines = np.array([resample(outline, VERTICES) for outline in outlines]).reshape(-1, VERTICES, 2)
    poses = Poses.of(outlines, np.zeros(len(outlines)))
    # Look from both ends, so that the answer does not depend on how the image is turned.
    ahead, behind = (trace(pyramid, poses.reversed(np.array(turn)), both_sides=True) for turn in (False, True))
    backwards = ahead.reverse > behind.reverse
    traces = ahead.updated(backwards, behind[backwards])
    heads = _describe(pyramid, outlines, replace(traces, poses=poses.reversed(backwards)), settings.in_force().fit)
    heads.status[at_border(outlines, pyramid.shape)] = "border"
    return heads


def _describe(pyramid: Pyramid, outlines: Array, traces: Traces, fit: Fit) -> Heads:
    poses = Poses.of(outlines, traces.poses.directions)
    views = standardize(poses.views(pyramid, VIEW_SHAPE, VIEW_HEAD, VIEW_COLUMN), each=True)
    matrices = pattern_matrices(outlines, poses, fit)
    return Heads.from_outlines(
        outlines,
        directions=poses.directions,
        patterns=normalized(pyramid, matrices),
        matrices=matrices,
        views=as_bytes(views, 26),
        traits=np.column_stack([*surroundings(pyramid, outlines, poses), traces.blur, traces.head, traces.tail]),
    )


def _in_field(pyramid: Pyramid, settings: SpermSettings) -> Heads:
    traces, logits = find_in_field(pyramid, settings.head_length)
    heads = _describe(pyramid, refined(pyramid, traces.outlines, traces.poses), traces, settings.fit)
    cut = at_border(heads.outlines, pyramid.shape)
    heads.status[:] = status_in_field(traces, logits, heads.trait("contrast"), heads.trait("intruder"), cut, settings)
    order = in_reading_order(traces.poses.centres)
    heads = heads[order[heads.status[order] != NO_OBJECT]]
    return replace(heads, labels=np.arange(1, len(heads) + 1, dtype=np.int32))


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
    heads = drawn_heads(pyramid, outlines_in(otsu_labels(pyramid.level(0), settings), VERTICES)[1], settings)
    if settings.crops:
        if not len(heads):
            return replace(_in_crop(pyramid, settings), status=np.array(["missing"], object))
        nearest = length_of(heads.centres - np.array(pyramid.shape) / 2).argmin(0, keepdims=True)
        return replace(heads[nearest], labels=np.ones(1, np.int32), status=np.array([SCORED], object))
    areas, whole = heads.areas, heads.status == SCORED
    if whole.any():
        heads.status[whole & (areas < settings.min_area * areas[whole].mean())] = "small"
    return heads
