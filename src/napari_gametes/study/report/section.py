"""One sample's part of the report, gathered as its rows go by."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from napari_gametes.core.cells import SCORED
from napari_gametes.core.columns import Row, Rows, joined_rows
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.study.report.charts import Histogram, histograms_as_svg
from napari_gametes.study.report.page import Figure, Section, picture_if_there
from napari_gametes.study.sample import Sample
from napari_gametes.study.stored_file import StoredFile
from napari_gametes.study.summary import best_column
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.drawing import Overlay

_OVERLAYS = 2
_OVERLAY_SIDE = 640  # pixels; half a printed page's width


class SectionBuilder:
    """Keeps the few cells and the few columns that the report shows of a sample.

    Parameters
    ----------
    sample : Sample
        How it is scored.
    files : sequence of StoredFile
        Its files, from which the cells that are shown are read again.
    """

    def __init__(self, sample: Sample, files: Sequence[StoredFile]) -> None:
        self._sample = sample
        self._style = sample.analysis.report
        self._files = {file.source.name: file for file in files}
        self._charted = [measure for measure in sample.analysis.measures if measure.is_charted]
        self._chart_values: list[Rows] = []
        self._first_frames: list[tuple[str, int]] = []
        self._chosen: dict[str, pd.DataFrame] = {}

    def add(self, rows: Rows) -> None:
        """Take in the next rows of the table of cells."""
        scored = rows["status"] == SCORED
        names = [self._style.score_column]
        for measure in self._charted:
            names += [measure.in_pixels.name, measure.in_micrometres.name]
        self._chart_values.append({name: rows[name][scored].astype(np.float32) for name in names})

        frames = dict.fromkeys(zip(rows["file"].tolist(), rows["frame"].tolist(), strict=True))
        self._first_frames = [*self._first_frames, *frames][:_OVERLAYS]

        table = self._sample.analysis.cell_table.data_frame(rows)
        for gallery in self._style.galleries:
            candidates = pd.concat([self._chosen.get(gallery.title), table], ignore_index=True)
            self._chosen[gallery.title] = gallery.choose(candidates)

    def finish(self, summary: Row) -> Section:
        """Draw the section, given the sample's row of samples.csv."""
        section = Section(self._sample.name, f"{self._style.caution} {summary['note']}".strip())
        section.table = self._measures_table(summary)
        section.charts = histograms_as_svg(self._histograms(summary))
        for file, frame in self._first_frames:
            picture = self._picture(file, frame)
            if picture is not None:
                overlay = Overlay(picture, _OVERLAY_SIDE)
                section.legend |= self._style.draw(overlay, self._frame(file, frame))
                section.overlays.append(Figure.from_pixels(overlay.pixels, file))
        for title, cells in self._chosen.items():
            portraits = map(self._portrait, cells.to_dict("records"))
            section.galleries[title] = [portrait for portrait in portraits if portrait]
        return section

    def _measures_table(self, summary: Row) -> pd.DataFrame:
        lines = []
        for measure in self._sample.analysis.measures:
            column = best_column(measure, summary)
            lines.append((measure.title, summary[f"{column.name}_mean"], summary[f"{column.name}_sd"], column.unit))
        return pd.DataFrame(lines, columns=["measure", "mean", "SD", "unit"]).dropna(subset="mean")

    def _histograms(self, summary: Row) -> list[Histogram]:
        values = joined_rows(self._chart_values)
        cut_off = self._style.cut_off(self._sample.analysis)
        histograms = [
            Histogram(f"{self._style.score_title}; line at {cut_off:g}", values[self._style.score_column], cut_off)
        ]
        for measure in self._charted:
            column = best_column(measure, summary)
            label = f"{measure.title} ({column.unit})" if column.unit else measure.title
            histograms.append(Histogram(label, values[column.name]))
        return histograms

    def _portrait(self, cell: Row) -> Figure | None:
        frame = self._frame(cell["file"], cell["frame"])
        row = frame.cells.labels.tolist().index(cell["label"])
        pixels = self._style.portrait(frame, row, partial(self._picture, cell["file"], cell["frame"]))
        if pixels is None:
            return None
        where = f"{cell['file'].rpartition('/')[2]} #{cell['label']}"
        return Figure.from_pixels(pixels, " · ".join(filter(None, [self._style.caption(cell), where])))

    def _frame(self, file: str, frame: int) -> ScoredFrame[Any]:
        return self._sample.score_frame(self._files[file].load(), frame)

    def _picture(self, file: str, frame: int) -> Array | None:
        return picture_if_there(self._files[file].source, frame, self._sample.analysis.settings)
