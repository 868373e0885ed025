"""Save reviewed layers as a results folder."""

from napari_gametes.core.errors import InputError
from napari_gametes.core.layers import LayerData
from napari_gametes.plugin.link import LINK


def write_results(path: str, layers: list[LayerData]) -> list[str]:
    """Save the review that the layers belong to, with their last edits."""
    links = {options["metadata"][LINK] for _, options, _ in layers if LINK in options.get("metadata", {})}
    if len(links) != 1:
        raise InputError("Select the result layers of exactly one image, from Sperm heads or Oocyte, and save again.")
    link = links.pop()
    link.absorb(layers)
    link.review.save(path)
    return [path]
