"""Take each oocyte of a focal stack from the plane in which its membrane is sharpest.

A file's axes do not say what a stack is: ImageJ calls separate fields and a video's frames slices too. So the planes
are compared. In a focal stack each cell keeps its markings from plane to plane, and grows sharper and softer.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from napari_gametes.core.labels import in_reading_order
from napari_gametes.core.picture import Picture
from napari_gametes.oocyte.classify.model import PolarBodyModel
from napari_gametes.oocyte.defocus import Looks, likeness, membrane_sharpness
from napari_gametes.oocyte.extract import examine
from napari_gametes.oocyte.focus_bodies import with_bodies_of_all_planes
from napari_gametes.oocyte.oocytes import Oocytes
from napari_gametes.oocyte.segment.kind import NO_CELL, kind_of, kind_probabilities
from napari_gametes.oocyte.segment.locate import settled_membrane
from napari_gametes.oocyte.segment.membrane import Membrane
from napari_gametes.oocyte.segment.ring import Ring
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.vision.geometry import length_of
from napari_gametes.vision.pyramid import Pyramid

# All are set by hand, on real and simulated cells with simulated defocus.
_LEAST_LIKENESS = 0.4  # of any two neighbouring planes. Of 800 pairs of different cells, 4 were more alike
_USUAL_LIKENESS = 0.5  # of most such pairs. None was
_MOST_SOFTEST = 0.5  # of the usual cell's best sharpness; a stack that never falls to that keeps one focus
_MOST_RESIZING = 0.08  # of a cell's radius, between planes that show it; one that changes more is being filmed
_LEAST_SHARPNESS = 0.3  # of the best at its place; an object that was only seen softer is a ghost of something else
_EVEN_ODDS = 0.5


@dataclass(frozen=True, eq=False)
class _Found:
    """One cell as one `plane` shows it: its `row` there, its `looks`, and the `sharpness` of its membrane."""

    plane: int
    row: int
    looks: Looks
    sharpness: float


def sharpest_oocytes(
    picture: Picture, planes: list[Oocytes], settings: OocyteSettings, model: PolarBodyModel, has_masks: bool = False
) -> list[Oocytes] | None:
    """Give each oocyte of a focal stack once, with its polar bodies from every plane.

    Parameters
    ----------
    picture : Picture
        The stack. Its planes are read a few times, and at most two are held.
    planes : list of Oocytes
        What was found in each plane.
    settings : OocyteSettings
    model : PolarBodyModel
    has_masks : bool
        Whether a user gave the outlines. These keep their labels, and none is doubted.

    Returns
    -------
    list of Oocytes or None
        For each plane, the cells that are sharpest in it, with the status that they have there. None if the planes
        are no focal series of one field: separate fields, a video, or pictures at one focus.
    """
    found = _found_in_one_field(picture, planes)
    if not found:
        return None
    places = _by_place(found)
    sharpest = [sightings[0] for sightings in places]
    sharpness = np.array(
        [[membrane_sharpness(each.looks.ring_in(pyramid)) for each in sharpest] for pyramid in _pyramids(picture)]
    )
    keeps_focus = np.median(sharpness.min(axis=0) - _MOST_SOFTEST * sharpness.max(axis=0)) >= 0
    if keeps_focus or np.median([_resizing(sightings) for sightings in places]) > _MOST_RESIZING:
        return None

    kept = [[cells[:0]] for cells in planes]
    is_by_networks = not has_masks and settings.in_force().segmentation != "paper"
    for each, own in zip(sharpest, sharpness.T, strict=True):
        best_plane = int(own.argmax())
        if is_by_networks and own[each.plane] < own[best_plane]:
            missed = _traced_in(Pyramid(picture.grey(best_plane)), each.looks)
            if missed:
                kept[best_plane].append(examine([missed], settings, model))
            if missed or own[each.plane] < _LEAST_SHARPNESS * own[best_plane]:
                continue
        kept[each.plane].append(planes[each.plane][each.row : each.row + 1])
    merged = [Oocytes.joined(own) for own in kept]
    if not has_masks:
        merged = _numbered_through(merged)
    return with_bodies_of_all_planes(picture, merged, settings, model)


def _pyramids(picture: Picture) -> Iterator[Pyramid]:
    return (Pyramid(picture.grey(plane)) for plane in range(len(picture.planes)))


def _found_in_one_field(picture: Picture, planes: list[Oocytes]) -> list[_Found]:
    """List what was found in all planes, or nothing if two neighbouring ones show different cells."""
    with_cells = [plane for plane, cells in enumerate(planes) if len(cells)]
    if not with_cells:
        return []
    first, last = with_cells[0], with_cells[-1]
    if first == last:  # a neighbour must show it too, however blurred
        first, last = (first - 1, last) if first else (first, last + 1)
    found: list[_Found] = []
    likenesses = []
    before = None
    earlier: list[Looks] = []
    for plane in range(first, last + 1):
        pyramid = Pyramid(picture.grey(plane))
        membranes = [Membrane.through(outline) for outline in planes[plane].outlines]
        here = [Looks.in_plane(pyramid, membrane) for membrane in membranes]
        for row, looks in enumerate(here):
            found.append(_Found(plane, row, looks, membrane_sharpness(Ring(pyramid, looks.membrane))))
        if before is not None:
            of_cells = [likeness(looks.ring_in(before), looks.ring_in(pyramid)) for looks in (*earlier, *here)]
            likenesses.append(np.median(of_cells))
            if likenesses[-1] < _LEAST_LIKENESS:
                return []
        before = pyramid
        earlier = here or earlier
    return found if np.median(likenesses) >= _USUAL_LIKENESS else []


def _by_place(found: list[_Found]) -> list[list[_Found]]:
    """Gather the sightings of each cell, sharpest first."""
    places: list[list[_Found]] = []
    for each in sorted(found, key=lambda each: -each.sharpness):
        place = next((sightings for sightings in places if _is_same_cell(each, sightings[0])), None)
        if place is None:
            places.append([each])
        else:
            place.append(each)
    return places


def _is_same_cell(first: _Found, second: _Found) -> bool:
    """Tell whether either of two outlines, in different planes, holds the other's centre."""
    one = first.looks.membrane
    other = second.looks.membrane
    return first.plane != second.plane and bool(length_of(one.centre - other.centre) < max(one.radius, other.radius))


def _resizing(sightings: list[_Found]) -> float:
    """Give the usual share by which a cell's radius differs from that in its sharpest plane."""
    radii = np.array([each.looks.membrane.radius for each in sightings])
    return float(np.median(np.abs(radii / radii[0] - 1)))


def _traced_in(pyramid: Pyramid, looks: Looks) -> Ring | None:
    """Trace a cell in its sharpest plane, where the finder missed it. None if the networks see no cell there."""
    start = looks.ring_in(pyramid).membrane
    membrane = settled_membrane(pyramid, start.centre, start.radius)
    kinds = kind_probabilities(pyramid, membrane)
    is_cell = membrane.confidence > _EVEN_ODDS and kinds[NO_CELL] < _EVEN_ODDS
    if not is_cell or length_of(membrane.centre - start.centre) > start.radius / 2:
        return None
    return Ring(pyramid, replace(membrane, kind=kind_of(kinds)))


def _numbered_through(planes: list[Oocytes]) -> list[Oocytes]:
    """Label the cells of all planes in reading order, so that no two of the stack share a number."""
    labels = (in_reading_order(Oocytes.joined(planes).centres).argsort() + 1).astype(np.int32)
    by_plane = np.split(labels, np.cumsum([len(cells) for cells in planes])[:-1])
    return [replace(cells, labels=own)[own.argsort()] for cells, own in zip(planes, by_plane, strict=True)]
