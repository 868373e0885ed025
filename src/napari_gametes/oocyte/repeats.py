"""Tell by content whether two views show the same oocytes, so that each is counted once.

Different oocytes are often centred alike and of one size, so it is the cytoplasm's texture that decides.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from napari_gametes.core.repeats import Shortlist, recent_views
from napari_gametes.oocyte.oocytes import ZONA_INNER, ZONA_OUTER, Oocytes
from napari_gametes.oocyte.texture import ANGLES, CIRCLES
from napari_gametes.vision.arrays import Booleans, Bytes, Floats, Integers
from napari_gametes.vision.geometry import length_of

# All are set by hand, on real and simulated stills and videos.
_MOST_KEPT = 16  # cells of a view
_SECTORS = 36  # in which a contour's distance from the centre is averaged
_LEAST_WAVES = 3  # around a circle; fewer are the shading that the optics give every cell
_MOST_WAVES = 24  # more hold little but noise
_GRAIN_BLUR = 1.5  # circles; the grain is what this blur takes away
_MAX_GRAIN = 2.0  # standard deviations, so that one speck of dirt cannot make two cells alike
_TINY = 1e-6  # keeps a division by a spread of 0 finite

_SIGNATURE_WAVES = slice(_LEAST_WAVES, 8)
_SIGNATURE_BANDS = 3  # of neighbouring circles
_SIGNATURE_SECTORS = slice(None, None, 3)
_CONTOUR_WEIGHT = 3.0  # of the logarithm of the membrane's distances, beside a texture of length 1
_SIGNATURE_REACH = 1.1  # two unrelated textures lie about 1.4 apart


@dataclass(frozen=True)
class _Likeness:
    """What makes two cells one: their grain or, where noise or blur hides that, their contours and mottle together.

    Attributes
    ----------
    grain : float
        The least correlation. The most between two of 600 simulated cells was 0.34, and of 80 real ones 0.25.
    contour_gap : float
        The most that their membranes and zonas may differ on average, in radii.
    mottle : float
        The least correlation of their whole textures, as they lie.
    bare_contour_gap : float
        As `contour_gap`, for cells that were stored without a texture.
    """

    grain: float
    contour_gap: float
    mottle: float
    bare_contour_gap: float


_ANYWHERE = _Likeness(grain=0.45, contour_gap=0.012, mottle=0.6, bare_contour_gap=0.005)
_RECENT = _Likeness(grain=0.36, contour_gap=0.02, mottle=0.45, bare_contour_gap=0.008)
_IN_ONE_STACK = _Likeness(grain=0.32, contour_gap=0.025, mottle=0.35, bare_contour_gap=0.012)


@dataclass(frozen=True, eq=False)
class Appearance:
    """What is remembered of a view. Of a crowd, only the cells in the middle are described.

    Attributes
    ----------
    contours : (cells, 3, sectors) float array
        The distances of the membrane and the zona's two edges from the centre, in pixels. NaN where unseen.
    mottles : (cells, CIRCLES, ANGLES) float array
        Each texture without its shading, and with a length of 1. It is 0 where none was stored.
    grains : (cells, CIRCLES, ANGLES) float array
        Likewise, its finest detail.
    """

    contours: Floats
    mottles: Floats
    grains: Floats


def appearance(cells: Oocytes) -> Appearance:
    """Describe one frame's oocytes. One that the border cuts is not counted, so it repeats nothing."""
    rows = np.flatnonzero(cells.measurable)
    if len(rows) > _MOST_KEPT:
        from_middle = length_of(cells.centres[rows] - cells.centres[rows].mean(axis=0))
        rows = rows[from_middle.argsort()[:_MOST_KEPT]]
    contours = np.array([_contours(cells, row) for row in rows.tolist()], np.float32).reshape(-1, 3, _SECTORS)
    unshaded = _without_shading(cells.textures[rows])
    return Appearance(contours, _with_length_one(_evened(unshaded)), _grains_of(unshaded))


def pairs_of_one_cell(textures: Bytes) -> Integers:
    """Compare every cell's grain with every other's, at any turn and mirrored too.

    Parameters
    ----------
    textures : (cells, CIRCLES, ANGLES) uint8 array

    Returns
    -------
    (pairs, 2) int array
        The rows that show the same cell.
    """
    grains = _grains_of(_without_shading(textures))
    pairs: list[tuple[int, int]] = []
    for row, grain in enumerate(grains):
        both_faces = np.array([grain, grain[:, ::-1]])
        likeness = _grain_correlations(both_faces, grains[:row]).max(axis=0)
        pairs += [(earlier, row) for earlier in np.flatnonzero(likeness > _ANYWHERE.grain).tolist()]
    return np.array(pairs, dtype=int).reshape(-1, 2)


def texture_likeness(texture: Bytes, others: Bytes) -> tuple[float, float]:
    """Compare one cell's texture with some others, at the turn that suits each best.

    Parameters
    ----------
    texture : (CIRCLES, ANGLES) uint8 array
    others : (cells, CIRCLES, ANGLES) uint8 array
        At least one.

    Returns
    -------
    grain, mottle : float
        The highest correlation of the finest detail, and of the whole texture, which outlasts some blur.
    """
    unshaded = _without_shading(np.concatenate([texture[None], others]))
    grain, mottle = (
        float(_grain_correlations(details[:1], details[1:]).max())
        for details in (_grains_of(unshaded), _with_length_one(_evened(unshaded)))
    )
    return grain, mottle


class SameCells:
    """The views of one sample so far."""

    def __init__(self) -> None:
        self._views: list[Appearance] = []
        self._with_cells: list[int] = []
        self._distinct = 0
        self._stack_start = 0
        self._shortlist = Shortlist(_SIGNATURE_REACH)

    def match(self, appearance: Appearance, follows_in_stack: bool = False) -> int | None:
        """Remember a view, and find an earlier one that shows the same oocytes.

        Parameters
        ----------
        appearance : Appearance
            Of the sample's next view.
        follows_in_stack : bool
            Whether it is the next page in the file of the view before. Less likeness is then enough.

        Returns
        -------
        int or None
            The earlier view's number, counting calls from 0. That view may itself repeat another.
            None for a view without a whole cell.
        """
        number = len(self._views)
        self._views.append(appearance)
        if not follows_in_stack:
            self._stack_start = number
        if not len(appearance.contours):
            return None

        signatures = _signatures(appearance)
        earlier = self._earlier_view(appearance, signatures)
        if earlier is None:
            self._distinct += 1
        self._with_cells.append(number)
        self._shortlist.add(number, signatures)
        return earlier

    def _earlier_view(self, view: Appearance, signatures: Floats) -> int | None:
        """Compare a view with those just before it, and then with those that the index proposes."""
        for earlier in recent_views(self._with_cells, self._distinct):
            likeness = _IN_ONE_STACK if earlier >= self._stack_start else _RECENT
            if _share_most_cells(view, self._views[earlier], likeness):
                return earlier
        for earlier in self._shortlist.propose(signatures):
            if _share_most_cells(view, self._views[earlier], _ANYWHERE):
                return earlier
        return None


def _share_most_cells(new: Appearance, old: Appearance, likeness: _Likeness) -> bool:
    """Tell whether most cells of two views are in both, wherever they lie. The arrays here are (new, old) cells."""
    mottles = np.tensordot(new.mottles, old.mottles, axes=([1, 2], [1, 2]))
    gaps = _contour_gaps(new, old)
    is_same = _grain_correlations(new.grains, old.grains) > likeness.grain
    is_same |= (gaps < likeness.contour_gap) & (mottles > likeness.mottle)
    is_same |= (gaps < likeness.bare_contour_gap) & _is_bare(new)[:, None] & _is_bare(old)
    shared = np.count_nonzero(is_same.any(axis=1))
    mean_count = (len(new.contours) + len(old.contours)) / 2
    return bool(shared > mean_count / 2)


def _is_bare(view: Appearance) -> Booleans:
    """Tell which cells have a zona but no texture. A membrane alone says too little, as one mask can serve many."""
    has_texture = view.mottles.any(axis=(1, 2))
    has_zona = np.isfinite(view.contours[:, 1:]).any(axis=(1, 2))
    return np.asarray(has_zona & ~has_texture)


def _grain_correlations(new: Floats, old: Floats) -> Floats:
    """Correlate each pair of (cells, CIRCLES, ANGLES) grains at the turn that suits them best, as (new, old) cells."""
    new_waves = np.fft.rfft(new)
    old_waves = np.fft.rfft(old)
    products = np.einsum("ncw,ocw->now", new_waves, old_waves.conj())
    at_half_steps = 2 * np.fft.irfft(products, n=2 * ANGLES)
    return at_half_steps.max(axis=-1)


def _contour_gaps(new: Appearance, old: Appearance) -> Floats:
    """Give the mean distance between each pair of cells' contours where both are seen, as (new, old) radii."""
    gaps = np.abs(new.contours[:, None] - old.contours)
    is_seen = np.isfinite(gaps)
    mean_gaps = gaps.sum(axis=(2, 3), where=is_seen) / is_seen.sum(axis=(2, 3))
    radii = new.contours[:, 0].mean(axis=1, keepdims=True)
    return mean_gaps / np.maximum(radii, _TINY)


def _contours(cells: Oocytes, row: int) -> Floats:
    """Give one cell's (3, sectors) distances from its centre to its membrane and to its zona's edges."""
    points = np.full((3, *cells.outlines[row].shape), np.nan)
    points[0] = cells.outlines[row]
    for place, name in enumerate((ZONA_INNER, ZONA_OUTER), start=1):
        for edge in cells.parts_named(row, name):
            if edge.points.shape == points[place].shape:  # one that a person drew has other points
                points[place] = edge.points
    return length_of(points - cells.centres[row]).reshape(3, _SECTORS, -1).mean(axis=2)


def _grains_of(unshaded: Floats) -> Floats:
    """Keep the finest detail of (cells, CIRCLES, ANGLES) textures without shading, each with a length of 1."""
    grains = _evened(unshaded - gaussian_filter1d(unshaded, _GRAIN_BLUR, axis=1, mode="nearest"))
    return _with_length_one(grains.clip(-_MAX_GRAIN, _MAX_GRAIN))


def _without_shading(textures: Bytes) -> Floats:
    """Take the slowest and the fastest waves around each circle out of (cells, CIRCLES, ANGLES) textures."""
    waves = np.fft.rfft(textures)
    waves[..., :_LEAST_WAVES] = 0
    waves[..., _MOST_WAVES:] = 0
    return np.fft.irfft(waves)


def _evened(textures: Floats) -> Floats:
    """Give every circle of (cells, CIRCLES, ANGLES) textures a standard deviation of 1."""
    return textures / np.maximum(textures.std(axis=2, keepdims=True), _TINY)


def _with_length_one(textures: Floats) -> Floats:
    """Scale each of the (cells, rows, columns) arrays, so that the product of two is their correlation."""
    lengths = np.linalg.norm(textures, axis=(1, 2), keepdims=True)
    return (textures / np.maximum(lengths, _TINY)).astype(np.float32)


def _signatures(view: Appearance) -> Floats:
    """Sum each cell's mottle and membrane up in a (cells, features) array."""
    count = len(view.mottles)
    bands = view.mottles.reshape(count, _SIGNATURE_BANDS, CIRCLES // _SIGNATURE_BANDS, ANGLES).sum(axis=2)
    waves = np.fft.rfft(bands)[..., _SIGNATURE_WAVES]
    texture = _with_length_one(np.concatenate([waves.real, waves.imag], axis=2))
    membrane = np.log1p(view.contours[:, 0, _SIGNATURE_SECTORS])
    return np.column_stack([texture.reshape(count, -1), _CONTOUR_WEIGHT * membrane])
