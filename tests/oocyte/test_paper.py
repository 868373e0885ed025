"""The method as published. No network may run in any test here."""

import shutil

import numpy as np
import pytest
from helpers import read, save
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_gametes import (
    OocyteSettings,
    analyze_files,
    analyze_oocytes,
    evaluate_oocyte_model,
    track_oocytes,
    train_oocyte_model,
)
from napari_gametes.core.errors import ModelError
from napari_gametes.learning import network
from napari_gametes.learning.hog import Hog
from napari_gametes.learning.weights import BUNDLED
from napari_gametes.oocyte import paper
from napari_gametes.oocyte.classify.model import DEFAULT_MODEL, PAPER_MODEL, load_model, weights_for
from napari_gametes.oocyte.classify.training import choose_model, update_model
from napari_gametes.oocyte.oocytes import POLAR_BODY, SILHOUETTE
from napari_gametes.oocyte.segment.membrane import Membrane
from napari_gametes.oocyte.segment.ring import Ring, columns_between
from napari_gametes.oocyte.simulate.enucleation import enucleation
from napari_gametes.oocyte.simulate.still import oocyte_image
from napari_gametes.oocyte.stills.extract import examine_outlines
from napari_gametes.vision.geometry import fill_polygons, length_of, star_polygon
from napari_gametes.vision.pyramid import Pyramid

PUBLISHED = OocyteSettings(as_published=True)


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    def refuse(name):
        raise AssertionError(f"the network {name} was asked for")

    monkeypatch.setattr(network, "_session", refuse)


def accepted(cells):
    return [part for part in cells.parts_named(0, POLAR_BODY) if part.score >= PUBLISHED.min_score]


def has_located(cells, truth, within=0.1):
    """Whether the best accepted body lies within so many radii of the true one."""
    bodies = accepted(cells)
    if not bodies:
        return False
    return length_of(bodies[0].points.mean(axis=0) - truth.bodies[0].centre) < within * truth.radius


def test_the_no_network_fixture_stops_the_default_method(oocyte):
    with pytest.raises(AssertionError, match="network"):
        analyze_oocytes(oocyte.image)


def test_the_defaults_and_the_bundled_classifier_have_the_papers_numbers():
    model = choose_model(PUBLISHED, None)
    assert model is load_model(PAPER_MODEL)
    assert model.hog == PUBLISHED.hog == Hog(window=64, block=24, cell=8, step=10, bins=9, centre_weight=3)
    assert model.hog.length == 2025
    assert model.pca_dimension == PUBLISHED.pca_dimension == 30
    assert PUBLISHED.cosine_threshold == 0.707
    assert model.weights == weights_for(PUBLISHED, model) == {}


def test_the_cosine_is_that_of_the_turn():
    """An octagon turns 45 degrees at each corner, and not at all between them."""
    corners = star_polygon(np.zeros(2), np.full(8, 100.0))
    octagon = np.concatenate([np.linspace(corners[i - 1], corners[i], 45, endpoint=False) for i in range(8)])
    cosines = paper.turn_cosines(octagon, 10)
    assert cosines[0] == pytest.approx(0.7071, abs=1e-4)
    assert cosines[22] == pytest.approx(1)
    assert paper.runs_below(cosines, 0.707) == []
    assert len(paper.runs_below(cosines, 0.75)) == 8
    circle = star_polygon(np.zeros(2), np.ones(360))
    assert paper.turn_cosines(circle, 14) == pytest.approx(np.cos(np.radians(14)))


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.sampled_from([0.0, 1.0]), min_size=1, max_size=12))
def test_runs_below_a_threshold_are_complete_and_wrap_round_the_contour(values):
    cosines = np.array(values)
    runs = paper.runs_below(cosines, 0.5)
    assert sorted(index for run in runs for index in run) == np.flatnonzero(cosines < 0.5).tolist()
    for run in runs:
        assert (np.diff(run) % len(cosines) == 1).all()
        if len(run) < len(cosines):
            assert cosines[run[0] - 1] == cosines[(run[-1] + 1) % len(cosines)] == 1


def test_success_on_simulated_porcine_cells():
    """By the measure of benchmarks/simulated_oocytes.py."""
    right = []
    for index, radius in enumerate(np.linspace(50, 75, 40)):
        shows_body = index % 2 == 0
        still = oocyte_image(20_000 + index, polar_body=shows_body, radius=radius, shape=(300, 320))
        cells = analyze_oocytes(still.image, settings=PUBLISHED).cells
        assert len(cells) == 1
        right.append(has_located(cells, still.cells[0], within=0.3) if shows_body else not accepted(cells))
    assert np.mean(right) >= 0.95


def test_a_still_has_no_zona(oocyte):
    result = analyze_oocytes(oocyte.image, settings=PUBLISHED)
    assert {part.name for part in result.cells.parts[0]} == {SILHOUETTE, POLAR_BODY}
    assert np.isnan(result.table.zona_thickness_px[0])


def test_diameters_are_right_on_average():
    scenes = [oocyte_image(seed) for seed in range(8)]
    diameters = [analyze_oocytes(scene.image, settings=PUBLISHED).table.diameter_px[0] for scene in scenes]
    errors = np.abs(np.divide(diameters, [2 * scene.cells[0].radius for scene in scenes]) - 1)
    assert errors.mean() < 0.01 and errors.max() < 0.03  # a dark membrane line is traced on its outer side


def test_a_mask_or_a_drawn_outline_replaces_the_segmentation(oocyte):
    truth = oocyte.cells[0]
    mask = np.zeros(oocyte.image.shape, np.uint8)
    fill_polygons(mask, truth.membrane[None], np.array([7]))
    assert has_located(analyze_oocytes(oocyte.image, settings=PUBLISHED, mask=mask).cells, truth)
    pyramid = Pyramid(oocyte.image.astype(np.float32))
    assert has_located(examine_outlines(pyramid, truth.membrane[None], PUBLISHED, load_model(PAPER_MODEL)), truth)


def test_an_enucleation_is_tracked_to_its_end_without_a_network():
    frames = list(enucleation(2, "removed"))[45:]
    results = list(track_oocytes([frame.image for frame in frames], settings=PUBLISHED))
    events = [event for result in results for event in result.events]
    assert [event.event for event in events] == ["appeared", "in_position", "disappeared"]
    assert abs(events[-1].frame - [frame.removed for frame in frames].index(True)) <= 3


def test_the_cosine_rule_is_tried_first_and_then_all_places(oocyte):
    def found_by(**changes):
        result = analyze_oocytes(oocyte.image, settings=PUBLISHED.replaced(**changes))
        assert result.polar_bodies.found_by.tolist() == list(filter(None, result.table.found_by))
        assert not result.table.polar_body[0] or has_located(result.cells, oocyte.cells[0])
        return result.table.found_by[0]

    assert found_by() == found_by(search="curvature") == "curvature"
    assert found_by(cosine_threshold=-1) == found_by(search="ring") == "ring"
    assert found_by(cosine_threshold=-1, search="curvature") is None


def test_an_accepted_candidate_of_the_cosine_rule_saves_the_other_places(oocyte, monkeypatch):
    classified = []
    scores = paper.Classifier.scores
    monkeypatch.setattr(
        paper.Classifier, "scores", lambda self, each: classified.append(len(each)) or scores(self, each)
    )
    analyze_oocytes(oocyte.image, settings=PUBLISHED)
    assert 0 < sum(classified) < len(paper.PLACE_COLUMNS) / 3


@pytest.mark.parametrize("species", ["human", "mouse"])
def test_the_silhouette_follows_pale_polar_bodies_too(species):
    """Most lie beside a round membrane, and are no darker than the zona."""
    offered = 0
    for seed in range(12):
        still = oocyte_image(seed, species, radius=60, shape=(260, 260))
        (truth,) = still.cells
        ring = Ring(Pyramid(still.image.astype(np.float32)), Membrane.from_outline(truth.membrane))
        columns = paper.find_bumps_at_sharp_turns(ring, paper.trace_silhouette(ring), 7, paper.COSINE_THRESHOLD)
        offered += any(abs(columns_between(columns, ring.position_of(truth.bodies[0].centre)[0])) < 12)
    assert offered >= 8


def test_the_search_that_found_a_body_is_stored(oocyte, tmp_path):
    for _ in range(2):  # the second run resumes from the stored cells
        analyze_files(save(tmp_path / "in/a.png", oocyte.image).parent, tmp_path / "out", PUBLISHED)
        assert read(tmp_path / "out", "oocytes").found_by.tolist() == ["curvature"]


@pytest.mark.parametrize(
    "change",
    [
        {"hog_window": 48},
        {"hog_block": 32},
        {"hog_cell": 12},
        {"hog_step": 20},
        {"hog_bins": 6},
        {"hog_centre_weight": 1},
        {"pca_dimension": 10},
    ],
    ids=str,
)
def test_each_hog_and_pca_setting_changes_the_scores(change, patches):
    # Both are fitted on the tests' small base library, so only the one setting differs.
    unchanged = PUBLISHED.replaced(pca_dimension=29)
    changed = unchanged.replaced(**change)
    model = choose_model(changed, None)
    assert model.hog == changed.hog
    assert model.pca_dimension == changed.pca_dimension
    assert model is choose_model(changed, None)
    pixels = np.array([patch.pixels for patch in patches])
    assert np.abs(model.scores(pixels) - choose_model(unchanged, None).scores(pixels)).max() > 0.01


def test_an_analysis_uses_the_refitted_classifier_unless_a_model_is_chosen(oocyte):
    def score(settings, model=None):
        return analyze_oocytes(oocyte.image, settings=settings, model=model).table.score[0]

    changed = PUBLISHED.replaced(pca_dimension=3)
    tasks = []
    choose_model(changed, None, lambda done, total, task: tasks.append(task))
    assert "Fitting the classifier" in tasks
    assert score(changed) != score(PUBLISHED)
    assert score(changed, PAPER_MODEL) == score(PUBLISHED)


def test_a_model_with_the_network_is_refused(oocyte, library):
    with pytest.raises(ModelError, match="'polar-body' uses a network"):
        analyze_oocytes(oocyte.image, settings=PUBLISHED, model=BUNDLED / f"{DEFAULT_MODEL}.npz")
    with pytest.raises(ModelError, match="uses a network"):
        evaluate_oocyte_model(library.folder, DEFAULT_MODEL, settings=PUBLISHED)


def test_training_and_evaluation(library, patches, tmp_path):
    oocyte = oocyte_image(1)
    bundled = evaluate_oocyte_model(library.folder, settings=PUBLISHED)
    assert bundled == evaluate_oocyte_model(library.folder, PAPER_MODEL)
    assert bundled.errors < 0.1 * len(patches)
    assert "simulated cells only" in str(bundled)

    model, counts = train_oocyte_model(library.folder, PUBLISHED)
    assert counts.errors < 0.1 * len(patches)
    model.save(tmp_path / "model.npz")
    loaded = load_model(tmp_path / "model.npz")
    assert loaded.as_published
    assert loaded.weights == {}
    assert has_located(analyze_oocytes(oocyte.image, settings=PUBLISHED, model=loaded).cells, oocyte.cells[0])
    assert train_oocyte_model(tmp_path / "model.npz")[0].fingerprint == model.fingerprint


def test_only_a_classifier_without_network_or_own_patches_has_a_note(library):
    assert "simulated cells only" in load_model(PAPER_MODEL).note
    assert choose_model(PUBLISHED.replaced(pca_dimension=29), None).note == load_model(PAPER_MODEL).note
    assert load_model(DEFAULT_MODEL).note == ""
    assert train_oocyte_model(library.folder, PUBLISHED)[0].note == ""


def test_the_papers_model_leaves_a_librarys_other_model_alone(library):
    # With the classes swapped, the bundled classifier is sure to be the worse one.
    (library.folder / "positive").rename(library.folder / "swap")
    (library.folder / "negative").rename(library.folder / "positive")
    (library.folder / "swap").rename(library.folder / "negative")
    shutil.copy(BUNDLED / f"{DEFAULT_MODEL}.npz", library.folder / "model.npz")
    errors = evaluate_oocyte_model(library.folder, PAPER_MODEL).errors

    path, outcome = update_model(library.folder, PUBLISHED.replaced(use_base_library=False))
    assert path == library.folder / "model-paper.npz"
    assert f"against {errors} " in outcome
    assert (library.folder / "model.npz").read_bytes() == (BUNDLED / f"{DEFAULT_MODEL}.npz").read_bytes()
