"""The manifest of bundled weights: which exist, and which of them each job uses now."""

import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

BUNDLED = Path(__file__).parents[1] / "models"
MANIFEST = BUNDLED / "weights.toml"

Weights = dict[str, str]
"""The name of the weights for each job, such as ``{"sperm-outline": "sperm-outline-1"}``."""


@cache
def manifest() -> dict[str, dict[str, str]]:
    """Read the manifest, whose tables are `in_use` and `sha256`."""
    return tomllib.loads(MANIFEST.read_text("utf-8"))


def in_use(job: str) -> str:
    """Name the weights that this release uses for a job, such as ``"sperm-outline"``."""
    return manifest()["in_use"][job]


def weights_in_use(jobs: Iterable[str]) -> Weights:
    """Name the weights that this release uses for each of some jobs."""
    return {job: in_use(job) for job in jobs}


def is_bundled(name: str) -> bool:
    """Tell whether this release has the weights of that name."""
    return name in manifest()["sha256"]
