"""Find the views of a sample that show the same cells: copies, video frames, and frames saved as separate files."""

from dataclasses import dataclass
from typing import Any

from napari_gametes.core.analysis import Analysis
from napari_gametes.core.cells import NOT_DRAWN
from napari_gametes.study.stills.record import CellRecord


@dataclass(frozen=True, eq=False)
class View:
    """One field of view: a frame, or the planes of a focal stack.

    Attributes
    ----------
    file : str
        The file's name in the tables.
    frames : tuple of int
        The view's frames in that file.
    content_hashes : tuple of str
        The hashes of its frames, or of the whole video that it starts. Empty if they are unknown.
    video : int or None
        The number of its time series in that file.
    continues_video : bool
        Whether an earlier view belongs to the same time series.
    appearance
        The analysis's description of the automatically found cells, so that corrections do not affect duplicates.
        None if the view needs no comparison, as when it continues a video.
    """

    file: str
    frames: tuple[int, ...]
    content_hashes: tuple[str, ...] = ()
    video: int | None = None
    continues_video: bool = False
    appearance: Any = None


def views_of(analysis: Analysis, file: str, record: CellRecord) -> list[View]:
    """List a file's views, in order."""
    frames_by_view: dict[int, list[int]] = {}
    for frame, metadata in enumerate(record.metadata):
        frames_by_view.setdefault(metadata.view, []).append(frame)
    views = []
    videos = set()
    for frames in frames_by_view.values():
        video = record.metadata[frames[0]].video
        continues_video = video is not None and video in videos
        videos.add(video)
        if continues_video:
            views.append(View(file, tuple(frames), video=video, continues_video=True))
            continue
        if video is None:
            hashed_frames = [record.metadata[frame] for frame in frames]
        else:
            hashed_frames = [metadata for metadata in record.metadata if metadata.video == video]
        hashes = tuple(metadata.content_hash for metadata in hashed_frames if metadata.content_hash)
        cells = analysis.cells_type.joined([record.frames[frame] for frame in frames])
        appearance = analysis.appearance(cells[cells.drawn_by == NOT_DRAWN])
        views.append(View(file, tuple(frames), hashes, video, continues_video, appearance))
    return views


class DuplicateGroups:
    """Groups the views of one sample that show the same cells, one view at a time."""

    def __init__(self, analysis: Analysis) -> None:
        self._finder = analysis.duplicate_finder()
        self._groups_of_compared: list[int] = []
        self._group_of_content: dict[tuple[str, ...], int] = {}
        self._group_of_video: dict[tuple[str, int | None], int] = {}
        self._last_file = ""

    def group_of(self, view: View) -> int:
        """Return the group number of the next view."""
        if view.continues_video:
            return self._group_of_video[view.file, view.video]
        follows_in_stack = bool(view.file) and view.file == self._last_file and view.video is None
        self._last_file = view.file
        earlier = self._finder.match(view.appearance, follows_in_stack)
        group = len(self._groups_of_compared) if earlier is None else self._groups_of_compared[earlier]
        if view.content_hashes:
            group = self._group_of_content.setdefault(view.content_hashes, group)
        if view.video is not None:
            self._group_of_video[view.file, view.video] = group
        self._groups_of_compared.append(group)
        return group
