"""Run the tests on the lowest versions that pyproject.toml allows: python scripts/minimum_versions.py VENV [OPTION...]

Run it with the oldest supported Python. VENV is a folder outside the repository, and the options go to pytest.
Each minimum is installed exactly, so one that another package rules out fails too.
"""

import os
import shutil
import sys
import tomllib
import venv
from pathlib import Path

import environment

EXTRAS = ("all", "live", "cluster", "formats", "test")


def lowest_requirements(project: dict) -> list[str]:
    requirements = list(project["dependencies"])
    for extra in EXTRAS:
        requirements += project["optional-dependencies"][extra]
    return [line.replace(">=", "==") for line in requirements if not line.startswith(project["name"])]


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    project = tomllib.loads((environment.ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    oldest = project["requires-python"].removeprefix(">=")
    if f"{sys.version_info.major}.{sys.version_info.minor}" != oldest:
        sys.exit(f"Run this with Python {oldest}, the oldest that is supported.")

    folder = Path(sys.argv[1]).resolve()
    python = folder / environment.PYTHON.relative_to(environment.ROOT / ".venv")
    if not python.exists():
        venv.create(folder, with_pip=True)
    environment.run(python, "-m", "pip", "install", "--quiet", "--no-compile", *lowest_requirements(project))
    environment.run(python, "-m", "pip", "install", "--quiet", "--no-deps", "--editable", ".")

    os.environ["PYTEST_QT_API"] = os.environ.setdefault("QT_API", "pyqt6")
    display = []
    if shutil.which("xvfb-run"):
        display = ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 1600x1000x24"]
    environment.run(*display, python, "-m", "pytest", *sys.argv[2:])


if __name__ == "__main__":
    main()
