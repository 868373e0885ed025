import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter1d
from skimage.draw import polygon2mask

from napari_gametes.vision import geometry

CENTRE = np.array([40.3, 50.8])
CIRCLE = geometry.star_polygon(CENTRE, np.full(180, 20.0))
# A square of side 4, minus one corner of side 2.
L_SHAPE = np.array([[0, 0], [0, 4], [2, 4], [2, 2], [4, 2], [4, 0]], float)

seeded = settings(derandomize=True, deadline=None, max_examples=25)


@st.composite
def blobs(draw):
    """Smooth outlines around CENTRE."""
    angles = geometry.ray_angles(96)
    radius = draw(st.floats(8, 25))
    phase = draw(st.floats(0, 6))
    lobes = draw(st.integers(2, 4))
    return geometry.star_polygon(CENTRE, radius * (1 + 0.2 * np.cos(lobes * angles + phase)))


def test_angles_run_clockwise_on_screen_from_three_oclock():
    right_down_left_up = np.array([[0, 1], [1, 0], [0, -1], [-1, 0]])
    np.testing.assert_allclose(geometry.unit_vector(geometry.ray_angles(4)), right_down_left_up, atol=1e-12)
    assert [geometry.clock_hour(angle) for angle in geometry.angle_of(right_down_left_up)] == [3, 6, 9, 12]
    assert geometry.wrap_angle(1.5 * np.pi) == pytest.approx(-0.5 * np.pi)


def test_a_concave_polygon_measures_as_worked_out_by_hand():
    area, centre = geometry.area_and_centre(L_SHAPE)
    assert (area, geometry.perimeter(L_SHAPE)) == (12, 16)
    assert centre == pytest.approx([5 / 3, 5 / 3])


def test_a_polygon_without_area_and_no_polygons_at_all_give_no_nan():
    point = np.full((5, 2), 7.0)
    area, centre = geometry.area_and_centre(point)
    assert (area, centre.tolist()) == (0, [7, 7])
    assert not geometry.normals(point).any()
    assert geometry.area_and_centre(np.zeros((0, 5, 2)))[1].shape == (0, 2)


@seeded
@given(outline=blobs(), start=st.integers(0, 95), shift=st.floats(-30_000, 30_000))
def test_measures_ignore_the_first_vertex_the_orientation_and_the_position(outline, start, shift):
    both = np.array([outline, np.roll(outline, start, axis=0)[::-1] + shift])
    areas, centres = geometry.area_and_centre(both)
    assert areas[1] == pytest.approx(areas[0])
    assert centres[1] - shift == pytest.approx(centres[0])
    assert geometry.perimeter(both)[1] == pytest.approx(geometry.perimeter(outline))
    normals = geometry.normals(both)
    np.testing.assert_allclose(np.roll(normals[1, ::-1], -start, axis=0), normals[0], atol=1e-6)


def test_a_circles_normals_point_away_from_its_centre():
    np.testing.assert_allclose(geometry.normals(CIRCLE), (CIRCLE - CENTRE) / 20, atol=1e-9)


@seeded
@given(outline=blobs())
def test_radii_are_the_inverse_of_a_star_polygon(outline):
    np.testing.assert_allclose(geometry.star_polygon(CENTRE, geometry.radii_of(outline[::-1], CENTRE, 96)), outline)


def test_resampling_spaces_vertices_evenly():
    resampled = geometry.resample(L_SHAPE, 16)
    np.testing.assert_allclose(geometry.length_of(resampled - np.roll(resampled, 1, axis=0)), 1)


def test_both_smoothers_equal_scipys_periodic_gaussian():
    curves = np.random.default_rng(0).normal(size=(3, 51))
    expected = gaussian_filter1d(curves, 2.5, mode="wrap", truncate=8)
    np.testing.assert_allclose(curves @ geometry.circular_smoother(51, 2.5), expected, atol=1e-8)
    np.testing.assert_allclose(geometry.smooth_periodic(curves, 2.5), expected, atol=1e-8)


@seeded
@given(outline=blobs())
def test_filling_paints_the_pixels_whose_centres_are_inside(outline):
    labels = np.zeros((90, 100), np.int32)
    geometry.fill_polygons(labels, outline[None], np.array([7]))
    inside = polygon2mask(labels.shape, outline)
    assert set(np.unique(labels)) == {0, 7}
    assert np.count_nonzero((labels == 7) != inside) < 0.2 * geometry.perimeter(outline)


@seeded
@given(outline=blobs())
def test_tracing_a_mask_keeps_its_largest_components_area_and_position(outline):
    mask = polygon2mask((90, 100), outline)
    with_speck = mask.copy()
    with_speck[:2, :2] = True
    area, centre = geometry.area_and_centre(geometry.trace_outline(with_speck, 48))
    assert area == pytest.approx(mask.sum())
    assert centre == pytest.approx(np.argwhere(mask).mean(axis=0), abs=0.2)
