import numpy as np
import pytest
from helpers import crop

from napari_gametes import SpermSettings, analyze_sample
from napari_gametes.core.errors import ModelError
from napari_gametes.io.archive import read_archive, write_archive
from napari_gametes.oocyte.classify import model as oocyte_model
from napari_gametes.sperm.classify.model import load_model


@pytest.fixture
def saved(learned_model, tmp_path):
    learned_model.save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


def test_a_loaded_model_predicts_as_it_did_at_training(learned_model, saved):
    images, settings = (
        [crop(seed, kind) for seed, kind in enumerate(["normal", "vacuole", "tapered"], 900)],
        SpermSettings(crops=True),
    )
    assert analyze_sample(images, settings=settings, model=saved).table.equals(
        analyze_sample(images, settings=settings, model=learned_model).table
    )
    assert load_model(saved).fingerprint == learned_model.fingerprint


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header, arrays: header.update(format=99), "format 99.*Update"),
        (lambda header, arrays: arrays.pop("svm.vectors"), "damaged"),
        (lambda header, arrays: arrays.update({"template.sd": np.ones(3)}), "damaged"),
        (lambda header, arrays: arrays.update({"svm.gamma": np.array(np.nan)}), "damaged"),
    ],
)
def test_a_newer_or_damaged_model_is_named_as_such(saved, change, message):
    header, arrays = read_archive(saved)
    change(header, arrays)
    write_archive(saved, header, arrays)
    with pytest.raises(ModelError, match=message):
        load_model(saved)


def test_truncated_foreign_and_pickled_files_are_refused(saved, tmp_path):
    with pytest.raises(ModelError, match="kind 'sperm model'"):
        oocyte_model.load_model(saved)
    np.savez(tmp_path / "pickled.npz", header=np.array([{"format": 1}], object))
    saved.write_bytes(saved.read_bytes()[:2000])
    for path in (saved, tmp_path / "pickled.npz"):
        with pytest.raises(ModelError, match="damaged, or not a napari-gametes model"):
            load_model(path)
    with pytest.raises(ModelError, match="no model file"):
        load_model("human-stain")
