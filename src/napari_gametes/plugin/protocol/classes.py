"""Keep the classes and tags of the review on show in step with the protocol's."""

from typing import Any

from napari_gametes.core.settings import Settings
from napari_gametes.plugin.protocol.binding import Binding
from napari_gametes.study.protocol import NAME_LISTS
from napari_gametes.study.stills.labelling import StillsReview


class ClassListSync:
    """The protocol's places count. Names that results bring are added behind them."""

    def __init__(self, binding: Binding) -> None:
        self._binding = binding
        self._review: StillsReview | None = None
        self._agreed: dict[str, tuple[str, ...]] = {}
        binding.changed.connect(self._give)

    def follow(self, review: StillsReview | None, was_opened: bool = False) -> None:
        """Begin with another review, or none. One that `was_opened` from a folder may bring names of its own."""
        if self._review is not None:
            self._review.listeners.remove(self._take)
        self._review = None
        if review is None:
            return
        self._agreed = _lists_of(review.analysis.settings)
        if was_opened:
            defaults = _lists_of(review.analysis.settings_type())  # one that was removed must not come back with these
            self._binding.keep_names(
                **{name: [each for each in own if each not in defaults[name]] for name, own in self._agreed.items()}
            )
        self._review = review
        review.listeners.append(self._take)
        self._give()

    def _give(self) -> None:
        """Give the review the protocol's lists."""
        lists = _lists_of(self._binding.protocol.settings)
        if self._review is not None and lists != self._agreed:
            self._agreed = lists
            self._review.change_settings(**lists)

    def _take(self, _: Any) -> None:
        """Give the protocol what a person has changed in the review's lists."""
        assert self._review is not None
        lists = _lists_of(self._review.analysis.settings)
        if lists != self._agreed:
            self._agreed = lists
            self._binding.keep(**lists)


def _lists_of(settings: Settings) -> dict[str, Any]:
    return {name: getattr(settings, name) for name in NAME_LISTS}
