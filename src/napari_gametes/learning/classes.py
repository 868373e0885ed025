"""Which classes have enough cells to be learned, and what training still needs, in plain words."""

from collections.abc import Mapping

from napari_gametes.core.classes import class_title
from napari_gametes.learning.folds import FOLDS

MIN_CELLS = FOLDS  # of a class: one for each fold of the cross-validation

ClassCounts = Mapping[str, int]
"""How many labelled cells each class has."""


def learnable(counts: ClassCounts) -> list[str]:
    """List the classes that have enough cells."""
    return sorted(name for name, count in counts.items() if count >= MIN_CELLS)


def passed_over_remark(counts: ClassCounts) -> str:
    """Name the classes that have some cells but too few, or give an empty string."""
    short = [f"{class_title(name)} ({count})" for name, count in sorted(counts.items()) if 0 < count < MIN_CELLS]
    if not short:
        return ""
    return f"Passed over, with fewer than {MIN_CELLS} cells: {', '.join(short)}."


def still_needed(counts: ClassCounts) -> str:
    """Say what a classifier lacks: the fewest cells that would give it two classes. Empty if it lacks nothing."""
    largest = sorted((name for name in counts if counts[name]), key=lambda name: (-counts[name], name))[:2]
    lacking = [f"{MIN_CELLS - counts[name]} more {class_title(name)}" for name in largest if counts[name] < MIN_CELLS]
    rule = f"Training needs {MIN_CELLS} cells in each of two classes"
    if not largest:
        return f"{rule}."
    if len(largest) == 1:
        lacking.append(f"{MIN_CELLS} of another class")
    return f"{rule}: {' and '.join(lacking)}." if lacking else ""


def outlook(counts: ClassCounts) -> str:
    """Say which classes training would learn, or what it still needs."""
    names = ", ".join(class_title(name) for name in learnable(counts))
    return still_needed(counts) or f"Ready to learn {names}. {passed_over_remark(counts)}".strip()
