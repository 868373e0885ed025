"""Turn a public set's boxes into a points table: python benchmarks/points_from_boxes.py FOLDER CLASS > points.csv

Each image in the folder has a file of the same stem beside it: YOLO's .txt, or Pascal VOC's .xml.
CLASS is the class of a head in those files, such as 0 or S.
"""

import csv
import sys
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from PIL import Image

from napari_gametes.io.discovery import image_files


def yolo_centres(path: Path, kind: str, image: Path) -> Iterator[tuple[float, float]]:
    """Yield (y, x) centres. Each line has a class, and the box's x, y, width and height as fractions of the image."""
    width, height = Image.open(image).size
    for words in map(str.split, path.read_text().splitlines()):
        if words and words[0] == kind:
            yield float(words[2]) * height - 0.5, float(words[1]) * width - 0.5


def voc_centres(path: Path, kind: str) -> Iterator[tuple[float, float]]:
    """Yield (y, x) centres. Each object has a name and a box, in pixels from 1."""
    for each in ElementTree.parse(path).iter("object"):
        if each.findtext("name") == kind:
            box = {side.tag: float(side.text) for side in each.find("bndbox")}
            yield (box["ymin"] + box["ymax"]) / 2 - 1, (box["xmin"] + box["xmax"]) / 2 - 1


if __name__ == "__main__":
    folder, kind = Path(sys.argv[1]), sys.argv[2]
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["file", "y", "x"])
    for image in image_files(folder):
        centres = []
        if image.with_suffix(".txt").exists():
            centres = list(yolo_centres(image.with_suffix(".txt"), kind, image))
        elif image.with_suffix(".xml").exists():
            centres = list(voc_centres(image.with_suffix(".xml"), kind))
        table.writerows([image.relative_to(folder).as_posix(), f"{y:.1f}", f"{x:.1f}"] for y, x in centres)
