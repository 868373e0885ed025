"""The `Analysis` of still images of oocytes."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from napari_gametes.core.analysis import Analysis, Masks, Representatives, no_masks
from napari_gametes.core.cells import BORDER, REJECTED, SCORED, SMALL, UNRESOLVED
from napari_gametes.core.classes import append_new_names, class_colours
from napari_gametes.core.columns import Row, Rows
from napari_gametes.core.corrections import Kind
from napari_gametes.core.examples import Example
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.picture import Picture
from napari_gametes.core.pixel_size import PlausibleSize
from napari_gametes.core.progress import Progress, no_progress
from napari_gametes.core.region import select_in_region
from napari_gametes.core.tally import CLASSED, Counts, Finding, Percentage, class_percentage
from napari_gametes.learning.weights import Weights
from napari_gametes.oocyte.classify.model import OocyteScorer, PolarBodyModel, choose_scorer, weights_for
from napari_gametes.oocyte.classify.stage_training import crop_oocytes
from napari_gametes.oocyte.classify.training import choose_model
from napari_gametes.oocyte.measure import MEASURES, diameter
from napari_gametes.oocyte.migrations import stored_cells_match_image
from napari_gametes.oocyte.oocytes import COUNTED_STATUSES, NOT_WHOLE, Oocytes
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.oocyte.stills.columns import (
    OOCYTES,
    PIPETTES,
    POLAR_BODIES,
    SUMMARY_COLUMNS,
    VISIBLE,
    cell_results,
    pipette_rows,
    polar_body_rows,
    result_columns,
    summary_values,
)
from napari_gametes.oocyte.stills.duplicates import Appearance, DuplicateFinder, describe_view
from napari_gametes.oocyte.stills.extract import examine_outlines, extract_oocytes
from napari_gametes.oocyte.stills.focal_stacks import merge_focal_stack, search_all_planes
from napari_gametes.oocyte.stills.layers import LAYERS
from napari_gametes.oocyte.stills.report import REPORT
from napari_gametes.study.stills.api import ImageResult
from napari_gametes.study.stills.workflow import StillsWorkflow
from napari_gametes.vision import palette
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.pyramid import Pyramid

# Set by hand, with room on both sides of mammals' oocytes.
_POSSIBLE_OOCYTE = PlausibleSize(diameter, min_um=15, max_um=600, wording="an oocyte {} µm across")


@dataclass(frozen=True)
class OocyteAnalysis(Analysis):
    """Trace oocytes and find their polar bodies. `Analysis` describes each member.

    Attributes
    ----------
    settings : OocyteSettings
        The user's settings.
    model : PolarBodyModel
        The user's model, or the bundled one that matches the settings.
    """

    settings: OocyteSettings
    model: PolarBodyModel

    settings_type = OocyteSettings
    cells_type = Oocytes
    exclusions = (BORDER, SMALL, UNRESOLVED, *NOT_WHOLE, REJECTED)
    counted_statuses = COUNTED_STATUSES
    excluding_labels = (REJECTED,)
    class_kind: ClassVar[Kind] = "class"
    plausible_size = _POSSIBLE_OOCYTE
    measures = MEASURES
    cell_table = OOCYTES
    part_tables = (POLAR_BODIES, PIPETTES)
    summary_columns = SUMMARY_COLUMNS
    layers = LAYERS
    report = REPORT

    @classmethod
    def create(
        cls,
        settings: OocyteSettings,
        model: PolarBodyModel | str | Path | None = None,
        progress: Progress = no_progress,
    ) -> Self:
        """Choose the classifier. As published, changed HOG or PCA settings fit a new one, which is slow."""
        return cls(settings, choose_model(settings, model, progress).without_training_images())

    @classmethod
    def from_stored(cls, settings: OocyteSettings, model_path: Path, model_name: str) -> Self:
        """Load the model of stored results."""
        return cls(settings, replace(cls.create(settings, model_path).model, name=model_name))

    @property
    def weights(self) -> Weights:
        """The finder's networks, and the model's own where it keeps one."""
        return weights_for(self.settings, self.model)

    def with_settings(self, settings: OocyteSettings) -> Self:
        """Return a copy with other settings."""
        return replace(self, settings=settings)

    def extract(
        self, picture: Picture, masks: Masks = no_masks, likely_sizes: Sequence[float] = ()
    ) -> Iterator[Oocytes]:
        """Find the oocytes in each focal plane."""
        for plane, frame in enumerate(picture.frames):
            grey = picture.grey(plane)
            cells = extract_oocytes(grey, self.settings, self.model, masks(frame))
            yield select_in_region(cells, self.settings.region, grey.shape)

    def merge_planes(self, picture: Picture, planes: list[Oocytes], has_masks: bool = False) -> list[Oocytes] | None:
        """Keep each oocyte in its sharpest plane, with its polar bodies from all, if the planes are of one field."""
        return merge_focal_stack(picture, planes, self.settings, self.model, has_masks)

    def measure_drawn(self, picture: Picture, outlines: Floats, other_planes: Iterable[Picture] = ()) -> Oocytes:
        """Search every plane for polar bodies around the (cells, vertices, 2) membranes that the user drew."""
        cells = examine_outlines(Pyramid(picture.grey()), outlines, self.settings, self.model)
        pictures = sorted([picture, *other_planes], key=lambda each: each.frames[0])
        if len(pictures) == 1:
            return cells
        stack = replace(
            picture, planes=[each.planes[0] for each in pictures], frames=[each.frames[0] for each in pictures]
        )
        planes = [cells if each is picture else cells[:0] for each in pictures]
        return search_all_planes(stack, planes, self.settings, self.model)[pictures.index(picture)]

    def crop_examples(self, picture: Picture, cells: Oocytes, classes: Sequence[str]) -> list[Example]:
        """Crop each oocyte with its zona."""
        return crop_oocytes(picture, cells, classes)

    def scorer_for(self, representatives: Representatives[Oocytes]) -> OocyteScorer:
        """Check that the model's classes of whole cells, if it has any, suit the sample."""
        cells = representatives.cells
        return choose_scorer(cells[cells.usable_for_training], self.model, self.settings)

    def result_columns(self, frame: ScoredFrame[Oocytes]) -> Rows:
        """Apply the minimum score and the user's corrections."""
        return result_columns(frame)

    def tabulate_parts(self, frame: ScoredFrame[Oocytes]) -> dict[str, Rows]:
        """List the polar bodies and the pipettes."""
        return {POLAR_BODIES.name: polar_body_rows(frame), PIPETTES.name: pipette_rows(frame)}

    def frame_to_show(self, frame: ScoredFrame[Oocytes], row: int) -> int:
        """Return the frame of the cell's best polar body, or the cell's own frame if it has none."""
        body_frame = frame.rows["polar_body_frame"][row]
        return frame.place.frame if np.isnan(body_frame) else int(body_frame)

    def colours(self, rows: Rows) -> list[str]:
        """Colour cells by their class, and leave grey those that have none and no verdict."""
        colours = class_colours(self.settings.classes, rows["class"])
        return [
            colours[name] if name or status == SCORED else palette.EXCLUDED
            for name, status in zip(rows["class"], rows["status"], strict=True)
        ]

    def answers(self, frame: ScoredFrame[Oocytes]) -> Rows:
        """Return each cell's polar body verdict and its class."""
        return cell_results(frame)

    def percentages(self, findings: Collection[Finding]) -> tuple[Percentage, ...]:
        """Return the percentage with a visible polar body and, if any cell has a class, one for each class."""
        found = sorted(answer for question, answer in findings if question == CLASSED)
        names = filter(None, append_new_names(self.settings.classes, [*self.model.classes, *found])) if found else ()
        by_class = map(class_percentage, names)
        return (
            VISIBLE,
            *(replace(each, name="class_visible") if each.name == VISIBLE.name else each for each in by_class),
        )

    def summarise(self, distinct: Counts, scorer: OocyteScorer) -> Row:
        """Return the oocyte-specific summary columns, and a note on the cells that the percentages exclude."""
        return summary_values(distinct)

    def appearance(self, cells: Oocytes) -> Appearance:
        """Describe a view's oocytes."""
        return describe_view(cells)

    def duplicate_finder(self) -> DuplicateFinder:
        """Return a new finder of duplicate oocytes."""
        return DuplicateFinder()

    def matches_stored_cells(self, picture: Picture, cells: Oocytes) -> bool:
        """Check the image at the stored cells' positions."""
        return stored_cells_match_image(cells, picture.grey())


class OocyteResult(ImageResult[Oocytes]):
    """The oocytes of one image or file."""

    @cached_property
    def polar_bodies(self) -> pd.DataFrame:
        """One row for each polar body, as in polar_bodies.csv."""
        return self._table(POLAR_BODIES)

    @cached_property
    def pipettes(self) -> pd.DataFrame:
        """One row for each pipette, as in pipettes.csv."""
        return self._table(PIPETTES)


class OocyteStills(StillsWorkflow):
    """The workflow for still images of oocytes."""

    analysis_type = OocyteAnalysis
