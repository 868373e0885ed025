"""Teach a finder and cross-validate it, or score a finder against marked heads."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from napari_gametes.core.cells import DEBRIS
from napari_gametes.core.errors import InputError
from napari_gametes.core.progress import Progress, no_progress
from napari_gametes.learning.weights import weights_in_use
from napari_gametes.sperm.segment.find import FINDING_JOBS
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.sperm.stills.analysis import SpermAnalysis, SpermStills
from napari_gametes.sperm.teach.finder import Finder, check_finder_applies
from napari_gametes.sperm.teach.fit import EMPTY_STRIP, TrainingField, choose_search, fit_coefficients
from napari_gametes.sperm.teach.marks import FinderScore, MarkedField, Strip, read_marked_fields
from napari_gametes.study.images import ImageSet
from napari_gametes.study.opening import extract_records
from napari_gametes.vision.arrays import Floats

_MIN_MARKS = 12
_MAX_FIELDS = 12
_FOLDS = 3

Paths = str | Path | Sequence[str | Path]


@dataclass(frozen=True)
class Teaching:
    """The cross-validated result of teaching. Each third of every field is scored by a finder taught on the other two.

    Attributes
    ----------
    before : FinderScore
        The score of the bundled finder.
    after : FinderScore
        The score of the taught finder.
    fields : int
        The number of marked fields.
    """

    before: FinderScore
    after: FinderScore
    fields: int

    @property
    def is_kept(self) -> bool:
        """Whether the taught finder is at least as good as the bundled one, and so is used."""
        return self.after.f1 >= self.before.f1 and self.after.found > 0

    def __repr__(self) -> str:
        """Summarise the result in one line."""
        return f"<Teaching: F1 {self.before.f1:.3f} before, {self.after.f1:.3f} after>"

    def __str__(self) -> str:
        """Report the counts before and after, and which finder is used."""
        outcome = (
            "The taught finder is kept." if self.is_kept else "Teaching did not help, so the bundled finder stays."
        )
        lines = [f"Fields: {self.fields}. Scores on marks that were held out from teaching:", f"Before: {self.before}"]
        return "\n".join([*lines, f"After: {self.after}", outcome])


def teach_finder(
    images: Paths, points: str | Path, settings: SpermSettings | None = None, progress: Progress = no_progress
) -> tuple[Finder, Teaching]:
    """Adapt the head finder to a microscope, using images in which every head is marked.

    Parameters
    ----------
    images : str, Path, or a sequence of them
        Files, or folders to search. Images without any mark are skipped.
    points : str or Path
        A table with the columns `file`, `y` and `x`, or points as saved by napari or Fiji. It must mark at least 12
        heads, in at most 12 fields.
    settings : SpermSettings, optional
        Its `stack`, `channel` and `region` are used.
    progress : callable, optional
        Called with the number of steps done, their total and a message.

    Returns
    -------
    finder : Finder
        If teaching made the results worse, it gives the same results as the bundled finder.
    teaching : Teaching
        The cross-validated scores before and after teaching.

    Examples
    --------
    >>> import pandas as pd
    >>> import tifffile
    >>> from napari_gametes import teach_finder
    >>> from napari_gametes.sperm.simulate.field import sperm_field
    >>> field = sperm_field(1, heads=20)
    >>> _ = tifffile.imwrite("field.tif", field.image)
    >>> pd.DataFrame([head.centre for head in field.heads], columns=["y", "x"]).to_csv("points.csv", index=False)
    >>> finder, teaching = teach_finder("field.tif", "points.csv")
    >>> teaching.after.f1 > 0.9
    True
    >>> finder.save("finder.npz")
    """
    settings = SpermSettings.given_or_default(settings)
    check_finder_applies(settings)
    fields = read_marked_fields(_open_images(images, settings), Path(points), settings.region, _MAX_FIELDS)
    return teach_from_fields(list(fields.values()), progress)


def teach_from_fields(
    marked_fields: Sequence[MarkedField], progress: Progress = no_progress
) -> tuple[Finder, Teaching]:
    """Teach the finder from marked fields, and return the same as `teach_finder`."""
    marks = [field.points[field.is_in_marked_area(field.points, 0)] for field in marked_fields]
    mark_count = sum(map(len, marks))
    if mark_count < _MIN_MARKS:
        raise InputError(f"Teaching needs {_MIN_MARKS} marked heads, and has {mark_count}. Mark another field too.")
    if len(marked_fields) > _MAX_FIELDS:
        raise InputError(
            f"Teaching takes up to {_MAX_FIELDS} fields, not {len(marked_fields)}. One or two are usually enough."
        )
    weights = weights_in_use(FINDING_JOBS)
    fields = [TrainingField(marked, weights) for marked in marked_fields]

    before = FinderScore()
    after = FinderScore()
    for fold, strip in enumerate(_split_into_strips(np.concatenate(marks))):
        progress(fold, _FOLDS + 1, "Teaching")
        _hold_out(fields, strip)
        search = choose_search(fields)
        coefficients, candidates_by_field = fit_coefficients(fields, search)
        for field, candidates in zip(fields, candidates_by_field, strict=True):
            bundled = field.bundled.traces.poses.centres[field.bundled.logits > 0]
            taught = candidates.traces.poses.centres[coefficients.rescore(candidates) > 0]
            before += field.marked.score(bundled, search.head_length, strip)
            after += field.marked.score(taught, search.head_length, strip)

    teaching = Teaching(before, after, len(fields))
    if not teaching.is_kept:
        return Finder(name="bundled"), teaching
    progress(_FOLDS, _FOLDS + 1, "Teaching")
    _hold_out(fields, EMPTY_STRIP)
    search = choose_search(fields)
    coefficients, _ = fit_coefficients(fields, search)
    return Finder(weights, search, coefficients), teaching


def evaluate_finder(
    images: Paths,
    points: str | Path,
    finder: Finder | str | Path | None = None,
    settings: SpermSettings | None = None,
    progress: Progress = no_progress,
) -> dict[str, FinderScore]:
    """Score a finder on images in which every head is marked. The images are searched just as in a batch run.

    Parameters
    ----------
    images, points, progress
        As for `teach_finder`, but with any number of marks and fields.
    finder : Finder, str or Path, optional
        A taught finder or its file. By default, the bundled finder is scored.
    settings : SpermSettings, optional
        The settings with which heads are found.

    Returns
    -------
    dict of str to FinderScore
        The score of each image that has marks, by its name. ``sum(scores.values(), FinderScore())`` pools them.

    Examples
    --------
    >>> import pandas as pd
    >>> import tifffile
    >>> from napari_gametes import evaluate_finder
    >>> from napari_gametes.sperm.simulate.field import sperm_field
    >>> field = sperm_field(1, (300, 400), heads=8, touching=0, debris=0, margin=40)
    >>> _ = tifffile.imwrite("field.tif", field.image)
    >>> pd.DataFrame([head.centre for head in field.heads], columns=["y", "x"]).to_csv("points.csv", index=False)
    >>> evaluate_finder("field.tif", "points.csv")
    {'field.tif': FinderScore(found=8, missed=0, false=0)}
    """
    settings = SpermSettings.given_or_default(settings)
    analysis = SpermAnalysis.create(settings).with_finder(finder)
    image_set = _open_images(images, settings)
    fields = read_marked_fields(image_set, Path(points), settings.region)
    records = extract_records(SpermStills(analysis), image_set, progress)
    scores = {}
    for plane, field in fields.items():
        index, frame = image_set.planes[plane]
        if index not in records or frame >= len(records[index].frames):
            raise InputError(image_set.errors[image_set.sources[index].name])
        heads = records[index].frames[frame]
        poses = heads.poses[heads.status != DEBRIS]
        head_length = _estimate_head_length(field.points, poses.centres, poses.lengths)
        scores[image_set.name_of(plane)] = field.score(poses.centres, head_length)
    return scores


def _estimate_head_length(marks: Floats, centres: Floats, lengths: Floats) -> float:
    """Return the median length of the found heads that are nearest to the marks. If none was found, any will do."""
    if not len(lengths):
        return 1.0
    _, nearest = KDTree(centres).query(marks)
    return float(np.median(lengths[nearest]))


def _open_images(images: Paths, settings: SpermSettings) -> ImageSet:
    paths = [images] if isinstance(images, str | Path) else images
    return ImageSet.from_paths([Path(path) for path in paths], settings)


def _split_into_strips(marks: Floats) -> list[Strip]:
    """Return strips with equal numbers of the (marks, 2).

    Whole strips are held out, because the finder could learn about a single held-out mark from its neighbours.
    """
    columns = np.sort(marks[:, 1])
    boundaries = [float(part[0]) for part in np.array_split(columns, _FOLDS)[1:]]
    if len({columns[0], *boundaries}) < _FOLDS:
        raise InputError("The marks nearly all lie in one column of pixels. Check the table's column x.")
    return list(pairwise([-np.inf, *boundaries, np.inf]))


def _hold_out(fields: Sequence[TrainingField], strip: Strip) -> None:
    for field in fields:
        field.held_out = strip
