from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from helpers import crop

import napari_gametes as gametes
from napari_gametes import OocyteSettings, SpermSettings, analyze_sample, model_files
from napari_gametes.core.errors import GametesError, ModelError
from napari_gametes.io.archive import read_archive, write_archive
from napari_gametes.oocyte.classify import model as oocyte_model
from napari_gametes.sperm.classify import model as sperm_model
from napari_gametes.sperm.classify.model import load_model

STORED = Path(__file__).parents[1] / "stored" / "2" / "models"


@pytest.fixture
def saved(learned_model, tmp_path):
    learned_model.save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


def test_a_loaded_model_predicts_as_it_did_at_training(learned_model, saved):
    images = [crop(seed, kind) for seed, kind in enumerate(["normal", "vacuole", "tapered"], 900)]
    settings = SpermSettings(crops=True)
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


@pytest.mark.parametrize("name", ["learned", "stages"])
def test_any_missing_or_mistyped_entry_is_harmless_or_reported_as_damage(name, tmp_path):
    header, arrays = read_archive(STORED / f"{name}.npz")

    def load(header, arrays):
        write_archive(tmp_path / "model.npz", header, arrays)
        return model_files.load_model(tmp_path / "model.npz")

    def without(mapping, key):
        return {other: value for other, value in mapping.items() if other != key}

    for key in header:
        for changed in [without(header, key), *(header | {key: value} for value in (None, 7, "text", [[]], {"a": 1}))]:
            with suppress(ModelError):
                load(changed, arrays)
    for key in arrays:
        if not key.startswith("examples.pixels.") or key.endswith(".0"):
            for changed in (without(arrays, key), arrays | {key: np.ones((1, 1, 1, 1))}, arrays | {key: np.array("a")}):
                with pytest.raises(ModelError, match="damaged"):
                    load(header, changed)


@pytest.mark.parametrize("error", [ValueError, KeyError])
@pytest.mark.parametrize(("module", "name"), [(sperm_model, "learned"), (oocyte_model, "stages")])
def test_a_bug_in_reading_a_model_is_not_reported_as_damage(monkeypatch, module, name, error):
    def broken(*_):
        raise error("surprise")

    monkeypatch.setattr(module, "inversion_warning", broken)
    with pytest.raises(error, match="surprise") as raised:
        model_files.load_model(STORED / f"{name}.npz")
    assert not isinstance(raised.value, GametesError)


def test_load_model_opens_either_gamete_and_every_repr_is_one_short_line():
    for source, kind in [
        ("human-stained", sperm_model.SpermModel),
        (str(STORED / "learned.npz"), sperm_model.SpermModel),
        ("polar-body-paper", oocyte_model.PolarBodyModel),
        (STORED / "stages.npz", oocyte_model.PolarBodyModel),
    ]:
        model = model_files.load_model(source)
        assert isinstance(model, kind) and model.name in repr(model)
        assert len(repr(model)) < 100 and "\n" not in repr(model)
    with pytest.raises(ModelError, match="kind 'sperm finder'"):
        model_files.load_model(STORED / "finder.npz")


def test_settings_or_a_model_of_the_other_gamete_are_named_as_such(tmp_path):
    sperm, oocyte = model_files.load_model("human-stained"), model_files.load_model("polar-body")
    library = STORED.parents[1] / "1" / "library"
    for call, message in [
        (lambda: gametes.train_sperm_model(tmp_path, OocyteSettings()), "needs SpermSettings"),
        (lambda: gametes.evaluate_sperm_model(tmp_path, sperm, OocyteSettings()), "needs SpermSettings"),
        (lambda: gametes.train_oocyte_model(tmp_path, SpermSettings()), "needs OocyteSettings"),
        (lambda: gametes.evaluate_oocyte_model(tmp_path, settings=SpermSettings()), "needs OocyteSettings"),
        (lambda: gametes.train_oocyte_classes(tmp_path, SpermSettings()), "needs OocyteSettings"),
        (lambda: gametes.evaluate_oocyte_classes(tmp_path, oocyte, SpermSettings()), "needs OocyteSettings"),
        (lambda: gametes.evaluate_sperm_model(tmp_path, oocyte), "needs a sperm model"),
        (lambda: gametes.evaluate_sperm_model(tmp_path, "polar-body"), "kind 'sperm model'"),
        (lambda: gametes.train_oocyte_model(library, model=sperm), "needs an oocyte model"),
        (lambda: gametes.evaluate_oocyte_model(library, sperm), "needs an oocyte model"),
        (lambda: gametes.train_oocyte_classes(tmp_path, model=sperm), "needs an oocyte model"),
        (lambda: gametes.evaluate_oocyte_classes(tmp_path, "human-stained"), "kind 'polar body model'"),
        (lambda: gametes.export_model("human-stained", tmp_path / "a.npz"), "load_model"),
    ]:
        with pytest.raises(GametesError, match=message):
            call()
