import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.svm import SVC

from napari_gametes.learning import svm as svm_module
from napari_gametes.learning.evaluation import Confusion, Evaluation, wilson_interval
from napari_gametes.learning.svm import Projection, assign_folds, decision_signs, fit_svm, from_scikit_learn


def blobs(classes, count=240, seed=0):
    labels = np.arange(count) % classes
    return (np.random.default_rng(seed).normal(size=(count, 6)) + 1.5 * np.eye(6)[labels]).astype(np.float32), labels


@pytest.mark.parametrize("classes", [2, 4])
def test_decisions_equal_scikit_learns(classes):
    svc, unseen = SVC(gamma=0.2, decision_function_shape="ovo").fit(*blobs(classes)), blobs(classes, seed=1)[0]
    np.testing.assert_allclose(
        from_scikit_learn(svc, blobs(classes)[0]).decisions(unseen).squeeze(), svc.decision_function(unseen), atol=1e-8
    )


def test_projection_equals_scikit_learns_up_to_one_scale():
    values = blobs(4)[0]
    projection = Projection.from_pca(values, 3)
    np.testing.assert_allclose(
        np.abs(projection(values) / projection.scale), np.abs(PCA(3).fit_transform(values)), atol=1e-3
    )


def test_confidence_is_calibrated():
    (features, labels), (unseen, truth), ones = blobs(3, 600), blobs(3, 3000, seed=1), np.ones(600)
    svm, _ = fit_svm(features, labels, np.arange(600), penalty=1, gamma=0.1, weights=ones, calibration_weights=ones)
    probabilities = svm.probabilities(unseen)
    assert probabilities.max(1).mean() == pytest.approx((probabilities.argmax(1) == truth).mean(), abs=0.04)


def test_a_group_is_never_split_over_folds():
    groups = np.random.default_rng(0).integers(0, 30, 200)
    folds = assign_folds(np.arange(200) % 2, groups)
    assert all(len(set(folds[groups == group])) == 1 for group in set(groups))
    assert set(folds) == set(range(5))


@pytest.mark.parametrize("cells", [(10, 5), (10, 5, 5, 5), (103, 7)])
def test_even_the_rarest_class_is_spread_evenly_over_the_folds(cells):
    classes = np.tile(np.repeat(np.arange(len(cells)), cells), 4)
    folds = assign_folds(classes, np.tile(np.arange(sum(cells)), 4))
    for number in range(len(cells)):
        cells_in_fold = np.bincount(folds[classes == number], minlength=5) / 4
        assert np.ptp(cells_in_fold) <= 1


def test_fewer_groups_than_folds_get_one_each():
    folds = assign_folds(np.arange(30) % 2, np.repeat(["a", "b", "c"], 10))
    assert sorted(folds[::10]) == [0, 1, 2]


def test_wilson_interval_matches_known_values():
    assert wilson_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert wilson_interval(0, 20) == pytest.approx((0, 0.1611), abs=1e-4)


def test_the_papers_errors_are_a_balanced_accuracy_of_89_8_percent():
    confusion = Confusion(["non-normal", "normal"], ["non-normal", "normal"], np.array([[583, 42], [106, 669]]))
    assert confusion.balanced_accuracy == pytest.approx(0.898, abs=1e-4)
    assert confusion.balanced_interval == pytest.approx((0.881, 0.912), abs=2e-3)


def test_an_evaluation_counts_detections_even_if_a_class_is_absent():
    confusion = Confusion.from_predictions(np.array(["positive"] * 3), np.array(["positive", "positive", "negative"]))
    evaluation = Evaluation(confusion, is_detection=True)
    assert (evaluation.tp, evaluation.tn, evaluation.fp, evaluation.fn, evaluation.errors) == (2, 0, 0, 1, 1)
    assert str(evaluation) == "TP 2, TN 0, FP 0, FN 1; precision 1.000, recall 0.667, success rate 0.667"
    assert repr(evaluation) == "<Evaluation: 2 of 3 correct>"
    assert evaluation != Evaluation(confusion) and not hasattr(Evaluation(confusion), "tp")


def fitted(features, labels):
    ones = np.ones(len(labels))
    return fit_svm(
        features, labels, np.arange(len(labels)), penalty=3, gamma=0.2, weights=ones, calibration_weights=ones
    )


@pytest.mark.parametrize("classes", [2, 3])
def test_on_noise_no_slope_is_negative_and_the_accuracy_is_that_of_chance(classes):
    labels = np.arange(30) % classes
    accuracies = []
    for seed in range(12):
        features = np.random.default_rng(seed).normal(size=(30, 6))
        svm, held_out = fitted(features, labels)
        assert np.mean(svm.probabilities(features).argmax(1) == labels) >= 1 / classes
        assert np.all(svm.slopes * decision_signs(classes) >= 0)
        accuracies.append(np.mean(held_out.argmax(1) == labels))
    assert np.mean(accuracies) < 1 / classes + 0.03


def test_a_folds_labels_do_not_affect_its_own_scores(monkeypatch):
    features, labels = blobs(2, 60)
    folds = np.arange(60) // 12
    monkeypatch.setattr(svm_module, "assign_folds", lambda *_: folds)
    _, before = fitted(features, labels)
    _, after = fitted(features, np.where(folds == 0, 1 - labels, labels))
    np.testing.assert_allclose(after[folds == 0], before[folds == 0])
    assert not np.allclose(after[folds == 1], before[folds == 1])


def test_a_set_too_large_for_one_kernel_gives_the_same_model(monkeypatch):
    features, labels = blobs(3)
    whole, held_out = fitted(features, labels)
    monkeypatch.setattr(svm_module, "_MAX_PRECOMPUTED_SAMPLES", 10)
    in_parts, held_out_in_parts = fitted(features, labels)
    np.testing.assert_allclose(in_parts.probabilities(features), whole.probabilities(features), atol=0.01)
    assert np.abs(held_out_in_parts - held_out).mean() < 0.03


def test_a_class_that_is_in_few_folds_does_not_break_the_fit():
    features, labels = blobs(2, 40)
    groups = np.where(labels == 1, np.arange(40) % 4, np.arange(40) + 4)
    ones = np.ones(40)
    _, held_out = fit_svm(features, labels, groups, penalty=1, gamma=0.1, weights=ones, calibration_weights=ones)
    assert np.isfinite(held_out).all()
