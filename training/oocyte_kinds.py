"""Examples for the network that tells what a traced circle is. The ranges and the shares were set by hand."""

from collections.abc import Iterator

import numpy as np
from networks import Batch, stacked
from oocyte_networks import Circle, random_circle
from oocyte_scenes import Scene, any_scene

from napari_gametes.oocyte.segment.kind import CLEAVED, KINDS, NO_CELL, WHOLE, cell_view
from napari_gametes.oocyte.segment.locate import SMALLEST_DIAMETER, proposals
from napari_gametes.vision.arrays import Array, Floats
from napari_gametes.vision.geometry import length_of, unit
from napari_gametes.vision.pyramid import Pyramid
from napari_gametes.vision.randomness import Rng, any_angle

BATCH = 32
DECOYS_A_BATCH = 3
SCENES_SEARCHED = 2_000  # for decoys
BLASTOMERE_SHARE = 0.15  # of the views of an embryo, which are of one of its cells


def batches(rng: Rng, scenes: list[Scene], sperm_images: list[Array]) -> Iterator[Batch]:
    """Give (32, 80, 80) views without end, and each one's place in `KINDS`."""
    decoys = [decoy for image in sperm_images for decoy in _decoys(image, np.zeros((0, 2)), np.zeros(0))]
    decoys += [decoy for each in scenes[:SCENES_SEARCHED] for decoy in _decoys(each.image, each.centres, each.radii)]
    print(f"The other networks take {len(decoys)} things for cells.", flush=True)
    while True:
        examples = [_example(rng, any_scene(rng, scenes), sperm_images) for _ in range(BATCH - DECOYS_A_BATCH)]
        for index in rng.integers(len(decoys), size=DECOYS_A_BATCH):
            examples.append((_view(rng, decoys[index]), KINDS.index(NO_CELL)))
        yield stacked(examples)


def _decoys(image: Array, centres: Floats, radii: Floats) -> list[Circle]:
    """List what the locator proposes in a picture, away from the true cells of these (cells, 2) centres and radii."""
    circles = proposals(Pyramid(image.astype(np.float32)), SMALLEST_DIAMETER, np.inf)
    return [
        Circle(image, centre, size / 2, None)
        for centre, size in zip(circles.centres, circles.sizes, strict=True)
        if (length_of(centres - centre) > radii).all()
    ]


def _example(rng: Rng, scene: Scene, sperm_images: list[Array]) -> tuple[Floats, int]:
    circle = random_circle(rng, scene, sperm_images)
    if circle.membrane is None:
        return _view(rng, circle), KINDS.index(NO_CELL)
    kind = scene.condition if scene.condition in KINDS else WHOLE
    centre = circle.membrane.centre
    radius = circle.membrane.radius
    if kind == CLEAVED and rng.random() < BLASTOMERE_SHARE:
        share = rng.uniform(0.6, 0.85)
        centre = centre + unit(any_angle(rng)) * (1.1 - share) * radius
        radius *= share
    return _view(rng, Circle(circle.image, centre, radius, None)), KINDS.index(kind)


def _view(rng: Rng, circle: Circle) -> Floats:
    centre = circle.centre + rng.normal(0, 0.03, 2) * circle.radius
    radius = circle.radius * np.exp(rng.normal(0, 0.05))
    view = cell_view(Pyramid(circle.image.astype(np.float32)), centre, radius, any_angle(rng))
    return view[:: rng.choice([-1, 1])] * rng.uniform(0.8, 1.25)
