"""Which model some labelled heads give, and what it still needs."""

from napari_gametes.learning import classes
from napari_gametes.learning.classes import MIN_CELLS, ClassCounts, learnable, passed_over_remark, still_needed
from napari_gametes.sperm.classify.model import DEBRIS_CLASSES, NON_NORMAL, NORMAL

MIN_NORMAL = 10  # set by hand: the fewest heads that make a template


def method_for(counts: ClassCounts, asked: str, prefer_own_classes: bool) -> str:
    """Settle the setting `method`.

    Parameters
    ----------
    counts : mapping of str to int
        The heads of each class.
    asked : {"auto", "deviation", "learned"}
    prefer_own_classes : bool
        What `auto` gives where both could be built, and a user's own class is among those that can be learned.

    Returns
    -------
    {"deviation", "learned"}
    """
    if asked != "auto":
        return asked
    own = _own_classes(counts)
    if counts.get(NORMAL, 0) < MIN_NORMAL:
        return "learned" if own else "deviation"
    can_learn_own = not set(own).isdisjoint(learnable(counts))
    return "learned" if prefer_own_classes and can_learn_own else "deviation"


def lacking(counts: ClassCounts, method: str) -> str:
    """Say what the heads of each class lack for the method deviation or learned. Empty if they lack nothing."""
    if method == "learned":
        if needed := still_needed(counts):
            return needed
        if set(learnable(counts)) <= set(DEBRIS_CLASSES):
            return f"Training needs {MIN_CELLS} heads of a class other than debris."
        return ""
    missing = MIN_NORMAL - counts.get(NORMAL, 0)
    if missing <= 0:
        return ""
    needed = f"The paper's model needs {missing} more normal heads."
    if _own_classes(counts):
        needed += " The method learned needs no class of that name."
    return needed


def remark_on_classes(counts: ClassCounts, method: str) -> str:
    """Say what becomes of the classes that the method deviation or learned will not tell apart."""
    if method == "learned":
        return passed_over_remark(counts)
    remarks = []
    if own := _own_classes(counts):
        listed = ", ".join(f"{name} ({counts[name]})" for name in own)
        remarks.append(
            f"Counted as non-normal: {listed}. The method learned tells apart each class of {MIN_CELLS} heads or more."
        )
    others = sum(count for name, count in counts.items() if name not in (NORMAL, *DEBRIS_CLASSES))
    if others < MIN_CELLS:
        remarks.append(f"To calibrate a threshold, add {MIN_CELLS - others} non-normal heads.")
    return " ".join(remarks)


def outlook(counts: ClassCounts, asked: str) -> str:
    """Say what training in napari would build from the heads of each class, or what it still needs."""
    method = method_for(counts, asked, prefer_own_classes=True)
    if needed := lacking(counts, method):
        if asked == "auto" and method == "deviation":
            return f"{needed} Or label {MIN_CELLS} in each of two classes of your own."
        return needed
    if method == "learned":
        return classes.outlook(counts)
    return f"Ready to train the paper's model of normal heads. {remark_on_classes(counts, method)}".strip()


def _own_classes(counts: ClassCounts) -> list[str]:
    """List the classes that the paper's model has no name for."""
    return sorted(name for name, count in counts.items() if count and name not in (NORMAL, NON_NORMAL, *DEBRIS_CLASSES))
