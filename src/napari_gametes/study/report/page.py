"""report.html: one offline file whose size does not grow with the study."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader
from PIL import Image

from napari_gametes.core.columns import Table
from napari_gametes.core.errors import InputError
from napari_gametes.core.settings import Settings
from napari_gametes.core.tally import Share
from napari_gametes.io.atomic import write_text
from napari_gametes.io.discovery import Source
from napari_gametes.io.images import open_frames
from napari_gametes.study.folder import ResultsFolder
from napari_gametes.study.run import Run
from napari_gametes.vision.arrays import Array, Bytes

MAX_SECTIONS = 20
MAX_ROWS = 300
_JPEG_QUALITY = 82
_LIBRARIES = ("numpy", "scipy", "onnxruntime")  # those whose versions can move a last digit


@dataclass(frozen=True)
class Figure:
    """A picture, as an `address` that holds it whole, and its `caption`."""

    address: str
    caption: str

    @classmethod
    def from_pixels(cls, pixels: Bytes, caption: str) -> "Figure":
        """Encode a (height, width) grey or (height, width, 3) RGB picture."""
        buffer = BytesIO()
        Image.fromarray(pixels).save(buffer, "JPEG", quality=_JPEG_QUALITY)
        return cls("data:image/jpeg;base64," + b64encode(buffer.getvalue()).decode(), caption)


@dataclass
class Section:
    """One sample in detail.

    Attributes
    ----------
    title, note : str
        Its name, and what to know before trusting its figures.
    table : pandas.DataFrame
        Its measures, or its events.
    charts : str
        SVG. It is the only part that goes into the page unescaped.
    overlays : list of Figure
        Whole frames, with the results drawn on them.
    legend : dict of str to str
        The colour of each thing drawn there.
    galleries : dict of str to list of Figure
        Single cells, under headings.
    """

    title: str
    note: str = ""
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    charts: str = ""
    overlays: list[Figure] = field(default_factory=list)
    legend: dict[str, str] = field(default_factory=dict)
    galleries: dict[str, list[Figure]] = field(default_factory=dict)


def picture_if_there(source: Source, frame: int, settings: Settings) -> Array | None:
    """Read one (height, width) or (height, width, 3) frame, or give None where the image is no longer there."""
    try:
        with open_frames(source.path, settings.stack, settings.channel) as frames:
            return frames.read(frame)
    except (InputError, MemoryError):
        return None


def headlines(samples: pd.DataFrame, table: Table, shares: Sequence[Share] = ()) -> pd.DataFrame:
    """Make the table at the top of the report: the headline columns, and each share with its interval."""
    names = [column.name for column in table.columns if column.is_headline]
    overview = samples[names].dropna(axis=1, how="all").rename(columns=lambda name: name.replace("_", " "))
    for share in shares:
        figures = samples[[column.name for column in share.columns]].to_numpy(float)
        if np.isfinite(figures).any():
            overview[f"% {share.title} (95% interval)"] = [_with_interval(*each) for each in figures]
    return overview


def _with_interval(percent: float, low: float, high: float) -> str:
    if np.isnan(percent):
        return _text(percent)
    return f"{percent:.1f}" if np.isnan(low) else f"{percent:.1f} ({low:.1f} to {high:.1f})"


def _text(value: Any) -> str:
    if pd.isna(value):
        return "–"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.2f}".rstrip("0").rstrip(".")
    return str(value)


def write_report(
    folder: ResultsFolder,
    run: Run,
    overview: pd.DataFrame,
    sections: list[Section],
    errors: pd.DataFrame,
    on_corrections: Sequence[str] = (),
) -> None:
    """Write the page. Every text in it is escaped.

    Parameters
    ----------
    folder : ResultsFolder
        Where it goes.
    run : Run
        What made the results.
    overview : pandas.DataFrame
        From `headlines`.
    sections : list of Section
        The first samples in detail.
    errors : pandas.DataFrame
        As in errors.csv.
    on_corrections : sequence of str
        Sentences on those that were applied, and those that were not.
    """
    templates = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters["text"] = _text
    page = templates.get_template("page.html").render(
        run=run,
        samples=overview,
        sections=sections,
        errors=errors,
        on_corrections=on_corrections,
        max_rows=MAX_ROWS,
        libraries={name: version(name) for name in _LIBRARIES},
    )
    write_text(folder.report, page)
