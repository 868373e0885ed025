"""The layers of the bundled networks, and the loop that fits them.

The sizes and the optimiser's settings were set by hand.
"""

import io
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_gametes.vision.arrays import Array

Batch = tuple[Array, ...]
"""(examples, [channels,] height, width) images, and then each kind of target, with one row an example."""

Loss = Callable[..., Tensor]
"""Takes a network's outputs and a batch's targets, and gives one number."""

LEARNING_RATE = 4e-3
FURTHER_LEARNING_RATE = 1.2e-3  # for a network that goes on from earlier weights
WARM_UP_SHARE = 0.08  # of the steps, over which the learning rate rises to its peak
WEIGHT_DECAY = 0.03
LARGEST_GRADIENT = 3.0  # its norm
STEPS_PER_REPORT = 500
BACKGROUND_LOGIT = -2  # where a map's first output starts, since most of an image is background


def convolution(inputs: int, outputs: int, stride: int = 1, size: int = 3) -> nn.Sequential:
    """Make a convolution from `inputs` to `outputs` channels, with batch normalisation and a ReLU."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel_size=size, stride=stride, padding=size // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class UNet(nn.Module):
    """From an image to maps of it. Each level, the first too, halves the image.

    Parameters
    ----------
    widths : tuple of int
        Each level's channels.
    depths : tuple of int
        Each level's layers, after the one that halves.
    output_level : int
        The level at whose size the maps are given.
    outputs : int
        How many maps.
    inputs : int
        The image's channels.
    """

    def __init__(
        self, widths: tuple[int, ...], depths: tuple[int, ...], output_level: int, outputs: int, inputs: int = 1
    ) -> None:
        super().__init__()
        self.down = nn.ModuleList()
        channels = inputs
        for width, depth in zip(widths, depths, strict=True):
            sees_the_image = not self.down
            halving = convolution(channels, width, stride=2, size=5 if sees_the_image else 3)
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
        """Give (examples, outputs, rows, columns) maps for (examples, inputs, height, width) images."""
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
    """From a 32 x 64 view of two channels to a row of `outputs` numbers."""

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            convolution(2, 16, stride=2, size=5),
            convolution(16, 32, stride=2),
            convolution(32, 32),
            convolution(32, 48, stride=2),
            convolution(48, 48),
            nn.Flatten(),
            nn.Linear(48 * 4 * 8, 192),  # the view, halved three times, is 4 x 8
            nn.BatchNorm1d(192),
            nn.ReLU(inplace=True),
        )
        self.last = nn.Linear(192, outputs)
        nn.init.zeros_(self.last.weight)

    def forward(self, views: Tensor) -> Tensor:
        """Give (examples, outputs) numbers for (examples, 2, 32, 64) views."""
        return self.last(self.body(views))


class Classifier(nn.Module):
    """From a view of `inputs` channels, whose sides are multiples of 16, to a logit for each of `outputs` classes."""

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
        """Give (examples, outputs) logits for (examples, inputs, height, width) views."""
        return self.last(self.body(views))


def class_loss(logits: Tensor, classes: Tensor) -> Tensor:
    """Score (examples, classes) logits against each example's class."""
    return functional.cross_entropy(logits, classes.long())


def take_weights(network: UNet, earlier: Path, images: Array) -> None:
    """Make a U-Net answer as an exported one of the same layers does, so that training goes on from there.

    Exporting folds each batch normalisation into its convolution. Here they are parted again, by the statistics of some
    (examples, [channels,] height, width) images. Maps that the earlier one lacks start blank.
    """
    graph = onnx.load(earlier).graph
    stored = {each.name: torch.tensor(onnx.numpy_helper.to_array(each)) for each in graph.initializer}
    folded = iter([(stored[node.input[1]], stored[node.input[2]]) for node in graph.node if node.op_type == "Conv"])

    def unfold(block: nn.Sequential, inputs: tuple[Tensor]) -> None:
        weight, bias = next(folded)
        convolve, normalise, _ = block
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
        network.last.weight[: len(weight)] = weight
        network.last.bias[: len(bias)] = bias
    for hook in hooks:
        hook.remove()


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    """Average `values` by `weights` of the same shape. With no weight at all, the mean is 0."""
    return (values * weights).sum() / weights.sum().clamp(min=1)


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """Give the loss of each logit, against `targets` of the same shape from 0 to 1."""
    return functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")


def stacked(examples: Iterable[tuple[Array | float, ...]]) -> Batch:
    """Make a batch of examples, each of which is an image and its targets."""
    return tuple(np.array(same_kind) for same_kind in zip(*examples, strict=True))


def fit(
    network: nn.Module, batches: Iterator[Batch], loss: Loss, steps: int, checkpoint: Path, learning_rate: float
) -> bytes:
    """Train a network, and print its progress.

    Parameters
    ----------
    network : torch.nn.Module
    batches : iterator of Batch
    loss : callable
    steps : int
        How many batches to learn from.
    checkpoint : Path
        Gets the state at each report, and training goes on from it if it is there. The network so far lies beside it.
    learning_rate : float
        At its peak.

    Returns
    -------
    bytes
        The trained network, as an ONNX file.
    """
    network.to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, max_lr=learning_rate, total_steps=steps, pct_start=WARM_UP_SHARE
    )
    parts = {"network": network, "optimizer": optimizer, "schedule": schedule}
    if checkpoint.exists():
        for name, state in torch.load(checkpoint).items():
            parts[name].load_state_dict(state)
    start = time.monotonic()
    errors = []
    for step in range(schedule.last_epoch + 1, steps + 1):
        pixels, *answers = next(batches)
        images = _as_input(pixels)
        targets = [torch.from_numpy(np.ascontiguousarray(each, dtype=np.float32)) for each in answers]
        error = loss(network(images.contiguous(memory_format=torch.channels_last)), *targets)
        optimizer.zero_grad()
        error.backward()
        nn.utils.clip_grad_norm_(network.parameters(), LARGEST_GRADIENT)
        optimizer.step()
        schedule.step()
        errors.append(error.item())
        if step % STEPS_PER_REPORT == 0 or step == steps:
            recent_error = np.mean(errors[-STEPS_PER_REPORT:])
            print(f"step {step} of {steps}: loss {recent_error:.4f}, {time.monotonic() - start:.0f} s", flush=True)
            checkpoint.with_suffix(".onnx").write_bytes(_to_onnx(network, images[:2]))
            torch.save({name: part.state_dict() for name, part in parts.items()}, checkpoint)
            network.train()
    return checkpoint.with_suffix(".onnx").read_bytes()


def _as_input(images: Array) -> Tensor:
    """Give (examples, [channels,] height, width) images their axis of channels."""
    tensor = torch.from_numpy(np.ascontiguousarray(images, dtype=np.float32))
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
