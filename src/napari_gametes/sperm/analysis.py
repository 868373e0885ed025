"""The sperm analysis's one face: what batch runs, review and the widgets call."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from napari_gametes.core.analysis import Analysis, Masks, Representatives, no_masks
from napari_gametes.core.cells import EXCLUSIONS
from napari_gametes.core.columns import Row, Rows
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.picture import Picture
from napari_gametes.core.progress import Progress, ignore
from napari_gametes.core.tally import Share, Tally
from napari_gametes.learning.weights import Weights
from napari_gametes.sperm.classify.model import SpermModel, load_model, settings_for, weights_for
from napari_gametes.sperm.classify.scoring import Scorer, scorer_for, threshold_in_force
from napari_gametes.sperm.columns import HEADS, verdict_columns
from napari_gametes.sperm.extract import drawn_heads, extract_heads
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.layers import LAYERS, head_colours
from napari_gametes.sperm.measure import MEASURES
from napari_gametes.sperm.report import REPORT
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.sperm.summary import SUMMARY_COLUMNS, class_shares, shows_same_heads, summary_values
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.pyramid import Pyramid


@dataclass(frozen=True)
class SpermAnalysis(Analysis):
    """Find, measure and score sperm heads. The protocol describes each member.

    Attributes
    ----------
    settings : SpermSettings
        With what the model decides.
    model : SpermModel or None
        Without one, each sample is its own reference.
    """

    settings: SpermSettings
    model: SpermModel | None

    settings_type = SpermSettings
    cells_type = Heads
    exclusions = tuple(EXCLUSIONS)
    measures = MEASURES
    cell_table = HEADS
    part_tables = ()
    summary_columns = SUMMARY_COLUMNS
    layers = LAYERS
    report = REPORT

    @classmethod
    def create(
        cls, settings: SpermSettings, model: SpermModel | str | Path | None = None, progress: Progress = ignore
    ) -> Self:
        """Load the model, and let it decide how heads are normalised."""
        loaded = load_model(model)
        return cls(settings_for(loaded, settings), loaded.without_pictures() if loaded else None)

    @property
    def weights(self) -> Weights:
        """The finder's networks, and the model's own where it keeps one."""
        return weights_for(self.settings, self.model)

    @property
    def threshold(self) -> float:
        """The deviation under which a head passes."""
        return threshold_in_force(self.settings, self.model)

    def with_settings(self, settings: SpermSettings) -> Self:
        """Make a copy with other settings."""
        return replace(self, settings=settings)

    def with_model_name(self, name: str) -> Self:
        """Make a copy whose model has another name."""
        return replace(self, model=replace(self.model, name=name)) if self.model else self

    def extract(self, picture: Picture, masks: Masks = no_masks) -> Iterator[Heads]:
        """Find the heads in each focal plane."""
        for plane, frame in enumerate(picture.frames):
            yield extract_heads(picture.grey(plane), self.settings, masks(frame), self.model)

    def measure_drawn(self, picture: Picture, outlines: Floats) -> Heads:
        """Describe heads whose (heads, vertices, 2) outlines a person drew."""
        return drawn_heads(Pyramid(picture.grey()), outlines, self.settings, self.model)

    def scorer_for(self, choose_cells: Callable[[], Representatives[Heads]]) -> Scorer:
        """Check that the model suits the sample, or make the sample its own reference."""
        chosen = choose_cells()
        return scorer_for(chosen.cells, self.model, self.settings, chosen.are_calibrated)

    def save_reference(self, scorer: Scorer, path: Path, sample: str) -> None:
        """Write the template that a sample without a model was compared with."""
        if self.model is None and scorer.template is not None:
            scorer.save_reference(path, sample, self.weights)

    def judge(self, frame: ScoredFrame[Heads]) -> Rows:
        """Apply the threshold and a person's labels."""
        return verdict_columns(frame, self.threshold)

    def tabulate_parts(self, frame: ScoredFrame[Heads]) -> dict[str, Rows]:
        """Give no table: a head's findings all stand in its own row."""
        return {}

    def colours(self, rows: Rows) -> list[str]:
        """Colour heads by their class."""
        return head_colours(rows)

    def shows_same_cells(self, before: Rows, after: Rows) -> bool:
        """Compare where the heads lie."""
        return shows_same_heads(before, after)

    @cached_property
    def shares(self) -> list[Share]:
        """One for each class."""
        return class_shares(self.model)

    def has_verdicts(self, scorer: Scorer) -> bool:
        """Tell whether a model graded the sample. Its own reference cannot."""
        return bool(scorer.classes)

    def summarise(self, tally: Tally, scorer: Scorer) -> Row:
        """Give the sample's own columns, and its note."""
        return summary_values(tally, scorer, self.threshold)
