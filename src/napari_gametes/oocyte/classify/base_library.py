"""The simulated patches that the bundled classifiers learned from, made again from their seeds.

Each method has its own library, cut at the places that its own search proposes. The paper's needs no network.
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
from napari_gametes.core.progress import Progress, ignore
from napari_gametes.io.archive import read_archive, write_archive
from napari_gametes.learning.weights import in_use, manifest
from napari_gametes.oocyte import paper
from napari_gametes.oocyte.classify.library import SIMULATOR, Patch
from napari_gametes.oocyte.segment.polar_body import candidate_columns
from napari_gametes.oocyte.segment.ring import COLUMNS, Ring
from napari_gametes.oocyte.segment.ring_maps import RING_JOB, RingMaps, patch_logits
from napari_gametes.oocyte.segment.trace import MEMBRANE_JOB, trace_membrane
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.oocyte.simulate.dish import paint_needle
from napari_gametes.oocyte.simulate.paint import CellTruth
from napari_gametes.oocyte.simulate.still import (
    OocyteImage,
    light_from,
    oocyte_image,
    random_optics,
    varied_oocyte_image,
)
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import angle_of, length_of, unit
from napari_gametes.vision.pyramid import Pyramid
from napari_gametes.vision.randomness import Rng

POSITIVES = paper.LIBRARY_POSITIVES
NEGATIVES = paper.LIBRARY_NEGATIVES
FIRST_SEED = 2_000_000  # images that the networks never saw, so that their scores are as unsure as in use
PAPER_FIRST_SEED = 3_000_000

# All set by hand.
_BODY_HEIGHT = 0.12  # radii outside the membrane, where a body at a candidate would have its centre
_ON_BODY = 0.15  # radii from a body's centre within which a candidate is positive
_CLEAR_OF_BODY = 0.42  # radii from every body's centre beyond which it is negative
_JITTER = 1.5  # columns; the standard deviation by which a positive patch is off centre
_NEGATIVES_A_CELL = 2
_CONDITIONS = (*["whole"] * 4, *["lookalikes"] * 3, "touching bodies", "nested body", "another plane")  # in turn
_PLAIN_LOGIT = 2.0  # of the ring network; chosen on real cells, where fainter places are mostly debris
_PAPER_JITTER = 2.5  # columns; the cosine rule centres a patch less well than the network does
_PAPER_NEGATIVES_A_CELL = 4
_PAPER_LOOSE_COSINE = 0.97  # finds more bumps to learn from than 0.707, as a user's higher threshold will
_PAPER_RADII = (45, 75)  # pixels; small pictures are quick to draw, and a patch shows no finer detail
_PAPER_SIDES = (3.8, 6.0)  # of the picture, in radii
_PAPER_SHARE_WITH_BODY = 0.85
_PAPER_SHARE_WITH_NEEDLE = 0.5
_NEEDLE_TIP = (1.0, 1.45)  # radii from the cell's centre: from the membrane to just beyond a polar body
_NEEDLE_HALF_WIDTH = (0.08, 0.19)  # radii


def base_library(progress: Progress = ignore, *, as_published: bool = False) -> list[Patch]:
    """Give a method's simulated patches. They take up to a minute to make, and are then kept in the user's cache.

    Parameters
    ----------
    progress : Progress
    as_published : bool
        Whether it is the paper's library, of porcine cells, or the default one, of every species.

    Returns
    -------
    list of Patch
        `POSITIVES` and `NEGATIVES` of them.
    """
    path = _cache_file(as_published)
    with suppress(OSError, ValueError):
        return _read(path)
    if as_published:
        patches = _simulated(_patches_of_a_porcine_cell, PAPER_FIRST_SEED, progress)
    else:
        patches = _simulated(_patches_of_any_cell, FIRST_SEED, progress)
    with suppress(WriteError):  # without a cache it is only slower
        _write(path, patches)
    return patches


def labelled_patches(scene: OocyteImage, seed: int) -> list[Patch]:
    """Cut a simulated cell's polar bodies, and as hard negatives the candidates that the default search offers.

    Parameters
    ----------
    scene : OocyteImage
        Only its first cell is used.
    seed : int
        Names the patches' source, and places the random ones.

    Returns
    -------
    list of Patch
    """
    if not scene.cells:
        return []
    cell = scene.cells[0]
    rng = np.random.default_rng(seed)
    pyramid = Pyramid(scene.image.astype(np.float32))
    ring = Ring(pyramid, trace_membrane(pyramid, cell.centre, cell.radius))

    positives = [ring.position_of(body.centre)[0] + rng.normal(0, _JITTER) for body in cell.polar_bodies]
    offered = candidate_columns(ring, paper.silhouette_of(ring), RingMaps.from_strip(ring.strip), OocyteSettings())
    negatives = _clear_of_bodies(ring, cell, np.append(offered, rng.uniform(0, COLUMNS)))
    return [
        *_cut(ring, np.array(positives), seed, positive=True),
        *_cut(ring, negatives[:_NEGATIVES_A_CELL], seed, positive=False),
    ]


def published_patches(scene: OocyteImage, seed: int) -> list[Patch]:
    """Cut patches at the candidates that the paper's own steps find on a simulated cell, and label them by the truth.

    Parameters
    ----------
    scene : OocyteImage
        Of one dark cell.
    seed : int
        Names the patches' source, and places the random ones.

    Returns
    -------
    list of Patch
    """
    cell = scene.cells[0]
    rng = np.random.default_rng(seed)
    pyramid = Pyramid(scene.image.astype(np.float32))
    membranes = paper.published_membranes(pyramid)
    if not membranes:
        return []
    ring = Ring(pyramid, membranes[0])
    silhouette = paper.silhouette_of(ring)
    interval = OocyteSettings().neighbour_interval
    offered = paper.without_repeats(paper.bumps_at_sharp_turns(ring, silhouette, interval, paper.COSINE_THRESHOLD))

    # A second patch of each body, a little to the side, halves the pictures that must be drawn.
    on_body = offered[_distances_to_a_body(ring, cell, offered) < _ON_BODY]
    positives = np.append(on_body, on_body + rng.normal(0, _PAPER_JITTER, len(on_body)))

    # The rule offers few places without a body, so gentler bumps and random places make up the number.
    gentler = paper.bumps_at_sharp_turns(ring, silhouette, interval, _PAPER_LOOSE_COSINE)
    anywhere = rng.uniform(0, COLUMNS, _PAPER_NEGATIVES_A_CELL)
    negatives = _clear_of_bodies(ring, cell, paper.without_repeats(np.append(gentler, anywhere), after=offered))
    return [
        *_cut(ring, positives, seed, positive=True),
        *_cut(ring, negatives[:_PAPER_NEGATIVES_A_CELL], seed, positive=False),
    ]


def _patches_of_any_cell(seed: int) -> list[Patch]:
    """Simulate one picture for the default library."""
    condition = _CONDITIONS[seed % len(_CONDITIONS)]
    patches = labelled_patches(varied_oocyte_image(seed, condition), seed)
    return [patch for patch in patches if not patch.positive or _shows_plainly(patch)]


def _shows_plainly(patch: Patch) -> bool:
    """Tell whether a simulated body can be made out. A fainter one would teach the SVM to accept any faint bump."""
    return bool(patch_logits(patch.pixels[None], in_use(RING_JOB))[0] > _PLAIN_LOGIT)


def _patches_of_a_porcine_cell(seed: int) -> list[Patch]:
    """Simulate one picture for the paper's library."""
    rng = np.random.default_rng(seed).spawn(1)[0]  # apart from the picture's own draws
    radius = rng.uniform(*_PAPER_RADII)
    side = round(radius * rng.uniform(*_PAPER_SIDES))
    has_body = rng.random() < _PAPER_SHARE_WITH_BODY
    scene = oocyte_image(seed, "porcine", polar_body=has_body, radius=radius, shape=(side, side))
    if rng.random() < _PAPER_SHARE_WITH_NEEDLE:
        scene = _with_needle(scene, rng)
    return published_patches(scene, seed)


def _with_needle(scene: OocyteImage, rng: Rng) -> OocyteImage:
    """Point an enucleation needle at the polar body, or anywhere if there is none. The paper's cells had one too."""
    cell = scene.cells[0]
    direction = float(angle_of(cell.bodies[0].centre - cell.centre)) if cell.bodies else rng.uniform(0, 2 * np.pi)
    tip = cell.centre + unit(direction) * cell.radius * rng.uniform(*_NEEDLE_TIP)
    canvas = random_optics(rng, scene.image.shape, cell.radius, relief=False)
    paint_needle(canvas, rng, tip, direction, half_width=cell.radius * rng.uniform(*_NEEDLE_HALF_WIDTH))
    shaded = np.clip(scene.image * light_from(canvas), 0, 255)
    return replace(scene, image=shaded.astype(np.uint8))


def _simulated(patches_of: Callable[[int], list[Patch]], first_seed: int, progress: Progress) -> list[Patch]:
    """Simulate one picture after another, until there are enough patches of both classes."""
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
    """Measure, in radii, from each column to the nearest polar body, whether or not that shows."""
    places = ring.points(columns, np.array(_BODY_HEIGHT))
    centres = np.reshape([body.centre for body in cell.bodies], (-1, 2))
    return length_of(places[:, None] - centres).min(axis=1, initial=np.inf) / cell.radius


def _clear_of_bodies(ring: Ring, cell: CellTruth, columns: Floats) -> Floats:
    """Keep the columns that have no polar body near."""
    return columns[_distances_to_a_body(ring, cell, columns) > _CLEAR_OF_BODY]


def _cut(ring: Ring, columns: Floats, seed: int, *, positive: bool) -> list[Patch]:
    """Cut patches of one class."""
    return [Patch(pixels, positive, f"simulated {seed}", labelled_by=SIMULATOR) for pixels in ring.patches(columns)]


def _cache_file(as_published: bool) -> Path:
    """Name the cached library after all that it depends on: the release, its size, and the networks that cut it."""
    if as_published:
        method = "paper"
    else:
        networks = "".join(manifest()["sha256"][in_use(job)] for job in (MEMBRANE_JOB, RING_JOB))
        method = hashlib.sha256(networks.encode()).hexdigest()[:12]
    return user_cache_path("napari-gametes") / f"base-{__version__}-{POSITIVES}-{method}.npz"


def _read(path: Path) -> list[Patch]:
    """Read a cached library."""
    header, arrays = read_archive(path)
    rows = zip(arrays["pixels"], header["positive"], header["sources"], strict=True)
    return [Patch(pixels, positive, source, labelled_by=SIMULATOR) for pixels, positive, source in rows]


def _write(path: Path, patches: list[Patch]) -> None:
    """Cache a library."""
    header = {"positive": [patch.positive for patch in patches], "sources": [patch.source for patch in patches]}
    write_archive(path, header, {"pixels": np.array([patch.pixels for patch in patches])})
