"""A model keeps working after the networks change, either unchanged or retrained on the cells that it stores."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import crop, nearest
from PIL import Image

from napari_gametes import SpermSettings, analyze_sample, evaluate_sperm_model, train_sperm_model
from napari_gametes.core.errors import ModelError
from napari_gametes.core.picture import Picture, to_grey
from napari_gametes.io.archive import read_archive, write_archive
from napari_gametes.learning import network
from napari_gametes.learning.weights import manifest, weights_in_use
from napari_gametes.sperm.classify.labelled import LabelledHeads, crop_heads
from napari_gametes.sperm.classify.model import BUNDLED_MODELS, JOBS, load_model, weights_for
from napari_gametes.sperm.classify.training import fit_model
from napari_gametes.sperm.segment.outline import OUTPUTS, RAYS
from napari_gametes.sperm.simulate.field import sperm_field
from napari_gametes.sperm.simulate.look import Look
from napari_gametes.sperm.stills.extract import describe_drawn_heads, extract_heads
from napari_gametes.vision.colour import Channels
from napari_gametes.vision.geometry import ray_angles

LABORATORY = Path(__file__).parents[1] / "stored" / "1" / "laboratory"
FIRST_WEIGHTS = {"sperm-detector": "sperm-detector-1", "sperm-outline": "sperm-outline-1"}
# As computed by release 0.1.0.
FINGERPRINTS = {
    "deviation": "6a561add206caedc9e20e45f368942050433dd567cc90bc28d0867c322508d33",
    "deviation-paper-fit": "7e82f210d3e764a077ba19a6911d6c5f4e378d6904bd67901b2327c891f7822f",
    "learned": "acea4eedc8f3e23af2bdeef58703c31c8901706c833b58b125e724621e9b61bd",
}


class Distorted:
    """A stand-in for the session of a retrained network, whose outputs differ a little."""

    def __init__(self, session, offsets):
        self.session = session
        self.offsets = offsets.astype(np.float32)

    def get_inputs(self):
        return self.session.get_inputs()

    def run(self, names, inputs):
        return [self.session.run(names, inputs)[0] + self.offsets]


@pytest.fixture
def upgrade(monkeypatch):
    """A function that switches both networks to newer weights."""
    outline_offsets = np.zeros(RAYS + len(OUTPUTS))
    outline_offsets[:RAYS] = 0.2 * np.cos(2 * ray_angles(RAYS))  # longer and slimmer
    outline_offsets[RAYS + OUTPUTS.index("log_blur")] = -0.5
    detector_offsets = np.array([0.3, 0.1, -0.1, 0.05, 0, 0, 0, 0])[:, None, None]  # more confident, shifted and larger
    real_session = network._session

    def put_in_use():
        stand_ins = {}
        for job, offsets in {"sperm-outline": outline_offsets, "sperm-detector": detector_offsets}.items():
            stand_ins[f"{job}-next"] = Distorted(real_session(manifest()["in_use"][job]), offsets)
            monkeypatch.setitem(manifest()["in_use"], job, f"{job}-next")
            monkeypatch.setitem(manifest()["sha256"], f"{job}-next", "")
        monkeypatch.setattr(network, "_session", lambda name: stand_ins.get(name) or real_session(name))

    return put_in_use


@pytest.fixture(scope="module")
def stored_fields():
    return [np.asarray(Image.open(path)) for path in sorted((LABORATORY / "images" / "boar").iterdir())]


def stored_model(name):
    return load_model(LABORATORY / "models" / f"{name}.npz")


def same_class(before, after):
    """For each head that both tables score, return whether they give it the same class."""
    same = []
    for frame, heads in before[before.status == "scored"].groupby("frame"):
        rows, gaps = nearest(after[after.frame == frame], heads[["y", "x"]].to_numpy())
        in_both = (gaps < 8) & (rows.status == "scored").to_numpy()
        same += (rows["class"].to_numpy() == heads["class"].to_numpy())[in_both].tolist()
    return same


@pytest.mark.parametrize("name", FINGERPRINTS)
def test_a_released_model_gives_its_stored_classes_now_and_after_an_upgrade(stored_fields, upgrade, name):
    answers = pd.read_csv(LABORATORY / "answers" / f"{name}.csv")
    scored = (answers.status == "scored").sum()
    model = stored_model(name)

    def agreement(chosen):
        return same_class(answers, analyze_sample(stored_fields, model=chosen, pixel_size=0.2).table)

    assert (
        all(agreement(model)) and len(agreement(model)) >= 0.85 * scored
    )  # the current finder decides which heads count
    upgrade()
    upgraded = agreement(model)
    assert len(upgraded) >= 0.75 * scored
    assert np.mean(upgraded) >= 0.95
    # The stand-in has an effect: a model that used the new networks would give other classes.
    assert np.mean(agreement(replace(model, weights=weights_in_use(JOBS)))) < 0.9


def test_the_current_networks_find_heads_and_the_models_networks_measure_them(field, upgrade):
    model = stored_model("deviation")
    grey = to_grey(field.image)
    outlines = np.array([head.outline for head in field.heads])
    crops = SpermSettings(crops=True)
    drawn_before = describe_drawn_heads(Channels.from_pixels(grey), outlines, SpermSettings(), model)
    crop_before = extract_heads(to_grey(crop(0)), crops, model=model)

    upgrade()
    own = {"sperm-detector-of-model": "sperm-detector-1", "sperm-outline-of-model": "sperm-outline-1"}
    others = ["sperm-judge", "sperm-cover", "sperm-tail", "sperm-parts", "sperm-defects"]
    assert weights_for(SpermSettings(), model) == weights_in_use([*JOBS, *others]) | own
    with_model = extract_heads(grey, SpermSettings(), model=model)
    without = extract_heads(grey, SpermSettings())
    assert with_model.status.tolist() == without.status.tolist()
    assert np.median(without.poses.lengths / with_model.poses.lengths) > 1.1
    np.testing.assert_array_equal(
        describe_drawn_heads(Channels.from_pixels(grey), outlines, SpermSettings(), model).traits, drawn_before.traits
    )
    crop_after = extract_heads(to_grey(crop(0)), crops, model=model)
    assert crop_after.poses.lengths == pytest.approx(crop_before.poses.lengths, rel=0.02)


@pytest.mark.parametrize("blind_from", [0, 8], ids=["everywhere", "in part"])
def test_a_head_that_the_models_detector_misses_is_still_found(field, upgrade, monkeypatch, blind_from):
    grey = to_grey(field.image)
    before = extract_heads(grey, SpermSettings())
    upgrade()
    sessions = network._session

    class Blind:
        def get_inputs(self):
            return sessions("sperm-detector-1").get_inputs()

        def run(self, names, inputs):
            (maps,) = sessions("sperm-detector-1").run(names, inputs)
            maps[:, 0, blind_from:] = -9
            return [maps]

    monkeypatch.setattr(network, "_session", lambda name: Blind() if name == "sperm-detector-1" else sessions(name))
    after = extract_heads(grey, SpermSettings(), model=stored_model("deviation"))
    for head in field.heads:
        area = before.areas[before.row_at(*head.centre)]
        assert after.areas[after.row_at(*head.centre)] == pytest.approx(area, rel=0.1)


@pytest.mark.parametrize("name", FINGERPRINTS)
def test_saving_an_old_model_keeps_its_weights_and_its_fingerprint(upgrade, tmp_path, name):
    upgrade()
    stored_model(name).save(tmp_path / "again.npz")
    again = load_model(tmp_path / "again.npz")
    assert again.weights == FIRST_WEIGHTS
    assert again.fingerprint == stored_model(name).fingerprint == FINGERPRINTS[name]


def test_training_images_are_saved_with_a_model_unless_left_out(learned_model, tmp_path):
    learned_model.save(tmp_path / "with.npz")
    learned_model.without_training_images().save(tmp_path / "without.npz")
    kept = load_model(tmp_path / "with.npz")
    without_images = load_model(tmp_path / "without.npz")
    assert kept.has_training_images and len(kept.examples) == 60
    assert kept.fingerprint == without_images.fingerprint
    assert not without_images.has_training_images
    assert not any(name.startswith("examples") for name in read_archive(tmp_path / "without.npz")[1])
    with pytest.raises(ModelError, match="stores no training cells"):
        train_sperm_model(tmp_path / "without.npz")

    header, arrays = read_archive(tmp_path / "with.npz")
    write_archive(tmp_path / "with.npz", header, arrays | {"examples.pixels.3": np.zeros(5)})
    with pytest.raises(ModelError, match="damaged"):
        load_model(tmp_path / "with.npz")


@pytest.mark.parametrize("name", BUNDLED_MODELS)
def test_a_bundled_model_stores_no_images(name):
    assert not load_model(name).has_training_images


def test_a_model_is_retrained_with_newer_networks(learned_model, crops, upgrade, tmp_path):
    learned_model.save(tmp_path / "model.npz")
    upgrade()
    again, _ = train_sperm_model(tmp_path / "model.npz")
    assert again.weights == weights_in_use([*JOBS, "sperm-tail", "sperm-parts"]) != learned_model.weights
    assert again.classes == learned_model.classes and len(again.examples) == 60
    assert np.abs(again.template.mean - learned_model.template.mean).max() > 2
    assert evaluate_sperm_model(crops / "test", again).confusion.balanced_accuracy > 0.9


def test_retraining_keeps_the_models_settings_unless_they_are_overridden(crops, tmp_path):
    model, _ = train_sperm_model(crops / "train", SpermSettings(fit="paper", pixel_size=0.2))
    model.save(tmp_path / "model.npz")
    again, _ = train_sperm_model(tmp_path / "model.npz", SpermSettings(threshold=5))
    assert again.fit == "paper" and again.classifier is None
    assert again.size.micrometres == pytest.approx(model.size.micrometres, rel=0.01)
    np.testing.assert_allclose(again.template.mean, model.template.mean, atol=0.5)
    assert train_sperm_model(tmp_path / "model.npz", SpermSettings(fit="proportional"))[0].fit == "proportional"


@pytest.mark.parametrize(("length", "reduction"), [(44, 1), (110, 2)])
def test_heads_labelled_in_a_field_keep_their_colour_depth_and_size(tmp_path, length, reduction):
    field = sperm_field(6, (11 * length, 13 * length), heads=14, touching=0, debris=0, look=Look(head_length=length))
    picture = Picture.from_array(field.image[..., None] * np.array([250, 200, 90], np.uint16), pixel_size=0.1)
    heads = extract_heads(picture.grey(), SpermSettings())
    heads = heads[np.isin(heads.status, ["scored", "overlap"])]
    heads.drawn_by[0] = 1
    labelled = LabelledHeads.from_examples(crop_heads(picture, heads, ["normal"] * len(heads)), SpermSettings())
    np.testing.assert_allclose(labelled.heads.areas, heads.areas, rtol=0.06)
    assert labelled.heads.areas[0] == pytest.approx(heads.areas[0], rel=0.005)  # a drawn outline is kept
    assert np.median(np.abs(labelled.heads.patterns - heads.patterns)) < 0.5

    fit_model(labelled, SpermSettings())[0].save(tmp_path / "model.npz")
    for example in load_model(tmp_path / "model.npz").examples:
        pixels = example.picture.planes[0]
        assert (pixels.dtype, pixels.shape[2], example.picture.pixel_size) == (np.uint16, 3, 0.1)
        assert example.reduction == reduction and max(pixels.shape) < 4 * length / reduction


def test_a_crop_has_the_original_pixels_and_no_nan():
    image = crop(0).astype(np.float32)
    image[:3, :3] = np.nan
    picture = Picture.from_array(image)
    (example,) = crop_heads(picture, extract_heads(picture.grey(), SpermSettings(crops=True)), ["normal"])
    assert np.isfinite(example.picture.planes[0]).all()
    np.testing.assert_array_equal(example.picture.planes[0][3:], image[3:])


def test_a_threshold_is_refused_with_a_learned_model(learned_model, deviation_model, crops):
    settings = SpermSettings(threshold=3)
    assert deviation_model.uses_threshold and not learned_model.uses_threshold
    with pytest.raises(ModelError, match="Leave the threshold out"):
        analyze_sample([crop(0)], model=learned_model, settings=settings)
    with pytest.raises(ModelError, match="Leave the threshold out"):
        evaluate_sperm_model(crops / "test", learned_model, settings)


def test_the_8_bit_detector_runs_on_stills_only_for_green_red_without_a_model(deviation_model):
    def detector(stain, model=None):
        return weights_for(SpermSettings(stain=stain), model)["sperm-detector"]

    assert detector("green-red") == manifest()["in_use"]["sperm-quick-detector"]
    assert detector("none") == detector("eosin") == detector("green-red", deviation_model) != detector("green-red")
