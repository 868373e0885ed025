"""The results of a review of oocyte tracks, and the corrections that a user can make to them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from napari_gametes.core.analysis import Analysis
from napari_gametes.core.cells import REJECTED
from napari_gametes.core.corrections import CONFIRMED, Correction, FileCorrections
from napari_gametes.core.errors import InputError
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.layers import Change, LayerData, ResultLayer, ShapeEdit
from napari_gametes.core.stack import ResultStack
from napari_gametes.oocyte.bodies import NO_POLAR_BODY, box_edits_to_corrections, make_box_correction, polar_bodies
from napari_gametes.oocyte.oocytes import Oocytes
from napari_gametes.oocyte.pipettes import pipette_edits_to_corrections
from napari_gametes.oocyte.stills.analysis import OocyteAnalysis
from napari_gametes.oocyte.tracking.corrections import NOT_REMOVED, REMOVAL, STRETCH, TRACK, CorrectedTracks
from napari_gametes.oocyte.tracking.drawing import qc_field
from napari_gametes.oocyte.tracking.layers import (
    BOXES,
    CONTOURS,
    PIPETTE_LINES,
    TRACKS,
    TURN,
    body_tracks,
    editable_shapes,
    lines_of_all_frames,
    track_layers,
)
from napari_gametes.oocyte.tracking.record import SequenceRecord
from napari_gametes.oocyte.tracking.removal import REMOVED
from napari_gametes.oocyte.tracking.tracks import Tracks
from napari_gametes.study.corrections.edits import corrections_from_shapes
from napari_gametes.study.frame_metadata import content_hash_of
from napari_gametes.study.images import ImageSet
from napari_gametes.study.qc import QcField
from napari_gametes.study.workflow import Results
from napari_gametes.vision.arrays import Array

_LABEL_REACH = 30  # planes on each side that are searched for a drawn cell's label; set by hand


class TrackingResults(Results):
    """One tracked sequence. `Results` describes most members; the others return corrections for `Review.correct`.

    Attributes
    ----------
    tracks : Tracks
        The current results, which are updated in place.
    """

    def __init__(self, analysis: OocyteAnalysis, images: ImageSet, record: SequenceRecord) -> None:
        self._analysis = analysis
        self._images = images
        self._frames = record.frame_list()
        self._corrected = CorrectedTracks(analysis, images.sources[0], self._frames, {})
        planes = range(len(self._frames))
        self.tracks = (
            Tracks.from_frames(map(self._corrected.result, planes)) if record.tracks is None else record.tracks
        )

    @property
    def unplaced(self) -> list[Correction]:
        """The corrections that match no cell."""
        return self._corrected.unplaced

    def apply_corrections(self, corrections: Mapping[int, FileCorrections]) -> Change:
        """Recompute the corrected cells' states and events."""
        if self._frames:
            earlier = self._corrected
            source = self._images.sources[0]
            self._corrected = CorrectedTracks(self._analysis, source, self._frames, corrections[0], earlier)
            for plane in self._corrected.planes_that_differ(earlier):
                self.tracks.put(plane, self._corrected.result(plane))
        return "shapes"

    def apply_settings(self, analysis: Analysis) -> Change:
        """Do nothing, because changing a setting that affects the events requires tracking the sequence again."""
        return "verdicts"

    def view(self, plane: int, selected: int) -> "_View":
        """Return these results with the current plane."""
        return _View(self, plane)

    def qc_fields(self) -> Iterator[QcField]:
        """Draw the sequence."""
        yield qc_field(self.tracks, self._images, self._analysis.settings.min_score)

    def layer_data(self) -> list[LayerData]:
        """Draw every frame's outlines as lines."""
        return track_layers(self.tracks)

    def accept(self, plane: int, label: int) -> list[Correction]:
        """Confirm what a cell shows in one plane: its polar bodies, or that none is visible."""
        frame, row = self._find(plane, label)
        bodies = polar_bodies(frame)[row]
        boxes = [make_box_correction(frame.place, body.box, CONFIRMED, body.outline) for body in reversed(bodies)]
        return _in_plane(plane, boxes) or self.mark_no_polar_body(plane, label)

    def mark_no_polar_body(self, plane: int, label: int) -> list[Correction]:
        """Mark a cell as showing no polar body in one plane."""
        return self._label(plane, label, "", NO_POLAR_BODY)

    def reject_stretch(self, plane: int, label: int) -> list[Correction]:
        """Reject a cell's detected polar body from one plane on."""
        return self._label(plane, label, STRETCH, REJECTED)

    def mark_removed(self, plane: int, label: int) -> list[Correction]:
        """Mark a plane as the first after a cell's polar body was removed."""
        earlier = (cell for own in self.tracks.cells[:plane] for cell in own if cell["label"] == label)
        if all(cell["state"] == "searching" for cell in earlier):
            raise InputError(f"Cell {label} shows no polar body before this frame. Draw its box in a few frames first.")
        return self._label(plane, label, REMOVAL, REMOVED)

    def mark_not_removed(self, plane: int, label: int) -> list[Correction]:
        """Mark a cell's polar body, which is not visible in a plane, as hidden and not removed."""
        frame, row = self._find(plane, label)
        if frame.rows["polar_body"][row]:
            raise InputError("The polar body is seen in this frame. Go to one after it has gone.")
        return self._label(plane, label, REMOVAL, NOT_REMOVED)

    def leave_out(self, plane: int, label: int) -> list[Correction]:
        """Exclude a cell and its events from every plane, or undo that."""
        frame, row = self._find(plane, label)
        return self._label(plane, label, TRACK, "" if frame.reviewed[row] == REJECTED else REJECTED)

    def edit_contours(self, plane: int, edit: ShapeEdit) -> list[Correction]:
        """Convert the user's edit of one plane's membranes to corrections."""
        if plane >= len(self._frames):
            return []
        return _in_plane(
            plane, [self._with_label(each, plane) for each in corrections_from_shapes(self._stack(plane), _flat(edit))]
        )

    def edit_boxes(self, plane: int, edit: ShapeEdit) -> list[Correction]:
        """Convert the user's edit of one plane's polar body boxes to corrections."""
        if plane >= len(self._frames):
            return []
        edit = replace(_flat(edit), read_plane=lambda _: self._pixels(plane))
        return _in_plane(plane, box_edits_to_corrections(self._stack(plane), edit))

    def edit_pipettes(self, plane: int, edit: ShapeEdit) -> list[Correction]:
        """Convert the user's edit of one plane's pipettes to corrections."""
        if plane >= len(self._frames):
            return []
        return _in_plane(plane, pipette_edits_to_corrections(self._stack(plane), _flat(edit)))

    def _stack(self, plane: int) -> ResultStack[Oocytes]:
        frame = self._corrected.scored(plane)
        return ResultStack([frame], [frame.cells.labels], self._analysis.settings)

    def _pixels(self, plane: int) -> Array | None:
        """Read the (height, width[, 3]) frame that was tracked, or return None if it is missing or has changed."""
        try:
            with self._images.open(0, grey=True) as frames:
                pixels = frames.read(plane) if plane < len(frames) else None
        except InputError:
            return None
        return pixels if pixels is not None and content_hash_of(pixels) == self._frames[plane].notes.identity else None

    def _find(self, plane: int, label: int) -> tuple[ScoredFrame[Oocytes], int]:
        if plane < len(self._frames):
            frame = self._corrected.scored(plane)
            for row in np.flatnonzero(frame.cells.labels == label):
                return frame, int(row)
        raise InputError(f"Cell {label} is not in this frame. Go to one that shows it.")

    def _label(self, plane: int, label: int, part: str, value: str) -> list[Correction]:
        frame, row = self._find(plane, label)
        return _in_plane(plane, [replace(frame.label_correction(row, value), part=part)])

    def _with_label(self, correction: Correction, plane: int) -> Correction:
        """Label a drawn cell like the cell at its position in the nearest plane, or with a new label."""
        if not correction.draws_a_cell or correction.label:
            return correction
        nearby = range(max(plane - _LABEL_REACH, 0), min(plane + _LABEL_REACH + 1, len(self._frames)))
        for other in sorted(nearby, key=lambda other: abs(other - plane)):
            cells = self._corrected.cells_in(other)
            if (row := correction.row_in(cells)) is not None:
                return replace(correction, label=int(cells.labels[row]))
        highest = max(frame.cells.labels.max(initial=0) for frame in self._frames)
        return replace(correction, label=int(highest) + 1)


def _in_plane(plane: int, corrections: list[Correction]) -> list[Correction]:
    """Set each correction's frame to the plane, which differs from the frame number if a camera skipped frames."""
    return [replace(correction, frame=plane) for correction in corrections]


def _flat(edit: ShapeEdit) -> ShapeEdit:
    """Keep only the y and x of each shape."""
    return replace(edit, before=[shape[:, -2:] for shape in edit.before], now=[shape[:, -2:] for shape in edit.now])


class _View(NamedTuple):
    results: TrackingResults
    plane: int


# The shapes layers hold only the current plane. napari would take minutes to add the shapes of all frames.
LAYERS = (
    ResultLayer(
        CONTOURS,
        "shapes",
        lambda view: editable_shapes(view.results.tracks, view.plane, CONTOURS),
        ("shapes", "plane"),
        lambda view, edit: view.results.edit_contours(view.plane, edit),
    ),
    ResultLayer(
        PIPETTE_LINES,
        "shapes",
        lambda view: editable_shapes(view.results.tracks, view.plane, PIPETTE_LINES),
        ("shapes", "plane"),
        lambda view, edit: view.results.edit_pipettes(view.plane, edit),
    ),
    ResultLayer(
        BOXES,
        "shapes",
        lambda view: editable_shapes(view.results.tracks, view.plane, BOXES),
        ("shapes", "plane"),
        lambda view, edit: view.results.edit_boxes(view.plane, edit),
    ),
    ResultLayer(TURN, "vectors", lambda view: lines_of_all_frames(view.results.tracks, TURN)),
    ResultLayer(TRACKS, "tracks", lambda view: body_tracks(view.results.tracks)),
)
