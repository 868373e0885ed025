"""The second pass of a sperm batch: score each sample, and write heads.csv and samples.csv."""

from collections.abc import Sequence
from itertools import islice

import pandas as pd

from napari_gametes.batch.extract import Job, by_sample
from napari_gametes.batch.workers import Workers
from napari_gametes.core.corrections import Correction
from napari_gametes.core.progress import Progress
from napari_gametes.io.atomic import atomic
from napari_gametes.io.tables import csv_text, write_table
from napari_gametes.report.page import MAX_SECTIONS, Section
from napari_gametes.report.sperm import SpermSection
from napari_gametes.results.folder import ResultsFolder
from napari_gametes.results.pipeline import SpermPipeline
from napari_gametes.results.record import Record
from napari_gametes.results.unplaced import unplaced
from napari_gametes.sperm.classify.scoring import Scorer, representatives, scorer_for, threshold_in_force
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.summary import Tally, shows_same_heads
from napari_gametes.sperm.tables import COLUMNS, ScoredField, as_table
from napari_gametes.vision.arrays import Array

# A picture's columns, and whether its file says that it shows the previous picture's heads.
Picture = tuple[dict[str, Array], bool]


def write_sperm_tables(
    folder: ResultsFolder, pipeline: SpermPipeline, jobs: list[Job], workers: Workers, progress: Progress
) -> tuple[pd.DataFrame, list[Section], list[Correction]]:
    """Returns the samples' summary, their sections of the report, and the corrections that found no cell."""
    samples, threshold = by_sample(jobs), threshold_in_force(pipeline.settings, pipeline.model)
    scorers = list(workers.map(_prepare, ((folder, pipeline, sample, files) for sample, files in samples.items())))
    chunks = [workers.chunks(files, 64) for files in samples.values()]
    calls = (
        (folder, scorer, threshold, chunk) for scorer, parts in zip(scorers, chunks, strict=True) for chunk in parts
    )
    scored = workers.map(_score, calls)
    rows, lost, done = [], [], 0
    sections: list[Section] = []
    with atomic(folder.table("heads")) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        file.write(csv_text(pd.DataFrame(columns=COLUMNS)))
        for (sample, files), scorer, parts in zip(samples.items(), scorers, chunks, strict=True):
            tally = Tally(sample, scorer, threshold, pipeline.model.classes if pipeline.model else ())
            section, previous = SpermSection(sample, threshold), None
            for chunk, (text, pictures, strays) in zip(parts, islice(scored, len(parts)), strict=True):
                file.write(text)
                for columns, continues in pictures:
                    tally.add(columns, continues or (previous is not None and shows_same_heads(previous, columns)))
                    previous = columns
                if len(sections) < MAX_SECTIONS:
                    section.add([columns for columns, _ in pictures])
                lost += strays
                done += len(chunk)
                progress(done, len(jobs), "Scoring")
            rows.append(tally.row())
            if len(sections) < MAX_SECTIONS:
                sections.append(section.finished(folder, pipeline, files, rows[-1]["note"]))
    summary = pd.DataFrame(rows or [Tally(None, Scorer(None), threshold, ()).row()])[: len(rows)]
    write_table(folder.table("samples"), summary)
    return summary, sections, lost


def _prepare(folder: ResultsFolder, pipeline: SpermPipeline, sample: str, jobs: Sequence[Job]) -> Scorer:
    sized = []

    def load(index: int) -> tuple[list[Heads], bool]:
        source, corrections = jobs[index]
        record = Record.read(folder.record(source.name), Heads)
        sized.append(bool(record.pixel_size))
        return record.standing(corrections), record.is_video

    scorer = scorer_for(representatives(len(jobs), load), pipeline.model, pipeline.settings, all(sized))
    if scorer.template and not scorer.model:
        scorer.save_reference(folder.reference(sample), sample)
    return scorer


def _score(
    folder: ResultsFolder, scorer: Scorer, threshold: float, jobs: Sequence[Job]
) -> tuple[str, list[Picture], list[Correction]]:
    pictures: list[Picture] = []
    lost = []
    for source, corrections in jobs:
        record = Record.read(folder.record(source.name), Heads)
        frames = record.standing(corrections)
        for frame, heads in enumerate(frames):
            field = ScoredField.of(heads, scorer, record.pixel_size, source.sample, source.name, frame)
            pictures.append(
                (field.columns(threshold, field.reviewed(corrections.get(frame, ()))), record.is_video and frame > 0)
            )
        lost += unplaced(frames, corrections)
    return csv_text(as_table([columns for columns, _ in pictures]), header=False), pictures, lost
