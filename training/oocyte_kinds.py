"""Training examples for the network that classifies a traced circle. The ranges and proportions were set by hand."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from networks import Batch, stack_examples
from oocyte_networks import Circle, random_circle
from oocyte_scenes import Scene, random_scene
from sperm_fields import Field

from napari_gametes.core.cells import CLEAVED
from napari_gametes.oocyte.segment.locate import COMPLEX, KINDS, NO_CELL, cell_view, detect_circles, reduction_steps
from napari_gametes.oocyte.segment.membrane import WHOLE
from napari_gametes.vision.arrays import Array, Floats
from napari_gametes.vision.camera import Camera
from napari_gametes.vision.canvas import Canvas, gaussian_bump, sample_at_angle, soft_coverage
from napari_gametes.vision.geometry import length_of, unit_vector
from napari_gametes.vision.pyramid import Pyramid
from napari_gametes.vision.randomness import Rng, log_uniform, random_angle, random_harmonics

BATCH = 32
DECOYS_PER_BATCH = 2  # false proposals of the locator
HEADS_PER_BATCH = 2  # of sperm
SPECKS_PER_BATCH = 2
SCENES_SEARCHED = 1_000  # for decoys
DECOY_SCORE = 0.1  # of the locator
MIN_HEAD_LENGTH = 14  # pixels long
MAX_HEAD_ELONGATION = 1.8  # its length over its width
COMPLEX_FRACTION = 0.45  # of the views of a cell in its cumulus show the cumulus as the cell
BLASTOMERE_FRACTION = 0.15  # of the views of an embryo show only one of its cells


def batches(rng: Rng, scenes: list[Scene], sperm_fields: list[Field]) -> Iterator[Batch]:
    """Yield batches of (32, 80, 80) views endlessly, with each view's index in `KINDS`."""
    sperm_images = [field.channels[0] for field in sperm_fields]
    heads = [
        Circle(field.channels[0], centre, np.sqrt(length * width) / 2, None)
        for field in sperm_fields
        for centre, length, width in zip(field.poses.centres, field.poses.lengths, field.poses.widths, strict=True)
        if MIN_HEAD_LENGTH < length < MAX_HEAD_ELONGATION * width
    ]
    decoys = [decoy for image in sperm_images for decoy in _find_decoys(image, np.zeros((0, 2)), np.zeros(0))]
    decoys += [
        decoy for each in scenes[:SCENES_SEARCHED] for decoy in _find_decoys(each.image, each.centres, each.radii)
    ]
    print(f"The locator proposed {len(decoys)} objects that are not oocytes.", flush=True)
    while True:
        no_cells = [decoys[index] for index in rng.integers(len(decoys), size=DECOYS_PER_BATCH)]
        no_cells += [heads[index] for index in rng.integers(len(heads), size=HEADS_PER_BATCH)]
        no_cells += [_random_speck(rng) for _ in range(SPECKS_PER_BATCH)]
        examples = [(_jittered_view(rng, circle), KINDS.index(NO_CELL)) for circle in no_cells]
        examples += [_example(rng, random_scene(rng, scenes), sperm_images) for _ in range(BATCH - len(no_cells))]
        yield stack_examples(examples)


def _find_decoys(image: Array, centres: Floats, radii: Floats) -> list[Circle]:
    """List the locator's proposals that lie outside the true cells, given by (cells, 2) centres and their radii."""
    circles = detect_circles(Pyramid(image.astype(np.float32)), reduction_steps(image.shape), DECOY_SCORE)
    return [
        Circle(image, centre, size / 2, None)
        for centre, size in zip(circles.centres, circles.sizes, strict=True)
        if (length_of(centres - centre) > radii).all()
    ]


def _random_speck(rng: Rng) -> Circle:
    """Paint something round that has no zona: a loop of a tail, dust with its diffraction rings, or a smooth blob."""
    radius = log_uniform(rng, 10, 30)
    centre = np.full(2, 2 * radius)
    window = Canvas((int(4 * radius),) * 2).window(centre)
    radii = 1 + random_harmonics(rng, 90, amplitude=log_uniform(rng, 0.01, 0.15), orders=range(2, 6))
    from_edge = window.distances() / radius - sample_at_angle(radii, window.angles())
    along, _ = window.along_and_across(random_angle(rng))
    shading = 1 + rng.uniform(0, 0.8) * np.tanh(along / radius * rng.uniform(1, 5))
    match rng.choice(["loop", "dust", "blob"]):
        case "loop":
            shape = gaussian_bump(from_edge, rng.uniform(0.04, 0.16)) + rng.uniform(0, 0.3) * gaussian_bump(
                from_edge, 0.4
            )
        case "dust":
            fringes = np.sin(from_edge * rng.uniform(7, 14)) * np.exp(-np.abs(from_edge) * rng.uniform(2, 5))
            shape = fringes - rng.uniform(0, 1) * soft_coverage(from_edge, softness=0.4)
        case _:
            shape = soft_coverage(from_edge, softness=rng.uniform(0.05, 0.3)) * shading
    light = np.exp(shape * rng.choice([-1, 1]) * log_uniform(rng, 0.03, 0.5))
    return Circle(replace(Camera.random(rng), exposure=0.45).capture(light, rng), centre, radius, None)


def _example(rng: Rng, scene: Scene, sperm_images: list[Array]) -> tuple[Floats, int]:
    circle = random_circle(rng, scene, sperm_images)
    if circle.membrane is None:
        return _jittered_view(rng, circle), KINDS.index(NO_CELL)
    if scene.envelope and rng.random() < COMPLEX_FRACTION:
        reach = rng.uniform(0.5, 1.05)  # a trace may cut across the lobes of a cumulus
        inner, outer = scene.membrane, scene.envelope
        centre, radius = (
            inner.centre + reach * (outer.centre - inner.centre),
            inner.radius + reach * (outer.radius - inner.radius),
        )
        whole_complex = Circle(scene.image, centre, radius, None)
        return _jittered_view(rng, whole_complex), KINDS.index(COMPLEX)
    kind = scene.condition if scene.condition in KINDS else WHOLE
    centre = circle.membrane.centre
    radius = circle.membrane.radius
    if kind == CLEAVED and rng.random() < BLASTOMERE_FRACTION:
        scale = rng.uniform(0.6, 0.85)
        centre = centre + unit_vector(random_angle(rng)) * (1.1 - scale) * radius
        radius *= scale
    return _jittered_view(rng, Circle(circle.image, centre, radius, None)), KINDS.index(kind)


def _jittered_view(rng: Rng, circle: Circle) -> Floats:
    centre = circle.centre + rng.normal(0, 0.03, 2) * circle.radius
    radius = circle.radius * np.exp(rng.normal(0, 0.05))
    view = cell_view(Pyramid(circle.image.astype(np.float32)), centre, radius, random_angle(rng))
    return view[:: rng.choice([-1, 1])] * rng.uniform(0.8, 1.25)
