"""Measure head detection in simulated fields under each kind of optics, and the calibration of its probabilities.

python benchmarks/simulated_heads.py. No network was trained on these seeds, or on dark field at all.
"""

import sys
from itertools import pairwise
from pathlib import Path
from typing import get_args

import numpy as np
from scipy.optimize import linear_sum_assignment

from napari_gametes import analyze_sperm

sys.path.append(str(Path(__file__).parents[1] / "training"))
from simulate.sperm_optics import Optics
from simulate.sperm_varied import varied_sperm_field

FIELDS = 40  # of each kind
SIDE = 16  # head lengths
MAX_DISTANCE = 0.5  # head lengths
BORDER = 0.6  # head lengths; a head that is centred nearer to the border is ignored
BINS = (0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 1.0)


def evaluate_field(seed: int, optics: Optics) -> tuple[np.ndarray, np.ndarray, int]:
    """Return each listed object's probability, whether it is a head, and the number of true heads."""
    field = varied_sperm_field(seed, optics, SIDE)
    length = field.look.head_length
    table = analyze_sperm(field.image).table.sort_values("head_probability", ascending=False)
    found = table[["y", "x"]].to_numpy(float)
    true = np.reshape([head.centre for head in field.heads], (-1, 2))

    def is_inner(centres: np.ndarray) -> np.ndarray:
        return (np.minimum(centres, len(field.image) - centres) > BORDER * length).all(axis=1)

    distances = np.linalg.norm(found[:, None] - true, axis=2) / length
    costs = np.where(distances < MAX_DISTANCE, distances - table.head_probability.to_numpy()[:, None], 1e6)
    objects, heads = linear_sum_assignment(costs)
    is_match = costs[objects, heads] < 1e6
    is_head = np.isin(np.arange(len(found)), objects[is_match])
    is_counted = is_inner(found)
    is_counted[objects[is_match]] = is_inner(true)[heads[is_match]]
    return table.head_probability.to_numpy()[is_counted], is_head[is_counted], int(is_inner(true).sum())


def main() -> None:
    everything = []
    print("optics          heads  precision  recall    F1")
    for number, optics in enumerate(get_args(Optics)):
        fields = [evaluate_field(number * FIELDS + seed, optics) for seed in range(FIELDS)]
        probabilities = np.concatenate([values for values, _, _ in fields])
        is_head = np.concatenate([values for _, values, _ in fields])
        heads = sum(count for _, _, count in fields)
        found = np.count_nonzero(probabilities > 0.5)
        hits = np.count_nonzero(is_head[probabilities > 0.5])
        print(f"{optics:14} {heads:6} {hits / found:10.2f} {hits / heads:7.2f} {2 * hits / (found + heads):5.2f}")
        everything.append((probabilities, is_head))

    probabilities, is_head = (np.concatenate(each) for each in zip(*everything, strict=True))
    print("\nprobability  objects  mean  fraction that are heads")
    for low, high in pairwise(BINS):
        chosen = (probabilities > low) & (probabilities <= high)
        figures = f"{chosen.sum():7} {probabilities[chosen].mean():5.2f} {is_head[chosen].mean():5.2f}"
        print(f"{low:.2f} to {high:.2f} {figures}")


if __name__ == "__main__":
    main()
