from functools import cache
from itertools import islice

import numpy as np
import pytest

from napari_gametes import GametesError, TrackControl, track_oocytes
from napari_gametes.oocyte.simulate.enucleation import enucleation


@cache
def frame_at_three_o_clock():
    """A cell whose polar body is at 3 o'clock."""
    return next(islice(enucleation(2, "kept"), 45, None)).image


def event_names(results):
    return [event.event for result in results for event in result.events]


def test_each_row_has_the_state_the_box_and_why_the_body_is_hidden():
    still = frame_at_three_o_clock()
    cut = np.pad(still[:, 150:], ((0, 0), (0, 150)), "edge")
    frames = [still] * 4 + [still[:, ::-1]] * 3 + [np.full_like(still, 120)] * 7 + [still] * 3
    results = list(track_oocytes(frames))
    first = results[3].table.iloc[0]
    box = results[3].polar_bodies.iloc[0][["top", "left", "bottom", "right"]].tolist()
    assert first[["polar_body_top", "polar_body_left", "polar_body_bottom", "polar_body_right"]].tolist() == box
    assert [results[frame].table.state[0] for frame in (0, 3, 6)] == ["searching", "in_position", "visible"]
    assert event_names(results[:14]) == ["appeared", "in_position", "left_position", "cell_lost", "hidden"]
    assert [(event.frame, event.reason) for event in results[12].events] == [(7, None), (7, "cell lost")]
    assert results[13].lost == [1] and results[13].table.empty
    assert event_names(results[14:]) == ["cell_found", "appeared", "in_position"] and not results[-1].lost

    last = list(track_oocytes([still] * 3 + [np.roll(still, -shift, 1) for shift in (50, 100)] + [cut] * 6))[-1]
    assert last.table[["label", "state", "reason"]].to_numpy().tolist() == [[1, "hidden", "cut by the border"]]


def test_a_new_target_applies_from_the_next_frame_and_a_reset_gives_a_new_label():
    control = TrackControl()
    results = track_oocytes([frame_at_three_o_clock()] * 20, control=control)
    assert event_names(islice(results, 3)) == ["appeared", "in_position"]
    control.set_target(6)
    moved = next(results)
    assert event_names([moved]) == ["left_position"] and moved.table.state[0] == "visible"
    assert moved.table.turn_deg[0] == pytest.approx(90, abs=5) and moved.table.target_clock[0] == 6
    control.set_target(4, tolerance=45)
    assert event_names(islice(results, 3)) == ["in_position"]
    control.reset()
    fresh = list(islice(results, 3))
    assert fresh[0].table[["label", "state", "target_clock"]].to_numpy().tolist() == [[2, "searching", 4]]
    assert event_names(fresh) == ["appeared", "in_position"]


def test_one_cell_is_followed_by_its_label_or_its_position():
    control = TrackControl()
    results = track_oocytes(
        [np.hstack([frame_at_three_o_clock(), frame_at_three_o_clock()[::-1, ::-1]])] * 20, control=control
    )
    both = next(results).table
    control.follow(both.label[1])
    assert {event.label for result in islice(results, 3) for event in result.events} == {both.label[1]}
    control.follow((both.y[0], both.x[0]))
    assert next(results).table.label.tolist() == [both.label[0]]
    control.follow(7)
    refusing = next(results)
    assert refusing.refused == ["There is no cell 7 to follow."] and refusing.following == both.label[0]
    control.follow(None)
    assert next(results).table.label.tolist() == both.label.tolist()


@pytest.mark.parametrize(
    "line", ["3", "{", '{"target": 3}', '{"target_clock": 13}', '{"target_clock": null}', '{"follow": true}', b"\xff"]
)
def test_an_invalid_command_changes_nothing(line):
    control = TrackControl()
    control.send(line)
    (result,) = track_oocytes([np.zeros((32, 32))], control=control)
    assert len(result.refused) == 1 and not result.commands
    with pytest.raises(GametesError, match="target_clock"):
        control.set_target(-1)
