"""Measure how many pixels a head needs to be scored: python benchmarks/resolution.py [FOLDER OF LARGE REAL FIELDS].

Fields are reduced step by step, as a weaker objective would show them. At each size the heads are compared with their
own reference, and their deviations with those at full size. The full-size outlines are used throughout, so this
measures the pattern alone, and is a best case. Without a folder, the fields are simulated boar sperm.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from scipy.stats import spearmanr

from napari_gametes import SpermSettings
from napari_gametes.sperm.classify.scoring import sample_reference
from napari_gametes.sperm.simulate.field import sperm_field
from napari_gametes.sperm.stills.extract import describe_drawn_heads, extract_heads
from napari_gametes.vision.camera import Camera
from napari_gametes.vision.colour import Channels
from napari_gametes.vision.pixels import luminance

LENGTHS = (32, 24, 20, 17, 14, 12, 10, 8, 6)  # pixels
FIELDS = 16
WORST_FRACTION = 0.15  # of the heads; about the fraction that is non-normal in the simulated fields


def reduced_patterns(grey: np.ndarray, outlines: np.ndarray, scale: float, rng: np.random.Generator) -> np.ndarray:
    """Return the heads' patterns in a reduced image, captured with the default simulated camera's blur and noise."""
    small = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    captured = Camera().capture(small / np.median(small), rng)
    return describe_drawn_heads(
        Channels.from_pixels(captured), (outlines + 0.5) * scale - 0.5, SpermSettings()
    ).patterns


def deviations(patterns: np.ndarray) -> np.ndarray:
    return sample_reference(patterns).deviations(patterns)


def measure(images: list[np.ndarray]) -> None:
    rng = np.random.default_rng(0)
    found = [extract_heads(image, SpermSettings()) for image in images]
    found = [heads[heads.status == "scored"] for heads in found]
    full_length = np.median(np.concatenate([heads.poses.lengths for heads in found]))
    full = deviations(np.concatenate([heads.patterns for heads in found]))
    worst = np.argsort(-full)[: round(WORST_FRACTION * len(full))]
    print(f"{len(full)} heads, {full_length:.0f} pixels long\nlength  rank correlation  worst heads still worst")
    for length in LENGTHS:
        scale = length / full_length
        pairs = zip(images, found, strict=True)
        patterns = [reduced_patterns(luminance(image), heads.outlines, scale, rng) for image, heads in pairs]
        reduced = deviations(np.concatenate(patterns))
        kept = np.isin(worst, np.argsort(-reduced)[: len(worst)]).mean()
        print(f"{length:6}  {spearmanr(full, reduced).statistic:16.2f}  {kept:23.0%}")


if __name__ == "__main__":
    if sys.argv[1:]:
        measure([np.asarray(Image.open(path)) for path in sorted(Path(sys.argv[1]).iterdir())])
    else:
        measure([sperm_field(seed, touching=0).image for seed in range(FIELDS)])
