"""Label the cells in a review of stills, and keep the lists of classes and tags that it offers.

No class or tag ever moves in its list, since its position gives it its key and colour.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_gametes.core.cells import REJECTED
from napari_gametes.core.classes import append_new_names, class_title, normalise_class_name
from napari_gametes.core.errors import InputError
from napari_gametes.core.tally import CLASSED
from napari_gametes.study.review import Review
from napari_gametes.study.stills.results import StillsResults

StillsReview = Review[StillsResults]


def set_label(review: StillsReview, cell_id: int, value: str, part: str = "") -> None:
    """Label a cell, such as `REJECTED`, or one of its parts. An empty value restores the automatic result."""
    if found := review.results.stack.find(cell_id):
        plane, row = found
        review.correct([replace(review.results.stack.frames[plane].label_correction(row, value), part=part)])


def set_class(review: StillsReview, cell_id: int, name: str) -> None:
    """Set a cell's class, which also cancels a rejection. An empty name restores the automatic class."""
    set_classes(review, [cell_id], name)


def set_classes(review: StillsReview, cell_ids: Sequence[int], name: str) -> None:
    """Set the class of several cells, as one step that can be undone."""
    stack = review.results.stack
    places = np.column_stack([stack.rows["plane"], stack.rows["row"]])[np.isin(stack.rows["id"], cell_ids)].tolist()
    name = normalise_class_name(name)
    review.correct([each for plane, row in places for each in stack.frames[plane].class_corrections(row, name)])


def toggle_tag(review: StillsReview, cell_id: int, name: str) -> None:
    """Add a defect tag to a cell, or remove it if the cell has it."""
    if found := review.results.stack.find(cell_id):
        plane, row = found
        frame = review.results.stack.frames[plane]
        tag = normalise_class_name(name)
        review.correct([frame.cell_correction(row, "untag" if tag in frame.tags[row] else "tag", tag)])


def add_missing_names(review: StillsReview) -> None:
    """Extend a review's lists of classes and tags with any others that its cells or its model use."""
    settings = review.analysis.settings
    classes = append_new_names(
        settings.classes, [*_names_in_use(review, "classes"), *_classes_with_percentages(review)]
    )
    tags = append_new_names(settings.tags, _names_in_use(review, "tags"))
    if (classes, tags) != (settings.classes, settings.tags):
        review.change_settings(classes=classes, tags=tags)


def edit_names(review: StillsReview, setting: str, old: str, new: str) -> None:
    """Add, rename or remove a name in a review's `setting`, which is "classes" or "tags".

    An empty `old` adds `new`. Otherwise `new` takes the position of `old`, and an empty `new` leaves that position
    vacant. An `InputError` is raised if the new name is taken, or if the old one is still needed.
    """
    before = getattr(review.analysis.settings, setting)
    name = normalise_class_name(new)
    if name == old:
        return
    if name == REJECTED:
        raise InputError(f"'{REJECTED}' is reserved for cells that you exclude. Choose another name.")
    if name and name in before:
        raise InputError(f"'{class_title(name)}' is already in the list.")
    if not old:
        review.change_settings(**{setting: append_new_names(before, [name])})
        return
    if old in _names_in_use(review, setting):
        raise InputError(f"Some cells are '{class_title(old)}'. Filter the gallery by it, and change those first.")
    if setting == "classes" and old in _always_reported_classes(review):
        raise InputError(f"'{class_title(old)}' must stay, because the analysis or its model reports it.")
    review.change_settings(**{setting: tuple(name if each == old else each for each in before)})


def _names_in_use(review: StillsReview, setting: str) -> list[str]:
    """Return the classes or the tags that the user has given to cells."""
    frames = [frame for frame in review.results.stack.frames if frame.corrections]
    if setting == "tags":
        names = {tag for frame in frames for own in frame.tags for tag in own}
    else:
        names = {name for frame in frames for name in frame.given_classes.tolist()}
    return sorted(map(normalise_class_name, filter(None, names)))


def _classes_with_percentages(review: StillsReview) -> list[str]:
    return [normalise_class_name(each.answer) for each in review.results.percentages if each.question == CLASSED]


def _always_reported_classes(review: StillsReview) -> list[str]:
    """Return the classes that have a percentage even if no cell has them."""
    return [normalise_class_name(each.answer) for each in review.analysis.percentages(()) if each.question == CLASSED]
