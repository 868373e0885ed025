"""Scripted napari batch: analyse every image below a folder, and save a screenshot of each with its verdicts.

python examples/qc_screenshots.py sperm|oocyte IMAGES OUT
"""

import argparse
from pathlib import Path

import napari
import pandas as pd

from napari_gametes import analyze_oocytes, analyze_sperm, open_frames, to_layers

ANALYSES = {"sperm": analyze_sperm, "oocyte": analyze_oocytes}
SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")


def verdict(cell: pd.Series) -> str:
    """Describe a row of heads.csv or oocytes.csv."""
    if cell["status"] != "scored":
        return f"{cell['label']} {cell['status']}"
    if "polar_body" in cell:
        return f"{cell['label']} {'polar body' if cell['polar_body'] else 'none seen'} {cell['score']:.2f}"
    if pd.isna(cell["deviation"]):
        return f"{cell['label']} no verdict"
    return f"{cell['label']} {'' if pd.isna(cell['class']) else cell['class']} {cell['deviation']:.1f}"


def save_screenshots(viewer: napari.Viewer, gamete: str, images: Path, out: Path) -> None:
    for path in sorted(images.rglob("*")):
        if path.suffix.lower() not in SUFFIXES or path.name.startswith(".") or path.name.endswith(".qc.png"):
            continue
        with open_frames(path) as frames:
            image = frames.read(0)
        result = ANALYSES[gamete](image)
        viewer.layers.clear()
        viewer.add_image(image, name=path.name)
        for data, options, kind in to_layers(result):
            layer = getattr(viewer, f"add_{kind}")(data, **options)
            if kind == "labels":
                layer.contour = 1
        cells = result.table[result.table["status"] != "debris"]
        if len(cells):
            text = {"string": [verdict(cell) for _, cell in cells.iterrows()], "color": "red", "size": 9}
            radii = cells["length_px" if gamete == "sperm" else "diameter_px"].fillna(0) / 2
            below = cells.assign(y=cells["y"] + radii)[["y", "x"]].to_numpy(float)
            viewer.add_points(below, name="verdicts", size=0, text=text | {"anchor": "lower_left"})
        viewer.reset_view()
        screenshot = out / f"{path.relative_to(images)}.qc.png"
        screenshot.parent.mkdir(parents=True, exist_ok=True)
        viewer.screenshot(str(screenshot), flash=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gamete", choices=ANALYSES)
    parser.add_argument("images", type=Path)
    parser.add_argument("out", type=Path)
    window = napari.Viewer()
    save_screenshots(window, **vars(parser.parse_args()))
    window.close()
