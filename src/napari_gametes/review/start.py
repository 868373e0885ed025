"""Begin a review, by analysing pictures or by opening a results folder."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_gametes.batch.extract import record_of
from napari_gametes.core.errors import InputError, ResultsError
from napari_gametes.core.progress import Progress, ignore
from napari_gametes.io.tables import read_table
from napari_gametes.results.folder import ResultsFolder
from napari_gametes.results.pipeline import Pipeline, SpermPipeline
from napari_gametes.results.record import Record, stamp_of
from napari_gametes.review.images import ImageSet
from napari_gametes.review.oocyte import OocyteReview
from napari_gametes.review.sperm import SpermReview
from napari_gametes.vision.arrays import Array

AnyReview = SpermReview | OocyteReview


def analyze_images(
    images: ImageSet,
    pipeline: Pipeline,
    masks: Any = None,
    folder: ResultsFolder | None = None,
    progress: Progress = ignore,
) -> AnyReview:
    """Analyse every plane.

    `masks`, laid out like the planes, stand in for the segmentation. Earlier corrections apply.
    """
    records, errors, total = {}, dict(images.errors), len(images.planes)
    if masks is not None and tuple(masks.shape) != (total, *images.shape)[total == 1 :]:
        raise InputError(
            f"The mask layer has shape {tuple(masks.shape)}, which is not the image's. Choose a mask of this image."
        )

    def mask_of(first_plane: int, shape: tuple[int, ...], frame: int) -> Array | None:
        progress(first_plane + frame, total, "Analysing")
        return (
            None
            if masks is None
            else np.asarray(masks if total == 1 else masks[first_plane + frame])[: shape[0], : shape[1]]
        )

    starts = np.cumsum([0, *images.counts]).tolist()
    for index, source in enumerate(images.sources):
        try:
            if images.counts[index]:
                with images.open(index) as frames:
                    records[index] = record_of(frames, pipeline, partial(mask_of, starts[index], frames.shape))
                records[index].stamp = [] if images.held else stamp_of(source.path)
                errors |= {source.name: records[index].problem} if records[index].problem else {}
        except InputError as error:
            errors[source.name] = str(error)
    if not records:
        raise InputError(next(iter(errors.values())))
    # A picture that could not be read keeps its plane, with no cells.
    for index, count in enumerate(images.counts):
        if count:
            record = records.setdefault(index, Record([], images.shape))
            record.frames += [next(iter(records.values())).frames[0][:0]] * (count - len(record.frames))
    images.errors = errors
    return _review(images, pipeline, records, folder)


def open_review(path: str | Path) -> AnyReview:
    """A results folder as it was left, with every correction. The images need not be there."""
    folder = ResultsFolder(Path(path).absolute())
    run = folder.read_run()
    present = {
        index: folder.record(source.name)
        for index, source in enumerate(run.sources)
        if folder.record(source.name).exists()
    }
    records = {index: Record.read(record, run.pipeline.cells) for index, record in present.items()}
    if not records:
        raise ResultsError(f"{path} holds no analysed image. See its errors.csv, or run the analysis again.")
    errors = {}
    if folder.table("errors").exists():
        errors = dict(read_table(folder.table("errors"), ["file", "error"])[["file", "error"]].to_numpy())
    counts = [len(records[index].frames) if index in records else 0 for index in range(len(run.sources))]
    height, width = np.max([record.shape for record in records.values()], 0).tolist()
    sizes = {record.pixel_size for record in records.values()}
    images = ImageSet(
        folder.path.name,
        run.sources,
        counts,
        (height, width),
        run.pipeline.settings,
        sizes.pop() if len(sizes) == 1 else None,
        errors,
    )
    return _review(images, run.pipeline, records, folder)


def _review(
    images: ImageSet, pipeline: Pipeline, records: dict[int, Record], folder: ResultsFolder | None
) -> AnyReview:
    return (SpermReview if isinstance(pipeline, SpermPipeline) else OocyteReview)(images, pipeline, records, folder)
