"""Kinematics of paths whose values are known in closed form."""

import numpy as np
import pytest
from helpers import motility_of, swimmer
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import ellipe

from napari_gametes.sperm.tracking.kinematics import compute_kinematics


def measure(path, rate, gap=()):
    is_seen = np.ones(len(path), bool)
    is_seen[list(gap)] = False
    return compute_kinematics(path, np.arange(len(path)) / rate, is_seen)


def sine_vcl(speed, swing, beat):
    sideways = 2 * np.pi * beat * swing
    return 2 / np.pi * np.hypot(speed, sideways) * ellipe(sideways**2 / (speed**2 + sideways**2))


@pytest.mark.parametrize("rate", [25, 60, 200])
def test_a_straight_path_has_one_speed(rate):
    measured = measure(swimmer(rate + 1, rate, speed=80, swing=0, heading=1), rate)
    assert measured[:4] == pytest.approx((80, 80, 80, 0), abs=1e-6)


def test_half_a_circle():
    angles = np.linspace(0, np.pi, 201)
    measured = measure(30 * np.column_stack([np.cos(angles), np.sin(angles)]), 200)
    assert (measured.vcl, measured.vsl) == pytest.approx((30 * np.pi, 60), rel=1e-3)
    assert measured.vap == pytest.approx(30 * np.pi, rel=0.03)


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.floats(40, 150), st.floats(1.5, 5), st.integers(6, 14), st.floats(0, 7))
def test_a_sine_in_any_direction(speed, swing, beat, heading):
    measured = measure(swimmer(201, 200, speed, swing, beat, heading), 200)
    assert measured.vcl == pytest.approx(sine_vcl(speed, swing, beat), rel=0.01)
    assert measured.vsl == pytest.approx(speed)
    assert measured.vap == pytest.approx(speed, rel=0.02)
    assert measured.alh == pytest.approx(2 * swing, rel=0.06)
    assert measured.bcf == pytest.approx(2 * beat, abs=2)


def test_vcl_rises_with_the_frame_rate_and_vsl_does_not():
    slow, fast = (measure(swimmer(rate + 1, rate), rate) for rate in (25, 100))
    assert slow.vcl < 0.9 * fast.vcl and slow.vsl == pytest.approx(fast.vsl)


def test_a_gap_does_not_lower_vcl():
    path = swimmer(201, 200)
    path[80:121] = np.linspace(path[80], path[120], 41)
    assert measure(path, 200, range(81, 120)).vcl == pytest.approx(sine_vcl(60, 3, 10), rel=0.02)


def test_the_table_is_in_micrometres_and_has_the_ratios():
    (row,) = motility_of([(0, swimmer(200, 200) + 50)], 200, pixel_size=0.5).table.itertuples()
    vcl = sine_vcl(60, 3, 10) / 2
    assert (row.vcl_um_s, row.vsl_um_s, row.vap_um_s, row.alh_um) == pytest.approx((vcl, 30, 30, 3), rel=0.04)
    assert (row.lin, row.str, row.wob) == pytest.approx((30 / vcl, 1, 30 / vcl), rel=0.03)
    assert row.motility == "progressive"


def test_speeds_do_not_depend_on_the_length_of_the_video():
    def circling(seconds):
        angles = np.arange(50 * seconds) / 50 * np.pi / 2
        return motility_of([(0, 200 + 40 * np.column_stack([np.cos(angles), np.sin(angles)]))], 50).table

    short, long = circling(1), circling(8)
    assert len(long) == 1 and long.frames[0] == 400
    assert long.vsl_um_s[0] == pytest.approx(40 * np.sqrt(2), rel=0.01) == short.vsl_um_s[0]


@pytest.mark.parametrize("frames", [4, 5])
def test_the_smoothing_can_be_a_moving_mean(frames):
    path = swimmer(60, 60, beat=13) + 50
    means = np.lib.stride_tricks.sliding_window_view(path, frames, axis=0).mean(axis=-1)
    vap = np.linalg.norm(np.diff(means, axis=0), axis=1).mean() * 60
    assert motility_of([(0, path)], 60, smoothing_frames=frames).table.vap_um_s[0] == pytest.approx(vap, rel=0.03)
    straight = motility_of([(0, swimmer(60, 60, swing=0, heading=1) + 50)], 60, smoothing_frames=frames)
    assert straight.table.alh_um[0] == pytest.approx(0, abs=0.01)
