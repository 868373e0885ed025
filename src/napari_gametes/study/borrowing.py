"""A frame with too few cells to tell their size borrows it from the like frames of its sample.

What it borrows follows from the whole sample and from nothing else, so a resumed run ends as a fresh one does.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from napari_gametes.core.analysis import Analysis
from napari_gametes.core.picture import Picture
from napari_gametes.study.facts import FrameFacts
from napari_gametes.study.record import Record

Loans = dict[int, tuple[float, ...]]
"""For some frames of one file, the cell sizes in pixels at which each is to be searched."""


def loans_due(analysis: Analysis, files: Sequence[Sequence[FrameFacts]]) -> list[Loans]:
    """List the thin frames that were not searched at the sizes which their sample suggests now.

    Parameters
    ----------
    analysis : Analysis
        The gamete's.
    files : sequence of sequence of FrameFacts
        For each file of one sample, its frames.

    Returns
    -------
    list of Loans
        One a file, and mostly empty.
    """

    def kind_of(facts: FrameFacts) -> tuple[tuple[int, int], float | None]:
        """Frames are alike if they have one shape and one pixel size."""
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
            if facts.is_thin and facts.borrowed_sizes != likely[kind_of(facts)]
        }
        for file in files
    ]


def borrow(
    analysis: Analysis, record: Record, loans: Mapping[int, tuple[float, ...]], read_picture: Callable[[int], Picture]
) -> None:
    """Find the cells of some frames again, and put them into their file's record.

    Parameters
    ----------
    analysis : Analysis
        The gamete's.
    record : Record
        It is changed in place. Cells that a person drew in those frames must be measured again.
    loans : Loans
        From `loans_due`.
    read_picture : callable
        From a frame's number to its picture.
    """
    for frame, sizes in loans.items():
        (record.frames[frame],) = analysis.extract(read_picture(frame), likely_sizes=sizes)
        record.facts[frame] = replace(record.facts[frame], borrowed_sizes=sizes)
