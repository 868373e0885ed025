"""What a controller gets from the live stream, and the simulated rig that it can steer."""

import json
from functools import cache
from itertools import islice

import numpy as np
import pytest

from napari_gametes import OocyteSettings, SimulatedRig, TrackControl, rehearse, track_live, track_oocytes
from napari_gametes.oocyte.simulate.enucleation import enucleation
from napari_gametes.oocyte.tracking.volume import volume_about_axis
from napari_gametes.vision.geometry import ray_angles, unit_vector

PUBLISHED = OocyteSettings(as_published=True)


@cache
def video(ending):
    return list(enucleation(2, ending))


def live(frames, **options):
    results = []
    track_live(frames, results.append, **options)
    return results


def event_names(results):
    return [event.event for result in results for event in result.events]


@pytest.mark.parametrize(("seed", "species"), [(0, "porcine"), (1, "mouse"), (2, "human")])
def test_the_example_controller_removes_the_polar_body(seed, species):
    rig, steps, rows = SimulatedRig(seed, species), [], []

    def watch(result, controller):
        steps.append(controller.step[:2])
        rows.extend(result.tracked.cell_rows())

    assert rehearse(rig, watch) and not rig.has_polar_body
    assert list(dict.fromkeys(steps))[:3] == ["1.", "2.", "3."]
    assert np.isnan(rows[0]["removed_percent"]) and 1 < rows[-1]["removed_percent"] < 15
    assert any(row["aspirating"] for row in rows) and not rows[-1]["aspirating"]


def test_the_controller_claims_nothing_if_the_suction_fails():
    rig = SimulatedRig(0, radius=40, frame_rate=10)
    rig.aspirate = lambda is_on: None
    assert not rehearse(rig) and rig.has_polar_body


def test_suction_away_from_the_cell_draws_nothing():
    rig = SimulatedRig(0, radius=24)
    rig.aspirate(True)
    assert len(list(islice(rig, 20))) == 20 and rig.has_polar_body


def test_the_volume_is_that_of_a_solid_of_revolution():
    ellipse = unit_vector(ray_angles(288)) * (30, 50) + (7, 9)
    assert volume_about_axis(ellipse, np.array([7, 9]), 0) == pytest.approx(4 / 3 * np.pi * 30 * 30 * 50, rel=1e-3)


def test_the_json_has_what_a_controller_needs_and_nothing_of_the_review():
    frame = video("turned away")[45]
    (result,) = live(iter([frame.image]), settings=OocyteSettings(pixel_size=0.5))
    line = json.loads(result.to_json())
    (cell,) = line["oocytes"]
    assert [pipette["kind"] for pipette in line["pipettes"]] == ["holding", "injection"]
    assert type(cell["polar_bodies"]) is type(cell["polar_body_frame"]) is int
    assert not [name for name in cell if name.startswith(("reviewed", "machine")) or name in ("tags", "drawn")]
    assert (cell["zona_y_um"], cell["zona_x_um"]) == pytest.approx(frame.cell.zona_outer[0] / 2, abs=2.5)
    assert cell["volume_um3"] == pytest.approx(4 / 3 * np.pi * (frame.cell.radius / 2) ** 3, rel=0.12)


@pytest.mark.parametrize(("rate", "seconds", "frames"), [(30, 0.1, 3), (100, 0.1, 10), (2, 0.1, 2), (30, 0.3, 9)])
def test_confirmation_takes_its_time_in_seconds_at_any_rate(rate, seconds, frames):
    timed = [(video("kept")[45].image, index / rate) for index in range(12)]
    results = live(timed, settings=OocyteSettings(confirm_seconds=seconds, frame_rate=rate))
    appeared = next(event for result in results for event in result.tracked.events)
    assert (appeared.event, appeared.frame, appeared.confirmed_frame) == ("appeared", 0, frames - 1)


@pytest.mark.parametrize("first", [0, 3, 6])
@pytest.mark.parametrize("ending", ["removed", "kept"])
def test_a_controller_that_blocks_for_a_quarter_second_sees_the_same_ending(ending, first):
    images = [frame.image for frame in video(ending) + video(ending)[90:] * 3]
    results = live([(image, index / 30) for index, image in enumerate(images)][first::8])
    assert ("disappeared" in event_names(result.tracked for result in results)) == (ending == "removed")


def test_a_recording_replays_at_its_own_times(tmp_path):
    times = [0.0, 0.3, 0.45, 0.8]
    live([(video("kept")[45].image, each) for each in times], record=tmp_path / "recording")
    replayed = [result.tracked.time_s for result in live(tmp_path / "recording")]
    assert set(replayed) <= set(times) and replayed[-1] == 0.8


def test_a_body_that_shows_again_keeps_the_reason_why_it_was_hidden():
    rows = [result.table.iloc[0] for result in track_oocytes(frame.image for frame in video("kept")[:34])]
    reasons = {row.reason for row in rows if row.state == "hidden" and row.polar_body}
    assert reasons == {"turned away"}


@pytest.mark.parametrize(("ending", "ends"), [("removed", True), ("kept", False), ("turned away", False)])
def test_as_published_a_body_that_goes_at_the_needle_has_disappeared(ending, ends):
    results = track_oocytes([frame.image for frame in video(ending)[45:]], settings=PUBLISHED)
    assert ("disappeared" in event_names(results)) == ends


@pytest.mark.parametrize("is_aspirating", [True, False])
def test_as_published_the_controllers_word_stands_for_the_needle(is_aspirating):
    control = TrackControl()
    control.send(json.dumps({"aspirating": is_aspirating}))
    frames = [video("removed")[45].image] * 4 + [video("removed")[99].image] * 8
    results = track_oocytes(frames, settings=PUBLISHED, control=control)
    assert ("disappeared" in event_names(results)) == is_aspirating


@pytest.mark.parametrize("is_aspirating", [True, False])
def test_nothing_is_removed_while_the_controller_reports_no_suction_and_the_needle_is_away(is_aspirating):
    control = TrackControl()
    control.set_aspirating(is_aspirating)
    frames = [video("removed")[45].image] * 12 + [video("removed")[99].image] * 8
    assert ("disappeared" in event_names(track_oocytes(frames, control=control))) == is_aspirating


def test_a_body_that_tilts_away_far_from_the_needle_was_not_removed():
    events = event_names(track_oocytes(frame.image for frame in enucleation(40_026, "removed", "human")))
    assert events.count("disappeared") == 1 and "hidden" in events
