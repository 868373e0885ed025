"""A run deletes and replaces only the files that run.json lists as written."""

import shutil

import pytest

from napari_gametes import GametesError, OocyteSettings, SpermSettings, analyze_files, track_file

USERS_FILES = ("references/paper.pdf", "masks/drawn.tif", "cells/counts.xlsx", "events.csv", "masks/.notes.partial")


def add_users_files(folder):
    for name in USERS_FILES:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("mine")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("kind", [SpermSettings, OocyteSettings])
def test_a_users_files_survive_every_rerun(kind, study, tmp_path):
    analyze_files(study, out := tmp_path / "out", kind())
    add_users_files(out)
    analyze_files(study, out, kind())
    analyze_files(study / "boar B", out, kind(pixel_size=0.5), overwrite=True)
    assert [(out / name).read_text() for name in USERS_FILES] == ["mine"] * len(USERS_FILES)
    assert not list((out / "masks").glob("boar */*.tif")), "the run's own outdated files are deleted"


def test_input_images_inside_the_results_survive(dish, tmp_path):
    analyze_files(dish, out := tmp_path / "out", OocyteSettings())
    shutil.copytree(dish, out / "cells/day 2")
    result = analyze_files(out / "cells/day 2", out, OocyteSettings(), overwrite=True)
    assert result.samples.scored.tolist() == [4] and len(list((out / "cells/day 2").iterdir())) == 4


def test_a_run_that_would_replace_a_users_file_or_its_own_input_changes_nothing(dish, tmp_path):
    analyze_files(dish, out := tmp_path / "out", OocyteSettings())
    add_users_files(out)
    before = contents(out)
    with pytest.raises(GametesError, match=r"events\.csv', which napari-gametes did not write"):
        track_file(dish, out, overwrite=True)
    with pytest.raises(GametesError, match="is an input"):
        analyze_files(out / "masks/0.png.tif", out, OocyteSettings(), overwrite=True)
    assert contents(out) == before
