"""All that a widget needs of the protocol."""

from napari_gametes.plugin.controls.dock import Dock
from napari_gametes.plugin.controls.task import TaskBar
from napari_gametes.plugin.protocol.bar import ProtocolBar
from napari_gametes.plugin.protocol.binding import Binding
from napari_gametes.plugin.protocol.calibration import CalibrationBox
from napari_gametes.plugin.setup import Setup


class ProtocolControls:
    """Binds a widget's controls to the gamete's protocol, and sets their initial values.

    The widget places `bar` at its top, and `calibration` beside the pixel size.
    """

    def __init__(self, dock: Dock, setup: Setup, task: TaskBar) -> None:
        self.binding = Binding(dock, setup)
        self.bar = ProtocolBar(self.binding, task)
        self.calibration = CalibrationBox(dock, self.binding)
