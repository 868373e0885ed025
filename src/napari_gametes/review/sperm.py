"""The review of sperm heads."""

from typing import Any

import numpy as np
import pandas as pd

from napari_gametes.core.corrections import REJECTED
from napari_gametes.results.pipeline import SpermPipeline
from napari_gametes.review.base import Review
from napari_gametes.sperm.classify.model import NON_NORMAL, NORMAL
from napari_gametes.sperm.classify.scoring import Scorer, representatives, scorer_for, threshold_in_force
from napari_gametes.sperm.classify.training import LabelledHeads
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.summary import Tally, shows_same_heads
from napari_gametes.sperm.tables import ScoredField, as_table
from napari_gametes.vision.arrays import Array


class SpermReview(Review):
    """`rows` are the columns of heads.csv for all planes together, with each head's `id`, `plane` and `row` in it."""

    pipeline: SpermPipeline

    def __init__(self, *arguments: Any) -> None:
        self.fields: dict[int, ScoredField] = {}
        self.rows: dict[str, Array] = {}
        self._reviewed: dict[int, Array] = {}
        self._repeats: dict[int, bool] = {}
        self._columns: list[dict[str, Array]] = []
        super().__init__(*arguments)

    @property
    def threshold(self) -> float:
        return threshold_in_force(self.pipeline.settings, self.pipeline.model)

    def set_threshold(self, threshold: float | None, settled: bool = False) -> None:
        """None returns to the model's own. Until it is `settled`, listeners update only what is quick."""
        self.change_settings(threshold=threshold)
        self._classify()
        self._tell("verdicts" if settled else "threshold")

    @property
    def classes(self) -> list[str]:
        """What a person can call a head: the model's classes, and any that a person has used."""
        known = self.pipeline.model.classes if self.pipeline.model else (NON_NORMAL,)
        return list(
            dict.fromkeys([NORMAL, *known, "debris", *sorted(set(self.rows["reviewed_class"]) - {"", REJECTED})])
        )

    def table(self) -> pd.DataFrame:
        return as_table(self._columns).assign(id=self.rows["id"], plane=self.rows["plane"])

    def summaries(self) -> list[dict[str, Any]]:
        """The rows of samples.csv."""
        tallies: dict[str, Tally] = {}
        for plane, columns in enumerate(self._columns):
            sample, scorer = self._sample(plane), self.fields[plane].scorer
            tallies.setdefault(sample, Tally(sample, scorer, self.threshold, scorer.classes)).add(
                columns, self._repeats[plane]
            )
        return [tally.row() for tally in tallies.values()]

    def doubt(self) -> Array:
        """Highest for the heads of which the machine is least sure; NaN where it said nothing."""
        confidence = self.rows["confidence"]
        return 1 - confidence if np.isfinite(confidence).any() else -np.abs(self.rows["deviation"] - self.threshold)

    def labelled(self) -> LabelledHeads:
        """The heads that a person has given a class."""
        said, planes = self.rows["reviewed_class"], self.rows["plane"]
        chosen = (said != "") & (said != REJECTED)
        sizes = np.array([self.record(plane).pixel_size or np.nan for plane in range(len(self.cells))])
        return LabelledHeads(
            Heads.joined(self.cells)[chosen], said[chosen].astype(str), sizes[planes[chosen]], np.zeros(chosen.sum())
        )

    def _sample(self, plane: int) -> str:
        return self.images.sources[self.images.planes[plane][0]].sample

    def _update(self, planes: list[int], shapes: bool) -> None:
        for sample in dict.fromkeys(map(self._sample, planes)) if shapes else ():
            members = [plane for plane in range(len(self.cells)) if self._sample(plane) == sample]
            scorer = self._scorer(members)
            # A sample's own reference changes with any of its heads; a model does not.
            for plane in members:
                if plane in planes or not scorer.model or scorer.note != self.fields[plane].scorer.note:
                    self.fields[plane] = ScoredField.of(
                        self.cells[plane], scorer, self.record(plane).pixel_size, sample, *self.place(plane)
                    )
            for before, plane in zip([None, *members], members, strict=False):
                continues = self.record(plane).is_video and self.place(plane)[1] > 0
                self._repeats[plane] = continues or (
                    before is not None and shows_same_heads(self.fields[before].fixed, self.fields[plane].fixed)
                )
        for plane in planes:
            self._reviewed[plane] = self.fields[plane].reviewed(self.corrections(plane))
        self._classify()

    def _scorer(self, planes: list[int]) -> Scorer:
        files: dict[int, list[Heads]] = {}
        for plane in planes:
            files.setdefault(self.images.planes[plane][0], []).append(self.cells[plane])
        indices = list(files)
        heads = representatives(
            len(files), lambda place: (files[indices[place]], self.records[indices[place]].is_video)
        )
        return scorer_for(
            heads, self.pipeline.model, self.pipeline.settings, all(self.records[index].pixel_size for index in indices)
        )

    def _classify(self) -> None:
        self._columns = [
            self.fields[plane].columns(self.threshold, self._reviewed[plane]) for plane in range(len(self.cells))
        ]
        counts = [len(cells) for cells in self.cells]
        self.rows = {name: np.concatenate([columns[name] for columns in self._columns]) for name in self._columns[0]}
        self.rows |= {"id": np.concatenate(self.ids), "plane": np.repeat(np.arange(len(counts)), counts)}
        self.rows["row"] = np.concatenate([np.arange(count) for count in counts])
