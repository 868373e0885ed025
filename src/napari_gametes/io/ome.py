"""OME-TIFF metadata, and the links that join several files into one set.

Every file of a set describes all of the set's images. An image is owned by the file that holds its first plane,
so that a run analyses it once.
"""

import math
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import tifffile

from napari_gametes.core.errors import FILE_ERRORS
from napari_gametes.io.axes import check_frame_count
from napari_gametes.io.read_errors import damaged_file_error, reading


class OmeMetadata:
    """The OME metadata of the images that are read from one file.

    If the OME-XML `text` only points to a companion file, the companion is read.

    Attributes
    ----------
    is_linked : bool
        Whether the set has other files.
    describes_pages : bool
        Whether any image has a plane in this file.
    pixels : list of Element
        The `Pixels` elements of the images that this file owns. If it owns none, those of the images of which it
        holds some planes; if it holds no planes, those of all images.
    owners : set of Path
        The files that own those images.
    members : set of Path
        The files that hold those images' planes.
    """

    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        self._root = _resolve_companion(_parse_xml(text, path), path)
        links = self._root.findall("{*}Image/{*}Pixels/{*}TiffData/{*}UUID")
        if "UUID" not in self._root.attrib and len({link.text for link in links}) == 1:
            self._root.set("UUID", links[0].text or "")  # the only file named is this one, even if it was renamed
        files_by_image = {image: self._files_of(image) for image in self._root.findall("{*}Image")}
        self.is_linked = any(files != [path] for files in files_by_image.values())
        owner_by_image = {
            image: next(filter(Path.is_file, files)) for image, files in files_by_image.items() if path in files
        }
        self._images = [image for image, owner in owner_by_image.items() if owner == path] or list(owner_by_image)
        self.owners = {owner_by_image[image] for image in self._images}
        self.members = {file for image in self._images for file in files_by_image[image]}
        self.describes_pages = bool(self._images)
        self.pixels = [image.findall("{*}Pixels")[0] for image in self._images or files_by_image]

    def xml_for_tifffile(self) -> str:
        """Return OME-XML of only this file's images. Images, and so series, are named by their index in `pixels`."""
        root = Element(self._root.tag, self._root.attrib)
        for number, (image, pixels) in enumerate(zip(self._images, self.pixels, strict=True)):
            _check_counts(pixels)
            image.set("Name", str(number))
            root.append(image)
        root.extend(self._root.findall("{*}StructuredAnnotations"))
        return ElementTree.tostring(root, encoding="unicode")

    def _files_of(self, image: Element) -> list[Path]:
        """List the files that hold an image's planes, each once and in the order described."""
        names = []
        for planes in image.iterfind("{*}Pixels/{*}TiffData"):
            link = planes.find("{*}UUID")
            if link is None or link.text == self._root.get("UUID"):  # this file, even if it was renamed
                names.append(self._path.name)
            else:
                names.append(link.get("FileName", self._path.name))
        return [self._path.parent / name for name in dict.fromkeys(names)] or [self._path]


def drop_linked_files(paths: list[Path]) -> list[Path]:
    """Drop each TIFF file that only holds further planes of images that are owned by another of the files."""
    owners = {}
    members = {}
    for path in paths:
        owners[path], members[path] = _owners_and_members(path)
    kept = []
    for path in paths:
        is_covered = all(owner != path and path in members.get(owner, ()) for owner in owners[path])
        if not owners[path] or not is_covered:
            kept.append(path)
    return kept


def _owners_and_members(path: Path) -> tuple[set[Path], set[Path]]:
    """Return a TIFF file's `OmeMetadata.owners` and `members`. An unreadable file has none, and fails later."""
    with suppress(*FILE_ERRORS), reading(path):
        if path.is_file():
            with tifffile.TiffFile(path) as file:
                if file.is_ome:
                    description = OmeMetadata(path, file.ome_metadata)
                    return description.owners, description.members
    return set(), set()


def _parse_xml(text: str | bytes, path: Path) -> Element:
    try:
        return ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        raise damaged_file_error(path, f"its OME description is not valid XML ({error}).") from error


def _resolve_companion(root: Element, path: Path) -> Element:
    """Return the metadata of the companion file that `root` points to, or `root` if there is no such file."""
    pointer = root.find("{*}BinaryOnly")
    if pointer is None:
        return root
    companion = path.parent / pointer.get("MetadataFile", "")
    if not companion.is_file():
        return root
    try:
        with tifffile.TiffFile(companion) as file:
            text = file.ome_metadata
    except tifffile.TiffFileError:  # it is plain XML
        text = companion.read_bytes()
    companion_root = _parse_xml(text, companion)
    companion_root.attrib.pop("UUID", None)
    companion_root.attrib.update(root.attrib)
    return companion_root


def _check_counts(pixels: Element) -> None:
    """Reject plane counts so large that tifffile would run out of memory listing the planes."""
    check_frame_count(math.prod(int(pixels.get(f"Size{letter}", 1)) for letter in "TZC"))
    for planes in pixels.iterfind("{*}TiffData"):
        check_frame_count(int(planes.get("PlaneCount", planes.get("NumPlanes", 1))) or 1)
