"""The architecture's guarantees: one way to score a sample, one place to add a measure, and extensible records."""

import runpy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from helpers import cells_of, read, review_of
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from napari_gametes import OocyteSettings, SpermSettings, analyze_files, analyze_sample, to_layers
from napari_gametes.core.cells import Cells, per_cell
from napari_gametes.core.measures import LENGTH
from napari_gametes.core.parts import Part
from napari_gametes.io.archive import read_archive, write_archive
from napari_gametes.oocyte.stills.analysis import OocyteAnalysis
from napari_gametes.sperm.measure import MEASURES
from napari_gametes.vision.geometry import star_polygon


@pytest.mark.parametrize("model", [None, "deviation_model", "learned_model"])
def test_python_a_batch_and_a_review_give_the_same_sample(model, study, tmp_path, request):
    model, folder = model and request.getfixturevalue(model), study / "boar A"
    in_python = analyze_sample([np.asarray(Image.open(path)) for path in sorted(folder.iterdir())], model=model)
    in_batch = analyze_files(folder, tmp_path / "out", SpermSettings(), model=model)
    in_review = review_of(folder, model=model)
    assert in_python.summary["scored"] >= 20
    for summaries in ([in_python.summary | {"sample": "boar A"}], in_review.summaries()):
        pd.testing.assert_frame_equal(pd.DataFrame(summaries), in_batch.samples)
    columns = ["status", "class", "deviation", "confidence", "area_px"]
    assert in_python.table[columns].equals(cells_of(in_review)[columns])


def test_a_new_measure_reaches_the_tables_summaries_layers_report_and_manual(study, tmp_path, monkeypatch):
    monkeypatch.setattr(MEASURES, "_measures", list(MEASURES))

    @MEASURES.add(LENGTH, charted=True)
    def half_girth(heads):
        """Half of the way round."""
        return heads.perimeters / 2

    analyze_files(study, out := tmp_path / "out", SpermSettings(pixel_size=0.2), jobs=1)
    heads, samples = read(out, "heads"), read(out, "samples")
    np.testing.assert_allclose(heads.half_girth_um, heads.perimeter_px * 0.1, atol=1e-3)
    np.testing.assert_allclose(samples.half_girth_um_sd, samples.perimeter_um_sd / 2, atol=1e-3)
    report = (out / "report.html").read_text("utf-8")
    assert "<td>Half girth</td>" in report and "Half girth (µm)" in report
    _, options, _ = to_layers(analyze_sample([np.asarray(Image.open(study / "boar A/field 0.png"))]))[-1]
    assert options["features"].half_girth_px.notna().sum() > 10
    pages = runpy.run_path(str(Path(__file__).parents[2] / "scripts/reference_pages.py"))["PAGES"]
    assert "`half_girth_um`, `half_girth_px` | µm, px | Half of the way round" in pages["columns.md"]()


def test_an_analysis_sees_channels_planes_and_calibration(tmp_path, oocyte, monkeypatch):
    stack = np.zeros((2, 3, 2, *oocyte.image.shape), np.uint8)
    stack[:, :, 1] = oocyte.image
    metadata = {"axes": "TZCYX", "unit": "um", "spacing": 2.0, "finterval": 0.5}
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, resolution=(2, 2), metadata=metadata)
    seen, extract = [], OocyteAnalysis.extract

    def spy(self, picture, masks):
        seen.append(
            (len(picture.planes), picture.planes[0].shape[2], picture.pixel_size, picture.plane_spacing, picture.time_s)
        )
        return extract(self, picture, masks)

    monkeypatch.setattr(OocyteAnalysis, "extract", spy)
    analyze_files(tmp_path / "a.tif", tmp_path / "out", OocyteSettings(channel=1))
    assert seen == [(3, 2, 0.5, 2.0, 0.0), (3, 2, 0.5, 2.0, 0.5)]
    assert read(tmp_path / "out", "oocytes").polar_body.all()


@dataclass(frozen=True, eq=False)
class LaterCells(Cells):
    brightness: np.ndarray = per_cell(3)
    stage: np.ndarray = per_cell(dtype=object, unknown="")


words = st.text(st.characters(categories=["L", "N", "Zs"]), min_size=1, max_size=30)


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(st.lists(st.tuples(words, st.lists(st.tuples(words, st.integers(1, 9)), max_size=3)), max_size=4))
def test_any_status_and_parts_round_trip_and_open_with_a_new_field(tmp_path_factory, described):
    parts = [[Part(name, np.full((count, 2), count, np.float32), 0.5) for name, count in own] for _, own in described]
    cells = Cells.from_outlines(np.tile(star_polygon(np.zeros(2), np.ones(8)), (len(described), 1, 1)), parts)
    cells.status[:] = [status for status, _ in described]
    write_archive(path := tmp_path_factory.mktemp("cells") / "a.npz", {}, cells.to_arrays())

    opened = LaterCells.from_arrays(read_archive(path)[1])
    as_opened = [
        (status, [(part.name, int(part.points.mean())) for part in own])
        for status, own in zip(opened.status, opened.parts, strict=True)
    ]
    assert as_opened == described
    assert opened.brightness.shape == (len(described), 3) and np.isnan(opened.brightness).all()
    assert opened.stage.tolist() == [""] * len(described)
