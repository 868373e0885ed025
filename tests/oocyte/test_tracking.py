from dataclasses import replace
from functools import cache
from itertools import count, islice

import cv2
import numpy as np
import pytest

from napari_gametes import GametesError, OocyteSettings, analyze_oocytes, open_frames, track_oocytes
from napari_gametes.oocyte.simulate.enucleation import enucleation
from napari_gametes.oocyte.tracking import linking
from napari_gametes.oocyte.tracking.events import turn_to


@cache
def video(ending):
    return list(enucleation(2, ending))


def images(ending):
    return [frame.image for frame in video(ending)]


def events(frames, **options):
    return [event for result in track_oocytes(frames, **options) for event in result.events]


@pytest.mark.parametrize(
    ("clock", "target", "turn"), [(12, 3, 90), (6, 3, -90), (10, 3, 150), (8, 3, -150), (11, 1, 60), (3, 3, 0)]
)
def test_the_turn_is_the_shortest_and_positive_clockwise(clock, target, turn):
    assert turn_to(clock, target) == turn


def test_an_enucleation_from_start_to_end():
    results = list(track_oocytes(images("removed"), settings=OocyteSettings(frame_rate=20)))
    found = [event for result in results for event in result.events]
    assert [event.event for event in found] == ["appeared", "hidden", "appeared", "in_position", "disappeared"]
    end = found[-1]
    truth = [frame.removed for frame in video("removed")].index(True)
    assert abs(end.frame - truth) <= 3
    assert 0 < end.confirmed_frame - end.frame <= 10
    assert end.time_s == end.frame / 20
    assert {label for result in results for label in result.table.label} == {1}
    assert abs(results[60].table.turn_deg[0]) < 5 < abs(results[0].table.turn_deg[0])
    assert np.isnan(results[-1].table.turn_deg[0])


@pytest.mark.parametrize("ending", ["kept", "turned away", "defocused", "covered"])
def test_no_removal_is_reported_without_one(ending):
    names = [event.event for event in events(images(ending))]
    assert "disappeared" not in names
    if ending == "turned away":
        assert names[-1] == "hidden"


def test_a_body_that_goes_while_the_cell_is_lost_is_hidden():
    frames = images("removed")
    assert events([*frames[45:66], *[np.full_like(frames[0], 120)] * 3, *frames[85:]])[-1].event == "hidden"


def test_the_label_survives_a_jump_and_a_blur():
    still = np.pad(images("kept")[45], ((0, 0), (0, 300)), "edge")
    frames = [still] * 3 + [np.roll(still, 250, 1)] * 3 + [cv2.GaussianBlur(still, (0, 0), 25)] * 3 + [still] * 3
    results = list(track_oocytes(frames))
    assert [results[frame].table.label.tolist() for frame in (0, 3, 11)] == [[1]] * 3
    assert results[3].table.x[0] == pytest.approx(results[0].table.x[0] + 250, abs=1)


# Without a gap, a cell of the same size and profile would be taken for the first one turned over.
@pytest.mark.parametrize(("blank_frames", "species"), [(0, "human"), (2, "porcine")])
def test_a_new_oocyte_in_the_same_place_gets_a_new_label_and_the_first_its_own_again(blank_frames, species):
    first = images("kept")[43:47]
    second = [frame.image for frame in islice(enucleation(5, "kept", species), 3)]
    between = [np.full_like(first[0], 120)] * blank_frames
    turned = [cv2.rotate(frame, cv2.ROTATE_180) for frame in first[:2]]
    results = track_oocytes([*first, *between, *second, *between, *turned])
    assert [label for result in results for label in result.table.label] == [1] * 4 + [2] * 3 + [1] * 2


def test_a_track_keeps_its_kind_until_several_checks_disagree(monkeypatch):
    kinds = iter(["cleaved", "whole", "whole", "cleaved", "cleaved", "whole", *["cumulus"] * 9])
    monkeypatch.setattr(linking, "with_kind", lambda pyramid, membrane: replace(membrane, kind=next(kinds)))
    for name in ("_KIND_EVERY", "_KIND_EVERY_IF_UNCERTAIN"):
        monkeypatch.setattr(linking, name, 1)
    statuses = [result.table.status[0] for result in track_oocytes([images("kept")[0]] * 11)]
    assert statuses == ["cleaved"] * 2 + ["scored"] * 7 + ["cumulus"] * 2


def test_results_are_lazy_causal_and_as_good_as_stills():
    frames = images("removed")
    taken = count()
    results = track_oocytes(frames[next(taken)] for _ in count())
    early = [next(results).table for _ in range(40)]
    assert next(taken) == 40
    assert all(one.equals(other.table) for one, other in zip(early, track_oocytes(frames), strict=False))
    alone = analyze_oocytes(frames[39]).table
    np.testing.assert_allclose(
        early[39][["y", "x", "polar_body_y", "polar_body_x"]], alone[["y", "x", "polar_body_y", "polar_body_x"]], atol=1
    )


def test_frames_of_another_size_are_refused():
    with pytest.raises(GametesError, match="Frame 1 has shape"):
        list(track_oocytes([np.zeros((64, 64)), np.zeros((64, 65))]))


def test_a_real_shrinking_oocyte_keeps_its_label_and_loses_no_polar_body(real_images):
    with open_frames(real_images / "oocyte-sequences/shrinking") as frames:
        results = list(track_oocytes(frames))
    assert all(result.table.label.tolist() == [1] for result in results)
    assert results[20].table.area_px[0] < 0.9 * results[0].table.area_px[0]
    assert "disappeared" not in [event.event for result in results for event in result.events]
