"""The layers of the bundled networks, and their training loop. Sizes and optimiser settings were set by hand."""

import io
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_static
from torch import Tensor, nn
from torch.nn import functional

from napari_gametes.vision.arrays import Array

Batch = tuple[Array | Tensor, ...]
"""(examples, [channels,] height, width) images, and then each kind of target, with one row per example."""

Loss = Callable[..., Tensor]
"""Maps a network's outputs and a batch's targets to one number."""

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
LEARNING_RATE = 4e-3
FINE_TUNING_RATE = 1.2e-3  # for a network that starts from earlier weights
WARM_UP_FRACTION = 0.08  # of the steps, over which the learning rate rises to its peak
WEIGHT_DECAY = 0.03
MAX_GRADIENT_NORM = 3.0
STEPS_PER_REPORT = 500
CALIBRATION_BATCHES = 30
BACKGROUND_LOGIT = -2  # the initial bias of the first output map, since most of an image is background


def convolution(inputs: int, outputs: int, stride: int = 1, size: int = 3) -> nn.Sequential:
    """Make a convolution from `inputs` to `outputs` channels, with batch normalisation and a ReLU."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel_size=size, stride=stride, padding=size // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class UNet(nn.Module):
    """A U-Net from an image to maps of it. Each level, including the first, halves the image.

    Parameters
    ----------
    widths : tuple of int
        The number of channels at each level.
    depths : tuple of int
        The number of layers at each level, after the one that halves the image.
    output_level : int
        The level whose resolution the maps have.
    outputs, inputs : int
        The numbers of maps, and of channels in the image.
    """

    def __init__(
        self, widths: tuple[int, ...], depths: tuple[int, ...], output_level: int, outputs: int, inputs: int = 1
    ) -> None:
        super().__init__()
        self.down = nn.ModuleList()
        channels = inputs
        for width, depth in zip(widths, depths, strict=True):
            is_first = not self.down
            halving = convolution(channels, width, stride=2, size=5 if is_first else 3)
            further = [convolution(width, width) for _ in range(depth)]
            self.down.append(nn.Sequential(halving, *further))
            channels = width
        rising_levels = list(reversed(range(output_level, len(widths) - 1)))
        self.narrow = nn.ModuleList(convolution(widths[level + 1], widths[level], size=1) for level in rising_levels)
        self.up = nn.ModuleList(convolution(widths[level], widths[level]) for level in rising_levels)
        self.last = nn.Conv2d(widths[output_level], outputs, kernel_size=1)
        nn.init.zeros_(self.last.weight)
        self.last.bias.data[0] = BACKGROUND_LOGIT

    def forward(self, images: Tensor) -> Tensor:
        """Return (examples, outputs, rows, columns) maps for (examples, inputs, height, width) images."""
        features = images
        skips = []
        for level in self.down:
            features = level(features)
            skips.append(features)
        features = skips.pop()
        for narrow, up in zip(self.narrow, self.up, strict=True):
            doubled = functional.interpolate(narrow(features), scale_factor=2.0)
            features = up(skips.pop() + doubled)
        return self.last(features)


class Regressor(nn.Module):
    """A network from a view of some (channels, height, width) `shape` to a row of `outputs` numbers.

    It halves the view once, and again at each of the `widths`, which are numbers of channels.
    """

    def __init__(self, shape: tuple[int, int, int], widths: tuple[int, ...], outputs: int) -> None:
        super().__init__()
        channels, height, width = shape
        layers = [convolution(channels, 16, stride=2, size=5)]
        for before, after in pairwise((16, *widths)):
            layers += [convolution(before, after, stride=2), convolution(after, after)]
        features = widths[-1] * height * width // 4 ** (len(widths) + 1)
        self.body = nn.Sequential(
            *layers, nn.Flatten(), nn.Linear(features, 192), nn.BatchNorm1d(192), nn.ReLU(inplace=True)
        )
        self.last = nn.Linear(192, outputs)
        nn.init.zeros_(self.last.weight)

    def forward(self, views: Tensor) -> Tensor:
        """Return (examples, outputs) numbers for (examples, channels, height, width) views."""
        return self.last(self.body(views))


class Classifier(nn.Module):
    """A network from a view with `inputs` channels, whose sides are multiples of 16, to `outputs` class logits."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            convolution(inputs, 16, stride=2, size=5),
            convolution(16, 32, stride=2),
            convolution(32, 32),
            convolution(32, 48, stride=2),
            convolution(48, 48),
            convolution(48, 64, stride=2),
            convolution(64, 64),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
        )
        self.last = nn.Linear(64, outputs)

    def forward(self, views: Tensor) -> Tensor:
        """Return (examples, outputs) logits for (examples, inputs, height, width) views."""
        return self.last(self.body(views))


def class_loss(logits: Tensor, classes: Tensor) -> Tensor:
    """Return the cross-entropy of (examples, classes) logits against each example's class."""
    return functional.cross_entropy(logits, classes.long())


def load_onnx_weights(network: UNet, earlier: Path, images: Array) -> None:
    """Initialise a U-Net from an exported one with the same layers, for fine-tuning.

    Exporting folds each batch normalisation into its convolution. Here they are separated again, using the statistics
    of (examples, [channels,] height, width) images. Maps that the earlier network lacks start blank. If it had other
    input channels, only the first one's weights are kept.
    """
    graph = onnx.load(earlier).graph
    stored = {each.name: torch.tensor(onnx.numpy_helper.to_array(each)) for each in graph.initializer}
    folded = iter([(stored[node.input[1]], stored[node.input[2]]) for node in graph.node if node.op_type == "Conv"])

    def unfold(block: nn.Sequential, inputs: tuple[Tensor]) -> None:
        weight, bias = next(folded)
        convolve, normalise, _ = block
        if weight.shape != convolve.weight.shape:
            weight = functional.pad(weight[:, :1], (0, 0, 0, 0, 0, convolve.in_channels - 1))
        norms = weight.flatten(1).norm(dim=1).clamp(min=1e-6)
        convolve.weight.copy_(weight / norms[:, None, None, None])
        variance, mean = torch.var_mean(convolve(*inputs), dim=(0, 2, 3))
        normalise.weight.copy_(norms * (variance + normalise.eps).sqrt())
        normalise.bias.copy_(bias + norms * mean)

    blocks = [*(block for level in network.down for block in level), *network.narrow, *network.up]
    hooks = [block.register_forward_pre_hook(unfold) for block in blocks]
    with torch.no_grad():
        network(_as_input(images))
        weight, bias = next(folded)
        network.last.weight[: len(weight)] = weight[: network.last.out_channels]
        network.last.bias[: len(bias)] = bias[: network.last.out_channels]
    for hook in hooks:
        hook.remove()


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    """Average `values` by `weights` of the same shape. If all weights are 0, the mean is 0."""
    return (values * weights).sum() / weights.sum().clamp(min=1)


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """Return the binary cross-entropy of each logit, against `targets` of the same shape from 0 to 1."""
    return functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")


def stack_examples(examples: Iterable[tuple[Array | float, ...]]) -> Batch:
    """Stack examples, each an image and its targets, into a batch."""
    return tuple(np.array(same_kind) for same_kind in zip(*examples, strict=True))


def fit(
    network: nn.Module, batches: Iterator[Batch], loss: Loss, steps: int, checkpoint: Path, learning_rate: float
) -> bytes:
    """Train a network on `steps` batches, print its progress, and return it as an ONNX file.

    The state is saved to `checkpoint` at each report, with the exported network beside it, and training resumes from
    that file if it exists. `learning_rate` is the peak of the schedule.
    """
    network.to(DEVICE, memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, max_lr=learning_rate, total_steps=steps, pct_start=WARM_UP_FRACTION
    )
    parts = {"network": network, "optimizer": optimizer, "schedule": schedule}
    if checkpoint.exists():
        for name, state in torch.load(checkpoint, map_location=DEVICE).items():
            parts[name].load_state_dict(state)
    start = time.monotonic()
    errors = []
    for step in range(schedule.last_epoch + 1, steps + 1):
        pixels, *target_arrays = next(batches)
        images = _as_input(pixels).to(DEVICE)
        targets = [_as_tensor(each).to(DEVICE) for each in target_arrays]
        error = loss(network(images.contiguous(memory_format=torch.channels_last)), *targets)
        optimizer.zero_grad()
        error.backward()
        nn.utils.clip_grad_norm_(network.parameters(), MAX_GRADIENT_NORM)
        optimizer.step()
        schedule.step()
        errors.append(error.detach())
        if step % STEPS_PER_REPORT == 0 or step == steps:
            recent_error = torch.stack(errors).mean().item()
            errors.clear()
            print(f"step {step} of {steps}: loss {recent_error:.4f}, {time.monotonic() - start:.0f} s", flush=True)
            checkpoint.with_suffix(".onnx").write_bytes(_to_onnx(network, images[:2]))
            torch.save({name: part.state_dict() for name, part in parts.items()}, checkpoint)
            network.train()
    return checkpoint.with_suffix(".onnx").read_bytes()


def quantise(exported: Path, batches: Iterator[Batch]) -> bytes:
    """Return an exported network with 8-bit weights and activations, whose ranges are those in some batches.

    The first layer stays in floating point, where it is faster. So does the last, whose outputs differ too much in
    range to share one scale.
    """
    first, activation, *_, last = onnx.load(exported).graph.node
    inputs = ({"image": _as_input(images).numpy()} for images, *_ in islice(batches, CALIBRATION_BATCHES))
    with TemporaryDirectory() as folder:
        quantize_static(
            exported,
            quantised := Path(folder) / exported.name,
            SimpleNamespace(get_next=lambda: next(inputs, None)),
            nodes_to_exclude=[first.name, activation.name, last.name],
            per_channel=True,
            activation_type=QuantType.QUInt8,
            reduce_range=True,  # or sums would overflow on processors without VNNI
            extra_options={"CalibMovingAverage": True},  # or one rare peak would coarsen a whole layer
        )
        return quantised.read_bytes()


def _as_tensor(values: Array | Tensor) -> Tensor:
    return values.float() if isinstance(values, Tensor) else torch.from_numpy(np.ascontiguousarray(values, np.float32))


def _as_input(images: Array | Tensor) -> Tensor:
    """Convert (examples, [channels,] height, width) images to a tensor that has a channel axis."""
    tensor = _as_tensor(images)
    return tensor[:, None] if tensor.ndim == 3 else tensor


def _to_onnx(network: nn.Module, examples: Tensor) -> bytes:
    """Export a network for any number of images, and a U-Net for images of any size."""
    free_axes = {0: "batch", 2: "height", 3: "width"} if isinstance(network, UNet) else {0: "batch"}
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(),
            (examples,),
            file,
            input_names=["image"],
            output_names=["out"],
            dynamic_axes={"image": free_axes, "out": {axis: f"out_{name}" for axis, name in free_axes.items()}},
            dynamo=False,
        )
    return file.getvalue()
