"""Measure the differential count in simulated boar fields of 1200 x 800 pixels, at 400x and at 1000x.

No bundled network was trained on these seeds. Heads are graded by a model of other simulated heads.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd

from napari_gametes import SpermSettings, analyze_sample
from napari_gametes.sperm.classify.labelled import LabelledHeads
from napari_gametes.sperm.classify.training import fit_model
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.simulate.field import sperm_field
from napari_gametes.sperm.simulate.look import Look
from napari_gametes.sperm.stills.differential import DEFECTS
from napari_gametes.sperm.stills.extract import extract_heads

FIRST_SEED = 70_000
SHAPE = (800, 1200)
MAGNIFICATIONS = {"400x": (37, 30), "1000x": (88, 11)}  # a head's pixels and a field's heads, as in real fields
LOOK = Look(bent=0.15, coiled=0.08, droplets=0.2, tailless=0.06, midpiece_length=1.2, tail_length=5)
HEAD_DEFECTS = ("vacuole", "dark band")
ACROSOME_DEFECTS = ("lost acrosome", "lifted")
TRAINING_HEADS = 400


def simulate(seed: int, head_length: float, heads: int, **options):
    look = replace(LOOK, head_length=head_length)
    return sperm_field(seed, SHAPE, heads=heads, look=look, defects=HEAD_DEFECTS + ACROSOME_DEFECTS, **options)


def train_model(head_length: float, heads: int, method: str):
    settings = SpermSettings(parts=False, method=method)
    found, classes = [], []
    for seed in range(TRAINING_HEADS // heads + 1):
        field = simulate(seed, head_length, heads, non_normal=0.3)
        cells = extract_heads(field.image, settings)
        for head in field.heads:
            if (row := cells.row_at(*head.centre)) is not None and cells.status[row] == "scored":
                found.append(cells[row : row + 1])
                classes.append("normal" if head.kind == "normal" else "non-normal")
    unknown = np.full(len(classes), np.nan)
    labelled = LabelledHeads(Heads.joined(found), np.array(classes), unknown, np.zeros(len(classes)))
    return fit_model(labelled, settings)[0]


def truth_of(head, tail) -> dict[str, str]:
    form, droplet = (tail.form, tail.droplet) if tail else ("absent", "")
    has = (
        *(head.kind in kinds for kinds in (HEAD_DEFECTS, ACROSOME_DEFECTS)),
        *(droplet == place for place in ("proximal", "distal")),
        *(form == name for name in ("bent", "coiled", "absent")),
    )
    category = DEFECTS[has.index(True)] if any(has) else "normal"
    return {"morphology": category, "tail": form, "droplet": droplet, "acrosome": "damaged" if has[1] else "intact"}


def measure(head_length: float, heads: int, cells: int, method: str) -> None:
    fields = [simulate(FIRST_SEED + index, head_length, heads) for index in range(cells // heads)]
    sample = analyze_sample([field.image for field in fields], model=train_model(head_length, heads, method))
    truths, calls = [], []
    for field, result in zip(fields, sample.fields, strict=True):
        for head, tail in zip(field.heads, field.tails, strict=True):
            truths.append(truth_of(head, tail))
            row = result.cells.row_at(*head.centre)
            calls.append({name: "" if row is None else result.scored.rows[name][row] for name in truths[-1]})
    truth, called = pd.DataFrame(truths), pd.DataFrame(calls)
    is_counted = called.morphology != ""
    print(f"{len(truth)} cells, of which {is_counted.sum()} are in the count. {sample.note}")
    for category in ("normal", *DEFECTS):
        percent = sample.summary[f"percent_morphology_{category.replace(' ', '_')}"]
        true_percent = 100 * (truth.morphology == category).mean()
        print(f"  {category:17} {percent:5.1f}%, and truly {true_percent:5.1f}% ({percent - true_percent:+.1f})")
    for finding in ("tail", "droplet", "acrosome"):
        for name in sorted(set(truth[finding]) - {"", "normal", "none", "intact"}):
            is_true, is_called = (table[finding][is_counted] == name for table in (truth, called))
            figures = f"recall {is_called[is_true].mean():.2f}, precision {is_true[is_called].mean():.2f}"
            print(f"  {finding} {name}: {is_true.sum()} cells, {figures}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("magnifications", nargs="*", default=list(MAGNIFICATIONS))
    parser.add_argument("--cells", type=int, default=2000, help="at each magnification")
    parser.add_argument("--method", choices=["learned", "deviation"], default="learned")
    arguments = parser.parse_args()
    for magnification in arguments.magnifications:
        print(magnification)
        measure(*MAGNIFICATIONS[magnification], arguments.cells, arguments.method)
