"""Train the polar body classifier on whole images in which the user has marked each polar body.

The cells are found as an analysis finds them, so the patches are those that the classifier will meet. It is tested by
cross-validation on whole images, with the search that an analysis runs.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from scipy.special import expit, logit

from napari_gametes.core.cells import SCORED
from napari_gametes.core.errors import ModelError
from napari_gametes.core.progress import Progress, no_progress
from napari_gametes.learning.evaluation import NEGATIVE, POSITIVE, Confusion, Evaluation, join_sentences
from napari_gametes.learning.svm import assign_folds
from napari_gametes.learning.training_set import MIN_CELLS
from napari_gametes.oocyte import paper
from napari_gametes.oocyte.classify.fitting import RING_THRESHOLD, training_samples
from napari_gametes.oocyte.classify.library import Patch
from napari_gametes.oocyte.classify.model import PolarBodyModel, load_model
from napari_gametes.oocyte.classify.training import base_patches, choose_model, group_patches_by_cell, new_model
from napari_gametes.oocyte.segment.membrane import Membrane
from napari_gametes.oocyte.segment.polar_body import search_cell
from napari_gametes.oocyte.segment.ring import PATCH, Ring, columns_between
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.oocyte.stills.extract import cell_status, find_rings
from napari_gametes.study.groups.names import quote_names
from napari_gametes.study.images import ImageSet
from napari_gametes.study.points import read_marked_images
from napari_gametes.vision.arrays import Booleans, Floats, Integers
from napari_gametes.vision.geometry import area_and_centre, length_of
from napari_gametes.vision.pyramid import Pyramid

MAX_IMAGES = 500

# All set by hand.
_BODY_HEIGHTS = (-0.25, 0.75)  # radii outside the membrane, between which a mark is on the ring that is searched
_CROP_RADII = 2.2
_LOCATED = 0.3  # radii from a mark within which a detection is that polar body
_CLEAR_OF_BODY = 19  # columns from a polar body beyond which a patch is negative
_ORDINARY_NEGATIVES = 8  # of one cell, from all round it
_HARD_NEGATIVES = 4  # of one cell: those that the bundled classifier scores highest
_CELLS_IN_FULL = 100  # with more, each gives fewer negatives
_THRESHOLDS = np.linspace(-1, 1, 101)  # of the SVM's decision, relative to the bundled threshold
_DECISION_NOISE = 0.2  # a cell whose decision is this close to a threshold could fall on either side
_THRESHOLD_PRIOR = 20.0  # the wrong cells that a move of 1 must save; a few cells say little about a threshold


@dataclass(frozen=True)
class MarkedCell:
    """A cell's `ring`, the (points, 2) y and x of its polar bodies, and the name of its `file`.

    `origin` and `scale` convert points to the whole image, since only a reduced crop of it is kept.
    """

    ring: Ring
    points: Floats
    file: str
    origin: Floats
    scale: float

    @classmethod
    def cropped(cls, ring: Ring, points: Floats, file: str) -> "MarkedCell":
        """Keep as much of a cell's image as its patches need."""
        octaves = max(0, int(np.log2(ring.membrane.radius / PATCH)))
        scale = 2**octaves
        reach = _CROP_RADII * ring.membrane.radii.max()
        top, left = np.maximum(ring.membrane.centre - reach, 0).astype(int) // scale
        bottom, right = (ring.membrane.centre + reach).astype(int) // scale + 1
        pixels = ring.pyramid.level(octaves)[top:bottom, left:right].copy()
        origin = (np.array([top, left]) + 0.5) * scale - 0.5
        membrane = Membrane((ring.membrane.centre - origin) / scale, ring.membrane.radii / scale)
        return cls(Ring(Pyramid(pixels), membrane), (points - origin) / scale, file, origin, scale)

    def best_candidate(self, model: PolarBodyModel, settings: OocyteSettings) -> tuple[float, bool]:
        """Search the cell, and return its best candidate's score and whether that lies on a marked polar body."""
        candidates = search_cell(self.ring, model, settings).candidates
        if not candidates:
            return 0.0, False
        distances = length_of(self.points - area_and_centre(candidates[0].outline)[1])
        return candidates[0].score, bool((distances <= _LOCATED * self.ring.membrane.radius).any())


@dataclass
class MarkedCells:
    """The `cells` of some marked images. `unplaced` names the file of each mark that lies at no cell that is scored."""

    cells: list[MarkedCell] = field(default_factory=list)
    unplaced: list[str] = field(default_factory=list)

    def add_image(self, grey: Floats, points: Floats, file: str, settings: OocyteSettings) -> None:
        """Find the cells of a (height, width) image, and give each the (points, 2) marks that lie on its ring."""
        rings = [ring for ring in find_rings(Pyramid(grey), settings) if cell_status(ring) == SCORED]
        heights = np.reshape(
            [ring.position_of(point)[1] for point in points for ring in rings], (len(points), len(rings))
        )
        lowest, highest = _BODY_HEIGHTS
        is_placed = np.zeros(len(points), bool)
        for index, ring in enumerate(rings):
            is_own = (heights.argmin(axis=1) == index) & (heights[:, index] < highest)
            is_on_ring = is_own & (heights[:, index] > lowest)
            is_placed |= is_on_ring
            # A cell whose only polar body lies over the cytoplasm is an example neither of one, nor of none.
            if is_on_ring.any() or not is_own.any():
                self.cells.append(MarkedCell.cropped(ring, points[is_on_ring], file))
        self.unplaced += [file] * np.count_nonzero(~is_placed)


def train_oocyte_model_from_points(
    images: str | Path,
    points: str | Path,
    settings: OocyteSettings | None = None,
    progress: Progress = no_progress,
    model: PolarBodyModel | str | Path | None = None,
) -> tuple[PolarBodyModel, Evaluation]:
    r"""Train the polar body classifier on whole images, with a point on each polar body.

    It crops the patches, augments the polar bodies, takes hard negatives from the same cells, and sets the threshold
    by cross-validation. If training does not help on these cells, the bundled classifier is returned.

    Parameters
    ----------
    images : str or Path
        A folder of images, or one file.
    points : str or Path
        A table with the columns `file`, `y` and `x`, in pixels. An image without a polar body has one row in which `y`
        and `x` are empty. Images that it does not list are not used. It may list up to 500.
    settings : OocyteSettings, optional
        With `as_published`, the model is for the paper's method.
    progress : callable, optional
        Called with the number of steps done, the total number, and a description of the task.
    model : PolarBodyModel, str or Path, optional
        The model that supplies the classifier of whole cells.

    Returns
    -------
    model : PolarBodyModel
    evaluation : Evaluation
        The `tp`, `tn`, `fp` and `fn` of the cells in held-out images, as in the paper's table 5.

    Raises
    ------
    GametesError
        If the table cannot be read, or fewer than five cells have a polar body, or fewer than five have none.

    References
    ----------
    Chen, Sun and Zhao, "Oocytes Polar Body Detection for Automatic Enucleation", Micromachines 2016,
    doi 10.3390/mi7020027.

    Examples
    --------
    >>> from pathlib import Path
    >>> from PIL import Image
    >>> from napari_gametes import OocyteSettings, train_oocyte_model_from_points
    >>> from napari_gametes.oocyte.simulate.still import oocyte_image
    >>> Path("dish").mkdir()
    >>> rows = ["file,y,x"]
    >>> for seed in range(10):
    ...     scene = oocyte_image(seed, polar_body=seed < 5, radius=50, shape=(220, 220))
    ...     Image.fromarray(scene.image).save(f"dish/{seed}.png")
    ...     y, x = scene.cells[0].bodies[0].centre if seed < 5 else ("", "")
    ...     rows.append(f"{seed}.png,{y},{x}")
    >>> _ = Path("points.csv").write_text("\n".join(rows))
    >>> model, evaluation = train_oocyte_model_from_points("dish", "points.csv", OocyteSettings(as_published=True))
    >>> evaluation.tp + evaluation.fn, evaluation.tn + evaluation.fp
    (5, 5)
    """
    settings = OocyteSettings.given_or_default(settings)
    stages = load_model(model).stages
    image_set = ImageSet.from_paths([Path(images)], settings)
    marked = read_marked_images(image_set, Path(points), MAX_IMAGES, allow_unmarked=True)
    planes = ((plane, picture.grey(), marks) for plane, picture, marks in marked)
    fitted, evaluation = train_on_cells(find_marked_cells(image_set, planes, settings, progress), settings, progress)
    return replace(fitted, stages=stages), evaluation


def check_image_count(count: int) -> None:
    """Raise a `ModelError` for more images than training takes."""
    if count > MAX_IMAGES:
        raise ModelError(f"Training takes up to {MAX_IMAGES} images, and there are {count}. Use some of them.")


def find_marked_cells(
    images: ImageSet, planes: Iterable[tuple[int, Floats, Floats]], settings: OocyteSettings, progress: Progress
) -> MarkedCells:
    """Find the cells in some planes, each given with its (height, width) grey image and its (points, 2) marks."""
    marked = MarkedCells()
    for plane, grey, points in planes:
        progress(plane, len(images.planes), "Finding the cells")
        marked.add_image(grey, points, images.sources[images.planes[plane][0]].name, settings)
    return marked


def train_on_cells(
    marked: MarkedCells, settings: OocyteSettings, progress: Progress = no_progress
) -> tuple[PolarBodyModel, Evaluation]:
    """Train and cross-validate a model on marked cells. Return the bundled model instead if that does not help."""
    bundled = choose_model(settings.replaced(as_published=not settings.effective().use_network), None, progress)
    fitted, is_found = cross_validate(marked, bundled, settings.effective(), progress)
    trained = _confusion(marked, is_found)
    untrained = _confusion(marked, [_is_found(cell, bundled, settings) for cell in marked.cells])

    counted = f"Counts of {len(marked.cells)} cells in whole images, none of which the classifier had seen."
    balanced = (
        f"The mean success on cells with and without a polar body is {trained.balanced_accuracy:.3f} after training, "
        f"and {untrained.balanced_accuracy:.3f} with the bundled classifier."
    )
    # The network leaves little to gain, so there training must prove itself. Without it, real cells are the better
    # examples, and a difference within about one standard error is no reason to discard them.
    tolerance = 0 if bundled.use_network else (trained.balanced_interval[1] - trained.balanced_accuracy) / 2
    if settings.use_base_library and trained.balanced_accuracy + tolerance <= untrained.balanced_accuracy:
        kept = "Training did not help, so the model is the bundled classifier, and the counts are its own."
        note = join_sentences(counted, balanced, kept, _unplaced_note(marked))
        return bundled, Evaluation(untrained, note, untrained.chance_warning("cells"), is_detection=True)
    warning = trained.chance_warning("cells")
    note = join_sentences(counted, balanced, _unplaced_note(marked))
    return replace(fitted, warning=warning), Evaluation(trained, note, warning, is_detection=True)


def cross_validate(
    marked: MarkedCells, bundled: PolarBodyModel, settings: OocyteSettings, progress: Progress, seed: int = 0
) -> tuple[PolarBodyModel, list[bool]]:
    """Return a model of all the cells, and for each cell whether a model of the other images finds a polar body.

    The `bundled` model picks the hard negatives, and the `seed` determines the folds.
    """
    cells = marked.cells
    patches_by_cell = []
    for number, cell in enumerate(cells):
        progress(number, len(cells), "Cropping patches")
        patches_by_cell.append(_crop_patches(cell, bundled, min(1, _CELLS_IN_FULL / len(cells))))
    own = [patch for patches in patches_by_cell for patch in patches]
    counts = np.array(list(map(len, patches_by_cell)), int)
    # The cells of one file share a fold, and so do files that show the same cell.
    groups = group_patches_by_cell(own)[counts.cumsum() - counts]
    has_body = np.array([len(cell.points) > 0 for cell in cells], bool)
    _check_enough_cells(marked, has_body, groups)
    folds = assign_folds(has_body, groups, seed)
    base = base_patches(settings)
    samples = training_samples(own, folds.repeat(counts), base, -1, settings)

    # The threshold is chosen by each cell's best place, whichever search would have proposed it.
    everywhere = settings if settings.use_network else settings.replaced(search=paper.RING)
    models = {}
    decisions, is_on_body = np.zeros(len(cells)), np.zeros(len(cells), bool)
    patch_decisions = np.zeros(len(own))
    fold_numbers = np.unique(folds).tolist()
    for done, fold in enumerate(fold_numbers):
        progress(done, len(fold_numbers) + 1, "Cross-validating")
        classifier = samples[samples.cells != fold].fit(settings)
        models[fold] = new_model(classifier, [], np.zeros(0), settings, bool(base))
        rows = np.flatnonzero(samples.cells[: len(own)] == fold)
        patch_decisions[rows] = samples[rows].decisions(classifier, settings)
        for index in np.flatnonzero(folds == fold):
            score, is_on_body[index] = cells[index].best_candidate(models[fold], everywhere)
            decisions[index] = logit(score)

    steepness = bundled.classifier.svm.steepness
    usual = bundled.classifier.svm.threshold if settings.use_network else RING_THRESHOLD

    def with_threshold(classifier: paper.Classifier, rows: Booleans) -> paper.Classifier:
        threshold = _choose_threshold(decisions[rows], has_body[rows], is_on_body[rows], usual)
        return replace(classifier, svm=classifier.svm.with_threshold(threshold, steepness))

    # A fold is counted with a threshold from the other folds, so that the counts are not tuned to their own cells.
    for fold, model in models.items():
        models[fold] = replace(model, classifier=with_threshold(model.classifier, folds != fold))
    is_found = [_is_found(cell, models[fold], settings) for cell, fold in zip(cells, folds.tolist(), strict=True)]

    progress(len(fold_numbers), len(fold_numbers) + 1, "Fitting the classifier")
    classifier = with_threshold(samples.fit(settings), np.ones(len(cells), bool))
    held_out = expit(steepness * (patch_decisions - classifier.svm.threshold))
    return new_model(classifier, own, held_out, settings, bool(base)), is_found


def _crop_patches(cell: MarkedCell, bundled: PolarBodyModel, fraction: float) -> list[Patch]:
    """Crop a cell's polar bodies, places all round it, and the places that most resemble a polar body.

    `fraction` reduces the number of negatives.
    """
    ring = cell.ring
    bodies = np.array([ring.position_of(point)[0] for point in cell.points], float)
    is_clear = (np.abs(columns_between(bodies[:, None], paper.PLACE_COLUMNS)) > _CLEAR_OF_BODY).all(axis=0)
    places = paper.PLACE_COLUMNS[is_clear]
    ordinary, hard = (int(np.ceil(count * fraction)) for count in (_ORDINARY_NEGATIVES, _HARD_NEGATIVES))
    hardest = places[np.argsort(-bundled.scores(ring.patches(places)), kind="stable")[:hard]]
    columns = np.append(bodies, np.union1d(hardest, places[:: max(1, len(places) // ordinary)]))
    positions = ring.points(columns, np.zeros(1)) * cell.scale + cell.origin
    return [
        Patch(pixels, row < len(bodies), cell.file, *positions[row].round(1).tolist())
        for row, pixels in enumerate(ring.patches(columns))
    ]


def _choose_threshold(decisions: Floats, has_body: Booleans, is_on_body: Booleans, usual: float) -> float:
    """Return the decision threshold with the best balanced success on some (cells,), drawn toward the `usual` one."""
    is_accepted = expit((decisions - (usual + _THRESHOLDS[:, None])) / _DECISION_NOISE)
    is_right = np.where(has_body, is_accepted * is_on_body, 1 - is_accepted)
    class_sizes = np.where(has_body, has_body.sum(), (~has_body).sum())
    right_cells = is_right @ (len(decisions) / 2 / class_sizes)
    return usual + float(_THRESHOLDS[np.argmax(right_cells - _THRESHOLD_PRIOR * _THRESHOLDS**2)])


def _is_found(cell: MarkedCell, model: PolarBodyModel, settings: OocyteSettings) -> bool:
    """Return whether an analysis locates the cell's polar body or, if it has none, reports one."""
    score, is_on_body = cell.best_candidate(model, settings)
    return score >= settings.min_score and (is_on_body or len(cell.points) == 0)


def _confusion(marked: MarkedCells, is_found: Sequence[bool]) -> Confusion:
    """Count the cells, and each polar body that lies at none of them as missed."""
    has_body = [len(cell.points) > 0 for cell in marked.cells] + [True] * len(marked.unplaced)
    answers = [*is_found, *[False] * len(marked.unplaced)]
    return Confusion.from_predictions(np.where(has_body, POSITIVE, NEGATIVE), np.where(answers, POSITIVE, NEGATIVE))


def _unplaced_note(marked: MarkedCells) -> str:
    if not marked.unplaced:
        return ""
    files = quote_names(list(dict.fromkeys(marked.unplaced)))
    return f"Points beside no whole cell that was found, which count as missed: {len(marked.unplaced)}, in {files}."


def _check_enough_cells(marked: MarkedCells, has_body: Booleans, groups: Integers) -> None:
    with_body, without = (len(np.unique(groups[rows])) for rows in (has_body, ~has_body))
    if min(with_body, without) < MIN_CELLS:
        needs = (
            f"Training needs {MIN_CELLS} images with a polar body and {MIN_CELLS} with a cell that shows none, but has "
            f"{with_body} and {without}. Copies, and the frames of one file, count once."
        )
        raise ModelError(join_sentences(needs, _unplaced_note(marked)))
