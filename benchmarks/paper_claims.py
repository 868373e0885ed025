"""Test the claims of Chen, Sun and Zhao on their own classifier: HOG, PCA and SVM without the network."""

import argparse
import time
from pathlib import Path

import numpy as np
from cases import Case, real_cells, simulated_porcine, success
from threadpoolctl import threadpool_limits

from napari_gametes import OocyteSettings
from napari_gametes.oocyte.classify.base_library import base_library
from napari_gametes.oocyte.classify.model import PolarBodyModel
from napari_gametes.oocyte.classify.training import fit_model
from napari_gametes.oocyte.segment.polar_body import candidate_columns

VARIANTS = {
    "the paper's settings": {},
    "centre weight 1": {"hog_centre_weight": 1},
    **{f"PCA {size or 'none'}": {"pca_dimension": size} for size in (10, 20, 40, 0)},
    **{f"block {size}": {"hog_block": size} for size in (16, 32)},
    **{f"step {size}": {"hog_step": size} for size in (5, 8, 20)},
    "with the network (default)": {"use_network": True},
}


def search_figures(cases: list[Case], model: PolarBodyModel, settings: OocyteSettings) -> str:
    """The share of polar bodies that get a candidate, and the time to propose and classify a cell's candidates."""
    offered, seconds = [], []
    for case in [case for case in cases if case.ring]:
        start = time.perf_counter()
        columns = candidate_columns(case.ring, None, settings)[0]
        model.scores(case.ring.patches(columns))
        seconds.append(time.perf_counter() - start)
        if len(case.bodies):
            offered.append(any(map(case.holds, case.ring.points(columns, np.array(0.15)))))
    return f"{sum(offered)} of {len(offered)} | {1000 * np.median(seconds):.1f}"


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("oocytes", type=Path, help="the folder of real oocytes")
sets = simulated_porcine(300), real_cells(parser.parse_args().oocytes)
threadpool_limits(1)
models = {}
print(
    "| Classifier | Simulated patches, accuracy | Simulated porcine, success | Real cells, success |\n|---|---|---|---|"
)
for name, changes in VARIANTS.items():
    settings = OocyteSettings(**{"use_network": False, "search": "ring"} | changes)
    models[name], counts = fit_model([], base_library(), settings)
    figures = [success(cases, [case.is_right(models[name], settings) for case in cases])[2] for cases in sets]
    print(
        f"| {name} | {1 - counts.errors / len(base_library()):.3f} | {figures[0]:.3f} | {figures[1]:.2f} |", flush=True
    )
print(
    "\n| Search | Simulated porcine: offered | ms | success | Real cells: "
    "offered | ms | success |\n|---|---|---|---|---|---|---|"
)
for search in ("curvature", "ring"):
    settings, model = OocyteSettings(search=search), models["the paper's settings"]
    cells = [
        f"{search_figures(cases, model, settings)} | "
        f"{success(cases, [case.is_right(model, settings) for case in cases])[2]:.2f}"
        for cases in sets
    ]
    print(f"| `{search}` | {' | '.join(cells)} |")
