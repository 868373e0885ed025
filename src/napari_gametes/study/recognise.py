"""Tell whether a file still holds the pictures that stored cells were found in."""

from collections.abc import Callable
from dataclasses import replace

from napari_gametes.core.analysis import Analysis
from napari_gametes.core.picture import Picture
from napari_gametes.io.frames import Frames
from napari_gametes.study.facts import FrameMetadata, is_provisional
from napari_gametes.study.record import CellRecord
from napari_gametes.study.run import Stamp, same_size_and_time


def inherit_content_hashes(
    analysis: Analysis, record: CellRecord, earlier: CellRecord, read_picture: Callable[[int], Picture]
) -> None:
    """Let the frames of a new record answer to their earlier identities, where they are still the same pictures.

    That is how corrections outlive release 0.1.0, which knew a file by its name, and a new version of a decoder.

    Parameters
    ----------
    analysis : Analysis
        The gamete's.
    record : CellRecord
        It is changed in place.
    earlier : CellRecord
        That which the results folder held under the same name.
    read_picture : callable
        From a frame's number to its picture. It is called only for a frame whose identity has changed.
    """
    are_same = _same_frames(analysis, earlier, record.metadata, record.stamp, read_picture)
    for frame, is_same in enumerate(are_same):
        if is_same:
            record.metadata[frame] = with_former_hashes(record.metadata[frame], earlier.metadata[frame])


def verified(analysis: Analysis, record: CellRecord, frames: Frames, stamp: Stamp) -> CellRecord | None:
    """Return a record with an open file's stamp and hashes, or None if the file holds other images now."""
    now = [FrameMetadata.from_picture(frames.picture(frame), 0) for frame in range(len(record.frames))]
    if not all(_same_frames(analysis, record, now, stamp, frames.picture)):
        return None
    facts = [
        with_former_hashes(replace(stored, content_hash=present.content_hash), stored)
        for stored, present in zip(record.metadata, now, strict=True)
    ]
    return replace(record, metadata=facts, stamp=stamp)


def _same_frames(
    analysis: Analysis,
    earlier: CellRecord,
    now: list[FrameMetadata],
    stamp: Stamp,
    read_picture: Callable[[int], Picture],
) -> list[bool]:
    """Say of each frame that a file had and still has whether it is the same picture."""
    verdicts: list[bool | None] = []
    for frame, (cells, before, after) in enumerate(zip(earlier.frames, earlier.metadata, now, strict=False)):
        if before.content_hash == after.content_hash:
            verdicts.append(True)
        elif before.shape != after.shape:
            verdicts.append(False)
        elif cells.measurable.any():
            verdicts.append(analysis.matches_stored_cells(read_picture(frame), cells))
        else:
            verdicts.append(None if is_provisional(before.content_hash) else False)

    # Release 0.1.0 kept nothing of a frame without cells, so that goes by the rest of its file.
    known = [verdict for verdict in verdicts if verdict is not None]
    is_same_file = all(known) if known else same_size_and_time(earlier.stamp, stamp)
    return [is_same_file if verdict is None else verdict for verdict in verdicts]


def with_former_hashes(facts: FrameMetadata, earlier: FrameMetadata) -> FrameMetadata:
    """Add to a frame's facts every identity that the same picture had in earlier ones."""
    former = {*facts.former_hashes, earlier.content_hash, *earlier.former_hashes} - {facts.content_hash}
    return replace(facts, former_hashes=tuple(sorted(former)))
