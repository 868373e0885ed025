"""Count the statuses and the numbers of polar bodies that are reported for simulated cells of each condition."""

import argparse
from collections import Counter

from cases import FIRST_SEED

from napari_gametes import analyze_oocytes
from napari_gametes.oocyte.simulate.cell import SPECIES
from napari_gametes.oocyte.simulate.conditions import CONDITIONS
from napari_gametes.oocyte.simulate.still import oocyte_image


def describe_result(seed: int, condition: str) -> str:
    """Describe the result for one cell, which has no polar body unless its condition adds some."""
    still = oocyte_image(seed, SPECIES[seed % len(SPECIES)], polar_body=False, condition=condition)
    cells = analyze_oocytes(still.image).table
    results = [
        f"{cell.polar_bodies:.0f} bodies" if cell.status == "scored" else cell.status for cell in cells.itertuples()
    ]
    return " and ".join(results) or "not found"


def main() -> None:
    """Print how often each result occurs."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=100, help="of each condition")
    seeds = range(FIRST_SEED, FIRST_SEED + parser.parse_args().images)
    for condition in CONDITIONS:
        print(f"{condition}: {Counter(describe_result(seed, condition) for seed in seeds).most_common()}", flush=True)


if __name__ == "__main__":
    main()
