"""The Python functions for oocytes: polar bodies in stills, and through an enucleation."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from numpy.typing import ArrayLike

from napari_gametes.core.errors import InputError
from napari_gametes.core.progress import Progress, no_progress
from napari_gametes.io.discovery import Source
from napari_gametes.io.frames import Frames
from napari_gametes.oocyte.classify.model import PolarBodyModel
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.oocyte.stills.analysis import OocyteResult, OocyteStills
from napari_gametes.oocyte.tracking.control import TrackControl
from napari_gametes.oocyte.tracking.frame import TrackedFrame
from napari_gametes.oocyte.tracking.tracker import Tracker
from napari_gametes.oocyte.tracking.workflow import OocyteTracking
from napari_gametes.study.batch import run_batch
from napari_gametes.study.outputs import BatchResult
from napari_gametes.study.protocols.options import CallOptions, GivenProtocol
from napari_gametes.study.stills.api import ImageInput, analyze_stills


def analyze_oocytes(
    image: ImageInput,
    *,
    settings: OocyteSettings | None = None,
    model: PolarBodyModel | str | Path | None = None,
    protocol: GivenProtocol = None,
    pixel_size: float | None = None,
    mask: ArrayLike | None = None,
) -> OocyteResult:
    """Find every oocyte in an image or file, measure it, and look for its polar body.

    Parameters
    ----------
    image : str, Path, Frames, Picture, or (height, width[, 3]) array_like
        A file keeps its pixel size, channels and focal planes. An array is grey or RGB, of any bit depth.
    settings : OocyteSettings, optional
    model : PolarBodyModel, str or Path, optional
        A model or its file; by default the bundled one.
    protocol : str, Path or Protocol, optional
        The name or file of a protocol, which supplies whatever the other arguments leave open.
    pixel_size : float, optional
        In µm. It overrides that of the file and that of the settings.
    mask : ([frames,] height, width) array_like, optional
        A label image of the cytoplasm, to use in place of the segmentation.

    Returns
    -------
    OocyteResult

    References
    ----------
    Chen, Sun and Zhao, "Oocytes Polar Body Detection for Automatic Enucleation", Micromachines 2016,
    doi 10.3390/mi7020027.

    Examples
    --------
    >>> from napari_gametes import analyze_oocytes
    >>> from napari_gametes.samples import oocytes
    >>> analyze_oocytes(oocytes()["mouse"]).table.polar_body.tolist()
    [True]
    """
    chosen = CallOptions.from_call(OocyteSettings, protocol, settings, model, pixel_size=pixel_size)
    workflow = OocyteStills.create(chosen.settings, chosen.model)
    return analyze_stills(workflow.analysis, [image], [mask], OocyteResult).fields[0]


def track_oocytes(
    frames: str | Path | Frames | Iterable[ArrayLike],
    *,
    settings: OocyteSettings | None = None,
    model: PolarBodyModel | str | Path | None = None,
    protocol: GivenProtocol = None,
    pixel_size: float | None = None,
    control: TrackControl | None = None,
) -> Iterator[TrackedFrame]:
    """Follow the oocytes and their polar bodies through a sequence. Nothing is written, and no correction applies.

    Parameters
    ----------
    frames : str, Path, Frames, or an iterable of (height, width[, 3]) array_like
        A video, a stack, a folder of frames or a recording, with its pixel size and times; or frames of one size.
    settings, model, protocol, pixel_size
        As for `analyze_oocytes`.
    control : TrackControl, optional
        Changes the target, or the cell that is followed, between two frames.

    Returns
    -------
    iterator of TrackedFrame
        It is lazy: each frame is analysed when its result is asked for.

    References
    ----------
    Chen, Sun and Zhao, "Oocytes Polar Body Detection for Automatic Enucleation", Micromachines 2016,
    doi 10.3390/mi7020027.

    Examples
    --------
    >>> from napari_gametes import track_oocytes
    >>> from napari_gametes.samples import enucleation_video
    >>> events = [event.event for tracked in track_oocytes(enucleation_video()) for event in tracked.events]
    >>> events[0], events[-1]
    ('appeared', 'disappeared')
    """
    chosen = CallOptions.from_call(OocyteSettings, protocol, settings, model, command="track", pixel_size=pixel_size)
    path = Path(frames) if isinstance(frames, str | Path) else None
    workflow = OocyteTracking.for_sequence(path, chosen.settings, chosen.model)
    if isinstance(frames, str | Path):
        (source,), _ = workflow.find_sources([frames])
        return _track_path(workflow, source, control)
    if isinstance(frames, Frames):
        return workflow.track(Source(Path(), "", ""), frames, control)
    if not isinstance(frames, Iterable):
        raise InputError("Tracking needs a sequence of frames. For one image, use analyze_oocytes.")
    tracker = Tracker(workflow.analysis)
    return (tracker.step(image, commands=control.drain() if control else ()) for image in frames)


def track_file(
    path: str | Path,
    out: str | Path,
    settings: OocyteSettings | None = None,
    *,
    model: PolarBodyModel | str | Path | None = None,
    protocol: GivenProtocol = None,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> BatchResult:
    """Track a sequence into a results folder. If reading fails part-way, the earlier frames are kept.

    Parameters
    ----------
    path : str or Path
        A video, a TIFF stack, a folder of frames, or a live run's recording.
    out : str or Path
        The results folder.
    settings, model, protocol
        As for `analyze_oocytes`.
    overwrite : bool
        Whether results of other inputs or settings may be replaced. Corrections never are.
    progress : callable, optional
        Called with the frames done, their total and a text.

    Returns
    -------
    BatchResult

    References
    ----------
    Chen, Sun and Zhao, "Oocytes Polar Body Detection for Automatic Enucleation", Micromachines 2016,
    doi 10.3390/mi7020027.

    Examples
    --------
    >>> import tifffile
    >>> from napari_gametes import OocyteSettings, track_file
    >>> from napari_gametes.samples import enucleation_video
    >>> _ = tifffile.imwrite("video.tif", enucleation_video()[:10], metadata={"axes": "TYX"})
    >>> track_file("video.tif", "tracked", OocyteSettings(target_clock=12)).samples.frames.tolist()
    [10]
    """
    chosen = CallOptions.from_call(OocyteSettings, protocol, settings, model, command="track")
    workflow = OocyteTracking.for_sequence(Path(path), chosen.settings, chosen.model, progress)
    return run_batch(workflow, path, out, overwrite=overwrite, progress=progress)


def _track_path(workflow: OocyteTracking, source: Source, control: TrackControl | None) -> Iterator[TrackedFrame]:
    with workflow.open(source) as frames:
        yield from workflow.track(source, frames, control)
        if frames.problem:
            raise InputError(frames.problem)
