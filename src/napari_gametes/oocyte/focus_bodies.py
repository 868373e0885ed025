"""Look for an oocyte's polar bodies in every plane of its focal stack.

Blur can make anything look like a polar body, so a plane has a say only on the places that are in focus in it.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import maximum_filter
from skimage.measure import points_in_poly

from napari_gametes.core.cells import SCORED
from napari_gametes.core.parts import Part
from napari_gametes.core.picture import Picture
from napari_gametes.oocyte.classify.model import PolarBodyModel
from napari_gametes.oocyte.defocus import Looks, fine_detail
from napari_gametes.oocyte.extract import examine
from napari_gametes.oocyte.oocytes import CENTRE_ELSEWHERE, POLAR_BODY, SAME_BODY, Oocytes
from napari_gametes.oocyte.segment.membrane import Membrane
from napari_gametes.oocyte.segment.ring import COLUMNS, MEMBRANE_ROW, ROWS, Ring
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.vision.arrays import Booleans, Floats
from napari_gametes.vision.geometry import area_and_centre, length_of
from napari_gametes.vision.pyramid import Pyramid

# All are set by hand, on real and simulated cells with simulated defocus.
_IN_FOCUS = 0.5  # of the best sharpness that a candidate's place has in any plane
_WITH_RIM = 3  # the side, in pixels of the ring, of the square by which a candidate is widened
_FIRST_ROW = MEMBRANE_ROW + 3  # nearer in, it is the membrane that is sharp


@dataclass(frozen=True, eq=False)
class _Candidate:
    """A `part` that one `plane` proposes, its `offset` from the cell's centre, and its (ROWS, COLUMNS) `place`."""

    plane: int
    part: Part
    offset: Floats
    place: Booleans


class _Search:
    """What the planes so far show around one cell."""

    def __init__(self, looks: Looks, own_plane: int) -> None:
        self.looks = looks
        self.own_plane = own_plane
        self._centres: list[Floats] = []
        self._details: list[Floats] = []
        self._candidates: list[_Candidate] = []

    def add(self, ring: Ring, parts: list[Part]) -> None:
        """Take in the next plane's ring, and the candidates in it."""
        for part in parts:
            offset = area_and_centre(part.points)[1] - ring.membrane.centre
            self._candidates.append(_Candidate(len(self._details), part, offset, _place_of(part, ring)))
        self._centres.append(ring.membrane.centre)
        self._details.append(fine_detail(ring))

    def bodies(self, frames: list[int]) -> list[Part]:
        """Give each candidate once, best first. `frames` has the number of each plane."""
        details = np.array(self._details)
        in_focus = [each for each in self._candidates if _is_in_focus(each, details)]
        reach = SAME_BODY * self.looks.membrane.radius
        kept: list[_Candidate] = []
        for each in sorted(in_focus, key=lambda each: -each.part.score):
            rivals = (other for other in kept if other.plane != each.plane)
            if not any(_are_one_body(each, other, reach) for other in rivals):
                kept.append(each)
        return [replace(each.part, frame=None if each.plane == self.own_plane else frames[each.plane]) for each in kept]

    def centres(self, frames: list[int]) -> list[Part]:
        """Give the cell's centre in each of the other planes."""
        return [
            Part(CENTRE_ELSEWHERE, centre[None].astype(np.float32), frame=frames[plane])
            for plane, centre in enumerate(self._centres)
            if plane != self.own_plane
        ]


def with_bodies_of_all_planes(
    picture: Picture, planes: list[Oocytes], settings: OocyteSettings, model: PolarBodyModel
) -> list[Oocytes]:
    """Search the ring of each scored cell in every plane, also where the finder missed the cell.

    Parameters
    ----------
    picture : Picture
        The focal stack.
    planes : list of Oocytes
        For each plane, the cells that are measured in it.
    settings : OocyteSettings
    model : PolarBodyModel

    Returns
    -------
    list of Oocytes
        The same cells, with other polar body candidates. One from another plane names its `frame`.
    """
    searches = {}
    for plane, cells in enumerate(planes):
        rows = np.flatnonzero(cells.status == SCORED).tolist()
        if rows:
            pyramid = Pyramid(picture.grey(plane))
            for row in rows:
                searches[plane, row] = _Search(Looks.in_plane(pyramid, Membrane.through(cells.outlines[row])), plane)
    if not searches:
        return planes

    of_bodies = replace(model, stages=None)  # a cell's class is told in its own plane
    for plane, cells in enumerate(planes):
        pyramid = Pyramid(picture.grey(plane))
        for (own_plane, row), search in searches.items():
            if plane == own_plane:
                search.add(Ring(pyramid, search.looks.membrane), cells.parts_named(row, POLAR_BODY))
            else:
                ring = search.looks.ring_in(pyramid)
                search.add(ring, examine([ring], settings, of_bodies).parts_named(0, POLAR_BODY))

    frames = list(picture.frames)
    searched = list(planes)
    for (plane, row), search in searches.items():
        cells = searched[plane].with_parts(row, POLAR_BODY, search.bodies(frames))
        searched[plane] = cells.with_parts(row, CENTRE_ELSEWHERE, search.centres(frames))
    return searched


def _place_of(part: Part, ring: Ring) -> Booleans:
    """Mark the (ROWS, COLUMNS) pixels of a ring that show a candidate and its rim, but not the membrane."""
    grid = np.stack(ring.grid, axis=-1)
    place = ((part.points.min(axis=0) <= grid) & (grid <= part.points.max(axis=0))).all(axis=-1)
    place[place] = points_in_poly(grid[place], part.points)
    column, height = ring.position_of(part.points.mean(axis=0))
    place[np.clip(MEMBRANE_ROW + round(height * ROWS), _FIRST_ROW, ROWS - 1), column % COLUMNS] = True  # never empty
    place = maximum_filter(place, _WITH_RIM, mode=("nearest", "wrap"))
    place[:_FIRST_ROW] = False
    return place


def _is_in_focus(candidate: _Candidate, details: Floats) -> bool:
    """Compare a candidate's place through the (planes, ROWS, COLUMNS) fine details of its cell's ring."""
    sharpness = details[:, candidate.place].mean(axis=1)
    above_noise = sharpness - sharpness.min()
    return bool(above_noise[candidate.plane] >= _IN_FOCUS * above_noise.max())


def _are_one_body(first: _Candidate, second: _Candidate, reach: float) -> bool:
    """Tell whether two planes' candidates lie within so many pixels, or the smaller mostly in the larger."""
    shared = np.count_nonzero(first.place & second.place)
    return bool(
        length_of(first.offset - second.offset) < reach or 2 * shared > min(first.place.sum(), second.place.sum())
    )
