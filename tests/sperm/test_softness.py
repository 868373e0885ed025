from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers import crop
from PIL import Image

from napari_gametes import SpermSettings, analyze_sample
from napari_gametes.sperm.classify.model import load_model
from napari_gametes.sperm.classify.softness import softened, softness_of
from napari_gametes.sperm.extract import extract_heads

CROPS = SpermSettings(crops=True)


def defocused(image, sigma):
    return cv2.GaussianBlur(image, (0, 0), sigma)


def test_a_sharp_and_a_soft_head_are_softened_to_one_view():
    sharp = extract_heads(crop(1), CROPS)
    soft = replace(sharp, views=defocused(sharp.views[0], 1.2)[None])
    assert softness_of(soft) > 1.1 * softness_of(sharp)
    softness = 1.1 * softness_of(soft)[0]
    gap_before = np.abs(sharp.views.astype(float) - soft.views).mean()
    gap_after = np.abs(softened(sharp, softness).views - softened(soft, softness).views).mean()
    assert gap_after < gap_before / 3


def test_a_flat_view_stays_finite():
    head = extract_heads(crop(1), CROPS)
    flat = replace(head, views=np.full_like(head.views, 128))
    assert np.isfinite(softness_of(flat)).all()
    assert np.isfinite(softened(flat, 0.05).patterns).all()


def test_a_saved_model_grades_sharp_crops_and_refuses_soft_ones(learned_model, tmp_path):
    learned_model.save(tmp_path / "model.npz")
    model = load_model(tmp_path / "model.npz")
    assert model.classifier.softness == learned_model.classifier.softness
    crops = [crop(seed) for seed in range(700, 710)]
    assert analyze_sample(crops, settings=CROPS, model=model).summary["percent_normal"] >= 80
    soft = analyze_sample([defocused(image, 2) for image in crops], settings=CROPS, model=model)
    assert "softer" in soft.note
    assert np.isnan(soft.summary["percent_normal"])


def test_defocus_leaves_the_bundled_models_percentage_or_withholds_it(real_images):
    paths = sorted((real_images / "sperm-human-stained/images").iterdir())[:20]
    fields = [np.asarray(Image.open(path).convert("L").reduce(2)) for path in paths]

    def percent_normal(images):
        return analyze_sample(images, model="human-stained").summary["percent_normal"]

    assert percent_normal([defocused(field, 1.5) for field in fields]) == pytest.approx(percent_normal(fields), abs=5)
    assert np.isnan(percent_normal([defocused(field, 3) for field in fields]))
