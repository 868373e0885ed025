import math

import numpy as np
import pytest

from napari_gametes import GametesError, OocyteSettings
from napari_gametes.learning.hog import Hog

PATCHES = np.random.default_rng(0).uniform(0, 255, (6, 64, 64)).astype(np.float32)


def reference_hog(patch, hog):
    """Compute the descriptor pixel by pixel, independently of the package's code."""
    starts, values = range(0, hog.window - hog.block + 1, hog.step), []
    for top in starts:
        for left in starts:
            cells = np.zeros((hog.block // hog.cell, hog.block // hog.cell, hog.bins))
            for y in range(top, top + hog.block):
                for x in range(left, left + hog.block):
                    dx = float(patch[y, x + 1] - patch[y, x - 1]) if 0 < x < hog.window - 1 else 0
                    dy = float(patch[y + 1, x] - patch[y - 1, x]) if 0 < y < hog.window - 1 else 0
                    lower, fraction = divmod(math.atan2(dy, dx) % math.pi / math.pi * hog.bins, 1)
                    cell = cells[(y - top) // hog.cell, (x - left) // hog.cell]
                    cell[int(lower) % hog.bins] += (1 - fraction) * math.hypot(dx, dy)
                    cell[int(lower + 1) % hog.bins] += fraction * math.hypot(dx, dy)
            block = np.minimum(cells.ravel() / np.linalg.norm(cells), 0.2)
            central = top not in (0, starts[-1]) and left not in (0, starts[-1])
            values.append(block / np.linalg.norm(block) * (hog.centre_weight if central else 1))
    return np.concatenate(values)


def test_the_papers_geometry_gives_2025_values():
    assert OocyteSettings().hog == Hog(window=64, block=24, cell=8, step=10, bins=9, centre_weight=3)
    assert Hog()(PATCHES).shape == (6, 5 * 5 * 81) == (6, 2025)


def test_the_central_nine_blocks_weigh_three_after_normalisation():
    lengths = np.linalg.norm(Hog()(PATCHES)[0].reshape(5, 5, 81), axis=2)
    edge, middle = [1, 1, 1, 1, 1], [1, 3, 3, 3, 1]
    np.testing.assert_allclose(lengths, [edge, middle, middle, middle, edge], atol=1e-5)


@pytest.mark.parametrize("hog", [Hog(), Hog(block=16, cell=4, step=16, bins=7, centre_weight=2)])
def test_equals_a_pixel_by_pixel_computation(hog):
    np.testing.assert_allclose(hog(PATCHES)[5], reference_hog(PATCHES[5], hog), atol=1e-3)


def test_ignores_gain_and_offset():
    np.testing.assert_allclose(Hog()(PATCHES * 16 + 100), Hog()(PATCHES), atol=1e-4)


@pytest.mark.parametrize("values", [{"hog_block": 20}, {"hog_block": 80}, {"hog_step": 1, "hog_cell": 2}])
def test_impossible_geometry_is_refused(values):
    with pytest.raises(GametesError, match="HOG"):
        OocyteSettings(**values)
