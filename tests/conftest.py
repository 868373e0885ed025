import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import save, save_crops
from PIL import Image
from simulate.oocyte_stages import staged_oocyte_image

from napari_gametes import SpermSettings, train_sperm_model
from napari_gametes.cli.main import main
from napari_gametes.oocyte.classify import training
from napari_gametes.oocyte.classify.base_library import base_library
from napari_gametes.oocyte.simulate.still import oocyte_image
from napari_gametes.sperm.simulate.field import sperm_field
from napari_gametes.study import user_data

REAL_IMAGES = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(autouse=True)
def user_folders(tmp_path_factory, monkeypatch):
    """Redirect the user's data folder, and make the base library small."""
    # A subfolder, since some tests delete it, and pytest would then give the next test the same name.
    (data := tmp_path_factory.mktemp("user") / "data").mkdir()
    monkeypatch.setattr(user_data, "user_data_path", lambda *_, **__: data)
    monkeypatch.setattr(training, "base_library", lambda **method: base_library(**method)[::13])
    return data


@pytest.fixture
def real_images():
    if not REAL_IMAGES.exists():
        pytest.skip("the real images are not here")
    return REAL_IMAGES


@pytest.fixture
def stored(tmp_path):
    """A copy of what release 0.1.0 wrote."""
    return Path(shutil.copytree(Path(__file__).parent / "stored" / "1", tmp_path / "stored"))


@pytest.fixture
def gametes(capsys):
    """Runs the command line, and returns its exit status and output."""

    def run(*words):
        with pytest.raises(SystemExit) as stop:
            main([str(word) for word in words])
        return stop.value.code, "".join(capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def field():
    """Heads that touch neither each other nor the border."""
    return sperm_field(1, (900, 1100), heads=34, touching=0, margin=40)


@pytest.fixture(scope="session")
def oocyte():
    return oocyte_image(3)


@pytest.fixture(scope="session")
def crops(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crops")
    save_crops(folder / "train", 0, {"normal": 30, "vacuole": 15, "tapered": 15})
    save_crops(folder / "test", 500, {"normal": 12, "vacuole": 8, "tapered": 8})
    return folder


@pytest.fixture(scope="session")
def stage_folders(tmp_path_factory):
    """Class folders of whole oocytes: six of three stages and one MI to train on, and two of each to test."""
    folder = tmp_path_factory.mktemp("stages")
    for stage in ("gv", "mii", "degenerate"):
        for seed in range(2, 10):
            image = staged_oocyte_image(seed, stage, "mouse").image
            save(folder / ("train" if seed < 8 else "test") / stage / f"{seed}.png", image)
    save(folder / "train/mi/0.png", staged_oocyte_image(0, "mi", "mouse").image)
    return folder


@pytest.fixture(scope="session")
def deviation_model(crops):
    return train_sperm_model(crops / "train")[0]


@pytest.fixture(scope="session")
def learned_model(crops):
    return train_sperm_model(crops / "train", SpermSettings(method="learned"))[0]


@pytest.fixture(scope="session")
def pristine_study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    for seed in range(6):
        path = folder / f"boar {'AB'[seed // 3]}" / f"field {seed}.png"
        path.parent.mkdir(exist_ok=True)
        Image.fromarray(sperm_field(seed, (480, 640), heads=16, touching=0, margin=30).image).save(path)
    return folder


@pytest.fixture
def study(pristine_study, tmp_path):
    """Two samples of three fields."""
    return Path(shutil.copytree(pristine_study, tmp_path / "study"))


@pytest.fixture
def dish(tmp_path):
    """Four oocytes, of which the first three show a polar body."""
    (folder := tmp_path / "dish").mkdir()
    for seed in range(4):
        Image.fromarray(np.asarray(oocyte_image(seed + 3, polar_body=seed < 3).image)).save(folder / f"{seed}.png")
    return folder
