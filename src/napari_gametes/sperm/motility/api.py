"""Track live sperm from Python."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from napari_gametes.core.columns import Row
from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import to_grey
from napari_gametes.core.progress import Progress, ignore
from napari_gametes.io.discovery import Source, find_sources
from napari_gametes.io.frames import Frames
from napari_gametes.io.images import open_frames
from napari_gametes.sperm.motility.batch import run_tracking, tracking_analysis
from napari_gametes.sperm.motility.result import VideoResult
from napari_gametes.sperm.motility.sources import as_videos
from napari_gametes.sperm.motility.summary import SampleMotility
from napari_gametes.sperm.motility.timed import TimedVideo
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.sperm.teach.finder import Finder
from napari_gametes.sperm.track.video import track_video
from napari_gametes.study.folder import ResultsFolder
from napari_gametes.study.groups.sheet import checked_sheet, samples_of
from napari_gametes.study.outputs import BatchResult
from napari_gametes.study.protocol_use import Choices, GivenProtocol
from napari_gametes.study.run import Run
from napari_gametes.study.workers import one_thread, start_workers

_MOST_COLOURS = 4  # a frame that is no wider is a row of one colour picture


@dataclass(frozen=True, eq=False)
class MotilityResult(VideoResult):
    """The sperm of one video. `table` has one row a track, as in motility.csv."""

    @cached_property
    def tracks(self) -> pd.DataFrame:
        """One row a sperm and frame, as in tracks.csv."""
        return self.points(self.sperm)

    @cached_property
    def summary(self) -> Row:
        """The video's row of samples.csv."""
        return SampleMotility(self.source.sample, [self], failed_files=bool(self.video.problem)).row

    @property
    def note(self) -> str:
        """Why a figure is missing, or what was assumed to give it."""
        return f"{self.video.problem} {self.summary['note']}".strip()


def track_sperm(
    video: str | Path | Iterable[ArrayLike],
    *,
    settings: SpermSettings | None = None,
    finder: Finder | str | Path | None = None,
    protocol: GivenProtocol = None,
    pixel_size: float | None = None,
    frame_rate: float | None = None,
    chamber_depth: float | None = None,
    dilution: float | None = None,
    progress: Progress = ignore,
) -> MotilityResult:
    """Track the sperm of one video, and measure how they swim. Nothing is written, and no correction applies.

    Parameters
    ----------
    video : str, Path, or (frames, height, width[, 3]) array_like
        A video, a stack or a folder of frames, or the frames themselves.
    settings : SpermSettings, optional
        By default, the defaults. They hold the cut-offs.
    finder : Finder, str or Path, optional
        A taught finder or its file, in place of the bundled one.
    protocol : str, Path or Protocol, optional
        The name or file of a protocol, which supplies whatever the other arguments leave open.
    pixel_size, frame_rate, chamber_depth, dilution : float, optional
        They win over the settings'. Lengths are in µm, and the rate in frames a second.
    progress : callable, optional
        Called with the frames done, their total and a text.

    Returns
    -------
    MotilityResult
    """
    given = (settings or SpermSettings()).changed(
        pixel_size=pixel_size, frame_rate=frame_rate, chamber_depth=chamber_depth, dilution=dilution
    )
    if pixel_size is not None:
        given = given.replaced(prefer_own_pixel_size=False)
    chosen = Choices.from_call(SpermSettings, protocol, given, finder=finder)
    analysis = tracking_analysis(chosen.settings, chosen.finder)
    settings = analysis.settings
    if isinstance(video, str | Path):
        source = Source(Path(video), Path(video).name, "")
        frames = open_frames(video, settings.stack, settings.channel, grey=True)
    else:
        source = Source(Path(), "", "")
        frames = _as_frames(video)
    with one_thread(), frames:
        tracked = track_video(frames, analysis, progress)
    return MotilityResult(source, TimedVideo(tracked, settings), settings)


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
    progress: Progress = ignore,
    on_grouped: Callable[[list[Source]], None] | None = None,
) -> BatchResult:
    """Track videos into a results folder. The same call again resumes, and redoes only changed videos.

    Workers start as new processes, so a script needs the ``if __name__ == "__main__":`` guard.

    Parameters
    ----------
    inputs : str, Path, or a sequence of them
        Videos or stacks, or folders to search. A folder of single pictures is one video.
    out : str or Path
        The results folder.
    settings : SpermSettings, optional
        With a protocol, only those that were set count.
    finder, protocol, sheet, jobs, scheduler, overwrite, progress, on_grouped
        As for `analyze_files`.

    Returns
    -------
    BatchResult
    """
    chosen = Choices.from_call(SpermSettings, protocol, settings, finder=finder)
    analysis = tracking_analysis(chosen.settings, chosen.finder)
    files = find_sources([inputs] if isinstance(inputs, str | Path) else inputs, analysis.settings.sample_by)
    sources, remarks = as_videos(files, analysis.settings)
    checked = checked_sheet(sheet, samples_of(sources)) if sheet else None
    if on_grouped:
        on_grouped(sources)
    run = Run.starting_now("track", analysis, sources)
    with start_workers(jobs, scheduler, len(sources), files_a_process=2) as workers:
        result = run_tracking(run, ResultsFolder(Path(os.path.abspath(out))), workers, overwrite, progress, checked)
    return replace(result, remarks=[*result.remarks, *remarks])


def _as_frames(video: Any) -> Frames:
    """Read an array, or anything else that can be indexed, one frame at a time."""
    pictures = video if hasattr(video, "__getitem__") else list(video)
    if not len(pictures) or np.ndim(pictures[0]) < 2 or np.shape(pictures[0])[1] <= _MOST_COLOURS:
        raise InputError("Motility needs a video: frames of shape (height, width) or (height, width, 3).")
    return Frames(len(pictures), to_grey(pictures[0]).shape, lambda frame: np.asarray(pictures[frame]))
