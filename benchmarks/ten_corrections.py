"""Whether ten reviewed cells improve the bundled classifier on real cells from other sources."""

import argparse
from pathlib import Path

import numpy as np
from cases import Case, real_cells, success
from threadpoolctl import threadpool_limits

from napari_gametes import OocyteSettings
from napari_gametes.oocyte.classify.base_library import base_library
from napari_gametes.oocyte.classify.library import Patch
from napari_gametes.oocyte.classify.model import PolarBodyModel, load_model
from napari_gametes.oocyte.classify.training import fit_model
from napari_gametes.oocyte.extract import examine

SETTINGS = OocyteSettings()


def reviewed_patch(case: Case) -> Patch:
    """What a reviewer would leave: the polar body confirmed, or else the best candidate rejected."""
    point = (
        case.bodies[0] if len(case.bodies) else examine([case.ring], SETTINGS, load_model()).body_outlines[0, 0].mean(0)
    )
    return Patch(
        case.ring.patches(np.array([float(case.ring.position_of(point)[0])]))[0], len(case.bodies) > 0, case.name
    )


def log_loss(model: PolarBodyModel, patches: list[Patch]) -> list[float]:
    scores = model.scores(np.array([patch.pixels for patch in patches]))
    return [-np.log(score if patch.positive else 1 - score) for patch, score in zip(patches, scores, strict=True)]


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("oocytes", type=Path, help="the folder of real oocytes")
parser.add_argument("--repeats", type=int, default=10)
arguments = parser.parse_args()
threadpool_limits(1)
cases = [case for case in real_cells(arguments.oocytes) if case.ring]
patches = {case.name: reviewed_patch(case) for case in cases}
# The gallery shows the most doubtful cells first.
doubt = {case.name: -abs(examine([case.ring], SETTINGS, load_model()).body_scores[0, 0] - 0.5) for case in cases}
rng = np.random.default_rng(0)
for split in ("source", "name"):
    tested, right, losses = [], {"before": [], "after": []}, {"before": [], "after": []}
    for _ in range(arguments.repeats):
        groups = rng.permutation(sorted({getattr(case, split) for case in cases}))
        for half in (groups[::2], groups[1::2]):
            taught = sorted(
                (case for case in cases if getattr(case, split) in half), key=lambda case: -doubt[case.name]
            )[:10]
            others = [case for case in cases if getattr(case, split) not in half]
            trained, _ = fit_model([patches[case.name] for case in taught], base_library(), SETTINGS)
            tested += others
            for when, model in (("before", load_model()), ("after", trained)):
                right[when] += [case.is_right(model, SETTINGS) for case in others]
                losses[when] += log_loss(model, [patches[case.name] for case in others])
    for when in right:
        print(
            f"split by {'cell' if split == 'name' else 'laboratory'}, {when}: "
            f"success {success(tested, right[when])[2]:.3f}, log loss {np.mean(losses[when]):.3f}"
        )
