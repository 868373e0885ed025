"""The motility pages of the report."""

from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

import numpy as np
import pandas as pd

from napari_gametes.core.columns import Row
from napari_gametes.sperm.settings import ENOUGH_HEADS, SpermSettings
from napari_gametes.sperm.stills.report import describe_finder
from napari_gametes.sperm.tracking.columns import CONCENTRATION, KINEMATICS, MOTILITY_PERCENTAGES, title_of
from napari_gametes.sperm.tracking.drawing import draw_tracks, make_legend
from napari_gametes.sperm.tracking.grades import GRADE_COLOURS, describe_cut_offs, grade_motility
from napari_gametes.sperm.tracking.kinematics import SMOOTHING_S
from napari_gametes.sperm.tracking.result import VideoResult
from napari_gametes.sperm.tracking.sources import read_video_frame
from napari_gametes.sperm.tracking.summary import QUANTITIES
from napari_gametes.sperm.tracking.timed import WINDOW_S
from napari_gametes.study.groups.cell_values import CellValues
from napari_gametes.study.groups.comparison import Quantity
from napari_gametes.study.report.formatting import format_mean_and_sd, format_table_value
from napari_gametes.study.report.images import FIELD_SIDE, Figure, ReportImages
from napari_gametes.study.report.page import MAX_ILLUSTRATED, MAX_PAGES, Section
from napari_gametes.study.report.sample_pages import SamplePageData, percentage_table, start_sample_page
from napari_gametes.study.report.svg import PAGE_WIDTH, Chart, charts_as_svg

_MAX_FIELDS = 12  # that are listed on a page
_MAX_NUMBERED = 80  # cells in view; more numbers would hide them
_PLOT_SIZE = (PAGE_WIDTH, 220)
_VCL_HEADROOM = 1.05  # keeps the fastest cell within the plot
_COUNTS = {
    "videos": "Videos",
    "frame_rate_hz": "Frames a second",
    "tracks": "Tracks",
    "cells_in_view": "Cells in view",
    "reviewed": "Corrected by the user",
    "drift_um_s": "Drift removed (µm/s)",
    "dilution": "Dilution",
    CONCENTRATION.name: f"Concentration ({CONCENTRATION.unit})",
}
LIMIT_TITLES = {
    quantity.name: quantity.title for quantity in (*map(Quantity.from_percentage, MOTILITY_PERCENTAGES), *QUANTITIES)
} | _COUNTS


def describe_method(settings: SpermSettings) -> dict[str, str]:
    """Describe the method, in the respects in which CASA systems differ."""
    smoothing = f"{settings.smoothing_frames} frames" if settings.smoothing_frames else f"{SMOOTHING_S:g} s"
    method = {
        "Finder": describe_finder(settings),
        "Cut-offs": describe_cut_offs(settings),
        "Kinematics": (
            f"windows of {WINDOW_S:g} s, smoothed over {smoothing}; ALH is the swing's full width; "
            "speeds are checked in simulation only"
        ),
    }
    if settings.chamber_depth:
        method["Chamber"] = f"{settings.chamber_depth:g} µm deep, factor {settings.chamber_factor:g}"
    return method


def draw_sample_images(result: VideoResult) -> ReportImages:
    """Draw the tracks of a video's first second."""
    frame = result.first_second
    pixels = read_video_frame(result.video, result.source, result.settings, frame)
    caption = "The video is gone." if pixels is None else ""
    backdrop = np.zeros(result.video.shape, np.uint8) if pixels is None else pixels
    overlay = draw_tracks(backdrop, result, frame, FIELD_SIDE, result.cells_in_view <= _MAX_NUMBERED)
    figure = Figure.from_pixels(overlay.pixels, caption, f"{result.source.name}, frame {frame}")
    return ReportImages(fields=[figure], legend=make_legend(result))


def motility_pages(samples: Sequence[SamplePageData], settings: SpermSettings) -> Iterator[Section]:
    """Yield each sample's page."""
    fastest = max((sample.cells.known("vcl_um_s").max(initial=0) for sample in samples[:MAX_ILLUSTRATED]), default=0)
    for number, sample in enumerate(samples[:MAX_PAGES]):
        caution = f"Under {ENOUGH_HEADS} cells were in view." if sample.row["under_200"] else ""
        section = start_sample_page(sample, LIMIT_TITLES, caution)
        section.tables = [
            _count_table(sample.row),
            percentage_table(MOTILITY_PERCENTAGES, sample),
            _mean_table(sample.row),
            *([_field_table(sample.fields)] if len(sample.fields) > 1 else []),
        ]
        has_speeds = len(sample.cells.values) and np.isfinite(sample.cells.values[:, 0]).all()
        if number < MAX_ILLUSTRATED and has_speeds:
            section.charts = _plot_vcl_against_lin(sample.cells, settings, fastest)
            section.chart_note = "The swimming cells in view at a time, coloured by grade."
            if settings.uses_cut_offs:
                section.chart_note += " The lines are the cut-offs for progressive."
        yield section


def _plot_vcl_against_lin(cells: CellValues, settings: SpermSettings, fastest: float) -> str:
    """Plot a sample's cells with any cut-offs, on an axis that reaches the `fastest` VCL of the study."""
    top = _VCL_HEADROOM * max(fastest, settings.progressive_vcl)
    chart = Chart(_PLOT_SIZE, "LIN", (0, 1), "VCL (µm/s)", (0, top))
    if settings.uses_cut_offs:
        lin, vcl = settings.progressive_lin, settings.progressive_vcl
        chart.line([(lin, top), (lin, vcl), (1, vcl)], "black")
    rows = dict(zip(cells.names, cells.values.T, strict=True))
    grades = grade_motility(rows, np.ones(len(cells.values)), settings)["grade"]
    chart.dots(zip(rows["lin"], rows["vcl_um_s"], [GRADE_COLOURS[grade] for grade in grades], strict=True))
    return charts_as_svg([chart])


def _count_table(row: Row) -> pd.DataFrame:
    lines = [
        (title, format_table_value(round(row[name], 1))) for name, title in _COUNTS.items() if not pd.isna(row[name])
    ]
    if not pd.isna(row[CONCENTRATION.name]):
        lines.append(("Its 95% interval", f"{row['ci_low_concentration']:.1f} to {row['ci_high_concentration']:.1f}"))
    return pd.DataFrame(lines, columns=["Count", ""])


def _field_table(fields: Sequence[Row]) -> pd.DataFrame:
    titles = {"cells_in_view": "cells", "percent_motile": "% motile", "percent_progressive": "% progressive"}
    lines = [
        (PurePosixPath(field["file"]).name, *(format_table_value(np.round(field[name], 0)) for name in titles))
        for field in fields[:_MAX_FIELDS]
    ]
    return pd.DataFrame(lines, columns=["Field", *titles.values()])


def _mean_table(row: Row) -> pd.DataFrame:
    lines = [
        (title_of(column), format_mean_and_sd(row[f"{column.name}_mean"], row[f"{column.name}_sd"]))
        for column in KINEMATICS
        if not pd.isna(row[f"{column.name}_mean"])
    ]
    return pd.DataFrame(lines, columns=["Motile cells", "mean ± SD"])
