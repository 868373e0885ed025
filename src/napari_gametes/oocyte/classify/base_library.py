"""The simulated patches that the bundled classifiers were trained on, regenerated from their seeds.

Each method has its own library, cropped at the places that its own search proposes. The paper's needs no network.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from napari_gametes import __version__
from napari_gametes.core.errors import WriteError
from napari_gametes.core.progress import Progress, no_progress
from napari_gametes.io.archive import read_archive, write_archive
from napari_gametes.learning.weights import current_weights_name, manifest
from napari_gametes.oocyte import paper
from napari_gametes.oocyte.classify.library import SIMULATOR, Patch
from napari_gametes.oocyte.segment.locate import MEMBRANE_JOB, trace_membrane
from napari_gametes.oocyte.segment.polar_body import candidate_columns
from napari_gametes.oocyte.segment.ring import COLUMNS, Ring
from napari_gametes.oocyte.segment.ring_maps import RING_JOB, RingMaps, patch_logits
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.oocyte.simulate.dish import paint_needle
from napari_gametes.oocyte.simulate.paint import CellTruth
from napari_gametes.oocyte.simulate.still import (
    OocyteImage,
    oocyte_image,
    random_optics,
    shade_to_light,
    varied_oocyte_image,
)
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import angle_of, length_of, unit_vector
from napari_gametes.vision.pyramid import Pyramid
from napari_gametes.vision.randomness import Rng

POSITIVES = paper.LIBRARY_POSITIVES
NEGATIVES = paper.LIBRARY_NEGATIVES
FIRST_SEED = 2_000_000  # images that the networks never saw, so that their scores are as uncertain as on new cells
PAPER_FIRST_SEED = 3_000_000

# All set by hand.
_BODY_HEIGHT = 0.12  # radii outside the membrane, where a body at a candidate would have its centre
_ON_BODY = 0.15  # radii from a body's centre within which a candidate is positive
_AWAY_FROM_BODY = 0.42  # radii from every body's centre beyond which it is negative
_JITTER = 1.5  # columns; the standard deviation by which a positive patch is off centre
_NEGATIVES_PER_CELL = 2
_CONDITIONS = (*["whole"] * 4, *["lookalikes"] * 3, "touching bodies", "nested body", "another plane")  # in turn
_MIN_VISIBLE_LOGIT = 2.0  # of the ring network; chosen on real cells, where fainter places are mostly debris
_PAPER_JITTER = 2.5  # columns; the cosine rule centres a patch less well than the network does
_PAPER_NEGATIVES_PER_CELL = 4
_PAPER_LOOSE_COSINE = 0.97  # finds more bumps to learn from than 0.707, as a user's higher threshold will
_PAPER_RADII = (45, 75)  # pixels; small images are quick to draw, and a patch shows no finer detail
_PAPER_SIDES = (3.8, 6.0)  # of the image, in radii
_PAPER_BODY_PROBABILITY = 0.85
_PAPER_NEEDLE_PROBABILITY = 0.5
_NEEDLE_TIP = (1.0, 1.45)  # radii from the cell's centre: from the membrane to just beyond a polar body
_NEEDLE_HALF_WIDTH = (0.08, 0.19)  # radii


def base_library(progress: Progress = no_progress, *, as_published: bool = False) -> list[Patch]:
    """Return `POSITIVES` and `NEGATIVES` simulated patches: of porcine cells as published, or else of every species.

    They take up to a minute to simulate, and are then kept in the user's cache.
    """
    path = _cache_file(as_published)
    with suppress(OSError, ValueError):
        return _read_cache(path)
    if as_published:
        patches = _simulate_library(_patches_of_a_porcine_cell, PAPER_FIRST_SEED, progress)
    else:
        patches = _simulate_library(_patches_of_any_cell, FIRST_SEED, progress)
    with suppress(WriteError):  # without a cache it is only slower
        _write_cache(path, patches)
    return patches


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
    proposed = candidate_columns(ring, paper.trace_silhouette(ring), RingMaps.from_strip(ring.strip), OocyteSettings())
    negatives = _away_from_bodies(ring, cell, np.append(proposed, rng.uniform(0, COLUMNS)))
    return [
        *_crop_patches(ring, np.array(positives), seed, positive=True),
        *_crop_patches(ring, negatives[:_NEGATIVES_PER_CELL], seed, positive=False),
    ]


def _published_patches(scene: OocyteImage, seed: int) -> list[Patch]:
    """Crop patches at the paper's candidates on one simulated dark cell, and label them by the ground truth.

    The seed names the patches' source, and determines the random positions.
    """
    cell = scene.cells[0]
    rng = np.random.default_rng(seed)
    pyramid = Pyramid(scene.image.astype(np.float32))
    membranes = paper.trace_membranes_as_published(pyramid)
    if not membranes:
        return []
    ring = Ring(pyramid, membranes[0])
    silhouette = paper.trace_silhouette(ring)
    interval = OocyteSettings().neighbour_interval
    proposed = paper.drop_duplicate_columns(
        paper.find_bumps_at_sharp_turns(ring, silhouette, interval, paper.COSINE_THRESHOLD)
    )

    # A second patch of each body, a little to the side, halves the number of images to simulate.
    on_body = proposed[_distances_to_a_body(ring, cell, proposed) < _ON_BODY]
    positives = np.append(on_body, on_body + rng.normal(0, _PAPER_JITTER, len(on_body)))

    # The rule proposes few places without a body, so gentler bumps and random places make up the number.
    gentler = paper.find_bumps_at_sharp_turns(ring, silhouette, interval, _PAPER_LOOSE_COSINE)
    anywhere = rng.uniform(0, COLUMNS, _PAPER_NEGATIVES_PER_CELL)
    negatives = _away_from_bodies(
        ring, cell, paper.drop_duplicate_columns(np.append(gentler, anywhere), after=proposed)
    )
    return [
        *_crop_patches(ring, positives, seed, positive=True),
        *_crop_patches(ring, negatives[:_PAPER_NEGATIVES_PER_CELL], seed, positive=False),
    ]


def _patches_of_any_cell(seed: int) -> list[Patch]:
    """Simulate one image for the default library, and return its patches."""
    condition = _CONDITIONS[seed % len(_CONDITIONS)]
    patches = labelled_patches(varied_oocyte_image(seed, condition), seed)
    return [patch for patch in patches if not patch.positive or _is_clearly_visible(patch)]


def _is_clearly_visible(patch: Patch) -> bool:
    """Return whether a simulated body is clearly visible. A fainter one would teach the SVM to accept any bump."""
    return bool(patch_logits(patch.pixels[None], current_weights_name(RING_JOB))[0] > _MIN_VISIBLE_LOGIT)


def _patches_of_a_porcine_cell(seed: int) -> list[Patch]:
    """Simulate one image for the paper's library, and return its patches."""
    rng = np.random.default_rng(seed).spawn(1)[0]  # independent of the image's own random numbers
    radius = rng.uniform(*_PAPER_RADII)
    side = round(radius * rng.uniform(*_PAPER_SIDES))
    has_body = rng.random() < _PAPER_BODY_PROBABILITY
    scene = oocyte_image(seed, "porcine", polar_body=has_body, radius=radius, shape=(side, side))
    if rng.random() < _PAPER_NEEDLE_PROBABILITY:
        scene = _add_needle(scene, rng)
    return _published_patches(scene, seed)


def _add_needle(scene: OocyteImage, rng: Rng) -> OocyteImage:
    """Point an enucleation needle at the polar body, or anywhere if there is none. The paper's cells had one too."""
    cell = scene.cells[0]
    direction = float(angle_of(cell.bodies[0].centre - cell.centre)) if cell.bodies else rng.uniform(0, 2 * np.pi)
    tip = cell.centre + unit_vector(direction) * cell.radius * rng.uniform(*_NEEDLE_TIP)
    canvas = random_optics(rng, scene.image.shape, cell.radius, relief=False)
    paint_needle(canvas, rng, tip, direction, half_width=cell.radius * rng.uniform(*_NEEDLE_HALF_WIDTH))
    shaded = np.clip(scene.image * shade_to_light(canvas), 0, 255)
    return replace(scene, image=shaded.astype(np.uint8))


def _simulate_library(patches_of: Callable[[int], list[Patch]], first_seed: int, progress: Progress) -> list[Patch]:
    """Simulate one image after another, until there are enough patches of both classes."""
    patches: list[Patch] = []
    missing = {True: POSITIVES, False: NEGATIVES}
    seeds = count(first_seed)
    while len(patches) < POSITIVES + NEGATIVES:
        progress(len(patches), POSITIVES + NEGATIVES, "Simulating the base library")
        for patch in patches_of(next(seeds)):
            if missing[patch.positive] > 0:
                missing[patch.positive] -= 1
                patches.append(patch)
    return patches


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


def _cache_file(as_published: bool) -> Path:
    """Return the cache's path, whose name includes all that it depends on: release, size and networks."""
    if as_published:
        method = "paper"
    else:
        networks = "".join(manifest()["sha256"][current_weights_name(job)] for job in (MEMBRANE_JOB, RING_JOB))
        method = hashlib.sha256(networks.encode()).hexdigest()[:12]
    return user_cache_path("napari-gametes") / f"base-{__version__}-{POSITIVES}-{method}.npz"


def _read_cache(path: Path) -> list[Patch]:
    """Read a cached library."""
    header, arrays = read_archive(path)
    rows = zip(arrays["pixels"], header["positive"], header["sources"], strict=True)
    return [Patch(pixels, positive, source, labelled_by=SIMULATOR) for pixels, positive, source in rows]


def _write_cache(path: Path, patches: list[Patch]) -> None:
    """Cache a library."""
    header = {"positive": [patch.positive for patch in patches], "sources": [patch.source for patch in patches]}
    write_archive(path, header, {"pixels": np.array([patch.pixels for patch in patches])})
