"""What a widget needs in order to ask for one gamete's analysis."""

from dataclasses import dataclass
from typing import Any

from qtpy.QtWidgets import QWidget

from napari_gametes.core.analysis import Analysis
from napari_gametes.plugin.controls.choosers import ModelChooser
from napari_gametes.plugin.controls.form import Form
from napari_gametes.study.rois import PartOutlines, no_parts


@dataclass(frozen=True)
class Setup:
    """The controls of one gamete, new for each widget.

    Attributes
    ----------
    analysis_type : type
        The gamete's `Analysis`.
    form : Form
        Its settings.
    models : ModelChooser
        Its models.
    method_note : QWidget
        Says what the chosen method and model make of the paper's numbers.
    exported_parts : PartOutlines
        What Fiji's ROIs hold besides the cells.
    """

    analysis_type: type[Analysis]
    form: Form[Any]
    models: ModelChooser
    method_note: QWidget
    exported_parts: PartOutlines = no_parts
