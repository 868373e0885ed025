"""Measure each oocyte of a focal stack in the plane in which its membrane is sharpest."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from napari_gametes.core.labels import argsort_reading_order
from napari_gametes.core.picture import Picture
from napari_gametes.oocyte.classify.model import PolarBodyModel
from napari_gametes.oocyte.extract import examine_rings
from napari_gametes.oocyte.focus_bodies import (
    CellTemplate,
    membrane_sharpness,
    search_all_planes,
    texture_correlation,
)
from napari_gametes.oocyte.oocytes import Oocytes
from napari_gametes.oocyte.segment.kind import NO_CELL, choose_kind, kind_probabilities
from napari_gametes.oocyte.segment.locate import refine_membrane
from napari_gametes.oocyte.segment.membrane import Membrane
from napari_gametes.oocyte.segment.ring import Ring
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.vision.geometry import length_of
from napari_gametes.vision.pyramid import Pyramid

# These were set by hand, on real and simulated cells with simulated defocus.
_MIN_CORRELATION = 0.4  # between any two neighbouring planes. Of 800 pairs of different cells, 4 exceeded it
_MIN_MEDIAN_CORRELATION = 0.5  # over all neighbouring planes. None of those 800 pairs exceeded it
_DEFOCUSED_SHARPNESS = 0.5  # of the median cell's best sharpness; if it never falls to this, the focus did not change
_MAX_RADIUS_CHANGE = 0.08  # of a cell's radius, between the planes that show it; more means that the stack is a video
_MIN_SHARPNESS = 0.3  # of the best at its position; an object that is only seen more blurred is an artefact
_CELL_PROBABILITY = 0.5


@dataclass(frozen=True, eq=False)
class _Detection:
    """One cell as detected in one `plane`: its `row` there, its `template`, and its membrane's `sharpness`."""

    plane: int
    row: int
    template: CellTemplate
    sharpness: float


def merge_focal_stack(
    picture: Picture, planes: list[Oocytes], settings: OocyteSettings, model: PolarBodyModel, has_masks: bool = False
) -> list[Oocytes] | None:
    """Return, for each plane of a focal stack, the oocytes that are sharpest in it, with all planes' polar bodies.

    A file's axes do not say what a stack is: ImageJ also calls separate fields and a video's frames slices. So the
    planes are compared. In a focal stack, each cell keeps its texture from plane to plane while its sharpness changes.
    The result is None for anything else: separate fields, a video, or images at one focus.

    `planes` holds the cells found in each plane, and each cell keeps the status that it has in its sharpest one. With
    `has_masks`, the user gave the outlines, so they keep their labels and none is dropped. The planes are read a few
    times, and at most two are in memory at once.
    """
    detections = _detections_in_one_field(picture, planes)
    if not detections:
        return None
    groups = _group_by_cell(detections)
    sharpest = [group[0] for group in groups]
    sharpness = np.array(
        [[membrane_sharpness(each.template.ring_in(pyramid)) for each in sharpest] for pyramid in _pyramids(picture)]
    )
    keeps_focus = np.median(sharpness.min(axis=0) - _DEFOCUSED_SHARPNESS * sharpness.max(axis=0)) >= 0
    if keeps_focus or np.median([_radius_change(group) for group in groups]) > _MAX_RADIUS_CHANGE:
        return None

    kept = [[cells[:0]] for cells in planes]
    uses_networks = not has_masks and settings.in_force().segmentation != "paper"
    for each, by_plane in zip(sharpest, sharpness.T, strict=True):
        best_plane = int(by_plane.argmax())
        if uses_networks and by_plane[each.plane] < by_plane[best_plane]:
            missed = _trace_missed_cell(Pyramid(picture.grey(best_plane)), each.template)
            if missed:
                kept[best_plane].append(examine_rings([missed], settings, model))
            if missed or by_plane[each.plane] < _MIN_SHARPNESS * by_plane[best_plane]:
                continue
        kept[each.plane].append(planes[each.plane][each.row : each.row + 1])
    merged = [Oocytes.joined(pieces) for pieces in kept]
    if not has_masks:
        merged = _label_across_planes(merged)
    return search_all_planes(picture, merged, settings, model)


def _pyramids(picture: Picture) -> Iterator[Pyramid]:
    return (Pyramid(picture.grey(plane)) for plane in range(len(picture.planes)))


def _detections_in_one_field(picture: Picture, planes: list[Oocytes]) -> list[_Detection]:
    """List the detections of all planes, or none if two neighbouring planes show different cells."""
    with_cells = [plane for plane, cells in enumerate(planes) if len(cells)]
    if not with_cells:
        return []
    first, last = with_cells[0], with_cells[-1]
    if first == last:  # a neighbour must show it too, however blurred
        first, last = (first - 1, last) if first else (first, last + 1)
    detections: list[_Detection] = []
    correlations = []
    previous_pyramid = None
    previous_templates: list[CellTemplate] = []
    for plane in range(first, last + 1):
        pyramid = Pyramid(picture.grey(plane))
        membranes = [Membrane.from_outline(outline) for outline in planes[plane].outlines]
        templates = [CellTemplate.in_plane(pyramid, membrane) for membrane in membranes]
        for row, template in enumerate(templates):
            detections.append(_Detection(plane, row, template, membrane_sharpness(Ring(pyramid, template.membrane))))
        if previous_pyramid is not None:
            per_cell = [
                texture_correlation(template.ring_in(previous_pyramid), template.ring_in(pyramid))
                for template in (*previous_templates, *templates)
            ]
            correlations.append(np.median(per_cell))
            if correlations[-1] < _MIN_CORRELATION:
                return []
        previous_pyramid = pyramid
        previous_templates = templates or previous_templates
    return detections if np.median(correlations) >= _MIN_MEDIAN_CORRELATION else []


def _group_by_cell(detections: list[_Detection]) -> list[list[_Detection]]:
    """Group the detections by cell, each group sharpest first."""
    groups: list[list[_Detection]] = []
    for each in sorted(detections, key=lambda each: -each.sharpness):
        match = next((group for group in groups if _is_same_cell(each, group[0])), None)
        if match is None:
            groups.append([each])
        else:
            match.append(each)
    return groups


def _is_same_cell(first: _Detection, second: _Detection) -> bool:
    """Return whether either of two outlines, in different planes, contains the other's centre."""
    one = first.template.membrane
    other = second.template.membrane
    return first.plane != second.plane and bool(length_of(one.centre - other.centre) < max(one.radius, other.radius))


def _radius_change(group: list[_Detection]) -> float:
    """Return the median fraction by which a cell's radius differs from that in its sharpest plane."""
    radii = np.array([each.template.membrane.radius for each in group])
    return float(np.median(np.abs(radii / radii[0] - 1)))


def _trace_missed_cell(pyramid: Pyramid, template: CellTemplate) -> Ring | None:
    """Trace a cell in its sharpest plane, where it was not detected. None if the networks find no cell there."""
    start = template.ring_in(pyramid).membrane
    membrane = refine_membrane(pyramid, start.centre, start.radius)
    kinds = kind_probabilities(pyramid, membrane)
    is_cell = membrane.confidence > _CELL_PROBABILITY and kinds[NO_CELL] < _CELL_PROBABILITY
    if not is_cell or length_of(membrane.centre - start.centre) > start.radius / 2:
        return None
    return Ring(pyramid, replace(membrane, kind=choose_kind(kinds)))


def _label_across_planes(planes: list[Oocytes]) -> list[Oocytes]:
    """Label the cells of all planes in reading order, so that each label is unique within the stack."""
    labels = (argsort_reading_order(Oocytes.joined(planes).centres).argsort() + 1).astype(np.int32)
    by_plane = np.split(labels, np.cumsum([len(cells) for cells in planes])[:-1])
    return [
        replace(cells, labels=plane_labels)[plane_labels.argsort()]
        for cells, plane_labels in zip(planes, by_plane, strict=True)
    ]
