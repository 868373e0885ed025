"""Export a model for other users."""

from pathlib import Path

from napari_gametes.core.analysis import Model
from napari_gametes.core.errors import ModelError


def export_model(model: Model, path: str | Path, with_pictures: bool = False) -> None:
    """Write a model for sharing. Unlike ``model.save``, this leaves out the images of its training cells.

    Parameters
    ----------
    model : SpermModel or PolarBodyModel
        From `load_model` or from one of the ``train_*`` functions.
    path : str or Path
        The .npz file to write.
    with_pictures : bool
        Include the training images, so that the recipient can retrain the model.

    Raises
    ------
    ModelError
        If `model` is not a model, or if `with_pictures` is true and the model has no training images.

    Examples
    --------
    >>> from napari_gametes import export_model, load_model
    >>> export_model(load_model("human-stained"), "shared.npz")
    >>> load_model("shared.npz").classes
    ('non-normal', 'normal')
    """
    if not hasattr(model, "without_training_images"):
        raise ModelError(f"This needs a model, but got a {type(model).__name__}. Open a model file with load_model.")
    if with_pictures and not model.has_training_images:
        raise ModelError(f"The model {model.name} has no training images to export.")
    (model if with_pictures else model.without_training_images()).save(path)
