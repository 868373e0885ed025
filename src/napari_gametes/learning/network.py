"""Run the bundled networks."""

import os
from functools import cache
from typing import Any

import numpy as np

from napari_gametes.learning.weights import BUNDLED
from napari_gametes.vision.arrays import Array

_BATCH = 256
_FEW_SIZES = ("oocyte-membrane", "oocyte-ring")


@cache
def _session(name: str) -> Any:
    # ONNX Runtime reports usage to its maker unless told not to, before it is imported.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # One thread: batches use one process a core, and results must not depend on the core count.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = name.startswith(_FEW_SIZES)  # memory is planned anew for each input size
    return onnxruntime.InferenceSession((BUNDLED / f"{name}.onnx").read_bytes(), options, ["CPUExecutionProvider"])


def run_network(name: str, images: Array) -> Array:
    """The named network's output for a stack of grey images."""
    batch = np.ascontiguousarray(images[:, None], dtype=np.float32)
    starts = range(0, len(batch), _BATCH)
    return np.concatenate([_session(name).run(None, {"image": batch[start : start + _BATCH]})[0] for start in starts])


def sigmoid(logit: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(logit / 2)
