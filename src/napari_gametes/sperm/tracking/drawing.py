"""Draw tracks on a video's frames, for the report and for export."""

from functools import partial
from pathlib import Path

import numpy as np

from napari_gametes.core.progress import Progress, no_progress
from napari_gametes.io.frames import Frames
from napari_gametes.sperm.tracking.grades import GRADE_COLOURS, grade_doubts
from napari_gametes.sperm.tracking.result import VideoResult
from napari_gametes.sperm.tracking.timed import WINDOW_S
from napari_gametes.study.images import ImageSet
from napari_gametes.study.qc import FIELD_SIDE, TILE_SIDE, QcCell, QcField, or_black
from napari_gametes.vision.arrays import Array, Bytes, Floats
from napari_gametes.vision.drawing import Overlay
from napari_gametes.vision.geometry import star_polygon

RING_RADIUS = 0.75  # the radius of the ring around a head, in head lengths
_RING_POINTS = 16
_TILE_MARGIN = 4  # head lengths around a path, which show the start of the tail
_MIN_EXPORT_SIDE = 960  # pixels; in a smaller video, the lines would hide the heads
_PLAYBACK_RATE = 30.0  # frames per second, for a video without a frame rate


def draw_tracks(pixels: Array, result: VideoResult, frame: int, side: int, numbered: bool = False) -> Overlay:
    """Draw a ring around each sperm of a stored frame, and its path over the last second, in its grade's colour.

    `pixels` is the (height, width) or (height, width, 3) frame, and `side` is the drawing's longer side in pixels.
    With `numbered`, each track is labelled with its number.
    """
    overlay = Overlay(pixels, side)
    ring = _ring(result)
    shown = result.video.timeline.shown[frame]
    trail_start = shown - round(WINDOW_S * result.timed.working_rate)
    for each, grade in zip(result.sperm, result.rows["grade"], strict=True):
        if each.track.start <= shown < each.track.stop:
            path = each.track.between(trail_start, shown + 1).centres
            overlay.line(path, GRADE_COLOURS[grade], closed=False)
            overlay.line(path[-1] + ring, GRADE_COLOURS[grade])
            if numbered:
                overlay.label(path[-1] + ring.max() * np.array([-0.7, 0.7]), str(each.number))
    overlay.scale_bar(result.quality.pixel_size)
    return overlay


def _ring(result: VideoResult) -> Floats:
    return star_polygon(np.zeros(2), np.full(_RING_POINTS, RING_RADIUS * result.video.head_length))


def qc_field(result: VideoResult, images: ImageSet, first_plane: int) -> QcField:
    """Draw the tracks of a video's first second. The doubtful cells are those that swim near a grade's limit.

    Tracks without a grade follow them, the shortest first.
    """
    frame = result.first_second
    image, remark = or_black(images.try_read(first_plane + frame), result.video.shape)
    overlay = draw_tracks(image, result, frame, FIELD_SIDE, numbered=True)
    for line, (name, colour) in enumerate(make_legend(result).items()):
        overlay.caption(name, colour, line)
    overlay.footer(f"{result.source.name}, frame {frame}{remark}")

    def draw_tile(row: int) -> Overlay:
        track = result.sperm[row].track
        last = min(track.stop, track.start + round(WINDOW_S * result.timed.working_rate)) - 1
        path = track.between(track.start, last + 1).centres
        reach = np.ptp(path, axis=0).max() / 2 + _TILE_MARGIN * result.video.head_length
        corner = np.maximum((path.min(axis=0) + path.max(axis=0)) / 2 - reach, 0)
        pixels, _ = or_black(images.try_read(first_plane + result.video.timeline.stored_near(last)), result.video.shape)
        tile = Overlay(pixels, TILE_SIDE, np.concatenate([corner, corner + 2 * reach]))
        tile.line(path, GRADE_COLOURS[result.rows["grade"][row]], closed=False)
        tile.line(path[-1] + _ring(result), GRADE_COLOURS[result.rows["grade"][row]])
        return tile

    name, speeds, doubts = grade_doubts(result.rows, result.settings)
    cells = [
        QcCell(doubts[row], [grade, f"track {number}", f"{name} {speeds[row]:.1f} µm/s"], partial(draw_tile, row))
        if grade
        else QcCell(-len(result.sperm[row].track), ["no grade", f"track {number}"], partial(draw_tile, row))
        for row, (number, grade) in enumerate(zip(result.rows["track"], result.rows["grade"], strict=True))
    ]
    return QcField(result.source.name, overlay.pixels, cells)


def make_legend(result: VideoResult) -> dict[str, str]:
    """Return the colour of each grade that occurs in a video."""
    return {name or "no grade": colour for name, colour in GRADE_COLOURS.items() if name in result.rows["grade"]}


def export_video(path: Path, frames: Frames, result: VideoResult, progress: Progress = no_progress) -> None:
    """Write a video with its tracks as an MP4, at its true speed."""
    from napari_gametes.io.video import write_video  # only videos need FFmpeg loaded

    side = max(*result.video.shape, _MIN_EXPORT_SIDE)
    legend = make_legend(result)

    def draw(frame: int) -> Bytes:
        progress(frame, result.video.frame_count, "Exporting")
        overlay = draw_tracks(frames.read(frame), result, frame, side, numbered=True)
        for line, (name, colour) in enumerate(legend.items()):
            overlay.caption(name, colour, line)
        return overlay.pixels

    write_video(path, map(draw, range(result.video.frame_count)), result.timed.stored_rate or _PLAYBACK_RATE)
