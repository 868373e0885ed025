"""Choose the training method for some labelled heads, and tell the user which heads it still needs."""

from napari_gametes.learning.evaluation import join_sentences
from napari_gametes.learning.training_set import (
    MIN_CELLS,
    ClassCounts,
    learnable_classes,
    missing_cells_message,
    readiness_message,
    skipped_classes_note,
)
from napari_gametes.sperm.classify.model import DEBRIS_CLASSES, NON_NORMAL, NORMAL

MIN_NORMAL = 10  # set by hand: the fewest heads that make a template


def choose_method(counts: ClassCounts, setting: str, prefer_own_classes: bool) -> str:
    """Resolve the setting `method` to "deviation" or "learned".

    If both are possible, "auto" gives "learned" only with `prefer_own_classes` and a learnable class of the user's own.
    """
    if setting != "auto":
        return setting
    own = _own_classes(counts)
    if counts.get(NORMAL, 0) < MIN_NORMAL:
        return "learned" if own else "deviation"
    can_learn_own = not set(own).isdisjoint(learnable_classes(counts))
    return "learned" if prefer_own_classes and can_learn_own else "deviation"


def missing_heads_message(counts: ClassCounts, method: str) -> str:
    """Return a message on the heads that the method still needs, or "" if there are enough."""
    if method == "learned":
        if message := missing_cells_message(counts):
            return message
        if set(learnable_classes(counts)) <= set(DEBRIS_CLASSES):
            return f"Training needs {MIN_CELLS} heads of a class other than debris."
        return ""
    missing = MIN_NORMAL - counts.get(NORMAL, 0)
    if missing <= 0:
        return ""
    message = f"The paper's model needs {missing} more normal heads."
    if _own_classes(counts):
        message += " The method 'learned' does not need a class named normal."
    return message


def classes_note(counts: ClassCounts, method: str) -> str:
    """Return a note on the classes that the method will not tell apart."""
    if method == "learned":
        return skipped_classes_note(counts)
    notes = []
    if own := _own_classes(counts):
        listed = ", ".join(f"{name} ({counts[name]})" for name in own)
        notes.append(f"Counted as non-normal: {listed}.")
        notes.append(f"The method 'learned' tells apart all classes with {MIN_CELLS} heads or more.")
    others = sum(count for name, count in counts.items() if name not in (NORMAL, *DEBRIS_CLASSES))
    if others < MIN_CELLS:
        notes.append(f"To calibrate a threshold, add {MIN_CELLS - others} non-normal heads.")
    return join_sentences(*notes)


def head_readiness_message(counts: ClassCounts, setting: str) -> str:
    """Return a message on the model that training in napari would build, or on the heads that it still needs."""
    method = choose_method(counts, setting, prefer_own_classes=True)
    if message := missing_heads_message(counts, method):
        if setting == "auto" and method == "deviation":
            return f"{message} Or label {MIN_CELLS} in each of two classes of your own."
        return message
    if method == "learned":
        return readiness_message(counts)
    return join_sentences("Ready to train the paper's model of normal heads.", classes_note(counts, method))


def _own_classes(counts: ClassCounts) -> list[str]:
    """Return the classes that the paper's model does not have."""
    return sorted(name for name, count in counts.items() if count and name not in (NORMAL, NON_NORMAL, *DEBRIS_CLASSES))
