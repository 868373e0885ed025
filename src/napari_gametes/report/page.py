"""report.html: one offline file whose size does not grow with the study."""

from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader
from PIL import Image

from napari_gametes.core.errors import InputError
from napari_gametes.core.settings import Settings
from napari_gametes.io.atomic import write_text
from napari_gametes.io.discovery import Source
from napari_gametes.io.images import open_frames
from napari_gametes.results.folder import ResultsFolder, Run
from napari_gametes.vision.arrays import Array

MAX_SECTIONS = 20
MAX_ROWS = 300
_BINS = 30


@dataclass(frozen=True)
class Figure:
    address: str
    caption: str

    @classmethod
    def of(cls, pixels: Array, caption: str) -> "Figure":
        buffer = BytesIO()
        Image.fromarray(pixels).save(buffer, "JPEG", quality=82)
        return cls("data:image/jpeg;base64," + b64encode(buffer.getvalue()).decode(), caption)


@dataclass(frozen=True)
class Histogram:
    """`heights` and `mark` run from 0 to 1."""

    title: str
    heights: list[float]
    low: float
    high: float
    mark: float | None

    @classmethod
    def of(cls, title: str, values: Array, mark: float | None = None) -> "list[Histogram]":
        """No histogram where there are no values."""
        values = values[np.isfinite(values)]
        if not len(values):
            return []
        shown = np.r_[np.percentile(values, [0, 99.5]), [] if mark is None else [mark * 0.9, mark * 1.1]]
        counts, edges = np.histogram(np.minimum(values, shown.max()), _BINS, (shown.min(), shown.max()))
        place = None if mark is None else (mark - edges[0]) / (edges[-1] - edges[0])
        return [cls(title, (counts / counts.max()).tolist(), edges[0], edges[-1], place)]


@dataclass
class Section:
    title: str
    note: str = ""
    histograms: list[Histogram] = field(default_factory=list)
    overlays: list[Figure] = field(default_factory=list)
    legend: dict[str, str] = field(default_factory=dict)
    galleries: dict[str, list[Figure]] = field(default_factory=dict)
    table: pd.DataFrame | None = None


def picture_of(source: Source, frame: int, settings: Settings) -> Array | None:
    """None where the image is no longer there."""
    with suppress(InputError), open_frames(source.path, settings.stack, settings.channel, grey=True) as frames:
        return frames.read(frame)
    return None


def _text(value: Any) -> str:
    if pd.isna(value):
        return "–"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    return f"{value:.2f}".rstrip("0").rstrip(".") if isinstance(value, float) else str(value)


def _counts(samples: pd.DataFrame) -> pd.DataFrame:
    """The summary's counts and shares, each share with its interval in one cell."""
    counts = samples.filter(
        regex=r"^(sample|frames|found|scored|excluded|under_200|atypical|polar_body_visible|events)$"
    )
    counts = counts.dropna(axis=1, how="all").rename(columns=lambda name: name.replace("_", " "))
    for name in samples.filter(regex="^percent_").dropna(axis=1, how="all"):
        suffix = name.removeprefix("percent") if f"ci_low{name.removeprefix('percent')}" in samples else ""
        counts[f"% {name.removeprefix('percent_')} (95% interval)"] = [
            _text(share) if pd.isna(share) else f"{share:.1f}" + ("" if pd.isna(low) else f" ({low:.1f} to {high:.1f})")
            for share, low, high in samples[[name, f"ci_low{suffix}", f"ci_high{suffix}"]].to_numpy(float)
        ]
    return counts


def write_report(
    folder: ResultsFolder,
    run: Run,
    samples: pd.DataFrame,
    sections: list[Section],
    errors: pd.DataFrame,
    unplaced: int = 0,
) -> None:
    pages = Environment(
        loader=PackageLoader("napari_gametes.report", "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    pages.filters["text"] = _text
    identity, settings = run.identity(), run.pipeline.settings
    idle = ("training",) if run.command == "track" else ("training", "tracking")
    page = pages.get_template("page.html").render(
        run=identity,
        files=len(run.sources),
        samples=_counts(samples),
        sections=sections,
        errors=errors,
        unplaced=unplaced,
        max_rows=MAX_ROWS,
        settings={name: value for name, value in identity["settings"].items() if settings.group_of(name) not in idle},
        libraries={name: version(name) for name in ("numpy", "scipy", "onnxruntime")},
    )
    write_text(folder.path / "report.html", page)
