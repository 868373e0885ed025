"""A taught finder: what it has learned, how it finds heads, and its file."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from napari_gametes.core.errors import SettingsError
from napari_gametes.io.archive import Header
from napari_gametes.learning.model_file import fingerprint, flattened, read_model, restored, write_model
from napari_gametes.learning.weights import Weights, in_use
from napari_gametes.sperm.head_size import clear_length, is_same_magnification
from napari_gametes.sperm.segment.find import Found, find_at, find_in_field
from napari_gametes.sperm.segment.outline import OUTLINE_JOB, trace_closely
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.sperm.teach import candidates, spots
from napari_gametes.sperm.teach.candidates import Candidates, candidates_in
from napari_gametes.sperm.teach.spots import Reduced, SpotMap
from napari_gametes.vision.arrays import Array, Floats
from napari_gametes.vision.colour import Channels

KIND = "sperm finder"


@dataclass(frozen=True)
class Search:
    """How the networks look at a microscope's fields.

    Attributes
    ----------
    head_length : float
        Of the marked heads, in pixels.
    searched_length : float
        The head length that the detector is told. 0 where it does well when left to work that out in each field.
    in_negative : bool
        Whether it is then shown the negative.
    """

    head_length: float
    searched_length: float = 0.0
    in_negative: bool = False

    def propose(self, weights: Weights, channels: Channels, own: Found) -> Found:
        """Give what the networks find in a picture, in which they found `own` when left to themselves."""
        if self.searched_length:
            return find_at(weights, channels.negative() if self.in_negative else channels, self.searched_length)
        if clear_length(own.traces.poses.lengths, own.probabilities) is None:
            return find_in_field(channels, None, [self.head_length], weights)
        return own


@dataclass(frozen=True, eq=False)
class Rules:
    """What was fitted to the marks.

    Attributes
    ----------
    spot_filter : (spots.FEATURES + 1,) float array
        The slopes, and then the intercept.
    correction : (len(candidates.FEATURES) + 1,) float array
        Likewise. It is added to the bundled judge's logit.
    least_contrast : float
        An object that is fainter is left to the bundled judge, so that an empty field's noise is never taken for heads.
    """

    spot_filter: Floats
    correction: Floats
    least_contrast: float

    def logits(self, objects: Candidates) -> Floats:
        """Give the (objects,) logits that they are heads."""
        corrections = objects.features @ self.correction[:-1] + self.correction[-1]
        is_faint = objects.contrasts < self.least_contrast
        return objects.bundled_logits + np.where(is_faint, np.minimum(corrections, 0), corrections)


@dataclass(frozen=True, eq=False)
class Finder:
    """Finds the heads of one microscope. `teach_finder` makes it, and ``finder=`` takes it or its file.

    Attributes
    ----------
    weights : dict of str to str
        The networks that it builds on, by job. It keeps them in later releases.
    search : Search or None
    rules : Rules or None
        Both are None where teaching did not help. It then finds just what the bundled finder does.
    name : str
        What lists and results call it.
    """

    weights: Weights = field(default_factory=dict)
    search: Search | None = None
    rules: Rules | None = None
    name: str = "taught"

    @property
    def is_taught(self) -> bool:
        """Whether it differs from the bundled finder."""
        return self.rules is not None

    @cached_property
    def fingerprint(self) -> str:
        """A hash of what it has learned."""
        return fingerprint(*self._contents())

    def find(self, channels: Channels, head_length: float | None = None) -> Found:
        """Find every object that may be a head. A field of another magnification is left to the networks.

        Parameters
        ----------
        channels : Channels
            The picture.
        head_length : float, optional
            In pixels, where the user has set it.

        Returns
        -------
        Found
        """
        if self.search is None or self.rules is None:
            return find_in_field(channels, head_length)
        taught_length = self.search.head_length
        if head_length and not is_same_magnification(head_length, taught_length):
            return find_in_field(channels, head_length)

        own = find_in_field(channels, None, weights=self.weights)
        own_length = clear_length(own.traces.poses.lengths, own.probabilities)
        is_other_size = own_length is not None and not is_same_magnification(own_length, taught_length)
        if is_other_size and not self.search.searched_length:
            return self._traced_as_now(own, channels)

        spot_map = SpotMap.from_filter(Reduced.from_channels(channels, taught_length), self.rules.spot_filter)
        proposed = self.search.propose(self.weights, channels, own)
        objects = candidates_in(self.weights, channels, proposed, spot_map, taught_length)
        found = Found(objects.traces, self.rules.logits(objects))
        # Here the networks cannot be sure of the size, so another one is believed only if it explains more.
        explains_more = own.plain_area > found.plain_area
        if explains_more and not is_same_magnification(float(np.median(own.plain_lengths)), taught_length):
            found = own
        return self._traced_as_now(found, channels)

    def save(self, path: str | Path) -> None:
        """Write it to a file. It holds no picture."""
        write_model(path, KIND, *self._contents())

    def _traced_as_now(self, found: Found, channels: Channels) -> Found:
        """Outline the objects with the current network, which a model expects, if this finder keeps an older one."""
        if self.weights[OUTLINE_JOB] == in_use(OUTLINE_JOB):
            return found
        return Found(trace_closely(in_use(OUTLINE_JOB), channels, found.traces.poses), found.logits)

    def _contents(self) -> tuple[Header, dict[str, Array]]:
        arrays = {}
        if self.search and self.rules:
            arrays = flattened("search", self.search) | flattened("rules", self.rules)
        return {"weights": self.weights}, arrays


def check_takes_finder(settings: SpermSettings) -> None:
    """Refuse the settings under which no finder runs."""
    if not settings.takes_finder:
        raise SettingsError("A taught finder is for whole fields, and not for crops or the paper's segmentation.")


def load_finder(finder: Finder | str | Path | None) -> Finder | None:
    """Read a finder's file. A finder, or None, is passed through."""
    if finder is None or isinstance(finder, Finder):
        return finder
    path = Path(finder)

    def build(header: Header, arrays: dict[str, Array]) -> Finder:
        if not arrays:
            return Finder(name=path.stem)
        search = Search(
            head_length=float(arrays["search.head_length"]),
            searched_length=float(arrays["search.searched_length"]),
            in_negative=bool(arrays["search.in_negative"]),
        )
        rules = restored(Rules, "rules", arrays)
        shapes = rules.spot_filter.shape, rules.correction.shape
        if shapes != ((spots.FEATURES + 1,), (len(candidates.FEATURES) + 1,)) or search.head_length < 1:
            raise ValueError("its numbers do not fit together")
        return Finder(dict(header["weights"]), search, rules, path.stem)

    return read_model(path, KIND, build)
