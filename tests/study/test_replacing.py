"""Results are not replaced without consent, no single file ends a batch, and a cancelled run never looks complete."""

import os

import pytest
from helpers import cells_of, open_review, review_of, save, small_field, tables

from napari_gametes import OocyteSettings, SpermSettings, analyze_files
from napari_gametes.core.errors import OtherResultsError
from napari_gametes.oocyte.stills.analysis import OocyteAnalysis
from napari_gametes.sperm.stills.analysis import SpermAnalysis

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
    """Lists the images that are searched for cells."""
    images = []
    for kind in (SpermAnalysis, OocyteAnalysis):

        def spy(self, picture, *arguments, extract=kind.extract, **options):
            images.append(picture)
            return extract(self, picture, *arguments, **options)

        monkeypatch.setattr(kind, "extract", spy)
    return images


@pytest.mark.parametrize("change", ["settings", "replaced", "added"])
@pytest.mark.parametrize("begin", [lambda images, out: open_review(out), lambda images, out: review_of(images)])
def test_saving_an_older_review_over_a_newer_batch_needs_overwrite(tmp_path, change, begin):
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


def test_a_review_saves_over_its_own_results_with_any_settings(tmp_path):
    analyze_files(images := fields(tmp_path / "in", 1), out := tmp_path / "out", SPERM)
    review = open_review(out)
    analyze_files(images, out, SPERM)
    for threshold in (3.0, 2.0):
        review.change_settings(threshold=threshold)
        assert review.save(out).samples.threshold.tolist() == [threshold]


@pytest.mark.parametrize("change", ["nothing", "replaced", "settings"])
def test_a_cancelled_rerun_keeps_the_old_tables_only_if_they_are_still_valid(tmp_path, change):
    analyze_files(images := fields(tmp_path / "in", 1, 2), out := tmp_path / "out", SPERM)
    before = tables(out)
    if change == "replaced":
        save(images / "002.png", small_field(3))
    settings = SpermSettings(min_area=0.3) if change == "settings" else SPERM
    with pytest.raises(KeyboardInterrupt):
        analyze_files(images, out, settings, jobs=1, overwrite=True, progress=cancel_after(1))
    is_valid = change == "nothing"
    assert tables(out) == (before if is_valid else {}) and (out / "report.html").exists() == is_valid
    assert list(open_review(out).images.errors) == ([] if is_valid else ["002.png"])


@pytest.mark.parametrize(
    "change", [{"threshold": 1.5}, {"pixel_size": 0.2}, {"sample_by": "file"}, {"use_corrections": False}]
)
def test_a_second_pass_setting_does_not_repeat_the_search(tmp_path, deviation_model, extractions, change):
    images = fields(tmp_path / "in", 1, 2)
    analyze_files(images, out := tmp_path / "out", SPERM, model=deviation_model)
    analyze_files(images, out, SpermSettings(**change), model=deviation_model, overwrite=True)
    assert len(extractions) == 2
    analyze_files(images, fresh := tmp_path / "fresh", SpermSettings(**change), model=deviation_model)
    assert tables(out) == tables(fresh)
    assert (out / "masks/001.png.tif").read_bytes() == (fresh / "masks/001.png.tif").read_bytes()


@pytest.mark.parametrize(("min_score", "searches"), [(0.999, 4), (0.2, 4), (0.001, 8)])
def test_a_rerun_with_another_min_score_equals_a_fresh_run(dish, tmp_path, extractions, min_score, searches):
    analyze_files(dish, out := tmp_path / "out", OocyteSettings())
    analyze_files(dish, out, OocyteSettings(min_score=min_score), overwrite=True)
    assert len(extractions) == searches
    analyze_files(dish, tmp_path / "fresh", OocyteSettings(min_score=min_score))
    assert tables(out) == tables(tmp_path / "fresh")


@pytest.mark.skipif(os.name == "nt", reason="Windows limits the whole path")
def test_the_longest_file_names_are_analysed_and_reopened(tmp_path):
    names = ["猪" * 83 + f"{number}.png" for number in range(2)]
    for seed, name in enumerate(names):
        save(tmp_path / "in" / name, small_field(seed))
    assert analyze_files(tmp_path / "in", out := tmp_path / "out", SPERM).errors.empty
    assert cells_of(open_review(out)).file.unique().tolist() == names and len(list((out / "masks").iterdir())) == 2


@pytest.mark.parametrize("key", ["files", "settings", "model", "written", "finished"])
def test_a_damaged_run_file_gives_a_message_and_changes_nothing(gametes, tmp_path, key):
    analyze_files(images := fields(tmp_path / "in", 1), out := tmp_path / "out", SPERM)
    before = tables(out)
    (out / "run.json").write_text((out / "run.json").read_text().replace(f'"{key}"', '"other"'))
    status, output = gametes("sperm", "analyze", images, "--out", out, "--overwrite")
    assert status == 2 and "run.json is damaged" in output and tables(out) == before
