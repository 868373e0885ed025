"""`train` replaces a file only when asked to, and a model's warning is saved with it."""

from dataclasses import replace

import numpy as np
import pytest

import napari_gametes
from napari_gametes.oocyte.classify import combined
from napari_gametes.oocyte.classify import model as oocyte_model
from napari_gametes.sperm.classify import model as sperm_model


@pytest.fixture(params=["sperm", "oocyte"])
def gamete(request):
    return request.param


@pytest.fixture
def load_model(gamete):
    return {"sperm": sperm_model.load_model, "oocyte": oocyte_model.load_model}[gamete]


@pytest.fixture
def model(gamete, load_model):
    return load_model({"sperm": "human-stained", "oocyte": "polar-body"}[gamete])


@pytest.fixture
def replace_training(gamete, monkeypatch):
    """A function that replaces the command's training function."""
    module = {"sperm": napari_gametes, "oocyte": combined}[gamete]
    return lambda train: monkeypatch.setattr(module, f"train_{gamete}_model", train)


@pytest.fixture
def trainings(model, replace_training):
    """Replaces the training, and lists its calls."""
    calls = []

    def train(*arguments):
        calls.append(arguments)
        return model, "How it did."

    replace_training(train)
    return calls


def test_an_existing_file_is_replaced_only_when_asked(gametes, gamete, model, load_model, trainings, tmp_path):
    out = tmp_path / "measurements.npz"
    np.savez(out, mine=np.arange(5))
    before = out.read_bytes()
    status, output = gametes(gamete, "train", tmp_path, "--out", out)
    assert status != 0 and "--overwrite" in output
    assert out.read_bytes() == before
    assert not trainings

    assert gametes(gamete, "train", tmp_path, "--out", out, "--overwrite")[0] == 0
    assert load_model(out).fingerprint == model.fingerprint


@pytest.mark.parametrize("out", ["notes.txt", "notes.txt/model.npz", "."])
def test_an_invalid_output_path_is_rejected_before_training(gametes, gamete, trainings, tmp_path, out):
    (tmp_path / "notes.txt").write_text("mine")
    assert gametes(gamete, "train", tmp_path, "--out", tmp_path / out, "--overwrite")[0] != 0
    assert (tmp_path / "notes.txt").read_text() == "mine"
    assert not trainings


def test_a_file_that_appears_during_the_training_is_kept(gametes, gamete, model, replace_training, tmp_path):
    out = tmp_path / "model.npz"

    def train(*_):
        out.write_text("another run's")
        return model, ""

    replace_training(train)
    assert gametes(gamete, "train", tmp_path, "--out", out)[0] != 0
    assert out.read_text() == "another run's"


def test_a_warning_is_stored_and_leaves_the_fingerprint_alone(model, load_model, tmp_path):
    assert model.warning == ""
    replace(model, warning="At chance.").without_training_images().save(tmp_path / "model.npz")
    loaded = load_model(tmp_path / "model.npz")
    assert loaded.warning == "At chance."
    assert loaded.fingerprint == model.fingerprint
