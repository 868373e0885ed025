import json
import time
from threading import Event

import numpy as np
import pytest
from camera import camera_showing

from napari_gametes import open_camera, track_live, track_oocytes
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
    )
    for live, recorded in zip(results, track_oocytes(video), strict=True):
        assert live.tracked.table.drop(columns="time_s").equals(recorded.table.drop(columns="time_s"))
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
