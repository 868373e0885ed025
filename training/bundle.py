"""Add new weights to the package. Users' models and results refer to the old ones, so no file is ever replaced."""

import hashlib
import tomllib

import tomli_w

from napari_gametes.learning.weights import BUNDLED, MANIFEST, manifest


def add_weights(job: str, network: bytes) -> str:
    """Save an ONNX network under its job's next number, record it in the manifest, and make it the default.

    For the job ``"sperm-outline"``, the name returned could be ``"sperm-outline-2"``.
    """
    text = MANIFEST.read_text("utf-8")
    tables = tomllib.loads(text)
    # A name is taken even if only its file is left, or only its line in the manifest.
    used_names = {*tables["sha256"], *(path.stem for path in BUNDLED.glob("*.onnx"))}
    name = f"{job}-{_last_number(job, used_names) + 1}"
    with (BUNDLED / f"{name}.onnx").open("xb") as file:
        file.write(network)

    tables["in_use"][job] = name
    tables["sha256"][name] = hashlib.sha256(network).hexdigest()
    opening_comment, _, _ = text.partition("[in_use]")
    MANIFEST.write_text(opening_comment + tomli_w.dumps(tables), "utf-8", newline="\n")
    manifest.cache_clear()  # so that the networks trained next use this one
    return name


def _last_number(job: str, names: set[str]) -> int:
    """Return the highest number among a job's names, or 0."""
    numbers = [0]
    for name in names:
        named_job, _, number = name.rpartition("-")
        if named_job == job and number.isdecimal():
            numbers.append(int(number))
    return max(numbers)
