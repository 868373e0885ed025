"""The paper's segmentation: morphological smoothing and one Otsu level."""

import cv2
import numpy as np

from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.pixels import blur, standardize, to_display


def otsu_labels(grey: Array, settings: SpermSettings) -> Array:
    smooth = blur(grey, 1.0)
    skewness = float(np.mean(standardize(smooth[::2, ::2]) ** 3))
    if settings.polarity == "dark" or (settings.polarity == "auto" and skewness < 0):
        smooth = -smooth
    # An opening with a disc narrower than a head removes tails and specks.
    radius = max(1, round(settings.head_length / 7)) if settings.head_length else max(2, min(grey.shape) // 120)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)
    opened = to_display(cv2.morphologyEx(smooth, cv2.MORPH_OPEN, disc))
    mask = cv2.threshold(opened, 0, 1, cv2.THRESH_OTSU)[1]
    if mask.mean() > 0.35:  # Otsu has split the slide's own noise or shading
        return np.zeros(grey.shape, np.int32)
    return cv2.connectedComponents(cv2.morphologyEx(mask, cv2.MORPH_OPEN, disc))[1]
