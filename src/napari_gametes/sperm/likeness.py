"""Tell one head from another by its own look, where there are too few in view to go by their places."""

from dataclasses import dataclass

import numpy as np
from scipy.fft import dct

from napari_gametes.sperm.heads import VIEW_SHAPE, Heads
from napari_gametes.vision.arrays import Floats, Integers
from napari_gametes.vision.geometry import radii_of
from napari_gametes.vision.pixels import blur

# All are set by hand, on real and simulated heads. Lengths are in pixels of a head's view.
_RAYS = 24  # along which an outline is measured
_FINEST_DETAIL = 1.0  # a head's detail is the difference of two Gaussian blurs
_COARSEST_DETAIL = 3.0
_WAVES = (14, 22)  # cosine waves down and across that describe it; finer ones hold little but noise
_CONTRAST_REACH = 2.5  # over which the asymmetry's contrast is evened, so that the midpiece does not drown the rest
_LEAST_CONTRAST = 0.1  # of the mean; it is added, so that a blank stretch is not scaled up without end
_ONE_SIDE = np.s_[1 : VIEW_SHAPE[0] // 2 : 2, ::2]  # every other pixel is enough after the blur
_TINY = 1e-6  # keeps a division by a length of 0 finite

# Fitted by eye to 2 million pairs of simulated boar heads. The real ones that were tried are no more alike.
_USUAL_UNLIKENESS = 0.14
_UNLIKENESS_POWER = 6


@dataclass(frozen=True, eq=False)
class Portraits:
    """What tells some heads apart.

    Attributes
    ----------
    lengths : (heads,) float array
        In pixels.
    radii : (heads, rays) float array
        Each outline's distances from its centre, in pixels and as it lies in the picture.
    details : (heads, waves) float array
        The detail in and around each head, as cosine waves with a length of 1.
    asymmetries : (heads, pixels) float array
        How its two sides differ, with a length of 1. What all heads share is symmetric, and so drops out.
    """

    lengths: Floats
    radii: Floats
    details: Floats
    asymmetries: Floats

    @classmethod
    def from_heads(cls, heads: Heads, rows: Integers) -> "Portraits":
        """Describe the heads in these (heads,) rows, of which there is at least one."""
        views = heads.views[rows].astype(np.float32)
        radii = [radii_of(heads.outlines[row], heads.poses.centres[row], _RAYS) for row in rows]
        details = _WAVES_DOWN @ views @ _WAVES_ACROSS.T * _BAND
        return cls(
            lengths=heads.poses.lengths[rows],
            radii=np.array(radii),
            details=_with_length_one(details.reshape(len(rows), -1)),
            asymmetries=_with_length_one(np.array([_asymmetry(view) for view in views])),
        )


def chance_of_likeness(new: Portraits, old: Portraits, rows: Integers, old_rows: Integers) -> float:
    """Estimate how often different heads would be as alike as some pairs are.

    Parameters
    ----------
    new, old : Portraits
        Of two views.
    rows, old_rows : (pairs,) int array
        The heads that are paired.

    Returns
    -------
    float
        From 0 to 1.
    """
    outline_gaps = np.abs(new.radii[rows] - old.radii[old_rows]).mean(axis=1) / new.lengths[rows]
    detail_gaps = 1 - _correlations_at_best_focus(new.details[rows], old.details[old_rows])
    asymmetry_gaps = 1 - np.vecdot(new.asymmetries[rows], old.asymmetries[old_rows])
    unlikeness = np.cbrt(np.abs(outline_gaps * detail_gaps * asymmetry_gaps))
    chances = np.minimum(unlikeness / _USUAL_UNLIKENESS, 1) ** _UNLIKENESS_POWER
    return float(chances.prod())


def _correlations_at_best_focus(new: Floats, old: Floats) -> Floats:
    """Correlate (pairs, waves) details, and forgive a slight blur: it takes from each wave by its squared frequency."""
    by_blur = new * _FREQUENCIES.ravel() ** 2
    beside_new = _with_length_one(by_blur - new * np.vecdot(by_blur, new)[:, None])
    correlations = np.vecdot(new, old)
    return np.sign(correlations) * np.hypot(correlations, np.vecdot(beside_new, old))


def _asymmetry(view: Floats) -> Floats:
    """Give the (pixels,) difference between the two sides of a (40, 64) view, with the same contrast all over."""
    sides = view - view[::-1]
    detail = blur(sides, _FINEST_DETAIL) - blur(sides, _COARSEST_DETAIL)
    contrast = np.sqrt(blur(np.square(detail), _CONTRAST_REACH))
    evened = detail / (contrast + _LEAST_CONTRAST * contrast.mean() + _TINY)
    return evened[_ONE_SIDE].ravel()


def _with_length_one(vectors: Floats) -> Floats:
    """Scale (vectors, values), so that the product of two is their correlation."""
    lengths = np.sqrt(np.vecdot(vectors, vectors))
    return (vectors / np.maximum(lengths, _TINY)[:, None]).astype(np.float32)


def _cosine_waves(axis: int) -> tuple[Floats, Floats]:
    """Give the (waves, pixels) cosine transform along one axis of a view, and each wave's radians a pixel."""
    pixels = VIEW_SHAPE[axis]
    transform = dct(np.eye(pixels, dtype=np.float32), axis=0, norm="ortho")
    return transform[: _WAVES[axis]], np.pi * np.arange(_WAVES[axis]) / pixels


_WAVES_DOWN, _FREQUENCIES_DOWN = _cosine_waves(axis=0)
_WAVES_ACROSS, _FREQUENCIES_ACROSS = _cosine_waves(axis=1)
_FREQUENCIES = np.hypot(_FREQUENCIES_DOWN[:, None], _FREQUENCIES_ACROSS)
_BAND = np.exp(-((_FINEST_DETAIL * _FREQUENCIES) ** 2) / 2) - np.exp(-((_COARSEST_DETAIL * _FREQUENCIES) ** 2) / 2)
