"""Run the bundled networks."""

import os
from functools import cache
from typing import Any

import numpy as np

from napari_gametes.learning.weights import BUNDLED
from napari_gametes.vision.arrays import Array, Floats

_BATCH = 24  # images at once; set by hand. More are hardly quicker, and need memory that is slow to come by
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
    if images.ndim == 3:
        images = images[:, None]
    count, channel_count, height, width = images.shape
    batch = np.zeros((min(count, _BATCH), input_channels(name), height, width), np.float32)
    outputs = []
    for start in range(0, count, _BATCH):
        some = images[start : start + _BATCH]
        batch[: len(some), :channel_count] = some
        outputs.append(session.run(None, {"image": batch[: len(some)]})[0])
    return outputs[0] if len(outputs) == 1 else np.concatenate(outputs)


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
