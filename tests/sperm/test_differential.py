"""The differential count, the cells that are left out of it, and the limits on it."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pandas as pd
import pytest
from helpers import cells_of, nearest, open_review, read, review_of, save, scored_ids, small_field
from simulate.sperm_clutter import Clutter

from napari_gametes import SpermSettings, analyze_files, analyze_sample, analyze_sperm
from napari_gametes.sperm.simulate.field import sperm_field
from napari_gametes.sperm.simulate.look import Look
from napari_gametes.sperm.stills.differential import CATEGORIES
from napari_gametes.study.stills.labelling import set_class, set_label

DEFECTIVE = Look(bent=0.15, coiled=0.1, droplets=0.25, tailless=0.1)


@cache
def defective_field(seed):
    return sperm_field(seed, (520, 640), heads=12, touching=0, debris=0, look=DEFECTIVE)


def percentages(summary):
    return pd.Series({name: summary[f"percent_morphology_{name.replace(' ', '_')}"] for name in CATEGORIES})


def test_the_categories_add_up_over_one_denominator(deviation_model):
    sample = analyze_sample([defective_field(seed).image for seed in range(4)], model=deviation_model)
    counted = sample.table.morphology.dropna()
    assert counted.nunique() >= 5 and "ungraded" not in set(counted)
    expected = 100 * counted.value_counts(normalize=True).reindex(CATEGORIES, fill_value=0)
    np.testing.assert_allclose(percentages(sample.summary), expected)
    assert sample.summary["percent_defect_free"] == pytest.approx(expected["normal"])
    assert f"the {len(counted)} scored cells" in sample.summary["note"]


def test_no_cell_is_normal_until_its_head_is_graded():
    sample = analyze_sample([defective_field(seed).image for seed in range(3)])
    found = percentages(sample.summary)
    assert found[["normal", "head"]].isna().all() and np.isnan(sample.summary["percent_defect_free"])
    assert found.sum() == pytest.approx(100) and found["ungraded"] > 30
    assert "not graded" in sample.summary["note"]


def test_corrections_move_a_cell_up_the_order_of_priority(tmp_path):
    review = review_of(save(tmp_path / "in/a.png", defective_field(0).image))
    cell = int(cells_of(review).query("morphology == 'ungraded'")["id"].iloc[0])
    counted = cells_of(review).morphology.replace("", None).count()
    set_class(review, cell, "normal")
    assert percentages(review.summaries()[0])["normal"] == pytest.approx(100 / counted)
    for part, value, category in (
        ("tail", "coiled", "coiled tail"),
        ("tail", "bent", "bent tail"),
        ("droplet", "distal", "distal droplet"),
        ("droplet", "proximal", "proximal droplet"),
        ("acrosome", "damaged", "acrosome"),
    ):
        before = percentages(review.summaries()[0])[category]
        set_label(review, cell, value, part)
        assert review.results.stack.cell(cell)["morphology"] == category
        assert percentages(review.summaries()[0])[category] == pytest.approx(before + 100 / counted)
    set_class(review, cell, "non-normal")
    review.save(tmp_path / "out")
    row = open_review(tmp_path / "out").results.stack.cell(cell)
    assert (row["morphology"], row["reviewed_acrosome"]) == ("head", "damaged")


def test_tails_are_counted_where_none_fits_in_the_field():
    look = Look(head_length=80, coiled=0.3, midpiece_length=1.2)
    fields = [sperm_field(seed, (420, 480), heads=3, touching=0, debris=0, look=look) for seed in range(24)]
    sample = analyze_sample([field.image for field in fields], settings=SpermSettings(head_length=80))
    pairs = []
    for field, result in zip(fields, sample.fields, strict=True):
        rows, gaps = nearest(result.table, [head.centre for head in field.heads])
        pairs += [(tail.form, call) for tail, call in zip(field.tails, rows.morphology.where(gaps < 20), strict=True)]
    cells = pd.DataFrame(pairs, columns=["form", "category"]).dropna()
    assert len(cells) > 25
    assert sample.summary["percent_tail_coiled"] == pytest.approx(100 * (cells.form == "coiled").mean(), abs=8)


def test_damaged_acrosomes_are_counted_and_not_excluded():
    look = Look(acrosome=1.2, cap_end=-0.25, band=0.25, halo=0, tip_fade=0, ridge=0.6)
    options = {"heads": 20, "touching": 0, "margin": 70, "non_normal": 0.5, "defects": ("reacted", "lifted")}
    field = sperm_field(3, (800, 800), look=look, **options)
    sample = analyze_sample([field.image])
    rows, _ = nearest(sample.table, [head.centre for head in field.heads])
    truth = np.where([head.kind == "normal" for head in field.heads], "intact", "damaged")
    assert (rows.acrosome == truth).mean() >= 0.9 and (rows.status == "scored").mean() >= 0.85
    assert sample.summary["percent_acrosome_intact"] == pytest.approx(100 * (truth == "intact").mean(), abs=12)


def test_acrosomes_that_do_not_show_are_not_counted_as_free_of_defects():
    images = [
        sperm_field(seed, (400, 500), heads=12, touching=0, look=Look(acrosome=1, band=0, ridge=0)).image
        for seed in range(2)
    ]
    summary = analyze_sample(images).summary
    assert "do not show acrosomes" in summary["note"] and summary["percent_morphology_bent_tail"] >= 0
    assert np.isnan(summary["percent_morphology_acrosome"])


def test_a_head_under_a_thin_line_is_scored_without_those_pixels(deviation_model, field):
    image = field.image.copy()
    crossed = [head for head in field.heads if head.kind == "normal"][:12]
    for head in crossed:
        across = 40 * np.array([np.cos(head.direction), -np.sin(head.direction)])
        ends = np.rint([head.centre - across, head.centre + across])[:, ::-1].astype(int)
        line = cv2.line(np.zeros(image.shape, np.float32), *ends.tolist(), 1.0, 2)
        image = (image * (1 - 0.4 * cv2.GaussianBlur(line, (0, 0), 0.8))).astype(np.uint8)
    result = analyze_sperm(image, model=deviation_model, settings=SpermSettings(parts=False))
    rows, _ = nearest(result.table, [head.centre for head in crossed])
    assert (rows.status == "scored").mean() >= 0.7
    assert (rows["class"].dropna() == "normal").mean() >= 0.7


def test_a_faint_texture_loses_no_head():
    options = {"heads": 14, "touching": 0, "debris": 0, "margin": 30}
    for seed in range(4):
        field = sperm_field(seed, (480, 560), clutter=replace(Clutter(), plasma=0.15), **options)
        rows, gaps = nearest(analyze_sperm(field.image).table, [head.centre for head in field.heads])
        assert (gaps < 6).all() and (rows.status != "debris").all()


def with_a_speck(image):
    """Add a tailless, head-shaped shadow at (150, 200)."""
    speck = cv2.ellipse(np.zeros(image.shape, np.float32), (200, 150), (18, 9), 30, 0, 360, 1.0, -1)
    return (image * (1 - 0.35 * cv2.GaussianBlur(speck, (0, 0), 1.5))).astype(np.uint8)


def test_what_lies_at_one_place_in_different_fields_is_dust():
    images = [with_a_speck(small_field(seed, heads=3)) for seed in (1, 2, 3, 5)]
    alone, together = analyze_sample(images[:1]).table, analyze_sample(images).table
    assert nearest(alone, [(150, 200)])[0].status.item() != "debris"
    specks = together[np.hypot(together.y - 150, together.x - 200) < 4]
    assert len(specks) >= 3 and (specks.status == "debris").all() and specks["tail"].isna().all()
    assert (together.status == "scored").sum() >= 9


def test_a_detached_head_in_copies_of_one_field_is_no_dust():
    image = sperm_field(6, (480, 560), heads=12, touching=0, debris=0, margin=80, look=Look(tailless=0.3)).image
    noises = np.random.default_rng(0).normal(0, 1, (4, *image.shape))
    table = analyze_sample(list(np.clip(image + noises, 0, 255).astype(np.uint8))).table
    assert (table.status != "debris").sum() == 4 * 12 and (table["tail"] == "absent").sum() >= 4


@pytest.mark.parametrize("limit", ["percent_tail_normal >= 1", "percent_tail_normal < 1", "length_px > 1"])
def test_a_limit_gives_a_verdict_only_on_enough_cells(tmp_path, limit):
    path = save(tmp_path / "in/a.png", small_field(1))
    few = analyze_files(path, tmp_path / "out", SpermSettings(limits=limit))
    assert few.samples.limits.item() == "incomplete"
    assert "of 200 cells" in (tmp_path / "out/report.html").read_text("utf-8")
    heads = read(tmp_path / "out", "heads")
    cells = int(heads.morphology.count() if "percent" in limit else (heads.status == "scored").sum())
    for min_cells, verdict in ((cells, "fail" if "<" in limit else "pass"), (cells + 1, "incomplete")):
        result = analyze_files(path, tmp_path / "out", SpermSettings(limits=limit, min_cells=min_cells))
        assert result.samples.limits.item() == verdict


def test_a_half_graded_count_gives_no_verdict_on_normal_cells(tmp_path):
    settings = SpermSettings(limits="percent_morphology_normal >= 50", min_cells=1)
    review = review_of(save(tmp_path / "in/a.png", small_field(1)), settings)
    first, *others = cells_of(review).query("morphology == 'ungraded'")["id"]
    set_class(review, first, "normal")
    assert review.save(tmp_path / "out").samples.limits.item() == "incomplete"
    for cell in scored_ids(review):
        set_class(review, cell, "normal")
    assert others and review.save(tmp_path / "out").samples.limits.item() == "pass"
