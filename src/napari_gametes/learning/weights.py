"""The manifest of bundled network weights, which lists them and names the current ones for each task."""

import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

BUNDLED = Path(__file__).parents[1] / "models"
MANIFEST = BUNDLED / "weights.toml"

Weights = dict[str, str]
"""The name of the weights for each task, such as ``{"sperm-outline": "sperm-outline-1"}``."""


@cache
def manifest() -> dict[str, dict[str, str]]:
    """Read the manifest, whose tables are `current_weights_name`, `sha256` and `retired`."""
    return tomllib.loads(MANIFEST.read_text("utf-8"))


def current_weights_name(task: str) -> str:
    """Return the name of the weights that this release uses for a task, such as ``"sperm-outline"``."""
    return manifest()["in_use"][task]


def weights_in_use(tasks: Iterable[str]) -> Weights:
    """Return the name of the weights that this release uses for each task."""
    return {task: current_weights_name(task) for task in tasks}


def is_bundled(name: str) -> bool:
    """Return whether this release includes the named weights, or has retired them."""
    return name in manifest()["sha256"] or name in manifest()["retired"]
