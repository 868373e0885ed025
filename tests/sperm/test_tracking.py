"""Detecting sperm in a video, linking the detections, and counting each cell once."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import live_video, motility_of, swimmer
from scipy.spatial.distance import cdist

from napari_gametes import GametesError, SpermSettings, track_sperm
from napari_gametes.sperm.simulate.video import LIVE_PIXEL_SIZE, sperm_video
from napari_gametes.sperm.tracking.linking import close_gaps, link
from napari_gametes.sperm.tracking.pixel_classifier import KeyFrame, PixelClassifier
from napari_gametes.sperm.tracking.track import Detections, Track, point_values

HEAD = 10


def link_paths(paths):
    """Link (cells, frames, 2) paths. Overlapping heads give one detection, and NaN gives none."""
    frames = []
    for centres in np.swapaxes(paths, 0, 1):
        centres = centres[np.isfinite(centres[:, 0])]
        is_near = np.linalg.norm(centres[:, None] - centres, axis=2) < 0.8 * HEAD
        detections = np.unique(is_near @ centres / is_near.sum(axis=1, keepdims=True), axis=0)
        frames.append(Detections(point_values(detections, 3, 3)))
    return close_gaps(link(enumerate(frames), HEAD), HEAD)


def assert_same_ends(tracks, paths):
    ends = sorted(tuple(track.centres[[0, -1]].ravel()) for track in tracks)
    np.testing.assert_allclose(ends, sorted(tuple(path[[0, -1]].ravel()) for path in paths), atol=0.01)


@pytest.mark.parametrize("rate", [25, 60, 200])
def test_cells_keep_their_tracks_across_a_crossing_a_collision_and_a_gap(rate):
    frames = 2 * rate
    across, down, over_a_still_one = (swimmer(frames, rate, 80, 2, 9, heading) for heading in (0, 1.5, 0.3))
    hidden = swimmer(frames, rate) + (500, 0)
    hidden[rate : rate + rate // 10] = np.nan
    paths = [across - across[rate], down - down[rate], over_a_still_one - over_a_still_one[rate] + 250, hidden]
    paths.append(np.full((frames, 2), 250.0))
    assert_same_ends(link_paths(np.array(paths)), paths)


def test_two_objects_do_not_learn_to_swap_places():
    leaving = swimmer(100, 200, speed=150, swing=0) + (0, 9)
    paths = np.array([np.zeros((100, 2)), leaving])
    paths[0, 1:12:2] = paths[1, 0:12:2] = np.nan  # detected in turns, like one object that swings
    assert max(np.abs(np.diff(track.centres, axis=0)).max() for track in link_paths(paths)) < 2 * HEAD


def test_tracks_survive_a_jolt_of_the_stage():
    rng = np.random.default_rng(0)
    still = np.mgrid[0:300:60, 0:300:60].reshape(2, -1).T
    paths = still[:, None] + rng.normal(0, 0.1, (len(still), 40, 2))
    paths[:, 20:] += (1.2 * HEAD, -1.6 * HEAD)
    tracks = link_paths(paths)
    assert [len(track) for track in tracks] == [40] * len(paths)
    assert_same_ends(tracks, paths)


def draw_blobs(centres, heights):
    pixels = np.moveaxis(np.indices((160, 160)), 0, -1)
    squared_distances = np.square(pixels[..., None, :] - centres).sum(axis=-1)
    return (np.exp(-squared_distances / (2 * (0.15 * HEAD) ** 2)) @ heights).astype(np.float32)


def test_a_faint_peak_is_detected_alone_but_not_beside_a_head():
    centres = np.mgrid[20:160:40, 20:160:40].reshape(2, -1).T.astype(float)
    is_head = np.arange(len(centres)) < 8
    heights = np.where(is_head, 1, 0.5)
    key_frame = KeyFrame(draw_blobs(centres, heights), Detections(point_values(centres, 0, np.where(is_head, 9, -2))))
    classifier = PixelClassifier.train([key_frame], HEAD)
    droplets = draw_blobs(centres[is_head] + (0, 0.7 * HEAD), np.full(8, 0.5))
    detected, _ = classifier.detect(key_frame.grey + droplets)
    assert len(detected) == len(centres)
    assert cdist(centres, detected).min(axis=1).max() < 0.2 * HEAD


def test_two_still_heads_that_touch_are_both_counted():
    video = sperm_video(1, (200, 260), cells=8, motile=0, debris=0, frames=12, frame_rate=50)
    starts = np.full(video.starts.shape, -40.0)  # out of view
    starts[:12] = np.mgrid[40:200:60, 40:260:60].reshape(2, -1).T
    heading = video.strokes.headings[0]
    starts[12] = starts[0] + 7 * np.array([np.cos(heading), -np.sin(heading)])
    tracks = track_sperm(list(replace(video, starts=starts))).tracks
    centres = tracks.groupby("track")[["y", "x"]].mean()
    assert len(centres) == 13 and cdist(starts[:13], centres).min(axis=1).max() < 4


@pytest.mark.parametrize(
    ("offset", "logit", "cells"),
    [
        pytest.param((1, 0), 2, 1, id="the same head again"),
        pytest.param((8, 0), 2, 2, id="a head alongside"),
        pytest.param((8, 0), -1, 1, id="debris stuck to the head"),
        pytest.param((0, -40), -1, 1, id="the tail"),
        pytest.param((0, -40), 2, 2, id="a head behind"),
        pytest.param((0, 40), -1, 2, id="an unclear swimmer ahead"),
    ],
)
def test_a_second_track_on_one_swimmer_is_not_counted(offset, logit, cells):
    head = swimmer(50, 50) + 100
    result = motility_of([(0, head), (0, head + offset)], 50, head_logit=[3, logit])
    assert len(result.table) == cells


@pytest.mark.parametrize(("motile", "drift"), [(0.6, 0), (0, 2)])
def test_a_simulated_video_gives_its_cell_count_and_motility(motile, drift):
    video, frames = live_video(1, motile, drift)
    result = track_sperm(frames, pixel_size=LIVE_PIXEL_SIZE, frame_rate=50)
    in_view = np.array([video.in_view(frame) for frame in range(len(video))])
    assert result.summary["percent_motile"] == pytest.approx(
        100 * (in_view & video.strokes.is_motile).sum() / in_view.sum(), abs=5
    )
    assert len(result.tracks) == pytest.approx(in_view.sum(), rel=0.1)
    seen = result.tracks.query("seen == True")
    errors = [np.linalg.norm(video.centres(row.frame) - (row.y, row.x), axis=1).min() for row in seen.itertuples()]
    assert np.median(errors) < 1


@pytest.mark.parametrize(
    ("scene", "motile_error", "count_error"),
    [
        ({"uneven": 4, "motile": 0}, 6, 0.1),
        ({"uneven": 4}, 8, 0.1),
        ({"stage": 3}, 8, 0.1),
        ({"faint": 0.5}, 8, 0.12),
        ({"clumped": 1, "motile": 0.2}, 8, 0.1),
        ({"stuck": 1, "cells": 14, "shape": (360, 480)}, 15, 0.1),
    ],
    ids=str,
)
def test_a_difficult_sample_gives_its_count_and_motility(scene, motile_error, count_error):
    usual = {"shape": (540, 720), "cells": 100, "motile": 0.5, "frames": 40, "frame_rate": 50}
    video = sperm_video(5001, **usual | scene)
    result = track_sperm(video, pixel_size=LIVE_PIXEL_SIZE, frame_rate=50)
    in_view = np.mean([video.in_view(frame) for frame in range(len(video))], axis=0)
    motile = 100 * np.average(video.strokes.is_motile, weights=in_view)
    assert result.summary["percent_motile"] == pytest.approx(motile, abs=motile_error)
    assert len(result.tracks) / len(video) == pytest.approx(in_view.sum(), rel=count_error)


def test_a_scratch_is_no_row_of_cells():
    video = sperm_video(3, (240, 320), cells=15, frames=25, frame_rate=50)
    y, x = np.indices(video.shape)
    scratch = np.exp(-np.square((y - 60 - x / 3) / 2.5) / 2) * (0.45 + 0.25 * np.sin(x / 3.5))
    clean, scratched = (
        track_sperm(np.array(list(video)) * (1 - depth * scratch), frame_rate=50).cells_in_view for depth in (0, 1)
    )
    assert scratched == pytest.approx(clean, abs=2)


def test_a_swimmer_is_not_joined_to_the_debris_at_which_it_vanishes():
    path = swimmer(60, 50, swing=0.5)
    path[30:] = path[30]
    finder_logits = np.where(np.arange(60) % 10 == 5, np.where(np.arange(60) < 30, 4, -4), np.nan)
    values = point_values(path, -1.0, finder_logits, finder_logits / 4)
    segments = [Track(values[:29], 0), Track(values[31:], 31)]
    assert len(close_gaps(segments, HEAD)) == 2
    assert len(close_gaps([Track(point_values(each.centres, -1.0), each.start) for each in segments], HEAD)) == 1


def test_a_clear_head_is_followed_through_a_sharp_turn():
    first = swimmer(30, 50, speed=150, swing=0)
    second = first[-1] + swimmer(31, 50, speed=150, swing=0, heading=2.6)[1:] + (4, 0)
    for logit, tracks in ((1.0, 1), (-1.5, 2)):
        segments = [Track(point_values(first, logit), 0), Track(point_values(second, logit), 30)]
        assert len(close_gaps(segments, HEAD)) == tracks


def test_still_heads_with_tails_are_found_among_real_debris(real_images):
    truth = pd.read_csv(real_images / "sperm-videos/sparse.csv")
    result = track_sperm(real_images / "sperm-videos/sparse.mp4", pixel_size=0.5)
    found = result.tracks[result.tracks.frame == truth.frame[0]]
    assert cdist(truth[["y", "x"]], found[["y", "x"]]).min(axis=1).max() < 10 and len(found) <= 10
    assert np.isfinite(result.summary["percent_motile"])


def test_the_same_frames_give_the_same_tracks_in_any_form():
    _, frames = live_video(1)
    first = track_sperm(frames).tracks
    for other in (iter(frames), [frame.copy() for frame in frames]):
        pd.testing.assert_frame_equal(track_sperm(other).tracks, first, check_exact=True)


@pytest.mark.parametrize("cells", [10, 45])
def test_unrelated_fields_get_no_results(cells):
    fields = [sperm_video(seed, (200, 260), cells=cells)[0] for seed in range(12)]
    result = track_sperm(fields, pixel_size=LIVE_PIXEL_SIZE, frame_rate=25)
    assert np.isnan(result.summary["percent_motile"]) and "frames are one video" in result.note


@pytest.mark.parametrize("noise", [0, 3])
def test_an_empty_video_has_no_sperm(noise):
    result = track_sperm(
        np.random.default_rng(0).normal(100, noise, (8, 40, 40)), pixel_size=1, frame_rate=20, chamber_depth=10
    )
    assert result.tracks.empty and result.summary["concentration_million_ml"] == 0 and "No sperm" in result.note


@pytest.mark.parametrize(
    ("video", "settings", "words"),
    [
        (np.zeros((50, 60)), {}, "needs a video"),
        (np.zeros((50, 60, 3)), {}, "needs a video"),
        (np.zeros((3, 50, 60)), {}, "only 3 frames"),
        (np.broadcast_to(0, (40_000, 50, 60)), {}, "limit is 36,000"),
        ([np.zeros((50, 60))] * 7 + [np.zeros((60, 50))], {}, "Frame 7 differs in size"),
        (np.zeros((8, 50, 60)), {"region": "100,100 200,200"}, "outside this picture"),
    ],
)
def test_input_that_is_not_a_usable_video_is_refused(video, settings, words):
    with pytest.raises(GametesError, match=words):
        track_sperm(video, settings=SpermSettings(**settings))


def test_real_swimmers_are_tracked(real_images):
    truth = pd.read_csv(real_images / "sperm-videos/human.csv").query("track > 0")
    found = track_sperm(real_images / "sperm-videos/human.mp4").tracks
    assert len(found) == pytest.approx(len(truth), rel=0.1)
    both = truth.merge(found, on="frame", suffixes=("", "_found"))
    both = both[np.hypot(both.y - both.y_found, both.x - both.x_found) <= 10]
    assert pd.crosstab(both.track, both.track_found).max(axis=1).sum() > 0.85 * len(truth)
