"""The position and orientation of each head, and transforms between the image and the head's own axes."""

from dataclasses import dataclass, fields, replace

import numpy as np

from napari_gametes.vision.arrays import Array, Booleans, Floats
from napari_gametes.vision.geometry import as_points, next_vertices
from napari_gametes.vision.pyramid import Pyramid

_AXIS_PER_SD = 4  # a filled ellipse's axis is four standard deviations of its points
_MIN_VARIANCE = 0.01  # square pixels; avoids division by zero for an outline without area


@dataclass(frozen=True)
class Poses:
    """The ellipse of each head, and which way it points.

    Attributes
    ----------
    centres : (heads, 2) float array
        As (y, x).
    directions : (heads,) float array
        From the neck to the tip, in radians clockwise from 3 o'clock.
    lengths, widths : (heads,) float array
        The ellipse's axes, in pixels.
    """

    centres: Floats
    directions: Floats
    lengths: Floats
    widths: Floats

    def __len__(self) -> int:
        """Count the heads."""
        return len(self.lengths)

    def __getitem__(self, which: Array) -> "Poses":
        """Pick heads by their rows, or by a (heads,) boolean array."""
        return Poses(self.centres[which], self.directions[which], self.lengths[which], self.widths[which])

    def concatenate(self, others: "Poses") -> "Poses":
        """Return these poses with others appended."""
        return Poses(*(np.concatenate([getattr(self, each.name), getattr(others, each.name)]) for each in fields(self)))

    @classmethod
    def from_outlines(cls, outlines: Floats, toward: Floats) -> "Poses":
        """Fit to each of the (heads, vertices, 2) outlines, as (y, x), the ellipse with the same second moments.

        `toward` holds (heads,) approximate directions. The end of the ellipse that is nearer to it becomes the tip.
        """
        centres, variance_y, variance_x, covariance = _polygon_moments(outlines)
        # The eigenvalues of the covariance matrix are the variances along and across the head.
        mean_variance = (variance_y + variance_x) / 2
        half_difference = (variance_y - variance_x) / 2
        spread = np.hypot(half_difference, covariance)
        lengths = _AXIS_PER_SD * np.sqrt(np.maximum(mean_variance + spread, _MIN_VARIANCE))
        widths = _AXIS_PER_SD * np.sqrt(np.maximum(mean_variance - spread, _MIN_VARIANCE))
        axes = np.pi / 2 - np.arctan2(covariance, half_difference) / 2
        return cls(centres, orient_axes(axes, toward), lengths, widths)

    def reversed(self, which: Booleans | bool = True) -> "Poses":
        """Swap neck and tip: of all heads, or of those in a (heads,) boolean array."""
        return replace(self, directions=np.where(which, self.directions + np.pi, self.directions))

    def matrices(self, origin: tuple[float, float], along: Floats, across: Floats) -> Floats:
        """Return the matrices that map upright views, with the tip to the right, into the image.

        Parameters
        ----------
        origin : tuple of float
            The (y, x) of the head's centre in a view.
        along, across : (heads,) float array
            The size of a view's pixel along and across the head, in the image's pixels.

        Returns
        -------
        (heads, 2, 3) float array
            Each maps a view's (x, y, 1) to the image's (x, y), as OpenCV expects.
        """
        sine = np.sin(self.directions)
        cosine = np.cos(self.directions)
        matrices = np.empty((len(self), 2, 3))
        matrices[:, 0, 0] = cosine * along
        matrices[:, 1, 0] = sine * along
        matrices[:, 0, 1] = -sine * across
        matrices[:, 1, 1] = cosine * across
        matrices[:, :, 2] = self.centres[:, ::-1] - matrices[:, :, :2] @ np.array(origin[::-1])
        return matrices

    def views(self, pyramid: Pyramid, shape: tuple[int, int], head_pixels: float, column: float) -> Floats:
        """Crop a (heads, *shape) float32 upright view of each head, scaled alike in both axes, tip to the right.

        Each head is `head_pixels` long in its view, and centred in the middle row at `column`.
        """
        step = self.lengths / head_pixels
        middle_row = (shape[0] - 1) / 2
        return pyramid.warp(self.matrices((middle_row, column), step, step), shape)

    def to_image(self, points: Floats) -> Floats:
        """Transform (heads, points, 2) points from each head's own axes to the image's (y, x).

        A head's axes are (across, along), in pixels from its centre. The tip lies at a positive `along`.
        """
        turned = points @ _rotation_matrices(self.directions)
        return as_points(turned[..., 0] + self.centres[:, :1], turned[..., 1] + self.centres[:, 1:])

    def to_head(self, points: Floats) -> Floats:
        """Transform (heads, points, 2) points from the image's (y, x) to each head's (across, along)."""
        centred = as_points(points[..., 0] - self.centres[:, :1], points[..., 1] - self.centres[:, 1:])
        return centred @ _rotation_matrices(-self.directions)


def orient_axes(axes: Floats, toward: Floats) -> Floats:
    """Return, of each axis's two directions, the one nearer to `toward`. All are (heads,) angles."""
    return np.where(np.cos(axes - toward) < 0, axes + np.pi, axes)


def _rotation_matrices(angles: Floats) -> Floats:
    """Make the (angles, 2, 2) matrices that turn (y, x) rows clockwise."""
    rotations = np.empty((len(angles), 2, 2))
    rotations[:, 0, 0] = np.cos(angles)
    rotations[:, 1, 0] = np.sin(angles)
    rotations[:, 0, 1] = -rotations[:, 1, 0]
    rotations[:, 1, 1] = rotations[:, 0, 0]
    return rotations


def _polygon_moments(outlines: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Return the centroid of the area inside each outline, its variances in y and in x, and their covariance.

    The area is split into triangles that join the first vertex to each edge. Their moments are known in closed form,
    and are weighted by their signed areas.
    """
    outlines = outlines.astype(np.float64, copy=False)
    first = outlines[:, 0]
    y = outlines[..., 0] - first[:, :1]
    x = outlines[..., 1] - first[:, 1:]
    next_y = next_vertices(y)
    next_x = next_vertices(x)
    areas = y * next_x - x * next_y
    total = areas.sum(axis=1, keepdims=True)
    weights = areas / np.where(total == 0, 1, total)

    sum_y = y + next_y
    sum_x = x + next_x
    mean_y = np.vecdot(weights, sum_y) / 3
    mean_x = np.vecdot(weights, sum_x) / 3
    mean_yy = np.vecdot(weights, y * sum_y + next_y**2) / 6
    mean_xx = np.vecdot(weights, x * sum_x + next_x**2) / 6
    mean_yx = np.vecdot(weights, sum_y * sum_x + y * x + next_y * next_x) / 12
    centres = first + as_points(mean_y, mean_x)
    return centres, mean_yy - mean_y**2, mean_xx - mean_x**2, mean_yx - mean_y * mean_x
