"""A focal stack gives each head once, from its sharpest plane. Other stacks are recognised by their content."""

import cv2
import numpy as np
import pytest
from helpers import crop

from napari_gametes import SpermSettings
from napari_gametes.core.picture import Picture, to_grey
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.simulate.field import sperm_field
from napari_gametes.sperm.stills.extract import extract_heads
from napari_gametes.sperm.stills.focal_stacks import select_sharpest_heads
from napari_gametes.vision.pixels import blur


def field(seed, heads=8, touching=0):
    return to_grey(sperm_field(seed, (320, 420), heads=heads, touching=touching, debris=0, margin=45).image)


def shifted(grey, y, x):
    return cv2.warpAffine(grey, np.array([[1.0, 0, x], [0, 1, y]]), grey.shape[::-1], borderMode=cv2.BORDER_REPLICATE)


def find_and_choose(greys, crops=False):
    """Add noise, and return the heads found in each plane and those that are kept."""
    rng = np.random.default_rng(0)
    greys = [to_grey(grey + rng.normal(0, 1, grey.shape)) for grey in greys]
    planes = [extract_heads(grey, SpermSettings(crops=crops, head_length=44)) for grey in greys]
    return planes, select_sharpest_heads(Picture(greys, frames=range(len(greys))), planes)


def scored(heads):
    return heads.labels[heads.status == "scored"].tolist()


@pytest.mark.parametrize("blurs", [(3, 1.5, 0, 1.5, 3), (0, 3), (30, 14, 7, 0, 7)])
@pytest.mark.parametrize(("heads", "touching"), [(1, 0), (10, 0.3)])
def test_a_drifting_focal_stack_gives_the_heads_of_its_sharp_plane(blurs, heads, touching):
    sharp = field(0, heads, touching)
    planes, chosen = find_and_choose([shifted(blur(sharp, sigma), 3 * z, -2 * z) for z, sigma in enumerate(blurs)])
    assert scored(planes[blurs.index(0)])
    assert [scored(found) for found in chosen] == [
        [] if sigma else scored(found) for sigma, found in zip(blurs, planes, strict=True)
    ]
    assert np.count_nonzero(Heads.joined(chosen).status != "debris") <= heads, "no ghost and no merged blob"


def test_each_head_comes_from_its_own_sharpest_plane():
    parts = [field(seed, heads=3) for seed in range(3)]
    stack = [np.hstack([blur(part, 2.5 * abs(depth - z)) for depth, part in enumerate(parts)]) for z in range(3)]
    _, chosen = find_and_choose(stack)
    depths = [(found.centres[found.status != "debris", 1] // 420).tolist() for found in chosen]
    assert depths == [[0] * 3, [1] * 3, [2] * 3]


def test_a_lone_swimmer_in_a_focal_stack_counts_once():
    still, swimmer = field(0), field(1, heads=1)
    blurs = (2, 1, 0, 1, 2)
    stack = [blur(np.hstack([still, shifted(swimmer, 0, 25 * (z - 2))]), sigma) for z, sigma in enumerate(blurs)]
    _, chosen = find_and_choose(stack)
    heads = Heads.joined(chosen)
    assert np.count_nonzero((heads.status != "debris") & (heads.centres[:, 1] > 420)) == 1


@pytest.mark.parametrize("heads", [1, 8])
def test_separate_fields_are_not_a_focal_stack_even_if_their_focus_differs(heads):
    assert find_and_choose([blur(field(seed, heads), sigma) for seed, sigma in enumerate((2, 0, 2))])[1] is None


def test_two_focal_stacks_in_one_file_are_not_merged():
    assert find_and_choose([blur(field(seed), sigma) for seed in range(2) for sigma in (2, 0, 2)])[1] is None


def test_centred_upright_crops_are_not_a_focal_stack():
    upright = []
    for seed, contrast in enumerate((1, 0.7, 0.9, 0.6, 1, 0.8)):
        grey = to_grey(crop(seed))
        head = extract_heads(grey, SpermSettings(crops=True))
        turn = cv2.getRotationMatrix2D(head.centres[0, ::-1].tolist(), np.degrees(head.directions[0]), 1)
        upright.append(contrast * cv2.warpAffine(grey, turn, grey.shape, borderMode=cv2.BORDER_REPLICATE))
    assert find_and_choose(upright, crops=True)[1] is None


@pytest.mark.parametrize("step", [0, 4, 20])
def test_a_video_is_not_a_focal_stack(step):
    parts = [field(seed, heads=3) for seed in range(3)]
    headings = [(1, 0), (-1, 0), (0, 1)]
    video = [
        np.hstack(
            [shifted(part, y * step * time, x * step * time) for part, (y, x) in zip(parts, headings, strict=True)]
        )
        for time in range(-3, 4)
    ]
    assert find_and_choose(video)[1] is None


def test_a_stack_without_heads_has_nothing_to_choose():
    assert find_and_choose([np.full((64, 64), 100.0)] * 3)[1] is None
