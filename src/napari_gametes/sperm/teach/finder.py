"""A taught finder: its fitted parameters, how it finds heads, and its file."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from napari_gametes.core.errors import SettingsError
from napari_gametes.io.archive import Header
from napari_gametes.learning.model_file import (
    dataclass_from_arrays,
    dataclass_to_arrays,
    fingerprint,
    open_model_file,
    write_model,
)
from napari_gametes.learning.weights import Weights, current_weights_name
from napari_gametes.sperm.heads import is_same_magnification, median_clear_length
from napari_gametes.sperm.segment.find import ScoredObjects, find_in_field, find_once
from napari_gametes.sperm.segment.outline import OUTLINE_JOB, trace_precisely
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.sperm.teach.candidates import (
    FEATURES,
    PIXEL_FEATURE_COUNT,
    Candidates,
    ReducedImage,
    SpotMap,
    find_candidates,
)
from napari_gametes.vision.arrays import Array, Floats
from napari_gametes.vision.colour import Channels

_FILE_KIND = "sperm finder"


@dataclass(frozen=True)
class SearchParameters:
    """How the detector network searches the fields of one microscope. The attributes' names are keys in the file.

    Attributes
    ----------
    head_length : float
        The length of the marked heads, in pixels.
    searched_length : float
        The head length at which the detector is run. It is 0 if the detector estimates the scale of each field well.
    in_negative : bool
        Whether the image is inverted first. It applies only with a `searched_length`.
    """

    head_length: float
    searched_length: float = 0.0
    in_negative: bool = False

    def propose(self, weights: Weights, channels: Channels, bundled: ScoredObjects) -> ScoredObjects:
        """Return the objects that the networks find with these parameters. `bundled` is their result without any."""
        if self.searched_length:
            return find_once(weights, channels.negative() if self.in_negative else channels, self.searched_length)
        if median_clear_length(bundled.traces.poses.lengths, bundled.probabilities) is None:
            return find_in_field(channels, None, [self.head_length], weights)
        return bundled


@dataclass(frozen=True, eq=False)
class Coefficients:
    """The two logistic regressions that were fitted to the marks. The attributes' names are keys in the file.

    Attributes
    ----------
    spot_filter : (PIXEL_FEATURE_COUNT + 1,) float array
        The slopes, followed by the intercept.
    correction : (len(FEATURES) + 1,) float array
        The same for a correction that is added to the bundled finder's logit.
    least_contrast : float
        The correction never raises the logit of a fainter object, so that an empty field's noise gives no heads.
    """

    spot_filter: Floats
    correction: Floats
    least_contrast: float

    def rescore(self, candidates: Candidates) -> Floats:
        """Return the (objects,) logits that the candidates are heads."""
        corrections = candidates.features @ self.correction[:-1] + self.correction[-1]
        is_faint = candidates.contrasts < self.least_contrast
        return candidates.bundled_logits + np.where(is_faint, np.minimum(corrections, 0), corrections)


@dataclass(frozen=True, eq=False)
class Finder:
    """A head finder for one microscope. `teach_finder` makes it, and any ``finder=`` argument takes it or its file.

    Attributes
    ----------
    weights : dict of str to str
        The names of the networks that it builds on, by job. It keeps using them in later releases.
    search : SearchParameters or None
    coefficients : Coefficients or None
        Both are None if teaching did not help. The finder then gives the same results as the bundled one.
    name : str
        The name that lists and results show.
    """

    weights: Weights = field(default_factory=dict)
    search: SearchParameters | None = None
    coefficients: Coefficients | None = None
    name: str = "taught"

    def __repr__(self) -> str:
        """Describe the finder in one line."""
        detail = f"for heads of {self.search.head_length:.1f} px" if self.search else "same as the bundled finder"
        return f"<Finder {self.name!r}: {detail}>"

    @property
    def is_taught(self) -> bool:
        """Whether it differs from the bundled finder."""
        return self.coefficients is not None

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the fitted parameters."""
        return fingerprint(*self._file_contents())

    def find(self, channels: Channels, head_length: float | None = None) -> ScoredObjects:
        """Find every object in an image that may be a head.

        A field of another magnification is left to the bundled networks. `head_length` is in pixels, and is given if
        the user has set it.
        """
        if self.search is None or self.coefficients is None:
            return find_in_field(channels, head_length)
        taught_length = self.search.head_length
        if head_length and not is_same_magnification(head_length, taught_length):
            return find_in_field(channels, head_length)

        bundled = find_in_field(channels, None, weights=self.weights)
        bundled_length = median_clear_length(bundled.traces.poses.lengths, bundled.probabilities)
        is_other_size = bundled_length is not None and not is_same_magnification(bundled_length, taught_length)
        if is_other_size and not self.search.searched_length:
            return self._update_outlines(bundled, channels)

        reduced = ReducedImage.from_channels(channels, taught_length)
        spot_map = SpotMap.from_filter(reduced, self.coefficients.spot_filter)
        proposed = self.search.propose(self.weights, channels, bundled)
        candidates = find_candidates(self.weights, channels, proposed, spot_map, taught_length)
        found = ScoredObjects(candidates.traces, self.coefficients.rescore(candidates))
        # The networks' estimate of the size is unreliable here. Accept another size only if its heads cover more area.
        covers_more = bundled.clear_area > found.clear_area
        if covers_more and not is_same_magnification(float(np.median(bundled.clear_lengths)), taught_length):
            found = bundled
        return self._update_outlines(found, channels)

    def save(self, path: str | Path) -> None:
        """Write the finder to a file, which contains no image data."""
        write_model(path, _FILE_KIND, *self._file_contents())

    def _update_outlines(self, found: ScoredObjects, channels: Channels) -> ScoredObjects:
        """Outline the objects again with the current network, as models expect, if this finder uses an older one."""
        if self.weights[OUTLINE_JOB] == current_weights_name(OUTLINE_JOB):
            return found
        return ScoredObjects(
            trace_precisely(current_weights_name(OUTLINE_JOB), channels, found.traces.poses), found.logits
        )

    def _file_contents(self) -> tuple[Header, dict[str, Array]]:
        arrays = {}
        if self.search and self.coefficients:
            arrays = dataclass_to_arrays("search", self.search) | dataclass_to_arrays("rules", self.coefficients)
        return {"weights": self.weights}, arrays


def check_finder_applies(settings: SpermSettings) -> None:
    """Raise a `SettingsError` if a taught finder would be ignored with these settings."""
    if not settings.takes_finder:
        raise SettingsError("A taught finder is for whole fields, and not for crops or the paper's segmentation.")


def load_finder(finder: Finder | str | Path | None) -> Finder | None:
    """Read a finder from its file. A `Finder` or None is returned as it is."""
    if finder is None or isinstance(finder, Finder):
        return finder
    path = Path(finder)
    archive = open_model_file(path, _FILE_KIND)
    arrays = archive.arrays
    if not arrays:
        return Finder(name=path.stem)
    try:
        search = SearchParameters(
            head_length=float(arrays["search.head_length"]),
            searched_length=float(arrays["search.searched_length"]),
            in_negative=bool(arrays["search.in_negative"]),
        )
        coefficients = dataclass_from_arrays(Coefficients, "rules", arrays)
        weights = dict(archive.header["weights"])
    except (ValueError, KeyError) as error:
        raise archive.damage_error(error) from error
    shapes = coefficients.spot_filter.shape, coefficients.correction.shape
    if shapes != ((PIXEL_FEATURE_COUNT + 1,), (len(FEATURES) + 1,)) or search.head_length < 1:
        raise archive.damage_error("its parameters are inconsistent")
    return Finder(weights, search, coefficients, path.stem)
