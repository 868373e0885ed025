"""An oocyte sample's part of the report."""

import numpy as np
import pandas as pd

from napari_gametes.core.cells import SCORED
from napari_gametes.core.corrections import NO_POLAR_BODY, REJECTED
from napari_gametes.io.discovery import Source
from napari_gametes.oocyte.oocytes import Oocytes
from napari_gametes.oocyte.tables import bodies_of, radii_of_cells
from napari_gametes.report.page import Figure, Histogram, Section, picture_of
from napari_gametes.results.folder import ResultsFolder
from napari_gametes.results.pipeline import OocytePipeline
from napari_gametes.results.record import FileCorrections, Record
from napari_gametes.vision.drawing import Overlay, corners
from napari_gametes.vision.palette import MEMBRANE, POLAR_BODY

_GALLERY, _OVERLAYS = 12, 2
LEGEND = {"membrane": MEMBRANE, "polar body": POLAR_BODY}


def oocyte_section(
    sample: str,
    table: pd.DataFrame,
    folder: ResultsFolder,
    pipeline: OocytePipeline,
    files: list[tuple[Source, FileCorrections]],
) -> Section:
    jobs, settings = {job[0].name: job for job in files}, pipeline.settings

    def figures(rows: pd.DataFrame, whole: bool = False) -> list[Figure]:
        drawn = []
        for row in rows.to_dict("records"):
            (source, corrections), frame = jobs[row["file"]], row["frame"]
            if (picture := picture_of(source, frame, settings)) is None:
                continue
            cells = Record.read(folder.record(source.name), Oocytes).standing(corrections)[frame]
            reach = 1.7 * radii_of_cells(cells)[cells.labels == row["label"]][0]
            box = np.array([row["y"], row["x"]] * 2) + np.array([-reach, -reach, reach, reach])
            overlay = Overlay(picture, 480) if whole else Overlay(picture, 180, box)
            for outline, bodies in zip(
                cells.outlines, bodies_of(cells, settings.min_score, corrections.get(frame, ())), strict=True
            ):
                overlay.line(outline, MEMBRANE)
                for body in bodies:
                    if body.reviewed != REJECTED:
                        overlay.line(corners(*body.box), POLAR_BODY)
            score = "" if pd.isna(row["score"]) else f"score {row['score']:.2f} · "
            drawn.append(
                Figure.of(overlay.pixels, source.name if whole else f"{score}{source.path.name} #{row['label']}")
            )
        return drawn

    scored = table[table.status == SCORED]
    visible, unit = scored.polar_body.eq(True), "um" if scored.diameter_um.notna().all() else "px"
    shown_unit = unit.replace("u", "µ")
    return Section(
        sample,
        "A polar body that is not visible may lie behind the cell.",
        [
            *Histogram.of(
                f"Polar body score, and the least score {settings.min_score:g}",
                scored.score.to_numpy(float),
                settings.min_score,
            ),
            *Histogram.of(f"Cytoplasm diameter ({shown_unit})", scored[f"diameter_{unit}"].to_numpy(float)),
            *Histogram.of(f"Zona thickness ({shown_unit})", scored[f"zona_thickness_{unit}"].to_numpy(float)),
        ],
        figures(scored.drop_duplicates("file").head(_OVERLAYS), whole=True),
        LEGEND,
        {
            "Polar body visible": figures(scored[visible].head(_GALLERY)),
            NO_POLAR_BODY.capitalize(): figures(scored[~visible].head(_GALLERY)),
        },
    )
