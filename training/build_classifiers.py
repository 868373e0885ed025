"""Build bundled classifiers: python training/build_classifiers.py NAME... [--hushem DIR --smids DIR].

`polar-body` and `polar-body-paper` learn from simulated images alone. `human-stained` needs the training folders of
both data sets. Rebuild `polar-body` and `human-stained` when the networks change; the paper's classifier uses none.
No bundled model stores training images.
"""

import argparse
from pathlib import Path

import numpy as np
from polar_body_libraries import default_library, published_library
from threadpoolctl import threadpool_limits

from napari_gametes.learning.weights import BUNDLED
from napari_gametes.oocyte.classify import training as oocyte
from napari_gametes.oocyte.classify.base_library import write_base_library
from napari_gametes.oocyte.classify.model import DEFAULT_MODEL, PAPER_MODEL
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.sperm.classify import training as sperm
from napari_gametes.sperm.classify.labelled import LabelledHeads, read_crops
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.settings import SpermSettings

HUMAN_STAINED = "human-stained"
SHARED_CLASSES = {"normal": "normal", "non_sperm": "debris"}  # every other class of either data set is non-normal


def build_polar_body(name: str, settings: OocyteSettings) -> None:
    """Simulate a method's base library, fit a polar body classifier to it, and bundle both."""
    simulate = published_library if settings.as_published else default_library
    write_base_library(simulate(), as_published=settings.as_published)
    model, evaluation = oocyte.fit_model([], oocyte.base_patches(settings), settings)
    model.without_training_images().save(BUNDLED / f"{name}.npz")
    print(evaluation)


def build_human_stained(folders: list[Path]) -> None:
    """Fit the learned sperm classifier to several folders of labelled crops, with their classes merged."""
    settings = SpermSettings(method="learned", parts=False)  # the crops cut off the tails
    data_sets = [read_crops(folder, settings) for folder in folders]
    heads = Heads.joined([data_set.heads for data_set in data_sets])
    own_classes = np.concatenate([data_set.classes for data_set in data_sets])
    classes = np.array([SHARED_CLASSES.get(name, "non-normal") for name in own_classes])
    sources = np.repeat(np.arange(len(data_sets)), [len(data_set.classes) for data_set in data_sets])
    labelled = LabelledHeads(heads, classes, np.full(len(classes), np.nan), sources)
    model, evaluation = sperm.fit_model(labelled, settings)
    model.without_training_images().save(BUNDLED / f"{HUMAN_STAINED}.npz")
    print(evaluation)


def main() -> None:
    """Build the classifiers that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=[DEFAULT_MODEL, PAPER_MODEL, HUMAN_STAINED])
    parser.add_argument("--hushem", type=Path, help="HuSHeM's training folder")
    parser.add_argument("--smids", type=Path, help="SMIDS's training folder")
    arguments = parser.parse_args()
    if HUMAN_STAINED in arguments.names and not (arguments.hushem and arguments.smids):
        parser.error(f"{HUMAN_STAINED} needs --hushem and --smids")

    threadpool_limits(1)
    if DEFAULT_MODEL in arguments.names:
        build_polar_body(DEFAULT_MODEL, OocyteSettings())
    if PAPER_MODEL in arguments.names:
        build_polar_body(PAPER_MODEL, OocyteSettings(as_published=True))
    if HUMAN_STAINED in arguments.names:
        build_human_stained([arguments.hushem, arguments.smids])


if __name__ == "__main__":
    main()
