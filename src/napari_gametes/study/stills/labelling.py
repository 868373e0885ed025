"""Label the cells in a review of stills, and keep the lists of classes and tags that it offers.

No class or tag ever moves in its list, since its position gives it its key and colour.
"""

from dataclasses import replace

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
    """Give a cell a class, which takes back a rejection. An empty name restores the automatic class."""
    if found := review.results.stack.find(cell_id):
        plane, row = found
        review.correct(review.results.stack.frames[plane].class_corrections(row, normalise_class_name(name)))


def toggle_tag(review: StillsReview, cell_id: int, name: str) -> None:
    """Give a cell a defect tag, or take it away."""
    if found := review.results.stack.find(cell_id):
        plane, row = found
        frame = review.results.stack.frames[plane]
        tag = normalise_class_name(name)
        review.correct([frame.cell_correction(row, "untag" if tag in frame.tags[row] else "tag", tag)])


def adopt_names(review: StillsReview) -> None:
    """Add to a review's lists the names that its cells or its model have and they lack."""
    settings = review.analysis.settings
    classes = append_new_names(settings.classes, [*_in_use(review, "classes"), *_with_a_share(review)])
    tags = append_new_names(settings.tags, _in_use(review, "tags"))
    if (classes, tags) != (settings.classes, settings.tags):
        review.change_settings(classes=classes, tags=tags)


def edit_names(review: StillsReview, setting: str, old: str, new: str) -> None:
    """Add, rename or remove a class or a tag.

    Parameters
    ----------
    review : StillsReview
        Whose settings change.
    setting : {"classes", "tags"}
        Which list.
    old : str
        The name that goes; empty to add one.
    new : str
        As it was typed. It takes the other's place, and an empty one holds that place.

    Raises
    ------
    InputError
        If the new name is taken, or the old one is needed.
    """
    before = getattr(review.analysis.settings, setting)
    name = normalise_class_name(new)
    if name == old:
        return
    if name == REJECTED:
        raise InputError(f"'{REJECTED}' is what a cell that you leave out is called. Choose another name.")
    if name and name in before:
        raise InputError(f"'{class_title(name)}' is there already.")
    if not old:
        review.change_settings(**{setting: append_new_names(before, [name])})
        return
    if old in _in_use(review, setting):
        raise InputError(f"Some cells are '{class_title(old)}'. Filter the gallery by it, and change those first.")
    if setting == "classes" and old in _always_counted(review):
        raise InputError(f"'{class_title(old)}' stays, since the analysis or its model gives it a share.")
    review.change_settings(**{setting: tuple(name if each == old else each for each in before)})


def _in_use(review: StillsReview, setting: str) -> list[str]:
    """List the classes or the tags that a person gave."""
    frames = [frame for frame in review.results.stack.frames if frame.corrections]
    if setting == "tags":
        names = {tag for frame in frames for own in frame.tags for tag in own}
    else:
        names = {name for frame in frames for name in frame.given_classes.tolist()}
    return sorted(map(normalise_class_name, filter(None, names)))


def _with_a_share(review: StillsReview) -> list[str]:
    return [normalise_class_name(share.answer) for share in review.results.percentages if share.question == CLASSED]


def _always_counted(review: StillsReview) -> list[str]:
    """List the classes that have a share even where no cell has them."""
    return [
        normalise_class_name(share.answer) for share in review.analysis.percentages(()) if share.question == CLASSED
    ]
