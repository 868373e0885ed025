import numpy as np
import pytest

from napari_gametes.learning import detector
from napari_gametes.learning.detector import STRIDE, UNIT_SIZE, Detections, detect
from napari_gametes.vision.pyramid import Pyramid


def bright_spot_network(name, images):
    """Detect a cell of the unit size at each grid point whose pixels are bright."""
    count, _, height, width = images.shape
    maps = np.zeros((count, 4, height // STRIDE, width // STRIDE), np.float32)
    maps[:, 0] = images.reshape(count, height // STRIDE, STRIDE, width // STRIDE, STRIDE).mean(axis=(2, 4)) - 2
    return maps


def test_tiled_detections_are_in_full_image_coordinates(monkeypatch):
    monkeypatch.setattr(detector, "run_network", bright_spot_network)
    image = np.zeros((1610, 1700), np.float32)
    corners = np.array([[80, 160], [1528, 1536], [1536, 40], [1584, 1672]])
    for top, left in corners:
        image[top : top + 8, left : left + 8] = 1
    found = detect("any", [Pyramid(image)], step=2, least_score=0.5, coarsest_stride=16)
    np.testing.assert_allclose(found.centres, corners + 3.5)
    np.testing.assert_allclose(found.sizes, 2 * UNIT_SIZE)


def test_the_most_confident_of_overlapping_detections_is_kept():
    centres = np.array([[10.0, 10], [11, 10], [40, 40]])
    found = Detections(centres, sizes=np.full(3, 12.0), logits=np.array([-2.0, 1, -3]), extras=np.zeros((3, 0)))
    assert found.suppress_overlaps(overlap=0.3).centres.tolist() == [[11, 10], [40, 40]]


@pytest.mark.parametrize("side", [60, 400, 1500])
def test_a_crowd_is_suppressed_in_parts_as_it_would_be_whole(side, monkeypatch):
    rng = np.random.default_rng(side)
    centres = rng.uniform(0, side, (1500, 2)).repeat(4, axis=0) + rng.normal(0, 1.5, (6000, 2))
    crowd = detector.Detections(centres, rng.uniform(8, 14, 6000), rng.normal(0, 2, 6000), np.arange(6000))
    monkeypatch.setattr(detector, "_MAX_COMPARED", 500)
    in_parts = crowd.suppress_overlaps(0.33)
    monkeypatch.setattr(detector, "_MAX_COMPARED", len(crowd))
    assert in_parts.extras.tolist() == crowd.suppress_overlaps(0.33).extras.tolist()
    assert (np.diff(in_parts.logits) < 1e-6).all()
