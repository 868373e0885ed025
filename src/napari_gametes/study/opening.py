"""Begin a review, by analysing pictures or by opening a results folder."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_gametes.core.analysis import Analyses, Analysis
from napari_gametes.core.errors import InputError, ResultsError
from napari_gametes.core.progress import Progress, ignore
from napari_gametes.io.tables import read_table
from napari_gametes.study.extract import extract_frames
from napari_gametes.study.folder import ResultsFolder
from napari_gametes.study.images import ImageSet, common_pixel_size, enclosing_shape
from napari_gametes.study.record import Record, stamp_of
from napari_gametes.study.review import Review
from napari_gametes.study.run import ERRORS
from napari_gametes.vision.arrays import Array


def analyze_images(
    images: ImageSet,
    analysis: Analysis,
    masks: Any = None,
    folder: ResultsFolder | None = None,
    progress: Progress = ignore,
) -> Review:
    """Analyse every plane. Earlier corrections to the same pictures apply.

    Parameters
    ----------
    images : ImageSet
        The pictures. What goes wrong with one is added to its `errors`.
    analysis : Analysis
        The gamete's.
    masks : ([planes,] height, width) array_like, optional
        Label images that stand in for the segmentation.
    folder : ResultsFolder, optional
        Results that receive every correction too.
    progress : Progress
        Told of each plane.

    Returns
    -------
    Review
    """
    if masks is not None and tuple(masks.shape) != images.layer_shape:
        raise InputError(
            f"The mask layer has shape {tuple(masks.shape)}, which is not the image's. Choose a mask of this image."
        )
    first_planes = np.cumsum([0, *images.counts]).tolist()

    def next_mask(first_plane: int, shape: tuple[int, ...], frame: int) -> Array | None:
        plane = first_plane + frame
        progress(plane, len(images.planes), "Analysing")
        if masks is None:
            return None
        mask = masks if len(images.planes) == 1 else masks[plane]
        return np.asarray(mask)[: shape[0], : shape[1]]

    records = {}
    errors = dict(images.errors)
    for index, source in enumerate(images.sources):
        if not images.counts[index]:
            continue
        try:
            with images.open(index) as frames:
                record = extract_frames(analysis, frames, partial(next_mask, first_planes[index], frames.shape))
        except InputError as error:
            errors[source.name] = str(error)
            continue
        if not images.held:
            record.stamp = stamp_of(source.path)
        if record.problem:
            errors[source.name] = record.problem
        records[index] = record
    if not records:
        raise InputError(next(iter(errors.values())))
    images.errors = errors
    return Review(images, analysis, _with_every_plane(records, images), folder)


def _with_every_plane(records: dict[int, Record], images: ImageSet) -> dict[int, Record]:
    """Give each picture that could not be read a frame with no cells, so that results and image stay in step."""
    example = next(iter(records.values()))
    no_cells = example.frames[0][:0]
    for index, count in enumerate(images.counts):
        if count:
            record = records.setdefault(index, Record([], images.shape, example.origin))
            record.frames += [no_cells] * (count - len(record.frames))
    return records


def open_review(path: str | Path, analyses: Analyses) -> Review:
    """Open a results folder as it was left, with every correction. The images need not be there."""
    folder = ResultsFolder(Path(path).absolute())
    run = folder.read_run(analyses)
    records = {
        index: Record.read(folder.record(source.name), run.analysis.cells_type)
        for index, source in enumerate(run.sources)
        if folder.record(source.name).exists()
    }
    if not records:
        raise ResultsError(f"{path} holds no analysed image. See its errors.csv, or run the analysis again.")
    errors = {}
    if folder.table(ERRORS).exists():
        errors = dict(read_table(folder.table(ERRORS), ERRORS.names)[ERRORS.names].to_numpy())
    images = ImageSet(
        name=folder.path.name,
        sources=run.sources,
        counts=[len(records[index].frames) if index in records else 0 for index in range(len(run.sources))],
        shape=enclosing_shape([record.shape for record in records.values()]),
        settings=run.analysis.settings,
        pixel_size=common_pixel_size([record.pixel_size for record in records.values()]),
        errors=errors,
    )
    return Review(images, run.analysis, records, folder)
