"""Support for the model files of release 0.1.0, which is the same for both gametes."""

import numpy as np

from napari_gametes.io.archive import Header
from napari_gametes.learning.svm import Svm, decision_signs


def add_weight_names(header: Header) -> Header:
    """Migrate version 1 to 2. Only release 0.1.0 wrote version 1, so every such model used that release's networks."""
    if header.get("kind") == "polar body model":
        jobs = ["oocyte-locator", "oocyte-membrane", "oocyte-ring"]
    else:
        jobs = ["sperm-detector", "sperm-outline"]
    return header | {"weights": {job: f"{job}-1" for job in jobs}, "as_published": False}


def inversion_warning(svm: Svm) -> str:
    """Return a warning if the calibration reverses the SVM's decisions, as release 0.1.0 allowed, or else ""."""
    if np.sum(svm.slopes * decision_signs(svm.slopes.shape[1])) >= 0:
        return ""
    return (
        "The model is inverted, which means that it did no better than chance in training, "
        "so its predictions cannot be trusted. Check the labels, add more, and train again."
    )
