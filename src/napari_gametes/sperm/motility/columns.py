"""The tables of motility."""

from napari_gametes.core.columns import FILE, FRAME, SAMPLE, Column, Table
from napari_gametes.core.tally import Share

PROGRESSIVE = "progressive"
NON_PROGRESSIVE = "non-progressive"
IMMOTILE = "immotile"

KINEMATICS = (
    Column("vcl_um_s", "number", "VCL: the speed along the head's path", "µm/s"),
    Column("vsl_um_s", "number", "VSL: the speed from a window's first point to its last", "µm/s"),
    Column("vap_um_s", "number", "VAP: the speed along the smoothed path", "µm/s"),
    Column("lin", "number", "LIN: VSL over VCL"),
    Column("str", "number", "STR: VSL over VAP"),
    Column("wob", "number", "WOB: VAP over VCL"),
    Column("alh_um", "number", "ALH: the full width of the head's swing about the smoothed path", "µm"),
    Column("bcf_hz", "number", "BCF: how often the head crosses the smoothed path", "Hz"),
)

_TRACK = Column("track", "whole", "The track's number in its video")

TRACK_POINTS = Table(
    "tracks",
    (
        SAMPLE,
        FILE,
        _TRACK,
        FRAME,
        Column("y", "number", "The head's row, from the top, with any drift left in", "px"),
        Column("x", "number", "Its column, from the left", "px"),
        Column("seen", "flag", "False where the head was hidden, and is taken to have gone straight"),
    ),
)

MOTILITY = Table(
    "motility",
    (
        SAMPLE,
        FILE,
        _TRACK,
        Column("frames", "whole", "How many it lasts"),
        Column("motility", "text", f"`{PROGRESSIVE}`, `{NON_PROGRESSIVE}` or `{IMMOTILE}`; empty if it cannot be told"),
        *KINEMATICS,
        Column("first_frame", "whole", "Where it begins"),
        Column("reviewed", "flag", "Whether a person confirmed, cut or joined it"),
    ),
)

MOTILE_SHARE = Share("motile", "motility", (PROGRESSIVE, NON_PROGRESSIVE), "motile")
PROGRESSIVE_SHARE = Share("progressive", "motility", (PROGRESSIVE,), "progressive")
SHARES = (MOTILE_SHARE, PROGRESSIVE_SHARE)

CONCENTRATION = Column(
    "concentration_million_ml",
    "number",
    "The sperm in view over the volume in view, times the dilution and the chamber factor",
    "million/mL",
    is_headline=True,
)

MOTILITY_SAMPLES = Table(
    "samples",
    (
        SAMPLE,
        Column("videos", "whole", "Those that were tracked, each once", is_headline=True),
        Column("frame_rate_hz", "number", "Theirs, if they agree", "Hz", is_headline=True),
        Column("tracks", "whole", "The rows that the sample has in motility.csv"),
        Column("cells_in_view", "number", "The sperm in view at a time, summed over its videos", is_headline=True),
        Column("cells_judged", "number", "Those of them with a class. The shares and their intervals are of these"),
        *SHARES,
        CONCENTRATION,
        Column("dilution", "number", "That of the sheet, or else of the settings"),
        *(
            Column(f"{column.name}_{suffix}", "number", f"The motile cells' {words} of `{column.name}`", column.unit)
            for column in KINEMATICS
            for suffix, words in (("mean", "mean"), ("sd", "SD"))
        ),
        Column("drift_um_s", "number", "The speed of the drift that was removed", "µm/s"),
        Column("reviewed", "whole", "The tracks that a person corrected in any way"),
        Column("unreliable", "flag", "Whether a video could not be tracked well enough for figures", is_headline=True),
        Column("cut_offs", "text", "Those by which the classes were given"),
        Column("note", "text", "Why a figure is missing, or what was assumed to give it"),
    ),
)


def abbreviation_of(column: Column) -> str:
    """Name one of the `KINEMATICS` as people do, such as ``VCL``."""
    return column.name.partition("_")[0].upper()


def title_of(column: Column) -> str:
    """Name one of the `KINEMATICS` with its unit."""
    return f"{abbreviation_of(column)} ({column.unit})" if column.unit else abbreviation_of(column)
