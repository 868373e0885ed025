"""Teach a finder and test it, or score one against marks."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from napari_gametes.core.cells import DEBRIS
from napari_gametes.core.errors import InputError
from napari_gametes.core.progress import Progress, ignore
from napari_gametes.learning.weights import weights_in_use
from napari_gametes.sperm.analysis import SpermAnalysis
from napari_gametes.sperm.segment.find import FINDING_JOBS
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.sperm.teach.finder import Finder, check_takes_finder
from napari_gametes.sperm.teach.fit import fit_rules
from napari_gametes.sperm.teach.lesson import NO_COLUMNS, Columns, Lesson
from napari_gametes.sperm.teach.marks import FinderScore, MarkedField
from napari_gametes.sperm.teach.points import read_marked_fields
from napari_gametes.sperm.teach.scale import choose_search
from napari_gametes.study.images import ImageSet
from napari_gametes.study.opening import find_cells
from napari_gametes.vision.arrays import Floats

LEAST_MARKS = 12
MOST_FIELDS = 12
_STRIPS = 3
_TEACHING = "Teaching"

Paths = str | Path | Sequence[str | Path]


@dataclass(frozen=True)
class Teaching:
    """What teaching gained, on marks that did not teach: each third of every field is tested with the other two.

    Attributes
    ----------
    before : FinderScore
        Of the bundled finder.
    after : FinderScore
        Of the taught one.
    fields : int
        How many taught it.
    """

    before: FinderScore
    after: FinderScore
    fields: int

    @property
    def is_kept(self) -> bool:
        """Whether the taught finder is no worse."""
        return self.after.f1 >= self.before.f1 and self.after.found > 0

    def __str__(self) -> str:
        """Give the counts before and after, and what follows from them."""
        outcome = (
            "The taught finder is kept." if self.is_kept else "Teaching did not help, so the bundled finder stays."
        )
        lines = [f"Fields: {self.fields}. On marks that did not teach it:", f"Before: {self.before}"]
        return "\n".join([*lines, f"After: {self.after}", outcome])


def teach_finder(
    images: Paths, points: str | Path, settings: SpermSettings | None = None, progress: Progress = ignore
) -> tuple[Finder, Teaching]:
    """Teach the finder from pictures in which every head is marked.

    Parameters
    ----------
    images : str, Path, or a sequence of them
        Files, or folders to search. A picture without any mark is passed over.
    points : str or Path
        A table with the columns `file`, `y` and `x`, or as napari or Fiji saves points.
    settings : SpermSettings, optional
        For `stack`, `channel` and `region`.
    progress : callable, optional
        Called with the steps done, their total and a text.

    Returns
    -------
    finder : Finder
        It finds just what the bundled one does, if teaching made things worse.
    teaching : Teaching
        The counts before and after.
    """
    settings = settings or SpermSettings()
    check_takes_finder(settings)
    fields = read_marked_fields(_image_set(images, settings), Path(points), settings.region, MOST_FIELDS)
    return teach_from_fields(list(fields.values()), progress)


def teach_from_fields(fields: Sequence[MarkedField], progress: Progress = ignore) -> tuple[Finder, Teaching]:
    """Teach the finder from some marked fields. The results are as for `teach_finder`."""
    mark_count = sum(int(field.counts(field.points, 0).sum()) for field in fields)
    if mark_count < LEAST_MARKS:
        raise InputError(f"Teaching needs {LEAST_MARKS} marked heads, and has {mark_count}. Mark another field too.")
    if len(fields) > MOST_FIELDS:
        raise InputError(
            f"Teaching takes up to {MOST_FIELDS} fields, not {len(fields)}. One or two are usually enough."
        )
    weights = weights_in_use(FINDING_JOBS)
    lessons = [Lesson(field, weights) for field in fields]

    before = FinderScore()
    after = FinderScore()
    for step, strip in enumerate(_strips(fields)):
        progress(step, _STRIPS + 1, _TEACHING)
        _hold_out(lessons, strip)
        search = choose_search(lessons)
        rules, candidates = fit_rules(lessons, search)
        for lesson, objects in zip(lessons, candidates, strict=True):
            bundled = lesson.own.traces.poses.centres[lesson.own.logits > 0]
            taught = objects.traces.poses.centres[rules.logits(objects) > 0]
            before += FinderScore.from_field(lesson.field, bundled, search.head_length, strip)
            after += FinderScore.from_field(lesson.field, taught, search.head_length, strip)

    teaching = Teaching(before, after, len(fields))
    if not teaching.is_kept:
        return Finder(name="bundled"), teaching
    progress(_STRIPS, _STRIPS + 1, _TEACHING)
    _hold_out(lessons, NO_COLUMNS)
    search = choose_search(lessons)
    rules, _ = fit_rules(lessons, search)
    return Finder(weights, search, rules), teaching


def evaluate_finder(
    images: Paths,
    points: str | Path,
    finder: Finder | str | Path | None = None,
    settings: SpermSettings | None = None,
    progress: Progress = ignore,
) -> dict[str, FinderScore]:
    """Score a finder against pictures in which every head is marked. They are searched as a batch searches them.

    Parameters
    ----------
    images, points, progress
        As for `teach_finder`.
    finder : Finder, str or Path, optional
        By default the bundled one.
    settings : SpermSettings, optional

    Returns
    -------
    dict of str to FinderScore
        For each picture that has marks, by its name. ``sum(scores.values(), FinderScore())`` pools them.
    """
    settings = settings or SpermSettings()
    analysis = SpermAnalysis.create(settings).with_finder(finder)
    image_set = _image_set(images, settings)
    fields = read_marked_fields(image_set, Path(points), settings.region)
    records = find_cells(image_set, analysis, progress=progress)
    scores = {}
    for plane, field in fields.items():
        index, frame = image_set.planes[plane]
        if index not in records or frame >= len(records[index].frames):
            raise InputError(image_set.errors[image_set.sources[index].name])
        heads = records[index].frames[frame]
        poses = heads.poses[heads.status != DEBRIS]
        score = FinderScore.from_field(field, poses.centres, _marked_length(field, poses.centres, poses.lengths))
        scores[image_set.name_of(plane)] = score
    return scores


def _marked_length(field: MarkedField, centres: Floats, lengths: Floats) -> float:
    """Give the median length of the found heads that lie nearest to the marks. Without any, no length matters."""
    if not len(lengths):
        return 1.0
    _, nearest = KDTree(centres).query(field.points)
    return float(np.median(lengths[nearest]))


def _image_set(images: Paths, settings: SpermSettings) -> ImageSet:
    paths = [images] if isinstance(images, str | Path) else images
    return ImageSet.from_paths([Path(path) for path in paths], settings)


def _strips(fields: Sequence[MarkedField]) -> list[Columns]:
    """Cut the pictures into strips with equally many marks. Single marks would have their neighbours to learn from."""
    columns = np.sort(np.concatenate([field.points[field.counts(field.points, 0), 1] for field in fields]))
    cuts = [float(part[0]) for part in np.array_split(columns, _STRIPS)[1:]]
    if len({columns[0], *cuts}) < _STRIPS:
        raise InputError("The marks nearly all lie in one column of pixels. Check the table's column x.")
    return list(pairwise([-np.inf, *cuts, np.inf]))


def _hold_out(lessons: Sequence[Lesson], strip: Columns) -> None:
    for lesson in lessons:
        lesson.held_out = strip
