"""Measure tracked angles and events on simulated enucleations that no bundled model was trained on."""

import argparse
import sys
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from napari_gametes import OocyteSettings, track_oocytes
from napari_gametes.oocyte.classify.model import PolarBodyModel, load_model
from napari_gametes.oocyte.classify.training import fit_model
from napari_gametes.oocyte.simulate.cell import SPECIES
from napari_gametes.oocyte.simulate.enucleation import ENDINGS, SimulatedFrame, enucleation
from napari_gametes.oocyte.simulate.still import oocyte_image
from napari_gametes.oocyte.tracking.events import Event
from napari_gametes.vision.geometry import angle_of, wrap_angle

sys.path.append(str(Path(__file__).parents[1] / "training"))
from polar_body_libraries import labelled_patches

FIRST_SEED = 40_000
USER_TRAINING_SEEDS = range(50_000, 50_060)
CLOSE = 5  # degrees
ON_TIME = 3  # frames between the true removal and the reported one
CONFIRMED_WITHIN = 10  # frames after that
DEGREES_PER_HOUR = 30


@dataclass(frozen=True)
class Outcome:
    """The result of tracking one video.

    Attributes
    ----------
    removal_frame : int or None
        The true first frame without the polar body, if it is removed.
    events : list of Event
    angle_is_close : list of bool
        For each frame that shows the polar body.
    label_count : int
        The number of labels that the one cell received.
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


def users_model() -> PolarBodyModel:
    """Train a model as a user might: on a few cells, and without the base library."""
    stills = {
        seed: oocyte_image(seed, SPECIES[seed % len(SPECIES)], polar_body=seed % 4 > 0) for seed in USER_TRAINING_SEEDS
    }
    patches = [patch for seed, still in stills.items() for patch in labelled_patches(still, seed)]
    model, _ = fit_model(patches, [], OocyteSettings(use_base_library=False))
    return model


def track_one(frames: list[SimulatedFrame], model: PolarBodyModel) -> Outcome:
    """Track a simulated video."""
    results = list(track_oocytes((frame.image for frame in frames), model=model))
    angle_is_close = []
    for frame, result in zip(frames, results, strict=True):
        if frame.is_visible:
            true_angle = angle_of(frame.cell.bodies[0].centre - frame.cell.centre)
            hours_from_three = result.table["clock"].to_numpy(float) - 3
            errors = wrap_angle(np.radians(hours_from_three * DEGREES_PER_HOUR) - true_angle)
            angle_is_close.append(bool((np.degrees(np.abs(errors)) <= CLOSE).any()))
    return Outcome(
        removal_frame=next((index for index, frame in enumerate(frames) if frame.removed), None),
        events=[event for result in results for event in result.events],
        angle_is_close=angle_is_close,
        label_count=len({label for result in results for label in result.cells.labels}),
    )


def main() -> None:
    """Print the events of each video that went wrong, and then the summary."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sequences", type=int, default=50, help="with a removal, and as many again without")
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    arguments = parser.parse_args()
    count = arguments.sequences
    other_endings = [ending for ending in ENDINGS if ending != "removed"]
    endings = ["removed"] * count + list(islice(cycle(other_endings), count))

    models = {"the bundled": load_model(), "a user's": users_model()}
    outcomes: dict[str, list[Outcome]] = {name: [] for name in models}
    for index, ending in enumerate(endings):
        seed = arguments.first_seed + index
        species = SPECIES[index % len(SPECIES)]
        frames = list(enucleation(seed, ending, species))
        for name, model in models.items():
            outcome = track_one(frames, model)
            outcomes[name].append(outcome)
            if not outcome.is_right:
                events = [(event.event, event.frame, event.confirmed_frame, event.reason) for event in outcome.events]
                print(f"  {name}, seed {seed}, {species}, {ending} at {outcome.removal_frame}: {events}", flush=True)
    for name, own in outcomes.items():
        print(f"With {name} model:")
        print_summary(own, count)


def print_summary(outcomes: list[Outcome], count: int) -> None:
    """Summarise `count` videos with a removal, followed by as many without."""
    is_close = [close for outcome in outcomes for close in outcome.angle_is_close]
    on_time = sum(outcome.is_right for outcome in outcomes[:count])
    false_ends = sum(not outcome.is_right for outcome in outcomes[count:])
    one_label = sum(outcome.label_count == 1 for outcome in outcomes)
    print(f"angle within {CLOSE} degrees in {np.mean(is_close):.1%} of {len(is_close)} frames that show the polar body")
    print(f"removal reported on time in {on_time} of {count}")
    print(f"false removal in {false_ends} of {count}; one label throughout in {one_label} of {len(outcomes)}")


if __name__ == "__main__":
    main()
