"""Simulate the base libraries of polar body patches, for training/build_classifiers.py.

The default method's library is cropped at the places that its search proposes. The paper's is cropped around the
paper's contour, and 600 of its negatives are those that earlier classifiers got most wrong.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import count

import numpy as np

from napari_gametes.learning.weights import current_weights_name
from napari_gametes.oocyte import paper
from napari_gametes.oocyte.classify.fitting import Samples
from napari_gametes.oocyte.classify.library import SIMULATOR, Patch
from napari_gametes.oocyte.pipettes import INJECTION, Pipette
from napari_gametes.oocyte.segment.contour import active_contours
from napari_gametes.oocyte.segment.locate import trace_membrane
from napari_gametes.oocyte.segment.polar_body import propose_candidates
from napari_gametes.oocyte.segment.ring import COLUMNS, Ring
from napari_gametes.oocyte.segment.ring_maps import RING_JOB, RingMaps, patch_logits
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.oocyte.simulate.glass import paint_needle
from napari_gametes.oocyte.simulate.paint import CellTruth
from napari_gametes.oocyte.simulate.still import (
    OocyteImage,
    oocyte_image,
    random_optics,
    shade_to_light,
    varied_oocyte_image,
)
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import angle_of, length_of, radii_of, unit_vector
from napari_gametes.vision.pyramid import Pyramid
from napari_gametes.vision.randomness import Rng

FIRST_SEED = 2_000_000  # images that the networks never saw, so that their scores are as uncertain as on new cells
PAPER_FIRST_SEED = 3_000_000

# All set by hand.
_BODY_HEIGHT = 0.12  # radii outside the membrane, where a body at a candidate would have its centre
_AWAY_FROM_BODY = 0.42  # radii from every body's centre beyond which it is negative
_JITTER = 1.5  # columns; the standard deviation by which a positive patch is off centre
_NEGATIVES_PER_CELL = 2
_CONDITIONS = (
    *["whole"] * 4,
    *["lookalikes"] * 3,
    "touching bodies",
    "nested body",
    "another plane",
    "straddling body",
    "stuck cells",
)
_MIN_VISIBLE_LOGIT = 2.0  # of the ring network; chosen on real cells, where fainter places are mostly debris
_PORCINE_EVERY = 5  # images of the paper's library; the others are of any species and optics
_PLACES_PER_CELL = 16  # from which its negatives are chosen
_TIGHT_FRAME_PROBABILITY = 0.3
_FRAME_MARGIN = (0.08, 0.5)  # radii from the membrane to the image's edge
_MINING_ROUNDS = 4
_HARD_NEGATIVES = 150  # in each round
_MAX_CONTOUR_ERROR = 0.08  # radii, on average; a cell that is traced worse gives no patches
_PAPER_RADII = (45, 75)  # pixels; small images are quick to draw, and a patch shows no finer detail
_PAPER_SIDES = (3.8, 6.0)  # of the image, in radii
_PAPER_BODY_PROBABILITY = 0.85
_PAPER_NEEDLE_PROBABILITY = 0.5
_NEEDLE_TIP = (1.0, 1.45)  # radii from the cell's centre: from the membrane to just beyond a polar body
_NEEDLE_HALF_WIDTH = (0.08, 0.19)  # radii


def default_library() -> list[Patch]:
    """Simulate the default method's library."""
    positives, negatives = _simulate(_patches_of_any_cell, FIRST_SEED)
    return positives + negatives[: paper.LIBRARY_NEGATIVES]


def published_library() -> list[Patch]:
    """Simulate the paper's library, with hard negatives from all round the cells."""
    positives, negatives = _simulate(_published_patches, PAPER_FIRST_SEED)
    negatives = [negatives[row] for row in np.random.default_rng(0).permutation(len(negatives))]
    settings = OocyteSettings(as_published=True).effective()
    bodies, others = (Samples.from_patches(patches, 0, settings) for patches in (positives, negatives))
    # In each round, the unused negatives that score highest replace as many ordinary ones.
    rows = np.arange(paper.LIBRARY_NEGATIVES)
    for _ in range(_MINING_ROUNDS):
        decisions = others.decisions(Samples.joined([bodies, others[rows]]).fit(settings), settings)
        decisions[: paper.LIBRARY_NEGATIVES] = decisions[rows] = -np.inf
        rows = np.append(rows[_HARD_NEGATIVES:], np.argsort(-decisions)[:_HARD_NEGATIVES])
    return positives + [negatives[row] for row in rows]


def labelled_patches(scene: OocyteImage, seed: int) -> list[Patch]:
    """Crop the polar bodies of a scene's first cell, and the default search's other candidates as hard negatives.

    The seed names the patches' source, and determines the random positions.
    """
    if not scene.cells:
        return []
    cell = scene.cells[0]
    rng = np.random.default_rng(seed)
    pyramid = Pyramid(scene.image.astype(np.float32))
    ring = Ring(pyramid, trace_membrane(pyramid, cell.centre, cell.radius))

    positives = [ring.position_of(body.centre)[0] + rng.normal(0, _JITTER) for body in cell.polar_bodies]
    maps = RingMaps.from_strip(ring.strip)
    proposed, _ = propose_candidates(ring, paper.trace_silhouette(ring), maps, OocyteSettings())
    negatives = _away_from_bodies(ring, cell, np.append(proposed, rng.uniform(0, COLUMNS)))
    return [
        *_crop_patches(ring, np.array(positives), seed, positive=True),
        *_crop_patches(ring, negatives[:_NEGATIVES_PER_CELL], seed, positive=False),
    ]


def _published_patches(seed: int) -> list[Patch]:
    """Simulate one image for the paper's library, and crop its polar bodies and places all round its contour."""
    rng = np.random.default_rng(seed).spawn(1)[0]  # independent of the image's own random numbers
    is_porcine = seed % _PORCINE_EVERY == 0
    scene = _porcine_scene(seed, rng) if is_porcine else varied_oocyte_image(seed, rng.choice(_CONDITIONS))
    if not scene.cells:
        return []
    cell = scene.cells[0]
    image = scene.image
    if rng.random() < _TIGHT_FRAME_PROBABILITY:  # beyond an image's edge, a patch repeats its last pixels as streaks
        bottom, right = np.rint(cell.membrane.max(axis=0) + cell.radius * rng.uniform(*_FRAME_MARGIN, 2)).astype(int)
        image = image[:bottom, :right]
    pyramid = Pyramid(image.astype(np.float32))
    contours = active_contours(pyramid, cell.centre[None], np.array([cell.radius]))
    if not contours:
        return []
    membrane = contours[-1].membrane
    errors = membrane.radii - radii_of(cell.membrane, membrane.centre, len(membrane.radii))
    if np.abs(errors).mean() > _MAX_CONTOUR_ERROR * cell.radius:
        return []
    ring = Ring(pyramid, membrane)
    in_view = [body for body in cell.polar_bodies if (body.outline < image.shape).all()]
    columns = np.array([ring.position_of(body.centre)[0] + rng.normal(0, _JITTER) for body in in_view])
    negatives = _away_from_bodies(ring, cell, rng.uniform(0, COLUMNS, _PLACES_PER_CELL))
    positives = _crop_patches(ring, columns, seed, positive=True)
    return [*filter(_is_clearly_visible, positives), *_crop_patches(ring, negatives, seed, positive=False)]


def _patches_of_any_cell(seed: int) -> list[Patch]:
    """Simulate one image for the default library, and return its patches."""
    condition = _CONDITIONS[seed % len(_CONDITIONS)]
    patches = labelled_patches(varied_oocyte_image(seed, condition), seed)
    return [patch for patch in patches if not patch.positive or _is_clearly_visible(patch)]


def _is_clearly_visible(patch: Patch) -> bool:
    """Return whether a simulated body is clearly visible. A fainter one would teach the SVM to accept any bump."""
    return bool(patch_logits(patch.pixels[None], current_weights_name(RING_JOB))[0] > _MIN_VISIBLE_LOGIT)


def _porcine_scene(seed: int, rng: Rng) -> OocyteImage:
    """Simulate a cell like the paper's own."""
    radius = rng.uniform(*_PAPER_RADII)
    side = round(radius * rng.uniform(*_PAPER_SIDES))
    has_body = rng.random() < _PAPER_BODY_PROBABILITY
    scene = oocyte_image(seed, "porcine", polar_body=has_body, radius=radius, shape=(side, side))
    if rng.random() < _PAPER_NEEDLE_PROBABILITY:
        scene = _add_needle(scene, rng)
    return scene


def _add_needle(scene: OocyteImage, rng: Rng) -> OocyteImage:
    """Point an enucleation needle at the polar body, or anywhere if there is none. The paper's cells had one too."""
    cell = scene.cells[0]
    direction = float(angle_of(cell.bodies[0].centre - cell.centre)) if cell.bodies else rng.uniform(0, 2 * np.pi)
    tip = cell.centre + unit_vector(direction) * cell.radius * rng.uniform(*_NEEDLE_TIP)
    canvas = random_optics(rng, scene.image.shape, cell.radius, relief=False)
    paint_needle(
        canvas, rng, Pipette(INJECTION, tip, direction), half_width=cell.radius * rng.uniform(*_NEEDLE_HALF_WIDTH)
    )
    shaded = np.clip(scene.image * shade_to_light(canvas), 0, 255)
    return replace(scene, image=shaded.astype(np.uint8))


def _simulate(patches_of: Callable[[int], list[Patch]], first_seed: int) -> tuple[list[Patch], list[Patch]]:
    """Simulate images until there are enough patches of both classes. Return the positives, and all negatives."""
    positives: list[Patch] = []
    negatives: list[Patch] = []
    seeds = count(first_seed)
    while len(positives) < paper.LIBRARY_POSITIVES or len(negatives) < paper.LIBRARY_NEGATIVES:
        for patch in patches_of(next(seeds)):
            (positives if patch.positive else negatives).append(patch)
    return positives[: paper.LIBRARY_POSITIVES], negatives


def _distances_to_a_body(ring: Ring, cell: CellTruth, columns: Floats) -> Floats:
    """Return the distance in radii from each column to the nearest polar body, whether or not it is visible."""
    places = ring.points(columns, np.array(_BODY_HEIGHT))
    centres = np.reshape([body.centre for body in cell.bodies], (-1, 2))
    return length_of(places[:, None] - centres).min(axis=1, initial=np.inf) / cell.radius


def _away_from_bodies(ring: Ring, cell: CellTruth, columns: Floats) -> Floats:
    """Return the columns that have no polar body nearby."""
    return columns[_distances_to_a_body(ring, cell, columns) > _AWAY_FROM_BODY]


def _crop_patches(ring: Ring, columns: Floats, seed: int, *, positive: bool) -> list[Patch]:
    """Crop patches of one class at the given columns."""
    return [Patch(pixels, positive, f"simulated {seed}", labelled_by=SIMULATOR) for pixels in ring.patches(columns)]
