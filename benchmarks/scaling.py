"""Time and peak memory of the command line on large inputs: python benchmarks/scaling.py [VIDEO]"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from measuring import measure
from PIL import Image

from napari_gametes.io.video import write_video
from napari_gametes.samples import enucleation_video
from napari_gametes.sperm.simulate.field import sperm_field
from napari_gametes.sperm.simulate.look import Look

with tempfile.TemporaryDirectory() as folder:
    scratch = Path(folder)
    measure("--help", "--help")
    for seed in range(50):
        Image.fromarray(sperm_field(seed, (480, 640), heads=35, look=Look(head_length=30)).image).save(
            scratch / f"{seed}.jpg", quality=92
        )
    for count, jobs in ((1000, 2), (10_000, 2), (2000, 1)):
        (fields := scratch / str(count)).mkdir(exist_ok=True)
        for number in range(count):
            shutil.copy(scratch / f"{number % 50}.jpg", fields / f"{number}.jpg")
        measure(
            f"{count} fields, {jobs} jobs",
            "sperm",
            "analyze",
            "--no-parts",
            fields,
            "--out",
            scratch / "out",
            "--jobs",
            jobs,
        )
        print(f"  report: {(scratch / 'out/report.html').stat().st_size / 1e3:.0f} kB")
        shutil.rmtree(scratch / "out")
    Image.fromarray(np.tile(np.asarray(Image.open(scratch / "0.jpg").convert("RGB")), (13, 13, 1))).save(
        scratch / "large.tif"
    )
    for gamete in ("sperm", "oocyte"):
        measure(f"52 megapixels, {gamete}", gamete, "analyze", scratch / "large.tif", "--out", scratch / gamete)
    frames = [np.dstack([frame] * 3) for frame in enucleation_video()]
    for repeats in (4, 40):
        write_video(scratch / "long.mp4", frames * repeats, 30)
        measure(
            f"tracking {len(frames) * repeats} frames",
            "oocyte",
            "track",
            scratch / "long.mp4",
            "--out",
            scratch / f"track {repeats}",
        )
    for video in sys.argv[1:]:
        measure(f"tracking {Path(video).name}", "oocyte", "track", video, "--out", scratch / "video")
