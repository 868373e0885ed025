"""The papers' steps as layers, and the QC images."""

import numpy as np
import pytest
from PIL import Image
from skimage.color import deltaE_cie76, rgb2lab

from napari_gametes import (
    OocyteSettings,
    SpermSettings,
    analyze_files,
    analyze_oocytes,
    analyze_sperm,
    paper_steps,
    samples,
    to_layers,
    track_oocytes,
    track_sperm,
    write_qc_images,
)
from napari_gametes.core.errors import InputError
from napari_gametes.io.discovery import find_sources
from napari_gametes.learning import network
from napari_gametes.sperm.stills.layers import PART_COLOURS
from napari_gametes.study.qc import QcCell, QcField, write_qc
from napari_gametes.vision import palette
from napari_gametes.vision.drawing import Overlay


def by_name(layers):
    return {options["name"]: (data, options) for data, options, _ in layers}


def test_the_sperm_steps_end_in_the_published_deviation(field):
    published = analyze_sperm(field.image, settings=SpermSettings(as_published=True))
    head = published.table.loc[published.table.deviation.idxmax()]
    layers = paper_steps(field.image, SpermSettings(), label=head.label)
    steps = by_name(layers)

    titles = ["Smoothed", "Otsu mask", "45% rule", "Ellipse", "Turned head", "35 x 19 pattern", "Model mean"]
    assert [options["name"] for _, options, kind in layers if kind == "image"] == [*titles, "Model SD", "Deviation"]
    assert (steps["Otsu mask"][0] > 0)[published.labels > 0].mean() > 0.95
    deviation, options = steps["Deviation"]
    assert deviation.shape == (19, 35) and deviation.max() == pytest.approx(head.deviation, abs=0.01)
    assert "4.25" in options["metadata"]["caption"]
    (box,), _ = steps["Deviation, marks"]
    assert tuple(box[:4].mean(axis=0)) == np.unravel_index(deviation.argmax(), deviation.shape)


def test_the_area_rule_shows_what_it_removes(field):
    def red_pixels(min_area):
        image, _ = by_name(paper_steps(field.image, SpermSettings(min_area=min_area)))[f"{min_area:.0%} rule"]
        return (image == palette.rgb(palette.VERMILION)).all(axis=-1).sum()

    assert red_pixels(0) == 0 < red_pixels(1)


def test_the_oocyte_steps_reach_the_published_result_with_no_network(monkeypatch):
    image = samples.oocytes()["porcine"]
    published = analyze_oocytes(image, settings=OocyteSettings(as_published=True))
    monkeypatch.setattr(network, "_session", None)
    steps = by_name(paper_steps(image, OocyteSettings()))

    (contour,), _ = steps["Active contour, marks"]
    assert np.allclose(contour[:-1], published.cells.outlines[0], atol=0.01)
    assert steps["Patch 1"][0].shape == (64, 64) and steps["Binarised body"][0].any()
    assert steps["HOG 1, weighted"][1]["metadata"]["caption"] == f"{published.table.score[0]:.2f}, accepted"
    region, options = steps["Binary region"]
    centre = (published.cells.centres[0] - options["translate"]) / options["scale"]
    assert region[tuple(centre.round().astype(int))]


def test_the_central_hog_blocks_are_drawn_with_their_weight():
    hog, _ = by_name(paper_steps(samples.oocytes()["porcine"], OocyteSettings()))["HOG 1, weighted"]
    block = len(hog) // 5
    assert hog[:block].max() < 0.5 * hog[block:-block, block:-block].max()


@pytest.mark.parametrize("settings", [SpermSettings(), OocyteSettings()])
def test_an_empty_image_gives_the_first_steps_only(settings):
    image = np.random.default_rng(0).normal(120, 2, (200, 260)).astype(np.uint8)
    assert 3 <= len(paper_steps(image, settings)) <= 6
    with pytest.raises(InputError, match="no cell 7"):
        paper_steps(image, settings, label=7)


def test_no_part_has_a_colour_like_that_of_a_class():
    parts = [*PART_COLOURS.values(), palette.MEMBRANE, palette.ZONA, palette.POLAR_BODY, palette.CANDIDATE]
    parts, classes = (rgb2lab(np.array(list(map(palette.rgb, each))) / 255) for each in (parts, palette.CLASSES))
    assert deltaE_cie76(parts[:, None], classes[None]).min() > 20


def test_every_layer_with_items_names_their_cells(field):
    video = samples.enucleation_video()[:5]
    results = [analyze_sperm(field.image), analyze_oocytes(video[0]), list(track_oocytes(video))]
    for result in [*results, track_sperm(samples.swimming_sperm()[:25])]:
        for data, options, kind in to_layers(result):
            if kind not in ("image", "labels"):
                names = options["features"].get("label", options["features"].get("track"))
                assert len(names) == len(data) and (np.asarray(names) > 0).all(), options["name"]


def test_candidates_are_hidden_and_stay_inside_the_image(oocyte):
    right = int(oocyte.cells[0].membrane[:, 1].max()) + 4
    result = analyze_oocytes(oocyte.image[:, :right], settings=OocyteSettings(cosine_threshold=1))
    paths, options = by_name(to_layers(result))["candidates"]
    assert not options["visible"] and np.vstack(paths)[:, 1].max() <= right - 1


def test_qc_draws_each_field_and_is_never_analysed_itself(gametes, study, tmp_path):
    analyze_files(study, tmp_path / "results", SpermSettings(), jobs=1)
    assert gametes("qc", tmp_path / "results", "--out", study)[0] == 0
    drawn = sorted(path.relative_to(study).as_posix() for path in study.rglob("*.qc.png"))
    assert drawn[:4] == [*(f"doubtful-{number}.qc.png" for number in (1, 2, 3)), "fields/boar A/field 0.png.qc.png"]
    assert len(drawn) == 9 and len(find_sources([study])) == 6
    assert gametes("qc", study, "--out", tmp_path / "qc")[0] == 2


def test_qc_draws_all_four_workflows_even_without_their_images(gametes, tmp_path):
    assert gametes("demo", "--out", tmp_path)[0] == 0
    for is_moved in (False, True):
        for name in ("sperm", "motility", "oocyte", "enucleation"):
            written = write_qc_images(tmp_path / name, tmp_path / "qc" / name)
            assert {path.parent.name for path in written} > {name}
            pixels = np.asarray(Image.open(written[0])).astype(int)
            assert (np.ptp(pixels, axis=-1) > 60).any() and (np.median(pixels) == 0) == is_moved
        if not is_moved:
            (tmp_path / "simulated-images").rename(tmp_path / "moved")


def test_a_contact_sheet_starts_with_the_most_doubtful_cell_of_any_field(tmp_path):
    def cell(doubt, grey):
        return QcCell(doubt, [], lambda: Overlay(np.full((9, 9, 3), (grey, 0, 255), np.uint8), 20, in_colour=True))

    pixels = np.zeros((4, 4, 3), np.uint8)
    many = QcField("a", pixels, [cell(np.nan, 10), *(cell(0.1, 50) for _ in range(100))])
    write_qc([many, QcField("b", pixels, [cell(0.5, 100), cell(0.9, 200)])], tmp_path)
    assert np.asarray(Image.open(tmp_path / "doubtful-1.qc.png"))[5, 5::24, 0][:3].tolist() == [200, 100, 50]
    write_qc([QcField("b", pixels, [cell(0.5, 100)])], tmp_path)
    assert [path.name for path in tmp_path.glob("doubtful*")] == ["doubtful-1.qc.png"]
