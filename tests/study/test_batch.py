"""Batch runs: parallel workers, bad files, resuming, locking and escaping."""

import os
import shutil
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
import tifffile
from helpers import read, tables
from PIL import Image

from napari_gametes import OocyteSettings, SpermSettings, analyze_files, analyze_sample, track_file
from napari_gametes.core.errors import ResultsError
from napari_gametes.io.video import write_video
from napari_gametes.oocyte.simulate.enucleation import enucleation

SPERM = SpermSettings()


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def large_study(study):
    for copy in range(20):
        shutil.copytree(study / "boar A", study / f"boar {copy}")
    return study


def test_a_batch_equals_analyze_sample_with_any_number_of_jobs(study, tmp_path):
    before = {path: path.read_bytes() for path in study.rglob("*.*")}
    for jobs in (1, 2):
        analyze_files(study, tmp_path / str(jobs), SPERM, jobs=jobs)
    assert tables(tmp_path / "1") == tables(tmp_path / "2")
    assert before == {path: path.read_bytes() for path in study.rglob("*.*")}
    sample = analyze_sample(np.asarray(Image.open(path)) for path in sorted((study / "boar B").iterdir()))
    np.testing.assert_allclose(
        read(tmp_path / "1", "heads").query("sample == 'boar B'").deviation, sample.table.deviation, atol=1e-4
    )


def test_bad_files_are_listed_in_errors_and_the_run_continues(gametes, study):
    (study / "boar A/empty.png").touch()
    (study / "boar A/cut.png").write_bytes((study / "boar A/field 0.png").read_bytes()[:5000])
    tifffile.imwrite(study / "boar A/nan.tif", np.full((64, 64), np.nan))
    for _ in range(2):  # the second run finds the first one's results inside its input
        status, output = gametes("sperm", "analyze", study, "--out", study / "results")
        assert status == 1 and "empty.png is empty" in output
        assert read(study / "results", "errors").file.tolist() == ["boar A/cut.png", "boar A/empty.png"]
        assert read(study / "results", "heads").file.nunique() == 6


@pytest.mark.parametrize("settings", [SPERM, OocyteSettings()])
def test_no_cells_and_no_readable_file_still_give_tables(settings, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.png").touch()
    assert analyze_files(tmp_path / "in", tmp_path / "out", settings).samples.empty
    Image.new("L", (99, 99), 80).save(tmp_path / "in/a.png")
    result = analyze_files(tmp_path / "in", tmp_path / "out", settings)
    assert result.errors.empty and result.samples.scored.tolist() == [0]


def test_only_changed_files_are_redone_and_their_sample_is_scored_again(study, tmp_path):
    analyze_files(study, out := tmp_path / "out", SPERM)
    untouched = (out / "cells/boar B/field 3.png.npz").stat().st_mtime_ns
    (study / "boar A/field 0.png").unlink()
    Image.open(study / "boar B/field 4.png").rotate(180).save(study / "boar A/field 1.png")
    analyze_files(study, out, SPERM)
    analyze_files(study, tmp_path / "fresh", SPERM)
    assert tables(out) == tables(tmp_path / "fresh")
    assert (out / "cells/boar B/field 3.png.npz").stat().st_mtime_ns == untouched
    assert not (out / "masks/boar A/field 0.png.tif").exists()


def test_other_results_are_never_replaced_without_overwrite(study, deviation_model, tmp_path):
    analyze_files(study, out := tmp_path / "out", SPERM)
    before = tables(out)
    for inputs, settings, model, message in (
        (study, SpermSettings(threshold=3), None, "threshold was None"),
        (study, SPERM, deviation_model, "another model"),
        (study / "boar A", SPERM, None, "other inputs"),
        (study, OocyteSettings(), None, "holds sperm results"),
    ):
        with pytest.raises(ResultsError, match=message):
            analyze_files(inputs, out, settings, model=model)
    assert tables(out) == before
    assert analyze_files(study, out, SPERM, model=deviation_model, overwrite=True).samples.percent_normal.notna().all()
    (tmp_path / "mine/masks").mkdir(parents=True)
    for folder, message in ((study, "holds the input images"), (tmp_path / "mine", "did not write")):
        with pytest.raises(ResultsError, match=message):
            analyze_files(study, folder, SPERM, overwrite=True)


def test_a_run_locks_its_folder_and_resumes_after_being_killed(gametes, large_study, tmp_path):
    arguments = ["sperm", "analyze", large_study, "--out", out := tmp_path / "out", "--jobs", "2"]
    with subprocess.Popen([sys.executable, "-m", "napari_gametes", *arguments], stdout=subprocess.DEVNULL) as process:
        wait_for(lambda: any(out.rglob("*.png.npz")))
        run = psutil.Process(process.pid)
        family = [run, *run.children(recursive=True)]
        for member in family:
            member.suspend()
        status, output = gametes(*arguments)
        for member in family:
            member.resume()
        process.kill()
    assert status == 2 and "in use by another run" in output and not (out / "heads.csv").exists()
    wait_for(lambda: not any(member.is_running() and member.status() != psutil.STATUS_ZOMBIE for member in family))
    assert gametes(*arguments)[0] == 0
    analyze_files(large_study, tmp_path / "fresh", SPERM, jobs=1)
    assert tables(out) == tables(tmp_path / "fresh") and not any(out.rglob("*.partial"))


def test_a_cluster_gives_the_same_tables_though_a_worker_is_killed(large_study, tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        victims = list(client.run(os.getpid).values())[:1]

        def kill_one(done, total, task):
            if done and victims:
                psutil.Process(victims.pop()).kill()

        analyze_files(large_study, tmp_path / "cluster", SPERM, scheduler=cluster.scheduler_address, progress=kill_one)
    analyze_files(large_study, tmp_path / "local", SPERM, jobs=1)
    assert not victims and tables(tmp_path / "cluster") == tables(tmp_path / "local")


def test_names_stay_text_in_the_report_and_in_a_spreadsheet(study, tmp_path):
    hostile = "=1+1 &amp; é" + ("" if os.name == "nt" else "<script>")
    (study / "boar A").rename(study / hostile)
    analyze_files(study, tmp_path / "out", SPERM)
    assert read(tmp_path / "out", "samples")["sample"][0] == f"'{hostile}"
    assert set(read(tmp_path / "out", "heads").file.str[0]) == {"'", "b"}
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "=1+1 &amp;amp; é" in page and "<script" not in page and "http" not in page.replace("http-equiv", "")
    assert page.count("data:image/jpeg") == 2 * (1 + 8) and "<svg" in page


def test_a_video_a_stack_and_a_folder_track_alike(gametes, tmp_path):
    frames = [frame.image for frame in enucleation(2)]
    (tmp_path / "frames").mkdir()
    for number, frame in enumerate(frames):
        Image.fromarray(frame).save(tmp_path / f"frames/frame_{number}.png")
    tifffile.imwrite(tmp_path / "stack.tif", np.array(frames), imagej=True, metadata={"axes": "TYX", "finterval": 0.05})
    write_video(tmp_path / "video.mp4", (np.dstack([frame] * 3) for frame in frames), 20)
    for name in ("frames", "stack.tif", "video.mp4"):
        assert (
            gametes("oocyte", "track", tmp_path / name, "--out", out := tmp_path / f"{name} out", "--target-clock", 6)[
                0
            ]
            == 0
        )
        end, cells = read(out, "events").iloc[-1], read(out, "oocytes")
        assert end.event == "disappeared" and end.time_s == pytest.approx(
            np.nan if name == "frames" else end.frame / 20, nan_ok=True
        )
        assert cells.frame.tolist() == list(range(100)) and cells.turn_deg[60] == pytest.approx(90, abs=4)
        assert tifffile.imread(out / f"masks/{name}.tif").shape == (100, 300, 420)
    (tmp_path / "frames/frame_50.png").write_bytes(b"")
    assert "frame_50.png is empty" in track_file(tmp_path / "frames", tmp_path / "broken").errors.error[0]
    assert len(read(tmp_path / "broken", "oocytes")) == 50
