"""Cells with a known answer, simulated or real, and how a polar body search is judged on them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from napari_gametes import OocyteSettings
from napari_gametes.io.images import read_grey
from napari_gametes.oocyte.classify.model import PolarBodyModel
from napari_gametes.oocyte.extract import examine
from napari_gametes.oocyte.segment.locate import find_membranes
from napari_gametes.oocyte.segment.ring import Ring
from napari_gametes.oocyte.simulate.still import oocyte_image
from napari_gametes.oocyte.tables import tabulate
from napari_gametes.vision.pyramid import Pyramid

FIRST_SEED = 10_000  # no bundled weight has seen these


@dataclass
class Case:
    image: np.ndarray
    centre: np.ndarray
    radius: float
    bodies: np.ndarray
    source: str = "simulator"
    name: str = ""

    def holds(self, point: np.ndarray) -> bool:
        """Whether a point lies within 0.3 cell radii of a true polar body."""
        return bool((np.linalg.norm(self.bodies - point, axis=1) <= 0.3 * self.radius).any())

    @cached_property
    def ring(self) -> Ring | None:
        """Around the cell as the product finds it."""
        pyramid = Pyramid(self.image.astype(np.float32))
        rings = [Ring(pyramid, membrane) for membrane in find_membranes(pyramid, None)]
        return next(
            (ring for ring in rings if np.linalg.norm(ring.membrane.centre - self.centre) < 0.3 * self.radius), None
        )

    def is_right(self, model: PolarBodyModel, settings: OocyteSettings) -> bool:
        """A cell that is not found, or not judged, is wrong."""
        if not self.ring:
            return False
        (row,), _ = tabulate(examine([self.ring], settings, model), settings.min_score, None)
        if not len(self.bodies):
            return row["polar_body"] is False
        return self.holds(np.array([row["polar_body_y"], row["polar_body_x"]]))


def success(cases: list[Case], right: list[bool]) -> tuple[float, float, float]:
    """The share located among cells that show a polar body, the share rejected among the others, and their mean."""
    shows = np.array([len(case.bodies) > 0 for case in cases])
    located, rejected = np.mean(right, where=shows), np.mean(right, where=~shows)
    return located, rejected, (located + rejected) / 2


def simulated_porcine(count: int) -> list[Case]:
    """Half of them show a polar body."""
    cases = []
    for index, radius in enumerate(np.random.default_rng(0).uniform(50, 110, count)):
        still = oocyte_image(FIRST_SEED + index, polar_body=index % 2 == 0, radius=radius)
        cell = still.cells[0]
        cases.append(
            Case(
                still.image, cell.centre, cell.radius, np.reshape([body.centre for body in cell.polar_bodies], (-1, 2))
            )
        )
    return cases


def real_cells(folder: Path) -> list[Case]:
    """From `images/`, `truth.csv` (file, box, polar_body, polar_body_yx) and `sources.csv` (file, source)."""
    sources, cases = dict(pd.read_csv(folder / "sources.csv").to_numpy()), []
    for row in pd.read_csv(folder / "truth.csv").fillna("").query("polar_body != 'unsure'").itertuples():
        box = np.array([[row.top, row.left], [row.bottom, row.right]])
        bodies = np.array(row.polar_body_yx.replace(";", " ").split(), float).reshape(-1, 2)
        image = read_grey(folder / "images" / row.file)
        cases.append(
            Case(image, box.mean(0), np.ptp(box, axis=0).mean() / 2, bodies, sources[row.file], f"{row.file} {row.top}")
        )
    return cases
