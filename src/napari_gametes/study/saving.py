"""Write a review's results into a results folder, as a batch would have."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from hashlib import sha256

from napari_gametes.core.analysis import Analysis
from napari_gametes.core.errors import InputError
from napari_gametes.core.progress import ignore
from napari_gametes.io.discovery import Source
from napari_gametes.study.claim import claimed, inherited_sheet
from napari_gametes.study.folder import ResultsFolder
from napari_gametes.study.groups.sheet import Sheet
from napari_gametes.study.images import ImageSet
from napari_gametes.study.label_files import write_label_files
from napari_gametes.study.outputs import BatchResult, check_can_report
from napari_gametes.study.recognise import inherit_identities, with_former
from napari_gametes.study.record import Record
from napari_gametes.study.run import Run
from napari_gametes.study.sample import AnalysedFile
from napari_gametes.study.second_pass import planned_outputs, write_outputs
from napari_gametes.study.store import CorrectionStore
from napari_gametes.study.stored_file import StoredFile
from napari_gametes.study.workers import Workers

_ARRAY_FOLDER_LENGTH = 24  # hexadecimal digits


@dataclass(frozen=True)
class Save:
    """A `folder` that is claimed for the `run` that a review of some `images` stands for."""

    folder: ResultsFolder
    run: Run
    images: ImageSet

    def write(self, files: Mapping[int, AnalysedFile], store: CorrectionStore) -> BatchResult:
        """Write the records and masks of the files, by their place among the sources, and then the tables."""
        analysis = self.run.analysis
        stored_files = []
        for index, file in files.items():
            write_label_files(self.folder, file.name, analysis, file.record, file.corrections)
            file.record.write(self.folder.record(file.name))
            source = self.run.sources[index]
            stored_files.append(
                StoredFile(self.folder, analysis.cells_type, source, file.corrections, file.pixel_sizes)
            )
        return write_outputs(self.folder, self.run, stored_files, self.images.errors, store, Workers(), ignore)


@contextmanager
def saving(
    folder: ResultsFolder,
    images: ImageSet,
    analysis: Analysis,
    records: Mapping[int, Record],
    sheet: Sheet | None,
    overwrite: bool,
) -> Iterator[Save]:
    """Claim a folder for a review's results.

    Parameters
    ----------
    folder : ResultsFolder
        With the state in which the review knows it, if it does.
    images : ImageSet
        The review's. An array is written into the folder.
    analysis : Analysis
        The review's.
    records : mapping of int to Record
        By their place among the sources. They inherit the identities by which the folder knew their pictures.
    sheet : Sheet or None
        The review's. With None, the folder keeps its own.
    overwrite : bool
        Whether other results may be replaced.

    Yields
    ------
    Save
    """
    sources = images.sources
    if images.held:
        sources = [source_of_array(folder, sources[0], records[0].identities)]
    stamps = [records[index].stamp if index in records else () for index in range(len(sources))]
    run = Run("analyze", analysis, sources, next(iter(records.values())).origin, stamps)
    run = replace(run, sheet=inherited_sheet(folder, run) if sheet is None else sheet)
    check_can_report(run)
    with claimed(folder, run, planned_outputs(folder, run), overwrite, from_review=True):
        if images.held:
            images.write_array(sources[0].path)
        inherit_from(folder, images, analysis, records)
        yield Save(replace(folder, known_state=folder.stored_run().state), run, images)


def inherit_from(folder: ResultsFolder, images: ImageSet, analysis: Analysis, records: Mapping[int, Record]) -> None:
    """Let records answer to the identities by which a folder knew their pictures, and so to its corrections."""
    for index, record in records.items():
        earlier = folder.record_if_readable(images.sources[index].name, analysis.cells_type)
        if earlier and earlier.identities != record.identities:
            # Without its picture, nothing shows that a frame is the same.
            with suppress(InputError), images.open(index) as frames:
                inherit_identities(analysis, record, earlier, frames.picture)
        elif earlier:
            record.facts = list(map(with_former, record.facts, earlier.facts))


def source_of_array(folder: ResultsFolder, source: Source, identities: Sequence[str]) -> Source:
    """Give an array a file in the results folder, named by its content so that it never replaces another."""
    content = sha256(" ".join(identities).encode()).hexdigest()[:_ARRAY_FOLDER_LENGTH]
    return replace(source, path=folder.path / "images" / content / source.name)
