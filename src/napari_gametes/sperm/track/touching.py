"""Still heads that lie against another. The spotter sees one spot for both, and only the finder tells them apart."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.spatial.distance import cdist

from napari_gametes.sperm.track.drift import JITTER
from napari_gametes.sperm.track.follow import follow
from napari_gametes.sperm.track.track import Track
from napari_gametes.sperm.track.watch import Sightings
from napari_gametes.vision.geometry import length_of

# Both are set by hand.
_LEAST_LOOKS = 3  # in a row
_SAME_HEAD = 0.6  # head lengths, from a track that was hidden in that frame


def unspotted_tracks(
    unspotted: Mapping[int, Sightings], tracks: Sequence[Track], frame_count: int, head_length: float
) -> list[Track]:
    """Make tracks of the heads that the finder alone saw, again and again, at one place or drifting evenly.

    Parameters
    ----------
    unspotted : mapping of int to Sightings
        The finder's heads that no spot stood for, by the evenly spaced frames that it looked at.
    tracks : sequence of Track
        Those of the spots.
    frame_count : int
    head_length : float
        In pixels.

    Returns
    -------
    list of Track
    """
    looks = np.array(list(unspotted))
    if len(looks) < _LEAST_LOOKS:
        return []
    hidden: dict[int, list[np.ndarray]] = {frame: [] for frame in unspotted}
    for track in tracks:
        for frame in hidden.keys() & track.frames[~track.is_seen].tolist():
            hidden[frame].append(track.centre_in(frame))
    new = []
    for frame, heads in unspotted.items():
        distances = cdist(heads.centres, np.reshape(hidden[frame], (-1, 2)))
        new.append(heads[(distances > _SAME_HEAD * head_length).all(axis=1)])

    found = []
    reach = (looks[1] - looks[0]) // 2
    for piece in follow(new, head_length):
        if len(piece) < _LEAST_LOOKS:
            continue
        seen_in = looks[piece.frames]
        frames = np.arange(max(seen_in[0] - reach, 0), min(seen_in[-1] + reach + 1, frame_count))
        slope, intercept = np.polyfit(seen_in, piece.centres, deg=1)
        line = intercept + np.outer(frames, slope)
        if length_of(line[seen_in - frames[0]] - piece.centres).mean() < JITTER * head_length:
            finder_logits = np.full(len(frames), np.nan)
            finder_logits[seen_in - frames[0]] = piece.finder_logits
            found.append(Track(int(frames[0]), line, np.zeros(len(frames)), finder_logits))
    return found
