"""After any sequence of actions, each image has exactly the labels that were given to it."""

import shutil
import tempfile
from pathlib import Path
from unittest import mock

from helpers import cells_of, open_review, read, review_of, save, small_field
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from napari_gametes import SpermSettings, analyze_files
from napari_gametes.core.errors import OtherResultsError
from napari_gametes.study import user_data
from napari_gametes.study.stills.labelling import set_label

NAMES = ["a.png", "b.png"]
SEEDS = st.integers(0, 2)


class Window:
    """A review, with the seed of the image that each file held when it began, and the actions made in it."""

    def __init__(self, review, seeds):
        self.review = review
        self.seeds = dict(seeds)
        self.actions = []


class WorkingDay(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp())
        self.images, self.out = self.root / "in", self.root / "out"
        self.own_folder = mock.patch.object(user_data, "user_folder", lambda: self.root / "user")
        self.own_folder.start()
        self.on_disk = {}
        self.in_results = {}
        self.windows = []
        self.actions = []  # (seed of the image, label of the cell, class), oldest first

    def teardown(self):
        self.own_folder.stop()
        shutil.rmtree(self.root)

    def check(self, table, seeds):
        for name, seed in seeds.items():
            expected = {cell: value for own, cell, value in self.actions if own == seed}
            rows = table[table.file == name].dropna(subset="reviewed_class")
            assert dict(zip(rows.label, rows.reviewed_class, strict=True)) == expected

    @initialize(first=SEEDS, second=SEEDS)
    def begin(self, first, second):
        for name, seed in zip(NAMES, (first, second), strict=True):
            self.replace_file(name, seed)
        self.run_batch()
        self.open_results()

    @rule(name=st.sampled_from(NAMES), seed=SEEDS)
    def replace_file(self, name, seed):
        save(self.images / name, small_field(seed, heads=3))
        self.on_disk[name] = seed

    @rule()
    def run_batch(self):
        analyze_files(self.images, self.out, SpermSettings(), jobs=1)
        self.in_results = dict(self.on_disk)
        self.check(read(self.out, "heads"), self.in_results)

    @rule()
    def open_results(self):
        self.windows.append(Window(open_review(self.out), self.in_results))
        self.check(cells_of(self.windows[-1].review), self.in_results)

    @rule()
    def analyse(self):
        self.windows.append(Window(review_of(self.images), self.on_disk))
        self.check(cells_of(self.windows[-1].review), self.on_disk)

    @rule(data=st.data(), value=st.sampled_from(["normal", "coiled", "rejected"]))
    def correct(self, data, value):
        window = data.draw(st.sampled_from(self.windows))
        cells = cells_of(window.review)
        cell = cells.iloc[data.draw(st.integers(0, len(cells) - 1))]
        set_label(window.review, cell["id"], value)
        action = [window.seeds[cell.file], cell.label, value]
        self.actions.append(action)
        window.actions.append(action)
        same = {name: seed for name, seed in window.seeds.items() if seed == action[0]}
        self.check(cells_of(window.review), same)

    @precondition(lambda self: any(window.actions for window in self.windows))
    @rule(data=st.data())
    def undo(self, data):
        window = data.draw(st.sampled_from([window for window in self.windows if window.actions]))
        window.review.undo()
        undone = window.actions.pop()
        self.actions = [action for action in self.actions if action is not undone]

    @rule(data=st.data())
    def save_window(self, data):
        window = data.draw(st.sampled_from(self.windows))
        try:
            window.review.save(self.out)
        except OtherResultsError:
            return
        assert window.seeds == self.in_results, "the results of other images were replaced without overwrite"
        self.check(read(self.out, "heads"), self.in_results)


TestWorkingDay = WorkingDay.TestCase
TestWorkingDay.settings = settings(
    derandomize=True, max_examples=8, stateful_step_count=20, deadline=None, database=None, phases=[Phase.generate]
)
