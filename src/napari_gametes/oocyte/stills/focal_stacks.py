"""Analyse the oocytes of a focal stack.

`merge_focal_stack` matches each cell across the planes by its texture, and keeps it in its sharpest plane.
`search_all_planes` then collects its polar bodies from every plane.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np
from scipy.ndimage import maximum_filter
from skimage.measure import points_in_poly

from napari_gametes.core.cells import SCORED
from napari_gametes.core.labels import argsort_reading_order
from napari_gametes.core.parts import Part
from napari_gametes.core.picture import Picture
from napari_gametes.oocyte.classify.model import PolarBodyModel
from napari_gametes.oocyte.oocytes import CENTRE_ELSEWHERE, POLAR_BODY, SAME_BODY_DISTANCE, Oocytes
from napari_gametes.oocyte.segment.locate import NO_CELL, kind_probabilities, refine_membrane, with_kind
from napari_gametes.oocyte.segment.membrane import POLAR_RADII, Membrane, polar_view
from napari_gametes.oocyte.segment.ring import COLUMNS, MEMBRANE_ROW, ROWS, Ring
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.oocyte.stills.extract import examine_rings
from napari_gametes.vision.arrays import Booleans, Floats
from napari_gametes.vision.geometry import area_and_centre, length_of
from napari_gametes.vision.pixels import blur, standardize
from napari_gametes.vision.pyramid import Pyramid

# All constants were set by hand, on real and simulated cells with simulated defocus.
_PIXELS_PER_RADIUS = 20  # the scale of the template by which a cell is found in other planes
_TEMPLATE_HALF_SIDE = 26  # template pixels from its centre to its edge
_MAX_DRIFT = 10  # template pixels
_TEMPLATE_BLUR = 1.0
_BACKGROUND_BLUR = 5.0  # only uneven illumination survives this blur
_DRIFT_STEPS = 5  # subdivisions of a pixel; odd, so that one lies on its centre

_TEXTURE_ROWS = POLAR_RADII < 1.35  # rows of the polar view: the cell and its zona, but little of a pipette or a well
_MIN_FREQUENCY = 3  # cycles around a circle; lower ones are shading that the optics give every cell
_MAX_FREQUENCY = 14  # higher ones are lost with a slight defocus
_TEXTURE_BLURS = (1.0, 2.0, 4.0)  # rows; the sharper view of a pair is blurred until it matches the other
_TINY = 1e-12

_NOISE_BLUR = 1.2  # pixels of the ring
_MEMBRANE_ROWS = slice(MEMBRANE_ROW - 6, MEMBRANE_ROW + 2)  # little outside it, where the zona has its own focus

# For recognising a focal stack.
_MIN_CORRELATION = 0.4  # between any two neighbouring planes. Of 800 pairs of different cells, 4 exceeded it
_MIN_MEDIAN_CORRELATION = 0.5  # over all neighbouring planes. None of those 800 pairs exceeded it
_DEFOCUSED_SHARPNESS = 0.5  # of the median cell's best sharpness; if it never falls to this, the focus did not change
_MAX_RADIUS_CHANGE = 0.08  # of a cell's radius, between the planes that show it; more means that the stack is a video
_MIN_SHARPNESS = 0.3  # of the best at its position; an object that is only seen more blurred is an artefact
_CELL_PROBABILITY = 0.5

# For collecting polar bodies.
_MIN_FOCUS = 0.5  # of the highest sharpness that a candidate's region has in any plane
_RIM_DILATION = 3  # the side, in ring pixels, of the square by which a candidate's region is dilated
_FIRST_ROW = MEMBRANE_ROW + 3  # further in, the sharpness is the membrane's


@dataclass(frozen=True, eq=False)
class CellTemplate:
    """A cell's `membrane` in one plane, and a coarse (side, side) `image` for finding it in the others."""

    membrane: Membrane
    image: Floats

    @classmethod
    def in_plane(cls, pyramid: Pyramid, membrane: Membrane) -> Self:
        """Take the template of the cell at a membrane."""
        template = _coarse_view(pyramid, membrane)[_MAX_DRIFT:-_MAX_DRIFT, _MAX_DRIFT:-_MAX_DRIFT]
        return cls(membrane, template.copy())

    def ring_in(self, pyramid: Pyramid) -> Ring:
        """Return the cell's ring in another plane, with the membrane shifted to follow any drift."""
        scores = cv2.matchTemplate(_coarse_view(pyramid, self.membrane), self.image, cv2.TM_CCORR)
        if not np.ptp(scores):
            return Ring(pyramid, self.membrane)
        finer = cv2.resize(scores, None, fx=_DRIFT_STEPS, fy=_DRIFT_STEPS, interpolation=cv2.INTER_LANCZOS4)
        peak = np.array(np.unravel_index(finer.argmax(), finer.shape))
        steps = (peak - (np.array(finer.shape) - 1) / 2) / _DRIFT_STEPS
        drift = steps * self.membrane.radius / _PIXELS_PER_RADIUS
        return Ring(pyramid, replace(self.membrane, centre=self.membrane.centre + drift))


def _coarse_view(pyramid: Pyramid, membrane: Membrane) -> Floats:
    """Crop a square around a cell, and remove its fine detail and uneven illumination."""
    step = membrane.radius / _PIXELS_PER_RADIUS
    half_side = _TEMPLATE_HALF_SIDE + _MAX_DRIFT
    y, x = membrane.centre[:, None, None] + step * np.mgrid[-half_side : half_side + 1, -half_side : half_side + 1]
    view = standardize(pyramid.sample(y, x, step))
    return blur(view, _TEMPLATE_BLUR) - blur(view, _BACKGROUND_BLUR)


def texture_correlation(first: Ring, second: Ring) -> float:
    """Correlate a cell's texture in two planes, whichever is the sharper. Two different cells give about 0.

    The rings have the same membrane, apart from its drift. Different oocytes are often similar in position and size,
    so everything that is constant around the cell is left out.
    """
    here = _texture_spectra(first)
    there = _texture_spectra(second)
    return float(max((here @ there[0]).max(), (there @ here[0]).max()))


def _texture_spectra(ring: Ring) -> Floats:
    """Return a cell's texture at increasing blurs, as a (blurs, values) array whose rows have unit length."""
    view = standardize(polar_view(ring.pyramid, ring.membrane.centre, ring.membrane.radius))
    spectra = []
    for sigma in _TEXTURE_BLURS:
        spectrum = np.fft.rfft(blur(view, sigma)[_TEXTURE_ROWS])[:, _MIN_FREQUENCY:_MAX_FREQUENCY]
        # Normalise each circle, or the one along the membrane would dominate.
        spectrum /= np.linalg.norm(spectrum, axis=1, keepdims=True) + _TINY
        spectra.append(np.concatenate([spectrum.real, spectrum.imag]).ravel() / np.sqrt(len(spectrum)))
    return np.array(spectra)


def _sharpness_map(ring: Ring) -> Floats:
    """Return the (ROWS, COLUMNS) squared Laplacian of a ring: a sharpness that can be compared between planes."""
    return np.square(cv2.Laplacian(blur(ring.strip, _NOISE_BLUR), cv2.CV_32F))


def membrane_sharpness(ring: Ring) -> float:
    """Return the mean sharpness along a membrane."""
    return float(_sharpness_map(ring)[_MEMBRANE_ROWS].mean())


@dataclass(frozen=True, eq=False)
class _Candidate:
    """A `part` detected in one `plane`, with its `offset` from the cell's centre and its (ROWS, COLUMNS) `mask`."""

    plane: int
    part: Part
    offset: Floats
    mask: Booleans


class _BodySearch:
    """Collects one cell's polar body candidates from plane after plane."""

    def __init__(self, template: CellTemplate, own_plane: int) -> None:
        self.template = template
        self.own_plane = own_plane
        self._centres: list[Floats] = []
        self._sharpness_maps: list[Floats] = []
        self._candidates: list[_Candidate] = []

    def add(self, ring: Ring, parts: list[Part]) -> None:
        """Add the next plane's ring and the candidates found in it."""
        for part in parts:
            offset = area_and_centre(part.points)[1] - ring.membrane.centre
            self._candidates.append(_Candidate(len(self._sharpness_maps), part, offset, _candidate_mask(part, ring)))
        self._centres.append(ring.membrane.centre)
        self._sharpness_maps.append(_sharpness_map(ring))

    def bodies(self, frames: list[int]) -> list[Part]:
        """Return the candidates that are in focus, once each and best first. `frames` has each plane's frame number."""
        sharpness_maps = np.array(self._sharpness_maps)
        in_focus = [each for each in self._candidates if _is_in_focus(each, sharpness_maps)]
        max_distance = SAME_BODY_DISTANCE * self.template.membrane.radius
        kept: list[_Candidate] = []
        for each in sorted(in_focus, key=lambda each: -each.part.score):
            from_other_planes = (other for other in kept if other.plane != each.plane)
            if not any(_is_same_body(each, other, max_distance) for other in from_other_planes):
                kept.append(each)
        return [replace(each.part, frame=None if each.plane == self.own_plane else frames[each.plane]) for each in kept]

    def centres(self, frames: list[int]) -> list[Part]:
        """Return the cell's centre in each of the other planes."""
        return [
            Part(CENTRE_ELSEWHERE, centre[None].astype(np.float32), frame=frames[plane])
            for plane, centre in enumerate(self._centres)
            if plane != self.own_plane
        ]


def search_all_planes(
    picture: Picture, planes: list[Oocytes], settings: OocyteSettings, model: PolarBodyModel
) -> list[Oocytes]:
    """Search each scored cell's ring in every plane of a focal stack, even where the cell itself was not detected.

    `planes` holds, for each plane, the cells that are measured in it. The same cells are returned with new polar body
    candidates, of which those from another plane name their `frame`. Blur can make anything look like a polar body,
    so a candidate counts only if it is in focus in its plane.
    """
    searches = {}
    for plane, cells in enumerate(planes):
        rows = np.flatnonzero(cells.status == SCORED).tolist()
        if rows:
            pyramid = Pyramid(picture.grey(plane))
            for row in rows:
                template = CellTemplate.in_plane(pyramid, Membrane.from_outline(cells.outlines[row]))
                searches[plane, row] = _BodySearch(template, plane)
    if not searches:
        return planes

    body_model = replace(model, stages=None)  # a cell's stage is classified only in its own plane
    for plane, cells in enumerate(planes):
        pyramid = Pyramid(picture.grey(plane))
        for (own_plane, row), search in searches.items():
            if plane == own_plane:
                search.add(Ring(pyramid, search.template.membrane), cells.parts_named(row, POLAR_BODY))
            else:
                ring = search.template.ring_in(pyramid)
                search.add(ring, examine_rings([ring], settings, body_model).parts_named(0, POLAR_BODY))

    frames = list(picture.frames)
    searched = list(planes)
    for (plane, row), search in searches.items():
        cells = searched[plane].with_parts(row, POLAR_BODY, search.bodies(frames))
        searched[plane] = cells.with_parts(row, CENTRE_ELSEWHERE, search.centres(frames))
    return searched


def _candidate_mask(part: Part, ring: Ring) -> Booleans:
    """Return a (ROWS, COLUMNS) mask of the ring that covers a candidate and its rim, but not the membrane."""
    grid = np.stack(ring.grid, axis=-1)
    mask = ((part.points.min(axis=0) <= grid) & (grid <= part.points.max(axis=0))).all(axis=-1)
    mask[mask] = points_in_poly(grid[mask], part.points)
    column, height = ring.position_of(part.points.mean(axis=0))
    mask[np.clip(MEMBRANE_ROW + round(height * ROWS), _FIRST_ROW, ROWS - 1), column % COLUMNS] = True  # never empty
    mask = maximum_filter(mask, _RIM_DILATION, mode=("nearest", "wrap"))
    mask[:_FIRST_ROW] = False
    return mask


def _is_in_focus(candidate: _Candidate, sharpness_maps: Floats) -> bool:
    """Compare a candidate's sharpness across the (planes, ROWS, COLUMNS) sharpness maps of its cell's ring."""
    sharpness = sharpness_maps[:, candidate.mask].mean(axis=1)
    above_noise = sharpness - sharpness.min()
    return bool(above_noise[candidate.plane] >= _MIN_FOCUS * above_noise.max())


def _is_same_body(first: _Candidate, second: _Candidate, max_distance: float) -> bool:
    """Return whether two planes' candidates lie within `max_distance` pixels, or the smaller mostly in the larger."""
    overlap = np.count_nonzero(first.mask & second.mask)
    is_near = length_of(first.offset - second.offset) < max_distance
    return bool(is_near or 2 * overlap > min(first.mask.sum(), second.mask.sum()))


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
    uses_networks = not has_masks and settings.effective().segmentation != "paper"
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
    return Ring(pyramid, with_kind(pyramid, membrane))


def _label_across_planes(planes: list[Oocytes]) -> list[Oocytes]:
    """Label the cells of all planes in reading order, so that each label is unique within the stack."""
    labels = (argsort_reading_order(Oocytes.joined(planes).centres).argsort() + 1).astype(np.int32)
    by_plane = np.split(labels, np.cumsum([len(cells) for cells in planes])[:-1])
    return [
        replace(cells, labels=plane_labels)[plane_labels.argsort()]
        for cells, plane_labels in zip(planes, by_plane, strict=True)
    ]
