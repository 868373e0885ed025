"""A correction does the same expensive work however many came before. Calls are counted, so no clock is needed."""

import cv2
import numpy as np
import pytest
import tifffile
from helpers import review_of, save, save_live, small_field

from napari_gametes import OocyteSettings
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.oocyte.simulate.still import oocyte_image
from napari_gametes.sperm.tracking import corrections as track_corrections
from napari_gametes.study.corrections.journal import Step


@pytest.fixture
def calls_per_action(monkeypatch):
    """Run some actions, and return how many calls to the given functions each of them made."""

    def calls_per_action(actions, *functions):
        counts = []
        for owner, name in functions:
            real = getattr(owner, name)
            monkeypatch.setattr(owner, name, lambda *each, real=real, **named: counts.append(1) or real(*each, **named))
        totals = []
        for action in actions:
            action()
            totals.append(len(counts))
        return np.diff([0, *totals])

    return calls_per_action


def test_the_cost_of_classifying_a_head_is_constant(calls_per_action, tmp_path):
    review = review_of(save(tmp_path / "a.png", small_field(1)))
    review.save(tmp_path / "out")

    def classify():
        review.correct([review.results.stack.frames[0].label_correction(0, "normal")])
        review.summaries()

    calls = calls_per_action([classify] * 30, (cv2, "pointPolygonTest"), (Step, "__hash__"), (Step, "corrections_in"))
    assert 0 < calls[-1] <= calls[2]


def test_the_cost_of_rejecting_a_track_or_undoing_that_is_constant(calls_per_action, tmp_path):
    review = review_of(save_live(tmp_path / "a.tif", 1), command="track")
    track = review.results.videos[0].sperm[0]

    def reject():
        review.correct([review.results.videos[0].editor.label(track, False)])
        review.summaries()

    def undo():
        review.undo()
        review.summaries()

    assert (
        calls_per_action([reject] * 20 + [undo] * 5, (track_corrections, "nearest_track")).tolist()
        == [1] * 20 + [0] * 5
    )


def test_the_cost_of_accepting_an_oocyte_frame_is_constant(calls_per_action, tmp_path):
    frames = [np.roll(oocyte_image(3).image, frame, axis=1) for frame in range(12)]
    tifffile.imwrite(tmp_path / "a.tif", np.array(frames), metadata={"axes": "TYX"})
    review = review_of(tmp_path / "a.tif", OocyteSettings(), command="track")
    actions = [lambda plane=plane: review.correct(review.results.accept(plane, 1)) for plane in range(12)]
    calls = calls_per_action(actions, (ScoredFrame, "from_cells"))
    assert 0 < calls[-1] <= calls[1] <= 2
