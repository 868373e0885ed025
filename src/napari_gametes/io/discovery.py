"""Which files to read, what to call them, and which sample each belongs to."""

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

PICTURES = (".png", ".jpg", ".jpeg", ".jfif", ".bmp")
TIFFS = (".tif", ".tiff", ".btf", ".tf2", ".tf8", ".stk", ".lsm")
VIDEOS = (".mp4", ".m4v", ".avi", ".mov", ".mkv")
VENDOR_FORMATS = (".nd2", ".czi", ".lif")
READABLE = PICTURES + TIFFS + VIDEOS + VENDOR_FORMATS
# Images and videos that are not read. A run lists each among its errors, so that none is missed unnoticed.
OTHER_FORMATS = (
    *(".avif", ".gif", ".heic", ".heif", ".j2k", ".jp2", ".jxl", ".pgm", ".ppm", ".psd", ".tga", ".webp"),
    *(".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf"),
    *(".3gp", ".asf", ".flv", ".m2ts", ".mpeg", ".mpg", ".mts", ".webm", ".wmv"),
    *(".dcm", ".dv", ".ims", ".lof", ".mrxs", ".ndpi", ".oib", ".oir", ".scn", ".svs", ".vsi", ".zvi"),
)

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
        Where it is.
    name : str
        The tables' `file`: the path below the input folder, with forward slashes.
    sample : str
        The sample that it belongs to.
    """

    path: Path
    name: str
    sample: str


def natural_order(name: str | Path) -> tuple[list[tuple[str, int]], str]:
    """Give a key that sorts frame_2 before frame_10, whatever their case."""
    pieces = []
    for text, digits in re.findall(r"(\D*)(\d*)", str(name).lower()):
        number = int(digits) if digits else -1  # no number comes before any number
        pieces.append((text, number))
    return pieces, str(name)  # the name itself breaks ties


def printable(text: str) -> str:
    """Escape the bytes that are no UTF-8, which a file name from another system may hold."""
    return text.encode("utf-8", "backslashreplace").decode()


def is_results_folder(folder: Path) -> bool:
    """Tell whether a run of this package wrote into a folder."""
    run = folder / RUN_FILE
    try:
        return run.is_file() and b'"napari-gametes"' in run.read_bytes()
    except OSError:
        return False


def image_files(folder: Path) -> list[Path]:
    """List the images and videos below a folder in natural order, passing over hidden files and results folders."""
    paths = []
    for path in _entries_below(folder):
        if path.suffix.lower() in READABLE:
            paths.append(path)
        elif path.suffix.lower() not in OTHER_FORMATS:
            _entries_in(path)  # raises why this folder could not be listed
    return _each_picture_once(paths)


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
    """List the files of a run, each with its name and sample.

    Parameters
    ----------
    inputs : sequence of str or Path
        Files and folders. Of several, each folder puts its own name first, so that equal file names stay apart.
    sample_by : str
        The rule that `sample_of` follows.

    Returns
    -------
    list of Source
        In the natural order of their samples. An image in another format is among them, and so is a subfolder
        that cannot be listed: opening them says what is wrong.

    Raises
    ------
    InputError
        If an input is missing, there are no images, or two files or samples could not be told apart.
    """
    distinct_inputs = dict.fromkeys(Path(os.path.abspath(path)) for path in inputs)
    named = [pair for given in distinct_inputs for pair in _named_files(given, is_one_of_several=len(inputs) > 1)]
    kept = set(_each_picture_once([path for path, _ in named]))
    sources = []
    for path, name in named:
        if path in kept:
            sources.append(Source(path, printable(name), printable(_sample_of_entry(path, name, sample_by))))
    if not any(source.path.suffix.lower() in READABLE or source.path in distinct_inputs for source in sources):
        raise InputError(f"No images in {', '.join(map(str, inputs))}. These are read: {' '.join(READABLE)}")
    _check_distinct(sources, sample_by)
    return sorted(sources, key=lambda source: natural_order(source.sample))


def sample_of(path: Path, name: str, rule: str) -> str:
    """Name the sample that a file belongs to.

    Parameters
    ----------
    path : Path
        The file.
    name : str
        Its path below the input folder.
    rule : str
        "file", "folder", or a regular expression whose first group is the sample.
        That is looked for in the name, and then in the whole path.

    Returns
    -------
    str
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
    """Name a file's sample. One that will not be read anyway need not fit the user's pattern."""
    try:
        return sample_of(path, name, rule)
    except InputError:
        if path.suffix.lower() in READABLE:
            raise
        return name


def _each_picture_once(paths: list[Path]) -> list[Path]:
    """Leave out the TIFF files whose planes another of these files gives."""
    tiffs = [path for path in paths if path.suffix.lower() in TIFFS]
    if len(tiffs) <= 1:
        return paths
    from napari_gametes.io.ome import drop_linked_files  # here, since napari loads this module for every file

    parts = set(tiffs) - set(drop_linked_files(tiffs))
    return [path for path in paths if path not in parts]


def _entries_below(folder: Path) -> list[Path]:
    """List what `_walk` finds, in natural order."""
    return sorted(_walk(folder, frozenset()), key=lambda path: natural_order(path.as_posix()))


def _walk(folder: Path, folders_above: frozenset[Path]) -> Iterator[Path]:
    """Give the images of any format and the closed subfolders, following links except those that lead back up."""
    real_folder = folder.resolve()
    if real_folder in folders_above:
        return
    for path in _entries_in(folder):
        if not os.path.isdir(path):  # noqa: PTH112 (unlike Path's, it never raises)
            if path.suffix.lower() in READABLE + OTHER_FORMATS:
                yield path
        elif not is_results_folder(path):
            try:
                yield from _walk(path, folders_above | {real_folder})
            except InputError:
                yield path


def _entries_in(folder: Path) -> list[Path]:
    """List a folder, without its hidden and system files."""
    try:
        paths = list(folder.iterdir())
    except OSError as error:
        raise InputError(printable(f"Cannot list {folder}: {error.strerror}.")) from error
    return [path for path in paths if not path.name.startswith(".") and path.name.lower() not in _SYSTEM_FOLDERS]


def _named_files(given: Path, is_one_of_several: bool) -> list[tuple[Path, str]]:
    """Give the files of one input, each with its name."""
    if not given.exists():
        raise InputError(f"There is no file or folder {given}.")
    if not given.is_dir():
        return [(given, given.name)]
    if is_results_folder(given):
        raise InputError(f"{given} is a results folder. Give the folder of images.")
    root = given.parent if is_one_of_several else given
    return [(path, path.relative_to(root).as_posix()) for path in _entries_below(given)]


def _check_distinct(sources: list[Source], sample_by: str) -> None:
    """Refuse files that would share a row's name or count twice, and folders that would merge unnoticed."""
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
