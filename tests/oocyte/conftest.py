from dataclasses import replace

import pytest
from polar_body_libraries import labelled_patches

from napari_gametes.oocyte.classify.library import USER, Library
from napari_gametes.oocyte.simulate.still import oocyte_image


@pytest.fixture(scope="session")
def patches():
    """Patches of 30 cells, as a review would label them. Their sources look like spreadsheet formulas."""
    labelled = []
    for seed in range(40, 70):
        for patch in labelled_patches(oocyte_image(seed, radius=60, shape=(260, 260)), seed):
            labelled.append(replace(patch, labelled_by=USER, source=f"=cell {patch.source}", y=1.5, x=2.0))
    return labelled


@pytest.fixture
def library(patches, tmp_path):
    library = Library(tmp_path / "library")
    library.add(patches)
    return library
