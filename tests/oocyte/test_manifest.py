"""A library keeps the user's patches, and whatever the user wrote in its manifest."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from napari_gametes.core.errors import InputError
from napari_gametes.oocyte.classify.library import AUTOMATIC, USER, Library, Patch

HEADER = "file,source,y,x,labelled_by"


def patch(seed, positive=True, labelled_by=USER):
    pixels = np.random.default_rng(seed).integers(0, 255, (64, 64), np.uint8)
    return Patch(pixels, positive, f"cell {seed}", 1.5, 2.0, labelled_by)


def by_hand(folder, files, manifest=None):
    for file, seed in files.items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(patch(seed).pixels).save(folder / file)
    if manifest is not None:
        (folder / "manifest.csv").write_text(manifest, "utf-8", newline="")
    return Library(folder)


def labels(library):
    return sorted((patch.source, patch.positive, patch.labelled_by) for patch in library.patches())


def lines(library):
    return (library.folder / "manifest.csv").read_text("utf-8-sig").splitlines()


def test_files_of_one_name_keep_their_own_rows(tmp_path):
    manifest = f"{HEADER},comment\npositive/1.png,A,1,1,person,sure\nnegative/1.png,B,1,1,automatic,doubtful\n"
    library = by_hand(tmp_path, {"positive/1.png": 0, "negative/1.png": 1}, manifest)
    assert library.remove_automatic() == 1
    assert labels(library) == [("A", True, USER)]
    assert (tmp_path / "withdrawn/was-negative/1.png").exists()
    assert lines(library)[1:] == [
        "positive/1.png,A,1,1,person,sure",
        "withdrawn/was-negative/1.png,B,1,1,automatic,doubtful",
    ]


@pytest.mark.parametrize("separator", [";", "\t"])
def test_a_manifest_is_written_back_as_the_user_left_it(tmp_path, separator):
    theirs = [
        "Patches of 2024",
        "",
        "Checked By;File;Labelled by;Source;X;Y;Größe (µm)",
        'Ana;C:\\lab\\Positive\\1.PNG;Ana;A;1,5;2,5;"7;5"',
        ";;;;;;",
        "Bo;negative/lost.png;person;B",
    ]
    theirs = [line.replace(";", separator) for line in theirs]
    library = by_hand(tmp_path, {"positive/1.png": 0}, "\r\n".join(theirs))
    (own,) = library.patches()
    assert (own.source, own.y, own.x, own.labelled_by) == ("A", 2.5, 1.5, USER)
    library.add([patch(1), patch(2, labelled_by=AUTOMATIC)])
    library.remove_automatic()
    assert lines(library)[:-1] == theirs
    assert labels(library) == [("A", True, USER), ("cell 1", True, USER)]


@pytest.mark.parametrize("encoding", ["utf-16", "windows-1252"])
def test_a_manifest_may_be_saved_in_any_of_excels_encodings(tmp_path, encoding):
    library = by_hand(tmp_path, {"positive/1.png": 0})
    manifest = f"{HEADER},Größe\r\npositive/1.png,Zürich,1,1,person,7 µm\r\n"
    (tmp_path / "manifest.csv").write_bytes(manifest.encode(encoding))
    assert labels(library) == [("Zürich", True, USER)]
    library.add([patch(1)])
    assert lines(library)[:2] == manifest.splitlines()


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ("file,source\n", "names the columns"),
        (f"{HEADER},Source\n", "two columns named 'source'"),
        (f"{HEADER}\n1.png,A,,,automatic\n", "could mean"),
        (f"{HEADER}\npositive/1.png,A,,,automatic\npositive/1.png,A,,,person\n", "disagree"),
        (f'{HEADER}\npositive/1.png,"A,,,person\nnegative/1.png,B,,,automatic\n', "quotation marks"),
    ],
)
def test_an_ambiguous_manifest_is_rejected_and_left_unchanged(tmp_path, manifest, message):
    library = by_hand(tmp_path, {"positive/1.png": 0, "negative/1.png": 1}, manifest)
    with pytest.raises(InputError, match=message):
        library.remove_automatic()
    assert lines(library) == manifest.splitlines()


def test_files_with_the_same_pixels_all_stay(tmp_path):
    files = {"positive/a.png": 0, "positive/b.png": 0, "negative/c.png": 0}
    library = by_hand(tmp_path, files)
    library.add([patch(0, positive=False), patch(1)], replacing=tuple(patch.source for patch in library.patches()))
    assert all((tmp_path / file).exists() for file in files)
    assert len(library.patches()) == 4


@pytest.mark.parametrize("labelled_by", [USER, AUTOMATIC])
def test_nothing_overrides_a_file_that_the_user_moved(tmp_path, labelled_by):
    library = by_hand(tmp_path, {"negative/other.png": 1})
    wrong = patch(0, labelled_by=labelled_by)
    library.add([wrong])
    (tmp_path / "positive" / f"{wrong.name}.png").rename(tmp_path / "negative" / f"{wrong.name}.png")
    library.add([wrong, patch(2)], replacing=(wrong.source,))
    assert library.remove_automatic() == 0
    assert [label for label in labels(library) if label[0] == wrong.source] == [(wrong.source, False, USER)]


def test_a_withdrawn_patch_is_not_trained_on_but_stays_on_disk(tmp_path):
    library = Library(tmp_path)
    library.add([patch(0)])
    assert library.add([], replacing=("cell 0",))
    assert not library.patches()
    (file,) = tmp_path.glob("withdrawn/*/*.png")
    file.rename(tmp_path / "positive" / file.name)
    assert labels(library) == [("cell 0", True, USER)]


def test_two_windows_lose_no_row(tmp_path):
    def add(seed):
        Library(tmp_path).add([patch(seed, labelled_by=AUTOMATIC)])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(8)))
    assert Library(tmp_path).remove_automatic() == 8
    assert not list(tmp_path.rglob("*.png"))


STEPS = st.tuples(st.integers(0, 1), st.booleans(), st.sampled_from([USER, AUTOMATIC, "take back", "clear"]))


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(STEPS, min_size=4, max_size=8))
def test_the_library_follows_a_review_and_keeps_every_patch_that_the_user_labelled(steps):
    with tempfile.TemporaryDirectory() as folder:
        library = Library(folder)
        expected = {}
        labelled = set()
        for seed, positive, action in steps:
            new = patch(seed, positive)
            if action == "clear":
                library.remove_automatic()
                expected = {source: label for source, label in expected.items() if label[2] == USER}
            elif action == "take back":
                library.add([], replacing=(new.source,))
                expected.pop(new.source, None)
            else:
                library.add([replace(new, labelled_by=action)], replacing=(new.source,))
                expected[new.source] = (new.source, positive, action)
            if action == USER:
                labelled.add(new.name)
            assert labels(library) == sorted(expected.values())
            assert labelled <= {file.stem for file in Path(folder).rglob("*.png")}
