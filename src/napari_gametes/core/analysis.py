"""The `Analysis` interface, through which batch runs, reviews, storage and widgets handle still images of a gamete."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Protocol, Self

import numpy as np

from napari_gametes.core.cells import Cells, CellsType
from napari_gametes.core.errors import SettingsError

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from napari_gametes.core.columns import Column, Row, Rows, Table
    from napari_gametes.core.corrections import Kind
    from napari_gametes.core.examples import Example
    from napari_gametes.core.frame import ScoredFrame
    from napari_gametes.core.layers import ResultLayer
    from napari_gametes.core.measures import Measures
    from napari_gametes.core.picture import Picture
    from napari_gametes.core.pixel_size import PlausibleSize
    from napari_gametes.core.progress import Progress
    from napari_gametes.core.report import ReportStyle
    from napari_gametes.core.settings import Settings
    from napari_gametes.core.tally import Counts, Finding, Percentage
    from napari_gametes.vision.arrays import Array, Floats, Integers

Masks = Callable[[int], "Array | None"]
"""A function from a frame number to the (height, width) label image that replaces its segmentation, or to None."""


def no_masks(frame: int) -> None:
    """Return no mask, so that every frame is segmented."""


class TrainedPart(Protocol):
    """A model or finder that the user trained. Results keep a copy of it."""

    @property
    def name(self) -> str:
        """Its name in lists and reports."""

    @property
    def fingerprint(self) -> str:
        """A hash of its fitted parameters."""

    def save(self, path: str | Path) -> None:
        """Write it to a file."""


class Model(TrainedPart, Protocol):
    """A model that classifies cells."""

    @property
    def warning(self) -> str:
        """The reason why its predictions should not be trusted. Usually empty."""

    @property
    def has_training_images(self) -> bool:
        """Whether it keeps its training cells, and so can be fitted again."""

    def without_training_images(self) -> Self:
        """Return a copy without the training images."""


class Scorer(Protocol):
    """Scores the cells of one sample."""

    @property
    def note(self) -> str:
        """The reason why there is no verdict, or the assumption that was made to reach one."""

    def score(self, cells: Any, pixel_size: float | None) -> Any:
        """Score one frame's cells. This is the slow step, which depends on neither a threshold nor a label."""

    def same_as(self, other: Self) -> bool:
        """Return whether two scorers give the same scores, so that a review need not compute them again."""


class DuplicateFinder(Protocol):
    """Remembers the fields of view of one sample, to recognise those that occur twice."""

    def match(self, appearance: Any, follows_in_stack: bool = False) -> int | None:
        """Add the next view, and return the number of an earlier view of the same cells, or None."""


@dataclass(frozen=True)
class Representatives(Generic[CellsType]):
    """An evenly spaced subset of a sample's counted cells, of limited size, without duplicates or rejected cells.

    Attributes
    ----------
    cells : Cells
        The cells, joined from many frames.
    are_calibrated : bool
        Whether all of their images have a pixel size.
    landmarks : sequence of arrays
        The analysis's `landmarks` of each distinct view.
    views : sequence of (Cells, float or None)
        The `cells` view by view, each with its pixel size in µm.
    """

    cells: CellsType
    are_calibrated: bool
    landmarks: Sequence[Floats] = ()
    views: Sequence[tuple[CellsType, float | None]] = ()


class Analysis(Protocol):
    """One gamete's analysis, with its settings and model. It is immutable, and is sent to worker processes.

    The first pass, `extract`, finds the cells of each image, and they are stored. The second pass scores each sample
    from its stored cells, through `scorer_for`, `result_columns` and `summarise`. A new threshold or a correction
    repeats only the second pass.

    Attributes
    ----------
    settings_type, cells_type : type
        The gamete's subclasses of `Settings` and `Cells`.
    exclusions : tuple of str
        The statuses other than `scored` that a cell can get.
    counted_statuses : tuple of str
        The statuses that count as a cell of the sample: `scored`, and any that count without a verdict.
    excluding_labels : tuple of str
        The labels with which the user excludes a cell.
    class_kind : {"label", "class"}
        The kind of correction that sets a cell's class.
    plausible_size : PlausibleSize
        The range of cell sizes outside which the pixel size is reported as wrong.
    measures : Measures
        The measurements of each cell.
    cell_table : Table
        The table with one row per cell.
    part_tables : tuple of Table
        The tables with one row per part.
    summary_columns : tuple of Column
        The columns that `summarise` adds to samples.csv.
    tracked_samples : Table or None
        The samples.csv of the gamete's videos, if limits apply to it. One protocol holds the limits for both tables.
    ejaculate_measures : collection of str
        The further names that a limit may have, which apply to no single sample.
    takes_size_hints : bool
        Whether sparse frames are searched again at the `likely_sizes`.
    layers : tuple of ResultLayer
        The napari layers of the results, from the bottom up.
    report : ReportStyle
        The presentation of the results in the report.
    settings : Settings
        An instance of `settings_type`.
    model : Model or None
        The model without its training images, or None if each sample is its own reference.
    """

    settings_type: ClassVar[type[Settings]]
    cells_type: ClassVar[type[Cells]]
    exclusions: ClassVar[tuple[str, ...]]
    counted_statuses: ClassVar[tuple[str, ...]]
    excluding_labels: ClassVar[tuple[str, ...]]
    class_kind: ClassVar[Kind]
    plausible_size: ClassVar[PlausibleSize]
    measures: ClassVar[Measures[Any]]
    cell_table: ClassVar[Table]
    part_tables: ClassVar[tuple[Table, ...]] = ()
    summary_columns: ClassVar[tuple[Column, ...]]
    tracked_samples: ClassVar[Table | None] = None
    ejaculate_measures: ClassVar[Collection[str]] = ()
    takes_size_hints: ClassVar[bool] = False
    layers: ClassVar[tuple[ResultLayer, ...]]
    report: ClassVar[ReportStyle]

    settings: Any
    model: Model | None

    @classmethod
    def create(cls, settings: Any, model: Any = None, progress: Progress = ...) -> Self:
        """Create the analysis from its settings and a model, a model file, a bundled model's name or None."""

    @classmethod
    def from_stored(cls, settings: Any, model_path: Path, model_name: str) -> Self:
        """Recreate the analysis of stored results from their copy of the model and its original name."""

    @property
    def weights(self) -> dict[str, str]:
        """The name of each network that it runs, by its job."""

    def with_settings(self, settings: Any) -> Self:
        """Return a copy with other settings and the same model."""

    def extract(self, picture: Picture, masks: Masks = no_masks, likely_sizes: Sequence[float] = ()) -> Iterator[Any]:
        """Find the cells in an image, and yield those of each focal plane in turn."""

    def merge_planes(self, picture: Picture, planes: list[Any], has_masks: bool = False) -> list[Any] | None:
        """Assign each cell of a focal stack to one plane, or return None to treat the planes as separate views.

        `has_masks` is true if the user supplied the cells' outlines.
        """

    def measure_drawn(self, picture: Picture, outlines: Floats, other_planes: Iterable[Picture] = ()) -> Any:
        """Return cells for the (cells, vertices, 2) outlines that the user drew on a single-plane image.

        The `other_planes` of its focal stack are read lazily.
        """

    def crop_examples(self, picture: Picture, cells: Any, classes: Sequence[str]) -> list[Example]:
        """Crop labelled cells from a single-plane image, with the margin that training needs."""

    def scorer_for(self, representatives: Representatives[Any]) -> Scorer:
        """Choose the scorer for a sample."""

    def result_columns(self, frame: ScoredFrame[Any]) -> Rows:
        """Return the columns of the `cell_table` other than the positions and measures. This must be fast."""

    def colours(self, rows: Rows) -> list[str]:
        """Return the colour of each row of the `cell_table`."""

    def answers(self, frame: ScoredFrame[Any]) -> Rows:
        """Return each cell's value in each category that the summary counts: None or "" if the cell is left out."""

    def percentages(self, findings: Collection[Finding]) -> Sequence[Percentage]:
        """Return the percentages of a samples.csv in which these findings occur, with the main one first."""

    def summarise(self, distinct: Counts, scorer: Any) -> Row:
        """Return a sample's values for the `summary_columns`, any addition to its `note`, and any withheld means."""

    def appearance(self, cells: Any) -> Any:
        """Return a compact description of one view's cells for the `duplicate_finder`."""

    def duplicate_finder(self) -> DuplicateFinder:
        """Return a new duplicate finder for one sample."""

    def matches_stored_cells(self, picture: Picture, cells: Any) -> bool:
        """Return whether stored cells were found in this image of one plane."""

    # The members below are optional. Their defaults suit a gamete that lacks the feature.

    @property
    def finder(self) -> TrainedPart | None:
        """The finder that the user taught, or None for the bundled one."""
        return None

    def with_finder(self, finder: Any, name: str = "") -> Self:
        """Return a copy that uses a taught finder, its file, or None. A `name` replaces the finder's own."""
        if finder is not None:
            raise SettingsError("A taught finder is for sperm. Oocytes take none.")
        return self

    def own_size(self, cells: Any) -> float | None:
        """Return the typical size of a frame's cells in pixels, or None if it has too few to estimate it."""
        return None

    def likely_sizes(self, of_like_frames: Sequence[float], pixel_size: float | None) -> tuple[float, ...]:
        """Return the cell sizes at which to search a sparse frame again, given the `own_size` of similar frames."""
        return ()

    def landmarks(self, cells: Any) -> Floats | None:
        """Describe all of one view's objects briefly, if the scorer compares their places between views."""
        return None

    def save_reference(self, scorer: Any, path: Path, sample: str) -> None:
        """Write the template that a sample was compared with, if it was its own reference."""
        return

    def tabulate_parts(self, frame: ScoredFrame[Any]) -> Mapping[str, Rows]:
        """Return the rows of each of the `part_tables`, by table name."""
        return {}

    @property
    def draws_parts(self) -> bool:
        """Whether a results folder gets the images of `draw_part_masks` beside each mask."""
        return False

    def draw_part_masks(self, cells: Any, shape: tuple[int, int], dtype: DTypeLike) -> Iterable[Integers]:
        """Draw the (height, width) label images of one frame's parts."""
        return ()

    def frame_to_show(self, frame: ScoredFrame[Any], row: int) -> int:
        """Return the frame from which a cell's thumbnail is cropped: its own, or another plane of its focal stack."""
        return frame.place.frame

    def uncertainties(self, frame: ScoredFrame[Any]) -> Floats:
        """Return the (cells,) probability that each object was misclassified as a cell or as debris."""
        return np.zeros(len(frame.cells))

    def is_reliable(self, distinct: Counts, scorer: Any) -> bool:
        """Return whether a sample's results are certain enough for limits to give a verdict."""
        return True

    def withheld_percentages_note(self, distinct: Counts, scorer: Any) -> str:
        """Return the reason why a sample gets no percentages, or an empty string."""
        return ""


Analyses = Mapping[str, type[Analysis]]
"""Each gamete's analysis, by the name that stored results give it."""
