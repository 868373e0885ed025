"""Go through a video frame by frame, and say what is seen in each.

The finder looks at a few frames spread over the video, and teaches a `Spotter` from them. That sees every frame. The
finder goes on looking at one frame in `_LOOK_EVERY`, to tell sperm from debris.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.special import logit

from napari_gametes.core.cells import DEBRIS, SMALL
from napari_gametes.sperm.extract import extract_heads
from napari_gametes.sperm.head_size import likely_lengths
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.sperm.teach.finder import Finder
from napari_gametes.sperm.track.spotter import Lesson, Spotter
from napari_gametes.vision.arrays import Array, Floats

# All are set by hand.
_LOOK_EVERY = 15  # frames
_LESSONS = 4
_LEAST_HEADS = 10  # in all lessons together. With fewer, the finder looks at every frame itself
_SAME_OBJECT = 0.6  # head lengths, between a spot and the finder's centre
_SUREST = 0.99  # of one look; an object that the finder passes over is as surely no head
_WORTH_FOLLOWING = 0.05  # the probability from which an object of the finder's is a sighting
_USUAL_HEAD_LENGTH = 12.0  # pixels; stands in where no head was seen


@dataclass(frozen=True)
class Sightings:
    """The objects of one frame.

    Attributes
    ----------
    centres : (objects, 2) float array
        As (y, x).
    spot_logits : (objects,) float array
        That each is a head, by the spotter.
    finder_logits : (objects,) float array
        The same, by the finder. NaN in a frame that it did not look at.
    """

    centres: Floats
    spot_logits: Floats
    finder_logits: Floats

    def __getitem__(self, which: Array) -> "Sightings":
        """Pick objects by their rows, or by an (objects,) boolean array."""
        return Sightings(self.centres[which], self.spot_logits[which], self.finder_logits[which])


class Watcher:
    """Learns what the heads of one video look like, and then goes through it.

    Parameters
    ----------
    read : callable
        From a frame's number to its (height, width) float32 picture.
    frame_count : int
    settings : SpermSettings
        With the pixel size that counts.
    finder : Finder or None
        A taught one.

    Attributes
    ----------
    head_length : float
        In pixels.
    unspotted : dict of int to Sightings
        The finder's heads that no spot stood for, by frame. It is filled as the frames go by.
    head_counts : list of int
        Likewise, the finder's heads in each frame that it looked at.
    """

    def __init__(
        self, read: Callable[[int], Floats], frame_count: int, settings: SpermSettings, finder: Finder | None
    ) -> None:
        self._read = read
        self._frame_count = frame_count
        self._settings = settings
        self._finder = finder
        self.unspotted: dict[int, Sightings] = {}
        self.head_counts: list[int] = []

        every = min(_LOOK_EVERY, max(frame_count // _LESSONS, 1))
        looked_at = range(every // 2, frame_count, every)
        chosen = np.unique(np.linspace(0, len(looked_at) - 1, _LESSONS).round().astype(int))
        self._lessons = {looked_at[place]: self._first_look(read(looked_at[place])) for place in chosen}
        lengths = np.concatenate([lesson.head_lengths for lesson in self._lessons.values()])
        self.head_length = float(np.median(lengths)) if len(lengths) else settings.head_length or _USUAL_HEAD_LENGTH

        self._spotter = None
        self._looked_at = range(frame_count)
        if len(lengths) >= _LEAST_HEADS and not settings.as_published:
            self._spotter = Spotter.from_lessons(list(self._lessons.values()), self.head_length)
            self._looked_at = looked_at
        if len(lengths) >= _LESSONS and not (settings.head_length or settings.as_published or finder):
            self._settings = settings.model_copy(update={"head_length": self.head_length})  # spares the search for it

    def __iter__(self) -> Iterator[Sightings]:
        """Give each frame's sightings. The finder looks at one frame while the next few are spotted."""
        with ThreadPoolExecutor(1) as aside:
            for start in range(0, self._frame_count, _LOOK_EVERY):
                spotted = []
                for frame in range(start, min(start + _LOOK_EVERY, self._frame_count)):
                    grey = self._read(frame)
                    look = aside.submit(self._look_at, frame, grey) if frame in self._looked_at else None
                    spotted.append((frame, self._spot(grey), look))
                for frame, sightings, look in spotted:
                    yield self._with_look(frame, sightings, look.result()) if look else sightings

    def _look_at(self, frame: int, grey: Floats) -> Lesson:
        return self._lessons.get(frame) or self._look(grey)

    def _first_look(self, grey: Floats) -> Lesson:
        """Look at a frame of which nothing is known. With few heads, the pixel size suggests their length."""
        lesson = self._look(grey)
        likely = likely_lengths([], self._settings.pixel_size)
        return self._look(grey, likely) if likely and len(lesson.head_lengths) < _LESSONS else lesson

    def _look(self, grey: Floats, likely: Sequence[float] = ()) -> Lesson:
        heads = extract_heads(grey, self._settings, likely_lengths=likely, finder=self._finder)
        is_head = ~np.isin(heads.status, (DEBRIS, SMALL))
        # The paper's segmentation gives no probability, and a setting may rule out what the finder took for a head.
        probabilities = np.nan_to_num(heads.head_probability, nan=1)
        probabilities[~is_head & (probabilities > 0.5)] = 0
        return Lesson(grey, heads.centres, probabilities, heads.poses.lengths[is_head])

    def _spot(self, grey: Floats) -> Sightings:
        centres, logits = self._spotter.spots(grey) if self._spotter else (np.zeros((0, 2)), np.zeros(0))
        return Sightings(centres, logits, np.full(len(logits), np.nan))

    def _with_look(self, frame: int, spotted: Sightings, look: Lesson) -> Sightings:
        """Give each spot the finder's word. Without a spotter, the finder's objects are the sightings."""
        logits = logit(look.probabilities.clip(1 - _SUREST, _SUREST))
        found = Sightings(look.centres, logits, logits)
        self.head_counts.append(len(look.head_lengths))
        if self._spotter is None:
            return found[look.probabilities > _WORTH_FOLLOWING]
        distances = cdist(spotted.centres, look.centres) / self.head_length
        is_near = distances < _SAME_OBJECT
        # Where the finder has two objects on one head, the likelier speaks for it.
        spots, objects = linear_sum_assignment(np.where(is_near, distances - 1 - look.probabilities, 0))
        is_pair = is_near[spots, objects]
        finder_logits = np.full(len(spotted.centres), logit(1 - _SUREST))
        finder_logits[spots[is_pair]] = logits[objects[is_pair]]
        self.unspotted[frame] = found[np.setdiff1d(np.flatnonzero(logits > 0), objects[is_pair])]
        return replace(spotted, finder_logits=finder_logits)
