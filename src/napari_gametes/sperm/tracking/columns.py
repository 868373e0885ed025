"""The columns of the motility tables."""

from napari_gametes.core.columns import FILE, FRAME, SAMPLE, Column, Table
from napari_gametes.core.tally import Percentage
from napari_gametes.sperm.settings import ENOUGH_HEADS

PROGRESSIVE = "progressive"
RAPID = "rapid"
SLOW = "slow"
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

PROGRESS = Column(
    "progress_um_s",
    "number",
    "The speed of the forward progress, which decides the grade: VSL without the swing",
    "µm/s",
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
        Column("grade", "text", f"The same, with `{RAPID}` or `{SLOW}` in place of `{PROGRESSIVE}`"),
        Column("hyperactivated", "flag", "Whether it meets the cut-offs for hyperactivation; empty if none is set"),
        *KINEMATICS,
        PROGRESS,
        Column("first_frame", "whole", "The track's first frame"),
        Column("reviewed", "flag", "Whether the user confirmed, cut or joined the track"),
    ),
)

PERCENT_MOTILE = Percentage("motile", "motility", (PROGRESSIVE, NON_PROGRESSIVE), "motile")
PERCENT_PROGRESSIVE = Percentage("progressive", "motility", (PROGRESSIVE,), "progressive")
MAIN_PERCENTAGES = (PERCENT_MOTILE, PERCENT_PROGRESSIVE)
GRADE_PERCENTAGES = (
    Percentage("rapid", "grade", (RAPID,), "rapid progressive"),
    Percentage("slow", "grade", (SLOW,), "slow progressive"),
    Percentage("non_progressive", "grade", (NON_PROGRESSIVE,), NON_PROGRESSIVE),
    Percentage("immotile", "grade", (IMMOTILE,), IMMOTILE),
)
PERCENT_HYPERACTIVATED = Percentage("hyperactivated", "hyperactivated", (True,), "hyperactivated", is_optional=True)
MOTILITY_PERCENTAGES = (*MAIN_PERCENTAGES, *GRADE_PERCENTAGES, PERCENT_HYPERACTIVATED)

CONCENTRATION = Column(
    "concentration_million_ml",
    "number",
    "The number of sperm in view divided by the volume in view, times the dilution and the chamber factor",
    "million/mL",
    is_headline=True,
)

FIELDS = Table(
    "fields",
    (
        SAMPLE,
        FILE,
        Column("frame_rate_hz", "number", "The camera's true frame rate", "Hz"),
        Column("duration_s", "number", "How much of the video is analysed", "s"),
        Column("cells_in_view", "number", "The mean number of sperm in view"),
        *(percentage.columns[0] for percentage in MOTILITY_PERCENTAGES),
        Column("counted_area_mm2", "number", "The lit area in which they are counted", "mm²"),
        Column("cells_per_mm2", "number", "Their number in a square millimetre, without the dilution", "/mm²"),
        Column("note", "text", "Why a value is missing, or how the video was read"),
    ),
)

MOTILITY_SAMPLES = Table(
    "samples",
    (
        SAMPLE,
        Column("videos", "whole", "The number of tracked videos, without duplicates", is_headline=True),
        Column(
            "frame_rate_hz", "number", "The camera's true frame rate, if it is the same in all", "Hz", is_headline=True
        ),
        Column("tracks", "whole", "The number of the sample's rows in motility.csv"),
        Column("cells_in_view", "number", "The mean number of sperm in view, summed over the videos", is_headline=True),
        Column("cells_judged", "number", "How many of those have a class: the n of the percentages and intervals"),
        Column("under_200", "flag", f"Whether `cells_in_view` is under {ENOUGH_HEADS}", is_headline=True),
        *MOTILITY_PERCENTAGES,
        CONCENTRATION,
        Column("ci_low_concentration", "number", "The low end of its Poisson 95% interval", CONCENTRATION.unit),
        Column("ci_high_concentration", "number", "The high end of that interval", CONCENTRATION.unit),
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
        Column("fields_disagree", "flag", "Whether the videos differ by more than chance, which widens the intervals"),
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
