"""Measure whether ten reviewed cells improve the bundled classifier on other real cells."""

import argparse
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from cases import Case, real_cells, success_from
from threadpoolctl import threadpool_limits

from napari_gametes import OocyteSettings
from napari_gametes.core.parts import Part
from napari_gametes.oocyte.classify.base_library import base_library
from napari_gametes.oocyte.classify.library import Patch
from napari_gametes.oocyte.classify.model import PolarBodyModel, load_model
from napari_gametes.oocyte.classify.training import fit_model

SETTINGS = OocyteSettings()
CORRECTIONS = 10


@dataclass
class Results:
    """The accumulated test results of one kind of model."""

    cases: list[Case] = field(default_factory=list)
    is_correct: list[bool] = field(default_factory=list)
    log_losses: list[float] = field(default_factory=list)

    def add(self, model: PolarBodyModel, cases: list[Case]) -> None:
        """Test a model on some cells, and on the patches that a review of them would give."""
        self.cases += cases
        self.is_correct += [case.is_right(model, SETTINGS) for case in cases]
        scores = model.scores(np.array([reviewed_patch(case).pixels for case in cases]))
        true_class_probability = np.where([case.shows_body for case in cases], scores, 1 - scores)
        self.log_losses.extend(-np.log(true_class_probability))

    def __str__(self) -> str:
        """Return the success rate and the mean log loss."""
        return f"success {success_from(self.cases, self.is_correct).mean:.3f}, log loss {np.mean(self.log_losses):.3f}"


def best_candidate(case: Case) -> Part:
    """Return the bundled model's best candidate, accepted or not."""
    return case.candidates(load_model(), SETTINGS)[0]


def certainty(case: Case) -> float:
    """Return the distance of a cell's score from the threshold. The gallery shows the least certain cells first."""
    return abs(best_candidate(case).score - SETTINGS.min_score)


def reviewed_patch(case: Case) -> Patch:
    """Return the patch that a review would give: the confirmed polar body, or else the rejected best candidate."""
    point = case.bodies[0] if case.shows_body else best_candidate(case).points.mean(axis=0)
    column, _ = case.ring(SETTINGS).position_of(point)
    (pixels,) = case.ring(SETTINGS).patches(np.array([column], float))
    return Patch(pixels, positive=case.shows_body, source=case.name)


def compare(cases: list[Case], groups: list[str], repeats: int, rng: np.random.Generator) -> tuple[Results, Results]:
    """Train on one half of the groups and test on the other, both ways round. Return the results before and after."""
    before = Results()
    after = Results()
    for _ in range(repeats):
        shuffled = rng.permutation(sorted(set(groups)))
        for half in (shuffled[::2], shuffled[1::2]):
            in_half = [case for case, group in zip(cases, groups, strict=True) if group in half]
            others = [case for case, group in zip(cases, groups, strict=True) if group not in half]
            reviewed = sorted(in_half, key=certainty)[:CORRECTIONS]
            trained, _ = fit_model([reviewed_patch(case) for case in reviewed], base_library(), SETTINGS)
            before.add(load_model(), others)
            after.add(trained, others)
    return before, after


def main() -> None:
    """Print the results before and after, for both ways to split the cells."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("oocytes", type=Path, help="the folder of real oocytes")
    parser.add_argument("--repeats", type=int, default=10)
    arguments = parser.parse_args()
    threadpool_limits(1)
    cases = [case for case in real_cells(arguments.oocytes) if case.verdict(load_model(), SETTINGS) is not None]
    splits = {"laboratory": [case.source for case in cases], "cell": [case.name for case in cases]}
    rng = np.random.default_rng(0)
    for split, groups in splits.items():
        before, after = compare(cases, groups, arguments.repeats, rng)
        print(f"split by {split}, before: {before}")
        print(f"split by {split}, after: {after}", flush=True)


if __name__ == "__main__":
    main()
