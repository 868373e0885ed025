"""The Analysis protocol: all that batch runs, review, storage and the shared widgets know of a gamete."""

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
"""From a frame's number to the (height, width) label image that stands in for its segmentation, if there is one."""


def no_masks(frame: int) -> None:
    """Leave every frame to the segmentation."""


class TrainedPart(Protocol):
    """What a user teaches or trains, and results keep a copy of."""

    @property
    def name(self) -> str:
        """What lists and reports call it."""

    @property
    def fingerprint(self) -> str:
        """A hash of what it has learned."""

    def save(self, path: str | Path) -> None:
        """Write it to a file."""


class Model(TrainedPart, Protocol):
    """What judges cells."""

    @property
    def warning(self) -> str:
        """Why its verdicts should not be trusted. Usually empty."""

    @property
    def has_training_images(self) -> bool:
        """Whether it keeps its training cells, and so can be fitted again."""

    def without_training_images(self) -> Self:
        """Make a copy that keeps none."""


class Scorer(Protocol):
    """How the cells of one sample are scored."""

    @property
    def note(self) -> str:
        """Why there is no verdict, or what was assumed to give one."""

    def score(self, cells: Any, pixel_size: float | None) -> Any:
        """Do the slow part of judging one frame's cells, on which neither a threshold nor a label bears."""

    def same_as(self, other: Self) -> bool:
        """Tell whether two scorers give the same scores, so that a review need not work them out again."""


class DuplicateFinder(Protocol):
    """The views of one sample so far."""

    def match(self, appearance: Any, follows_in_stack: bool = False) -> int | None:
        """Remember the next view, and give the number of an earlier one that shows the same cells."""


@dataclass(frozen=True)
class Representatives(Generic[CellsType]):
    """A bounded, even choice of a sample's counted cells, without repeats and without those that a person left out.

    Attributes
    ----------
    cells : Cells
        From many frames, joined.
    are_calibrated : bool
        Whether all of their pictures have a pixel size.
    """

    cells: CellsType
    are_calibrated: bool


class Analysis(Protocol):
    """One gamete's analysis, with its settings and model. It is immutable, and is sent to worker processes.

    The first pass, `extract`, finds each picture's cells, which are stored. The second scores each sample from what
    is stored: `choose_scorer`, `result_columns` and `summarise`. A new threshold or a correction repeats only the second.

    Attributes
    ----------
    settings_type, cells_type : type
        The gamete's own settings and cells.
    exclusions : tuple of str
        The statuses, other than `scored`, that it gives.
    counted_statuses : tuple of str
        Those of a sample's cells: `scored`, and any of a cell that gets no verdict but still counts.
    excluding_labels : tuple of str
        The labels by which a person leaves a cell out.
    class_kind : {"label", "class"}
        The kind of correction that gives a cell its class.
    plausible_size : PlausibleSize
        By which a wrong pixel size is noticed.
    measures : Measures
        What is measured of each cell.
    cell_table : Table
        With one row a cell.
    part_tables : tuple of Table
        With one row a part.
    summary_columns : tuple of Column
        What `summarise` adds to samples.csv.
    tracked_samples : Table or None
        The samples.csv of the gamete's videos, if limits apply to it. One protocol holds the limits of both.
    layers : tuple of ResultLayer
        How results are shown in napari, from the bottom up.
    report : ReportStyle
        How they are shown in the report.
    settings : Settings
        Of the `settings_type`.
    model : Model or None
        Without its training pictures. None where each sample is its own reference.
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
    takes_size_hints: ClassVar[bool] = False
    layers: ClassVar[tuple[ResultLayer, ...]]
    report: ClassVar[ReportStyle]

    settings: Any
    model: Model | None

    @classmethod
    def create(cls, settings: Any, model: Any = None, progress: Progress = ...) -> Self:
        """Make the analysis from its settings, and a model, a model file, a bundled model's name or None."""

    @classmethod
    def from_stored(cls, settings: Any, model_path: Path, model_name: str) -> Self:
        """Make the analysis of stored results again, from their copy of the model and the name that it had."""

    @property
    def weights(self) -> dict[str, str]:
        """The name of each network that it runs, by its job."""

    def with_settings(self, settings: Any) -> Self:
        """Make a copy with other settings, and the same model."""

    def extract(self, picture: Picture, masks: Masks = no_masks, likely_sizes: Sequence[float] = ()) -> Iterator[Any]:
        """Find the cells of a picture, and give those of each focal plane in turn."""

    def merge_planes(self, picture: Picture, planes: list[Any], has_masks: bool = False) -> list[Any] | None:
        """Leave each cell of a focal stack in one of its planes. None leaves every plane a view of its own.

        With `has_masks`, a user gave the cells' outlines.
        """

    def measure_drawn(self, picture: Picture, outlines: Floats, other_planes: Iterable[Picture] = ()) -> Any:
        """Make cells from (cells, vertices, 2) outlines that a person drew on a picture of one plane.

        The `other_planes` of its focal stack are read only if they are asked for.
        """

    def crop_examples(self, picture: Picture, cells: Any, classes: Sequence[str]) -> list[Example]:
        """Cut labelled cells out of a picture of one plane, with as much around them as training needs."""

    def scorer_for(self, representatives: Representatives[Any]) -> Scorer:
        """Decide how a sample is scored."""

    def result_columns(self, frame: ScoredFrame[Any]) -> Rows:
        """Give the columns of the `cell_table` that are neither a cell's place nor its measures. It must be quick."""

    def colours(self, rows: Rows) -> list[str]:
        """Give the colour of each row of the `cell_table`."""

    def answers(self, frame: ScoredFrame[Any]) -> Rows:
        """Give each cell's answer to each question that a sample is summed up by; None or "" if it does not count."""

    def percentages(self, findings: Collection[Finding]) -> Sequence[Percentage]:
        """List the percentages of a samples.csv in which these findings occur. The first is the headline."""

    def summarise(self, distinct: Counts, scorer: Any) -> Row:
        """Give a sample's values of the `summary_columns`, and anything to add to its `note`."""

    def appearance(self, cells: Any) -> Any:
        """Describe the cells of one view, briefly, for `duplicate_finder`."""

    def duplicate_finder(self) -> DuplicateFinder:
        """Begin to look for repeated views in one sample."""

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

    def is_reliable(self, distinct: Counts) -> bool:
        """Return whether a sample's cells were found with enough confidence for limits to give a verdict."""
        return True

    def withheld_percentages_note(self, distinct: Counts, scorer: Any) -> str:
        """Return the reason why a sample gets no percentages, or an empty string."""
        return ""


Analyses = Mapping[str, type[Analysis]]
"""Each gamete's analysis, by the name that stored results give it."""
