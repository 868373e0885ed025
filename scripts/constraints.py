"""Write constraints.txt, and check that it has wheels for every supported Python and platform.

python scripts/constraints.py            keeps the pinned versions that pyproject.toml still allows
python scripts/constraints.py --upgrade  pins the newest versions; run the tests before you commit them
python scripts/constraints.py --check    writes nothing, and fails if the file is out of date
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from check_python import SUPPORTED
from environment import CONSTRAINTS, ROOT, UV

HEADER = "# The tested versions for every supported Python and platform. Written by scripts/constraints.py.\n"
# Newer versions have no wheels for Intel Macs, or for macOS 14. Without its opposite, a limit applies everywhere.
HELD_BACK = """
onnxruntime<1.24; sys_platform == 'darwin' and platform_machine == 'x86_64'
onnxruntime>=1.24; sys_platform != 'darwin' or platform_machine != 'x86_64'
opencv-python-headless<5.1; sys_platform == 'darwin'
opencv-python-headless>=5.1; sys_platform != 'darwin'
"""
OLDEST_MACOS = "14.0"
# The table in docs/install.md: each platform by uv's name, the extra that installs there, and on which Pythons.
PLATFORMS = [
    ("x86_64-pc-windows-msvc", "dev", SUPPORTED),
    ("aarch64-apple-darwin", "dev", SUPPORTED),
    ("x86_64-apple-darwin", "dev", ["3.11", "3.12", "3.13"]),
    ("x86_64-manylinux_2_34", "dev", SUPPORTED),
    ("aarch64-manylinux_2_39", "dev", SUPPORTED),
    ("x86_64-manylinux_2_28", "cluster", SUPPORTED),
    ("aarch64-manylinux_2_28", "cluster", SUPPORTED),
]


def resolve(*options: str | Path) -> subprocess.CompletedProcess[str]:
    command = [*UV, "pip", "compile", "pyproject.toml", "--no-header", "--no-annotate", *options]
    variables = os.environ | {"MACOSX_DEPLOYMENT_TARGET": OLDEST_MACOS}
    return subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)


def pinned_versions(upgrade: bool) -> str:
    """Resolve the extra "dev", which includes every extra but "train", for all Pythons and platforms at once."""
    with tempfile.TemporaryDirectory() as scratch:
        pins = Path(scratch, CONSTRAINTS.name)
        if not upgrade:
            pins.write_bytes(CONSTRAINTS.read_bytes())  # uv keeps the versions that its output file has
        held_back = Path(scratch, "held-back.txt")
        held_back.write_text(HELD_BACK, "utf-8")
        target = ["--universal", "--python-version", SUPPORTED[0], "--extra", "dev"]
        result = resolve(*target, "--constraints", held_back, "--output-file", pins)
        if result.returncode:
            sys.exit(result.stderr)
        return HEADER + pins.read_text("utf-8")


def check_wheels() -> None:
    for platform, extra, pythons in PLATFORMS:
        for python in pythons:
            target = ["--python-platform", platform, "--python-version", python, "--extra", extra]
            result = resolve(*target, "--only-binary", ":all:", "--constraints", CONSTRAINTS.name)
            if result.returncode:
                sys.exit(f"Wheels are missing for Python {python} on {platform}:\n{result.stderr}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--upgrade", action="store_true")
    mode.add_argument("--check", action="store_true")
    arguments = parser.parse_args()
    text = pinned_versions(arguments.upgrade)
    if not arguments.check:
        CONSTRAINTS.write_text(text, "utf-8", newline="\n")
    elif text != CONSTRAINTS.read_text("utf-8"):
        sys.exit("constraints.txt does not fit pyproject.toml. Run scripts/constraints.py.")
    check_wheels()
