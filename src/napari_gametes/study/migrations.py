"""The formats of results folders and protocols, and the steps that bring older files up to date.

A step describes files as they were, so it spells out its names rather than take them from code that may change.
"""

from hashlib import sha256
from typing import Any

import numpy as np

from napari_gametes.core.errors import ProtocolError, ResultsError
from napari_gametes.core.formats import Format
from napari_gametes.core.parts import Part, parts_by_cell, parts_to_arrays
from napari_gametes.io.archive import Header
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


def _run_1_to_2(run: Json) -> Json:
    """Name the weights, and list the files that such a run wrote."""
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
            tame = "".join(letter if letter.isalnum() else "-" for letter in entry["sample"])[:40]
            written.add(f"references/{tame}-{sha256(entry['sample'].encode()).hexdigest()[:8]}.npz")
    return run | {
        "weights": _FIRST_WEIGHTS[run["gamete"]],
        "recipe": "",
        "finder": {"name": None, "hash": None},
        "settings_format": 1,
        "written": sorted(written),
        "finished": True,  # it did not say; a file without cells or an error shows that it was not
    }


def _record_1_to_2(archive: Archive) -> Archive:
    """Name what made the cells, describe each frame, and turn an oocyte's fixed arrays into named parts."""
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
    """Make one step a frame, number each correction, and name the part that a box is about."""
    (step,) = steps
    if "undo" in step:
        return [step | {"frame": "any"}]
    by_frame: dict[int, list[Json]] = {}
    for number, correction in enumerate(step["corrections"], start=step["step"]):
        part = "polar body" if correction["kind"] == "body" else ""
        by_frame.setdefault(correction["frame"], []).append(correction | {"number": number, "part": part})
    return [step | {"frame": frame, "corrections": own} for frame, own in by_frame.items()]


def _protocol_1_to_2(protocol: Json) -> Json:
    """Give videos an objective of their own. Version 1 had one for all jobs."""
    return protocol | {"video_objective": protocol["objective"]}


PROTOCOL_FORMAT = Format("protocol", ProtocolError, (_protocol_1_to_2,))
RUN_FORMAT = Format("results", ResultsError, (_run_1_to_2,))
RECORD_FORMAT = Format("cells", ResultsError, (_record_1_to_2,))
JOURNAL_FORMAT = Format("corrections", ResultsError, (_steps_1_to_2,))
