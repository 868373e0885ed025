"""Track real stills as they are spun through known angles, and again with the polar body painted out part way."""

import argparse
from pathlib import Path

import cv2
import numpy as np
from cases import Case, real_cells

from napari_gametes import OocyteSettings, track_oocytes
from napari_gametes.oocyte.classify.model import load_model
from napari_gametes.oocyte.extract import examine
from napari_gametes.vision.geometry import fill, wrap

TURNS = [0.0] * 4 + list(np.arange(6.0, 186, 6)) + [180.0] * 30
REMOVAL = 48


def painted_out(case: Case) -> np.ndarray:
    """The polar body replaced by the same ring a little further round."""
    outline = examine([case.ring], OocyteSettings(), load_model()).body_outlines[0, 0]
    hole, middle = np.zeros(case.image.shape, np.uint8), outline.mean(0)
    fill(hole, (middle + (outline - middle) * 1.35)[None], np.ones(1))
    column = case.ring.position_of(middle)[0]
    y, x = np.nonzero(hole)
    heights = np.array([case.ring.position_of(np.array(point))[1] for point in zip(y, x, strict=True)])
    columns = np.array([case.ring.position_of(np.array(point))[0] for point in zip(y, x, strict=True)])
    sideways = (columns - column + 144) % 288 - 144
    image = case.image.copy()
    donors = [
        case.ring.pyramid.sample(
            *(axis[None] for axis in case.ring.coordinates(column + 0.3 * sideways + side, heights)), 1
        )[0]
        for side in (-36, 36)
    ]
    share = np.clip(0.5 + sideways / (2 * np.abs(sideways).max()), 0, 1)
    image[y, x] = donors[0] * (1 - share) + donors[1] * share
    return image


def frames_of(case: Case, last_image: np.ndarray) -> list[np.ndarray]:
    side, rng, frames = round(3.6 * case.radius), np.random.default_rng(0), []
    for frame, turn in enumerate(TURNS):
        matrix = cv2.getRotationMatrix2D(case.centre[::-1].tolist(), -turn, 1)
        matrix[:, 2] += side / 2 - case.centre[::-1]
        image = case.image if frame < REMOVAL else last_image
        frames.append(
            cv2.warpAffine(image, matrix, (side, side), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
            + rng.normal(0, 1, (side, side))
        )
    return frames


def followed(frames: list[np.ndarray]) -> tuple[np.ndarray, list[int]]:
    """The middle cell's clock hours, and the frames at which its polar body is said to disappear."""
    results = list(track_oocytes(frames))
    label = min(results[0].rows[0], key=lambda row: abs(row["y"] + 1j * row["x"] - (1 + 1j) * len(frames[0]) / 2))[
        "label"
    ]
    clocks = [next((row["clock"] for row in result.rows[0] if row["label"] == label), np.nan) for result in results]
    return np.array(clocks), [
        e.frame for result in results for e in result.events if (e.event, e.label) == ("disappeared", label)
    ]


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("oocytes", type=Path, help="the folder of real oocytes")
cases = [
    case
    for case in real_cells(parser.parse_args().oocytes)
    if len(case.bodies) == 1 and case.is_right(load_model(), OocyteSettings())
]
close, false_ends, on_time = [], 0, 0
for case in cases:
    clocks, ends = followed(frames_of(case, case.image))
    starts = np.radians(clocks * 30 - TURNS)
    close += list(np.degrees(np.abs(wrap(starts - np.angle(np.nansum(np.exp(1j * starts)))))) <= 5)
    false_ends += len(ends)
    on_time += [abs(end - REMOVAL) <= 3 for end in followed(frames_of(case, painted_out(case)))[1]] == [True]
print(f"{len(cases)} cells with one polar body that is found in the still")
print(
    f"turn followed within 5 degrees in {np.mean(close):.1%} of frames; {false_ends} false removals; "
    f"{on_time} removals on time"
)
