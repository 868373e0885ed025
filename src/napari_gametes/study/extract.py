"""Find the cells in every frame of an open file."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import count, takewhile
from typing import Any

from napari_gametes.core.analysis import Analysis, Masks, no_masks
from napari_gametes.core.corrections import FileCorrections, with_drawn_cells
from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import Picture
from napari_gametes.io.frames import Frames
from napari_gametes.study.facts import FrameFacts
from napari_gametes.study.record import Record
from napari_gametes.study.run import Origin
from napari_gametes.vision.arrays import Array, Floats


def extract_frames(analysis: Analysis, frames: Frames, masks: Masks = no_masks) -> Record:
    """Find the cells in every frame of a file. One that breaks off gives the frames that it has.

    Parameters
    ----------
    analysis : Analysis
        The gamete's.
    frames : Frames
        The open file.
    masks : callable
        From a frame's number to the label image that stands in for its segmentation, or None.
        It may reach beyond the frame, as the layer over pictures of several sizes does.

    Returns
    -------
    Record
        Without a stamp.
    """
    cells_of = {}
    facts_of = {}
    failure = None
    try:
        for picture in frames.pictures():
            for frame, cells, facts in _extract_planes(analysis, picture, masks):
                cells_of[frame] = cells
                facts_of[frame] = facts
    except InputError as error:
        if 0 not in cells_of:
            raise
        failure = error
    unbroken = list(takewhile(cells_of.__contains__, count()))
    problem = f"Only {len(unbroken)} of {len(frames)} frames were read. {failure}" if failure else frames.problem
    return Record(
        frames=[cells_of[frame] for frame in unbroken],
        facts=[facts_of[frame] for frame in unbroken],
        origin=Origin.for_new_results(analysis),
        problem=problem,
    )


def _extract_planes(analysis: Analysis, picture: Picture, masks: Masks) -> Iterator[tuple[int, Any, FrameFacts]]:
    """Give each plane's frame number, cells and facts. The planes of a focal stack share its cells between them."""
    masked_frames = set()

    def own_part_of_mask(frame: int) -> Array | None:
        mask = masks(frame)
        if mask is None:
            return None
        masked_frames.add(frame)
        height, width = picture.planes[0].shape[:2]
        return mask[:height, :width]

    planes = []
    for plane, cells in enumerate(analysis.extract(picture, own_part_of_mask)):
        facts = FrameFacts.from_picture(picture, plane)
        if picture.frames[plane] not in masked_frames:
            facts = with_size(analysis, facts, cells)
        planes.append((cells, facts))
        yield picture.frames[plane], cells, facts  # at once, in case the file breaks off
    if len(planes) == 1:
        return
    merged = analysis.merge_planes(picture, [cells for cells, _ in planes], bool(masked_frames))
    if merged is not None:
        for frame, cells, (_, facts) in zip(picture.frames, merged, planes, strict=True):
            yield frame, cells, replace(facts, view=picture.frames[0], is_thin=False)


def with_size(analysis: Analysis, facts: FrameFacts, cells: Any) -> FrameFacts:
    """Note the size of the cells that a search has found in a frame, or that they are too few."""
    size = analysis.own_size(cells)
    return replace(facts, own_size=size, is_thin=size is None)


def measure_drawn(
    analysis: Analysis, record: Record, corrections: FileCorrections, read_picture: Callable[[int], Picture]
) -> None:
    """Add to a record the cells that a person drew and that it does not hold yet.

    Parameters
    ----------
    analysis : Analysis
        The gamete's.
    record : Record
        It is changed in place.
    corrections : FileCorrections
        To its file.
    read_picture : callable
        From a frame's number to its picture. It is called only where there is something to measure.
    """

    def measure(frame: int, outlines: Floats) -> Any:
        others = (read_picture(other) for other in record.focal_stacks.get(frame, ()) if other != frame)
        return analysis.measure_drawn(read_picture(frame), outlines, others)

    for frame, own in corrections.items():
        record.frames[frame] = with_drawn_cells(record.frames[frame], own, partial(measure, frame))
