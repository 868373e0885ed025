"""Follow each oocyte's membrane from frame to frame, so that it keeps its label."""

from dataclasses import dataclass

import numpy as np

from napari_gametes.oocyte.extract import is_cut
from napari_gametes.oocyte.paper import published_membranes
from napari_gametes.oocyte.segment.locate import collide, find_membranes, settled_membrane
from napari_gametes.oocyte.segment.membrane import Membrane
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.oocyte.track.events import Watcher
from napari_gametes.vision.geometry import length_of
from napari_gametes.vision.pyramid import Pyramid

# All set by hand, on simulated videos and the real sequences.
_SEARCH_EVERY = 30  # frames between searches of the whole picture, while no cell is lost
_JUMP_WITHIN = 30  # frames for which a lost cell may turn up anywhere
_MAX_LOST = 16  # cells that are remembered
_LEAST_CONFIDENCE = 0.5  # that a traced membrane holds cytoplasm
_GROWTH_A_FRAME = 1.2  # the factor by which a radius may change from one frame to the next
_GROWTH_WHILE_LOST = 1.4
_NEARBY = 1.5  # radii from where a cell was lost
_MOSTLY_OUTSIDE = 0.6  # a cell is, when the border cuts even this share of its radius
_OUTSIDE_EVERY = 5  # frames between traces of such a cell, which cannot come into view sooner


@dataclass(eq=False)
class Track:
    """One cell through time.

    Attributes
    ----------
    label : int
        Its label in every frame.
    membrane : Membrane
        Where it was last seen.
    watcher : Watcher
        Turns its sightings into events.
    lost_for : int
        The frames since it was last seen.
    body_angle : float or None
        Where its polar body was last seen, in radians.
    """

    label: int
    membrane: Membrane
    watcher: Watcher
    lost_for: int = 0
    body_angle: float | None = None


class Follower:
    """Traces each cell from where it was, and searches the whole picture now and then, or when one is missing.

    Attributes
    ----------
    tracks : list of Track
        The cells in view, and those lost lately.
    """

    def __init__(self, settings: OocyteSettings) -> None:
        self.tracks: list[Track] = []
        self._settings = settings.in_force()
        self._frames_seen = 0
        self._last_label = 0

    def forget(self) -> None:
        """Drop every cell. Their labels are not used again."""
        self.tracks = []

    def retarget(self, settings: OocyteSettings) -> None:
        """Go on with another target or tolerance."""
        self._settings = settings.in_force()
        for track in self.tracks:
            track.watcher.retarget(settings.tolerance)

    def step(self, pyramid: Pyramid) -> None:
        """Bring the `tracks` up to the next frame."""
        if self._settings.segmentation == "paper":
            for track in self.tracks:
                track.lost_for += 1
            self._adopt(published_membranes(pyramid), pyramid.shape)
        else:
            held, whole_cell_is_missing = self._retrace(pyramid)
            if whole_cell_is_missing or not held or self._frames_seen % _SEARCH_EVERY == 0:
                self._adopt(find_membranes(pyramid, self._settings.diameter, tuple(held)), pyramid.shape)
        lost = sorted((track for track in self.tracks if track.lost_for), key=lambda track: track.lost_for)
        self.tracks = [track for track in self.tracks if track not in lost[_MAX_LOST:]]
        self._frames_seen += 1

    def _retrace(self, pyramid: Pyramid) -> tuple[list[Membrane], bool]:
        """Give the membranes that were followed, and whether a whole cell could not be."""
        held: list[Membrane] = []
        whole_cell_is_missing = False
        whole_cells_first = sorted(self.tracks, key=lambda track: is_cut(track.membrane, pyramid.shape))
        for track in whole_cells_first:
            was_cut = is_cut(track.membrane, pyramid.shape)
            has_left = track.lost_for > _JUMP_WITHIN or (was_cut and track.lost_for > 0)
            if has_left:
                track.lost_for += 1
                continue
            now = self._traced_again(pyramid, track.membrane, was_cut)
            if _continues(now, track.membrane) and not any(collide(now, other) for other in held):
                track.membrane = now
                track.lost_for = 0
                held.append(now)
            else:
                track.lost_for += 1
                whole_cell_is_missing |= not was_cut
        return held, whole_cell_is_missing

    def _traced_again(self, pyramid: Pyramid, last: Membrane, was_cut: bool) -> Membrane:
        may_wait = was_cut and self._frames_seen % _OUTSIDE_EVERY != 0
        if may_wait and is_cut(Membrane(last.centre, last.radii * _MOSTLY_OUTSIDE), pyramid.shape):
            return last
        return settled_membrane(pyramid, last.centre, last.radius)

    def _adopt(self, found: list[Membrane], shape: tuple[int, int]) -> None:
        """Give each newly found cell the label of the nearest lost one that it can be, or a new label."""

        def surest_first(membrane: Membrane) -> tuple[float, bool]:
            nearest = min((_distance(membrane, track, shape) for track in self.tracks), default=0)
            return nearest, is_cut(membrane, shape)

        for membrane in sorted(found, key=surest_first):
            distances = [_distance(membrane, track, shape) for track in self.tracks]
            if np.isfinite(min(distances, default=np.inf)):
                track = self.tracks[int(np.argmin(distances))]
                track.membrane = membrane
                track.lost_for = 0
            else:
                self._last_label += 1
                self.tracks.append(
                    Track(self._last_label, membrane, Watcher(self._last_label, self._settings.tolerance))
                )


def _continues(now: Membrane, last: Membrane) -> bool:
    stays_near = length_of(now.centre - last.centre) < last.radius
    return bool(now.confidence > _LEAST_CONFIDENCE and _same_size(now, last, _GROWTH_A_FRAME) and stays_near)


def _distance(membrane: Membrane, track: Track, shape: tuple[int, int]) -> float:
    """Give the radii between a new cell and a lost one, or infinity where they cannot be the same."""
    if not track.lost_for or not _same_size(membrane, track.membrane, _GROWTH_WHILE_LOST):
        return np.inf
    radii = float(length_of(membrane.centre - track.membrane.centre)) / membrane.radius
    may_have_jumped = (
        track.lost_for <= _JUMP_WITHIN and not is_cut(track.membrane, shape) and not is_cut(membrane, shape)
    )
    return radii if radii < _NEARBY or may_have_jumped else np.inf


def _same_size(first: Membrane, second: Membrane, factor: float) -> bool:
    return 1 / factor < first.radius / second.radius < factor
