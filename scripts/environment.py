"""Set up .venv and, on Linux, the system libraries that Qt needs. Uses the standard library alone."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTHON = ROOT / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
QT_PACKAGES = [
    "libgl1",
    "libegl1",
    "libgl1-mesa-dri",
    "libglib2.0-0",
    "libdbus-1-3",
    "libfontconfig1",
    "fonts-dejavu-core",
    "libxkbcommon-x11-0",
    "libxcb-cursor0",
    "libxcb-icccm4",
    "libxcb-image0",
    "libxcb-keysyms1",
    "libxcb-randr0",
    "libxcb-render-util0",
    "libxcb-shape0",
    "libxcb-xinerama0",
]


def run(*command: str | Path) -> None:
    if status := subprocess.run(command, cwd=ROOT, check=False).returncode:
        sys.exit(status)


def install_system_packages(packages: list[str]) -> None:
    """On Debian and Ubuntu. Other desktops have Qt's libraries already."""
    if not shutil.which("apt-get"):
        return
    listing = ["dpkg-query", "--show", "--showformat=${db:Status-Abbrev}${Package} ${Provides}\n"]
    lines = subprocess.run(listing, capture_output=True, text=True, check=True).stdout.splitlines()
    installed = {name.strip(",") for line in lines if line.startswith("ii") for name in line.split()}
    if missing := [name for name in packages if name not in installed]:
        as_root = [] if os.geteuid() == 0 else ["sudo"]
        run(*as_root, "apt-get", "update", "-qq")
        run(*as_root, "apt-get", "install", "-qq", "--yes", "--no-install-recommends", *missing)


def install(extra: str) -> None:
    """Quick when nothing has changed since the last time."""
    if sys.version_info < (3, 11):  # noqa: UP036 - this runs on whatever Python the user has
        sys.exit("napari-gametes needs Python 3.11 or later.")
    stamp, wanted = ROOT / ".venv" / f"installed-{extra}.toml", (ROOT / "pyproject.toml").read_bytes()
    if not stamp.exists() or stamp.read_bytes() != wanted:
        if not PYTHON.exists():
            venv.create(ROOT / ".venv", with_pip=True)
        print("Installing into .venv; the first time takes a few minutes.", flush=True)
        # Python compiles what is used on the first run, unless it may keep nothing.
        compiling = "--compile" if sys.dont_write_bytecode else "--no-compile"
        run(PYTHON, "-m", "pip", "install", "--quiet", compiling, "--editable", f".[{extra}]")
        stamp.write_bytes(wanted)
