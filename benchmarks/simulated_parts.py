"""Tails and droplets in simulated boar fields that no bundled weight has seen."""

import argparse

import numpy as np
import pandas as pd

from napari_gametes import analyze_sample
from napari_gametes.sperm.api import SpermResult
from napari_gametes.sperm.finding_shares import finding_answers
from napari_gametes.sperm.parts import names
from napari_gametes.sperm.simulate.field import SpermField, sperm_field
from napari_gametes.sperm.simulate.look import Look

FIRST_SEED = 70_000
SHAPE = (1024, 1280)
HEADS = 24
LOOK = Look(bent=0.18, coiled=0.12, droplets=0.3, tailless=0.1)


def cells_of(field: SpermField, result: SpermResult, reach: float) -> list[dict[str, object]]:
    """Pair the truth and the answers of each cell whose head lies at least `reach` pixels from the border."""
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
    """Print each class's recall, of all its cells and of those with an answer, its precision, and its scored heads."""
    for name in classes:
        own = cells[cells[f"true {finding}"] == name]
        answered = own[own[finding] != ""]
        called = cells[cells[finding] == name]
        print(
            f"{finding} {name}: {len(own)} cells, recall {(own[finding] == name).mean():.3f}"
            f" ({(answered[finding] == name).mean():.3f} of those with an answer),"
            f" precision {(called[f'true {finding}'] == name).mean():.3f},"
            f" no answer {1 - len(answered) / len(own):.3f}, head excluded {1 - own.is_scored.mean():.3f}"
        )


def main() -> None:
    """Print the figures of each class, and the sample's shares beside the true ones."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fields", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.fields)
    fields = [sperm_field(seed, SHAPE, heads=HEADS, look=LOOK) for seed in seeds]
    sample = analyze_sample([field.image for field in fields])
    reach = sample.fields[0].scored.scorer.tail_reach
    pairs = zip(fields, sample.fields, strict=True)
    cells = pd.DataFrame([cell for field, result in pairs for cell in cells_of(field, result, reach)])
    print_classes(cells, names.TAIL, names.TAIL_CLASSES)
    print_classes(cells, names.DROPLET, names.DROPLET_CLASSES)
    for name in names.TAIL_CLASSES:
        true_share = 100 * (cells["true tail"] == name).mean()
        print(f"percent_tail_{name}: {sample.summary[f'percent_tail_{name}']:.1f}, and truly {true_share:.1f}")


if __name__ == "__main__":
    main()
