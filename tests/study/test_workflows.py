"""Behaviour common to all four workflows: resuming, refusing, per-file errors, sheets, reviews and saving."""

import errno
import json
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
import tifffile
from helpers import contents, live_video, open_review, read, review_of, small_field, tables

from napari_gametes import OocyteSettings, SpermSettings, analyze_files, to_layers, track_file, track_sperm_files
from napari_gametes.analyses import WORKFLOWS
from napari_gametes.core.cells import REJECTED
from napari_gametes.core.errors import InputError, OtherResultsError, WriteError
from napari_gametes.oocyte.simulate.still import oocyte_image


@cache
def oocyte(seed):
    return np.asarray(oocyte_image(seed).image)


def reject_a_cell(results):
    return [results.stack.frames[0].label_correction(0, REJECTED)]


def reject_a_track(results):
    video = results.videos[0]
    return [video.editor.label(video.sperm[0], False)]


@dataclass(frozen=True)
class Job:
    """How one workflow's inputs are made and run. `pixels` takes a seed, and `reject` the results of a review."""

    settings: object
    command: str
    pixels: Callable
    reject: Callable
    batch: Callable

    @property
    def workflow(self):
        return WORKFLOWS[self.settings.gamete, self.command]

    def save(self, path, seed):
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = self.pixels(seed)
        with tifffile.TiffWriter(path) as file:  # page by page, so that a truncated file keeps its first frames
            for page in pixels if self.command == "track" else [pixels]:
                file.write(page, metadata=None)
        return path

    def study(self, folder, *seeds):
        """One sample for each seed. Oocyte tracking takes a single video, so its study is the first file."""
        paths = [self.save(folder / "ABCD"[number] / "1.tif", seed) for number, seed in enumerate(seeds)]
        return paths[0] if self.batch is track_file else folder

    def run(self, inputs, out, overwrite=False, progress=lambda *_: None, sheet=None, **changes):
        options = {} if self.batch is track_file else {"jobs": 1, "sheet": sheet}
        return self.batch(
            inputs, out, self.settings.changed(**changes), overwrite=overwrite, progress=progress, **options
        )


JOBS = {
    "morphology": Job(SpermSettings(parts=False), "analyze", small_field, reject_a_cell, analyze_files),
    "oocytes": Job(OocyteSettings(), "analyze", oocyte, reject_a_cell, analyze_files),
    "motility": Job(
        SpermSettings(stack="frames", pixel_size=0.73, frame_rate=50, chamber_depth=20),
        "track",
        lambda seed: live_video(seed)[1][:10],
        reject_a_track,
        track_sperm_files,
    ),
    "enucleation": Job(
        OocyteSettings(stack="frames"),
        "track",
        lambda seed: [np.roll(oocyte(seed), frame, axis=1) for frame in range(5)],
        lambda results: results.leave_out(0, 1),
        track_file,
    ),
}
each_job = pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
each_job_of_many_files = pytest.mark.parametrize("job", list(JOBS.values())[:3], ids=list(JOBS)[:3])


@pytest.fixture
def extracted(job, monkeypatch):
    """Lists the files that go through the first pass."""
    names = []

    def spy(self, source, *arguments, real=job.workflow.extract, **options):
        names.append(source.name)
        return real(self, source, *arguments, **options)

    monkeypatch.setattr(job.workflow, "extract", spy)
    return names


@pytest.fixture
def sheet(tmp_path):
    (path := tmp_path / "sheet.csv").write_text("sample,group,dilution\nA,fresh,10\nB,thawed,20\n")
    return path


@each_job
@pytest.mark.parametrize(
    "move", [Path.rename, shutil.copytree, lambda *paths: shutil.copytree(*paths, copy_function=shutil.copy)]
)
def test_a_moved_or_copied_study_resumes_with_its_sheet(job, move, sheet, extracted, tmp_path):
    inputs = job.study(tmp_path / "in", 1, 2)
    job.run(inputs, out := tmp_path / "out", sheet=sheet)
    before, count = tables(out), len(extracted)
    move(tmp_path / "in", tmp_path / "archive")
    moved = tmp_path / "archive" / inputs.relative_to(tmp_path / "in")
    job.run(moved, out)
    assert tables(out) == before and ("sheet-used.csv" in before) == (job.batch is not track_file)
    keeps_times = move in (Path.rename, shutil.copytree)
    assert len(extracted) == (count if keeps_times else 2 * count)
    assert open_review(out).images.sources[0].path == tmp_path / "archive/A/1.tif"


@each_job
@pytest.mark.parametrize("folder", ["in", "tuesday"])
def test_other_files_of_the_same_names_are_another_study(job, folder, sheet, tmp_path):
    job.run(job.study(tmp_path / "in", 1, 2), out := tmp_path / "out", sheet=sheet)
    before = contents(out)
    (tmp_path / "in").rename(tmp_path / "monday")
    inputs = job.study(tmp_path / folder, 3, 4)
    with pytest.raises(OtherResultsError, match=r"1\.tif has other content"):
        job.run(inputs, out)
    assert contents(out) == before

    result = job.run(inputs, out, overwrite=True)
    job.run(inputs, tmp_path / "fresh")
    assert tables(out) == tables(tmp_path / "fresh")
    assert ("sheet was not applied" in " ".join(result.remarks)) == (job.batch is not track_file)


@each_job_of_many_files
def test_a_few_files_may_be_added_deleted_or_changed_but_not_most(job, sheet, extracted, tmp_path):
    job.run(inputs := job.study(tmp_path / "in", 1, 2, 3), out := tmp_path / "out", sheet=sheet)
    (inputs / "C/1.tif").unlink()
    job.save(inputs / "B/1.tif", 4)
    job.save(inputs / "B/2.tif", 3)
    extracted.clear()
    job.run(inputs, out)
    assert extracted == ["B/1.tif", "B/2.tif"] and not any(out.glob("*/C/*"))
    job.run(inputs, tmp_path / "fresh", sheet=sheet)
    assert tables(out) == tables(tmp_path / "fresh")

    job.study(inputs, 2, 1)
    with pytest.raises(OtherResultsError, match="the sample sheet is not"):
        job.run(inputs, out)


@each_job_of_many_files
def test_dropping_the_results_of_existing_files_needs_overwrite(job, sheet, tmp_path):
    job.run(inputs := job.study(tmp_path / "in", 1, 2), out := tmp_path / "out", sheet=sheet)
    with pytest.raises(OtherResultsError, match=r"other inputs \(B/1\.tif\)"):
        job.run(inputs / "A", out)
    shutil.rmtree(inputs / "B")
    inputs.rename(tmp_path / "moved")
    with pytest.raises(OtherResultsError, match=r"other inputs \(B/1\.tif\)"):
        job.run(tmp_path / "moved", out)
    assert job.run(tmp_path / "moved", out, overwrite=True).samples.group.tolist() == ["fresh"]


@each_job
def test_other_settings_need_overwrite_and_then_equal_a_fresh_run(job, tmp_path):
    job.run(inputs := job.study(tmp_path / "in", 1), out := tmp_path / "out")
    with pytest.raises(OtherResultsError, match="pixel_size was"):
        job.run(inputs, out, pixel_size=0.5)
    job.run(inputs, out, overwrite=True, pixel_size=0.5)
    job.run(inputs, fresh := tmp_path / "fresh", pixel_size=0.5)
    assert tables(out) == tables(fresh)
    assert [path.read_bytes() for path in out.glob("masks/**/*.tif")] == [
        path.read_bytes() for path in fresh.glob("masks/**/*.tif")
    ]


@each_job
@pytest.mark.parametrize(("kept", "overwrite"), [(0, False), (0, True), (0.9, False)])
def test_good_results_survive_a_rerun_on_a_damaged_file(job, kept, overwrite, tmp_path):
    job.run(inputs := job.study(tmp_path / "in", 1), out := tmp_path / "out")
    before = contents(out)
    file = tmp_path / "in/A/1.tif"
    file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    with pytest.raises(InputError, match="left as it is"):
        job.run(inputs, out, overwrite=overwrite)
    assert contents(out) == before


@each_job
@pytest.mark.parametrize(
    ("step", "error"),
    [
        ("extract", MemoryError()),
        ("extract", cv2.error("surprise")),
        ("write_record", IndexError("surprise")),
        ("prepare_sample", KeyError("surprise")),
        ("evaluate", ZeroDivisionError("surprise")),
    ],
)
def test_an_unexpected_error_fails_one_file(job, step, error, tmp_path, monkeypatch):
    real = getattr(job.workflow, step)

    def fails_for_one_file(self, *arguments):
        if "1.tif" in str(arguments):
            raise error
        return real(self, *arguments)

    inputs = job.study(tmp_path / "in", 1)
    job.save(tmp_path / "in/A/2.tif", 2)
    with monkeypatch.context() as patch:
        patch.setattr(job.workflow, step, fails_for_one_file)
        result = job.run(inputs, out := tmp_path / "out")
    assert read(out, "errors").file.str.endswith("1.tif").tolist() == [True]
    assert ("surprise" in result.errors.error[0]) != isinstance(error, MemoryError)
    if job.batch is not track_file:
        assert "Incomplete" in result.samples.note[0]
        assert set(read(out, job.workflow.create(job.settings).tables[0].name).file) == {"A/2.tif"}
        assert list(open_review(out).images.errors) == ["A/1.tif"]
    assert job.run(inputs, out).errors.empty


@each_job_of_many_files
def test_an_unexpected_error_fails_one_file_of_a_review_too(job, tmp_path, monkeypatch):
    def extract(self, source, *arguments, real=job.workflow.extract):
        return len(None) if source.sample == "A" else real(self, source, *arguments)

    monkeypatch.setattr(job.workflow, "extract", extract)
    review = review_of(job.study(tmp_path / "in", 1, 2), job.settings, command=job.command)
    assert "Internal error" in review.images.errors["A/1.tif"]
    assert review.save(tmp_path / "out").errors.file.tolist() == ["A/1.tif"]


@each_job_of_many_files
def test_a_cancelled_run_is_reported_as_incomplete_and_resumes(job, extracted, tmp_path):
    def cancel_after_one_file(done, total, task):
        if (done, total) == (1, 3):
            raise KeyboardInterrupt

    inputs = job.study(tmp_path / "in", 1, 2, 3)
    with pytest.raises(KeyboardInterrupt):
        job.run(inputs, out := tmp_path / "out", progress=cancel_after_one_file)
    assert not tables(out) and json.loads((out / "run.json").read_text())["finished"] is False
    for _ in range(2):
        review = open_review(out)
        assert "Incomplete: the run stopped before 2 of its 3 files" in review.warnings[0]
        assert review.save(out).errors.file.tolist() == ["B/1.tif", "C/1.tif"]
    assert job.run(inputs, out).errors.empty and extracted == ["A/1.tif", "B/1.tif", "C/1.tif"]


@each_job
@pytest.mark.parametrize(
    ("victim", "error", "message"),
    [("1.tif.", errno.ENOSPC, "No space left"), ("samples.csv", errno.EROFS, "Read-only")],
)
def test_a_full_disk_ends_the_run_and_loses_nothing(job, victim, error, message, tmp_path, monkeypatch):
    def replace(source, target, real=Path.replace):
        if Path(target).name.startswith(victim):
            raise OSError(error, os.strerror(error))
        real(source, target)

    inputs = job.study(tmp_path / "in", 1)
    with monkeypatch.context() as patch, pytest.raises(WriteError, match=message):
        patch.setattr(Path, "replace", replace)
        job.run(inputs, tmp_path / "out")
    job.run(inputs, tmp_path / "out")
    job.run(inputs, tmp_path / "fresh")
    assert tables(tmp_path / "out") == tables(tmp_path / "fresh")


@each_job
def test_a_review_saves_what_a_batch_writes_and_shares_its_corrections(job, extracted, tmp_path, user_folders):
    inputs = job.study(tmp_path / "in", 1)
    job.run(inputs, batch := tmp_path / "batch")
    automatic = tables(batch)
    review = review_of(inputs, job.settings, command=job.command)
    assert not review.is_saved
    review.save(out := tmp_path / "out")
    assert tables(out) == automatic and review.is_saved

    review.correct(job.reject(review.results))
    review.save(out)
    extracted.clear()
    assert job.run(inputs, batch).copied == 1 and job.run(inputs, out).corrections == 1 and not extracted
    assert tables(batch) == tables(out) != automatic

    shutil.rmtree(user_folders)
    shutil.rmtree(tmp_path / "in")
    reopened = open_review(out)
    assert [correction.value for correction in reopened.undo()] == [REJECTED] and not reopened.undo()
    reopened.save(out)
    assert tables(out) == automatic


@each_job
def test_saving_a_review_over_a_newer_batch_needs_overwrite(job, tmp_path):
    job.run(inputs := job.study(tmp_path / "in", 1), out := tmp_path / "out")
    older, before = open_review(out), tables(out)
    job.run(inputs, out, overwrite=True, pixel_size=0.5)
    with pytest.raises(OtherResultsError, match="newer results"):
        older.save(out)
    older.save(out, overwrite=True)
    assert tables(out) == before


@each_job
def test_the_layers_of_a_batch_result_match_its_tables(job, tmp_path):
    inputs = job.study(tmp_path / "in", 1, 2)
    image, *automatic = to_layers(job.run(inputs, out := tmp_path / "out"))
    frames = len(job.pixels(1)) if job.command == "track" else 1
    assert image[2] == "image" and len(image[0]) == frames * (1 if job.batch is track_file else 2)
    review = open_review(out)
    review.correct(job.reject(review.results))

    def sizes(layers):
        return [(len(data), pd.DataFrame(options.get("features")).to_csv()) for data, options, _ in layers]

    assert sizes(to_layers(job.run(inputs, out))[1:]) != sizes(automatic)
    assert sizes(to_layers(job.run(inputs, out, overwrite=True, use_corrections=False))[1:]) == sizes(automatic)


@pytest.mark.parametrize("job", [JOBS["motility"], JOBS["enucleation"]], ids=["motility", "enucleation"])
def test_a_folder_of_frames_resumes_until_one_frame_changes(job, extracted, tmp_path):
    (frames := tmp_path / "frames").mkdir()
    for number, frame in enumerate(job.pixels(1)):
        tifffile.imwrite(frames / f"{number}.tif", frame)
    for _ in range(2):
        job.run(frames, tmp_path / "out")
    assert extracted == ["frames"]
    tifffile.imwrite(frames / "3.tif", job.pixels(1)[3][::-1])
    with pytest.raises(OtherResultsError, match="other content"):
        job.run(frames, tmp_path / "out")


def test_a_sample_without_a_dilution_is_named_and_has_no_concentration(sheet, tmp_path):
    job = JOBS["motility"]
    result = job.run(job.study(tmp_path / "in", 1, 1, 1), tmp_path / "out", sheet=sheet)
    tenfold, twentyfold, unknown = result.samples.concentration_million_ml
    assert twentyfold == pytest.approx(2 * tenfold) and np.isnan(unknown)
    assert "no concentration: 'C'" in " ".join(result.remarks) and "not this one" in result.samples.note[2]
