"""Motility batches: their results folder, sheet, limits and corrections."""

import shutil

import pandas as pd
import pytest
from helpers import live_video, open_review, read, save, save_live, small_field, tables

from napari_gametes import GametesError, SpermSettings, analyze_files, track_sperm, track_sperm_files
from napari_gametes.sperm.tracking import workflow


def test_a_study_with_groups_limits_stills_and_a_broken_file(gametes, tmp_path, monkeypatch):
    videos, out = tmp_path / "in", tmp_path / "out"
    for seed, name in enumerate(["<b>A", "B", "C", "D"], start=1):
        save_live(videos / name / "1.tif", seed, motile=0.6 if seed < 3 else 0.2)
    save(videos / "B/field.png", small_field(1))
    (videos / "B/2.mp4").write_text("no video")
    (sheet := tmp_path / "sheet.csv").write_text("sample;group;Dilution\n<b>A;fresh;\nB;fresh;5\nC;thawed;\nD;thawed;")
    limits = "percent_motile >= 40; percent_normal >= 4; scored > 9"
    command = ["sperm", "track", videos, "--out", out, "--chamber-depth", 20, "--dilution", 2]
    status, output = gametes(*command, "--sheet", sheet, "--limits", limits, "--min-cells", 10, "--jobs", 2)

    assert status == 1 and read(out, "errors").file.tolist() == ["B/2.mp4"]
    for words in (
        "at 50 frames a second",
        "WHO grades",
        "passed over: 'B/field.png'",
        "percent_normal, scored",
    ):
        assert words in output
    samples = read(out, "samples")
    assert samples.limits.tolist() == ["pass", "pass", "fail", "fail"] and samples.dilution.tolist() == [2, 5, 2, 2]
    assert "Incomplete" in samples.note[1]
    in_python = track_sperm(videos / "<b>A/1.tif", chamber_depth=20, dilution=2).summary
    for name in ("percent_progressive", "concentration_million_ml", "vcl_um_s_mean"):
        assert samples[name][0] == pytest.approx(in_python[name], abs=1e-3)
    points, motility = read(out, "tracks"), read(out, "motility")
    assert points.groupby(["file", "track"], sort=False).size().tolist() == motility.frames.tolist()
    assert {"percent_motile", "concentration_million_ml", "vcl_um_s"} <= set(read(out, "comparison").measure)
    report = (out / "report.html").read_text("utf-8")
    assert "<b>A" not in report and "checked in simulation only" in report and report.count("data:image/jpeg") == 4

    (videos / "B/2.mp4").unlink()
    monkeypatch.setattr(workflow, "track_video", lambda *_: pytest.fail("tracked again"))
    assert gametes(*command, "--frame-rate", 25)[0] == 2
    assert gametes(*command, "--frame-rate", 25, "--overwrite", "--jobs", 1)[0] == 0
    assert read(out, "samples").vcl_um_s_mean[0] == pytest.approx(samples.vcl_um_s_mean[0] / 2, rel=0.05)
    assert read(out, "samples").group.tolist() == samples.group.tolist()


def test_a_limit_on_motility_needs_enough_cells(tmp_path):
    settings = SpermSettings(limits="percent_motile >= 1; concentration_million_ml > 0; vcl_um_s < 1", chamber_depth=20)
    result = track_sperm_files(save_live(tmp_path / "in/a.tif", 1), tmp_path / "out", settings)
    assert result.samples.limits.item() == "incomplete"
    assert (tmp_path / "out/report.html").read_text("utf-8").count("of 200 cells)") == 3


def test_stills_ignore_the_limits_on_motility(tmp_path):
    settings = SpermSettings(limits="scored >= 1; percent_motile >= 70; vcl_um_s > 50", parts=False)
    result = analyze_files(save(tmp_path / "in/a.png", small_field(1)), tmp_path / "out", settings)
    assert result.samples.limits[0] == "pass" and "percent_motile, vcl_um_s" in " ".join(result.remarks)
    with pytest.raises(GametesError, match="needs a video"):
        track_sperm_files(tmp_path / "in", tmp_path / "tracks")


def test_a_folder_of_frames_is_one_video(tmp_path):
    for number, frame in enumerate(live_video(1)[1]):
        save(tmp_path / f"in/boar/field 1/{number}.png", frame)
    result = track_sperm_files(tmp_path / "in", tmp_path / "out")
    tracks = read(tmp_path / "out", "tracks")
    assert result.samples["sample"].tolist() == ["boar"] and set(tracks.file) == {"boar/field 1"}
    pd.testing.assert_series_equal(tracks.y, track_sperm(live_video(1)[1]).tracks.y, atol=1e-3)


def test_corrections_survive_saving_renaming_and_replacing_the_video(tmp_path):
    video, out = save_live(tmp_path / "in/a.tif", 1), tmp_path / "out"
    track_sperm_files(video, out)
    automatic = read(out, "motility")
    review = open_review(out)
    first, second, third = [each for each in review.results.videos[0].sperm if len(each.track) == 25][:3]
    review.correct([review.results.videos[0].editor.label(first, False)])
    for sperm_track in (second, third):
        review.correct([review.results.videos[0].editor.cut(sperm_track, 12)])
    start, _, end, _ = [each for each in review.results.videos[0].sperm if each.is_redrawn]
    review.correct([review.results.videos[0].editor.join(start, end)])
    review.correct([review.results.videos[0].editor.label(review.results.videos[0].sperm[-1], False)])
    review.undo()
    review.save(out)
    corrected = read(out, "motility").set_index("track")
    assert first.number not in corrected.index and corrected.frames[[second.number, third.number]].tolist() == [25, 12]
    saved = tables(out)
    assert track_sperm_files(video, out).corrections == 4 and tables(out) == saved

    renamed = shutil.move(video, tmp_path / "in/b.tif")
    assert track_sperm_files(renamed, tmp_path / "again").copied == 4
    assert read(tmp_path / "again", "motility").frames.tolist() == corrected.frames.tolist()
    track_sperm_files(renamed, tmp_path / "alone", SpermSettings(use_corrections=False))
    assert read(tmp_path / "alone", "motility").frames.tolist() == automatic.frames.tolist()

    save_live(video, 2)
    review = open_review(out)
    assert (
        "another image" in review.warnings[0]
        and review.results.videos[0].table.frames.tolist() == corrected.frames.tolist()
    )
    assert track_sperm_files(video, out, overwrite=True).unplaced == 4
