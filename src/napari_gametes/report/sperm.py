"""A sperm sample's part of the report."""

import numpy as np
import pandas as pd

from napari_gametes.core.cells import SCORED
from napari_gametes.io.discovery import Source
from napari_gametes.report.page import Figure, Histogram, Section, picture_of
from napari_gametes.results.folder import ResultsFolder
from napari_gametes.results.pipeline import SpermPipeline
from napari_gametes.results.record import FileCorrections, Record
from napari_gametes.sperm.heads import Heads
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.drawing import Overlay
from napari_gametes.vision.palette import EXCLUDED, class_colours

_GALLERY, _OVERLAYS = 12, 2
_KEPT = ("file", "frame", "label", "status", "class", "deviation")
_CHARTED = ("deviation", "area_um2", "length_um", "area_px", "length_px")


class SpermSection:
    """Keeps what the report needs as a sample's rows go by."""

    def __init__(self, sample: str, threshold: float) -> None:
        self._sample, self._threshold = sample, threshold
        self._values: list[Array] = []
        self._first: list[dict[str, Array]] = []
        self._deviant = self._excluded = pd.DataFrame(columns=_KEPT)

    def add(self, pictures: list[dict[str, Array]]) -> None:
        self._first += [columns for columns in pictures if len(columns["label"])][: _OVERLAYS - len(self._first)]
        rows = pd.DataFrame(
            {name: np.concatenate([columns[name] for columns in pictures]) for name in {*_KEPT, *_CHARTED}}
        )
        scored = rows.status == SCORED
        self._values.append(rows.loc[scored, list(_CHARTED)].to_numpy(np.float32))
        deviant = pd.concat([self._deviant, rows.loc[rows.deviation.notna(), list(_KEPT)]])
        self._deviant = deviant.sort_values("deviation", ascending=False, kind="stable").head(_GALLERY)
        self._excluded = (
            pd.concat([self._excluded, rows.loc[~scored, list(_KEPT)]]).groupby("status").head(_GALLERY // 3)
        )

    def finished(
        self, folder: ResultsFolder, pipeline: SpermPipeline, files: list[tuple[Source, FileCorrections]], note: str
    ) -> Section:
        jobs = {job[0].name: job for job in files}

        def heads_of(file: str, frame: int) -> Heads:
            heads: Heads = Record.read(folder.record(file), Heads).standing(jobs[file][1])[frame]
            return heads

        def gallery(rows: pd.DataFrame) -> list[Figure]:
            figures = []
            for file, frame, label, status, name, deviation in rows[list(_KEPT)].itertuples(index=False):
                heads, verdict = heads_of(file, frame), f"{deviation:.1f} {name}" if status == SCORED else status
                figures.append(
                    Figure.of(heads.views[heads.labels == label][0], f"{verdict} · {file.rpartition('/')[2]} #{label}")
                )
            return figures

        deviation, *sizes = np.concatenate(self._values).T.astype(float)
        unit, (area, length) = ("µm", sizes[:2]) if np.isfinite(sizes[0]).all() else ("px", sizes[2:])
        section = Section(
            self._sample,
            note,
            galleries={
                "Most deviant heads": gallery(self._deviant),
                "Excluded": gallery(self._excluded.sort_values("status", kind="stable")),
            },
        )
        section.histograms = [
            *Histogram.of(f"Deviation, and the threshold {self._threshold:g}", deviation, self._threshold),
            *Histogram.of(f"Head area ({unit}²)", area),
            *Histogram.of(f"Head length ({unit})", length),
        ]
        colours = class_colours(name for columns in self._first for name in columns["class"])
        for columns in self._first:
            file, frame = columns["file"][0], int(columns["frame"][0])
            if (picture := picture_of(jobs[file][0], frame, pipeline.settings)) is not None:
                overlay = Overlay(picture, 640)
                for outline, status, name in zip(
                    heads_of(file, frame).outlines, columns["status"], columns["class"], strict=True
                ):
                    key, colour = (name or "no verdict", colours[name]) if status == SCORED else ("excluded", EXCLUDED)
                    section.legend[key] = colour
                    overlay.line(outline, colour)
                section.overlays.append(Figure.of(overlay.pixels, file))
        return section
