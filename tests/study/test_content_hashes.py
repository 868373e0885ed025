"""A correction belongs to an image's content, whatever its file is called and wherever it was made."""

import json
import os
import shutil
import time
from pathlib import Path

import numpy as np
import pytest
import tifffile
from helpers import cells_of, open_review, read, review_of, said, save, scored_ids, small_field, tables
from PIL import Image

from napari_gametes import OocyteSettings, SpermSettings, analyze_files, analyze_sperm
from napari_gametes.oocyte.bodies import NO_POLAR_BODY
from napari_gametes.oocyte.simulate.still import oocyte_image
from napari_gametes.study.corrections import journal
from napari_gametes.study.corrections.edits import corrections_from_labels
from napari_gametes.study.stills.labelling import set_label

SPERM = SpermSettings()
FIRST_RELEASE = Path(__file__).parents[1] / "stored/1/laboratory"


@pytest.fixture
def images(tmp_path):
    save(tmp_path / "in/1.bmp", small_field(1))
    return tmp_path / "in"


@pytest.fixture
def out(images, tmp_path):
    return analyze_files(images, tmp_path / "out", SPERM).folder


def label_first(review, value, file=None):
    set_label(review, scored_ids(review, file)[0], value)


def draw_a_cell(review):
    mask = review.results.stack.mask(0)
    mask[2:12, 200:230] = 99
    review.correct(corrections_from_labels(review.results.stack, mask))


@pytest.mark.parametrize("keeps_time", [False, True])
def test_corrections_skip_a_replaced_image_and_apply_again_when_it_is_restored(images, out, keeps_time):
    review = open_review(out)
    label_first(review, "coiled")
    draw_a_cell(review)
    analyze_files(images, out, SPERM)
    corrected, status = tables(out), (images / "1.bmp").stat()

    save(images / "1.bmp", small_field(2))
    if keeps_time:
        os.utime(images / "1.bmp", ns=(status.st_atime_ns, status.st_mtime_ns))
    review = open_review(out)
    assert "another image" in review.warnings[0] and review.images.try_read(0) is None
    result = analyze_files(images, out, SPERM, overwrite=True)
    assert (result.corrections, result.unplaced) == (0, 2)
    assert read(out, "unplaced_corrections").kind.tolist() == ["label", "outline"]
    np.testing.assert_allclose(read(out, "heads").y, analyze_sperm(small_field(2)).table.y, atol=1e-3)
    assert (
        not said(read(out, "heads")) and not said(cells_of(open_review(out))) and not said(cells_of(review_of(images)))
    )

    save(images / "1.bmp", small_field(1))
    assert analyze_files(images, out, SPERM, overwrite=True).unplaced == 0
    assert tables(out)["heads.csv"] == corrected["heads.csv"]


def test_a_renamed_converted_or_moved_image_keeps_its_corrections(images, out, user_folders):
    label_first(open_review(out), "coiled")
    shutil.rmtree(user_folders)  # as on a colleague's computer
    (images / "1.bmp").unlink()
    Image.fromarray(small_field(1)).convert("RGB").save(images / "renamed.png")
    assert analyze_files(images, out, SPERM, overwrite=True).unplaced == 0
    assert said(read(out, "heads")) == {"renamed.png": ["coiled"]}


def test_videos_with_the_same_ends_share_corrections_only_in_identical_frames(tmp_path):
    blank = np.zeros_like(small_field(1))
    for name, middle in (("a", (1, 3)), ("b", (2, 3))):
        frames = np.array([blank, *map(small_field, middle), blank])
        tifffile.imwrite(tmp_path / f"{name}.tif", frames, imagej=True, metadata={"axes": "TYX"})
    review = review_of(tmp_path / "a.tif")
    for cell in cells_of(review).query("status == 'scored'").itertuples():
        set_label(review, cell.id, "rejected")
    other = review_of(tmp_path / "b.tif")
    assert set(cells_of(other).query("status == 'rejected'").frame) == {2} and not other.unplaced


def test_correcting_and_undoing_apply_to_identical_images_at_once(tmp_path):
    for name in ("a/1.png", "b/copy.png"):
        save(tmp_path / "in" / name, small_field(1))
    review = review_of(tmp_path / "in")
    label_first(review, "rejected")
    assert [summary["excluded_rejected"] for summary in review.summaries()] == [1, 1]
    review.undo()
    assert not said(cells_of(review))


def test_a_batch_applies_copies_and_reports_corrections_from_napari(gametes, images, tmp_path, user_folders):
    review = review_of(images)
    label_first(review, "coiled")
    draw_a_cell(review)
    arguments = ["sperm", "analyze", images, "--out"]
    status, output = gametes(*arguments, out := tmp_path / "out")
    assert status == 0 and "Corrections applied: 2." in output and "in napari: 2." in output
    assert said(read(out, "heads")) == {"1.bmp": ["coiled"]} and 99 in tifffile.imread(out / "masks/1.bmp.tif")
    assert "Corrections applied: 2." in (out / "report.html").read_text("utf-8")

    automatic = analyze_sperm(small_field(1)).table
    assert automatic.reviewed_class.isna().all(), "a function on arrays reads no correction"
    for folder in (tmp_path / "machine", out):
        assert "orrections" not in gametes(*arguments, folder, "--no-corrections", "--overwrite")[1].replace(
            str(folder), ""
        )
        assert not said(read(folder, "heads")) and len(read(folder, "heads")) == len(automatic)
        assert 99 not in tifffile.imread(folder / "masks/1.bmp.tif")
    assert "automatic results alone" in open_review(out).warnings[0]

    shutil.rmtree(user_folders)
    result = analyze_files(images, out, SPERM, overwrite=True)
    assert (result.corrections, result.copied) == (2, 0) and len(read(out, "heads")) == len(automatic) + 1


def test_undoing_reaches_a_batch_that_had_copied_the_correction(images, out):
    review = review_of(images)
    label_first(review, "coiled")
    assert analyze_files(images, out, SPERM).copied == 1
    review.undo()
    assert analyze_files(images, out, SPERM).corrections == 0 and not said(read(out, "heads"))


def test_a_verdict_on_one_oocyte_never_reaches_the_next_study(tmp_path):
    for day, seed in (("monday", 3), ("tuesday", 4)):
        save(tmp_path / day / "1.png", oocyte_image(seed).image)
    analyze_files(tmp_path / "monday", out := tmp_path / "out", OocyteSettings())
    set_label(open_review(out), 1, NO_POLAR_BODY)
    assert analyze_files(tmp_path / "tuesday", out, OocyteSettings(), overwrite=True).unplaced == 1
    for cells in (
        read(out, "oocytes"),
        cells_of(open_review(out)),
        cells_of(review_of(tmp_path / "tuesday", OocyteSettings())),
    ):
        assert cells.polar_body.tolist() == [True] and cells.reviewed_polar_body.isna().all()


@pytest.mark.parametrize("clock", [lambda real=time.time_ns: real() - 3600 * 10**9, lambda: 10**18])
def test_two_windows_lose_no_step_whatever_the_clock_does(images, out, monkeypatch, clock):
    label_first(open_review(out), "first")
    monkeypatch.setattr(time, "time_ns", clock)
    one, other = open_review(out), open_review(out)
    _, second, third, fourth = scored_ids(one)[:4]
    set_label(one, second, "one")
    set_label(other, third, "other")
    set_label(one, fourth, "undone")
    set_label(other, second, "last word")
    one.undo()
    expected = {"1.bmp": ["first", "last word", "other"]}
    assert said(cells_of(one)) == expected
    other.save(out)
    one.save(out)
    assert said(read(out, "heads")) == said(cells_of(other)) == expected


@pytest.mark.parametrize(
    "damage",
    [
        b"\0" * 80,
        b'{"format": 2, "step": 17',
        b"[1]",
        b'{"format": 2, "step": 1, "corrections": [{"kind": "x"}]}',
        b"\xff",
    ],
)
def test_a_damaged_line_is_reported_and_the_others_are_kept(gametes, images, out, user_folders, damage):
    review = open_review(out)
    for cell in scored_ids(review)[:3]:
        set_label(review, cell, "normal")
    first, _, third = (out / "corrections.jsonl").read_bytes().splitlines()
    (out / "corrections.jsonl").write_bytes(b"\r\n".join([b"\xef\xbb\xbf" + first, damage, third, b"", b""]))
    shutil.rmtree(user_folders)
    assert "corrections.jsonl: 1 (line 2)" in open_review(out).warnings[0]
    assert "corrections.jsonl: 1 (line 2)" in gametes("sperm", "analyze", images, "--out", out)[1]
    assert "(line 2)" in (out / "report.html").read_text("utf-8")
    assert said(read(out, "heads")) == {"1.bmp": ["normal", "normal"]}


def test_the_cost_of_opening_is_linear_in_the_corrections(tmp_path, monkeypatch):
    """Accesses to a step's attributes are counted, so that no clock is needed."""
    accesses = {}
    for count in (4, 16):
        for number in range(count):
            image = small_field(1, heads=2).copy()
            image[0, 0] = count + number
            save(tmp_path / f"{count}/{number}.png", image)
        review = review_of(tmp_path / str(count))
        for cell in cells_of(review).id:
            set_label(review, cell, "normal")
        review.save(tmp_path / f"out {count}")
        seen = []

        def count_access(step, name, seen=seen):
            seen.append(name)
            return object.__getattribute__(step, name)

        with monkeypatch.context() as patch:
            patch.setattr(journal.Step, "__getattribute__", count_access)
            open_review(tmp_path / f"out {count}")
        accesses[count] = len(seen)
    assert 0 < accesses[16] <= 4 * accesses[4]


@pytest.fixture
def first_release(tmp_path):
    return Path(shutil.copytree(FIRST_RELEASE, tmp_path / "laboratory", copy_function=shutil.copy))


def rerun_sperm(laboratory):
    inputs = sorted((laboratory / "images/boar").iterdir())[:2]
    return analyze_files(inputs, laboratory / "sperm-results", SPERM, overwrite=True)


@pytest.mark.parametrize("is_saved_first", [False, True])
def test_first_release_corrections_follow_the_image_not_its_name_or_time(first_release, is_saved_first):
    out, boar = first_release / "sperm-results", first_release / "images/boar"
    before = said(read(out, "heads"))
    shutil.copy(boar / "field-3.jpg", boar / "field-0.jpg")
    if is_saved_first:
        review = open_review(out)
        assert "field-0.jpg" in review.warnings[0] and said(cells_of(review)) == before
        review.save(out)
    result = rerun_sperm(first_release)
    unplaced = read(out, "unplaced_corrections")
    assert set(unplaced.file) == {"field-0.jpg"} and unplaced.value.tolist() == before["field-0.jpg"]
    assert not said(read(out, "heads")) and result.corrections == 2, "the erasing and drawing in the other file"
    assert not said(cells_of(review_of(boar / "field-3.jpg")))


def test_first_release_oocyte_corrections_follow_the_image(first_release):
    out, dish = first_release / "oocyte-results", first_release / "images/dish"
    before = read(out, "oocytes").reviewed_polar_body.fillna("").tolist()
    save(dish / "1.jpg", oocyte_image(77).image)
    analyze_files(dish, out, OocyteSettings(), overwrite=True)
    assert before == [True, False, "", True]
    assert read(out, "oocytes").reviewed_polar_body.fillna("").tolist() == [True, "", "", True]
    assert read(out, "unplaced_corrections").file.tolist() == ["1.jpg"]


def test_first_release_corrections_survive_a_run_without_their_image(first_release):
    out, file = first_release / "sperm-results", first_release / "images/boar/field-0.jpg"
    before, contents = said(read(out, "heads")), file.read_bytes()
    file.write_bytes(b"")  # as a cloud folder leaves it
    assert rerun_sperm(first_release).unplaced == 5
    file.write_bytes(contents)
    assert rerun_sperm(first_release).unplaced == 0 and said(read(out, "heads")) == before


def test_first_release_corrections_can_be_undone_with_or_without_their_images(first_release):
    out = first_release / "sperm-results"
    before = said(read(out, "heads"))["field-0.jpg"]
    open_review(out).undo()  # the erasing and drawing
    (first_release / "images").rename(first_release / "away")
    open_review(out).undo()  # the last label
    (first_release / "away").rename(first_release / "images")
    result = rerun_sperm(first_release)
    assert result.unplaced == 0 and said(read(out, "heads"))["field-0.jpg"] == before[:-1]


def test_a_batch_finds_first_release_corrections_in_the_users_folder(first_release, user_folders, tmp_path):
    shutil.copytree(first_release / "user-data", user_folders, dirs_exist_ok=True)
    renamed = (first_release / "images/boar/field-2.jpg").rename(first_release / "images/boar/renamed.jpg")
    assert analyze_files(renamed, out := tmp_path / "out", SPERM).copied == 2
    assert said(read(out, "heads")) == {"renamed.jpg": ["non-normal", "rejected"]}
    assert {json.loads(line)["format"] for line in (out / "corrections.jsonl").read_text().splitlines()} == {2}
