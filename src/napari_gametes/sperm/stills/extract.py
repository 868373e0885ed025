"""The first pass, from an image to its heads. Only a sparse field depends on the rest of its sample.

Heads are found, and given their status, by the current networks or by the paper's segmentation. They are described by
the networks that the model was trained with, so that a model keeps its meaning when the networks change.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from napari_gametes.core.cells import BORDER, DEBRIS, MISSING
from napari_gametes.core.labels import argsort_reading_order, as_labels, touches_border, trace_outlines
from napari_gametes.core.picture import Picture
from napari_gametes.learning.weights import Weights, current_weights_name, weights_in_use
from napari_gametes.sperm import paper
from napari_gametes.sperm.classify.model import (
    JOBS,
    SpermModel,
    adapt_settings_to_model,
    finding_weights,
    head_weights,
    parts_weights,
)
from napari_gametes.sperm.classify.optics import match_gamma
from napari_gametes.sperm.heads import VERTICES, Heads, crop_head_views
from napari_gametes.sperm.normalize import pattern_matrices
from napari_gametes.sperm.parts.anatomy import with_parts
from napari_gametes.sperm.parts.defects import DEFECTS_JOB, call_defects, may_show_tails
from napari_gametes.sperm.segment.cover import COVER_JOB, mark_covered
from napari_gametes.sperm.segment.edge import measure_surroundings, refine_outlines
from napari_gametes.sperm.segment.find import (
    NO_OBJECT,
    ScoredObjects,
    assign_status,
    find_grazed,
    find_in_crop,
    find_in_field,
    is_blank,
    propose,
)
from napari_gametes.sperm.segment.outline import OUTLINE_JOB, Traces, trace, trace_precisely
from napari_gametes.sperm.segment.pose import Poses
from napari_gametes.sperm.settings import Fit, SpermSettings
from napari_gametes.sperm.stain.intensity import add_intensities
from napari_gametes.sperm.stain.viability import GREEN_RED
from napari_gametes.sperm.teach.finder import Finder
from napari_gametes.vision.arrays import Array, Floats
from napari_gametes.vision.colour import Channels
from napari_gametes.vision.geometry import area_and_centre, length_of, resample, star_polygon
from napari_gametes.vision.lit_field import SAFETY_MARGIN, LitField

_MAX_CENTRE_DISTANCE = 0.25  # set by hand: head lengths between two networks' centres for one head
_MIN_CROSSED_LOGIT = -2.0  # the overlap logit; in simulation, lengths above it err by over 1.4%
_PLACEHOLDER_RADIUS = 1 / 6  # of a crop's side: the circle that gives an empty crop its row


def extract_heads(
    pixels: Array | Channels,
    settings: SpermSettings,
    mask: Array | None = None,
    model: SpermModel | None = None,
    likely_lengths: Sequence[float] = (),
    finder: Finder | None = None,
) -> Heads:
    """Find and describe the heads in one image, excluded ones too. A crop gives exactly one.

    Parameters
    ----------
    pixels : (height, width) or (height, width, 3) array, or Channels
        Grey or RGB.
    settings : SpermSettings
    mask : (height, width) int array, optional
        A label image that replaces the segmentation. The heads keep its labels.
    model : SpermModel, optional
        The model that will score the heads. They are described as its training heads were.
    likely_lengths : sequence of float
        The head lengths, in pixels, at which to search a field that has too few heads to estimate their size.
    finder : Finder, optional
        A taught finder, in place of the bundled one.
    """
    settings = adapt_settings_to_model(model, settings).effective()
    channels = pixels if isinstance(pixels, Channels) else Channels.from_pixels(pixels)
    if mask is not None:
        labels, outlines = trace_outlines(as_labels(mask, channels.shape), VERTICES)
        return replace(describe_drawn_heads(channels, outlines, settings, model), labels=labels)
    is_published = settings.segmentation == "paper"
    if settings.crops:
        middle = (np.array(channels.shape) - 1) / 2
        if is_published:
            return _segment_crop_by_otsu(channels, middle, settings, model)
        return _extract_from_crop(channels, settings, model)
    filled = channels.filled()
    if is_published:
        heads = _segment_field_by_otsu(filled, settings, model)
    elif finder:
        heads = _describe_field(filled, finder.find(filled, settings.head_length), settings, model)
    else:
        found = find_in_field(filled, settings.head_length, likely_lengths, finding_weights(settings, model))
        heads = _describe_field(filled, found, settings, model)
    return _mark_edge(heads, channels.lit_field)


def add_parts_and_intensities(
    heads: Heads,
    picture: Picture,
    settings: SpermSettings,
    model: SpermModel | None,
    plane: int = 0,
    channels: Channels | None = None,
) -> Heads:
    """Add the heads' intensities in a plane and, if the settings ask for them, their parts.

    A model that was trained on parts gets them from its own networks. `channels` are those in which the heads were
    found, and are computed from `picture` if they are not given.
    """
    if settings.effective().parts:
        channels = channels or Channels.from_pixels(picture.for_finding(plane))
        network = current_weights_name(DEFECTS_JOB)
        needs_traces = settings.crops or bool(model and model.uses_parts)
        # These two dyes show the tails of live cells at most, so a count of their defects would be biased.
        has_tails = needs_traces or (settings.stain != GREEN_RED and may_show_tails(heads, channels, network))
        heads = with_parts(heads, channels, parts_weights(model), has_tails)
        heads = call_defects(heads, channels, network, needs_traces)
    return add_intensities(heads, picture, plane)


def describe_drawn_heads(
    channels: Channels, outlines: Floats, settings: SpermSettings, model: SpermModel | None = None
) -> Heads:
    """Describe heads from their (heads, vertices, 2) outlines, as (y, x) and with any number of vertices.

    Only heads at the border are excluded.
    """
    heads = _describe_outlines(channels, outlines, adapt_settings_to_model(model, settings).effective(), model)
    heads.status[touches_border(heads.outlines, channels.shape)] = BORDER
    return _mark_edge(heads, channels.lit_field)


def extract_head_again(channels: Channels, outline: Floats, direction: float, settings: SpermSettings) -> Heads:
    """Outline and describe a known head again, with the current networks or the paper's segmentation.

    `channels` is a crop around the head. Its earlier (vertices, 2) outline, as (y, x), and its earlier direction are
    the starting point. The one head returned is `MISSING` if the paper's segmentation finds nothing.
    """
    settings = settings.effective()
    poses = Poses.from_outlines(outline[None], toward=np.array([direction]))
    if settings.segmentation == "paper":
        return _segment_crop_by_otsu(channels, poses.centres[0], settings, model=None)
    return _describe_traces(channels, trace_precisely(current_weights_name(OUTLINE_JOB), channels, poses), settings.fit)


def _mark_edge(heads: Heads, lit_field: LitField) -> Heads:
    """Exclude the heads that a field stop cuts, and record how far each lies from it."""
    if lit_field.is_whole:
        return heads
    # As at the image's own edge, a cut head's outline may end a pixel short.
    is_cut = (lit_field.distances(heads.outlines) < 1 - SAFETY_MARGIN).any(axis=1) & (heads.status != DEBRIS)
    return replace(
        heads, status=np.where(is_cut, BORDER, heads.status), edge_distances=lit_field.distances(heads.centres)
    )


def _describe_field(
    channels: Channels, found: ScoredObjects, settings: SpermSettings, model: SpermModel | None
) -> Heads:
    """Describe the objects that the networks found in a field, and number them in reading order."""
    found = found[argsort_reading_order(found.traces.poses.centres)]
    heads = _describe_traces(channels, _retrace_crossed(channels, found), settings.fit)
    status = assign_status(found, heads.trait("contrast"), touches_border(heads.outlines, channels.shape), settings)
    is_listed = status != NO_OBJECT
    is_grazed = find_grazed(found, heads.trait("intruder"))
    heads = _describe_for_model(heads[is_listed], channels, settings, model)
    heads = replace(
        heads,
        labels=np.arange(1, len(heads) + 1, dtype=np.int32),
        status=status[is_listed],
        head_probability=found.probabilities[is_listed],
        is_grazed=is_grazed[is_listed],
    )
    return mark_covered(heads, current_weights_name(COVER_JOB))


def _retrace_crossed(channels: Channels, found: ScoredObjects) -> Traces:
    """Retrace, with mirror averaging, the scored heads that something may cross. A single trace of them is noisy."""
    traces = found.traces
    is_crossed = (found.logits > 0) & (traces.overlap > _MIN_CROSSED_LOGIT) & (traces.overlap <= 0)
    if not is_crossed.any():
        return traces
    return traces.with_replaced(
        is_crossed, trace(current_weights_name(OUTLINE_JOB), channels, traces.poses[is_crossed], mirror_average=True)
    )


def _extract_from_crop(channels: Channels, settings: SpermSettings, model: SpermModel | None) -> Heads:
    """Find the one head of a crop with the networks."""
    traces = find_in_crop(weights_in_use(JOBS), channels, settings.head_length)
    heads = _describe_for_model(_describe_traces(channels, traces, settings.fit), channels, settings, model)
    if traces.head[0] < 0 and is_blank(channels.grey.level(0)):
        heads.status[0] = MISSING
    return heads


def _describe_for_model(heads: Heads, channels: Channels, settings: SpermSettings, model: SpermModel | None) -> Heads:
    """Describe the finder's heads again, if the model was trained with other networks or at another gamma."""
    weights = head_weights(model)
    toned = match_gamma(channels, heads, model.density) if model and not settings.crops else channels
    if not len(heads) or (toned is channels and weights == weights_in_use(JOBS)):
        return heads
    return _describe_traces(toned, _trace_with(weights, heads.poses, toned, settings), settings.fit)


def _trace_with(weights: Weights, poses: Poses, channels: Channels, settings: SpermSettings) -> Traces:
    """Trace the heads at these poses as another set of networks would have.

    An outline depends slightly on where its view was placed, enough to change the class of about one head in thirty. So
    the detector of that set places the views. It neither adds a head nor removes one.
    """
    if settings.crops:
        proposals = find_in_crop(weights, channels, settings.head_length)
    else:
        _, proposals = propose(weights, channels, settings.head_length)
    if not len(proposals):
        return trace_precisely(weights[OUTLINE_JOB], channels, poses)
    distances, nearest = KDTree(proposals.poses.centres).query(poses.centres)
    is_missed = distances > _MAX_CENTRE_DISTANCE * poses.lengths
    return proposals[nearest].with_replaced(
        is_missed, trace_precisely(weights[OUTLINE_JOB], channels, poses[is_missed])
    )


def _segment_field_by_otsu(channels: Channels, settings: SpermSettings, model: SpermModel | None) -> Heads:
    """Find the heads of a field as the paper does."""
    regions = paper.segment(channels.grey.level(0), settings.polarity, settings.head_length).regions
    _, outlines = trace_outlines(regions, VERTICES)
    _, centres = area_and_centre(outlines)
    outlines = outlines[argsort_reading_order(centres)]
    heads = _describe_outlines(channels, outlines, settings, model)
    return replace(heads, status=paper.apply_exclusions(outlines, channels.shape, settings.min_area))


def _segment_crop_by_otsu(
    channels: Channels, point: Floats, settings: SpermSettings, model: SpermModel | None
) -> Heads:
    """Segment a crop as the paper does, and take the region nearest to a (y, x) point, unless that is a speck."""
    regions = paper.segment(channels.grey.level(0), settings.polarity, settings.head_length, is_crop=True).regions
    _, outlines = trace_outlines(regions, VERTICES)
    if not len(outlines):
        circle = star_polygon(point, np.full(VERTICES, _PLACEHOLDER_RADIUS * min(channels.shape)))
        heads = _describe_outlines(channels, circle[None], settings, model)
        heads.status[0] = MISSING
        return heads
    areas, centres = area_and_centre(outlines)
    distances = length_of(centres - point)
    distances[paper.is_too_small(areas, ~touches_border(outlines, channels.shape), settings.min_area)] = np.inf
    return _describe_outlines(channels, outlines[distances.argmin(axis=0, keepdims=True)], settings, model)


def _describe_outlines(
    channels: Channels, outlines: Floats, settings: SpermSettings, model: SpermModel | None
) -> Heads:
    """Describe heads whose outlines are fixed, so that only their directions remain to be found."""
    outlines = np.reshape([resample(outline, VERTICES) for outline in outlines], (-1, VERTICES, 2))
    if settings.as_published:
        poses = paper.orient_by_cap(channels.grey, outlines, settings.polarity)
        return _describe(channels, outlines, poses, None, settings.fit)

    # Trace from both ends, so that the result does not depend on the image's rotation.
    network = head_weights(model)[OUTLINE_JOB]
    poses = Poses.from_outlines(outlines, toward=np.zeros(len(outlines)))
    forwards = trace(network, channels, poses, mirror_average=True)
    backwards = trace(network, channels, poses.reversed(), mirror_average=True)
    is_backwards = forwards.reverse > backwards.reverse
    traces = forwards.with_replaced(is_backwards, backwards[is_backwards])
    return _describe(channels, outlines, poses.reversed(is_backwards), traces, settings.fit)


def _describe_traces(channels: Channels, traces: Traces, fit: Fit) -> Heads:
    """Describe heads that a network has traced, after moving their outlines onto the edge."""
    outlines = refine_outlines(channels.grey, traces.outlines, traces.poses)
    poses = Poses.from_outlines(outlines, toward=traces.poses.directions)
    return _describe(channels, outlines, poses, traces, fit)


def _describe(channels: Channels, outlines: Floats, poses: Poses, traces: Traces | None, fit: Fit) -> Heads:
    """Compute each head's pattern, view and traits. Without `traces`, the network's traits are NaN."""
    matrices = pattern_matrices(outlines, poses, fit)
    if traces is None:
        network_traits: list[Floats] = [np.full(len(outlines), np.nan)] * 3
    else:
        network_traits = [traces.blur, traces.head, traces.tail]
    return Heads.from_outlines(
        outlines,
        directions=poses.directions,
        patterns=paper.normalize_levels(paper.sample_ellipses(channels.grey, matrices)),
        matrices=matrices,
        views=crop_head_views(channels.grey, poses),
        head_probability=np.full(len(outlines), np.nan),
        is_grazed=np.zeros(len(outlines), dtype=bool),
        traits=np.column_stack([*measure_surroundings(channels.grey, outlines, poses), *network_traits]),
    )
