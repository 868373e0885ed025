"""Follow each flagellum from its neck. At each step a network says where it goes on, or that it ends."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit, softmax

from napari_gametes.learning.network import run_network
from napari_gametes.sperm.parts import views
from napari_gametes.sperm.parts.evidence import points_on_lines
from napari_gametes.sperm.parts.names import AT_EDGE, AT_TIP, IN_COIL, LOST
from napari_gametes.sperm.parts.paths import distances_along
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import length_of
from napari_gametes.vision.pyramid import Pyramid

TAIL_JOB = "sperm-tail"

# Set by hand, on simulated fields and on real stained ones. Lengths are in head lengths.
_MOST_TAKEN = 4  # of the points that one step offers
_SURE = 0.7  # the probability of a point that is taken without a closer look
_LEAST_SURE = 0.35  # that of the next point, under which the flagellum is lost
_LEAST_FORESIGHT = 0.45  # that of the furthest point. Where no flagellum shows, only the nearest can be guessed
_MOST_BLIND = 1.1  # the way that may be made without foresight, as under a head or dirt
_LONGEST = 16.0
_LONGEST_STUMP = 0.5
_LEAST_ELSEWHERE = 1.0  # of a flagellum that does not begin at the neck
_LONGEST_LEAP = 2.3  # point spacings
_SAME_LINE = 0.1
_RETRACED_POINTS = 4  # in a row on its own earlier way, for a flagellum to be going round a coil
_SHARED_POINTS = 7  # in a row on another's, for one of the two to have gone astray
_EVEN_ODDS = 0.5


@dataclass(eq=False)
class Trail:
    """One flagellum, as far as it was followed.

    Attributes
    ----------
    points : list of (2,) float arrays
        As (y, x): the head's centre, the neck, and then one every `POINT_SPACING`.
    sureness : list of float
        The probability of each.
    end : str
        How it ends. Empty while it is being followed.
    end_sureness : float
        The probability that there is no more of it.
    forms : list of (int, float, float)
        For each step: the points that there were, and the probabilities of a fold and of a coil just ahead.
    seen_to : int
        The points that there were when the network last saw well ahead.
    is_from_neck : bool
        Whether it begins at the neck, and not elsewhere on the head's rim.
    """

    points: list[Floats]
    sureness: list[float] = field(default_factory=lambda: [1.0, 1.0])
    end: str = ""
    end_sureness: float = 0.0
    forms: list[tuple[int, float, float]] = field(default_factory=list)
    seen_to: int = 2
    is_from_neck: bool = True

    @property
    def path(self) -> Floats:
        """(points, 2) float array: from the neck."""
        return np.array(self.points[1:])

    @property
    def length(self) -> float:
        """In pixels."""
        return float(distances_along(self.path)[-1])

    def stop(self, end: str, keeping: int | None = None) -> None:
        """End it, and forget all but its first so many points."""
        self.end = end
        if keeping is not None:
            del self.points[keeping:], self.sureness[keeping:]
            self.forms = [form for form in self.forms if form[0] <= keeping]


@dataclass(frozen=True)
class _Outlook:
    """What the network says at one step.

    Attributes
    ----------
    points : (POINTS_AHEAD, 2) float array
        The likeliest places of the next points, as (y, x) in the picture.
    sureness, has_ended : (POINTS_AHEAD,) float array
        The probabilities that each is there, and that the flagellum ends before it.
    fold, coil : float
        Likewise.
    """

    points: Floats
    sureness: Floats
    has_ended: Floats
    fold: float
    coil: float


def follow_flagella(
    network: str, pyramids: Sequence[Pyramid], centres: Floats, starts: Floats, trust: Floats, head_length: float
) -> list[Trail]:
    """Follow the flagella of one picture.

    Parameters
    ----------
    network : str
        The weights' name.
    pyramids : sequence of Pyramid
        From `grey_and_hue`.
    centres : (heads, 2) float array
        As (y, x).
    starts : (heads, places, 2) float array
        Each head's neck, and other places on its rim. A flagellum that is folded under its head comes out there.
    trust : (heads,) float array
        From 0 to 1. Of two objects at the ends of one flagellum, it belongs to the more trusted.
    head_length : float
        The usual one, in pixels.

    Returns
    -------
    list of Trail
        One a head.
    """
    trails = [Trail([centres[row], starts[row, 0]], [trust[row], 1.0]) for row in range(len(centres))]
    _follow(network, pyramids, trails, head_length)
    stumps = [row for row, trail in enumerate(trails) if _is_a_stump(trail, head_length)]
    others = {row: [Trail([centres[row], start], is_from_neck=False) for start in starts[row, 1:]] for row in stumps}
    _follow(network, pyramids, [trail for own in others.values() for trail in own], head_length)
    at_necks = {}
    for row, own in others.items():
        if (other := _only_one_out(own, head_length)) is not None:
            at_necks[row], trails[row] = trails[row], other
    _part_merged(trails, head_length)
    for row, trail in at_necks.items():
        if trails[row].end != AT_TIP and trails[row].end != AT_EDGE:  # it was another cell's
            trails[row] = trail
    return trails


def _is_a_stump(trail: Trail, head_length: float) -> bool:
    return trail.end in (AT_TIP, LOST) and trail.length < _LONGEST_STUMP * head_length


def _only_one_out(trails: list[Trail], head_length: float) -> Trail | None:
    """Choose the surest of some trails from one head's rim. None if they lead two ways, as a passing tail does."""
    long_ones = [trail for trail in trails if trail.length > _LEAST_ELSEWHERE * head_length]
    if not long_ones:
        return None
    surest = max(long_ones, key=lambda trail: sum(trail.sureness[2:6]))
    gaps = [length_of(surest.path - trail.path[len(trail.path) // 2]).min() for trail in long_ones]
    is_one_way = max(gaps) < head_length
    return surest if is_one_way else None


def _follow(network: str, pyramids: Sequence[Pyramid], trails: list[Trail], head_length: float) -> None:
    """Take steps along all of some trails at once, until each has ended."""
    while going := [trail for trail in trails if not trail.end]:
        ways = np.array([len(trail.points) - 2 for trail in going]) * views.POINT_SPACING
        pictures, matrices = views.step_views(pyramids, [np.array(trail.points) for trail in going], ways, head_length)
        for trail, outlook in zip(going, _outlooks(run_network(network, pictures), matrices), strict=True):
            _advance(trail, outlook, head_length, pyramids[0].shape)
    for trail, count in zip(
        trails, points_on_lines(pyramids, [each.path for each in trails], head_length), strict=True
    ):
        if count < len(trail.path):
            trail.stop(LOST, keeping=count + 1)


def _outlooks(maps: Floats, matrices: Floats) -> list[_Outlook]:
    """Read the network's (steps, maps, side, side) output."""
    count = views.POINTS_AHEAD
    step_count, _, side, _ = maps.shape
    logits = views.END_GAIN * maps[:, count:].mean(axis=(2, 3))
    choices = softmax(np.dstack([maps[:, :count].reshape(step_count, count, -1), logits[:, :count]]), axis=2)
    places = choices[..., :-1].reshape(step_count, count, side, side)

    best = np.stack(np.divmod(choices[..., :-1].argmax(axis=2), side), axis=-1)
    is_near = np.abs(np.arange(side) - best[..., None]) <= 1  # (steps, points, 2 axes, side)
    near_best = places * is_near[:, :, 0, :, None] * is_near[:, :, 1, None, :]
    sureness = near_best.sum(axis=(2, 3))
    pixels = views.STRIDE * np.arange(side) + (views.STRIDE - 1) / 2
    in_view = np.stack([near_best.sum(axis=3) @ pixels, near_best.sum(axis=2) @ pixels], axis=-1)
    in_view /= sureness[..., None] + 1e-30
    forms = expit(logits[:, count:]).tolist()
    return [
        _Outlook(views.out_of_view(in_view[step], matrices[step]), sureness[step], choices[step, :, -1], *forms[step])
        for step in range(step_count)
    ]


def _advance(trail: Trail, outlook: _Outlook, head_length: float, shape: tuple[int, int]) -> None:
    """Take as many of a step's points as are sure, or end the trail."""
    trail.forms.append((len(trail.points), outlook.fold, outlook.coil))
    trail.end_sureness = float(outlook.has_ended[0])
    spacing = views.POINT_SPACING * head_length
    foresight = outlook.sureness[-1] + outlook.has_ended[-1]
    if foresight > _LEAST_FORESIGHT or max(outlook.fold, outlook.coil) > _EVEN_ODDS:
        trail.seen_to = len(trail.points)
    if outlook.has_ended[0] > _EVEN_ODDS:
        trail.stop(AT_TIP)
    elif (
        len(trail.points) - trail.seen_to
    ) * views.POINT_SPACING > _MOST_BLIND + _MOST_TAKEN * views.POINT_SPACING / 2:
        trail.stop(LOST, keeping=trail.seen_to + 2)

    for index, point in enumerate(outlook.points[: 0 if trail.end else _MOST_TAKEN]):
        is_a_leap = length_of(point - trail.points[-1]) > _LONGEST_LEAP * spacing
        if index and (outlook.sureness[index] < _SURE or is_a_leap):
            return
        if not ((point > -0.5) & (point < np.array(shape) - 0.5)).all():
            trail.stop(AT_EDGE)
        elif outlook.sureness[index] < _LEAST_SURE * (1 - outlook.has_ended[index]) or is_a_leap:
            trail.stop(LOST)
        else:
            trail.points.append(point)
            trail.sureness.append(float(outlook.sureness[index] + outlook.has_ended[index]))
            if _goes_round(trail, head_length):
                trail.stop(IN_COIL, keeping=len(trail.points) - _RETRACED_POINTS + 1)
            elif len(trail.points) * views.POINT_SPACING > _LONGEST:
                trail.stop(LOST)
        if trail.end:
            return


def _goes_round(trail: Trail, head_length: float) -> bool:
    """Tell whether a trail has begun to pass its own earlier points again, in the same direction."""
    if len(trail.points) < 2 * _RETRACED_POINTS + 3:
        return False
    points = np.array(trail.points[1:])
    earlier = slice(0, -_RETRACED_POINTS - 2)
    if length_of(points[earlier] - points[-1]).min() > 2 * _SAME_LINE * head_length:  # as nearly always
        return False
    strides = np.diff(points, axis=0)
    last = slice(-_RETRACED_POINTS, None)
    is_near = length_of(points[1:][last, None] - points[1:][earlier]) < 1.4 * _SAME_LINE * head_length
    return bool((is_near & (strides[last] @ strides[earlier].T > 0)).any(axis=1).all())


def _part_merged(trails: list[Trail], head_length: float) -> None:
    """Where two trails run along one flagellum, end the one that was less sure as they met."""
    owners = np.repeat(np.arange(len(trails)), [2 * len(trail.points) - 3 for trail in trails])
    if not len(owners):
        return
    # With the middles between the points, so that two trails on one line are near each other everywhere.
    dense = [np.vstack([trail.path, (trail.path[1:] + trail.path[:-1]) / 2]) for trail in trails]
    pairs = owners[KDTree(np.vstack(dense)).query_pairs(_SAME_LINE * head_length, output_type="ndarray")]
    couples, counts = np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0, return_counts=True)
    for first, second in couples[counts >= _SHARED_POINTS]:
        one, other = trails[first], trails[second]
        of_one, of_other = _meeting(one, other, head_length), _meeting(other, one, head_length)
        if of_one and of_other:
            astray, meeting = (one, of_one) if of_one.sureness < of_other.sureness else (other, of_other)
            astray.stop(LOST, keeping=max(meeting.point, 2))


class _Meeting(NamedTuple):
    """A trail's first `point` on another's line, and the logarithm of its `sureness` until there."""

    point: int
    sureness: float


def _meeting(trail: Trail, other: Trail, head_length: float) -> _Meeting | None:
    """Find where a trail begins to share a long stretch with another."""
    line = np.vstack([other.path, (other.path[1:] + other.path[:-1]) / 2])
    is_shared = KDTree(line).query(np.array(trail.points))[0] < _SAME_LINE * head_length
    starts = np.flatnonzero(np.convolve(is_shared, np.ones(_SHARED_POINTS), "valid") >= _SHARED_POINTS)
    if not len(starts):
        return None
    start = int(starts[0])
    return _Meeting(start, float(np.log(trail.sureness[: start + 3]).sum()) if trail.is_from_neck else -np.inf)
