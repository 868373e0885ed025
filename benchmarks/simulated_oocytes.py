"""Success on simulated porcine stills that no bundled weight has seen. Half of them show a polar body."""

import argparse

import numpy as np

from napari_gametes import OocyteSettings, analyze_oocytes
from napari_gametes.simulate.oocyte import OocyteImage, oocyte_image

FIRST_SEED = 10_000


def porcine_stills(count: int) -> list[OocyteImage]:
    radii = np.random.default_rng(0).uniform(50, 110, count)
    return [
        oocyte_image(FIRST_SEED + index, polar_body=index % 2 == 0, radius=radius) for index, radius in enumerate(radii)
    ]


def is_right(row: dict | None, bodies: list[np.ndarray], radius: float) -> bool:
    """A polar body must be placed within 0.3 cell radii. A cell that was not found or not judged is wrong."""
    if row is None or row["polar_body"] is not bool(bodies):
        return False
    return not bodies or any(
        np.hypot(*(body - (row["polar_body_y"], row["polar_body_x"]))) <= 0.3 * radius for body in bodies
    )


def row_at(rows: list[dict], centre: np.ndarray, radius: float) -> dict | None:
    return next((row for row in rows if np.hypot(*(centre - (row["y"], row["x"]))) < 0.3 * radius), None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=1000)
    stills = porcine_stills(parser.parse_args().images)
    for search in ("curvature", "auto"):
        right: dict[bool, list[bool]] = {True: [], False: []}
        for still in stills:
            cell, rows = still.cells[0], analyze_oocytes(still.image, settings=OocyteSettings(search=search)).rows[0]
            bodies = [body.centre for body in cell.polar_bodies]
            right[bool(bodies)].append(is_right(row_at(rows, cell.centre, cell.radius), bodies, cell.radius))
        located, rejected = np.mean(right[True]), np.mean(right[False])
        print(f"{search}: located {located:.3f}, rejected {rejected:.3f}, success {(located + rejected) / 2:.3f}")


if __name__ == "__main__":
    main()
