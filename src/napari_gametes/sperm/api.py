"""The Python functions for sperm: morphology in stills, and motility in videos."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from napari_gametes.core.columns import Row
from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import to_grey
from napari_gametes.core.progress import Progress, no_progress
from napari_gametes.io.discovery import Source
from napari_gametes.io.frames import Frames
from napari_gametes.sperm.classify.model import SpermModel
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.parts.masks import draw_part_masks
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.sperm.stills.analysis import SpermStills
from napari_gametes.sperm.stills.layers import deviation_map
from napari_gametes.sperm.teach.finder import Finder
from napari_gametes.sperm.tracking.columns import TRACK_POINTS
from napari_gametes.sperm.tracking.result import VideoResult
from napari_gametes.sperm.tracking.summary import SampleMotility
from napari_gametes.sperm.tracking.timed import TimedVideo
from napari_gametes.sperm.tracking.video import track_video
from napari_gametes.sperm.tracking.workflow import MotilityWorkflow
from napari_gametes.study.batch import run_batch
from napari_gametes.study.outputs import BatchResult
from napari_gametes.study.parallel.workers import one_thread
from napari_gametes.study.protocols.options import CallOptions, GivenProtocol
from napari_gametes.study.stills.api import ImageInput, ImageResult, SampleResult, analyze_stills
from napari_gametes.vision.arrays import Floats, Integers

_MAX_COLOURS = 4  # a "frame" that is no wider than this is really one row of a colour image


class SpermResult(ImageResult[Heads]):
    """The heads of one field, or of one file."""

    @property
    def threshold(self) -> float:
        """The deviation under which a head passed."""
        analysis: Any = self.scored.analysis
        return analysis.threshold

    @cached_property
    def deviation_map(self) -> Floats:
        """(height, width) float array: each scored head's deviation from the model, in SDs, where the head lies."""
        return self._image(deviation_map)

    @cached_property
    def parts(self) -> Integers:
        """(2, height, width) int array: each pixel's sperm by its label, and its part, as in ``parts/<file>.tif``."""
        return self._image(lambda frame: draw_part_masks(frame.cells, frame.place.shape, np.int32))


class MotilityResult(VideoResult):
    """The sperm of one video. `table` has one row for each track, as in motility.csv."""

    def __repr__(self) -> str:
        """Describe the result in one line."""
        return f"<MotilityResult: {len(self.sperm)} tracks in {self.video.frame_count} frames>"

    @cached_property
    def tracks(self) -> pd.DataFrame:
        """One row for each sperm and frame, as in tracks.csv."""
        return TRACK_POINTS.data_frame(self.point_rows(self.sperm))

    @cached_property
    def summary(self) -> Row:
        """The video's row of samples.csv."""
        return SampleMotility(self.source.sample, [self], failed_files=bool(self.video.problem)).row

    @property
    def note(self) -> str:
        """Why a figure is missing, or what was assumed to give it."""
        return f"{self.video.problem} {self.summary['note']}".strip()


def analyze_sperm(
    image: ImageInput,
    *,
    settings: SpermSettings | None = None,
    model: SpermModel | str | Path | None = None,
    finder: Finder | str | Path | None = None,
    protocol: GivenProtocol = None,
    pixel_size: float | None = None,
    mask: ArrayLike | None = None,
) -> SpermResult:
    """Find, measure and score the heads in one image or file, as a sample of its own.

    Parameters
    ----------
    image : str, Path, Frames, Picture, or (height, width[, 3]) array_like
        A file keeps its pixel size, channels and focal planes. An array is grey or RGB, of any bit depth.
    settings : SpermSettings, optional
    model : SpermModel, str or Path, optional
        A model, its file, or ``"human-stained"``. Without one, heads are compared with their own sample.
    finder : Finder, str or Path, optional
        A taught finder or its file, in place of the bundled one.
    protocol : str, Path or Protocol, optional
        The name or file of a protocol, which supplies whatever the other arguments leave open.
    pixel_size : float, optional
        In µm. It overrides that of the file and that of the settings.
    mask : ([frames,] height, width) array_like, optional
        A label image to use in place of the segmentation. One with a single value is split into its pieces.

    Returns
    -------
    SpermResult

    References
    ----------
    L. Sánchez, N. Petkov and E. Alegre, "Classification of Boar Spermatozoid Head Images Using a Model Intracellular
    Density Distribution", CIARP 2005, LNCS 3773.

    Examples
    --------
    >>> from napari_gametes import analyze_sperm
    >>> from napari_gametes.samples import boar_fields
    >>> result = analyze_sperm(boar_fields()[0], pixel_size=0.2)
    >>> heads = result.table.query("status == 'scored'")
    >>> round(heads.length_um.median())
    9
    """
    sample = analyze_sample(
        [image], settings=settings, model=model, finder=finder, protocol=protocol, pixel_size=pixel_size, masks=[mask]
    )
    return sample.fields[0]


def analyze_sample(
    images: str | Path | Frames | Iterable[ImageInput],
    *,
    settings: SpermSettings | None = None,
    model: SpermModel | str | Path | None = None,
    finder: Finder | str | Path | None = None,
    protocol: GivenProtocol = None,
    pixel_size: float | None = None,
    masks: Iterable[ArrayLike | None] | None = None,
) -> SampleResult[SpermResult]:
    """Find the heads in several fields of one sample, and score them together as a batch does.

    Parameters
    ----------
    images : str, Path, Frames, or an iterable of images
        A folder, one file of several fields, or any of the images that `analyze_sperm` takes. They may differ in size.
    settings, model, finder, protocol, pixel_size
        As for `analyze_sperm`.
    masks : iterable of array_like or None, optional
        One label image for each of the `images`.

    Returns
    -------
    SampleResult
        Each of its `fields` is a `SpermResult`.

    References
    ----------
    L. Sánchez, N. Petkov and E. Alegre, "Classification of Boar Spermatozoid Head Images Using a Model Intracellular
    Density Distribution", CIARP 2005, LNCS 3773.

    Examples
    --------
    >>> from napari_gametes import analyze_sample
    >>> from napari_gametes.samples import boar_fields
    >>> sample = analyze_sample(boar_fields(2), pixel_size=0.2)
    >>> len(sample.fields), round(sample.summary["length_um_mean"])
    (2, 9)
    """
    chosen = CallOptions.from_call(SpermSettings, protocol, settings, model, finder, pixel_size=pixel_size)
    workflow = SpermStills.create(chosen.settings, chosen.model, chosen.finder)
    return analyze_stills(workflow.analysis, images, masks, SpermResult)


def track_sperm(
    video: str | Path | Frames | Iterable[ArrayLike],
    *,
    settings: SpermSettings | None = None,
    finder: Finder | str | Path | None = None,
    protocol: GivenProtocol = None,
    pixel_size: float | None = None,
    frame_rate: float | None = None,
    chamber_depth: float | None = None,
    dilution: float | None = None,
    progress: Progress = no_progress,
) -> MotilityResult:
    """Track the sperm in one video, and measure how they swim. Nothing is written, and no correction applies.

    Parameters
    ----------
    video : str, Path, Frames, or (frames, height, width[, 3]) array_like
        A video, a stack or a folder of frames, which keeps its pixel size and frame rate; or the frames themselves.
    settings : SpermSettings, optional
        They hold the cut-offs.
    finder, protocol
        As for `analyze_sperm`.
    pixel_size, frame_rate, chamber_depth, dilution : float, optional
        They override the settings. Lengths are in µm, and the rate is in frames a second.
    progress : callable, optional
        Called with the frames done, their total and a text.

    Returns
    -------
    MotilityResult

    Examples
    --------
    >>> from napari_gametes import track_sperm
    >>> from napari_gametes.samples import swimming_sperm
    >>> result = track_sperm(swimming_sperm()[:30], pixel_size=0.73, frame_rate=60)
    >>> 0 < result.summary["percent_rapid"] < result.summary["percent_motile"] < 100
    True
    """
    given = SpermSettings.given_or_default(settings).changed(
        frame_rate=frame_rate,
        prefer_own_frame_rate=None if frame_rate is None else False,
        chamber_depth=chamber_depth,
        dilution=dilution,
    )
    chosen = CallOptions.from_call(
        SpermSettings, protocol, given, finder=finder, command="track", pixel_size=pixel_size
    )
    workflow = MotilityWorkflow.create(chosen.settings, finder=chosen.finder)
    path = Path(video) if isinstance(video, str | Path) else Path()
    source = Source(path, path.name, "")
    with one_thread(), workflow.open(source) if isinstance(video, str | Path) else _as_frames(video) as frames:
        tracked = track_video(frames, workflow.analysis, progress)
    return MotilityResult(source, TimedVideo(tracked, workflow.settings), workflow.settings)


def track_sperm_files(
    inputs: str | Path | Sequence[str | Path],
    out: str | Path,
    settings: SpermSettings | None = None,
    *,
    finder: Finder | str | Path | None = None,
    protocol: GivenProtocol = None,
    sheet: str | Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress = no_progress,
    on_grouped: Callable[[list[Source]], None] | None = None,
) -> BatchResult:
    """Track videos into a results folder. The same call again resumes, and redoes only the videos that changed.

    Workers start as new processes, so a script needs the ``if __name__ == "__main__":`` guard.

    Parameters
    ----------
    inputs : str, Path, or a sequence of them
        Videos or stacks, or folders to search. A folder of single images is one video.
    out : str or Path
        The results folder.
    settings : SpermSettings, optional
        With a protocol, only those that were set count.
    finder, protocol, sheet, jobs, scheduler, overwrite, progress, on_grouped
        As for `analyze_files`.

    Returns
    -------
    BatchResult

    Examples
    --------
    >>> import tifffile
    >>> from napari_gametes import SpermSettings, track_sperm_files
    >>> from napari_gametes.samples import swimming_sperm
    >>> _ = tifffile.imwrite("video.tif", swimming_sperm()[:30], metadata={"axes": "TYX"})
    >>> result = track_sperm_files("video.tif", "motility", SpermSettings(pixel_size=0.73, frame_rate=60))
    >>> result.samples.videos.tolist()
    [1]
    """
    chosen = CallOptions.from_call(SpermSettings, protocol, settings, finder=finder, command="track")
    return run_batch(
        MotilityWorkflow.create(chosen.settings, finder=chosen.finder),
        inputs,
        out,
        sheet=sheet,
        jobs=jobs,
        scheduler=scheduler,
        overwrite=overwrite,
        progress=progress,
        on_grouped=on_grouped,
    )


def _as_frames(video: Any) -> AbstractContextManager[Frames]:
    """Read an array, or anything else that can be indexed, one frame at a time. An opened file stays open."""
    if isinstance(video, Frames):
        return nullcontext(video)
    images = video if hasattr(video, "__getitem__") else list(video) if isinstance(video, Iterable) else []
    if not len(images) or np.ndim(images[0]) < 2 or np.shape(images[0])[1] <= _MAX_COLOURS:
        raise InputError("Motility needs a video: frames of shape (height, width) or (height, width, 3).")
    return Frames(len(images), to_grey(images[0]).shape, lambda frame: np.asarray(images[frame]))
