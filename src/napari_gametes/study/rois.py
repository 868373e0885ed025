"""Export outlines as ROI sets for Fiji's ROI Manager."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import tifffile
from PIL import ExifTags, Image
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi

from napari_gametes.core.cells import MISSING, SCORED
from napari_gametes.core.errors import InputError
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.io.atomic import atomic, delete
from napari_gametes.io.axes import CHANNELS, DEPTH, TIME, UPRIGHT, apply_orientation
from napari_gametes.io.discovery import PLAIN_IMAGES, TIFFS, Source
from napari_gametes.study.images import ImageSet
from napari_gametes.study.results.folder import named_after
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.palette import EXCLUDED, ORANGE, YELLOW, rgb

PartOutlines = Callable[[ScoredFrame[Any]], Iterable[tuple[int, str, Floats]]]
"""Takes a frame and returns the parts to export, each as its cell's row, its name and its (vertices, 2) outline."""

SUFFIX = ".RoiSet.zip"

_PIXEL_CENTRE = 0.5  # ImageJ counts from a pixel's corner, and this package from its centre
_OPAQUE = 255


class RoisExistError(InputError):
    """An export would replace files."""


def no_parts(frame: ScoredFrame[Any]) -> list[tuple[int, str, Floats]]:
    """Export only the cells."""
    return []


@dataclass(frozen=True)
class _StoredImage:
    """An image as ImageJ shows it: not rotated or stretched, and with its channels as slices.

    Attributes
    ----------
    shape : tuple of int or None
        The stored height and width, if known.
    orientation : int
        The value of its orientation tag.
    hyperstack : dict of str to int, or None
        The lengths of the time, depth and channel axes, by axis code in the file's order. None for a plain stack.
    """

    shape: tuple[int, ...] | None = None
    orientation: int = UPRIGHT
    hyperstack: dict[str, int] | None = None

    @classmethod
    def from_path(cls, path: Path) -> "_StoredImage":
        """Read a file's layout. A video, a multi-series file or a missing file is assumed to be as it was analysed."""
        try:
            if path.suffix.lower() in PLAIN_IMAGES:
                with Image.open(path) as image:
                    orientation = image.getexif().get(ExifTags.Base.Orientation, UPRIGHT)
                    return cls((image.height, image.width), orientation)
            if path.suffix.lower() not in TIFFS:
                return cls()
            with tifffile.TiffFile(path) as file:
                (series,) = file.series
                page = series.keyframe
                sizes = dict(zip(series.axes, series.shape, strict=True))
                orientation = int(page.tags.valueof("Orientation", UPRIGHT))
        except (OSError, ValueError):
            return cls()
        long_axes = {code: size for code, size in sizes.items() if code in (CHANNELS, DEPTH, TIME) and size > 1}
        is_hyperstack = CHANNELS in long_axes or len(long_axes) > 1
        return cls((page.imagelength, page.imagewidth), orientation, long_axes if is_hyperstack else None)

    def to_imagej_points(self, outline: Floats, shape: tuple[int, int]) -> Floats:
        """Convert a (vertices, 2) outline, as (y, x) in an analysed image of `shape`, to ImageJ's (x, y)."""
        from_corner = outline + _PIXEL_CENTRE
        if self.shape is None:
            return from_corner[:, ::-1]
        # Apply the orientation to the stored image's corners, to find where the analysed image's corners came from.
        height, width = self.shape
        corners = apply_orientation(np.array([[(0, 0), (width, 0)], [(0, height), (width, height)]]), self.orientation)
        origin = corners[0, 0]
        down_and_across = np.array([corners[1, 0] - origin, corners[0, 1] - origin])
        return origin + (from_corner / shape) @ down_and_across

    def position(self, frame: int, frame_count: int) -> dict[str, int]:
        """Return a frame's position arguments for `ImagejRoi.frompoints`. With no channel, a ROI shows in all."""
        if self.hyperstack is None:
            return {"position": frame} if frame_count > 1 else {}
        sizes = {code: size for code, size in self.hyperstack.items() if code != CHANNELS}
        if frame_count != np.prod(list(sizes.values())):  # its channels were analysed as frames
            sizes = self.hyperstack
        if not sizes or frame_count != np.prod(list(sizes.values())):
            return {}
        steps = np.unravel_index(frame, list(sizes.values()))
        return {"z": 0, "t": 0} | {code.lower(): int(step) for code, step in zip(sizes, steps, strict=True)}


def write_roi_sets(
    images: ImageSet, frames: Sequence[ScoredFrame[Any]], folder: Path, parts: PartOutlines, overwrite: bool
) -> list[Path]:
    """Write one ROI set in `folder` for each file that has cells, and return their paths.

    `frames` holds one result per plane of `images`. A set is named after its file, with `SUFFIX` added.
    If any set exists and `overwrite` is false, `RoisExistError` is raised and nothing is written.
    """
    by_source: dict[Source, list[ScoredFrame[Any]]] = {}
    for (index, _), frame in zip(images.planes, frames, strict=True):
        by_source.setdefault(images.sources[index], []).append(frame)
    paths = {source: folder / named_after(source.name, SUFFIX) for source in by_source}
    if not overwrite:
        _refuse_existing(paths.values())
    written = []
    for source, source_frames in by_source.items():
        stored = _StoredImage() if images.array_frames else _StoredImage.from_path(source.path)
        written += _write_set(paths[source], source_frames, stored, parts)
    return written


def write_roi_set(frames: Sequence[ScoredFrame[Any]], path: Path, parts: PartOutlines, overwrite: bool) -> list[Path]:
    """Write the results for a stack of arrays as the single ROI set `path`. See `write_roi_sets`."""
    if path.suffix.lower() != ".zip":
        raise InputError(f"Fiji opens a ROI set only if its name ends in .zip, which {path.name} does not.")
    if not overwrite:
        _refuse_existing([path])
    return _write_set(path, frames, _StoredImage(), parts)


def _refuse_existing(paths: Iterable[Path]) -> None:
    """Refuse to replace a set, which may have been edited in Fiji since."""
    for path in paths:
        if path.exists():
            raise RoisExistError(f"{path} exists already. Choose another location, or overwrite it.")


def _write_set(path: Path, frames: Sequence[ScoredFrame[Any]], stored: _StoredImage, parts: PartOutlines) -> list[Path]:
    """Write one set and return its path in a list. Fiji rejects an empty set, so none is written without cells."""
    rois = [roi for number in range(len(frames)) for roi in _frame_rois(frames, number, stored, parts)]
    if not rois:
        delete(path)
        return []
    with atomic(path) as temporary, ZipFile(temporary, "w") as archive:
        for roi in rois:
            archive.writestr(f"{roi.name}.roi", roi.tobytes())
    return [path]


def _frame_rois(
    frames: Sequence[ScoredFrame[Any]], number: int, stored: _StoredImage, parts: PartOutlines
) -> Iterator[ImagejRoi]:
    """Yield the ROIs of one frame. Labels restart in each frame, so in a stack the names include the frame."""
    frame = frames[number]
    labels = frame.cells.labels.tolist()
    statuses = frame.rows["status"]
    in_frame = f" frame {number}" if len(frames) > 1 else ""

    def polygon(row: int, name: str, outline: Floats, colour: str) -> ImagejRoi:
        points = stored.to_imagej_points(outline.astype(float), frame.place.shape)
        roi = ImagejRoi.frompoints(points, name=name, **stored.position(number, len(frames)))
        roi.roitype = ROI_TYPE.POLYGON
        roi.options = ROI_OPTIONS.SUB_PIXEL_RESOLUTION
        roi.stroke_color = bytes([_OPAQUE, *rgb(colour if statuses[row] == SCORED else EXCLUDED)])
        roi.props = f"frame: {number}\nlabel: {labels[row]}\nstatus: {statuses[row]}\n"
        return roi

    for row, outline in enumerate(frame.cells.outlines):
        if statuses[row] != MISSING:
            yield polygon(row, f"{labels[row]}{in_frame}", outline, YELLOW)
    for row, name, outline in parts(frame):
        yield polygon(row, f"{labels[row]}{in_frame} {name}", outline, ORANGE)
