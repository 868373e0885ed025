"""Run the bundled networks."""

import os
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from napari_gametes.core.threads import map_in_threads
from napari_gametes.learning.weights import BUNDLED
from napari_gametes.vision.arrays import Array, Floats, Integers

_BATCH_SIZE = 24  # set by hand; larger batches are hardly faster, and their memory is slow to allocate
_CROPS_AT_ONCE = 3 * _BATCH_SIZE
_MIN_SHARED_BATCHES = 8  # fewer do not repay starting threads
_FIXED_SHAPE_NETWORKS = ("oocyte-membrane", "oocyte-ring")  # their inputs come in only a few shapes


def run_network(name: str, images: Array) -> Floats:
    """Run a network on one or more images, and return its (images, ...) float32 output.

    Parameters
    ----------
    name : str
        The weights' name in the manifest, such as ``"sperm-outline-1"``.
    images : (images, height, width) or (images, channels, height, width) array
        Scaled as in training. Missing channels are filled with zeros.
    """
    session = _session(name)
    if images.ndim == 3:
        images = images[:, None]
    count, channel_count, height, width = images.shape

    def run(start: int) -> Floats:
        batch = images[start : start + _BATCH_SIZE]
        if channel_count < input_channels(name):
            batch = np.zeros((len(batch), input_channels(name), height, width), np.float32)
            batch[:, :channel_count] = images[start : start + _BATCH_SIZE]
        return np.asarray(session.run(None, {"image": np.ascontiguousarray(batch, np.float32)})[0])

    starts = range(0, count, _BATCH_SIZE)
    outputs = map_in_threads(run, starts) if len(starts) >= _MIN_SHARED_BATCHES else list(map(run, starts))
    return outputs[0] if len(outputs) == 1 else np.concatenate(outputs)


def run_on_crops(name: str, count: int, crop: Callable[[Integers], Array]) -> Floats:
    """Like `run_network`, for `count` views that are never all in memory. `crop` returns those with some indices."""
    groups = np.split(np.arange(count), range(_CROPS_AT_ONCE, count, _CROPS_AT_ONCE))
    return np.concatenate(map_in_threads(lambda rows: run_network(name, crop(rows)), groups))


@cache
def input_channels(name: str) -> int:
    """Return a network's number of input channels: 1 for the luminance, or 2 for `Channels.strongest_first`."""
    return int(_session(name).get_inputs()[0].shape[1])


@cache
def _session(name: str) -> Any:
    """Load a network, once per process."""
    # ONNX Runtime reports usage to its maker unless told not to, before it is imported.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # One thread for each call, since results must not depend on the number of cores.
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.enable_mem_pattern = name.startswith(_FIXED_SHAPE_NETWORKS)  # memory is planned again for each input size
    network = (BUNDLED / f"{name}.onnx").read_bytes()
    return onnxruntime.InferenceSession(network, options, providers=["CPUExecutionProvider"])
