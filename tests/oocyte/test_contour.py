"""The paper's contour: it finds every cell, and nothing else that is round."""

import cv2
import numpy as np
import pandas as pd
import pytest
from helpers import read, save
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_gametes import OocyteSettings, analyze_files, analyze_oocytes
from napari_gametes.io.images import read_grey
from napari_gametes.oocyte.segment.contour import trace_membranes_as_published
from napari_gametes.oocyte.simulate.still import oocyte_image
from napari_gametes.vision.geometry import length_of
from napari_gametes.vision.pyramid import Pyramid

SIDE = 360
CENTRE = (176, 188)


def distances(centre=CENTRE, shape=(SIDE, SIDE)):
    return np.hypot(*(np.indices(shape) - np.reshape(centre, (2, 1, 1))))


def rings(levels, background, centre=CENTRE):
    """Concentric discs, given as {radius: grey level}."""
    return np.select(
        [distances(centre) < radius for radius in sorted(levels)], [*dict(sorted(levels.items())).values()], background
    )


def granules(radius, strength=14, centre=CENTRE):
    noise = cv2.GaussianBlur(np.random.default_rng(1).normal(0, 1, (SIDE, SIDE)), (0, 0), radius / 40)
    return (distances(centre) < radius - 1) * strength * noise / noise.std()


def photographed(image, blur=1.0):
    sharp = cv2.GaussianBlur(np.asarray(image, np.float32), (0, 0), blur)
    return sharp + np.random.default_rng(0).normal(0, 1.5, sharp.shape).astype(np.float32)


def circles(image, diameter=None):
    """The y, x and radius of each cell, from the top down."""
    membranes = trace_membranes_as_published(Pyramid(np.asarray(image, np.float32)), diameter)
    return np.reshape(sorted((*each.centre, each.radius) for each in membranes), (-1, 3))


DARK_CELL = rings({50: 40, 62: 200}, 230)
PALE_CELL = rings({58: 150, 60: 110, 66: 155, 80: 140}, 155) + granules(58)
SMOOTH_CELL = rings({58: 150, 60: 110, 74: 155, 76: 135}, 155)


@pytest.mark.parametrize(
    ("image", "radius"),
    [
        pytest.param(DARK_CELL, 50, id="dark"),
        pytest.param(DARK_CELL * (1 - 0.6 * (distances() / 260) ** 2), 50, id="vignetted"),
        pytest.param(PALE_CELL, 59, id="pale"),
        pytest.param(SMOOTH_CELL, 59, id="smooth, in its zona"),
        pytest.param(PALE_CELL * np.linspace(0.4, 1.3, SIDE), 59, id="lit from one side"),
        pytest.param(rings({55: 170, 68: 45}, 25) + granules(55, 25), 55, id="bright on dark"),
        pytest.param(np.where(distances() < 120, PALE_CELL, 20), 59, id="in a well"),
        pytest.param(np.where(distances() < 105, DARK_CELL + granules(105, 5), 20), 50, id="in a speckled well"),
        pytest.param(rings({58: 150, 60: 125, 80: 150, 83: 70}, 155) + granules(58), 59, id="in a darker zona"),
    ],
)
def test_one_cell_is_outlined_at_its_membrane(image, radius):
    assert circles(photographed(image)) == pytest.approx(np.array([[*CENTRE, radius]]), abs=3)


@pytest.mark.parametrize(
    "image",
    [
        pytest.param(np.full((SIDE, SIDE), 120), id="blank"),
        pytest.param(200 * (1 - 0.6 * (distances() / 260) ** 2), id="vignetted"),
        pytest.param(120 + granules(400), id="granular"),
        pytest.param(rings({120: 170, 135: 20, 140: 60}, 20), id="an empty well"),
        pytest.param(rings({9: 220, 60: 15, 72: 200}, 230), id="a bubble in a halo"),
        pytest.param(rings({42: 205, 60: 120, 66: 230}, 200), id="an oil drop"),
        pytest.param(230 - 150 * np.exp(-((distances() / 60) ** 2)), id="dust out of focus"),
        pytest.param(np.where(distances((700, 200)) < 520, 180, 20), id="a drop's edge"),
    ],
)
def test_nothing_else_is_outlined(image):
    assert len(circles(photographed(image))) == 0


@pytest.mark.parametrize("shape", [(1, 1), (16, 900), (41, 41), (100, 100)])
def test_a_tiny_or_constant_image_has_no_cell(shape):
    assert len(circles(np.zeros(shape))) == 0


def test_every_cell_of_a_dish_is_found_but_not_a_much_smaller_disc():
    centres = [(80, 70), (90, 270), (190, 170), (285, 80)]
    cells = [rings({45: 40, 56: 200}, 230, centre) for centre in centres]
    image = np.min([*cells, rings({20: 40, 25: 200}, 230, (300, 300))], axis=0)
    assert circles(photographed(image)) == pytest.approx(np.array([[*each, 45] for each in centres]), abs=2)


def test_the_diameter_setting_finds_cells_under_40_pixels():
    image = photographed(rings({13: 40, 17: 190}, 230), blur=0.6)
    assert len(circles(image)) == 0
    assert circles(image, diameter=26) == pytest.approx(np.array([[*CENTRE, 13]]), abs=1)


@settings(derandomize=True, deadline=None, max_examples=15)
@given(
    st.integers(0, 99),
    st.sampled_from(["porcine", "mouse", "human"]),
    st.integers(30, 120),
    st.sampled_from([1 / 255, 1, 256]),
)
def test_simulated_cells_are_found_at_any_size_and_bit_depth(seed, species, radius, gain):
    still = oocyte_image(seed, species, radius=radius, shape=(int(3.2 * radius), 4 * radius))
    ((y, x, found_radius),) = circles(still.image * float(gain))
    assert length_of(still.cells[0].centre - (y, x)) < 0.08 * radius
    assert found_radius == pytest.approx(still.cells[0].radius, rel=0.08)


def test_an_image_without_a_cell_says_so(tmp_path):
    published = OocyteSettings(as_published=True)
    for name, image in (("well", rings({120: 170}, 20)), ("cell", DARK_CELL)):
        save(tmp_path / f"in/{name}.png", photographed(image).astype(np.uint8))
    result = analyze_oocytes(tmp_path / "in/well.png", settings=published)
    assert result.table.empty
    assert "No cell was found" in result.note
    analyze_files(tmp_path / "in", tmp_path / "out", published)
    assert "no cell was found: 1 of 2" in read(tmp_path / "out", "samples").note[0]


@pytest.mark.parametrize(("folder", "min_f1"), [("oocytes", 0.995), ("oocytes-dark", 0.94)])
def test_real_cells_are_found(real_images, folder, min_f1):
    truth = pd.read_csv(real_images / folder / "truth.csv")
    truth["kind"] = truth.get("kind", "whole")
    matched = found = 0
    for path in (real_images / folder / "images").iterdir():
        cells = truth[truth.file == path.name]
        if (cells.kind != "whole").any():
            continue
        boxes = cells[["top", "left", "bottom", "right"]].to_numpy()
        true_circles = np.column_stack([boxes[:, :2] + boxes[:, 2:], (boxes[:, 2:] - boxes[:, :2]).mean(axis=1)]) / 2
        grey = read_grey(path)
        for circle in circles(grey):
            is_match = (np.abs(true_circles - circle).max(axis=1) < 0.2 * true_circles[:, 2]).any()
            is_cut = min(*circle[:2], *(grey.shape - circle[:2])) < circle[2]
            matched += is_match
            found += is_match or not is_cut
    assert 2 * matched / (found + (truth.kind == "whole").sum()) >= min_f1
