"""Black bars and an eyepiece's field stop are the image's edge."""

import numpy as np
import pytest
from simulate.sperm_varied import varied_sperm_field

from napari_gametes import analyze_sperm, track_sperm
from napari_gametes.sperm.simulate.field import sperm_field
from napari_gametes.sperm.simulate.look import Look
from napari_gametes.sperm.simulate.video import LIVE_PIXEL_SIZE, sperm_video
from napari_gametes.vision.lit_field import LitField


def distances_from(centre, shape):
    return np.linalg.norm(np.moveaxis(np.indices(shape), 0, -1) - centre, axis=-1)


@pytest.mark.parametrize("seed", range(8))
def test_a_round_field_is_found_wherever_it_lies(seed):
    rng = np.random.default_rng(seed)
    image = sperm_video(seed, (240, 320), cells=40)[0]
    inside = rng.uniform(100, 170) - distances_from(rng.uniform((100, 130), (140, 190)), image.shape)
    softness = rng.uniform(1, 8)
    stopped = (
        image * np.clip(inside / softness + 0.5, 0, 1) + rng.uniform(0, 16) + rng.normal(0, 1, image.shape).clip(0)
    )
    is_lit = LitField.find(stopped).distances(np.moveaxis(np.indices(image.shape), 0, -1)) > 0
    assert is_lit[inside > softness + 6].all() and not is_lit[inside < -1].any()


@pytest.mark.parametrize("optics", ["fluorescence", "dark field", "negative"])
def test_a_dark_background_is_lit(optics):
    for seed in range(6):
        layers = varied_sperm_field(seed, optics).layers
        cells = np.abs(layers.heads + layers.tails + layers.dirt)
        haze = 0.2 * np.exp(-np.square(distances_from(np.divide(cells.shape, 2), cells.shape) / (0.4 * len(cells))))
        assert LitField.find(cells).is_whole and LitField.find(cells + haze).is_whole


def test_a_field_stop_leaves_the_concentration_right():
    video = sperm_video(0, (300, 400), cells=70, frames=25, frame_rate=50)
    is_lit = distances_from((150, 200), video.shape) < 140
    result = track_sperm(np.array(list(video)) * is_lit, pixel_size=LIVE_PIXEL_SIZE, chamber_depth=20)
    cells = np.mean([(np.linalg.norm(video.centres(frame) - (150, 200), axis=1) < 132).sum() for frame in range(25)])
    expected = cells / (np.pi * (132 * LIVE_PIXEL_SIZE) ** 2 * 20) * 1e6
    assert result.summary["concentration_million_ml"] == pytest.approx(expected, rel=0.06)


def test_black_bars_change_nothing_in_a_still():
    image = sperm_field(2, (420, 560), heads=22, touching=0, look=Look(head_length=26)).image
    clean, barred = (analyze_sperm(each) for each in (image, np.pad(image, ((0, 0), (130, 130)))))
    both = clean.table.merge(barred.table, how="cross", suffixes=("", "_barred"))
    both = both[np.hypot(both.y - both.y_barred, both.x + 130 - both.x_barred) < 8]
    at_sides = both[(both.x < 120) | (both.x > 440)]
    assert (at_sides.status_barred[at_sides.status == "border"] == "border").all()
    is_cut = at_sides.tail_end == "edge"
    assert is_cut.sum() >= 3 and (at_sides.tail_end_barred[is_cut] != "tip").all()
    assert barred.cells.edge_distances.max() < 215 and (barred.table.x - 130).between(0, 560).all()
