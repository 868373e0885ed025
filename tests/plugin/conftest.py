import pytest
from napari.utils.notifications import notification_manager


@pytest.fixture
def viewer(make_napari_viewer):
    viewer = make_napari_viewer(show=True)
    yield viewer
    viewer.layers.clear()
    viewer.window.remove_dock_widget("all")


@pytest.fixture(autouse=True)
def installed_plugin(npe2pm):
    npe2pm.register("napari-gametes")


@pytest.fixture
def open_widget(viewer):
    """As the Plugins menu does."""
    return lambda name: viewer.window.add_plugin_dock_widget("napari-gametes", name)[1]


@pytest.fixture
def press(qtbot):
    """Click a button and wait for the work that it starts."""

    def press(widget, button):
        button.click()
        qtbot.waitUntil(lambda: not widget.task.busy, timeout=120_000)

    return press


@pytest.fixture
def notifications():
    notification_manager.records.clear()
    return lambda: [record.message for record in notification_manager.records]
