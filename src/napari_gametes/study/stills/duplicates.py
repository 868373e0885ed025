"""Which views of a sample show the same cells: copies, frames of a video, and frames saved as separate files."""

from dataclasses import dataclass
from typing import Any

from napari_gametes.core.analysis import Analysis
from napari_gametes.core.cells import NOT_DRAWN
from napari_gametes.study.stills.record import CellRecord


@dataclass(frozen=True, eq=False)
class View:
    """One look at a place on the slide: a frame, or the planes of a focal stack.

    Attributes
    ----------
    file : str
        As in the tables.
    frames : tuple of int
        In that file.
    content_hashes : tuple of str
        Those of its frames, or of the whole video that it begins. Empty where they are not known.
    video : int or None
        Its time series in that file.
    continues_video : bool
        Whether an earlier view is of the same series.
    appearance
        The gamete's description of the machine's cells, so that no correction changes what is a repeat.
        None where the view needs no comparing, as when it continues a video.
    """

    file: str
    frames: tuple[int, ...]
    content_hashes: tuple[str, ...] = ()
    video: int | None = None
    continues_video: bool = False
    appearance: Any = None


def views_of(analysis: Analysis, file: str, record: CellRecord) -> list[View]:
    """List a file's views, in order."""
    frames_of: dict[int, list[int]] = {}
    for frame, facts in enumerate(record.metadata):
        frames_of.setdefault(facts.view, []).append(frame)
    views = []
    videos = set()
    for frames in frames_of.values():
        video = record.metadata[frames[0]].video
        continues_video = video is not None and video in videos
        videos.add(video)
        if continues_video:
            views.append(View(file, tuple(frames), video=video, continues_video=True))
            continue
        if video is None:
            facts_of_content = [record.metadata[frame] for frame in frames]
        else:
            facts_of_content = [facts for facts in record.metadata if facts.video == video]
        identities = tuple(facts.content_hash for facts in facts_of_content if facts.content_hash)
        cells = analysis.cells_type.joined([record.frames[frame] for frame in frames])
        appearance = analysis.appearance(cells[cells.drawn_by == NOT_DRAWN])
        views.append(View(file, tuple(frames), identities, video, continues_video, appearance))
    return views


class DuplicateGroups:
    """Sorts the views of one sample into groups that show the same cells, as they go by."""

    def __init__(self, analysis: Analysis) -> None:
        self._same_cells = analysis.duplicate_finder()
        self._groups_of_compared: list[int] = []
        self._group_with_content: dict[tuple[str, ...], int] = {}
        self._group_of_video: dict[tuple[str, int | None], int] = {}
        self._last_file = ""

    def group_of(self, view: View) -> int:
        """Give the next view the number of its group."""
        if view.continues_video:
            return self._group_of_video[view.file, view.video]
        follows_in_stack = bool(view.file) and view.file == self._last_file and view.video is None
        self._last_file = view.file
        earlier = self._same_cells.match(view.appearance, follows_in_stack)
        group = len(self._groups_of_compared) if earlier is None else self._groups_of_compared[earlier]
        if view.content_hashes:
            group = self._group_with_content.setdefault(view.content_hashes, group)
        if view.video is not None:
            self._group_of_video[view.file, view.video] = group
        self._groups_of_compared.append(group)
        return group
