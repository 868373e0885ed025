"""`train` replaces no file unasked, and a model's warning travels with it."""

from dataclasses import replace

import numpy as np
import pytest

import napari_gametes
from napari_gametes.oocyte.classify import both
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
def stand_in(gamete, monkeypatch):
    """Puts a function in the place of the command's training."""
    module = {"sperm": napari_gametes, "oocyte": both}[gamete]
    return lambda train: monkeypatch.setattr(module, f"train_{gamete}_model", train)


@pytest.fixture
def trainings(model, stand_in):
    """Stands in for the training, and lists each call of it."""
    calls = []

    def train(*arguments):
        calls.append(arguments)
        return model, "How it did."

    stand_in(train)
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
def test_what_cannot_be_a_model_is_refused_before_the_work(gametes, gamete, trainings, tmp_path, out):
    (tmp_path / "notes.txt").write_text("mine")
    assert gametes(gamete, "train", tmp_path, "--out", tmp_path / out, "--overwrite")[0] != 0
    assert (tmp_path / "notes.txt").read_text() == "mine"
    assert not trainings


def test_a_file_that_appears_during_the_training_is_kept(gametes, gamete, model, stand_in, tmp_path):
    out = tmp_path / "model.npz"

    def train(*_):
        out.write_text("another run's")
        return model, ""

    stand_in(train)
    assert gametes(gamete, "train", tmp_path, "--out", out)[0] != 0
    assert out.read_text() == "another run's"


def test_a_warning_is_stored_and_leaves_the_fingerprint_alone(model, load_model, tmp_path):
    assert model.warning == ""
    replace(model, warning="At chance.").without_pictures().save(tmp_path / "model.npz")
    loaded = load_model(tmp_path / "model.npz")
    assert loaded.warning == "At chance."
    assert loaded.fingerprint == model.fingerprint
