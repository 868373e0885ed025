"""Save reviewed layers as a results folder."""

from napari_gametes.core.errors import InputError
from napari_gametes.core.layers import LayerData
from napari_gametes.plugin.outputs import SYNC


def write_results(path: str, layers: list[LayerData]) -> list[str]:
    """Save the review that the layers belong to, with their last edits."""
    syncs = {options.get("metadata", {}).get(SYNC) for _, options, _ in layers} - {None}
    if len(syncs) != 1:
        raise InputError(
            "Select the result layers of exactly one image, from one of the Gametes widgets, and save again."
        )
    sync = syncs.pop()
    sync.collect_edits(layers)
    sync.review.save(path)
    return [path]
