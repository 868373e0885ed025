"""Any result as napari layer data."""

from collections.abc import Iterable

import numpy as np

from napari_gametes.core.errors import InputError
from napari_gametes.layers.common import LayerData
from napari_gametes.layers.lazy import stack_of
from napari_gametes.layers.oocyte import oocyte_layers
from napari_gametes.layers.sperm import sperm_layers
from napari_gametes.layers.track import Recording, track_layers
from napari_gametes.oocyte.analysis import OocyteResult
from napari_gametes.oocyte.tables import bodies_of
from napari_gametes.oocyte.track.tracker import TrackedFrame
from napari_gametes.sperm.analysis import SampleResult, SpermResult


def to_layers(result: SpermResult | SampleResult | OocyteResult | Iterable[TrackedFrame]) -> list[LayerData]:
    """(data, options, kind) tuples for one result, or for the frames of `track_oocytes`."""
    if isinstance(result, SpermResult):
        return sperm_layers(
            result.table.assign(id=result.table.label, plane=0), result.labels, result.deviation_map, result.threshold
        )
    if isinstance(result, SampleResult):
        return _sample_layers(result) if len(result.fields) > 1 else to_layers(result.fields[0])
    if isinstance(result, OocyteResult):
        table, settings = result.table.assign(id=result.table.label, plane=0), result.settings
        bodies = {0: bodies_of(result.cells, settings.min_score)}
        return oocyte_layers(
            table, result.labels, [result.cells], bodies, settings.neighbour_interval, settings.cosine_threshold
        )
    recording = None
    for frame in result:
        recording = recording or Recording(frame.shape)
        recording.add(frame)
    if not recording:
        raise InputError("There are no frames to show.")
    return track_layers(recording)


def _sample_layers(sample: SampleResult) -> list[LayerData]:
    """Heads are numbered through the whole stack, so that each has its own row of features."""
    fields = sample.fields
    table = sample.table.assign(id=np.arange(len(sample.table)) + 1, plane=sample.table.frame)
    shape = tuple(np.max([field.shape for field in fields], 0).tolist())
    masks = stack_of(
        len(fields),
        shape,
        "int32",
        lambda plane: fields[plane].field.heads.mask(shape, table["id"][table.plane == plane].to_numpy()),
    )
    return sperm_layers(
        table,
        masks,
        stack_of(len(fields), shape, "float32", lambda plane: fields[plane].deviation_map),
        fields[0].threshold,
    )
