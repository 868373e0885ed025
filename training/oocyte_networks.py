"""Examples and losses for the networks that find oocytes, trace their membranes and read the ring around them.

The ranges, the proportions and the losses' weights were set by hand.
"""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from detection import TargetCells, detection_example
from networks import Batch, cross_entropy, stack_examples, weighted_mean
from oocyte_scenes import BODY, FAINT_BODY, MASK_COUNT, WITHIN_ZONA_INNER, WITHIN_ZONA_OUTER, Scene, random_scene
from scipy.ndimage import grey_closing
from torch import Tensor
from torch.nn import functional

from napari_gametes.core.cells import BLASTOCYST
from napari_gametes.oocyte.segment.membrane import POLAR_ANGLES, POLAR_RADII, Membrane, network_view, polar_view
from napari_gametes.oocyte.segment.ring import COLUMNS, PATCH_COLUMNS, Ring, standardise_strip
from napari_gametes.vision.arrays import Array, Bytes, Floats, Integers
from napari_gametes.vision.canvas import gaussian_bump
from napari_gametes.vision.geometry import radii_of, smooth_periodic
from napari_gametes.vision.pixels import standardize
from napari_gametes.vision.pyramid import Pyramid
from napari_gametes.vision.randomness import Rng, log_normal, log_uniform, pick, random_harmonics

LOCATOR_BATCH = 24  # windows
SPERM_WINDOWS = 2  # of those
LOCATED_DIAMETERS = (14, 50)  # pixels of the locator's input
DIAMETER_CHANCES = {(6, 12): 0.06, (60, 200): 0.14, (15, 46): 0.8}  # cells are shown too small, too large, or right

MEMBRANE_BATCH = 24  # polar views
MEMBRANE_COLUMNS = 96  # of a polar view's angles, in one example
BLASTOCYST_FRACTION = 0.2  # that are kept; they teach the network to trace the zona where a membrane is faint
SUBJECT_CHANCES = {"sperm": 0.07, "part of a cell": 0.06, "cell": 0.87}

STRIP_COLUMNS = 96  # of the ring, in one long piece
RING_BATCHES = ((STRIP_COLUMNS, 12), (STRIP_COLUMNS, 12), (PATCH_COLUMNS, 16))  # in turn: columns, and scenes
BODY_ROWS = slice(14, 40)  # of the ring: from just outside the membrane to 0.6 radii out
BODY_CENTRE = MASK_COUNT  # one more mask, which separates touching bodies
CENTRE_WIDTH = 0.06  # radii
BRIDGED_FRACTION = 0.15  # of the traces, which pass over a hollow and so take in the polar body that lies in it
CROPPED_FRACTION = 0.15
EXCLUSION_PENALTY = 100  # subtracted from a logit, so that it is never the maximum


class Circle(NamedTuple):
    """A proposed cell in an image, and its true membrane, which is None if it is not a cell."""

    image: Bytes
    centre: Floats
    radius: float
    membrane: Membrane | None


def locator_batches(rng: Rng, scenes: list[Scene], sperm_images: list[Array]) -> Iterator[Batch]:
    """Yield batches of windows at many scales endlessly, with `detection_example`'s targets. Some show only sperm."""
    no_cells = TargetCells(np.zeros((0, 2)), np.zeros(0), np.zeros((0, 0)))
    while True:
        examples = [_locator_example(rng, random_scene(rng, scenes)) for _ in range(LOCATOR_BATCH - SPERM_WINDOWS)]
        for index in rng.integers(len(sperm_images), size=SPERM_WINDOWS):
            step = log_uniform(rng, 0.4, 4)
            examples.append(detection_example(rng, [sperm_images[index]], no_cells, step, LOCATED_DIAMETERS))
        yield stack_examples(examples)


def _locator_example(rng: Rng, scene: Scene) -> tuple[Floats, Floats, Floats]:
    """Show a scene at a random scale, at times cropped close as in a figure."""
    shown_diameter = log_uniform(rng, *pick(rng, DIAMETER_CHANCES))
    step = scene.diameter / shown_diameter
    image = scene.image
    centres = scene.centres
    if len(centres) and rng.random() < 0.45:
        kept_before = scene.radii[0] * rng.uniform(0.95, 1.9, 2)
        kept_after = scene.radii[0] * rng.uniform(0.95, 1.9, 2)
        top, left = np.maximum(centres[0] - kept_before, 0).astype(int)
        bottom, right = (centres[0] + kept_after).astype(int)
        image = image[top:bottom, left:right]
        centres = centres - (top, left)
    cells = TargetCells(centres, sizes=2 * scene.radii, extras=np.zeros((len(centres), 0)))
    return detection_example(rng, [image], cells, step, LOCATED_DIAMETERS)


def membrane_batches(rng: Rng, scenes: list[Scene], sperm_images: list[Bytes]) -> Iterator[Batch]:
    """Yield batches of polar views endlessly, around cells and around other objects.

    The `sperm_images` are (side, side) uint8 arrays with no oocyte in them.

    Yields
    ------
    views : (24, 64, 96) float array
        Rows are radii, and columns are angles.
    inside : (24, 64, 96) float array
        The fraction of each pixel that is cytoplasm.
    is_cell : (24,) float array
        1 or 0.
    """
    scenes = [scene for scene in scenes if scene.condition != BLASTOCYST or rng.random() < BLASTOCYST_FRACTION]
    while True:
        circles = [random_circle(rng, random_scene(rng, scenes), sperm_images) for _ in range(MEMBRANE_BATCH)]
        yield stack_examples(_membrane_example(rng, circle) for circle in circles)


def random_circle(rng: Rng, scene: Scene, sperm_images: list[Bytes]) -> Circle:
    """Draw a circle that the locator might propose: usually the scene's cell, and otherwise some other object."""
    subject = pick(rng, SUBJECT_CHANCES)
    if subject == "sperm":
        image = sperm_images[rng.integers(len(sperm_images))]
        centre = rng.uniform(0.2, 0.8, 2) * len(image)
        return Circle(image, centre, radius=len(image) * log_uniform(rng, 0.05, 0.4), membrane=None)
    membrane = scene.membrane
    if membrane is None:
        centre = (0.5 + rng.normal(0, 0.08, 2)) * len(scene.image)
        return Circle(scene.image, centre, radius=len(scene.image) * rng.uniform(0.12, 0.4), membrane=None)
    if subject == "part of a cell":
        anywhere_near = membrane.centre + rng.normal(0, 0.8, 2) * membrane.radius
        places = [*scene.body_centres, anywhere_near]
        centre = places[rng.integers(len(places))]
        return Circle(scene.image, centre, radius=membrane.radius * rng.uniform(0.15, 0.4), membrane=None)
    return _jittered_circle(rng, scene.image, membrane)


def _jittered_circle(rng: Rng, image: Bytes, membrane: Membrane) -> Circle:
    """Draw a circle near a cell's own, at times in a tight crop or at the image's border."""
    roughness = rng.choice([0.3, 1, 1.6])
    centre = membrane.centre + rng.normal(0, 0.06, 2) * membrane.radius * roughness
    radius = membrane.radius * log_normal(rng, spread=0.11 * roughness)
    if rng.random() < 0.25:
        kept_before = membrane.radius * rng.uniform(0.6, 1.6, 2)
        corner = np.maximum(membrane.centre - kept_before, 0).astype(int)
        top, left = corner
        return Circle(image[top:, left:], centre - corner, radius, Membrane(membrane.centre - corner, membrane.radii))
    return Circle(image, centre, radius, membrane)


def _membrane_example(rng: Rng, circle: Circle) -> tuple[Floats, Floats, float]:
    """Return part of the polar view around a circle, either way round, with its targets."""
    gain = rng.uniform(0.75, 1.35)
    view = network_view(polar_view(Pyramid(circle.image.astype(np.float32)), circle.centre, circle.radius)) * gain
    if circle.membrane is None:
        is_cell = 0.0
        edge = np.ones(POLAR_ANGLES)  # a placeholder, which the loss ignores
    else:
        is_cell = 1.0
        edge = radii_of(circle.membrane.outline, circle.centre, POLAR_ANGLES) / circle.radius
    row_height = POLAR_RADII[1] - POLAR_RADII[0]
    inside = np.clip((edge - POLAR_RADII[:, None]) / row_height + 0.5, 0, 1)

    first_column = rng.integers(POLAR_ANGLES)
    direction = rng.choice([-1, 1])
    columns = (first_column + np.arange(MEMBRANE_COLUMNS) * direction) % POLAR_ANGLES
    return view[:, columns], inside[:, columns], is_cell


def membrane_loss(outputs: Tensor, inside: Tensor, is_cell: Tensor) -> Tensor:
    """Return the membrane network's loss on where the cytoplasm ends, and on whether the view shows a cell.

    Parameters
    ----------
    outputs : (examples, 2, 32, 48) tensor
        The logits that a pixel is cytoplasm, and that the view is of a cell.
    inside : (examples, 64, 96) tensor
    is_cell : (examples,) tensor
    """
    inside_logits = functional.interpolate(outputs[:, :1], scale_factor=2.0, mode="bilinear")[:, 0]
    pixel_errors = cross_entropy(inside_logits, inside).mean(dim=(1, 2))
    # The radius is read as the sum of a column, so that sum is scored too.
    radius_errors = (inside_logits.sigmoid() - inside).sum(dim=1).abs().mean(dim=1)
    cell_logits = outputs[:, 1]
    cell_errors = cross_entropy(cell_logits, is_cell[:, None, None].expand_as(cell_logits))
    return weighted_mean(20 * pixel_errors + 0.5 * radius_errors, is_cell) + cell_errors.mean()


def ring_batches(rng: Rng, scenes: list[Scene]) -> Iterator[Batch]:
    """Yield batches of long pieces of the strip endlessly, and single patches in every third: the network reads both.

    Yields
    ------
    pieces : (examples, 48, columns) float array
    masks : (examples, 5, 48, columns) float array
        From 0 to 1: those of a scene, and `BODY_CENTRE`.
    """
    with_a_cell = [scene for scene in scenes if scene.has_whole_cell]
    while True:
        for width, scene_count in RING_BATCHES:
            examples = []
            for index in rng.integers(len(with_a_cell), size=scene_count):
                examples += _ring_examples(rng, with_a_cell[index], width)
            yield stack_examples(examples)


def _ring_examples(rng: Rng, scene: Scene, width: int) -> list[tuple[Floats, Floats]]:
    """Crop one piece at a polar body, if there is one, and one where the ring has other strong structure."""
    image = scene.image.astype(np.float32)
    if rng.random() < CROPPED_FRACTION:  # beyond an image's edge, the ring repeats its last pixels as streaks
        body_reach = np.max([scene.membrane.outline.max(axis=0), *scene.visible_centres], axis=0)
        bottom, right = (body_reach + scene.membrane.radius * rng.uniform(0.08, 0.6, 2)).astype(int)
        image = image[:bottom, :right]
    ring = Ring(Pyramid(image), _add_tracing_errors(rng, scene.membrane))
    masks = _straightened_masks(scene, ring)
    strip = standardise_strip(ring.strip)
    decoy_column = _random_decoy_column(rng, strip, masks[BODY])
    if scene.body_centres:
        body_column, _ = ring.position_of(scene.body_centres[rng.integers(len(scene.body_centres))])
    else:
        body_column = rng.integers(COLUMNS)

    examples = []
    for middle in (body_column, decoy_column):
        columns = _columns_near(rng, middle, width)
        # A single patch is standardised alone, and holds four standard deviations each way.
        piece = standardize(ring.strip[:, columns]).clip(-4, 4) if width == PATCH_COLUMNS else strip[:, columns]
        gain = rng.uniform(0.8, 1.25)
        examples.append((piece * gain, masks[:, :, columns]))
    return examples


def _add_tracing_errors(rng: Rng, membrane: Membrane) -> Membrane:
    """Add the small errors of tracing to a true membrane. They are fractions of its radius."""
    size_error = rng.normal(0, 0.012)
    shape_errors = random_harmonics(rng, COLUMNS, amplitude=rng.uniform(0, 0.012), orders=range(2, 12))
    radii = smooth_periodic(membrane.radii, float(rng.choice([1, 1, 2, 4, 7])))  # a trace cuts corners
    if rng.random() < BRIDGED_FRACTION:
        bridged = grey_closing(radii, size=COLUMNS // 5, mode="wrap")
        radii = radii + (bridged - radii) * rng.uniform(0.4, 1)
    return Membrane(membrane.centre, radii * (1 + (size_error + shape_errors)))


def _straightened_masks(scene: Scene, ring: Ring) -> Floats:
    """Return a scene's masks along a ring, as (masks, rows, columns) fractions."""
    masks = np.unpackbits(scene.packed_masks[..., None], axis=-1, count=MASK_COUNT, bitorder="little")
    y, x = ring.grid
    straightened = cv2.remap(masks * 255, x, y, cv2.INTER_LINEAR)
    centres = np.zeros_like(y)
    for centre_y, centre_x in scene.visible_centres:
        distances = np.hypot(y - centre_y, x - centre_x) / ring.membrane.radius
        centres = np.maximum(centres, gaussian_bump(distances, CENTRE_WIDTH))
    return np.concatenate([np.moveaxis(straightened, -1, 0) / np.float32(255), centres[None]])


def _random_decoy_column(rng: Rng, strip: Floats, body_mask: Floats) -> int:
    """Draw a column without a polar body, the likelier the more it differs from the next."""
    band = strip[BODY_ROWS]
    change = np.abs(np.roll(band, -1, axis=1) - band).sum(axis=0)
    free_of_body = 1 - body_mask.max(axis=0)
    weights = change**3 * free_of_body + 1e-6
    return rng.choice(COLUMNS, p=weights / weights.sum())


def _columns_near(rng: Rng, middle: int, width: int) -> Integers:
    """Draw `width` columns of the ring around about `middle`, either way round."""
    shift = round(rng.normal(0, width / 8))
    direction = rng.choice([-1, 1])
    return (middle + shift + (np.arange(width) - width // 2) * direction) % COLUMNS


def ring_loss(outputs: Tensor, masks: Tensor) -> Tensor:
    """Return the ring network's loss on polar bodies and on the zona's edges.

    Parameters
    ----------
    outputs : (examples, 4, 24, columns / 2) tensor
        The logits that a pixel is polar body, within the zona's inner edge, within its outer edge, and a body's centre.
    masks : (examples, 5, 48, columns) tensor
    """
    masks = functional.avg_pool2d(masks, kernel_size=2)
    body = masks[:, BODY]
    body_logits = outputs[:, 0]
    zona_logits = outputs[:, 1:3]
    counted = ~_near(masks[:, FAINT_BODY], pixels=1)
    body_loss = cross_entropy(body_logits, body).where(counted, 0).mean()
    centre_loss = weighted_mean(cross_entropy(outputs[:, 3], masks[:, BODY_CENTRE]), _near(body, pixels=1).float())
    zona_loss = cross_entropy(zona_logits, masks[:, [WITHIN_ZONA_INNER, WITHIN_ZONA_OUTER]]).mean()

    # The search uses peaks, so each piece's strongest false spot and its polar body's best spot have their own terms.
    spot_logits = functional.avg_pool2d(body_logits, kernel_size=3, stride=1, padding=1)
    false_peaks = _masked_max(spot_logits, among=counted & ~_near(body, pixels=2))
    true_peaks = _masked_max(spot_logits, among=body >= 0.9)
    has_body = body.sum(dim=(1, 2)) > 8  # pixels
    false_peak_loss = functional.softplus(false_peaks).mean()
    true_peak_loss = weighted_mean(functional.softplus(-true_peaks), has_body.float())
    return 20 * body_loss + 0.6 * false_peak_loss + 0.3 * true_peak_loss + 4 * zona_loss + 2 * centre_loss


def _near(masks: Tensor, pixels: int) -> Tensor:
    """Mark the pixels of (examples, rows, columns) masks that lie within `pixels` of any that is set."""
    return functional.max_pool2d(masks, kernel_size=2 * pixels + 1, stride=1, padding=pixels) > 0


def _masked_max(logits: Tensor, among: Tensor) -> Tensor:
    """Return each example's greatest logit among the chosen pixels."""
    return logits.where(among, logits - EXCLUSION_PENALTY).amax(dim=(1, 2))
