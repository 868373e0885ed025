"""A video that is stored in any of the usual imperfect ways gives the figures of a clean one."""

from functools import cache

import av
import cv2
import numpy as np
import pandas as pd
import pytest
import tifffile
from helpers import read

from napari_gametes import GametesError, SpermSettings, open_frames, to_layers, track_sperm, track_sperm_files
from napari_gametes.sperm.simulate.video import LIVE_PIXEL_SIZE, sperm_video
from napari_gametes.sperm.tracking.drawing import export_video
from napari_gametes.sperm.tracking.record import VideoRecord
from napari_gametes.sperm.tracking.result import VideoResult
from napari_gametes.sperm.tracking.timeline import FrameSummariser, Timeline, relative_positions

RATE = 50
SETTINGS = SpermSettings(pixel_size=LIVE_PIXEL_SIZE, chamber_depth=20)


@cache
def clean(seed, motile=0.6, scale=1):
    size = {"shape": (240 * scale, 320 * scale), "cells": 24 * scale**2, "debris": 4 * scale**2}
    return np.array(list(sperm_video(seed, **size, motile=motile, frames=RATE, frame_rate=RATE)))


@cache
def clean_figures(seed, scale=1):
    return figures_of(track_sperm(clean(seed, scale=scale), settings=SETTINGS, frame_rate=RATE))


def figures_of(result):
    """The summary, and the speeds of the rapid cells. In so small a sample, one weak cell shifts the means of all."""
    rapid = result.table[result.table.grade == "rapid"]
    return result.summary | {name: np.average(rapid[name], weights=rapid.frames) for name in ("vcl_um_s", "vsl_um_s")}


def encode(path, frames, rate=RATE, numbers=None, codec="libx264", tags=None, container=None):
    options = {"movflags": "use_metadata_tags"} if tags else {}
    with av.open(str(path), "w", container, options=options) as file:
        file.metadata.update(tags or {})
        stream = file.add_stream(codec, rate, {"crf": "18", "preset": "veryfast", "threads": "1"}, bit_rate=8_000_000)
        stream.height, stream.width = frames.shape[1:]
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for number, pixels in zip(range(len(frames)) if numbers is None else numbers, frames, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "gray")
            frame.pts = int(number)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def save_frames(folder, names, frames):
    for name, frame in zip(names, frames, strict=True):
        cv2.imwrite(str(folder / f"{name}.png"), frame)
    return folder


def woven(frames, first_row):
    images = frames[::2].copy()
    images[:, 1 - first_row :: 2] = frames[1::2, 1 - first_row :: 2]
    return images


def kept_at_random(rng):
    return np.flatnonzero(rng.random(RATE) > 0.15)


def with_stretch(frames, rng, spoil):
    at = rng.integers(0, 2) * RATE
    return np.concatenate([frames[:at], spoil(frames[[max(at - 1, 0)] * 20]), frames[at:]])


def numbered_with_gaps(frames, folder, rng):
    kept = kept_at_random(rng)
    return save_frames(folder, [f"frame_{number:03}" for number in kept], frames[kept]), RATE


def with_dropped_frames(frames, folder, rng):
    kept = kept_at_random(rng)
    return encode(folder / "a.mkv", frames[kept], numbers=kept), RATE


def with_drops_filled_in(frames, folder, rng):
    shown = np.arange(RATE)
    shown[20:24] = 19
    return encode(folder / "a.mp4", frames[shown]), None


# Each takes the clean frames, a folder and a random generator, and returns a video and the rate that a user would type.
SPOILERS = {
    "each frame thrice": lambda frames, folder, _: (encode(folder / "a.mp4", frames.repeat(3, 0), 3 * RATE), None),
    "stored at 60, with the camera's rate typed": lambda frames, folder, _: (
        encode(folder / "a.mp4", frames[np.arange(60) * RATE // 60], 60),
        RATE,
    ),
    "frozen": lambda frames, _, rng: (with_stretch(frames, rng, np.copy), RATE),
    "black": lambda frames, _, rng: (
        with_stretch(frames, rng, lambda part: rng.integers(0, 4, part.shape, "u1")),
        RATE,
    ),
    "overexposed": lambda frames, _, rng: (with_stretch(frames, rng, lambda part: np.minimum(part, 85) * 3), RATE),
    "dropped, with the rate typed": with_dropped_frames,
    "dropped, and filled in": with_drops_filled_in,
    "numbered with gaps": numbered_with_gaps,
    "named by time": lambda frames, folder, _: (
        save_frames(folder, [f"t{frame / RATE:g}s" for frame in range(RATE)], frames),
        None,
    ),
    "interlaced": lambda frames, folder, rng: (
        encode(folder / "a.mp4", woven(frames, rng.integers(2)), RATE // 2),
        None,
    ),
    "black bars": lambda frames, _, rng: (
        np.pad(frames, [(0, 0), *rng.integers(0, 60, (2, 2))], constant_values=16),
        RATE,
    ),
}


@pytest.mark.parametrize(("seed", "name"), [(number % 2, name) for number, name in enumerate(SPOILERS)])
def test_a_spoiled_video_gives_the_clean_figures(seed, name, tmp_path):
    video, rate = SPOILERS[name](clean(seed, scale=2), tmp_path, np.random.default_rng(seed))
    figures = figures_of(track_sperm(video, settings=SETTINGS, frame_rate=rate))
    expected = clean_figures(seed, scale=2)
    assert figures["frame_rate_hz"] == pytest.approx(RATE, rel=0.02)
    for column in ("percent_motile", "percent_progressive"):
        assert figures[column] == pytest.approx(expected[column], abs=5)
    for column in ("concentration_million_ml", "vcl_um_s", "vsl_um_s"):
        assert figures[column] == pytest.approx(expected[column], rel=0.05)


def timeline_of(frames, stamps=()):
    summarise = FrameSummariser()
    positions, _ = relative_positions(stamps, len(frames))
    return Timeline.from_summaries(list(map(summarise, frames)), positions, range(len(frames)), frames.__getitem__)


def decoded(path):
    with open_frames(path, grey=True) as frames:
        return np.array(list(frames))


@pytest.mark.parametrize("first_row", [0, 1])
def test_the_earlier_field_comes_first(first_row):
    assert timeline_of(woven(clean(0), first_row)).first_rows[:2].tolist() == [first_row, 1 - first_row]


@pytest.mark.parametrize("is_compressed", [False, True])
def test_a_dead_sample_is_not_taken_for_a_frozen_video(is_compressed, tmp_path):
    frames = clean(0, motile=0)
    timeline = timeline_of(decoded(encode(tmp_path / "a.mp4", frames)) if is_compressed else frames)
    assert timeline.shown.tolist() == list(range(RATE))


def test_a_knock_to_the_stage_does_not_make_a_dead_sample_frozen():
    frames = np.array([np.roll(frame, 4 * min(number, 8), axis=1) for number, frame in enumerate(clean(0, motile=0))])
    assert timeline_of(frames).repeats == 0


def test_rounded_and_uneven_time_stamps_are_no_dropped_frames():
    stamps = (np.arange(RATE) / 60 + np.random.default_rng(0).uniform(-0.002, 0.002, RATE)).round(3)
    assert timeline_of(clean(0), stamps).dropped == 0


def test_no_cell_is_followed_across_a_break():
    frames = np.concatenate([clean(0)[:25], np.zeros_like(clean(0)[:20]), clean(1)[:25]])
    spans = track_sperm(frames, frame_rate=RATE).tracks.groupby("track").frame.agg(["min", "max"])
    assert ((spans["max"] < 25) | (spans["min"] >= 45)).all() and spans["max"].max() == 69


def test_a_wholly_frozen_video_gives_only_its_concentration():
    result = track_sperm(clean(0)[[0] * 25], settings=SETTINGS, frame_rate=RATE)
    assert np.isnan(result.summary["percent_motile"]) and "frozen" in result.note
    assert result.summary["concentration_million_ml"] > 0


def test_a_slow_camera_gives_grades_but_no_vcl():
    result = track_sperm(clean(0)[::3].repeat(3, axis=0), settings=SETTINGS, frame_rate=RATE)
    assert result.summary["frame_rate_hz"] == pytest.approx(RATE / 3) and "No VCL" in result.note
    assert np.isnan(result.summary["vcl_um_s_mean"])
    assert result.summary["percent_progressive"] == pytest.approx(clean_figures(0)["percent_progressive"], abs=6)


@pytest.mark.parametrize(("tag", "rate"), [("240.000000", 240), ("60", 30), ("fast", 30)])
def test_a_phones_slow_motion_tag_gives_the_true_times(tag, rate, tmp_path):
    with open_frames(encode(tmp_path / "a.mp4", clean(0)[:9], 30, tags={"com.android.capture.fps": tag})) as frames:
        assert (frames.frame_rate, frames.times[8]) == pytest.approx((rate, 8 / rate))


@pytest.mark.parametrize(
    ("names", "numbers"),
    [
        (["t0,5", "t0,25", "t1"], [0.25, 0.5, 1]),
        (["40x_7_ch1", "40x_10_ch1", "40x_8_ch1"], [7, 8, 10]),
        (["1.1", "1.9", "1.10"], []),
        (["12-59-59", "13-00-00", "13-00-01"], []),
    ],
)
def test_a_folders_frames_are_numbered_by_their_names(names, numbers, tmp_path):
    with open_frames(save_frames(tmp_path, names, clean(0)[:3])) as frames:
        assert list(frames.numbers) == numbers


@pytest.mark.parametrize(
    ("name", "container", "codec", "has_times"),
    [
        ("a.ts", None, "libx264", True),
        ("a.mpg", None, "mpeg2video", True),
        ("a.wmv", None, "wmv2", True),
        ("a.flv", None, "libx264", True),
        ("a.webm", None, "libvpx", True),
        ("a.mj2", "mov", "jpeg2000", True),
        ("a.mjpeg", None, "mjpeg", False),
        ("a.h264", None, "libx264", False),
    ],
)
def test_other_video_formats_are_read_in_any_order(name, container, codec, has_times, tmp_path):
    source = clean(0)[:30, :96, :128]
    with open_frames(encode(tmp_path / name, source, codec=codec, container=container), grey=True) as frames:
        assert len(frames) == len(source) and not frames.problem
        assert frames.times[-1] == pytest.approx(29 / RATE) if has_times else not frames.times and not frames.frame_rate
        played = np.array(list(frames))
        assert np.abs(played - source.astype(float)).mean() < 4
        for frame in (29, 3, 17, 16):
            np.testing.assert_array_equal(frames.read(frame), played[frame])


def test_a_time_range_limits_the_analysis(tmp_path):
    path = encode(tmp_path / "a.mp4", np.concatenate([clean(0, motile=0), clean(1), clean(0, motile=0)]))
    result = track_sperm(path, settings=SETTINGS.changed(start_s=1, end_s=2))
    assert result.tracks.frame.agg(["min", "max"]).tolist() == [RATE, 2 * RATE - 1]
    assert result.summary["percent_motile"] == pytest.approx(clean_figures(1)["percent_motile"], abs=5)
    with pytest.raises(GametesError, match="The video lasts 3 s"):
        track_sperm(path, settings=SETTINGS.changed(start_s=5))
    with pytest.raises(GametesError, match="needs the frame rate"):
        track_sperm(clean(0), settings=SETTINGS.changed(end_s=0.5))


def test_tables_layers_and_corrections_use_the_stored_frames(tmp_path):
    frames = np.concatenate([np.zeros_like(clean(0)[:5]), woven(clean(0), 0).repeat(2, axis=0)])
    tifffile.imwrite(path := tmp_path / "a.tif", frames, metadata={"axes": "TYX"})
    result = track_sperm(path, settings=SETTINGS, frame_rate=RATE)
    assert sorted(set(result.tracks.frame)) == list(range(5, len(frames)))
    (points,) = (data for data, options, _ in to_layers(result) if options["name"] == "sperm")
    np.testing.assert_allclose(points, result.tracks[["frame", "y", "x"]])

    longest = result.sperm[result.table.frames.argmax()]
    cut = VideoResult(result.source, result.timed, result.settings, [result.editor.cut(longest, 31)])
    assert cut.table.first_frame.iloc[-1] == 31 and not cut.unplaced

    track_sperm_files(path, tmp_path / "out", result.settings)
    stored = VideoRecord.read(next((tmp_path / "out/cells").iterdir())).video
    pd.testing.assert_series_equal(pd.Series(stored.timeline.shown), pd.Series(result.video.timeline.shown))


def test_a_field_counts_once_in_any_format_size_or_length_and_exports_are_skipped(tmp_path):
    (folder := tmp_path / "in").mkdir()
    original = encode(folder / "a.mp4", clean(0))
    encode(folder / "copy.avi", np.array([cv2.resize(frame, (400, 300)) for frame in clean(0)[5:25]]), codec="mjpeg")
    encode(folder / "other.mp4", clean(1)[:25])
    with open_frames(original) as frames:
        export_video(folder / "tracks.mp4", frames, track_sperm(original))
    result = track_sperm_files(folder, tmp_path / "out", SETTINGS, jobs=1)
    assert result.samples.videos[0] == 2 and "'copy.avi' shows the same field as 'a.mp4'" in result.samples.note[0]
    assert read(tmp_path / "out", "fields").file.tolist() == ["a.mp4", "copy.avi", "other.mp4"]
