"""Simulated images of oocytes, with the parts of their ground truth that the networks are trained on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from napari_gametes.core.cells import CUMULUS
from napari_gametes.oocyte.oocytes import NOT_WHOLE
from napari_gametes.oocyte.pipettes import Pipette
from napari_gametes.oocyte.segment.membrane import Membrane
from napari_gametes.oocyte.simulate.paint import CellTruth
from napari_gametes.oocyte.simulate.still import varied_oocyte_image
from napari_gametes.vision.arrays import Bytes, Floats
from napari_gametes.vision.geometry import fill_polygons
from napari_gametes.vision.randomness import Rng, log_uniform, pick

# The masks of a scene.
BODY = 0  # a visible polar body
FAINT_BODY = 1  # a partly hidden one, which the loss ignores
WITHIN_ZONA_INNER = 2
WITHIN_ZONA_OUTER = 3
MASK_COUNT = 4

# Set by hand.
CONDITION_CHANCES = {
    "whole": 0.16,
    "touching bodies": 0.05,
    "nested body": 0.05,
    "straddling body": 0.04,
    "stuck cells": 0.1,
    "another plane": 0.1,
    "lookalikes": 0.18,
    "shrunken": 0.03,
    "cleaved": 0.12,
    "fragmented": 0.03,
    "cumulus": 0.09,
    "blastocyst": 0.05,
}
SMALL_RADII = (11, 28)  # pixels, of the cells in an image of a whole dish
DISH_FRACTION = 0.2
DEFOCUSED_FRACTION = 0.08


@dataclass
class Scene:
    """A simulated image and its training targets.

    Attributes
    ----------
    image : (side, side) uint8 array
    centres : (cells, 2) float array
        As (y, x).
    radii : (cells,) float array
    membrane : Membrane or None
        The middle cell's membrane, if there is such a cell.
    packed_masks : (side, side) uint8 array
        That cell's masks, one to a bit, since all scenes are held in memory.
    body_centres : list of (2,) float array
        The centres of that cell's polar bodies.
    visible_centres : list of (2,) float array
        The centres of the visible ones.
    condition : str
        That cell's condition.
    envelope : Membrane or None
        The outer edge of that cell's cumulus, if it has one.
    pipettes : sequence of Pipette
    """

    image: Bytes
    centres: Floats
    radii: Floats
    membrane: Membrane | None
    packed_masks: Bytes
    body_centres: list[Floats]
    visible_centres: list[Floats]
    condition: str
    envelope: Membrane | None
    pipettes: Sequence[Pipette]

    @property
    def diameter(self) -> float:
        """That of the middle cell, or of one that would suit the image."""
        return 2 * self.radii[0] if len(self.radii) else len(self.image) / 2.3

    @property
    def has_whole_cell(self) -> bool:
        """Whether it has one whole cell, around which a polar body would be seen."""
        return self.membrane is not None and self.condition not in NOT_WHOLE


def simulate_scene(seed: int) -> Scene:
    """Simulate one image of any species, optics and surroundings."""
    condition = pick(np.random.default_rng(seed), CONDITION_CHANCES)
    still = varied_oocyte_image(seed, condition)
    if not still.cells:
        no_masks = np.zeros_like(still.image)
        return Scene(still.image, np.zeros((0, 2)), np.zeros(0), None, no_masks, [], [], "", None, still.pipettes)
    middle_cell = still.cells[0]
    return Scene(
        image=still.image,
        centres=np.array([cell.centre for cell in still.cells]),
        radii=np.array([cell.radius for cell in still.cells]),
        membrane=Membrane.from_outline(middle_cell.membrane),
        packed_masks=_packed_masks(middle_cell, still.image.shape),
        body_centres=[body.centre for body in middle_cell.bodies],
        visible_centres=[body.centre for body in middle_cell.polar_bodies],
        condition=condition,
        envelope=Membrane.from_outline(middle_cell.envelope) if condition == CUMULUS else None,
        pipettes=still.pipettes,
    )


def _packed_masks(cell: CellTruth, shape: tuple[int, ...]) -> Bytes:
    """Paint a cell's masks, each on its own bit."""
    masks = np.zeros((MASK_COUNT, *shape), np.uint8)

    def paint(mask: int, outline: Floats) -> None:
        fill_polygons(masks[mask], outline[None], np.ones(1))

    for body in cell.bodies:
        if body.is_visible:
            paint(BODY, body.outline)
        elif body.is_faint:
            paint(FAINT_BODY, body.outline)
    paint(WITHIN_ZONA_INNER, cell.zona_inner)
    paint(WITHIN_ZONA_OUTER, cell.zona_outer)
    return np.packbits(masks, axis=0, bitorder="little")[0]


def _at_low_magnification(rng: Rng, scene: Scene) -> Scene:
    """Reduce an image until its cell is as small as at a low magnification. Only its outlines go with it."""
    if scene.membrane is None:
        return scene
    side = round(len(scene.image) * min(log_uniform(rng, *SMALL_RADII) / scene.membrane.radius, 1))
    factor = side / len(scene.image)
    reduced = cv2.resize(scene.image, (side, side), interpolation=cv2.INTER_AREA)
    membrane, envelope = (
        each and Membrane((each.centre + 0.5) * factor - 0.5, each.radii * factor)
        for each in (scene.membrane, scene.envelope)
    )
    noisy = reduced + rng.normal(0, log_uniform(rng, 0.3, 3), reduced.shape)
    return replace(
        scene,
        image=noisy.clip(0, 255).astype(np.uint8),
        centres=(scene.centres + 0.5) * factor - 0.5,
        radii=scene.radii * factor,
        membrane=membrane,
        envelope=envelope,
        body_centres=[],
    )


def random_scene(rng: Rng, scenes: list[Scene]) -> Scene:
    """Draw a scene, at times out of focus or as small as in a dish."""
    scene = scenes[rng.integers(len(scenes))]
    if rng.random() < DEFOCUSED_FRACTION:
        sigma = scene.diameter * log_uniform(rng, 0.007, 0.035)
        blurred = cv2.GaussianBlur(scene.image, (0, 0), sigma) + rng.normal(0, rng.uniform(0, 2), scene.image.shape)
        scene = replace(scene, image=blurred.clip(0, 255).astype(np.uint8))
    return _at_low_magnification(rng, scene) if rng.random() < DISH_FRACTION else scene
