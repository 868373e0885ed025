"""Save reviewed layers as a results folder."""

from napari_gametes.core.errors import InputError
from napari_gametes.core.layers import LayerData
from napari_gametes.plugin.link import LINK, MOTILITY_LINK, TRACK_LINK, Link


def write_results(path: str, layers: list[LayerData]) -> list[str]:
    """Save the review that the layers belong to, with their last edits."""
    held = [options.get("metadata", {}) for _, options, _ in layers]
    links = {metadata[key] for metadata in held for key in (LINK, TRACK_LINK, MOTILITY_LINK) if metadata.get(key)}
    if len(links) != 1:
        raise InputError(
            "Select the result layers of exactly one image, from one of the Gametes widgets, and save again."
        )
    link = links.pop()
    if link.review is None:
        raise InputError("These tracks cannot be saved yet. Press Track, and wait until it has ended.")
    if isinstance(link, Link):
        link.absorb(layers)
    else:
        link.absorb()
    link.review.save(path)
    return [path]
