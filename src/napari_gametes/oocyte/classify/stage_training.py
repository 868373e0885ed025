"""Train and test the classifier of whole oocytes, on class folders or on labelled cells."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_gametes.core.errors import InputError, ModelError
from napari_gametes.core.examples import Example, crop_cells
from napari_gametes.core.picture import Picture
from napari_gametes.core.progress import Progress, no_progress
from napari_gametes.learning.evaluation import Confusion, Evaluation, join_sentences
from napari_gametes.learning.training_set import (
    Labels,
    for_each_image,
    list_labelled_files,
    merge_groups,
    missing_cells_message,
    skipped_classes_note,
)
from napari_gametes.oocyte.classify.features import oocyte_features
from napari_gametes.oocyte.classify.model import PolarBodyModel, load_model
from napari_gametes.oocyte.classify.stages import NOT_IN_THE_PAPER, fit_stage_classifier
from napari_gametes.oocyte.oocytes import Oocytes
from napari_gametes.oocyte.segment.membrane import Membrane, sample_texture
from napari_gametes.oocyte.segment.ring import Ring
from napari_gametes.oocyte.segment.ring_maps import RingMaps
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.oocyte.stills.duplicates import find_duplicate_pairs
from napari_gametes.oocyte.stills.extract import extract_oocytes
from napari_gametes.vision.arrays import Integers
from napari_gametes.vision.geometry import length_of
from napari_gametes.vision.pyramid import Pyramid

_CROP_HALF_WIDTH = 2.0  # radii from the centre; the ring that is searched ends at 1.74
_MAX_RADIUS = 122  # pixels; a larger cell is halved, as it is for its finest view in the whole image
_MAX_LISTED_FILES = 3


def crop_oocytes(picture: Picture, cells: Oocytes, classes: Sequence[str]) -> list[Example]:
    """Crop labelled oocytes, each with its zona, from an image that has one focal plane."""
    return crop_cells(
        picture,
        cells,
        classes,
        centres=cells.centres,
        sizes=cells.radii,
        directions=np.zeros(len(cells)),
        half_width=_CROP_HALF_WIDTH,
        max_size=_MAX_RADIUS,
    )


def train_oocyte_classes(
    folder: str | Path,
    settings: OocyteSettings | None = None,
    progress: Progress = no_progress,
    model: PolarBodyModel | str | Path | None = None,
) -> tuple[PolarBodyModel, Evaluation]:
    """Train a classifier of whole oocytes, for classes such as GV, MI, MII and degenerate.

    Parameters
    ----------
    folder : str or Path
        A folder with one subfolder of images for each class. The whole cell nearest to each image's centre is used.
        Or a model file, whose classifier is retrained on the cells that it stores.
    settings : OocyteSettings, optional
        The settings for finding the cells.
    progress : callable, optional
        Called with the number of steps done, the total number, and a description of the task.
    model : PolarBodyModel, str or Path, optional
        The model that supplies the polar body classifier. By default it is the model file, or the bundled model.

    Returns
    -------
    model : PolarBodyModel
        The new classifier is its `stages`. It stores a crop of each training cell.
    evaluation : Evaluation
        Its performance, cross-validated by cell.

    Raises
    ------
    GametesError
        If fewer than two classes have five cells, the settings are `as_published`, or the settings or the model are
        for sperm.

    Examples
    --------
    >>> from pathlib import Path
    >>> from PIL import Image
    >>> from napari_gametes import train_oocyte_classes
    >>> from simulate.oocyte_stages import staged_oocyte_image
    >>> for stage in ("gv", "degenerate"):
    ...     Path("stages", stage).mkdir(parents=True, exist_ok=True)
    ...     for seed in range(2, 8):
    ...         Image.fromarray(staged_oocyte_image(seed, stage, "mouse").image).save(f"stages/{stage}/{seed}.png")
    >>> model, evaluation = train_oocyte_classes("stages")
    >>> model.classes, int(evaluation.confusion.counts.sum())
    (('degenerate', 'gv'), 12)
    """
    settings = OocyteSettings.given_or_default(settings)
    if Path(folder).is_file():
        earlier = load_model(Path(folder))
        if earlier.stages is None or not earlier.stages.examples:
            raise ModelError(f"{folder} stores no whole cells, so its classes cannot be retrained.")
        return fit_stages(earlier.stages.examples, load_model(model or earlier), progress)
    base = load_model(model)
    examples, empty_note = _read_class_folders(Path(folder), settings, progress)
    try:
        trained, evaluation = fit_stages(examples, base, progress)
    except ModelError as error:
        raise ModelError(join_sentences(str(error), empty_note)) from error
    return trained, replace(evaluation, note=join_sentences(evaluation.note, empty_note))


def fit_stages(
    examples: Sequence[Example], base: PolarBodyModel, progress: Progress = no_progress
) -> tuple[PolarBodyModel, Evaluation]:
    """Fit a classifier of whole cells, and add it to a copy of `base`.

    A class with too few cells is skipped and named. A `ModelError` is raised if that leaves fewer than two.
    """
    labels = _label_examples(examples)
    counts = labels.counts
    duplicates = labels.duplicate_count
    duplicates_note = f"{duplicates} images are duplicates of other cells, and count once." if duplicates else ""
    if missing := missing_cells_message(counts):
        raise ModelError(join_sentences(missing, duplicates_note))

    rows = np.flatnonzero(labels.is_learnable)
    labels = labels[rows]
    rings = _rings([examples[row] for row in rows.tolist()], progress)
    features = np.array([oocyte_features(ring, RingMaps.from_strip(ring.strip)) for ring in rings])
    progress(0, 0, "Training")
    stages, predicted = fit_stage_classifier(features, labels)
    confusion = labels.confusion(predicted)
    warning = confusion.chance_warning("training cells, for the class of a whole cell")
    method_note = f"Five-fold cross-validation by cell, on {confusion.counts.sum()} cells."
    note = join_sentences(method_note, duplicates_note, skipped_classes_note(counts))
    model = replace(base, stages=replace(stages, examples=tuple(examples), warning=warning), name="unsaved")
    return model, Evaluation(confusion, note, warning)


def evaluate_oocyte_classes(
    folder: str | Path,
    model: PolarBodyModel | str | Path | None,
    settings: OocyteSettings | None = None,
    progress: Progress = no_progress,
) -> Evaluation:
    """Test a model's classifier of whole oocytes. Any training cells that the model stores are left out of the test.

    Parameters
    ----------
    folder : str or Path
        A folder with one subfolder of images for each class, as for training.
    model : PolarBodyModel, str or Path
        A model from `train_oocyte_classes`, or its file.
    settings : OocyteSettings, optional
        The settings for finding the cells.
    progress : callable, optional
        Called with the number of steps done, the total number, and a description of the task.

    Returns
    -------
    Evaluation

    Raises
    ------
    GametesError
        If the model has no such classifier, every cell is a training cell, or the settings or the model are for sperm.

    Examples
    --------
    >>> from pathlib import Path
    >>> from PIL import Image
    >>> from napari_gametes import evaluate_oocyte_classes, train_oocyte_classes
    >>> from simulate.oocyte_stages import staged_oocyte_image
    >>> for stage in ("gv", "degenerate"):
    ...     for seed in range(2, 10):
    ...         folder = Path("stages-train" if seed < 8 else "stages-test", stage)
    ...         folder.mkdir(parents=True, exist_ok=True)
    ...         Image.fromarray(staged_oocyte_image(seed, stage, "mouse").image).save(folder / f"{seed}.png")
    >>> model, _ = train_oocyte_classes("stages-train")
    >>> evaluate_oocyte_classes("stages-test", model).note
    '4 cells.'
    """
    settings = OocyteSettings.given_or_default(settings)
    stages = load_model(model).stages
    if stages is None:
        raise ModelError("The model has learned no classes of whole cells, and none is bundled. Train one first.")
    examples, empty_note = _read_class_folders(Path(folder), settings, progress)
    together = _label_examples([*stages.examples, *examples])
    is_training = np.arange(len(together.groups)) < len(stages.examples)
    labels = together[~is_training]
    rows = np.flatnonzero(labels.is_distinct & ~np.isin(labels.groups, together.groups[is_training]))
    if not len(rows):
        raise ModelError(join_sentences(f"{folder} holds no cell that is new to the model.", empty_note))
    features = [stages.compute_features(ring) for ring in _rings([examples[row] for row in rows], progress)]
    predicted, _ = stages.classify(np.array(features))
    left_out = len(examples) - len(rows)
    left_out_note = f"Left out: {left_out} training cells or duplicates." if left_out else ""
    note = join_sentences(f"{len(rows)} cells.", left_out_note, empty_note)
    return Evaluation(Confusion.from_predictions(labels.classes[rows], predicted), note, stages.warning)


def _read_class_folders(folder: Path, settings: OocyteSettings, progress: Progress) -> tuple[list[Example], str]:
    """Crop the central cell of each image. Also return a note on the images that have no whole cell."""
    if settings.as_published:
        raise ModelError(NOT_IN_THE_PAPER)
    files = list_labelled_files(folder)
    if not files:
        raise InputError(f"{folder} needs one subfolder of images for each class.")
    examples: list[Example] = []
    empty = []

    def add_central_cell(picture: Picture, class_name: str, path: Path) -> None:
        grey = picture.grey()
        cells = extract_oocytes(grey, settings, load_model())
        whole = cells[cells.usable_for_training]
        central = whole[length_of(whole.centres - np.array(grey.shape) / 2).argsort()[:1]]
        examples.extend(crop_oocytes(picture, central, [class_name] * len(central)))
        if not len(central):
            empty.append(path.relative_to(folder).as_posix())

    for_each_image(files, settings, add_central_cell, progress, "Finding the cells")
    if not empty:
        return examples, ""
    listed = ", ".join(empty[:_MAX_LISTED_FILES]) + (", ..." if len(empty) > _MAX_LISTED_FILES else "")
    return examples, f"Images without a whole cell: {len(empty)} ({listed})."


def _rings(examples: Sequence[Example], progress: Progress = no_progress) -> Iterator[Ring]:
    """Yield the ring around each example's cell."""
    for done, example in enumerate(examples):
        progress(done, len(examples), "Measuring the cells")
        yield Ring(Pyramid(example.picture.grey()), Membrane.from_outline(example.outline.astype(np.float64)))


def _label_examples(examples: Sequence[Example]) -> Labels:
    """Return the examples' labels, in which copies, rotated copies and further frames of a cell form one group."""
    groups: Integers = np.arange(len(examples))
    if examples:
        textures = np.array([sample_texture(ring.pyramid, ring.membrane) for ring in _rings(examples)])
        groups = merge_groups(groups, find_duplicate_pairs(textures))
    return Labels(np.array([example.class_name for example in examples], dtype=str), groups)
