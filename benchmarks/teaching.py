"""The gain from teaching on one marked field: python benchmarks/teaching.py IMAGES POINTS

The finder is taught on the first marked image and tested on others. Filters imitate optics that are new to it.
"""

import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import tifffile
from PIL import Image

from napari_gametes import FinderScore, evaluate_finder, teach_finder

TEST_FIELDS = 6  # evenly spaced


def smooth(image: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), 1)


OPTICS = {
    "original": lambda image: image,
    "relief": lambda image: 128 + np.gradient(smooth(image), axis=1),
    "edges": lambda image: np.hypot(*np.gradient(smooth(image))),
}


def measure(images: Path, points: pd.DataFrame, optics: str, scratch: Path) -> None:
    first, *others = points.file.unique()
    tested = others[:: max(1, len(others) // TEST_FIELDS)][:TEST_FIELDS]
    for part, names in (("teach", [first]), ("test", tested)):
        (scratch / part).mkdir()
        for name in names:
            image = np.asarray(Image.open(images / name).convert("L"), np.float32)
            tifffile.imwrite(scratch / part / f"{name}.tif", OPTICS[optics](image))
        marks = points[points.file.isin(names)]
        marks.assign(file=marks.file + ".tif")[["file", "y", "x"]].to_csv(scratch / f"{part}.csv", index=False)

    start = time.process_time()
    finder, teaching = teach_finder(scratch / "teach", scratch / "teach.csv")
    seconds = time.process_time() - start
    before, after = (
        sum(evaluate_finder(scratch / "test", scratch / "test.csv", each).values(), FinderScore())
        for each in (None, finder)
    )
    print(f"{optics:9} F1 {before.f1:.3f} -> {after.f1:.3f}  {seconds:.1f} s  kept: {teaching.is_kept}")


if __name__ == "__main__":
    for optics in OPTICS:
        with tempfile.TemporaryDirectory() as scratch:
            measure(Path(sys.argv[1]), pd.read_csv(sys.argv[2]), optics, Path(scratch))
