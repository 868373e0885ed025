"""The columns of the motility tables."""

from napari_gametes.core.columns import FILE, FRAME, SAMPLE, Column, Table
from napari_gametes.core.tally import Percentage

PROGRESSIVE = "progressive"
NON_PROGRESSIVE = "non-progressive"
IMMOTILE = "immotile"

KINEMATICS = (
    Column("vcl_um_s", "number", "VCL, curvilinear velocity: the speed along the head's path", "µm/s"),
    Column(
        "vsl_um_s", "number", "VSL, straight-line velocity: the speed from a window's first point to its last", "µm/s"
    ),
    Column("vap_um_s", "number", "VAP, average-path velocity: the speed along the smoothed path", "µm/s"),
    Column("lin", "number", "LIN, linearity: VSL / VCL"),
    Column("str", "number", "STR, straightness: VSL / VAP"),
    Column("wob", "number", "WOB, wobble: VAP / VCL"),
    Column(
        "alh_um", "number", "ALH, lateral head displacement: the full width of the swing about the smoothed path", "µm"
    ),
    Column("bcf_hz", "number", "BCF, beat-cross frequency: how often the head crosses the smoothed path", "Hz"),
)

_TRACK = Column("track", "whole", "The track's number in its video")

TRACK_POINTS = Table(
    "tracks",
    (
        SAMPLE,
        FILE,
        _TRACK,
        FRAME,
        Column("y", "number", "The head's row, from the top, without drift correction", "px"),
        Column("x", "number", "The head's column, from the left", "px"),
        Column("seen", "flag", "False where the head was hidden, and its position is interpolated"),
    ),
)

MOTILITY = Table(
    "motility",
    (
        SAMPLE,
        FILE,
        _TRACK,
        Column("frames", "whole", "The track's length in frames"),
        Column("motility", "text", f"`{PROGRESSIVE}`, `{NON_PROGRESSIVE}` or `{IMMOTILE}`; empty if unknown"),
        *KINEMATICS,
        Column("first_frame", "whole", "The track's first frame"),
        Column("reviewed", "flag", "Whether the user confirmed, cut or joined the track"),
    ),
)

PERCENT_MOTILE = Percentage("motile", "motility", (PROGRESSIVE, NON_PROGRESSIVE), "motile")
PERCENT_PROGRESSIVE = Percentage("progressive", "motility", (PROGRESSIVE,), "progressive")
MOTILITY_PERCENTAGES = (PERCENT_MOTILE, PERCENT_PROGRESSIVE)

CONCENTRATION = Column(
    "concentration_million_ml",
    "number",
    "The number of sperm in view divided by the volume in view, times the dilution and the chamber factor",
    "million/mL",
    is_headline=True,
)

MOTILITY_SAMPLES = Table(
    "samples",
    (
        SAMPLE,
        Column("videos", "whole", "The number of tracked videos, without duplicates", is_headline=True),
        Column("frame_rate_hz", "number", "The videos' frame rate, if they all have the same", "Hz", is_headline=True),
        Column("tracks", "whole", "The number of the sample's rows in motility.csv"),
        Column("cells_in_view", "number", "The mean number of sperm in view, summed over the videos", is_headline=True),
        Column("cells_judged", "number", "How many of those have a class: the n of the percentages and intervals"),
        *MOTILITY_PERCENTAGES,
        CONCENTRATION,
        Column("dilution", "number", "The dilution from the sample sheet, or else from the settings"),
        *(
            Column(
                f"{column.name}_{suffix}", "number", f"The motile cells' {statistic} of `{column.name}`", column.unit
            )
            for column in KINEMATICS
            for suffix, statistic in (("mean", "mean"), ("sd", "SD"))
        ),
        Column("drift_um_s", "number", "The speed of the drift that was removed", "µm/s"),
        Column("reviewed", "whole", "The number of tracks that the user corrected in any way"),
        Column(
            "unreliable", "flag", "Whether a video could not be tracked well enough to give results", is_headline=True
        ),
        Column("cut_offs", "text", "The cut-offs that define the classes"),
        Column("note", "text", "Why a value is missing, or what was assumed to compute it"),
    ),
)


def abbreviation_of(column: Column) -> str:
    """Return the usual abbreviation of one of the `KINEMATICS`, such as ``VCL``."""
    return column.name.partition("_")[0].upper()


def title_of(column: Column) -> str:
    """Return the abbreviation of one of the `KINEMATICS`, with its unit."""
    return f"{abbreviation_of(column)} ({column.unit})" if column.unit else abbreviation_of(column)
