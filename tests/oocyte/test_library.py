from dataclasses import replace

import numpy as np
import pytest

from napari_gametes import OocyteSettings, analyze_oocytes, evaluate_oocyte_model, train_oocyte_model
from napari_gametes.core.errors import InputError, ModelError
from napari_gametes.oocyte.classify import training
from napari_gametes.oocyte.classify.library import AUTOMATIC, LIBRARY_FORMAT, Library
from napari_gametes.oocyte.classify.model import load_model


def summarise(patches):
    return sorted((patch.name, patch.positive, patch.source, patch.y, patch.labelled_by) for patch in patches)


def test_a_library_round_trips_also_through_a_spreadsheet(library, patches):
    assert summarise(library.patches()) == summarise(patches)
    assert not library.add(patches)
    manifest = library.folder / "manifest.csv"
    manifest.write_bytes(
        manifest.read_bytes()
        .replace(b",", b";")
        .replace(b"1.5", b"1,5")
        .replace(b"\n", b"\r\n")
        .replace(b"file", b"File", 1)
    )
    (library.folder / "positive").rename(library.folder / "Positive")
    assert summarise(library.patches()) == summarise(patches)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f'{{"format": {LIBRARY_FORMAT.version + 1}}}', "newer sample library format"),
        ('{"format": "one"}', "damaged"),
        ("[]", "damaged"),
    ],
)
def test_a_newer_or_damaged_library_is_refused(text, message, tmp_path):
    (tmp_path / "library.json").write_text(text)
    with pytest.raises(InputError, match=message):
        Library(tmp_path)


def test_the_papers_classifier_trains_alone_and_keeps_its_settings(library, oocyte, tmp_path):
    model, evaluation = train_oocyte_model(
        library.folder, OocyteSettings(use_network=False, use_base_library=False, hog_step=20, pca_dimension=12)
    )
    assert evaluation.errors <= 4
    assert "by source cell" in str(evaluation)
    model.save(tmp_path / "model.npz")
    loaded = load_model(tmp_path / "model.npz")
    assert (loaded.hog.length, loaded.pca_dimension, loaded.use_network) == (3 * 3 * 81, 12, False)
    for search in ("curvature", "ring"):
        row = analyze_oocytes(oocyte.image, model=loaded, settings=OocyteSettings(search=search)).table.iloc[0]
        assert np.hypot(*(oocyte.cells[0].bodies[0].centre - (row.polar_body_y, row.polar_body_x))) < 6


def test_the_bundled_model_has_the_papers_30_dimensions():
    assert load_model().pca_dimension == 30
    assert load_model().hog.length == 2025


def test_evaluation_never_scores_a_cell_by_a_model_that_learned_it(patches, tmp_path):
    """Labels that are assigned to cells at random can be memorised, but not predicted."""
    rng = np.random.default_rng(0)
    positives = [patch for patch in patches if patch.positive]
    copies = [
        replace(patch, positive=index % 2 == 0, pixels=patch.pixels + rng.integers(0, 2, (64, 64), np.uint8))
        for index, patch in enumerate(positives)
        for _ in range(4)
    ]
    Library(tmp_path).add(copies)
    model, evaluation = train_oocyte_model(tmp_path, OocyteSettings(use_network=False, use_base_library=False))
    assert evaluation.errors > 0.25 * len(copies)
    assert evaluate_oocyte_model(tmp_path, model).errors == evaluation.errors


def test_a_library_that_is_too_small_says_how_many_cells_are_missing(patches, tmp_path):
    Library(tmp_path).add(patches[:5])
    with pytest.raises(ModelError, match=r"from 5 cells: \d more"):
        train_oocyte_model(tmp_path, OocyteSettings(use_base_library=False))


def test_automatic_patches_can_be_removed_and_never_override_the_user(library, patches):
    library.add(
        [
            replace(patches[0], positive=False, labelled_by=AUTOMATIC),
            replace(patches[0], pixels=patches[0].pixels.T, labelled_by=AUTOMATIC),
        ]
    )
    assert len(library.patches()) == len(patches) + 1
    assert library.remove_automatic() == 1
    assert summarise(library.patches()) == summarise(patches)


def test_a_new_model_must_be_no_worse_and_the_old_one_is_kept(library, monkeypatch):
    good, _ = train_oocyte_model(library.folder)
    worse = replace(good, held_out={name: 1 - score for name, score in good.held_out.items()})
    path = library.folder / "model.npz"
    worse.save(path)
    assert training.update_model(library.folder, OocyteSettings(pca_dimension=20))[1].startswith("The new model")
    (kept,) = library.folder.glob("model-until-*.npz")
    assert load_model(kept).fingerprint == worse.fingerprint
    monkeypatch.setattr(training, "train_oocyte_model", lambda *_: (worse, None))
    assert training.update_model(library.folder, OocyteSettings())[1].startswith("The old model stays")
    assert load_model(path).pca_dimension == 20
    assert not (library.folder / training.PAPER_MODEL_FILE).exists()


def test_command_line(library, gametes, tmp_path):
    assert gametes("oocyte", "train", library.folder, "--out", tmp_path / "m.npz")[0] == 0
    status, output = gametes("oocyte", "evaluate", library.folder, "--model", tmp_path / "m.npz")
    assert status == 0
    assert all(word in output for word in ("TP 30", "TN", "FP", "FN", "precision", "recall"))
