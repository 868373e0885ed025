import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.special import expit

from napari_gametes.vision.colour import Channels
from napari_gametes.vision.drawing import Overlay, box_outline
from napari_gametes.vision.palette import SKY
from napari_gametes.vision.pixels import as_bytes, blur, logits_to_probabilities, luminance, standardize
from napari_gametes.vision.pyramid import MAX_SIDE, Pyramid

NOISE = np.random.default_rng(0).uniform(0, 255, (201, 243)).astype(np.float32)


def ramp(y, x):
    """A linear function, which any correct interpolation reproduces exactly."""
    return 2 * y + 3 * x


RAMP = np.fromfunction(ramp, NOISE.shape, dtype=np.float32)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int32, np.float32, np.float64])
def test_luminance_weighs_the_colours_and_ignores_transparency(dtype):
    rgba = np.random.default_rng(0).uniform(0, 255, (12, 14, 4)).astype(dtype)
    np.testing.assert_allclose(luminance(rgba), rgba[..., :3] @ [0.299, 0.587, 0.114], atol=0.51)
    np.testing.assert_array_equal(luminance(rgba), luminance(rgba[..., :3]))
    np.testing.assert_array_equal(luminance(rgba[..., :2]), rgba[..., 0].astype(np.float32))


def test_unknown_pixels_are_filled_from_around_them():
    holed = RAMP.copy()
    holed[90:100, 110:120] = np.nan
    holed[50, 50] = np.inf
    np.testing.assert_allclose(luminance(holed), RAMP, atol=15)
    assert not luminance(np.full((9, 9), np.nan)).any()


@pytest.mark.parametrize("sigma", [1.5, 12])
def test_blur_spreads_a_spot_as_a_true_gaussian_does(sigma):
    spot = np.zeros((120, 144), np.float32)
    spot[60:66, 72:78] = 1
    expected = gaussian_filter(spot, sigma)
    np.testing.assert_allclose(blur(spot, sigma), expected, atol=0.05 * expected.max())


def test_standardizing_all_or_each_item():
    items = np.array([[1.0, 3.0], [10.0, 30.0], [5.0, 5.0]])
    np.testing.assert_allclose(standardize(items, each=True), [[-1, 1], [-1, 1], [0, 0]])
    np.testing.assert_allclose(standardize(items), (items - items.mean()) / items.std())
    assert standardize(np.zeros((0, 4, 4)), each=True).shape == (0, 4, 4)


def test_bytes_are_rounded_and_clipped():
    assert as_bytes(np.array([-9, -0.02, 0, 0.02, 9]), sd=40).tolist() == [0, 127, 128, 129, 255]


@pytest.mark.parametrize("step", [1, 2.5, 8])
def test_all_pyramid_levels_are_aligned(step):
    pyramid = Pyramid(RAMP)
    y, x = np.random.default_rng(0).uniform(20, 180, (2, 3, 10))
    np.testing.assert_allclose(pyramid.sample(y, x, step), ramp(y, x), atol=0.1 * step)

    rows, columns = np.mgrid[:6, :9]
    patch = pyramid.warp(np.array([[[step, 0, 30], [0, step, 20.0]]]), (6, 9))[0]
    np.testing.assert_allclose(patch, ramp(20 + step * rows, 30 + step * columns), atol=0.1 * step)

    centres = ramp((rows + 0.5) * step - 0.5, (columns + 0.5) * step - 0.5)
    np.testing.assert_allclose(pyramid.reduced(step)[:6, :9], centres, atol=0.1 * step)


def test_wide_steps_average_rather_than_alias():
    y, x = np.mgrid[8:190:8, 8:230:8].astype(float)
    assert Pyramid(NOISE).sample(y, x, 8).std() < NOISE.std() / 6


@pytest.mark.parametrize("rows", [0, MAX_SIDE + 1000])
def test_any_number_of_points_can_be_sampled(rows):
    y = np.linspace(0, 200, rows)[:, None]
    np.testing.assert_allclose(Pyramid(RAMP).sample(y, y, 1), ramp(y, y), atol=0.1)


def test_an_overlay_of_a_box_draws_in_the_whole_images_coordinates():
    overlay = Overlay(np.zeros((200, 300)), side=100, box=np.array([50, 100, 100, 125]))
    overlay.line(box_outline(60, 105, 80, 115), SKY)
    assert overlay.pixels.shape == (100, 50, 3)
    drawn = np.argwhere(overlay.pixels.any(axis=2))
    assert [*drawn.min(axis=0), *drawn.max(axis=0)] == pytest.approx([20.5, 10.5, 60.5, 30.5], abs=1.5)


def test_probabilities_are_the_logistic_function_even_of_huge_logits():
    logits = np.array([[-1e4, -100, -12, -1, 0, 0.5, 12, 100, 1e4]], np.float32)
    np.testing.assert_allclose(logits_to_probabilities(logits), expit(logits), rtol=1e-5, atol=1e-30)


def test_standardizing_overwrites_its_input_only_if_allowed():
    values = NOISE.copy()
    expected = standardize(values, each=True)
    np.testing.assert_array_equal(values, NOISE)
    np.testing.assert_array_equal(standardize(values, each=True, overwrite=True), expected)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float64])
def test_the_hue_is_one_mix_of_the_colours_in_every_row(dtype, order):
    pixels = np.dstack([NOISE, NOISE[::-1], NOISE[:, ::-1]]).astype(dtype, order=order)
    channels = Channels.from_pixels(pixels)
    (hue,) = (each.level(0).ravel() for each in channels.strongest_first if each is not channels.grey)
    colours = pixels.reshape(-1, 3).astype(float)
    weights, *_ = np.linalg.lstsq(colours, hue)
    assert hue.std() > 10
    np.testing.assert_allclose(colours @ weights, hue, atol=1e-3)
