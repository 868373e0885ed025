"""Start a review, by analysing images or by opening a results folder."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

from napari_gametes.core.errors import FILE_ERRORS, InputError, ResultsError
from napari_gametes.core.progress import Progress, catch_file_errors, no_progress
from napari_gametes.io.discovery import Source
from napari_gametes.io.frames import Frames
from napari_gametes.study.images import ImageSet, common_pixel_size, enclosing_shape
from napari_gametes.study.parallel.workers import one_thread
from napari_gametes.study.results.folder import ResultsFolder
from napari_gametes.study.results.run import Run, stamp_of
from napari_gametes.study.review import NOT_MEASURED, Review, inherit_hashes
from napari_gametes.study.workflow import Record, Workflow, Workflows

Extract = Callable[[Source, Frames, Progress], Record]
"""`Workflow.extract`, with any workflow-specific options already bound."""

_NOT_ANALYSED = "It was not analysed: the run stopped before it. Run the batch again."


def analyze_images(
    workflow: Workflow[Any],
    images: ImageSet,
    folder: ResultsFolder | None = None,
    progress: Progress = no_progress,
    extract: Extract | None = None,
) -> Review[Any]:
    """Analyse some images in memory. Earlier corrections to the same images apply, and so do those of a `folder`."""
    with one_thread():  # as in a batch, so that both give the same results
        records = extract_records(workflow, images, progress, extract)
    workflow.fill_unread_frames(records, images)
    if folder:
        inherit_hashes(workflow, images, records, folder)
    return Review(workflow, images, records, folder)


def extract_records(
    workflow: Workflow[Any], images: ImageSet, progress: Progress = no_progress, extract: Extract | None = None
) -> dict[int, Any]:
    """Return the record of each file by its index. A file's error is added to `images.errors`."""

    def report(progress: Progress, first_plane: int, done: int, total: int, task: str) -> None:
        progress(first_plane + done, len(images.planes), task) if total else progress(0, 0, task)

    records: dict[int, Record] = {}
    errors = dict(images.errors)
    for index, (source, first_plane) in enumerate(zip(images.sources, accumulate([0, *images.counts]), strict=False)):
        if not images.counts[index]:
            continue
        stamp = () if images.array_frames else stamp_of(source.path)
        try:
            with catch_file_errors(progress) as own, images.open(index, grey=workflow.is_for_videos) as frames:
                records[index] = (extract or workflow.extract)(source, frames, partial(report, own, first_plane))
        except FILE_ERRORS as error:
            errors[source.name] = str(error)
            continue
        records[index].stamp = stamp
        if records[index].problem:
            errors[source.name] = records[index].problem
    if not records:
        raise InputError(next(iter(errors.values())))
    _apply_size_hints(workflow, records, images, progress)
    images.errors = errors
    return records


def _apply_size_hints(
    workflow: Workflow[Any], records: dict[int, Record], images: ImageSet, progress: Progress
) -> None:
    samples: dict[str, list[int]] = {}
    for index in records:
        samples.setdefault(images.sources[index].sample, []).append(index)
    for indices in samples.values():
        for index, hints in zip(
            indices, workflow.size_hints([records[each].metadata for each in indices]), strict=True
        ):
            if hints:
                progress(index, len(images.sources), "Searching sparse fields again")
                with images.open(index) as frames:
                    workflow.extract_again(records[index], hints, frames)


def open_review(path: str | Path, workflows: Workflows, as_written: bool = False) -> Review[Any]:
    """Open a results folder with every correction. The images need not be there.

    With `as_written`, a run that had corrections switched off is shown without them.
    """
    stored = ResultsFolder(Path(path).absolute()).stored_run()
    folder = ResultsFolder(Path(path).absolute(), known_state=stored.state)
    run = folder.read_run(workflows)
    written_errors = folder.read_errors()
    records, replaced = _read_records(folder, run, written_errors)
    if not stored.is_finished:  # the run would have analysed those files again
        records = {index: record for index, record in records.items() if index not in replaced}
        replaced = set()
    if not records:
        raise ResultsError(f"{path} holds no analysed image or video. See its errors.csv, or run the analysis again.")

    errors = {}
    for index, source in enumerate(run.sources):
        if index not in records:
            errors[source.name] = written_errors.get(source.name, _NOT_ANALYSED)
        elif records[index].problem:
            errors[source.name] = records[index].problem
    metadata = [each for record in records.values() for each in record.metadata]
    settings = run.analysis.settings
    images = ImageSet(
        name=folder.path.name,
        sources=run.sources,
        counts=[len(records[index].metadata) if index in records else 0 for index in range(len(run.sources))],
        shape=enclosing_shape(list({each.shape for each in metadata})),
        settings=settings,
        pixel_size=common_pixel_size(
            [settings.effective_pixel_size(size) for size in {each.pixel_size for each in metadata}]
        ),
        errors=errors,
        replaced=replaced,
    )
    review: Review[Any] = Review(
        run.workflow, images, records, folder, _opening_warnings(run, errors, replaced), is_saved=True
    )
    if as_written and not settings.use_corrections:
        review.results.apply_corrections({index: {} for index in records})
    return review


def _read_records(folder: ResultsFolder, run: Run, errors: dict[str, str]) -> tuple[dict[int, Record], set[int]]:
    """Return a run's records by the index of their file, and the indices of the files whose content has changed."""
    records = {}
    replaced = set()
    for index, source in enumerate(run.sources):
        record = run.workflow.record_to_review(folder, source.name)
        if record is None or record.origin != run.origin:  # the latter is left by the run that this one was replacing
            continue
        if not record.problem and not errors.get(source.name, NOT_MEASURED).startswith(NOT_MEASURED):
            continue  # the file failed after this record was written
        records[index] = record
        with suppress(InputError):  # results are shown without an image that is gone
            if verified := run.workflow.verify(record, source, is_quick=True):
                records[index] = verified
            else:
                replaced.add(index)
    return records, replaced


def _opening_warnings(run: Run, errors: dict[str, str], replaced: set[int]) -> list[str]:
    notices = []
    if not_analysed := list(errors.values()).count(_NOT_ANALYSED):
        notices.append(
            f"Incomplete: the run stopped before {not_analysed} of its {len(run.sources)} files. Run it again."
        )
    if replaced:
        notices.append(
            f"Files that hold another image now: {len(replaced)}, such as {run.sources[min(replaced)].name}. "
            "Their results are shown without it. Run the batch again to analyse the new ones."
        )
    if not run.analysis.settings.use_corrections:
        notices.append("The tables hold the automatic results alone. Corrections show here, and saving adds them.")
    return notices
