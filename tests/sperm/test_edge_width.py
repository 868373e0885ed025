from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers import crop
from PIL import Image

from napari_gametes import SpermSettings, analyze_sample, train_sperm_model
from napari_gametes.sperm.classify.model import load_model
from napari_gametes.sperm.classify.optics import blur_to_edge_width, edge_widths
from napari_gametes.sperm.stills.extract import extract_heads

CROPS = SpermSettings(crops=True)


def defocused(image, sigma):
    return cv2.GaussianBlur(image, (0, 0), sigma)


def test_a_sharp_and_a_defocused_head_are_blurred_to_the_same_view():
    sharp = extract_heads(crop(1), CROPS)
    blurred = replace(sharp, views=defocused(sharp.views[0], 1.2)[None])
    assert edge_widths(blurred) > 1.1 * edge_widths(sharp)
    edge_width = 1.1 * edge_widths(blurred)[0]
    gap_before = np.abs(sharp.views.astype(float) - blurred.views).mean()
    gap_after = np.abs(
        blur_to_edge_width(sharp, edge_width).views - blur_to_edge_width(blurred, edge_width).views
    ).mean()
    assert gap_after < gap_before / 3


def test_a_flat_view_stays_finite():
    head = extract_heads(crop(1), CROPS)
    flat = replace(head, views=np.full_like(head.views, 128))
    assert np.isfinite(edge_widths(flat)).all()
    assert np.isfinite(blur_to_edge_width(flat, 0.05).patterns).all()


def test_a_saved_model_classifies_sharp_crops_but_not_blurred_ones(learned_model, tmp_path):
    learned_model.save(tmp_path / "model.npz")
    model = load_model(tmp_path / "model.npz")
    assert model.classifier.edge_width == learned_model.classifier.edge_width
    crops = [crop(seed) for seed in range(700, 710)]
    assert analyze_sample(crops, settings=CROPS, model=model).summary["percent_normal"] >= 80
    blurred = analyze_sample([defocused(image, 2) for image in crops], settings=CROPS, model=model)
    assert "softer" in blurred.note
    assert np.isnan(blurred.summary["percent_normal"])


def test_defocus_leaves_the_bundled_models_percentage_unchanged_or_unreported(real_images):
    paths = sorted((real_images / "sperm-human-stained/images").iterdir())[:20]
    fields = [np.asarray(Image.open(path).convert("L").reduce(2)) for path in paths]

    def percent_normal(images):
        return analyze_sample(images, model="human-stained").summary["percent_normal"]

    assert percent_normal([defocused(field, 1.5) for field in fields]) == pytest.approx(percent_normal(fields), abs=5)
    assert np.isnan(percent_normal([defocused(field, 3) for field in fields]))


def test_slight_defocus_does_not_change_a_models_deviations(deviation_model, crops, tmp_path, monkeypatch):
    deviation_model.save(tmp_path / "model.npz")
    model = load_model(tmp_path / "model.npz")
    heads = [crop(seed) for seed in range(700, 720)]

    def deviation(model, sigma):
        images = [defocused(image, sigma) for image in heads] if sigma else heads
        return analyze_sample(images, settings=CROPS, model=model).table.deviation.mean()

    monkeypatch.setattr("napari_gametes.sperm.classify.training._EDGE_WIDTH_ROOM", 0)
    as_released = replace(train_sperm_model(crops / "train")[0], pattern_edge_width=None)
    assert deviation(as_released, 0.7) != pytest.approx(deviation(as_released, 0), rel=0.08)
    assert deviation(model, 0.7) == pytest.approx(deviation(model, 0), rel=0.04)
    assert "softer" in analyze_sample([defocused(image, 2) for image in heads], settings=CROPS, model=model).note


@pytest.mark.parametrize("gamma", [0.6, 1.6])
def test_a_cameras_gamma_leaves_the_bundled_models_percentage_unchanged(real_images, gamma):
    paths = sorted((real_images / "sperm-human-stained/images").iterdir())[:24]
    fields = [np.asarray(Image.open(path).reduce(2)) for path in paths]
    toned = [np.rint(255 * (field / 255) ** gamma).astype(np.uint8) for field in fields]
    before, after = (analyze_sample(each, model="human-stained").summary["percent_normal"] for each in (fields, toned))
    assert after == pytest.approx(before, abs=3)
