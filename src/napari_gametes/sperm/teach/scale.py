"""Work out from the marks how long the heads are, and how the detector sees them best."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit

from napari_gametes.sperm.head_size import is_same_magnification
from napari_gametes.sperm.teach.finder import Search
from napari_gametes.sperm.teach.lesson import Lesson
from napari_gametes.sperm.teach.marks import FinderScore, matched
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.pixels import blur

# All are set by hand.
_LENGTHS = tuple(384 / 2 ** (half_octaves / 2) for half_octaves in range(13))  # pixels, down to 6
_FIELDS_SEARCHED = 2
_ON_A_MARK = 0.4  # of a detection's size
_PAST_THE_BEST = 0.6  # of the best agreement; finer scales, which cost most, are then not tried
_SOME_AGREEMENT = 0.15  # with less, the detector cannot tell the size
_NEGATIVE_MARGIN = 0.02  # of agreement, by which the negative must be better
_OWN_SEARCH_MARGIN = 0.03  # of F1, by which a fixed search must beat the detector's own
_OWN_SEARCH_SUFFICES = 0.85  # an F1
_BLOB_SIGMA = 0.27  # head lengths, at which a head's centre stands out most from its surroundings
_SURROUNDINGS = 1.6  # times that


@dataclass(frozen=True)
class _Trial:
    """One way to search, and how well its detections agree with the marks, as an F1 of their probabilities."""

    search: Search
    agreement: float


def choose_search(lessons: Sequence[Lesson]) -> Search:
    """Leave the detector to find each field's scale where it can. Otherwise fix the one that fits the marks best."""
    lessons = sorted(lessons, key=lambda lesson: -len(lesson.field.points))[:_FIELDS_SEARCHED]
    own = _own_search(lessons)
    if own and _f1(lessons, own) >= _OWN_SEARCH_SUFFICES:
        return own
    fixed = _best_fixed_search(lessons)
    is_right_size = own is not None and is_same_magnification(own.head_length, fixed.head_length)
    if own and is_right_size and _f1(lessons, own) > _f1(lessons, fixed) - _OWN_SEARCH_MARGIN:
        return own
    return fixed


def _own_search(lessons: Sequence[Lesson]) -> Search | None:
    """Take the length of the marked heads that the bundled finder finds, if that is most of them."""
    lengths: list[float] = []
    mark_count = 0
    for lesson in lessons:
        poses = lesson.own.traces.poses[lesson.own.logits > 0]
        if len(poses):
            has_mark, _ = matched(poses.centres, lesson.marks(0), float(np.median(poses.lengths)))
            lengths += poses.lengths[has_mark].tolist()
        mark_count += len(lesson.marks(0))
    return Search(float(np.median(lengths))) if 2 * len(lengths) > mark_count else None


def _f1(lessons: Sequence[Lesson], search: Search) -> float:
    score = FinderScore()
    for lesson in lessons:
        found = lesson.proposed(search)
        centres = found.traces.poses.centres[found.logits > 0]
        has_mark, has_head = matched(centres, lesson.marks(search.head_length), search.head_length)
        is_false = ~has_mark & lesson.teaches(centres, search.head_length)
        score += FinderScore(int(has_head.sum()), int((~has_head).sum()), int(is_false.sum()))
    return score.f1


def _best_fixed_search(lessons: Sequence[Lesson]) -> Search:
    """Try each scale from coarse to fine, in both polarities."""
    lengths = [length for length in _LENGTHS if all(lesson.can_search_at(length) for lesson in lessons)]
    best = _Trial(Search(_LENGTHS[-1]), 0.0)
    for length in lengths:
        trial = max((_try(lessons, length, False), _try(lessons, length, True)), key=lambda each: each.agreement)
        if trial.agreement > best.agreement:
            best = trial
        elif best.agreement > 2 * _SOME_AGREEMENT and trial.agreement < _PAST_THE_BEST * best.agreement:
            break
    if best.agreement > _SOME_AGREEMENT:
        return best.search
    length = max(lengths or _LENGTHS[-1:], key=lambda each: _blob_strength(lessons, each))
    return Search(length, searched_length=length)


def _try(lessons: Sequence[Lesson], length: float, in_negative: bool) -> _Trial:
    hits: list[Floats] = []
    sizes: list[Floats] = []
    total = 0.0
    for lesson in lessons:
        detections = lesson.detected(length, in_negative)
        detections = detections[lesson.teaches(detections.centres, 0)]
        marks = lesson.marks(0)
        probabilities = expit(detections.logits)
        total += len(marks) + probabilities.sum()
        if len(detections):
            on_marks = np.where(cdist(marks, detections.centres) < _ON_A_MARK * detections.sizes, probabilities, 0)
            # A large detection may lie on several marks, and counts once.
            surest = np.unique(on_marks.argmax(axis=1)[on_marks.any(axis=1)])
            hits.append(probabilities[surest])
            sizes.append(detections.sizes[surest])
    if not sum(map(len, hits)):
        return _Trial(Search(length, length, in_negative), 0.0)
    weights = np.concatenate(hits)
    head_length = float(np.average(np.concatenate(sizes), weights=weights))
    agreement = 2 * weights.sum() / total - (_NEGATIVE_MARGIN if in_negative else 0)
    return _Trial(Search(head_length, length, in_negative), float(agreement))


def _blob_strength(lessons: Sequence[Lesson], length: float) -> float:
    """Say how much the marks stand out as blobs of one size, of one shade or mottled. This needs no network."""
    of_shade: list[float] = []
    of_mottle: list[float] = []
    for lesson in lessons:
        reduced = lesson.reduced(Search(length))
        sigma = _BLOB_SIGMA * length / reduced.step
        marks = reduced.nearest_pixels(lesson.marks(0))
        for picture, strengths in ((lesson.field.channels.strongest_first[0], of_shade), (lesson.mottle, of_mottle)):
            image = picture.reduced(reduced.step)
            blobs = blur(image, sigma) - blur(image, _SURROUNDINGS * sigma)
            strengths += blobs[*marks.T].tolist()
    return float(max(abs(np.mean(of_shade)), np.mean(of_mottle)))
