"""Measure how small a cell can be, by reducing real ones until they or their polar bodies are no longer found."""

import argparse
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from cases import Case, real_cells, success

from napari_gametes import OocyteSettings
from napari_gametes.oocyte.classify.model import load_model
from napari_gametes.oocyte.stills import extract

DIAMETERS = (25, 32, 40, 48, 56, 64, 100)  # pixels
NOISE = 1.5  # grey levels, since reducing an image averages its own noise away


def reduced(case: Case, diameter: float) -> Case:
    """Reduce an image until its cell is `diameter` pixels across."""
    factor = diameter / (2 * case.radius)
    image = cv2.resize(case.image, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
    image += np.random.default_rng(0).normal(0, NOISE, image.shape)
    centre, bodies = ((points + 0.5) * factor - 0.5 for points in (case.centre, case.bodies))
    return replace(case, image=image, centre=centre, radius=diameter / 2, bodies=bodies)


def main() -> None:
    """Print, for each size, the fraction of the cells that is found, and the success among those."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("oocytes", type=Path, help="the folder of real oocytes")
    cases = [case for case in real_cells(parser.parse_args().oocytes) if 2 * case.radius >= max(DIAMETERS)]
    extract.MIN_SCORED_DIAMETER = 0  # the limit that is being measured
    for diameter in DIAMETERS:
        found = [small for small in (reduced(case, diameter) for case in cases) if small.ring(OocyteSettings())]
        print(f"{diameter} px: found {len(found)} of {len(cases)}; {success(found, load_model(), OocyteSettings())}")


if __name__ == "__main__":
    main()
