"""What the report shows of motility."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from napari_gametes.core.columns import Row
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.sperm.stills.report import describe_finder
from napari_gametes.sperm.tracking.columns import CONCENTRATION, KINEMATICS, MOTILITY_PERCENTAGES, title_of
from napari_gametes.sperm.tracking.drawing import draw_tracks, make_legend, plot_vcl_against_lin
from napari_gametes.sperm.tracking.kinematics import SMOOTHING_S, describe_cut_offs
from napari_gametes.sperm.tracking.result import VideoResult
from napari_gametes.sperm.tracking.sources import frame_of
from napari_gametes.sperm.tracking.summary import QUANTITIES
from napari_gametes.sperm.tracking.timed import WINDOW_S
from napari_gametes.study.groups.comparison import Quantity
from napari_gametes.study.report.formatting import format_mean_and_sd, format_table_value
from napari_gametes.study.report.images import Figure, ReportImages
from napari_gametes.study.report.page import MAX_ILLUSTRATED, MAX_PAGES, Section
from napari_gametes.study.report.sample_pages import SamplePageData, percentage_table, start_sample_page

_VIDEOS_SHOWN = 2
_PICTURE_SIDE = 900  # pixels
_MAX_NUMBERED = 80  # cells in view; more numbers would hide them
_COUNTS = {
    "videos": "Videos",
    "frame_rate_hz": "Frames a second",
    "tracks": "Tracks",
    "cells_in_view": "Cells in view",
    "reviewed": "Corrected by a person",
    "drift_um_s": "Drift removed (µm/s)",
    "dilution": "Dilution",
    CONCENTRATION.name: f"Concentration ({CONCENTRATION.unit})",
}


def method_of(settings: SpermSettings) -> dict[str, str]:
    """Say how the figures were had, in the points in which systems differ."""
    method = {
        "Finder": describe_finder(settings),
        "Cut-offs": describe_cut_offs(settings),
        "Kinematics": (
            f"windows of {WINDOW_S:g} s, smoothed over {SMOOTHING_S:g} s; ALH is the swing's full width; "
            "speeds are checked in simulation only"
        ),
    }
    if settings.chamber_depth:
        method["Chamber"] = f"{settings.chamber_depth:g} µm deep, factor {settings.chamber_factor:g}"
    return method


def pictures_of(results: Sequence[VideoResult]) -> ReportImages:
    """Draw the first second of a sample's first videos."""
    pictures = ReportImages()
    for result in results[:_VIDEOS_SHOWN]:
        frame = result.first_second
        pixels = frame_of(result.video, result.source, result.settings, frame)
        caption = "The video is gone." if pixels is None else ""
        backdrop = np.zeros(result.video.shape, np.uint8) if pixels is None else pixels
        overlay = draw_tracks(backdrop, result, frame, _PICTURE_SIDE, result.cells_in_view <= _MAX_NUMBERED)
        pictures.fields.append(Figure.from_pixels(overlay.pixels, caption, f"{result.source.name}, frame {frame}"))
        pictures.legend |= make_legend(result)
    return pictures


def motility_pages(samples: Sequence[SamplePageData], settings: SpermSettings) -> Iterator[Section]:
    """Make each sample's page as it is asked for."""
    fastest = max((sample.cells.known("vcl_um_s").max(initial=0) for sample in samples[:MAX_ILLUSTRATED]), default=0)
    titles = dict(_COUNTS)
    for quantity in (*map(Quantity.from_percentage, MOTILITY_PERCENTAGES), *QUANTITIES):
        titles |= dict.fromkeys((quantity.name, quantity.column), quantity.title)
    for number, sample in enumerate(samples[:MAX_PAGES]):
        section = start_sample_page(sample, titles)
        section.tables = [_counts(sample.row), percentage_table(MOTILITY_PERCENTAGES, sample), _means(sample.row)]
        if number < MAX_ILLUSTRATED and len(sample.cells.values):
            section.charts = plot_vcl_against_lin(sample.cells, settings, fastest)
            section.chart_note = "The motile cells in view at a time. The lines are the cut-offs for progressive."
        yield section


def _counts(row: Row) -> pd.DataFrame:
    lines = [
        (title, format_table_value(round(row[name], 1))) for name, title in _COUNTS.items() if not pd.isna(row[name])
    ]
    return pd.DataFrame(lines, columns=["Count", ""])


def _means(row: Row) -> pd.DataFrame:
    lines = [
        (title_of(column), format_mean_and_sd(row[f"{column.name}_mean"], row[f"{column.name}_sd"]))
        for column in KINEMATICS
        if not pd.isna(row[f"{column.name}_mean"])
    ]
    return pd.DataFrame(lines, columns=["Motile cells", "mean ± SD"])
