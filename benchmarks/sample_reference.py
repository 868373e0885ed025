"""How often a sample's own reference calls simulated boar heads atypical, with tails, dirt and neighbours in view."""

import numpy as np

from napari_gametes import analyze_sperm
from napari_gametes.sperm.classify.reference import sample_reference
from napari_gametes.sperm.simulate.field import sperm_field

pool: dict[bool, list[np.ndarray]] = {True: [], False: []}
for seed in range(10_000, 10_080):
    field = sperm_field(seed, (900, 1200), heads=40, non_normal=0.2)
    heads = analyze_sperm(field.image).field.heads
    for head in field.heads:
        if (row := heads.row_at(*head.centre)) is not None and heads.status[row] == "scored":
            pool[head.kind == "normal"].append(heads.patterns[row])
rng = np.random.default_rng(0)
for size in (20, 50, 200, 1000):
    alone, caught = [], []
    for _ in range(200):
        normal, odd = rng.permutation(pool[True])[:size], rng.permutation(pool[False])[: size // 10]
        alone.append(sample_reference(normal).deviations(normal) >= 4.25)
        caught.append(sample_reference(np.concatenate([odd, normal[len(odd) :]])).deviations(odd) >= 4.25)
    print(f"{size} heads: {np.mean(alone):.1%} of normal heads atypical; {np.mean(caught):.1%} of a non-normal tenth")
