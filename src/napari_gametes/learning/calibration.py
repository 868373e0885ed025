"""From an SVM's decisions to probabilities, by a logistic map that cannot turn the SVM upside down."""

from itertools import combinations

import numpy as np
from scipy.special import log_softmax

from napari_gametes.vision.arrays import Array, Floats, Integers

_PENALTY = 10  # set by hand: the logistic regression's C


def favoured_classes(class_count: int) -> Floats:
    """Tell which way each of scikit-learn's one-against-one machines points.

    Parameters
    ----------
    class_count : int

    Returns
    -------
    (pairs, classes) float array
        1 for the class that a machine's positive decision speaks for, -1 for its opponent, and 0 for the others.
    """
    if class_count == 2:  # scikit-learn turns the sign of a lone machine
        return np.array([[-1.0, 1.0]])
    own_class = np.eye(class_count)
    return np.array([own_class[first] - own_class[second] for first, second in combinations(range(class_count), 2)])


def smoothed_targets(classes: Integers, groups: Array) -> Floats:
    """Give Platt's targets, which keep a small, cleanly separated set from giving certainty.

    Parameters
    ----------
    classes : (samples,) int array
        Numbered from 0, with none left out.
    groups : (samples,) array
        Equal for the copies of one cell.

    Returns
    -------
    (samples, classes) float array
        Each row adds up to 1.
    """
    samples_in_class = np.bincount(classes)
    class_count = len(samples_in_class)
    # Copies of one cell are no further evidence, so a class is as large as its share of the groups.
    groups_in_class = samples_in_class[classes] * len(np.unique(groups)) / len(groups)
    doubt = 1 / (groups_in_class[:, None] + class_count)
    is_own_class = classes[:, None] == np.arange(class_count)
    return np.where(is_own_class, 1 - (class_count - 1) * doubt, doubt)


def fit_logistic_map(decisions: Floats, weighted_targets: Floats) -> tuple[Floats, Floats]:
    """Fit a logistic regression in which a machine can only speak for the class that it chose.

    Where the labels carry little information, held-out decisions often lean the wrong way by chance. A free slope
    would then be negative. Here it stops at 0, and the map gives every sample the same probabilities.

    Parameters
    ----------
    decisions : (samples, pairs) float array
        From machines that never saw these samples.
    weighted_targets : (samples, classes) float array
        The probabilities that are wanted, times each sample's weight.

    Returns
    -------
    slopes : (pairs, classes) float array
    offsets : (classes,) float array
        The probabilities are the softmax of ``decisions @ slopes + offsets``.
    """
    from scipy.optimize import minimize  # slow to import

    directions = favoured_classes(weighted_targets.shape[1])
    pair_count, class_count = directions.shape
    weights = weighted_targets.sum(axis=1, keepdims=True)

    def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        strengths, offsets = np.split(parameters, [pair_count])
        # Half goes to each of a machine's two classes, so that a strength is the slope of their log odds.
        log_probabilities = log_softmax((decisions * strengths / 2) @ directions + offsets, axis=1)
        loss = -np.sum(weighted_targets * log_probabilities) + np.sum(strengths**2) / (2 * _PENALTY)
        excess = weights * np.exp(log_probabilities) - weighted_targets
        by_strength = np.sum(decisions * (excess @ directions.T), axis=0) / 2 + strengths / _PENALTY
        return loss, np.concatenate([by_strength, excess.sum(axis=0)])

    bounds = [(0, None)] * pair_count + [(None, None)] * class_count
    best = minimize(loss_and_gradient, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds)
    strengths, offsets = np.split(best.x, [pair_count])
    return directions * strengths[:, None] / 2, offsets


def inversion_warning(slopes: Floats) -> str:
    """Warn of a map that speaks against its machines on the whole. Release 0.1.0 could fit one.

    Parameters
    ----------
    slopes : (pairs, classes) float array

    Returns
    -------
    str
        Empty if the map is the right way up.
    """
    if np.sum(slopes * favoured_classes(slopes.shape[1])) >= 0:
        return ""
    return (
        "The model is inverted, which means that it did no better than chance in training, "
        "so its verdicts cannot be trusted. Check the labels, add more, and train again."
    )
