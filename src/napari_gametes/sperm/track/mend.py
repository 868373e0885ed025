"""Join the pieces that `follow` gives into whole tracks, across crossings, collisions and gaps.

Both ends of a piece have a course: the straight line through their last few places. Two pieces are joined where the
courses meet, in place and in velocity, and the heads swing as widely about them. Lengths are in head lengths, and
times in frames.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.spatial import KDTree

from napari_gametes.sperm.track.follow import best_pairs, surprise
from napari_gametes.sperm.track.track import Track
from napari_gametes.vision.arrays import Floats, Integers
from napari_gametes.vision.geometry import length_of

# All are set by hand.
_ROUNDS = ((5, 12), (5, 60), (1, 3), (1, 12), (3, 60))  # the fewest frames of a piece, and the longest gap
_COURSE_FRAMES = 20
_MEETING = 1.2  # two heads that are this close may have been taken for each other
_FARTHEST = 5.0  # across a gap
_LEAST_VARIANCE = 0.08**2  # of a place about its course
_USUAL_VARIANCE = 0.3**2  # of a piece that is too short to tell
_LEAST_USUAL_STEP = 0.05
_TURNING = 0.3  # the share of its velocity by which a course changes
_COST_OF_GAP = 1.0  # for each factor e in its length
_COST_OF_OTHER_SWING = 1.0  # likewise
_COST_OF_CHANGE = 0.5  # for each logit by which one piece is less like a head
_COST_OF_ENDING = 5.0
_LEAST_SIGHTINGS = 4  # of a track that is kept


@dataclass(frozen=True)
class _Ends:
    """The first or the last ends of some pieces.

    Attributes
    ----------
    frames : (pieces,) int array
    places, velocities : (pieces, 2) float array
        Of the course in that frame.
    place_variances, velocity_variances : (pieces,) float array
        How unsure they are.
    swings : (pieces,) float array
        The variance of the head about its course.
    counts, logits : (pieces,) float array
        The sightings that this rests on, and how like a head they are.
    """

    frames: Integers
    places: Floats
    velocities: Floats
    place_variances: Floats
    velocity_variances: Floats
    swings: Floats
    counts: Floats
    logits: Floats

    @classmethod
    def of(cls, pieces: Sequence[Track], head_length: float, usual_step: float, last: bool) -> "_Ends":
        """Fit the courses. That of a short piece is drawn toward standing still."""
        near = slice(None, -_COURSE_FRAMES - 1, -1) if last else slice(_COURSE_FRAMES)
        points = np.zeros((len(pieces), _COURSE_FRAMES, 2))
        logits = np.full((len(pieces), _COURSE_FRAMES), np.nan)
        for row, piece in enumerate(pieces):
            points[row, : len(piece)] = piece.centres[near] / head_length
            logits[row, : len(piece)] = piece.spot_logits[near]
        is_seen = np.isfinite(logits)
        counts = is_seen.sum(axis=1)
        times = np.arange(_COURSE_FRAMES) * (-1 if last else 1) * is_seen
        mean_times = times.sum(axis=1) / counts
        mean_points = (points * is_seen[..., None]).sum(axis=1) / counts[:, None]
        times = (times - mean_times[:, None]) * is_seen
        points = (points - mean_points[:, None]) * is_seen[..., None]

        spread = np.square(times).sum(axis=1)
        rise = (times[..., None] * points).sum(axis=1)
        scatter = (np.square(points).sum(axis=(1, 2)) - np.square(rise).sum(axis=1) / np.maximum(spread, 0.5)) / 2
        guess = 1 / counts**2
        swings = (scatter + guess * _USUAL_VARIANCE) / (np.maximum(counts - 2, 0) + guess) + _LEAST_VARIANCE
        # A swing lasts several frames, so these do not average it out as they would noise.
        errors = swings * np.sqrt(counts)
        sureness = spread + errors / usual_step**2
        velocities = rise / sureness[:, None]
        return cls(
            frames=np.array([piece.stop - 1 if last else piece.start for piece in pieces]),
            places=mean_points - mean_times[:, None] * velocities,
            velocities=velocities,
            place_variances=swings,
            velocity_variances=errors / sureness + np.square(_TURNING * length_of(velocities)) / 2,
            swings=swings,
            counts=counts,
            logits=np.minimum(np.nanmean(logits, axis=1), 1),
        )


def mend(pieces: Sequence[Track], head_length: float) -> list[Track]:
    """Join pieces, the long ones first, and drop what is left of a few sightings. `head_length` is in pixels."""
    if not pieces:
        return []
    usual_step = _usual_step(pieces, head_length)
    tracks = _cut_at_meetings(pieces, head_length)
    for least_frames, longest_gap in _ROUNDS:
        long = [track for track in tracks if len(track) >= least_frames]
        short = [track for track in tracks if len(track) < least_frames]
        tracks = _joined(long, head_length, usual_step, longest_gap) + short
    tracks = [track for track in tracks if track.is_seen.sum() >= _LEAST_SIGHTINGS]
    return sorted(tracks, key=lambda track: (track.start, *track.centres[0]))


def _usual_step(pieces: Sequence[Track], head_length: float) -> float:
    """Give how far a brisk object of this video goes in a frame."""
    steps = [length_of(piece.centres[-1] - piece.centres[0]) / (len(piece) - 1) for piece in pieces if len(piece) > 4]
    return max(float(np.percentile(steps, 90)) / head_length if steps else 0, _LEAST_USUAL_STEP)


def _cut_at_meetings(pieces: Sequence[Track], head_length: float) -> list[Track]:
    """Cut a piece wherever another ends or begins beside it: the one spot of two heads may go on as either."""
    long = [piece for piece in pieces if len(piece) >= _LEAST_SIGHTINGS]
    if not long:
        return list(pieces)
    owners = np.repeat(np.arange(len(long)), list(map(len, long)))
    frames = np.concatenate([piece.frames for piece in long])
    # Frames lie so far apart that only the same one is near.
    points = np.column_stack([np.concatenate([piece.centres for piece in long]) / head_length, frames * 2 * _MEETING])
    tree = KDTree(points, balanced_tree=False)
    firsts = np.flatnonzero(np.diff(owners, prepend=-1))
    lasts = np.append(firsts[1:], len(owners)) - 1
    cuts: list[set[int]] = [set() for _ in long]
    for ends, after in ((firsts, 0), (lasts, 1)):
        for end, near in zip(ends, tree.query_ball_point(points[ends], _MEETING), strict=True):
            for point in near:
                cuts[owners[point]].add(int(frames[end]) + after)
    cut = [piece for piece in pieces if len(piece) < _LEAST_SIGHTINGS]
    for piece, own in zip(long, cuts, strict=True):
        cut += [piece.between(*span) for span in pairwise(sorted(own | {piece.start, piece.stop}))]
    return cut


def _joined(pieces: list[Track], head_length: float, usual_step: float, longest_gap: int) -> list[Track]:
    if not pieces:
        return []
    lasts = _Ends.of(pieces, head_length, usual_step, last=True)
    firsts = _Ends.of(pieces, head_length, usual_step, last=False)
    earlier, later = _possible_pairs(lasts, firsts, longest_gap)
    earlier, later = best_pairs(earlier, later, _COST_OF_ENDING - _costs(lasts, earlier, firsts, later, usual_step))
    next_of = dict(zip(earlier.tolist(), later.tolist(), strict=True))
    tracks = []
    for row in np.setdiff1d(np.arange(len(pieces)), later).tolist():
        chain = [row]
        while chain[-1] in next_of:
            chain.append(next_of[chain[-1]])
        tracks.append(Track.joined([pieces[each] for each in chain]))
    return tracks


def _possible_pairs(lasts: _Ends, firsts: _Ends, longest_gap: int) -> tuple[Integers, Integers]:
    """List the rows of the last and the first ends that lie near each other, and in the right order."""
    frame_length = 2 * _FARTHEST / longest_gap
    ahead = KDTree(np.column_stack([lasts.places, (lasts.frames + (longest_gap + 1) / 2) * frame_length]))
    behind = KDTree(np.column_stack([firsts.places, firsts.frames * frame_length]))
    pairs = ahead.sparse_distance_matrix(behind, _FARTHEST, p=np.inf, output_type="ndarray")
    return pairs["i"], pairs["j"]


def _costs(lasts: _Ends, earlier: Integers, firsts: _Ends, later: Integers, usual_step: float) -> Floats:
    """Give the negative log odds that some last ends go on as some first ones."""
    gaps = firsts.frames[later] - lasts.frames[earlier]
    before, after = lasts.velocity_variances[earlier], firsts.velocity_variances[later]
    share = (before / (before + after))[:, None]
    velocities = (1 - share) * lasts.velocities[earlier] + share * firsts.velocities[later]
    misses = firsts.places[later] - lasts.places[earlier] - gaps[:, None] * velocities
    variances = lasts.place_variances[earlier] + firsts.place_variances[later]
    costs = surprise(np.square(misses).sum(axis=1), variances + gaps**2 * before * after / (before + after))

    turns = np.square(firsts.velocities[later] - lasts.velocities[earlier]).sum(axis=1)
    of_any_two = surprise(turns, np.full(len(turns), 2 * usual_step**2))
    costs += surprise(turns, before + after) - of_any_two

    counts = np.minimum(lasts.counts[earlier], firsts.counts[later])
    swings = np.abs(np.log(lasts.swings[earlier] / firsts.swings[later])) / 2
    costs += _COST_OF_OTHER_SWING * swings * counts / (counts + _LEAST_SIGHTINGS)
    costs += _COST_OF_CHANGE * np.abs(lasts.logits[earlier] - firsts.logits[later])
    return costs + _COST_OF_GAP * np.log(gaps)
