"""A sperm model is evaluated on held-out heads, and training reports every problem with its input."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from helpers import as_jpeg, crop, review_of
from PIL import Image

from napari_gametes import SpermSettings, evaluate_sperm_model, train_sperm_model
from napari_gametes.core.cells import DEBRIS, REJECTED
from napari_gametes.core.errors import ModelError
from napari_gametes.core.picture import to_grey
from napari_gametes.sperm.classify.labelled import LabelledHeads, group_duplicate_heads, read_crops
from napari_gametes.sperm.classify.model import load_model
from napari_gametes.sperm.classify.training import cross_validate_threshold, fit_model, learned_chance_warning
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.stills.extract import extract_heads
from napari_gametes.sperm.stills.review import collect_labelled_heads
from napari_gametes.study.stills.labelling import set_label
from napari_gametes.study.training_set.writer import TrainingSetWriter

DEVIATION = SpermSettings()
LEARNED = SpermSettings(method="learned")


def next_frame(image):
    """Shift the head a little, and add new noise."""
    noise = np.random.default_rng(0).normal(0, 3, image.shape)
    return np.clip(np.roll(image, (2, -3), axis=(0, 1)) + noise, 0, 255).astype(np.uint8)


@pytest.fixture(scope="module")
def labelled(crops):
    return read_crops(crops / "train", DEVIATION)


@pytest.fixture(scope="module")
def normal_heads(labelled):
    return labelled.heads[labelled.classes == "normal"]


def with_classes(heads, classes):
    return LabelledHeads(heads, np.array(classes), np.full(len(heads), np.nan), np.zeros(len(heads)))


@pytest.mark.parametrize("seed", range(4))
def test_random_labels_give_a_warning_and_never_an_inverted_model(normal_heads, seed):
    classes = np.random.default_rng(seed).permutation(["normal", "bent"] * 15)
    model, evaluation = fit_model(with_classes(normal_heads, classes), LEARNED)
    probabilities = model.classifier.head_probabilities(normal_heads, np.ones(30))
    assert np.mean(np.array(model.classes)[probabilities.argmax(axis=1)] == classes) >= 0.5
    assert "no better than chance" in model.warning
    assert model.warning in str(evaluation) and model.warning == evaluation.warning


def test_a_deviation_model_at_chance_has_a_warning(normal_heads, crops):
    model, _ = fit_model(with_classes(normal_heads, ["normal", "bent"] * 15), DEVIATION)
    assert "no better than chance" in model.warning
    assert str(evaluate_sperm_model(crops / "test", model)).count(model.warning) == 1


def test_good_models_have_no_warning(learned_model, deviation_model):
    assert learned_model.warning == deviation_model.warning == ""


def test_a_threshold_is_not_tested_on_the_heads_that_it_was_fitted_to():
    rng = np.random.default_rng(0)
    accuracies = [cross_validate_threshold(*rng.normal(3, 0.3, (2, 10))).balanced_accuracy for _ in range(40)]
    assert np.mean(accuracies) < 0.53


def test_easy_debris_does_not_hide_that_heads_are_at_chance():
    truth = np.repeat(["normal", "bent", DEBRIS], 40)
    predicted = np.array(["normal", "bent"] * 40 + [DEBRIS] * 40)
    assert "normal against the others" in learned_chance_warning(truth, predicted)
    assert learned_chance_warning(truth, truth) == ""


def test_an_inverted_model_of_an_earlier_release_scores_as_before_and_warns(learned_model, tmp_path):
    svm = learned_model.classifier.svm
    inverted = replace(
        learned_model, classifier=replace(learned_model.classifier, svm=replace(svm, slopes=-svm.slopes))
    )
    inverted.without_training_images().save(tmp_path / "model.npz")
    loaded = load_model(tmp_path / "model.npz")
    assert "inverted" in loaded.warning
    assert loaded.fingerprint == inverted.fingerprint


@pytest.fixture(scope="module")
def copied_heads():
    """Twenty normal heads, followed by four sets of duplicates of them."""
    images = [crop(seed) for seed in range(20)]
    transforms = (np.copy, as_jpeg, np.fliplr, np.rot90, next_frame)
    settings = SpermSettings(crops=True)
    return Heads.joined(
        [extract_heads(to_grey(transform(image)), settings) for transform in transforms for image in images]
    )


def test_duplicates_are_grouped_and_different_heads_are_not(copied_heads, labelled):
    assert group_duplicate_heads(copied_heads).tolist() == list(range(20)) * 5
    assert len(set(group_duplicate_heads(labelled.heads))) == len(labelled.heads)


@pytest.mark.parametrize("settings", [DEVIATION, LEARNED], ids=["deviation", "learned"])
def test_duplicates_count_once_and_do_not_inflate_the_accuracy(copied_heads, settings):
    model, evaluation = fit_model(with_classes(copied_heads, ["normal", "bent"] * 50), settings)
    _, without_copies = fit_model(with_classes(copied_heads[:20], ["normal", "bent"] * 10), settings)
    assert evaluation.confusion.counts.sum() == 20
    assert evaluation.confusion.balanced_accuracy < 0.75
    np.testing.assert_array_equal(evaluation.normal, without_copies.normal)
    assert "80 heads are copies" in evaluation.note
    assert model.warning


def test_duplicates_do_not_count_towards_the_minimum(tmp_path):
    (tmp_path / "normal").mkdir()
    for number in range(12):
        Image.fromarray(np.rot90(crop(number // 4), number)).save(tmp_path / "normal" / f"{number}.png")
    with pytest.raises(ModelError, match=r"7 more normal.*9 heads are copies"):
        train_sperm_model(tmp_path)


@pytest.mark.parametrize(
    ("usual", "odd", "expected_note"),
    [
        (5.3, 5.3, "outside 1.5 to 60"),
        (0.2, 0.02, "outside 1.5 to 60"),
        (0.1, 1.0, "run from 0.1 to 1"),
        (0.2, np.nan, "no pixel size"),
    ],
)
def test_a_wrong_pixel_size_stays_out_of_the_model_and_is_named(labelled, deviation_model, usual, odd, expected_note):
    pixel_sizes = np.array([odd] * 2 + [usual] * (len(labelled.heads) - 2))
    model, evaluation = fit_model(replace(labelled, pixel_sizes=pixel_sizes), DEVIATION)
    assert model.size.micrometres is None
    assert model.fingerprint == deviation_model.fingerprint
    assert expected_note in evaluation.note


def test_a_given_pixel_size_is_used_or_rejected_when_retraining(deviation_model, tmp_path):
    path = tmp_path / "model.npz"
    replace(deviation_model, examples=deviation_model.examples[:12]).save(path)
    first, _ = train_sperm_model(path, SpermSettings(pixel_size=0.1))
    first.save(path)
    second, _ = train_sperm_model(path, SpermSettings(pixel_size=0.2))
    assert second.size.micrometres == pytest.approx(2 * first.size.micrometres)
    assert {example.picture.pixel_size for example in second.examples} == {0.2}
    with pytest.raises(ModelError, match="Correct the pixel size"):
        train_sperm_model(path, SpermSettings(pixel_size=5))


def test_rejected_crops_and_debris_do_not_count_as_abnormal_heads(crops, tmp_path):
    for source, name in {"normal": "normal", "vacuole": "Rejected", "tapered": "Non-Sperm"}.items():
        shutil.copytree(crops / "test" / source, tmp_path / name)
    model, evaluation = train_sperm_model(tmp_path, LEARNED)
    assert model.classifier.classes == ("non_sperm", "normal")
    assert len(evaluation.other) == 0
    assert len(model.examples) == 20


def test_rejected_heads_and_debris_in_a_review_do_not_affect_the_model(field, tmp_path):
    Image.fromarray(field.image).save(tmp_path / "field.png")
    review = review_of(tmp_path / "field.png")
    cell_ids = review.results.stack.rows["id"][review.results.stack.rows["status"] == "scored"].tolist()
    writer = TrainingSetWriter(tmp_path / "cells")

    def trained():
        writer.submit(review, at_once=True).result()
        return fit_model(collect_labelled_heads(writer.store.examples(), [], DEVIATION), DEVIATION)[0]

    for cell_id in cell_ids[:12]:
        set_label(review, cell_id, "normal")
    before = trained()
    for cell_id, label in zip(cell_ids[12:24], [REJECTED, DEBRIS] * 6, strict=True):
        set_label(review, cell_id, "normal")
        set_label(review, cell_id, label)
    after = trained()
    np.testing.assert_array_equal(after.template.mean, before.template.mean)
    np.testing.assert_array_equal(after.optics.high, before.optics.high)
    assert (after.threshold, after.size.pixels) == (None, before.size.pixels)
    assert REJECTED not in {example.class_name for example in after.examples}
