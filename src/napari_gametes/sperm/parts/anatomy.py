"""Give the heads of one picture their parts, as far as its optics show them, and name what is found."""

from dataclasses import replace
from typing import Any

import numpy as np

from napari_gametes.core.cells import BLURRED, OVERLAP, SCORED
from napari_gametes.core.parts import Part, parts_by_cell
from napari_gametes.learning.weights import Weights
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.parts import names
from napari_gametes.sperm.parts.follow import TAIL_JOB, Trail, follow_flagella
from napari_gametes.sperm.parts.outline import PARTS_JOB, Behind, Inside, outline_parts
from napari_gametes.sperm.parts.views import grey_and_hue
from napari_gametes.sperm.segment.pose import Poses
from napari_gametes.vision.arrays import Booleans, Floats
from napari_gametes.vision.colour import Channels
from napari_gametes.vision.geometry import angle_of, length_of, unit, wrap
from napari_gametes.vision.pyramid import Pyramid

JOBS = (TAIL_JOB, PARTS_JOB)
RESOLVED = (SCORED, OVERLAP, BLURRED)
"""The statuses of the heads that get parts."""

# Set by hand. Lengths are in head lengths.
USUAL_MIDPIECE = 1.15
_LEAST_TRACE = 0.5  # a shorter one is a stump or dirt
_PLAIN_TAIL = 1.5
_LEAST_WITH_TAILS = 0.25  # of a field's heads, that must have a plain one for its optics to show tails
_SHORTEST_WHOLE = 2.2  # a flagellum that seems to end sooner has only faded
_LEAST_LONGEST = 3.3
_LEAST_OF_USUAL = 0.5  # like the shortest whole one, but as a share of the field's median
_RIM_ANGLES = np.radians([0, 45, -45, 100, -100, 150, -150])  # from the tip
_AT_THE_TIP = np.radians(15)
_LEAST_HIDDEN = 0.3  # by which a flagellum that is folded under its head seems shorter than the usual one
_TRUST_POWER = 20  # so that the finder's least doubt about a head outweighs the wavering of a trace
_NEARLY_WHOLE = 0.9  # of the field's median
_MOST_OF_USUAL = 1.6  # a longer trace has run on along another flagellum
_LEAST_CONTRAST = 0.5  # of that of the heads with tails, for a head to be called detached
_TO_THE_SLIDE = 2.2  # times the way from a head's centre to its rim
_SURELY_ABSENT = 0.8  # a probability
_PAST_THE_MIDPIECE = 0.6  # within which a swelling is a droplet
_EVEN_ODDS = 0.5


def with_parts(heads: Heads, channels: Channels, weights: Weights) -> Heads:
    """Trace and outline the parts of every head that is resolved.

    Parameters
    ----------
    heads : Heads
        Of one picture.
    channels : Channels
        That picture.
    weights : dict of str to str
        The networks for the `JOBS`.

    Returns
    -------
    Heads
    """
    rows = np.flatnonzero(np.isin(heads.status, RESOLVED))
    if not len(rows):
        return heads
    poses = heads.poses[rows]
    outlines = heads.outlines[rows]
    head_length = float(np.median(poses.lengths))
    backward = -unit(poses.directions)
    necks = poses.centres - backward * poses.to_head(outlines)[..., 1].min(axis=1)[:, None]
    pyramids = grey_and_hue(channels)
    starts = np.hstack([necks[:, None], _rims(poses)])
    trust = np.nan_to_num(heads.head_probability[rows], nan=1) ** _TRUST_POWER
    trails = follow_flagella(weights[TAIL_JOB], pyramids, poses.centres, starts, trust, head_length)
    paths = [
        trail.path if len(trail.path) > 1 else np.array([neck, neck + step])
        for trail, neck, step in zip(trails, necks, backward, strict=True)
    ]
    outlined = outline_parts(weights[PARTS_JOB], pyramids, outlines, poses, paths, head_length)

    shows_acrosomes = np.mean([inside.shows_acrosome for inside, _ in outlined]) > _EVEN_ODDS
    shows_tails = _shows_tails(trails, head_length)
    could_show_one = _are_as_plain_as_the_tailed(channels.grey, poses, trails, head_length)
    usual_length = _usual_length(trails, head_length)
    _doubt_odd_tips(trails, head_length, usual_length)
    parts: list[list[Part]] = [[] for _ in range(len(heads))]
    values: dict[str, Any] = {}
    for row, trail, (inside, behind), is_plain in zip(rows, trails, outlined, could_show_one, strict=True):
        found: dict[str, Any] = {}
        if shows_acrosomes and heads.status[row] != BLURRED:
            found |= _of_head(inside, parts[row])
        if shows_tails:
            form = _form_of(trail, heads.directions[row], usual_length, head_length)
            is_clear = is_plain and heads.status[row] == SCORED
            found |= _of_flagellum(trail, form, behind, head_length, is_clear, parts[row])
        for name, value in found.items():
            values.setdefault(name, getattr(heads, name).copy())[row] = value
    return replace(heads, parts=parts_by_cell(parts), **values)


def _rims(poses: Poses) -> Floats:
    """Give (heads, places, 2) places around each head's ellipse, away from its neck."""
    along = unit(poses.directions)[:, None] * (poses.lengths[:, None] * np.cos(_RIM_ANGLES))[..., None]
    across = unit(poses.directions + np.pi / 2)[:, None] * (poses.widths[:, None] * np.sin(_RIM_ANGLES))[..., None]
    return poses.centres[:, None] + (along + across) / 2


def _shows_tails(trails: list[Trail], head_length: float) -> bool:
    """Tell whether enough of a field's heads have a plain flagellum. One that the edge cuts short says nothing."""
    is_plain = np.array([trail.length > _PLAIN_TAIL * head_length or trail.end == names.IN_COIL for trail in trails])
    is_telling = is_plain | [trail.end != names.AT_EDGE for trail in trails]
    return bool(is_plain.any() and is_plain.sum() >= _LEAST_WITH_TAILS * is_telling.sum())


def _are_as_plain_as_the_tailed(grey: Pyramid, poses: Poses, trails: list[Trail], head_length: float) -> Booleans:
    """Tell which heads stand out as those with tails do. In a fainter dye, such as a dead cell's, no tail may show."""
    centres = poses.centres[:, None]
    to_rim = _rims(poses) - centres
    y, x = np.moveaxis(np.hstack([centres + to_rim / 2, centres + _TO_THE_SLIDE * to_rim]), -1, 0)
    on_head, on_slide = np.split(grey.sample(y, x, 1), 2, axis=1)
    contrasts = np.median(on_head, axis=1) - np.median(on_slide, axis=1)
    has_tail = np.array([trail.length > _PLAIN_TAIL * head_length for trail in trails])
    usual = np.median(contrasts[has_tail]) if has_tail.any() else 0
    return contrasts * np.sign(usual) >= _LEAST_CONTRAST * abs(usual)


def _usual_length(trails: list[Trail], head_length: float) -> float:
    """Give the median of the flagella that were followed from the neck to the tip, in pixels.

    It is 0 if even the longest is too short for any species: then only the thick start of each shows.
    """
    lengths = [trail.length for trail in trails if trail.is_from_neck and trail.end == names.AT_TIP]
    if max(lengths, default=0) < _LEAST_LONGEST * head_length:
        return 0.0
    return float(np.median([length for length in lengths if length > _LEAST_TRACE * head_length]))


def _doubt_odd_tips(trails: list[Trail], head_length: float, usual_length: float) -> None:
    """Take for lost each flagellum that ends too late, or too soon: it has faded, or is folded onto itself."""
    least = max(_SHORTEST_WHOLE * head_length, _LEAST_OF_USUAL * usual_length)
    most = _MOST_OF_USUAL * usual_length
    for trail in trails:
        is_odd = trail.length > _LEAST_TRACE * head_length and not least <= trail.length <= most
        if trail.is_from_neck and trail.end == names.AT_TIP and is_odd:
            trail.end = names.LOST


def _of_head(inside: Inside, parts: list[Part]) -> dict[str, Any]:
    """Add a head's own parts to a list, and give the values of its fields."""
    if inside.acrosome is not None:
        parts.append(Part(names.ACROSOME, inside.acrosome))
    parts += [Part(names.VACUOLE, outline) for outline in inside.vacuoles]
    return {"acrosome_shares": inside.acrosome_share, "vacuole_shares": inside.vacuole_share}


def _of_flagellum(
    trail: Trail, form: str, behind: Behind, head_length: float, is_clear: bool, parts: list[Part]
) -> dict[str, Any]:
    """Add a flagellum's parts to a list, and give the values of its head's fields. Only a clear head can lack one."""
    if trail.length < _LEAST_TRACE * head_length and form != names.COILED:
        if trail.end == names.AT_TIP and trail.end_sureness > _SURELY_ABSENT and is_clear:
            return {"tail_forms": names.ABSENT}
        return {"tail_ends": names.AT_EDGE if trail.end == names.AT_EDGE else names.LOST}

    if len(trail.path) > 1:
        parts.append(Part(names.FLAGELLUM, trail.path.astype(np.float32)))
    found: dict[str, Any] = {"tail_forms": form, "tail_ends": names.IN_COIL if form == names.COILED else trail.end}
    found["tail_reaches"] = _reach_of(np.array(trail.points))
    midpiece_length = np.nan_to_num(behind.midpiece_length, nan=USUAL_MIDPIECE * head_length)
    has_whole_midpiece = trail.length >= midpiece_length
    if not trail.is_from_neck:  # its midpiece lies under the head
        return found
    if behind.midpiece is not None:
        parts.append(Part(names.MIDPIECE, behind.midpiece))
        found["midpiece_widths"] = behind.midpiece_width
        found["midpiece_lengths"] = midpiece_length if has_whole_midpiece else np.nan
    furthest_droplet = min(
        midpiece_length + _PAST_THE_MIDPIECE * head_length, trail.length + _LEAST_TRACE * head_length
    )
    if behind.droplet is not None and behind.droplet_way < furthest_droplet:
        parts.append(Part(names.DROPLET, behind.droplet))
        found["droplets"] = names.PROXIMAL if behind.droplet_way < midpiece_length / 2 else names.DISTAL
    elif has_whole_midpiece:
        found["droplets"] = names.NO_DROPLET
    return found


def _form_of(trail: Trail, direction: float, usual_length: float, head_length: float) -> str:
    """Name a flagellum's form. A fold or a coil shows in a part of it, but only a whole one can be normal.

    One that comes out at its head's tip may be folded under it, or the head was taken the wrong way round. So it is
    bent only if it is shorter than the field's `usual_length`.
    """
    _, folds, coils = np.array(trail.forms).T
    if np.sort(coils)[-2:].mean() > _EVEN_ODDS:
        return names.COILED
    if folds.max() > _EVEN_ODDS:
        return names.BENT
    if not trail.is_from_neck:
        centre, start = trail.points[:2]
        is_at_the_side = abs(wrap(angle_of(start - centre) - direction)) > _AT_THE_TIP
        is_short = trail.end == names.AT_TIP and trail.length < usual_length - _LEAST_HIDDEN * head_length
        return names.BENT if is_at_the_side or is_short else ""
    is_nearly_whole = trail.end == names.LOST and trail.length > _NEARLY_WHOLE * usual_length > 0
    return names.NORMAL if trail.end == names.AT_TIP or is_nearly_whole else ""


def _reach_of(points: Floats) -> float:
    """Give how far the furthest of (points, 2) places lies from the first."""
    return float(length_of(points - points[0]).max())
