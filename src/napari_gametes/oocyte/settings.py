"""Settings of the oocyte analysis."""

from typing import Any, ClassVar, Literal, Self

from pydantic import model_validator

from napari_gametes.core.settings import Settings, classes_setting, setting
from napari_gametes.learning.hog import Hog
from napari_gametes.oocyte import paper

_WHEN_IT_APPLIES = (
    " When running as published without a model, the paper's classifier is fitted with this value."
    " Otherwise it applies only to training, and a model keeps its own value."
)

_KEPT_SCORE = 0.1  # set by hand: few candidates reach it, so outlining them all costs little


class OocyteSettings(Settings):
    """Settings of the oocyte analysis, of training and of tracking. Each field has a description."""

    gamete: ClassVar[str] = "oocyte"
    published_values: ClassVar[dict[str, Any]] = {"segmentation": "paper", "use_network": False}
    after_extraction: ClassVar[tuple[str, ...]] = (*Settings.after_extraction, "min_score")
    per_image: ClassVar[tuple[str, ...]] = (*Settings.per_image, "frame_rate")
    mode_settings: ClassVar[tuple[str, ...]] = ("search",)

    search: Literal["auto", "curvature", "ring"] = setting(
        "auto",
        "Search",
        "Where to look: curvature, where the outline turns sharply; ring, all round; auto, both. As published, auto"
        " looks all round only if no candidate of the cosine rule is accepted.",
    )
    cosine_threshold: float = setting(
        paper.COSINE_THRESHOLD,
        "Cosine threshold",
        "A stretch of the outline is a candidate where the cosine of its turn is under this. With the search curvature,"
        " this limits where a polar body can be found. With auto, it decides where to look first.",
        ge=-1,
        le=1,
    )
    neighbour_interval: float = setting(
        7.0,  # set by hand; the paper does not give it
        "Neighbour interval (°)",
        "The distance along the outline to the two neighbours that define the cosine, in degrees around the cell.",
        ge=2,
        le=45,
    )
    min_score: float = setting(
        0.5, "Minimum score", "A candidate with at least this score is a polar body.", "advanced", gt=0, lt=1
    )
    segmentation: Literal["auto", "paper"] = setting(
        "auto",
        "Segmentation",
        "auto finds the cells with networks; paper traces them by Hough circle, Canny and active contour.",
        "advanced",
    )
    diameter: float | None = setting(
        None,
        "Cell diameter (px)",
        "The typical cytoplasm diameter in pixels. If unset, all sizes from 25 up are found, or from 40 up with"
        " the paper's segmentation.",
        "advanced",
        ge=20,
        le=10_000,
    )
    hog_window: int = setting(
        paper.HOG.window, "HOG window", "Side of the patch in pixels." + _WHEN_IT_APPLIES, "training", ge=16, le=128
    )
    hog_block: int = setting(
        paper.HOG.block,
        "HOG block",
        "Side of a block, a multiple of the cell." + _WHEN_IT_APPLIES,
        "training",
        ge=4,
        le=128,
    )
    hog_cell: int = setting(
        paper.HOG.cell, "HOG cell", "Side of a histogram's cell." + _WHEN_IT_APPLIES, "training", ge=2, le=64
    )
    hog_step: int = setting(
        paper.HOG.step, "HOG step", "Distance between blocks." + _WHEN_IT_APPLIES, "training", ge=1, le=128
    )
    hog_bins: int = setting(
        paper.HOG.bins, "HOG bins", "Orientations in a histogram." + _WHEN_IT_APPLIES, "training", ge=2, le=36
    )
    hog_centre_weight: float = setting(
        paper.HOG.centre_weight,
        "HOG centre weight",
        "Weight of the blocks that do not touch the patch's edge." + _WHEN_IT_APPLIES,
        "training",
        gt=0,
        le=20,
    )
    pca_dimension: int = setting(
        paper.PCA_DIMENSION,
        "PCA dimension",
        "Components kept; 0 keeps every HOG value." + _WHEN_IT_APPLIES,
        "training",
        ge=0,
        le=500,
    )
    use_network: bool = setting(
        True,
        "Use the network",
        "Add the bundled network's score to the SVM's features. If off, or as published, it is the paper's classifier."
        " It applies only to training, and a model keeps its own value.",
        "training",
    )
    use_base_library: bool = setting(
        True, "Start from bundled", "Train on the simulated base library as well as your own patches.", "training"
    )
    target_clock: float = setting(
        3.0, "Target hour", "The clock position to bring the polar body to.", "tracking", ge=0, le=12
    )
    tolerance: float = setting(
        10.0, "Tolerance (°)", "The polar body is in position within this angle of the target.", "tracking", gt=0, le=90
    )
    confirm_seconds: float = setting(
        0.1,
        "Seconds to confirm",
        "How long a polar body must be seen, or be in or out of position, before that is reported.",
        "timing",
        ge=0,
        le=3600,
    )
    hide_seconds: float = setting(
        0.2, "Seconds to hide", "How long a polar body or a cell must be out of sight.", "timing", ge=0, le=3600
    )
    removal_seconds: float = setting(
        0.1,
        "Seconds to remove",
        "How long the evidence of a removal must last. It takes about as long again to gather it.",
        "timing",
        ge=0,
        le=3600,
    )
    frame_rate: float | None = setting(
        None,
        "Frames a second",
        "Used for time_s. If unset, it is read from the file. If it is unknown, time_s stays empty.",
        "tracking",
        gt=0,
        le=10_000,
    )
    classes: tuple[str, ...] = classes_setting("gv", "mi", "mii", "degenerate")

    @classmethod
    def ignored_with(cls, modes: dict[str, Any]) -> set[str]:
        """Return the cosine rule's settings if the search is all round."""
        return {"cosine_threshold", "neighbour_interval"} if modes["search"] == paper.RING else set()

    @property
    def hog(self) -> Hog:
        """The six HOG settings together."""
        return Hog(
            window=self.hog_window,
            block=self.hog_block,
            cell=self.hog_cell,
            step=self.hog_step,
            bins=self.hog_bins,
            centre_weight=self.hog_centre_weight,
        )

    @property
    def least_kept_score(self) -> float:
        """The score from which a candidate is stored. It is at most `min_score`, so that can change afterwards."""
        return min(self.min_score, _KEPT_SCORE)

    def extraction_values(self) -> dict[str, Any]:
        """Return the values on which the stored cells depend."""
        values = super().extraction_values() | {"least_kept_score": self.least_kept_score}
        if self.as_published and self.search == "auto":  # it decides whether the whole ring is searched
            values["min_score"] = self.min_score
        return values

    @model_validator(mode="after")
    def _check_hog(self) -> Self:
        """Refuse HOG sizes that do not fit together."""
        self.hog.check()
        return self
