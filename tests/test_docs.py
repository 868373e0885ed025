"""Every `python` and `sh` example in the manual runs, in a folder that holds the files it names."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
from helpers import save_ejaculate, save_live
from polar_body_libraries import labelled_patches

from napari_gametes.io.video import write_video
from napari_gametes.oocyte.classify.library import Library
from napari_gametes.oocyte.simulate.still import oocyte_image
from napari_gametes.samples import enucleation_video

ROOT = Path(__file__).parents[1]
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if re.search("```(python|sh)\n", page.read_text("utf-8"))
]


@pytest.fixture
def laboratory(tmp_path, study, dish, crops, stage_folders, monkeypatch):
    shutil.copytree(stage_folders, tmp_path / "stages")
    shutil.copytree(crops, tmp_path / "crops")
    save_live(tmp_path / "videos/boar A/1.tif", 1)
    save_ejaculate(tmp_path / "day/boar 17")
    (tmp_path / "day.csv").write_text("sample,animal,volume_ml\nboar 17,17,210\n")
    write_video(tmp_path / "enucleation.mp4", enucleation_video()[45:, :, :, None].repeat(3, 3), 20)
    Library(tmp_path / "library").add(
        [patch for seed in range(6) for patch in labelled_patches(oocyte_image(seed), seed)]
    )
    (tmp_path / "groups.csv").write_text("sample,group\nboar A,fresh\nboar B,thawed\n")
    (tmp_path / "scope.cfg").write_text(
        "Device,Camera,DemoCamera,DCam\nProperty,Core,Initialize,1\nProperty,Core,Camera,Camera\n"
    )
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("laboratory")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, gametes):
    names = {"__name__": "__main__"}
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        if language == "python":
            exec(code, names)
        for line in code.splitlines() if language == "sh" else ():
            command, *words = shlex.split(line, comments=True)
            status, output = gametes(*words)
            assert (command, status) == ("gametes", 0), output


def test_the_reference_pages_are_current():
    for file, page in runpy.run_path(str(ROOT / "scripts/reference_pages.py"))["PAGES"].items():
        assert (ROOT / "docs" / file).read_text("utf-8") == page(), "run scripts/reference_pages.py"
