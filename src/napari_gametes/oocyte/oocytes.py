"""The oocytes of one frame, and the names of their parts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_gametes.core.cells import CLEAVED, CUMULUS, FRAGMENTED, SCORED, UNRESOLVED, Cells, per_cell
from napari_gametes.oocyte.classify.features import FEATURE_COUNT
from napari_gametes.oocyte.texture import ANGLES, CIRCLES
from napari_gametes.vision.arrays import Booleans, Bytes, Floats
from napari_gametes.vision.geometry import length_of

SILHOUETTE = "silhouette"
"""The cytoplasm with any dark body that touches it: the contour that the cosine rule looks at."""

ZONA_INNER = "zona inner"
ZONA_OUTER = "zona outer"
"""The zona's edges. The machine gives each one point on every normal of the membrane."""

POLAR_BODY = "polar body"
"""A candidate, with its score. They stand best first, and some may be under the least score."""

CENTRE_ELSEWHERE = "centre elsewhere"
"""One point: the cell's centre in another plane of its focal stack, where it may have drifted."""

NOT_WHOLE = (CLEAVED, FRAGMENTED, CUMULUS)
"""The statuses of what is not one whole, bare cell. A person can give them as labels."""

UNJUDGED = (UNRESOLVED, *NOT_WHOLE)
"""Those of a cell that counts, but has no polar body verdict until a person gives one."""

COUNTED = (SCORED, *UNJUDGED)

SAME_BODY = 0.2
"""The cell radii between two marks of one polar body, which is about that large itself."""

_RING_REACH = 2.0  # radii from a cell's centre; the ring that is searched ends at 1.74


@dataclass(frozen=True, eq=False)
class Oocytes(Cells):
    """Oocytes, whose `outlines` are the membranes. One that was not judged has no parts.

    Attributes
    ----------
    textures : (cells, CIRCLES, ANGLES) uint8 array
        The cytoplasm, by which a cell is recognised in another picture. All 0 in the results of release 0.1.0.
    features : (cells, FEATURE_COUNT) float array
        What the classifier of whole cells goes by. NaN unless one was in use, and the cell is whole.
    """

    textures: Bytes = per_cell(CIRCLES, ANGLES, dtype=np.uint8, unknown=0)
    features: Floats = per_cell(FEATURE_COUNT)

    @cached_property
    def radii(self) -> Floats:
        """(cells,) float array: the radius of the circle with each cytoplasm's area, in pixels."""
        return np.sqrt(self.areas / np.pi)

    @property
    def measurable(self) -> Booleans:
        """(cells,) bool array: those that lie wholly in the picture. The table shows the measures of whole cells."""
        return np.isin(self.status, COUNTED)

    @property
    def learnable(self) -> Booleans:
        """(cells,) bool array: only a whole cell with enough pixels is ever given a class by a model."""
        return self.status == SCORED

    def drift_to(self, row: int, frame: int | None) -> Floats:
        """Give the (y, x) by which one cell lies elsewhere in another frame of its focal stack."""
        for part in self.parts_named(row, CENTRE_ELSEWHERE):
            if part.frame == frame:
                return part.points[0] - self.centres[row]
        return np.zeros(2)

    def row_with_part_at(self, y: float, x: float) -> int | None:
        """Find the cell whose ring holds a point."""
        distances = length_of(self.centres - (y, x)) / self.radii
        if distances.min(initial=np.inf) < _RING_REACH:
            return int(distances.argmin())
        return None
