"""The layers of the bundled networks, and the loop that fits them."""

import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

Batch = tuple[np.ndarray, ...]


def conv(inputs: int, outputs: int, stride: int = 1, size: int = 3) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(True)
    )


class UNet(nn.Module):
    """Each level halves the image. `depths` counts a level's further layers; the output is at level `output_level`."""

    def __init__(self, widths: tuple[int, ...], depths: tuple[int, ...], output_level: int, outputs: int) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            nn.Sequential(conv(before, width, 2, 5 if before == 1 else 3), *(conv(width, width) for _ in range(depth)))
            for before, width, depth in zip((1, *widths[:-1]), widths, depths, strict=True)
        )
        levels = range(len(widths) - 2, output_level - 1, -1)
        self.narrow = nn.ModuleList(conv(widths[level + 1], widths[level], size=1) for level in levels)
        self.up = nn.ModuleList(conv(widths[level], widths[level]) for level in levels)
        self.last = nn.Conv2d(widths[output_level], outputs, 1)
        nn.init.zeros_(self.last.weight)
        self.last.bias.data[0] = -2  # most of an image is background

    def forward(self, image: Tensor) -> Tensor:
        skips = []
        for level in self.down:
            image = level(image)
            skips.append(image)
        features = skips.pop()
        for narrow, up in zip(self.narrow, self.up, strict=True):
            features = up(skips.pop() + functional.interpolate(narrow(features), scale_factor=2.0))
        with torch.autocast("cpu", enabled=False):
            return self.last(features.float())


class Regressor(nn.Module):
    """From a 32 x 64 view to a row of numbers."""

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            conv(1, 16, 2, 5),
            conv(16, 32, 2),
            conv(32, 32),
            conv(32, 48, 2),
            conv(48, 48),
            nn.Flatten(),
            nn.Linear(48 * 4 * 8, 192),
            nn.BatchNorm1d(192),
            nn.ReLU(True),
        )
        self.last = nn.Linear(192, outputs)
        nn.init.zeros_(self.last.weight)

    def forward(self, image: Tensor) -> Tensor:
        features = self.body(image)
        with torch.autocast("cpu", enabled=False):
            return self.last(features.float())


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1)


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")


def fit(network: nn.Module, batches: Iterator[Batch], loss: Callable[..., Tensor], steps: int, out: Path) -> None:
    network.to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.03, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, total_steps=steps, pct_start=0.08)
    start, losses = time.monotonic(), []
    for step in range(1, steps + 1):
        images, *targets = (torch.from_numpy(np.ascontiguousarray(part, dtype=np.float32)) for part in next(batches))
        with torch.autocast("cpu", torch.bfloat16):
            said = network(images[:, None].contiguous(memory_format=torch.channels_last))
        error = loss(said, *targets)
        optimizer.zero_grad()
        error.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 3.0)
        optimizer.step()
        schedule.step()
        losses.append(error.item())
        if step % 500 == 0 or step == steps:
            print(
                f"{out.stem}: step {step}, loss {np.mean(losses[-500:]):.4f}, {time.monotonic() - start:.0f} s",
                flush=True,
            )
    axes = {0: "batch", 2: "height", 3: "width"} if isinstance(network, UNet) else {0: "batch"}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(),
            (images[:2, None],),
            out,
            input_names=["image"],
            output_names=["out"],
            dynamic_axes={"image": axes, "out": {axis: f"out_{name}" for axis, name in axes.items()}},
            dynamo=False,
        )
