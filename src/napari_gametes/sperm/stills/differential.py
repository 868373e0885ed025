"""The differential count: each cell's one category, and which cells are counted. Lengths are in head lengths."""

from collections.abc import Collection

import numpy as np

from napari_gametes.core.cells import SCORED
from napari_gametes.core.columns import Column, Rows
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.tally import Counts, Percentage
from napari_gametes.sperm.classify.model import ATYPICAL, NON_NORMAL, NORMAL, TYPICAL
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.parts import names
from napari_gametes.vision.arrays import Booleans, Texts
from napari_gametes.vision.geometry import unit_vector

MORPHOLOGY = "morphology"
HEAD = "head"
UNGRADED = "ungraded"
_FINDINGS = {
    "acrosome": (names.ACROSOME, names.DAMAGED),
    "proximal droplet": (names.DROPLET, names.PROXIMAL),
    "distal droplet": (names.DROPLET, names.DISTAL),
    "bent tail": (names.TAIL, names.BENT),
    "coiled tail": (names.TAIL, names.COILED),
    "detached": (names.TAIL, names.ABSENT),
}
DEFECTS = (HEAD, *_FINDINGS)
"""The categories of defects. A cell that has several is counted under the first."""
CATEGORIES = (NORMAL, *DEFECTS, UNGRADED)

JUDGED_STRETCH = 1.4
"""How much of its tail every counted cell shows: the midpiece of a boar, a bull or a man, and its end."""

MORPHOLOGY_COLUMN = Column(
    MORPHOLOGY,
    "text",
    f"The cell's category in the differential count: {', '.join(f'`{name}`' for name in CATEGORIES)}. "
    "Empty if it is not in that count",
)

_IS_LOST = "tail cannot be judged"  # asked of the cells that have room for it
_DEFECT_FREE = "free of defects"
_HAS_DROPLET = "has a droplet"
_DROPLETS = (names.PROXIMAL, names.DISTAL)
_MAX_LOST_RATIO = 0.5  # times the cells in the count; set by hand
_TITLES = {HEAD: "head defect", "acrosome": "acrosome defect", "detached": "detached head", UNGRADED: "head not graded"}


def categorise(frame: ScoredFrame[Heads], rows: Rows) -> Texts:
    """Return the (heads,) categories, given a frame's statuses, classes and findings. Empty for a cell not counted."""
    classes = rows["class"]
    knows_normal = NORMAL in (frame.scorer.classes or frame.analysis.settings.classes)
    is_graded = ~np.isin(classes, ("", TYPICAL, ATYPICAL)) & knows_normal
    has = {category: rows[column] == value for category, (column, value) in _FINDINGS.items()}
    # Both of these change the head's pattern, so they explain why a model finds the head non-normal.
    is_explained = (has["acrosome"] | has["proximal droplet"]) & (classes == NON_NORMAL) & (frame.given_classes == "")
    has = {HEAD: is_graded & ~np.isin(classes, (NORMAL, *_FINDINGS)) & ~is_explained, **has}
    for category in _FINDINGS:
        has[category] |= classes == category
    for row, tags in enumerate(frame.tags):
        for tag in tags:
            has[tag if tag in has else HEAD][row] = True
    categories = np.select(list(has.values()), list(has), np.where(is_graded, NORMAL, UNGRADED))
    return np.where(_is_eligible(frame, rows) & _is_judged(rows), categories, "").astype(object)


def _is_eligible(frame: ScoredFrame[Heads], rows: Rows) -> Booleans:
    """Test which heads are scored, and have room in the image for the `JUDGED_STRETCH` of a straight tail.

    The real tail has no say, or bent and coiled ones, which fit more often, would be overcounted.
    """
    heads, is_scored = frame.cells, rows["status"] == SCORED
    if not is_scored.any():
        return is_scored
    reach = (0.5 + JUDGED_STRETCH) * np.median(heads.poses.lengths[is_scored])
    ends = heads.centres - reach * unit_vector(heads.directions)
    is_inside = ((ends >= 0) & (ends <= np.array(frame.place.shape) - 1)).all(axis=1)
    return is_scored & is_inside & ~(heads.edge_distances < reach)


def _is_judged(rows: Rows) -> Booleans:
    """Test which tails were seen far enough. Earlier releases named a tail only if they saw all of it."""
    return (rows[names.TAIL] != "") | (rows[names.DROPLET] != "")


def differential_answers(frame: ScoredFrame[Heads]) -> Rows:
    """Return each head's answers for the `DIFFERENTIAL_PERCENTAGES`, empty where it does not count."""
    rows = frame.rows
    categories = rows[MORPHOLOGY]
    is_counted = categories != ""
    shows_tails = (_is_judged(rows) | (rows["tail_end"] != "")).any()
    is_eligible = _is_eligible(frame, rows) & shows_tails
    is_graded = is_counted & (categories != UNGRADED) & ~np.isin(rows["class"], ("", TYPICAL, ATYPICAL))
    return {
        MORPHOLOGY: categories,
        names.TAIL: np.where(is_counted, np.where(rows[names.TAIL] == "", names.NORMAL, rows[names.TAIL]), ""),
        names.DROPLET: np.where(is_counted, np.where(rows[names.DROPLET] == "", "none", rows[names.DROPLET]), ""),
        _HAS_DROPLET: np.where(is_counted, np.isin(rows[names.DROPLET], _DROPLETS).astype(object), ""),
        names.ACROSOME: np.where(is_counted if shows_tails else rows["status"] == SCORED, rows[names.ACROSOME], ""),
        _DEFECT_FREE: np.where(is_graded, (categories == NORMAL).astype(object), ""),
        _IS_LOST: np.where(is_eligible, (~is_counted).astype(object), ""),
    }


def _too_many_lost(distinct: Counts) -> bool:
    """Test whether the cells in the count are too few of those with room to stand for them."""
    return distinct.findings[_IS_LOST, True] > _MAX_LOST_RATIO * distinct.findings[_IS_LOST, False]


def _lacks_graded_heads(distinct: Counts) -> bool:
    is_graded = distinct.answered(_DEFECT_FREE) or distinct.findings[MORPHOLOGY, HEAD]
    return _too_many_lost(distinct) or not is_graded


def _lacks_acrosomes(distinct: Counts) -> bool:
    is_seen = distinct.answered(names.ACROSOME) or distinct.findings[MORPHOLOGY, "acrosome"]
    return _too_many_lost(distinct) or not is_seen


def _has_ungraded_heads(distinct: Counts) -> bool:
    return distinct.answered(_DEFECT_FREE) < distinct.answered(MORPHOLOGY)


def _category_percentage(category: str) -> Percentage:
    needs_grades = category in (NORMAL, HEAD)
    is_biased = {NORMAL: _lacks_graded_heads, HEAD: _lacks_graded_heads, "acrosome": _lacks_acrosomes}
    return Percentage(
        f"{MORPHOLOGY}_{category.replace(' ', '_')}",
        MORPHOLOGY,
        category,
        "normal cell" if category == NORMAL else _TITLES.get(category, category),
        is_optional=True,
        is_biased=is_biased.get(category, _too_many_lost),
        is_provisional=_has_ungraded_heads if needs_grades else None,
    )


def _finding_percentage(name: str, question: str, answer: object, title: str) -> Percentage:
    """Declare the percentage of a finding among the cells in the count, whatever their category."""
    return Percentage(name, question, answer, title, is_optional=True, is_biased=_too_many_lost, is_listed=False)


DIFFERENTIAL_PERCENTAGES = (
    *map(_category_percentage, CATEGORIES),
    Percentage("acrosome_intact", names.ACROSOME, names.INTACT, "acrosome intact", is_optional=True),
    *(_finding_percentage(f"tail_{form}", names.TAIL, form, f"tail {form}") for form in names.TAIL_CLASSES),
    *(_finding_percentage(f"droplet_{place}", names.DROPLET, place, f"any {place} droplet") for place in _DROPLETS),
    _finding_percentage("droplet_any", _HAS_DROPLET, True, "any droplet"),
    _finding_percentage("defect_free", _DEFECT_FREE, True, "free of every defect, among the graded heads"),
)


def differential_notes(distinct: Counts) -> Collection[str]:
    """Return notes that say which cells are in the differential count, or why there is none."""
    counted, lost = distinct.answered(MORPHOLOGY), distinct.findings[_IS_LOST, True]
    if _too_many_lost(distinct):
        return [f"No differential count: {lost} of {counted + lost} tails could not be followed."]
    if not counted:
        return []
    sentences = [f"The differential count is of the {counted} scored cells whose midpiece is in view."]
    if ungraded := counted - distinct.answered(_DEFECT_FREE):
        which = "Their heads are" if ungraded == counted else f"The heads of {ungraded} of them are"
        sentences.append(f"{which} not graded, so none of these is called normal.")
    if not distinct.answered(names.ACROSOME):
        sentences.append("These images do not show acrosomes.")
    return sentences
