"""The figures of the polar body paper's steps, for one cell."""

from collections.abc import Sequence
from functools import lru_cache, partial

import cv2
import numpy as np

from napari_gametes.core.cells import SCORED
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.picture import Picture
from napari_gametes.core.steps import Mark, Step, window_around
from napari_gametes.learning.hog import Hog
from napari_gametes.learning.svm import Projection
from napari_gametes.oocyte import paper
from napari_gametes.oocyte.classify.base_library import base_library
from napari_gametes.oocyte.classify.library import Patch
from napari_gametes.oocyte.classify.model import PolarBodyModel
from napari_gametes.oocyte.classify.training import choose_model
from napari_gametes.oocyte.oocytes import Oocytes
from napari_gametes.oocyte.pipettes import Pipette, pipettes_of
from napari_gametes.oocyte.segment.contour import ScaleSearch, canny_edges, search_scales, select_cells
from napari_gametes.oocyte.segment.membrane import Membrane
from napari_gametes.oocyte.segment.polar_body import search_cell
from napari_gametes.oocyte.segment.ring import COLUMNS, PATCH, Ring
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.vision import palette
from napari_gametes.vision.arrays import Booleans, Bytes, Floats
from napari_gametes.vision.charts import chart_style, screen_figure, to_pixels
from napari_gametes.vision.geometry import angle_of, clock_hour, length_of, star_polygon, unit_vector
from napari_gametes.vision.pyramid import Pyramid

CHART_SIZE = (408, 160)
"""The width and height of a chart, in pixels."""

_REACH = 1.6  # radii from the centre, to which the surroundings are shown
_MAX_CANDIDATES = 6
_HOG_SIDE = 256  # pixels
_CIRCLE_VERTICES = 64
_CLOCK_TICKS = (3, 6, 9, 12, 3)  # along the contour


class OocyteSteps:
    """Draws the steps for the cells of one picture, and keeps its last search for contours."""

    def __init__(self, picture: Picture, settings: OocyteSettings) -> None:
        self._pyramid = Pyramid(picture.grey())
        self._search = lru_cache(maxsize=1)(partial(search_scales, self._pyramid))

    def __call__(
        self, frame: ScoredFrame[Oocytes], row: int | None, settings: OocyteSettings, model: PolarBodyModel | None
    ) -> list[Step]:
        """Take the steps again for the cell in a `row`, or without one only step 1."""
        searches, grey = self._search(settings.diameter), self._pyramid.level(0)
        if row is None:
            return _contour_steps(searches, grey, _filling_circle(grey.shape))[0]
        cells = frame.cells
        membrane = Membrane.from_outline(
            cells.outlines[row] + cells.drift_to(row, frame.analysis.frame_to_show(frame, row))
        )
        steps, traced = _contour_steps(searches, grey, membrane)
        if cells.status[row] != SCORED:
            reason = f"No polar body is sought, since the cell's status is {cells.status[row]}."
            return [*steps, Step("Polar body", None, reason, across=1)]
        if traced and settings.effective().segmentation == "paper" and not frame.rows["drawn"][row]:
            membrane = traced
        ring = Ring(self._pyramid, membrane)
        return [*steps, *_polar_body_steps(ring, choose_model(settings, model), settings, pipettes_of(cells))]


def _filling_circle(shape: tuple[int, ...]) -> Membrane:
    radii = np.full(_CIRCLE_VERTICES, min(shape) / 2 / _REACH)
    return Membrane.from_outline(star_polygon(np.divide(shape, 2), radii))


def _contour_steps(searches: Sequence[ScaleSearch], grey: Floats, cell: Membrane) -> tuple[list[Step], Membrane | None]:
    """Return the figures of step 1 around a cell, and the membrane that the paper's steps trace there, if any."""
    if not searches:
        return [Step("Contour", None, "The image is too small for the paper's steps.", across=1)], None
    traced = next((each for each in select_cells(searches) if length_of(each.centre - cell.centre) < cell.radius), None)
    own = [search for search in searches if any(contour.membrane is traced for contour in search.contours)]
    search = min(own or searches, key=lambda each: abs(np.log(each.typical_radius / cell.radius)))
    window = window_around(cell.centre, _REACH * cell.radius)

    def reduced(title: str, image: Floats | Booleans, caption: str, marks: Sequence[Mark] = ()) -> Step:
        return Step(title, image.astype(np.float32), caption, marks, scale=search.step, window=window / search.step)

    circles = search.circles
    misses = length_of(circles[:, :2] - cell.centre) + np.abs(circles[:, 2] - cell.radius)
    nearest = [circles[misses.argmin()]] if misses.min(initial=np.inf) < cell.radius else []
    marks = [Mark(star_polygon(each[:2], np.full(_CIRCLE_VERTICES, each[2])), palette.CANDIDATE) for each in nearest]
    circle = f"{2 * nearest[0][2]:.0f} pixels across" if nearest else "None is found here"
    contour = [Mark(traced.outline, palette.MEMBRANE)] if traced else []
    return [
        reduced("Intensity transform", search.transformed, "Dark or granular"),
        reduced("Binary region", search.region, "May be cytoplasm"),
        Step("Hough circle", grey, circle, marks, scale=1, window=window),
        reduced("Canny edges", canny_edges(search.denoised)[0], "They vote and attract"),
        Step(
            "Active contour", grey, "The membrane" if traced else "None is found here", contour, scale=1, window=window
        ),
    ], traced


def _polar_body_steps(
    ring: Ring, model: PolarBodyModel, settings: OocyteSettings, pipettes: Sequence[Pipette]
) -> list[Step]:
    """Return the figures of steps 2 to 4. The patches are described with the HOG of the settings."""
    result = search_cell(ring, model, settings)
    columns, scores = _list_candidates(ring, result, model, settings, pipettes)
    patches = ring.patches(columns) if len(columns) else np.zeros((0, PATCH, PATCH), np.uint8)
    cosines = paper.turn_cosines(result.silhouette.points, settings.neighbour_interval)
    places = ring.points(columns, np.array(0.0))
    steps = [_silhouette_step(ring, result.silhouette, cosines, settings)]
    steps.append(_cosine_step(result.silhouette, cosines, places, settings))
    for number, (patch, score, place) in enumerate(zip(patches, scores, places, strict=True), start=1):
        clock = clock_hour(float(angle_of(place - ring.membrane.centre)))
        verdict = "accepted" if score >= settings.min_score else "rejected"
        steps.append(Step(f"Patch {number}", patch, f"At {clock:.1f} o'clock", across=4))
        steps.append(
            Step(f"HOG {number}, weighted", _draw_hog(settings.hog, patch), f"{score:.2f}, {verdict}", across=4)
        )
    if not len(columns):
        return [*steps, Step("Candidates", None, "No turn is sharp enough, so there is no candidate.", across=1)]
    return [*steps, _library_step(patches, model, settings), _body_step(ring, columns[0], scores[0], settings)]


def _list_candidates(
    ring: Ring, result: paper.SearchResult, model: PolarBodyModel, settings: OocyteSettings, pipettes: Sequence[Pipette]
) -> tuple[Floats, Floats]:
    """Return the (candidates,) columns and scores: those that the search kept, and the cosine rule's others."""
    columns = [each.column for each in result.candidates]
    scores = [
        0.0 if any(pipette.hides(each.outline.mean(axis=0), ring.membrane) for pipette in pipettes) else each.score
        for each in result.candidates
    ]
    if settings.search != paper.RING:
        interval, threshold = settings.neighbour_interval, settings.cosine_threshold
        for column in paper.find_bumps_at_sharp_turns(ring, result.silhouette, interval, threshold):
            if not paper.is_same_body(np.array(columns), column):
                place = np.array([round(column / paper.PLACE_COLUMNS[1])])
                patch = ring.patches(np.array([column]))
                (score,) = (
                    model.scores(patch) if model.use_network else paper.score_places(ring, model.classifier, place)
                )
                columns.append(column)
                scores.append(score)
    best = np.argsort(np.negative(scores), kind="stable")[:_MAX_CANDIDATES]
    return np.array(columns, float)[best] % COLUMNS, np.array(scores)[best]


def _silhouette_step(ring: Ring, silhouette: paper.Silhouette, cosines: Floats, settings: OocyteSettings) -> Step:
    stretches = paper.sharp_stretches(silhouette.points, cosines, settings.cosine_threshold)
    marks = [Mark(silhouette.points, palette.ZONA), *(Mark(each, palette.CANDIDATE, False) for each in stretches)]
    window = window_around(ring.membrane.centre, _REACH * ring.membrane.radius)
    caption = f"{len(stretches)} on the contour"
    return Step("Sharp turns", ring.pyramid.level(0), caption, marks, scale=1, window=window)


def _cosine_step(silhouette: paper.Silhouette, cosines: Floats, places: Floats, settings: OocyteSettings) -> Step:
    threshold = settings.cosine_threshold
    with chart_style():
        figure = screen_figure(CHART_SIZE)
        axes = figure.subplots()
        along = np.arange(len(cosines))
        axes.plot(along, cosines, color=palette.BLUE, lw=1.2)
        axes.fill_between(along, cosines, threshold, where=cosines < threshold, color=palette.ORANGE, interpolate=True)
        axes.axhline(threshold, color=palette.VERMILION, lw=1)
        for number, place in enumerate(places, start=1):
            axes.text(length_of(silhouette.points - place).argmin(), 1.02, str(number), ha="center", va="bottom")
        axes.set_xticks(np.linspace(0, len(cosines), len(_CLOCK_TICKS)), [f"{hour} o'clock" for hour in _CLOCK_TICKS])
        lowest = np.floor(10 * min(cosines.min(), threshold) - 0.5) / 10
        axes.set_yticks([lowest, threshold, 1], [f"{value:z.3g}" for value in (lowest, threshold, 1)])
        axes.set(xlim=(0, len(cosines)), ylim=(lowest, 1.02))
        pixels = to_pixels(figure)
    caption = f"A turn is sharp where its cosine is under {threshold:g}. The numbers are the patches."
    return Step("Cosine along the contour", pixels, caption, across=1)


def _draw_hog(hog: Hog, patch: Bytes) -> Bytes:
    """Draw a patch's descriptor as a (256, 256) image: for each cell, lines along its edges, as bright as their votes.

    The blocks overlap in the patch, and are drawn side by side.
    """
    cells = hog.block // hog.cell
    votes = hog(patch[None]).reshape(hog.blocks, hog.blocks, cells, cells, hog.bins).transpose(0, 2, 1, 3, 4)
    votes = votes.reshape(hog.blocks * cells, hog.blocks * cells, hog.bins)
    side = max(_HOG_SIDE // len(votes), 3)
    lines = np.zeros((hog.bins, side, side), np.uint8)
    for line, angle in zip(lines, np.arange(hog.bins) * np.pi / hog.bins + np.pi / 2, strict=True):
        start, end = (
            np.rint((side - 1) / 2 * (1 + np.array([[-1], [1]]) * unit_vector(angle)[::-1])).astype(int).tolist()
        )
        cv2.line(line, start, end, (255,), 1 + side // 16, cv2.LINE_AA)
    drawn = (
        (votes[:, None, :, None] * lines.transpose(1, 2, 0)[None, :, None]).max(axis=-1).reshape(len(votes) * side, -1)
    )
    return (255 * drawn / max(drawn.max(), 1e-9)).astype(np.uint8)


@lru_cache(maxsize=4)
def _project_library(hog: Hog, model: PolarBodyModel) -> tuple[Projection, Floats, Booleans] | None:
    """Return the PCA of a model's training patches, their (patches, 2) places, and which are positive."""
    library: list[Patch] = [*(base_library(as_published=model.as_published) * model.uses_base_library), *model.patches]
    if len(library) < 3:
        return None
    described = hog(np.array([patch.pixels for patch in library]))
    is_models_own = hog == model.hog and model.pca_dimension >= 2
    projection = model.classifier.projection if is_models_own else Projection.from_pca(described, 2)
    return projection, projection(described)[:, :2], np.array([patch.positive for patch in library])


def _library_step(patches: Bytes, model: PolarBodyModel, settings: OocyteSettings) -> Step:
    title = "First two principal components"
    projected = _project_library(settings.hog, model)
    if projected is None:
        return Step(title, None, "This model was exported without its training patches.", across=1)
    projection, library, is_positive = projected
    with chart_style():
        figure = screen_figure(CHART_SIZE)
        axes = figure.subplots()
        for chosen, colour, name in ((~is_positive, palette.SKY, "other"), (is_positive, palette.ORANGE, "polar body")):
            axes.plot(*library[chosen].T, "o", color=colour, ms=2, mew=0, alpha=0.6, label=name)
        for number, place in enumerate(projection(settings.hog(patches))[:, :2], start=1):
            axes.text(
                *place, str(number), ha="center", va="center", bbox={"boxstyle": "circle,pad=0.15", "fc": "white"}
            )
            axes.update_datalim([place])
        axes.set(xticks=[], yticks=[], xlabel="first", ylabel="second")
        figure.legend(loc="outside right center", markerscale=3, frameon=False, handletextpad=0)
        pixels = to_pixels(figure)
    kept = model.pca_dimension or model.hog.length
    caption = f"This cell's patches among the library's {len(library)}. The SVM decides on {kept} components"
    return Step(title, pixels, caption + (", and on the network's score." if model.use_network else "."), across=1)


def _body_step(ring: Ring, column: float, score: float, settings: OocyteSettings) -> Step:
    body = paper.binarise_patch(ring, column)[::-1]  # with the cytoplasm below, as in the patch
    y, x = np.argwhere(body).mean(axis=0)
    cross = [Mark(np.array([[y, x] - arm, [y, x] + arm]), palette.POLAR_BODY, False) for arm in 3 * np.eye(2)]
    caption = "Patch 1 and its centre" if score >= settings.min_score else "Patch 1, which is rejected"
    return Step("Binarised body", body.astype(np.uint8), caption, cross, (0, 1))
