"""OME's description of a TIFF file, and the links by which several files make one set.

Every file of a set describes all of the set's images. An image belongs to the file that holds its first plane,
so that a run gives it once.
"""

import math
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import tifffile

from napari_gametes.core.errors import FILE_ERRORS
from napari_gametes.io.axes import check_frame_count
from napari_gametes.io.read_errors import damaged, reading


class OmeDescription:
    """What OME says of the images that one file gives.

    Parameters
    ----------
    path : Path
        The TIFF file.
    text : str
        Its OME-XML. Where that only points to a companion file, the companion's is read.

    Attributes
    ----------
    is_linked : bool
        Whether the set has other files.
    describes_pages : bool
        Whether any image has a plane in this file.
    pixels : list of Element
        The `Pixels` element of each image that the file gives: those that belong to it, or if none does,
        those of which it holds a part. If it holds none, those of all images.
    owners : set of Path
        The files to which those images belong.
    members : set of Path
        The files that hold those images' planes.
    """

    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        self._root = _with_companion(_parsed(text, path), path)
        links = self._root.findall("{*}Image/{*}Pixels/{*}TiffData/{*}UUID")
        if "UUID" not in self._root.attrib and len({link.text for link in links}) == 1:
            self._root.set("UUID", links[0].text or "")  # the only file that it names is itself, even if renamed
        holders = {image: self._holders(image) for image in self._root.findall("{*}Image")}
        self.is_linked = any(files != [path] for files in holders.values())
        shared = {image: next(filter(Path.is_file, files)) for image, files in holders.items() if path in files}
        self._images = [image for image, owner in shared.items() if owner == path] or list(shared)
        self.owners = {shared[image] for image in self._images}
        self.members = {file for image in self._images for file in holders[image]}
        self.describes_pages = bool(self._images)
        self.pixels = [image.findall("{*}Pixels")[0] for image in self._images or holders]

    def text_for_tifffile(self) -> str:
        """Give OME-XML of only this file's images. Each is named by its place in `pixels`, as its series will be."""
        root = Element(self._root.tag, self._root.attrib)
        for number, (image, pixels) in enumerate(zip(self._images, self.pixels, strict=True)):
            _check_counts(pixels)
            image.set("Name", str(number))
            root.append(image)
        root.extend(self._root.findall("{*}StructuredAnnotations"))
        return ElementTree.tostring(root, encoding="unicode")

    def _holders(self, image: Element) -> list[Path]:
        """List the files that hold an image's planes, each once and in the order described."""
        names = []
        for planes in image.iterfind("{*}Pixels/{*}TiffData"):
            link = planes.find("{*}UUID")
            if link is None or link.text == self._root.get("UUID"):  # whatever the file is called by now
                names.append(self._path.name)
            else:
                names.append(link.get("FileName", self._path.name))
        return [self._path.parent / name for name in dict.fromkeys(names)] or [self._path]


def without_linked_parts(paths: list[Path]) -> list[Path]:
    """Leave out each TIFF file that only holds further planes of images which others among them give."""
    owners = {}
    members = {}
    for path in paths:
        owners[path], members[path] = _owners_and_members(path)
    kept = []
    for path in paths:
        is_given_by_others = all(owner != path and path in members.get(owner, ()) for owner in owners[path])
        if not owners[path] or not is_given_by_others:
            kept.append(path)
    return kept


def _owners_and_members(path: Path) -> tuple[set[Path], set[Path]]:
    """Give a TIFF file's links, as `OmeDescription` does. One that cannot be read has none, and fails later."""
    with suppress(*FILE_ERRORS), reading(path):
        if path.is_file():
            with tifffile.TiffFile(path) as file:
                if file.is_ome:
                    description = OmeDescription(path, file.ome_metadata)
                    return description.owners, description.members
    return set(), set()


def _parsed(text: str | bytes, path: Path) -> Element:
    try:
        return ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        raise damaged(path, f"its OME description is not valid XML ({error}).") from error


def _with_companion(root: Element, path: Path) -> Element:
    """Give the description that a file points to, as if it were its own. Without that file, give its own."""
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
    whole = _parsed(text, companion)
    whole.attrib.pop("UUID", None)
    whole.attrib.update(root.attrib)
    return whole


def _check_counts(pixels: Element) -> None:
    """Refuse numbers of planes for which tifffile would fill the memory with a list."""
    check_frame_count(math.prod(int(pixels.get(f"Size{letter}", 1)) for letter in "TZC"))
    for planes in pixels.iterfind("{*}TiffData"):
        check_frame_count(int(planes.get("PlaneCount", planes.get("NumPlanes", 1))) or 1)
