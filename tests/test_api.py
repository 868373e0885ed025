"""The Python functions take the same kinds of input, and their examples run."""

import doctest
import inspect
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from helpers import live_video, read, save_live, small_field

import napari_gametes as gametes
from napari_gametes import GametesError, OocyteSettings, SpermSettings, open_frames, protocols
from napari_gametes.oocyte.simulate.still import oocyte_image
from napari_gametes.study.protocols.store import ProtocolStore

FUNCTIONS = [name for name in gametes.__all__ if inspect.isfunction(getattr(gametes, name))]


def save_calibrated(path, pixels, pixel_size, axes="YX", **metadata):
    path.parent.mkdir(exist_ok=True)
    metadata |= {"unit": "um", "axes": axes}
    tifffile.imwrite(path, np.asarray(pixels), imagej=True, resolution=(1 / pixel_size,) * 2, metadata=metadata)
    return path


def without_names(table):
    return table.drop(columns=["sample", "file"])


@pytest.mark.parametrize(
    ("analyze", "settings_type", "pixels", "size"),
    [
        (gametes.analyze_sperm, SpermSettings, lambda: small_field(1), "length_um"),
        (gametes.analyze_oocytes, OocyteSettings, lambda: oocyte_image(3).image, "diameter_um"),
    ],
)
def test_a_path_an_opened_file_and_a_picture_keep_the_pixel_size(analyze, settings_type, pixels, size, tmp_path):
    path = save_calibrated(tmp_path / "a.tif", pixels(), 0.25)
    expected = analyze(pixels(), pixel_size=0.25).table
    assert expected[size].notna().any()
    with open_frames(path) as frames:
        for image in (path, str(path), frames, frames.picture(0)):
            pd.testing.assert_frame_equal(without_names(analyze(image).table), without_names(expected))
        assert frames.read(0).any(), "the caller's file stays open"
    overridden = analyze(path, pixel_size=0.3, settings=settings_type(prefer_own_pixel_size=True))
    np.testing.assert_allclose(overridden.table[size], 1.2 * expected[size], rtol=1e-5)


def test_a_folder_is_one_sample_as_in_a_batch(tmp_path):
    paths = [
        save_calibrated(tmp_path / f"boar/{seed}.tif", small_field(seed, heads), 0.2)
        for seed, heads in ((1, 8), (2, 1))
    ]
    gametes.analyze_files(tmp_path / "boar", tmp_path / "out", SpermSettings())
    heads = read(tmp_path / "out", "heads")
    for images in (tmp_path / "boar", paths, iter(paths)):
        table = gametes.analyze_sample(images).table
        assert table.file.tolist() == heads.file.tolist()
        np.testing.assert_allclose(table.length_um, heads.length_um, atol=1e-4)
    with pytest.raises(GametesError, match="is a folder"):
        gametes.analyze_sperm(tmp_path / "boar")
    save_calibrated(tmp_path / "bull/1.tif", small_field(1), 0.2)
    with pytest.raises(GametesError, match="several samples"):
        gametes.analyze_sample(tmp_path)


@pytest.mark.parametrize("axes", ["TYX", "ZYX"])
def test_a_file_of_several_frames_gives_one_result_with_the_batchs_rows(axes, tmp_path):
    path = save_calibrated(tmp_path / "in/a.tif", [small_field(1), small_field(2)], 0.2, axes)
    gametes.analyze_files(path, tmp_path / "out", SpermSettings())
    result = gametes.analyze_sperm(path)
    np.testing.assert_allclose(
        result.table[["frame", "label", "y"]], read(tmp_path / "out", "heads")[["frame", "label", "y"]], atol=1e-4
    )
    np.testing.assert_array_equal(result.labels, tifffile.imread(tmp_path / "out/masks/a.tif.tif"))
    assert result.parts.shape == (2, 2, 300, 400) and result.deviation_map.shape == (2, 300, 400)
    assert len(gametes.analyze_sperm(path, mask=result.labels).table) == len(result.table)
    with pytest.raises(GametesError, match="has 2 frames"):
        gametes.analyze_sperm(path, mask=result.labels[0])


def test_videos_keep_their_pixel_size_and_times(tmp_path):
    path = save_live(tmp_path / "sperm.tif", 1)
    expected = gametes.track_sperm(live_video(1)[1], pixel_size=0.73, frame_rate=50).table.vcl_um_s
    with open_frames(path) as frames:
        for video in (path, frames):
            np.testing.assert_allclose(gametes.track_sperm(video).table.vcl_um_s, expected, rtol=1e-3)

    path = save_calibrated(tmp_path / "oocyte.tif", [oocyte_image(3).image] * 3, 0.5, "TYX", finterval=0.1)
    with open_frames(path) as frames:
        for video in (path, frames):
            *_, last = gametes.track_oocytes(video)
            assert last.time_s == pytest.approx(0.2)
            assert last.table.diameter_um[0] == pytest.approx(0.5 * last.table.diameter_px[0])


@pytest.mark.parametrize(
    ("name", "wrong"),
    [
        *((name, OocyteSettings()) for name in FUNCTIONS if "sperm" in name or "sample" in name or "finder" in name),
        *((name, SpermSettings()) for name in FUNCTIONS if "oocyte" in name or name in ("track_file", "track_live")),
        ("analyze_files", {"threshold": 3}),
    ],
)
def test_settings_of_the_wrong_kind_are_refused(name, wrong, tmp_path):
    parameters = inspect.signature(function := getattr(gametes, name)).parameters
    required = [tmp_path for each in parameters.values() if each.default is each.empty]
    with pytest.raises(GametesError, match=f"Settings, (but got|not) {type(wrong).__name__}"):
        function(*required, settings=wrong)


def test_every_result_has_a_short_repr_and_becomes_layers(tmp_path):
    video = save_calibrated(tmp_path / "in/a.tif", [oocyte_image(3).image] * 3, 0.5, "TYX", finterval=0.1)
    live = []
    gametes.track_live(video, live.append, frames=1)
    results = {
        gametes.SpermResult: gametes.analyze_sperm(small_field(1)),
        gametes.SampleResult: gametes.analyze_sample([small_field(1), small_field(2)]),
        gametes.OocyteResult: gametes.analyze_oocytes(video),
        gametes.MotilityResult: gametes.track_sperm(live_video(1)[1]),
        gametes.TrackedFrame: next(gametes.track_oocytes(video)),
        gametes.LiveResult: live[0],
        gametes.BatchResult: gametes.track_file(video, tmp_path / "out"),
    }
    for kind, result in results.items():
        assert type(result) is kind and kind.__name__ in repr(result)
        assert len(repr(result).replace(str(tmp_path), "")) < 80 and "\n" not in repr(result)
        assert any(len(data) for data, _, _ in gametes.to_layers(result))
    for no_result in (None, "results", [results[gametes.SpermResult]]):
        with pytest.raises(GametesError, match="needs one result"):
            gametes.to_layers(no_result)


@pytest.mark.parametrize("name", [*FUNCTIONS, "TrackControl", "FinderScore"])
def test_each_public_function_has_an_example_that_runs(name, tmp_path, monkeypatch, user_folders):
    if name == "open_camera":
        pytest.importorskip("mm_test_adapters")
    if inspect.getmodule(getattr(gametes, name)) is protocols:  # as after some labelling in napari
        shutil.copytree(Path(__file__).parent / "stored/2/user-data", user_folders, dirs_exist_ok=True)
        ProtocolStore(SpermSettings).change(gametes.load_protocol("Boar µ").folder, partial(replace, name="Default"))
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(getattr(gametes, name)), {}, name, None, 0)
    assert example.examples and doctest.DocTestRunner().run(example).failed == 0
