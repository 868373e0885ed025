"""Follow oocytes from frame to frame. A frame's result uses nothing later, so live and recorded runs agree."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import to_grey
from napari_gametes.oocyte.analysis import OocyteResult
from napari_gametes.oocyte.classify.model import PolarBodyModel
from napari_gametes.oocyte.classify.training import model_for
from napari_gametes.oocyte.extract import examine, is_cut
from napari_gametes.oocyte.oocytes import POLAR_BODY, Oocytes
from napari_gametes.oocyte.paper import published_membranes
from napari_gametes.oocyte.segment.locate import collide, find_membranes, settled_membrane
from napari_gametes.oocyte.segment.membrane import Membrane
from napari_gametes.oocyte.segment.ring import Ring
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.oocyte.tables import CELL_COLUMNS, Row, tabulate
from napari_gametes.oocyte.track.events import Event, Moment, Sighting, Watcher, turn_to
from napari_gametes.vision.geometry import angle_of, area_and_centre, clock_hour, length_of, wrap
from napari_gametes.vision.pyramid import Pyramid

TRACK_COLUMNS = (*CELL_COLUMNS, "time_s", "turn_deg")
_SEARCH_EVERY = 30  # frames between searches of the whole picture, while no cell is lost
_JUMP_WITHIN = 30  # frames for which a lost cell may turn up anywhere
_MAX_LOST = 16


@dataclass(frozen=True, eq=False)
class TrackedFrame(OocyteResult):
    """One frame's oocytes, and the events that it confirmed."""

    time_s: float | None = None
    events: list[Event] = field(default_factory=list)

    @cached_property
    def rows(self) -> tuple[list[Row], list[Row]]:
        cells, bodies = tabulate(self.cells, self.settings.min_score, self.settings.pixel_size)
        time = np.nan if self.time_s is None else self.time_s
        return [
            row | {"time_s": time, "turn_deg": turn_to(row["clock"], self.settings.target_clock)} for row in cells
        ], bodies

    @cached_property
    def table(self) -> pd.DataFrame:
        return self._frame(self.rows[0], TRACK_COLUMNS)


@dataclass
class _Track:
    label: int
    membrane: Membrane
    watcher: Watcher
    lost_for: int = 0
    body_angle: float | None = None


class Tracker:
    def __init__(
        self, settings: OocyteSettings | None = None, model: PolarBodyModel | str | Path | None = None
    ) -> None:
        self.settings = (settings or OocyteSettings()).in_force()
        self.model = model_for(self.settings, model)
        self._tracks: list[_Track] = []
        self._steps = self._labels = 0
        self._shape: tuple[int, int] | None = None

    def step(self, image: ArrayLike, frame: int | None = None, time_s: float | None = None) -> TrackedFrame:
        """Analyse the next frame. A camera that skips frames gives each one's number and time."""
        frame = self._steps if frame is None else frame
        if self.settings.frame_rate:
            time_s = frame / self.settings.frame_rate
        pyramid = Pyramid(to_grey(image))
        if (self._shape or pyramid.shape) != pyramid.shape:
            raise InputError(f"Frame {frame} has shape {pyramid.shape}, but the frames before it {self._shape}.")
        self._follow(pyramid)
        present = [track for track in self._tracks if not track.lost_for]
        rings = [Ring(pyramid, track.membrane) for track in present]
        cells = examine(rings, self.settings, self.model)
        cells = replace(cells, labels=np.array([track.label for track in present], np.int32))
        moment, events = Moment(frame, time_s), []
        for row, (track, ring) in enumerate(zip(present, rings, strict=True)):
            cells, sighting = self._sighting(track, cells, row)
            events += track.watcher.update(moment, ring if cells.status[row] == "scored" else None, sighting)
        for track in self._tracks:
            if track.lost_for:
                events += track.watcher.update(moment, None, None)
        self._steps, self._shape = self._steps + 1, pyramid.shape
        return TrackedFrame(cells, pyramid.shape, self.settings, frame, time_s=time_s, events=events)

    def _sighting(self, track: _Track, cells: Oocytes, row: int) -> tuple[Oocytes, Sighting | None]:
        """Of two polar bodies, the one that was followed so far is put first, so that the turn does not jump."""
        bodies = [body for body in cells.parts_named(row, POLAR_BODY) if body.score >= self.settings.min_score]
        if not bodies:
            return cells, None
        areas, centres = area_and_centre(np.array([body.points for body in bodies]))
        angles = angle_of(centres - cells.centres[row])
        best = 0 if track.body_angle is None else int(np.abs(wrap(angles - track.body_angle)).argmin())
        track.body_angle = float(angles[best])
        turn = turn_to(clock_hour(track.body_angle), self.settings.target_clock)
        sighting = Sighting(bodies[best].points, bodies[best].score, areas[best] / cells.areas[row], turn)
        if best:
            bodies[0], bodies[best] = bodies[best], bodies[0]
            cells = cells.with_parts(row, POLAR_BODY, bodies)
        return cells, sighting

    def _follow(self, pyramid: Pyramid) -> None:
        """Trace each cell from where it was, and search the whole picture now and then, or when one is missing."""
        search, held = self._steps % _SEARCH_EVERY == 0, list[Membrane]()
        for track in sorted(self._tracks, key=lambda track: is_cut(track.membrane, pyramid.shape)):
            last = track.membrane
            was_cut = is_cut(last, pyramid.shape)
            if track.lost_for > _JUMP_WITHIN or (was_cut and track.lost_for) or self.settings.segmentation == "paper":
                track.lost_for += 1
                continue
            # A cell mostly outside the picture cannot come into view within a few frames.
            far_out = was_cut and is_cut(Membrane(last.centre, last.radii * 0.6), pyramid.shape)
            now = last if far_out and self._steps % 5 else settled_membrane(pyramid, last.centre, last.radius)
            if (
                now.confidence > 0.5
                and _same_size(now, last, 1.2)
                and length_of(now.centre - last.centre) < last.radius
            ) and not any(collide(now, other) for other in held):
                track.membrane, track.lost_for = now, 0
                held.append(now)
                continue
            track.lost_for += 1
            search |= not was_cut
        if self.settings.segmentation == "paper":
            self._adopt(published_membranes(pyramid), pyramid.shape)
        elif search or not held:
            self._adopt(find_membranes(pyramid, self.settings.diameter, tuple(held)), pyramid.shape)
        forgotten = sorted((track for track in self._tracks if track.lost_for), key=lambda track: track.lost_for)[
            _MAX_LOST:
        ]
        self._tracks = [track for track in self._tracks if not any(track is other for other in forgotten)]

    def _adopt(self, found: list[Membrane], shape: tuple[int, int]) -> None:
        """Give each newly found cell the label of the nearest lost one that it can be, or a new label."""

        def distance(membrane: Membrane, track: _Track) -> float:
            radii = float(length_of(membrane.centre - track.membrane.centre)) / membrane.radius
            jumped = (
                track.lost_for <= _JUMP_WITHIN and not is_cut(track.membrane, shape) and not is_cut(membrane, shape)
            )
            return (
                radii
                if track.lost_for and _same_size(membrane, track.membrane, 1.4) and (radii < 1.5 or jumped)
                else np.inf
            )

        for membrane in sorted(
            found, key=lambda new: (min((distance(new, old) for old in self._tracks), default=0), is_cut(new, shape))
        ):
            nearest = min(self._tracks, key=lambda track: distance(membrane, track), default=None)
            if nearest and np.isfinite(distance(membrane, nearest)):
                nearest.membrane, nearest.lost_for = membrane, 0
            else:
                self._labels += 1
                self._tracks.append(_Track(self._labels, membrane, Watcher(self._labels, self.settings.tolerance)))


def _same_size(first: Membrane, second: Membrane, factor: float) -> bool:
    return 1 / factor < first.radius / second.radius < factor


def track_oocytes(
    frames: Iterable[ArrayLike],
    *,
    settings: OocyteSettings | None = None,
    model: PolarBodyModel | str | Path | None = None,
    pixel_size: float | None = None,
) -> Iterator[TrackedFrame]:
    """Follow the oocytes through any iterable of grey or RGB frames. Lazy: one result a frame, as it is asked for."""
    return map(Tracker((settings or OocyteSettings()).changed(pixel_size=pixel_size), model).step, frames)
