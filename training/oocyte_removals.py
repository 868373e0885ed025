"""Training examples for the removal network: one cell with its polar body, and the same cell after several outcomes.

Angles are in radians, and lengths in cytoplasm radii. The ranges and proportions were set by hand.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np
from networks import Batch, stack_examples

from napari_gametes.oocyte.segment.membrane import Membrane
from napari_gametes.oocyte.segment.ring import COLUMNS, MEMBRANE_ROW, Ring
from napari_gametes.oocyte.simulate.cell import Pose, make_cell
from napari_gametes.oocyte.simulate.conditions import shrunken
from napari_gametes.oocyte.simulate.enucleation import NEEDLE_AT_REST, RigState, Setup
from napari_gametes.oocyte.simulate.still import uses_relief
from napari_gametes.oocyte.tracking.removal import (
    COVERED,
    OUT_OF_FOCUS,
    REMOVAL_OUTCOMES,
    REMOVED,
    TURNED_AWAY,
    UNCLEAR,
    Change,
    Snapshot,
)
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.camera import Camera
from napari_gametes.vision.canvas import soft_coverage
from napari_gametes.vision.geometry import smooth_periodic, wrap_angle
from napari_gametes.vision.pixels import blur
from napari_gametes.vision.pyramid import Pyramid
from napari_gametes.vision.randomness import Rng, log_uniform, noise, pick, random_harmonics, uniform_or_zero

BATCH = 48
FRAMES_BEFORE = 2
FRAMES_AFTER = 2
OUTCOMES_PER_CELL = 4
SPECIES_CHANCES = {"porcine": 0.3, "mouse": 0.25, "human": 0.45}
OUTCOME_CHANCES = {REMOVED: 0.34, TURNED_AWAY: 0.2, OUT_OF_FOCUS: 0.24, COVERED: 0.1, UNCLEAR: 0.12}
FRACTION_WITHOUT_BODY = 0.12  # of the cells have only a false detection
NO_NEEDLE = 9.0  # a distance out of view


@dataclass(frozen=True)
class Example:
    """A `change`, in 16-bit numbers to save memory, and the index of its `outcome` in `REMOVAL_OUTCOMES`."""

    change: Change
    outcome: int


def simulate_changes(seed: int) -> list[Example]:
    """Simulate one cell with its polar body near 3 o'clock, and several outcomes for it."""
    rng = np.random.default_rng([seed, 5])
    rig = _random_rig(rng, seed)
    camera = replace(Camera.random(rng), exposure=rng.uniform(0.35, 0.8))
    first = _state_before(rng, rig)
    has_body = first.pose.drawn_out < 1
    (unchanged, *snapshots), column = _capture_snapshots(rng, rig, first, camera, 1 + FRAMES_BEFORE)
    before = [(snapshot, column) for snapshot in snapshots]
    examples = []
    for _ in range(OUTCOMES_PER_CELL):
        outcome = pick(rng, OUTCOME_CHANCES)
        if (
            outcome == TURNED_AWAY and first.needle_distance < NEEDLE_AT_REST
        ):  # a cell is seldom turned under the needle
            outcome = pick(rng, OUTCOME_CHANCES)
        later = _state_after(rng, rig, first, outcome)
        after, _ = _capture_snapshots(rng, rig, later, camera, FRAMES_AFTER)
        last = unchanged
        if leaving := _intermediate_state(rng, first, later):
            (last,), _ = _capture_snapshots(rng, rig, leaving, camera, 1)
        elif rng.random() < 0.5:
            last = replace(unchanged, strip=unchanged.strip + rng.uniform(0, 0.7) * (after[0].strip - unchanged.strip))
        change = Change.between(before, (last, column + round(rng.normal(0, 1.5))), after)
        truth = UNCLEAR if outcome == REMOVED and not has_body else outcome
        examples.append(Example(replace(change, sites=change.sites.astype(np.float16)), REMOVAL_OUTCOMES.index(truth)))
    return examples


def batches(rng: Rng, simulated: list[list[Example]]) -> Iterator[Batch]:
    """Yield batches of the network's inputs endlessly, with each one's index in `REMOVAL_OUTCOMES`."""
    examples = [example for per_cell in simulated for example in per_cell]
    while True:
        chosen = [examples[index] for index in rng.integers(len(examples), size=BATCH)]
        yield stack_examples((_augment(rng, example).as_channels(), example.outcome) for example in chosen)


def _random_rig(rng: Rng, seed: int) -> Setup:
    species = pick(rng, SPECIES_CHANCES)
    cell = make_cell(rng, species, body_count=pick(rng, {1: 0.9, 2: 0.1}), clutter=rng.uniform(0, 0.85))
    if rng.random() < 0.08:
        cell = shrunken(rng, cell)
    radius_px = log_uniform(rng, 36, 60)
    return Setup(
        seed,
        cell,
        radius_px,
        shape=(int(3.7 * radius_px), int(3.8 * radius_px)),
        relief=uses_relief(rng, species),
        needle_half_width=rng.uniform(0.08, 0.19),
        cover_angle=rng.uniform(-1.7, 1.7),
    )


def _state_before(rng: Rng, rig: Setup) -> RigState:
    """Draw the last state in which the body was clear. It may already be tilting away, or entering the needle."""
    body = rig.cell.bodies[0]
    has_body = rng.random() > FRACTION_WITHOUT_BODY
    pose = Pose(
        centre=np.array(rig.shape) * (0.5, 0.46),
        radius=rig.radius_px,
        turn=float(wrap_angle(-body.angle)) + rng.normal(0, 0.08),
        tilt=uniform_or_zero(rng, chance=0.25, low=0, high=0.5),
    )
    state = _with_needle(
        rng, rig, RigState(pose, defocus=uniform_or_zero(rng, chance=0.15, low=0, high=0.025)), rng.random() < 0.55
    )
    has_begun = state.needle_distance < NEEDLE_AT_REST and rng.random() < 0.2
    drawn_out = rng.uniform(0, 0.3) * has_begun if has_body else 1.0
    return replace(state, pose=replace(state.pose, drawn_out=drawn_out))


def _with_needle(rng: Rng, rig: Setup, state: RigState, is_at_body: bool) -> RigState:
    if not is_at_body:
        return replace(state, needle_distance=NO_NEEDLE, pose=replace(state.pose, dent=0.0))
    body = rig.cell.bodies[0]
    dent = uniform_or_zero(rng, chance=0.8, low=0, high=0.12)
    distance = body.distance + body.half_height - dent + rng.uniform(-0.08, 0.08)
    distance += uniform_or_zero(rng, chance=0.3, low=-0.25, high=0.5)
    return replace(state, needle_distance=distance, pose=replace(state.pose, dent=dent))


def _state_after(rng: Rng, rig: Setup, first: RigState, outcome: str) -> RigState:
    """Draw a later state. The needle and the cytoplasm may have moved with any outcome, so neither gives it away."""
    state = first
    if rng.random() < 0.4:
        state = _with_needle(rng, rig, state, is_at_body=rng.random() < 0.65)
    pose = replace(
        state.pose,
        centre=state.pose.centre + rng.normal(0, 0.02, 2) * rig.radius_px,
        turn=state.pose.turn + rng.normal(0, 0.015),
        flow=uniform_or_zero(rng, chance=0.55, low=0.03, high=0.4),
    )
    state = replace(state, defocus=max(state.defocus + uniform_or_zero(rng, chance=0.2, low=-0.01, high=0.015), 0))
    if outcome == REMOVED:
        is_in_view = pose.drawn_out < 1 and rng.random() < 0.4
        return replace(state, pose=replace(pose, drawn_out=1.0), body_in_needle=rng.uniform(0.05, 0.6) * is_in_view)
    if outcome == TURNED_AWAY and rng.random() < 0.8:
        return replace(
            state, pose=replace(pose, tilt=pose.tilt + log_uniform(rng, 0.15, 1.2) + 0.2 * (pose.tilt < 0.2))
        )
    if outcome == TURNED_AWAY:
        return replace(state, pose=replace(pose, turn=pose.turn + rng.choice([-1, 1]) * log_uniform(rng, 0.4, 3)))
    if outcome == OUT_OF_FOCUS and rng.random() < 0.65:
        return replace(state, pose=replace(pose, body_defocus=log_uniform(rng, 0.025, 0.13)))
    if outcome == OUT_OF_FOCUS:
        return replace(state, pose=pose, defocus=state.defocus + rng.uniform(0.025, 0.1))
    if outcome == COVERED:
        return replace(
            state, pose=replace(pose, drawn_out=rng.choice([pose.drawn_out, 1.0])), cover=rng.uniform(0.85, 1)
        )
    return replace(state, pose=replace(pose, turn=pose.turn + rng.normal(0, 0.06)))


def _intermediate_state(rng: Rng, first: RigState, later: RigState) -> RigState | None:
    """Draw the last state that shows a body as it tilts away or is aspirated. None if it goes otherwise, or at once."""
    if later.pose.tilt > first.pose.tilt and rng.random() < 0.9:
        tilt = min(later.pose.tilt, max(first.pose.tilt, rng.uniform(0.2, 0.6)))
        return replace(first, pose=replace(first.pose, tilt=tilt))
    if later.pose.drawn_out > first.pose.drawn_out and rng.random() < 0.6:
        pose = replace(later.pose, drawn_out=rng.uniform(first.pose.drawn_out, 0.8), flow=later.pose.flow / 2)
        return replace(later, pose=pose, body_in_needle=later.body_in_needle / 2, cover=0.0)
    return None


def _capture_snapshots(rng: Rng, rig: Setup, state: RigState, camera: Camera, count: int) -> tuple[list[Snapshot], int]:
    """Capture frames of one state, and trace each about as well as the network. Also return the body's column."""
    light, truth = rig.render(state)
    true = Membrane.from_outline(truth.membrane)
    radii = smooth_periodic(true.radii, 2.0) * (
        1 + random_harmonics(rng, COLUMNS, rng.uniform(0, 0.006), orders=range(1, 10))
    )
    snapshots = []
    for _ in range(count):
        image = camera.capture(light * np.exp(rng.normal(0, 0.02)), rng)
        membrane = Membrane(true.centre + rng.normal(0, 0.002, 2) * true.radius, radii * rng.normal(1, 0.002))
        ring = Ring(Pyramid(image.astype(np.float32)), membrane)
        snapshots.append(Snapshot.from_ring(ring))
    return snapshots, ring.position_of(truth.bodies[0].centre)[0]


def _augment(rng: Rng, example: Example) -> Change:
    """Mirror and shift a change, and let the needle drag the zona and the membrane about."""
    change = example.change
    before, last, after = change.sites.astype(np.float32)[..., :: rng.choice([-1, 1])]
    if REMOVAL_OUTCOMES[example.outcome] in (OUT_OF_FOCUS, UNCLEAR) and rng.random() < 0.3:  # the zona blurs with it
        after = after + _middle(rng, after, MEMBRANE_ROW - 3) * (blur(after.copy(), rng.uniform(1, 3.5)) - after)
    if rng.random() < 0.2:  # the body was still detected when the change was nearly complete
        last = last + rng.uniform(0.6, 1) * (after - last)
    if rng.random() < 0.5:
        after = _warped(rng, after, log_uniform(rng, 0.3, 2))
    if rng.random() < 0.35:
        after = _torn(rng, after, from_row=MEMBRANE_ROW + (0 if REMOVAL_OUTCOMES[example.outcome] == REMOVED else 18))
    sites = np.roll([before, last, after], rng.integers(-4, 5), axis=-1) * rng.uniform(0.8, 1.25)
    return Change(sites * rng.choice([1, 1, 1, -1]), change.features + rng.normal(0, 0.03, change.features.shape))


def _middle(rng: Rng, site: Floats, from_row: int) -> Floats:
    """Draw a soft mask of the middle of a site, from one row outward."""
    rows, columns = np.indices(site.shape)
    from_middle = np.abs(columns - site.shape[1] / 2) - rng.uniform(10, 20)
    return (soft_coverage(from_middle, softness=5) * soft_coverage(from_row - rows, softness=4)).astype(np.float32)


def _torn(rng: Rng, site: Floats, from_row: int) -> Floats:
    """Pull the neighbouring zona, with its debris, over the middle of a site, as a needle may on its way out."""
    neighbour = np.roll(site, rng.integers(26, 55), axis=1) * rng.uniform(0.8, 1.4) + rng.normal(0, 0.3)
    return site + _middle(rng, site, from_row) * (neighbour - site)


def _warped(rng: Rng, site: Floats, pixels: float) -> Floats:
    rows, columns = np.indices(site.shape, dtype=np.float32)
    y = rows + pixels * noise(rng, site.shape, grain=24)
    x = columns + 2 * pixels * noise(rng, site.shape, grain=24)
    return cv2.remap(np.ascontiguousarray(site), x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
