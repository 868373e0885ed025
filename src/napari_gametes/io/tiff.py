"""TIFF files, with the axes that OME, ImageJ and others give them."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from threading import Lock
from typing import Any, cast

import tifffile

from napari_gametes.core.picture import COLOUR
from napari_gametes.io.axes import CHANNELS, DEPTH, SAMPLES, TIME, Axes, Index, UnsettledError, pages_are_channels
from napari_gametes.io.frames import Frames
from napari_gametes.io.ome import OmeDescription
from napari_gametes.io.orientation import UPRIGHT
from napari_gametes.io.read_errors import reading
from napari_gametes.io.scenes import Scene, frames_from_scenes, readable_scenes
from napari_gametes.io.tiff_images import TiffImage
from napari_gametes.io.tiff_metadata import TiffMetadata
from napari_gametes.io.tiff_series import joined_where_alike, picture_series
from napari_gametes.vision.arrays import Array

_PAIR = 2  # samples: grey and transparency, or two channels


def open_tiff(path: Path, stack: str, channel: int | None) -> Frames:
    """Open a TIFF file. The parameters are those of `open_frames`."""
    with ExitStack() as opened:
        file = opened.enter_context(tifffile.TiffFile(path))
        ome = OmeDescription(path, file.ome_metadata) if file.is_ome else None
        if ome is not None and ome.describes_pages:
            # tifffile prefers Micro-Manager's own index, by which every file of a set would give the whole set.
            flags = {"is_mmstack": False} if ome.is_linked else {}
            file = opened.enter_context(tifffile.TiffFile(path, omexml=ome.text_for_tifffile(), **flags))
        elif ome is not None:  # tifffile would give the pages of other files
            file = opened.enter_context(tifffile.TiffFile(path, is_ome=False))
        every_series, remark = picture_series(file)
        if ome is not None and not ome.describes_pages:
            remark += (
                " The file's OME description is in a missing file, or names other files. Its pages were read alone."
            )
        maker = _SceneMaker(path, ome, stack, channel, remark)
        scenes, left_out = readable_scenes(path, maker.makers(every_series))
        problems = dict.fromkeys(filter(None, [_truncation(file), *maker.problems, left_out]))
        frames = frames_from_scenes(scenes, " ".join(problems))
        return replace(frames, close=opened.pop_all().close)


@dataclass
class _SceneMaker:
    """Makes the scenes of one open file, and notes in `problems` what they lack."""

    path: Path
    ome: OmeDescription | None
    stack: str
    channel: int | None
    remark: str

    def __post_init__(self) -> None:
        self.problems: list[str] = []
        self._lock = Lock()  # the viewer and a worker may read through the one file handle

    def makers(self, every_series: list[Any]) -> Iterator[Callable[[], Scene]]:
        """Give a function for each scene: one a series, unless several are the channels of one picture."""
        runs = [list(run) for _, run in groupby(every_series, key=lambda series: series.shape)]
        for run in runs:
            if self._are_channels(run, is_whole_file=len(runs) == 1):
                yield partial(self._scene, run)
            else:
                yield from (partial(self._scene, [series]) for series in joined_where_alike(run))

    def _are_channels(self, run: list[Any], is_whole_file: bool) -> bool:
        """Tell whether series of one shape are channels. Where only the user can know, it asks by raising."""
        if len(run) == 1 or run[0].kind == "ome" or self._metadata(run[0]).is_mask:
            return False
        is_colour = run[0].keyframe.samplesperpixel >= len(COLOUR)
        try:
            return pages_are_channels(len(run), self.stack, self.channel, is_colour)
        except UnsettledError:
            if is_whole_file and self._share_calibration(run):
                raise
            return False  # the channels of one picture would all have the same size and calibration

    def _share_calibration(self, run: list[Any]) -> bool:
        """Tell whether series have the same pixel size, as far as they have any."""
        return len({self._metadata(series).calibration().pixel_size for series in run} - {None}) <= 1

    def _metadata(self, series: Any) -> TiffMetadata:
        """Give a series' metadata. One that tifffile did not take from OME has that of OME's first image."""
        if self.ome is None or not self.ome.pixels:
            return TiffMetadata(series.keyframe, None)
        return TiffMetadata(series.keyframe, self.ome.pixels[int(series.name) if series.kind == "ome" else 0])

    def _scene(self, run: list[Any]) -> Scene:
        """Make a scene of one series, or of several that are its channels."""
        images = [TiffImage(series) for series in run]
        first = images[0]
        metadata = self._metadata(run[0])
        letters, remark = self._letters(first, metadata)
        if len(images) == 1:
            axes = Axes(letters, first.shape, self.stack, None if metadata.is_mask else self.channel)
        else:
            axes = Axes(CHANNELS + letters, (len(images), *first.shape), self.stack, self.channel)
        self.problems += [image.problem for image in images]

        def read(index: Index) -> Array:
            with reading(self.path), self._lock:
                return first[index] if len(images) == 1 else images[cast(int, index[0])][index[1:]]

        # ImageJ calls the planes of any plain stack slices, so with a frame interval they are time.
        has_only_slices = first.key_page.parent.is_imagej and axes.size(TIME) == 1
        timed_axis = DEPTH if has_only_slices else TIME
        steps, count = first.steps(timed_axis)
        times = metadata.times(count)
        return Scene(
            axes,
            read,
            metadata.calibration(),
            int(first.key_page.tags.valueof("Orientation", UPRIGHT)),
            channel_names=metadata.channel_names(),
            times=[times[step] for step in steps] if times else (),
            timed_axis=timed_axis,
            is_mask=metadata.is_mask,
            remark=f"{self.remark} {remark}".strip(),
        )

    def _letters(self, image: TiffImage, metadata: TiffMetadata) -> tuple[str, str]:
        """Tell colour from channels where a file stores one as the other. Give the letters, and what is left out."""
        sizes = dict(zip(image.letters, image.shape, strict=True))
        if self.channel is None and sizes.get(CHANNELS) == len(COLOUR) and metadata.has_colour_labels():
            return image.letters.replace(CHANNELS, SAMPLES), ""
        has_two_channels = sizes.get(SAMPLES) == _PAIR and not any(image.key_page.extrasamples)
        if has_two_channels and CHANNELS not in sizes:
            if self.channel is not None:
                return image.letters.replace(SAMPLES, CHANNELS), ""
            return image.letters, "The file has two values a pixel, and the first was read. Choose with --channel."
        return image.letters, ""


def _truncation(file: Any) -> str:
    """Say if the file is cut short, which tifffile passes over. A whole file's last page points to no further one."""
    file.filehandle.seek(file.pages.next_page_offset)
    next_page = file.filehandle.read(file.tiff.offsetsize)
    if any(next_page) or len(next_page) < file.tiff.offsetsize or _lacks_imagej_planes(file):
        return "The file is truncated: some of its frames could not be read."
    return ""


def _lacks_imagej_planes(file: Any) -> bool:
    """Tell whether an ImageJ stack has fewer planes than it describes. tifffile then reads it as plain pages."""
    planes = (file.imagej_metadata or {}).get("images", 1)
    if not isinstance(planes, int) or planes <= len(file.pages) or file.series[0].kind == "imagej":
        return False
    if len(file.pages) > 1:
        return True
    # A large stack has one header, followed by all planes. A lone plane may just have kept its stack's description.
    page = file.pages.first
    return page.is_contiguous and page.offset < page.dataoffsets[0] < file.filehandle.size - page.nbytes
