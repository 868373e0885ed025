"""Views of the same cells are recognised by their content, and views of different cells are not."""

import io
import pickle
from dataclasses import replace
from functools import cache
from itertools import islice

import cv2
import numpy as np
import pytest
from helpers import crop
from PIL import Image

from napari_gametes import OocyteSettings, SpermSettings
from napari_gametes.core.duplicates import SignatureIndex
from napari_gametes.core.picture import to_grey
from napari_gametes.oocyte.classify.training import choose_model
from napari_gametes.oocyte.simulate.enucleation import enucleation
from napari_gametes.oocyte.simulate.still import oocyte_image
from napari_gametes.oocyte.stills import duplicates as oocyte_duplicates
from napari_gametes.oocyte.stills.extract import extract_oocytes
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.simulate.field import sperm_field
from napari_gametes.sperm.stills import duplicates as sperm_duplicates
from napari_gametes.sperm.stills.extract import extract_heads


def originals(duplicates, views, is_stack=False):
    """For each view, the first one that shows its cells."""
    describe = duplicates.summarise_view if duplicates is sperm_duplicates else duplicates.describe_view
    finder = duplicates.DuplicateFinder()
    firsts = []
    for number, cells in enumerate(views):
        appearance = pickle.loads(pickle.dumps(describe(cells)))
        earlier = finder.match(appearance, follows_in_stack=is_stack and number > 0)
        firsts.append(number if earlier is None else firsts[earlier])
    return firsts


def as_jpeg(image, quality=70):
    file = io.BytesIO()
    Image.fromarray(image).save(file, "JPEG", quality=quality)
    return np.asarray(Image.open(file))


def next_frame(image, seed):
    """Imitate a video's next frame, with drift, new noise, and a slight change of focus."""
    rng = np.random.default_rng(seed)
    drift = np.column_stack([np.eye(2), rng.uniform(-4, 4, 2)])
    moved = cv2.warpAffine(to_grey(image), drift, image.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
    return cv2.GaussianBlur(moved, (0, 0), rng.uniform(0.1, 0.7)) + rng.normal(0, 1.5, image.shape)


def heads_in(image, crops=False):
    return extract_heads(to_grey(image), SpermSettings(crops=crops))


def oocytes_in(image):
    return extract_oocytes(to_grey(image), OocyteSettings(), choose_model(OocyteSettings(), None))


@cache
def crowd(seed):
    heads = heads_in(sperm_field(seed, (480, 640), heads=24).image)
    return heads[heads.status != "debris"]


def moved(heads, offsets):
    return replace(heads, outlines=(heads.outlines + offsets[:, None]).astype(np.float32))


def forward(heads):
    return np.column_stack([np.sin(heads.directions), np.cos(heads.directions)])


@cache
def centred_oocyte(seed):
    simulated = oocyte_image(seed, ("human", "porcine", "mouse")[seed % 3], radius=64, shape=(260, 300))
    centre = oocytes_in(simulated.image).centres[0]
    return np.roll(simulated.image, np.round((130, 150) - centre).astype(int), axis=(0, 1))


@pytest.mark.parametrize("heads", [1, 2, 3, 14])
def test_copies_and_frames_of_fields_are_found_in_any_order(heads):
    fields = [sperm_field(seed, (300, 400), heads=heads, debris=2, margin=35).image for seed in range(5)]
    images = [
        *fields,
        as_jpeg(fields[1]),
        next_frame(fields[0], 0),
        fields[2] * np.uint16(257),
        next_frame(fields[3], 1),
    ]
    assert originals(sperm_duplicates, map(heads_in, images)) == [0, 1, 2, 3, 4, 1, 0, 2, 3]


@pytest.mark.parametrize("is_stack", [False, True])
def test_crops_that_are_centred_alike_stay_apart_but_their_copies_do_not(is_stack):
    images = [crop(seed) for seed in range(60)]
    views = [heads_in(image, crops=True) for image in [*images, as_jpeg(images[7], 85), next_frame(images[30], 0)]]
    assert originals(sperm_duplicates, views, is_stack) == [*range(60), 7, 30]


def test_separate_fields_in_one_stack_stay_apart():
    assert originals(sperm_duplicates, map(crowd, range(5)), is_stack=True) == list(range(5))


def test_a_field_is_recognised_by_its_still_heads_when_half_have_swum_off():
    heads = crowd(0)
    offsets = np.tile([5.0, -7.0], (len(heads), 1))
    offsets[::2] += 60 * forward(heads)[::2]
    views = [heads, *map(crowd, range(1, 5)), moved(heads, offsets)]
    assert originals(sperm_duplicates, views)[-1] == 0


@pytest.mark.parametrize(("step", "is_stack"), [(12, False), (45, True)])
def test_a_video_in_which_every_head_swims_is_one_view(step, is_stack):
    heads = crowd(0)[::2]
    video = [moved(heads, frame * step * forward(heads)) for frame in range(5)]
    assert originals(sperm_duplicates, [*video, crowd(1)], is_stack) == [0, 0, 0, 0, 0, 5]


def test_dirt_on_the_camera_does_not_join_fields():
    specks = crowd(4)
    debris = replace(specks[4:], status=np.full(len(specks) - 4, "debris", dtype=object))
    taken_for_heads = specks[:4]
    views = [Heads.joined([crowd(seed), debris, taken_for_heads]) for seed in range(4)]
    assert originals(sperm_duplicates, views) == list(range(4))


def test_different_heads_on_one_grid_stay_apart():
    grid = np.mgrid[:4, :4].reshape(2, -1).T * 110
    views = [moved(crowd(seed)[:16], grid - crowd(seed).centres[:16]) for seed in range(5)]
    assert originals(sperm_duplicates, views, is_stack=True) == list(range(5))


def test_views_without_cells_match_nothing_and_do_not_hide_a_later_duplicate():
    assert originals(sperm_duplicates, [crowd(0)[:0], crowd(0), crowd(0)[:0], crowd(0)]) == [0, 1, 2, 1]
    cells = oocytes_in(centred_oocyte(0))
    assert originals(oocyte_duplicates, [cells[:0], cells, cells[:0], cells]) == [0, 1, 2, 1]


def test_a_large_sample_is_searched_with_few_comparisons(monkeypatch):
    rng = np.random.default_rng(0)
    heads = crowd(0)
    fields = [moved(heads, rng.uniform(0, 1000, (len(heads), 2)) - heads.centres) for _ in range(150)]
    again = [moved(field, np.tile(rng.uniform(-5, 5, 2), (len(heads), 1))) for field in fields[::10]]
    compared = []
    compare = sperm_duplicates.chance_of_agreement

    def counting(*views):
        compared.append(views)
        return compare(*views)

    monkeypatch.setattr(sperm_duplicates, "chance_of_agreement", counting)
    assert originals(sperm_duplicates, fields + again) == [*range(150), *range(0, 150, 10)]
    assert len(compared) <= 6 * len(fields + again)


def test_the_signature_index_finds_a_view_wherever_its_block_lies():
    signatures = np.random.default_rng(0).uniform(0, 100, (400, 3, 4))
    shortlist = SignatureIndex(reach=1)
    for view, own in enumerate(signatures):
        assert shortlist.propose(own) == []
        shortlist.add(view, own)
    assert [shortlist.propose(own + 0.1) for own in signatures] == [[view] for view in range(400)]


@pytest.mark.parametrize("is_stack", [False, True])
def test_oocytes_of_one_place_and_size_stay_apart_but_their_copies_and_frames_do_not(is_stack):
    images = [centred_oocyte(seed) for seed in range(9)]
    again = [as_jpeg(images[1]), next_frame(images[0], 0), next_frame(images[2], 1), images[3] * np.uint16(257)]
    assert originals(oocyte_duplicates, map(oocytes_in, images + again), is_stack) == [*range(9), 1, 0, 2, 3]


def test_one_outline_around_another_cytoplasm_is_another_oocyte():
    first, second = (oocytes_in(centred_oocyte(seed)) for seed in (0, 3))
    assert originals(oocyte_duplicates, [first, replace(first, textures=second.textures)], is_stack=True) == [0, 1]


def test_an_oocyte_that_is_being_turned_is_one_oocyte():
    video = [oocytes_in(frame.image) for frame in islice(enucleation(2), 0, 60, 3)]
    assert set(originals(oocyte_duplicates, video, is_stack=True)) == {0}


def test_oocytes_stored_without_a_texture_are_recognised_by_their_contours():
    images = [centred_oocyte(seed) for seed in range(6)]
    views = [oocytes_in(image) for image in [*images, as_jpeg(images[0], 90)]]
    bare = [replace(cells, textures=np.zeros_like(cells.textures)) for cells in views]
    assert originals(oocyte_duplicates, bare) == [*range(6), 0]


@pytest.mark.parametrize(("folder", "distinct"), [("sperm-human-phase", 1), ("sperm-boar-stained", 6)])
def test_real_frames_are_one_view_and_real_fields_are_not(real_images, folder, distinct):
    views = [heads_in(Image.open(path)) for path in sorted((real_images / folder / "images").iterdir())]
    assert len(set(originals(sperm_duplicates, views))) == distinct


def test_the_frames_of_several_oocytes_are_recognised_when_their_files_alternate():
    images = [centred_oocyte(seed) for seed in range(5)]
    turned = [np.rot90(image) for image in images]
    assert originals(oocyte_duplicates, map(oocytes_in, images + turned)) == [*range(5), *range(5)]
