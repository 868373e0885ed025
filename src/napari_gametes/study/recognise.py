"""Tell whether a file still holds the pictures that stored cells were found in."""

from collections.abc import Callable
from dataclasses import replace

from napari_gametes.core.analysis import Analysis
from napari_gametes.core.errors import FILE_ERRORS
from napari_gametes.core.picture import Picture
from napari_gametes.io.discovery import Source
from napari_gametes.io.images import open_frames
from napari_gametes.study.facts import FrameFacts, is_provisional
from napari_gametes.study.record import Record
from napari_gametes.study.run import Stamp, same_size_and_time, stamp_of


def inherit_identities(
    analysis: Analysis, record: Record, earlier: Record, read_picture: Callable[[int], Picture]
) -> None:
    """Let the frames of a new record answer to their earlier identities, where they are still the same pictures.

    That is how corrections outlive release 0.1.0, which knew a file by its name, and a new version of a decoder.

    Parameters
    ----------
    analysis : Analysis
        The gamete's.
    record : Record
        It is changed in place.
    earlier : Record
        That which the results folder held under the same name.
    read_picture : callable
        From a frame's number to its picture. It is called only for a frame whose identity has changed.
    """
    are_same = _same_frames(analysis, earlier, record.facts, record.stamp, read_picture)
    for frame, is_same in enumerate(are_same):
        if is_same:
            record.facts[frame] = with_former(record.facts[frame], earlier.facts[frame])


def confirmed(analysis: Analysis, record: Record, source: Source) -> Record | None:
    """Check a stored record against its file. A file that has not been touched is not read.

    Parameters
    ----------
    analysis : Analysis
        With the settings by which the file was read.
    record : Record
        Its stored cells.
    source : Source
        The file.

    Returns
    -------
    Record or None
        The record with the file's present stamp and identities, or None if the file holds other pictures now.

    Raises
    ------
    InputError
        If the file is gone or cannot be read.
    """
    stamp = stamp_of(source.path)
    if stamp and stamp == record.stamp and not any(map(is_provisional, record.identities)):
        return record
    with open_frames(source.path, analysis.settings.stack, analysis.settings.channel) as frames:
        count = len(record.frames)
        if len(frames) < count or (len(frames) > count and not record.problem):
            return None
        now = [FrameFacts.from_picture(frames.picture(frame), 0) for frame in range(count)]
        if not all(_same_frames(analysis, record, now, stamp, frames.picture)):
            return None
    facts = [
        with_former(replace(stored, identity=present.identity), stored)
        for stored, present in zip(record.facts, now, strict=True)
    ]
    return replace(record, facts=facts, stamp=stamp)


def holds_same_pictures(analysis: Analysis, record: Record, source: Source) -> bool:
    """Tell whether a file can be read, and holds the pictures of a record."""
    try:
        return confirmed(analysis, record, source) is not None
    except FILE_ERRORS:
        return False


def _same_frames(
    analysis: Analysis, earlier: Record, now: list[FrameFacts], stamp: Stamp, read_picture: Callable[[int], Picture]
) -> list[bool]:
    """Say of each frame that a file had and still has whether it is the same picture."""
    verdicts: list[bool | None] = []
    for frame, (cells, before, after) in enumerate(zip(earlier.frames, earlier.facts, now, strict=False)):
        if before.identity == after.identity:
            verdicts.append(True)
        elif before.shape != after.shape:
            verdicts.append(False)
        elif cells.measurable.any():
            verdicts.append(analysis.shows_cells(read_picture(frame), cells))
        else:
            verdicts.append(None if is_provisional(before.identity) else False)

    # Release 0.1.0 kept nothing of a frame without cells, so that goes by the rest of its file.
    known = [verdict for verdict in verdicts if verdict is not None]
    is_same_file = all(known) if known else same_size_and_time(earlier.stamp, stamp)
    return [is_same_file if verdict is None else verdict for verdict in verdicts]


def with_former(facts: FrameFacts, earlier: FrameFacts) -> FrameFacts:
    """Add to a frame's facts every identity that the same picture had in earlier ones."""
    former = {*facts.former_identities, earlier.identity, *earlier.former_identities} - {facts.identity}
    return replace(facts, former_identities=tuple(sorted(former)))
