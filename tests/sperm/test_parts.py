"""Tails, droplets and acrosomes: their detection, the user's corrections, and their percentages."""

from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest
import tifffile
from helpers import cells_of, nearest, open_review, read, review_of, save
from scipy import ndimage
from scipy.spatial import KDTree

from napari_gametes import SpermSettings, analyze_files, analyze_sample, analyze_sperm, train_sperm_model
from napari_gametes.core.errors import ModelError
from napari_gametes.core.layers import ShapeEdit
from napari_gametes.core.threads import limit_threads
from napari_gametes.sperm.classify.labelled import LabelledHeads
from napari_gametes.sperm.classify.training import fit_model
from napari_gametes.sperm.findings import next_finding_value
from napari_gametes.sperm.parts import anatomy, names
from napari_gametes.sperm.simulate.field import sperm_field
from napari_gametes.sperm.simulate.look import Look
from napari_gametes.sperm.stills.layers import read_tail_edits, tail_paths
from napari_gametes.study.stills.labelling import set_label
from napari_gametes.vision.geometry import distances_along, resample_path

LOOK = Look(head_length=30, variety=0.1)
REACH = 170  # pixels; no tail of that look is longer


def roomy_field(seed, heads=8, **look):
    """Return a field in which every tail lies inside the image."""
    options = {"touching": 0, "debris": 0, "non_normal": 0, "margin": REACH}
    return sperm_field(seed, (760, 860), heads=heads, look=replace(LOOK, **look), **options)


def rows_of(field, result=None):
    return nearest((result or analyze_sperm(field.image)).table, [head.centre for head in field.heads])[0]


@pytest.mark.parametrize("seed", range(3))
def test_each_head_gets_its_own_flagellum_and_its_length(seed):
    field = roomy_field(seed, heads=12)
    result = analyze_sperm(field.image, pixel_size=0.3)
    owners, codes = result.parts
    rows = rows_of(field, result)
    on_own_line, errors = [], []
    for row, tail in zip(rows.itertuples(), field.tails, strict=True):
        drawn = np.argwhere((owners == row.label) & (codes >= names.MIDPIECE_CODE))
        on_own_line.append(len(drawn) and (KDTree(resample_path(tail.path, 1)).query(drawn)[0] < 5).mean())
        errors.append(row.flagellum_length_px / distances_along(tail.path)[-1] - 1)
    assert np.mean(on_own_line) > 0.9
    assert np.nanmedian(np.abs(errors)) < 0.04
    np.testing.assert_allclose(rows.flagellum_length_um, 0.3 * (rows.midpiece_length_px + rows.tail_length_px))
    np.testing.assert_array_equal(owners[result.labels > 0], result.labels[result.labels > 0])


@pytest.mark.parametrize(
    ("look", "column", "found"),
    [
        ({}, "tail", {"normal"}),
        ({}, "droplet", {"none"}),
        ({"bent": 1}, "tail", {"bent"}),
        ({"coiled": 1}, "tail", {"coiled"}),
        ({"droplets": 1}, "droplet", {"proximal", "distal"}),
    ],
)
def test_tails_and_droplets_are_classified(look, column, found):
    rows = pd.concat([rows_of(roomy_field(seed, **look)) for seed in (5, 6, 7)])
    assert rows[column].isin(found).mean() > 0.8


def test_a_detached_head_is_a_finding_only_where_tails_show():
    field = roomy_field(6, heads=10, tailless=0.35)
    assert (rows_of(field)["tail"] == "absent").tolist() == [tail is None for tail in field.tails]
    nuclei = analyze_sample([roomy_field(6, emitting=True, halo=0, tail_contrast=0, acrosome=0.9).image])
    assert nuclei.table[["tail", "droplet", "flagellum_length_px"]].isna().all(axis=None)
    assert np.isnan(nuclei.summary["percent_tail_absent"])


def test_a_head_in_a_fainter_dye_is_not_called_detached():
    field = roomy_field(6, heads=10, tailless=0.35)
    has_no_tail = np.array([tail is None for tail in field.tails])
    near_one = KDTree([head.centre for head, bare in zip(field.heads, has_no_tail, strict=True) if bare])
    is_faint = near_one.query(np.moveaxis(np.indices(field.image.shape), 0, -1))[0] < 0.7 * LOOK.head_length
    background = ndimage.median_filter(field.image[::8, ::8], 15).repeat(8, 0).repeat(8, 1)[:760, :860]
    image = np.where(is_faint, 0.35 * field.image + 0.65 * background, field.image)
    rows = rows_of(field, analyze_sperm(image, mask=field.labels))
    assert (rows["tail"] == "normal").sum() >= 5 and rows["tail"][has_no_tail].isna().all()


def test_a_tail_that_leaves_the_image_has_no_length_and_a_class_only_if_its_midpiece_shows():
    field = sperm_field(2, (260, 300), heads=8, touching=0, debris=0, margin=30, look=LOOK)
    is_outside = [((tail.path < -10) | (tail.path > (270, 310))).any(axis=1) for tail in field.tails]
    shown = np.array(
        [distances_along(tail.path)[out.argmax()] for tail, out in zip(field.tails, is_outside, strict=True)]
    )
    rows = rows_of(field)[shown > 0]
    assert len(rows) >= 3 and (rows.tail_end == "edge").all()
    assert rows[["flagellum_length_px", "sharpest_bend_deg"]].isna().all(axis=None)
    assert set(rows["tail"][shown[shown > 0] > 2 * LOOK.head_length]) == {"normal"}


def test_coiled_tails_are_not_overcounted_for_fitting_in_the_image():
    look = replace(LOOK, coiled=0.3)
    fields = [sperm_field(seed, (260, 280), heads=5, touching=0, debris=0, look=look) for seed in range(50)]
    sample = analyze_sample([field.image for field in fields])
    true_percent = 100 * np.mean([tail.form == "coiled" for field in fields for tail in field.tails])
    assert sample.summary["percent_tail_coiled"] == pytest.approx(true_percent, abs=6)


def test_tails_that_fade_away_are_lost_and_give_no_percentages():
    field = roomy_field(3)
    necks = np.array([head.neck for head in field.heads])
    from_a_neck = KDTree(necks).query(np.moveaxis(np.indices(field.image.shape), 0, -1))[0]
    is_head = cv2.dilate(np.abs(field.layers.heads), np.ones((5, 5))) > 0.02
    shown = np.maximum(np.interp(from_a_neck, (12, 28), (1, 0)), is_head)  # they end within the midpiece
    background = np.median(field.image) + np.random.default_rng(0).normal(0, 2, shown.shape)
    sample = analyze_sample([(shown * field.image + (1 - shown) * background).astype(np.uint8)])
    assert (sample.table["tail"] == "normal").sum() <= 2 and "bent" not in set(sample.table["tail"])
    assert np.isnan(sample.summary["percent_tail_normal"]) and "could not be followed" in sample.summary["note"]


def test_a_reacted_acrosome_covers_less_of_the_head():
    look = Look(acrosome=1.2, cap_end=-0.25, band=0.25, halo=0, tip_fade=0)
    field = sperm_field(3, (700, 700), heads=20, touching=0, margin=40, non_normal=0.5, defects=("reacted",), look=look)
    fractions = rows_of(field).acrosome_share
    is_reacted = np.array([head.kind == "reacted" for head in field.heads])
    assert fractions[is_reacted].median() < 0.2 < 0.5 < fractions[~is_reacted].median()


def test_parts_never_change_the_deviation(field):
    whole, alone = (analyze_sperm(field.image, settings=SpermSettings(parts=on)).table for on in (True, False))
    assert whole[["status", "class", "deviation"]].equals(alone[["status", "class", "deviation"]])
    assert whole["tail"].notna().any() and alone["tail"].isna().all()


def test_a_batch_writes_the_parts_and_removes_them_when_switched_off(tmp_path, gametes):
    image = roomy_field(1).image
    path = save(tmp_path / "in/a.png", image)
    analyze_files(path, tmp_path / "out", SpermSettings())
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "out/parts/a.png.tif"), analyze_sperm(image).parts)
    assert "trained on simulated cells only" in (tmp_path / "out/report.html").read_text("utf-8")
    assert gametes("sperm", "analyze", path, "--out", tmp_path / "out", "--no-parts", "--overwrite")[0] == 0
    assert not (tmp_path / "out/parts/a.png.tif").exists()


def test_the_users_finding_overrides_and_is_saved(tmp_path):
    review = review_of(save(tmp_path / "in/a.png", roomy_field(1).image))
    before = review.summaries()[0]
    cell = int(cells_of(review).query("tail == 'normal' and droplet == 'none'")["id"].iloc[0])
    reviewed = []
    for _ in names.TAIL_CLASSES:
        set_label(review, cell, next_finding_value(review.results.stack.cell(cell), names.TAIL), names.TAIL)
        reviewed.append(review.results.stack.cell(cell)["reviewed_tail"])
    assert reviewed == ["bent", "coiled", "absent", ""]
    set_label(review, cell, names.DISTAL, part=names.DROPLET)
    review.save(tmp_path / "out")
    after = open_review(tmp_path / "out").summaries()[0]
    assert after["percent_droplet_distal"] == pytest.approx(before["percent_droplet_distal"] + 100 / 8)
    assert after["percent_morphology_ungraded"] == pytest.approx(before["percent_morphology_ungraded"] - 100 / 8)
    row = read(tmp_path / "out", "heads").set_index("label").loc[cell]
    assert (row.droplet, row.machine_droplet, row.machine_class == row["class"]) == ("distal", "none", False)


@pytest.mark.parametrize("from_the_tip", [False, True])
def test_a_redrawn_tail_is_measured_and_classified(tmp_path, from_the_tip):
    review = review_of(save(tmp_path / "in/a.png", roomy_field(1).image))
    paths = tail_paths(review.results.stack)
    shapes = [path.points for path in paths]
    neck, next_point = shapes[0][:2]
    along = (next_point - neck) / np.linalg.norm(next_point - neck)
    folded = np.array([neck, neck + 60 * along, neck + 60 * along + 40 * along[::-1] * (1, -1)])
    now = [*shapes, folded[::-1] if from_the_tip else folded]
    review.correct(read_tail_edits(review.results.stack, ShapeEdit(shapes, now, ["path"] * len(now))))
    review.save(tmp_path / "out")
    row = read(tmp_path / "out", "heads").iloc[paths[0].row]
    assert (row["tail"], row.flagellum_length_px) == ("bent", pytest.approx(100, abs=0.1))
    assert row.sharpest_bend_deg == pytest.approx(90, abs=8)
    owners, codes = tifffile.imread(tmp_path / "out/parts/a.png.tif")[:, *folded[-1].round().astype(int)]
    assert (owners, codes) == (row.label, names.TAIL_CODE)
    review.undo()
    assert cells_of(review)["tail"][paths[0].row] == "normal"


def test_a_learned_model_classifies_by_tails_even_after_refitting(tmp_path):
    settings = SpermSettings(method="learned")
    examples = []
    for seed in range(6):
        review = review_of(save(tmp_path / f"{seed}.png", roomy_field(seed, bent=seed % 2).image))
        (frame,) = review.results.stack.frames
        classes = [("straight", "folded")[seed % 2]] * len(frame.cells)
        examples += review.analysis.crop_examples(review.images.picture(0), frame.cells, classes)
    fit_model(LabelledHeads.from_examples(examples, settings), settings)[0].save(tmp_path / "model.npz")
    model, _ = train_sperm_model(tmp_path / "model.npz")
    field = roomy_field(20, heads=12, bent=0.5)
    truth = ["folded" if tail.form == "bent" else "straight" for tail in field.tails]
    assert (rows_of(field, analyze_sperm(field.image, model=model))["class"] == truth).mean() > 0.8
    with pytest.raises(ModelError, match="Switch parts on"):
        analyze_sperm(field.image, model=model, settings=SpermSettings(parts=False))


@pytest.mark.parametrize(
    ("look", "stain", "is_traced"),
    [({}, "none", True), ({"tail_contrast": 0, "emitting": True, "halo": 0}, "none", False), ({}, "green-red", False)],
)
def test_tails_are_traced_only_where_they_may_show(monkeypatch, look, stain, is_traced):
    traced, trace_flagella = [], anatomy.trace_flagella
    monkeypatch.setattr(anatomy, "trace_flagella", lambda *given: traced.append(1) or trace_flagella(*given))
    table = analyze_sperm(roomy_field(3, heads=16, **look).image, settings=SpermSettings(stain=stain)).table
    assert (table.status == "scored").sum() > 12
    assert bool(traced) == table["tail"].notna().any() == is_traced


def test_a_large_field_gives_the_same_results_in_threads():
    image = np.tile(sperm_field(1, (480, 640), heads=25, look=LOOK).image, (2, 3))
    with limit_threads(1):
        alone = analyze_sperm(image).table
    assert alone["tail"].count() > 72
    pd.testing.assert_frame_equal(analyze_sperm(image).table, alone, check_exact=True)
