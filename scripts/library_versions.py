"""Run the tests on the oldest or the newest libraries: python scripts/library_versions.py oldest|newest [OPTION...]

Run it with the Python of .venv. It installs into a temporary folder, and the options go to pytest.

oldest: the oldest supported Python, with exactly each minimum of pyproject.toml.
newest: the newest supported Python that is installed or that micromamba can fetch, without constraints.txt.
"""

import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from check_python import SUPPORTED
from environment import PYTHON_IN_VENV, ROOT, UV, run, run_tests

EXTRAS = ("all", "cluster", "formats", "test")


def minimum_requirements() -> list[str]:
    """Pin each minimum, so that one which another package rules out fails too."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    requirements = list(project["dependencies"])
    for extra in EXTRAS:
        requirements += project["optional-dependencies"][extra]
    return [line.replace(">=", "==") for line in requirements if not line.startswith(project["name"])]


def output_of(*command: str | Path) -> str | None:
    """Return what a command prints, or None if it fails or is not installed."""
    if not shutil.which(command[0]):
        return None
    result = subprocess.run(command, capture_output=True, text=True)
    return None if result.returncode else result.stdout.strip()


def find_python(versions: list[str], scratch: Path) -> str | Path:
    """Find the first of some Python versions that is on the PATH, under pyenv, or on conda-forge."""
    for version in versions:
        if python := output_of(*UV, "python", "find", "--system", "--no-project", version):
            return python
        if prefix := output_of("pyenv", "prefix", version):
            return Path(prefix, "bin", "python")
        prefix = scratch / version
        if output_of("micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", f"python={version}") is not None:
            return prefix  # uv takes the interpreter that it holds
    sys.exit(f"Install Python {' or '.join(versions)}, and run this again.")


def main() -> None:
    if sys.argv[1:2] == ["oldest"]:
        versions, requirements = SUPPORTED[:1], minimum_requirements()
    elif sys.argv[1:2] == ["newest"]:
        versions, requirements = SUPPORTED[::-1], []
    else:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        venv = Path(scratch, "venv")
        python = venv / PYTHON_IN_VENV
        run(*UV, "venv", "--quiet", "--no-project", "--python", find_python(versions, Path(scratch)), venv)
        run(*UV, "pip", "install", "--quiet", "--python", python, "--editable", ".[test]", *requirements)
        run(python, "--version")
        run_tests(python, sys.argv[2:])


if __name__ == "__main__":
    main()
