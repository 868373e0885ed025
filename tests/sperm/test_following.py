"""From pixels to tracks."""

import numpy as np
import pandas as pd
import pytest
from helpers import live_video, swimmer

from napari_gametes import GametesError, SpermSettings, track_sperm
from napari_gametes.sperm.simulate.video import LIVE_PIXEL_SIZE, sperm_video
from napari_gametes.sperm.track.follow import follow
from napari_gametes.sperm.track.mend import mend
from napari_gametes.sperm.track.watch import Sightings

HEAD = 10


def linked(paths):
    """Link (cells, frames, 2) paths. Heads that are closer than their length make one spot, and NaN makes none."""
    frames = []
    for centres in np.swapaxes(paths, 0, 1):
        centres = centres[np.isfinite(centres[:, 0])]
        is_near = np.linalg.norm(centres[:, None] - centres, axis=2) < 0.8 * HEAD
        spots = np.unique(is_near @ centres / is_near.sum(axis=1, keepdims=True), axis=0)
        frames.append(Sightings(spots, *np.full((2, len(spots)), 3.0)))
    return mend(follow(frames, HEAD), HEAD)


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
    assert_same_ends(linked(np.array(paths)), paths)


def test_two_objects_do_not_learn_to_change_places():
    leaving = swimmer(100, 200, speed=150, swing=0) + (0, 9)
    paths = np.array([np.zeros((100, 2)), leaving])
    paths[0, 1:12:2] = paths[1, 0:12:2] = np.nan  # seen in turns, as one object that swings
    assert max(np.abs(np.diff(track.centres, axis=0)).max() for track in linked(paths)) < 2 * HEAD


@pytest.mark.parametrize(("motile", "drift"), [(0.6, 0), (0, 2)])
def test_a_simulated_video_gives_its_cells_and_shares(motile, drift):
    video, frames = live_video(1, motile, drift)
    result = track_sperm(frames, pixel_size=LIVE_PIXEL_SIZE, frame_rate=50)
    in_view = np.array([video.in_view(frame) for frame in range(len(video))])
    assert result.summary["percent_motile"] == pytest.approx(
        100 * (in_view & video.strokes.is_motile).sum() / in_view.sum(), abs=5
    )
    assert len(result.tracks) == pytest.approx(in_view.sum(), rel=0.1)
    seen = result.tracks.query("seen == True")
    misses = [np.linalg.norm(video.centres(row.frame) - (row.y, row.x), axis=1).min() for row in seen.itertuples()]
    assert np.median(misses) < 1


def test_the_same_frames_give_the_same_tracks_in_any_form():
    _, frames = live_video(1)
    first = track_sperm(frames).tracks
    for other in (iter(frames), [frame.copy() for frame in frames]):
        pd.testing.assert_frame_equal(track_sperm(other).tracks, first, check_exact=True)


@pytest.mark.parametrize("cells", [10, 45])
def test_unrelated_fields_get_no_figures(cells):
    fields = [sperm_video(seed, (200, 260), cells=cells)[0] for seed in range(12)]
    result = track_sperm(fields, pixel_size=LIVE_PIXEL_SIZE, frame_rate=25)
    assert np.isnan(result.summary["percent_motile"]) and "frames are one video" in result.note


def test_an_empty_video_has_no_sperm():
    result = track_sperm(np.zeros((8, 40, 40), np.uint8), pixel_size=1, frame_rate=20, chamber_depth=10)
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
def test_what_is_no_video_is_refused(video, settings, words):
    with pytest.raises(GametesError, match=words):
        track_sperm(video, settings=SpermSettings(**settings))


def test_real_swimmers_are_followed(real_images):
    truth = pd.read_csv(real_images / "sperm-videos/human.csv").query("track > 0")
    said = track_sperm(real_images / "sperm-videos/human.mp4").tracks
    both = truth.merge(said, on="frame", suffixes=("", "_said"))
    both = both[np.hypot(both.y - both.y_said, both.x - both.x_said) <= 10]
    assert pd.crosstab(both.track, both.track_said).max(axis=1).sum() > 0.85 * len(truth)
