"""The numbers of Sánchez, Petkov and Alegre, against values worked out by hand."""

import cv2
import numpy as np
import pytest
from helpers import nearest

from napari_gametes import SpermSettings, analyze_sperm
from napari_gametes.sperm.classify.deviation import Template, best_threshold, error_rates, left_out_deviations
from napari_gametes.sperm.measure.morphometry import measure
from napari_gametes.sperm.normalize import PIXELS, as_images
from napari_gametes.vision.geometry import star


@pytest.mark.parametrize("fit", ["paper", "proportional"])
def test_a_head_is_35_by_19_with_mean_100_and_sd_8_and_its_cap_on_the_left(field, fit):
    result = analyze_sperm(field.image, settings=SpermSettings(fit=fit))
    images = as_images(result.field.heads.patterns[result.table["class"] == "typical"])
    assert images.shape[1:] == (19, 35)
    assert np.isfinite(images[0]).sum() == pytest.approx(np.pi * 17.5 * 9.5, rel=0.02)
    np.testing.assert_allclose(np.nanmean(images, (1, 2)), 100, atol=1e-3)
    np.testing.assert_allclose(np.nanstd(images, (1, 2)), 8, atol=1e-3)
    assert (images[:, 9, 5:11].mean(1) < images[:, 9, 24:30].mean(1)).all()
    assert result.threshold == 4.25


def test_deviation_is_the_largest_absolute_difference_in_sds():
    template = Template.of(np.array([[98.0], [102.0]]).repeat(PIXELS, 1))
    head = np.full((1, PIXELS), 100.0)
    head[0, 5], head[0, 200] = 105, 91
    assert template.deviations(head) == pytest.approx([4.5])


def test_left_out_deviations_equal_a_model_built_without_each_head():
    patterns = np.random.default_rng(0).normal(100, 3, (12, PIXELS))
    slow = [Template.of(np.delete(patterns, row, 0)).deviations(patterns[[row]])[0] for row in range(12)]
    assert left_out_deviations(patterns) == pytest.approx(slow)


def test_the_threshold_minimises_the_sum_of_both_errors():
    rng = np.random.default_rng(0)
    assert best_threshold(rng.normal(3.5, 0.5, 5000), rng.normal(5, 0.5, 500)) == pytest.approx(4.25, abs=0.08)
    rejected, accepted = error_rates(np.array([3, 4.25, 5, 4]), np.array([4, 4.25]), np.array([4.25]))
    assert (rejected[0], accepted[0]) == (0.5, 0.5)


def test_measures_of_an_ellipse():
    outline = star(np.zeros(2), np.ones(256)) * (10, 20)
    measures = {name: values[0] for name, values in measure(outline[None], 0.2).items()}
    expected = {"length_um": 8, "width_um": 4, "area_um2": 25.133, "perimeter_um": 19.377, "length_px": 40}
    expected |= {"ellipticity": 2, "elongation": 1 / 3, "rugosity": 0.8412, "regularity": 1}
    assert {name: measures[name] for name in expected} == pytest.approx(expected, rel=1e-3)


def test_otsu_with_the_45_percent_and_border_rules():
    image = np.full((300, 400), 200, np.uint8)
    heads = {(60, 80): 1, (60, 200): 1, (60, 320): 1, (180, 80): 0.7, (180, 200): 0.5, (295, 320): 1}
    for (y, x), size in heads.items():
        cv2.ellipse(image, (x, y), (round(24 * size), round(13 * size)), 30, 0, 360, 60, -1)
    cv2.line(image, (80, 60), (10, 20), 60, 1)
    table = analyze_sperm(image, settings=SpermSettings(segmentation="paper")).table
    rows, gaps = nearest(table, list(heads))
    assert len(table) == 6 and gaps[:5].max() < 1
    assert rows.status.tolist() == ["scored"] * 4 + ["small", "border"]
