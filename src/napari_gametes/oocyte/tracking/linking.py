"""Link each oocyte's membrane from frame to frame, so that it keeps its label and no other cell gets it."""

from collections import deque
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from napari_gametes.oocyte.segment.contour import trace_membranes_as_published
from napari_gametes.oocyte.segment.locate import find_membranes, refine_membrane, with_kind
from napari_gametes.oocyte.segment.membrane import (
    POLAR_RADII,
    WHOLE,
    Membrane,
    overlaps_any,
    polar_view,
    sample_texture,
)
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.oocyte.stills.duplicates import texture_similarity
from napari_gametes.oocyte.stills.extract import membrane_touches_border
from napari_gametes.oocyte.tracking.events import EventDetector
from napari_gametes.oocyte.tracking.published_removal import PublishedRemoval
from napari_gametes.oocyte.tracking.removal import RemovalDetector
from napari_gametes.oocyte.tracking.volume import VolumeGauge
from napari_gametes.vision.arrays import Bytes, Floats
from napari_gametes.vision.geometry import length_of
from napari_gametes.vision.pyramid import Pyramid

# Re-identification. All set by hand, on simulated videos, the real sequences, and pairs of 97 real cells.
_DESCRIPTORS_KEPT = 8
_SAME_FINE_TEXTURE = 0.3  # a correlation; 199 in 200 pairs of different real cells stay under 0.22
_SAME_FULL_TEXTURE = 0.35  # likewise under 0.27
_UNMISTAKABLE_FINE_TEXTURE = 0.45  # enough to pick a cell out of many, wherever it reappears
_OTHER_SIZE = 0.04  # a fraction of the radius
_OTHER_BRIGHTNESS = 0.15  # a fraction of the cytoplasm's grey level; a turn or a blur gave up to 0.08
_OTHER_PROFILE = 0.05  # one minus the correlation of two profiles; a turn out of the plane gave up to 0.036
_OTHER_PROFILE_IF_LOST = 0.02
_UNRELATED_PROFILE = 0.25  # more than any blur gave, so a matching full texture must then come from the optics
_BLURS = (0.0, 1.0, 2.0, 3.0, 4.5)  # rows of a profile, of which 40 make a radius
_MIN_BLUR = 2.0  # with less blur, a texture would still be recognised
_CYTOPLASM = POLAR_RADII < 0.85  # rows of a view
_TINY = 1e-12


@dataclass(frozen=True, eq=False)
class Descriptor:
    """The appearance of a whole cell in one frame.

    Attributes
    ----------
    radius : float
        In pixels.
    view : (64, POLAR_ANGLES) float array
        Its polar view, out past the zona.
    texture : (CIRCLES, ANGLES) uint8 array
        The texture of its cytoplasm.
    """

    radius: float
    view: Floats
    texture: Bytes

    @classmethod
    def from_membrane(cls, pyramid: Pyramid, membrane: Membrane) -> Self:
        """Describe the cell at a membrane."""
        view = polar_view(pyramid, membrane.centre, membrane.radius)
        return cls(membrane.radius, view, sample_texture(pyramid, membrane))

    @cached_property
    def profiles(self) -> Floats:
        """(blurs, 128) float array: the grey level's mean and SD by distance from the centre, with unit length.

        Turning the cell hardly changes them. The SD shows the edges in relief contrast, where the mean is flat.
        """
        views = np.array([_blurred(self.view, blur) for blur in _BLURS])
        means = views.mean(axis=2)
        profiles = np.hstack([means - means.mean(axis=1, keepdims=True), views.std(axis=2)])
        return profiles / (np.linalg.norm(profiles, axis=1, keepdims=True) + _TINY)


class DescriptorHistory:
    """The last few descriptors of one cell, which distinguish it from other cells.

    The cytoplasm's texture identifies a cell at any turn within the plane, and through some blur. A turn out of the
    plane changes the texture too, so a cell that stayed in view counts as another only if its radial profile, size or
    brightness also differs.
    """

    def __init__(self) -> None:
        self._descriptors: deque[Descriptor] = deque(maxlen=_DESCRIPTORS_KEPT)

    def __len__(self) -> int:
        """Return the number of descriptors."""
        return len(self._descriptors)

    def add(self, descriptor: Descriptor) -> None:
        """Add a descriptor, and drop the oldest if the history is full."""
        self._descriptors.append(descriptor)

    def matches(self, descriptor: Descriptor) -> bool:
        """Return whether a descriptor unmistakably shows this cell."""
        known = list(self._descriptors)
        return bool(known) and _similarity(descriptor, known)[0] > _UNMISTAKABLE_FINE_TEXTURE

    def rules_out(self, descriptor: Descriptor, was_lost: bool, last: Descriptor | None) -> bool:
        """Return whether the cell that is now at this one's position is a different cell.

        `was_lost` says whether this cell has been out of view, or has jumped, since its last descriptor. `last`
        describes it in the previous frame, if it was there.
        """
        descriptors = [*self._descriptors, last] if last else list(self._descriptors)
        if not descriptors:
            return False
        fine, full = _similarity(descriptor, descriptors)
        if fine > _SAME_FINE_TEXTURE:
            return False
        gap, blur = min(_profile_gap(old, descriptor) for old in descriptors)
        if full > _SAME_FULL_TEXTURE and gap < _UNRELATED_PROFILE:
            return False
        has_other_profile = gap > (_OTHER_PROFILE_IF_LOST if was_lost else _OTHER_PROFILE)
        looks_different = has_other_profile or not any(
            _size_and_brightness_match(old, descriptor) for old in descriptors
        )
        if not _are_distinctive(descriptors):
            return was_lost and looks_different
        return looks_different or (was_lost and blur < _MIN_BLUR)


def _are_distinctive(descriptors: list[Descriptor]) -> bool:
    """Return whether a cell's texture was ever matched twice. That of a smooth cell is only camera noise."""
    return any(_has_texture_of(descriptors[index], descriptors[:index]) for index in range(1, len(descriptors)))


def _has_texture_of(descriptor: Descriptor, others: list[Descriptor]) -> bool:
    fine, full = _similarity(descriptor, others)
    return fine > _SAME_FINE_TEXTURE or full > _SAME_FULL_TEXTURE


def _similarity(descriptor: Descriptor, others: list[Descriptor]) -> tuple[float, float]:
    return texture_similarity(descriptor.texture, np.array([other.texture for other in others]))


def _size_and_brightness_match(old: Descriptor, new: Descriptor) -> bool:
    old_brightness = old.view[_CYTOPLASM].mean()
    scale = max(abs(old_brightness), old.view.std())  # the image's mean may have been subtracted
    has_brightness = abs(new.view[_CYTOPLASM].mean() - old_brightness) <= _OTHER_BRIGHTNESS * scale
    return bool(has_brightness and abs(new.radius / old.radius - 1) <= _OTHER_SIZE)


def _blurred(view: Floats, rows: float) -> Floats:
    return gaussian_filter1d(view, rows, axis=0, mode="nearest") if rows else view


def _profile_gap(old: Descriptor, new: Descriptor) -> tuple[float, float]:
    """Return how much two profiles differ once the sharper is blurred to fit, and that blur."""
    gaps = 1 - np.maximum(old.profiles @ new.profiles[0], new.profiles @ old.profiles[0])
    return float(gaps.min()), _BLURS[int(gaps.argmin())]


# Linking. All set by hand, on simulated videos and the real sequences.
_SEARCH_EVERY = 30  # frames between searches of the whole image, while no cell is lost
_JUMP_WITHIN = 30  # frames during which a lost cell may reappear anywhere
_MAX_LOST = 16  # lost cells that are remembered
_MIN_CONFIDENCE = 0.5  # that a traced membrane encloses cytoplasm
_MAX_GROWTH_PER_FRAME = 1.2  # the factor by which a radius may change from one frame to the next
_MAX_GROWTH_WHILE_LOST = 1.4
_NEARBY = 1.5  # radii from where a cell was lost
_MOSTLY_OUTSIDE = 0.6  # a cell is mostly outside the image if the border cuts even this fraction of its radius
_OUTSIDE_EVERY = 5  # frames between traces of such a cell, which cannot come into view sooner

_DESCRIBE_EVERY = 20  # frames between two stored descriptors
_FIRST_DESCRIPTORS = 2  # descriptors from consecutive frames, which show whether a cell has a texture
_ABRUPT_CHANGE = 0.02  # radii; an outline that moves this far in one frame is checked to be the same cell's

_KIND_EVERY = 30  # frames between checks of a whole cell's kind
_KIND_EVERY_IF_UNCERTAIN = 10  # the same for any other kind, and after a check that disagreed
_CHECKS_TO_LEAVE_WHOLE = 4  # consecutive checks that must disagree before a whole cell gets another kind
_CHECKS_TO_LEAVE_OTHER_KIND = 2  # the same for a cell of any other kind


@dataclass(eq=False)
class Track:
    """One cell through time.

    Attributes
    ----------
    label : int
        Its label in every frame.
    membrane : Membrane
        Where it was last seen.
    settings : OocyteSettings
    event_detector : EventDetector
        Turns its observations into events.
    removal_detector : RemovalDetector or PublishedRemoval
        Decides whether its polar body was removed.
    volume_gauge : VolumeGauge
    kind : str or None
        Its kind, which changes only after several checks. None until the whole cell has been in view.
    lost_for : int
        The number of frames since it was last seen.
    body_angles : list of float
        The angles in radians at which its polar bodies were last seen. The tracked one comes first.
    history : DescriptorHistory
        Its recent appearance, by which it is recognised.
    was_lost : bool
        Whether it has been lost, and not recognised since.
    whole_for : int
        The number of frames in which the whole cell was in view.
    disagreements : int
        The number of consecutive checks that gave another `kind`.
    """

    label: int
    membrane: Membrane
    settings: OocyteSettings
    event_detector: EventDetector = field(init=False)
    removal_detector: RemovalDetector | PublishedRemoval = field(init=False)
    volume_gauge: VolumeGauge = field(default_factory=VolumeGauge)
    kind: str | None = None
    lost_for: int = 0
    body_angles: list[float] = field(default_factory=list)
    history: DescriptorHistory = field(default_factory=DescriptorHistory)
    was_lost: bool = False
    whole_for: int = 0
    disagreements: int = 0

    def __post_init__(self) -> None:
        """Create the detectors."""
        self.forget_events()

    def forget_events(self) -> None:
        """Start afresh with its polar body."""
        self.event_detector = EventDetector(self.label, self.settings)
        self.removal_detector = PublishedRemoval() if self.settings.as_published else RemovalDetector()


class Linker:
    """Traces each cell from its last position, and searches the whole image periodically or when a cell is missing.

    Attributes
    ----------
    tracks : list of Track
        The cells in view, and those lost recently.
    """

    def __init__(self, settings: OocyteSettings) -> None:
        self.tracks: list[Track] = []
        self._settings = settings.effective()
        self._frames_seen = 0
        self._last_label = 0
        self._last_pyramid: Pyramid | None = None

    def forget(self) -> None:
        """Drop every cell. Their labels are not used again."""
        self.tracks = []

    def step(self, pyramid: Pyramid) -> None:
        """Update the `tracks` with the next frame. Its pixels must not change until the following call."""
        if self._settings.segmentation == "paper":
            assigned: dict[Track, Membrane] = {}
            found = trace_membranes_as_published(pyramid, self._settings.diameter)
        else:
            assigned, whole_cell_is_missing = self._retrace(pyramid)
            must_search = whole_cell_is_missing or not assigned or self._frames_seen % _SEARCH_EVERY == 0
            found = find_membranes(pyramid, self._settings.diameter, tuple(assigned.values())) if must_search else []
        unassigned = self._assign_to_missing(found, assigned, pyramid.shape)
        for track, membrane in list(assigned.items()):
            if self._is_another_cell(track, membrane, pyramid):
                unassigned.append(assigned.pop(track))
        for membrane in unassigned:
            assigned[self._track_for(membrane, pyramid, assigned)] = membrane

        for track in self.tracks:
            if track in assigned:
                self._update_found(track, assigned[track], pyramid)
            else:
                self._update_lost(track)
        lost = sorted((track for track in self.tracks if track.lost_for), key=lambda track: track.lost_for)
        self.tracks = [track for track in self.tracks if track not in lost[_MAX_LOST:]]
        self._last_pyramid = pyramid
        self._frames_seen += 1

    def _retrace(self, pyramid: Pyramid) -> tuple[dict[Track, Membrane], bool]:
        """Return the membranes of the tracks that could be traced again, and whether a whole cell could not."""
        assigned: dict[Track, Membrane] = {}
        whole_cell_is_missing = False
        at_border = {track: membrane_touches_border(track.membrane, pyramid.shape) for track in self.tracks}
        for track in sorted(self.tracks, key=lambda track: (at_border[track], track.lost_for)):
            has_left = track.lost_for > _JUMP_WITHIN or (at_border[track] and track.lost_for > 0)
            was_replaced = track.lost_for > 0 and overlaps_any(track.membrane, assigned.values())
            if has_left or was_replaced:
                continue
            now = self._trace_again(pyramid, track.membrane, at_border[track])
            if _continues(now, track.membrane) and not overlaps_any(now, assigned.values()):
                assigned[track] = now
            else:
                whole_cell_is_missing |= not at_border[track]
        return assigned, whole_cell_is_missing

    def _trace_again(self, pyramid: Pyramid, last: Membrane, was_at_border: bool) -> Membrane:
        may_wait = was_at_border and self._frames_seen % _OUTSIDE_EVERY != 0
        if may_wait and membrane_touches_border(Membrane(last.centre, last.radii * _MOSTLY_OUTSIDE), pyramid.shape):
            return last
        return refine_membrane(pyramid, last.centre, last.radius)

    def _assign_to_missing(
        self, found: list[Membrane], assigned: dict[Track, Membrane], shape: tuple[int, int]
    ) -> list[Membrane]:
        """Assign each newly found cell to the nearest missing track that it could be. Return the unassigned cells."""

        def distances(membrane: Membrane) -> dict[Track, float]:
            return {track: _distance(membrane, track, shape) for track in self.tracks if track not in assigned}

        def nearest_first(membrane: Membrane) -> tuple[float, bool]:
            return min(distances(membrane).values(), default=np.inf), membrane_touches_border(membrane, shape)

        unassigned = []
        for membrane in sorted(found, key=nearest_first):
            candidates = {track: radii for track, radii in distances(membrane).items() if np.isfinite(radii)}
            if candidates:
                track = min(candidates, key=candidates.__getitem__)
                track.was_lost |= not overlaps_any(membrane, [track.membrane])
                assigned[track] = membrane
            else:
                unassigned.append(membrane)
        return unassigned

    def _is_another_cell(self, track: Track, membrane: Membrane, pyramid: Pyramid) -> bool:
        """Return whether a track that was lost, or whose outline changed abruptly, is now on a different cell."""
        last = track.membrane
        change = (length_of(membrane.centre - last.centre) + np.abs(membrane.radii - last.radii).mean()) / last.radius
        if (change < _ABRUPT_CHANGE and not track.was_lost) or membrane_touches_border(membrane, pyramid.shape):
            return False
        descriptor = Descriptor.from_membrane(pyramid, membrane)
        return track.history.rules_out(descriptor, track.was_lost, self._last_descriptor(track))

    def _last_descriptor(self, track: Track) -> Descriptor | None:
        """Describe a cell in the previous frame, if the whole cell was in view there."""
        pyramid = self._last_pyramid
        if pyramid is None or track.lost_for or membrane_touches_border(track.membrane, pyramid.shape):
            return None
        return Descriptor.from_membrane(pyramid, track.membrane)

    def _track_for(self, membrane: Membrane, pyramid: Pyramid, assigned: dict[Track, Membrane]) -> Track:
        """Return the missing track that unmistakably matches this cell, or else a track with a new label."""
        missing = [track for track in self.tracks if track not in assigned]
        if missing and not membrane_touches_border(membrane, pyramid.shape):
            descriptor = Descriptor.from_membrane(pyramid, membrane)
            for track in missing:
                if track.history.matches(descriptor):
                    return track
        self._last_label += 1
        self.tracks.append(Track(self._last_label, membrane, self._settings))
        return self.tracks[-1]

    def _update_found(self, track: Track, membrane: Membrane, pyramid: Pyramid) -> None:
        """Update a track with its cell's new membrane."""
        if not membrane_touches_border(membrane, pyramid.shape):
            if len(track.history) < _FIRST_DESCRIPTORS or track.whole_for % _DESCRIBE_EVERY == 0:
                track.history.add(Descriptor.from_membrane(pyramid, membrane))
            if self._settings.segmentation != "paper":
                _check_kind(track, membrane, pyramid)
            track.was_lost = False
            track.whole_for += 1
        kind = track.kind or WHOLE
        track.membrane = membrane if membrane.kind == kind else replace(membrane, kind=kind)
        track.lost_for = 0

    def _update_lost(self, track: Track) -> None:
        """Update a track whose cell was not found."""
        if descriptor := self._last_descriptor(track):
            track.history.add(descriptor)
        track.was_lost = True
        track.lost_for += 1


def _check_kind(track: Track, membrane: Membrane, pyramid: Pyramid) -> None:
    """Classify a cell's kind again periodically, except while it is in position: the needle is about to deform it."""
    if track.kind is None:
        track.kind = with_kind(pyramid, membrane).kind
        return
    every = _KIND_EVERY if track.kind == WHOLE and not track.disagreements else _KIND_EVERY_IF_UNCERTAIN
    if track.whole_for % every or track.event_detector.state == "in_position":
        return
    kind = with_kind(pyramid, membrane).kind
    track.disagreements = 0 if kind == track.kind else track.disagreements + 1
    if track.disagreements >= (_CHECKS_TO_LEAVE_WHOLE if track.kind == WHOLE else _CHECKS_TO_LEAVE_OTHER_KIND):
        track.kind = kind
        track.disagreements = 0


def _continues(now: Membrane, last: Membrane) -> bool:
    stays_near = length_of(now.centre - last.centre) < last.radius
    return bool(now.confidence > _MIN_CONFIDENCE and _same_size(now, last, _MAX_GROWTH_PER_FRAME) and stays_near)


def _distance(membrane: Membrane, track: Track, shape: tuple[int, int]) -> float:
    """Return the distance in radii between a new cell and a missing one, or infinity if they cannot be the same."""
    if not _same_size(membrane, track.membrane, _MAX_GROWTH_WHILE_LOST):
        return np.inf
    radii = float(length_of(membrane.centre - track.membrane.centre)) / membrane.radius
    is_recent = track.lost_for < _JUMP_WITHIN
    may_have_jumped = (
        is_recent
        and not membrane_touches_border(track.membrane, shape)
        and not membrane_touches_border(membrane, shape)
    )
    return radii if radii < _NEARBY or may_have_jumped else np.inf


def _same_size(first: Membrane, second: Membrane, factor: float) -> bool:
    return 1 / factor < first.radius / second.radius < factor
