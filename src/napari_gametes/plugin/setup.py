"""What a widget needs in order to ask for one gamete's analysis."""

from dataclasses import dataclass
from typing import Any

from qtpy.QtWidgets import QWidget

from napari_gametes.core.analysis import Analysis
from napari_gametes.plugin.controls.choosers import ModelChooser
from napari_gametes.plugin.controls.form import Form
from napari_gametes.study.rois import PartOutlines, no_parts
from napari_gametes.study.workflow import Workflow

FILE_SETTINGS = ("sample_by", "stack", "channel")
"""Those of the group "files" that bear on an analysis in the viewer. The rest are for a batch."""


@dataclass(frozen=True)
class Setup:
    """The controls of one gamete, new for each widget.

    Attributes
    ----------
    workflow_type : type
        The job's `Workflow`.
    form : Form
        Its settings.
    models : ModelChooser
        Its models.
    method_note : QWidget
        Says what the chosen method and model make of the paper's numbers.
    exported_parts : PartOutlines
        What Fiji's ROIs hold besides the cells.
    finders : ModelChooser or None
        Its taught finders, if it can have any.
    own_settings : tuple of str
        For a job that uses no model: the only settings that bear on its results.
    """

    workflow_type: type[Workflow[Any]]
    form: Form[Any]
    models: ModelChooser
    method_note: QWidget
    exported_parts: PartOutlines = no_parts
    finders: ModelChooser | None = None
    own_settings: tuple[str, ...] = ()

    @property
    def analysis_type(self) -> type[Analysis]:
        """The gamete's `Analysis`."""
        return self.workflow_type.analysis_type

    @property
    def choosers(self) -> dict[str, ModelChooser]:
        """The lists of what a user has taught or trained, by their titles."""
        finders = {} if self.finders is None else {"Finder": self.finders}
        return finders if self.own_settings else finders | {"Model": self.models}

    @property
    def finder(self) -> Any:
        """The chosen finder; None for the bundled one."""
        return None if self.finders is None else self.finders.value
