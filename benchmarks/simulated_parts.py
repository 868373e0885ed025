"""Measure tail and droplet classes in simulated boar fields that no bundled network was trained on."""

import argparse

import numpy as np
import pandas as pd

from napari_gametes import analyze_sample
from napari_gametes.sperm.api import SpermResult
from napari_gametes.sperm.parts import names
from napari_gametes.sperm.simulate.field import SpermField, sperm_field
from napari_gametes.sperm.simulate.look import Look
from napari_gametes.sperm.stills.summary import finding_answers

FIRST_SEED = 70_000
SHAPE = (1024, 1280)
HEADS = 24
LOOK = Look(bent=0.18, coiled=0.12, droplets=0.3, tailless=0.1)


def match_cells(field: SpermField, result: SpermResult, reach: float) -> list[dict[str, object]]:
    """Pair the ground truth with the results, for each cell whose head is at least `reach` pixels from the border."""
    answers = finding_answers(result.scored)
    cells = []
    for head, tail in zip(field.heads, field.tails, strict=True):
        if min(*head.centre, *(np.array(SHAPE) - 1 - head.centre)) < reach:
            continue
        row = result.cells.row_at(*head.centre)
        cells.append(
            {
                "true tail": tail.form if tail else names.ABSENT,
                "true droplet": tail.droplet if tail else "",
                "tail": "" if row is None else answers[names.TAIL][row],
                "droplet": "" if row is None else answers[names.DROPLET][row],
                "is_scored": row is not None and result.scored.rows["status"][row] == "scored",
            }
        )
    return cells


def print_classes(cells: pd.DataFrame, finding: str, classes: tuple[str, ...]) -> None:
    """Print each class's recall (of all cells, and of those with an answer), its precision, and its excluded heads."""
    for name in classes:
        of_class = cells[cells[f"true {finding}"] == name]
        answered = of_class[of_class[finding] != ""]
        predicted = cells[cells[finding] == name]
        print(
            f"{finding} {name}: {len(of_class)} cells, recall {(of_class[finding] == name).mean():.3f}"
            f" ({(answered[finding] == name).mean():.3f} of those with an answer),"
            f" precision {(predicted[f'true {finding}'] == name).mean():.3f},"
            f" no answer {1 - len(answered) / len(of_class):.3f}, head excluded {1 - of_class.is_scored.mean():.3f}"
        )


def main() -> None:
    """Print the figures of each class, and the sample's percentages beside the true ones."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fields", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.fields)
    fields = [sperm_field(seed, SHAPE, heads=HEADS, look=LOOK) for seed in seeds]
    sample = analyze_sample([field.image for field in fields])
    reach = sample.fields[0].scored.scorer.tail_reach
    pairs = zip(fields, sample.fields, strict=True)
    cells = pd.DataFrame([cell for field, result in pairs for cell in match_cells(field, result, reach)])
    print_classes(cells, names.TAIL, names.TAIL_CLASSES)
    print_classes(cells, names.DROPLET, names.DROPLET_CLASSES)
    for name in names.TAIL_CLASSES:
        true_percent = 100 * (cells["true tail"] == name).mean()
        print(f"percent_tail_{name}: {sample.summary[f'percent_tail_{name}']:.1f}, and truly {true_percent:.1f}")


if __name__ == "__main__":
    main()
