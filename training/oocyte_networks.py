"""Examples and losses for the networks that find oocytes, trace their membranes and read the ring around them."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from detection import detection_example
from networks import Batch, cross_entropy, weighted_mean
from torch import Tensor
from torch.nn import functional

from napari_gametes.oocyte.segment.membrane import POLAR_ANGLES, POLAR_RADII, Membrane, network_view, polar_view
from napari_gametes.oocyte.segment.ring import COLUMNS, PATCH_COLUMNS, Ring, evened
from napari_gametes.oocyte.simulate.still import varied_oocyte_image
from napari_gametes.vision.geometry import fill, radii_of
from napari_gametes.vision.pixels import standardize
from napari_gametes.vision.pyramid import Pyramid
from napari_gametes.vision.randomness import log_uniform, wobble


@dataclass
class Scene:
    """`parts` holds one bit each for: polar body, part-hidden polar body, inside the zona, inside its outer edge."""

    image: np.ndarray
    centres: np.ndarray
    radii: np.ndarray
    membrane: Membrane | None
    parts: np.ndarray
    bodies: list[np.ndarray]


def simulate_scene(seed: int) -> Scene:
    scene = varied_oocyte_image(seed)
    cells, parts = scene.cells, np.zeros((4, *scene.image.shape), np.uint8)
    for cell in cells[:1]:
        for body in cell.bodies:
            if body.shows or body.faint:
                fill(parts[int(body.faint)], body.outline[None], np.ones(1))
        fill(parts[2], cell.zona_inner[None], np.ones(1))
        fill(parts[3], cell.zona_outer[None], np.ones(1))
    return Scene(
        scene.image,
        np.array([cell.centre for cell in cells]).reshape(-1, 2),
        np.array([cell.radius for cell in cells]),
        Membrane.through(cells[0].membrane) if cells else None,
        np.packbits(parts, 0, bitorder="little")[0],
        [body.centre for cell in cells[:1] for body in cell.bodies],
    )


def locator_batches(rng: np.random.Generator, scenes: list[Scene]) -> Iterator[Batch]:
    while True:
        examples = []
        for index in rng.integers(len(scenes), size=24):
            scene, chance = scenes[index], rng.random()
            low, high = (6, 12) if chance < 0.06 else (60, 200) if chance < 0.2 else (15, 46)
            step = len(scene.image) / 2.3 / log_uniform(rng, low, high)
            no_extras = np.zeros((len(scene.radii), 0))
            image, centres = scene.image, scene.centres
            if len(centres) and rng.random() < 0.3:  # cropped close, as in a figure
                reach = scene.radii[0] * rng.uniform(1.0, 1.8, (2, 2))
                start, end = np.maximum(centres[0] + reach * [[-1], [1]], 0).astype(int)
                image, centres = image[start[0] : end[0], start[1] : end[1]], centres - start
            examples.append(detection_example(rng, image, step, centres, 2 * scene.radii, no_extras, (14, 50)))
        yield tuple(np.array(part) for part in zip(*examples, strict=True))


def membrane_batches(rng: np.random.Generator, scenes: list[Scene], fields: list[np.ndarray]) -> Iterator[Batch]:
    """Polar views around cells, and around things that are no cell: `fields` of sperm among them."""
    while True:
        examples = [_membrane_example(rng, scenes[index], fields) for index in rng.integers(len(scenes), size=24)]
        yield tuple(np.array(part) for part in zip(*examples, strict=True))


def _membrane_example(
    rng: np.random.Generator, scene: Scene, fields: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray, float]:
    image, membrane, chance = scene.image, scene.membrane, rng.random()
    if chance < 0.07:
        image, membrane = fields[rng.integers(len(fields))], None
        centre, radius = rng.uniform(0.2, 0.8, 2) * len(image), len(image) * log_uniform(rng, 0.05, 0.4)
    elif membrane is None:
        centre, radius = (0.5 + rng.normal(0, 0.08, 2)) * len(image), len(image) * rng.uniform(0.12, 0.4)
    elif chance < 0.13:
        spots = [*scene.bodies, membrane.centre + rng.normal(0, 0.8, 2) * membrane.radius]
        centre, radius, membrane = spots[rng.integers(len(spots))], membrane.radius * rng.uniform(0.15, 0.4), None
    else:
        roughness = rng.choice([0.3, 1, 1.6])
        centre = membrane.centre + rng.normal(0, 0.06, 2) * membrane.radius * roughness
        radius = membrane.radius * np.exp(rng.normal(0, 0.11) * roughness)
        if rng.random() < 0.25:  # a tight crop, or a cell at the border
            corner = np.maximum(membrane.centre - membrane.radius * rng.uniform(0.6, 1.6, 2), 0).astype(int)
            image, centre = image[corner[0] :, corner[1] :], centre - corner
            membrane = Membrane(membrane.centre - corner, membrane.radii)
    view = network_view(polar_view(Pyramid(image.astype(np.float32)), centre, radius)) * rng.uniform(0.75, 1.35)
    edge = radii_of(membrane.outline, centre, POLAR_ANGLES) / radius if membrane else np.ones(POLAR_ANGLES)
    inside = np.clip((edge - POLAR_RADII[:, None]) / (POLAR_RADII[1] - POLAR_RADII[0]) + 0.5, 0, 1)
    columns = (rng.integers(POLAR_ANGLES) + np.arange(96) * rng.choice([-1, 1])) % POLAR_ANGLES
    return view[:, columns], inside[:, columns], float(membrane is not None)


def membrane_loss(said: Tensor, inside: Tensor, is_cell: Tensor) -> Tensor:
    logits = functional.interpolate(said[:, :1], scale_factor=2.0, mode="bilinear")[:, 0]
    edge = cross_entropy(logits, inside).mean((1, 2)) * 20 + (logits.sigmoid() - inside).sum(1).abs().mean(1) * 0.5
    return weighted_mean(edge, is_cell) + cross_entropy(said[:, 1], is_cell[:, None, None].expand_as(said[:, 1])).mean()


def ring_batches(rng: np.random.Generator, scenes: list[Scene]) -> Iterator[Batch]:
    """Long pieces of the strip and, in every third batch, single patches: the network scores both."""
    scenes = [scene for scene in scenes if scene.membrane]
    while True:
        for width, count in ((96, 12), (96, 12), (PATCH_COLUMNS, 16)):
            examples = [
                piece
                for index in rng.integers(len(scenes), size=count)
                for piece in _ring_examples(rng, scenes[index], width)
            ]
            yield tuple(np.array(part) for part in zip(*examples, strict=True))


def _ring_examples(rng: np.random.Generator, scene: Scene, width: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """One piece at a polar body, if there is one, and one where the ring is busiest otherwise."""
    true = scene.membrane
    error = rng.normal(0, 0.012) + wobble(rng, COLUMNS, rng.uniform(0, 0.012), range(2, 12))
    ring = Ring(Pyramid(scene.image.astype(np.float32)), Membrane(true.centre, true.radii * (1 + error)))
    y, x = ring.grid
    bits = np.unpackbits(scene.parts[..., None], -1, count=4, bitorder="little") * 255
    maps = cv2.remap(bits, x, y, cv2.INTER_LINEAR).transpose(2, 0, 1) / np.float32(255)
    strip = evened(ring.strip)
    busy = np.abs(np.diff(strip[14:40], axis=1, append=strip[14:40, :1])).sum(0) ** 3 * (1 - maps[0].max(0)) + 1e-6
    decoy = rng.choice(COLUMNS, p=busy / busy.sum())
    body = ring.position_of(scene.bodies[rng.integers(len(scene.bodies))])[0] if scene.bodies else rng.integers(COLUMNS)
    for middle in (body, decoy):
        columns = (
            middle + round(rng.normal(0, width / 8)) + (np.arange(width) - width // 2) * rng.choice([-1, 1])
        ) % COLUMNS
        piece = standardize(ring.strip[:, columns]).clip(-4, 4) if width == PATCH_COLUMNS else strip[:, columns]
        yield piece * rng.uniform(0.8, 1.25), maps[:, :, columns]


def ring_loss(said: Tensor, maps: Tensor) -> Tensor:
    maps = functional.avg_pool2d(maps, 2)
    body, counted = maps[:, 0], 1 - functional.max_pool2d(maps[:, 1], 3, 1, 1).ceil()
    errors = cross_entropy(said[:, 0], body) * counted
    # Hard negatives: each piece's most convincing false spot, and its polar body's best spot, count in full.
    away = (functional.max_pool2d(body, 5, 1, 2) == 0) * counted
    smooth = functional.avg_pool2d(said[:, :1], 3, 1, 1)[:, 0]
    worst = functional.softplus((smooth - 100 * (1 - away)).amax((1, 2))).mean()
    best = weighted_mean(
        functional.softplus(-(smooth - 100 * (body < 0.9)).amax((1, 2))), (body.sum((1, 2)) > 8) * torch.ones(1)
    )
    return 20 * errors.mean() + 0.6 * worst + 0.3 * best + 4 * cross_entropy(said[:, 1:], maps[:, 2:]).mean()
