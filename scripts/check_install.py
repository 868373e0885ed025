"""Check that a built wheel and a git URL each install outside the checkout, and run the demo with its weights."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def python(*arguments: str | Path, **options: object) -> None:
    subprocess.run([sys.executable, *arguments], check=True, **options)


with tempfile.TemporaryDirectory() as scratch:
    python("-m", "build", "--outdir", scratch, ROOT, stdout=subprocess.DEVNULL)
    for name, package in (("wheel", next(Path(scratch).glob("*.whl"))), ("git", f"git+{ROOT.as_uri()}")):
        target = Path(scratch) / name
        python("-m", "pip", "install", "--quiet", "--no-deps", "--target", target, package)
        elsewhere = {"cwd": scratch, "env": os.environ | {"PYTHONPATH": str(target)}}
        python("-c", f"import napari_gametes as g; assert g.__file__.startswith({str(target)!r})", **elsewhere)
        python("-m", "napari_gametes", "demo", "--out", f"{name}-demo", **elsewhere)
        python("-m", "npe2", "validate", target / "napari_gametes" / "napari.yaml", **elsewhere)
