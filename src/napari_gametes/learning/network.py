"""Run the bundled networks."""

import os
from functools import cache
from typing import Any

import numpy as np

from napari_gametes.learning.weights import BUNDLED
from napari_gametes.vision.arrays import Array, Floats

_BATCH = 256  # images at once; set by hand, to bound the memory
_FEW_SIZES = ("oocyte-membrane", "oocyte-ring")  # the networks whose inputs come in only a few shapes


def run_network(name: str, images: Array) -> Floats:
    """Run a network on images.

    Parameters
    ----------
    name : str
        The weights' name in the manifest, such as ``"sperm-outline-1"``.
    images : (images, height, width) or (images, channels, height, width) array
        At least one, scaled as they were in training. Channels that they lack are blank.

    Returns
    -------
    (images, ...) float32 array
        The network's output for each.
    """
    session = _session(name)
    with_channel_axis = np.ascontiguousarray(images[:, None] if images.ndim == 3 else images, dtype=np.float32)
    if with_channel_axis.shape[1] < input_channels(name):
        with_channel_axis = np.concatenate([with_channel_axis, np.zeros_like(with_channel_axis)], axis=1)
    outputs = []
    for start in range(0, len(images), _BATCH):
        batch = with_channel_axis[start : start + _BATCH]
        outputs.append(session.run(None, {"image": batch})[0])
    return np.concatenate(outputs)


@cache
def input_channels(name: str) -> int:
    """Tell how many channels a network's images have: 1 for the luminance, or 2 for `Channels.strongest_first`."""
    return int(_session(name).get_inputs()[0].shape[1])


@cache
def _session(name: str) -> Any:
    """Load a network, once a process."""
    # ONNX Runtime reports usage to its maker unless told not to, before it is imported.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # One thread: batches use one process a core, and results must not depend on the core count.
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.enable_mem_pattern = name.startswith(_FEW_SIZES)  # memory is planned anew for each input size
    network = (BUNDLED / f"{name}.onnx").read_bytes()
    return onnxruntime.InferenceSession(network, options, providers=["CPUExecutionProvider"])
