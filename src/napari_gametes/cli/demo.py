"""``gametes demo``."""

from pathlib import Path

import tifffile

import napari_gametes as gametes
from napari_gametes import samples
from napari_gametes.cli import console
from napari_gametes.io.atomic import atomic
from napari_gametes.oocyte.stills.analysis import OocyteStills
from napari_gametes.sperm.simulate.video import LIVE_PIXEL_SIZE
from napari_gametes.sperm.stills.analysis import SpermStills
from napari_gametes.study.protocols.options import CallOptions
from napari_gametes.vision.arrays import Array

_CHAMBER_DEPTH = 20  # µm


def run_demo(out: Path) -> None:
    """Write simulated images into a folder, and analyse them there."""
    boar = out / "simulated-images" / "simulated-boar"
    oocytes = out / "simulated-images" / "simulated-oocytes"
    video = out / "simulated-images" / "simulated-enucleation.tif"
    swimming = out / "simulated-images" / "simulated-swimming" / "video-1.tif"
    for number, field in enumerate(samples.boar_fields(6), start=1):
        _save(boar / f"field-{number}.tif", field, "YX")
    _save(swimming, samples.swimming_sperm(), "TYX")
    for species, image in samples.oocytes().items():
        _save(oocytes / f"{species}.tif", image, "YX")
    _save(video, samples.enucleation_video(), "TYX")

    stills = gametes.SpermSettings(pixel_size=samples.SPERM_PIXEL_SIZE)
    console.run_batch(SpermStills, [boar], out / "sperm", CallOptions(stills, None, None))
    live = gametes.SpermSettings(
        pixel_size=LIVE_PIXEL_SIZE, frame_rate=samples.SWIMMING_RATE, chamber_depth=_CHAMBER_DEPTH
    )
    console.show_result(gametes.track_sperm_files(swimming, out / "motility", live))
    console.run_batch(OocyteStills, [oocytes], out / "oocyte", CallOptions(gametes.OocyteSettings(), None, None))
    console.show_result(gametes.track_file(video, out / "enucleation"))


def _save(path: Path, pixels: Array, axes: str) -> None:
    with atomic(path) as temporary:
        tifffile.imwrite(temporary, pixels, compression="zlib", photometric="minisblack", metadata={"axes": axes})
