"""Stored cells can be used to recognise the image that they came from."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from napari_gametes import OocyteSettings, SpermSettings
from napari_gametes.core.picture import to_grey
from napari_gametes.oocyte import migrations as oocyte_migrations
from napari_gametes.oocyte.classify.training import choose_model
from napari_gametes.oocyte.oocytes import Oocytes
from napari_gametes.oocyte.segment import ring_maps
from napari_gametes.oocyte.simulate.still import oocyte_image
from napari_gametes.oocyte.stills.extract import extract_oocytes
from napari_gametes.sperm import migrations as sperm_migrations
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.simulate.field import sperm_field
from napari_gametes.sperm.stills.extract import extract_heads
from napari_gametes.study.stills.record import CellRecord

LABORATORY = Path(__file__).parent / "stored/1/laboratory"


def with_new_noise(grey):
    return (grey + np.random.default_rng(0).normal(0, 1.5, grey.shape)).astype(np.float32)


def oocytes_in(grey, mask=None, has_textures=False):
    cells = extract_oocytes(grey, OocyteSettings(), choose_model(OocyteSettings(), None), mask)
    return cells if has_textures else replace(cells, textures=np.zeros_like(cells.textures))


@pytest.mark.parametrize(
    ("results", "images", "cells_type", "shows"),
    [
        ("sperm-results", "boar", Heads, sperm_migrations.shows_stored_cells),
        ("oocyte-results", "dish", Oocytes, oocyte_migrations.stored_cells_match_image),
    ],
)
def test_the_first_releases_cells_match_only_their_own_image(results, images, cells_type, shows):
    greys = {path.name: to_grey(Image.open(path)) for path in (LABORATORY / "images" / images).iterdir()}
    for path in (LABORATORY / results / "cells").iterdir():
        (cells,) = CellRecord.read(path, cells_type, path.stem).frames
        own = greys[path.stem]
        assert [name for name, grey in greys.items() if shows(cells, grey)] == [path.stem]
        assert shows(cells, own * 257), "the same image in 16 bits"
        assert not shows(cells, with_new_noise(own))
        assert not shows(cells, np.roll(own, 1, axis=1))
        assert not shows(cells, own[:50, :50].copy())
        assert shows(cells[:0], own)


def test_an_image_with_one_changed_head_does_not_match():
    field = sperm_field(0, (300, 400), heads=8, margin=30)
    grey = to_grey(field.image)
    heads = extract_heads(grey, SpermSettings(), field.labels)
    assert sperm_migrations.shows_stored_cells(heads, grey)
    y, x = heads.centres[3].astype(int)
    grey[y - 2 : y + 2, x - 2 : x + 2] += 30
    assert not sperm_migrations.shows_stored_cells(heads, grey)


@pytest.mark.parametrize("has_textures", [False, True])
@pytest.mark.parametrize("is_from_mask", [False, True])
def test_an_oocyte_at_the_border_matches_only_its_own_image(is_from_mask, has_textures):
    own, other = (to_grey(oocyte_image(seed, "human").image) for seed in (1, 4))
    crop = np.s_[:, 175:]
    mask = oocytes_in(own).mask(own.shape)[crop] if is_from_mask else None
    cells = oocytes_in(own[crop].copy(), mask, has_textures)
    assert cells.status.tolist() == ["border"]
    assert oocyte_migrations.stored_cells_match_image(cells, own[crop].copy())
    assert not oocyte_migrations.stored_cells_match_image(cells, other[crop].copy())


def test_two_oocytes_with_the_same_mask_do_not_match(monkeypatch):
    monkeypatch.setattr(
        ring_maps, "current_weights_name", lambda job: f"{job}-1"
    )  # only the first release stored no texture
    own, other = (to_grey(oocyte_image(seed, "human", polar_body=False).image) for seed in (1, 4))
    cells = oocytes_in(own, oocytes_in(own).mask(own.shape))
    assert oocyte_migrations.stored_cells_match_image(cells, own)
    assert not oocyte_migrations.stored_cells_match_image(cells, other)
