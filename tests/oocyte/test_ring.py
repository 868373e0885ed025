import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_gametes.oocyte.segment.membrane import VERTICES, Membrane
from napari_gametes.oocyte.segment.ring import COLUMNS, Ring, columns_between
from napari_gametes.vision.geometry import ray_angles
from napari_gametes.vision.pyramid import Pyramid

QUICK = settings(derandomize=True, deadline=None, max_examples=50)


@QUICK
@given(column=st.integers(0, COLUMNS - 1), height=st.floats(-0.2, 0.7), oval=st.floats(0, 0.1))
def test_a_ring_position_survives_a_round_trip_through_image_coordinates(column, height, oval):
    radii = 40 * (1 + oval * np.cos(2 * ray_angles(VERTICES)))
    ring = Ring(Pyramid(np.zeros((8, 8), np.float32)), Membrane(np.array([100.0, 120.0]), radii))
    (point,) = ring.points(np.array([column]), np.array([height]))
    assert ring.position_of(point) == (column, pytest.approx(height, abs=1e-4))


@QUICK
@given(start=st.integers(-COLUMNS, 2 * COLUMNS), end=st.integers(-COLUMNS, 2 * COLUMNS))
def test_columns_between_takes_the_shorter_way(start, end):
    way = columns_between(start, end)
    assert abs(way) <= COLUMNS / 2
    assert (start + way - end) % COLUMNS == 0
