import io
from dataclasses import replace
from functools import cache
from pathlib import Path
from uuid import uuid4

import cv2
import numpy as np
import pandas as pd
import tifffile
from PIL import Image

from napari_gametes import SpermSettings
from napari_gametes.analyses import WORKFLOWS
from napari_gametes.io.discovery import Source
from napari_gametes.oocyte.simulate.still import oocyte_image
from napari_gametes.sperm.api import MotilityResult
from napari_gametes.sperm.simulate.field import sperm_field
from napari_gametes.sperm.simulate.look import Dyes, Look
from napari_gametes.sperm.simulate.video import LIVE_PIXEL_SIZE, sperm_video
from napari_gametes.sperm.tracking.timed import TimedVideo
from napari_gametes.sperm.tracking.timeline import Timeline
from napari_gametes.sperm.tracking.track import Track, point_values
from napari_gametes.sperm.tracking.video import TrackedVideo
from napari_gametes.study import opening
from napari_gametes.study.images import ImageSet
from napari_gametes.vision.lit_field import LitField

EOSIN = Look(contrast=-0.4, tail_contrast=-0.25, acrosome=0.9, halo=0.2, dyes=Dyes((1, 0.85, 1), second=(0, 0.7, 0.3)))


def crop(seed, kind="normal", **options):
    defects = {"non_normal": 0} if kind == "normal" else {"non_normal": 1, "defects": (kind,)}
    return sperm_field(seed, (110, 110), heads=1, debris=0, margin=52, **defects, **options).image


def as_jpeg(image):
    file = io.BytesIO()
    Image.fromarray(image).save(file, "JPEG", quality=75)
    return np.asarray(Image.open(file))


def save_crops(folder, first_seed, counts):
    seeds = iter(range(first_seed, first_seed + sum(counts.values())))
    for kind, count in counts.items():
        (folder / kind).mkdir(parents=True)
        for _ in range(count):
            seed = next(seeds)
            Image.fromarray(crop(seed, kind)).save(folder / kind / f"{seed}.png")


def nearest(table, points):
    """The table's row nearest to each point, and how far away it is."""
    gaps = np.linalg.norm(np.reshape(points, (-1, 1, 2)) - table[["y", "x"]].to_numpy(float), axis=2)
    return table.iloc[gaps.argmin(1)].reset_index(drop=True), gaps.min(1)


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def review_of(path, settings=None, model=None, command="analyze"):
    """Start a review of a file or folder, as the Analyse and Track buttons do."""
    settings = settings or SpermSettings()
    workflow = WORKFLOWS[settings.gamete, command].create(settings, model)
    images, _ = workflow.regroup(ImageSet.from_paths([path], settings), settings)
    return opening.analyze_images(workflow, images)


def cells_of(review):
    """The table of a review of stills, with each cell's id and plane."""
    return review.results.stack.table()


def open_review(folder):
    return opening.open_review(folder, WORKFLOWS)


def read(folder, name):
    return pd.read_csv(folder / f"{name}.csv")


def tables(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.csv")}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_same_values(now, then, changed=()):
    """Compare every column of the old table, except the `changed` ones and the note, whose wording may change."""
    assert len(now) == len(then)
    for name in then.columns.drop(["note", *changed], errors="ignore"):
        if then[name].dtype == float:
            np.testing.assert_allclose(now[name].astype(float), then[name], atol=2e-3, err_msg=name)
        else:
            assert now[name].astype(object).fillna("").tolist() == then[name].astype(object).fillna("").tolist(), name


@cache
def small_field(seed, heads=8):
    """A field of heads that touch nothing, in an image that is quick to analyse."""
    return sperm_field(seed, (300, 400), heads=heads, touching=0, debris=0, margin=30).image


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.asarray(pixels)).save(path)
    return path


def scored_ids(review, file=None):
    cells = cells_of(review).query("status == 'scored'")
    return (cells[cells.file == file] if file else cells)["id"].tolist()


def said(table):
    """The user's labels by file, in the order of the cells."""
    return table.dropna(subset="reviewed_class").groupby("file").reviewed_class.agg(list).to_dict()


@cache
def grainy_heads(seed, heads=36):
    """Return an image of heads with a fine texture that no network was trained on, and the heads' centres."""
    field = sperm_field(seed, (300, 400), heads=heads, touching=0, debris=0, margin=20, look=Look(head_length=20))
    rng = np.random.default_rng(seed)
    cover = cv2.GaussianBlur((field.labels > 0).astype(np.float32), (0, 0), 1)
    grain = np.where(np.add.outer(np.arange(300) // 3, np.arange(400) // 3) % 2, 60, -60)
    image = 128 + cover * grain + rng.normal(0, 2, cover.shape)
    return image.astype(np.uint8), np.array([head.centre for head in field.heads]).reshape(-1, 2)


def swimmer(frames, rate, speed=60, swing=3, beat=10, heading=0):
    """A sine along a straight line from (0, 0), in pixels and seconds."""
    times = np.arange(frames) / rate
    along, across = speed * times, swing * np.sin(2 * np.pi * beat * times)
    return np.outer(along, (np.sin(heading), np.cos(heading))) + np.outer(across, (np.cos(heading), -np.sin(heading)))


def motility_of(
    paths, rate, shape=(410, 410), head_logit=3.0, activity=np.nan, heading=np.nan, corrections=(), **settings
):
    """The results of a video with these (first frame, path) pairs, heads of 10 pixels, and pixels of 1 µm."""
    cues = np.broadcast_arrays(np.zeros(len(paths)), head_logit, activity, np.sin(heading), np.cos(heading))[1:]
    tracks = [Track(point_values(path, own[0], *own), start) for (start, path), *own in zip(paths, *cues, strict=True)]
    count = max(track.stop for track in tracks)
    heads = sum(len(track) for track in tracks if track.spot_logits[0] > 0) / count
    timeline = Timeline.as_stored(np.arange(count, dtype=float))
    video = TrackedVideo(tracks, timeline, LitField.whole(shape), 10.0, heads, rate, None, uuid4().hex, "")
    chosen = SpermSettings(**{"pixel_size": 1} | settings)
    return MotilityResult(Source(Path(), "a.mp4", "a"), TimedVideo(video, chosen), chosen, corrections)


@cache
def live_video(seed, motile=0.6, drift=0.0):
    """Return the simulation and the frames of 14 cells, for half a second at 50 frames per second."""
    video = sperm_video(seed, (200, 260), cells=14, motile=motile, debris=3, drift=drift, frames=25, frame_rate=50)
    return video, np.array(list(video))


def save_live(path, seed, **options):
    """Save a `live_video` as an ImageJ TIFF, with its frame rate and pixel size."""
    path.parent.mkdir(parents=True, exist_ok=True)
    metadata = {"axes": "TYX", "unit": "um", "finterval": 1 / 50}
    resolution = (1 / LIVE_PIXEL_SIZE,) * 2
    tifffile.imwrite(path, live_video(seed, **options)[1], imagej=True, resolution=resolution, metadata=metadata)
    return path


def save_ejaculate(folder, seed=1):
    """Save three small slides. The viability slide is in eosin, with two fifths of the heads dead."""
    save_live(folder / "motility/1.tif", seed)
    for number in range(2):
        save(
            folder / f"Morphology/{number}.png", sperm_field(2 * seed + number, (480, 640), heads=12, touching=0).image
        )
    look = replace(EOSIN, head_length=28, dead=0.4)
    save(folder / "VIABILITY/1.png", sperm_field(seed, (420, 480), look=look, heads=20, touching=0, debris=0).image)
    return folder


def marked_dish(folder, seeds):
    """Save cells without a polar body, and return a table of points. Even seeds have a scratch across the membrane."""
    rows = []
    for seed in seeds:
        scene = oocyte_image(seed, polar_body=False, radius=50, shape=(220, 220))
        cell = scene.cells[0]
        point = [np.nan, np.nan]
        if seed % 2 == 0:
            middle = 97 * seed % len(cell.membrane)
            ends = cell.centre + (cell.membrane[middle] - cell.centre) * [[0.8], [1.7]]
            cv2.line(scene.image, *np.rint(ends[:, ::-1]).astype(int).tolist(), 255, 2, cv2.LINE_AA)
            point = (cell.centre + 1.16 * (cell.membrane[middle] - cell.centre)).round(1)
        rows.append([save(folder / f"{seed}.png", scene.image).name, *point])
    return pd.DataFrame(rows, columns=["file", "y", "x"])
