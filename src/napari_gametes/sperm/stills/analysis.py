"""The `Analysis` of still images of sperm."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from numpy.typing import DTypeLike

from napari_gametes.core.analysis import Analysis, Masks, Representatives, no_masks
from napari_gametes.core.cells import (
    BLURRED,
    BORDER,
    DEBRIS,
    HOOKED,
    MISSING,
    OVERLAP,
    REJECTED,
    SCORED,
    SMALL,
    UNRESOLVED,
)
from napari_gametes.core.columns import Row, Rows
from napari_gametes.core.corrections import Kind
from napari_gametes.core.examples import Example
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.picture import Picture
from napari_gametes.core.progress import Progress, no_progress
from napari_gametes.core.region import select_in_region
from napari_gametes.core.tally import Counts, Finding, Percentage
from napari_gametes.learning.weights import Weights
from napari_gametes.sperm.classify.labelled import PLAUSIBLE_HEAD_SIZE, crop_heads
from napari_gametes.sperm.classify.mixture import find_mixture
from napari_gametes.sperm.classify.model import (
    DEBRIS_CLASSES,
    SpermModel,
    adapt_settings_to_model,
    load_model,
    weights_for,
)
from napari_gametes.sperm.classify.scoring import Scorer, choose_scorer, effective_threshold
from napari_gametes.sperm.ejaculate.columns import OWN_MEASURES
from napari_gametes.sperm.heads import Heads, expected_head_lengths, median_head_length
from napari_gametes.sperm.measure import MEASURES
from napari_gametes.sperm.migrations import shows_stored_cells
from napari_gametes.sperm.parts.masks import draw_part_masks
from napari_gametes.sperm.segment.find import MIN_SCORED_LENGTH
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.sperm.stain.viability import pixels_for_finding
from napari_gametes.sperm.stills.columns import HEADS, classify_heads
from napari_gametes.sperm.stills.duplicates import DuplicateFinder, ViewSummary, summarise_view
from napari_gametes.sperm.stills.dust import describe_objects, find_dust
from napari_gametes.sperm.stills.extract import add_parts_and_intensities, describe_drawn_heads, extract_heads
from napari_gametes.sperm.stills.focal_stacks import select_sharpest_heads
from napari_gametes.sperm.stills.layers import LAYERS, head_colours
from napari_gametes.sperm.stills.report import REPORT
from napari_gametes.sperm.stills.summary import (
    FINDING_PERCENTAGES,
    SUMMARY_COLUMNS,
    class_percentages,
    head_answers,
    head_uncertainties,
    is_unreliable,
    summary_values,
    withheld_percentages_note,
)
from napari_gametes.sperm.teach.finder import Finder, check_finder_applies, load_finder
from napari_gametes.sperm.tracking.columns import MOTILITY_SAMPLES
from napari_gametes.study.stills.workflow import StillsWorkflow
from napari_gametes.vision.arrays import Floats, Integers
from napari_gametes.vision.colour import Channels


@dataclass(frozen=True)
class SpermAnalysis(Analysis):
    """Find, measure and score sperm heads. `Analysis` describes each member.

    Attributes
    ----------
    settings : SpermSettings
        The user's settings, with the values that the model imposes.
    model : SpermModel or None
        Without one, each sample is its own reference.
    finder : Finder or None
        A taught finder, or None for the bundled one.
    """

    settings: SpermSettings
    model: SpermModel | None
    finder: Finder | None = None

    settings_type = SpermSettings
    cells_type = Heads
    exclusions = (OVERLAP, BLURRED, UNRESOLVED, HOOKED, BORDER, SMALL, DEBRIS, REJECTED, MISSING)
    counted_statuses = (SCORED,)
    excluding_labels = (REJECTED, *DEBRIS_CLASSES)
    class_kind: ClassVar[Kind] = "label"
    plausible_size = PLAUSIBLE_HEAD_SIZE
    measures = MEASURES
    cell_table = HEADS
    summary_columns = SUMMARY_COLUMNS
    tracked_samples = MOTILITY_SAMPLES
    ejaculate_measures = tuple(OWN_MEASURES)
    takes_size_hints = True
    layers = LAYERS
    report = REPORT

    @classmethod
    def create(
        cls, settings: SpermSettings, model: SpermModel | str | Path | None = None, progress: Progress = no_progress
    ) -> Self:
        """Load the model, and adopt its normalisation of the heads."""
        loaded = load_model(model)
        return cls(adapt_settings_to_model(loaded, settings), loaded.without_training_images() if loaded else None)

    @classmethod
    def from_stored(cls, settings: SpermSettings, model_path: Path, model_name: str) -> Self:
        """Load the stored model without checking the threshold, which release 0.1.0 accepted with any model."""
        analysis = cls.create(settings.replaced(threshold=None), model_path)
        model = replace(analysis.model, name=model_name) if analysis.model else None
        return cls(analysis.settings.changed(threshold=settings.threshold), model)

    @property
    def weights(self) -> Weights:
        """The finder's networks, and the model's own where it keeps one."""
        weights = weights_for(self.settings, self.model)
        of_finder = self.finder.weights if self.finder else {}
        return weights | {f"{job}-of-finder": name for job, name in of_finder.items() if name != weights.get(job)}

    @property
    def threshold(self) -> float:
        """The deviation under which a head passes."""
        return effective_threshold(self.settings, self.model)

    def with_settings(self, settings: SpermSettings) -> Self:
        """Return a copy with other settings."""
        return replace(self, settings=settings)

    def with_finder(self, finder: Finder | str | Path | None, name: str = "") -> Self:
        """Return a copy that uses a taught finder. A finder that teaching left unchanged counts as the bundled one."""
        loaded = load_finder(finder)
        if loaded is None or not loaded.is_taught:
            return replace(self, finder=None)
        check_finder_applies(self.settings)
        return replace(self, finder=replace(loaded, name=name or loaded.name))

    def extract(self, picture: Picture, masks: Masks = no_masks, likely_sizes: Sequence[float] = ()) -> Iterator[Heads]:
        """Find the heads in each focal plane, with their parts and colours."""
        for plane, frame in enumerate(picture.frames):
            channels = Channels.from_pixels(pixels_for_finding(picture, plane, self.settings.stain))
            heads = extract_heads(channels, self.settings, masks(frame), self.model, likely_sizes, self.finder)
            heads = select_in_region(heads, self.settings.region, channels.shape)
            yield add_parts_and_intensities(heads, picture, self.settings, self.model, plane, channels)

    def own_size(self, cells: Heads) -> float | None:
        """Return the median length of a field's heads."""
        return median_head_length(cells)

    def likely_sizes(self, of_like_frames: Sequence[float], pixel_size: float | None) -> tuple[float, ...]:
        """Return head lengths to try in a sparse field, unless the settings or a taught finder fix the size."""
        settings = self.settings.effective()
        if self.finder or settings.head_length or settings.crops or settings.segmentation == "paper":
            return ()
        return expected_head_lengths(of_like_frames, pixel_size)

    def merge_planes(self, picture: Picture, planes: list[Heads], has_masks: bool = False) -> list[Heads] | None:
        """Keep each head in its sharpest plane, if the planes are of one field."""
        return select_sharpest_heads(picture, planes)

    def measure_drawn(self, picture: Picture, outlines: Floats, other_planes: Iterable[Picture] = ()) -> Heads:
        """Measure the heads whose (heads, vertices, 2) outlines the user drew."""
        channels = Channels.from_pixels(pixels_for_finding(picture, 0, self.settings.stain))
        heads = describe_drawn_heads(channels, outlines, self.settings, self.model)
        if self.settings.effective().segmentation != "paper":
            heads.status[(heads.status == SCORED) & (heads.poses.lengths < MIN_SCORED_LENGTH)] = UNRESOLVED
        return add_parts_and_intensities(heads, picture, self.settings, self.model, channels=channels)

    def crop_examples(self, picture: Picture, cells: Heads, classes: Sequence[str]) -> list[Example]:
        """Crop each head with the start of its tail, and flag the outlines that the networks would not reproduce."""
        examples = crop_heads(picture, cells, classes)
        if self.settings.effective().segmentation == "paper":
            return [replace(example, is_from_paper_segmentation=True) for example in examples]
        if self.settings.crops:
            return examples
        is_from_mask = np.isnan(cells.head_probability).tolist()  # or drawn, since the finder scored neither
        return [replace(example, is_drawn=flag) for example, flag in zip(examples, is_from_mask, strict=True)]

    def scorer_for(self, representatives: Representatives[Heads]) -> Scorer:
        """Check that the model suits the sample, or make the sample its own reference."""
        scorer = choose_scorer(representatives.cells, self.model, self.settings, representatives.are_calibrated)
        return replace(scorer, dust=find_dust(representatives.landmarks), mixture=find_mixture(representatives.views))

    def landmarks(self, cells: Heads) -> Floats:
        """Describe a field's objects, among which dust on the camera is sought."""
        return describe_objects(cells)

    def save_reference(self, scorer: Scorer, path: Path, sample: str) -> None:
        """Write the template that a sample without a model was compared with."""
        if self.model is None and scorer.template is not None:
            scorer.save_reference(path, sample, self.weights)

    def result_columns(self, frame: ScoredFrame[Heads]) -> Rows:
        """Apply the threshold and the user's labels."""
        return classify_heads(frame, self.threshold)

    @property
    def draws_parts(self) -> bool:
        """Whether the settings ask for parts."""
        return self.settings.effective().parts

    def draw_part_masks(self, cells: Heads, shape: tuple[int, int], dtype: DTypeLike) -> Integers:
        """Draw the label images of each pixel's cell and part."""
        return draw_part_masks(cells, shape, dtype)

    def colours(self, rows: Rows) -> list[str]:
        """Colour heads by their class."""
        return head_colours(rows, self.settings.classes)

    def answers(self, frame: ScoredFrame[Heads]) -> Rows:
        """Return each head's class."""
        return head_answers(frame, is_taught=self.finder is not None)

    def uncertainties(self, frame: ScoredFrame[Heads]) -> Floats:
        """Return the uncertainties from the finder's probabilities."""
        return head_uncertainties(frame)

    def is_reliable(self, distinct: Counts, scorer: Scorer) -> bool:
        """Return whether the finder was confident enough about the heads, and they are of one slide."""
        return not (is_unreliable(distinct) or scorer.mixture.note)

    def withheld_percentages_note(self, distinct: Counts, scorer: Scorer) -> str:
        """Return why the percentages are withheld, if the heads were not found with confidence, or differ in stain."""
        return withheld_percentages_note(distinct, scorer)

    def percentages(self, findings: Collection[Finding]) -> list[Percentage]:
        """Return a percentage for each class, and those for the tails, droplets and colours."""
        return [*class_percentages(self.model, findings), *FINDING_PERCENTAGES]

    def summarise(self, distinct: Counts, scorer: Scorer) -> Row:
        """Return the sperm-specific summary columns and the sample's note."""
        return summary_values(distinct, scorer, self.settings, self.threshold)

    def appearance(self, cells: Heads) -> ViewSummary:
        """Describe a view's heads."""
        return summarise_view(cells)

    def duplicate_finder(self) -> DuplicateFinder:
        """Return a new finder of duplicate fields."""
        return DuplicateFinder()

    def matches_stored_cells(self, picture: Picture, cells: Heads) -> bool:
        """Crop the heads from the image again, and compare them with the stored ones."""
        return shows_stored_cells(cells, picture.grey())


class SpermStills(StillsWorkflow):
    """The workflow for still images of sperm."""

    analysis_type = SpermAnalysis
