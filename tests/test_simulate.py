"""A seed always gives the same image, and the ground truth matches that image."""

from itertools import islice

import numpy as np
import pytest
from scipy import ndimage
from simulate.sperm_varied import varied_sperm_field
from skimage.draw import polygon2mask

from napari_gametes.oocyte.simulate.cell import SPECIES
from napari_gametes.oocyte.simulate.enucleation import enucleation
from napari_gametes.oocyte.simulate.still import oocyte_image, varied_oocyte_image
from napari_gametes.sperm.simulate.field import sperm_field
from napari_gametes.sperm.simulate.look import Look
from napari_gametes.vision.canvas import Canvas

SMALL_OOCYTE = {"radius": 40.0, "shape": (180, 200)}
SMALL_VIDEO = {"radius": 24.0, "shape": (100, 140)}


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


@pytest.mark.parametrize(
    "simulate",
    [
        lambda seed: sperm_field(seed, (150, 200), heads=4),
        varied_sperm_field,
        lambda seed: oocyte_image(seed, SPECIES[seed % 3], **SMALL_OOCYTE),
        varied_oocyte_image,
        lambda seed: next(islice(enucleation(seed, **SMALL_VIDEO), 2, None)),
    ],
    ids=["sperm", "varied sperm", "oocyte", "varied oocyte", "video"],
)
def test_the_same_seed_gives_the_same_image(simulate):
    first, other, again = (simulate(seed).image for seed in (1, 2, 1))
    assert first.dtype == np.uint8
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("seed", range(3))
def test_labelled_heads_are_the_dark_pixels(seed):
    uniform = Look(acrosome=1, band=0, halo=0, tailless=1, variety=0)
    field = sperm_field(seed, (240, 320), heads=6, non_normal=0, touching=0, debris=0, unevenness=0, look=uniform)
    labels = field.labels
    halfway = (np.median(field.image[labels == 0]) + np.median(field.image[labels > 0])) / 2
    assert iou(field.image < halfway, labels > 0) > 0.95
    for label, head in enumerate(field.heads, start=1):
        assert labels[tuple(head.centre.astype(int))] == label


def test_a_head_is_pale_toward_its_tip_and_its_tail_leaves_from_the_other_end():
    for seed in range(5):
        field = sperm_field(seed, (160, 160), heads=1, non_normal=0, debris=0, unevenness=0, margin=60)
        (head,) = field.heads
        axis = head.length * np.array([np.sin(head.direction), np.cos(head.direction)])
        points = head.centre + np.outer([-0.6, -0.3, 0.25, 0.6], axis)
        midpiece, cap, acrosome, beyond_tip = ndimage.map_coordinates(field.image.astype(float), points.T, order=1)
        assert cap < acrosome
        assert midpiece < 0.85 * beyond_tip


@pytest.mark.parametrize("seed", range(3))
def test_a_porcine_membrane_encloses_the_dark_cytoplasm(seed):
    simulated = oocyte_image(seed, polar_body=False, clutter=0, **SMALL_OOCYTE)
    (cell,) = simulated.cells
    cytoplasm = polygon2mask(simulated.image.shape, cell.membrane)
    within_zona = polygon2mask(simulated.image.shape, cell.zona_outer)
    halfway = (np.median(simulated.image[cytoplasm]) + np.median(simulated.image[within_zona & ~cytoplasm])) / 2
    dark = ndimage.binary_fill_holes((simulated.image < halfway) & within_zona)
    assert iou(dark, cytoplasm) > 0.93
    assert cell.radius == pytest.approx(np.sqrt(cytoplasm.sum() / np.pi), rel=0.01)
    assert not cell.bodies


@pytest.mark.parametrize("seed", range(3))
def test_a_polar_body_lies_at_its_true_position(seed):
    simulated = oocyte_image(seed, clutter=0, **SMALL_OOCYTE)
    (cell,) = simulated.cells
    (body,) = cell.polar_bodies
    in_body, cytoplasm, within_zona = (
        polygon2mask(simulated.image.shape, outline) for outline in (body.outline, cell.membrane, cell.zona_outer)
    )
    assert within_zona[in_body].all()
    assert simulated.image[in_body & ~cytoplasm].mean() < 0.85 * np.median(simulated.image[within_zona & ~cytoplasm])


@pytest.mark.parametrize("ending", ["removed", "kept", "turned away"])
def test_only_a_removal_removes_the_polar_body(ending):
    frames = list(enucleation(0, ending, **SMALL_VIDEO))
    before_the_needle = frames[45]
    dy, dx = before_the_needle.cell.bodies[0].centre - before_the_needle.cell.centre
    assert before_the_needle.is_visible and not before_the_needle.removed
    assert abs(np.degrees(np.arctan2(dy, dx))) < 3  # 3 o'clock
    assert frames[-1].removed == (ending == "removed")
    assert frames[-1].is_visible == (ending == "kept")


def test_an_object_off_the_canvas_still_has_a_window():
    canvas = Canvas((20, 30))
    window = canvas.window(np.array([-50.0, 80.0]), reach=5)
    assert canvas.shade[window.rows, window.columns].shape == window.shape == (2, 2)
    assert (window.dy[0, 0], window.dx[0, 0]) == (50, -52)
