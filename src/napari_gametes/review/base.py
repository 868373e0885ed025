"""Results that a person is checking. Every correction is saved as it is made, and the results follow at once."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from napari_gametes.batch.extract import measure_drawn
from napari_gametes.batch.run import BatchResult, write_outputs
from napari_gametes.batch.workers import Workers
from napari_gametes.core.corrections import Correction, standing
from napari_gametes.core.errors import InputError
from napari_gametes.core.progress import ignore
from napari_gametes.layers.common import MAX_NARROW_ID
from napari_gametes.layers.lazy import stack_of
from napari_gametes.results.folder import ResultsFolder, Run
from napari_gametes.results.pipeline import Pipeline
from napari_gametes.results.record import Record
from napari_gametes.results.unplaced import unplaced
from napari_gametes.review.images import ImageSet
from napari_gametes.review.store import CorrectionStore
from napari_gametes.vision.arrays import Array

Listener = Callable[[str], None]
"""Told what changed: `shapes` when cells came or went, `verdicts`, or only the `threshold`."""


class Review:
    """A cell's `id` is its value in the labels layer: its label in a single picture, and a running number in a
    stack.
    """

    def __init__(
        self, images: ImageSet, pipeline: Pipeline, records: dict[int, Record], folder: ResultsFolder | None = None
    ) -> None:
        self.images, self.pipeline, self.records, self.folder = images, pipeline, records, folder
        names = {
            source.name: identity
            for source, identity in zip(images.sources, images.identities, strict=True)
            if identity
        }
        self.store = CorrectionStore(pipeline.settings.gamete, names)
        if folder:
            self.store.keep_in(folder.journal())
        self.listeners: list[Listener] = []
        self.cells: list[Any] = [None] * len(images.planes)
        self.ids: list[Array] = [None] * len(images.planes)  # type: ignore[list-item]
        self._id_of: dict[tuple[int, int], int] = {}
        self._refresh(range(len(images.planes)), shapes=True)

    def __deepcopy__(self, memo: object) -> "Review":
        return self  # napari copies a layer's metadata with the layer

    @property
    def is_stack(self) -> bool:
        return len(self.cells) > 1

    def place(self, plane: int) -> tuple[str, int]:
        """A plane's file and frame."""
        index, frame = self.images.planes[plane]
        return self.images.sources[index].name, frame

    def record(self, plane: int) -> Record:
        return self.records[self.images.planes[plane][0]]

    def corrections(self, plane: int) -> list[Correction]:
        file, frame = self.place(plane)
        return self.store.of_file(file).get(frame, [])

    def find(self, cell_id: int) -> tuple[int, int] | None:
        """The plane and row of a cell."""
        return next(
            ((plane, ids.tolist().index(cell_id)) for plane, ids in enumerate(self.ids) if cell_id in ids), None
        )

    def mask(self, plane: int) -> Array:
        return self.cells[plane].mask(self.images.shape, self.ids[plane])

    def masks(self) -> Any:
        narrow = max(ids.max(initial=0) for ids in self.ids) <= MAX_NARROW_ID
        return stack_of(len(self.cells), self.images.shape, "uint16" if narrow else "int32", self.mask)

    @property
    def unplaced(self) -> list[Correction]:
        """Corrections whose cell this segmentation does not have."""
        lost = []
        for index, record in self.records.items():
            if corrections := self.store.of_file(self.images.sources[index].name):
                lost += unplaced(record.standing(corrections), corrections)
        return lost

    def correction(self, plane: int, kind: Any, point: Array, **details: Any) -> Correction:
        return Correction(kind, *self.place(plane), round(float(point[0]), 2), round(float(point[1]), 2), **details)

    def set_label(self, cell_id: int, value: str) -> None:
        """Give a cell a class, reject it, or with an empty value leave it to the machine again."""
        if found := self.find(cell_id):
            self.correct([self.correction(found[0], "label", self.cells[found[0]].inner_point(found[1]), value=value)])

    def correct(self, corrections: list[Correction]) -> None:
        """Save corrections as one step, and apply them."""
        if corrections:
            self.store.record(corrections)
            places = {(correction.file, correction.frame) for correction in corrections}
            shapes = any(correction.kind in ("outline", "erase") for correction in corrections)
            self._refresh([plane for plane in range(len(self.cells)) if self.place(plane) in places], shapes)

    def adopt_corrections(self, other: "Review") -> None:
        """Take in what was corrected in an earlier review of the same pictures since this one began."""
        if other.images.identities == self.images.identities:
            before = self.store.corrections
            self.store.adopt(other.store)
            if self.store.corrections != before:
                self._refresh(range(len(self.cells)), shapes=True)

    def undo(self) -> None:
        if file := self.store.undo():
            self._refresh([plane for plane in range(len(self.cells)) if self.place(plane)[0] == file], shapes=True)

    def change_settings(self, **values: Any) -> None:
        """For settings that need no new analysis."""
        settings = self.pipeline.settings
        self.pipeline = replace(self.pipeline, settings=type(settings)(**settings.model_dump() | values))  # type: ignore[arg-type]

    def save(self, path: str | Path) -> BatchResult:
        """Write a results folder, which then receives every further correction too.

        A folder that holds results for other images is refused.
        """
        folder = ResultsFolder(Path(path).absolute())
        sources, copy_images = self.images.on_disk(folder.path)
        run = Run("analyze", self.pipeline, sources)
        with folder.claimed(run, overwrite=folder.holds_results_of(sources)):
            copy_images()
            self.store.keep_in(folder.journal())
            self.folder = folder
            self._refresh(range(len(self.cells)), shapes=True)
            for index, record in self.records.items():
                name = sources[index].name
                record.write(folder.record(name), folder.mask(name), self.store.of_file(name))
            outcomes = [
                (index in self.records, self.images.errors.get(source.name, "")) for index, source in enumerate(sources)
            ]
            return write_outputs(folder, run, outcomes, Workers(), ignore)

    def _refresh(self, planes: Iterable[int], shapes: bool) -> None:
        planes = list(planes)
        for plane in planes if shapes else ():
            record, (index, frame) = self.record(plane), self.images.planes[plane]
            corrections = self.corrections(plane)
            if any(each.kind == "outline" and each.number not in record.frames[frame].drawn_by for each in corrections):
                try:
                    with self.images.open(index) as frames:
                        measure_drawn(record, {frame: corrections}, self.pipeline, frames.read)
                except InputError as error:
                    self.images.errors[self.place(plane)[0]] = (
                        f"A drawn outline is kept, but cannot be measured without the image. {error}"
                    )
            cells = self.cells[plane] = standing(record.frames[frame], corrections)
            self.ids[plane] = cells.labels.copy()
            if self.is_stack:
                self.ids[plane][:] = [
                    self._id_of.setdefault((plane, label), len(self._id_of) + 1) for label in cells.labels.tolist()
                ]
        self._update(planes, shapes)
        self._tell("shapes" if shapes else "verdicts")

    def _update(self, planes: list[int], shapes: bool) -> None:
        """Work out the results of these planes again."""
        raise NotImplementedError

    def _tell(self, change: str) -> None:
        for listener in list(self.listeners):
            listener(change)
