"""Rebuild the bundled classifiers, after the networks: python training/build_classifiers.py [--hushem DIR --smids DIR]

The polar body classifier learns from simulated images alone. `human-stained` needs the training folders of both
data sets.
"""

import argparse
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from napari_gametes.learning.weights import BUNDLED
from napari_gametes.oocyte.classify import training as oocyte
from napari_gametes.oocyte.classify.base_library import base_library
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.sperm.classify import training as sperm
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.settings import SpermSettings


def build_polar_body() -> None:
    model, counts = oocyte.fit_model([], base_library(), OocyteSettings())
    model.save(BUNDLED / "polar-body.npz")
    print(counts)


def build_human_stained(folders: list[Path]) -> None:
    settings = SpermSettings(method="learned")
    sets = [sperm.read_crops(folder, settings) for folder in folders]
    names = {"normal": "normal", "non_sperm": "debris"}
    classes = np.array([names.get(name, "non-normal") for part in sets for name in part.classes])
    sources = np.concatenate([np.full(len(part.classes), index) for index, part in enumerate(sets)])
    labelled = sperm.LabelledHeads(
        Heads.joined([part.heads for part in sets]), classes, np.full(len(classes), np.nan), sources
    )
    model, assessment = sperm.fit_model(labelled, settings)
    model.save(BUNDLED / "human-stained.npz")
    print(assessment)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hushem", type=Path)
    parser.add_argument("--smids", type=Path)
    arguments = parser.parse_args()
    threadpool_limits(1)
    build_polar_body()
    if arguments.hushem and arguments.smids:
        build_human_stained([arguments.hushem, arguments.smids])
