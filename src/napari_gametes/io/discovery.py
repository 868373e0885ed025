"""Which files to read, what to call them, and which sample each belongs to."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from napari_gametes.core.errors import InputError

PICTURES = (".png", ".jpg", ".jpeg", ".bmp")
TIFFS = (".tif", ".tiff", ".btf")
VIDEOS = (".mp4", ".avi", ".mov", ".mkv")
VENDOR_FORMATS = (".nd2", ".czi", ".lif")
READABLE = PICTURES + TIFFS + VIDEOS + VENDOR_FORMATS
RUN_FILE = "run.json"


@dataclass(frozen=True)
class Source:
    """`name` is the `file` column: the path below the input folder, with forward slashes."""

    path: Path
    name: str
    sample: str


def natural_order(name: str | Path) -> tuple[list[tuple[str, int]], str]:
    """Sorts frame_2 before frame_10."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d*)", str(name).lower())], str(name)


def is_results_folder(folder: Path) -> bool:
    run = folder / RUN_FILE
    return run.is_file() and b'"napari-gametes"' in run.read_bytes()


def image_files(folder: Path) -> list[Path]:
    """The images and videos below a folder. Hidden files and results folders are passed over."""
    return sorted(_walk(folder, frozenset()), key=lambda path: natural_order(path.as_posix()))


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in above:  # a link back up
        return
    try:
        entries = [
            entry
            for entry in os.scandir(folder)
            if not entry.name.startswith((".", "__MACOSX", "$RECYCLE", "System Volume"))
        ]
    except OSError as error:
        raise InputError(f"Cannot list {folder}: {error.strerror}.") from error
    for entry in entries:
        path = Path(entry.path)
        if entry.is_dir():
            if not is_results_folder(path):
                yield from _walk(path, above | {real})
        elif path.suffix.lower() in READABLE:
            yield path


def class_folders(folder: Path) -> dict[str, list[Path]]:
    """The images of each subfolder, by its name in lower case."""
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}.")
    classes: dict[str, list[Path]] = {}
    for path in image_files(folder):
        if len(parts := path.relative_to(folder).parts) > 1:
            classes.setdefault(parts[0].strip().lower(), []).append(path)
    return classes


def find_sources(inputs: Sequence[str | Path], sample_by: str = "folder") -> list[Source]:
    """Of several input folders, each puts its own name first, so that equal file names stay apart."""
    sources: list[Source] = []
    for given in dict.fromkeys(Path(os.path.abspath(path)) for path in inputs):
        if given.is_dir():
            if is_results_folder(given):
                raise InputError(f"{given} is a results folder. Give the folder of images.")
            root = given.parent if len(inputs) > 1 else given
            names = {path: path.relative_to(root).as_posix() for path in image_files(given)}
        elif given.exists():
            names = {given: given.name}
        else:
            raise InputError(f"There is no file or folder {given}.")
        sources += [
            Source(path, _printable(name), _printable(sample_of(path, name, sample_by))) for path, name in names.items()
        ]
    if not sources:
        raise InputError(f"No images in {', '.join(map(str, inputs))}. These are read: {' '.join(READABLE)}")
    for what, keys in (
        ("name", [source.name for source in sources]),
        ("path", [str(source.path) for source in sources]),
    ):
        if twice := [key for key, count in Counter(keys).items() if count > 1]:
            raise InputError(f"Two inputs have the {what} {twice[0]}. Give the folder that holds them both.")
    if sample_by == "folder":
        folders = Counter(sample for sample, _ in {(source.sample, source.path.parent) for source in sources})
        if twice := [sample for sample, count in folders.items() if count > 1]:
            raise InputError(f"Two folders would make one sample, {twice[0]}. Give the folder that holds them both.")
    return sorted(sources, key=lambda source: natural_order(source.sample))


def sample_of(path: Path, name: str, rule: str) -> str:
    if rule == "file":
        return name
    if rule == "folder":
        return name.rpartition("/")[0] or path.parent.name
    if not (match := re.search(rule, name) or re.search(rule, path.as_posix())) or not match[1]:
        raise InputError(f"The sample pattern {rule} finds no name in {name}.")
    return match[1]


def _printable(name: str) -> str:
    """A file name from another system may hold bytes that are no UTF-8."""
    return name.encode("utf-8", "backslashreplace").decode()
