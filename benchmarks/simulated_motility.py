"""Motility and concentration against ground truth in simulated videos. The tracker was designed on seeds under 1000.

python benchmarks/simulated_motility.py           random videos of 20 to 400 cells, with debris and drift
python benchmarks/simulated_motility.py optics    any species and camera, under each optics that shows live sperm
python benchmarks/simulated_motility.py hard      uneven flow, a moving stage, clumps, faint heads and stuck heads
python benchmarks/simulated_motility.py limits    rising densities and falling frame rates, past the limits on both
"""

import sys
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from napari_gametes import track_sperm
from napari_gametes.sperm.simulate.video import LIVE_LOOK, LIVE_PIXEL_SIZE, sperm_video
from napari_gametes.sperm.tracking import quality
from napari_gametes.sperm.tracking.grades import SLOW_FROM
from napari_gametes.vision.camera import Camera

sys.path.append(str(Path(__file__).parents[1] / "training"))
from simulate.sperm_optics import random_look

SEEDS = range(5000, 5040)
OPTICS_SEEDS = range(6000, 6070)
LIVE_OPTICS = ("phase", "bright phase", "negative", "dots", "dark field", "bright field", "unstained")
HARD_SCENES = {
    "clean": {},
    "uneven flow": {"uneven": 4, "drift": 1},
    "moving stage": {"stage": 3},
    "clumps": {"clumped": 1},
    "faint heads": {"faint": 0.5},
    "stuck heads": {"stuck": 0.5},
}
DEPTH = 20  # µm
COLUMNS = {
    "motile": "percent_motile",
    "progressive": "percent_progressive",
    "concentration": "concentration_million_ml",
    "vcl": "vcl_um_s_mean",
    "vsl": "vsl_um_s_mean",
}


def pixel_size_of(video):
    return LIVE_PIXEL_SIZE * LIVE_LOOK.head_length / video.look.head_length


def true_values(video):
    """Compute the results from the true paths of the cells in the whole image, second by second."""
    paths = np.array([video.swim_offsets(frame) for frame in range(len(video))]) * pixel_size_of(video)
    steady = replace(
        video, strokes=replace(video.strokes, swings=0 * video.strokes.swings, rolls=0 * video.strokes.rolls)
    )
    courses = np.array([steady.swim_offsets(frame) for frame in range(len(video))]) * pixel_size_of(video)
    in_view = np.array([video.in_view(frame) for frame in range(len(video))])
    windows = []
    for start, stop in pairwise(np.linspace(0, len(video), round(len(video) / video.frame_rate) + 1).astype(int)):
        steps = np.diff(paths[start : stop + 1], axis=0) * video.frame_rate
        speeds = np.linalg.norm(steps, axis=2).mean(axis=0), np.linalg.norm(steps.mean(axis=0), axis=1)
        progress = np.linalg.norm(np.diff(courses[start : stop + 1], axis=0).mean(axis=0), axis=1) * video.frame_rate
        windows.append([*speeds, progress, in_view[start:stop].sum(axis=0) / len(video)])
    vcl, vsl, progress, weights = np.concatenate(windows, axis=1)
    motile = weights * np.tile(video.strokes.is_motile, len(windows))
    progressive = motile * (progress >= SLOW_FROM)
    swimming = motile * (vcl > 1)
    volume_ml = np.prod(video.shape) * pixel_size_of(video) ** 2 * DEPTH / 1e12
    means = [np.average(speed, weights=swimming) if swimming.any() else np.nan for speed in (vcl, vsl)]
    percentages = [100 * counted.sum() / weights.sum() for counted in (motile, progressive)]
    return np.array([*percentages, weights.sum() / volume_ml / 1e6, *means])


def measure_errors(seed, **scene):
    """Track one video. The errors of percentages are in points, and the others in percent."""
    video = sperm_video(seed, **scene)
    result = track_sperm(video, pixel_size=pixel_size_of(video), frame_rate=video.frame_rate, chamber_depth=DEPTH)
    measured = np.array([result.summary[name] for name in COLUMNS.values()])
    truth = true_values(video)
    errors = [*(measured - truth)[:2], *(100 * (measured[2:] / truth[2:] - 1))]
    scene["crowding"] = result.cells_in_view / result.counted_area * result.video.head_length**2
    return scene | {f"{name}_error": error for name, error in zip(COLUMNS, errors, strict=True)}


def random_scene(seed):
    rng = np.random.default_rng(seed)
    cells = round(20 * 20 ** rng.random())
    frame_rate = rng.choice([25, 30, 50, 60, 60, 100, 200])
    return {
        "cells": cells,
        "motile": np.clip(rng.uniform(-0.1, 1.1), 0, 1),
        "debris": round(rng.uniform(5, 10 + cells / 4)),
        "drift": rng.choice([0, 1]) * rng.uniform(0.3, 3),
        "frame_rate": frame_rate,
        "frames": frame_rate * rng.integers(1, 3),
    }


def errors_under_any_optics(seed):
    rng = np.random.default_rng(seed)
    optics = LIVE_OPTICS[seed % len(LIVE_OPTICS)]
    look = replace(random_look(rng, optics, head_length=rng.uniform(9, 18)), dyes=None)
    scene = {"cells": rng.integers(40, 140), "motile": rng.uniform(0.2, 0.9), "debris": 15, "drift": rng.choice([0, 1])}
    errors = measure_errors(seed, **scene, look=look, camera=Camera.random(rng))
    del errors["look"], errors["camera"]
    return {"optics": optics} | errors


def print_errors(rows):
    table = pd.DataFrame(rows)
    print(table.round(2).to_string())
    errors = table.loc[:, "motile_error":]
    print(f"\nVideos without results: {errors.motile_error.isna().sum()} of {len(table)}")
    print(pd.DataFrame({"mean": errors.abs().mean(), "bias": errors.mean(), "worst": errors.abs().max()}).round(1))


def hard():
    for name, scene in HARD_SCENES.items():
        errors = pd.DataFrame([measure_errors(seed, cells=80, motile=0.5, **scene) for seed in SEEDS[:4]])
        print(name, errors.loc[:, "motile_error":].mean().round(1).to_dict(), flush=True)


def limits():
    quality.MAX_CROWDING, quality.MIN_FRAME_RATE = np.inf, 0
    scenes = [{"cells": cells, "frame_rate": 50, "frames": 50} for cells in (200, 400, 500, 600, 800, 1200, 2000)]
    scenes += [{"cells": 100, "frame_rate": rate, "frames": 2 * rate} for rate in (25, 20, 15, 10, 8, 5)]
    print(pd.DataFrame([measure_errors(SEEDS[0], **scene) for scene in scenes]).round(2).to_string())


if __name__ == "__main__":
    if sys.argv[1:] == ["limits"]:
        limits()
    elif sys.argv[1:] == ["hard"]:
        hard()
    elif sys.argv[1:] == ["optics"]:
        print_errors(map(errors_under_any_optics, OPTICS_SEEDS))
    else:
        print_errors(measure_errors(seed, **random_scene(seed)) for seed in SEEDS)
