"""From tracks to a sample's results, and the notes that explain missing results."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import motility_of, swimmer

from napari_gametes import GametesError
from napari_gametes.learning.evaluation import wilson_interval
from napari_gametes.sperm.tracking.summary import SampleMotility
from napari_gametes.study.groups.dilution import Dilution

RATE = 50


def still(count, frames=RATE, current=(0, 0), jitter=0.3):
    """Dead cells in a row, which jitter and may drift."""
    rng = np.random.default_rng(0)
    way = np.outer(np.arange(frames) / RATE, current)
    return [(0, (300, 30 + 30 * place) + way + rng.normal(0, jitter, (frames, 2))) for place in range(count)]


def swimmers(count, frames=RATE, **stroke):
    return [(0, swimmer(frames, RATE, beat=8 + place, **stroke) + (40 + 30 * place, 40)) for place in range(count)]


def test_classes_percentages_and_concentration():
    paths = still(5) + swimmers(3) + [(0, swimmer(RATE, RATE, speed=3) + 200)] + still(6)[-1:]
    result = motility_of(paths, RATE, chamber_depth=20, dilution=10, chamber_factor=1.3)
    assert result.table.motility.value_counts().to_dict() == {"immotile": 6, "progressive": 3, "non-progressive": 1}
    row = result.summary
    assert (row["percent_motile"], row["percent_progressive"]) == pytest.approx((40, 30))
    assert (row["ci_low_motile"], row["ci_high_motile"]) == pytest.approx((16.8, 68.7), abs=0.1)
    assert row["concentration_million_ml"] == pytest.approx(10 / (0.04 * 0.04 * 0.002) / 1e6 * 10 * 1.3)  # cm
    assert row["vsl_um_s_mean"] == pytest.approx((3 * 60 + 3) / 4, rel=0.03)
    assert row["cut_offs"].startswith("WHO") and row["under_200"] and row["frame_rate_hz"] == pytest.approx(50)
    assert result.note == ""


@pytest.mark.parametrize(
    ("cut_off", "expected"),
    [
        ({"motile_vcl": 500}, "immotile"),
        ({"progressive_vcl": 500}, "non-progressive"),
        ({"progressive_lin": 0.9}, "non-progressive"),
        ({"progressive_vap": 70}, "non-progressive"),
        ({"progressive_vap": 50, "progressive_str": 0.8, "motile_vcl": 0}, "progressive"),
    ],
)
def test_each_cut_off_has_an_effect(cut_off, expected):
    result = motility_of(swimmers(1) + still(3), RATE, **cut_off)
    assert result.table.motility.tolist() == [expected] + ["immotile"] * 3
    assert "WHO" not in result.summary["cut_offs"]


@pytest.mark.parametrize("swing", [0, 1, 4])
@pytest.mark.parametrize(("speed", "grade"), [(8, "slow"), (23, "slow"), (27, "rapid")])
def test_grades_follow_the_forward_speed_however_the_head_swings(speed, swing, grade):
    path = swimmer(RATE, RATE, speed, swing, beat=9.3) + 100
    result = motility_of([(0, path), *still(3)], RATE, activity=[0, -1, -1, -1], heading=0)
    assert (result.table.grade[0], result.table.motility[0]) == (grade, "progressive")
    assert result.summary[f"percent_{grade}"] == pytest.approx(25) and result.summary["percent_immotile"] == 75


@pytest.mark.parametrize("frames", [20, 50])
def test_a_head_that_swings_on_the_spot_does_not_progress(frames):
    path = swimmer(frames, RATE, speed=0, swing=4, beat=8.8) + 100
    assert motility_of([(0, path), *still(3)], RATE).table.grade[0] == "non-progressive"


def test_a_still_head_is_non_progressive_if_its_tail_beats():
    result = motility_of(swimmers(1) + still(4), RATE, activity=[1, 0.8, 0.1, -1, -1])
    assert result.table.grade.tolist() == ["rapid", "non-progressive", "immotile", "immotile", "immotile"]
    assert result.summary["vsl_um_s_mean"] == pytest.approx(60, rel=0.03)


def test_a_limp_head_that_is_pushed_about_is_immotile():
    ((_, pushed),) = swimmers(1, speed=0, swing=3)
    assert motility_of([(0, pushed), *still(3)], RATE, activity=-1).table.grade[0] == "immotile"


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("flow", ["spreading", "by depth", "whirling"])
def test_an_uneven_current_carries_dead_cells_and_is_taken_off_swimmers(flow, seed):
    rng = np.random.default_rng(seed)
    starts = np.vstack([(120, 120), rng.uniform(60, 350, (60, 2))])
    velocities = {
        "spreading": (starts - 205) / 5,
        "by depth": np.column_stack([np.zeros(61), np.append(25, rng.uniform(10, 40, 60))]),
        "whirling": (starts - 205)[:, ::-1] * (0.2, -0.2),
    }[flow]
    paths = starts[:, None] + velocities[:, None] * np.arange(RATE)[:, None] / RATE
    paths[0] += swimmer(RATE, RATE, speed=40, heading=np.pi / 2)
    headings = np.append(np.pi / 2, rng.uniform(0, 2 * np.pi, 60))
    table = motility_of([(0, path) for path in paths], RATE, activity=[1] + [-1] * 60, heading=headings).table
    assert table.progress_um_s[0] == pytest.approx(40, abs=8)
    assert (table.grade[1:] != "immotile").sum() <= 1


def test_swimmers_that_happen_to_go_one_way_are_no_current():
    paths = [(0, swimmer(RATE, RATE, speed=40, swing=0) + (40 + 30 * place, 40)) for place in range(4)]
    assert motility_of(paths, RATE, activity=-0.2, heading=0).summary["percent_rapid"] == 100


@pytest.mark.parametrize(("on_the_glass", "grade"), [(0, "rapid"), (4, "immotile")])
def test_a_cell_that_the_stage_follows_swims_unless_others_stick_to_the_glass(on_the_glass, grade):
    paths = [(0, np.full((RATE, 2), 200.0)), *still(6, current=(0, -35))]
    paths += [(0, path + (60, 0)) for _, path in still(on_the_glass)]
    headings = [0] + [np.pi / 2] * (6 + on_the_glass)
    assert motility_of(paths, RATE, activity=-0.2, heading=headings).table.grade[0] == grade


def test_hyperactivation_needs_cut_offs_and_all_of_them():
    paths = [(0, swimmer(RATE, RATE, 20, swing=6) + 50), (0, swimmer(RATE, RATE, 200, swing=2) + 100), *still(3)]
    unset = motility_of(paths, RATE)
    assert unset.table.hyperactivated.isna().all() and np.isnan(unset.summary["percent_hyperactivated"])
    result = motility_of(paths, RATE, hyperactivated_vcl=150, hyperactivated_lin=0.5, hyperactivated_alh=7)
    assert result.table.hyperactivated.tolist() == [True, False, False, False, False]
    assert result.summary["percent_hyperactivated"] == pytest.approx(20)


def field_of(seed, motile, count=30):
    starts = np.random.default_rng(seed).uniform(30, 340, (count, 2))
    paths = [start + swimmer(RATE, RATE, speed=40) * (place < motile) for place, start in enumerate(starts)]
    return motility_of(
        [(0, path) for path in paths], RATE, activity=np.sign(motile - 0.5 - np.arange(count)), chamber_depth=20
    )


def test_fields_that_disagree_are_flagged_and_widen_the_intervals():
    even = SampleMotility("a", [field_of(0, 15), field_of(1, 18)]).row
    assert not even["fields_disagree"] and "disagree" not in even["note"]
    per_cell = even["concentration_million_ml"] / 60
    assert (even["ci_low_concentration"], even["ci_high_concentration"]) == pytest.approx(
        (45.79 * per_cell, 77.23 * per_cell), rel=0.001
    )
    uneven = SampleMotility("a", [field_of(0, 27), field_of(1, 6)]).row
    assert uneven["fields_disagree"] and "20 to 90% motile" in uneven["note"]
    assert uneven["percent_motile"] == pytest.approx(even["percent_motile"]) and uneven["ci_low_motile"] < 20
    unmixed = SampleMotility("a", [field_of(0, 5, count=10), field_of(1, 25, count=50)]).row
    assert (
        "counts disagree" in unmixed["note"] and unmixed["ci_high_concentration"] > 1.5 * even["ci_high_concentration"]
    )


def test_a_later_clip_of_the_same_field_is_known_by_its_still_cells():
    first = field_of(0, 20)
    later = [(0, each.track.centres + (50 * np.sign(np.ptp(each.track.centres[:, 1])), 0)) for each in first.sperm]
    assert SampleMotility("a", [first, motility_of(later, RATE, chamber_depth=20)]).row["videos"] == 1


def test_broken_tracks_and_passing_cells_count_as_those_in_view():
    ((_, path),) = swimmers(1)
    pieces = [(start, path[start : start + 10] + (start, 0)) for start in range(0, RATE, 10)]
    whole, broken = (motility_of(still(3) + paths, RATE, chamber_depth=10).summary for paths in ([(0, path)], pieces))
    assert (whole["tracks"], broken["tracks"]) == (4, 8)
    for name in ("percent_motile", "ci_low_motile", "ci_high_motile", "concentration_million_ml"):
        assert broken[name] == pytest.approx(whole[name])


def test_an_interval_takes_mean_counts():
    assert wilson_interval(3, 10)[0] < wilson_interval(3.5, 10)[0] < wilson_interval(4, 10)[0]


@pytest.mark.parametrize("stuck", [0, 4])
def test_dead_cells_in_a_current_are_immotile(stuck):
    current = np.outer(np.arange(RATE) / RATE, (-30, 20))
    on_the_glass = [(0, path + (60, 0)) for _, path in still(stuck)]
    paths = [(0, swimmers(1)[0][1] + 60 + current), *still(6, current=(-30, 20)), *on_the_glass]
    result = motility_of(paths, RATE)
    assert result.table.motility.tolist() == ["progressive"] + ["immotile"] * (6 + stuck)
    assert result.table.vsl_um_s[0] == pytest.approx(60, rel=0.03)
    assert result.summary["drift_um_s"] == pytest.approx(np.hypot(30, 20), rel=0.03)
    np.testing.assert_allclose(result.tracks.query("track == 1")[["y", "x"]], paths[0][1])


def test_a_shaking_stage_does_not_count_as_motion():
    shake = np.random.default_rng(1).normal(0, 3, (RATE, 2))
    assert motility_of([(0, path + shake) for _, path in still(8)], RATE).summary["percent_motile"] == 0


def test_a_video_without_still_objects_gets_a_note():
    result = motility_of(swimmers(5), RATE)
    assert "measure any drift" in result.note and np.isnan(result.summary["drift_um_s"])


def test_an_uncertain_object_is_a_sperm_only_if_it_swims():
    result = motility_of(swimmers(1) + still(4), RATE, head_logit=[-1, -1, 1, 1, 1])
    assert result.table.motility.tolist() == ["progressive"] + ["immotile"] * 3


def test_heads_that_the_finder_does_not_know_give_no_percentages():
    result = motility_of(swimmers(8) + still(8), RATE, head_logit=[-1] * 14 + [1] * 2)
    assert np.isnan(result.summary["percent_motile"]) and "Teach the finder" in result.note


def test_swimmers_that_look_like_debris_show_that_still_heads_are_missed():
    paths = swimmers(8) + still(12)
    half_mistaken = [-3] * 4 + [5] * 4
    result = motility_of(paths, RATE, head_logit=half_mistaken + [-3] * 6 + [5] * 6)
    assert np.isnan(result.summary["percent_motile"]) and "still ones are being missed" in result.note

    for is_sperm, expected in ((True, 8 / 20), (False, 8 / 14)):
        checked = [result.editor.label(each, is_sperm) for each in result.tracks_with_labels if not each.is_sperm]
        assert replace(result, corrections=checked).summary["percent_motile"] == pytest.approx(100 * expected)

    no_debris = motility_of(paths, RATE, head_logit=half_mistaken + [5] * 12)
    assert no_debris.summary["percent_motile"] == pytest.approx(100 * 8 / 20)
    none_mistaken = motility_of(paths, RATE, head_logit=[5] * 8 + [-3] * 6 + [5] * 6)
    assert none_mistaken.summary["percent_motile"] == pytest.approx(100 * 8 / 14)


SPEEDS = {"vcl_um_s", "vsl_um_s", "vap_um_s", "progress_um_s", "motility", "grade"}
RATIOS = {"lin", "str", "wob"}


@pytest.mark.parametrize(
    ("rate", "settings", "missing", "words", "has_concentration"),
    [
        (50, {"pixel_size": None}, SPEEDS | {"alh_um"}, "pixel size is missing", False),
        (50, {"pixel_size": 50}, SPEEDS | {"alh_um"}, "a head 500 µm long", False),
        (None, {}, SPEEDS | {"alh_um", "bcf_hz"}, "frame rate is missing", True),
        (30, {}, {"alh_um", "bcf_hz"}, "No ALH or BCF: 30 frames", True),
        (15, {}, {"vcl_um_s", "lin", "wob", "alh_um", "bcf_hz"}, "No VCL, LIN, WOB, ALH or BCF: 15 frames", True),
        (
            15,
            {"grading": "cut-offs"},
            SPEEDS - {"vsl_um_s", "vap_um_s", "progress_um_s"} | {"lin", "wob", "alh_um", "bcf_hz"},
            "your cut-offs",
            True,
        ),
        (8, {}, SPEEDS | RATIOS | {"alh_um", "bcf_hz"}, "slow motion", True),
        (200, {}, SPEEDS | RATIOS | {"alh_um", "bcf_hz"}, "too short", True),
        (10, {"frame_rate": 50}, set(), "not the file's own 10", True),
        (30, {"frame_rate": 50, "prefer_own_frame_rate": True}, {"alh_um", "bcf_hz"}, "30 frames", True),
        (None, {"frame_rate": 30, "prefer_own_frame_rate": True}, {"alh_um", "bcf_hz"}, "30 frames", True),
    ],
)
def test_unknown_values_are_left_out_and_explained(rate, settings, missing, words, has_concentration):
    result = motility_of(swimmers(1) + still(3), rate, chamber_depth=20, **settings)
    first = result.table.iloc[0]
    assert set(first.index[first.isna()]) == missing | {"hyperactivated"} and words in result.note
    assert np.isnan(result.summary["percent_motile"]) == ("motility" in missing)
    assert np.isfinite(result.summary["concentration_million_ml"]) == has_concentration
    assert len(result.tracks) == 4 * RATE


def test_a_crowded_video_leaves_its_sample_without_results():
    grid = [(0, np.tile((y, x), (RATE, 1))) for y in range(10, 100, 15) for x in range(10, 100, 15)]
    crowded = motility_of(grid, RATE, shape=(100, 100), chamber_depth=20)
    row = SampleMotility("a", [motility_of(still(5), RATE, chamber_depth=20), crowded]).row
    assert row["unreliable"] and "too crowded to track. Dilute" in row["note"]
    assert np.isnan([row["percent_motile"], row["concentration_million_ml"]]).all()


def test_a_sample_pools_its_videos_and_counts_a_copy_once():
    dead, live = (motility_of(paths, RATE, chamber_depth=20) for paths in (still(6), swimmers(2)))
    row = SampleMotility("a", [dead, live, replace(live)]).row
    assert (row["videos"], row["percent_motile"]) == pytest.approx((2, 25)) and "the same field" in row["note"]
    assert row["concentration_million_ml"] == pytest.approx(4 / 3.2)


@pytest.mark.parametrize("dilution", [None, Dilution(10), Dilution(np.nan, "it was forgotten.")])
def test_a_samples_own_dilution_overrides_the_setting(dilution):
    row = SampleMotility("a", [motility_of(still(8), RATE, chamber_depth=20, dilution=2)], dilution).row
    factor = dilution.factor if dilution else 2
    assert row["concentration_million_ml"] == pytest.approx(2.5 * factor, nan_ok=True)
    assert ("No concentration: it was forgotten." in row["note"]) == np.isnan(factor)


def test_a_region_counts_its_own_cells_in_its_own_area():
    result = motility_of(swimmers(2) + still(4), RATE, chamber_depth=20, region="250,20 350,220")
    assert len(result.table) == 4 and result.summary["percent_motile"] == 0
    assert result.summary["concentration_million_ml"] == pytest.approx(4 / (100 * 200 * 20) * 1e6, rel=0.01)


def test_swapped_tracks_are_cut_and_joined_and_an_object_is_rejected_or_accepted():
    first, second = (swimmer(RATE, RATE, heading=heading) for heading in (0.5, -0.5))
    first, second = first - first[25] + 100, second - second[25] + (103, 100)
    swapped = [(0, np.vstack([first[:25], second[25:]])), (0, np.vstack([second[:25], first[25:]]))]
    history = []
    editor = motility_of(swapped, RATE).editor

    def tracks_after(*corrections):
        history.extend(corrections)
        result = motility_of(swapped + still(4), RATE, head_logit=[3, 3, 3, 3, 3, -3], corrections=list(history))
        assert not result.unplaced
        return {each.number: each for each in result.tracks_with_labels}

    tracks = tracks_after()
    with pytest.raises(GametesError, match="both in frame 0"):
        editor.join(tracks[1], tracks[2])
    with pytest.raises(GametesError, match="runs from frame 0 to 49"):
        editor.cut(tracks[1], 0)
    tracks = tracks_after(editor.cut(tracks[1], 25), editor.cut(tracks[2], 25))
    tracks = tracks_after(editor.join(tracks[8], tracks[1]), editor.join(tracks[2], tracks[7]))
    np.testing.assert_allclose([tracks[1].track.centres, tracks[2].track.centres], [first, second])
    tracks = tracks_after(editor.label(tracks[3], False), editor.label(tracks[6], True))
    assert [number for number, each in tracks.items() if each.is_sperm] == [1, 2, 4, 5, 6]
    assert len(motility_of(still(1), RATE, corrections=history[:4]).unplaced) == 4
