"""Time everything that a user waits for, on simulated inputs: python benchmarks/waits.py [PART...]

A command's line gives its seconds, the cores that it kept busy, and the peak memory of its largest process.
The part `viewer` needs a display.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import av
import napari
import numpy as np
import psutil
from PIL import Image
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication

from napari_gametes import samples
from napari_gametes.oocyte.simulate.still import oocyte_image
from napari_gametes.sperm.simulate.field import sperm_field
from napari_gametes.sperm.simulate.look import Look
from napari_gametes.sperm.simulate.video import LIVE_PIXEL_SIZE, sperm_video
from napari_gametes.study import user_data

PLUGIN = "napari-gametes"
DISTINCT_FIELDS = 50
REPEATS = 30  # of each step in the viewer


def command(title: str, *words: object, program: tuple[str, ...] = ("-m", "napari_gametes")) -> None:
    start, before, peak = time.perf_counter(), sum(psutil.Process().cpu_times()[2:4]), 0
    with psutil.Popen([sys.executable, *program, *map(str, words)], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, *(member.memory_info().rss for member in [process, *process.children()]))
            time.sleep(0.05)
    assert process.returncode == 0, title
    seconds, busy = time.perf_counter() - start, sum(psutil.Process().cpu_times()[2:4]) - before
    print(f"{title}: {seconds:.1f} s, {busy / seconds:.1f} cores, {peak / 1e6:.0f} MB", flush=True)


def once(title: str, work: Callable[[], object]) -> None:
    start = time.perf_counter()
    work()
    print(f"{title}: {time.perf_counter() - start:.2f} s", flush=True)


def repeated(title: str, step: Callable[[int], object]) -> None:
    milliseconds = []
    for number in range(REPEATS):
        start = time.perf_counter()
        step(number)
        answered = time.perf_counter()
        QApplication.processEvents()
        milliseconds.append((1000 * (answered - start), 1000 * (time.perf_counter() - start)))
    (answer, whole), (_, slow) = np.percentile(milliseconds, (50, 90), axis=0)
    print(f"{title}: {answer:.0f} ms, and {whole:.0f} ms with drawing; 90th percentile {slow:.0f} ms")


def save_fields(folder: Path, count: int) -> Path:
    """Save 640 x 480 fields of 35 heads. Beyond the `DISTINCT_FIELDS`, each subfolder repeats them."""
    for number in range(count):
        sample, seed = divmod(number, DISTINCT_FIELDS)
        (path := folder / str(sample) / f"{seed}.jpg").parent.mkdir(parents=True, exist_ok=True)
        if sample:
            shutil.copy(folder / "0" / path.name, path)
        else:
            Image.fromarray(sperm_field(seed, (480, 640), heads=35, look=Look(head_length=30)).image).save(
                path, quality=92
            )
    return folder


def save_video(path: Path, frames: Iterable[np.ndarray], rate: int) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", rate)
        for frame in frames:
            if not stream.codec_context.is_open:
                stream.height, stream.width = frame.shape
            file.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray")))
        file.mux(stream.encode())
    return path


def save_swimming(path: Path, frames: int, seed: int = 5000) -> Path:
    """Save a 640 x 480 video of 50 sperm."""
    return save_video(path, sperm_video(seed, frames=frames), 60)


def starting(folder: Path) -> None:
    field = save_fields(folder / "in", 1) / "0/0.jpg"
    command("--help", "--help")
    command("One field, with its report", "sperm", "analyze", field, "--out", folder / "out")
    script = f"import napari_gametes; napari_gametes.analyze_sperm({str(field)!r}).table"
    command("One field in Python", script, program=("-c",))


def ejaculate(folder: Path) -> None:
    slides = folder / "day/boar"
    for seed in range(4):
        save_swimming(slides / f"motility/{seed}.mp4", 60, seed)
    shutil.copytree(save_fields(slides / "morphology", 8), slides / "viability")
    options = "--pixel-size", LIVE_PIXEL_SIZE, "--stain", "eosin", "--out", folder / "out"
    for title in ("An ejaculate of 4 one-second clips and 16 fields", "The same again"):
        command(title, "sperm", "assess", slides.parent, *options)


def training(folder: Path) -> None:
    marks = ["file,y,x"]
    for seed in range(8):
        field = sperm_field(seed, heads=30, non_normal=0.5, touching=0, margin=45)
        Image.fromarray(field.image).save(folder / f"{seed}.png")
        for number, head in enumerate(field.heads):
            y, x = np.round(head.centre).astype(int)
            (path := folder / "crops" / ("normal" if head.kind == "normal" else "other")).mkdir(
                parents=True, exist_ok=True
            )
            Image.fromarray(field.image[y - 45 : y + 45, x - 45 : x + 45]).save(path / f"{seed}-{number}.png")
            marks += [f"{seed}.png,{y},{x}"] * (seed < 2)
    (folder / "marks.csv").write_text("\n".join(marks))
    for method in ("deviation", "learned"):
        options = "--method", method, "--out", folder / f"{method}.npz"
        command(f"Training on 240 heads, {method}", "sperm", "train", folder / "crops", *options)
    fields = folder / "0.png", folder / "1.png"
    command(
        "Teaching on 2 fields", "sperm", "teach", *fields, "--points", folder / "marks.csv", "--out", folder / "f.npz"
    )


def scaling(folder: Path) -> None:
    for count in (50, 500):
        fields, out = save_fields(folder / f"{count} fields", count), folder / f"{count} results"
        command(f"{count} fields", "sperm", "analyze", fields, "--out", out)
        command("  their tables and report again", "sperm", "analyze", fields, "--out", out)
        command("  their QC images", "qc", out, "--out", folder / f"{count} qc")
    tile = np.asarray(Image.open(fields / "0/0.jpg"))
    for rows, columns in ((4, 4), (10, 16)):
        Image.fromarray(np.tile(tile, (rows, columns))).save(large := folder / f"{rows}.tif")
        title = f"One field of {rows * columns * tile.size / 1e6:.0f} megapixels"
        command(title, "sperm", "analyze", large, "--out", folder / f"large {rows}")
    crowd = sperm_field(0, (480, 640), heads=300, look=Look(head_length=12)).image
    for rows, columns in ((2, 3), (6, 10)):
        Image.fromarray(np.tile(crowd, (rows, columns))).save(large := folder / f"crowd {rows}.tif")
        title = f"One field of {300 * rows * columns} small heads"
        command(title, "sperm", "analyze", large, "--out", folder / f"crowd {rows}")
    for frames in (300, 3000):
        video = save_swimming(folder / f"{frames}.mp4", frames)
        options = "--out", folder / f"{frames} tracked", "--pixel-size", LIVE_PIXEL_SIZE
        command(f"Sperm in {frames} frames", "sperm", "track", video, *options)
    for repeats in (3, 30):
        video = save_video(folder / f"enucleation {repeats}.mp4", list(samples.enucleation_video()) * repeats, 30)
        command(f"An oocyte in {100 * repeats} frames", "oocyte", "track", video, "--out", folder / f"oocyte {repeats}")


def viewer(folder: Path) -> None:
    window = napari.Viewer()
    window.window.resize(1366, 768)

    def finish(widget, action: Callable[[], object]) -> None:
        action()
        while widget.task.busy:
            QTest.qWait(10)
        QApplication.processEvents()

    def analyse(name: str, title: str):
        _, widget = window.window.add_plugin_dock_widget(PLUGIN, name)
        once(f"Analysing {title}", lambda: finish(widget, widget.run))
        return widget

    def press(target, *keys: str) -> None:
        for key in keys:
            repeated(f"  key {key}", lambda _, key=key: QTest.keyClicks(target, key))

    def close(widget, name: str) -> None:
        once("  saving", lambda: finish(widget, lambda: widget.save(folder / name)))
        window.layers.clear()
        once("  opening the results", lambda: finish(widget, lambda: window.open(folder / name, plugin=PLUGIN)))
        window.layers.clear()
        window.window.remove_dock_widget(widget)

    fields = samples.boar_fields(36)
    for name, image in (
        ("36 fields", fields),
        ("one large field", np.vstack(list(map(np.hstack, np.split(fields, 6))))),
    ):
        window.add_image(image)
        widget = analyse("Sperm heads", f"2,000 heads in {name}")
        gallery, bar = widget.panel.gallery, widget.panel.gallery.verticalScrollBar()
        repeated("  threshold", lambda number, panel=widget.panel: panel.histogram.dragged.emit(1.5 + number / 10))
        repeated("  scroll", lambda number, bar=bar: bar.setValue(number * bar.pageStep()))
        gallery.advance()
        press(gallery, "n", "1", "r", "u")
        close(widget, name)

    window.add_image(np.array([oocyte_image(seed).image for seed in range(100)]))
    widget = analyse("Oocyte", "100 oocytes")
    widget.panel.gallery.advance()
    press(widget.panel.gallery, "n", "a", "1", "u")
    close(widget, "oocytes")

    window.open(save_swimming(folder / "swimming.mp4", 300), plugin=PLUGIN)
    widget = analyse("Sperm motility", "sperm in 300 frames")
    repeated("  next frame", lambda number: window.dims.set_current_step(0, 100 + number))
    widget.panel.setFocus()
    press(widget.panel, "n", "x", "u")
    close(widget, "motility")
    window.close()


PARTS = {part.__name__: part for part in (starting, ejaculate, training, scaling, viewer)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; all by default")
    for name in parser.parse_args().parts or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            user_data.user_data_path = lambda *_, scratch=scratch, **__: Path(scratch, "user")
            PARTS[name](Path(scratch))
