"""No file is skipped silently, and unusual names and brief locks cause no loss."""

import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_gametes import open_frames
from napari_gametes.core.errors import InputError, WriteError
from napari_gametes.io import atomic
from napari_gametes.io.discovery import find_sources, image_files
from napari_gametes.io.tables import BOM, csv_text


def test_an_image_in_another_format_is_listed_and_refused_by_name(tmp_path):
    for name in ("b7_1.png", "overview.WEBP", "notes.txt", "System Volume 5 µl.png"):
        (tmp_path / name).write_bytes(b"content")
    assert {source.name for source in find_sources([tmp_path], r"(\d)")} == {
        "System Volume 5 µl.png",
        "b7_1.png",
        "overview.WEBP",
    }
    assert [path.name for path in image_files(tmp_path)] == ["b7_1.png", "System Volume 5 µl.png"]
    with pytest.raises(InputError, match=r"overview\.WEBP is in a format that is not read"):
        open_frames(tmp_path / "overview.WEBP")


def test_an_unreadable_subfolder_is_one_error_and_does_not_end_a_run(tmp_path, monkeypatch):
    (tmp_path / "closed").mkdir()
    (tmp_path / "a.png").touch()
    list_folder = Path.iterdir

    def list_unless_closed(folder):
        if folder.name == "closed":
            raise PermissionError(13, "Permission denied")
        return list_folder(folder)

    monkeypatch.setattr(Path, "iterdir", list_unless_closed)
    assert [source.name for source in find_sources([tmp_path])] == ["a.png", "closed"]
    with pytest.raises(InputError, match=r"Cannot list .*closed"):
        open_frames(tmp_path / "closed")
    with pytest.raises(InputError, match=r"Cannot list .*closed"):
        image_files(tmp_path)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(names=st.lists(st.text('a,"\r\n é').map("x{}".format), min_size=1, max_size=4))
def test_any_text_stays_in_its_cell(names):
    text = csv_text(pd.DataFrame({"file": names, "count": np.arange(len(names))})).removeprefix(BOM)
    assert text.startswith("file,count\n")
    rows = list(csv.reader(io.StringIO(text, newline="")))
    assert rows[1:] == [[name, str(number)] for number, name in enumerate(names)]


@pytest.mark.parametrize(("refusals", "succeeds"), [(3, True), (100, False)])
@pytest.mark.parametrize("method", ["replace", "unlink"])
def test_a_brief_lock_is_waited_out_and_a_lasting_one_reported(method, refusals, succeeds, tmp_path, monkeypatch):
    (path := tmp_path / "a.csv").write_text("old")
    real = getattr(Path, method)
    waits = []

    def locked_at_first(*arguments, **options):
        if len(waits) < refusals:
            raise PermissionError(13, "The file is being used by another process")
        return real(*arguments, **options)

    def change():
        if method == "replace":
            atomic.write_text(path, "new")
        else:
            atomic.delete(path)

    monkeypatch.setattr(Path, method, locked_at_first)
    monkeypatch.setattr(atomic.time, "sleep", waits.append)
    if succeeds:
        change()
    else:
        with pytest.raises(WriteError, match="Close it"):
            change()
    expected = ["new"] if method == "replace" else []
    assert [each.read_text() for each in tmp_path.iterdir()] == (expected if succeeds else ["old"])
