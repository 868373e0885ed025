"""Simulated and real oocytes with ground truth, and the scoring of a polar body search on them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_gametes import OocyteSettings
from napari_gametes.core.cells import SCORED
from napari_gametes.core.parts import Part
from napari_gametes.io.images import read_grey
from napari_gametes.oocyte.classify.model import PolarBodyModel
from napari_gametes.oocyte.oocytes import POLAR_BODY
from napari_gametes.oocyte.segment.ring import Ring
from napari_gametes.oocyte.simulate.still import oocyte_image
from napari_gametes.oocyte.stills.extract import examine_rings, find_rings
from napari_gametes.vision.arrays import Array, Floats
from napari_gametes.vision.geometry import area_and_centre, length_of
from napari_gametes.vision.pyramid import Pyramid

FIRST_SEED = 10_000  # no bundled model was trained on seeds from here on
RADII = (50, 110)  # pixels, of the simulated cells
NEAR = 0.3  # cell radii within which a found cell or polar body is the true one


@dataclass
class Case:
    """One cell in an image, with its ground truth.

    Attributes
    ----------
    image : (height, width) array
    centre : (2,) float array
        The cell's centre, as (y, x).
    radius : float
    bodies : (polar bodies, 2) float array
        The centre of each visible polar body.
    source : str
        The laboratory that took the image.
    file : str
        The name of its image.
    name : str
        A unique name for the cell.
    """

    image: Array
    centre: Floats
    radius: float
    bodies: Floats
    source: str = "simulator"
    file: str = ""
    name: str = ""
    _rings: dict[str, Ring | None] = field(default_factory=dict, init=False)

    @property
    def shows_body(self) -> bool:
        """Whether a polar body can be seen."""
        return len(self.bodies) > 0

    def is_on_body(self, point: Floats) -> bool:
        """Return whether a (y, x) point is near a true polar body."""
        return bool((length_of(self.bodies - point) <= NEAR * self.radius).any())

    def ring(self, settings: OocyteSettings) -> Ring | None:
        """Return the ring around the cell by the settings' segmentation, or None if the cell is not found."""
        segmentation = settings.effective().segmentation
        if segmentation not in self._rings:  # the same ring serves every variant of the search
            rings = find_rings(Pyramid(self.image.astype(np.float32)), settings)
            self._rings[segmentation] = next((each for each in rings if self._is_this_cell(each.membrane.centre)), None)
        return self._rings[segmentation]

    def candidates(self, model: PolarBodyModel, settings: OocyteSettings) -> list[Part] | None:
        """Return the cell's candidates, best first, or None if the cell is not found or not scored."""
        ring = self.ring(settings)
        if ring is None:
            return None
        cells = examine_rings([ring], settings, model)
        return cells.parts_named(0, POLAR_BODY) if cells.status[0] == SCORED else None

    def verdict(self, model: PolarBodyModel, settings: OocyteSettings) -> bool | None:
        """Return whether a polar body is detected, or None if the cell is not found or not scored."""
        candidates = self.candidates(model, settings)
        if candidates is None:
            return None
        return any(candidate.score >= settings.min_score for candidate in candidates)

    def is_right(self, model: PolarBodyModel, settings: OocyteSettings) -> bool:
        """Return whether the verdict and the position are correct. A missed or unscored cell counts as wrong."""
        candidates = self.candidates(model, settings)
        if candidates is None:
            return False
        accepted = [candidate for candidate in candidates if candidate.score >= settings.min_score]
        if not accepted:
            return not self.shows_body
        _, centre = area_and_centre(accepted[0].points)
        return self.is_on_body(centre)

    def _is_this_cell(self, centre: Floats) -> bool:
        """Return whether a detected cell's centre is near the true one."""
        return bool(length_of(centre - self.centre) < NEAR * self.radius)


class Success(NamedTuple):
    """The fraction located among the cells with a visible polar body, and the fraction rejected among the others."""

    located: float
    rejected: float

    @property
    def mean(self) -> float:
        """The success rate, for which chance is 0.5."""
        return (self.located + self.rejected) / 2

    def __str__(self) -> str:
        """Format all three rates."""
        return f"located {self.located:.3f}, rejected {self.rejected:.3f}, success {self.mean:.3f}"


def success_from(cases: list[Case], right: list[bool]) -> Success:
    """Compute the success rates, given which cases were answered correctly."""
    shows_body = np.array([case.shows_body for case in cases])
    return Success(located=np.mean(right, where=shows_body), rejected=np.mean(right, where=~shows_body))


def success(cases: list[Case], model: PolarBodyModel, settings: OocyteSettings) -> Success:
    """Compute the success rates of a model and settings on some cases."""
    return success_from(cases, [case.is_right(model, settings) for case in cases])


def simulated_porcine(count: int, first_seed: int = FIRST_SEED) -> list[Case]:
    """Simulate porcine cells, of which every other one shows a polar body."""
    cases = []
    for index, radius in enumerate(np.random.default_rng(0).uniform(*RADII, count)):
        still = oocyte_image(first_seed + index, "porcine", polar_body=index % 2 == 0, radius=radius)
        cell = still.cells[0]
        bodies = np.reshape([body.centre for body in cell.polar_bodies], (-1, 2))
        cases.append(Case(still.image, cell.centre, cell.radius, bodies))
    return cases


def real_cells(folder: Path) -> list[Case]:
    """Read the real cells in which a polar body is clearly visible or clearly not.

    The folder holds `images/`, `sources.csv` (file, source) and `truth.csv` (file, top, left, bottom, right,
    polar_body, and polar_body_yx as ``y x;y x``).
    """
    sources = pd.read_csv(folder / "sources.csv", index_col="file").iloc[:, 0]
    truth = pd.read_csv(folder / "truth.csv").fillna("")
    truth = truth[truth["polar_body"] != "unsure"]
    cases = []
    for row in truth.itertuples():
        centre = np.array([row.top + row.bottom, row.left + row.right]) / 2
        mean_side = ((row.bottom - row.top) + (row.right - row.left)) / 2
        bodies = np.array(row.polar_body_yx.replace(";", " ").split(), float).reshape(-1, 2)
        image = read_grey(folder / "images" / row.file)
        cases.append(
            Case(image, centre, mean_side / 2, bodies, sources[row.file], row.file, name=f"{row.file} {row.top}")
        )
    return cases
