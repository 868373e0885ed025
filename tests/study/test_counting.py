"""Each cell counts once, percentages add up, and implausible values are withheld."""

from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest
import tifffile
from helpers import cells_of, read, review_of, save, scored_ids, small_field

from napari_gametes import (
    OocyteSettings,
    SpermSettings,
    analyze_files,
    analyze_oocytes,
    analyze_sperm,
    open_frames,
    track_file,
)
from napari_gametes.oocyte.simulate.still import oocyte_image
from napari_gametes.sperm.classify.scoring import sample_reference
from napari_gametes.sperm.segment.cover import fill_covered
from napari_gametes.sperm.stills.summary import FINDING_PERCENTAGES
from napari_gametes.study.stills.labelling import set_label

SPERM = SpermSettings()
ONCE = ["distinct_scored", "under_200", "percent_normal", "ci_low", "ci_high", "length_px_mean", "length_px_sd"]


def samples_of(folder, settings=SPERM, **options):
    return analyze_files(folder, folder.with_name("out"), settings, **options).samples.set_index("sample")


def next_frame(image, seed):
    """Return an image with new noise and a little drift."""
    noise = np.random.default_rng(seed).normal(0, 2, image.shape)
    return np.clip(np.roll(image, seed, axis=1) + noise, 0, 255).astype(np.uint8)


def imagej(path, pixels, axes="YX", pixel_size=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    calibration = {"resolution": (1 / pixel_size,) * 2} if pixel_size else {}
    metadata = {"axes": axes, "unit": "um"} if pixel_size else {"axes": axes}
    tifffile.imwrite(path, np.asarray(pixels), imagej=True, metadata=metadata, **calibration)


def test_copies_keep_their_rows_but_count_once_and_only_within_a_sample(tmp_path, deviation_model):
    for seed in range(3):
        for name in (f"once/{seed}.png", f"copies/{seed}.png", f"copies/Copy of {seed}.bmp"):
            save(tmp_path / "in" / name, small_field(seed))
    save(tmp_path / "in/copies/third.png", small_field(0))
    samples = samples_of(tmp_path / "in", model=deviation_model)
    pd.testing.assert_series_equal(samples.loc["copies", ONCE], samples.loc["once", ONCE], check_names=False)
    assert samples.scored["copies"] > 2 * samples.scored["once"] == 2 * samples.distinct_scored["once"]
    assert "another image: 4" in samples.note["copies"] and "another image" not in samples.note["once"]


def test_frames_saved_as_files_count_once_in_any_order(tmp_path, deviation_model):
    for seed in range(3):
        save(tmp_path / f"in/once/{seed}.png", small_field(seed))
        for frame in range(4):
            save(tmp_path / f"in/frames/{frame} of {seed}.jpg", next_frame(small_field(seed), frame))
    samples = samples_of(tmp_path / "in", model=deviation_model)
    assert samples.distinct_scored["frames"] == pytest.approx(samples.scored["once"], abs=1)
    assert samples.scored["frames"] > 3 * samples.scored["once"]


def test_duplicates_do_not_count_towards_a_reference(tmp_path):
    for frame in range(5):
        save(tmp_path / f"in/{frame}.png", next_frame(small_field(0), frame))
    (sample,) = samples_of(tmp_path / "in").itertuples()
    assert sample.scored >= 30 and "a reference needs 20 heads" in sample.note


def test_one_oocyte_in_many_files_counts_once_but_similarly_centred_oocytes_do_not(tmp_path):
    for number in range(5):
        save(tmp_path / f"in/one/{number}.png", next_frame(oocyte_image(3).image, number))
        cell = oocyte_image(number + 3).image
        found = analyze_oocytes(cell).table.iloc[0]
        zoom = 160 / found.diameter_px
        centring = np.array([[zoom, 0, 200 - zoom * found.x], [0, zoom, 200 - zoom * found.y]])
        centred = cv2.warpAffine(cell, centring, (400, 400), borderMode=cv2.BORDER_REPLICATE)
        save(tmp_path / f"in/many/{number}.png", centred)
    samples = samples_of(tmp_path / "in", OocyteSettings())
    assert samples.scored.tolist() == [5, 5] and samples.distinct_scored.to_dict() == {"many": 5, "one": 1}
    assert samples.polar_body_visible["one"] == 1 and np.isnan(samples.ci_low["one"])
    assert samples.ci_high["many"] - samples.ci_low["many"] > 40


def test_a_label_in_one_frame_applies_to_the_cell_in_its_duplicates(tmp_path):
    for number in range(3):
        save(tmp_path / f"in/{number}.png", next_frame(oocyte_image(3).image, number))
    review = review_of(tmp_path / "in", OocyteSettings())
    set_label(review, 3, "no polar body visible")
    assert review.summaries()[0]["percent_visible"] == 0
    set_label(review, 3, "rejected")
    assert review.summaries()[0]["distinct_scored"] == 0


def test_a_focal_stack_gives_each_head_once_and_a_stack_of_fields_gives_all(tmp_path, deviation_model):
    fields = [small_field(seed) for seed in range(3)]
    for number, field in enumerate(fields):
        save(tmp_path / f"in/sharp/{number}.png", field)
        planes = [cv2.GaussianBlur(field, (0, 0), blur) if blur else field for blur in (4, 2, 0, 1.5, 3)]
        imagej(tmp_path / f"in/focus/{number}.tif", planes, "ZYX")
    imagej(tmp_path / "in/fields/all.tif", fields, "ZYX")
    samples = samples_of(tmp_path / "in", model=deviation_model)
    for name in ("focus", "fields"):
        pd.testing.assert_series_equal(
            samples.loc[name, ["scored", *ONCE]], samples.loc["sharp", ["scored", *ONCE]], check_names=False
        )
    assert set(read(tmp_path / "out", "heads").query("sample == 'focus' and status == 'scored'").frame) == {2}


def test_a_video_and_its_copy_count_as_one_frame_with_no_interval(tmp_path, deviation_model):
    frames = [np.zeros_like(small_field(0)), *(next_frame(small_field(0), frame) for frame in range(3))]
    for name in ("video", "copy"):
        imagej(tmp_path / f"in/{name}.tif", frames, "TYX")
    (sample,) = samples_of(tmp_path / "in", model=deviation_model).itertuples()
    assert sample.distinct_scored == 8 and sample.scored > 40 and np.isnan(sample.ci_low)


@pytest.mark.parametrize("model", [None, "deviation_model", "learned_model"])
def test_the_users_classes_always_count_and_the_percentages_add_up(study, tmp_path, request, model):
    review = review_of(study, model=model and request.getfixturevalue(model))
    for cell, name in zip(scored_ids(review), ["abnormal"] * 5 + ["normal"] * 3 + ["rejected"], strict=False):
        set_label(review, cell, name)
    result = review.save(tmp_path / "out")
    samples = read(tmp_path / "out", "samples").set_index("sample")
    first = samples.loc["boar A"]
    of_findings = [percentage.columns[0].name for percentage in FINDING_PERCENTAGES]
    assert first.drop(of_findings).filter(like="percent_").sum() == pytest.approx(100, abs=0.01)
    assert first.classified == (first.scored if model else 8)
    assert first.percent_abnormal == pytest.approx(500 / first.classified, abs=0.01)
    assert first.ci_low_abnormal < first.percent_abnormal < first.ci_high_abnormal
    assert ("8 of" in str(first.note)) == (model is None)
    assert samples.percent_abnormal["boar B"] == pytest.approx(0 if model else np.nan, nan_ok=True)
    assert "% abnormal" in result.lines(1)[0] and "% abnormal" in (result.folder / "report.html").read_text("utf-8")


@pytest.mark.parametrize("label", ["rejected", "debris"])
def test_heads_that_the_user_excluded_are_not_in_the_reference(field, tmp_path, label):
    review = review_of(save(tmp_path / "in/field.png", field.image))
    before = cells_of(review).set_index("id")
    left_out = before.deviation.nsmallest(4).index
    changes = []
    review.listeners.append(changes.append)
    for cell in left_out:
        set_label(review, cell, label)
    assert set(changes) == {"scores"}

    frame = review.results.stack.frames[0]
    others = frame.cells[(frame.cells.status == "scored") & ~np.isin(frame.cells.labels, left_out)]
    reference = sample_reference(others.patterns[~others.covered.any(axis=1)])
    expected = reference.deviations(fill_covered(others.patterns, others.covered, reference.mean))
    is_kept = ~others.is_grazed | (expected < 4.25)  # an object that touches a head may cause its deviation
    analyze_files(tmp_path / "in", tmp_path / "out", SPERM)
    for table in (cells_of(review), read(tmp_path / "out", "heads")):
        deviations = table.set_index("label").deviation
        assert set(deviations.dropna().index) == set(others.labels[is_kept])
        np.testing.assert_allclose(deviations[others.labels[is_kept]], expected[is_kept], atol=1e-3)
    assert np.abs(before.deviation[others.labels] - expected).max() > 0.05


@pytest.mark.parametrize(
    ("pixel_sizes", "cause"),
    [
        ([5.29], "would make a head 2"),
        ([0.002], "would make a head 0.0"),
        ([0.2, 0.2, 2.0], "runs from 0.2 to 2 µm"),
        ([0.05, 0.5], "runs from 0.05 to 0.5 µm"),
        ([0.3, 0.3, 2.0], "a pixel size of 2 µm would make"),
        ([0.2, 0.25], ""),
    ],
)
def test_an_implausible_pixel_size_gives_no_micrometres_and_names_the_cause(tmp_path, pixel_sizes, cause):
    for seed, pixel_size in enumerate(pixel_sizes):
        imagej(tmp_path / f"in/suspect/{seed}.tif", small_field(seed), pixel_size=pixel_size)
    imagej(tmp_path / "in/good/0.tif", small_field(0), pixel_size=0.2)
    samples = samples_of(tmp_path / "in")
    heads = read(tmp_path / "out", "heads").query("sample == 'suspect'")
    assert cause in samples.note["suspect"] and ("No figures in µm" in samples.note["suspect"]) == bool(cause)
    assert heads.filter(like="_um").isna().all(axis=None) == bool(cause) == np.isnan(samples.length_um_mean["suspect"])
    assert heads.length_px.notna().all() and samples.length_um_mean["good"] == pytest.approx(8.8, abs=0.6)


def test_a_wrong_pixel_size_is_caught_everywhere_and_changes_no_class(oocyte, learned_model, tmp_path):
    unknown, wrong = (analyze_sperm(small_field(0), model=learned_model, pixel_size=size) for size in (None, 5))
    assert "would make a head" in wrong.note
    pd.testing.assert_frame_equal(wrong.table, unknown.table)
    still = analyze_oocytes(oocyte.image, pixel_size=40)
    assert "would make an oocyte" in still.note and still.table.diameter_um.isna().all()
    imagej(tmp_path / "video.tif", [oocyte.image] * 3, "TYX")
    result = track_file(tmp_path / "video.tif", tmp_path / "out", OocyteSettings(pixel_size=40))
    assert "would make an oocyte" in result.samples.note[0] and read(result.folder, "oocytes").diameter_um.isna().all()


def test_a_pixel_size_given_after_the_analysis_measures_again(tmp_path):
    review = review_of(save(tmp_path / "in/1.png", small_field(0)))
    for pixel_size in (0.2, 9, 0.25, None):
        review.change_settings(pixel_size=pixel_size)
        fresh = review_of(tmp_path / "in/1.png", SpermSettings(pixel_size=pixel_size))
        pd.testing.assert_frame_equal(cells_of(review), cells_of(fresh))
        pd.testing.assert_frame_equal(pd.DataFrame(review.summaries()), pd.DataFrame(fresh.summaries()))


def test_masks_carry_the_pixel_size_of_the_file_or_the_user(tmp_path, oocyte):
    imagej(tmp_path / "in/1.tif", [oocyte.image] * 2, "TYX", pixel_size=0.65)
    for name, pixel_size in (("file", None), ("user", 0.5)):
        settings = OocyteSettings(pixel_size=pixel_size)
        analyze_files(tmp_path / "in", tmp_path / name, settings)
        track_file(tmp_path / "in/1.tif", tmp_path / f"{name} track", settings)
        for folder in (name, f"{name} track"):
            with open_frames(tmp_path / folder / "masks/1.tif.tif") as mask:
                assert mask.pixel_size == pytest.approx(pixel_size or 0.65)


def test_a_models_warning_appears_in_the_note(tmp_path, learned_model):
    save(tmp_path / "in/1.png", small_field(0))
    model = replace(learned_model, warning="No better than chance.")
    assert "No better than chance." in samples_of(tmp_path / "in", model=model).note["in"]
    assert "No better than chance." in analyze_sperm(small_field(0), model=model).note


def test_pixels_that_are_not_square_give_true_shapes_and_masks_that_fit_the_file(tmp_path, oocyte):
    height, width = oocyte.image.shape
    squeezed = cv2.resize(oocyte.image, (width * 3 // 4, height), interpolation=cv2.INTER_AREA)
    metadata = {"axes": "TYX", "unit": "um"}
    file = tmp_path / "1.tif"
    tifffile.imwrite(file, np.array([squeezed] * 2), imagej=True, resolution=(1.5, 2), metadata=metadata)
    true = analyze_oocytes(oocyte.image, pixel_size=0.5).table.iloc[0]
    for result in (analyze_files(file, tmp_path / "stills", OocyteSettings()), track_file(file, tmp_path / "tracks")):
        cell = read(result.folder, "oocytes").iloc[0]
        assert cell.diameter_um == pytest.approx(true.diameter_um, rel=0.01) and "square" in result.samples.note[0]
        mask = tifffile.imread(result.folder / "masks/1.tif.tif")[0]
        assert mask.shape == squeezed.shape and np.argwhere(mask)[:, 1].mean() == pytest.approx(0.75 * true.x, abs=1)


@pytest.mark.parametrize(("axes", "error"), [("ZYX", ""), ("TZYX", "2 focal planes"), ("RTYX", "2 places")])
def test_tracking_treats_slices_as_time_but_refuses_focal_planes_and_positions(tmp_path, oocyte, axes, error):
    stack = np.broadcast_to(oocyte.image, (*[2] * (len(axes) - 2), *oocyte.image.shape))
    tifffile.imwrite(tmp_path / "1.tif", stack, imagej="R" not in axes, metadata={"axes": axes})
    result = track_file(tmp_path / "1.tif", tmp_path / "out")
    assert result.samples.frames.tolist() == ([] if error else [2]) and error in "".join(result.errors.error)
