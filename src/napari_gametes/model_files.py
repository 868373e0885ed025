"""Open a model file of either gamete."""

from pathlib import Path

from napari_gametes.learning.model_file import model_path, open_model_file
from napari_gametes.oocyte.classify import model as oocyte
from napari_gametes.oocyte.classify.model import PolarBodyModel
from napari_gametes.sperm.classify import model as sperm
from napari_gametes.sperm.classify.model import SpermModel


def load_model(model: str | Path) -> SpermModel | PolarBodyModel:
    """Open a sperm or an oocyte model that this or an earlier release saved.

    Parameters
    ----------
    model : str or Path
        An .npz model file, or the name of a bundled model: "human-stained", "polar-body" or "polar-body-paper".

    Returns
    -------
    SpermModel or PolarBodyModel
        The model, named after its file.

    Raises
    ------
    ModelError
        If the file is missing, damaged, not a model, or from a newer release.

    Examples
    --------
    >>> from napari_gametes import load_model
    >>> load_model("human-stained")
    <SpermModel 'human-stained': method learned; classes non-normal, normal>
    >>> load_model("polar-body").pca_dimension
    30
    """
    if isinstance(model, SpermModel | PolarBodyModel):
        return model
    path = model_path(model, "a model")
    archive = open_model_file(path, sperm.KIND, oocyte.KIND)
    if archive.header["kind"] == sperm.KIND:
        return SpermModel.from_archive(archive, path.stem)
    return PolarBodyModel.from_archive(archive, path.stem)
