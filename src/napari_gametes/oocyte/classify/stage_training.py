"""Train and test the classifier of whole oocytes, on class folders or on labelled cells."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from napari_gametes.core.cells import REJECTED
from napari_gametes.core.errors import InputError, ModelError
from napari_gametes.core.examples import Example, Framing, cut_cells
from napari_gametes.core.picture import Picture
from napari_gametes.core.progress import Progress, ignore
from napari_gametes.io.discovery import class_folders
from napari_gametes.io.images import open_frames
from napari_gametes.learning.classes import learnable, passed_over_remark, still_needed
from napari_gametes.learning.folds import first_of_each, joined_groups
from napari_gametes.learning.metrics import Confusion
from napari_gametes.oocyte.classify.features import describe
from napari_gametes.oocyte.classify.model import PolarBodyModel, load_model
from napari_gametes.oocyte.classify.stages import NOT_IN_THE_PAPER, fit_stage_classifier
from napari_gametes.oocyte.extract import extract_oocytes
from napari_gametes.oocyte.oocytes import Oocytes
from napari_gametes.oocyte.repeats import pairs_of_one_cell
from napari_gametes.oocyte.segment.membrane import Membrane
from napari_gametes.oocyte.segment.ring import Ring
from napari_gametes.oocyte.segment.ring_maps import RingMaps
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.oocyte.texture import texture_of
from napari_gametes.vision.arrays import Integers
from napari_gametes.vision.geometry import length_of
from napari_gametes.vision.pyramid import Pyramid

_REACH = 2.0  # radii each way from the centre; the ring that is searched ends at 1.74
_LARGEST_RADIUS = 122  # pixels; a larger cell is halved, as it is for its finest view in the whole picture
_LISTED_FILES = 3


@dataclass(frozen=True)
class StageAssessment:
    """How a classifier of whole oocytes did. Printed, it is a short report.

    Attributes
    ----------
    confusion : Confusion
        The true classes against its answers, with each cell once.
    remark : str
        How the figures were got, and what was passed over.
    warning : str
        The classifier's.
    """

    confusion: Confusion
    remark: str
    warning: str = ""

    def __str__(self) -> str:
        """Give the whole report."""
        return f"{self.remark}\n{self.confusion}\n{self.warning}".strip()


def cut_oocytes(picture: Picture, cells: Oocytes, classes: Sequence[str]) -> list[Example]:
    """Cut labelled oocytes out of a picture of one plane, each with its zona."""
    framing = Framing(cells.centres, cells.radii, np.zeros(len(cells)), _REACH, _LARGEST_RADIUS)
    return cut_cells(picture, cells, classes, framing)


def train_oocyte_classes(
    folder: str | Path,
    settings: OocyteSettings | None = None,
    progress: Progress = ignore,
    model: PolarBodyModel | str | Path | None = None,
) -> tuple[PolarBodyModel, StageAssessment]:
    """Learn the classes of whole oocytes, such as GV, MI, MII and degenerate.

    Parameters
    ----------
    folder : str or Path
        With one subfolder of pictures for each class. The whole cell nearest to a picture's middle is taken.
        Or a model file, whose classes are fitted again from the cells that it keeps.
    settings : OocyteSettings, optional
        For finding the cells.
    progress : callable, optional
        Called with the steps done, the steps in all, and what is being done.
    model : PolarBodyModel, str or Path, optional
        Whose polar body classifier the new model keeps; by default the bundled one, or that of the model file.

    Returns
    -------
    model : PolarBodyModel
        With the classes as its `stages`. It keeps a cut of each training cell.
    assessment : StageAssessment
        Cross-validated by cell.

    Raises
    ------
    ModelError
        If fewer than two classes have five cells, or the settings are `as_published`.
    """
    if Path(folder).is_file():
        earlier = load_model(Path(folder))
        if earlier.stages is None or not earlier.stages.examples:
            raise ModelError(f"{folder} keeps no whole cells, so its classes cannot be fitted again.")
        return fit_stages(earlier.stages.examples, load_model(model or earlier), progress)
    base = load_model(model)
    examples, left_out = _read_class_folders(Path(folder), settings or OocyteSettings(), progress)
    try:
        trained, assessment = fit_stages(examples, base, progress)
    except ModelError as error:
        raise ModelError(_sentences(str(error), left_out)) from error
    return trained, replace(assessment, remark=_sentences(assessment.remark, left_out))


def fit_stages(
    examples: Sequence[Example], base: PolarBodyModel, progress: Progress = ignore
) -> tuple[PolarBodyModel, StageAssessment]:
    """Fit a classifier of whole cells. A class with too few cells is passed over, and named.

    Parameters
    ----------
    examples : sequence of Example
        Further pictures of a cell count once, and share its fold.
    base : PolarBodyModel
        The new model keeps its polar body classifier.
    progress : callable, optional

    Returns
    -------
    model : PolarBodyModel
    assessment : StageAssessment

    Raises
    ------
    ModelError
        If fewer than two classes have enough cells.
    """
    classes = np.array([example.class_name for example in examples], dtype=str)
    groups = _same_cells(examples)
    is_distinct = first_of_each(groups, classes)
    counts = Counter(classes[is_distinct].tolist())
    copies = np.count_nonzero(~is_distinct)
    copies_remark = f"{copies} pictures show a cell again, which counts once." if copies else ""
    if needed := still_needed(counts):
        raise ModelError(_sentences(needed, copies_remark))

    rows = np.flatnonzero(np.isin(classes, learnable(counts))).tolist()
    features = [
        describe(ring, RingMaps.from_strip(ring.strip)) for ring in _rings([examples[row] for row in rows], progress)
    ]
    progress(0, 0, "Training")
    stages, answers = fit_stage_classifier(np.array(features), classes[rows], groups[rows])
    is_counted = is_distinct[rows]
    confusion = Confusion.from_answers(classes[rows][is_counted], answers[is_counted])
    warning = confusion.chance_warning("training cells, for the class of a whole cell")
    method = f"Five-fold cross-validation by cell, on {np.count_nonzero(is_counted)} cells."
    model = replace(base, stages=replace(stages, examples=tuple(examples), warning=warning), name="unsaved")
    return model, StageAssessment(confusion, _sentences(method, copies_remark, passed_over_remark(counts)), warning)


def evaluate_oocyte_classes(
    folder: str | Path,
    model: PolarBodyModel | str | Path | None,
    settings: OocyteSettings | None = None,
    progress: Progress = ignore,
) -> StageAssessment:
    """Test a model's classes of whole oocytes. Cells that it keeps from its training are left out.

    Parameters
    ----------
    folder : str or Path
        With one subfolder of pictures for each class, as for training.
    model : PolarBodyModel, str or Path
        From `train_oocyte_classes`, or its file.
    settings : OocyteSettings, optional
    progress : callable, optional

    Returns
    -------
    StageAssessment

    Raises
    ------
    ModelError
        If the model has no such classes, or no cell is new to it.
    """
    stages = load_model(model).stages
    if stages is None:
        raise ModelError("The model has learned no classes of whole cells, and none is bundled. Train one first.")
    examples, left_out = _read_class_folders(Path(folder), settings or OocyteSettings(), progress)
    training_groups, groups = np.split(_same_cells([*stages.examples, *examples]), [len(stages.examples)])
    classes = np.array([example.class_name for example in examples], dtype=str)
    rows = np.flatnonzero(first_of_each(groups, classes) & ~np.isin(groups, training_groups))
    if not len(rows):
        raise ModelError(_sentences(f"{folder} holds no cell that is new to the model.", left_out))
    features = [stages.describe(ring) for ring in _rings([examples[row] for row in rows], progress)]
    answers, _ = stages.classify(np.array(features))
    repeats = len(examples) - len(rows)
    repeats_remark = f"Left out: {repeats} training cells or repeats." if repeats else ""
    remark = _sentences(f"{len(rows)} cells.", repeats_remark, left_out)
    return StageAssessment(Confusion.from_answers(classes[rows], answers), remark, stages.warning)


def _read_class_folders(folder: Path, settings: OocyteSettings, progress: Progress) -> tuple[list[Example], str]:
    """Cut the middle cell out of each picture, and name the pictures that have none."""
    if settings.as_published:
        raise ModelError(NOT_IN_THE_PAPER)
    files = [(name, path) for name, paths in class_folders(folder).items() if name != REJECTED for path in paths]
    if not files:
        raise InputError(f"{folder} needs one subfolder of pictures for each class.")
    bundled = load_model()
    examples = []
    empty = []
    for done, (class_name, path) in enumerate(files):
        progress(done, len(files), "Finding the cells")
        try:
            with open_frames(path, settings.stack, settings.channel) as frames:
                for frame in range(len(frames)):
                    picture = frames.picture(frame)
                    grey = picture.grey()
                    cell = _middle_cell(extract_oocytes(grey, settings, bundled), grey.shape)
                    examples += cut_oocytes(picture, cell, [class_name] * len(cell))
                    if not len(cell):
                        empty.append(path.relative_to(folder).as_posix())
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
    if not empty:
        return examples, ""
    listed = ", ".join(empty[:_LISTED_FILES]) + (", ..." if len(empty) > _LISTED_FILES else "")
    return examples, f"Pictures without a whole cell: {len(empty)} ({listed})."


def _middle_cell(cells: Oocytes, shape: tuple[int, ...]) -> Oocytes:
    """Keep the whole cell nearest to the middle of a picture of this height and width, if there is any."""
    whole = cells[cells.learnable]
    return whole[length_of(whole.centres - np.array(shape) / 2).argsort()[:1]]


def _rings(examples: Sequence[Example], progress: Progress = ignore) -> Iterator[Ring]:
    """Give each example's cell in its cut."""
    for done, example in enumerate(examples):
        progress(done, len(examples), "Describing the cells")
        yield Ring(Pyramid(example.picture.grey()), Membrane.through(example.outline.astype(np.float64)))


def _same_cells(examples: Sequence[Example]) -> Integers:
    """Give (examples,) numbers that are equal for pictures of one cell: copies, turned ones, and further frames."""
    if not examples:
        return np.zeros(0, dtype=int)
    textures = np.array([texture_of(ring.pyramid, ring.membrane) for ring in _rings(examples)])
    return joined_groups(np.arange(len(examples)), pairs_of_one_cell(textures))


def _sentences(*remarks: str) -> str:
    """Join the remarks that say something."""
    return " ".join(filter(None, remarks))
