"""The method of Sánchez, Petkov and Alegre, against values worked out by hand."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers import crop, dice, nearest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from napari_gametes import SpermSettings, analyze_sample, analyze_sperm, evaluate_sperm_model, train_sperm_model
from napari_gametes.core.errors import ModelError, SettingsError
from napari_gametes.core.labels import touches_border
from napari_gametes.core.picture import to_grey
from napari_gametes.io.archive import read_archive
from napari_gametes.learning import network
from napari_gametes.sperm.classify.model import adapt_settings_to_model, load_model, weights_for
from napari_gametes.sperm.measure import MEASURES
from napari_gametes.sperm.normalize import patterns_to_images, stack_with_mirrored
from napari_gametes.sperm.paper import PIXELS, Template, error_rates, find_best_threshold, leave_one_out_deviations
from napari_gametes.sperm.segment.pose import Poses
from napari_gametes.sperm.simulate.field import sperm_field
from napari_gametes.sperm.simulate.look import Look
from napari_gametes.sperm.stills.extract import describe_drawn_heads, extract_heads
from napari_gametes.vision.colour import Channels
from napari_gametes.vision.geometry import star_polygon

PUBLISHED = SpermSettings(as_published=True)


@pytest.fixture
def no_network(monkeypatch):
    def refuse(name):
        raise AssertionError(f"the network {name} was run")

    monkeypatch.setattr(network, "_session", refuse)


@pytest.mark.parametrize(
    "chosen",
    [SpermSettings(), SpermSettings(fit="paper"), SpermSettings(segmentation="paper"), PUBLISHED],
    ids=["default", "paper's fit", "paper's segmentation", "as published"],
)
def test_a_head_is_35_by_19_with_mean_100_and_sd_8_and_its_cap_on_the_left(field, chosen):
    result = analyze_sperm(field.image, settings=chosen)
    images = patterns_to_images(
        extract_heads(to_grey(field.image), chosen).patterns[result.table["class"] == "typical"]
    )
    assert len(images) >= 20
    assert images.shape[1:] == (19, 35)
    assert np.isfinite(images[0]).sum() == pytest.approx(np.pi * 17.5 * 9.5, rel=0.02)
    np.testing.assert_allclose(np.nanmean(images, (1, 2)), 100, atol=1e-3)
    np.testing.assert_allclose(np.nanstd(images, (1, 2)), 8, atol=1e-3)
    assert (images[:, 9, 5:11].mean(1) < images[:, 9, 24:30].mean(1)).all()
    assert result.threshold == 4.25


def test_deviation_is_the_largest_absolute_difference_in_sds():
    template = Template.from_patterns(np.array([[98.0], [102.0]]).repeat(PIXELS, 1))
    head = np.full((1, PIXELS), 100.0)
    head[0, 5], head[0, 200] = 105, 91
    assert template.deviations(head) == pytest.approx([4.5])


@pytest.mark.parametrize("face_count", [1, 2])
def test_left_out_deviations_equal_a_model_built_without_each_head(face_count):
    patterns = np.random.default_rng(0).normal(100, 3, (12, PIXELS))
    faces = stack_with_mirrored(patterns)[:face_count]
    for row, deviation in enumerate(leave_one_out_deviations(faces)):
        others = np.concatenate(np.delete(faces, row, axis=1))
        assert deviation == pytest.approx(Template.from_patterns(others).deviations(patterns)[row])


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.floats(10, 200), st.floats(0.2, 0.8), st.floats(-np.pi, np.pi), st.floats(-9000, 9000), st.booleans())
def test_the_pose_of_an_ellipse_has_its_axes(length, slimness, direction, offset, clockwise):
    true = Poses(np.array([[offset, 50.0]]), np.array([direction]), np.array([length]), np.array([length * slimness]))
    upright = star_polygon(np.zeros(2), np.ones(256)) * (length * slimness / 2, length / 2)
    outline = true.to_image(upright[None])
    np.testing.assert_allclose(true.to_head(outline)[0], upright, atol=1e-6)

    found = Poses.from_outlines(outline if clockwise else outline[:, ::-1], toward=true.directions + 1)
    np.testing.assert_allclose(found.centres, true.centres, atol=1e-6)
    np.testing.assert_allclose([found.lengths, found.widths], [true.lengths, true.widths], rtol=1e-3)
    assert np.cos(found.directions - direction) == pytest.approx(1)


def test_the_threshold_minimises_the_sum_of_both_errors():
    rng = np.random.default_rng(0)
    assert find_best_threshold(rng.normal(3.5, 0.5, 5000), rng.normal(5, 0.5, 500)) == pytest.approx(4.25, abs=0.08)
    rejected, accepted = error_rates(np.array([3, 4.25, 5, 4]), np.array([4, 4.25]), np.array([4.25]))
    assert (rejected[0], accepted[0]) == (0.5, 0.5)


def test_measures_of_an_ellipse():
    outline = star_polygon(np.zeros(2), np.ones(256)) * (10, 20)
    head = describe_drawn_heads(
        Channels.from_pixels(np.zeros((80, 80), np.float32)), outline[None] + 40, SpermSettings(), None
    )
    measures = {name: values[0] for name, values in MEASURES.apply(replace(head, outlines=outline[None]), 0.2).items()}
    expected = {"length_um": 8, "width_um": 4, "area_um2": 25.133, "perimeter_um": 19.377, "length_px": 40}
    expected |= {"ellipticity": 2, "elongation": 1 / 3, "rugosity": 0.8412, "regularity": 1}
    assert {name: measures[name] for name in expected} == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("chosen", [SpermSettings(segmentation="paper"), PUBLISHED], ids=["setting", "switch"])
def test_otsu_with_the_45_percent_and_border_rules(chosen):
    image = np.full((300, 400), 200, np.uint8)
    heads = {(60, 80): 1, (60, 200): 1, (60, 320): 1, (180, 80): 0.7, (180, 200): 0.5, (295, 320): 1}
    for (y, x), size in heads.items():
        cv2.ellipse(image, (x, y), (round(24 * size), round(13 * size)), 30, 0, 360, 60, -1)
    cv2.line(image, (80, 60), (10, 20), 60, 1)
    table = analyze_sperm(image, settings=chosen).table
    rows, gaps = nearest(table, list(heads))
    assert len(table) == 6 and gaps[:5].max() < 1
    assert rows.status.tolist() == ["scored"] * 4 + ["small", "border"]


@pytest.mark.parametrize(
    ("seeds", "options"),
    [(range(7000, 7008), {}), (range(6), {"shape": (900, 1200), "heads": 56})],
    ids=["default fields", "the samples"],
)
def test_as_published_scores_four_heads_in_five(no_network, seeds, options):
    """A true head counts when a scored region overlaps it with IoU over 0.5. Heads at the border count as missed."""
    is_scored = []
    is_whole = []
    scored_rows = 0
    for seed in seeds:
        field = sperm_field(seed, **options)
        result = analyze_sperm(field.image, settings=PUBLISHED)
        scored = result.table[result.table.status == "scored"]
        assert len(scored) >= 0.6 * len(field.heads)
        scored_rows += len(scored)
        truth = field.labels
        rows, _ = nearest(scored, [head.centre for head in field.heads])
        is_scored += [dice(result.labels == label, truth == true) > 2 / 3 for true, label in enumerate(rows.label, 1)]
        is_whole += [not touches_border(head.outline, truth.shape) for head in field.heads]
    assert np.mean(is_scored) >= 0.8
    assert np.mean(np.array(is_scored)[is_whole]) >= 0.93
    assert sum(is_scored) >= 0.85 * scored_rows


@pytest.mark.parametrize(
    "look",
    [Look(), Look(contrast=-0.6, tail_contrast=-0.3), Look(emitting=True, halo=0, tail_contrast=0)],
    ids=["dark", "bright", "fluorescent"],
)
def test_as_published_takes_the_denser_end_for_the_cap_under_uneven_light(no_network, look):
    field = sperm_field(3, heads=12, non_normal=0, touching=0, debris=0, margin=40, unevenness=0.3, look=look)
    grey = to_grey(field.image)
    found = extract_heads(grey, PUBLISHED)
    masked = extract_heads(grey, PUBLISHED, field.labels)
    drawn = describe_drawn_heads(
        Channels.from_pixels(grey), np.array([head.outline for head in field.heads]), PUBLISHED
    )
    for heads in (found, masked, drawn):
        assert (heads.status == "scored").sum() == len(field.heads)
        rows = [heads.row_at(*head.centre) for head in field.heads]
        assert np.cos(heads.directions[rows] - [head.direction for head in field.heads]).min() > 0.95
        assert np.isfinite(heads.trait("contrast")).all()
        assert np.isnan([heads.trait(name) for name in ("blur", "head", "tail")]).all()


def test_as_published_a_crop_gets_exactly_one_row(no_network):
    images = [crop(0), np.full((90, 90), 7), np.random.default_rng(0).normal(100, 3, (90, 90))]
    table = analyze_sample(images, settings=PUBLISHED.changed(crops=True)).table
    assert table.status.tolist() == ["scored", "missing", "missing"]
    assert table.length_px[0] == pytest.approx(44, rel=0.1)


def test_a_model_trained_as_published_is_applied_as_published(no_network, crops, field, tmp_path):
    train_sperm_model(crops / "train", PUBLISHED)[0].save(tmp_path / "model.npz")
    header, _ = read_archive(tmp_path / "model.npz")
    assert (header["as_published"], header["weights"], header["fit"]) == (True, {}, "paper")

    model = load_model(tmp_path / "model.npz")
    assert adapt_settings_to_model(model, SpermSettings(method="learned")).as_published
    assert weights_for(SpermSettings(), model) == {}
    assert analyze_sample([field.image], model=model).summary["percent_normal"] > 50
    assert evaluate_sperm_model(crops / "test", model).confusion.balanced_accuracy > 0.75
    assert train_sperm_model(tmp_path / "model.npz")[0].as_published
    with pytest.raises(AssertionError, match="was run"):  # so the fixture does catch a network
        analyze_sperm(field.image)


def test_as_published_the_model_is_the_unmirrored_mean_and_sd(no_network, crops):
    model, _ = train_sperm_model(crops / "train", PUBLISHED)
    images = [to_grey(Image.open(path)) for path in (crops / "train" / "normal").iterdir()]
    patterns = np.concatenate([extract_heads(grey, PUBLISHED.changed(crops=True)).patterns for grey in images])
    np.testing.assert_allclose(model.template.mean, patterns.mean(axis=0), atol=1e-3)
    np.testing.assert_allclose(model.template.sd, np.maximum(patterns.std(axis=0), 0.8), atol=1e-3)


def test_as_published_refuses_what_needs_a_network(field, deviation_model):
    with pytest.raises(SettingsError, match="'learned' is not in the paper"):
        SpermSettings(as_published=True, method="learned")
    with pytest.raises(ModelError, match="trained with the networks"):
        analyze_sperm(field.image, settings=PUBLISHED, model=deviation_model)
