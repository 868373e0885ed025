"""Training the polar body classifier from whole images with points."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import marked_dish, save

from napari_gametes import (
    GametesError,
    OocyteSettings,
    analyze_oocytes,
    load_model,
    train_oocyte_model,
    train_oocyte_model_from_points,
)
from napari_gametes.oocyte.classify import image_training
from napari_gametes.oocyte.classify.combined import train_polar_body
from napari_gametes.oocyte.classify.image_training import MarkedCell, cross_validate
from napari_gametes.oocyte.classify.library import Library
from napari_gametes.oocyte.segment.membrane import Membrane
from napari_gametes.oocyte.segment.ring import Ring
from napari_gametes.oocyte.simulate.still import oocyte_image
from napari_gametes.vision.pyramid import Pyramid

PUBLISHED = OocyteSettings(as_published=True)
OWN_CELLS_ONLY = PUBLISHED.replaced(use_base_library=False)


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    """Sixteen cells, of which half carry a mark that no bundled classifier takes for a polar body."""
    folder = tmp_path_factory.mktemp("marked")
    marked_dish(folder / "images", range(16)).to_csv(folder / "points.csv", index=False)
    return folder


def train(folder, settings=PUBLISHED, points=None):
    if points is not None:
        points.to_csv(folder / "points.csv", index=False)
    return train_oocyte_model_from_points(folder / "images", folder / "points.csv", settings)


def correct_on_new_cells(folder, model, settings):
    correct = 0
    for row in marked_dish(folder, range(100, 110)).itertuples():
        cell = analyze_oocytes(folder / row.file, settings=settings, model=model).table.iloc[0]
        is_near = np.hypot(cell.polar_body_y - row.y, cell.polar_body_x - row.x) < 15
        correct += not cell.polar_body if np.isnan(row.y) else is_near
    return correct


def test_the_command_learns_what_the_user_marks(marked, gametes, tmp_path):
    arguments = [marked / "images", "--points", marked / "points.csv", "--as-published", "--out", tmp_path / "m.npz"]
    status, output = gametes("oocyte", "train", *arguments)
    assert status == 0, output
    assert all(word in output for word in ("16 cells in whole images", "TP", "TN", "FP", "FN", "success rate"))
    model = load_model(tmp_path / "m.npz")
    assert (model.as_published, model.weights, model.note, model.warning) == (True, {}, "", "")
    assert correct_on_new_cells(tmp_path / "new", None, PUBLISHED) <= 6
    assert correct_on_new_cells(tmp_path / "new", model, PUBLISHED) >= 9

    refitted, _ = train_oocyte_model(tmp_path / "m.npz")
    assert refitted.classifier.svm.threshold == pytest.approx(model.classifier.svm.threshold)
    assert correct_on_new_cells(tmp_path / "new", refitted, PUBLISHED) >= 9


@pytest.mark.parametrize(
    ("settings", "new_errors", "keeps_bundled"),
    [(OocyteSettings(), 0, True), (PUBLISHED, 0, False), (PUBLISHED, 4, True)],
    ids=["default, and no better", "as published, and no worse", "as published, and worse"],
)
def test_training_that_does_not_help_leaves_the_bundled_classifier(
    settings, new_errors, keeps_bundled, tmp_path, monkeypatch
):
    def with_errors(*arguments):
        model, _ = cross_validate(*arguments)
        is_found = [len(cell.points) > 0 for cell in arguments[0].cells]
        return model, [not each for each in is_found[:new_errors]] + is_found[new_errors:]

    monkeypatch.setattr(image_training, "cross_validate", with_errors)
    rows = []
    for seed in range(12):
        scene = oocyte_image(seed, polar_body=seed % 2 == 0, radius=50, shape=(220, 220))
        save(tmp_path / f"images/{seed}.png", scene.image)
        rows.append([f"{seed}.png", *(scene.cells[0].bodies[0].centre if seed % 2 == 0 else [None, None])])
    model, evaluation = train(tmp_path, settings, pd.DataFrame(rows, columns=["file", "y", "x"]))
    assert model.is_bundled == ("Training did not help" in evaluation.note) == keeps_bundled
    assert model.use_network != settings.as_published
    assert evaluation.errors <= 1  # the counts are those of the model that is returned


def test_a_worse_model_from_a_library_does_not_replace_it(marked, tmp_path):
    model, _ = train(marked)
    bodies = [patch for patch in model.patches if patch.positive]
    Library(tmp_path / "library").add([replace(patch, pixels=patch.pixels[:, ::-1], source="new") for patch in bodies])
    result = train_polar_body(tmp_path / "library", PUBLISHED, model)
    assert "The old model stays" in result.polar_body
    assert result.model is model


def test_marks_at_random_places_give_a_warning_and_no_good_counts(marked, tmp_path):
    shutil.copytree(marked / "images", tmp_path / "images")
    points = pd.read_csv(marked / "points.csv")
    points[["y", "x"]] = 219 - points[["y", "x"]]  # across the cell from each mark
    model, evaluation = train(tmp_path, OWN_CELLS_ONLY, points)
    assert evaluation.tp <= 2
    assert "no better than chance" in model.warning == evaluation.warning


def test_unlisted_images_are_not_used_and_a_point_at_no_cell_is_missed_and_named(marked, tmp_path):
    shutil.copytree(marked / "images", tmp_path / "images")
    points = pd.read_csv(marked / "points.csv")[:-2]
    points.loc[0, ["y", "x"]] = 2, 2
    _, evaluation = train(tmp_path, OWN_CELLS_ONLY, points)
    assert (evaluation.tp + evaluation.fn, evaluation.tn + evaluation.fp) == (7, 8)
    assert "count as missed: 1, in '0.png'" in evaluation.note


def test_a_table_as_a_german_excel_saves_it_gives_the_same_model(marked, tmp_path):
    text = pd.read_csv(marked / "points.csv").rename(columns=str.upper).to_csv(index=False, sep=";", decimal=",")
    (tmp_path / "points.csv").write_text(text, "utf-16")
    model, _ = train_oocyte_model_from_points(marked / "images", tmp_path / "points.csv", OWN_CELLS_ONLY)
    assert model.fingerprint == train(marked, OWN_CELLS_ONLY)[0].fingerprint


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("0.png,,\n1.png,,", "needs 5 images with a polar body and 5 .* has 0 and 2"),
        ("0.png,50,", "line 2: x must be a number"),
        ("0.png,50,900", "outside 0.png"),
        ("other.png,,", "not among the images"),
        ("", "has no points"),
    ],
)
def test_a_bad_table_is_refused(marked, tmp_path, rows, message):
    (tmp_path / "points.csv").write_text(f"file,y,x\n{rows}\n")
    with pytest.raises(GametesError, match=message):
        train_oocyte_model_from_points(marked / "images", tmp_path / "points.csv", PUBLISHED)


def test_too_many_images_are_refused(marked, monkeypatch):
    monkeypatch.setattr(image_training, "MAX_IMAGES", 15)
    with pytest.raises(GametesError, match="marks 16 images; the limit is 15"):
        train(marked)


def test_copies_of_a_cell_count_once(marked, tmp_path):
    points = pd.read_csv(marked / "points.csv")[:4]
    copies = pd.concat([points.assign(file=f"{copy}-" + points.file) for copy in range(4)])
    (tmp_path / "images").mkdir()
    for file in copies.file:
        shutil.copy(marked / "images" / file.partition("-")[2], tmp_path / "images" / file)
    with pytest.raises(GametesError, match="has 2 and 2"):
        train(tmp_path, points=copies)


@pytest.mark.parametrize("radius", [45, 150, 300])
def test_a_cropped_cell_gives_the_same_patches(radius):
    scene = oocyte_image(3, radius=radius, shape=(5 * radius + 1, 7 * radius))
    (cell,) = scene.cells
    ring = Ring(Pyramid(scene.image.astype(np.float32)), Membrane.from_outline(cell.membrane))
    cropped = MarkedCell.cropped(ring, cell.bodies[0].centre[None], "a")
    columns = np.array([0.0, 100.0])
    assert np.abs(cropped.ring.patches(columns).astype(int) - ring.patches(columns)).mean() < 0.5
    assert cropped.ring.position_of(cropped.points[0])[0] == ring.position_of(cell.bodies[0].centre)[0]


def test_the_threshold_follows_many_cells_but_hardly_a_few():
    def threshold(count):
        has_body = np.arange(count) % 2 == 0
        return image_training._choose_threshold(np.where(has_body, 1.5, 0.4), has_body, has_body, usual=0)

    assert threshold(2) < 0.2
    assert 0.7 < threshold(200) < 1.2


def test_upright_crops_are_refused_by_name_and_straightened_ones_are_not(patches, tmp_path):
    for seed in range(12):
        scene = oocyte_image(seed, radius=60, shape=(260, 260))
        cell = scene.cells[0]
        for name, centre in (("positive", cell.bodies[0].centre), ("negative", cell.membrane[60 * seed])):
            top, left = np.rint(centre - 32).astype(int)
            save(tmp_path / f"upright/{name}/{seed}.png", scene.image[top : top + 64, left : left + 64])
    with pytest.raises(GametesError, match=r"upright crops.*--points"):
        train_oocyte_model(tmp_path / "upright", PUBLISHED)

    Library(tmp_path / "straightened").add([replace(patch, y=np.nan, x=np.nan) for patch in patches])
    assert train_oocyte_model(tmp_path / "straightened", PUBLISHED)[0].sources
