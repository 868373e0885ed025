"""gametes demo"""

from pathlib import Path

import tifffile

import napari_gametes as core
from napari_gametes import samples
from napari_gametes.cli import console
from napari_gametes.io.atomic import atomic
from napari_gametes.vision.arrays import Array


def run_demo(out: Path) -> None:
    images = out / "simulated-images"

    def save(name: str, pixels: Array) -> None:
        with atomic(images / name) as temporary:
            tifffile.imwrite(
                temporary,
                pixels,
                compression="zlib",
                photometric="minisblack",
                metadata={"axes": "TYX"[-pixels.ndim :]},
            )

    for number, field in enumerate(samples.boar_fields(6), 1):
        save(f"simulated-boar/field-{number}.tif", field)
    for species, image in samples.oocytes().items():
        save(f"simulated-oocytes/{species}.tif", image)
    save("simulated-enucleation.tif", samples.enucleation_video())
    console.run_batch(
        [images / "simulated-boar"], out / "sperm", core.SpermSettings(pixel_size=samples.SPERM_PIXEL_SIZE)
    )
    console.run_batch([images / "simulated-oocytes"], out / "oocyte", core.OocyteSettings())
    console.show_result(core.track_file(images / "simulated-enucleation.tif", out / "enucleation"))
