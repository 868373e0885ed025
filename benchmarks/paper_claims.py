"""Repeat the tables of Chen, Sun and Zhao on real oocytes, and measure what training on whole images gains."""

import argparse
import time
from pathlib import Path

import numpy as np
from cases import Case, real_cells, simulated_porcine, success, success_from
from threadpoolctl import threadpool_limits

from napari_gametes import OocyteSettings
from napari_gametes.core.progress import no_progress
from napari_gametes.oocyte import paper
from napari_gametes.oocyte.classify.image_training import MarkedCell, MarkedCells, cross_validate, train_on_cells
from napari_gametes.oocyte.classify.training import choose_model
from napari_gametes.vision.arrays import Floats

PUBLISHED = OocyteSettings(as_published=True)
SIMULATED_CELLS = 300
BODY_HEIGHT = np.array(0.15)  # radii outside the membrane, where a body at a candidate would have its centre
BOOTSTRAPS = 10_000
OUTER_FOLDS = 3

CLASSIFIERS = {
    "The paper's settings": {},
    # The paper keeps the number of values the same in table 1, and its 93% is that of four cells a block in table 2.
    "Table 1: block 32, with 4 cells": {"hog_block": 32, "hog_cell": 16, "hog_step": 8},
    "Tables 1 and 2: block 24, with 4 cells": {"hog_cell": 12},
    "Table 1: block 16, with 4 cells": {"hog_block": 16, "hog_step": 12},
    "Table 3: step 20": {"hog_step": 20},
    "Table 3: step 8": {"hog_step": 8},
    "Table 4: 10 components": {"pca_dimension": 10},
    "Table 4: 20 components": {"pca_dimension": 20},
    "Table 4: 40 components": {"pca_dimension": 40},
    "Table 4: no PCA": {"pca_dimension": 0},
    "Centre weight 1": {"hog_centre_weight": 1},
}


def print_row(*values: object) -> None:
    """Print a row of a Markdown table."""
    print("| " + " | ".join(map(str, values)) + " |", flush=True)


def print_header(*names: str) -> None:
    """Start a Markdown table."""
    print()
    print_row(*names)
    print("|---" * len(names) + "|")


def marked(cases: list[Case], settings: OocyteSettings) -> MarkedCells:
    """Return those of the cells that the settings find, with their true polar bodies as marks."""
    rings = [case.ring(settings) for case in cases]
    return MarkedCells(
        [MarkedCell.cropped(ring, case.bodies, case.file) for case, ring in zip(cases, rings, strict=True) if ring]
    )


def with_interval(values: Floats, cases: list[Case], sign: str = "") -> str:
    """Format the balanced mean of (cells,) values, with its 95% interval by a bootstrap within each class of cell."""
    rng = np.random.default_rng(0)
    shows_body = np.array([case.shows_body for case in cases])
    classes = [values[shows_body], values[~shows_body]]
    means = np.mean([rng.choice(each, (BOOTSTRAPS, len(each))).mean(axis=1) for each in classes], axis=0)
    low, high = np.percentile(means, [2.5, 97.5])
    return f"{np.mean([each.mean() for each in classes]):{sign}.2f} ({low:{sign}.2f} to {high:{sign}.2f})"


def compare_classifiers(cases: list[Case], repeats: int) -> None:
    """Change one setting at a time, and cross-validate the training from whole images on the same folds."""
    print_header("Classifier", "Success", "Difference from the paper's settings")
    cases = [case for case in cases if case.ring(PUBLISHED)]
    cells = marked(cases, PUBLISHED).cells
    shows_body = np.array([case.shows_body for case in cases])
    reference = None
    for name, changes in CLASSIFIERS.items():
        settings = PUBLISHED.replaced(**changes).effective()
        right = np.zeros(len(cases))
        for seed in range(repeats):
            _, is_found = cross_validate(MarkedCells(cells), choose_model(PUBLISHED, None), settings, no_progress, seed)
            right += (np.array(is_found) == shows_body) / repeats
        difference = "" if reference is None else with_interval(right - reference, cases, "+")
        reference = right if reference is None else reference
        print_row(name, with_interval(right, cases), difference)


def compare_searches(real: list[Case], repeats: int) -> None:
    """Compare the cosine rule, the search of all places, and the one after the other, with the bundled classifier."""
    print_header("Cells", "Search", "Polar bodies that the cosine rule offers", "Time for one cell", "Success")
    model = choose_model(PUBLISHED, None)
    for name, cases in (("Real", real), ("Simulated porcine", simulated_porcine(SIMULATED_CELLS))):
        found = [case for case in cases if case.ring(PUBLISHED)]
        offered = [is_offered(case) for case in found if case.shows_body]
        for search in ("curvature", "ring", "auto"):
            settings = PUBLISHED.replaced(search=search)
            start = time.process_time()
            for case in found * repeats:
                paper.find_polar_bodies(case.ring(PUBLISHED), model.classifier, settings)
            duration = f"{1000 * (time.process_time() - start) / len(found) / repeats:.1f} ms"
            count = f"{sum(offered)} of {len(offered)}" if search == "curvature" else ""
            print_row(name, f"`{search}`", count, duration, f"{success(cases, model, settings).mean:.2f}")


def is_offered(case: Case) -> bool:
    """Return whether a candidate of the cosine rule lies at the cell's polar body."""
    ring = case.ring(PUBLISHED)
    silhouette = paper.trace_silhouette(ring)
    columns = paper.find_bumps_at_sharp_turns(ring, silhouette, PUBLISHED.neighbour_interval, paper.COSINE_THRESHOLD)
    return any(case.is_on_body(point) for point in ring.points(columns, BODY_HEIGHT))


def compare_training(cases: list[Case], repeats: int) -> None:
    """Train on two thirds of the images as a user would, and compare with the bundled classifier on the rest."""
    print_header("Method", "Bundled", "Trained", "Difference", "Trainings that kept the bundled classifier")
    files = sorted({case.file for case in cases})
    for name, settings in (("As published", PUBLISHED), ("Default", OocyteSettings())):
        before = np.array([case.is_right(choose_model(settings, None), settings) for case in cases], float)
        after = np.zeros(len(cases))
        kept = 0
        for seed in range(repeats):
            shuffled = np.random.default_rng(seed).permutation(files)
            for held_out in np.array_split(shuffled, OUTER_FOLDS):
                model, _ = train_on_cells(
                    marked([case for case in cases if case.file not in held_out], settings), settings
                )
                kept += model.is_bundled
                after += [case.file in held_out and case.is_right(model, settings) for case in cases]
        after /= repeats
        figures = [f"{success_from(cases, right).mean:.2f}" for right in (before, after)]
        print_row(name, *figures, with_interval(after - before, cases, "+"), f"{kept} of {repeats * OUTER_FOLDS}")


def main() -> None:
    """Print the tables that the command line asks for."""
    tables = {"classifiers": compare_classifiers, "searches": compare_searches, "training": compare_training}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("oocytes", type=Path, help="the folder of real oocytes")
    parser.add_argument("--tables", nargs="+", choices=list(tables), default=list(tables))
    parser.add_argument("--repeats", type=int, default=3, help="different ways to split the cells into folds")
    arguments = parser.parse_args()
    threadpool_limits(1)
    cases = real_cells(arguments.oocytes)
    for name in arguments.tables:
        tables[name](cases, arguments.repeats)


if __name__ == "__main__":
    main()
