"""Tracks after a person's corrections: each frame's cells as for a still, and each cell's events worked out again.

What a person says of many frames is one correction, made in one of them, whose `part` says how far it reaches.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_gametes.core.cells import REJECTED
from napari_gametes.core.corrections import WHOLE_CELL, Correction, FileCorrections, replay
from napari_gametes.core.frame import Place, ScoredFrame
from napari_gametes.io.discovery import Source
from napari_gametes.oocyte.bodies import NO_POLAR_BODY
from napari_gametes.oocyte.classify.model import OocyteScorer
from napari_gametes.oocyte.oocytes import Oocytes
from napari_gametes.oocyte.stills.analysis import OocyteAnalysis
from napari_gametes.oocyte.tracking.events import (
    CELL_LOST,
    Event,
    EventDetector,
    Observation,
    obstacle_for_status,
    turn_to,
)
from napari_gametes.oocyte.tracking.frame import CellState, TrackedFrame
from napari_gametes.oocyte.tracking.record import StoredFrame
from napari_gametes.oocyte.tracking.removal import REMOVED, UNCLEAR

TRACK = "track"
"""The cell in every frame. It is `rejected`, or with an empty value left to the machine again."""

STRETCH = "stretch"
"""Its polar body from this frame on, for as long as the machine saw it. It is `rejected`."""

REMOVAL = "removal"
"""Its polar body was `removed` in this frame, or was `NOT_REMOVED` while it was unseen around this frame."""

NOT_REMOVED = "not removed"


class CorrectedTracks:
    """One sequence under one set of corrections. A cell that none of them touches keeps the machine's events.

    Parameters
    ----------
    analysis : OocyteAnalysis
        That which tracked it.
    source : Source
        What the tables call it.
    frames : sequence of StoredFrame
        One a plane, with every drawn cell measured.
    corrections : FileCorrections
        By plane.
    earlier : CorrectedTracks, optional
        The same sequence under other corrections. What it worked out for a plane is reused where that still holds.

    Attributes
    ----------
    unplaced : list of Correction
        Those whose cell is not there now.
    """

    def __init__(
        self,
        analysis: OocyteAnalysis,
        source: Source,
        frames: Sequence[StoredFrame],
        corrections: FileCorrections,
        earlier: "CorrectedTracks | None" = None,
    ) -> None:
        self._changed_planes = set(corrections)
        self.unplaced: list[Correction] = []
        self._analysis = analysis
        self._source = source
        self._frames = frames
        self._reshaping = {plane: [each for each in own if each.reshapes] for plane, own in corrections.items()}
        self._cells: dict[int, Oocytes] = {}
        self._scored: dict[int, tuple[list[Correction], ScoredFrame[Oocytes]]] = {}
        if earlier is not None:
            self._cells = {
                plane: cells for plane, cells in earlier._cells.items() if self._has_shapes_of(earlier, plane)
            }
            self._scored = dict(earlier._scored)
        self._said: defaultdict[int, list[Correction]] = defaultdict(list)
        self._removals: defaultdict[int, list[tuple[int, str]]] = defaultdict(list)  # by label: planes and values
        self._left_out: set[int] = set()
        self._states: defaultdict[int, dict[int, CellState]] = defaultdict(dict)  # by plane, and then by label
        self._events: defaultdict[int, list[Event]] = defaultdict(list)  # by the plane that confirms them
        self._touched: set[int] = set()

        in_order = sorted((each for own in corrections.values() for each in own), key=lambda each: each.number)
        for correction in in_order:
            self._take(correction)
        for label in sorted(self._touched - self._left_out):
            self._watch_again(label)

    def result(self, plane: int) -> TrackedFrame:
        """Give one plane's results."""
        notes = self._frames[plane].notes
        states, events = self._states_and_events(plane)
        return TrackedFrame(
            self.scored(plane),
            note=notes.note,
            target=notes.target,
            time_s=notes.moment.time_s,
            timestamp=notes.moment.timestamp,
            events=events,
            states=states,
            identity=notes.identity,
        )

    def planes_that_differ(self, earlier: "CorrectedTracks") -> list[int]:
        """List the planes whose results are not the same as under some earlier corrections."""
        return [
            plane
            for plane in sorted(self._changed_planes | earlier._changed_planes)
            if not self._has_shapes_of(earlier, plane)
            or self._said.get(plane) != earlier._said.get(plane)
            or self._states_and_events(plane) != earlier._states_and_events(plane)
        ]

    def scored(self, plane: int) -> ScoredFrame[Oocytes]:
        """Measure and classify one plane's cells."""
        cells = self.cells_in(plane)
        corrections = self._said.get(plane, [])
        if plane in self._scored and self._scored[plane][0] == corrections and self._scored[plane][1].cells is cells:
            return self._scored[plane][1]
        notes = self._frames[plane].notes
        place = Place(self._source.sample, self._source.name, notes.moment.frame, notes.shape, notes.pixel_size)
        numbered = [replace(correction, frame=place.frame) for correction in corrections]
        scored = ScoredFrame.from_cells(self._analysis, OocyteScorer(""), place, cells, numbered)
        if corrections:  # these planes are looked at again after every further correction
            self._scored[plane] = corrections, scored
        return scored

    def cells_in(self, plane: int) -> Oocytes:
        """Give one plane's cells after a person's drawing and erasing."""
        if plane not in self._cells:
            self._cells[plane] = replay(self._frames[plane].cells, self._reshaping.get(plane, ()))
        return self._cells[plane]

    def _has_shapes_of(self, earlier: "CorrectedTracks", plane: int) -> bool:
        return self._reshaping.get(plane, []) == earlier._reshaping.get(plane, [])

    def _states_and_events(self, plane: int) -> tuple[dict[int, CellState], list[Event]]:
        notes = self._frames[plane].notes
        states = {label: state for label, state in notes.states.items() if label not in self._touched}
        events = [event for event in notes.events if event.label not in self._touched]
        return states | self._states[plane], sorted(events + self._events[plane], key=lambda event: event.label)

    def _take(self, correction: Correction) -> None:
        """Hand a correction to every plane that it is about."""
        plane = correction.frame
        cells = self.cells_in(plane)
        if correction.reshapes:
            self._touched.update(self._frames[plane].cells.labels.tolist(), cells.labels.tolist())
        row = correction.row_in(cells)
        if row is None:
            if correction.value:
                self.unplaced.append(correction)
            return
        label = int(cells.labels[row])
        self._touched.add(label)
        if correction.part == TRACK:
            self._left_out = self._left_out | {label} if correction.value == REJECTED else self._left_out - {label}
            self._changed_planes.update(self._planes_of(label))
            self._label(label, self._planes_of(label), correction, correction.value)
        elif correction.part == STRETCH or (correction.part == REMOVAL and correction.value == REMOVED):
            self._label(label, self._stretch_from(plane, label), correction, NO_POLAR_BODY)
        elif correction.part != REMOVAL:
            self._said[plane].append(correction)
        if correction.part == REMOVAL:
            self._removals[label].append((plane, correction.value))

    def _label(self, label: int, planes: Sequence[int], correction: Correction, value: str) -> None:
        """Give one cell a label in many planes, on behalf of one correction."""
        for plane in planes:
            cells = self.cells_in(plane)
            for row in np.flatnonzero(cells.labels == label).tolist():
                y, x = cells.inner_point(row).tolist()
                self._said[plane].append(replace(correction, y=y, x=x, part=WHOLE_CELL, value=value))

    def _planes_of(self, label: int) -> list[int]:
        """List the planes in which a cell was watched, or was drawn."""
        return [
            plane
            for plane, frame in enumerate(self._frames)
            if label in frame.notes.sightings or label in self.cells_in(plane).labels
        ]

    def _stretch_from(self, plane: int, label: int) -> range:
        end = plane + 1
        while (
            end < len(self._frames) and self._frames[end].notes.sightings.get(label, Observation()).turn_deg is not None
        ):
            end += 1
        return range(plane, end)

    def _watch_again(self, label: int) -> None:
        """Work one cell's states and events out from its corrected sightings."""
        sightings = {plane: self._sighting(plane, label) for plane in self._planes_of(label)}
        removed_in = self._overrule_removals(label, sightings)
        watcher = EventDetector(label)
        for plane, sighting in sightings.items():
            notes = self._frames[plane].notes
            if plane - 1 not in sightings:  # another cell was followed meanwhile
                watcher = EventDetector(label)
            for event in watcher.update(notes.moment, sighting, notes.target):
                if event.event == "disappeared" and plane in removed_in:
                    moment = notes.moment
                    event = replace(event, frame=moment.frame, time_s=moment.time_s, timestamp=moment.timestamp)
                self._events[plane].append(event)
            machine_state = notes.states[label].state if label in notes.states else ""
            self._states[plane][label] = CellState(watcher.state, watcher.reason, machine_state)
        self._changed_planes.update(sightings)

    def _sighting(self, plane: int, label: int) -> Observation:
        notes = self._frames[plane].notes
        machines = notes.sightings.get(label, Observation())
        rows_of_cell = np.flatnonzero(self.cells_in(plane).labels == label)
        if not len(rows_of_cell):
            return replace(machines, turn_deg=None, obstacle=CELL_LOST)
        if plane not in self._said:
            return machines
        rows = self.scored(plane).rows
        row = rows_of_cell[0]
        turn = turn_to(rows["clock"][row], notes.target.clock) if rows["polar_body"][row] else None
        return replace(machines, turn_deg=turn, obstacle=obstacle_for_status(rows["status"][row]))

    def _overrule_removals(self, label: int, sightings: dict[int, Observation]) -> set[int]:
        """Let a person's word decide each run of planes without the body. Give those where they saw it removed."""
        removed_in: set[int] = set()
        for plane, value in self._removals[label]:
            for step in (1, -1):
                other = plane
                while other in sightings and sightings[other].turn_deg is None:
                    removed_in.discard(other)
                    if sightings[other].fate == REMOVED:
                        sightings[other] = replace(sightings[other], fate=UNCLEAR)
                    other += step
            if value == REMOVED:
                sightings[plane] = replace(sightings[plane], fate=REMOVED)
                removed_in.add(plane)
        return removed_in
