"""A simulated micromanipulation rig: one held oocyte, a needle from 3 o'clock, and a camera.

Angles are in radians, and lengths in cytoplasm radii unless their names end in `_px`. The ranges were set by eye.
"""

from dataclasses import dataclass

from napari_gametes.oocyte.simulate import dish
from napari_gametes.oocyte.simulate.blob import Blob, paint_blob
from napari_gametes.oocyte.simulate.cell import RAYS, Cell, Pose
from napari_gametes.oocyte.simulate.paint import CellTruth, paint_cell
from napari_gametes.oocyte.simulate.still import NINE_O_CLOCK, light_from, random_optics
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.canvas import Canvas
from napari_gametes.vision.geometry import unit
from napari_gametes.vision.pixels import blur
from napari_gametes.vision.randomness import Rng, streams

THREE_O_CLOCK = 0.0  # where the needle comes from
NEEDLE_AT_REST = 2.6  # its tip's distance from the cell's centre

_GLASS_STREAM = 4  # keeps these draws apart from those of the other simulators with the same seed


@dataclass(frozen=True)
class Shot:
    """What is happening in one frame.

    Attributes
    ----------
    pose : Pose
    needle_distance : float
        Of its tip from the cell's centre.
    swallowed : float
        How far up the needle the polar body has gone.
    cover : float
        The share of its way that another pipette has come, which lies over the polar body at 1.
    defocus : float
        The blur of the whole picture.
    """

    pose: Pose
    needle_distance: float = NEEDLE_AT_REST
    swallowed: float = 0.0
    cover: float = 0.0
    defocus: float = 0.0


@dataclass(frozen=True)
class Rig:
    """What stays the same through a video.

    Attributes
    ----------
    seed : int
        Decides the looks of the optics and the glass.
    cell : Cell
    radius_px : float
        Of its cytoplasm.
    shape : tuple of int
        The frames' height and width.
    relief : bool
        True for Hoffman or DIC.
    needle_half_width : float
    cover_angle : float
        Where a covering pipette comes from.
    """

    seed: int
    cell: Cell
    radius_px: float
    shape: tuple[int, int]
    relief: bool
    needle_half_width: float = 0.15
    cover_angle: float = -1.2

    def light(self, shot: Shot) -> tuple[Floats, CellTruth]:
        """Give the (height, width) light at the camera, in which the bare dish is 1, and where the cell is."""
        optics_rng, holder_rng, needle_rng, cover_rng, body_rng = streams([self.seed, _GLASS_STREAM], count=5)
        canvas = random_optics(optics_rng, self.shape, self.radius_px, self.relief)
        truth = paint_cell(canvas, self.cell, shot.pose)
        dish.paint_holding_pipette(canvas, holder_rng, truth.zona_outer[RAYS // 2], NINE_O_CLOCK, self.radius_px)
        tip = shot.pose.centre + unit(THREE_O_CLOCK) * shot.needle_distance * self.radius_px
        dish.paint_needle(canvas, needle_rng, tip, THREE_O_CLOCK, self.needle_half_width * self.radius_px)
        if shot.swallowed > 0:
            self._paint_swallowed_body(canvas, body_rng, tip, shot)
        if shot.cover > 0:
            self._paint_covering_pipette(canvas, cover_rng, truth.bodies[0].centre, shot.cover)
        return blur(light_from(canvas), shot.defocus * self.radius_px), truth

    def _paint_swallowed_body(self, canvas: Canvas, rng: Rng, tip: Floats, shot: Shot) -> None:
        """Paint the polar body as a plug in the needle."""
        body = self.cell.bodies[0]
        half_width = min(body.half_height, 0.8 * self.needle_half_width)
        half_length = body.half_height * body.half_width / half_width * max(shot.pose.drawn_out, 0.1)
        plug = Blob(
            material=body.material,
            centre=tip + unit(THREE_O_CLOCK) * (shot.swallowed + half_length) * self.radius_px,
            half_axes=(half_length * self.radius_px, half_width * self.radius_px),
            defocus=0.0,
            direction=THREE_O_CLOCK,
            opacity=0.8,
        )
        paint_blob(canvas, rng, plug, self.radius_px)

    def _paint_covering_pipette(self, canvas: Canvas, rng: Rng, body_centre: Floats, cover: float) -> None:
        """Paint a pipette above the focal plane, whose tip is past the polar body when `cover` is 1."""
        short_of_body = 2.5 - 3 * cover
        tip = body_centre + unit(self.cover_angle) * self.radius_px * short_of_body
        dish.paint_holding_pipette(canvas, rng, tip, self.cover_angle, radius=self.radius_px * 0.4)
        dish.paint_shadow(canvas, rng, tip, self.cover_angle, half_width=self.radius_px * 0.35)
