"""Simulated fields of sperm, with the part of their ground truth that the networks learn."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from simulate.sperm_varied import measure_intrusion, varied_sperm_field

from napari_gametes.sperm.segment.pose import Poses
from napari_gametes.sperm.simulate.field import SpermField
from napari_gametes.sperm.simulate.head import OUTLINE_POINTS, Head
from napari_gametes.vision.arrays import Array, Booleans, Floats
from napari_gametes.vision.colour import Channels
from napari_gametes.vision.geometry import length_of
from napari_gametes.vision.pyramid import Pyramid
from napari_gametes.vision.randomness import Rng

# Set by hand.
FULL_OVERLAP = 0.16  # the fraction of an outline inside other heads at which a head is certainly occluded
INTRUSION_RANGE = (0.2, 0.55)  # of a head's own shade: from harmless to certainly occluding
MIN_TAIL_CONTRAST = 0.02  # shade; a fainter tail counts as none
INVERTED_FRACTION = 0.25  # of the examples
CAMERA_BLUR = 0.6  # pixels, of a typical camera


@dataclass(frozen=True)
class Field:
    """One training field.

    Attributes
    ----------
    channels : list of (side, side) int16 arrays
        As `Channels.strongest_first`, rounded to save memory.
    head_length : float
        The typical one, in pixels.
    is_hooked : bool
        Whether its heads are a rodent's.
    outlines : (heads, 48, 2) float32 array
        As (y, x).
    occlusions : (heads,) float array
        From 0 for an unobstructed head to 1 for one under another head, a tail or dirt.
    tails_show : (heads,) bool array
    log_blurs : (heads,) float array
        The logarithm of each head's blur, in units of its own length.
    """

    channels: list[Array]
    head_length: float
    is_hooked: bool
    poses: Poses
    outlines: Floats
    occlusions: Floats
    tails_show: Booleans
    log_blurs: Floats

    @classmethod
    def from_simulation(cls, field: SpermField) -> "Field":
        """Extract the inputs and targets from a simulated field."""
        every_other_point = [head.outline[::2] for head in field.heads]
        outlines = np.array(every_other_point, np.float32).reshape(-1, OUTLINE_POINTS // 2, 2)
        poses = Poses.from_outlines(outlines, toward=np.array([head.direction for head in field.heads]))
        has_tail = np.array([head.has_tail for head in field.heads], dtype=bool)
        intrusions = [measure_intrusion(field.layers, *cell) for cell in zip(field.heads, field.tails, strict=True)]
        overlaps = np.clip(_covered_fractions(outlines, poses) / FULL_OVERLAP, 0, 1)
        channels = Channels.from_pixels(field.image)
        return cls(
            channels=[np.rint(each.level(0)).astype(np.int16) for each in channels.strongest_first],
            head_length=field.look.head_length,
            is_hooked=field.look.hook > 0,
            poses=poses,
            outlines=outlines,
            occlusions=np.maximum(overlaps, np.interp(intrusions, INTRUSION_RANGE, (0, 1))),
            tails_show=has_tail & (abs(field.look.tail_contrast) > MIN_TAIL_CONTRAST),
            log_blurs=np.array([_log_blur(head) for head in field.heads]),
        )

    @property
    def pyramids(self) -> list[Pyramid]:
        """The channels as pyramids, for sampling."""
        return [Pyramid(image.astype(np.float32)) for image in self.channels]

    def mirrored(self, axis: int) -> "Field":
        """Return the field flipped along y (0) or x (1)."""
        outlines = self.outlines.copy()
        outlines[..., axis] = len(self.channels[0]) - 1 - outlines[..., axis]
        directions = axis * np.pi - self.poses.directions
        channels = [cv2.flip(image, axis) for image in self.channels]
        return replace(self, channels=channels, outlines=outlines, poses=Poses.from_outlines(outlines, directions))


def simulate_field(seed: int) -> Field:
    """Simulate one field of any species and optics."""
    return Field.from_simulation(varied_sperm_field(seed))


def as_two_channels(rng: Rng, images: Floats) -> Floats:
    """Pad zero-mean (..., channels, height, width) images to two channels, and give each a random sign."""
    both = np.zeros((*images.shape[:-3], 2, *images.shape[-2:]), np.float32)
    both[..., : images.shape[-3], :, :] = images
    signs = np.where(rng.random(2) < (INVERTED_FRACTION, 0.5), -1, 1).astype(np.float32)
    return both * signs[:, None, None]


def _covered_fractions(outlines: Floats, poses: Poses) -> Floats:
    """Return the fraction of each outline that lies well inside another head's ellipse."""
    head_count, point_count, _ = outlines.shape
    half_axes = np.column_stack([poses.widths, poses.lengths]) / 2
    seen_from_each_head = poses.to_head(outlines.reshape(1, -1, 2)) / half_axes[:, None]
    is_inside = length_of(seen_from_each_head) < 0.95
    covers = is_inside.reshape(head_count, head_count, point_count)  # the covering head, the covered one, its point
    covers[np.diag_indices(head_count)] = False
    return covers.any(axis=0).mean(axis=-1)


def _log_blur(head: Head) -> float:
    """Add a head's defocus, its motion and a typical camera's blur in quadrature."""
    blur_px = np.linalg.norm([head.defocus, head.smear / 4, CAMERA_BLUR])
    return np.log(blur_px / head.length)
