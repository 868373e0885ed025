"""The formats of results folders and protocols, and the code that opens data from earlier releases.

A migration describes files as they were, so it spells out its names and does not import them from code that may change.
"""

from hashlib import sha256
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from napari_gametes.core.errors import ProtocolError, ResultsError
from napari_gametes.core.formats import Format
from napari_gametes.core.parts import Part, parts_by_cell, parts_to_arrays
from napari_gametes.core.picture import to_grey
from napari_gametes.io.archive import Header
from napari_gametes.io.frames import Frames
from napari_gametes.vision.arrays import Array

Json = dict[str, Any]
Archive = tuple[Header, dict[str, Array]]

# Only release 0.1.0 wrote version 1, and it ran these networks.
_FIRST_RELEASE = "0.1.0"
_FIRST_WEIGHTS = {
    "sperm": {"sperm-detector": "sperm-detector-1", "sperm-outline": "sperm-outline-1"},
    "oocyte": {
        "oocyte-locator": "oocyte-locator-1",
        "oocyte-membrane": "oocyte-membrane-1",
        "oocyte-ring": "oocyte-ring-1",
    },
}
_FIRST_RELEASE_NAME_LENGTH = 24  # hexadecimal digits


def first_release_name(frames: Frames) -> str:
    """Return release 0.1.0's name for a file opened as grey: a hash of its length and its first and last frames."""
    digest = sha256(str(len(frames)).encode())
    for frame in sorted({0, len(frames) - 1}):
        digest.update(to_grey(frames.read(frame)).data)
    return digest.hexdigest()[:_FIRST_RELEASE_NAME_LENGTH]


def first_release_step_applies(step_file: str, step_frame: int, file: str, frames: int, starts_empty: bool) -> bool:
    """Return whether a journal step of release 0.1.0 applies to a file that has the same `first_release_name`.

    Many videos begin and end with the same blank frame. If the first frame has no cells (`starts_empty`), a step on
    a frame in between therefore applies only if the file names match too.
    """
    was_hashed = step_frame in (0, frames - 1)
    has_same_name = PurePosixPath(step_file).stem == PurePosixPath(file).stem
    return step_frame < frames and (was_hashed or has_same_name or not starts_empty)


def _run_1_to_2(run: Json) -> Json:
    """Add the names of the weights, and the list of files that a run of version 1 wrote."""
    is_tracking = run["command"] == "track"
    tables = ["heads"] if run["gamete"] == "sperm" else ["oocytes", "polar_bodies"]
    tables += ["samples", "errors", "events" if is_tracking else "unplaced_corrections"]
    written = {"report.html", *(f"{table}.csv" for table in tables)}
    for entry in run["files"]:
        written.add(f"masks/{entry['file']}.tif")
        if not is_tracking:
            written.add(f"cells/{entry['file']}.npz")
        if run["model"]["name"]:
            written.add("model-used.npz")
        else:
            safe_name = "".join(char if char.isalnum() else "-" for char in entry["sample"])[:40]
            written.add(f"references/{safe_name}-{sha256(entry['sample'].encode()).hexdigest()[:8]}.npz")
    return run | {
        "weights": _FIRST_WEIGHTS[run["gamete"]],
        "recipe": "",
        "finder": {"name": None, "hash": None},
        "settings_format": 1,
        "written": sorted(written),
        "finished": True,  # not recorded; an input with neither a record nor an error shows an unfinished run
    }


def _record_1_to_2(archive: Archive) -> Archive:
    """Add the record's origin and each frame's metadata, and convert an oocyte's fixed arrays to named parts."""
    header, arrays = archive
    gamete = "oocyte" if "silhouettes" in arrays else "sperm"
    frame = {"identity": "", "shape": header["shape"], "pixel_size": header["pixel_size"]}
    frame["video"] = 0 if header["is_video"] else None
    header = header | {
        "release": _FIRST_RELEASE,
        "weights": _FIRST_WEIGHTS[gamete],
        "recipe": "",
        "facts": [frame | {"view": number} for number in range(len(header["counts"]))],
        "mask": {"redrawn": header["redrawn"], "pixel_size": None},
        "first_release_name": "",
    }
    if gamete == "oocyte":
        parts = [_oocyte_parts(arrays, row) for row in range(len(arrays["labels"]))]
        arrays = arrays | parts_to_arrays(parts_by_cell(parts))
    return header, arrays


def _record_2_to_3(archive: Archive) -> Archive:
    """Take a sperm's traced findings as its final ones, since version 2 did not check them."""
    header, arrays = archive
    if "tail_forms" in arrays:
        arrays = arrays | {"tail_calls": arrays["tail_forms"], "droplet_calls": arrays["droplets"]}
    return header, arrays


def _oocyte_parts(arrays: dict[str, Array], row: int) -> list[Part]:
    if arrays["status"][row] != "scored":
        return []
    parts = [
        Part("zona inner", arrays["zona_inner"][row]),
        Part("zona outer", arrays["zona_outer"][row]),
        Part("silhouette", arrays["silhouettes"][row]),
    ]
    for outline, score in zip(arrays["body_outlines"][row], arrays["body_scores"][row], strict=True):
        if np.isfinite(score):
            parts.append(Part("polar body", outline, float(score)))
    return parts


def _steps_1_to_2(steps: list[Json]) -> list[Json]:
    """Split a step by frame, number each correction, and name the part that a box refers to."""
    (step,) = steps
    if "undo" in step:
        return [step | {"frame": "any"}]
    by_frame: dict[int, list[Json]] = {}
    for number, correction in enumerate(step["corrections"], start=step["step"]):
        part = "polar body" if correction["kind"] == "body" else ""
        by_frame.setdefault(correction["frame"], []).append(correction | {"number": number, "part": part})
    return [step | {"frame": frame, "corrections": own} for frame, own in by_frame.items()]


def _protocol_1_to_2(protocol: Json) -> Json:
    """Add a separate objective for videos, and keep grading motility by cut-offs, which version 1 always did."""
    settings = protocol["settings"]
    if protocol["gamete"] == "sperm" and isinstance(settings, dict):
        settings = settings | {"grading": "cut-offs"}
    return protocol | {"video_objective": protocol["objective"], "settings": settings}


PROTOCOL_FORMAT = Format("protocol", ProtocolError, (_protocol_1_to_2,))
RUN_FORMAT = Format("results", ResultsError, (_run_1_to_2,))
RECORD_FORMAT = Format("cells", ResultsError, (_record_1_to_2, _record_2_to_3))
JOURNAL_FORMAT = Format("corrections", ResultsError, (_steps_1_to_2,))
