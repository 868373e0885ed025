"""Files that release 0.2.0 wrote. Every later release must open them completely; see stored/README.md."""

import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_values, cells_of, contents, nearest, open_review, read, review_of
from PIL import Image
from skimage.measure import points_in_poly

from napari_gametes import (
    OocyteSettings,
    SpermSettings,
    analyze_oocytes,
    analyze_sample,
    analyze_sperm,
    export_labelled_cells,
    import_protocol,
    load_protocol,
    protocol_names,
    track_file,
    track_sperm_files,
    train_oocyte_classes,
    train_oocyte_model,
    train_sperm_model,
)
from napari_gametes.oocyte.classify.library import Library, default_library_path
from napari_gametes.study.protocols.protocol import Objective

RESULTS = [f"{name}-results" for name in ("sperm", "viability", "taught", "oocyte", "motility", "track")]
# These summaries are now of the cells in the differential count, and a verdict needs `min_cells`.
RECOUNTED = "^(?:percent|ci_low|ci_high)_(?:tail|droplet|defect_free)|^limits"
BOAR_SETTINGS = SpermSettings(
    pixel_size=0.2,
    threshold=3.9,
    classes=("normal", "non-normal", "debris", "reacted"),
    tags=("vacuole", "swollen"),
    limits="percent_normal >= 50; percent_motile >= 40",
    chamber_depth=20,
    grading="cut-offs",
    motile_vcl=12,
    progressive_vcl=30,
    progressive_lin=0.3,
)
BOAR_CELLS = {"normal": 2, "non-normal": 1, "reacted": 1, "debris": 1}


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).parent / "stored" / "2", tmp_path / "stored")


@pytest.fixture
def user_data(stored, user_folders):
    shutil.copytree(stored / "user-data", user_folders, dirs_exist_ok=True)


def images_in(folder):
    return [np.asarray(Image.open(path)) for path in sorted(folder.rglob("*.jpg"))]


@pytest.mark.parametrize("results", RESULTS)
def test_results_open_untouched_and_save_the_same_tables_under_their_own_release(stored, results, tmp_path):
    before = contents(stored)
    review = open_review(stored / results)
    assert contents(stored) == before

    review.save(tmp_path / "copy")
    for table in (stored / results).glob("*.csv"):
        now, then = (read(folder, table.stem) for folder in (tmp_path / "copy", stored / results))
        if table.stem == "comparison":
            then = then[~then.measure.str.contains(RECOUNTED)]
            now = now[now.measure.isin(then.measure)]
        assert_same_values(now, then, changed=then.filter(regex=RECOUNTED))
    then, now = (json.loads((folder / "run.json").read_text()) for folder in (stored / results, tmp_path / "copy"))
    assert now["version"] == "0.2.0"
    assert all(now[key] == then[key] for key in ("weights", "model", "finder"))


@pytest.mark.parametrize("results", [name for name in RESULTS if name != "taught-results"])
def test_the_tables_depend_on_the_stored_corrections(stored, results, tmp_path):
    (stored / results / "corrections.jsonl").unlink()
    open_review(stored / results).save(tmp_path / "copy")
    (cells,) = [name for name in ("heads", "oocytes", "motility") if (stored / results / f"{name}.csv").exists()]
    with pytest.raises(AssertionError):
        assert_same_values(read(tmp_path / "copy", cells), read(stored / results, cells))


@pytest.mark.parametrize(
    ("name", "images", "settings"),
    [
        ("deviation", "boar", {"pixel_size": 0.2}),
        ("deviation-as-published", "boar", {"pixel_size": 0.2, "as_published": True}),
        ("learned", "boar", {"pixel_size": 0.2}),
        ("learned-colour", "eosin", {}),
    ],
)
def test_a_sperm_model_gives_its_stored_classes(stored, name, images, settings):
    now = analyze_sample(
        images_in(stored / "images" / images), settings=SpermSettings(**settings), model=stored / f"models/{name}.npz"
    ).table
    then = read(stored / "answers", name).query("status == 'scored'")
    same = []
    for frame, heads in then.groupby("frame"):
        rows, gaps = nearest(now[now.frame == frame], heads[["y", "x"]].to_numpy())
        in_both = (gaps < 8) & (rows.status == "scored").to_numpy()
        same += (rows["class"].to_numpy() == heads["class"].to_numpy())[in_both].tolist()
    assert all(same) and len(same) >= 0.85 * len(then)  # the present finder decides which heads count


def test_a_model_of_the_published_method_finds_the_same_polar_bodies(stored):
    """The contour is no part of a model, so each stored position need only lie in the polar body's present outline."""
    options = {"settings": OocyteSettings(as_published=True), "model": stored / "models/polar-body-as-published.npz"}
    results = [analyze_oocytes(image, **options) for image in images_in(stored / "images/porcine")]
    then = read(stored / "answers", "polar-body-as-published")
    now = pd.concat([result.table for result in results])
    assert_same_values(now, then[["status", "polar_body", "class"]].astype(object))
    for result, cell in zip(results, then.itertuples(), strict=True):
        outline = result.cells.parts_named(0, "polar body")[0].points
        assert not cell.polar_body or points_in_poly([[cell.polar_body_y, cell.polar_body_x]], outline).all()


@pytest.mark.parametrize("name", ["polar-body", "stages"])
def test_an_oocyte_model_gives_its_stored_verdicts(stored, name):
    model = stored / f"models/{name}.npz"
    now = pd.concat([analyze_oocytes(image, model=model).table for image in images_in(stored / "images/dish")])
    then = read(stored / "answers", name)
    assert_same_values(now, then[["status", "polar_body", "class"]].astype(object))
    places = ["polar_body_y", "polar_body_x"]
    np.testing.assert_allclose(now[places].astype(float), then[places], atol=1.5)


def test_models_are_fitted_again_from_the_cells_that_they_keep(stored):
    assert train_sperm_model(stored / "models/deviation.npz")[1].confusion.counts.sum() == 32
    assert train_sperm_model(stored / "models/learned.npz")[0].classes == ("normal", "tapered", "vacuole")
    assert train_oocyte_classes(stored / "models/stages.npz")[1].confusion.counts.sum(axis=1).tolist() == [6, 6, 6]
    model, _ = train_oocyte_model(stored / "models/polar-body.npz")
    assert len({patch.source for patch in model.patches}) == 14


def test_a_taught_finder_finds_the_same_heads(stored):
    (image,) = images_in(stored / "images/grainy")
    then = read(stored / "taught-results", "heads").query("status != 'debris'")[["y", "x"]].to_numpy()
    now = analyze_sperm(image, finder=stored / "models/finder.npz").table.query("status != 'debris'")
    assert len(now) == len(then) > 30 and nearest(now, then)[1].max() < 2


@pytest.mark.usefixtures("user_data")
def test_protocols_open_with_their_objectives_models_and_labelled_cells(stored, tmp_path):
    assert protocol_names() == {"sperm": ["Boar µ"], "oocyte": ["Mouse"]}
    boar, mouse = load_protocol("Boar µ"), load_protocol("Mouse")
    assert boar.settings == BOAR_SETTINGS and boar.objective == boar.for_command("track").objective == "40x"
    assert boar.objectives == {"10x": Objective(0.9), "40x": Objective(0.2, True, (480, 640))}
    (field, *_) = images_in(stored / "images/boar")
    assert set(analyze_sperm(field, protocol=boar).table.query("status == 'scored'")["class"]) <= set(BOAR_CELLS)
    assert export_labelled_cells(boar, tmp_path / "heads") == BOAR_CELLS

    assert (mouse.settings.target_clock, mouse.settings.min_score, mouse.settings.tags) == (6, 0.6, ("granular",))
    assert analyze_oocytes(images_in(stored / "images/dish")[2], protocol=mouse).table["class"].tolist() == ["gv"]
    assert export_labelled_cells(mouse, tmp_path / "oocytes") == {"gv": 1, "mi": 1, "mii": 1}
    patches = Library(default_library_path(mouse.cells_folder)).patches()
    assert Counter(patch.positive for patch in patches) == {True: 2, False: 1}


def test_exported_protocols_are_imported_completely(stored, tmp_path):
    boar = import_protocol(stored / "boar.gametes")
    assert boar.settings == BOAR_SETTINGS and boar.model.is_file() and boar.finder.is_file()
    assert export_labelled_cells(boar, tmp_path / "heads") == BOAR_CELLS
    cell = analyze_oocytes(images_in(stored / "images/dish")[2], protocol=stored / "mouse.gametes").table.iloc[0]
    assert (cell["class"], cell.diameter_um) == ("gv", pytest.approx(0.5 * cell.diameter_px))


@pytest.mark.usefixtures("user_data")
def test_corrections_in_the_users_data_folder_reach_a_new_analysis_of_each_kind(stored, tmp_path):
    for images, results, table, settings in (
        ("boar", "sperm-results", "heads", SpermSettings()),
        ("dish", "oocyte-results", "oocytes", OocyteSettings()),
    ):
        now, then = cells_of(review_of(stored / "images" / images, settings)), read(stored / results, table)
        assert now.reviewed_class.dropna().tolist() == then.reviewed_class.dropna().tolist() != []
    motility = track_sperm_files(stored / "images/swimming", tmp_path / "motility", jobs=1)
    assert (motility.corrections, motility.unplaced) == (5, 0)
    as_released = OocyteSettings(confirm_seconds=3 / 20, hide_seconds=6 / 20, removal_seconds=3 / 20)  # at 20 Hz
    assert track_file(stored / "images/enucleation.mp4", tmp_path / "tracks", as_released).unplaced == 0
    assert_same_values(read(tmp_path / "tracks", "events"), read(stored / "track-results", "events"))


def test_a_recording_gives_its_events_again_with_its_own_model_and_commands(stored, tmp_path):
    track_file(stored / "recording", tmp_path / "out")
    assert_same_values(read(tmp_path / "out", "events"), read(stored / "recording", "events"))
    assert read(tmp_path / "out", "oocytes").target_clock.unique().tolist() == [9, 3.2]
    assert json.loads((tmp_path / "out/run.json").read_text())["model"]["name"] == "model-used"


def test_settings_open(stored):
    assert SpermSettings.load(stored / "sperm.toml") == BOAR_SETTINGS.changed(stain="eosin", region="0,0 300,400")
    assert OocyteSettings.load(stored / "oocyte.toml") == OocyteSettings(
        as_published=True, pca_dimension=20, target_clock=6
    )
