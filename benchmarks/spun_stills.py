"""Track real stills as they are rotated through known angles, and again with the polar body painted out part way."""

import argparse
from pathlib import Path

import cv2
import numpy as np
from cases import Case, real_cells

from napari_gametes import OocyteSettings, track_oocytes
from napari_gametes.oocyte.classify.model import load_model
from napari_gametes.oocyte.segment.ring import columns_between
from napari_gametes.vision.arrays import Array, Floats
from napari_gametes.vision.geometry import fill_polygons, length_of, wrap_angle

TURNS = np.concatenate([np.zeros(4), np.arange(6, 181, 6), np.full(30, 180)])  # degrees clockwise, frame by frame
REMOVAL = 48  # the first frame without the polar body, when the cell has come to rest
FRAME_SIDE = 3.6  # cell radii
NOISE = 1.0  # grey levels
HOLE_GROWTH = 1.35  # takes in the body's rim and halo
DONOR_DISTANCE = 36  # columns, which is 45°, to each of the two pieces of the ring that fill the hole
DONOR_WIDTH = 0.3  # of the hole's; a narrow piece is stretched over it
MAX_ANGLE_ERROR = 5  # degrees
MAX_FRAME_ERROR = 3  # frames
DEGREES_PER_HOUR = 30


def painted_out(case: Case) -> Array:
    """Replace the polar body by the same ring a little further round, and return the (height, width) image."""
    outline = case.candidates(load_model(), OocyteSettings())[0].points
    middle = outline.mean(axis=0)
    hole = np.zeros(case.image.shape, np.uint8)
    grown = middle + (outline - middle) * HOLE_GROWTH
    fill_polygons(hole, grown[None], np.ones(1))

    columns, heights = np.array([case.ring(OocyteSettings()).position_of(pixel) for pixel in np.argwhere(hole)]).T
    middle_column, _ = case.ring(OocyteSettings()).position_of(middle)
    sideways = columns_between(middle_column, columns)

    def donor(distance: int) -> Floats:
        y, x = case.ring(OocyteSettings()).coordinates(middle_column + distance + DONOR_WIDTH * sideways, heights)
        return case.ring(OocyteSettings()).pyramid.sample(y[None], x[None], 1)[0]

    # Each side of the hole takes most from the donor on that side.
    clockwise_weight = 0.5 + sideways / (2 * np.abs(sideways).max())
    image = case.image.copy()
    image[hole > 0] = donor(-DONOR_DISTANCE) * (1 - clockwise_weight) + donor(DONOR_DISTANCE) * clockwise_weight
    return image


def rotated_frames(case: Case, last_image: Array) -> list[Floats]:
    """Turn the image about the cell through `TURNS`, with `last_image` in its place from `REMOVAL` on."""
    side = round(FRAME_SIDE * case.radius)
    centre_xy = case.centre[::-1]
    rng = np.random.default_rng(0)
    frames = []
    for frame, turn in enumerate(TURNS):
        matrix = cv2.getRotationMatrix2D(centre_xy.tolist(), -turn, 1)
        matrix[:, 2] += side / 2 - centre_xy
        image = case.image if frame < REMOVAL else last_image
        turned = cv2.warpAffine(image, matrix, (side, side), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        frames.append(turned + rng.normal(0, NOISE, turned.shape))
    return frames


def follow_middle_cell(frames: list[Floats]) -> tuple[Floats, list[int]]:
    """Return the (frames,) clock hours of the middle cell's polar body, and the frames of its `disappeared` events."""
    results = list(track_oocytes(frames))
    first_cells = results[0].cells
    label = first_cells.labels[length_of(first_cells.centres - len(frames[0]) / 2).argmin()]
    clocks = []
    ends = []
    for result in results:
        clocks.append(result.table.set_index("label")["clock"].get(label, np.nan))
        ends += [event.frame for event in result.events if event.event == "disappeared" and event.label == label]
    return np.array(clocks, float), ends


def angle_errors(clocks: Floats) -> Floats:
    """Return each frame's error in degrees: how far the body, turned back, lies from its mean angle."""
    turned_back = np.radians(clocks * DEGREES_PER_HOUR - TURNS)
    mean_angle = np.arctan2(np.nansum(np.sin(turned_back)), np.nansum(np.cos(turned_back)))
    return np.degrees(np.abs(wrap_angle(turned_back - mean_angle)))


def main() -> None:
    """Print how well the turns were followed, and the false and the timely removals."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("oocytes", type=Path, help="the folder of real oocytes")
    every_case = real_cells(parser.parse_args().oocytes)
    cases = [case for case in every_case if len(case.bodies) == 1 and case.is_right(load_model(), OocyteSettings())]
    is_close = []
    false_ends = 0
    on_time = 0
    for case in cases:
        clocks, ends = follow_middle_cell(rotated_frames(case, case.image))
        is_close.extend(angle_errors(clocks) <= MAX_ANGLE_ERROR)
        false_ends += len(ends)

        _, ends = follow_middle_cell(rotated_frames(case, painted_out(case)))
        if len(ends) == 1 and abs(ends[0] - REMOVAL) <= MAX_FRAME_ERROR:
            on_time += 1
    print(f"{len(cases)} cells with one polar body that is found in the still")
    print(f"turn followed within {MAX_ANGLE_ERROR} degrees in {np.mean(is_close):.1%} of frames")
    print(f"{false_ends} false removals; {on_time} removals on time")


if __name__ == "__main__":
    main()
