"""A bug is reported as an internal error, never as a damaged file, and does not end a batch."""

import json
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
import tifffile
from helpers import cells_of, live_video, read, review_of, save, save_live, small_field

from napari_gametes import (
    GametesError,
    OocyteSettings,
    load_protocol,
    open_frames,
    track_sperm_files,
)
from napari_gametes.analyses import WORKFLOWS
from napari_gametes.core.errors import InternalError
from napari_gametes.io import tiff
from napari_gametes.io.video import write_video
from napari_gametes.oocyte.tracking.workflow import read_recording
from napari_gametes.sperm.classify.model import load_model
from napari_gametes.study.results.folder import ResultsFolder

STORED = Path(__file__).parent / "stored" / "2"


def raising(error):
    def broken(*_, **__):
        raise error

    return broken


def assert_is_internal(message):
    assert "Internal error" in message and "damage" not in message and "truncated" not in message


@pytest.fixture
def with_an_unknown_argument(monkeypatch):
    """Call a library as after an upgrade that dropped one of its arguments."""

    def patch(module, name):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *arguments, **options: real(*arguments, **options, dropped=True))

    return patch


@pytest.mark.parametrize("error", [TypeError, AttributeError, ValueError, IndexError, KeyError, ZeroDivisionError])
def test_any_exception_in_our_own_reader_is_an_internal_error(tmp_path, monkeypatch, error):
    monkeypatch.setattr(tiff, "list_image_series", raising(error("surprise")))
    with pytest.raises(InternalError, match=rf"{error.__name__}: .?surprise.*tiff\.py") as raised:
        open_frames(save(tmp_path / "a.tif", small_field(1)))
    assert_is_internal(str(raised.value))


@pytest.mark.parametrize(
    ("command", "other", "library"),
    [
        (("sperm", "analyze"), "b.png", (tifffile, "TiffPageSeries")),
        (("oocyte", "analyze"), "b.png", (tifffile, "TiffPageSeries")),
        (("sperm", "track"), "b.tif", (av, "open")),
    ],
)
def test_a_library_that_refuses_our_call_fails_one_file(
    gametes, tmp_path, with_an_unknown_argument, command, other, library
):
    if "track" in command:
        save_live(tmp_path / "in" / other, 1)
        write_video(failing := tmp_path / "in/a.mp4", live_video(2)[1][..., None].repeat(3, axis=3), 50)
    else:
        save(tmp_path / "in" / other, small_field(1))
        failing = save(tmp_path / "in/a.tif", small_field(2))
    with_an_unknown_argument(*library)
    status, _ = gametes(*command, tmp_path / "in", "--out", tmp_path / "out", "--jobs", 1)
    errors = read(tmp_path / "out", "errors")
    assert status == 1 and errors.file.tolist() == [failing.name] and len(read(tmp_path / "out", "samples")) == 1
    assert_is_internal(errors.error[0])


def test_a_review_of_stills_continues_after_an_internal_error(tmp_path, with_an_unknown_argument):
    save(tmp_path / "a.tif", small_field(1))
    save(tmp_path / "b.png", small_field(2))
    with_an_unknown_argument(tifffile, "TiffPageSeries")
    review = review_of(tmp_path)
    assert set(cells_of(review).file) == {"b.png"}
    assert_is_internal(review.images.errors["a.tif"])


def test_an_exception_from_the_progress_function_still_cancels_a_batch(tmp_path):
    interruptions = [TimeoutError()]

    def progress(done, total, task):
        if total > 1 and interruptions:  # within the video
            raise interruptions.pop()

    with pytest.raises(TimeoutError):
        track_sperm_files(save_live(tmp_path / "a.tif", 1), tmp_path / "out", jobs=1, progress=progress)


@pytest.mark.parametrize(
    "target",
    [
        "study.results.run_file.Origin",
        "study.stills.record.MaskState",
        "study.corrections.journal._stored_steps",
        "learning.model_file.is_bundled",
    ],
)
def test_a_bug_in_reading_stored_results_is_not_reported_as_damage(gametes, tmp_path, monkeypatch, target):
    results = shutil.copytree(STORED / "sperm-results", tmp_path / "results")
    monkeypatch.setattr(f"napari_gametes.{target}", raising(TypeError("surprise")))
    status, output = gametes("rois", results, "--out", tmp_path / "rois")
    assert status == 1 and "Traceback" in output
    assert_is_internal(output.splitlines()[-1])


def entries_of(contents, path=()):
    """The path to every value in nested JSON."""
    keys = contents if isinstance(contents, dict) else range(len(contents)) if isinstance(contents, list) else ()
    return [path, *(entry for key in keys for entry in entries_of(contents[key], (*path, key)))]


def with_entry(contents, path, value):
    if not path:
        return value
    changed = contents.copy()
    changed[path[0]] = with_entry(contents[path[0]], path[1:], value)
    return changed


@pytest.mark.parametrize("file", ["run.json", "corrections.jsonl", "protocol.json", "recording.jsonl"])
def test_an_edited_entry_of_the_wrong_type_is_not_an_internal_error(file, tmp_path, user_folders):
    results = shutil.copytree(STORED / "oocyte-results", tmp_path / "results")
    shutil.copytree(STORED / "user-data", user_folders, dirs_exist_ok=True)
    (recording := tmp_path / "recording").mkdir()
    shutil.copy(STORED / "recording/recording.jsonl", recording)
    path, open_it = {
        "run.json": (results / file, lambda: ResultsFolder(results).read_run(WORKFLOWS)),
        "corrections.jsonl": (results / file, lambda: ResultsFolder(results).journal().steps),
        "protocol.json": (load_protocol("Boar µ").folder / file, lambda: load_protocol("Boar µ")),
        "recording.jsonl": (recording / file, lambda: read_recording(recording, OocyteSettings())),
    }[file]
    text = path.read_text("utf-8")
    lines = [json.loads(line) for line in (text.splitlines()[:2] if file.endswith("jsonl") else [text])]
    for entry in entries_of(lines)[1:]:
        for value in (None, 7, "text", [[]], {"a": 1}):
            path.write_text("".join(json.dumps(line) + "\n" for line in with_entry(lines, entry, value)))
            try:
                open_it()
            except GametesError as error:
                assert not isinstance(error, InternalError), (entry, value)


def test_a_model_with_any_byte_changed_is_refused_as_damaged_or_loads_unchanged(tmp_path):
    whole = (STORED / "sperm-results/model-used.npz").read_bytes()
    fingerprint = load_model(STORED / "sperm-results/model-used.npz").fingerprint
    random = np.random.default_rng(0)
    for place in random.integers(0, len(whole), 400):
        (tmp_path / "a.npz").write_bytes(whole[:place] + random.bytes(1) + whole[place + 1 :])
        try:
            assert load_model(tmp_path / "a.npz").fingerprint == fingerprint
        except GametesError as error:
            assert "damaged" in str(error)
