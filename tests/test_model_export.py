"""A user's model stores its training cells, but an exported model includes them only on request."""

from dataclasses import replace

import pytest
from helpers import read
from polar_body_libraries import labelled_patches

from napari_gametes import evaluate_sperm_model
from napari_gametes.oocyte.classify.library import USER, Library
from napari_gametes.oocyte.simulate.still import oocyte_image


@pytest.fixture
def training_folders(crops, tmp_path):
    patches = [patch for seed in range(6) for patch in labelled_patches(oocyte_image(seed), seed)]
    Library(tmp_path / "library").add([replace(patch, labelled_by=USER) for patch in patches])
    return {"sperm": crops / "train", "oocyte": tmp_path / "library"}


@pytest.mark.parametrize("gamete", ["sperm", "oocyte"])
def test_only_a_model_with_its_images_can_be_retrained(gamete, gametes, training_folders, dish, tmp_path):
    own, bare, whole = (tmp_path / f"{name}.npz" for name in ("own", "bare", "whole"))
    assert gametes(gamete, "train", training_folders[gamete], "--out", own)[0] == 0
    assert gametes(gamete, "export", own, "--out", bare)[0] == 0
    assert gametes(gamete, "export", own, "--out", whole, "--with-pictures")[0] == 0
    assert gametes(gamete, "export", own, "--out", whole)[0] == 2, "an existing file is left alone"
    assert gametes(gamete, "analyze", dish, "--model", own, "--out", tmp_path / "out")[0] == 0

    for number, (model, status) in enumerate([(own, 0), (whole, 0), (bare, 2), (tmp_path / "out/model-used.npz", 2)]):
        assert gametes(gamete, "train", model, "--out", tmp_path / f"again {number}.npz")[0] == status, model.name
    assert gametes(gamete, "analyze", dish, "--model", bare, "--out", tmp_path / "out")[0] == 0, "it is the same model"


def test_results_as_published_warn_about_the_bundled_classifier(gametes, dish, tmp_path):
    for command in ("analyze", "track"):
        status, output = gametes("oocyte", command, dish, "--as-published", "--out", out := tmp_path / command)
        texts = [output, read(out, "samples").note[0], (out / "report.html").read_text("utf-8")]
        assert status == 0 and all("simulated cells only" in text for text in texts)
        assert '"weights": {}' in (out / "run.json").read_text()
    assert "simulated cells only" not in gametes("oocyte", "analyze", dish, "--out", tmp_path / "default")[1]


def test_a_model_is_retrained_with_its_own_method(gametes, learned_model, crops, tmp_path):
    learned_model.save(tmp_path / "old.npz")
    assert gametes("sperm", "train", tmp_path / "old.npz", "--out", tmp_path / "new.npz")[0] == 0
    confusion = evaluate_sperm_model(crops / "test", tmp_path / "new.npz").confusion
    assert confusion.classes == ["normal", "tapered", "vacuole"] and confusion.balanced_accuracy > 0.9
