"""Measure how often a sample's own reference calls simulated boar heads atypical, in fields with tails and dirt."""

import numpy as np

from napari_gametes import SpermSettings
from napari_gametes.core.cells import SCORED
from napari_gametes.core.picture import to_grey
from napari_gametes.sperm.classify.scoring import choose_scorer
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.paper import is_normal
from napari_gametes.sperm.simulate.field import sperm_field
from napari_gametes.sperm.stills.extract import extract_heads
from napari_gametes.vision.arrays import Booleans

SEEDS = range(10_000, 10_080)
SAMPLE_SIZES = (20, 50, 200, 1000)
DRAWS = 200


def scored_heads() -> tuple[Heads, Heads]:
    """Return the scored heads that are truly normal, and the others."""
    normal, other = [], []
    for seed in SEEDS:
        field = sperm_field(seed, (900, 1200), heads=40, non_normal=0.2)
        heads = extract_heads(to_grey(field.image), SpermSettings())
        for head in field.heads:
            row = heads.row_at(*head.centre)
            if row is not None and heads.status[row] == SCORED:
                pool = normal if head.kind == "normal" else other
                pool.append(heads[np.array([row])])
    return Heads.joined(normal), Heads.joined(other)


def are_atypical(heads: Heads, sample: Heads) -> Booleans:
    """Test which heads differ from the reference that a sample gives itself."""
    scorer = choose_scorer(sample, None, SpermSettings(), False)
    return ~is_normal(scorer.score(heads, None).deviations)


def main() -> None:
    """For each sample size, print the false positive rate in a normal sample and the recall in a mixed one."""
    normal_pool, other_pool = scored_heads()
    rng = np.random.default_rng(0)
    for size in SAMPLE_SIZES:
        false_alarms = []
        caught = []
        for _ in range(DRAWS):
            normal = normal_pool[rng.permutation(len(normal_pool))[:size]]
            other = other_pool[rng.permutation(len(other_pool))[: size // 10]]
            mixed = Heads.joined([other, normal[np.arange(len(other), size)]])
            false_alarms.append(are_atypical(normal, normal))
            caught.append(are_atypical(other, mixed))
        print(
            f"{size} heads: {np.mean(false_alarms):.1%} of normal heads atypical; "
            f"{np.mean(caught):.1%} of a non-normal tenth"
        )


if __name__ == "__main__":
    main()
