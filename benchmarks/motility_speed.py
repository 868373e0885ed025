"""Time and peak memory of tracking simulated 640 x 480 videos of 50 sperm: python benchmarks/motility_speed.py"""

import tempfile
from pathlib import Path

import numpy as np
from measuring import measure

from napari_gametes.io.video import write_video
from napari_gametes.sperm.simulate.video import LIVE_PIXEL_SIZE, sperm_video

with tempfile.TemporaryDirectory() as folder:
    for frames in (600, 6000):
        video = Path(folder) / f"{frames}.mp4"
        write_video(video, (np.dstack([frame] * 3) for frame in sperm_video(5000, frames=frames)), 60)
        out = Path(folder) / f"{frames} tracked"
        measure(f"{frames} frames", "sperm", "track", video, "--out", out, "--pixel-size", LIVE_PIXEL_SIZE)
