"""Teaching the finder, on a simulated microscope whose heads are unlike those that the networks were trained on."""

import cv2
import numpy as np
import pandas as pd
import pytest
import tifffile
from helpers import cells_of, grainy_heads, nearest, open_review, read, review_of, save, small_field
from typer.testing import CliRunner

from napari_gametes import (
    FinderScore,
    GametesError,
    OocyteSettings,
    SpermSettings,
    analyze_files,
    analyze_sperm,
    evaluate_finder,
    teach_finder,
)
from napari_gametes.cli.sperm import app
from napari_gametes.io.archive import read_archive, write_archive
from napari_gametes.sperm.simulate.field import sperm_field
from napari_gametes.sperm.teach import teaching as teaching_module
from napari_gametes.sperm.teach.finder import Coefficients
from napari_gametes.sperm.teach.marking import are_heads, collect_marked_fields, toggle_head
from napari_gametes.sperm.teach.marks import read_marked_fields
from napari_gametes.study.images import ImageSet


def write_points(path, **points_by_stem):
    rows = [(f"{stem}.png", y, x) for stem, points in points_by_stem.items() for y, x in points]
    pd.DataFrame(rows, columns=["file", "y", "x"]).to_csv(path, index=False)
    return path


def find_heads(image, **options):
    return analyze_sperm(image, **options).table.query("status != 'debris'")


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    save(folder / "teach/a.png", grainy_heads(1)[0])
    write_points(folder / "teach.csv", a=grainy_heads(1)[1])
    for stem, seed in (("b", 2), ("c", 3)):
        save(folder / f"study/{stem}.png", grainy_heads(seed)[0])
    write_points(folder / "study.csv", b=grainy_heads(2)[1], c=grainy_heads(3)[1])
    arguments = ["teach", folder / "teach", "--points", folder / "teach.csv", "--out", folder / "finder.npz"]
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0 and "is kept" in result.output and "Before: " in result.output
    return folder


def test_one_field_teaches_heads_that_the_detector_never_proposed(lab):
    image, centres = grainy_heads(2)
    everything = analyze_sperm(image).table
    unproposed = centres if everything.empty else centres[nearest(everything, centres)[1] > 10]
    assert len(unproposed) >= 5
    assert (nearest(find_heads(image, finder=lab / "finder.npz"), unproposed)[1] < 8).mean() > 0.85
    before, after = (
        sum(evaluate_finder(lab / "study", lab / "study.csv", finder).values(), FinderScore())
        for finder in (None, lab / "finder.npz")
    )
    assert before.f1 < 0.6 and after.f1 > 0.92


def test_a_taught_finder_finds_nothing_in_an_empty_field_and_leaves_other_magnifications_alone(lab):
    assert find_heads(grainy_heads(5, heads=0)[0], finder=lab / "finder.npz").empty
    image = small_field(2)
    assert len(find_heads(image)) == 8 and find_heads(image, finder=lab / "finder.npz").equals(find_heads(image))


def test_results_keep_their_finder_and_are_not_resumed_with_another(lab, tmp_path):
    finder = tmp_path / "mine.npz"
    finder.write_bytes((lab / "finder.npz").read_bytes())
    analyze_files(lab / "study", tmp_path / "out", SpermSettings(), finder=finder, jobs=1)
    finder.unlink()
    assert len(read(tmp_path / "out", "heads").query("status != 'debris'")) == pytest.approx(72, abs=5)
    assert open_review(tmp_path / "out").analysis.finder.name == "mine"
    with pytest.raises(GametesError, match=r"another finder \(mine\)"):
        analyze_files(lab / "study", tmp_path / "out", SpermSettings(), jobs=1)
    analyze_files(lab / "study", tmp_path / "out", SpermSettings(), jobs=1, overwrite=True)
    assert len(read(tmp_path / "out", "heads").query("status != 'debris'")) < 50
    assert not (tmp_path / "out/finder-used.npz").exists()


def test_teaching_that_makes_results_worse_writes_the_bundled_finder(tmp_path, monkeypatch):
    field = sperm_field(1, heads=20, margin=40)
    save(tmp_path / "a.png", field.image)
    write_points(tmp_path / "points.csv", a=[head.centre for head in field.heads])

    def too_strict(fields, search, fit=teaching_module.fit_coefficients):
        fitted, candidates = fit(fields, search)
        return Coefficients(fitted.spot_filter, np.append(np.zeros(len(fitted.correction) - 1), -9), 0), candidates

    monkeypatch.setattr(teaching_module, "fit_coefficients", too_strict)
    arguments = ["teach", tmp_path / "a.png", "--points", tmp_path / "points.csv", "--out", tmp_path / "f.npz"]
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code == 0 and "the bundled finder stays" in result.output
    assert analyze_sperm(field.image, finder=tmp_path / "f.npz").table.equals(analyze_sperm(field.image).table)


def test_the_scores_are_cross_validated(tmp_path):
    """Random marks can be memorised, but not predicted."""
    rng = np.random.default_rng(0)
    save(tmp_path / "a.png", cv2.GaussianBlur(rng.normal(128, 60, (150, 200)), (0, 0), 2).astype(np.uint8))
    write_points(tmp_path / "points.csv", a=rng.uniform(15, (135, 185), (24, 2)))
    _, teaching = teach_finder(tmp_path / "a.png", tmp_path / "points.csv")
    assert teaching.after.found + teaching.after.missed >= 20 and teaching.after.f1 < 0.3


def test_only_the_region_need_be_marked(lab, tmp_path):
    _, centres = grainy_heads(1)
    points = write_points(tmp_path / "points.csv", a=centres[centres[:, 0] < 170])
    finder, _ = teach_finder(lab / "teach", points, SpermSettings(region="0,0 170,400"))
    assert sum(evaluate_finder(lab / "study", lab / "study.csv", finder).values(), FinderScore()).f1 > 0.9


def test_paths_may_be_strings_and_the_results_print_in_one_line(lab):
    finder, teaching = teach_finder(str(lab / "teach"), str(lab / "teach.csv"))
    scores = evaluate_finder([str(lab / "study/b.png"), lab / "study/c.png"], str(lab / "study.csv"), finder)
    assert scores == evaluate_finder(lab / "study", lab / "study.csv", str(lab / "finder.npz"))
    for result in (finder, teaching, scores["b.png"]):
        assert len(repr(result)) < 80 and "\n" not in repr(result)


def test_evaluate_counts_missed_and_false_heads(tmp_path):
    field = sperm_field(1, (300, 400), heads=8, touching=0, debris=0, margin=40)
    save(tmp_path / "a.png", field.image)
    centres = np.array([head.centre for head in field.heads])
    places = np.mgrid[50:250:10, 50:350:10].reshape(2, -1).T
    empty = places[np.linalg.norm(places[:, None] - centres, axis=2).min(axis=1).argmax()]
    points = write_points(tmp_path / "points.csv", a=[*centres[2:], empty])
    result = CliRunner().invoke(app, ["evaluate", str(tmp_path), "--points", str(points)], catch_exceptions=False)
    assert "All: 6 of 7 found, 1 missed, 2 false. F1 0.800" in result.output


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header, arrays: header.update(format=99), "newer"),
        (lambda header, arrays: header.update(kind="sperm model"), "of the kind"),
        (lambda header, arrays: arrays.update({"rules.correction": np.zeros(3)}), "damaged"),
    ],
)
def test_a_newer_or_damaged_finder_or_another_kind_of_file_is_refused(lab, tmp_path, change, message):
    header, arrays = read_archive(lab / "finder.npz")
    change(header, arrays)
    write_archive(tmp_path / "f.npz", header, arrays, compress=True)
    with pytest.raises(GametesError, match=message):
        analyze_sperm(small_field(1), finder=tmp_path / "f.npz")


@pytest.mark.parametrize("settings", [SpermSettings(as_published=True), SpermSettings(crops=True), OocyteSettings()])
def test_a_finder_is_refused_where_it_would_be_ignored(lab, tmp_path, settings):
    with pytest.raises(GametesError, match="taught finder"):
        analyze_files(lab / "study", tmp_path / "out", settings, finder=lab / "finder.npz")


def read_marks(folder, text):
    (folder / "points.csv").write_text(text, "utf-8")
    images = ImageSet.from_paths([folder / "in"], SpermSettings())
    fields = read_marked_fields(images, folder / "points.csv")
    return {images.name_of(plane): field.points.tolist() for plane, field in fields.items()}


@pytest.fixture
def two_files(tmp_path):
    for name in ("001", "002"):
        save(tmp_path / f"in/{name}.png", np.zeros((60, 80), np.uint8))
    return tmp_path


@pytest.mark.parametrize(
    "text",
    [
        "file,y,x\n002.png,10.5,70\n002.png,10.5,70\n",
        "\ufeffsep=;\r\nMarks of Monday;;\r\n\r\n X ; Y ;File\r\n70;10,5;002.PNG\r\n;;\r\n",
        "file\ty\tx\n2\t10.5\t70\n",
        "file,y,x\nC:\\lab\\in\\002.png,10.5,70\n",
        "index,axis-0,axis-1,axis-2\n0,1.0,10.5,70.0\n",
        " ,Label,Area,Mean,X,Y\n1,002.png:0011-0070,0,12,70.5,11\n",
        " ,Area,X,Y,Slice\n1,0,70.5,11,2\n",
    ],
)
def test_points_are_read_as_users_and_programs_save_them(two_files, text):
    assert read_marks(two_files, text) == {"002.png": [[10.5, 70]]}


def test_points_are_read_from_a_workbook(two_files):
    pd.DataFrame({"File": ["002.png"], "Y": [10.5], "X": [70]}).to_excel(two_files / "p.xlsx", startrow=2, index=False)
    fields = read_marked_fields(ImageSet.from_paths([two_files / "in"], SpermSettings()), two_files / "p.xlsx")
    assert fields[1].points.tolist() == [[10.5, 70]]


def test_fijis_micrometres_become_pixels(tmp_path):
    (tmp_path / "in").mkdir()
    pixels = np.zeros((60, 80), np.uint8)
    tifffile.imwrite(tmp_path / "in/a.tif", pixels, imagej=True, resolution=(4, 4), metadata={"unit": "um"})
    assert read_marks(tmp_path, " ,X,Y\n1,17.625,2.75\n") == {"a.tif": [[10.5, 70]]}
    assert read_marks(tmp_path, "y,x\n2.75,17.625\n") == {"a.tif": [[2.75, 17.625]]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y,x\n10,70\n", "which of the 2 images"),
        ("file,y,x\n003.png,10,70\n", "'003.png', which is not among"),
        ("file,y,x\n002.png,70,10\n", "outside 002.png"),
        ("file,y,x\n002.png,10,70\n002.png,,3\n", "line 3: y must be a number"),
        ("file,y,x\n002.png,10,5,70,5\n", "line 2: it has more values"),
        ("file,row,x\n002.png,10,70\n", "no column 'y'"),
        ("file,y,x\n", "no points"),
    ],
)
def test_the_error_for_a_bad_table_names_the_cause(two_files, text, message):
    with pytest.raises(GametesError, match=message):
        read_marks(two_files, text)


def test_a_click_outlines_a_missed_head_and_another_rejects_it(tmp_path):
    field = sperm_field(1, (300, 400), heads=8, touching=0, debris=0, margin=40)
    review = review_of(save(tmp_path / "a.png", field.image), SpermSettings(region="0,0 150,400"))

    def heads():
        frame = review.results.stack.frames[0]
        return frame.cells[are_heads(frame)]

    known = heads().centres
    missed = [head for head in field.heads if head.centre[0] > 150]
    assert len(known) and missed
    for head in missed:
        toggle_head(review, 0, head.centre + np.array([4, -5]))
        assert np.linalg.norm(heads().centres[-1] - head.centre) < 1.5
        assert heads().poses.lengths[-1] == pytest.approx(head.length, rel=0.08)
    assert len(collect_marked_fields(review, [0])[0].points) == 8

    for point, count in ((known[0], 7), (missed[0].centre, 6), (known[0], 7), (missed[0].centre, 8)):
        toggle_head(review, 0, point)
        assert len(heads()) == count


def test_a_click_finds_the_size_of_the_first_head_in_a_field(tmp_path):
    field = sperm_field(1, (300, 400), heads=3, touching=0, debris=0, margin=60)
    review = review_of(save(tmp_path / "a.png", field.image), SpermSettings(region="0,0 5,5"))
    toggle_head(review, 0, field.heads[0].centre + 3)
    assert cells_of(review).length_px.tolist() == [pytest.approx(field.heads[0].length, rel=0.08)]
