"""Assess the ejaculates of a study: run their slides, and write one row and one page for each."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from napari_gametes.core.errors import InputError, OtherResultsError, ResultsError
from napari_gametes.core.formats import DAMAGED_FILE_ERRORS, Format, json_object, validated
from napari_gametes.core.progress import Progress, no_progress
from napari_gametes.io.atomic import write_text
from napari_gametes.io.discovery import image_files, is_results_folder, natural_order, visible_entries
from napari_gametes.io.tables import write_table
from napari_gametes.sperm.classify.model import SpermModel
from napari_gametes.sperm.ejaculate.columns import EJACULATES
from napari_gametes.sperm.ejaculate.details import SHEET_NAME, EjaculateDetails, EjaculateSheet, read_sheet
from napari_gametes.sperm.ejaculate.page import PAGE_FILE, write_page
from napari_gametes.sperm.ejaculate.slides import SlideFigures, SlideRun, slide_folders, slide_workflows
from napari_gametes.sperm.ejaculate.verdict import Ejaculate
from napari_gametes.sperm.settings import MORPHOLOGY, MOTILITY, SLIDES, VIABILITY, SpermSettings
from napari_gametes.sperm.teach.finder import Finder
from napari_gametes.study.groups.names import quote_names
from napari_gametes.study.groups.sheet import Sheet
from napari_gametes.study.limits import check_limit_names
from napari_gametes.study.parallel.workers import start_workers
from napari_gametes.study.protocols.options import CallOptions, GivenProtocol
from napari_gametes.study.workflow import Workflow

DETAILS_FORMAT = Format[dict[str, Any]]("ejaculate details", ResultsError)

_DETAILS_FILE = "ejaculates.json"  # marks the output folder, and keeps the entries of earlier sheets
_SLIDES_PER_PROCESS = 4
_NO_STAIN = SlideFigures(problem="cannot be read, since no viability stain is set")


@dataclass(frozen=True, repr=False)
class Assessment:
    """The results of `assess_ejaculates`.

    Attributes
    ----------
    folder : Path
        Holds ejaculates.csv, and a folder for each ejaculate with its page and its slides' results.
    ejaculates : sequence
        The figures, limits and reasons behind each row of the `table`.
    notes : sequence of str
        On the sheets.
    """

    folder: Path
    ejaculates: Sequence[Ejaculate]
    notes: Sequence[str] = ()

    def __repr__(self) -> str:
        """Describe the results in one line."""
        return f"<Assessment: {len(self.ejaculates)} ejaculates, in {str(self.folder)!r}>"

    @property
    def table(self) -> pd.DataFrame:
        """One row for each ejaculate, as in ejaculates.csv."""
        return pd.DataFrame([each.row for each in self.ejaculates], columns=EJACULATES.names).astype({"doses": "Int64"})

    def page(self, name: str) -> Path:
        """Return the path of an ejaculate's page to sign."""
        return self.folder / name / PAGE_FILE


def assess_ejaculates(
    study: str | Path,
    out: str | Path,
    settings: SpermSettings | None = None,
    *,
    sheet: str | Path | None = None,
    protocol: GivenProtocol = None,
    model: SpermModel | str | Path | None = None,
    finder: Finder | str | Path | None = None,
    only: Collection[str] | None = None,
    jobs: int | None = None,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> Assessment:
    """Analyse each slide of each ejaculate, and give its verdict and its doses. Repeating the call resumes it.

    Workers start as new processes, so a script needs the ``if __name__ == "__main__":`` guard.

    Parameters
    ----------
    study : str or Path
        Holds one folder for each ejaculate, with any of the subfolders `motility`, `morphology` and `viability`.
    out : str or Path
        The folder for the results.
    settings : SpermSettings, optional
        A pixel size in them is that of the videos. With a protocol, only the values that were set explicitly apply.
    sheet : str or Path, optional
        A table with the column `sample`, and any of `animal`, `date`, `volume_ml`, `dilution` and `operator`. Its rows
        override those of the study's own sheet.csv. An ejaculate in neither keeps what an earlier sheet said.
    protocol : str, Path or Protocol, optional
        It supplies an objective for each slide, and everything else that the other arguments leave unset.
    model, finder : optional
        As for `analyze_files`. The model classifies the morphology slides.
    only : collection of str, optional
        The ejaculates to bring up to date. The others keep the figures that they have.
    jobs : int, optional
        The number of worker processes.
    overwrite : bool
        Whether slides that were analysed with other settings may be analysed again, and whether a run without limits
        may remove verdicts. Corrections are kept.
    progress : callable, optional

    Returns
    -------
    Assessment

    Examples
    --------
    >>> from napari_gametes import SpermSettings, assess_ejaculates
    >>> from pathlib import Path
    >>> Path("day/boar 7/motility").mkdir(parents=True)
    >>> settings = SpermSettings(slides="motility", limits="percent_motile >= 70")
    >>> assess_ejaculates("day", "assessed", settings).table.reasons[0]
    'The motility slide is missing.'
    """
    study, out = Path(study).absolute(), Path(out).absolute()
    given = SpermSettings.given_or_default(settings)
    combined = CallOptions.from_call(SpermSettings, protocol, given, model, finder).settings
    workflows = slide_workflows(protocol, given, model, finder)
    check_limit_names(workflows[MORPHOLOGY].analysis.with_settings(combined))
    names = list_ejaculates(study, out)
    if not names and only is None:
        raise InputError(f"{study} holds no ejaculate: a folder with any of the subfolders {', '.join(SLIDES)}.")
    sheets = _read_sheets(study, sheet, names, combined.dilution)
    with _locked(out, study):
        details = _merge_details(out, sheets, names, has_limits=bool(combined.limits), overwrite=overwrite)
        chosen = [name for name in names if only is None or name in only]
        slides = {name: _stored_figures(out / name) for name in names}
        runs = [
            run for name in chosen for run in _plan(study / name, out / name, details[name], workflows, slides[name])
        ]
        if not overwrite:
            _check_same_set_up(runs, slides)
        for run, figures in zip(runs, _run_all(runs, jobs, progress), strict=True):
            slides[run.results.parent.name][run.slide] = figures
        notes = [note for each in sheets for note in each.notes]
        assessment = Assessment(out, [Ejaculate(name, details[name], slides[name], combined) for name in names], notes)
        for ejaculate in assessment.ejaculates:
            if ejaculate.name in chosen:
                write_page(ejaculate, out / ejaculate.name, workflows)
        write_table(out / f"{EJACULATES.name}.csv", assessment.table)
    return assessment


def list_ejaculates(study: Path, out: Path) -> list[str]:
    """List the names of a study's subfolders, apart from those that hold results. One of them must have a slide."""
    if not study.is_dir():
        raise InputError(f"There is no folder {study}.")
    folders = [
        path
        for path in visible_entries(study)
        if path.is_dir()
        and not (out.is_relative_to(path) or is_results_folder(path) or (path / _DETAILS_FILE).exists())
    ]
    if slide_folders(study):
        raise InputError(f"{study} is one ejaculate. Give the folder that holds it.")
    return sorted((path.name for path in folders), key=natural_order) if any(map(slide_folders, folders)) else []


def _read_sheets(study: Path, given: str | Path | None, names: Sequence[str], dilution: float) -> list[EjaculateSheet]:
    """Return the given sheet and then the study's own, or one empty sheet if there is neither."""
    paths = [*([Path(given)] if given else []), *filter(Path.exists, [study / SHEET_NAME])]
    sheets = [EjaculateSheet(read_sheet(path), names, dilution) for path in dict.fromkeys(map(Path.absolute, paths))]
    if given and not sheets[0].listed:
        raise InputError(f"{given} names none of the ejaculates, which are {quote_names(list(names))}.")
    return sheets or [EjaculateSheet(Sheet(), names, dilution)]


def _merge_details(
    out: Path, sheets: Sequence[EjaculateSheet], names: Sequence[str], has_limits: bool, overwrite: bool
) -> dict[str, EjaculateDetails]:
    """Return each ejaculate's details, and store those that a sheet has ever given, and whether there are limits."""
    path = out / _DETAILS_FILE
    listed: dict[str, EjaculateDetails] = {}
    had_limits = False
    try:
        if path.exists():
            contents = json_object(path.read_bytes())
            stored = DETAILS_FORMAT.migrate(contents, contents["format"], path)["details"]
            had_limits = bool(contents.get("has_limits"))
            listed = {name: validated(EjaculateDetails, entries) for name, entries in dict(stored).items()}
    except DAMAGED_FILE_ERRORS as error:
        raise ResultsError(
            f"{path} is damaged ({error}). Delete it and ejaculates.csv, and give the sheet again."
        ) from error
    if had_limits and not (has_limits or overwrite):
        raise OtherResultsError(
            f"{out} holds verdicts, and this run has no limits to give them by. "
            "Give the protocol or the limits again, or remove the verdicts with --overwrite."
        )
    for sheet in reversed(sheets):
        listed |= {name: sheet.details_of(name) for name in sheet.listed}
    entries = {name: details.model_dump(exclude_defaults=True) for name, details in listed.items()}
    contents = {"format": DETAILS_FORMAT.version, "has_limits": has_limits, "details": entries}
    write_text(path, json.dumps(contents, indent=1, ensure_ascii=False))
    return {name: listed.get(name) or sheets[0].details_of(name) for name in names}


def _stored_figures(results: Path) -> dict[str, SlideFigures]:
    return {slide: figures for slide in SLIDES if (figures := SlideFigures.read(results / slide))}


def _plan(
    folder: Path,
    results: Path,
    details: EjaculateDetails,
    workflows: Mapping[str, Workflow[Any]],
    figures: dict[str, SlideFigures],
) -> Iterator[SlideRun]:
    """Yield an ejaculate's slides that must be run. The `figures` of those that have no images now are dropped."""
    folders = slide_folders(folder)
    for slide in SLIDES:
        if slide not in folders or not image_files(folders[slide]):
            figures.pop(slide, None)
            SlideFigures.discard(results / slide)
        elif slide == VIABILITY and workflows[slide].settings.stain == "none" and slide not in figures:
            figures[slide] = _NO_STAIN
        else:
            dilution = (details.dilution or 1) if slide == MOTILITY else 1
            run = SlideRun(slide, workflows[slide], folders[slide], results / slide, dilution)
            if slide not in figures or not run.is_current(figures[slide]):
                yield run


def _check_same_set_up(runs: Sequence[SlideRun], slides: Mapping[str, Mapping[str, SlideFigures]]) -> None:
    for run in runs:
        stored = slides[run.results.parent.name].get(run.slide)
        if stored and stored.set_up != run.set_up:
            raise OtherResultsError(
                f"{run.results} holds results made with other settings. "
                "Choose another folder, or replace them with --overwrite (corrections are kept)."
            )


def _run_all(runs: Sequence[SlideRun], jobs: int | None, progress: Progress) -> Iterator[SlideFigures]:
    """Run many slides side by side, or a few one after another, each with all the workers."""
    with start_workers(
        jobs if len(runs) >= _SLIDES_PER_PROCESS else 1, None, len(runs), _SLIDES_PER_PROCESS
    ) as workers:
        if workers.pool is not None:
            for done, figures in enumerate(workers.map(SlideRun.run, ((run, 1) for run in runs)), start=1):
                progress(done, len(runs), "Analysing slides")
                yield figures
            return
    for run in runs:
        title = f"{run.results.parent.name}, {run.slide}"
        yield run.run(jobs, lambda done, total, _, title=title: progress(done, total, title))  # type: ignore[misc]


@contextmanager
def _locked(out: Path, study: Path) -> Iterator[None]:
    """Lock an output folder, unless it holds files that are not this function's to replace."""
    is_foreign = (out / f"{EJACULATES.name}.csv").exists() and not (out / _DETAILS_FILE).exists()
    if study.resolve().is_relative_to(out.resolve()) or is_results_folder(out) or is_foreign:
        raise ResultsError(f"{out} holds the study or other results. Choose a separate folder.")
    out.mkdir(parents=True, exist_ok=True)
    lock = FileLock(out / ".lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise ResultsError(f"{out} is in use by another run. Wait for it, or choose another folder.") from None
    try:
        yield
    finally:
        lock.release()
