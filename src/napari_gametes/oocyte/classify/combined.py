"""An oocyte model has two classifiers, of polar bodies and of whole cells. Train those for which there are labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from napari_gametes.core.errors import ModelError
from napari_gametes.core.examples import Example
from napari_gametes.core.progress import Progress, no_progress
from napari_gametes.learning.evaluation import Evaluation
from napari_gametes.oocyte.classify.image_training import train_oocyte_model_from_points
from napari_gametes.oocyte.classify.library import Library, has_class_folders
from napari_gametes.oocyte.classify.model import PolarBodyModel, load_model
from napari_gametes.oocyte.classify.stage_training import fit_stages, train_oocyte_classes
from napari_gametes.oocyte.classify.stages import NOT_IN_THE_PAPER
from napari_gametes.oocyte.classify.training import choose_model, train_oocyte_model, update_model
from napari_gametes.oocyte.settings import OocyteSettings

_NO_PATCHES = "To train the polar body classifier, confirm or reject a box on the Review tab."


@dataclass(frozen=True)
class TrainingResult:
    """A new oocyte model, with a report on each classifier that was trained.

    Attributes
    ----------
    model : PolarBodyModel
    polar_body : str
        The report on the polar body classifier. Empty if it was not trained.
    stages : Evaluation or None
        The evaluation of the classifier of whole cells. None if it was not trained.
    stages_error : str
        Why that classifier could not be trained, although some cells have classes.
    """

    model: PolarBodyModel
    polar_body: str = ""
    stages: Evaluation | None = None
    stages_error: str = ""

    def __str__(self) -> str:
        """Return the whole report."""
        return "\n".join(str(part) for part in (self.polar_body, self.stages, self.stages_error) if part)


def train_from_path(
    source: Path,
    settings: OocyteSettings,
    model: PolarBodyModel | str | Path | None,
    progress: Progress = no_progress,
    points: Path | None = None,
) -> TrainingResult:
    """Train on whole images with their `points`, on a sample library or on class folders, or retrain a model file.

    For a folder, `model` supplies the classifier that is not trained.
    """
    if points is not None:
        fitted, evaluation = train_oocyte_model_from_points(source, points, settings, progress, model)
        return TrainingResult(fitted, str(evaluation))
    if has_class_folders(source):
        fitted, evaluation = train_oocyte_classes(source, settings, progress, model)
        return TrainingResult(fitted, stages=evaluation)
    earlier = load_model(source) if source.is_file() else None
    if earlier is None or earlier.stages is None or not earlier.stages.examples:
        fitted, evaluation = train_oocyte_model(source, settings, progress, None if earlier else model)
        return TrainingResult(fitted, str(evaluation))
    polar_body = ""
    if earlier.patches:
        earlier, evaluation = train_oocyte_model(source, settings, progress)
        polar_body = str(evaluation)
    fitted, evaluation = train_oocyte_classes(source, settings, progress, earlier)
    return TrainingResult(fitted, polar_body, evaluation)


def train_polar_body(
    library: Path, settings: OocyteSettings, current: PolarBodyModel | None, progress: Progress = no_progress
) -> TrainingResult:
    """Update a library's model with `update_model`, and keep the current model's classifier of whole cells."""
    is_users_own = current is not None and bool(current.sources) and current.as_published == settings.as_published
    in_use = current if is_users_own else None
    path, outcome = update_model(library, settings, progress, in_use)
    model = choose_model(settings, path or in_use, progress)
    if current is not None and current.stages is not None:
        model = replace(model, stages=current.stages)
    return TrainingResult(model, outcome)


def train_from_review(
    examples: Sequence[Example],
    library: Path,
    settings: OocyteSettings,
    current: PolarBodyModel | None,
    progress: Progress = no_progress,
) -> TrainingResult:
    """Train on the whole cells and the library patches that reviews have collected. Either may be empty.

    A classifier with too few labels is taken from the `current` model, or from the bundled one if that is None.
    If neither can be trained, a `ModelError` says what each needs.
    """
    polar_body = ""
    model = current
    if Library(library).patches():
        result = train_polar_body(library, settings, current, progress)
        model = result.model
        polar_body = result.polar_body
    try:
        if settings.as_published:
            raise ModelError(NOT_IN_THE_PAPER)
        fitted, evaluation = fit_stages(examples, load_model(model), progress)
    except ModelError as error:
        if model is None or not polar_body:
            raise ModelError(f"Nothing was trained. {error} {_NO_PATCHES}") from error
        return TrainingResult(model, polar_body, stages_error=f"No classes were learned. {error}" if examples else "")
    return TrainingResult(fitted, polar_body, evaluation)
