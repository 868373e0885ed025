"""The simulated patches that the bundled classifier learned from, made again from their seed."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import count

import numpy as np
from platformdirs import user_cache_path

from napari_gametes.core.errors import WriteError
from napari_gametes.core.progress import Progress, ignore
from napari_gametes.io.archive import read_archive, write_archive
from napari_gametes.learning.weights import BUNDLED
from napari_gametes.oocyte.classify.library import SIMULATOR, Patch
from napari_gametes.oocyte.segment.membrane import trace_membrane
from napari_gametes.oocyte.segment.polar_body import candidate_columns
from napari_gametes.oocyte.segment.ring import COLUMNS, Ring
from napari_gametes.oocyte.segment.ring_maps import RingMaps
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.oocyte.simulate.still import OocyteImage, varied_oocyte_image
from napari_gametes.vision.geometry import length_of
from napari_gametes.vision.pyramid import Pyramid

POSITIVES, NEGATIVES = 1200, 2000  # as in the paper
FIRST_SEED = 2_000_000  # images that the networks never saw, so that their scores are as unsure as in use


def base_library(progress: Progress = ignore) -> list[Patch]:
    """Takes about half a minute the first time, and is then kept in the user's cache."""
    networks = b"".join(path.read_bytes() for path in sorted(BUNDLED.glob("oocyte-*.onnx")))
    path = user_cache_path("napari-gametes") / f"base-{POSITIVES}-{hashlib.sha256(networks).hexdigest()[:12]}.npz"
    with suppress(OSError, ValueError):
        header, arrays = read_archive(path)
        rows = zip(arrays["pixels"], header["positive"], header["sources"], strict=True)
        return [Patch(*row, labelled_by=SIMULATOR) for row in rows]
    patches: list[Patch] = []
    room = {True: POSITIVES, False: NEGATIVES}
    for seed in count(FIRST_SEED):
        progress(len(patches), POSITIVES + NEGATIVES, "Simulating the base library")
        for patch in labelled_patches(varied_oocyte_image(seed), seed):
            if room[patch.positive]:
                room[patch.positive] -= 1
                patches.append(patch)
        if not any(room.values()):
            break
    header = {"positive": [patch.positive for patch in patches], "sources": [patch.source for patch in patches]}
    with suppress(WriteError):  # without a cache it is only slower
        write_archive(path, header, {"pixels": np.array([patch.pixels for patch in patches])})
    return patches


def labelled_patches(scene: OocyteImage, seed: int) -> Iterator[Patch]:
    """The polar bodies of a simulated cell, and as hard negatives the candidates that the search would offer."""
    for cell in scene.cells[:1]:
        rng, pyramid = np.random.default_rng(seed), Pyramid(scene.image.astype(np.float32))
        ring = Ring(pyramid, trace_membrane(pyramid, cell.centre, cell.radius))
        positive = [ring.position_of(body.centre)[0] + rng.normal(0, 1.5) for body in cell.polar_bodies]
        offered = np.append(
            candidate_columns(ring, RingMaps.of(ring.strip), OocyteSettings())[0], rng.uniform(0, COLUMNS)
        )
        places = ring.points(offered, np.array(0.12))
        clear = [all(length_of(place - body.centre) > 0.42 * cell.radius for body in cell.bodies) for place in places]
        columns = np.array([*positive, *offered[clear][:2]])
        for index, pixels in enumerate(ring.patches(columns)):
            yield Patch(pixels, index < len(positive), f"simulated {seed}", labelled_by=SIMULATOR)
