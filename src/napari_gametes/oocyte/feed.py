"""Add the boxes that the user confirmed or rejected in a review to a sample library."""

from dataclasses import dataclass, field
from pathlib import Path

from napari_gametes.core.corrections import FileCorrections
from napari_gametes.oocyte.classify.library import Library
from napari_gametes.oocyte.review import library_patches
from napari_gametes.study.stills.labelling import StillsReview


@dataclass
class LibraryUpdater:
    """Keeps a sample library up to date with a review. It uses no widget, so it can finish after the window closes.

    Attributes
    ----------
    own_library : Path
        The protocol's library, which is the only one that is updated without the user asking.
    library : Path
        The library in use.
    automatic : bool
        Whether confident, unreviewed detections are added too.
    """

    own_library: Path
    library: Path
    automatic: bool = False
    _review: StillsReview | None = None
    _saved_corrections: dict[int, FileCorrections] = field(default_factory=dict)

    def set_review(self, review: StillsReview | None) -> None:
        """Save the corrections of the previous review, and switch to another review or to none."""
        try:
            self.save_pending()
        finally:
            self._review = review
            self._saved_corrections = review.corrections if review else {}

    def update(self) -> bool:
        """Bring the library up to date with the review, and return whether it changed."""
        if self._review is None:
            return False
        self._saved_corrections = self._review.corrections
        patches, sources = library_patches(self._review, self.automatic)
        return Library(self.library).add(patches, replacing=sources)

    def save_pending(self) -> None:
        """Add any new corrections to the protocol's library, so that a later training can use them."""
        if self._review is None or self.library != self.own_library:
            return
        if self._review.corrections != self._saved_corrections:
            self.update()
