"""Measure the classifier of whole oocytes on simulated stages. No public set of real oocytes has stage labels."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from napari_gametes import evaluate_oocyte_classes, train_oocyte_classes
from napari_gametes.oocyte.simulate.cell import Species

sys.path.append(str(Path(__file__).parents[1] / "training"))
from simulate.oocyte_stages import STAGES, staged_oocyte_image

SPECIES: tuple[Species, ...] = ("human", "mouse", "porcine")
LABORATORIES = (10, 11)
TRAINING_SEEDS = range(1000, 1010)
TEST_SEEDS = range(2000, 2020)


def write_class_folders(folder: Path, seeds: range, species: Species, laboratory: int) -> Path:
    """Simulate one cell of each stage for each seed."""
    for stage in STAGES:
        (folder / stage).mkdir(parents=True)
        for seed in seeds:
            image = staged_oocyte_image(seed, stage, species, laboratory=laboratory).image
            Image.fromarray(image).save(folder / stage / f"{seed}.png")
    return folder


def main() -> None:
    """Train in each simulated laboratory, and test on new cells from the same one."""
    for species in SPECIES:
        for laboratory in LABORATORIES:
            with TemporaryDirectory() as scratch:
                train = write_class_folders(Path(scratch, "train"), TRAINING_SEEDS, species, laboratory)
                test = write_class_folders(Path(scratch, "test"), TEST_SEEDS, species, laboratory)
                model, cross_validated = train_oocyte_classes(train)
                tested = evaluate_oocyte_classes(test, model)
            print(
                f"{species}, laboratory {laboratory}: cross-validated {cross_validated.confusion.balanced_accuracy:.2f}"
            )
            print(f"{tested}\n", flush=True)


if __name__ == "__main__":
    main()
