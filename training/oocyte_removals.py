"""Examples for the network that tells what became of a polar body: one cell before, and after several things happened.

Angles are in radians, and lengths in cytoplasm radii. The ranges and the shares were set by hand.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np
from networks import Batch, stacked

from napari_gametes.oocyte.segment.membrane import Membrane
from napari_gametes.oocyte.segment.ring import COLUMNS, Ring
from napari_gametes.oocyte.simulate.cell import Pose, make_cell
from napari_gametes.oocyte.simulate.conditions import shrunken
from napari_gametes.oocyte.simulate.rig import NEEDLE_AT_REST, Rig, Shot
from napari_gametes.oocyte.simulate.still import uses_relief
from napari_gametes.oocyte.track.fate import (
    COVERED,
    FATES,
    OUT_OF_FOCUS,
    REMOVED,
    TURNED_AWAY,
    UNCLEAR,
    Change,
    Glimpse,
)
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.camera import Camera
from napari_gametes.vision.geometry import smoothed, wrap
from napari_gametes.vision.pyramid import Pyramid
from napari_gametes.vision.randomness import Rng, log_uniform, noise, pick, sometimes, wobble

BATCH = 48
FRAMES_BEFORE = 2
FRAMES_AFTER = 2
AFTERS_A_CELL = 4
SPECIES_SHARES = {"porcine": 0.3, "mouse": 0.25, "human": 0.45}
FATE_SHARES = {REMOVED: 0.34, TURNED_AWAY: 0.2, OUT_OF_FOCUS: 0.24, COVERED: 0.1, UNCLEAR: 0.12}
SHARE_WITHOUT_BODY = 0.12  # of the cells, in which a classifier took something else for one
NO_NEEDLE = 9.0  # a distance out of view


@dataclass(frozen=True)
class Example:
    """A `change`, in 16-bit numbers to save memory, and the place of its `fate` in `FATES`."""

    change: Change
    fate: int


def simulate_changes(seed: int) -> list[Example]:
    """Simulate one cell with its polar body near 3 o'clock, and some things that may happen to it."""
    rng = np.random.default_rng([seed, 5])
    rig = _any_rig(rng, seed)
    camera = replace(Camera.random(rng), exposure=rng.uniform(0.35, 0.8))
    first = _shot_before(rng, rig)
    has_body = first.pose.drawn_out < 1
    (unchanged, *glimpses), column = _glimpses(rng, rig, first, camera, 1 + FRAMES_BEFORE)
    before = [(glimpse, column) for glimpse in glimpses]
    examples = []
    for _ in range(AFTERS_A_CELL):
        fate = pick(rng, FATE_SHARES)
        if fate == TURNED_AWAY and first.needle_distance < NEEDLE_AT_REST:  # a cell is seldom turned under the needle
            fate = pick(rng, FATE_SHARES)
        later = _shot_after(rng, rig, first, fate)
        after, _ = _glimpses(rng, rig, later, camera, FRAMES_AFTER)
        last = unchanged
        if leaving := _shot_on_the_way(rng, first, later):
            (last,), _ = _glimpses(rng, rig, leaving, camera, 1)
        elif rng.random() < 0.5:
            last = replace(unchanged, strip=unchanged.strip + rng.uniform(0, 0.7) * (after[0].strip - unchanged.strip))
        change = Change.between(before, (last, column + round(rng.normal(0, 1.5))), after)
        truth = UNCLEAR if fate == REMOVED and not has_body else fate
        examples.append(Example(replace(change, places=change.places.astype(np.float16)), FATES.index(truth)))
    return examples


def batches(rng: Rng, simulated: list[list[Example]]) -> Iterator[Batch]:
    """Give the network's inputs without end, and each one's place in `FATES`."""
    examples = [example for of_cell in simulated for example in of_cell]
    while True:
        chosen = [examples[index] for index in rng.integers(len(examples), size=BATCH)]
        yield stacked((_varied(rng, example.change).as_channels(), example.fate) for example in chosen)


def _any_rig(rng: Rng, seed: int) -> Rig:
    species = pick(rng, SPECIES_SHARES)
    cell = make_cell(rng, species, body_count=pick(rng, {1: 0.9, 2: 0.1}), clutter=rng.uniform(0, 0.85))
    if rng.random() < 0.08:
        cell = shrunken(rng, cell)
    radius_px = log_uniform(rng, 36, 60)
    return Rig(
        seed,
        cell,
        radius_px,
        shape=(int(3.7 * radius_px), int(3.8 * radius_px)),
        relief=uses_relief(rng, species),
        needle_half_width=rng.uniform(0.08, 0.19),
        cover_angle=rng.uniform(-1.7, 1.7),
    )


def _shot_before(rng: Rng, rig: Rig) -> Shot:
    """Draw the frame in which the body was last plain: it may already be tilting away, or going into the needle."""
    body = rig.cell.bodies[0]
    has_body = rng.random() > SHARE_WITHOUT_BODY
    pose = Pose(
        centre=np.array(rig.shape) * (0.5, 0.46),
        radius=rig.radius_px,
        turn=float(wrap(-body.angle)) + rng.normal(0, 0.08),
        tilt=sometimes(rng, chance=0.25, low=0, high=0.5),
    )
    shot = _with_needle(
        rng, rig, Shot(pose, defocus=sometimes(rng, chance=0.15, low=0, high=0.025)), rng.random() < 0.55
    )
    has_begun = shot.needle_distance < NEEDLE_AT_REST and rng.random() < 0.2
    drawn_out = rng.uniform(0, 0.3) * has_begun if has_body else 1.0
    return replace(shot, pose=replace(shot.pose, drawn_out=drawn_out))


def _with_needle(rng: Rng, rig: Rig, shot: Shot, is_at_work: bool) -> Shot:
    if not is_at_work:
        return replace(shot, needle_distance=NO_NEEDLE, pose=replace(shot.pose, dent=0.0))
    body = rig.cell.bodies[0]
    dent = sometimes(rng, chance=0.8, low=0, high=0.12)
    distance = body.distance + body.half_height - dent + rng.uniform(-0.08, 0.08)
    distance += sometimes(rng, chance=0.3, low=-0.25, high=0.5)
    return replace(shot, needle_distance=distance, pose=replace(shot.pose, dent=dent))


def _shot_after(rng: Rng, rig: Rig, first: Shot, fate: str) -> Shot:
    """Draw a later frame. The needle and the cytoplasm may have moved whatever the fate, so neither tells it."""
    shot = first
    if rng.random() < 0.4:
        shot = _with_needle(rng, rig, shot, is_at_work=rng.random() < 0.65)
    pose = replace(
        shot.pose,
        centre=shot.pose.centre + rng.normal(0, 0.02, 2) * rig.radius_px,
        turn=shot.pose.turn + rng.normal(0, 0.015),
        flow=sometimes(rng, chance=0.55, low=0.03, high=0.4),
    )
    shot = replace(shot, defocus=max(shot.defocus + sometimes(rng, chance=0.2, low=-0.01, high=0.015), 0))
    if fate == REMOVED:
        is_in_view = pose.drawn_out < 1 and rng.random() < 0.4
        return replace(shot, pose=replace(pose, drawn_out=1.0), swallowed=rng.uniform(0.05, 0.6) * is_in_view)
    if fate == TURNED_AWAY and rng.random() < 0.8:
        return replace(shot, pose=replace(pose, tilt=pose.tilt + log_uniform(rng, 0.15, 1.2) + 0.2 * (pose.tilt < 0.2)))
    if fate == TURNED_AWAY:
        return replace(shot, pose=replace(pose, turn=pose.turn + rng.choice([-1, 1]) * log_uniform(rng, 0.4, 3)))
    if fate == OUT_OF_FOCUS and rng.random() < 0.65:
        return replace(shot, pose=replace(pose, body_defocus=log_uniform(rng, 0.025, 0.13)))
    if fate == OUT_OF_FOCUS:
        return replace(shot, pose=pose, defocus=shot.defocus + rng.uniform(0.025, 0.1))
    if fate == COVERED:
        return replace(
            shot, pose=replace(pose, drawn_out=rng.choice([pose.drawn_out, 1.0])), cover=rng.uniform(0.85, 1)
        )
    return replace(shot, pose=replace(pose, turn=pose.turn + rng.normal(0, 0.06)))


def _shot_on_the_way(rng: Rng, first: Shot, later: Shot) -> Shot | None:
    """Draw the last frame that shows a body which tilts away or is drawn out; None if it goes otherwise, or at once."""
    if later.pose.tilt > first.pose.tilt and rng.random() < 0.9:
        tilt = min(later.pose.tilt, max(first.pose.tilt, rng.uniform(0.2, 0.6)))
        return replace(first, pose=replace(first.pose, tilt=tilt))
    if later.pose.drawn_out > first.pose.drawn_out and rng.random() < 0.6:
        pose = replace(later.pose, drawn_out=rng.uniform(first.pose.drawn_out, 0.8), flow=later.pose.flow / 2)
        return replace(later, pose=pose, swallowed=later.swallowed / 2, cover=0.0)
    return None


def _glimpses(rng: Rng, rig: Rig, shot: Shot, camera: Camera, count: int) -> tuple[list[Glimpse], int]:
    """Take some frames of one shot, trace each about as well as the network does, and give the body's column."""
    light, truth = rig.light(shot)
    true = Membrane.through(truth.membrane)
    radii = smoothed(true.radii, 2.0) * (1 + wobble(rng, COLUMNS, rng.uniform(0, 0.006), orders=range(1, 10)))
    glimpses = []
    for _ in range(count):
        image = camera.capture(light * np.exp(rng.normal(0, 0.02)), rng)
        membrane = Membrane(true.centre + rng.normal(0, 0.002, 2) * true.radius, radii * rng.normal(1, 0.002))
        ring = Ring(Pyramid(image.astype(np.float32)), membrane)
        glimpses.append(Glimpse.from_ring(ring))
    return glimpses, ring.position_of(truth.bodies[0].centre)[0]


def _varied(rng: Rng, change: Change) -> Change:
    """Mirror and shift a change, and let the needle drag the zona and the membrane about."""
    before, last, after = change.places.astype(np.float32)[..., :: rng.choice([-1, 1])]
    if rng.random() < 0.5:
        after = _warped(rng, after, log_uniform(rng, 0.3, 2))
    places = np.roll([before, last, after], rng.integers(-4, 5), axis=-1) * rng.uniform(0.8, 1.25)
    return Change(places * rng.choice([1, 1, 1, -1]), change.clues + rng.normal(0, 0.03, change.clues.shape))


def _warped(rng: Rng, place: Floats, pixels: float) -> Floats:
    rows, columns = np.indices(place.shape, dtype=np.float32)
    y = rows + pixels * noise(rng, place.shape, grain=24)
    x = columns + 2 * pixels * noise(rng, place.shape, grain=24)
    return cv2.remap(np.ascontiguousarray(place), x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
