"""Warn when controls have changed since the displayed results were computed."""

from collections.abc import Callable
from typing import Any

from napari_gametes.plugin.controls.choosers import ModelChooser
from napari_gametes.plugin.controls.form import Form
from napari_gametes.plugin.controls.layout import set_warning, warning_text

_TITLES_LISTED = 4


class StaleWarning:
    """A warning that is visible only while the controls differ from those that produced the results.

    Parameters
    ----------
    names : callable
        Returns the names of the settings that affect the results.
    remedy : str
        The advice for the user, such as "Press Analyse again".

    Attributes
    ----------
    label : QLabel
        The warning, for the widget to lay out.
    others : dict of str to callable
        A getter for each further control, by title. A change to such a control must call `refresh`.
    control_values : dict or None
        The `values` at the start of the run that produced the results, or None without results.
    """

    def __init__(self, form: Form[Any], models: ModelChooser, names: Callable[[], list[str]], remedy: str) -> None:
        self.label = warning_text()
        self.others: dict[str, Callable[[], Any]] = {"Model": lambda: models.fingerprint}
        self.control_values: dict[str, Any] | None = None
        self._form = form
        self._names = names
        self._remedy = remedy
        for field in form.fields.values():
            field.changed.connect(self.refresh)
        models.chosen.connect(self.refresh)

    def values(self) -> dict[str, Any]:
        """Return the value of every control, by its title."""
        values = {title: read() for title, read in self.others.items()}
        return values | {self._form.title(name): self._form.value(name) for name in self._form.fields}

    def compare_with(self, control_values: dict[str, Any] | None) -> None:
        """Set the control values of the displayed results, or None if there are no results."""
        self.control_values = control_values
        self.refresh()

    def mark_applied(self, name: str) -> None:
        """Record that a setting's current value has been applied to the results."""
        if self.control_values is not None:
            self.control_values[self._form.title(name)] = self._form.value(name)
        self.refresh()

    def refresh(self, *_: Any) -> None:
        """Compare the controls with those of the results, and update the warning."""
        changed = []
        if self.control_values is not None:
            now = self.values()
            titles = [*self.others, *map(self._form.title, self._names())]
            changed = [title for title in titles if now[title] != self.control_values[title]]
        listed = ", ".join(changed[:_TITLES_LISTED]) + (" and more" if len(changed) > _TITLES_LISTED else "")
        set_warning(self.label, f"Changed, but not in these results: {listed}. {self._remedy}." if changed else "")
