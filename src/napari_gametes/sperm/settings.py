"""Settings of the sperm analysis."""

import re
from typing import Any, ClassVar, Literal, Self

from pydantic import field_validator, model_validator

from napari_gametes.core.settings import Settings, classes_setting, min_cells_setting, setting
from napari_gametes.sperm.paper import MIN_AREA, THRESHOLD
from napari_gametes.sperm.stain.gate import Gate

ENOUGH_HEADS = 200  # the number that laboratories score in a sample

Fit = Literal["proportional", "paper"]

CUT_OFFS = ("motile_vcl", "progressive_vcl", "progressive_lin", "progressive_vap", "progressive_str")
HYPERACTIVATION = ("hyperactivated_vcl", "hyperactivated_lin", "hyperactivated_alh")
TIME_RANGE = ("start_s", "end_s")

MOTILITY, MORPHOLOGY, VIABILITY = SLIDES = ("motility", "morphology", "viability")
"""The slides of an ejaculate, which are also the names of their folders."""


class SpermSettings(Settings):
    """Settings of the sperm analysis, of training and of motility. Each field has a description."""

    gamete: ClassVar[str] = "sperm"
    published_values: ClassVar[dict[str, Any]] = {
        "segmentation": "paper",
        "fit": "paper",
        "method": "deviation",
        "parts": False,
    }
    after_extraction: ClassVar[tuple[str, ...]] = (*Settings.after_extraction, "threshold", "gate")
    per_image: ClassVar[tuple[str, ...]] = (*Settings.per_image, "frame_rate", "dilution")
    per_model: ClassVar[tuple[str, ...]] = ("threshold",)
    mode_settings: ClassVar[tuple[str, ...]] = ("grading", "chamber_depth")

    threshold: float | None = setting(
        None,
        "Threshold",
        "A head passes when its deviation is under this. "
        f"If unset, a trained model's own threshold applies, or otherwise {THRESHOLD}.",
        gt=0,
        le=100,
    )
    stain: Literal["none", "eosin", "green-red"] = setting(
        "none",
        "Viability stain",
        "eosin: white heads are live, and pink ones dead. green-red: green ones are live, and red ones dead.",
    )
    parts: bool = setting(
        True,
        "Whole cell",
        "Trace each tail, and outline the midpiece, droplet, acrosome and vacuoles. Analysing only heads is faster.",
        "advanced",
    )
    gate: str = setting(
        "",
        "Gate",
        "Two columns of intensities and a polygon on their scatter plot, such as"
        " intensity_0 acrosome_intensity_1: 0,40 255,40 255,255 0,255. The heads in it are counted.",
        "colour",
    )
    segmentation: Literal["auto", "paper"] = setting(
        "auto",
        "Segmentation",
        "auto needs no tuning; paper uses morphological smoothing and one Otsu threshold.",
        "advanced",
    )
    fit: Fit = setting(
        "proportional",
        "Fit to 35 x 19",
        "proportional keeps a head's shape; paper stretches its ellipse to fill the frame. A model uses its own fit.",
        "advanced",
    )
    polarity: Literal["auto", "dark", "bright"] = setting(
        "auto", "Heads are", "Whether heads are darker or brighter than the slide.", "advanced"
    )
    head_length: float | None = setting(
        None,
        "Head length (px)",
        "The typical head length in pixels. If unset, it is estimated from each image.",
        "advanced",
        ge=6,
        le=500,
    )
    min_area: float = setting(
        MIN_AREA,
        "Smallest area",
        "Objects under this fraction of the mean head area are excluded as small. "
        "With auto segmentation, those with a tail are kept.",
        "advanced",
        ge=0,
        le=1,
    )
    crops: bool = setting(
        False, "Crops", "Each image shows one head near its centre and gets exactly one row.", "advanced"
    )
    method: Literal["auto", "deviation", "learned"] = setting(
        "auto",
        "Method",
        "The kind of model to train: deviation, the paper's model of normal heads, or learned, an SVM for any classes."
        " auto trains an SVM on your own classes; outside napari, it does so only if fewer than ten heads are normal.",
        "training",
    )
    use_colour: bool = setting(
        False,
        "Learn from colour",
        "A learned model also uses each head's colours. It then applies only to images with the same channels.",
        "training",
    )
    frame_rate: float | None = setting(
        None,
        "Frames a second",
        "The rate at which the frames were stored. If unset, it is read from the file. Repeated, dropped and interlaced"
        " frames are allowed for.",
        "tracking",
        gt=0,
        le=10_000,
    )
    prefer_own_frame_rate: bool = setting(
        False,
        "Files' own rate wins",
        "Use the frame rate only for videos that state none, such as folders of frames. If off, it applies to all.",
        "tracking",
    )
    chamber_depth: float | None = setting(
        None, "Chamber depth (µm)", "If unset, no concentration is reported.", "tracking", gt=0, le=1000
    )
    dilution: float = setting(
        1,
        "Dilution",
        "The diluted volume divided by the volume of semen: 10 for one part in ten. A sheet's column overrides it.",
        "tracking",
        ge=1,
        le=10_000,
    )
    chamber_factor: float = setting(
        1,
        "Chamber factor",
        "Multiplies the concentration. A chamber that fills by capillary flow needs the factor that its maker gives.",
        "tracking",
        gt=0,
        le=10,
    )
    start_s: float = setting(
        0, "From (s)", "The time in each video at which the analysis starts.", "tracking", ge=0, le=100_000
    )
    end_s: float | None = setting(
        None,
        "To (s)",
        "The time at which it ends. If unset, it goes on to the video's end.",
        "tracking",
        gt=0,
        le=100_000,
    )
    grading: Literal["auto", "who", "cut-offs"] = setting(
        "auto",
        "Grading",
        "who uses the WHO manual's four grades, and cut-offs the five cut-offs below. auto uses those once you have"
        " changed one.",
        "tracking",
    )
    motile_vcl: float = setting(10, "Motile from VCL", "In µm/s. A slower cell is immotile.", "tracking", ge=0, le=1000)
    progressive_vcl: float = setting(
        25, "Progressive from VCL", "In µm/s. A progressive cell reaches all four cut-offs.", "tracking", ge=0, le=1000
    )
    progressive_lin: float = setting(0.25, "Progressive from LIN", "From 0 to 1.", "tracking", ge=0, le=1)
    progressive_vap: float = setting(
        0, "Progressive from VAP", "In µm/s. 0 disables this cut-off.", "tracking", ge=0, le=1000
    )
    progressive_str: float = setting(
        0, "Progressive from STR", "From 0 to 1. 0 disables this cut-off.", "tracking", ge=0, le=1
    )
    smoothing_frames: int | None = setting(
        None,
        "Smoothing (frames)",
        "The average path is a moving mean of this many frames. Published VAP, STR and ALH mostly assume 5. If unset,"
        " it is smoothed over 0.4 s.",
        "tracking",
        gt=1,
        le=200,
    )
    hyperactivated_vcl: float | None = setting(
        None,
        "Hyperactivated from VCL",
        "In µm/s. A hyperactivated cell meets all three cut-offs, as far as they are set.",
        "tracking",
        gt=0,
        le=1000,
    )
    hyperactivated_lin: float | None = setting(None, "Hyperactivated to LIN", "From 0 to 1.", "tracking", gt=0, le=1)
    hyperactivated_alh: float | None = setting(None, "Hyperactivated from ALH", "In µm.", "tracking", gt=0, le=100)
    min_cells: int = min_cells_setting(ENOUGH_HEADS)
    laboratory: str = setting("", "Laboratory", "Its name on each ejaculate's page.", "ejaculate")
    operator: str = setting("", "Operator", "Who examines the ejaculates. A sheet's column overrides it.", "ejaculate")
    slides: str = setting(
        " ".join(SLIDES), "Slides needed", "An ejaculate passes only if it has each of these slides.", "ejaculate"
    )
    sperm_per_dose: float | None = setting(
        None, "Sperm a dose (billion)", "If unset, no doses are reported.", "ejaculate", gt=0, le=100
    )
    dose_counts: Literal["motile", "all", "progressive"] = setting(
        "motile", "A dose counts", "The sperm that count toward a dose.", "ejaculate"
    )
    dose_volume: float | None = setting(
        None, "Dose volume (mL)", "If unset, no extender is reported.", "ejaculate", gt=0, le=1000
    )
    references: str = setting(
        "", "Reference values", "Written like limits, and shown beside the figures with no pass or fail.", "ejaculate"
    )
    limits_source: str = setting("", "Source of limits", "Printed at the foot of each ejaculate's page.", "ejaculate")
    classes: tuple[str, ...] = classes_setting("normal", "non-normal", "debris")

    @classmethod
    def ignored_with(cls, modes: dict[str, Any]) -> set[str]:
        """Return the cut-offs under the WHO's grades, and the chamber's factor if it has no depth."""
        return {
            *(CUT_OFFS if modes["grading"] == "who" else ()),
            *([] if modes["chamber_depth"] else ["chamber_factor"]),
        }

    @property
    def takes_finder(self) -> bool:
        """Whether a taught finder can run under these settings."""
        return not self.crops and self.effective().segmentation != "paper"

    @property
    def uses_cut_offs(self) -> bool:
        """Whether motility is graded by the `CUT_OFFS`, and not as the WHO manual does."""
        is_changed = any(getattr(self, name) != SpermSettings.model_fields[name].default for name in CUT_OFFS)
        return is_changed if self.grading == "auto" else self.grading == "cut-offs"

    @property
    def needed_slides(self) -> list[str]:
        """The `slides`, one by one."""
        return self.slides.split()

    def frame_rate_override(self, has_own: bool) -> float | None:
        """Return the `frame_rate` setting, or None if a video keeps the rate that its file states."""
        return None if self.prefer_own_frame_rate and has_own else self.frame_rate

    @field_validator("slides")
    @classmethod
    def _check_slides(cls, typed: str) -> str:
        names = re.findall(r"[^\s,;]+", typed.lower())
        if not set(names) <= set(SLIDES):
            raise ValueError(f"list any of {', '.join(SLIDES)}")
        return " ".join(names)

    @field_validator("gate")
    @classmethod
    def _check_gate(cls, gate: str) -> str:
        return gate if Gate.from_text(gate) else ""

    @model_validator(mode="after")
    def _check_crops_have_no_region(self) -> Self:
        if self.crops and self.region:
            raise ValueError("A crop always gets one row, so crops take no region")
        return self

    @model_validator(mode="after")
    def _check_time_range(self) -> Self:
        if self.end_s and self.end_s <= self.start_s:
            raise ValueError(f"The time range ends at {self.end_s:g} s, which is not after its start")
        return self
