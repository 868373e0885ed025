import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers import crop, save
from PIL import Image

from napari_gametes import SpermSettings, analyze_sample, analyze_sperm, evaluate_sperm_model, train_sperm_model
from napari_gametes.core.errors import InputError, ModelError
from napari_gametes.core.picture import to_grey
from napari_gametes.sperm.classify.scoring import sample_reference
from napari_gametes.sperm.paper import PIXELS
from napari_gametes.sperm.simulate.field import sperm_field
from napari_gametes.sperm.simulate.look import Look
from napari_gametes.sperm.stills.extract import extract_heads

CROPS = SpermSettings(crops=True)


@pytest.fixture(scope="module")
def pool():
    """The patterns of the normal and of the other scored heads in simulated fields with tails and debris.

    A head that another object touches is no part of a reference, so it is left out.
    """
    patterns = {True: [], False: []}
    for seed in range(100, 124):
        field = sperm_field(seed, (900, 1200), heads=40, non_normal=0.2)
        found = extract_heads(to_grey(field.image), SpermSettings())
        for head in field.heads:
            gaps = np.linalg.norm(found.centres - head.centre, axis=1)
            row = gaps.argmin()
            if (
                gaps[row] < 8
                and found.status[row] == "scored"
                and not (found.is_grazed[row] or found.covered[row].any())
            ):
                patterns[head.kind == "normal"].append(found.patterns[row])
    return np.array(patterns[True]), np.array(patterns[False])


@pytest.mark.parametrize("size", [20, 30, 50, 100, 400])
def test_a_samples_own_reference_has_low_error_rates_at_every_sample_size(pool, size):
    normal_pool, abnormal_pool = pool
    rng = np.random.default_rng(size)
    alone = []
    among = []
    caught = []
    for _ in range(30):
        normal = rng.permutation(normal_pool)[:size]
        abnormal = rng.permutation(abnormal_pool)[: size // 10]
        alone.append(sample_reference(normal).deviations(normal) >= 4.25)
        mixed = np.concatenate([abnormal, normal[len(abnormal) :]])
        atypical = sample_reference(mixed).deviations(mixed) >= 4.25
        caught.append(atypical[: len(abnormal)])
        among.append(atypical[len(abnormal) :])
    assert np.mean(alone) <= 0.05 and np.mean(among) <= 0.05
    assert np.mean(caught) >= 0.8


def test_identical_noisy_heads_are_typical():
    samples = np.random.default_rng(0).normal(100, 3, (20, 20, PIXELS))
    assert np.mean([sample_reference(heads).deviations(heads) >= 4.25 for heads in samples]) < 0.01


def test_a_reference_gives_no_percentage_and_needs_enough_heads(field):
    sample = analyze_sample([field.image])
    assert set(sample.table["class"].dropna()) == {"typical", "atypical"}
    assert np.isnan(sample.summary["percent_normal"]) and "percent_typical" not in sample.summary
    few = analyze_sperm(field.image[:400, :500])
    assert few.table.deviation.isna().all() and few.table["class"].isna().all() and few.table.area_px.notna().all()
    assert "needs 20 heads" in few.note


def test_the_deviation_map_shows_where_a_head_departs(field):
    result = analyze_sperm(field.image)
    worst = result.table.loc[result.table.deviation.idxmax()]
    assert result.labels.flat[result.deviation_map.argmax()] == worst.label
    assert result.deviation_map.max() == pytest.approx(worst.deviation, rel=0.15)


def test_a_models_threshold_applies_unless_overridden(field, deviation_model):
    result = analyze_sperm(field.image, model=deviation_model)
    assert result.threshold == deviation_model.threshold != 4.25
    scored = result.table[result.table.status == "scored"]
    assert (scored["class"] == np.where(scored.deviation < result.threshold, "normal", "non-normal")).all()
    assert set(
        analyze_sperm(field.image, model=deviation_model, settings=SpermSettings(threshold=99)).table["class"].dropna()
    ) == {"normal"}


def test_a_model_keeps_the_fit_it_was_trained_with(crops, field):
    model, _ = train_sperm_model(crops / "train", SpermSettings(fit="paper"))
    assert analyze_sperm(field.image, model=model).table.equals(
        analyze_sperm(field.image, model=model, settings=SpermSettings(fit="paper")).table
    )


def test_both_methods_classify_unseen_crops(crops, deviation_model, learned_model):
    by_deviation = evaluate_sperm_model(crops / "test", deviation_model)
    learned = evaluate_sperm_model(crops / "test", learned_model)
    assert by_deviation.confusion.classes == ["non-normal", "normal"] and by_deviation.confusion.balanced_accuracy > 0.9
    assert learned.confusion.classes == ["normal", "tapered", "vacuole"] and learned.confusion.balanced_accuracy > 0.9
    assert "false rejection" in str(by_deviation) and "95% interval" in str(learned)


def test_training_says_what_is_missing(tmp_path):
    with pytest.raises(InputError, match="one subfolder of crops for each class"):
        train_sperm_model(tmp_path)
    (tmp_path / "Normal").mkdir()
    for seed in range(7):
        Image.fromarray(crop(seed)).save(tmp_path / "Normal" / f"{seed}.png")
    with pytest.raises(ModelError, match="two classes: 5 of another class"):
        train_sperm_model(tmp_path, SpermSettings(method="learned"))
    with pytest.raises(ModelError, match="3 more normal"):
        train_sperm_model(tmp_path)


def test_a_learned_model_needs_no_normal_heads_and_skips_a_small_class(crops, tmp_path):
    for name in ("vacuole", "tapered"):
        shutil.copytree(crops / "test" / name, tmp_path / name)
    save(tmp_path / "giant/1.png", crop(1))
    model, evaluation = train_sperm_model(tmp_path)
    assert model.classes == tuple(evaluation.confusion.classes) == ("tapered", "vacuole")
    assert "Skipped classes with fewer than 5 cells: giant (1)" in str(evaluation)
    assert "false rejection" not in str(evaluation)


@pytest.mark.parametrize(
    "look",
    [Look(contrast=-0.6, tail_contrast=-0.3), Look(contrast=2, halo=0, tail_contrast=0.2)],
    ids=["bright", "stained"],
)
def test_heads_from_other_optics_are_not_classified(deviation_model, look):
    sample = analyze_sample([sperm_field(0, look=look).image], model=deviation_model)
    assert (
        "look unlike" in sample.note
        and sample.table["class"].isna().all()
        and np.isnan(sample.summary["percent_normal"])
    )


def test_a_bad_sample_at_another_magnification_is_still_scored(deviation_model):
    bad = sperm_field(0, (1200, 1600), heads=20, non_normal=1, look=replace(Look(), head_length=75))
    assert analyze_sample([bad.image], model=deviation_model).summary["percent_normal"] < 20


def test_the_bundled_model_classifies_stained_human_heads_but_not_bull_phase_contrast(real_images):
    def analyzed(folder):
        paths = sorted((real_images / folder).glob("*.jpg"))
        images = (np.asarray(Image.open(path)) for path in paths)
        return analyze_sample(images, model="human-stained", settings=SpermSettings(parts=False))

    assert "look unlike" in analyzed("sperm-bull-phase/images").note
    stained = analyzed("sperm-human-stained/images")
    assert "look unlike" not in stained.note
    # These fields have no classes to compare with, but a normal head is a regular oval of the usual proportions.
    scored = stained.table[stained.table.status == "scored"]
    is_normal = scored["class"] == "normal"
    shape_deviation = np.abs(np.log(scored.ellipticity / scored.ellipticity[is_normal].median()))
    assert is_normal.sum() >= 10 and (~is_normal).sum() >= 5
    assert shape_deviation[~is_normal].mean() > 1.5 * shape_deviation[is_normal].mean()
    assert stained.summary["percent_normal"] == pytest.approx(100 * is_normal.mean())


@pytest.mark.parametrize(("folder", "low", "high"), [("normal", 80, 100), ("abnormal", 0, 25)])
def test_the_bundled_model_agrees_with_the_labels_of_unseen_crops(real_images, folder, low, high):
    paths = sorted((real_images / "heads-smids" / "test" / folder).iterdir())[:40]
    sample = analyze_sample([np.asarray(Image.open(path)) for path in paths], settings=CROPS, model="human-stained")
    assert low <= sample.summary["percent_normal"] <= high


def test_size_counts_in_micrometres_and_the_assumption_is_stated_without_them(tmp_path):
    for kind in ("normal", "large"):
        (tmp_path / kind).mkdir()
        for seed in range(20):
            Image.fromarray(crop(seed, kind)).save(tmp_path / kind / f"{seed}.png")
    model, _ = train_sperm_model(tmp_path, SpermSettings(method="learned", pixel_size=0.2))
    doubled = [
        cv2.resize(crop(700, kind), None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC) for kind in ("normal", "large")
    ]
    known = analyze_sample(doubled, settings=CROPS, model=model, pixel_size=0.1)
    assert known.table["class"].tolist() == ["normal", "large"] and not known.note
    assert "median head is assumed" in analyze_sample(doubled, settings=CROPS, model=model).note
    assert "training crops' magnification" in analyze_sperm(crop(700), settings=CROPS, model=model).note


def test_summary_counts_fields_but_not_frames_of_one_video(deviation_model):
    fields = [sperm_field(seed, (900, 1200), heads=45).image for seed in range(9)]
    sample = analyze_sample(fields, model=deviation_model)
    summary = sample.summary
    scored = sample.table[sample.table.status == "scored"]
    assert summary["scored"] == len(scored) > 200 and not summary["under_200"]
    assert summary["ci_low"] < summary["percent_normal"] == pytest.approx(100 * (scored["class"] == "normal").mean())
    assert (summary["length_px_mean"], summary["length_px_sd"]) == pytest.approx(
        (scored.length_px.mean(), scored.length_px.std())
    )
    assert summary["excluded"] == sum(count for name, count in summary.items() if name.startswith("excluded_"))
    video = analyze_sample(
        [fields[0] + np.random.default_rng(seed).normal(0, 1, fields[0].shape) for seed in range(9)],
        model=deviation_model,
    ).summary
    once = analyze_sample(fields[:1], model=deviation_model).summary
    assert video["scored"] > 200 and video["under_200"]
    assert video["distinct_scored"] == pytest.approx(once["scored"], abs=2)
    assert video["ci_high"] - video["ci_low"] == pytest.approx(once["ci_high"] - once["ci_low"], abs=4)
