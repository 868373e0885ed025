"""Find input files, name them, and group them into samples or classes.

Training images are kept in one folder per class, so this module also converts between class and folder names.
"""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from napari_gametes.core.classes import normalise_class_name
from napari_gametes.core.errors import InputError

_UNSAFE = re.compile(r'[\x00-\x1f<>:"/\\|?*]|%(?=[0-9a-fA-F]{2})|^[.$]|\.$')
_ESCAPED = re.compile(r"%([0-7][0-9A-F])")
# Windows reserves the first names for devices, and the search for images skips the last two.
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\..*)?|__macosx|system volume information")
_MAX_NAME_BYTES = 255

PLAIN_IMAGES = (".png", ".jpg", ".jpeg", ".jfif", ".bmp")
TIFFS = (".tif", ".tiff", ".btf", ".tf2", ".tf8", ".stk", ".lsm")
VIDEOS = (
    *(".mp4", ".m4v", ".mov", ".qt", ".3gp", ".3g2", ".mj2", ".f4v", ".avi", ".divx", ".mkv", ".webm", ".wmv", ".asf"),
    *(".ts", ".mts", ".m2ts", ".m2t", ".mpg", ".mpeg", ".m2v", ".vob", ".mod", ".flv", ".ogv", ".mxf", ".nut", ".ivf"),
    *(".y4m", ".cine", ".ser", ".rm", ".rmvb", ".wtv", ".mjpeg", ".mjpg", ".h264", ".264", ".h265", ".265", ".hevc"),
)
VENDOR_FORMATS = (".nd2", ".czi", ".lif")
READABLE = PLAIN_IMAGES + TIFFS + VIDEOS + VENDOR_FORMATS
# Unsupported images and videos. A run lists each of them among its errors, so that none is silently skipped.
OTHER_FORMATS = (
    *(".avif", ".gif", ".heic", ".heif", ".j2k", ".jp2", ".jxl", ".pgm", ".ppm", ".psd", ".tga", ".webp"),
    *(".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf"),
    *(".apng", ".braw", ".cih", ".cxd", ".dcimg", ".mraw", ".r3d", ".seq", ".yuv"),
    *(".dcm", ".dv", ".ims", ".lof", ".mrxs", ".ndpi", ".oib", ".oir", ".scn", ".svs", ".vsi", ".zvi"),
)

QC_SUFFIX = ".qc.png"  # of the drawings of results, which are never analysed
RUN_FILE = "run.json"  # marks a results folder

_SYSTEM_FOLDERS = ("__macosx", "$recycle.bin", "system volume information")


def folder_name(class_name: str) -> str:
    """Return a folder name that is valid on every system. A forbidden character becomes ``%`` and two hex digits."""
    name = _UNSAFE.sub(lambda found: _escape(found[0]), class_name)
    if _RESERVED.fullmatch(name):
        name = _escape(name[0]) + name[1:]
    if len(name.encode()) > _MAX_NAME_BYTES:
        raise InputError(f"The class name '{class_name}' is too long for a folder.")
    return name


def class_name(folder: str) -> str:
    """Undo `folder_name`, and return the class name in lower case, as classes are stored."""
    return normalise_class_name(_ESCAPED.sub(lambda found: chr(int(found[1], 16)), folder))


def _escape(character: str) -> str:
    return f"%{ord(character):02X}"


@dataclass(frozen=True)
class Source:
    """One input file.

    Attributes
    ----------
    path : Path
        The file's location.
    name : str
        The tables' `file`: the path below the input folder, with forward slashes.
    sample : str
        The sample that it belongs to.
    """

    path: Path
    name: str
    sample: str


def natural_order(name: str | Path) -> tuple[list[tuple[str, int]], str]:
    """Return a key that sorts frame_2 before frame_10, ignoring case."""
    pieces = []
    for text, digits in re.findall(r"(\D*)(\d*)", str(name).lower()):
        number = int(digits) if digits else -1  # no number comes before any number
        pieces.append((text, number))
    return pieces, str(name)  # the name itself breaks ties


def printable(text: str) -> str:
    """Escape bytes that are not valid UTF-8, which a file name from another system may contain."""
    return text.encode("utf-8", "backslashreplace").decode()


def is_results_folder(folder: Path) -> bool:
    """Return whether a folder holds the results of a run of this package."""
    run = folder / RUN_FILE
    try:
        return run.is_file() and b'"napari-gametes"' in run.read_bytes()
    except OSError:
        return False


def image_files(folder: Path) -> list[Path]:
    """List the images and videos below a folder in natural order, skipping hidden files and results folders."""
    paths = []
    for path in _entries_below(folder):
        if path.suffix.lower() in READABLE:
            paths.append(path)
        elif path.suffix.lower() not in OTHER_FORMATS:
            visible_entries(path)  # raises the error that prevented this folder from being listed
    return _without_linked_tiffs(paths)


def class_folders(folder: Path) -> dict[str, list[Path]]:
    """List the images of each subfolder, by its name in lower case."""
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}.")
    classes: dict[str, list[Path]] = {}
    for path in image_files(folder):
        parts = path.relative_to(folder).parts
        if len(parts) > 1:
            classes.setdefault(class_name(parts[0]), []).append(path)
    return classes


def find_sources(inputs: Sequence[str | Path], sample_by: str = "folder") -> list[Source]:
    """List the files of a run with their names and samples, in the natural order of the samples.

    With several inputs, each name starts with its input folder's name, so that equal file names stay distinct.
    `sample_by` is a rule for `sample_of`. Unsupported images and unreadable subfolders are included, so that
    opening them reports the error.

    Raises an `InputError` if an input is missing, there are no images, or two files or samples have the same name.
    """
    distinct_inputs = dict.fromkeys(Path(os.path.abspath(path)) for path in inputs)
    named = [pair for given in distinct_inputs for pair in _named_files(given, is_one_of_several=len(inputs) > 1)]
    kept = set(_without_linked_tiffs([path for path, _ in named]))
    sources = []
    for path, name in named:
        if path in kept:
            sources.append(Source(path, printable(name), printable(_sample_of_entry(path, name, sample_by))))
    if not any(source.path.suffix.lower() in READABLE or source.path in distinct_inputs for source in sources):
        suffixes = " ".join(PLAIN_IMAGES + TIFFS + VENDOR_FORMATS)
        raise InputError(f"No images in {', '.join(map(str, inputs))}. These are read: {suffixes}, and videos.")
    _check_distinct(sources, sample_by)
    return sorted(sources, key=lambda source: natural_order(source.sample))


def sample_of(path: Path, name: str, rule: str) -> str:
    """Return the name of a file's sample. `name` is the file's path below the input folder.

    The `rule` is "file", "folder", or a regular expression whose first group is the sample. The expression is
    searched for in the name first, and then in the whole path.
    """
    if rule == "file":
        return name
    if rule == "folder":
        subfolder, _, _ = name.rpartition("/")
        return subfolder or path.parent.name
    match = re.search(rule, name) or re.search(rule, path.as_posix())
    if match is None or not match[1]:
        raise InputError(f"The sample pattern {rule} finds no name in {name}.")
    return match[1]


def _sample_of_entry(path: Path, name: str, rule: str) -> str:
    """Return the name of a file's sample. An unsupported file need not match the user's pattern."""
    try:
        return sample_of(path, name, rule)
    except InputError:
        if path.suffix.lower() in READABLE:
            raise
        return name


def _without_linked_tiffs(paths: list[Path]) -> list[Path]:
    """Leave out the TIFF files whose planes are read through another of these files."""
    tiffs = [path for path in paths if path.suffix.lower() in TIFFS]
    if len(tiffs) <= 1:
        return paths
    from napari_gametes.io.ome import drop_linked_files  # here, since napari loads this module for every file

    parts = set(tiffs) - set(drop_linked_files(tiffs))
    return [path for path in paths if path not in parts]


def _entries_below(folder: Path) -> list[Path]:
    """Return the paths from `_walk` in natural order."""
    return sorted(_walk(folder, frozenset()), key=lambda path: natural_order(path.as_posix()))


def _walk(folder: Path, folders_above: frozenset[Path]) -> Iterator[Path]:
    """Yield images of any format and unreadable subfolders, following links unless they form a loop."""
    real_folder = folder.resolve()
    if real_folder in folders_above:
        return
    for path in visible_entries(folder):
        if not os.path.isdir(path):  # noqa: PTH112 (unlike Path's, it never raises)
            if path.suffix.lower() in READABLE + OTHER_FORMATS:
                yield path
        elif not is_results_folder(path):
            try:
                yield from _walk(path, folders_above | {real_folder})
            except InputError:
                yield path


def visible_entries(folder: Path) -> list[Path]:
    """List a folder, without its hidden and system files."""
    try:
        paths = list(folder.iterdir())
    except OSError as error:
        raise InputError(printable(f"Cannot list {folder}: {error.strerror}.")) from error
    return [
        path
        for path in paths
        if not path.name.startswith(".")
        and not path.name.endswith(QC_SUFFIX)
        and path.name.lower() not in _SYSTEM_FOLDERS
    ]


def _named_files(given: Path, is_one_of_several: bool) -> list[tuple[Path, str]]:
    """Return the files of one input, each with its name."""
    if not given.exists():
        raise InputError(f"There is no file or folder {given}.")
    if not given.is_dir():
        return [(given, given.name)]
    if is_results_folder(given):
        raise InputError(f"{given} is a results folder. Give the folder of images.")
    root = given.parent if is_one_of_several else given
    return [(path, path.relative_to(root).as_posix()) for path in _entries_below(given)]


def _check_distinct(sources: list[Source], sample_by: str) -> None:
    """Reject files that have the same name or path, and folders that would silently merge into one sample."""
    advice = "Give the folder that holds them both."
    if names := _repeated(source.name for source in sources):
        raise InputError(f"Two inputs have the name {names[0]}. {advice}")
    if paths := _repeated(str(source.path) for source in sources):
        raise InputError(f"Two inputs have the path {paths[0]}. {advice}")
    if sample_by == "folder":
        samples_and_folders = {(source.sample, source.path.parent) for source in sources}
        if samples := _repeated(sample for sample, _ in samples_and_folders):
            raise InputError(f"Two folders would make one sample, {samples[0]}. {advice}")


def _repeated(texts: Iterable[str]) -> list[str]:
    """List the texts that occur more than once."""
    return [text for text, count in Counter(texts).items() if count > 1]
