"""Track oocytes and their polar bodies. A frame's result uses nothing later, so live and recorded runs agree."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from napari_gametes.core.errors import InputError, SettingsError
from napari_gametes.core.frame import Place, ScoredFrame
from napari_gametes.core.picture import to_grey
from napari_gametes.core.pixel_size import implausible_pixel_size_note
from napari_gametes.oocyte.classify.model import OocyteScorer
from napari_gametes.oocyte.oocytes import POLAR_BODY, Oocytes
from napari_gametes.oocyte.pipettes import Pipette, needle_of, pipettes_of
from napari_gametes.oocyte.segment.ring import Ring
from napari_gametes.oocyte.stills.analysis import OocyteAnalysis
from napari_gametes.oocyte.stills.extract import examine_rings
from napari_gametes.oocyte.tracking.control import Command
from napari_gametes.oocyte.tracking.events import (
    CELL_LOST,
    USUAL_STEP_S,
    FrameTime,
    Observation,
    Target,
    obstacle_for_status,
    turn_to,
)
from napari_gametes.oocyte.tracking.frame import CellState, TrackedFrame
from napari_gametes.oocyte.tracking.linking import Linker, Track
from napari_gametes.oocyte.tracking.removal import Circumstances
from napari_gametes.oocyte.tracking.volume import volume_about_axis
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import angle_of, area_and_centre, clock_hour, length_of, wrap_angle
from napari_gametes.vision.pyramid import Pyramid

_SAME_PLACE = np.radians(15)  # set by hand: within which a polar body is taken for one that lay there before
_MAX_JUMP = np.radians(45)
_TIP_AT_BODY = 0.45  # cell radii from a polar body's centre; set by hand
_SEEK_PIPETTES_EVERY = 8  # frames, while there are none


class Tracker:
    """Takes the frames of one sequence in turn.

    Parameters
    ----------
    analysis : OocyteAnalysis
        The settings and the classifier.
    sample, file : str
        What the tables call the sequence.
    counts_frames : bool
        Confirm events as if the frames came at the usual rate, as in an earlier release's recording.
    """

    def __init__(self, analysis: OocyteAnalysis, sample: str = "", file: str = "", counts_frames: bool = False) -> None:
        if analysis.settings.region:
            raise SettingsError("Tracking follows cells through the whole picture, so it takes no region.")
        self._analysis = analysis
        self._settings = analysis.settings
        self._model = replace(analysis.model, stages=None)  # describing whole cells would slow every frame
        self._scorer = OocyteScorer(analysis.model.note)
        self._sample = sample
        self._file = file
        self._counts_frames = counts_frames
        self._follower = Linker(analysis.settings)
        self._following: int | None = None
        self._frames_seen = 0
        self._last_time_s: float | None = None
        self._is_aspirating: bool | None = None
        self._pipettes: list[Pipette] = []
        self._shape: tuple[int, int] | None = None

    def step(
        self,
        image: ArrayLike,
        frame: int | None = None,
        time_s: float | None = None,
        timestamp: str | None = None,
        commands: Sequence[Command | str] = (),
    ) -> TrackedFrame:
        """Analyse the next frame.

        Parameters
        ----------
        image : (height, width) or (height, width, 3) array_like
            Of the same size as those before it.
        frame : int, optional
            Its number, from a camera that skips frames. By default frames are counted.
        time_s : float, optional
            Its time. The settings' frame rate wins over it.
        timestamp : str, optional
            Its time by the wall clock.
        commands : sequence of Command or str
            From `TrackControl.drain`. They hold from this frame on.

        Returns
        -------
        TrackedFrame
        """
        if frame is None:
            frame = self._frames_seen
        if self._settings.frame_rate:
            time_s = frame / self._settings.frame_rate
        pyramid = Pyramid(to_grey(image))
        if self._shape not in (None, pyramid.shape):
            raise InputError(f"Frame {frame} has shape {pyramid.shape}, but the frames before it {self._shape}.")
        self._shape = pyramid.shape
        self._frames_seen += 1

        obeyed, refused = self._advance(pyramid, commands)
        tracks = [track for track in self._follower.tracks if self._following in (None, track.label)]
        moment = FrameTime(frame, time_s, timestamp, USUAL_STEP_S if self._counts_frames else self._step_to(time_s))
        target = Target(self._settings.target_clock, self._settings.tolerance)
        now = Circumstances(moment.step_s, self._settings.removal_seconds, self._is_aspirating, None, target.angle)
        cells, observations = self._observe(pyramid, tracks, now)
        events = [
            event
            for track in tracks
            for event in track.event_detector.update(moment, observations[track.label], target)
        ]

        objection = self._pixel_size_objection(cells)
        pixel_size = None if objection else self._settings.pixel_size
        place = Place(self._sample, self._file, frame, pyramid.shape, pixel_size)
        sentences = [self._scorer.note, self._analysis.model.warning, implausible_pixel_size_note(objection)]
        return TrackedFrame(
            ScoredFrame.from_cells(self._analysis, self._scorer, place, cells),
            note=" ".join(filter(None, sentences)),
            target=target,
            time_s=time_s,
            events=events,
            timestamp=timestamp,
            step_s=moment.step_s,
            states={track.label: CellState.of(track.event_detector) for track in tracks},
            sightings=observations,
            lost=[track.label for track in tracks if track.lost_for and track.event_detector.is_lost],
            following=self._following,
            commands=obeyed,
            refused=refused,
        )

    def _step_to(self, time_s: float | None) -> float:
        """Return the seconds since the last frame."""
        last, self._last_time_s = self._last_time_s, time_s
        if time_s is not None and last is not None and time_s > last:
            return time_s - last
        return 1 / self._settings.frame_rate if self._settings.frame_rate else USUAL_STEP_S

    def _advance(self, pyramid: Pyramid, sent: Sequence[Command | str]) -> tuple[list[Command], list[str]]:
        """Find the cells again, and give the commands that were obeyed and why the others were not."""
        commands = [command for command in sent if isinstance(command, Command)]
        refused = [problem for problem in sent if isinstance(problem, str)]
        if any(command.reset for command in commands):
            self._follower.forget()
        self._follower.step(pyramid)  # first, so that a cell can be chosen in the very frame that shows it

        obeyed = []
        for command in commands:
            if command.reset:
                self._following = None
            if "aspirating" in command.given:
                self._is_aspirating = command.aspirating
            if command.settings:
                self._settings = self._settings.replaced(**command.settings)
            if "follow" in command.given and not self._follow(command.follow):
                refused.append(f"There is no cell {command.follow} to follow.")
                command = Command(**{name: value for name, value in command.given.items() if name != "follow"})
            if command.given:
                obeyed.append(command)
        return obeyed, refused

    def _follow(self, cell: int | tuple[float, float] | None) -> bool:
        """Choose the cell with a label or at a (y, x), or with None all. Tell whether there is such a cell."""
        tracks = self._follower.tracks
        if isinstance(cell, tuple):
            in_view = [track for track in tracks if not track.lost_for]
            chosen = [track for track in in_view if length_of(track.membrane.centre - cell) < track.membrane.radius]
        else:
            chosen = [track for track in tracks if cell in (None, track.label)]
        if cell is not None and not chosen:
            return False
        for track in chosen:
            if self._following not in (None, track.label):  # nobody has watched it, so what was known of it is stale
                track.forget_events()
        self._following = None if cell is None else chosen[0].label
        return True

    def _pixel_size_objection(self, cells: Oocytes) -> str:
        if not self._settings.pixel_size:
            return ""
        possible = self._analysis.plausible_size
        return possible.pixel_size_warning(possible.measure(cells)[cells.measurable], self._settings.pixel_size)

    def _observe(
        self, pyramid: Pyramid, tracks: list[Track], now: Circumstances
    ) -> tuple[Oocytes, dict[int, Observation]]:
        """Search each cell in view for its polar body. Give the cells, and what was seen of each by its label."""
        in_view = [track for track in tracks if not track.lost_for]
        rings = [Ring(pyramid, track.membrane) for track in in_view]
        is_due = self._frames_seen % _SEEK_PIPETTES_EVERY == 1 or any(track.whole_for == 1 for track in in_view)
        cells = examine_rings(rings, self._settings, self._model, self._pipettes if self._pipettes or is_due else None)
        self._pipettes = pipettes_of(cells)
        needle = needle_of(cells)
        cells = replace(cells, labels=np.array([track.label for track in in_view], np.int32))
        observations = {track.label: self._observation(track, now, CELL_LOST) for track in tracks if track.lost_for}
        for row, track in enumerate(in_view):
            cells, outline = self._follow_body(track, cells, row)
            if outline is not None and track.removal_detector.is_leftover(rings[row], outline):
                debris, *others = cells.parts_named(row, POLAR_BODY)
                cells, outline = cells.with_parts(row, POLAR_BODY, [*others, replace(debris, score=0.0)]), None
            own = now
            if needle is not None and outline is not None:
                to_tip = length_of(needle.tip - outline.mean(axis=0))
                own = replace(now, tip_is_at_body=bool(to_tip < _TIP_AT_BODY * track.membrane.radius))
            obstacle = obstacle_for_status(cells.status[row])
            observations[track.label] = self._observation(track, own, obstacle, rings[row], outline)
        return cells, observations

    def _observation(
        self, track: Track, now: Circumstances, obstacle: str, ring: Ring | None = None, outline: Floats | None = None
    ) -> Observation:
        """Sum up one cell, from its surroundings and its body's (vertices, 2) outline as far as they were seen."""
        removal = track.removal_detector
        removal.update(None if obstacle else ring, outline, now)
        seen = Observation(is_aspirating=bool(now.is_aspirating))
        if not obstacle:
            volume = float(volume_about_axis(track.membrane.outline, track.membrane.centre, now.target_angle))
            seen = replace(seen, removed=track.volume_gauge.update(volume, seen.is_aspirating))
        if outline is None:
            return replace(seen, obstacle=obstacle, fate=removal.outcome, may_be_removed=removal.may_be_removed)
        return replace(seen, turn_deg=turn_to(clock_hour(track.body_angles[0]), self._settings.target_clock))

    def _follow_body(self, track: Track, cells: Oocytes, row: int) -> tuple[Oocytes, Floats | None]:
        """Put first the polar body that was followed so far, so that the turn does not jump, and give its outline."""
        bodies = [part for part in cells.parts_named(row, POLAR_BODY) if part.score >= self._settings.min_score]
        if not bodies:
            return cells, None
        _, centres = area_and_centre(np.array([body.points for body in bodies]))
        angles = angle_of(centres - cells.centres[row])
        if track.body_angles:
            gaps = np.abs(wrap_angle(angles[:, None] - track.body_angles))
            order = gaps[:, 0].argsort()
            is_the_other = gaps[order[0]].argmin() > 0 and gaps[order[0]].min() < _SAME_PLACE
            state = track.event_detector.state
            # Once the body is gone, the paper's classifier readily finds something else, such as the holder's corner.
            has_jumped = self._settings.as_published and state == "in_position" and gaps[order[0], 0] > _MAX_JUMP
            if has_jumped or (is_the_other and state in ("visible", "in_position")):
                return cells, None  # what became of the first must be settled, or a second body would hide its removal
            angles = angles[order]
            bodies = [bodies[index] for index in order]
        track.body_angles = angles.tolist()
        return cells.with_parts(row, POLAR_BODY, bodies), bodies[0].points
