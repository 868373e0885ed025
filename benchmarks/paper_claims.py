"""Test the claims of Chen, Sun and Zhao on their own classifier, and the effect of their settings on each method."""

import argparse
import time
from pathlib import Path

import numpy as np
from cases import Case, real_cells, simulated_porcine, success
from threadpoolctl import threadpool_limits

from napari_gametes import OocyteSettings
from napari_gametes.oocyte import paper
from napari_gametes.oocyte.classify.base_library import base_library
from napari_gametes.oocyte.classify.model import PolarBodyModel, load_model
from napari_gametes.oocyte.classify.training import choose_model, fit_model
from napari_gametes.oocyte.segment.polar_body import candidate_columns

SIMULATED_CELLS = 300
BODY_HEIGHT = np.array(0.15)  # radii outside the membrane, where a body at a candidate would have its centre

CLASSIFIERS = {
    "the paper's settings": {},
    "centre weight 1": {"hog_centre_weight": 1},
    "PCA 10": {"pca_dimension": 10},
    "PCA 20": {"pca_dimension": 20},
    "PCA 40": {"pca_dimension": 40},
    "PCA none": {"pca_dimension": 0},
    "block 16": {"hog_block": 16},
    "block 32": {"hog_block": 32},
    "step 5": {"hog_step": 5},
    "step 8": {"hog_step": 8},
    "step 20": {"hog_step": 20},
    "with the network (default)": {"use_network": True},
}
CHANGES = {
    "cosine threshold -1": {"cosine_threshold": -1},
    "cosine threshold 0.9": {"cosine_threshold": 0.9},
    "PCA 10": {"pca_dimension": 10},
    "centre weight 1": {"hog_centre_weight": 1},
}


def print_row(*values: object) -> None:
    """Print a row of a Markdown table."""
    print("| " + " | ".join(map(str, values)) + " |", flush=True)


def print_header(*names: str) -> None:
    """Start a Markdown table."""
    print()
    print_row(*names)
    print("|---" * len(names) + "|")


def compare_classifiers(simulated: list[Case], real: list[Case]) -> None:
    """Change one setting of the classifier at a time, on the default base library, and search the whole ring."""
    print_header("Classifier", "Simulated patches, accuracy", "Simulated porcine, success", "Real cells, success")
    patches = base_library()
    for name, changes in CLASSIFIERS.items():
        settings = OocyteSettings(use_network=False, search="ring").replaced(**changes)
        model, evaluation = fit_model([], patches, settings)
        print_row(
            name,
            f"{1 - evaluation.errors / len(patches):.3f}",
            f"{success(simulated, model, settings).mean:.3f}",
            f"{success(real, model, settings).mean:.2f}",
        )


def compare_searches(simulated: list[Case], real: list[Case]) -> None:
    """Compare the cosine rule with a search of the whole ring, for the classifier without the network."""
    print_header("Search", "Simulated porcine: proposed", "ms", "success", "Real cells: proposed", "ms", "success")
    model, _ = fit_model([], base_library(), OocyteSettings(use_network=False))
    for search in ("curvature", "ring"):
        settings = OocyteSettings(search=search)
        print_row(f"`{search}`", *measure_search(simulated, model, settings), *measure_search(real, model, settings))


def measure_search(cases: list[Case], model: PolarBodyModel, settings: OocyteSettings) -> list[str]:
    """Return the number of polar bodies with a candidate, the search time per cell, and the success rate."""
    proposed = []
    seconds = []
    for case in cases:
        if case.ring is None:
            continue
        start = time.process_time()
        columns = candidate_columns(case.ring, paper.trace_silhouette(case.ring), None, settings)
        model.scores(case.ring.patches(columns))
        seconds.append(time.process_time() - start)
        if case.shows_body:
            proposed.append(any(case.is_on_body(point) for point in case.ring.points(columns, BODY_HEIGHT)))
    return [
        f"{sum(proposed)} of {len(proposed)}",
        f"{1000 * np.median(seconds):.1f}",
        f"{success(cases, model, settings).mean:.2f}",
    ]


def run_as_published(simulated: list[Case], real: list[Case]) -> None:
    """Run the paper's method from end to end, with one setting changed at a time."""
    print_header("As published", "Simulated porcine", "Real cells", "Real cells found and classified")
    for name, changes in ({"the paper's settings": {}} | CHANGES).items():
        settings = OocyteSettings(as_published=True, **changes)
        model = choose_model(settings, None)
        classified = sum(case.verdict(model, settings) is not None for case in real)
        print_row(
            name, success(simulated, model, settings), success(real, model, settings), f"{classified} of {len(real)}"
        )


def count_changed_verdicts(simulated: list[Case], real: list[Case]) -> None:
    """Count the default method's verdicts that each of the paper's settings changes, refitting the model if needed."""
    print_header("Default method with", "Simulated porcine, verdicts changed", "Real cells, verdicts changed")
    default = OocyteSettings()
    for name, changes in CHANGES.items():
        settings = default.replaced(**changes)
        model = load_model()
        if (settings.hog, settings.pca_dimension) != (default.hog, default.pca_dimension):
            model, _ = fit_model([], base_library(), settings)
        figures = []
        for cases in (simulated, real):
            changed = sum(case.verdict(model, settings) != case.verdict(load_model(), default) for case in cases)
            figures.append(f"{changed} of {len(cases)}")
        print_row(name, *figures)


def main() -> None:
    """Print the tables that the command line asks for."""
    tables = {
        "classifiers": compare_classifiers,
        "searches": compare_searches,
        "as-published": run_as_published,
        "default": count_changed_verdicts,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("oocytes", type=Path, help="the folder of real oocytes")
    parser.add_argument("--tables", nargs="+", choices=list(tables), default=list(tables))
    arguments = parser.parse_args()
    threadpool_limits(1)
    simulated = simulated_porcine(SIMULATED_CELLS)
    for name in arguments.tables:
        # Counting changed verdicts needs no ground truth, so that table uses every real cell.
        tables[name](simulated, real_cells(arguments.oocytes, with_unsure=name == "default"))


if __name__ == "__main__":
    main()
