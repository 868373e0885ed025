"""Track oocytes and their polar bodies. A frame's result uses nothing later, so live and recorded runs agree."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from napari_gametes.core.cells import SCORED
from napari_gametes.core.errors import InputError, SettingsError
from napari_gametes.core.frame import Place, ScoredFrame
from napari_gametes.core.picture import to_grey
from napari_gametes.core.pixel_size import doubt_in_words
from napari_gametes.oocyte.analysis import OocyteAnalysis
from napari_gametes.oocyte.classify.model import PolarBodyModel
from napari_gametes.oocyte.classify.scoring import CandidateScorer
from napari_gametes.oocyte.extract import examine
from napari_gametes.oocyte.oocytes import POLAR_BODY, Oocytes
from napari_gametes.oocyte.segment.ring import Ring
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.oocyte.track.events import Event, Moment, Sighting, turn_to
from napari_gametes.oocyte.track.follow import Follower, Track
from napari_gametes.oocyte.track.frame import TrackedFrame
from napari_gametes.study.protocol_use import Choices, GivenProtocol
from napari_gametes.vision.geometry import angle_of, area_and_centre, clock_hour, wrap
from napari_gametes.vision.pyramid import Pyramid


class Tracker:
    """Takes the frames of one sequence in turn.

    Parameters
    ----------
    analysis : OocyteAnalysis
        The settings and the classifier.
    sample, file : str
        What the tables call the sequence.
    """

    def __init__(self, analysis: OocyteAnalysis, sample: str = "", file: str = "") -> None:
        if analysis.settings.region:
            raise SettingsError("Tracking follows cells through the whole picture, so it takes no region.")
        self._analysis = analysis
        self._settings = analysis.settings
        self._model = replace(analysis.model, stages=None)  # describing whole cells would slow every frame
        self._scorer = CandidateScorer(analysis.model.note)
        self._sample = sample
        self._file = file
        self._follower = Follower(analysis.settings)
        self._frames_seen = 0
        self._shape: tuple[int, int] | None = None

    def step(self, image: ArrayLike, frame: int | None = None, time_s: float | None = None) -> TrackedFrame:
        """Analyse the next frame.

        Parameters
        ----------
        image : (height, width) or (height, width, 3) array_like
            Of the same size as those before it.
        frame : int, optional
            Its number, from a camera that skips frames. By default frames are counted.
        time_s : float, optional
            Its time. The settings' frame rate wins over it.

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

        self._follower.step(pyramid)
        cells, events = self._watch(pyramid, Moment(frame, time_s))
        objection = self._pixel_size_objection(cells)
        pixel_size = None if objection else self._settings.pixel_size
        place = Place(self._sample, self._file, frame, pyramid.shape, pixel_size)
        scored = ScoredFrame.from_cells(self._analysis, self._scorer, place, cells)
        sentences = [self._scorer.note, self._analysis.model.warning, doubt_in_words(objection)]
        return TrackedFrame(scored, note=" ".join(filter(None, sentences)), time_s=time_s, events=events)

    def _pixel_size_objection(self, cells: Oocytes) -> str:
        if not self._settings.pixel_size:
            return ""
        possible = self._analysis.possible_size
        return possible.objection(possible.measure(cells)[cells.measurable], self._settings.pixel_size)

    def _watch(self, pyramid: Pyramid, moment: Moment) -> tuple[Oocytes, list[Event]]:
        """Search each cell in view for its polar body, and tell every cell's watcher what was seen."""
        in_view = [track for track in self._follower.tracks if not track.lost_for]
        rings = [Ring(pyramid, track.membrane) for track in in_view]
        cells = examine(rings, self._settings, self._model)
        cells = replace(cells, labels=np.array([track.label for track in in_view], np.int32))
        events = []
        for row, track in enumerate(in_view):
            cells, sighting = self._sight_body(track, cells, row)
            events += track.watcher.update(moment, rings[row] if cells.status[row] == SCORED else None, sighting)
        for track in self._follower.tracks:
            if track.lost_for:
                events += track.watcher.update(moment, None, None)
        return cells, events

    def _sight_body(self, track: Track, cells: Oocytes, row: int) -> tuple[Oocytes, Sighting | None]:
        """Of two polar bodies, put first the one that was followed so far, so that the turn does not jump."""
        bodies = [part for part in cells.parts_named(row, POLAR_BODY) if part.score >= self._settings.min_score]
        if not bodies:
            return cells, None
        areas, centres = area_and_centre(np.array([body.points for body in bodies]))
        angles = angle_of(centres - cells.centres[row])
        followed = 0 if track.body_angle is None else int(np.abs(wrap(angles - track.body_angle)).argmin())
        track.body_angle = float(angles[followed])
        turn = turn_to(clock_hour(track.body_angle), self._settings.target_clock)
        sighting = Sighting(bodies[followed].points, bodies[followed].score, areas[followed] / cells.areas[row], turn)
        if followed:
            bodies[0], bodies[followed] = bodies[followed], bodies[0]
            cells = cells.with_parts(row, POLAR_BODY, bodies)
        return cells, sighting


def track_oocytes(
    frames: Iterable[ArrayLike],
    *,
    settings: OocyteSettings | None = None,
    model: PolarBodyModel | str | Path | None = None,
    protocol: GivenProtocol = None,
    pixel_size: float | None = None,
) -> Iterator[TrackedFrame]:
    """Follow the oocytes and their polar bodies through a sequence.

    Parameters
    ----------
    frames : iterable of (height, width) or (height, width, 3) array_like
        All of one size, such as those of `open_frames`.
    settings, model, protocol, pixel_size
        As for `analyze_oocytes`.

    Returns
    -------
    iterator of TrackedFrame
        Lazy: a frame is read when its result is asked for.
    """
    chosen = Choices.from_call(OocyteSettings, protocol, settings, model)
    settings = chosen.settings.changed(pixel_size=pixel_size)
    return map(Tracker(OocyteAnalysis.create(settings, chosen.model)).step, frames)
