"""The controls that a widget uses to set up one gamete's analysis."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from qtpy.QtWidgets import QWidget

from napari_gametes.core.analysis import Analysis
from napari_gametes.plugin.controls.choosers import ModelChooser
from napari_gametes.plugin.controls.form import Form
from napari_gametes.study.rois import PartOutlines, no_parts
from napari_gametes.study.workflow import Workflow

FILE_SETTINGS = ("sample_by", "stack", "channel")
"""The settings in the group "files" that affect an analysis in the viewer. The others apply only to a batch."""


@dataclass(frozen=True)
class Setup:
    """The controls for one workflow. Each widget creates its own.

    Attributes
    ----------
    method_note : QWidget
        Explains how the selected method and model relate to the paper.
    exported_parts : PartOutlines
        The outlines that are exported as Fiji ROIs besides the cells.
    finders : ModelChooser or None
        The list of finders, if the workflow supports taught ones.
    own_settings : tuple of str
        For a workflow that uses no model, the only settings that affect its results.
    on_method_switched : callable
        Called when the user, and not a protocol or opened results, has switched the method.
    """

    workflow_type: type[Workflow[Any]]
    form: Form[Any]
    models: ModelChooser
    method_note: QWidget
    exported_parts: PartOutlines = no_parts
    finders: ModelChooser | None = None
    own_settings: tuple[str, ...] = ()
    on_method_switched: Callable[[], None] = lambda: None

    @property
    def analysis_type(self) -> type[Analysis]:
        """The gamete's `Analysis`."""
        return self.workflow_type.analysis_type

    @property
    def choosers(self) -> dict[str, ModelChooser]:
        """The model and finder lists that this workflow uses, by title."""
        finders = {} if self.finders is None else {"Finder": self.finders}
        return finders if self.own_settings else finders | {"Model": self.models}

    @property
    def finder(self) -> Any:
        """The selected finder, or None for the bundled one and in a mode that takes none."""
        return self.finders.value if self.finders is not None and self.form.settings().takes_finder else None

    def limit_titles(self) -> dict[str, str]:
        """Return the title of each value that may get a limit, by its name."""
        classes = self.form.hidden_values["classes"] + getattr(self.models.value, "classes", ())
        settings = self.analysis_type.settings_type(classes=tuple(dict.fromkeys(classes)))
        return self.workflow_type.create(settings).limit_titles()
