"""Call each cell's defects, with a network that sees its head, the start of its tail and the trace of that tail.

It has learned from the tracing's own mistakes, such as following a neighbour, and from objects that only resemble a
droplet. Lengths are in head lengths.
"""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from napari_gametes.core.cells import BLURRED, SCORED
from napari_gametes.core.parts import parts_by_cell
from napari_gametes.learning.network import run_network, run_on_crops
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.parts import names, views
from napari_gametes.sperm.parts.anatomy import RESOLVED
from napari_gametes.vision.arrays import Booleans, Floats, Texts
from napari_gametes.vision.canvas import draw_stroke
from napari_gametes.vision.colour import Channels
from napari_gametes.vision.geometry import distances_along, resample_path, turns_along
from napari_gametes.vision.pyramid import Pyramid

DEFECTS_JOB = "sperm-defects"

# The network's architecture.
VIEW_SHAPE = (4, 96, 96)
_VIEW_SCALE = 24  # pixels per typical head length
_VIEW_CENTRE = (47.5, 59.5)  # of the head, so that the neck is in the middle
_ON_HEAD = np.s_[:, 43:53, 51:69]
_MAX_CONTRAST = 6
TAIL_ANSWERS = (*names.TAIL_CLASSES, "")  # empty if the view does not show the tail
TAIL_OUTPUTS = slice(0, 5)
DROPLET_OUTPUTS = slice(5, 8)  # for the `DROPLET_CLASSES`
DAMAGED_OUTPUT = 8
OUTPUTS = 9
_EPSILON = 1e-12


# All are set by hand.
_MIN_PROBABILITY = 0.6  # of a defect
_MIN_IF_OUTLINED = 0.2  # of a distal droplet, which lies at the edge of the view
_MIN_HEAD_PROBABILITY = 0.75  # a less certain head without a proper tail is as likely to be debris
_MIN_SHOWN_FRACTION = 0.5  # of a field's tails; with fewer, its optics do not show them
_GLANCED_HEADS = 12
_GLANCES = 4  # among which those heads are divided, since the first is mostly enough
_MIN_GLANCED_TAILS = 2
_MIN_CONTRAST = 0.5  # of that of the heads with tails; a fainter dye, as in a dead cell, may show no tail
# Of a tail that then fades away. Where it ends, the trace may turn back along it, which looks like a fold.
_MIN_TRACED = {names.NORMAL: 1.2, names.COILED: 1.6, names.BENT: 3.5}
_IN_VIEW = 1.7  # of a tail
_FOLD_CHORD = 0.3
_MIN_FAR_FOLD = np.radians(95)
_MIN_PAST_FOLD = 0.8  # a shorter hook is the tip's own, or a slip of the trace


def may_show_tails(heads: Heads, channels: Channels, network: str) -> bool:
    """Look at a few heads of a large field before any is traced. Tracing is slowest where there is nothing to find."""
    rows = np.flatnonzero(np.isin(heads.status, RESOLVED))
    if len(rows) <= _GLANCED_HEADS:
        return True
    head_length = float(np.median(heads.poses.lengths[rows]))
    pyramids = views.grey_and_hue(channels.filled())
    shown = 0
    for some in rows[np.linspace(0, len(rows) - 1, _GLANCED_HEADS).astype(int)].reshape(-1, _GLANCES).T:
        logits = run_network(network, crop_defect_views(pyramids, heads[some], head_length))
        shown += int(_shows_tail(softmax(logits[:, TAIL_OUTPUTS], axis=1)).sum())
        if shown >= _MIN_GLANCED_TAILS:
            return True
    return False


def call_defects(heads: Heads, channels: Channels, network: str, needs_traces: bool = False) -> Heads:
    """Give the heads of one image their calls, once `with_parts` has traced and outlined them.

    If the optics show no tails, the traces have followed dirt. They are dropped, unless a model `needs_traces`.
    """
    rows = np.flatnonzero(np.isin(heads.status, RESOLVED))
    was_traced = (heads.tail_ends[rows] != "") | (heads.tail_forms[rows] != "")
    if not (was_traced | heads.has_outlined_parts[rows]).any():
        return heads
    cells = heads[rows]
    head_length = float(np.median(cells.poses.lengths))
    pyramids = views.grey_and_hue(channels.filled())
    logits = run_on_crops(network, len(cells), lambda some: crop_defect_views(pyramids, cells[some], head_length))
    tail_probabilities = softmax(logits[:, TAIL_OUTPUTS], axis=1)
    is_shown = _shows_tail(tail_probabilities)
    has_room = cells.tail_ends != names.AT_EDGE
    shows_tails = was_traced.any() and is_shown[is_shown | has_room].mean() >= _MIN_SHOWN_FRACTION

    tails, droplets, acrosomes = np.full((3, len(heads)), "", dtype=object)
    has_acrosome_call = cells.has_outlined_parts & (cells.status != BLURRED)
    acrosomes[rows] = np.where(
        has_acrosome_call, np.where(logits[:, DAMAGED_OUTPUT] > 0, names.DAMAGED, names.INTACT), ""
    )
    if shows_tails:
        tails[rows] = np.where(is_shown, _call_tails(cells, tail_probabilities, head_length), "")
        droplet_calls = _call_droplets(cells, softmax(logits[:, DROPLET_OUTPUTS], axis=1))
        droplets[rows] = np.where(np.isin(tails[rows], ("", names.ABSENT)), "", droplet_calls)
    elif not needs_traces:
        heads = _without_flagella(heads)
    return replace(heads, tail_calls=tails, droplet_calls=droplets, acrosome_calls=acrosomes)


def _shows_tail(probabilities: Floats) -> Booleans:
    """Test, from their (cells, answers) probabilities, which views show whether there is a tail."""
    return probabilities[:, TAIL_ANSWERS.index("")] < 0.5


def _likeliest_defect(probabilities: Floats, classes: tuple[str, ...]) -> Texts:
    """Return the (cells,) classes of some (cells, classes) probabilities: the first, unless a defect is probable."""
    defects = probabilities[:, 1 : len(classes)] / probabilities[:, : len(classes)].sum(axis=1, keepdims=True).clip(
        _EPSILON
    )
    return np.array(classes, object)[np.where(defects.sum(axis=1) > _MIN_PROBABILITY, 1 + defects.argmax(axis=1), 0)]


def _call_droplets(cells: Heads, probabilities: Floats) -> Texts:
    """Return the (cells,) droplets, from their (cells, classes) probabilities and those outlined along the trace."""
    calls = _likeliest_defect(probabilities, names.DROPLET_CLASSES)
    may_be_distal = probabilities[:, names.DROPLET_CLASSES.index(names.DISTAL)] > _MIN_IF_OUTLINED
    return np.where((calls == names.NO_DROPLET) & may_be_distal & (cells.droplets == names.DISTAL), names.DISTAL, calls)


def _call_tails(cells: Heads, probabilities: Floats, head_length: float) -> Texts:
    """Return the (cells,) classes of the tails, from their (cells, answers) probabilities and their traces."""
    calls = _likeliest_defect(probabilities, names.TAIL_CLASSES)
    for row in np.flatnonzero((calls == names.NORMAL) & np.isin(cells.tail_forms, (names.BENT, names.COILED))).tolist():
        if _turns_beyond_the_view(cells, row, head_length):
            calls[row] = cells.tail_forms[row]
    for row in np.flatnonzero((calls != names.ABSENT) & (cells.tail_ends == names.LOST)).tolist():
        traced = sum(distances_along(each.points)[-1] for each in cells.parts_named(row, names.FLAGELLUM))
        if 0 < traced < head_length * _MIN_TRACED[calls[row]]:
            calls[row] = ""
    calls[(calls != names.NORMAL) & (cells.head_probability < _MIN_HEAD_PROBABILITY)] = ""
    is_absent = calls == names.ABSENT
    calls[is_absent & ~_could_show_a_tail(cells, ~is_absent)] = ""
    return calls


def _turns_beyond_the_view(cells: Heads, row: int, head_length: float) -> bool:
    """Test whether a trace turns sharply where the network does not see it, and then goes on to a proper end."""
    flagella = cells.parts_named(row, names.FLAGELLUM)
    if not flagella or cells.tail_ends[row] == names.LOST:
        return False
    path = resample_path(flagella[0].points, head_length / 10)
    is_sharp = np.abs(turns_along(path, _FOLD_CHORD * head_length)) > _MIN_FAR_FOLD
    length = distances_along(path)[-1] / head_length
    along = np.linspace(_FOLD_CHORD, length - _FOLD_CHORD, len(is_sharp))
    is_far = (along > _IN_VIEW) & (along < length - _MIN_PAST_FOLD)
    return bool((is_far & is_sharp).any() or (is_far.any() and cells.tail_ends[row] == names.IN_COIL))


def _could_show_a_tail(cells: Heads, has_tail: Booleans) -> Booleans:
    """Test which (cells,) are clear heads, with the contrast of those that have tails."""
    contrasts = cells.trait("contrast")
    typical = float(np.median(contrasts[has_tail])) if has_tail.any() else 0.0
    return (cells.status == SCORED) & (contrasts * np.sign(typical) >= _MIN_CONTRAST * abs(typical))


def _without_flagella(heads: Heads) -> Heads:
    parts = [[part for part in own if part.name in (names.ACROSOME, names.VACUOLE)] for own in heads.parts]
    texts = {name: np.full(len(heads), "", dtype=object) for name in ("tail_ends", "tail_forms", "droplets")}
    sizes = {name: np.full(len(heads), np.nan) for name in ("tail_reaches", "midpiece_lengths", "midpiece_widths")}
    return replace(heads, parts=parts_by_cell(parts), **texts, **sizes)


def crop_defect_views(pyramids: list[Pyramid], heads: Heads, head_length: float) -> Floats:
    """Return the (heads, *VIEW_SHAPE) float32 upright views. `head_length` is the typical one, in pixels.

    The channels are the grey in units of the head's contrast, the grey and the hue with their faint detail boosted,
    and the traced flagellum, with -1 outside the image. `pyramids` come from `grey_and_hue`.
    """
    side = VIEW_SHAPE[-1]
    steps = np.full(len(heads), head_length / _VIEW_SCALE)
    matrices = heads.poses.matrices(_VIEW_CENTRE, steps, steps)
    images = np.stack([pyramid.warp(matrices, (side, side)) for pyramid in pyramids], axis=1)
    grey = images[:, 0] - np.median(images[:, 0, ::6, ::6], axis=(1, 2), keepdims=True)
    contrast = np.sqrt(np.square(grey[_ON_HEAD]).mean(axis=(1, 2), keepdims=True)) + _EPSILON

    cropped = np.zeros((len(heads), *VIEW_SHAPE), np.float32)
    cropped[:, 0] = np.clip(2 * grey / contrast, -_MAX_CONTRAST, _MAX_CONTRAST)
    cropped[:, 1 : 1 + len(pyramids)] = views.boost_faint_detail(images)
    for row, matrix in enumerate(matrices):
        for flagellum in heads.parts_named(row, names.FLAGELLUM):
            drawn = np.zeros((side, side), np.uint8)
            draw_stroke(drawn, views.to_view(flagellum.points, matrix), width=2, value=255)
            cropped[row, -1] = drawn / np.float32(128)
    for row, is_outside in views.pixels_outside(matrices, side, pyramids[0].shape):
        cropped[row] *= ~is_outside
        cropped[row, -1, is_outside] = -1
    return cropped
