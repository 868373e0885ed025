"""Scripted napari batch: open each image, add the result layers, and save a screenshot for quality control.

python examples/qc_screenshots.py sperm|oocyte IMAGES OUT
"""

import argparse
from pathlib import Path

import napari

from napari_gametes import analyze_oocytes, analyze_sperm, open_frames, to_layers

ANALYSES = {"sperm": analyze_sperm, "oocyte": analyze_oocytes}


def save_screenshots(viewer: napari.Viewer, gamete: str, images: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    for path in sorted(images.iterdir()):
        if path.suffix.lower() in (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff") and not path.name.startswith("."):
            with open_frames(path) as frames:
                image = frames.read(0)
            viewer.layers.clear()
            viewer.add_image(image, name=path.name)
            for data, options, kind in to_layers(ANALYSES[gamete](image)):
                getattr(viewer, f"add_{kind}")(data, **options)
            viewer.reset_view()
            viewer.screenshot(str(out / f"{path.name}.qc.png"), flash=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gamete", choices=ANALYSES)
    parser.add_argument("images", type=Path)
    parser.add_argument("out", type=Path)
    window = napari.Viewer()
    save_screenshots(window, **vars(parser.parse_args()))
    window.close()
