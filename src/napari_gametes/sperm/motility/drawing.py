"""Draw tracks on a video's frames, for the report and for an exported video."""

from pathlib import Path

import numpy as np

from napari_gametes.core.progress import Progress, no_progress
from napari_gametes.io.frames import Frames
from napari_gametes.sperm.motility.classes import MOTILITY_COLOURS
from napari_gametes.sperm.motility.result import VideoResult
from napari_gametes.sperm.motility.timed import WINDOW_S
from napari_gametes.vision.arrays import Array, Bytes
from napari_gametes.vision.drawing import Overlay
from napari_gametes.vision.geometry import star_polygon

RING_RADIUS = 0.75  # the radius of the ring around a head, in head lengths
_RING_POINTS = 16
_MIN_EXPORT_SIDE = 960  # pixels; in a smaller video, the lines would hide the heads
_PLAYBACK_RATE = 30.0  # frames a second, for a video without a frame rate


def draw_tracks(pixels: Array, result: VideoResult, frame: int, side: int, numbered: bool = False) -> Overlay:
    """Draw a ring around each sperm of one frame, and its path over the last second, in its class's colour.

    `pixels` is the (height, width) or (height, width, 3) frame, and `side` is the drawing's longer side in pixels.
    With `numbered`, each track is labelled with its number.
    """
    overlay = Overlay(pixels, side)
    ring = star_polygon(np.zeros(2), np.full(_RING_POINTS, RING_RADIUS * result.video.head_length))
    trail_start = frame - round(WINDOW_S * result.timed.working_rate)
    rows = result.rows
    for row in np.flatnonzero((rows["first_frame"] <= frame) & (frame < rows["first_frame"] + rows["frames"])):
        path = result.sperm[row].track.between(trail_start, frame + 1).centres
        colour = MOTILITY_COLOURS[rows["motility"][row]]
        overlay.line(path, colour, closed=False)
        overlay.line(path[-1] + ring, colour)
        if numbered:
            overlay.number(path[-1] + ring.max() * np.array([-0.7, 0.7]), rows["track"][row])
    overlay.scale_bar(result.quality.pixel_size)
    return overlay


def make_legend(result: VideoResult) -> dict[str, str]:
    """Return the colour of each class that occurs in a video."""
    return {name or "no class": colour for name, colour in MOTILITY_COLOURS.items() if name in result.rows["motility"]}


def export_video(path: Path, frames: Frames, result: VideoResult, progress: Progress = no_progress) -> None:
    """Write a video with its tracks as an MP4, at its true speed."""
    from napari_gametes.io.video import write_video  # only videos need FFmpeg loaded

    side = max(*result.video.shape, _MIN_EXPORT_SIDE)
    legend = make_legend(result)

    def draw(frame: int) -> Bytes:
        progress(frame, result.video.frame_count, "Exporting")
        overlay = draw_tracks(frames.read(frame), result, frame, side)
        for line, (name, colour) in enumerate(legend.items()):
            overlay.caption(name, colour, line)
        return overlay.pixels

    write_video(path, map(draw, range(result.video.frame_count)), result.timed.frame_rate or _PLAYBACK_RATE)
