"""Angles and events on simulated enucleations that no bundled weight has seen."""

import argparse
from itertools import cycle

import numpy as np

from napari_gametes import track_oocytes
from napari_gametes.oocyte.simulate.cell import SPECIES
from napari_gametes.oocyte.simulate.enucleation import ENDINGS, enucleation
from napari_gametes.vision.geometry import angle_of, wrap

FIRST_SEED = 40_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sequences", type=int, default=50, help="with a removal, and as many again without")
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    arguments = parser.parse_args()
    count = arguments.sequences
    endings = ["removed"] * count + [ENDINGS[1 + index % 4] for index in range(count)]
    close, on_time, false_ends, one_label = [], [], [], []
    for seed, (ending, species) in enumerate(zip(endings, cycle(SPECIES)), arguments.first_seed):
        frames = list(enucleation(seed, ending, species))
        results = list(track_oocytes(frame.image for frame in frames))
        one_label.append(len({row["label"] for result in results for row in result.rows[0]}) == 1)
        for frame, result in zip(frames, results, strict=True):
            if frame.shows:
                true = angle_of(frame.cell.bodies[0].centre - frame.cell.centre)
                errors = [abs(wrap((row["clock"] - 3) * np.pi / 6 - true)) for row in result.rows[0]]
                close.append(any(np.degrees(error) <= 5 for error in errors))
        events = [event for result in results for event in result.events]
        ends = [event for event in events if event.event == "disappeared"]
        if ending == "removed":
            truth = next(index for index, frame in enumerate(frames) if frame.removed)
            on_time.append(
                len(ends) == 1 and abs(ends[0].frame - truth) <= 3 and ends[0].confirmed_frame - ends[0].frame <= 10
            )
        else:
            truth = None
            false_ends.append(bool(ends))
        if (ending == "removed" and not on_time[-1]) or (ending != "removed" and ends):
            print(
                f"  seed {seed}, {species}, {ending} at {truth}:",
                [(e.event, e.frame, e.confirmed_frame) for e in events],
            )
    print(f"angle within 5 degrees in {np.mean(close):.1%} of {len(close)} frames where the polar body shows")
    print(f"removal reported on time in {sum(on_time)} of {len(on_time)}")
    print(
        f"false removal in {sum(false_ends)} of {len(false_ends)}; "
        f"one label throughout in {sum(one_label)} of {len(one_label)}"
    )


if __name__ == "__main__":
    main()
