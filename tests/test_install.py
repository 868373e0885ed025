"""The README's two commands, on a stand-in project whose installation needs no network."""

import re
import runpy
import shutil
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SUPPORTED = runpy.run_path(str(ROOT / "scripts/check_python.py"))["SUPPORTED"]
# It logs its arguments and installs one package, as pip would.
FAKE_PIP = """
import pathlib, sys
site = pathlib.Path(__file__).parents[1]
with open("pip.log", "a") as log:
    print(*sys.argv[1:], file=log)
if pathlib.Path("offline").exists():
    sys.exit(1)
(site / "cells.py").touch()
(site / "editable.pth").touch()
(site / "cells-1.dist-info").mkdir(exist_ok=True)
(site / "cells-1.dist-info/RECORD").write_text("cells.py,,")
"""


class Clone:
    """A folder with the install script."""

    def __init__(self, folder):
        self.folder = folder
        self.script = runpy.run_path(str(folder / "scripts/environment.py"))
        self.venv, self.site = self.script["VENV"], self.script["SITE_PACKAGES"]

    def install(self):
        """Return the arguments of each call to pip."""
        (log := self.folder / "pip.log").write_text("")
        self.script["install"]("all")
        return log.read_text().splitlines()


@pytest.fixture
def clone(tmp_path, monkeypatch):
    def create(folder, with_pip, symlinks, real=venv.create):
        real(folder, symlinks=symlinks)
        (site,) = folder.rglob("site-packages")
        (site / "pip").mkdir()
        (site / "pip/__init__.py").touch()
        (site / "pip/__main__.py").write_text(FAKE_PIP)

    monkeypatch.setattr(venv, "create", create)
    (folder := tmp_path / "a clone µ").mkdir()
    shutil.copytree(ROOT / "scripts", folder / "scripts")
    for name in ("pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, folder)
    return Clone(folder)


def test_the_supported_pythons_are_the_same_everywhere():
    oldest, newest = SUPPORTED[0], SUPPORTED[-1]
    required = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["requires-python"]
    assert required == f">={oldest},<3.{int(newest.split('.')[1]) + 1}"
    for page in ("README.md", "docs/install.md"):
        assert re.search(r"Python (3\.\d+) to (3\.\d+)", (ROOT / page).read_text("utf-8")).groups() == (oldest, newest)


@pytest.mark.parametrize("script", ["start.py", "test.py"])
@pytest.mark.parametrize(
    "fake_value", ["version_info = (3, 10, 0)", "version_info = (3, 99, 0)", "maxsize = 2**31 - 1"]
)
def test_an_unsupported_python_is_refused_before_anything_is_installed(clone, script, fake_value):
    program = f"import runpy, sys; sys.{fake_value}; runpy.run_path({script!r})"
    result = subprocess.run(
        [sys.executable, "-c", program], cwd=clone.folder / "scripts", capture_output=True, text=True, timeout=60
    )
    assert result.returncode == 1 and f"needs Python {SUPPORTED[0]} to {SUPPORTED[-1]}" in result.stderr
    assert not clone.venv.exists()


def test_the_tested_versions_are_installed_once_and_again_only_after_a_change(clone):
    (call,) = clone.install()
    assert "--constraint constraints.txt" in call
    (added := clone.site / "mine-1.dist-info").mkdir()
    (added / "RECORD").touch()
    assert not clone.install()

    (clone.folder / "constraints.txt").write_text("cells==1")
    assert clone.install()
    (clone.site / "cells-1.dist-info").rename(clone.site / "cells-2.dist-info")  # as after an upgrade by the user
    assert clone.install() and added.exists()
    (clone.site / "editable.pth").unlink()  # `pip install ".[live]"` puts a copy in place of the link
    assert clone.install()


def test_a_failed_installation_is_reported_and_tried_again(clone):
    (offline := clone.folder / "offline").touch()
    with pytest.raises(SystemExit, match="installation failed"):
        clone.install()
    offline.unlink()
    assert clone.install()


def pretend_another_version(clone):
    (clone.site / "pip/__init__.py").write_text("import sys; sys.version_info = (3, 15, 0)")


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda clone: clone.script["PYTHON"].unlink(), "does not run"),
        (lambda clone: shutil.rmtree(clone.site / "pip"), "does not run"),
        (pretend_another_version, "is for Python 3.15"),
        (lambda clone: (clone.site / "cells.py").unlink(), "files of cells-1 are missing"),
        (lambda clone: (clone.site / "cells-1.dist-info/RECORD").unlink(), "files of cells-1 are missing"),
        (lambda clone: (clone.venv / "pyvenv.cfg").unlink(), ""),
    ],
)
def test_a_broken_or_wrong_version_venv_is_rebuilt(clone, capsys, damage, reason):
    clone.install()
    (leftover := clone.venv / "leftover").touch()
    damage(clone)
    assert clone.install() and not leftover.exists()
    assert re.search(f"Rebuilding .venv, because .*{reason}", capsys.readouterr().out)
    assert not clone.install()


def test_a_moved_clone_gets_a_venv_of_its_own(clone, tmp_path, capsys):
    clone.install()
    assert Clone(clone.folder.rename(tmp_path / "moved")).install()
    assert "moved or copied" in capsys.readouterr().out


@pytest.mark.skipif(sys.platform == "win32", reason="links need extra rights")
def test_rebuilding_a_linked_venv_leaves_the_links_target_alone(clone, tmp_path):
    (shared := tmp_path / "shared").mkdir()
    (shared / "mine.txt").touch()
    clone.venv.symlink_to(shared)
    assert clone.install() and not clone.venv.is_symlink() and (shared / "mine.txt").exists()
