"""Finish work when napari goes, which tells its docks nothing."""

from collections.abc import Callable

from qtpy.QtCore import QCoreApplication, QObject


class Ending(QObject):
    """Calls a function when a widget is deleted, and when the application quits before that.

    Parameters
    ----------
    widget : QObject
        It keeps this object alive.
    finish : callable
        It may be called twice, and must not touch the widget.
    """

    def __init__(self, widget: QObject, finish: Callable[[], object]) -> None:
        super().__init__(widget)
        self._finish = finish
        widget.destroyed.connect(lambda: finish())
        QCoreApplication.instance().aboutToQuit.connect(self._quit)

    def _quit(self) -> None:
        self._finish()
