"""The figures of the sperm paper's steps, for one head in its field."""

from functools import lru_cache, partial
from typing import Any

import numpy as np

from napari_gametes.core.cells import BORDER, SCORED, SMALL
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.labels import trace_outlines
from napari_gametes.core.picture import Picture
from napari_gametes.core.steps import Mark, Step, window_around
from napari_gametes.sperm import paper
from napari_gametes.sperm.heads import VERTICES, Heads
from napari_gametes.sperm.normalize import patterns_to_images
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.sperm.stain.viability import pixels_for_finding
from napari_gametes.sperm.stills.layers import MAP_RANGE
from napari_gametes.vision import palette
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.colour import Channels
from napari_gametes.vision.drawing import box_outline
from napari_gametes.vision.geometry import area_and_centre, ray_angles, unit_vector
from napari_gametes.vision.pyramid import Pyramid

_SHOWN_SDS = 2.2  # from the mean to black or white
PATTERN_GREYS = (paper.MEAN - _SHOWN_SDS * paper.SD, paper.MEAN + _SHOWN_SDS * paper.SD)
"""The values of a pattern that are shown as black and as white."""

_REACH = 1.3  # head lengths from the centre, to which the surroundings are shown
_TURNED_SHAPE = (76, 140)  # pixels
_TURNED_LENGTH = 100  # of the head, in those pixels
_MARK_REACH = 1.5  # pixels of the pattern, from the worst one to the box around it
_REGION_COLOURS = {SCORED: "#ffffff", SMALL: palette.VERMILION, BORDER: palette.EXCLUDED}
_CIRCLE = unit_vector(ray_angles(VERTICES))


class SpermSteps:
    """Draws the steps for the heads of one picture, and keeps its last segmentation."""

    def __init__(self, picture: Picture, settings: SpermSettings) -> None:
        self._pyramid = Channels.from_pixels(pixels_for_finding(picture, 0, settings.stain)).filled().grey
        self._segment = lru_cache(maxsize=1)(partial(paper.segment, self._pyramid.level(0)))

    def __call__(self, frame: ScoredFrame[Heads], row: int | None, settings: SpermSettings, model: Any) -> list[Step]:
        """Return the field's steps with these settings, and those of the head in a `row` as the frame scored it."""
        segmentation = self._segment(settings.polarity, settings.head_length, settings.crops)
        if row is None or not np.isfinite(frame.rows["y"][row]):
            return _field_steps(segmentation, settings.min_area, frame.cells, None)
        threshold = frame.analysis.report.cut_off(frame.analysis)
        field = _field_steps(segmentation, settings.min_area, frame.cells, row)
        return [*field, *_head_steps(self._pyramid, frame, row, threshold)]


def _field_steps(segmentation: paper.Segmentation, min_area: float, heads: Heads, row: int | None) -> list[Step]:
    """Return the figures of steps 1 and 2, around one of the `heads` if a `row` is given."""
    window = None if row is None else window_around(heads.centres[row], _REACH * heads.poses.lengths[row])
    regions = segmentation.regions
    labels, outlines = trace_outlines(regions, VERTICES)
    status = paper.apply_exclusions(outlines, regions.shape, min_area)
    colours = np.zeros((regions.max() + 1, 3), np.uint8)
    colours[labels] = np.reshape([palette.rgb(_REGION_COLOURS[each]) for each in status], (-1, 3))
    removed = (
        f"Of {len(status)} regions, {np.sum(status == SMALL)} are under {min_area:.0%} of the mean area (red), "
        f"and {np.sum(status == BORDER)} touch the border (grey)."
    )
    _, centres = area_and_centre(outlines[status == SMALL])
    rings = [Mark(centre + _CIRCLE * max(regions.shape) / 60, _REGION_COLOURS[SMALL]) for centre in centres]
    if window is not None:
        rings.append(Mark(box_outline(*window), palette.MEMBRANE))
    return [
        Step("Smoothed", segmentation.smoothed, "By an opening, with heads bright", scale=1, window=window),
        Step(
            "Otsu mask", (regions > 0).astype(np.uint8), "One level for the field", (), (0, 1), scale=1, window=window
        ),
        Step(f"{min_area:.0%} rule", colours[regions], removed, rings, scale=1),
    ]


def _head_steps(pyramid: Pyramid, frame: ScoredFrame[Heads], row: int, threshold: float | None) -> list[Step]:
    """Return the figures of steps 3 to 7 for one head. `threshold` is None if a learned model gives the classes."""
    head = frame.cells[row : row + 1]
    poses = head.poses
    length, width = poses.lengths[0], poses.widths[0]
    ellipse = _CIRCLE * (width / 2, length / 2)
    in_field = [Mark(poses.to_image(ellipse[None])[0], palette.MEMBRANE)]
    step = poses.lengths / _TURNED_LENGTH
    middle = (_TURNED_SHAPE[0] - 1) / 2, (_TURNED_SHAPE[1] - 1) / 2
    (turned,) = pyramid.warp(poses.matrices(middle, step, step), _TURNED_SHAPE)
    (pattern,) = frame.scorer.compared_patterns(head) if frame.scorer.template else head.patterns
    window = window_around(head.centres[0], _REACH * length)
    return [
        Step("Ellipse", pyramid.level(0), f"{length:.1f} by {width:.1f} pixels", in_field, scale=1, window=window),
        Step("Turned head", turned, "The tip points right", [Mark(ellipse / step + middle, palette.MEMBRANE)]),
        _pattern_step("35 x 19 pattern", pattern, f"Mean {paper.MEAN:g}, SD {paper.SD:g}"),
        *_model_steps(frame, pattern, threshold),
    ]


def _model_steps(frame: ScoredFrame[Heads], pattern: Floats, threshold: float | None) -> list[Step]:
    template = frame.scorer.template
    if template is None:
        return [Step("Model", None, f"There is no model to compare with. {frame.scorer.note}", across=1)]
    differences = patterns_to_images(np.abs(template.z_scores(pattern)), outside=0)
    y, x = np.unravel_index(differences.argmax(), differences.shape)
    worst = Mark(box_outline(*window_around(np.array([y, x]), _MARK_REACH)), palette.CANDIDATE)
    deviation = float(differences.max())
    verdict = "The learned model does not use it."
    if threshold is not None:
        verdict = f"That is {'under' if deviation < threshold else 'not under'} the threshold, {threshold:g}."
    caption = f"The worst pixel differs by {deviation:.2f} SDs. {verdict}"
    top = MAP_RANGE * (threshold or paper.THRESHOLD)
    source = "Of this sample's heads" if frame.scorer.model is None else "Of normal heads"
    sd_range = (0, float(template.sd.max()))
    return [
        _pattern_step("Model mean", template.mean, source),
        _pattern_step("Model SD", template.sd, f"White is {sd_range[1]:.1f}", sd_range),
        Step("Deviation", differences, caption, [worst], (0, top), is_heat_map=True),
    ]


def _pattern_step(title: str, pattern: Floats, caption: str, limits: tuple[float, float] = PATTERN_GREYS) -> Step:
    return Step(title, patterns_to_images(pattern, outside=0), caption, limits=limits)
