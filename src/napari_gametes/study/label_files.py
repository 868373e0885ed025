"""The label images that a results folder holds for each input: its mask, and for some analyses its parts."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np

from napari_gametes.core.analysis import Analysis
from napari_gametes.core.corrections import FileCorrections
from napari_gametes.io.masks import mask_writer
from napari_gametes.study.folder import ResultsFolder
from napari_gametes.study.record import MaskState, Record


def label_files(folder: ResultsFolder, file: str, analysis: Analysis) -> list[Path]:
    """List those of one input."""
    return [folder.mask(file), folder.parts(file)] if analysis.draws_parts else [folder.mask(file)]


def write_label_files(
    folder: ResultsFolder, file: str, analysis: Analysis, record: Record, corrections: FileCorrections
) -> None:
    """Write them, each page with the pixel size that counts for it, and note in the record what they show."""
    settings = analysis.settings
    corrected = record.corrected_frames(corrections)
    highest_label = max(cells.labels.max(initial=0) for cells in corrected)
    dtype = np.uint16 if highest_label <= np.iinfo(np.uint16).max else np.int32
    with ExitStack() as files:
        write_mask, *write_parts = (
            files.enter_context(mask_writer(path)) for path in label_files(folder, file, analysis)
        )
        for cells, facts in zip(corrected, record.facts, strict=True):
            calibration = settings.pixel_size_given(facts.pixel_size), facts.pixel_aspect
            write_mask(cells.mask(facts.shape, dtype=dtype), *calibration)
            for write in write_parts:
                for page in analysis.part_pictures(cells, facts.shape, dtype):
                    write(page, *calibration)
    imposed = settings.pixel_size_imposed([facts.pixel_size for facts in record.facts])
    record.mask_state = MaskState.from_corrections(corrections, imposed)
