"""An oocyte model holds two classifiers: of polar bodies, and of whole cells. Train whichever there are labels for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from napari_gametes.core.errors import ModelError
from napari_gametes.core.examples import Example
from napari_gametes.core.progress import Progress, ignore
from napari_gametes.oocyte.classify.library import Library, holds_class_folders
from napari_gametes.oocyte.classify.model import PolarBodyModel, load_model
from napari_gametes.oocyte.classify.stage_training import StageAssessment, fit_stages, train_oocyte_classes
from napari_gametes.oocyte.classify.stages import NOT_IN_THE_PAPER
from napari_gametes.oocyte.classify.training import model_for, train_oocyte_model, update_model
from napari_gametes.oocyte.settings import OocyteSettings

NO_PATCHES = "To train the polar body, confirm or reject a box on the Review tab."


@dataclass(frozen=True)
class Trained:
    """A new model, and what to say of each of its classifiers.

    Attributes
    ----------
    model : PolarBodyModel
    polar_body : str
        Empty if that classifier was left alone.
    stages : StageAssessment or None
        None if that of whole cells was.
    why_no_stages : str
        If cells have classes that could not be learned.
    """

    model: PolarBodyModel
    polar_body: str = ""
    stages: StageAssessment | None = None
    why_no_stages: str = ""

    def __str__(self) -> str:
        """Give the whole report."""
        return "\n".join(str(part) for part in (self.polar_body, self.stages, self.why_no_stages) if part)


def train_on(
    source: Path, settings: OocyteSettings, model: PolarBodyModel | str | Path | None, progress: Progress = ignore
) -> Trained:
    """Train on what a path holds.

    Parameters
    ----------
    source : Path
        A sample library, class folders of whole cells, or a model file, whose classifiers are fitted again.
    settings : OocyteSettings
    model : PolarBodyModel, str, Path or None
        Supplies the classifier that a folder does not train.
    progress : callable, optional

    Returns
    -------
    Trained
    """
    if holds_class_folders(source):
        fitted, assessment = train_oocyte_classes(source, settings, progress, model)
        return Trained(fitted, stages=assessment)
    earlier = load_model(source) if source.is_file() else None
    if earlier is None or earlier.stages is None or not earlier.stages.examples:
        fitted, counts = train_oocyte_model(source, settings, progress, None if earlier else model)
        return Trained(fitted, str(counts))
    polar_body = ""
    if earlier.patches:
        earlier, counts = train_oocyte_model(source, settings, progress)
        polar_body = str(counts)
    fitted, assessment = train_oocyte_classes(source, settings, progress, earlier)
    return Trained(fitted, polar_body, assessment)


def train_polar_body(
    library: Path, settings: OocyteSettings, chosen: PolarBodyModel | None, progress: Progress = ignore
) -> Trained:
    """Update a library's classifier as `update_model` does, and keep the chosen model's classes of whole cells."""
    path, outcome = update_model(library, settings, progress)
    model = model_for(settings, path, progress)
    if chosen is not None and chosen.stages is not None:
        model = replace(model, stages=chosen.stages)
    return Trained(model, outcome)


def train_on_reviewed(
    examples: Sequence[Example],
    library: Path,
    settings: OocyteSettings,
    chosen: PolarBodyModel | None,
    progress: Progress = ignore,
) -> Trained:
    """Train on what has gathered from reviews. A classifier with nothing to learn from stays the chosen model's.

    Parameters
    ----------
    examples : sequence of Example
        Whole cells with their classes.
    library : Path
        A sample library, which may be empty. Its new polar body classifier is taken unless it is worse than its last.
    settings : OocyteSettings
    chosen : PolarBodyModel or None
        The model in use; None for the bundled one.
    progress : callable, optional

    Returns
    -------
    Trained

    Raises
    ------
    ModelError
        If neither can be trained. It says what each needs.
    """
    polar_body = ""
    model = chosen
    if Library(library).patches():
        trained = train_polar_body(library, settings, chosen, progress)
        model = trained.model
        polar_body = trained.polar_body
    try:
        if settings.as_published:
            raise ModelError(NOT_IN_THE_PAPER)
        fitted, assessment = fit_stages(examples, load_model(model), progress)
    except ModelError as error:
        if model is None or not polar_body:
            raise ModelError(f"Nothing was trained. {error} {NO_PATCHES}") from error
        return Trained(model, polar_body, why_no_stages=f"No classes were learned. {error}" if examples else "")
    return Trained(fitted, polar_body, assessment)
