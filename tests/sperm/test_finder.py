"""The finder under other optics, in sparse fields, and where it is uncertain."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers import nearest, read, review_of, save, tables
from PIL import Image
from simulate.sperm_clutter import Clutter, draw_caption
from simulate.sperm_varied import measure_intrusion

from napari_gametes import SpermSettings, analyze_files, analyze_sample, analyze_sperm
from napari_gametes.sperm.classify import scoring
from napari_gametes.sperm.heads import expected_head_lengths
from napari_gametes.sperm.segment import cover, find
from napari_gametes.sperm.simulate.field import sperm_field
from napari_gametes.sperm.simulate.look import Dyes, Look

FOUND = ["scored", "overlap", "blurred", "unresolved", "hooked"]
EOSIN = Look(
    contrast=-0.4, tail_contrast=-0.25, acrosome=0.9, halo=0.2, dead=0.4, dyes=Dyes((1, 0.85, 1), second=(0, 0.7, 0.3))
)
NUCLEI = Look(emitting=True, halo=0, tail_contrast=0, acrosome=0.9)


def clean_field(look, heads=16, seed=3, **options):
    side = int(12 * look.head_length)
    options = {"touching": 0, "debris": 0, "non_normal": 0, "margin": look.head_length} | options
    return sperm_field(seed, (side, side), heads=heads, look=look, **options)


def hits_and_extras(field, table):
    found = table[table.status.isin(FOUND)]
    if found.empty or not field.heads:
        return 0, len(found)
    _, gaps = nearest(found, [head.centre for head in field.heads])
    hits = int((gaps < 0.35 * field.look.head_length).sum())
    return hits, len(found) - hits


@pytest.mark.parametrize(
    "look",
    [
        Look(tail_contrast=-0.5),
        Look(halo=-0.4),
        Look(contrast=-0.7, halo=0.7),
        EOSIN,
        Look(halo=0, dyes=Dyes(main=(-0.9, 0.45, 0.05))),
        replace(NUCLEI, dead=0.5, dead_contrast=0, dyes=Dyes(main=(0.1, 1, 0.2), second=(0.6, 0.05, 0))),
    ],
    ids=["bright tails", "dark halo", "bright heads, dark tails", "eosin", "hue alone", "green and red"],
)
@pytest.mark.parametrize("is_negative", [False, True])
def test_every_head_is_found_whatever_its_polarity_and_hue(look, is_negative, request):
    if request.node.callspec.id == "True-hue alone":
        request.applymarker(pytest.mark.xfail(reason="a large droplet and the cap beside it pass for one of the heads"))
    field = clean_field(look)
    table = analyze_sperm(255 - field.image if is_negative else field.image).table
    hits, extras = hits_and_extras(field, table)
    assert hits == len(field.heads) and extras <= 1


def test_dead_and_live_heads_are_scored_alike():
    fields = [clean_field(EOSIN, seed=seed) for seed in range(3)]
    is_scored = {True: [], False: []}
    for field in fields:
        rows, _ = nearest(analyze_sperm(field.image).table, [head.centre for head in field.heads])
        for head, status in zip(field.heads, rows.status, strict=True):
            is_scored[head.is_dead].append(status == "scored")
    assert np.mean(is_scored[True]) == pytest.approx(np.mean(is_scored[False]), abs=0.15)
    assert np.mean(is_scored[True]) > 0.7


@pytest.mark.parametrize(("length", "heads"), [(6, 150), (10, 600)])
def test_tiny_and_crowded_heads_are_counted_but_not_scored(length, heads, deviation_model):
    look = Look(head_length=length, tail_length=3, tail_contrast=0.4)
    field = sperm_field(1, (48 * length, 64 * length), heads=heads, non_normal=0, margin=length, look=look)
    sample = analyze_sample([field.image], model=deviation_model)
    hits, extras = hits_and_extras(field, sample.table)
    assert hits > 0.9 * len(field.heads) and extras < 0.05 * len(field.heads)
    assert sample.summary["excluded_unresolved"] == hits + extras and sample.summary["scored"] == 0
    assert sample.table[["deviation", "class"]].isna().all(axis=None) and "too few pixels" in sample.summary["note"]


def test_no_head_is_found_in_a_grid_or_a_caption():
    field = clean_field(Look(head_length=24), heads=12, clutter=Clutter(grid=0.6, bubbles=2))
    margin = np.full((60, len(field.image)), np.median(field.image), np.uint8)
    draw_caption(margin, np.random.default_rng(1), head_length=24)
    assert hits_and_extras(field, analyze_sperm(np.vstack([field.image, margin])).table) == (12, 0)


@pytest.mark.parametrize("defect", ["bent", "coiled", "droplets"])
def test_a_heads_own_tail_does_not_exclude_it(defect):
    fields = [clean_field(replace(Look(tail_length=3), **{defect: 1.0}), heads=6, seed=seed) for seed in range(5)]
    statuses = []
    for field in fields:
        rows, _ = nearest(analyze_sperm(field.image).table, [head.centre for head in field.heads])
        cells = zip(field.heads, field.tails, strict=True)
        is_free = np.array([measure_intrusion(field.layers, *cell) for cell in cells]) < 0.1
        statuses += rows.status[is_free].tolist()
    assert len(statuses) > 20 and statuses.count("scored") >= 0.85 * len(statuses)


def test_normal_heads_that_tails_cross_do_not_lower_a_models_percentage(deviation_model, monkeypatch):
    fields = [sperm_field(seed, (700, 900), heads=36, non_normal=0).image for seed in range(4)]
    graded = analyze_sample(fields, model=deviation_model).summary
    monkeypatch.setattr(scoring, "fill_covered", lambda patterns, *_: patterns)
    with_covers = analyze_sample(fields, model=deviation_model).summary
    assert graded["scored"] >= 0.8 * 4 * 36 and graded["percent_normal"] > with_covers["percent_normal"] + 5


def test_without_a_model_an_unreadable_grazed_head_is_excluded_only_if_atypical(monkeypatch):
    monkeypatch.setattr(cover, "_MAX_COVERED", 0)
    sample = analyze_sample(sperm_field(seed, (700, 900), heads=36, non_normal=0).image for seed in range(4))
    grazed = sample.table[np.concatenate([field.cells.is_grazed for field in sample.fields])]
    assert set(grazed["class"].dropna()) == {"typical"} and (grazed.status == "overlap").any()


def test_hooked_heads_are_counted_and_not_scored():
    field = clean_field(replace(NUCLEI, hook=0.35, head_length=60), heads=10)
    result = analyze_sample([field.image])
    assert result.table.status.tolist() == ["hooked"] * 10 and "hook" in result.summary["note"]
    tapered = clean_field(NUCLEI, non_normal=1, defects=("tapered", "pyriform"))
    assert "hooked" not in set(analyze_sperm(tapered.image).table.status)


@pytest.fixture(scope="module")
def sparse_fields():
    return [sperm_field(seed, (400, 520), heads=seed % 2, margin=60) for seed in range(8)]


@pytest.mark.parametrize("source", ["sample", "pixel size"])
def test_sparse_fields_use_a_prior_on_the_head_size(sparse_fields, source):
    full = [sperm_field(20, (400, 520), heads=12).image] if source == "sample" else []
    sample = analyze_sample([field.image for field in sparse_fields] + full, pixel_size=None if full else 0.2)
    scored = [result.table[result.table.status == "scored"] for result in sample.fields]
    hits = sum(
        hits_and_extras(field, result.table)[0] for field, result in zip(sparse_fields, sample.fields, strict=False)
    )
    assert hits == 4 and not any(extras for _, extras in map(hits_and_extras, sparse_fields, scored))


def test_a_folder_of_two_magnifications_resumes_to_the_same_tables(sparse_fields, tmp_path):
    small = Look(head_length=18)
    fields = {f"sparse {number}": field for number, field in enumerate(sparse_fields[:4])}
    fields["sparse small"] = sperm_field(9, (400, 520), heads=2, margin=60, debris=2, look=small)
    for name, field in fields.items():
        save(tmp_path / f"in/{name}.png", field.image)
    analyze_files(tmp_path / "in", out := tmp_path / "out", SpermSettings())
    save(tmp_path / "in/full.png", sperm_field(20, (400, 520), heads=12).image)
    save(tmp_path / "in/full small.png", sperm_field(21, (400, 520), heads=30, look=small).image)
    analyze_files(tmp_path / "in", out, SpermSettings())
    review_of(tmp_path / "in").save(tmp_path / "fresh")
    assert tables(out) == tables(tmp_path / "fresh")
    heads = read(out, "heads")
    for name, field in fields.items():
        assert hits_and_extras(field, heads[heads.file == f"{name}.png"])[0] == len(field.heads)

    (tmp_path / "in/full small.png").unlink()
    analyze_files(tmp_path / "in", out, SpermSettings())
    analyze_files(tmp_path / "in", tmp_path / "fresh again", SpermSettings())
    assert tables(out) == tables(tmp_path / "fresh again")


def test_one_likely_length_per_magnification_and_none_from_an_absurd_pixel_size():
    assert expected_head_lengths([43, 45, 44, 17, 18], pixel_size=9) == pytest.approx((44, 17.5), rel=0.1)
    assert expected_head_lengths([], pixel_size=5.3) == expected_head_lengths([], pixel_size=None) == ()


def test_an_unreliable_count_gives_no_percentage_until_it_is_reviewed(deviation_model, field, tmp_path, monkeypatch):
    save(tmp_path / "in/clear/1.png", field.image)
    save(tmp_path / "in/murky/1.png", field.image[:800])

    def uncertain_in_the_second_image(network, detections, traces, shape, real=find.head_logits):
        logits = real(network, detections, traces, shape)
        return np.minimum(logits, np.linspace(-1, 1.5, len(logits))) if shape[0] == 800 else logits

    monkeypatch.setattr(find, "head_logits", uncertain_in_the_second_image)
    review = review_of(tmp_path / "in", model=deviation_model)
    clear, murky = review.summaries()
    assert not clear["unreliable"] and clear["percent_normal"] > 50
    assert murky["unreliable"] and np.isnan(murky["percent_normal"]) and "count is unreliable" in murky["note"]
    assert "count is unreliable" in (review.save(tmp_path / "out").folder / "report.html").read_text("utf-8")
    cells = review.results.stack.frames[1]
    review.correct([cells.label_correction(row, "debris") for row in range(len(cells.cells))])
    assert not review.summaries()[1]["unreliable"]


@pytest.mark.parametrize(("blur", "is_unreliable"), [(0, False), (3, True)])
def test_a_real_sample_is_unreliable_once_it_is_blurred(real_images, blur, is_unreliable):
    images = [np.asarray(Image.open(path)) for path in sorted((real_images / "sperm-human-phase/images").iterdir())[:4]]
    blurred = [cv2.GaussianBlur(image, (0, 0), blur) if blur else image for image in images]
    assert analyze_sample(blurred).summary["unreliable"] == is_unreliable


@pytest.mark.parametrize("noise", [0, 24, 28])
def test_a_real_field_is_unreliable_once_noise_hides_many_heads(real_images, noise):
    image = np.asarray(Image.open(min((real_images / "sperm-human-phase/images").iterdir())).convert("L"))
    noisy = np.clip(image + np.random.default_rng(0).normal(0, noise, image.shape), 0, 255).astype(np.uint8)
    assert analyze_sample([noisy], settings=SpermSettings(parts=False)).summary["unreliable"] == (noise > 0)


def test_the_real_eosin_field_and_the_real_mouse_nuclei(real_images):
    table = analyze_sperm(np.asarray(Image.open(real_images / "sperm-eosin/images/001.png"))).table
    _, gaps = nearest(table[table.status.isin(FOUND)], [(202, 194), (456, 661), (583, 731), (61, 914)])
    assert gaps.max() < 20
    for path in (real_images / "sperm-mouse/images").iterdir():
        statuses = set(analyze_sperm(np.asarray(Image.open(path))).table.status)
        assert "hooked" in statuses and "scored" not in statuses


def test_heads_that_are_too_blurred_for_a_model_get_no_class(deviation_model, field):
    soft = analyze_sample([cv2.GaussianBlur(field.image, (0, 0), 2.5)], model=deviation_model).summary
    assert soft["scored"] > 15 and np.isnan(soft["percent_normal"]) and "softer" in soft["note"]
    mixed = clean_field(Look(defocused=0.3, max_defocus=0.09), heads=24)
    rows, _ = nearest(analyze_sperm(mixed.image, model=deviation_model).table, [head.centre for head in mixed.heads])
    blurs = np.array([head.defocus / head.length for head in mixed.heads])
    assert (rows.status[blurs > 0.07] == "blurred").mean() >= 0.5 and "blurred" not in set(rows.status[blurs < 0.02])


@pytest.mark.parametrize("name", ["sperm-boar-stained", "sperm-bull-phase", "sperm-mouse"])
def test_the_human_model_refuses_other_species(real_images, name):
    images = [np.asarray(Image.open(path)) for path in sorted((real_images / name / "images").iterdir())[:6]]
    assert np.isnan(analyze_sample(images, model="human-stained").summary["percent_normal"])
