"""Files of format version 1, made from simulated images. Every later release must open them whole."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import read

from napari_gametes import OocyteSettings, SpermSettings
from napari_gametes.oocyte.classify.library import Library
from napari_gametes.review.start import open_review


@pytest.fixture
def stored(tmp_path):
    return Path(shutil.copytree(Path(__file__).parent / "stored" / "1", tmp_path / "stored"))


@pytest.mark.parametrize(
    ("folder", "table", "same", "close"),
    [
        (
            "sperm-results",
            "heads",
            ["label", "status", "class", "reviewed_class"],
            ["deviation", "confidence", "area_um2"],
        ),
        ("oocyte-results", "oocytes", ["label", "polar_body", "reviewed_polar_body"], ["clock", "diameter_px"]),
    ],
)
def test_results_open_with_their_model_and_corrections(stored, folder, table, same, close):
    now, then = open_review(stored / folder).table(), read(stored / folder, table)
    assert then[same[-1]].notna().any()
    assert (
        now[same].astype(object).fillna("").to_numpy().tolist()
        == then[same].astype(object).fillna("").to_numpy().tolist()
    )
    np.testing.assert_allclose(now[close].astype(float), then[close], atol=1e-3)


def test_a_library_and_settings_open(stored):
    assert [(patch.positive, patch.labelled_by) for patch in Library(stored / "library").patches()] == [
        (True, "person")
    ]
    assert SpermSettings.load(stored / "sperm.toml").threshold == 3.5
    assert OocyteSettings.load(stored / "oocyte.toml").search == "ring"
