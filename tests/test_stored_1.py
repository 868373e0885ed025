"""Files that release 0.1.0 wrote. Every later release must open them completely; see stored/README.md."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from helpers import assert_same_values, cells_of, contents, open_review, read, review_of

from napari_gametes import GametesError, OocyteSettings, SpermSettings, __version__, analyze_files, track_file
from napari_gametes.core import settings
from napari_gametes.io.archive import read_archive
from napari_gametes.learning import model_file
from napari_gametes.oocyte.classify import library
from napari_gametes.oocyte.classify.library import Library
from napari_gametes.study.corrections import journal
from napari_gametes.study.results import run_file
from napari_gametes.study.stills import record
from napari_gametes.study.stills.labelling import set_label

RESULTS = {
    "sperm-results": "heads",
    "oocyte-results": "oocytes",
    "laboratory/sperm-results": "heads",
    "laboratory/oocyte-results": "oocytes",
}


# Release 0.1.0 built this sample's reference from rejected heads too, and left the user's classes out of percentages.
CHANGED_COLUMNS = {"laboratory/sperm-results": ["deviation", "percent_normal", "ci_low", "ci_high"]}


@pytest.mark.parametrize(("results", "table"), RESULTS.items())
def test_results_open_with_their_model_and_corrections_and_stay_untouched(stored, results, table):
    before, then = contents(stored), read(stored / results, table)
    assert then.filter(like="reviewed_").notna().any(axis=None)
    assert_same_values(cells_of(open_review(stored / results)), then, CHANGED_COLUMNS.get(results, ()))
    assert contents(stored) == before


@pytest.mark.parametrize("results", RESULTS)
def test_saving_old_results_keeps_their_values_and_their_release(stored, results):
    path = stored / results
    then = {table.stem: read(path, table.stem) for table in path.glob("*.csv")}
    run_then = json.loads((path / "run.json").read_text())
    for _ in range(2):
        open_review(path).save(path)
    for name, table in then.items():
        assert_same_values(read(path, name), table, CHANGED_COLUMNS.get(results, ()))

    run = json.loads((path / "run.json").read_text())
    assert run["version"] == "0.1.0" != __version__ and run["model"] == run_then["model"]
    assert run["weights"] and all(name == f"{job}-1" for job, name in run["weights"].items())
    headers = [read_archive(file)[0] for file in (path / "cells").iterdir()]
    assert {(header["release"], str(header["weights"])) for header in headers} == {("0.1.0", str(run["weights"]))}
    assert "napari-gametes 0.1.0" in (path / "report.html").read_text("utf-8")


def test_old_results_differ_only_by_their_rejected_heads_and_the_users_classes(stored):
    path = stored / "laboratory/sperm-results"
    review = open_review(path)
    (summary,) = review.summaries()
    assert [summary[f"percent_{name}"] for name in ("normal", "non-normal", "coiled")] == pytest.approx([100 / 3] * 3)
    then = read(path, "heads").dropna(subset="deviation")
    for cell_id in cells_of(review).query("reviewed_class in ('rejected', 'debris')").id:
        set_label(review, cell_id, "")
    np.testing.assert_allclose(cells_of(review).deviation[then.index], then.deviation, atol=2e-3)


def test_a_batch_replaces_old_results_only_with_overwrite_and_keeps_corrections_and_the_users_files(stored):
    out, images = stored / "laboratory/sperm-results", sorted((stored / "laboratory/images/boar").iterdir())[:2]
    then, chosen = read(out, "heads"), SpermSettings(pixel_size=0.2, threshold=3.9)
    (out / "references/paper.pdf").write_text("mine")
    with pytest.raises(GametesError, match=r"another release \(0.1.0\)"):
        analyze_files(images, out, chosen)
    assert analyze_files(images, out, chosen, overwrite=True).unplaced == 0
    now = read(out, "heads")
    assert (
        sorted(now.reviewed_class.dropna()) == sorted(then.reviewed_class.dropna())
        and len(then.reviewed_class.dropna()) == 5
    )
    assert ((now.y - 11.5).abs() + (now.x - 314.5).abs()).min() < 0.5, "the head that the user drew"
    assert json.loads((out / "run.json").read_text())["version"] == __version__
    assert (out / "references/paper.pdf").read_text() == "mine"


def test_tracked_results_open_and_can_be_tracked_again(stored):
    out = stored / "laboratory/track-results"
    tracks = open_review(out).results.tracks
    assert [event["event"] for event in tracks.events] == ["appeared", "hidden"] and len(tracks.outlines) == 52
    assert tracks.table("clock").clock.tolist() == pytest.approx(read(out, "oocytes").clock.tolist(), nan_ok=True)
    assert track_file(stored / "laboratory/images/enucleation.mp4", out, overwrite=True).samples.frames[0] == 52


def test_corrections_in_the_users_data_folder_come_back(stored, user_folders):
    shutil.copytree(stored / "laboratory/user-data", user_folders, dirs_exist_ok=True)
    images = stored / "laboratory/images"
    then = read(stored / "laboratory/answers", "field-2-reviewed").dropna(subset="reviewed_class")
    now = cells_of(review_of(images / "boar/field-2.jpg")).dropna(subset="reviewed_class")
    assert now.reviewed_class.tolist() == then.reviewed_class.tolist() == ["non-normal", "rejected"]
    np.testing.assert_allclose(now[["y", "x"]], then[["y", "x"]], atol=2)
    oocytes = cells_of(review_of(images / "dish", OocyteSettings()))
    assert oocytes.reviewed_polar_body.tolist() == [True, False, None, True] and oocytes.status[2] == "rejected"


def test_libraries_and_settings_open(stored):
    assert [(patch.positive, patch.labelled_by) for patch in Library(stored / "library").patches()] == [
        (True, "person")
    ]
    assert SpermSettings.load(stored / "sperm.toml").threshold == 3.5
    assert OocyteSettings.load(stored / "oocyte.toml").search == "ring"
    assert SpermSettings.load(stored / "laboratory/sperm.toml") == SpermSettings(
        segmentation="paper", fit="paper", polarity="dark", head_length=44, pixel_size=0.2, method="deviation"
    )
    assert OocyteSettings.load(stored / "laboratory/oocyte.toml") == OocyteSettings(
        segmentation="paper", search="curvature", use_network=False, pca_dimension=20
    )


@pytest.mark.parametrize(
    ("module", "name"),
    [
        (settings, "SETTINGS_FORMAT"),
        (run_file, "RUN_FORMAT"),
        (record, "RECORD_FORMAT"),
        (journal, "JOURNAL_FORMAT"),
        (model_file, "MODEL_FORMAT"),
        (library, "LIBRARY_FORMAT"),
    ],
)
def test_a_new_migration_of_any_format_is_applied_to_old_files(stored, monkeypatch, module, name):
    migrated = []

    def step(contents):
        migrated.append(contents)
        return contents

    present = getattr(module, name)
    monkeypatch.setattr(module, name, replace(present, migrations=(*present.migrations, step)))
    results = stored / "laboratory/oocyte-results"
    assert_same_values(cells_of(open_review(results)), read(results, "oocytes"))
    assert SpermSettings.load(stored / "sperm.toml").threshold == 3.5
    assert len(Library(stored / "laboratory/library").patches()) == 25
    assert migrated


@pytest.mark.parametrize("file", ["run.json", "corrections.jsonl"])
def test_a_newer_format_is_refused_with_a_message(stored, file):
    path = stored / "oocyte-results" / file
    path.write_text(path.read_text().replace('"format": 1', '"format": 99'))
    with pytest.raises(GametesError, match=r"format 99.*Update"):
        open_review(path.parent)
