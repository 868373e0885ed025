"""The images on a sample's page, whose cells are chosen while the rows are streamed."""

from base64 import b64encode
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from io import BytesIO
from typing import Any, Self

import numpy as np
import pandas as pd
from PIL import Image

from napari_gametes.core.cells import DEBRIS, SCORED
from napari_gametes.core.columns import Row, Rows
from napari_gametes.core.errors import FILE_ERRORS
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.picture import COLOUR
from napari_gametes.core.settings import Settings
from napari_gametes.io.discovery import Source
from napari_gametes.io.images import open_frames
from napari_gametes.study.stills.sample import Sample, StoredCells
from napari_gametes.vision.arrays import Array, Bytes, Floats
from napari_gametes.vision.drawing import Overlay

FIELD_SIDE = 1200  # pixels; a printed page's width
_THUMBNAIL_SIDE = 140  # an eighth of it
_MIN_CROP_SIDE = 16  # pixels of the source image, around a very small object
_MAX_BOLD_CELLS = 40  # a field with more cells gets thin lines and small numbers
_MAX_NUMBERED_CELLS = 150  # more numbers would hide the cells
_JPEG_QUALITY = 82

_FrameKey = tuple[str, int]
"""A file's name and a frame number."""


@dataclass(frozen=True)
class Figure:
    """An image as a `data_url`, with its `caption` and its `source`, such as a file's name."""

    data_url: str
    caption: str
    source: str = ""

    @classmethod
    def from_pixels(cls, pixels: Bytes, caption: str, source: str = "") -> Self:
        """Encode a (height, width) grey or (height, width, 3) RGB image."""
        buffer = BytesIO()
        # Without subsampling, thin lines keep their colour.
        Image.fromarray(pixels).save(buffer, "JPEG", quality=_JPEG_QUALITY, subsampling=0)
        return cls("data:image/jpeg;base64," + b64encode(buffer.getvalue()).decode(), caption, source)


@dataclass
class ReportImages:
    """The images of one sample.

    Attributes
    ----------
    fields : list of Figure
        A whole frame, with the results drawn on it.
    sequence : list of Figure
        Frames of a video, in rows.
    galleries : dict of str to list of Figure
        Single cells, under headings.
    legend : dict of str to str
        The colour of each thing that is drawn.
    """

    fields: list[Figure] = field(default_factory=list)
    sequence: list[Figure] = field(default_factory=list)
    galleries: dict[str, list[Figure]] = field(default_factory=dict)
    legend: dict[str, str] = field(default_factory=dict)


def try_read_image(source: Source, frame: int, settings: Settings) -> Array | None:
    """Read a frame as (height, width, 3) colour, or else its (height, width) channel. Return None if that fails."""
    try:
        with open_frames(source.path, settings.stack, settings.channel) as frames:
            picture = frames.picture(frame)
            return picture.planes[0] if picture.channels == COLOUR else picture.for_finding()
    except (*FILE_ERRORS, MemoryError):
        return None


class ReportImageChooser:
    """Chooses the field and the few cells that the report shows of a sample, and draws them from its stored `files`."""

    def __init__(self, sample: Sample, files: Sequence[StoredCells]) -> None:
        self._sample = sample
        self._style = sample.analysis.report
        self._files = {file.source.name: file for file in files}
        self._field: _FrameKey = next(iter(self._files)), 0
        self._field_cells = 0
        self._chosen: dict[str, pd.DataFrame] = {}

    def add(self, rows: Rows) -> None:
        """Consider the next rows of the cell table."""
        is_scored = rows["status"] == SCORED
        scored = Counter(zip(rows["file"][is_scored].tolist(), rows["frame"][is_scored].tolist(), strict=True))
        for where, count in scored.most_common(1):
            if count > self._field_cells:
                self._field, self._field_cells = where, count
        table = self._sample.analysis.cell_table.data_frame(rows).dropna(subset="y")
        for gallery in self._style.galleries:
            candidates = pd.concat([self._chosen.get(gallery.title), table], ignore_index=True)
            self._chosen[gallery.title] = gallery.choose(candidates)

    def draw(self) -> ReportImages:
        """Draw the chosen cells and the fullest field, reading each frame once."""
        galleries = {title: cells.to_dict("records") for title, cells in self._chosen.items()}
        shown: dict[_FrameKey, list[Row]] = {self._field: []}
        for cells in galleries.values():
            for cell in cells:
                shown.setdefault((cell["file"], cell["frame"]), []).append(cell)

        images = ReportImages()
        thumbnails = {}
        for (name, number), cells in shown.items():
            file = self._files[name].load()
            frame = self._sample.score_frame(file, number)
            analysis = self._sample.analysis
            read = cache(partial(try_read_image, self._files[name].source, settings=analysis.settings))
            image = read(number)
            source = f"{name}, frame {number}" if len(file.frames) > 1 else name
            if image is not None and (name, number) == self._field:
                drawn, legend = draw_field(frame, image, FIELD_SIDE, is_numbered=True)
                images.fields.append(Figure.from_pixels(drawn, "", source))
                images.legend |= legend
            for cell in cells:
                row = frame.cells.labels.tolist().index(cell["label"])
                pixels = self._draw_thumbnail(frame, row, read(analysis.frame_to_show(frame, row)), images.legend)
                if pixels is not None:
                    where = f"#{cell['label']} in {source.rpartition('/')[2]}"
                    figure = Figure.from_pixels(pixels, self._style.caption(cell), where)
                    thumbnails[name, number, cell["label"]] = figure
        for title, cells in galleries.items():
            keys = [(cell["file"], cell["frame"], cell["label"]) for cell in cells]
            images.galleries[title] = [thumbnails[key] for key in keys if key in thumbnails]
        return images

    def _draw_thumbnail(
        self, frame: ScoredFrame[Any], row: int, image: Array | None, legend: dict[str, str]
    ) -> Bytes | None:
        """Draw one cell, and add its colours to the legend."""
        if image is None:
            return self._style.stored_thumbnail(frame, row) if self._style.stored_thumbnail else None
        overlay, colours = cell_overlay(frame, row, image, _THUMBNAIL_SIDE)
        legend |= colours
        return overlay.pixels


def draw_field(
    frame: ScoredFrame[Any], image: Array, side: int, is_numbered: bool = False
) -> tuple[Bytes, dict[str, str]]:
    """Draw a whole frame's cells, without the debris. Return the drawing, and the legend of its colours."""
    rows = np.flatnonzero(np.isfinite(frame.rows["y"]) & (frame.rows["status"] != DEBRIS)).tolist()
    overlay = Overlay(image, side, in_colour=True, boldness=2 if len(rows) <= _MAX_BOLD_CELLS else 1)
    legend = frame.analysis.report.draw(overlay, frame, rows)
    for row in rows if is_numbered and len(rows) <= _MAX_NUMBERED_CELLS else ():
        overlay.label(label_position(frame.cells.outlines[row]), str(frame.cells.labels[row]))
    overlay.scale_bar(frame.place.pixel_size)
    return overlay.pixels, legend


def label_position(outline: Floats) -> Floats:
    """Return the (y, x) of the top right of a (vertices, 2) outline."""
    return np.asarray(outline[np.argmax(outline[:, 1] - outline[:, 0])])


def cell_overlay(frame: ScoredFrame[Any], row: int, image: Array, side: int) -> tuple[Overlay, dict[str, str]]:
    """Draw one cell and its surroundings, `side` pixels wide. Return the drawing, and the legend of its colours."""
    style = frame.analysis.report
    lengths = np.ptp(frame.cells.outlines, axis=1).max(axis=1)
    length = max(lengths[row], np.nanmedian(lengths))  # so that a fragment looks small
    crop = round(max(style.thumbnail_side * length, _MIN_CROP_SIDE))
    corner = np.clip(frame.cells.centres[row] - crop / 2, 0, np.maximum(np.array(image.shape[:2]) - crop, 0)).round()
    overlay = Overlay(image, side, np.concatenate([corner, corner + crop]), in_colour=True)
    return overlay, style.draw(overlay, frame, [row])
