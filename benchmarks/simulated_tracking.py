"""Angles and events on simulated enucleations that no bundled weight has seen."""

import argparse
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np

from napari_gametes import track_oocytes
from napari_gametes.oocyte.simulate.cell import SPECIES, Species
from napari_gametes.oocyte.simulate.enucleation import ENDINGS, enucleation
from napari_gametes.oocyte.track.events import Event
from napari_gametes.vision.geometry import angle_of, wrap

FIRST_SEED = 40_000
CLOSE = 5  # degrees
ON_TIME = 3  # frames between the true removal and the reported one
CONFIRMED_WITHIN = 10  # frames after that
DEGREES_AN_HOUR = 30


@dataclass(frozen=True)
class Outcome:
    """How one video was tracked.

    Attributes
    ----------
    removal_frame : int or None
        The truth: the first frame without the polar body, if it is removed.
    events : list of Event
    angle_is_close : list of bool
        For each frame that shows the polar body.
    label_count : int
        How many labels the one cell got.
    """

    removal_frame: int | None
    events: list[Event]
    angle_is_close: list[bool]
    label_count: int

    @property
    def is_right(self) -> bool:
        """Whether a removal was reported once and on time if there was one, and otherwise never."""
        ends = [event for event in self.events if event.event == "disappeared"]
        if self.removal_frame is None:
            return not ends
        if len(ends) != 1:
            return False
        (end,) = ends
        return abs(end.frame - self.removal_frame) <= ON_TIME and end.confirmed_frame - end.frame <= CONFIRMED_WITHIN


def track_one(seed: int, ending: str, species: Species) -> Outcome:
    """Simulate a video, and track it."""
    frames = list(enucleation(seed, ending, species))
    results = list(track_oocytes(frame.image for frame in frames))
    angle_is_close = []
    for frame, result in zip(frames, results, strict=True):
        if frame.shows:
            true_angle = angle_of(frame.cell.bodies[0].centre - frame.cell.centre)
            hours_from_three = result.table["clock"].to_numpy(float) - 3
            errors = wrap(np.radians(hours_from_three * DEGREES_AN_HOUR) - true_angle)
            angle_is_close.append(bool((np.degrees(np.abs(errors)) <= CLOSE).any()))
    return Outcome(
        removal_frame=[frame.removed for frame in frames].index(True) if ending == "removed" else None,
        events=[event for result in results for event in result.events],
        angle_is_close=angle_is_close,
        label_count=len({label for result in results for label in result.cells.labels}),
    )


def main() -> None:
    """Print the events of each video that went wrong, and then the figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sequences", type=int, default=50, help="with a removal, and as many again without")
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    arguments = parser.parse_args()
    count = arguments.sequences
    other_endings = [ending for ending in ENDINGS if ending != "removed"]
    endings = ["removed"] * count + list(islice(cycle(other_endings), count))

    outcomes = []
    for index, ending in enumerate(endings):
        seed = arguments.first_seed + index
        species = SPECIES[index % len(SPECIES)]
        outcome = track_one(seed, ending, species)
        outcomes.append(outcome)
        if not outcome.is_right:
            events = [(event.event, event.frame, event.confirmed_frame) for event in outcome.events]
            print(f"  seed {seed}, {species}, {ending} at {outcome.removal_frame}: {events}")

    is_close = [close for outcome in outcomes for close in outcome.angle_is_close]
    on_time = sum(outcome.is_right for outcome in outcomes[:count])
    false_ends = sum(not outcome.is_right for outcome in outcomes[count:])
    one_label = sum(outcome.label_count == 1 for outcome in outcomes)
    print(f"angle within {CLOSE} degrees in {np.mean(is_close):.1%} of {len(is_close)} frames that show the polar body")
    print(f"removal reported on time in {on_time} of {count}")
    print(f"false removal in {false_ends} of {count}; one label throughout in {one_label} of {len(outcomes)}")


if __name__ == "__main__":
    main()
