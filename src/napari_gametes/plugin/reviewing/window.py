"""Where a widget stands in napari's window."""

from typing import Any

from qtpy.QtWidgets import QWidget


def holder_of(widget: QWidget | None, kind: type) -> Any:
    """Find the nearest widget of some kind that is or holds another; None if there is none."""
    while widget is not None and not isinstance(widget, kind):
        widget = widget.parentWidget()
    return widget


def is_in_view(widget: QWidget) -> bool:
    """Tell whether any of a widget shows. To Qt, a dock behind another's tab is still visible."""
    return bool(widget.isVisible() and not widget.visibleRegion().isEmpty())
