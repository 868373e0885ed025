"""How many pixels a head needs to be judged: python benchmarks/resolution.py [FOLDER OF LARGE REAL FIELDS].

Fields are reduced step by step, as a weaker objective would show them. At each size the heads are compared with their
own reference, and their deviations with those at full size. The outlines are the full-size ones throughout, so this
measures the pattern alone, and is a best case. Without a folder, the fields are simulated boar sperm.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from scipy.stats import spearmanr

from napari_gametes import SpermSettings
from napari_gametes.sperm.classify.reference import sample_reference
from napari_gametes.sperm.extract import drawn_heads, extract_heads
from napari_gametes.sperm.simulate.field import sperm_field
from napari_gametes.vision.camera import Camera
from napari_gametes.vision.colour import Channels
from napari_gametes.vision.pixels import luminance

LENGTHS = (32, 24, 20, 17, 14, 12, 10, 8, 6)  # pixels
FIELDS = 16
WORST_SHARE = 0.15  # of the heads; about the share that is non-normal in the simulated fields


def reduced_patterns(grey: np.ndarray, outlines: np.ndarray, scale: float, rng: np.random.Generator) -> np.ndarray:
    """Give the heads' patterns in a smaller picture, taken with the default simulated camera's blur and noise."""
    small = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    taken = Camera().capture(small / np.median(small), rng)
    return drawn_heads(Channels.from_pixels(taken), (outlines + 0.5) * scale - 0.5, SpermSettings()).patterns


def deviations(patterns: np.ndarray) -> np.ndarray:
    return sample_reference(patterns).deviations(patterns)


def measure(pictures: list[np.ndarray]) -> None:
    rng = np.random.default_rng(0)
    found = [extract_heads(picture, SpermSettings()) for picture in pictures]
    found = [heads[heads.status == "scored"] for heads in found]
    full_length = np.median(np.concatenate([heads.poses.lengths for heads in found]))
    full = deviations(np.concatenate([heads.patterns for heads in found]))
    worst = np.argsort(-full)[: round(WORST_SHARE * len(full))]
    print(f"{len(full)} heads, {full_length:.0f} pixels long\nlength  rank correlation  worst heads still worst")
    for length in LENGTHS:
        scale = length / full_length
        pairs = zip(pictures, found, strict=True)
        patterns = [reduced_patterns(luminance(picture), heads.outlines, scale, rng) for picture, heads in pairs]
        now = deviations(np.concatenate(patterns))
        kept = np.isin(worst, np.argsort(-now)[: len(worst)]).mean()
        print(f"{length:6}  {spearmanr(full, now).statistic:16.2f}  {kept:23.0%}")


if __name__ == "__main__":
    if sys.argv[1:]:
        measure([np.asarray(Image.open(path)) for path in sorted(Path(sys.argv[1]).iterdir())])
    else:
        measure([sperm_field(seed, touching=0).image for seed in range(FIELDS)])
