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
    """Find the cells in every frame of an open file. A truncated file gives a record of its readable frames.

    A mask may be larger than its frame, as a layer over images of several sizes is.
    Content hashes are needed only for looking up corrections and duplicates.
    """
    cells_of = {}
    metadata_of = {}
    failure = None
    try:
        for picture in frames.pictures():
            for frame, cells, metadata in _extract_planes(analysis, picture, masks, with_hashes):
                cells_of[frame] = cells
                metadata_of[frame] = metadata
    except InputError as error:
        if 0 not in cells_of:
            raise
        failure = error
    readable = list(takewhile(cells_of.__contains__, count()))
    problem = f"Only {len(readable)} of {len(frames)} frames were read. {failure}" if failure else frames.problem
    return CellRecord(
        frames=[cells_of[frame] for frame in readable],
        metadata=[metadata_of[frame] for frame in readable],
        origin=Origin.for_new_results(analysis, analysis.settings.extraction_values()),
        problem=problem,
    )


def _extract_planes(
    analysis: Analysis, picture: Picture, masks: Masks, with_hashes: bool
) -> Iterator[tuple[int, Any, FrameMetadata]]:
    """Yield each plane's frame number, cells and metadata. In a focal stack, each cell is assigned to one plane."""
    masked_frames = set()

    def cropped_mask(frame: int) -> Array | None:
        mask = masks(frame)
        if mask is None:
            return None
        masked_frames.add(frame)
        height, width = picture.planes[0].shape[:2]
        return mask[:height, :width]

    planes = []
    for plane, cells in enumerate(analysis.extract(picture, cropped_mask)):
        metadata = FrameMetadata.from_picture(picture, plane, with_hashes)
        if picture.frames[plane] not in masked_frames:
            metadata = _with_size(analysis, metadata, cells)
        planes.append((cells, metadata))
        yield picture.frames[plane], cells, metadata  # at once, in case the file is truncated
    if len(planes) == 1:
        return
    merged = analysis.merge_planes(picture, [cells for cells, _ in planes], bool(masked_frames))
    if merged is not None:
        for frame, cells, (_, metadata) in zip(picture.frames, merged, planes, strict=True):
            yield frame, cells, replace(metadata, view=picture.frames[0], is_sparse=False)


def _with_size(analysis: Analysis, metadata: FrameMetadata, cells: Any) -> FrameMetadata:
    """Add the typical size of a frame's cells to its metadata, or mark the frame as sparse."""
    size = analysis.own_size(cells)
    return replace(metadata, own_size=size, is_sparse=size is None)


def size_hints(analysis: Analysis, files: Sequence[Sequence[FrameMetadata]]) -> list[SizeHints]:
    """List the sparse frames in one sample's files that were not yet searched at the sizes that the sample suggests.

    A frame with too few cells to estimate their size takes it from the frames with the same shape and pixel size.
    That depends on the whole sample and on nothing else, so a resumed run gives the same results as a fresh one.
    """

    def geometry_of(metadata: FrameMetadata) -> tuple[tuple[int, int], float | None]:
        return metadata.shape, analysis.settings.effective_pixel_size(metadata.pixel_size)

    own_sizes: dict[tuple[tuple[int, int], float | None], list[float]] = {}
    for file in files:
        for metadata in file:
            sizes = own_sizes.setdefault(geometry_of(metadata), [])
            if metadata.own_size:
                sizes.append(metadata.own_size)
    likely = {geometry: analysis.likely_sizes(sizes, pixel_size=geometry[1]) for geometry, sizes in own_sizes.items()}
    return [
        {
            frame: likely[geometry_of(metadata)]
            for frame, metadata in enumerate(file)
            if metadata.is_sparse and metadata.hinted_sizes != likely[geometry_of(metadata)]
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
    """Measure the cells that the user drew and that a record lacks, and add them to it in place.

    `read_picture` takes a frame's number, and is called only for frames that have something to measure.
    """

    def measure(frame: int, outlines: Floats) -> Any:
        others = (read_picture(other) for other in record.focal_stacks.get(frame, ()) if other != frame)
        return analysis.measure_drawn(read_picture(frame), outlines, others)

    for frame, own in corrections.items():
        record.frames[frame] = with_drawn_cells(record.frames[frame], own, partial(measure, frame))
