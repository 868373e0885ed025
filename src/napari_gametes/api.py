"""The Python functions that serve both gametes."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from napari_gametes.analyses import WORKFLOWS
from napari_gametes.core.analysis import Analysis
from napari_gametes.core.cells import SCORED
from napari_gametes.core.errors import InputError, SettingsError
from napari_gametes.core.layers import LayerData
from napari_gametes.core.progress import Progress, no_progress
from napari_gametes.core.steps import steps_as_layers
from napari_gametes.io.discovery import Source, is_results_folder
from napari_gametes.oocyte.api import analyze_oocytes
from napari_gametes.oocyte.bodies import polar_body_outlines
from napari_gametes.oocyte.classify.model import PolarBodyModel
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.oocyte.steps import OocyteSteps
from napari_gametes.oocyte.stills.analysis import OocyteAnalysis
from napari_gametes.oocyte.tracking.frame import TrackedFrame
from napari_gametes.oocyte.tracking.layers import frame_layers, track_layers
from napari_gametes.oocyte.tracking.live import LiveResult
from napari_gametes.oocyte.tracking.tracks import Tracks
from napari_gametes.protocols import load_protocol
from napari_gametes.sperm.api import MotilityResult, analyze_sperm
from napari_gametes.sperm.classify.model import SpermModel
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.sperm.steps import SpermSteps
from napari_gametes.sperm.teach.finder import Finder
from napari_gametes.sperm.tracking.layers import motility_layers
from napari_gametes.study.batch import run_batch
from napari_gametes.study.opening import open_review
from napari_gametes.study.outputs import BatchResult
from napari_gametes.study.protocols.options import CallOptions, GivenProtocol
from napari_gametes.study.qc import write_qc
from napari_gametes.study.report.plots import write_plots
from napari_gametes.study.results.folder import ResultsFolder
from napari_gametes.study.review import Review
from napari_gametes.study.rois import PartOutlines, no_parts, write_roi_set, write_roi_sets
from napari_gametes.study.stills.api import ImageInput, ImageResult, SampleResult, open_input

StillsResult = ImageResult[Any] | SampleResult[Any]


def analyze_files(
    inputs: str | Path | Sequence[str | Path],
    out: str | Path,
    settings: SpermSettings | OocyteSettings | None = None,
    *,
    model: SpermModel | PolarBodyModel | str | Path | None = None,
    finder: Finder | str | Path | None = None,
    protocol: GivenProtocol = None,
    sheet: str | Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress = no_progress,
    on_grouped: Callable[[list[Source]], None] | None = None,
) -> BatchResult:
    """Analyse files and folders into a results folder. Repeating the call resumes it, and redoes only changed files.

    Workers start as new processes, so a script needs the ``if __name__ == "__main__":`` guard.

    Parameters
    ----------
    inputs : str, Path, or a sequence of them
        Files, or folders to search.
    out : str or Path
        The results folder.
    settings : SpermSettings or OocyteSettings, optional
        Their type selects the gamete. With a protocol, only the values that were set explicitly apply.
    model : SpermModel, PolarBodyModel, str or Path, optional
        A model, its file, or a bundled model's name.
    finder : Finder, str or Path, optional
        For sperm, a taught finder or its file.
    protocol : str, Path or Protocol, optional
        The name or file of a protocol, which supplies everything that the other arguments leave unset.
    sheet : str or Path, optional
        A CSV or .xlsx table that puts samples in groups. By default, the one that the results folder keeps.
    jobs : int, optional
        The number of worker processes. By default, one per core.
    scheduler : str, optional
        The address of a dask scheduler, whose cluster then does the work.
    overwrite : bool
        Whether results of other inputs or settings may be replaced. Corrections never are.
    progress : callable, optional
        Called with the number of steps done, their total and a description.
    on_grouped : callable, optional
        Called before the work with the files, each of which has a `path`, a `name` and a `sample`.

    Returns
    -------
    BatchResult

    Examples
    --------
    >>> import tifffile
    >>> from napari_gametes import OocyteSettings, analyze_files
    >>> from napari_gametes.samples import oocytes
    >>> _ = tifffile.imwrite("mouse.tif", oocytes()["mouse"])
    >>> analyze_files("mouse.tif", "results", OocyteSettings()).samples.scored.tolist()
    [1]
    """
    if not isinstance(settings, SpermSettings | OocyteSettings | None):
        raise SettingsError(f"The settings must be SpermSettings or OocyteSettings, not {type(settings).__name__}.")
    if protocol is not None:
        protocol = load_protocol(protocol, settings.gamete if settings else None)
        chosen = CallOptions.from_call(type(protocol.settings), protocol, settings, model, finder)
    elif settings is not None:
        chosen = CallOptions(settings, model, finder)
    else:
        raise InputError("Give SpermSettings or OocyteSettings, or a protocol.")
    return run_batch(
        WORKFLOWS[chosen.settings.gamete, "analyze"].create(chosen.settings, chosen.model, chosen.finder, progress),
        inputs,
        out,
        sheet=sheet,
        jobs=jobs,
        scheduler=scheduler,
        overwrite=overwrite,
        progress=progress,
        on_grouped=on_grouped,
    )


def to_layers(
    result: StillsResult | MotilityResult | BatchResult | LiveResult | Iterable[TrackedFrame],
) -> list[LayerData]:
    """Turn any result into napari's layer data, without importing napari. Coordinates are in pixels.

    Parameters
    ----------
    result
        The result of any analysis function, or the frames that `track_oocytes` yields.

    Returns
    -------
    list of (data, options, kind)
        Each is added with ``getattr(viewer, f"add_{kind}")(data, **options)``.
        For a batch, the first layer holds its images as one stack, if they are still there.

    Examples
    --------
    >>> from napari_gametes import analyze_oocytes, to_layers
    >>> from napari_gametes.samples import oocytes
    >>> layers = to_layers(analyze_oocytes(oocytes()["mouse"]))
    >>> [data.shape == oocytes()["mouse"].shape for data, options, kind in layers if kind == "labels"]
    [True]
    """
    if isinstance(result, ImageResult | SampleResult):
        return result.as_stack().layer_data()
    if isinstance(result, MotilityResult):
        return motility_layers(result)
    if isinstance(result, LiveResult):
        return frame_layers(Tracks.from_frames([result.tracked]), plane=0)
    if isinstance(result, BatchResult):
        review = open_review(result.folder, WORKFLOWS, as_written=True)
        return review.images.layer_data() + review.results.layer_data()
    frames = result if isinstance(result, Iterable) else [result]
    return track_layers(Tracks.from_frames(map(_as_tracked_frame, frames)))


def paper_steps(
    image: ImageInput,
    settings: SpermSettings | OocyteSettings,
    *,
    model: SpermModel | PolarBodyModel | str | Path | None = None,
    label: int | None = None,
) -> list[LayerData]:
    """Take the steps of a gamete's paper on an image, with no network, and return their images as layers, in order.

    The steps of the whole field lie over the image, and those of one cell beside it. A step that has lines is followed
    by a shapes layer. Each image's metadata holds its `caption`.

    Parameters
    ----------
    image : str, Path, Frames, Picture, or (height, width[, 3]) array_like
        Of a file with several frames, the first is used.
    settings : SpermSettings or OocyteSettings
        Their type selects the paper. They are used as if `as_published` were set.
    model : SpermModel, PolarBodyModel, str or Path, optional
        A model that was trained as published. Without one, heads are compared with their own field.
    label : int, optional
        The cell's label in the analysis as published. By default, the first cell that is scored.

    Returns
    -------
    list of (data, options, kind)
        As from `to_layers`.

    Examples
    --------
    >>> from napari_gametes import OocyteSettings, paper_steps
    >>> from napari_gametes.samples import oocytes
    >>> [options["name"] for data, options, kind in paper_steps(oocytes()["porcine"], OocyteSettings())][:3]
    ['Intensity transform', 'Binary region', 'Hough circle']
    """
    if not isinstance(settings, SpermSettings | OocyteSettings):
        raise SettingsError(f"The settings must be SpermSettings or OocyteSettings, not {type(settings).__name__}.")
    published: Any = settings.replaced(as_published=True, **settings.published_values)
    analysis = WORKFLOWS[settings.gamete, "analyze"].analysis_type.create(published, model)
    with open_input(image, analysis) as frames:
        picture = frames.picture(0)
    is_sperm = isinstance(settings, SpermSettings)
    analyze: Any = analyze_sperm if is_sperm else analyze_oocytes
    frame = analyze(picture, settings=published, model=model).scored
    rows = np.flatnonzero(frame.rows["status"] == SCORED if label is None else frame.cells.labels == label)
    if label is not None and not len(rows):
        raise InputError(f"The paper's steps find no cell {label} in this image.")
    draw: Any = (SpermSteps if is_sperm else OocyteSteps)(picture, published)
    return steps_as_layers(draw(frame, int(rows[0]) if len(rows) else None, published, model), frame.place.shape)


def write_qc_images(results: str | Path | BatchResult, out: str | Path, progress: Progress = no_progress) -> list[Path]:
    """Draw a results folder for checking by eye: each field, and contact sheets of the most doubtful cells.

    It works for all four workflows, needs no display, and shows the corrections that the tables hold.

    Parameters
    ----------
    results : str, Path or BatchResult
    out : str or Path
        The folder for the images, whose names end in ``.qc.png``. Those of an earlier call are replaced.
    progress : callable, optional

    Returns
    -------
    list of Path
        The files that were written.

    Examples
    --------
    >>> import tifffile
    >>> from napari_gametes import OocyteSettings, analyze_files, write_qc_images
    >>> from napari_gametes.samples import oocytes
    >>> _ = tifffile.imwrite("mouse.tif", oocytes()["mouse"])
    >>> len(write_qc_images(analyze_files("mouse.tif", "results", OocyteSettings()), "qc"))
    2
    """
    return write_qc(_open_results(results).results.qc_fields(), Path(out), progress)


def write_group_plots(results: str | Path | BatchResult, out: str | Path) -> list[Path]:
    r"""Write the plot of each measure that a results folder compares between groups, as SVG and PNG.

    The plots are 85 mm wide, and the PNG files have 600 dots per inch.

    Parameters
    ----------
    results : str, Path or BatchResult
        Results that were made with a sheet.
    out : str or Path
        The folder for the plots. Those of an earlier call are replaced.

    Returns
    -------
    list of Path
        The files that were written.

    Examples
    --------
    >>> import tifffile
    >>> from pathlib import Path
    >>> from napari_gametes import OocyteSettings, analyze_files, write_group_plots
    >>> from napari_gametes.samples import oocytes
    >>> _ = [tifffile.imwrite(f"{species}.tif", image) for species, image in oocytes().items()]
    >>> _ = Path("sheet.csv").write_text("sample,group\nmouse.tif,mouse\nhuman.tif,human")
    >>> settings = OocyteSettings(sample_by="file")
    >>> result = analyze_files(["mouse.tif", "human.tif"], "results", settings, sheet="sheet.csv")
    >>> sorted({path.suffix for path in write_group_plots(result, "plots")})
    ['.png', '.svg']
    """
    review = _open_results(results)
    comparison = review.comparison(review.groups())
    if comparison.table.empty:
        raise InputError("These results compare nothing. Run them with a sheet that puts the samples in two groups.")
    cells = {row["sample"]: review.results.cell_values(row["sample"]) for row in review.summaries()}
    return write_plots(comparison, cells, Path(out))


def _open_results(results: str | Path | BatchResult) -> Review[Any]:
    folder = results.folder if isinstance(results, BatchResult) else Path(results)
    if not is_results_folder(folder):
        raise InputError(f"{folder} is no results folder. Give the folder that `analyze` or `track` wrote.")
    return open_review(folder, WORKFLOWS, as_written=True)


def export_rois(
    results: str | Path | BatchResult | StillsResult, out: str | Path, *, overwrite: bool = False
) -> list[Path]:
    """Write the outlines of cells in stills, and of oocytes' polar bodies, as ROI sets for Fiji.

    Parameters
    ----------
    results : str, Path or result
        A results folder, whose corrections are applied, or the result of an ``analyze_*`` function.
    out : str or Path
        For a results folder or a batch, the folder that gets one ``<file>.RoiSet.zip`` for each file.
        Otherwise, the ``.zip`` file to write.
    overwrite : bool
        Whether existing ROI sets may be replaced.

    Returns
    -------
    list of Path
        The files that were written. An image file without cells gets none.

    Examples
    --------
    >>> from napari_gametes import analyze_oocytes, export_rois
    >>> from napari_gametes.samples import oocytes
    >>> [path.name for path in export_rois(analyze_oocytes(oocytes()["mouse"]), "RoiSet.zip")]
    ['RoiSet.zip']
    """
    if isinstance(results, ImageResult | SampleResult):
        stack = results.as_stack()
        return write_roi_set(stack.frames, Path(out), _exported_parts(stack.analysis), overwrite)
    if isinstance(results, BatchResult):
        results = results.folder
    if not isinstance(results, str | Path) or not is_results_folder(Path(results)):
        raise InputError(f"{results} is no results folder. Give the folder that `analyze` wrote.")
    run = ResultsFolder(Path(results).absolute()).stored_run()
    if run.command == "track":
        raise InputError(
            f"{results} holds tracks, and only stills are exported. Run `gametes {run.gamete} analyze` on the video."
        )
    review = open_review(results, WORKFLOWS)
    frames = review.results.stack.frames
    return write_roi_sets(review.images, frames, Path(out), _exported_parts(review.analysis), overwrite)


def _as_tracked_frame(item: object) -> TrackedFrame:
    if isinstance(item, LiveResult):
        return item.tracked
    if not isinstance(item, TrackedFrame):
        raise InputError(f"to_layers needs one result, or tracked frames, but got {type(item).__name__}.")
    return item


def _exported_parts(analysis: Analysis) -> PartOutlines:
    """Return the function that outlines the parts to export with a gamete's cells."""
    return polar_body_outlines if isinstance(analysis, OocyteAnalysis) else no_parts
