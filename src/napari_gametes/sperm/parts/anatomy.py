"""Add the parts to the heads of one image, as far as its optics show them, and classify tails and droplets."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from napari_gametes.core.cells import BLURRED, OVERLAP, SCORED
from napari_gametes.core.parts import Part, parts_by_cell
from napari_gametes.learning.weights import Weights
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.parts import names
from napari_gametes.sperm.parts.outline import PARTS_JOB, HeadParts, MidpieceParts, PartMaps
from napari_gametes.sperm.parts.trace import TAIL_JOB, TailTrace, trace_flagella
from napari_gametes.sperm.parts.views import grey_and_hue
from napari_gametes.sperm.segment.pose import Poses
from napari_gametes.vision.arrays import Booleans, Floats
from napari_gametes.vision.colour import Channels
from napari_gametes.vision.geometry import angle_of, length_of, unit_vector, wrap_angle
from napari_gametes.vision.pyramid import Pyramid

PARTS_JOBS = (TAIL_JOB, PARTS_JOB)
RESOLVED = (SCORED, OVERLAP, BLURRED)
"""The statuses of the heads whose parts are traced."""

# Set by hand. Lengths are in head lengths.
_TYPICAL_MIDPIECE = 1.15
_MIN_TRACE = 0.5  # a shorter trace is a stump or dirt
_MIN_CLEAR_TAIL = 1.5
_MIN_TAILED_FRACTION = 0.25  # of a field's heads must have a clear tail, or its optics do not show tails
_MIN_WHOLE = 2.2  # a flagellum that seems to end sooner has only faded
_MIN_LONGEST = 3.3  # no species has shorter flagella
_MIN_OF_MEDIAN = 0.5  # of the field's median flagellum; a shorter one has also only faded
_RIM_ANGLES = np.radians([0, 45, -45, 100, -100, 150, -150])  # from the tip
_MAX_TIP_ANGLE = np.radians(15)
_MIN_HIDDEN = 0.3  # by which a flagellum that is folded under its head seems shorter than the median
_PRIOR_POWER = 20  # so that the slightest uncertainty about a head outweighs the noise in a trace's confidence
_NEARLY_WHOLE = 0.9  # of the median flagellum
_MAX_OF_MEDIAN = 1.6  # likewise; a longer trace has continued along another flagellum
_MIN_CONTRAST = 0.5  # of the contrast of the heads with tails, for a head to be called detached
_BACKGROUND_RADIUS = 2.2  # times the distance from a head's centre to its rim
_MIN_ABSENT_PROBABILITY = 0.8
_MAX_PAST_MIDPIECE = 0.6  # a swelling further behind the midpiece is not a droplet
_EVEN_ODDS = 0.5
_GLANCED_HEADS = 6  # at least, which tell whether a field without tails may show acrosomes
_SURELY_NONE = 0.25  # their mean probability


def with_parts(heads: Heads, channels: Channels, weights: Weights, has_tails: bool = True) -> Heads:
    """Trace and outline the parts of every resolved head in one image, with the networks for the `PARTS_JOBS`.

    Without `has_tails`, only the parts of the heads are sought.
    """
    rows = np.flatnonzero(np.isin(heads.status, RESOLVED))
    if not len(rows):
        return heads
    poses = heads.poses[rows]
    outlines = heads.outlines[rows]
    head_length = float(np.median(poses.lengths))
    backward = -unit_vector(poses.directions)
    necks = poses.centres - backward * poses.to_head(outlines)[..., 1].min(axis=1)[:, None]
    pyramids = grey_and_hue(channels.filled())
    starts = np.hstack([necks[:, None], _rim_points(poses)])
    priors = np.nan_to_num(heads.head_probability[rows], nan=1) ** _PRIOR_POWER
    if has_tails:
        traces = trace_flagella(
            weights[TAIL_JOB], pyramids, poses.centres, starts, priors, head_length, channels.lit_field
        )
    else:
        traces = [TailTrace(points) for points in np.stack([poses.centres, necks], axis=1).tolist()]
    paths = [
        trace.path if len(trace.path) > 1 else np.array([neck, neck + step])
        for trace, neck, step in zip(traces, necks, backward, strict=True)
    ]
    shows_tails = _shows_tails(traces, head_length)
    predict = partial(PartMaps.predict, weights[PARTS_JOB], pyramids, head_length=head_length)
    few = slice(None, None, max(len(rows) // _GLANCED_HEADS, 1))
    if not shows_tails and predict(poses[np.arange(len(rows))[few]], paths[few]).shows_acrosomes < _SURELY_NONE:
        return heads
    maps = predict(poses, paths)

    has_contrast = _has_enough_contrast(channels.grey, poses, traces, head_length)
    median_length = _median_length(traces, head_length)
    _reject_implausible_tips(traces, head_length, median_length)
    parts: list[list[Part]] = [[] for _ in range(len(heads))]
    values: dict[str, Any] = {}
    for cell, (row, trace, is_distinct) in enumerate(zip(rows, traces, has_contrast, strict=True)):
        found: dict[str, Any] = {}
        if maps.shows_acrosomes > _EVEN_ODDS and heads.status[row] != BLURRED:
            found |= _add_head_parts(maps.head_parts(cell, outlines[cell]), parts[row])
        if shows_tails:
            form = _classify_tail(trace, heads.directions[row], median_length, head_length)
            is_clear = is_distinct and heads.status[row] == SCORED
            found |= _add_flagellum_parts(trace, form, maps.midpiece_parts(cell), head_length, is_clear, parts[row])
        for name, value in found.items():
            if name not in values:
                values[name] = getattr(heads, name).copy()
            values[name][row] = value
    return replace(heads, parts=parts_by_cell(parts), **values)


def _rim_points(poses: Poses) -> Floats:
    """Return (heads, points, 2) points on each head's ellipse, away from its neck."""
    along = unit_vector(poses.directions)[:, None] * (poses.lengths[:, None] * np.cos(_RIM_ANGLES))[..., None]
    across = (
        unit_vector(poses.directions + np.pi / 2)[:, None] * (poses.widths[:, None] * np.sin(_RIM_ANGLES))[..., None]
    )
    return poses.centres[:, None] + (along + across) / 2


def _shows_tails(traces: list[TailTrace], head_length: float) -> bool:
    """Test whether enough of a field's heads have a clear flagellum. One cut short by the border is ignored."""
    is_distinct = np.array(
        [trace.length > _MIN_CLEAR_TAIL * head_length or trace.end == names.IN_COIL for trace in traces]
    )
    is_informative = is_distinct | [trace.end != names.AT_EDGE for trace in traces]
    return bool(is_distinct.any() and is_distinct.sum() >= _MIN_TAILED_FRACTION * is_informative.sum())


def _has_enough_contrast(grey: Pyramid, poses: Poses, traces: list[TailTrace], head_length: float) -> Booleans:
    """Test which heads have the contrast of those with tails. A fainter dye, as in a dead cell, may show no tail."""
    centres = poses.centres[:, None]
    to_rim = _rim_points(poses) - centres
    y, x = np.moveaxis(np.hstack([centres + to_rim / 2, centres + _BACKGROUND_RADIUS * to_rim]), -1, 0)
    on_head, on_background = np.split(grey.sample(y, x, 1), 2, axis=1)
    contrasts = np.median(on_head, axis=1) - np.median(on_background, axis=1)
    has_tail = np.array([trace.length > _MIN_CLEAR_TAIL * head_length for trace in traces])
    median = np.median(contrasts[has_tail]) if has_tail.any() else 0
    return contrasts * np.sign(median) >= _MIN_CONTRAST * abs(median)


def _median_length(traces: list[TailTrace], head_length: float) -> float:
    """Return the median length of the flagella that were traced from the neck to the tip, in pixels.

    It is 0 if even the longest is too short for any species: then only the thick start of each is visible.
    """
    lengths = [trace.length for trace in traces if trace.is_from_neck and trace.end == names.AT_TIP]
    if max(lengths, default=0) < _MIN_LONGEST * head_length:
        return 0.0
    return float(np.median([length for length in lengths if length > _MIN_TRACE * head_length]))


def _reject_implausible_tips(traces: list[TailTrace], head_length: float, median_length: float) -> None:
    """Mark as lost each flagellum that is too long, or too short because it fades or is folded onto itself."""
    shortest = max(_MIN_WHOLE * head_length, _MIN_OF_MEDIAN * median_length)
    longest = _MAX_OF_MEDIAN * median_length
    for trace in traces:
        is_implausible = trace.length > _MIN_TRACE * head_length and not shortest <= trace.length <= longest
        if trace.is_from_neck and trace.end == names.AT_TIP and is_implausible:
            trace.end = names.LOST


def _add_head_parts(head_parts: HeadParts, parts: list[Part]) -> dict[str, Any]:
    """Append the acrosome and vacuoles to `parts`, and return the head's values for the fields of `Heads`."""
    if head_parts.acrosome is not None:
        parts.append(Part(names.ACROSOME, head_parts.acrosome))
    parts += [Part(names.VACUOLE, outline) for outline in head_parts.vacuoles]
    return {"acrosome_shares": head_parts.acrosome_share, "vacuole_shares": head_parts.vacuole_share}


def _add_flagellum_parts(
    trace: TailTrace, form: str, midpiece_parts: MidpieceParts, head_length: float, is_clear: bool, parts: list[Part]
) -> dict[str, Any]:
    """Append a flagellum's parts to `parts`, and return its values for the fields of `Heads`.

    The tail can be called absent only if the head `is_clear`.
    """
    if trace.length < _MIN_TRACE * head_length and form != names.COILED:
        if trace.end == names.AT_TIP and trace.end_confidence > _MIN_ABSENT_PROBABILITY and is_clear:
            return {"tail_forms": names.ABSENT}
        return {"tail_ends": names.AT_EDGE if trace.end == names.AT_EDGE else names.LOST}

    if len(trace.path) > 1:
        parts.append(Part(names.FLAGELLUM, trace.path.astype(np.float32)))
    found: dict[str, Any] = {"tail_forms": form, "tail_ends": names.IN_COIL if form == names.COILED else trace.end}
    points = np.array(trace.points)
    found["tail_reaches"] = float(length_of(points - points[0]).max())
    midpiece_length = np.nan_to_num(midpiece_parts.midpiece_length, nan=_TYPICAL_MIDPIECE * head_length)
    has_whole_midpiece = trace.length >= midpiece_length
    if not trace.is_from_neck:  # its midpiece lies under the head
        return found
    if midpiece_parts.midpiece is not None:
        parts.append(Part(names.MIDPIECE, midpiece_parts.midpiece))
        found["midpiece_widths"] = midpiece_parts.midpiece_width
        found["midpiece_lengths"] = midpiece_length if has_whole_midpiece else np.nan
    furthest_droplet = min(midpiece_length + _MAX_PAST_MIDPIECE * head_length, trace.length + _MIN_TRACE * head_length)
    if midpiece_parts.droplet is not None and midpiece_parts.droplet_distance < furthest_droplet:
        parts.append(Part(names.DROPLET, midpiece_parts.droplet))
        found["droplets"] = names.PROXIMAL if midpiece_parts.droplet_distance < midpiece_length / 2 else names.DISTAL
    elif has_whole_midpiece:
        found["droplets"] = names.NO_DROPLET
    return found


def _classify_tail(trace: TailTrace, direction: float, median_length: float, head_length: float) -> str:
    """Classify a flagellum's form. A fold or a coil shows in part of it, but only a whole one can be normal.

    If it emerges at the head's tip, it may be folded under the head, or the head's direction may be wrong. So it is
    then bent only if it is shorter than the field's median.
    """
    _, folds, coils = np.array(trace.forms).T
    if np.sort(coils)[-2:].mean() > _EVEN_ODDS:
        return names.COILED
    if folds.max() > _EVEN_ODDS:
        return names.BENT
    if not trace.is_from_neck:
        centre, start = np.array(trace.points[:2])
        is_at_the_side = abs(wrap_angle(angle_of(start - centre) - direction)) > _MAX_TIP_ANGLE
        is_short = trace.end == names.AT_TIP and trace.length < median_length - _MIN_HIDDEN * head_length
        return names.BENT if is_at_the_side or is_short else ""
    is_nearly_whole = trace.end == names.LOST and trace.length > _NEARLY_WHOLE * median_length > 0
    return names.NORMAL if trace.end == names.AT_TIP or is_nearly_whole else ""
