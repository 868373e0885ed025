"""Run one slide of an ejaculate into an ordinary results folder, and keep its figures there."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image
from pydantic import BaseModel

from napari_gametes.core.errors import GametesError, InputError, ResultsError
from napari_gametes.core.formats import DAMAGED_FILE_ERRORS, Format, json_object, validated
from napari_gametes.core.progress import Progress, no_progress
from napari_gametes.io.atomic import atomic, write_text
from napari_gametes.io.discovery import image_files
from napari_gametes.sperm.settings import MORPHOLOGY, MOTILITY, SLIDES, VIABILITY, SpermSettings
from napari_gametes.sperm.stills.analysis import SpermStills
from napari_gametes.sperm.stills.summary import NOT_GRADED
from napari_gametes.sperm.tracking.workflow import MotilityWorkflow
from napari_gametes.study.batch import run_batch
from napari_gametes.study.opening import open_review
from napari_gametes.study.protocols.options import CallOptions, GivenProtocol, find_protocol
from napari_gametes.study.results.folder import ResultsFolder
from napari_gametes.study.review import Review
from napari_gametes.study.user_data import UserJournals
from napari_gametes.study.workflow import Workflow, Workflows

FIGURES_FORMAT = Format[dict[str, Any]]("slide figures", ResultsError)
FIGURES_FILE = "figures.json"
IMAGE_FILE = "field.jpg"

_WORKFLOWS: Workflows = {("sperm", "analyze"): SpermStills, ("sperm", "track"): MotilityWorkflow}
_COUNTED_BY = {MOTILITY: "cells_in_view", MORPHOLOGY: "distinct_scored"}
_TUNED_TO_MORPHOLOGY = ("as_published", "segmentation", "fit", "polarity", "head_length", "threshold", "crops")
_IMAGE_SIDE = 900  # pixels; half a printed page's width
_JPEG_QUALITY = 85


class SlideFigures(BaseModel, frozen=True):
    """The results of one slide.

    Attributes
    ----------
    values : dict of str to float
        The known numbers and flags in its row of samples.csv.
    cells : dict of str to float
        The number of cells behind each percentage and mean. It is 0 if that value is provisional.
    counted : float
        Its count toward the cells that a verdict needs.
    note : str
    problem : str
        Why none of its values can decide a verdict. Usually empty.
    has_errors : bool
        Whether any of its files failed.
    set_up, inputs : str
        Hashes of the settings, and of the files and their corrections.
    content_hashes : list of str
        Of its images, by which their corrections are found.
    """

    values: dict[str, float] = {}
    cells: dict[str, float] = {}
    counted: float = 0
    note: str = ""
    problem: str = ""
    has_errors: bool = False
    set_up: str = ""
    inputs: str = ""
    content_hashes: list[str] = []

    @classmethod
    def from_review(cls, slide: str, review: Review[Any]) -> Self:
        """Take the figures of a slide's one sample, with the review's current corrections."""
        row = review.summaries()[0]
        cells = review.results.denominators(review.groups)[0]
        numbers = {name: value for name, value in row.items() if not isinstance(value, str | None)}
        counted = cells["percent_viable"] if slide == VIABILITY else row[_COUNTED_BY[slide]]
        problems = {
            f"has errors in {len(review.images.errors)} of its files": review.images.errors,
            "could not be counted reliably": row["unreliable"],
            "has fields that disagree by more than chance": row.get("fields_disagree"),
            "mixes images whose heads plainly differ in size or stain": row.get("mixed"),
            "gives no motility, which needs the videos' pixel size and frame rate": (
                slide == MOTILITY and counted and np.isnan(row["percent_motile"])
            ),
            "has too many heads whose colour cannot be read": (
                slide == VIABILITY and row["scored"] and np.isnan(row["percent_viable"])
            ),
        }
        return cls(
            values={name: float(value) for name, value in numbers.items() if np.isfinite(value)},
            cells=cells,
            counted=counted,
            note=row["note"].replace(NOT_GRADED, "").strip() if slide == VIABILITY else row["note"],
            problem=next((problem for problem, is_so in problems.items() if is_so), ""),
            has_errors=bool(review.images.errors),
        )

    @classmethod
    def read(cls, results: Path) -> Self | None:
        """Read the figures in a slide's results folder. Without intact ones, the slide must be run again."""
        path = results / FIGURES_FILE
        with suppress(*DAMAGED_FILE_ERRORS):
            contents = json_object(path.read_bytes())
            return validated(cls, FIGURES_FORMAT.migrate(contents, contents["format"], path))
        return None

    @staticmethod
    def discard(results: Path) -> None:
        """Delete a slide's stored figures and image. Its results and corrections stay."""
        for name in (FIGURES_FILE, IMAGE_FILE):
            (results / name).unlink(missing_ok=True)


def slide_workflows(
    protocol: GivenProtocol, settings: SpermSettings, model: Any, finder: Any
) -> dict[str, Workflow[Any]]:
    """Set up each slide's workflow. A pixel size among the `settings` is that of the videos.

    Only the morphology slide uses the model, and only the viability slide the stain.
    """
    stills = SpermSettings(**settings.model_dump(exclude_unset=True, exclude={"pixel_size", "prefer_own_pixel_size"}))
    found = None if protocol is None else find_protocol(protocol, SpermSettings)
    chosen = {
        MOTILITY: CallOptions.from_call(SpermSettings, found, settings, None, finder, "track"),
        MORPHOLOGY: CallOptions.from_call(SpermSettings, found, stills, model, finder),
        VIABILITY: CallOptions.from_call(SpermSettings, found and found.for_viability(), stills, None, finder),
    }
    defaults = {name: field.default for name, field in SpermSettings.model_fields.items()}
    of_ejaculate = {name: defaults[name] for name in (*SpermSettings.names_in("ejaculate", "report"), "dilution")}
    own: dict[str, dict[str, Any]] = {
        MOTILITY: {},
        MORPHOLOGY: {"stain": "none", "gate": ""},
        VIABILITY: {name: defaults[name] for name in _TUNED_TO_MORPHOLOGY} | {"parts": False},
    }
    return {
        slide: (MotilityWorkflow if slide == MOTILITY else SpermStills).create(
            options.settings.replaced(**of_ejaculate, **own[slide]),
            options.model if slide == MORPHOLOGY else None,
            options.finder,
        )
        for slide, options in chosen.items()
    }


def slide_folders(ejaculate: Path) -> dict[str, Path]:
    """Return the folder of each slide that an ejaculate has, whatever its letter case."""
    folders: dict[str, Path] = {}
    for path in sorted(ejaculate.iterdir()):
        slide = path.name.strip().lower()
        if slide in SLIDES and path.is_dir() and folders.setdefault(slide, path) != path:
            raise InputError(f"{ejaculate} has both '{folders[slide].name}' and '{path.name}'. Merge them.")
    return folders


@dataclass(frozen=True)
class SlideRun:
    """One `slide` to bring up to date: its `folder` of images, its `results` folder, and the ejaculate's `dilution`."""

    slide: str
    workflow: Workflow[Any]
    folder: Path
    results: Path
    dilution: float = 1

    @property
    def set_up(self) -> str:
        """A hash of everything in the protocol that decides the slide's figures."""
        analysis = self.workflow.analysis
        groups: list[Any] = ["method", "main", "advanced", "files", "tracking" if self.slide == MOTILITY else "colour"]
        names = set(analysis.settings.names_in(*groups)) - {"sample_by"}
        learned = [each and each.fingerprint for each in (analysis.model, analysis.finder)]
        return _hash([analysis.settings.model_dump(include=names, exclude_defaults=True), learned])

    def is_current(self, stored: SlideFigures) -> bool:
        """Test whether stored figures are of the present settings, files and corrections."""
        return (stored.set_up, stored.inputs) == (self.set_up, self._inputs(stored.content_hashes))

    def run(self, jobs: int | None, progress: Progress = no_progress) -> SlideFigures:
        """Analyse the files that are new, apply the corrections, and store the figures and an image of one field."""
        name = re.escape(self.folder.parent.name)
        one_sample = f"/({name})/{re.escape(self.folder.name)}(?:/|$)"
        workflow = self.workflow.with_settings(sample_by=one_sample, dilution=self.dilution)
        try:
            run_batch(workflow, self.folder, self.results, jobs=jobs, overwrite=True, progress=progress)
            review = open_review(self.results, _WORKFLOWS, as_written=True)
        except GametesError as error:
            errors = ResultsFolder(self.results).read_errors() if isinstance(error, ResultsError) else {}
            SlideFigures.discard(self.results)
            cause = next(iter(errors.values()), str(error)).rstrip(".")
            return self._store(SlideFigures(problem=f"could not be analysed: {cause}", has_errors=True))
        hashes = sorted({each.content_hash for record in review.records.values() for each in record.metadata})
        state = {"inputs": self._inputs(hashes), "content_hashes": hashes}
        figures = SlideFigures.from_review(self.slide, review).model_copy(update=state)
        with atomic(self.results / IMAGE_FILE) as temporary:
            Image.fromarray(review.results.example_image(_IMAGE_SIDE)).save(
                temporary, "JPEG", quality=_JPEG_QUALITY, subsampling=0
            )
        return self._store(figures)

    def _store(self, figures: SlideFigures) -> SlideFigures:
        figures = figures.model_copy(update={"set_up": self.set_up})
        write_text(self.results / FIGURES_FILE, json.dumps({"format": FIGURES_FORMAT.version} | figures.model_dump()))
        return figures

    def _inputs(self, content_hashes: Iterable[str]) -> str:
        journals = UserJournals("sperm").folder
        files = [(path.relative_to(self.folder).as_posix(), *_size_and_time(path)) for path in image_files(self.folder)]
        corrections = [self.results / "corrections.jsonl", *(journals / f"{each}.jsonl" for each in content_hashes)]
        return _hash([files, sum(_size_and_time(path)[0] for path in corrections), self.dilution])


def _size_and_time(path: Path) -> tuple[int, int]:
    try:
        status = path.stat()
    except OSError:
        return 0, 0
    return status.st_size, status.st_mtime_ns


def _hash(value: object) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
