"""Carry a review's confirmed and rejected boxes into a sample library."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from napari_gametes.core.corrections import Correction
from napari_gametes.oocyte.classify.library import Library
from napari_gametes.oocyte.review import library_patches
from napari_gametes.study.review import Review


@dataclass
class LibraryFeed:
    """It knows no widget, so it can finish its work after the window has gone.

    Attributes
    ----------
    own_library : Path
        The protocol's. Only this one grows without being asked to.
    library : Path
        The one in use.
    automatic : bool
        Whether confident detections count too.
    """

    own_library: Path
    library: Path
    automatic: bool = False
    _review: Review | None = None
    _taken_in: list[Sequence[Correction]] = field(default_factory=list)

    def follow(self, review: Review | None) -> None:
        """Finish with the last review, and go on to another, or to none."""
        try:
            self.keep()
        finally:
            self._review = review
            self._taken_in = review.corrections if review else []

    def grow(self) -> bool:
        """Bring the library up to date with the review, and tell whether that changed it."""
        if self._review is None:
            return False
        self._taken_in = self._review.corrections
        patches, sources = library_patches(self._review, self.automatic)
        return Library(self.library).add(patches, replacing=sources)

    def keep(self) -> None:
        """Put what has been corrected since into the protocol's library, so that a later day's training has it."""
        if self._review is None or self.library != self.own_library:
            return
        if self._review.corrections != self._taken_in:
            self.grow()
