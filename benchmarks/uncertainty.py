"""Check that `unreliable` is set when detection fails: python benchmarks/uncertainty.py SET...

Each set is a folder with `images/` and `boxes.csv` (file, y, x, height, width). It is analysed as it is, and then with
increasing degradation.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from PIL import Image
from scipy.optimize import linear_sum_assignment

from napari_gametes import analyze_sample

FIELDS = 4  # of each set


def blurred(lengths: float) -> Callable[[np.ndarray, float], np.ndarray]:
    return lambda image, head_length: cv2.GaussianBlur(image, (0, 0), lengths * head_length)


def noisy(strength: float) -> Callable[[np.ndarray, float], np.ndarray]:
    """Add noise in proportion to the image's detail, and to the head length, over which noise averages out."""

    def degrade(image: np.ndarray, head_length: float) -> np.ndarray:
        detail = (image - cv2.GaussianBlur(image, (0, 0), head_length)).std()
        noise = np.random.default_rng(0).normal(0, strength * detail * head_length / 10, image.shape[:2])
        return image + noise[..., None]

    return degrade


def coarse(pixels: float) -> Callable[[np.ndarray, float], np.ndarray]:
    """Reduce the image until a head is `pixels` long, and enlarge it again."""

    def degrade(image: np.ndarray, head_length: float) -> np.ndarray:
        small = cv2.resize(image, None, fx=pixels / head_length, fy=pixels / head_length, interpolation=cv2.INTER_AREA)
        return cv2.resize(small, image.shape[1::-1], interpolation=cv2.INTER_LINEAR)

    return degrade


DEGRADATIONS = {
    "as it is": lambda image, head_length: image,
    "blur 0.15": blurred(0.15),
    "blur 0.3": blurred(0.3),
    "noise 1": noisy(1),
    "noise 3": noisy(3),
    "3 pixels": coarse(3),
}


def count_hits(found: pd.DataFrame, boxes: pd.DataFrame) -> int:
    """Count the heads whose centres lie in a box, one to one."""
    offsets = np.abs(found[["y", "x"]].to_numpy(float)[:, None] - boxes[["y", "x"]].to_numpy())
    is_inside = (offsets <= boxes[["height", "width"]].to_numpy() / 2).all(axis=2)
    return int(is_inside[linear_sum_assignment(is_inside, maximize=True)].sum())


def measure(folder: Path) -> None:
    files = list(pd.read_csv(folder / "boxes.csv").groupby("file"))
    files = files[:: max(1, len(files) // FIELDS)][:FIELDS]
    images = [np.asarray(Image.open(folder / "images" / name).convert("RGB"), np.float32) for name, _ in files]
    head_length = float(pd.concat(boxes for _, boxes in files)[["height", "width"]].median(axis=None))
    for name, degrade in DEGRADATIONS.items():
        sample = analyze_sample(degrade(image, head_length) for image in images)
        found = sample.table[sample.table.status != "debris"]
        hits = sum(count_hits(found[found.frame == frame], boxes) for frame, (_, boxes) in enumerate(files))
        recall = hits / sum(len(boxes) for _, boxes in files)
        flag = "unreliable" if sample.summary["unreliable"] else ""
        precision = hits / max(len(found), 1)
        figures = f"recall {recall:.2f}  precision {precision:.2f}  uncertainty {sample.summary['doubt']:.2f}"
        print(f"{folder.name:20} {name:10} {figures}  {flag}", flush=True)


if __name__ == "__main__":
    for path in sys.argv[1:]:
        measure(Path(path))
