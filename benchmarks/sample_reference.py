"""Measure how often a sample's own reference calls simulated boar heads atypical, in fields with tails and dirt."""

import numpy as np

from napari_gametes import SpermSettings
from napari_gametes.core.cells import SCORED
from napari_gametes.core.picture import to_grey
from napari_gametes.sperm.classify.scoring import sample_reference
from napari_gametes.sperm.paper import is_normal
from napari_gametes.sperm.simulate.field import sperm_field
from napari_gametes.sperm.stills.extract import extract_heads
from napari_gametes.vision.arrays import Floats

SEEDS = range(10_000, 10_080)
SAMPLE_SIZES = (20, 50, 200, 1000)
DRAWS = 200


def scored_patterns() -> tuple[Floats, Floats]:
    """Return the (heads, PIXELS) patterns of the scored heads that are truly normal, and those of the others."""
    normal = []
    other = []
    for seed in SEEDS:
        field = sperm_field(seed, (900, 1200), heads=40, non_normal=0.2)
        heads = extract_heads(to_grey(field.image), SpermSettings())
        for head in field.heads:
            row = heads.row_at(*head.centre)
            if row is not None and heads.status[row] == SCORED:
                pool = normal if head.kind == "normal" else other
                pool.append(heads.patterns[row])
    return np.array(normal), np.array(other)


def main() -> None:
    """For each sample size, print the false positive rate in a normal sample and the recall in a mixed one."""
    normal_pool, other_pool = scored_patterns()
    rng = np.random.default_rng(0)
    for size in SAMPLE_SIZES:
        false_alarms = []
        caught = []
        for _ in range(DRAWS):
            normal = rng.permutation(normal_pool)[:size]
            other = rng.permutation(other_pool)[: size // 10]
            mixed = np.concatenate([other, normal[len(other) :]])
            false_alarms.append(~is_normal(sample_reference(normal).deviations(normal)))
            caught.append(~is_normal(sample_reference(mixed).deviations(other)))
        print(
            f"{size} heads: {np.mean(false_alarms):.1%} of normal heads atypical; "
            f"{np.mean(caught):.1%} of a non-normal tenth"
        )


if __name__ == "__main__":
    main()
