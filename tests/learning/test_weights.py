"""A name always refers to the same file of weights."""

import hashlib

import numpy as np
import pytest

from napari_gametes.core.errors import ModelError
from napari_gametes.learning.model_file import open_model_file, write_model
from napari_gametes.learning.weights import BUNDLED, current_weights_name, is_bundled, manifest


def test_the_manifest_lists_exactly_the_bundled_networks_with_their_bytes():
    found = {path.stem: hashlib.sha256(path.read_bytes()).hexdigest() for path in BUNDLED.glob("*.onnx")}
    assert found == manifest()["sha256"]


@pytest.mark.parametrize("task", manifest()["in_use"])
def test_each_task_uses_listed_weights_that_were_made_for_it(task):
    assert is_bundled(current_weights_name(task))
    assert current_weights_name(task).rpartition("-")[0] == task


def test_a_model_that_names_unknown_weights_is_refused(tmp_path):
    def saved_and_read(name):
        write_model(tmp_path / "model.npz", "test model", {"weights": {"sperm-outline": name}}, {"mean": np.ones(2)})
        return open_model_file(tmp_path / "model.npz", "test model").header["weights"]

    assert saved_and_read("sperm-outline-1") == {"sperm-outline": "sperm-outline-1"}
    with pytest.raises(ModelError, match=r"weights sperm-outline-999.*Update napari-gametes"):
        saved_and_read("sperm-outline-999")
