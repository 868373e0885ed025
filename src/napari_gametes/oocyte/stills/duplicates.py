"""Detect views that show the same oocytes, so that each cell is counted once.

Different oocytes are often similar in position and size, so the cytoplasm's texture decides. Two versions of it are
compared. The full texture has only its shading removed, and survives some blur. The fine texture is its finest detail.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from napari_gametes.core.duplicates import SignatureIndex, recent_views
from napari_gametes.oocyte.migrations import match_without_texture
from napari_gametes.oocyte.oocytes import ZONA_INNER, ZONA_OUTER, Oocytes
from napari_gametes.oocyte.segment.membrane import ANGLES, CIRCLES
from napari_gametes.vision.arrays import Bytes, Floats, Integers
from napari_gametes.vision.geometry import length_of

# All were set by hand, on real and simulated stills and videos.
_MAX_CELLS = 16  # per view
_SECTORS = 36  # in which a contour's distance from the centre is averaged
_MIN_FREQUENCY = 3  # cycles around a circle; lower ones are shading that the optics give every cell
_MAX_FREQUENCY = 24  # higher ones are mostly noise
_FINE_BLUR = 1.5  # circles; the fine texture is the detail that this blur removes
_MAX_FINE_DEVIATION = 2.0  # standard deviations, so that one speck of dirt cannot make two cells similar
_TINY = 1e-6  # keeps a division by a spread of 0 finite

_SIGNATURE_FREQUENCIES = slice(_MIN_FREQUENCY, 8)
_SIGNATURE_BANDS = 3  # of neighbouring circles
_SIGNATURE_SECTORS = slice(None, None, 3)
_CONTOUR_WEIGHT = 3.0  # of the logarithm of the membrane's radii, relative to a texture of unit length
_MAX_SIGNATURE_DISTANCE = 1.1  # two unrelated textures lie about 1.4 apart


@dataclass(frozen=True)
class _Thresholds:
    """Two cells match by their fine texture or, where noise or blur hides it, by contours and full texture together.

    Attributes
    ----------
    fine : float
        The minimum correlation of the fine textures. The highest between two of 600 simulated cells was 0.34, and
        between two of 80 real ones 0.25.
    contour_gap : float
        The maximum mean distance between their membranes and zonas, in radii.
    full : float
        The minimum correlation of the full textures, without rotation.
    scope : str
        Which views the thresholds apply to.
    """

    fine: float
    contour_gap: float
    full: float
    scope: str


_ANYWHERE = _Thresholds(fine=0.45, contour_gap=0.012, full=0.6, scope="anywhere")
_RECENT = _Thresholds(fine=0.36, contour_gap=0.02, full=0.45, scope="recent")
_IN_ONE_STACK = _Thresholds(fine=0.32, contour_gap=0.025, full=0.35, scope="in one stack")


@dataclass(frozen=True, eq=False)
class Appearance:
    """A description of one view. In a crowded view, only the cells in the middle are described.

    Attributes
    ----------
    contours : (cells, 3, sectors) float array
        The distances of the membrane and the zona's two edges from the centre, in pixels. NaN where not visible.
    full_textures, fine_textures : (cells, CIRCLES, ANGLES) float array
        Each has unit length, or is 0 where no texture was stored.
    """

    contours: Floats
    full_textures: Floats
    fine_textures: Floats


def describe_view(cells: Oocytes) -> Appearance:
    """Describe one frame's oocytes. A cell at the border is not counted, so it is left out."""
    rows = np.flatnonzero(cells.measurable)
    if len(rows) > _MAX_CELLS:
        from_middle = length_of(cells.centres[rows] - cells.centres[rows].mean(axis=0))
        rows = rows[from_middle.argsort()[:_MAX_CELLS]]
    contours = np.array([_contours(cells, row) for row in rows.tolist()], np.float32).reshape(-1, 3, _SECTORS)
    unshaded = _remove_shading(cells.textures[rows])
    return Appearance(contours, _to_unit_length(_normalise_circles(unshaded)), _fine_textures(unshaded))


def find_duplicate_pairs(textures: Bytes) -> Integers:
    """Return the (pairs, 2) rows of (cells, CIRCLES, ANGLES) textures that match, at any rotation or mirrored."""
    fine_textures = _fine_textures(_remove_shading(textures))
    pairs: list[tuple[int, int]] = []
    for row, fine in enumerate(fine_textures):
        with_mirrored = np.array([fine, fine[:, ::-1]])
        correlations = _rotated_correlations(with_mirrored, fine_textures[:row]).max(axis=0)
        pairs += [(earlier, row) for earlier in np.flatnonzero(correlations > _ANYWHERE.fine).tolist()]
    return np.array(pairs, dtype=int).reshape(-1, 2)


def texture_similarity(texture: Bytes, others: Bytes) -> tuple[float, float]:
    """Correlate a (CIRCLES, ANGLES) texture with one or more (cells, CIRCLES, ANGLES) others, at any rotation.

    Return the highest correlation of the fine textures, and the highest of the full textures.
    """
    unshaded = _remove_shading(np.concatenate([texture[None], others]))
    fine, full = (
        float(_rotated_correlations(details[:1], details[1:]).max())
        for details in (_fine_textures(unshaded), _to_unit_length(_normalise_circles(unshaded)))
    )
    return fine, full


class DuplicateFinder:
    """Finds duplicates among the views of one sample, which are added one at a time."""

    def __init__(self) -> None:
        self._views: list[Appearance] = []
        self._with_cells: list[int] = []
        self._distinct = 0
        self._stack_start = 0
        self._shortlist = SignatureIndex(_MAX_SIGNATURE_DISTANCE)

    def match(self, appearance: Appearance, follows_in_stack: bool = False) -> int | None:
        """Add the sample's next view, and return the number of an earlier view of the same oocytes, or None.

        Views are numbered from 0 in the order of the calls, and the earlier view may itself be a duplicate. A view
        without a whole cell matches nothing. `follows_in_stack` says that the view is the next page in the previous
        view's file, in which case a lower similarity is enough.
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
            thresholds = _IN_ONE_STACK if earlier >= self._stack_start else _RECENT
            if _have_most_cells_in_common(view, self._views[earlier], thresholds):
                return earlier
        for earlier in self._shortlist.propose(signatures):
            if _have_most_cells_in_common(view, self._views[earlier], _ANYWHERE):
                return earlier
        return None


def _have_most_cells_in_common(new: Appearance, old: Appearance, thresholds: _Thresholds) -> bool:
    """Return whether most cells of two views are in both, at any position. The arrays here are (new, old) cells."""
    full_correlations = np.tensordot(new.full_textures, old.full_textures, axes=([1, 2], [1, 2]))
    gaps = _contour_gaps(new, old)
    is_same = _rotated_correlations(new.fine_textures, old.fine_textures) > thresholds.fine
    is_same |= (gaps < thresholds.contour_gap) & (full_correlations > thresholds.full)
    is_same |= match_without_texture(new, old, gaps, thresholds.scope)
    shared = np.count_nonzero(is_same.any(axis=1))
    mean_count = (len(new.contours) + len(old.contours)) / 2
    return bool(shared > mean_count / 2)


def _rotated_correlations(new: Floats, old: Floats) -> Floats:
    """Return the (new, old) correlations of (cells, CIRCLES, ANGLES) textures, each pair at its best rotation."""
    new_spectra = np.fft.rfft(new)
    old_spectra = np.fft.rfft(old)
    products = np.einsum("ncw,ocw->now", new_spectra, old_spectra.conj())
    at_half_steps = 2 * np.fft.irfft(products, n=2 * ANGLES)
    return at_half_steps.max(axis=-1)


def _contour_gaps(new: Appearance, old: Appearance) -> Floats:
    """Return the (new, old) mean distances between the cells' contours where both are visible, in radii."""
    gaps = np.abs(new.contours[:, None] - old.contours)
    is_visible = np.isfinite(gaps)
    mean_gaps = gaps.sum(axis=(2, 3), where=is_visible) / is_visible.sum(axis=(2, 3))
    radii = new.contours[:, 0].mean(axis=1, keepdims=True)
    return mean_gaps / np.maximum(radii, _TINY)


def _contours(cells: Oocytes, row: int) -> Floats:
    """Return one cell's (3, sectors) distances from its centre to its membrane and to its zona's edges."""
    points = np.full((3, *cells.outlines[row].shape), np.nan)
    points[0] = cells.outlines[row]
    for index, name in enumerate((ZONA_INNER, ZONA_OUTER), start=1):
        for edge in cells.parts_named(row, name):
            if edge.points.shape == points[index].shape:  # an edge that the user drew has other points
                points[index] = edge.points
    return length_of(points - cells.centres[row]).reshape(3, _SECTORS, -1).mean(axis=2)


def _fine_textures(unshaded: Floats) -> Floats:
    """Return the finest detail of (cells, CIRCLES, ANGLES) textures without shading, each with unit length."""
    fine_textures = _normalise_circles(unshaded - gaussian_filter1d(unshaded, _FINE_BLUR, axis=1, mode="nearest"))
    return _to_unit_length(fine_textures.clip(-_MAX_FINE_DEVIATION, _MAX_FINE_DEVIATION))


def _remove_shading(textures: Bytes) -> Floats:
    """Remove the lowest and highest frequencies around each circle of (cells, CIRCLES, ANGLES) textures."""
    spectra = np.fft.rfft(textures)
    spectra[..., :_MIN_FREQUENCY] = 0
    spectra[..., _MAX_FREQUENCY:] = 0
    return np.fft.irfft(spectra)


def _normalise_circles(textures: Floats) -> Floats:
    """Scale every circle of (cells, CIRCLES, ANGLES) textures to a standard deviation of 1."""
    return textures / np.maximum(textures.std(axis=2, keepdims=True), _TINY)


def _to_unit_length(textures: Floats) -> Floats:
    """Scale each of the (cells, rows, columns) arrays to unit length, so that a dot product is a correlation."""
    lengths = np.linalg.norm(textures, axis=(1, 2), keepdims=True)
    return (textures / np.maximum(lengths, _TINY)).astype(np.float32)


def _signatures(view: Appearance) -> Floats:
    """Summarise each cell's full texture and membrane as a (cells, features) array for the index."""
    count = len(view.full_textures)
    bands = view.full_textures.reshape(count, _SIGNATURE_BANDS, CIRCLES // _SIGNATURE_BANDS, ANGLES).sum(axis=2)
    spectra = np.fft.rfft(bands)[..., _SIGNATURE_FREQUENCIES]
    texture = _to_unit_length(np.concatenate([spectra.real, spectra.imag], axis=2))
    membrane = np.log1p(view.contours[:, 0, _SIGNATURE_SECTORS])
    return np.column_stack([texture.reshape(count, -1), _CONTOUR_WEIGHT * membrane])
