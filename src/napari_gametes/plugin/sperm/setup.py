"""The controls that set up a sperm analysis."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from qtpy.QtWidgets import QWidget

from napari_gametes.core.settings import LIMIT_SETTINGS
from napari_gametes.plugin.controls.choosers import ModelChooser
from napari_gametes.plugin.controls.form import Form
from napari_gametes.plugin.controls.layout import column, text
from napari_gametes.plugin.setup import Setup
from napari_gametes.sperm.classify.model import BUNDLED_MODELS, load_model
from napari_gametes.sperm.classify.scoring import effective_threshold
from napari_gametes.sperm.settings import CUT_OFFS, HYPERACTIVATION, TIME_RANGE, SpermSettings
from napari_gametes.sperm.stills.analysis import SpermStills
from napari_gametes.sperm.teach.finder import load_finder
from napari_gametes.sperm.tracking.workflow import FINDING_SETTINGS, MEASURING_SETTINGS, MotilityWorkflow

_NO_THRESHOLD = "This learned model assigns the classes itself, so the threshold is switched off."


def sperm_setup() -> Setup:
    """Make the controls. The form shows the selected model's threshold until the user sets one."""
    form = Form(SpermSettings)
    models = ModelChooser(load_model, "none: compare within the sample", BUNDLED_MODELS)
    models.setToolTip("Heads are called normal only by a model trained on images like yours.")
    locked_note = text(_NO_THRESHOLD)

    def on_model_chosen() -> None:
        is_unused = models.value is not None and not models.value.uses_threshold
        form.set_locked("threshold", is_unused)
        locked_note.setVisible(is_unused)
        form.set_fallback("threshold", effective_threshold(SpermSettings(), models.value))
        if models.value is not None and models.value.as_published:
            form.fields["as_published"].value = True

    note = form.make_method_note(
        default="Networks find and outline the heads. The paper's deviation scores them.",
        published="The steps of Sánchez, Petkov and Alegre alone: Otsu's level, the 45% rule, 35 x 19. No network.",
    )
    notes = column(note, locked_note)
    models.chosen.connect(on_model_chosen)
    on_model_chosen()
    finders = ModelChooser(load_finder, "bundled", is_default=lambda finder: not finder.is_taught, kind="finder")
    finders.setToolTip("The finder detects the heads. The Finder tab adapts it to your microscope.")

    def enable_finders() -> None:
        is_paper = form.value("as_published") or form.value("segmentation") == "paper"
        finders.setEnabled(not is_paper and not form.value("crops"))

    for name in ("as_published", "segmentation", "crops"):
        form.fields[name].changed.connect(enable_finders)
    return Setup(SpermStills, form, models, notes, finders=finders)


def motility_setup() -> Setup:
    """Make the controls for tracking, which shares the finder and the protocol, but uses no model."""
    names = [name for name in (*FINDING_SETTINGS, *MEASURING_SETTINGS, "sample_by") if name not in LIMIT_SETTINGS]
    setup = replace(sperm_setup(), workflow_type=MotilityWorkflow, own_settings=tuple(names))
    setup.form.fields["chamber_depth"].native.setSpecialValueText("not given")
    for name, words in {"end_s": "the end", **dict.fromkeys(HYPERACTIVATION, "not used")}.items():
        setup.form.fields[name].native.setSpecialValueText(words)
    for name in (
        "frame_rate",
        "chamber_depth",
        "dilution",
        "motile_vcl",
        "progressive_vcl",
        "progressive_vap",
        "hyperactivated_vcl",
        *TIME_RANGE,
    ):
        setup.form.fields[name].step = 1
    return setup


def motility_fields(form: Form[Any], calibration: QWidget, region: QWidget, also: Sequence[str] = ()) -> list[QWidget]:
    """Lay out the settings of a `motility_setup`, and those in `also`. The calibration box expands, so it is lower."""
    grading = ["grading", *CUT_OFFS, "smoothing_frames", *HYPERACTIVATION]
    always_shown = [
        *(name for name in form.names_in("tracking") if name not in (*grading, *TIME_RANGE)),
        *also,
        "pixel_size",
    ]
    more = [name for name in (*FINDING_SETTINGS, "sample_by") if name not in (*always_shown, "region")]
    sections = [
        form.collapsible_section("Cut-offs", also=grading),
        form.collapsible_section("More settings", also=more),
    ]
    return [form.section(also=always_shown), calibration, region, *sections]
