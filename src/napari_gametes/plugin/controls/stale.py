"""Say which controls have changed since the results on show were made."""

from collections.abc import Callable
from typing import Any

from napari_gametes.plugin.controls.choosers import ModelChooser
from napari_gametes.plugin.controls.form import Form
from napari_gametes.plugin.controls.layout import warning_text

_TITLES_LISTED = 4


class StaleNote:
    """A line that shows only while the controls ask for something other than the results.

    Parameters
    ----------
    form : Form
        The settings.
    models : ModelChooser
        The model.
    names : callable
        Gives the settings that bear on the results.
    remedy : str
        What the user must do, such as "Press Analyse again".

    Attributes
    ----------
    label : QLabel
        The line, for a widget to lay out.
    others : dict of str to callable
        Further controls by title, each with what reads its value. Their changes must call `refresh`.
    asked : dict or None
        What `values` gave when the results were asked for. None without results.
    """

    def __init__(self, form: Form[Any], models: ModelChooser, names: Callable[[], list[str]], remedy: str) -> None:
        self.label = warning_text()
        self.others: dict[str, Callable[[], Any]] = {"Model": lambda: models.fingerprint}
        self.asked: dict[str, Any] | None = None
        self._form = form
        self._names = names
        self._remedy = remedy
        for field in form.fields.values():
            field.changed.connect(self.refresh)
        models.chosen.connect(self.refresh)

    def values(self) -> dict[str, Any]:
        """Read every control, by its title."""
        values = {title: read() for title, read in self.others.items()}
        return values | {self._form.title(name): self._form.value(name) for name in self._form.fields}

    def compare_with(self, asked: dict[str, Any] | None) -> None:
        """Follow other results, or none."""
        self.asked = asked
        self.refresh()

    def mark_applied(self, name: str) -> None:
        """Note that the results have taken in a setting's present value."""
        if self.asked is not None:
            self.asked[self._form.title(name)] = self._form.value(name)
        self.refresh()

    def refresh(self, *_: Any) -> None:
        """Compare the controls with what was asked for."""
        changed = []
        if self.asked is not None:
            now = self.values()
            titles = [*self.others, *map(self._form.title, self._names())]
            changed = [title for title in titles if now[title] != self.asked[title]]
        listed = ", ".join(changed[:_TITLES_LISTED]) + (" and more" if len(changed) > _TITLES_LISTED else "")
        self.label.setText(f"Changed, but not in these results: {listed}. {self._remedy}." if changed else "")
        self.label.setVisible(bool(changed))
