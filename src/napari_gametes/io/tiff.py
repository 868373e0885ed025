"""Open TIFF files: find their images, leave out previews, and interpret the axes in their metadata."""

import struct
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from threading import Lock
from typing import Any, cast

import cv2
import numpy as np
import tifffile

from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import COLOUR
from napari_gametes.io.axes import (
    CHANNELS,
    DEPTH,
    FRAME_AXES,
    POSITIONS,
    SAMPLES,
    TIME,
    UPRIGHT,
    AmbiguousAxesError,
    Axes,
    Index,
    pages_are_channels,
)
from napari_gametes.io.frames import Frames
from napari_gametes.io.masks import MASK_SOFTWARE
from napari_gametes.io.ome import OmeMetadata
from napari_gametes.io.read_errors import reading
from napari_gametes.io.scenes import Scene, frames_from_scenes, load_scenes
from napari_gametes.io.tiff_metadata import TiffMetadata
from napari_gametes.io.tiff_pages import TiffArray
from napari_gametes.vision.arrays import Array, Floats

_TWO_SAMPLES = 2  # grey and transparency, or two channels


_UNDESCRIBED = ("generic", "uniform")  # tifffile's kinds of series for pages without metadata
_SLIDE_PHOTOS = ("Label", "Macro", "Thumbnail")  # tifffile's names for the extra images of slide scanners

# Recognising a preview that is not marked as one. All are set by hand.
_MAX_PREVIEW_SCALE = 0.6  # a preview's width as a fraction of the image's
_PREVIEW_HEIGHT_TOLERANCE = 2  # pixels by which its height may depart from the image's proportions
_PREVIEW_SIDE = 32  # pixels; both are compared at this size or less, where the resampling method hardly matters
_MIN_PREVIEW_CORRELATION = 0.7  # after their shading is removed
_SHADING_SIGMA = 2  # pixels at that size


def open_tiff(path: Path, stack: str, channel: int | None) -> Frames:
    """Open a TIFF file. The parameters are those of `open_frames`."""
    with ExitStack() as opened:
        file = opened.enter_context(tifffile.TiffFile(path))
        ome = OmeMetadata(path, file.ome_metadata) if file.is_ome else None
        if ome is not None and ome.describes_pages:
            # tifffile prefers Micro-Manager's index, with which every file of a set would yield the whole set.
            flags = {"is_mmstack": False} if ome.is_linked else {}
            file = opened.enter_context(tifffile.TiffFile(path, omexml=ome.xml_for_tifffile(), **flags))
        elif ome is not None:  # tifffile would read the pages of other files
            file = opened.enter_context(tifffile.TiffFile(path, is_ome=False))
        all_series, note = list_image_series(file)
        if ome is not None and not ome.describes_pages:
            note += " The file's OME metadata is in a missing file, or names other files. Only its own pages were read."
        loader = _SceneLoader(path, ome, stack, channel, note)
        scenes, left_out = load_scenes(path, loader.loaders(all_series))
        problems = dict.fromkeys(filter(None, [_truncation_message(file), *loader.problems, left_out]))
        frames = frames_from_scenes(scenes, " ".join(problems))
        return replace(frames, close=opened.pop_all().close)


@dataclass
class _SceneLoader:
    """Loads the scenes of one open file, and collects messages on missing planes in `problems`."""

    path: Path
    ome: OmeMetadata | None
    stack: str
    channel: int | None
    note: str

    def __post_init__(self) -> None:
        self.problems: list[str] = []
        self._lock = Lock()  # the viewer and a worker thread may share the file handle

    def loaders(self, all_series: list[Any]) -> Iterator[Callable[[], Scene]]:
        """Yield a loader for each scene. A scene is one series, or several series that are channels of one image."""
        runs = [list(run) for _, run in groupby(all_series, key=lambda series: series.shape)]
        for run in runs:
            if self._are_channels(run, is_whole_file=len(runs) == 1):
                yield partial(self._load_scene, run)
            else:
                yield from (partial(self._load_scene, [series]) for series in _join_similar_pages(run))

    def _are_channels(self, run: list[Any], is_whole_file: bool) -> bool:
        """Return whether series of equal shape are channels. Raise `AmbiguousAxesError` if the user must decide."""
        if len(run) == 1 or run[0].kind == "ome" or self._metadata(run[0]).is_mask:
            return False
        is_colour = run[0].keyframe.samplesperpixel >= len(COLOUR)
        try:
            return pages_are_channels(len(run), self.stack, self.channel, is_colour)
        except AmbiguousAxesError:
            if is_whole_file and self._have_same_pixel_size(run):
                raise
            return False  # the channels of one image would all have the same size and calibration

    def _have_same_pixel_size(self, run: list[Any]) -> bool:
        """Return whether all series that have a pixel size agree on it."""
        return len({self._metadata(series).calibration().pixel_size for series in run} - {None}) <= 1

    def _metadata(self, series: Any) -> TiffMetadata:
        """Return a series' metadata. A series that tifffile did not build from OME gets that of the first OME image."""
        if self.ome is None or not self.ome.pixels:
            return TiffMetadata(series.keyframe, None)
        return TiffMetadata(series.keyframe, self.ome.pixels[int(series.name) if series.kind == "ome" else 0])

    def _load_scene(self, run: list[Any]) -> Scene:
        """Make a scene of one series, or of several that are its channels."""
        images = [TiffArray(series) for series in run]
        first = images[0]
        metadata = self._metadata(run[0])
        codes, note = self._axis_codes(first, metadata)
        if len(images) == 1:
            axes = Axes(codes, first.shape, self.stack, None if metadata.is_mask else self.channel)
        else:
            axes = Axes(CHANNELS + codes, (len(images), *first.shape), self.stack, self.channel)
        self.problems += [image.problem for image in images]

        def read(index: Index) -> Array:
            with reading(self.path), self._lock:
                return first[index] if len(images) == 1 else images[cast(int, index[0])][index[1:]]

        # ImageJ labels the planes of any plain stack as slices, so slices with a frame interval are time points.
        has_only_slices = first.key_page.parent.is_imagej and axes.size(TIME) == 1
        time_axis = DEPTH if has_only_slices else TIME
        steps, count = first.steps(time_axis)
        times = metadata.times(count)
        return Scene(
            axes,
            read,
            metadata.calibration(),
            int(first.key_page.tags.valueof("Orientation", UPRIGHT)),
            channel_names=metadata.channel_names(),
            times=[times[step] for step in steps] if times else (),
            time_axis=time_axis,
            is_mask=metadata.is_mask,
            note=f"{self.note} {note}".strip(),
        )

    def _axis_codes(self, image: TiffArray, metadata: TiffMetadata) -> tuple[str, str]:
        """Return an image's axis codes and a note, correcting for colours stored as channels and vice versa."""
        sizes = dict(zip(image.codes, image.shape, strict=True))
        if self.channel is None and sizes.get(CHANNELS) == len(COLOUR) and metadata.has_colour_labels():
            return image.codes.replace(CHANNELS, SAMPLES), ""
        has_two_channels = sizes.get(SAMPLES) == _TWO_SAMPLES and not any(image.key_page.extrasamples)
        if has_two_channels and CHANNELS not in sizes:
            if self.channel is not None:
                return image.codes.replace(SAMPLES, CHANNELS), ""
            return image.codes, "The file has two values per pixel, and the first was read. Choose with --channel."
        return image.codes, ""


def _truncation_message(file: Any) -> str:
    """Return a message if the file is truncated, which tifffile ignores. The last page must not link to another."""
    file.filehandle.seek(file.pages.next_page_offset)
    next_page = file.filehandle.read(file.tiff.offsetsize)
    if any(next_page) or len(next_page) < file.tiff.offsetsize or _is_missing_imagej_planes(file):
        return "The file is truncated: some of its frames could not be read."
    return ""


def _is_missing_imagej_planes(file: Any) -> bool:
    """Return whether an ImageJ stack has fewer planes than it states. tifffile then reads it as plain pages."""
    planes = (file.imagej_metadata or {}).get("images", 1)
    if not isinstance(planes, int) or planes <= len(file.pages) or file.series[0].kind == "imagej":
        return False
    if len(file.pages) > 1:
        return True
    # A large stack has one header followed by all planes. A single plane may just have kept its stack's metadata.
    page = file.pages.first
    return page.is_contiguous and page.offset < page.dataoffsets[0] < file.filehandle.size - page.nbytes


def list_image_series(file: Any) -> tuple[list[Any], str]:
    """Return the series of an open `tifffile.TiffFile` in order, without previews, and a note for the user.

    The note says what was left out although the file does not mark it as a preview.
    """
    if file.pages.first.software == MASK_SOFTWARE:
        return _series_per_page(file), ""
    described = _described_series(file)
    all_series = described or _series_per_page(file)
    unmarked = [
        series for series in all_series if not _is_marked_preview(series.keyframe) and series.name not in _SLIDE_PHOTOS
    ]
    unmarked = unmarked or all_series
    images = _without_previews(unmarked)
    notes = []
    if len(images) < len(unmarked):
        notes.append("A smaller copy of an image was treated as its preview, and left out.")
    if described and (count := _count_unlisted_pages(file)):
        notes.append(f"Pages that the file's metadata does not list were left out: {count}.")
    return images, " ".join(notes)


def _join_similar_pages(run: list[Any]) -> list[Any]:
    """Join consecutive pages that have no metadata and equal tags into one series, as a file may have thousands."""
    if any(series.kind for series in run):
        return run
    joined = []
    for _, similar in groupby((series.keyframe for series in run), key=_page_signature):
        pages = list(similar)
        shape = (len(pages), *pages[0].shape)
        joined.append(tifffile.TiffPageSeries(pages, shape, pages[0].dtype, POSITIONS + pages[0].axes))
    return joined


def _page_signature(page: Any) -> tuple[object, ...]:
    """Return everything that affects how a page is read and calibrated."""
    palette = None if page.colormap is None else np.asarray(page.colormap).tobytes()
    orientation = page.tags.valueof("Orientation")
    return page.hash, page.resolution, page.resolutionunit, page.description, orientation, palette


def _described_series(file: Any) -> list[Any]:
    """Return the series in a file's metadata. Without metadata, tifffile's guess would lose pages of unequal size."""
    if file.flags <= {"uniform", "metaseries"} or not file.series or file.series[0].kind in _UNDESCRIBED:
        return []
    first = file.series[0]
    if first.kind == "imagej" and len(first) > len(file.pages) and not first.keyframe.is_contiguous:
        return []  # one compressed plane that has kept its stack's description
    return file.series


def _series_per_page(file: Any) -> list[Any]:
    """Make a series of each page, stopping at the first damaged one."""
    series: list[Any] = []
    for number in range(len(file.pages)):
        try:
            page = file.pages.get(number, aspage=True)
        except (tifffile.TiffFileError, struct.error):
            if not series:
                raise
            break
        if page.shape:
            series.append(tifffile.TiffPageSeries([page], page.shape, page.dtype, page.axes))
        if page.is_reduced and page.pages:  # some cameras store the image as a sub-page of its preview
            series += [tifffile.TiffPageSeries([sub_page]) for sub_page in page.pages]
    return series


def _is_marked_preview(page: Any) -> bool:
    """Return whether a page is marked as a preview, or as the transparency mask of another page."""
    return page.is_reduced or page.is_mask


def _count_unlisted_pages(file: Any) -> int:
    """Count the images among the pages that follow the last page listed in the metadata."""
    if any(series.is_multifile for series in file.series):
        return 0
    levels = [level for series in file.series for level in series.levels if level.keyframe.parent is file]
    described = sum(len(level) for level in levels if not level.keyframe.is_subifd)
    unlisted = _series_per_page(file)[described:] if described < len(file.pages) else []
    width = file.series[0].keyframe.imagewidth
    return sum(
        not _is_marked_preview(page.keyframe) and page.keyframe.imagewidth > _MAX_PREVIEW_SCALE * width
        for page in unlisted
    )


def _without_previews(all_series: list[Any]) -> list[Any]:
    """Leave out each series that is a smaller copy of the first, or of the one before or after it."""
    kept = []
    for number, series in enumerate(all_series):
        neighbours = [all_series[0], *all_series[max(number - 1, 0) : number + 2]]
        if not any(_is_preview(series, other) for other in neighbours):
            kept.append(series)
    return kept


def _is_preview(small: Any, large: Any) -> bool:
    """Return whether one series shows the same image as another at a smaller size."""
    scale = small.keyframe.imagewidth / max(large.keyframe.imagewidth, 1)
    height_error = abs(small.keyframe.imagelength - scale * large.keyframe.imagelength)
    if scale > _MAX_PREVIEW_SCALE or height_error > _PREVIEW_HEIGHT_TOLERANCE or len(small) not in (1, len(large)):
        return False
    side = min(_PREVIEW_SIDE, small.keyframe.imagewidth, small.keyframe.imagelength)
    if side == 0:
        return False
    with suppress(InputError), reading(Path(small.parent.filename)):  # an unreadable page is reported when it is read
        first = _detail_vector(small, side)
        second = _detail_vector(large, side)
        return bool(first @ second > _MIN_PREVIEW_CORRELATION * np.linalg.norm(first) * np.linalg.norm(second))
    return False


def _detail_vector(series: Any, side: int) -> Floats:
    """Reduce a series' first page to (side * side,) values, without the shading that is common to a camera's images."""
    image = TiffArray(series)
    index = tuple(slice(None) if code in FRAME_AXES else 0 for code in image.codes)
    pixels = image[index].astype(np.float32)
    if SAMPLES in image.codes:
        pixels = pixels.mean(axis=[code for code in image.codes if code in FRAME_AXES].index(SAMPLES))
    shrunk = cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA)
    return (shrunk - cv2.GaussianBlur(shrunk, (0, 0), _SHADING_SIGMA)).ravel()
