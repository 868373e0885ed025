"""Follow each oocyte's membrane from frame to frame, so that it keeps its label and no other cell gets it."""

from dataclasses import dataclass, field, replace

import numpy as np

from napari_gametes.oocyte.extract import is_cut
from napari_gametes.oocyte.paper import published_membranes
from napari_gametes.oocyte.segment.kind import with_kind
from napari_gametes.oocyte.segment.locate import collide, find_membranes, settled_membrane
from napari_gametes.oocyte.segment.membrane import WHOLE, Membrane
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.oocyte.track.events import Watcher
from napari_gametes.oocyte.track.identity import Look, Looks
from napari_gametes.oocyte.track.removal import RemovalJudge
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

_LOOK_EVERY = 20  # frames between two looks that are remembered
_FIRST_LOOKS = 2  # in a row, which show whether a cell has a texture
_ABRUPT = 0.02  # radii by which an outline moves in one frame, from which it is checked to be the same cell's

_KIND_EVERY = 30  # frames between checks of a whole cell's kind
_KIND_EVERY_IN_DOUBT = 10  # the same for any other, and after a check that disagreed
_CHECKS_TO_CONDEMN = 4  # in a row that take a whole cell for something else
_CHECKS_TO_ACQUIT = 2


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
    judge : RemovalJudge
        Tells what became of its polar body.
    kind : str or None
        What it is, which changes only after several checks. None until all of it has been in view.
    lost_for : int
        The frames since it was last seen.
    body_angles : list of float
        Where its polar bodies were last seen, in radians. The one that is followed comes first.
    looks : Looks
        By which it is recognised.
    was_lost : bool
        Whether it has been lost, and not recognised since.
    whole_for : int
        The frames in which all of it was in view.
    doubts : int
        The checks in a row that gave another `kind`.
    """

    label: int
    membrane: Membrane
    watcher: Watcher
    judge: RemovalJudge = field(default_factory=RemovalJudge)
    kind: str | None = None
    lost_for: int = 0
    body_angles: list[float] = field(default_factory=list)
    looks: Looks = field(default_factory=Looks)
    was_lost: bool = False
    whole_for: int = 0
    doubts: int = 0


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
        self._last_pyramid: Pyramid | None = None

    def forget(self) -> None:
        """Drop every cell. Their labels are not used again."""
        self.tracks = []

    def step(self, pyramid: Pyramid) -> None:
        """Bring the `tracks` up to the next frame, whose pixels must stay as they are until the one after it."""
        if self._settings.segmentation == "paper":
            places: dict[Track, Membrane] = {}
            found = published_membranes(pyramid)
        else:
            places, whole_cell_is_missing = self._retrace(pyramid)
            must_search = whole_cell_is_missing or not places or self._frames_seen % _SEARCH_EVERY == 0
            found = find_membranes(pyramid, self._settings.diameter, tuple(places.values())) if must_search else []
        strangers = self._adopt(found, places, pyramid.shape)
        for track, membrane in list(places.items()):
            if self._is_another_cell(track, membrane, pyramid):
                strangers.append(places.pop(track))
        for membrane in strangers:
            places[self._track_for(membrane, pyramid, places)] = membrane

        for track in self.tracks:
            if track in places:
                self._move(track, places[track], pyramid)
            else:
                self._lose(track)
        lost = sorted((track for track in self.tracks if track.lost_for), key=lambda track: track.lost_for)
        self.tracks = [track for track in self.tracks if track not in lost[_MAX_LOST:]]
        self._last_pyramid = pyramid
        self._frames_seen += 1

    def _retrace(self, pyramid: Pyramid) -> tuple[dict[Track, Membrane], bool]:
        """Give the membranes that were followed, and whether a whole cell could not be."""
        places: dict[Track, Membrane] = {}
        whole_cell_is_missing = False
        are_cut = {track: is_cut(track.membrane, pyramid.shape) for track in self.tracks}
        for track in sorted(self.tracks, key=lambda track: (are_cut[track], track.lost_for)):
            has_left = track.lost_for > _JUMP_WITHIN or (are_cut[track] and track.lost_for > 0)
            was_replaced = track.lost_for > 0 and any(collide(track.membrane, other) for other in places.values())
            if has_left or was_replaced:
                continue
            now = self._traced_again(pyramid, track.membrane, are_cut[track])
            if _continues(now, track.membrane) and not any(collide(now, other) for other in places.values()):
                places[track] = now
            else:
                whole_cell_is_missing |= not are_cut[track]
        return places, whole_cell_is_missing

    def _traced_again(self, pyramid: Pyramid, last: Membrane, was_cut: bool) -> Membrane:
        may_wait = was_cut and self._frames_seen % _OUTSIDE_EVERY != 0
        if may_wait and is_cut(Membrane(last.centre, last.radii * _MOSTLY_OUTSIDE), pyramid.shape):
            return last
        return settled_membrane(pyramid, last.centre, last.radius)

    def _adopt(self, found: list[Membrane], places: dict[Track, Membrane], shape: tuple[int, int]) -> list[Membrane]:
        """Put each newly found cell among the `places` of the nearest missing one that it can be. Give the rest."""

        def distances(membrane: Membrane) -> dict[Track, float]:
            return {track: _distance(membrane, track, shape) for track in self.tracks if track not in places}

        def surest_first(membrane: Membrane) -> tuple[float, bool]:
            return min(distances(membrane).values(), default=np.inf), is_cut(membrane, shape)

        strangers = []
        for membrane in sorted(found, key=surest_first):
            candidates = {track: radii for track, radii in distances(membrane).items() if np.isfinite(radii)}
            if candidates:
                track = min(candidates, key=candidates.__getitem__)
                track.was_lost |= not collide(membrane, track.membrane)
                places[track] = membrane
            else:
                strangers.append(membrane)
        return strangers

    def _is_another_cell(self, track: Track, membrane: Membrane, pyramid: Pyramid) -> bool:
        """Look closely at a cell that was lost, or whose outline has changed at a stroke."""
        last = track.membrane
        change = (length_of(membrane.centre - last.centre) + np.abs(membrane.radii - last.radii).mean()) / last.radius
        if (change < _ABRUPT and not track.was_lost) or is_cut(membrane, pyramid.shape):
            return False
        look = Look.at(pyramid, membrane)
        return track.looks.rule_out(look, track.was_lost, self._last_look(track))

    def _last_look(self, track: Track) -> Look | None:
        """Look at a cell in the frame before, if all of it was in view there."""
        pyramid = self._last_pyramid
        if pyramid is None or track.lost_for or is_cut(track.membrane, pyramid.shape):
            return None
        return Look.at(pyramid, track.membrane)

    def _track_for(self, membrane: Membrane, pyramid: Pyramid, places: dict[Track, Membrane]) -> Track:
        """Give the missing cell that this one unmistakably is, or else a track with a new label."""
        missing = [track for track in self.tracks if track not in places]
        if missing and not is_cut(membrane, pyramid.shape):
            look = Look.at(pyramid, membrane)
            for track in missing:
                if track.looks.recognise(look):
                    return track
        self._last_label += 1
        self.tracks.append(Track(self._last_label, membrane, Watcher(self._last_label)))
        return self.tracks[-1]

    def _move(self, track: Track, membrane: Membrane, pyramid: Pyramid) -> None:
        """Take note of where a cell is now."""
        if not is_cut(membrane, pyramid.shape):
            if len(track.looks) < _FIRST_LOOKS or track.whole_for % _LOOK_EVERY == 0:
                track.looks.add(Look.at(pyramid, membrane))
            if self._settings.segmentation != "paper":
                _check_kind(track, membrane, pyramid)
            track.was_lost = False
            track.whole_for += 1
        kind = track.kind or WHOLE
        track.membrane = membrane if membrane.kind == kind else replace(membrane, kind=kind)
        track.lost_for = 0

    def _lose(self, track: Track) -> None:
        """Take note that a cell is not there."""
        if look := self._last_look(track):
            track.looks.add(look)
        track.was_lost = True
        track.lost_for += 1


def _check_kind(track: Track, membrane: Membrane, pyramid: Pyramid) -> None:
    """Now and then, ask again what a cell is. One in position is left alone: the needle is about to deform it."""
    if track.kind is None:
        track.kind = with_kind(pyramid, membrane).kind
        return
    every = _KIND_EVERY if track.kind == WHOLE and not track.doubts else _KIND_EVERY_IN_DOUBT
    if track.whole_for % every or track.watcher.state == "in_position":
        return
    kind = with_kind(pyramid, membrane).kind
    track.doubts = 0 if kind == track.kind else track.doubts + 1
    if track.doubts >= (_CHECKS_TO_CONDEMN if track.kind == WHOLE else _CHECKS_TO_ACQUIT):
        track.kind = kind
        track.doubts = 0


def _continues(now: Membrane, last: Membrane) -> bool:
    stays_near = length_of(now.centre - last.centre) < last.radius
    return bool(now.confidence > _LEAST_CONFIDENCE and _same_size(now, last, _GROWTH_A_FRAME) and stays_near)


def _distance(membrane: Membrane, track: Track, shape: tuple[int, int]) -> float:
    """Give the radii between a new cell and a missing one, or infinity where they cannot be the same."""
    if not _same_size(membrane, track.membrane, _GROWTH_WHILE_LOST):
        return np.inf
    radii = float(length_of(membrane.centre - track.membrane.centre)) / membrane.radius
    may_have_jumped = (
        track.lost_for < _JUMP_WITHIN and not is_cut(track.membrane, shape) and not is_cut(membrane, shape)
    )
    return radii if radii < _NEARBY or may_have_jumped else np.inf


def _same_size(first: Membrane, second: Membrane, factor: float) -> bool:
    return 1 / factor < first.radius / second.radius < factor
