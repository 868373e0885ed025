"""A model keeps working after the networks change, and stores its patches."""

import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from napari_gametes import OocyteSettings, analyze_oocytes, train_oocyte_model
from napari_gametes.core.errors import ModelError
from napari_gametes.io.archive import read_archive, write_archive
from napari_gametes.learning import network, weights
from napari_gametes.oocyte.classify.library import AUTOMATIC, USER, Library
from napari_gametes.oocyte.classify.model import (
    DEFAULT_MODEL,
    JOBS,
    MODELS_RING_JOB,
    PAPER_MODEL,
    load_model,
    weights_for,
)

LABORATORY = Path(__file__).parents[1] / "stored" / "1" / "laboratory"
FIRST_WEIGHTS = {job: f"{job}-1" for job in ("oocyte-locator", "oocyte-membrane", "oocyte-ring")}
NEWER_WEIGHTS = {job: f"{job}-newer" for job in JOBS}
FINGERPRINTS = {  # as computed by release 0.1.0
    "polar-body": "0e446e96b947eb5b9ff551f14dfd4143057782789b16f1d2b95f617b7fd50672",
    "polar-body-no-network": "307a91147fd8ab374651147b8b43e9b8f73ea4596332867d527001215e0d92ea",
}
OWN_PATCHES_ONLY = OocyteSettings(use_base_library=False, pca_dimension=12, hog_step=20)


class ShiftedSession:
    """A stand-in for a retrained network, whose first output is shifted."""

    def __init__(self, session, shift):
        self.session = session
        self.shift = shift
        self.get_inputs = session.get_inputs

    def run(self, names, inputs):
        (outputs,) = self.session.run(names, inputs)
        outputs[:, 0] += self.shift
        return [outputs]


@pytest.fixture
def upgrade(monkeypatch):
    """A function that switches to newer weights, and returns the set of the networks that run from then on."""
    shifts = dict.fromkeys(NEWER_WEIGHTS.values(), 0.3) | {"oocyte-ring-newer": -4.0}
    manifest = weights.manifest()
    present = dict(manifest["in_use"])
    real_session = network._session
    networks_run = set()

    def session(name):
        networks_run.add(name)
        if name in shifts:
            return ShiftedSession(real_session(present[name.removesuffix("-newer")]), shifts[name])
        return real_session(name)

    def upgrade():
        monkeypatch.setitem(manifest, "in_use", manifest["in_use"] | NEWER_WEIGHTS)
        monkeypatch.setitem(manifest, "sha256", manifest["sha256"] | {name: name for name in shifts})
        monkeypatch.setattr(network, "_session", session)
        return networks_run

    return upgrade


def stored_model(name):
    return load_model(LABORATORY / "models" / f"{name}.npz")


def assert_matches_stored_answers(name, pixels, score):
    images = [np.asarray(Image.open(path)) for path in sorted((LABORATORY / "images" / "dish").iterdir())]
    now = pd.concat([analyze_oocytes(image, model=stored_model(name)).table for image in images])
    then = pd.read_csv(LABORATORY / "answers" / f"{name}.csv")
    assert now.polar_body.tolist() == then.polar_body.tolist()
    places = ["y", "x", "polar_body_y", "polar_body_x"]
    np.testing.assert_allclose(now[places].astype(float), then[places], atol=pixels)
    np.testing.assert_allclose(now.score, then.score, atol=score)


def labels_of(patches):
    return [(patch.name, patch.positive, patch.source, patch.labelled_by) for patch in patches]


@pytest.mark.parametrize("name", FINGERPRINTS)
def test_a_released_model_gives_the_released_answers_with_the_released_weights(name, monkeypatch, tmp_path):
    for folder in (weights.BUNDLED, Path(__file__).parents[2] / "training" / "weights"):
        shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    monkeypatch.setattr(network, "BUNDLED", tmp_path)
    manifest = weights.manifest()
    monkeypatch.setitem(manifest, "in_use", manifest["in_use"] | FIRST_WEIGHTS)
    # Without the network, the position comes from the binarised patch, which is no part of the model.
    assert_matches_stored_answers(name, pixels=0.2 if "no-network" in name else 0.05, score=0.005)


@pytest.mark.parametrize("name", FINGERPRINTS)
def test_a_released_model_keeps_its_answers_under_newer_weights(name, upgrade):
    networks_run = upgrade()
    assert_matches_stored_answers(name, pixels=1.5, score=0.1)
    assert networks_run >= set(NEWER_WEIGHTS.values())
    assert networks_run == set(weights_for(OocyteSettings(), stored_model(name)).values())


def test_patches_are_scored_with_the_models_own_ring_network(library, patches, upgrade):
    pixels = np.array([patch.pixels for patch in patches])
    before = stored_model("polar-body").scores(pixels)
    networks_run = upgrade()
    np.testing.assert_array_equal(stored_model("polar-body").scores(pixels), before)
    assert networks_run == {"oocyte-ring-1"}

    networks_run.clear()
    new, _ = train_oocyte_model(library.folder, OWN_PATCHES_ONLY)
    new.scores(pixels)
    assert new.weights == NEWER_WEIGHTS
    assert networks_run == {"oocyte-ring-newer"}


def test_weights_for_lists_the_networks_that_run(upgrade):
    model = stored_model("polar-body")
    upgrade()
    assert weights_for(OocyteSettings(), model) == NEWER_WEIGHTS | {MODELS_RING_JOB: "oocyte-ring-1"}
    assert weights_for(OocyteSettings(segmentation="paper"), load_model(PAPER_MODEL)) == {
        "oocyte-ring": "oocyte-ring-newer",
        "oocyte-pipette": "oocyte-pipette-newer",
    }


@pytest.mark.parametrize("name", FINGERPRINTS)
def test_saving_a_released_model_keeps_its_weights_and_fingerprint(name, upgrade, tmp_path):
    upgrade()
    stored_model(name).save(tmp_path / "again.npz")
    again = load_model(tmp_path / "again.npz")
    assert again.weights == FIRST_WEIGHTS
    assert again.fingerprint == stored_model(name).fingerprint == FINGERPRINTS[name]


def test_a_released_library_opens_whole_and_trains(tmp_path):
    folder = shutil.copytree(LABORATORY / "library", tmp_path / "library")
    patches = Library(folder).patches()
    assert {patch.name for patch in patches} == {path.stem for path in folder.glob("*/*.png")}
    assert Counter(patch.positive for patch in patches) == {True: 12, False: 13}
    assert Counter(patch.labelled_by for patch in patches) == {USER: 24, AUTOMATIC: 1}
    assert {patch.source for patch in patches} == set(load_model(folder / "model.npz").sources)
    model, evaluation = train_oocyte_model(folder, OWN_PATCHES_ONLY)
    assert evaluation.errors <= 1
    model.save(tmp_path / "model.npz")
    assert labels_of(load_model(tmp_path / "model.npz").patches) == labels_of(patches)


def test_a_model_is_retrained_from_its_own_file(library, tmp_path):
    model, evaluation = train_oocyte_model(library.folder, OWN_PATCHES_ONLY)
    model.save(tmp_path / "model.npz")
    shutil.rmtree(library.folder)
    again, evaluation_again = train_oocyte_model(tmp_path / "model.npz")
    assert again.fingerprint == model.fingerprint
    assert evaluation_again == evaluation
    other, _ = train_oocyte_model(tmp_path / "model.npz", OWN_PATCHES_ONLY.replaced(pca_dimension=5))
    assert other.pca_dimension == 5


def test_a_model_without_images_is_the_same_but_cannot_be_retrained(library, tmp_path):
    model, _ = train_oocyte_model(library.folder, OWN_PATCHES_ONLY)
    model.without_training_images().save(tmp_path / "bare.npz")
    bare = load_model(tmp_path / "bare.npz")
    assert model.has_training_images
    assert not bare.has_training_images
    assert bare.fingerprint == model.fingerprint
    with pytest.raises(ModelError, match="stores no training patches"):
        train_oocyte_model(tmp_path / "bare.npz")


@pytest.mark.parametrize("name", [DEFAULT_MODEL, PAPER_MODEL])
def test_a_bundled_model_stores_no_images(name):
    _, arrays = read_archive(weights.BUNDLED / f"{name}.npz")
    assert all(key.startswith(("pca.", "svm.")) for key in arrays)
    assert not load_model(name).has_training_images


@pytest.mark.parametrize(
    "damage",
    [lambda header: header["patches"].pop(), lambda header: header["weights"].pop("oocyte-ring")],
    ids=["a label lost", "no ring network"],
)
def test_a_damaged_model_is_refused_when_it_is_read(damage, library, tmp_path):
    train_oocyte_model(library.folder, OWN_PATCHES_ONLY)[0].save(tmp_path / "model.npz")
    header, arrays = read_archive(tmp_path / "model.npz")
    damage(header)
    write_archive(tmp_path / "model.npz", header, arrays)
    with pytest.raises(ModelError, match="damaged"):
        load_model(tmp_path / "model.npz")
