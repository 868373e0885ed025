"""Hand a model on."""

from pathlib import Path

from napari_gametes.core.analysis import Model
from napari_gametes.core.errors import ModelError


def export_model(model: Model, path: str | Path, with_pictures: bool = False) -> None:
    """Write a model for someone else. Unlike ``model.save``, this leaves out the pictures of its training cells.

    Parameters
    ----------
    model
        As from `train_sperm_model` or `train_oocyte_model`.
    path : str or Path
        The file to write.
    with_pictures : bool
        Keep the pictures after all, so that the model can be fitted again wherever it goes.
    """
    if with_pictures and not model.has_pictures:
        raise ModelError(f"The model {model.name} keeps no training pictures.")
    (model if with_pictures else model.without_pictures()).save(path)
