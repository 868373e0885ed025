"""Compare the calls on real cells with model-labelled ones: python benchmarks/real_calls.py DATA

DATA holds `<set>/images` for each set of real_cells.csv; docs/accuracy.md names their sources. An AI model labelled
each cell from an enlarged crop, before it saw the program's calls. `unsure` counts neither way, and `normal` or `none`
means that the crop shows no such defect.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from napari_gametes import analyze_sample

LABELS = Path(__file__).with_name("real_cells.csv")
MAX_DISTANCE = 0.4  # head lengths
CALLS = {"tail": ("bent", "coiled", "absent"), "droplet": ("proximal", "distal"), "acrosome": ("damaged", "intact")}


def calls_for(labels: pd.DataFrame, folder: Path) -> pd.DataFrame:
    """Analyse one set, and return the row of the nearest object for each labelled one."""
    files = list(labels.file.unique())
    table = analyze_sample([np.asarray(Image.open(folder / name)) for name in files]).table
    rows = []
    for cell in labels.itertuples():
        found = table[table.frame == files.index(cell.file)]
        distances = np.hypot(found.y - cell.y, found.x - cell.x) / found.length_px.median()
        rows.append(distances.idxmin() if distances.min() < MAX_DISTANCE else -1)
    return table.reindex(rows).set_index(labels.index)


def print_calls(title: str, labels: pd.DataFrame, called: pd.DataFrame) -> None:
    print(title)
    for finding, names in CALLS.items():
        for name in names:
            is_called, is_true = called[finding].eq(name).fillna(False), labels[finding] == name
            unsure = (is_called & (labels[finding] == "unsure")).sum()
            right = (is_called & is_true).sum()
            judged = is_called.sum() - unsure
            print(f"  {finding} {name}: {right} of {judged} calls right, {unsure} unsure; {is_true.sum()} labelled")


if __name__ == "__main__":
    all_labels = pd.read_csv(LABELS)
    all_calls = []
    for name, own in all_labels.groupby("set"):
        all_calls.append(calls_for(own, Path(sys.argv[1], name, "images")))
        print_calls(name, own, all_calls[-1])
    print_calls("all", all_labels, pd.concat(all_calls).sort_index())
