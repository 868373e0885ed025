"""Nothing of the user's is replaced unasked, no file ends a batch, and a cancelled run never looks complete."""

import json
import os
import shutil

import cv2
import numpy as np
import pytest
import tifffile
from helpers import open_review, read, review_of, save, small_field, tables

from napari_gametes import OocyteSettings, SpermSettings, analyze_files, track_file
from napari_gametes.core.errors import InputError, OtherResultsError
from napari_gametes.oocyte.analysis import OocyteAnalysis
from napari_gametes.sperm.analysis import SpermAnalysis

SPERM = SpermSettings()


def fields(folder, *seeds):
    for number, seed in enumerate(seeds, start=1):
        save(folder / f"{number:03}.png", small_field(seed))
    return folder


def cancel_after(files):
    def progress(done, total, text):
        if done == files:
            raise KeyboardInterrupt

    return progress


@pytest.fixture
def extractions(monkeypatch):
    """Counts the pictures in which cells are looked for."""
    pictures = []
    for kind in (SpermAnalysis, OocyteAnalysis):

        def spy(self, picture, *arguments, extract=kind.extract, **options):
            pictures.append(picture)
            return extract(self, picture, *arguments, **options)

        monkeypatch.setattr(kind, "extract", spy)
    return pictures


@pytest.mark.parametrize(
    ("name", "seeds"), [("boar B", [9]), ("boar B", [7, 8, 9]), ("boar B", [1, 9]), ("boar B", [1]), ("boar A", [9])]
)
def test_another_study_with_equal_file_names_is_refused_once_the_first_is_archived(tmp_path, name, seeds):
    analyze_files(fields(tmp_path / "boar A", 1, 2, 3), out := tmp_path / "out", SPERM)
    before = tables(out)
    (tmp_path / "boar A").rename(tmp_path / "archived")
    with pytest.raises(OtherResultsError, match="other inputs"):
        analyze_files(fields(tmp_path / name, *seeds), out, SPERM)
    assert tables(out) == before and len(open_review(out).images.planes) == 3


def test_a_study_that_was_moved_resumes_without_finding_its_cells_again(tmp_path, extractions):
    analyze_files(fields(tmp_path / "boar A", 1, 2), out := tmp_path / "out", SPERM)
    shutil.copytree(tmp_path / "boar A", tmp_path / "server/boar A")
    shutil.rmtree(tmp_path / "boar A")
    save(tmp_path / "server/boar A/new.png", small_field(3))
    assert analyze_files(tmp_path / "server/boar A", out, SPERM).samples.pictures.tolist() == [3]
    assert len(extractions) == 3


@pytest.mark.parametrize("change", ["settings", "replaced", "added"])
@pytest.mark.parametrize("begin", [lambda images, out: open_review(out), lambda images, out: review_of(images)])
def test_an_older_windows_save_leaves_a_newer_batch_alone_unless_told(tmp_path, change, begin):
    analyze_files(images := fields(tmp_path / "in", 1), out := tmp_path / "out", SPERM)
    older = begin(images, out)
    before = tables(out)
    fields(images, *{"settings": [], "replaced": [2], "added": [1, 2]}[change])
    analyze_files(images, out, SpermSettings(pixel_size=0.2) if change == "settings" else SPERM, overwrite=True)
    newer = tables(out)
    with pytest.raises(OtherResultsError):
        older.save(out)
    assert tables(out) == newer != before
    older.save(out, overwrite=True)
    assert tables(out) == before


def test_a_window_saves_over_its_own_results_with_any_settings(tmp_path):
    analyze_files(images := fields(tmp_path / "in", 1), out := tmp_path / "out", SPERM)
    review = open_review(out)
    analyze_files(images, out, SPERM)
    for threshold in (3.0, 2.0):
        review.change_settings(threshold=threshold)
        assert review.save(out).samples.threshold.tolist() == [threshold]


def test_a_cancelled_run_says_so_when_opened_and_when_saved(tmp_path):
    fields(tmp_path / "in/a", 1, 2)
    fields(tmp_path / "in/b", 3, 4)
    with pytest.raises(KeyboardInterrupt):
        analyze_files(tmp_path / "in", out := tmp_path / "out", SPERM, jobs=1, progress=cancel_after(1))
    assert not tables(out) and json.loads((out / "run.json").read_text())["finished"] is False
    for _ in range(2):
        review = open_review(out)
        assert "Incomplete: the run stopped before 3 of its 4 files" in review.warnings[0]
        review.save(out)
        assert read(out, "errors").file.tolist() == ["a/002.png", "b/001.png", "b/002.png"]
        assert "Incomplete" in read(out, "samples").note[0]
    assert analyze_files(tmp_path / "in", out, SPERM).errors.empty


@pytest.mark.parametrize("change", ["nothing", "replaced", "settings"])
def test_a_cancelled_rerun_keeps_the_old_tables_only_while_they_are_true(tmp_path, change):
    analyze_files(images := fields(tmp_path / "in", 1, 2), out := tmp_path / "out", SPERM)
    before = tables(out)
    if change == "replaced":
        save(images / "002.png", small_field(3))
    settings = SpermSettings(min_area=0.3) if change == "settings" else SPERM
    with pytest.raises(KeyboardInterrupt):
        analyze_files(images, out, settings, jobs=1, overwrite=True, progress=cancel_after(1))
    is_true = change == "nothing"
    assert tables(out) == (before if is_true else {}) and (out / "report.html").exists() == is_true
    assert list(open_review(out).images.errors) == ([] if is_true else ["002.png"])


@pytest.mark.parametrize(("kept_share", "overwrite"), [(0, False), (0, True), (0.6, False)])
def test_good_tracks_outlive_a_rerun_on_a_damaged_video(tmp_path, oocyte, kept_share, overwrite):
    video = tmp_path / "video.tif"
    with tifffile.TiffWriter(video) as file:
        for _ in range(6):
            file.write(oocyte.image, metadata=None)
    track_file(video, out := tmp_path / "out", OocyteSettings(stack="frames"))
    before = {path: path.read_bytes() for path in out.rglob("*.*")}
    video.write_bytes(video.read_bytes()[: int(kept_share * video.stat().st_size)])
    with pytest.raises(InputError, match="holds the tracks of 6 frames"):
        track_file(video, out, OocyteSettings(stack="frames"), overwrite=overwrite)
    assert {path: path.read_bytes() for path in out.rglob("*.*")} == before


@pytest.mark.parametrize(
    "change", [{"threshold": 1.5}, {"pixel_size": 0.2}, {"sample_by": "file"}, {"use_corrections": False}]
)
def test_a_setting_that_acts_on_stored_cells_finds_none_again(tmp_path, deviation_model, extractions, change):
    images = fields(tmp_path / "in", 1, 2)
    analyze_files(images, out := tmp_path / "out", SPERM, model=deviation_model)
    analyze_files(images, out, SpermSettings(**change), model=deviation_model, overwrite=True)
    assert len(extractions) == 2
    analyze_files(images, fresh := tmp_path / "fresh", SpermSettings(**change), model=deviation_model)
    assert tables(out) == tables(fresh)
    assert (out / "masks/001.png.tif").read_bytes() == (fresh / "masks/001.png.tif").read_bytes()


@pytest.mark.parametrize(("min_score", "pictures"), [(0.999, 4), (0.2, 4), (0.001, 8)])
def test_a_new_least_score_gives_what_a_fresh_run_does(dish, tmp_path, extractions, min_score, pictures):
    analyze_files(dish, out := tmp_path / "out", OocyteSettings())
    analyze_files(dish, out, OocyteSettings(min_score=min_score), overwrite=True)
    assert len(extractions) == pictures
    analyze_files(dish, tmp_path / "fresh", OocyteSettings(min_score=min_score))
    assert tables(out) == tables(tmp_path / "fresh")


@pytest.mark.skipif(os.name == "nt", reason="Windows limits the whole path")
def test_the_longest_file_names_are_analysed_and_reopened(tmp_path):
    names = ["猪" * 83 + f"{number}.png" for number in range(2)]
    for seed, name in enumerate(names):
        save(tmp_path / "in" / name, small_field(seed))
    assert analyze_files(tmp_path / "in", out := tmp_path / "out", SPERM).errors.empty
    assert open_review(out).table().file.unique().tolist() == names and len(list((out / "masks").iterdir())) == 2


@pytest.mark.parametrize("error", [MemoryError(), cv2.error("Insufficient memory"), IndexError("surprise")])
def test_whatever_one_file_raises_the_others_get_their_tables(tmp_path, monkeypatch, error):
    def extract(self, picture, masks, real=SpermAnalysis.extract):
        if np.array_equal(picture.planes[0], small_field(2)):
            raise error
        return real(self, picture, masks)

    monkeypatch.setattr(SpermAnalysis, "extract", extract)
    result = analyze_files(fields(tmp_path / "in", 1, 2, 3), tmp_path / "out", SPERM, jobs=1)
    assert result.errors.file.tolist() == ["002.png"] and result.samples.pictures.tolist() == [2]
    assert "Incomplete: errors in 1 of its files" in result.samples.note[0]


@pytest.mark.parametrize("key", ["files", "settings", "model", "written", "finished"])
def test_a_damaged_run_file_gives_a_message_and_changes_nothing(gametes, tmp_path, key):
    analyze_files(images := fields(tmp_path / "in", 1), out := tmp_path / "out", SPERM)
    before = tables(out)
    (out / "run.json").write_text((out / "run.json").read_text().replace(f'"{key}"', '"other"'))
    status, output = gametes("sperm", "analyze", images, "--out", out, "--overwrite")
    assert status == 2 and "run.json is damaged" in output and tables(out) == before
