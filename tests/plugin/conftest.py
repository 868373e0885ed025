import pytest
from napari.utils.notifications import notification_manager

from napari_gametes.plugin.controls.errors import ErrorLine
from napari_gametes.sperm.simulate.field import sperm_field


@pytest.fixture
def viewer(make_napari_viewer):
    viewer = make_napari_viewer(show=True)
    yield viewer
    viewer.layers.clear()
    viewer.window.remove_dock_widget("all")


@pytest.fixture(autouse=True)
def installed_plugin(npe2pm):
    npe2pm.register("napari")
    npe2pm.register("napari-gametes")


@pytest.fixture
def open_widget(viewer):
    """Open a widget by name, as the Plugins menu does."""
    return lambda name: viewer.window.add_plugin_dock_widget("napari-gametes", name)[1]


@pytest.fixture
def press(qtbot):
    """Click a button and wait for the work that it starts."""

    def press(widget, button):
        button.click()
        qtbot.waitUntil(lambda: not widget.task.busy, timeout=120_000)

    return press


@pytest.fixture
def save_results(qtbot):
    """Save a widget's results, and wait until that is done."""

    def save_results(widget, folder):
        widget.save(folder)
        qtbot.waitUntil(lambda: not widget.task.busy, timeout=120_000)

    return save_results


@pytest.fixture
def notifications(monkeypatch):
    """Return a function that lists napari's pop-up messages, followed by the errors that the widgets have shown."""
    notification_manager.records.clear()
    errors = []
    set_message = ErrorLine.set_message

    def record(line, message):
        errors.append(message)
        set_message(line, message)

    monkeypatch.setattr(ErrorLine, "set_message", record)
    return lambda: [*(each.message for each in notification_manager.records), *errors]


@pytest.fixture
def analyse(open_widget, press):
    """Open a widget, and press Analyse on the newest image."""

    def analyse(name="Sperm heads", mask=None):
        widget = open_widget(name)
        widget.mask.value = mask
        press(widget, widget.run_button)
        return widget

    return analyse


@pytest.fixture(scope="session")
def fields():
    """Two small fields, with 6 and 9 heads."""
    return [sperm_field(seed, (300, 400), heads=heads, touching=0, margin=30) for seed, heads in ((1, 6), (2, 9))]
