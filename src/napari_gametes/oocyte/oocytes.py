"""The oocytes of one frame, and the names of their parts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_gametes.core.cells import BLASTOCYST, CLEAVED, CUMULUS, FRAGMENTED, SCORED, UNRESOLVED, Cells, per_cell
from napari_gametes.oocyte.classify.features import FEATURE_COUNT
from napari_gametes.oocyte.segment.membrane import ANGLES, CIRCLES
from napari_gametes.vision.arrays import Booleans, Bytes, Floats
from napari_gametes.vision.geometry import length_of

SILHOUETTE = "silhouette"
"""The cytoplasm with any dark body that touches it: the contour to which the cosine rule is applied."""

ZONA_INNER = "zona inner"
ZONA_OUTER = "zona outer"
"""The zona's edges. A detected edge has one point on every normal of the membrane."""

CUMULUS_EDGE = "cumulus edge"
"""The outline of a cumulus complex."""

POLAR_BODY = "polar body"
"""A candidate, with its score. Candidates are sorted best first, and some may score under `min_score`."""

CENTRE_ELSEWHERE = "centre elsewhere"
"""One point: the cell's centre in another plane of its focal stack, where it may have drifted."""

NOT_WHOLE = (CLEAVED, FRAGMENTED, CUMULUS, BLASTOCYST)
"""The statuses of objects that are not one whole, denuded cell. The user can also assign them as labels."""

UNSCORED_STATUSES = (UNRESOLVED, *NOT_WHOLE)
"""The statuses of a cell that is counted, but has no polar body result until the user gives one."""

COUNTED_STATUSES = (SCORED, *UNSCORED_STATUSES)

SAME_BODY_DISTANCE = 0.2
"""The distance, in cell radii, within which two marks are the same polar body. A body is about that large."""

_MAX_PART_DISTANCE = 2.0  # radii from a cell's centre; the ring that is searched ends at 1.74


@dataclass(frozen=True, eq=False)
class Oocytes(Cells):
    """Oocytes, whose `outlines` are the membranes. A cell that was not scored has no zona or polar body.

    Attributes
    ----------
    textures : (cells, CIRCLES, ANGLES) uint8 array
        The cytoplasm's texture, which identifies a cell in another image. All 0 in results of release 0.1.0.
    features : (cells, FEATURE_COUNT) float array
        The inputs of the stage classifier. NaN unless one was in use and the cell is whole.
    """

    textures: Bytes = per_cell(CIRCLES, ANGLES, dtype=np.uint8, unknown=0)
    features: Floats = per_cell(FEATURE_COUNT)

    @cached_property
    def radii(self) -> Floats:
        """(cells,) float array: the radius of the circle with each cytoplasm's area, in pixels."""
        return np.sqrt(self.areas / np.pi)

    @property
    def measurable(self) -> Booleans:
        """(cells,) bool array: the cells that lie wholly in the image. The table shows only whole cells' measures."""
        return np.isin(self.status, COUNTED_STATUSES)

    @property
    def usable_for_training(self) -> Booleans:
        """(cells,) bool array: the whole cells with enough pixels, which are the only ones that a model classifies."""
        return self.status == SCORED

    def drift_to(self, row: int, frame: int | None) -> Floats:
        """Return the (y, x) offset of one cell's position in another frame of its focal stack."""
        for part in self.parts_named(row, CENTRE_ELSEWHERE):
            if part.frame == frame:
                return part.points[0] - self.centres[row]
        return np.zeros(2)

    def row_with_part_at(self, y: float, x: float) -> int | None:
        """Return the row of the cell whose ring contains a point, or None."""
        distances = length_of(self.centres - (y, x)) / self.radii
        if distances.min(initial=np.inf) < _MAX_PART_DISTANCE:
            return int(distances.argmin())
        return None
