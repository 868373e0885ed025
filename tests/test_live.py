import json
import re
import subprocess
import sys
import time
from datetime import UTC, datetime
from threading import Event

import numpy as np
import pytest
import tifffile
from camera import camera_showing
from helpers import read

from napari_gametes import (
    GametesError,
    OocyteSettings,
    SpermSettings,
    TrackControl,
    open_camera,
    track_file,
    track_live,
    track_oocytes,
)
from napari_gametes.core.errors import CameraError
from napari_gametes.samples import enucleation_video

CONFIG = """Property,Core,Initialize,0
Device,Hub,DemoCamera,DHub
Device,Camera,DemoCamera,DCam
Device,Z,DemoCamera,DStage
Parent,Camera,Hub
Parent,Z,Hub
Property,Core,Initialize,1
Property,Core,Camera,Camera
Property,Core,Focus,Z
ConfigGroup,System,Startup,Camera,Binning,2
ConfigGroup,System,Startup,Z,Position,50
"""
DEVICES = """Device,Other,DemoCamera,DCam
Device,Camera,DemoCamera,DCam
Device,Turret,DemoCamera,DObjective
Device,Missing,NoSuchAdapter,Stage
"""
START = "Property,Core,Initialize,1\n"
TIMES = ["time_s", "timestamp"]


@pytest.fixture(scope="module")
def video():
    return enucleation_video()


def test_the_demo_camera_gives_json_lines_and_no_other_device_is_loaded(gametes, tmp_path):
    pytest.importorskip("mm_test_adapters")
    (config := tmp_path / "scope.cfg").write_text(CONFIG)
    core = open_camera(config)
    assert set(core.getLoadedDevices()) == {"Hub", "Camera", "Core"} and core.getImageWidth() == 256
    status, output = gametes("oocyte", "live", config, "--frames", 4)
    lines = [json.loads(line) for line in output.splitlines()]
    assert status == 0 and len(lines) == 4 and lines[-1]["fps"] > 0 and lines[-1]["oocytes"] == []


@pytest.mark.parametrize(
    ("text", "camera"),
    [
        (DEVICES + START, "Camera"),
        (DEVICES + START + "Property,Core,Camera,\n", "Camera"),
        (DEVICES + START + "Property,Core,Camera,Other \r\n", "Other"),
        (DEVICES + START + "ConfigGroup,System,Startup,Core,Camera,Other\nProperty,Core,Camera,Camera\n", "Other"),
        (
            f"{DEVICES}Device,Multi,Utilities,Multi Camera\n{START}Property,Core,Camera,Multi\n"
            "Property,Multi,Physical Camera 2,Camera\nConfigGroup,System,Startup,Multi,Physical Camera 1,Other\n",
            "Other",
        ),
    ],
)
def test_the_camera_is_found_however_it_is_named(tmp_path, text, camera):
    pytest.importorskip("mm_test_adapters")
    (config := tmp_path / "scope.cfg").write_text(text)
    core = open_camera(config)
    assert set(core.getLoadedDevices()) == {camera, "Core"} and core.getCameraDevice() == camera


@pytest.mark.parametrize(("depends_on", "pixel_size"), [("Camera,Binning,1", 0.4), ("Turret,State,0", 0)])
def test_a_pixel_size_is_known_unless_it_needs_the_turret(tmp_path, depends_on, pixel_size):
    pytest.importorskip("mm_test_adapters")
    (config := tmp_path / "scope.cfg").write_text(
        f"{DEVICES}{START}ConfigPixelSize,A,{depends_on}\nPixelSize_um,A,0.4\n"
    )
    assert open_camera(config).getPixelSizeUm(True) == pixel_size


@pytest.mark.parametrize(("typed", "used"), [(None, 0.8), (0.7, 0.7)])
def test_the_cameras_pixel_size_is_used_unless_one_is_given(video, monkeypatch, typed, used):
    core, results = camera_showing(video[:1], video.shape[1:]), []
    monkeypatch.setattr(core, "getPixelSizeUm", lambda cached: 0.8)
    track_live(core, results.append, settings=OocyteSettings(pixel_size=typed), frames=1)
    (cell,) = results[0].tracked.table.itertuples()
    assert cell.diameter_um == pytest.approx(used * cell.diameter_px)


def test_the_repr_of_a_result_is_one_short_line(video, tmp_path):
    tifffile.imwrite(path := tmp_path / "video.tif", video[:5], metadata={"axes": "TYX"})
    results = []
    track_live(path, results.append, settings=OocyteSettings(frame_rate=20), frames=1)
    assert re.fullmatch(r"LiveResult\(frame=0, oocytes=1, events=0, delay_ms=\d+\)", repr(results[0]))


def test_sperm_settings_are_refused(video, tmp_path):
    tifffile.imwrite(path := tmp_path / "video.tif", video[:5], metadata={"axes": "TYX"})
    with pytest.raises(GametesError, match="OocyteSettings"):
        track_live(path, print, settings=SpermSettings(), record=tmp_path / "recording")
    assert not (tmp_path / "recording").exists()


def test_a_core_that_is_running_a_time_lapse_is_left_alone(tmp_path):
    pytest.importorskip("mm_test_adapters")
    useq = pytest.importorskip("useq")
    (config := tmp_path / "scope.cfg").write_text(CONFIG)
    core = open_camera(config)
    thread = core.run_mda(useq.MDASequence(time_plan={"interval": 30, "loops": 2}))
    while not core.mda.is_running():
        time.sleep(0.01)
    try:
        with pytest.raises(CameraError, match="running an acquisition"):
            track_live(core, print, record=tmp_path / "recording")
    finally:
        core.mda.cancel()
        thread.join()
    assert not (tmp_path / "recording").exists()


def test_a_video_is_replayed_and_its_recording_gives_the_same_events(video, tmp_path):
    tifffile.imwrite(path := tmp_path / "video.tif", video, imagej=True, metadata={"axes": "TYX", "finterval": 0.05})
    control, results = TrackControl(), []

    def steer(result):
        results.append(result.tracked)
        if len(results) == 5:
            time.sleep(0.2)
            control.set_target(result.tracked.table.clock[0], tolerance=40)
        if len(results) == 20:
            control.reset()

    began = datetime.now(UTC)
    track_live(path, steer, control=control, record=(recording := tmp_path / "recording"))
    numbers = [result.frame for result in results]
    assert numbers[0] == 0 and numbers[-1] == 99 and numbers[5] >= numbers[4] + 3
    assert [result.time_s for result in results] == pytest.approx(np.divide(numbers, 20))
    assert (datetime.fromisoformat(results[-1].timestamp) - began).total_seconds() > 4.9

    track_file(recording, tmp_path / "out", OocyteSettings(target_clock=9))
    events = read(recording, "events")
    assert "in_position" in events.event.tolist() and events.equals(read(tmp_path / "out", "events"))
    assert read(tmp_path / "out", "oocytes").frame.tolist() == numbers
    with pytest.raises(GametesError, match="not empty"):
        track_live(path, steer, record=recording)

    (recording / f"frame-{numbers[5]:08}.tif").unlink()  # with the new target
    with (recording / "recording.jsonl").open("a") as log:
        log.write('{"frame": 1')
    track_file(recording, tmp_path / "cut")
    assert read(tmp_path / "cut", "oocytes").target_clock[5] != 3


def test_the_command_line_takes_a_video_and_commands(video, gametes, tmp_path):
    tifffile.imwrite(path := tmp_path / "video.tif", video[40:], imagej=True, metadata={"axes": "TYX"})
    status, output = gametes("oocyte", "live", path)
    assert status == 2 and "no frame rate" in output
    command = [sys.executable, "-m", "napari_gametes", "oocyte", "live", path, "--frame-rate", "30", "--commands"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as live:
        print('{"target_clock": 6}\nturn it', file=live.stdin, flush=True)
        lines = [json.loads(line) for line in live.stdout]
    assert live.returncode == 0 and lines[-1]["oocytes"][0]["target_clock"] == 6
    assert [command for line in lines for command in line["commands"]] == [{"target_clock": 6}]
    assert len([reason for line in lines for reason in line["refused"]]) == 1


def test_a_live_run_equals_a_recorded_one(video):
    results, go_on = [], Event()

    def frames():
        for frame in video:
            yield frame
            go_on.wait(20)
            go_on.clear()

    track_live(
        core := camera_showing(frames(), video.shape[1:]),
        lambda result: (results.append(result), go_on.set()),
        frames=len(video),
        settings=(at_one_rate := OocyteSettings(frame_rate=30)),
    )
    for live, recorded in zip(results, track_oocytes(video, settings=at_one_rate), strict=True):
        assert live.tracked.table.drop(columns=TIMES).equals(recorded.table.drop(columns=TIMES))
    lines = [json.loads(result.to_json()) for result in results]
    assert [event["event"] for line in lines for event in line["events"]][-1] == "disappeared"
    assert lines[60]["oocytes"][0]["polar_body"] is True and lines[-1]["oocytes"][0]["clock"] is None
    assert not core.isSequenceRunning()


def test_a_slow_consumer_gets_the_newest_frame(video):
    numbers = []

    def frames():
        while True:
            time.sleep(0.005)
            yield video[0]

    track_live(
        camera_showing(frames(), video.shape[1:]),
        lambda result: (numbers.append(result.tracked.frame), time.sleep(0.2)),
        frames=4,
    )
    assert np.diff(numbers).min() > 1


@pytest.mark.parametrize("hangs", [True, False])
def test_a_camera_that_stops_gives_a_message(video, hangs):
    release = Event()

    def frames():
        yield video[0]
        release.wait(20 * hangs)

    with pytest.raises(CameraError, match="camera has stopped"):
        track_live(camera_showing(frames(), video.shape[1:]), lambda result: None, timeout=0.5)
    release.set()
