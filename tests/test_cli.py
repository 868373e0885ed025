import json
import subprocess
import sys

import pytest
import tifffile
from helpers import read, tables

from napari_gametes.learning.weights import current_weights_name


def test_the_core_loads_neither_napari_nor_qt_and_help_loads_no_scientific_library(tmp_path):
    script = f"""
import sys
import napari_gametes.cli.main
assert not {{"numpy", "pandas", "cv2"}} & set(sys.modules)
import napari_gametes as core
from napari_gametes.cli.demo import run_demo
from napari_gametes.samples import boar_fields
[getattr(core, name) for name in core.__all__]
core.to_layers(core.analyze_sperm(boar_fields()[0]))
run_demo(__import__("pathlib").Path({str(tmp_path)!r}))
assert not {{"napari", "qtpy", "PyQt6", "PySide6", "vispy", "torch"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert read(tmp_path / "sperm", "samples").scored[0] > 200
    assert 50 < read(tmp_path / "motility", "samples").percent_motile[0] < 90
    assert read(tmp_path / "oocyte", "oocytes").polar_body.all()
    assert read(tmp_path / "enucleation", "events").event.iloc[-1] == "disappeared"


def test_the_default_settings_file_plus_a_model_equals_the_model_alone(gametes, study, crops, tmp_path):
    (tmp_path / "s.toml").write_text(gametes("settings", "sperm")[1])
    status, output = gametes("sperm", "train", crops / "train", "--out", model := tmp_path / "model.npz")
    assert status == 0 and "false rejection" in output and "false acceptance" in output
    assert gametes("sperm", "analyze", study, "--out", tmp_path / "a", "--model", model)[0] == 0
    assert (
        gametes(
            "sperm", "analyze", study, "--out", tmp_path / "b", "--model", model, "--settings", tmp_path / "s.toml"
        )[0]
        == 0
    )
    assert tables(tmp_path / "a") == tables(tmp_path / "b")
    assert read(tmp_path / "a", "samples").threshold[0] != 4.25
    run = json.loads((tmp_path / "a/run.json").read_text())
    assert (run["format"], run["model"]["name"], len(run["model"]["hash"])) == (2, "model", 64)
    jobs = [f"sperm-{job}" for job in ("detector", "outline", "judge", "cover", "tail", "parts", "defects")]
    assert run["weights"] == {job: current_weights_name(job) for job in jobs}
    assert "balanced accuracy" in gametes("sperm", "evaluate", crops / "test", "--model", model)[1]


def test_sperm_results_follow_the_interface(gametes, study, tmp_path):
    status, output = gametes("sperm", "analyze", study, "--out", out := tmp_path / "out", "--pixel-size", 0.2)
    assert status == 0 and "boar A: 3 files" in output
    heads = read(out, "heads")
    assert {
        "sample",
        "file",
        "frame",
        "label",
        "y",
        "x",
        "status",
        "class",
        "deviation",
        "area_um2",
        "length_um",
        "width_um",
    } <= set(heads)
    assert read(out, "samples")[["percent_normal", "ci_low", "ci_high"]].isna().all(axis=None)
    assert read(out, "errors").empty and len(list((out / "references").iterdir())) == 2
    rows = heads[(heads.file == "boar A/field 1.png") & (heads.status == "scored")]
    assert (
        tifffile.imread(out / "masks/boar A/field 1.png.tif")[rows.y.round().astype(int), rows.x.round().astype(int)]
        == rows.label
    ).all()
    assert rows.length_um.mean() == pytest.approx(8.8, rel=0.05)


def test_oocyte_results_follow_the_interface(gametes, dish, tmp_path):
    assert (
        gametes(
            "oocyte",
            "analyze",
            dish,
            "--out",
            out := tmp_path / "out",
            "--search",
            "curvature",
            "--cosine-threshold",
            0.75,
        )[0]
        == 0
    )
    lines = [line.split(",") for line in (out / "oocytes.csv").read_text("utf-8-sig").splitlines()]
    assert lines[0][:12] == [
        "sample",
        "file",
        "frame",
        "label",
        "y",
        "x",
        "status",
        "polar_body",
        "polar_body_y",
        "polar_body_x",
        "score",
        "clock",
    ]
    assert [line[7] for line in lines[1:]] == ["true", "true", "true", "false"] and lines[4][8] == lines[4][11] == ""
    assert {"file", "frame", "label", "y", "x", "top", "left", "bottom", "right", "score", "clock"} <= set(
        read(out, "polar_bodies")
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["nowhere"], "no file or folder"),
        (["--model", "nothing"], "no model file"),
        (["--pixel-size", "0"], "pixel_size"),
        (["--sample-by", "("], "regular expression"),
        (["--jobs", "0"], "at least 1"),
        (["--treshold", "3"], "threshold"),
    ],
)
def test_an_invalid_call_exits_with_2_and_writes_nothing(gametes, study, tmp_path, words, message):
    status, output = gametes("sperm", "analyze", study, *words, "--out", tmp_path / "out")
    assert status == 2 and message in output and not (tmp_path / "out").exists()
