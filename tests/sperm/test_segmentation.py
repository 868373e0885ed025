from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers import crop, dice, nearest
from simulate.sperm_clutter import Clutter

from napari_gametes import GametesError, SpermSettings, analyze_sperm
from napari_gametes.core.picture import to_grey
from napari_gametes.oocyte.simulate.still import oocyte_image
from napari_gametes.sperm.segment import search
from napari_gametes.sperm.simulate.field import sperm_field
from napari_gametes.sperm.simulate.look import Look
from napari_gametes.sperm.stills.extract import extract_heads

FOUND = ["scored", "overlap", "blurred", "unresolved"]


def found(image, **options):
    table = analyze_sperm(image, **options).table
    return table[table.status.isin(FOUND)]


def test_finds_and_outlines_every_head(field):
    result = analyze_sperm(field.image)
    rows, gaps = nearest(result.table, [head.centre for head in field.heads])
    assert gaps.max() < 2 and result.table.status.isin(FOUND).sum() == len(field.heads)
    assert (
        np.mean([dice(result.labels == label, field.labels == true) for true, label in enumerate(rows.label, 1)]) > 0.95
    )
    assert set(np.unique(result.labels)) == {0, *result.table.label}
    assert rows.acrosome_share.median() == pytest.approx(0.66, abs=0.06)
    assert rows.area_um2.isna().all()


@pytest.mark.parametrize("length", [15, 30, 60, 120])
@pytest.mark.parametrize(
    "look",
    [Look(), Look(contrast=-0.6, tail_contrast=-0.3), Look(emitting=True, halo=0, tail_contrast=0)],
    ids=["dark", "bright", "fluorescent"],
)
def test_size_and_polarity_need_no_setting(look, length):
    field = sperm_field(
        2,
        (9 * length, 12 * length),
        heads=7,
        touching=0,
        debris=0,
        margin=length,
        look=replace(look, head_length=length),
    )
    rows, gaps = nearest(table := found(field.image), [head.centre for head in field.heads])
    assert len(table) == 7 and gaps.max() < 0.1 * length
    assert rows.length_px.mean() == pytest.approx(length, rel=0.08)


@pytest.mark.parametrize("heads", [1, 2])
def test_the_tails_of_lone_cells_are_not_taken_for_many_small_heads(heads):
    fields = [sperm_field(seed, (300, 400), heads=heads, debris=2, margin=35) for seed in range(30)]
    assert max(len(found(field.image, settings=SpermSettings(parts=False))) for field in fields) <= heads + 1


def test_a_large_field_is_sized_by_its_middle_and_searched_whole(monkeypatch):
    field = sperm_field(1, (900, 1700), heads=120, touching=0, debris=0, margin=20, look=Look(head_length=13))
    searched, detect = [], search.detect_at

    def recording(detector, channels, step, least):
        searched.append((channels.shape, step))
        return detect(detector, channels, step, least)

    monkeypatch.setattr(search, "detect_at", recording)
    _, gaps = nearest(found(field.image, settings=SpermSettings(parts=False)), [head.centre for head in field.heads])
    assert (gaps < 3).mean() > 0.97
    assert [shape for shape, step in searched if step == 2] == [(768, 768)]


def rescaled(factor):
    def alter(image):
        return cv2.resize(image, None, fx=factor, fy=factor, interpolation=cv2.INTER_CUBIC)

    def move(y, x):
        return (y + 0.5) * factor - 0.5, (x + 0.5) * factor - 0.5

    return alter, move


TURN = cv2.getRotationMatrix2D((550, 450), 33, 1) + [[0, 0, 200], [0, 0, 300]]
# Each change's effect on the image, and on a point in it.
CHANGES = {
    "quarter turn": (np.rot90, lambda y, x: (1099 - x, y)),
    "oblique turn": (
        lambda image: cv2.warpAffine(image, TURN, (1500, 1500), flags=cv2.INTER_CUBIC, borderValue=135),
        lambda y, x: (TURN @ [x, y, x * 0 + 1])[::-1],
    ),
    "mirror": (np.fliplr, lambda y, x: (y, 1099 - x)),
    "0.7 times": rescaled(0.7),
    "2 times": rescaled(2),
    "gradient": (lambda image: image * np.linspace(0.5, 1.3, 1100), lambda y, x: (y, x)),
}


@pytest.mark.parametrize("change", CHANGES)
def test_the_same_heads_and_classes_however_the_field_is_imaged(field, learned_model, change):
    alter, move = CHANGES[change]
    for model in (None, learned_model):
        before = found(field.image, model=model)
        after = found(alter(field.image), model=model)
        rows, gaps = nearest(after, np.transpose(move(before.y.to_numpy(), before.x.to_numpy())))
        assert (gaps < 0.06 * rows.length_px).all()
        assert set(after.label[after.status == "scored"]) <= set(rows.label)
        both = (rows.status == "scored").to_numpy() & (before.status == "scored").to_numpy()
        assert both.sum() >= (before.status == "scored").sum() - 2
        # Only a head on the boundary between two classes may change its class.
        clear = (before.confidence > 0.8 if model else np.abs(np.log(before.deviation / 4.25)) > 0.25).to_numpy() & both
        assert clear.sum() >= 18
        assert rows["class"][clear].tolist() == before["class"][clear].tolist()


@pytest.mark.parametrize("change", CHANGES)
def test_as_many_heads_however_the_field_is_imaged(field, change):
    alter, _ = CHANGES[change]
    assert len(found(alter(field.image))) == len(found(field.image)) == len(field.heads)


@pytest.mark.parametrize(
    "convert",
    [
        lambda a: a.astype(np.uint16) * 16,
        lambda a: a / 255,
        lambda a: np.dstack([a] * 3),
        lambda a: np.dstack([a] * 3 + [a * 0 + 255]),
    ],
)
def test_bit_depth_and_colour_change_nothing(field, convert):
    before = analyze_sperm(field.image).table
    after = analyze_sperm(convert(field.image)).table
    assert after[["status", "class"]].equals(before[["status", "class"]])
    np.testing.assert_allclose(
        after[["y", "x", "deviation", "area_px"]], before[["y", "x", "deviation", "area_px"]], rtol=1e-2
    )


def test_empty_fields_give_no_heads():
    noise = np.random.default_rng(0).normal(120, 4, (480, 640))
    holes = np.where(cv2.GaussianBlur(noise, (0, 0), 8) > 120.25, np.nan, noise)
    bare = sperm_field(0, heads=0, debris=0, unevenness=0.4).image
    for image in (
        np.zeros((200, 300)),
        np.full((200, 300), 0.37),
        np.full((64, 64), np.nan),
        noise,
        holes,
        bare,
        np.zeros((8, 8), bool),
    ):
        assert found(image).empty
        assert found(image, settings=SpermSettings(segmentation="paper")).empty
        assert found(image, settings=SpermSettings(as_published=True)).empty
    assert len(found(oocyte_image(0, clutter=0).image)) <= 1  # its polar body is much like a round head


def test_a_small_head_with_a_tail_is_not_excluded():
    field = sperm_field(4, (900, 1100), heads=24, non_normal=0.25, defects=("small",), touching=0, margin=40)
    rows, gaps = nearest(
        analyze_sperm(field.image).table, [head.centre for head in field.heads if head.kind == "small"]
    )
    assert len(rows) >= 4 and gaps.max() < 3
    assert rows.status.isin(FOUND).all() and (rows.status == "scored").mean() >= 0.5


def test_each_exclusion_has_its_reason():
    field = sperm_field(
        5, (800, 1000), heads=36, touching=0.3, debris=25, look=Look(defocused=0.25), clutter=Clutter(lumps=20)
    )
    table = analyze_sperm(field.image).table
    assert {"scored", "overlap", "border", "debris"} <= set(table.status)
    assert table.deviation[table.status != "scored"].isna().all()
    on_debris, gaps = nearest(table, field.debris)
    assert (on_debris.status[gaps < 5] != "scored").mean() >= 0.8
    soft = sperm_field(5, heads=10, touching=0, debris=0, margin=50, look=Look(softness=0.26))
    assert (found(soft.image, settings=SpermSettings(head_length=44)).status == "blurred").mean() > 0.7


def test_polarity_can_be_overridden(field):
    assert found(field.image, settings=SpermSettings(polarity="bright")).shape[0] <= 1


def test_a_mask_replaces_the_segmentation_and_keeps_its_labels(field):
    result = analyze_sperm(field.image, mask=field.labels * 3, pixel_size=0.2)
    assert result.table.label.tolist() == list(range(3, 3 * len(field.heads) + 1, 3))
    assert (result.labels == field.labels * 3).all()
    np.testing.assert_allclose(result.table.area_um2, np.bincount(field.labels.ravel())[1:] * 0.04, rtol=0.01)
    directions = extract_heads(to_grey(field.image), SpermSettings(), field.labels).directions
    assert (np.cos(directions - [head.direction for head in field.heads]) > 0.95).all()
    assert len(analyze_sperm(field.image, mask=field.labels > 0).table) == len(field.heads)
    with pytest.raises(GametesError, match="same size"):
        analyze_sperm(field.image, mask=field.labels[1:])


def test_a_crop_gets_exactly_one_row():
    settings = SpermSettings(crops=True)
    assert analyze_sperm(crop(0), settings=settings).table.status.tolist() == ["scored"]
    for blank in (np.full((90, 90), 7), np.random.default_rng(0).normal(100, 3, (90, 90))):
        table = analyze_sperm(blank, settings=settings).table
        assert table.status.tolist() == ["missing"] and table.area_px.isna().all()


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.zeros((5, 64, 64)), "frame by frame"),
        (np.zeros((3, 3)), "too small"),
        (np.full((64, 64), "text"), "pixel values"),
        ("a.png", "Cannot open a.png"),
        (np.broadcast_to(0, (12_000, 12_000)), "120 megapixels"),
    ],
)
def test_bad_input_is_refused(image, message):
    with pytest.raises(GametesError, match=message):
        analyze_sperm(image)
