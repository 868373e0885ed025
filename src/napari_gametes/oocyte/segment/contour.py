"""Step 1 of the polar body paper: find the contour of each cytoplasm, with no network (section 2.3).

The image is denoised, and an intensity transform keeps what is dark or granular, which removes the zona pellucida.
That is binarised. A Hough transform of the region's border and of Canny's edges proposes circles, and an active contour
settles on the membrane near each. The paper had one dark cell in every image. Here the steps run at every scale, and
each contour is then checked, because wells, bubbles and the zona are round too.

The paper gives no numbers for this step. All were set by hand, on simulated cells and the real images of
docs/accuracy.md.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from napari_gametes.oocyte.segment.membrane import Membrane, overlaps_any
from napari_gametes.vision.arrays import Array, Booleans, Floats, Integers
from napari_gametes.vision.geometry import length_of, normals, ray_angles, smooth_periodic, star_polygon, unit_vector
from napari_gametes.vision.pixels import blur, quantile
from napari_gametes.vision.pyramid import Pyramid

_TINY = 1e-9
_FINEST_STEP = 2  # the Hough transform then finds cells from 40 pixels across
_MIN_SIDE = 20  # pixels; an image that is reduced further cannot hold the smallest circle
_MIN_SIZE_RATIO = 0.5  # between two cells of one image; smaller discs are polar bodies, cumulus cells or dirt
_IN_WELL_RATIOS = (0.35, 0.65)  # of a cell's radius to its well's; a germinal vesicle is smaller than that in its cell
_CONFIDENT = 3.5  # the evidence from which a contour is certainly a cell


def trace_membranes_as_published(pyramid: Pyramid, diameter: float | None = None) -> list[Membrane]:
    """Trace the cytoplasm of every cell in an image, best first. The list is empty if there is none.

    `diameter` is the cells' typical diameter in pixels. With None, every size from 40 pixels up is searched.
    """
    return select_cells(search_scales(pyramid, diameter))


@dataclass(frozen=True)
class ScaleSearch:
    """The search in an image that is reduced by a factor `step`.

    Attributes
    ----------
    denoised, transformed, region : (height, width) arrays
        The reduced image, its intensity transform, and that transform binarised.
    circles : (circles, 3) float array
        The y, x and radius of the Hough circles, in the full image.
    contours : list of Contour
        Those that may be a membrane.
    """

    step: float
    denoised: Floats
    transformed: Floats
    region: Booleans
    circles: Floats
    contours: list["Contour"]

    @property
    def typical_radius(self) -> float:
        """The radius of the cells that it finds best, in pixels of the full image."""
        return self.step * float(np.median(_HOUGH_RADII))


def search_scales(pyramid: Pyramid, diameter: float | None = None) -> list[ScaleSearch]:
    """Search an image from the largest cells down, until smaller ones cannot matter."""
    searches: list[ScaleSearch] = []
    for step in _reduction_steps(pyramid.shape, diameter):
        certain = [each.membrane for search in searches for each in search.contours if each.evidence > _CONFIDENT]
        if certain and step * _HOUGH_RADII[-1] < _IN_WELL_RATIOS[0] * min(cell.radius for cell in certain):
            break
        denoised = denoise(pyramid.reduced(step / 2))
        transformed = intensity_transform(denoised)
        region, halved = binarise(transformed), _halve(denoised)
        # The half pixels convert between pixel centres, which points refer to, and pixel corners, which scale.
        to_corner = (0.5, 0.5, 0)
        circles = (hough_circles(region, halved) + to_corner) * step - to_corner
        traced = active_contours(pyramid, circles[:, :2], circles[:, 2])
        contours = [each for each in traced if each.evidence > 0 and each.is_in_focus and each.encloses_cytoplasm]
        searches.append(ScaleSearch(step, halved, transformed, region, circles, contours))
    return searches


def _reduction_steps(shape: tuple[int, int], diameter: float | None) -> list[float]:
    """List the factors by which to reduce an image for the Hough transform, largest first."""
    if diameter is not None:
        steps = [diameter / 2 / float(np.median(_HOUGH_RADII))]
    else:
        steps = [_FINEST_STEP * 2.0**octave for octave in reversed(range(max(shape).bit_length()))]
    return [step for step in steps if min(shape) / step >= _MIN_SIDE]


def select_cells(searches: Sequence[ScaleSearch]) -> list[Membrane]:
    """Keep the best of the contours that overlap, and leave out wells and much smaller or larger discs."""
    contours = [contour for search in searches for contour in search.contours]
    certain = [each.membrane for each in contours if each.evidence > _CONFIDENT]
    cells: list[Membrane] = []
    for contour in sorted(contours, key=lambda each: -each.evidence):
        membrane = contour.membrane
        if overlaps_any(membrane, cells) or any(_is_well_around(membrane, cell) for cell in certain):
            continue
        if not cells or _MIN_SIZE_RATIO < membrane.radius / cells[0].radius < 1 / _MIN_SIZE_RATIO:
            cells.append(membrane)
    return cells


def _is_well_around(outer: Membrane, cell: Membrane) -> bool:
    smallest, largest = _IN_WELL_RATIOS
    is_inside = length_of(outer.centre - cell.centre) + cell.radius < outer.radius
    return bool(is_inside and smallest < cell.radius / outer.radius < largest)


# Denoising, the intensity transform and binarisation. Lengths are in pixels of a view in which the radius is 20 to 40.

_LOG_OFFSET = 0.3  # of the range of grey levels; a smaller one would amplify the noise in the darkest parts
_DENOISING_BLUR = 0.7
_SHADING_BLUR = 2.0  # gradients that are smoother than this are shading, not granules
_GRANULE_BLUR = 1.3
_GRAIN_FLOOR = 0.15  # of the mean granularity; it keeps the logarithm of a blank background finite
_DARKNESS_WEIGHT = 3.0  # relative to the logarithm of the granularity
_REGION_BLUR = 1.5  # in the halved image, as is the next
_SURROUNDINGS = 41  # the side of the square with which each pixel is compared
_REGION_LEVEL = 0.15


def denoise(grey: Floats) -> Floats:
    """Smooth a (height, width) image, on a logarithmic scale that brings out the edges of dark cells."""
    darkest, brightest, _, _ = cv2.minMaxLoc(grey)
    return blur(np.log(grey - darkest + (_LOG_OFFSET * (brightest - darkest) + _TINY)), _DENOISING_BLUR)


def intensity_transform(denoised: Floats) -> Floats:
    """Return how much darker and more granular each place is than its surroundings, at half the resolution.

    The cytoplasm of a pig or a cow is dark, and that of a human or a mouse is pale but granular. The zona is neither.
    """
    grain = _halve(_granularity(*_gradients(denoised)))
    likeness = blur(_log_grain(grain, grain.mean()) - _DARKNESS_WEIGHT * _halve(denoised), _REGION_BLUR)
    return np.asarray(likeness - cv2.blur(likeness, (_SURROUNDINGS, _SURROUNDINGS)))


def binarise(transformed: Floats) -> Booleans:
    """Return the region that may be cytoplasm, from the (height, width) `intensity_transform`."""
    return transformed > _REGION_LEVEL


def _gradients(image: Array) -> tuple[Floats, Floats]:
    """Return the change per pixel downward and rightward."""
    down: Array = cv2.Sobel(image, cv2.CV_32F, dx=0, dy=1, scale=1 / 8, borderType=cv2.BORDER_REPLICATE)
    right: Array = cv2.Sobel(image, cv2.CV_32F, dx=1, dy=0, scale=1 / 8, borderType=cv2.BORDER_REPLICATE)
    return down, right


def _granularity(down: Floats, right: Floats) -> Floats:
    """Return the fine gradient in its weakest direction. It is large at granules, and small along any line or edge."""
    down = down - blur(down, _SHADING_BLUR)
    right = right - blur(right, _SHADING_BLUR)
    yy, xx, xy = (blur(product, _GRANULE_BLUR) for product in (down * down, right * right, down * right))
    smaller_eigenvalue = (yy + xx) / 2 - cv2.magnitude((yy - xx) / 2, xy)
    return np.sqrt(np.maximum(smaller_eigenvalue, 0))


def _log_grain(grain: Floats, typical: float) -> Floats:
    return np.log(grain + (_GRAIN_FLOOR * typical + _TINY))


def _halve(image: Floats) -> Floats:
    halved: Array = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return halved


# Canny's edges and the Hough transform. Lengths are in pixels of a view in which the radius is 10 to 20.

_HOUGH_RADII = np.geomspace(10, 20, 5, endpoint=False)
_CANNY_BLUR = 0.7
_CANNY_QUANTILE = 0.7  # of the gradient's magnitudes; the two thresholds lie around it
_CANNY_THRESHOLDS = (0.7, 1.3)
_CANNY_RANGE = 8000  # of the 16-bit gradients that OpenCV takes
_REGION_VOTE = 0.25  # the weight of a pixel on the region's border, relative to one on an edge
_VOTE_BLUR = 0.12  # radii; a cell is only roughly a circle
_MIN_VOTES = 0.32  # a perfect circle gets about 1.2, and noise about 0.27
_PEAK_NEIGHBOURHOOD = np.ones((7, 7), np.uint8)
_MIN_CIRCLES = 2  # are proposed however few their votes, where a cell could fill the image
_FILLED_AREA = 5000  # pixels of such an image
_AREA_PER_CIRCLE = 1000  # limits the work on a busy image, and is about that of one cell in its zona


def canny_edges(image: Floats) -> tuple[Booleans, Floats, Floats]:
    """Return a (height, width) image's edges by Canny's method, and its gradients downward and rightward."""
    down, right = _gradients(blur(image, _CANNY_BLUR))
    magnitudes = cv2.magnitude(down, right)
    scale = _CANNY_RANGE / (magnitudes.max() + _TINY)
    low, high = np.multiply(_CANNY_THRESHOLDS, quantile(magnitudes[::2, ::2], _CANNY_QUANTILE) * scale)
    edges = cv2.Canny((right * scale).astype(np.int16), (down * scale).astype(np.int16), low, high, L2gradient=True)
    return edges > 0, down, right


def hough_circles(region: Booleans, image: Floats) -> Floats:
    """Return the (circles, 3) y, x and radius of likely cells, from a (height, width) region and its image."""
    edges, edge_directions = _edge_points(image)
    border, inward = _edge_points(region.astype(np.float32))
    # A membrane may be darker or brighter on its inner side, so an edge votes in both directions.
    points = np.concatenate([edges, edges, border])
    directions = np.concatenate([edge_directions, -edge_directions, inward])
    weights = np.repeat([1, _REGION_VOTE], [2 * len(edges), len(border)])
    votes = np.array(
        [_count_votes(points + radius * directions, weights, radius, image.shape) for radius in _HOUGH_RADII]
    )

    best = votes.max(axis=0)
    y, x = np.nonzero((best >= cv2.dilate(best, _PEAK_NEIGHBOURHOOD)) & (best > 0))
    order = np.argsort(-best[y, x], kind="stable")
    count = min(np.count_nonzero(best[y, x] > _MIN_VOTES), _MIN_CIRCLES + 1 + image.size // _AREA_PER_CIRCLE)
    kept = order[: max(count, _MIN_CIRCLES if image.size < _FILLED_AREA else 0)]
    y, x = y[kept], x[kept]
    return np.column_stack([y, x, _HOUGH_RADII[votes[:, y, x].argmax(axis=0)]])


def _edge_points(image: Floats) -> tuple[Floats, Floats]:
    """Return the (points, 2) y and x of the Canny edges, and the unit vectors toward their brighter side."""
    edges, down, right = canny_edges(image)
    gradients = np.column_stack([down[edges], right[edges]])
    return np.argwhere(edges).astype(np.float32), gradients / length_of(gradients)[:, None]


def _count_votes(centres: Floats, weights: Floats, radius: float, shape: tuple[int, ...]) -> Floats:
    """Return the Hough accumulator of one radius, scaled so that it compares with those of other radii."""
    height, width = shape
    y, x = np.rint(centres).astype(np.intp).T
    is_inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
    votes = np.bincount((y * width + x)[is_inside], weights[is_inside], height * width).astype(np.float32)
    return blur(votes.reshape(shape), _VOTE_BLUR * radius) * np.float32(_VOTE_BLUR**2 * radius)


# The active contour, in a polar view around each circle. Distances are in radii of that circle.

_VIEW_RADIUS = 40  # pixels
_VIEW_SIDE = 148
_RAYS = 72
_ROW_HEIGHT = 1 / _VIEW_RADIUS
_DISTANCES = np.arange(2, 72) * _ROW_HEIGHT  # of the polar view's rows from its centre
_CONTOUR_ROWS = np.arange(20, 58)  # the contour lies 0.55 to 1.5 radii from the centre
_INSIDE_ROWS = (2, 12)  # before a row of the contour, in which the cytoplasm is granular
_OUTSIDE_ROWS = (2, 10)  # after it, in which the zona is smooth
_GRAIN_WEIGHT = 0.5  # of the step in granularity, relative to the edge
_CROSSING_PENALTY = 0.5  # of a gradient along the contour, which belongs to an edge that crosses it
_EDGE_SATURATION = 2.0  # times the mean gradient; a pipette's wall then pulls little more than the membrane
_STEPS = np.arange(-3, 4)  # the rows by which the contour may move from one ray to the next
_STEP_COSTS = (0.25 * _STEPS**2).astype(np.float32)
_NEAR_CIRCLE = np.full(_RAYS, 1.15)
_INSIDE_ZONA = 0.88  # of its distance from the centre
_MAX_INNER_RATIO = 0.82  # a contour that presses against that limit is the inner side of the same edge
_INNER_MARGIN = 3.0  # of evidence; a dark core of the cytoplasm has an edge too
_MIN_FIRST_EVIDENCE = -9.0  # under which a second pass, centred on the first contour, is not worth its time
_MIN_NEAR_EVIDENCE = -3.0  # the same, for a contour that is held near its circle

_OUTWARD = unit_vector(ray_angles(_RAYS)).astype(np.float32)
_OFFSETS = (_DISTANCES[:, None, None] * _OUTWARD).astype(np.float32)
_VIEW_POINTS = np.ascontiguousarray((_VIEW_SIDE - 1) / 2 + _VIEW_RADIUS * _OFFSETS[..., ::-1])


@dataclass(frozen=True)
class _PolarView:
    """The surroundings of a circle, as (distances, rays) arrays. The `centre` is (y, x), and `radius` is in pixels."""

    centre: Floats
    radius: float
    brightness: Floats
    down: Floats
    right: Floats
    grain: Floats
    is_in_image: Booleans

    @classmethod
    def around(cls, pyramid: Pyramid, centre: Floats, radius: float) -> "_PolarView":
        scale = radius / _VIEW_RADIUS
        top, left = centre - scale * (_VIEW_SIDE - 1) / 2
        (view,) = pyramid.warp(np.array([[[scale, 0, left], [0, scale, top]]]), (_VIEW_SIDE, _VIEW_SIDE))
        denoised = denoise(view)
        down, right = _gradients(denoised)
        maps = cv2.merge([denoised, down, right, _granularity(down, right)])
        polar: Sequence[Array] = cv2.split(cv2.remap(maps, _VIEW_POINTS, None, cv2.INTER_LINEAR))
        brightness, down, right, grain = polar
        y, x = centre[0] + radius * _OFFSETS[..., 0], centre[1] + radius * _OFFSETS[..., 1]
        is_in_image = (np.minimum(y, x) >= 0) & (y <= pyramid.shape[0] - 1) & (x <= pyramid.shape[1] - 1)
        return cls(centre, radius, brightness, down, right, grain, is_in_image)

    def gradients_along(self, outward: Floats) -> tuple[Floats, Floats]:
        """Return the magnitudes of the gradient along (rays, 2) unit vectors, and at right angles to them."""
        y, x = outward.T
        return np.abs(self.down * y + self.right * x), np.abs(self.down * x - self.right * y)

    @cached_property
    def attraction(self) -> Floats:
        """The (contour rows, rays) reward for the contour: at an edge, and where the granules end."""
        radial, tangential = self.gradients_along(_OUTWARD)
        edges = np.maximum(radial - _CROSSING_PENALTY * tangential, 0)[_CONTOUR_ROWS]
        edges = _EDGE_SATURATION * np.log1p(edges / (_EDGE_SATURATION * edges.mean() + _TINY))

        sums = _log_grain(self.grain, self.grain[_DISTANCES < 1].mean()).cumsum(axis=0)
        near, far = _INSIDE_ROWS
        inside = (sums[_CONTOUR_ROWS - near] - sums[_CONTOUR_ROWS - far]) / (far - near)
        near, far = _OUTSIDE_ROWS
        outside = (sums[_CONTOUR_ROWS + far] - sums[_CONTOUR_ROWS + near]) / (far - near)
        return np.asarray(edges + _GRAIN_WEIGHT * np.clip(inside - outside, -1, 1), np.float32)


def active_contours(pyramid: Pyramid, centres: Floats, radii: Floats) -> list["Contour"]:
    """Fit a contour near each of the circles with (circles, 2) centres as (y, x) and (circles,) radii in pixels."""
    views = [_PolarView.around(pyramid, centre, radius) for centre, radius in zip(centres, radii, strict=True)]
    promising = [each for each in _fit_contours(views) if each.evidence > _MIN_FIRST_EVIDENCE]
    contours = _fit_contours(_views_around(pyramid, promising))
    # Cumulus cells and pipettes can pull a contour off the membrane, so a poor one is tried again close to its circle.
    poor = [first.view for first, second in zip(promising, contours, strict=True) if second.evidence <= 0]
    near = [each for each in _fit_contours(poor, [_NEAR_CIRCLE] * len(poor)) if each.evidence > _MIN_NEAR_EVIDENCE]
    contours += _fit_contours(_views_around(pyramid, near), [_NEAR_CIRCLE] * len(near))
    # The zona's edge can pull harder than the membrane, so the best contour inside each good one is a candidate too.
    good = [each for each in contours if each.evidence > 0]
    inner = _fit_contours([each.view for each in good], [_INSIDE_ZONA * each.distances for each in good])
    for membrane, zona in zip(inner, good, strict=True):
        is_another_edge = membrane.distances.mean() < _MAX_INNER_RATIO * zona.distances.mean()
        if is_another_edge and membrane.evidence > zona.evidence + _INNER_MARGIN:
            contours.append(membrane)
    return contours


def _views_around(pyramid: Pyramid, contours: list["Contour"]) -> list[_PolarView]:
    return [_PolarView.around(pyramid, each.membrane.centre, each.membrane.radius) for each in contours]


def _fit_contours(views: list[_PolarView], max_distances: list[Floats] | None = None) -> list["Contour"]:
    """Fit a contour in each view, optionally within some (rays,) distances from its centre."""
    if not views:
        return []
    attraction = np.array([view.attraction for view in views])
    if max_distances is not None:
        attraction[_DISTANCES[_CONTOUR_ROWS, None] > np.array(max_distances)[:, None]] = -_STEP_COSTS.max()
    paths = _best_closed_paths(attraction)
    return [Contour(view, _DISTANCES[_CONTOUR_ROWS[path]]) for view, path in zip(views, paths, strict=True)]


def _best_closed_paths(attraction: Floats) -> Integers:
    """Return the (contours, rays) rows that collect the most of a (contours, rows, rays) reward, less their bending.

    This is the active contour by dynamic programming (Amini, Weymouth and Jain 1990), which cannot stick at a nearer
    edge. The path goes round one and a half times, and only its middle is kept, so that the two ends meet.
    """
    count, rows, rays = attraction.shape
    reach = int(_STEPS.max())
    lead = rays // 4
    padded = np.full((count, rows + 2 * reach), -np.inf, np.float32)
    totals = padded[:, reach:-reach]
    totals[:] = 0
    previous = np.lib.stride_tricks.sliding_window_view(padded, len(_STEPS), axis=1)
    best_steps = np.empty((rays + 2 * lead, count, rows), np.intp)
    for ray in range(len(best_steps)):
        options = previous - _STEP_COSTS
        best_steps[ray] = options.argmax(axis=2)
        totals[:] = options.max(axis=2) + attraction[:, :, ray % rays]

    paths = np.empty((count, rays), np.intp)
    contours = np.arange(count)
    row = totals.argmax(axis=1)
    for ray in reversed(range(lead, len(best_steps))):
        paths[:, ray % rays] = row
        row = row + _STEPS[best_steps[ray, contours, row]]
    return paths


# Checking a contour. Bands are given as fractions of the contour's own distance from the centre.

_SMOOTHING = 1.0  # rays
_NORMAL_SMOOTHING = 2.5
_CENTRE = (0.05, 0.11)
_CYTOPLASM = (0.4, 0.86)
_CORTEX = (0.57, 0.87)
_CORE = (0.3, 0.61)
_RIM = (0.8, 0.89)
_MEMBRANE = (0.97, 1.03)
_JUST_OUTSIDE = (1.12, 1.21)
_ZONA = (1.16, 1.55)
_BEYOND = (1.14, 1.75)
_NOISE_FLOOR = 0.005  # of the membrane's gradient; it keeps ratios finite in an image without noise

# Each property of a typical faint cell, and the evidence that a unit more of it adds.
_ALIGNMENT, _PER_ALIGNMENT = 0.8, 40.0
_EDGE, _PER_LOG_EDGE = 0.135, 2.0
_IRREGULARITY, _PER_IRREGULARITY = 0.03, -64.0
_GRAIN_TO_RINGS, _PER_LOG_GRAIN_TO_RINGS = 0.22, 3.0
_RIM_TO_CORE, _PER_LOG_RIM_TO_CORE = 0.6, 8.0  # of their granularity; only a smoother rim counts
_TYPICAL_EVIDENCE = 2.5
_OVAL_WEIGHT = 0.5  # an oval is a more usual shape for a cell than any other departure from a circle

_MAX_SLOPE_TO_EDGE = 0.4
_QUIET_QUANTILE = 0.25
_MIN_GRAIN_RATIO = 1.1  # inside the contour, to outside it
_MIN_GRAIN_TO_EDGE = 0.025
_MIN_ZONA_TO_EDGE = 0.075
_WELL_BRIGHTNESS = 0.1  # by which the inside of a well exceeds its surroundings, on the logarithmic scale
_BUBBLE_SPOT = 0.15  # by which the centre of a bubble or an oil drop exceeds its rim, since it is a lens


@dataclass(frozen=True)
class Contour:
    """A closed contour in a polar `view`, at (rays,) `distances` from its centre, in radii."""

    view: _PolarView
    distances: Floats

    @cached_property
    def membrane(self) -> Membrane:
        """The contour in the image."""
        return Membrane.from_outline(star_polygon(self.view.centre, self._smooth_distances * self.view.radius))

    @cached_property
    def evidence(self) -> float:
        """How much the contour resembles a membrane. Under 0 it is none.

        A membrane is a strong edge that runs along the contour all the way round, and is fairly round. Inside it lie
        granules, whereas inside the zona or a well lie further rings, and a smooth rim.
        """
        across, along = self._gradients
        strongest = self._band(across, _MEMBRANE).max(axis=0)
        alignment = np.mean(strongest / (strongest + self._band(along, _MEMBRANE).mean(axis=0) + self._floor))
        harmonics = 2 * np.abs(np.fft.rfft(self.membrane.radii)) / self.membrane.radii.sum()
        irregularity = np.hypot(_OVAL_WEIGHT * harmonics[2], np.linalg.norm(harmonics[3:]))
        grain = quantile(self._band(self.view.grain, _CORTEX)) + self._floor
        rings = quantile(self._band(across, _CORTEX).max(axis=0)) + self._floor
        rim, core = (quantile(self._band(self.view.grain, band)) + self._floor for band in (_RIM, _CORE))
        return float(
            _TYPICAL_EVIDENCE
            + _PER_ALIGNMENT * (alignment - _ALIGNMENT)
            + _PER_LOG_EDGE * np.log((self._edge + _TINY) / _EDGE)
            + _PER_IRREGULARITY * (irregularity - _IRREGULARITY)
            + _PER_LOG_GRAIN_TO_RINGS * np.log(grain / rings / _GRAIN_TO_RINGS)
            + _PER_LOG_RIM_TO_CORE * min(np.log(rim / core / _RIM_TO_CORE), 0)
        )

    @property
    def encloses_cytoplasm(self) -> bool:
        """Whether the inside is clearly granular, or else is that of a smooth cell and not of a well or a bubble."""
        view = self.view
        beyond = self._band(view.grain, _BEYOND)[self._band(view.is_in_image, _BEYOND)]
        outside = quantile(beyond, _QUIET_QUANTILE) if beyond.size else 0.0
        inside = quantile(self._band(view.grain, _CYTOPLASM), _QUIET_QUANTILE)
        is_granular = inside + self._floor > _MIN_GRAIN_RATIO * (outside + self._floor)
        if is_granular and inside + self._floor > _MIN_GRAIN_TO_EDGE * self._edge:
            return True

        brightness, rim, zona = (quantile(self._band(view.brightness, band)) for band in (_CYTOPLASM, _RIM, _ZONA))
        is_well = brightness - zona > _WELL_BRIGHTNESS
        is_bubble = self._band(view.brightness, _CENTRE).mean() - rim > _BUBBLE_SPOT
        has_zona = quantile(self._band(self._gradients[0], _ZONA).max(axis=0)) > _MIN_ZONA_TO_EDGE * self._edge
        return bool((is_granular or has_zona) and not is_well and not is_bubble)

    @property
    def is_in_focus(self) -> bool:
        """Whether the edge is narrow. Around dust that is out of focus, the same slope goes on to both sides."""
        radial = self.view.down * _OUTWARD[:, 0] + self.view.right * _OUTWARD[:, 1]
        slope = min(abs(self._band(radial, band).mean()) for band in (_RIM, _JUST_OUTSIDE))
        return bool(slope < _MAX_SLOPE_TO_EDGE * self._edge)

    @cached_property
    def _smooth_distances(self) -> Floats:
        return smooth_periodic(self.distances, _SMOOTHING)

    @cached_property
    def _gradients(self) -> tuple[Floats, Floats]:
        """The magnitudes of the gradient across the contour and along it."""
        smooth = star_polygon(np.zeros(2), smooth_periodic(self.distances, _NORMAL_SMOOTHING))
        return self.view.gradients_along(normals(smooth).astype(np.float32))

    @cached_property
    def _edge(self) -> float:
        """The typical gradient across the contour."""
        return quantile(self._band(self._gradients[0], _MEMBRANE).max(axis=0))

    @property
    def _floor(self) -> float:
        return _NOISE_FLOOR * self._edge + _TINY

    def _band(self, values: Array, band: tuple[float, float]) -> Array:
        """Return the (rows, rays) part of a polar array that lies in a band parallel to the contour."""
        distances = np.arange(*band, _ROW_HEIGHT)[:, None] * self._smooth_distances
        rows = np.rint((distances - _DISTANCES[0]) / _ROW_HEIGHT).astype(np.intp)
        return values[rows.clip(0, len(_DISTANCES) - 1), np.arange(_RAYS)]
