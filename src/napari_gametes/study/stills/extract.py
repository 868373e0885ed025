"""Find the cells in every frame of an open file."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count, takewhile
from typing import Any

from napari_gametes.core.analysis import Analysis, Masks, no_masks
from napari_gametes.core.corrections import FileCorrections, with_drawn_cells
from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import Picture
from napari_gametes.io.frames import Frames
from napari_gametes.study.frame_metadata import FrameMetadata
from napari_gametes.study.results.run import Origin
from napari_gametes.study.stills.record import CellRecord
from napari_gametes.study.workflow import SizeHints
from napari_gametes.vision.arrays import Array, Floats


def extract_frames(analysis: Analysis, frames: Frames, masks: Masks = no_masks, with_hashes: bool = True) -> CellRecord:
    """Find the cells in every frame of an open file. A file that breaks off gives the frames that it has.

    A mask may reach beyond its frame, as a layer over images of several sizes does.
    The content hashes are needed only where corrections are looked up, and where duplicates are.
    """
    cells_of = {}
    facts_of = {}
    failure = None
    try:
        for picture in frames.pictures():
            for frame, cells, facts in _extract_planes(analysis, picture, masks, with_hashes):
                cells_of[frame] = cells
                facts_of[frame] = facts
    except InputError as error:
        if 0 not in cells_of:
            raise
        failure = error
    unbroken = list(takewhile(cells_of.__contains__, count()))
    problem = f"Only {len(unbroken)} of {len(frames)} frames were read. {failure}" if failure else frames.problem
    return CellRecord(
        frames=[cells_of[frame] for frame in unbroken],
        metadata=[facts_of[frame] for frame in unbroken],
        origin=Origin.for_new_results(analysis, analysis.settings.for_finding()),
        problem=problem,
    )


def _extract_planes(
    analysis: Analysis, picture: Picture, masks: Masks, with_hashes: bool
) -> Iterator[tuple[int, Any, FrameMetadata]]:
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
        facts = FrameMetadata.from_picture(picture, plane, with_hashes)
        if picture.frames[plane] not in masked_frames:
            facts = _with_size(analysis, facts, cells)
        planes.append((cells, facts))
        yield picture.frames[plane], cells, facts  # at once, in case the file breaks off
    if len(planes) == 1:
        return
    merged = analysis.merge_planes(picture, [cells for cells, _ in planes], bool(masked_frames))
    if merged is not None:
        for frame, cells, (_, facts) in zip(picture.frames, merged, planes, strict=True):
            yield frame, cells, replace(facts, view=picture.frames[0], is_sparse=False)


def _with_size(analysis: Analysis, facts: FrameMetadata, cells: Any) -> FrameMetadata:
    """Note the size of the cells that a search has found in a frame, or that they are too few."""
    size = analysis.own_size(cells)
    return replace(facts, own_size=size, is_sparse=size is None)


def size_hints(analysis: Analysis, files: Sequence[Sequence[FrameMetadata]]) -> list[SizeHints]:
    """List the sparse frames in one sample's files that were not yet searched at the sizes that the sample suggests.

    A frame with too few cells to tell their size takes it from the sample's frames of the same shape and pixel size.
    That depends on the whole sample and on nothing else, so a resumed run ends as a fresh one does.
    """

    def kind_of(facts: FrameMetadata) -> tuple[tuple[int, int], float | None]:
        return facts.shape, analysis.settings.pixel_size_given(facts.pixel_size)

    own_sizes: dict[tuple[tuple[int, int], float | None], list[float]] = {}
    for file in files:
        for facts in file:
            sizes = own_sizes.setdefault(kind_of(facts), [])
            if facts.own_size:
                sizes.append(facts.own_size)
    likely = {kind: analysis.likely_sizes(sizes, pixel_size=kind[1]) for kind, sizes in own_sizes.items()}
    return [
        {
            frame: likely[kind_of(facts)]
            for frame, facts in enumerate(file)
            if facts.is_sparse and facts.hinted_sizes != likely[kind_of(facts)]
        }
        for file in files
    ]


def extract_again(analysis: Analysis, record: CellRecord, hints: SizeHints, read: Callable[[int], Picture]) -> None:
    """Search some frames at the hinted sizes, and change the record in place. Drawn cells must be measured again."""
    for frame, sizes in hints.items():
        (record.frames[frame],) = analysis.extract(read(frame), likely_sizes=sizes)
        record.metadata[frame] = replace(record.metadata[frame], hinted_sizes=sizes)


def measure_drawn(
    analysis: Analysis, record: CellRecord, corrections: FileCorrections, read_picture: Callable[[int], Picture]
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
