"""The Python functions that serve both gametes."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from napari_gametes.analyses import ANALYSES, analysis_for
from napari_gametes.core.analysis import Analysis
from napari_gametes.core.errors import InputError
from napari_gametes.core.layers import LayerData
from napari_gametes.core.progress import Progress, ignore
from napari_gametes.core.settings import Settings
from napari_gametes.io.discovery import Source, find_sources, is_results_folder
from napari_gametes.oocyte.analysis import OocyteAnalysis
from napari_gametes.oocyte.rois import polar_body_outlines
from napari_gametes.oocyte.track.frame import TrackedFrame
from napari_gametes.oocyte.track.layers import track_layers
from napari_gametes.oocyte.track.tracks import Tracks
from napari_gametes.protocols import load_protocol
from napari_gametes.sperm.motility.layers import motility_layers
from napari_gametes.sperm.motility.result import VideoResult
from napari_gametes.study.batch import run_batch
from napari_gametes.study.folder import ResultsFolder
from napari_gametes.study.groups.sheet import checked_sheet, samples_of
from napari_gametes.study.opening import open_review
from napari_gametes.study.outputs import BatchResult
from napari_gametes.study.protocol_use import Choices, GivenProtocol
from napari_gametes.study.results import PictureResult, SampleResult
from napari_gametes.study.rois import PartOutlines, no_parts, write_roi_set, write_roi_sets
from napari_gametes.study.workers import start_workers


def analyze_files(
    inputs: str | Path | Sequence[str | Path],
    out: str | Path,
    settings: Settings | None = None,
    *,
    model: Any = None,
    finder: Any = None,
    protocol: GivenProtocol = None,
    sheet: str | Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress = ignore,
    on_grouped: Callable[[list[Source]], None] | None = None,
) -> BatchResult:
    """Analyse files and folders into a results folder. The same call again resumes, and redoes only changed files.

    Workers start as new processes, so a script needs the ``if __name__ == "__main__":`` guard.

    Parameters
    ----------
    inputs : str, Path, or a sequence of them
        Files, or folders to search.
    out : str or Path
        The results folder.
    settings : SpermSettings or OocyteSettings, optional
        Their kind chooses the gamete. With a protocol, only those that were set count.
    model : model, str or Path, optional
        A model, its file, or a bundled model's name.
    finder : Finder, str or Path, optional
        For sperm, a taught finder or its file.
    protocol : str, Path or Protocol, optional
        The name or file of a protocol, which supplies whatever the other arguments leave open.
    sheet : str or Path, optional
        A CSV or .xlsx table that puts samples in groups. By default, the one that the results folder keeps.
    jobs : int, optional
        Worker processes; by default one a core.
    scheduler : str, optional
        The address of a dask scheduler, whose cluster then does the work.
    overwrite : bool
        Whether results that were made in another way may be replaced. Corrections never are.
    progress : callable, optional
        Called with the steps done, their total and a text.
    on_grouped : callable, optional
        Called before the work with the files, each of which has a `path`, a `name` and a `sample`.

    Returns
    -------
    BatchResult
    """
    if protocol is not None:
        protocol = load_protocol(protocol, getattr(settings, "gamete", None))
        chosen = Choices.from_call(type(protocol.settings), protocol, settings, model, finder)
        settings = chosen.settings
        model = chosen.model
        finder = chosen.finder
    if settings is None:
        raise InputError("Give SpermSettings or OocyteSettings, or a protocol.")
    sources = find_sources([inputs] if isinstance(inputs, str | Path) else inputs, settings.sample_by)
    checked = checked_sheet(sheet, samples_of(sources)) if sheet else None
    analysis = analysis_for(settings, model, progress).with_finder(finder)
    if on_grouped:
        on_grouped(sources)
    with start_workers(jobs, scheduler, len(sources)) as workers:
        return run_batch(
            analysis, sources, ResultsFolder(Path(os.path.abspath(out))), workers, overwrite, progress, checked
        )


def to_layers(result: PictureResult[Any] | SampleResult[Any] | VideoResult | Iterable[TrackedFrame]) -> list[LayerData]:
    """Turn results into napari's layer data, without importing napari.

    Parameters
    ----------
    result
        What `analyze_sperm`, `analyze_sample`, `track_sperm` or `analyze_oocytes` gave, or `track_oocytes`'s frames.

    Returns
    -------
    list of (data, options, kind)
        Each is added with ``getattr(viewer, f"add_{kind}")(data, **options)``.
    """
    if isinstance(result, PictureResult | SampleResult):
        stack = result.as_stack()
        return [layer.draw(stack) for layer in stack.analysis.layers]
    if isinstance(result, VideoResult):
        return motility_layers(result)
    return track_layers(Tracks.from_frames(result))


def export_rois(
    results: str | Path | PictureResult[Any] | SampleResult[Any], out: str | Path, *, overwrite: bool = False
) -> list[Path]:
    """Write the cells' outlines, and oocytes' polar bodies, as ROI sets for Fiji. Corrections are applied.

    Parameters
    ----------
    results : str, Path or result
        A results folder, or what `analyze_sperm`, `analyze_sample` or `analyze_oocytes` gave.
    out : str or Path
        For a results folder, the folder that gets one ``<file>.RoiSet.zip`` a file. Otherwise the one ``.zip``.
    overwrite : bool
        Whether sets that are there already may be replaced.

    Returns
    -------
    list of Path
        The sets. A file without cells has none.
    """
    if isinstance(results, PictureResult | SampleResult):
        stack = results.as_stack()
        return write_roi_set(stack.frames, Path(out), _exported_parts(stack.analysis), overwrite)
    if not is_results_folder(Path(results)):
        raise InputError(f"{results} is no results folder. Give the folder that `analyze` wrote.")
    run = ResultsFolder(Path(results).absolute()).stored_run()
    if run.command == "track":
        raise InputError(
            f"{results} holds tracks, which keep no outlines. Run `gametes {run.gamete} analyze` on the video."
        )
    review = open_review(results, ANALYSES)
    return write_roi_sets(review.images, review.stack.frames, Path(out), _exported_parts(review.analysis), overwrite)


def _exported_parts(analysis: Analysis) -> PartOutlines:
    """Choose what a gamete's ROI sets hold besides the cells."""
    return polar_body_outlines if isinstance(analysis, OocyteAnalysis) else no_parts
