"""The first pass: from a picture to its heads. Only a thin field takes anything from the rest of its sample.

Heads are found, and given their status, by the current networks or by the paper's segmentation. They are described by
the networks that the model was trained with, so that a model keeps its meaning when the networks change.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from napari_gametes.core.cells import BORDER, MISSING
from napari_gametes.core.labels import as_labels, at_border, in_reading_order, outlines_in
from napari_gametes.core.picture import Picture
from napari_gametes.learning.weights import Weights, in_use, weights_in_use
from napari_gametes.sperm import paper
from napari_gametes.sperm.classify.model import JOBS, SpermModel, describing_weights, parts_weights, settings_for
from napari_gametes.sperm.heads import VERTICES, VIEW_COLUMN, VIEW_HEAD, VIEW_SD, VIEW_SHAPE, Heads
from napari_gametes.sperm.normalize import pattern_matrices
from napari_gametes.sperm.parts.anatomy import with_parts
from napari_gametes.sperm.segment.crop import find_in_crop, is_blank
from napari_gametes.sperm.segment.edge import refined, surroundings
from napari_gametes.sperm.segment.find import Found, find_in_field, propose
from napari_gametes.sperm.segment.outline import OUTLINE_JOB, Traces, trace, trace_closely
from napari_gametes.sperm.segment.pose import Poses
from napari_gametes.sperm.segment.status import NO_OBJECT, are_grazed, status_in_field
from napari_gametes.sperm.settings import Fit, SpermSettings
from napari_gametes.sperm.stain.intensity import with_intensities
from napari_gametes.sperm.teach.finder import Finder
from napari_gametes.vision.arrays import Array, Floats
from napari_gametes.vision.colour import Channels
from napari_gametes.vision.geometry import area_and_centre, length_of, resample, star
from napari_gametes.vision.pixels import as_bytes, standardize

_SAME_HEAD = 0.25  # set by hand: head lengths between two networks' centres for one head
_MAY_BE_CROSSED = -2.0  # the logit that a head is spoiled; in simulation, lengths above it err by over 1.4%
_STAND_IN_RADIUS = 1 / 6  # of a crop's side: the circle that holds the row of an empty crop


def extract_heads(
    pixels: Array | Channels,
    settings: SpermSettings,
    mask: Array | None = None,
    model: SpermModel | None = None,
    likely_lengths: Sequence[float] = (),
    finder: Finder | None = None,
) -> Heads:
    """Find and describe the heads in one picture.

    Parameters
    ----------
    pixels : (height, width) or (height, width, 3) array, or Channels
        Grey or RGB.
    settings : SpermSettings
    mask : (height, width) int array, optional
        A label image that stands in for the segmentation. The heads keep its labels.
    model : SpermModel, optional
        The model that will score the heads. They are described as its own were.
    likely_lengths : sequence of float
        The head lengths, in pixels, that a field with too few heads to tell is searched at.
    finder : Finder, optional
        A taught one, in place of the bundled one.

    Returns
    -------
    Heads
        Excluded ones too. A crop gives exactly one.
    """
    settings = settings_for(model, settings).in_force()
    channels = pixels if isinstance(pixels, Channels) else Channels.from_pixels(pixels)
    if mask is not None:
        labels, outlines = outlines_in(as_labels(mask, channels.shape), VERTICES)
        return replace(drawn_heads(channels, outlines, settings, model), labels=labels)
    if settings.segmentation == "paper":
        if settings.crops:
            return _by_otsu_near(channels, (np.array(channels.shape) - 1) / 2, settings, model)
        return _by_otsu_in_field(channels, settings, model)
    if settings.crops:
        return _in_crop(channels, settings, model)
    if finder:
        return _in_field(channels, finder.find(channels, settings.head_length), settings, model)
    return _in_field(channels, find_in_field(channels, settings.head_length, likely_lengths), settings, model)


def as_whole_cells(
    heads: Heads,
    picture: Picture,
    settings: SpermSettings,
    model: SpermModel | None,
    plane: int = 0,
    channels: Channels | None = None,
) -> Heads:
    """Give heads their parts, if the settings ask for them, and their intensities.

    Parameters
    ----------
    heads : Heads
    picture : Picture
    settings : SpermSettings
    model : SpermModel or None
        One that learned from parts gets them from its own networks.
    plane : int
        In which the heads were found.
    channels : Channels, optional
        Those that they were found in, if they are at hand.

    Returns
    -------
    Heads
    """
    if settings.in_force().parts:
        heads = with_parts(heads, channels or Channels.from_pixels(picture.for_finding(plane)), parts_weights(model))
    return with_intensities(heads, picture, plane)


def drawn_heads(
    channels: Channels, outlines: Floats, settings: SpermSettings, model: SpermModel | None = None
) -> Heads:
    """Describe heads whose outlines are given. Only the border excludes one.

    Parameters
    ----------
    channels : Channels
        The picture.
    outlines : (heads, vertices, 2) float array
        As (y, x), with any number of vertices.
    settings : SpermSettings
    model : SpermModel, optional
        As for `extract_heads`.

    Returns
    -------
    Heads
    """
    heads = _from_outlines(channels, outlines, settings_for(model, settings).in_force(), model)
    heads.status[at_border(heads.outlines, channels.shape)] = BORDER
    return heads


def head_again(channels: Channels, outline: Floats, direction: float, settings: SpermSettings) -> Heads:
    """Outline and describe a known head anew, with the current networks or the paper's segmentation.

    Parameters
    ----------
    channels : Channels
        A small picture around the head.
    outline : (vertices, 2) float array
        Its earlier outline, as (y, x).
    direction : float
        Its earlier direction.
    settings : SpermSettings

    Returns
    -------
    Heads
        One head, which is `MISSING` if the paper's segmentation finds nothing.
    """
    settings = settings.in_force()
    poses = Poses.from_outlines(outline[None], toward=np.array([direction]))
    if settings.segmentation == "paper":
        return _by_otsu_near(channels, poses.centres[0], settings, model=None)
    return _from_traces(channels, trace_closely(in_use(OUTLINE_JOB), channels, poses), settings.fit)


def _in_field(channels: Channels, found: Found, settings: SpermSettings, model: SpermModel | None) -> Heads:
    """Describe the objects that the networks found in a field, and number them in reading order."""
    found = found[in_reading_order(found.traces.poses.centres)]
    heads = _from_traces(channels, _steadied(channels, found), settings.fit)
    status = status_in_field(found, heads.trait("contrast"), at_border(heads.outlines, channels.shape), settings)
    is_listed = status != NO_OBJECT
    is_grazed = are_grazed(found, heads.trait("intruder"))
    heads = _as_the_model_sees(heads[is_listed], channels, settings, model)
    return replace(
        heads,
        labels=np.arange(1, len(heads) + 1, dtype=np.int32),
        status=status[is_listed],
        head_probability=found.probabilities[is_listed],
        is_grazed=is_grazed[is_listed],
    )


def _steadied(channels: Channels, found: Found) -> Traces:
    """Trace again, from both sides, the heads that count although something may cross them: one look is unsteady."""
    traces = found.traces
    is_crossed = (found.logits > 0) & (traces.overlap > _MAY_BE_CROSSED) & (traces.overlap <= 0)
    if not is_crossed.any():
        return traces
    return traces.updated(is_crossed, trace(in_use(OUTLINE_JOB), channels, traces.poses[is_crossed], both_sides=True))


def _in_crop(channels: Channels, settings: SpermSettings, model: SpermModel | None) -> Heads:
    """Find the one head of a crop with the networks."""
    traces = find_in_crop(weights_in_use(JOBS), channels, settings.head_length)
    heads = _as_the_model_sees(_from_traces(channels, traces, settings.fit), channels, settings, model)
    if traces.head[0] < 0 and is_blank(channels.grey.level(0)):
        heads.status[0] = MISSING
    return heads


def _as_the_model_sees(heads: Heads, channels: Channels, settings: SpermSettings, model: SpermModel | None) -> Heads:
    """Describe the finder's heads again, if the model was trained with other networks."""
    weights = describing_weights(model)
    if weights == weights_in_use(JOBS) or not len(heads):
        return heads
    return _from_traces(channels, _traced_by(weights, heads.poses, channels, settings), settings.fit)


def _traced_by(weights: Weights, poses: Poses, channels: Channels, settings: SpermSettings) -> Traces:
    """Trace the heads at these poses as other networks would have.

    An outline depends a little on where its view was placed, which is enough to change the class of about one head in
    thirty. So their own detector places the views. It neither adds a head nor removes one.
    """
    if settings.crops:
        sightings = find_in_crop(weights, channels, settings.head_length)
    else:
        _, sightings = propose(weights, channels, settings.head_length)
    if not len(sightings):
        return trace_closely(weights[OUTLINE_JOB], channels, poses)
    distances, nearest = KDTree(sightings.poses.centres).query(poses.centres)
    is_unseen = distances > _SAME_HEAD * poses.lengths
    return sightings[nearest].updated(is_unseen, trace_closely(weights[OUTLINE_JOB], channels, poses[is_unseen]))


def _by_otsu_in_field(channels: Channels, settings: SpermSettings, model: SpermModel | None) -> Heads:
    """Find the heads of a field as the paper does."""
    regions = paper.segment(channels.grey.level(0), settings.polarity, settings.head_length)
    _, outlines = outlines_in(regions, VERTICES)
    _, centres = area_and_centre(outlines)
    outlines = outlines[in_reading_order(centres)]
    heads = _from_outlines(channels, outlines, settings, model)
    return replace(heads, status=paper.status_of(outlines, channels.shape, settings.min_area))


def _by_otsu_near(channels: Channels, point: Floats, settings: SpermSettings, model: SpermModel | None) -> Heads:
    """Segment a crop as the paper does, and take the region nearest to a (y, x) point, unless that is a speck."""
    regions = paper.segment(channels.grey.level(0), settings.polarity, settings.head_length, is_crop=True)
    _, outlines = outlines_in(regions, VERTICES)
    if not len(outlines):
        circle = star(point, np.full(VERTICES, _STAND_IN_RADIUS * min(channels.shape)))
        heads = _from_outlines(channels, circle[None], settings, model)
        heads.status[0] = MISSING
        return heads
    areas, centres = area_and_centre(outlines)
    distances = length_of(centres - point)
    distances[paper.too_small(areas, ~at_border(outlines, channels.shape), settings.min_area)] = np.inf
    return _from_outlines(channels, outlines[distances.argmin(axis=0, keepdims=True)], settings, model)


def _from_outlines(channels: Channels, outlines: Floats, settings: SpermSettings, model: SpermModel | None) -> Heads:
    """Describe heads whose outlines stand as they are, so that only their directions are still open."""
    outlines = np.reshape([resample(outline, VERTICES) for outline in outlines], (-1, VERTICES, 2))
    if settings.as_published:
        poses = paper.cap_to_the_left(channels.grey, outlines, settings.polarity)
        return _describe(channels, outlines, poses, None, settings.fit)

    # Look from both ends, so that the answer does not depend on how the image is turned.
    network = describing_weights(model)[OUTLINE_JOB]
    poses = Poses.from_outlines(outlines, toward=np.zeros(len(outlines)))
    ahead = trace(network, channels, poses, both_sides=True)
    behind = trace(network, channels, poses.reversed(), both_sides=True)
    is_backwards = ahead.reverse > behind.reverse
    traces = ahead.updated(is_backwards, behind[is_backwards])
    return _describe(channels, outlines, poses.reversed(is_backwards), traces, settings.fit)


def _from_traces(channels: Channels, traces: Traces, fit: Fit) -> Heads:
    """Describe heads that a network has traced, after moving their outlines onto the edge."""
    outlines = refined(channels.grey, traces.outlines, traces.poses)
    poses = Poses.from_outlines(outlines, toward=traces.poses.directions)
    return _describe(channels, outlines, poses, traces, fit)


def _describe(channels: Channels, outlines: Floats, poses: Poses, traces: Traces | None, fit: Fit) -> Heads:
    """Give each head its pattern, view and traits. Without `traces`, the network's traits are NaN."""
    matrices = pattern_matrices(outlines, poses, fit)
    views = poses.views(channels.grey, VIEW_SHAPE, VIEW_HEAD, VIEW_COLUMN)
    if traces is None:
        network_traits: list[Floats] = [np.full(len(outlines), np.nan)] * 3
    else:
        network_traits = [traces.blur, traces.head, traces.tail]
    return Heads.from_outlines(
        outlines,
        directions=poses.directions,
        patterns=paper.normalized(paper.resampled(channels.grey, matrices)),
        matrices=matrices,
        views=as_bytes(standardize(views, each=True, overwrite=True), VIEW_SD),
        head_probability=np.full(len(outlines), np.nan),
        is_grazed=np.zeros(len(outlines), dtype=bool),
        traits=np.column_stack([*surroundings(channels.grey, outlines, poses), *network_traits]),
    )
