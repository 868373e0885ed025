"""A region limits the analysis to a part of the image."""

import numpy as np
import pytest
from helpers import read, save

from napari_gametes import GametesError, OocyteSettings, SpermSettings, analyze_oocytes, analyze_sperm, track_oocytes

SHAPES = {
    "50,50 400,500": lambda y, x: (y > 50) & (y < 400) & (x > 50) & (x < 500),
    " 400, 500  50, 50; ": lambda y, x: (y > 50) & (y < 400) & (x > 50) & (x < 500),
    "0,0 900,0 0,900": lambda y, x: y + x < 900,
    "-5,-5 300,2000; 600,-5 2000,2000": lambda y, x: (y < 300) | (y > 600),
}


@pytest.mark.parametrize("region", SHAPES)
def test_only_the_heads_centred_in_the_region_are_listed_and_are_unchanged(field, deviation_model, region):
    whole = analyze_sperm(field.image, model=deviation_model).table  # a sample's own reference follows the region
    result = analyze_sperm(field.image, model=deviation_model, settings=SpermSettings(region=region))
    expected = whole[SHAPES[region](whole.y, whole.x)].reset_index(drop=True)
    assert 3 < len(expected) < len(whole)
    assert result.table[["label", "y", "x", "status"]].equals(expected[["label", "y", "x", "status"]])
    assert set(np.unique(result.labels)) == {0, *expected.label}


def test_a_batch_of_oocytes_takes_a_region_and_notes_it(gametes, oocyte, tmp_path):
    width = oocyte.image.shape[1]
    save(tmp_path / "in/two.png", np.hstack([oocyte.image, oocyte.image[::-1]]))
    save(tmp_path / "in/small.png", oocyte.image[:100, :100])
    status, output = gametes(
        "oocyte", "analyze", tmp_path / "in", "--out", tmp_path / "out", "--region", f"0,{width} 999,9999"
    )
    (x,) = read(tmp_path / "out", "oocytes").x
    assert x == pytest.approx(width + analyze_oocytes(oocyte.image).table.x[0], abs=2)
    assert status == 1 and "cells in the region" in output and "small.png: The region lies outside" in output


@pytest.mark.parametrize("region", ["50,50", "50,50,400,500", "50 50 400 500", "a,b c,d", "1,1 1,9", "1,nan 5,5"])
def test_an_invalid_region_is_refused(region):
    with pytest.raises(GametesError, match="region"):
        SpermSettings(region=region)


def test_crops_and_oocyte_tracking_refuse_a_region(oocyte):
    with pytest.raises(GametesError, match="crops take no region"):
        SpermSettings(crops=True, region="0,0 9,9")
    with pytest.raises(GametesError, match="takes no region"):
        track_oocytes([oocyte.image], settings=OocyteSettings(region="0,0 9,9"))
