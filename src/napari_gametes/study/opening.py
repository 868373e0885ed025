"""Begin a review, by analysing pictures or by opening a results folder."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_gametes.core.analysis import Analyses, Analysis
from napari_gametes.core.cells import SCORED
from napari_gametes.core.errors import FILE_ERRORS, InputError, ResultsError
from napari_gametes.core.progress import Progress, ignore, working_on_file
from napari_gametes.io.read_table import read_table
from napari_gametes.study.borrowing import borrow, loans_due
from napari_gametes.study.extract import extract_frames
from napari_gametes.study.facts import FrameFacts, provisional_identity
from napari_gametes.study.folder import ResultsFolder
from napari_gametes.study.images import ImageSet, common_pixel_size, enclosing_shape
from napari_gametes.study.recognise import confirmed
from napari_gametes.study.record import Record
from napari_gametes.study.review import Review
from napari_gametes.study.run import ERRORS, Run, stamp_of
from napari_gametes.study.saving import inherit_from
from napari_gametes.vision.arrays import Array

_NOT_ANALYSED = "It was not analysed: the run stopped before it. Run the batch again."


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
    records = find_cells(images, analysis, masks, progress)
    _fill_unread_planes(records, images)
    if folder:
        inherit_from(folder, images, analysis, records)
    return Review(images, analysis, records, folder)


def find_cells(
    images: ImageSet, analysis: Analysis, masks: Any = None, progress: Progress = ignore
) -> dict[int, Record]:
    """Give the machine's cells of each readable source, by its place. The arguments are as for `analyze_images`."""
    if masks is not None and tuple(masks.shape) != images.layer_shape:
        raise InputError(
            f"The mask layer has shape {tuple(masks.shape)}, which is not the image's. Choose a mask of this image."
        )
    first_planes = np.cumsum([0, *images.counts]).tolist()

    def next_mask(report: Progress, first_plane: int, frame: int) -> Array | None:
        plane = first_plane + frame
        report(plane, len(images.planes), "Analysing")
        if masks is None:
            return None
        return np.asarray(masks if len(images.planes) == 1 else masks[plane])

    records = {}
    errors = dict(images.errors)
    for index, source in enumerate(images.sources):
        if not images.counts[index]:
            continue
        stamp = () if images.held else stamp_of(source.path)
        try:
            with working_on_file(progress) as report, images.open(index) as frames:
                record = extract_frames(analysis, frames, partial(next_mask, report, first_planes[index]))
        except FILE_ERRORS as error:
            errors[source.name] = str(error)
            continue
        record.stamp = stamp
        if record.problem:
            errors[source.name] = record.problem
        records[index] = record
    if not records:
        raise InputError(next(iter(errors.values())))
    _borrow_sizes(analysis, records, images, progress)
    images.errors = errors
    return records


def check_are_single_cells(images: ImageSet, analysis: Analysis, masks: Any) -> None:
    """Refuse ([planes,] height, width) masks of which one lies around several cells, and so was meant as a region."""
    for plane in range(len(images.planes)):
        mask = np.asarray(masks if len(images.planes) == 1 else masks[plane])
        if not mask.any():
            continue
        (cells,) = analysis.extract(images.picture(plane))
        centres = cells.centres[cells.status == SCORED].round().astype(int)
        counts = np.bincount(mask[centres[:, 0], centres[:, 1]], minlength=2)
        if counts[1:].max() > 1:
            raise InputError(
                f"One of the shapes holds {counts[1:].max()} cells. Under Masks, each shape is one cell's outline. "
                "To analyse a part of the picture, choose its layer under Region."
            )


def _borrow_sizes(analysis: Analysis, records: dict[int, Record], images: ImageSet, progress: Progress) -> None:
    """Search each sample's thin frames again, at the sizes that its other frames suggest."""
    members: dict[str, list[int]] = {}
    for index in records:
        members.setdefault(images.sources[index].sample, []).append(index)
    for indices in members.values():
        for index, loans in zip(indices, loans_due(analysis, [records[each].facts for each in indices]), strict=True):
            if loans:
                progress(index, len(images.sources), "Searching thin fields again")
                with images.open(index) as frames:
                    borrow(analysis, records[index], loans, frames.picture)


def _fill_unread_planes(records: dict[int, Record], images: ImageSet) -> None:
    """Give each picture that could not be read a frame with no cells, so that results and image stay in step."""
    example = next(iter(records.values()))
    for index, (source, count) in enumerate(zip(images.sources, images.counts, strict=True)):
        if not count:
            continue
        record = records.setdefault(index, Record([], [], example.origin, images.errors.get(source.name, "")))
        if len(record.frames) > count:
            raise InputError(f"{source.name} has changed since it was opened. Open it again.")
        for frame in range(len(record.frames), count):
            record.frames.append(example.frames[0][:0])
            record.facts.append(FrameFacts(provisional_identity(f"{source.name} unread", frame), images.shape, frame))
            record.stamp = ()  # so that a batch tries the file again


def open_review(path: str | Path, analyses: Analyses) -> Review:
    """Open a results folder as it was left, with every correction. The images need not be there."""
    stored = ResultsFolder(Path(path).absolute()).stored_run()
    folder = ResultsFolder(Path(path).absolute(), known_state=stored.state)
    run = folder.read_run(analyses)
    records, replaced = _read_records(folder, run)
    if not stored.is_finished:  # the run would have analysed those files again
        records = {index: record for index, record in records.items() if index not in replaced}
        replaced = set()
    if not records:
        raise ResultsError(f"{path} holds no analysed image. See its errors.csv, or run the analysis again.")

    errors = _read_errors(folder, run, records)
    facts = [each for record in records.values() for each in record.facts]
    settings = run.analysis.settings
    images = ImageSet(
        name=folder.path.name,
        sources=run.sources,
        counts=[len(records[index].frames) if index in records else 0 for index in range(len(run.sources))],
        shape=enclosing_shape([each.shape for each in facts]),
        settings=settings,
        pixel_size=common_pixel_size([settings.pixel_size_given(each.pixel_size) for each in facts]),
        errors=errors,
        replaced=replaced,
    )
    return Review(images, run.analysis, records, folder, _notices(run, errors, replaced))


def _read_records(folder: ResultsFolder, run: Run) -> tuple[dict[int, Record], set[int]]:
    """Read a run's records, by their source's place, and say which of those files hold other pictures now."""
    records = {}
    replaced = set()
    for index, source in enumerate(run.sources):
        if not folder.record(source.name).exists():
            continue
        record = folder.read_record(source.name, run.analysis.cells_type)
        if record.origin != run.origin:  # left by the run that this one was replacing
            continue
        records[index] = record
        with suppress(InputError):  # results are shown without an image that is gone
            if same := confirmed(run.analysis, record, source):
                records[index] = same
            else:
                replaced.add(index)
    return records, replaced


def _read_errors(folder: ResultsFolder, run: Run, records: dict[int, Record]) -> dict[str, str]:
    """Give every file that is not wholly in the results an error, whether or not the run got to write it down."""
    written = {}
    if folder.table(ERRORS).exists():
        written = dict(read_table(folder.table(ERRORS), ERRORS.names)[ERRORS.names].to_numpy())
    errors = {}
    for index, source in enumerate(run.sources):
        if index not in records:
            errors[source.name] = written.get(source.name, _NOT_ANALYSED)
        elif records[index].problem:
            errors[source.name] = records[index].problem
    return errors


def _notices(run: Run, errors: dict[str, str], replaced: set[int]) -> list[str]:
    notices = []
    if not_analysed := list(errors.values()).count(_NOT_ANALYSED):
        notices.append(
            f"Incomplete: the run stopped before {not_analysed} of its {len(run.sources)} files. Run it again."
        )
    if replaced:
        notices.append(
            f"Files that hold another picture now: {len(replaced)}, such as {run.sources[min(replaced)].name}. "
            "Their results are shown without it. Run the batch again to analyse the new ones."
        )
    if not run.analysis.settings.use_corrections:
        notices.append("The tables hold the machine's answers alone. Corrections show here, and saving adds them.")
    return notices
