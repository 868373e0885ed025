"""Apply the user's corrections to a tracked sequence.

Each frame's cells are corrected as in a still image, and then each corrected cell's events are recomputed.
A correction to many frames is stored once, in the frame where it was made. Its `part` gives its extent.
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
"""Applies to the cell in every frame. The value is `rejected`, or empty to undo that."""

STRETCH = "stretch"
"""Applies to the polar body from this frame on, for as long as it was detected. The value is `rejected`."""

REMOVAL = "removal"
"""The polar body was `removed` in this frame, or was `NOT_REMOVED` during the gap around this frame."""

NOT_REMOVED = "not removed"


class CorrectedTracks:
    """One sequence with one set of corrections. A cell without corrections keeps its automatic events.

    Parameters
    ----------
    analysis : OocyteAnalysis
        The analysis that tracked the sequence.
    source : Source
        Its file and sample.
    frames : sequence of StoredFrame
        One for each plane, with every drawn cell already measured.
    corrections : FileCorrections
        The corrections by plane.
    earlier : CorrectedTracks, optional
        The same sequence with other corrections, whose results are reused for the planes that have not changed.

    Attributes
    ----------
    unplaced : list of Correction
        The corrections that match no cell.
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
        self._by_plane: defaultdict[int, list[Correction]] = defaultdict(list)
        self._removals: defaultdict[int, list[tuple[int, str]]] = defaultdict(list)  # by label: planes and values
        self._excluded_labels: set[int] = set()
        self._states: defaultdict[int, dict[int, CellState]] = defaultdict(dict)  # by plane, and then by label
        self._events: defaultdict[int, list[Event]] = defaultdict(list)  # by the plane that confirms them
        self._corrected_labels: set[int] = set()

        in_order = sorted((each for own in corrections.values() for each in own), key=lambda each: each.number)
        for correction in in_order:
            self._assign(correction)
        for label in sorted(self._corrected_labels - self._excluded_labels):
            self._recompute_events(label)

    def result(self, plane: int) -> TrackedFrame:
        """Return one plane's results."""
        notes = self._frames[plane].notes
        states, events = self._states_and_events(plane)
        return TrackedFrame(
            self.scored(plane),
            note=notes.note,
            target=notes.target,
            time_s=notes.moment.time_s,
            timestamp=notes.moment.timestamp,
            step_s=notes.moment.step_s,
            events=events,
            states=states,
            identity=notes.identity,
        )

    def planes_that_differ(self, earlier: "CorrectedTracks") -> list[int]:
        """Return the planes whose results differ from those with earlier corrections."""
        return [
            plane
            for plane in sorted(self._changed_planes | earlier._changed_planes)
            if not self._has_shapes_of(earlier, plane)
            or self._by_plane.get(plane) != earlier._by_plane.get(plane)
            or self._states_and_events(plane) != earlier._states_and_events(plane)
        ]

    def scored(self, plane: int) -> ScoredFrame[Oocytes]:
        """Measure and classify one plane's cells."""
        cells = self.cells_in(plane)
        corrections = self._by_plane.get(plane, [])
        if plane in self._scored and self._scored[plane][0] == corrections and self._scored[plane][1].cells is cells:
            return self._scored[plane][1]
        notes = self._frames[plane].notes
        place = Place(self._source.sample, self._source.name, notes.moment.frame, notes.shape, notes.pixel_size)
        numbered = [replace(correction, frame=place.frame) for correction in corrections]
        scored = ScoredFrame.from_cells(self._analysis, OocyteScorer(""), place, cells, numbered)
        if corrections:  # these planes are needed again after every further correction
            self._scored[plane] = corrections, scored
        return scored

    def cells_in(self, plane: int) -> Oocytes:
        """Return one plane's cells after the user's drawing and erasing."""
        if plane not in self._cells:
            self._cells[plane] = replay(self._frames[plane].cells, self._reshaping.get(plane, ()))
        return self._cells[plane]

    def _has_shapes_of(self, earlier: "CorrectedTracks", plane: int) -> bool:
        return self._reshaping.get(plane, []) == earlier._reshaping.get(plane, [])

    def _states_and_events(self, plane: int) -> tuple[dict[int, CellState], list[Event]]:
        notes = self._frames[plane].notes
        states = {label: state for label, state in notes.states.items() if label not in self._corrected_labels}
        events = [event for event in notes.events if event.label not in self._corrected_labels]
        return states | self._states[plane], sorted(events + self._events[plane], key=lambda event: event.label)

    def _assign(self, correction: Correction) -> None:
        """Assign a correction to every plane that it applies to."""
        plane = correction.frame
        cells = self.cells_in(plane)
        if correction.reshapes:
            self._corrected_labels.update(self._frames[plane].cells.labels.tolist(), cells.labels.tolist())
        row = correction.row_in(cells)
        if row is None:
            if correction.value:
                self.unplaced.append(correction)
            return
        label = int(cells.labels[row])
        self._corrected_labels.add(label)
        if correction.part == TRACK:
            self._excluded_labels = (
                self._excluded_labels | {label} if correction.value == REJECTED else self._excluded_labels - {label}
            )
            self._changed_planes.update(self._planes_of(label))
            self._label(label, self._planes_of(label), correction, correction.value)
        elif correction.part == STRETCH or (correction.part == REMOVAL and correction.value == REMOVED):
            self._label(label, self._stretch_from(plane, label), correction, NO_POLAR_BODY)
        elif correction.part != REMOVAL:
            self._by_plane[plane].append(correction)
        if correction.part == REMOVAL:
            self._removals[label].append((plane, correction.value))

    def _label(self, label: int, planes: Sequence[int], correction: Correction, value: str) -> None:
        """Expand one correction into a label for its cell in each of the planes."""
        for plane in planes:
            cells = self.cells_in(plane)
            for row in np.flatnonzero(cells.labels == label).tolist():
                y, x = cells.inner_point(row).tolist()
                self._by_plane[plane].append(replace(correction, y=y, x=x, part=WHOLE_CELL, value=value))

    def _planes_of(self, label: int) -> list[int]:
        """Return the planes in which a cell was tracked or drawn."""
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

    def _recompute_events(self, label: int) -> None:
        """Recompute one cell's states and events from its corrected observations."""
        observations = {plane: self._observation(plane, label) for plane in self._planes_of(label)}
        removed_in = self._override_removals(label, observations)
        detector = EventDetector(label, self._analysis.settings)
        for plane, observation in observations.items():
            notes = self._frames[plane].notes
            if plane - 1 not in observations:  # another cell was followed meanwhile
                detector = EventDetector(label, self._analysis.settings)
            for event in detector.update(notes.moment, observation, notes.target):
                if event.event == "disappeared" and plane in removed_in:
                    moment = notes.moment
                    event = replace(event, frame=moment.frame, time_s=moment.time_s, timestamp=moment.timestamp)
                self._events[plane].append(event)
            machine_state = notes.states[label].state if label in notes.states else ""
            self._states[plane][label] = replace(CellState.of(detector), machine_state=machine_state)
        self._changed_planes.update(observations)

    def _observation(self, plane: int, label: int) -> Observation:
        notes = self._frames[plane].notes
        automatic = notes.sightings.get(label, Observation())
        rows_of_cell = np.flatnonzero(self.cells_in(plane).labels == label)
        if not len(rows_of_cell):
            return replace(automatic, turn_deg=None, obstacle=CELL_LOST)
        if plane not in self._by_plane:
            return automatic
        rows = self.scored(plane).rows
        row = rows_of_cell[0]
        turn = turn_to(rows["clock"][row], notes.target.clock) if rows["polar_body"][row] else None
        return replace(automatic, turn_deg=turn, obstacle=obstacle_for_status(rows["status"][row]))

    def _override_removals(self, label: int, observations: dict[int, Observation]) -> set[int]:
        """Apply the user's verdict to each gap without the polar body, and return the planes marked as a removal."""
        removed_in: set[int] = set()
        for plane, value in self._removals[label]:
            for step in (1, -1):
                other = plane
                while other in observations and observations[other].turn_deg is None:
                    removed_in.discard(other)
                    if observations[other].fate == REMOVED:
                        observations[other] = replace(observations[other], fate=UNCLEAR)
                    other += step
            if value == REMOVED:
                observations[plane] = replace(observations[plane], fate=REMOVED)
                removed_in.add(plane)
        return removed_in
