"""The folds of a cross-validation, and the groups of samples that must stay in one."""

import numpy as np

from napari_gametes.vision.arrays import Array, Booleans, Integers

FOLDS = 5


def folds_of(classes: Array, groups: Array) -> Integers:
    """Deal samples into folds. A group stays in one fold, and each class is dealt evenly over the folds.

    Parameters
    ----------
    classes : (samples,) array
    groups : (samples,) array
        Equal for samples that must not judge each other, such as the copies of one cell. At least two differ.

    Returns
    -------
    (samples,) int array
        From 0 to `FOLDS` - 1, or fewer where there are fewer groups.
    """
    from sklearn.model_selection import StratifiedGroupKFold  # slow to import

    fold_count = min(FOLDS, len(np.unique(groups)))
    splitter = StratifiedGroupKFold(fold_count, shuffle=True, random_state=0)
    folds = np.zeros(len(classes), dtype=int)
    # The splitter wants features too, but only counts them.
    for fold, (_, held_out) in enumerate(splitter.split(X=classes, y=classes, groups=groups)):
        folds[held_out] = fold
    return folds


def joined_groups(groups: Array, pairs: Integers) -> Integers:
    """Join the groups that some pairs of samples link, directly or through others.

    Parameters
    ----------
    groups : (samples,) array
    pairs : (pairs, 2) int array
        Rows of `groups`.

    Returns
    -------
    (samples,) int array
        The new groups, numbered from 0.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    names, numbers = np.unique(groups, return_inverse=True)
    ends = (numbers[pairs[:, 0]], numbers[pairs[:, 1]])
    links = coo_array((np.ones(len(pairs)), ends), shape=(len(names), len(names)))
    _, components = connected_components(links, directed=False)
    return components[numbers]


def first_of_each(groups: Array, classes: Array) -> Booleans:
    """Choose one sample to stand for each group in each class, so that copies count once.

    Parameters
    ----------
    groups, classes : (samples,) arrays

    Returns
    -------
    (samples,) bool array
    """
    first_rows: dict[tuple[object, object], int] = {}
    for row, group_and_class in enumerate(zip(groups.tolist(), classes.tolist(), strict=True)):
        first_rows.setdefault(group_and_class, row)
    return np.isin(np.arange(len(groups)), list(first_rows.values()))
