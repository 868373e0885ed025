"""ND2, CZI and LIF files, each through a reader that the extra "formats" installs."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from napari_gametes.core.errors import InputError
from napari_gametes.io.czi import czi_scenes
from napari_gametes.io.frames import Frames
from napari_gametes.io.lif import lif_scenes
from napari_gametes.io.nd2 import nd2_scenes
from napari_gametes.io.scenes import frames_from_scenes

# For each suffix: the reader's module, its function that opens a file, and ours that describes the open file.
_READERS = {
    ".czi": ("pylibCZIrw.czi", "open_czi", czi_scenes),
    ".lif": ("liffile", "LifFile", lif_scenes),
    ".nd2": ("nd2", "ND2File", nd2_scenes),
}


def open_vendor_file(path: Path, stack: str, channel: int | None) -> Frames:
    """Open every scene of a vendor's file, one after the other. The parameters are those of `open_frames`."""
    module, opener, list_scenes = _READERS[path.suffix.lower()]
    try:
        open_file = getattr(import_module(module), opener)
    except ModuleNotFoundError:
        also = " and Python 3.13 or earlier" if path.suffix.lower() == ".czi" else ""
        raise InputError(
            f'{path.suffix[1:].upper()} files need the extra "formats"{also}. In the napari-gametes folder, run: '
            'pip install ".[formats]"'
        ) from None
    with ExitStack() as opened:
        file = opened.enter_context(open_file(str(path)))
        scenes, problem = list_scenes(file, path, stack, channel)
        frames = frames_from_scenes(scenes, problem)
        kept_open = opened.pop_all()
    read = partial(_while_open, kept_open, frames.read)
    read_picture = partial(_while_open, kept_open, frames.read_picture)
    return replace(frames, read=read, read_picture=read_picture, close=kept_open.close)


def _while_open(file: ExitStack, read: Any, which: Any) -> Any:
    """Read, holding on to the file. A CZI reader closes itself once nothing refers to what opened it."""
    return read(which)
