"""The review of oocytes, and the patches that it yields for the sample library."""

from typing import Any

import numpy as np
import pandas as pd

from napari_gametes.core.cells import SCORED
from napari_gametes.core.corrections import CONFIRMED, NO_POLAR_BODY, REJECTED, Correction, labels_for
from napari_gametes.core.picture import to_grey
from napari_gametes.oocyte.analysis import PLACE
from napari_gametes.oocyte.classify.library import AUTOMATIC, PERSON, Patch
from napari_gametes.oocyte.oocytes import POLAR_BODY, SILHOUETTE
from napari_gametes.oocyte.segment.curvature import turn_cosines
from napari_gametes.oocyte.segment.membrane import Membrane
from napari_gametes.oocyte.segment.ring import Ring
from napari_gametes.oocyte.tables import CELL_COLUMNS, Body, Row, bodies_of, tabulate
from napari_gametes.results.pipeline import OocytePipeline
from napari_gametes.review.base import Review
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.geometry import length_of
from napari_gametes.vision.pyramid import Pyramid

CONFIDENT = 0.95  # the score from which a detection may join the library unreviewed
_APART = 0.35  # radii between a confirmed polar body and a patch that counts as negative


class OocyteReview(Review):
    pipeline: OocytePipeline

    def __init__(self, *arguments: Any) -> None:
        self.bodies: dict[int, list[list[Body]]] = {}
        self._rows: dict[int, list[Row]] = {}
        super().__init__(*arguments)
        self.shown_threshold = self.pipeline.settings.cosine_threshold

    @property
    def rows(self) -> list[Row]:
        """The rows of oocytes.csv, with each cell's `id`, `plane` and `row` in it."""
        return [row for plane in range(len(self.cells)) for row in self._rows[plane]]

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows, columns=[*PLACE, *CELL_COLUMNS, "id", "plane"])

    def cosines(self, plane: int, row: int) -> Array:
        parts = self.cells[plane].parts_named(row, SILHOUETTE)
        return turn_cosines(parts[0].points, self.pipeline.settings.neighbour_interval) if parts else np.zeros(0)

    def set_cosine_threshold(self, threshold: float) -> None:
        """Changes which stretches show as candidates. The next analysis searches with it."""
        self.shown_threshold = threshold
        self._tell("threshold")

    def box_correction(self, plane: int, box: tuple[float, ...], value: str) -> Correction:
        middle = np.array(box).reshape(2, 2).mean(0)
        return self.correction(plane, "body", middle, value=value, box=tuple(round(float(side), 2) for side in box))

    def accept(self, cell_id: int) -> None:
        """Confirm what a cell shows now: its polar bodies, or that none is visible."""
        if found := self.find(cell_id):
            boxes = [body.box for body in self.bodies[found[0]][found[1]] if body.reviewed != REJECTED]
            if boxes:
                # The empty label takes back an earlier rejection of the whole cell.
                cleared = self.correction(found[0], "label", self.cells[found[0]].inner_point(found[1]))
                self.correct([cleared, *(self.box_correction(found[0], box, CONFIRMED) for box in reversed(boxes))])
            else:
                self.set_label(cell_id, NO_POLAR_BODY)

    def ring(self, plane: int, row: int) -> Ring:
        membrane = Membrane.through(self.cells[plane].outlines[row].astype(np.float64))
        return Ring(Pyramid(to_grey(self.images.read(plane))), membrane)

    def library_patches(self, automatic: bool) -> tuple[list[Patch], tuple[str, ...]]:
        """Patches from what a person reviewed, and with `automatic` from confident detections.

        Also the cells looked at.
        """
        patches, sources = [], []
        for plane, cells in enumerate(self.cells):
            verdicts, identity = (
                labels_for(cells, self.corrections(plane)),
                self.images.identities[self.images.planes[plane][0]],
            )
            for row in np.flatnonzero(cells.status == SCORED).tolist():
                # The frames of a video are one source; so is a cell whose outline is traced anew.
                where = "" if self.record(plane).is_video else f" frame {self.place(plane)[1]} cell {cells.labels[row]}"
                source = f"{self.place(plane)[0]} {identity[:8]}{where}"
                sources.append(source)
                marks = (
                    []
                    if verdicts[row] == REJECTED
                    else self._marks(plane, row, verdicts[row] == NO_POLAR_BODY, automatic)
                )
                if marks:
                    ring = self.ring(plane, row)
                    pixels = ring.patches(np.array([float(ring.position_of(point)[0]) for point, *_ in marks]))
                    patches += [
                        Patch(patch, positive, source, round(point[0], 1), round(point[1], 1), by)
                        for patch, (point, positive, by) in zip(pixels, marks, strict=True)
                    ]
        return patches, tuple(sources)

    def _marks(self, plane: int, row: int, none_visible: bool, automatic: bool) -> list[tuple[Array, bool, str]]:
        cells, bodies = self.cells[plane], self.bodies[plane][row]
        standing = [body for body in bodies if body.reviewed != REJECTED]
        marks = [(body.centre, True, PERSON) for body in standing if body.reviewed]
        negatives = [body.centre for body in bodies if body.reviewed == REJECTED]
        if none_visible and not negatives and cells.parts_named(row, POLAR_BODY):
            negatives = [cells.parts_named(row, POLAR_BODY)[0].points.mean(0).astype(np.float64)]
        radius = float(length_of(cells.outlines[row] - cells.centres[row]).mean())
        marks += [
            (point, False, PERSON)
            for point in negatives
            if all(length_of(point - body.centre) > _APART * radius for body in standing)
        ]
        return marks + [
            (body.centre, True, AUTOMATIC)
            for body in standing
            if automatic and not body.reviewed and body.score >= CONFIDENT
        ]

    def _update(self, planes: list[int], shapes: bool) -> None:
        settings = self.pipeline.settings
        for plane in planes:
            cells, corrections = self.cells[plane], self.corrections(plane)
            sample, (file, frame) = self.images.sources[self.images.planes[plane][0]].sample, self.place(plane)
            self.bodies[plane] = bodies_of(cells, settings.min_score, corrections)
            self._rows[plane] = [
                {
                    "sample": sample,
                    "file": file,
                    "frame": frame,
                    **values,
                    "id": int(self.ids[plane][row]),
                    "plane": plane,
                    "row": row,
                }
                for row, values in enumerate(
                    tabulate(cells, settings.min_score, self.record(plane).pixel_size, corrections)[0]
                )
            ]
