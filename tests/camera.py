import numpy as np
import pytest

unicore = pytest.importorskip("pymmcore_plus.experimental.unicore")


def camera_showing(frames, shape):
    """Return a core whose Python camera device delivers these frames, and then stops."""

    class Camera(unicore.CameraDevice):
        def get_exposure(self):
            return 10.0

        def set_exposure(self, exposure):
            raise AssertionError("the plugin must not set anything")

        def shape(self):
            return shape

        def dtype(self):
            return np.uint8

        def start_sequence(self, n, get_buffer):
            for frame in frames:
                get_buffer(shape, np.uint8)[:] = frame
                yield {}

    core = unicore.UniMMCore()
    core.loadPyDevice("Camera", Camera())
    core.initializeDevice("Camera")
    core.setCameraDevice("Camera")
    return core
