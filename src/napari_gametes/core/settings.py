"""The settings that both gametes share. The forms, TOML files and reference page are derived from these fields."""

import re
import textwrap
import tomllib
from collections.abc import Collection
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Literal, Self, get_args, get_origin

import tomli_w
from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator, model_validator

from napari_gametes.core.classes import normalise_class_name
from napari_gametes.core.errors import SettingsError
from napari_gametes.core.formats import Format, read_text
from napari_gametes.core.limits import parse_limits
from napari_gametes.core.region_parser import parse_region

Group = Literal[
    "method", "main", "advanced", "files", "training", "tracking", "timing", "colour", "report", "ejaculate", "classes"
]
"""The sections of the forms and of a TOML file, in order."""

CALIBRATION = ("pixel_size", "prefer_own_pixel_size")
"""The settings that determine each image's pixel size."""

LIMIT_SETTINGS = ("limits", "min_cells")
"""The settings that determine a sample's verdict from its results."""

_COMMENT_WIDTH = 100


def _add_as_published(values: dict[str, Any]) -> dict[str, Any]:
    """Migrate version 1 to 2. Version 1 always ran the networks, and its files keep that meaning."""
    return {"as_published": False} | values


def _keep_cut_offs(values: dict[str, Any]) -> dict[str, Any]:
    """Migrate version 2 to 3. Version 2 graded motility by cut-offs, so a file that lists them keeps them."""
    return {"grading": "cut-offs"} | values if "motile_vcl" in values else values


SETTINGS_FORMAT = Format("settings", SettingsError, (_add_as_published, _keep_cut_offs))


def setting(default: Any, title: str, description: str, group: Group = "main", **limits: Any) -> Any:
    """Declare a setting.

    The `title` is its label in a form. The `description` is its tooltip, its comment in a TOML file and its entry
    in the manual. The `limits` are pydantic's `gt`, `ge`, `lt` and `le`.
    """
    return Field(default, title=title, description=description, json_schema_extra={"group": group}, **limits)


def min_cells_setting(default: int) -> Any:
    """Declare the `min_cells` setting with a gamete's default."""
    description = "A limit on a percentage or a mean gives pass or fail only if that value rests on this many cells."
    return setting(default, "Cells for a verdict", description, "report", ge=1, le=1_000_000)


def classes_setting(*default: str) -> Any:
    """Declare the `classes` setting with a gamete's default classes."""
    description = (
        "The classes that you can give a cell. The position sets each one's key and colour; an empty name skips one."
    )
    return setting(default, "Classes", description, "classes")


class Settings(BaseModel):
    """Immutable, validated settings. An invalid value raises a `SettingsError` that names it.

    Attributes
    ----------
    gamete : str
        "sperm" or "oocyte".
    published_values : dict
        The values that `as_published` imposes, by setting.
    after_extraction : tuple of str
        The settings that apply to stored cells, so that they can change without reading the images again.
    per_image : tuple of str
        The settings that are specific to one image, and so are not saved in a protocol.
    per_model : tuple of str
        The settings that are specific to one model.
    mode_settings : tuple of str
        The settings that decide which others are ignored.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
    gamete: ClassVar[str]
    published_values: ClassVar[dict[str, Any]] = {}
    after_extraction: ClassVar[tuple[str, ...]] = (*CALIBRATION, "sample_by", "use_corrections")
    per_image: ClassVar[tuple[str, ...]] = ("region",)
    per_model: ClassVar[tuple[str, ...]] = ()
    mode_settings: ClassVar[tuple[str, ...]] = ()

    as_published: bool = setting(False, "Analysis", "Run only the paper's steps, with no network.", "method")
    pixel_size: float | None = setting(
        None,
        "Pixel size (µm)",
        "Micrometres per pixel. If unset, it is read from the file. If it is unknown, the µm columns stay empty.",
        gt=0,
        le=1000,
    )
    region: str = setting(
        "",
        "Region (y,x y,x)",
        "List only the cells centred in this part of each image. Give two corners of a rectangle, or the corners of a"
        " polygon, in pixels, with ; between shapes. If empty, the whole image is used.",
        "advanced",
    )
    sample_by: str = setting(
        "folder",
        "Sample by",
        "How files are grouped into samples: folder, file, or a regular expression whose first group is the name.",
        "files",
    )
    stack: Literal["auto", "frames", "channels"] = setting(
        "auto", "Stack axis", "How to read the planes of a stack whose file does not name its axes.", "files"
    )
    channel: int | None = setting(
        None, "Channel", "The channel to analyse in a multichannel file, from 0.", "files", ge=0, le=99
    )
    prefer_own_pixel_size: bool = setting(
        False,
        "Files' own size wins",
        "Use the pixel size only for files that state none, as a protocol does. If off, it applies to all files.",
        "files",
    )
    use_corrections: bool = setting(
        True,
        "Apply corrections",
        "In a batch, apply the corrections made in napari on the same images. If off, report the automatic results.",
        "files",
    )
    limits: str = setting(
        "",
        "Limits",
        "Each sample passes or fails by these, such as percent_normal >= 4; length_um 4 to 5.5."
        " A name is a measure or a column of samples.csv.",
        "report",
    )
    min_cells: int = min_cells_setting(1)
    classes: tuple[str, ...] = classes_setting()
    tags: tuple[str, ...] = setting(
        (),
        "Defect tags",
        "Defects that you can mark. A cell can have any number of them, besides its class.",
        "classes",
    )

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise SettingsError(" ".join(self._explain(detail) for detail in error.errors())) from None

    @classmethod
    def _explain(cls, detail: Any) -> str:
        name = ".".join(map(str, detail["loc"]))
        message = detail["msg"].removeprefix("Value error, ")
        if detail["type"] == "extra_forbidden":
            nearest = get_close_matches(name.lower(), cls.model_fields, n=1, cutoff=0)[0]
            return f"There is no {cls.gamete} setting '{name}'. The nearest is '{nearest}'."
        return f"{name} = {detail['input']!r}: {message}." if name else f"{message}."

    @field_validator("*", mode="before")
    @classmethod
    def _normalise_input(cls, value: Any, info: ValidationInfo) -> Any:
        """Accept a choice in any letter case, and reject `true` where a number is expected."""
        kind = cls.model_fields[str(info.field_name)].annotation
        if isinstance(value, bool) and kind is not bool:
            raise ValueError("this setting is not a switch")
        if isinstance(value, str) and get_origin(kind) is Literal:
            return value.strip().lower()
        return value

    @field_validator("classes", "tags")
    @classmethod
    def _check_unique_names(cls, typed: tuple[str, ...]) -> tuple[str, ...]:
        names = tuple(map(normalise_class_name, typed))
        for name in filter(None, names):
            if names.count(name) > 1:
                raise ValueError(f"'{name}' is there twice")
        return names

    @field_validator("region")
    @classmethod
    def _check_region(cls, region: str) -> str:
        return region if parse_region(region) else ""

    @field_validator("limits", "references", check_fields=False)
    @classmethod
    def _check_limits(cls, limits: str) -> str:
        return limits if parse_limits(limits) else ""

    @field_validator("sample_by")
    @classmethod
    def _check_sample_rule(cls, rule: str) -> str:
        try:
            if rule in ("folder", "file") or re.compile(rule).groups:
                return rule
        except re.error as error:
            raise ValueError(f"not a regular expression ({error})") from None
        raise ValueError("use folder, file, or a regular expression with a (group)")

    @model_validator(mode="after")
    def _check_published_values(self) -> Self:
        """Refuse a choice that `as_published` would have to ignore."""
        if self.as_published:
            for name, published in self.published_values.items():
                value = getattr(self, name)
                if value not in (published, type(self).model_fields[name].default):
                    raise ValueError(
                        f"{name} = {value!r} is not in the paper. Leave it out, or switch as_published off"
                    )
        return self

    @classmethod
    def given_or_default(cls, settings: object) -> Self:
        """Return a caller's settings, or the defaults for None. The other gamete's raise a `SettingsError`."""
        if settings is None:
            return cls()
        if not isinstance(settings, cls):
            raise SettingsError(f"This function needs {cls.__name__}, but got {type(settings).__name__}.")
        return settings

    @classmethod
    def group_of(cls, name: str) -> Group:
        """Return the group that a setting belongs to."""
        extra: Any = cls.model_fields[name].json_schema_extra
        return extra["group"]

    @classmethod
    def names_in(cls, *groups: Group) -> list[str]:
        """List the settings of some groups, group by group."""
        return [name for group in groups for name in _names_in_group(cls, group)]

    @classmethod
    def ignored_with(cls, modes: dict[str, Any]) -> set[str]:
        """Return the settings that have no effect, given the values of the `mode_settings`."""
        return set()

    @property
    def takes_finder(self) -> bool:
        """Whether a taught finder can run under these settings."""
        return False

    def effective_pixel_size(self, own: float | None) -> float | None:
        """Return the pixel size in µm to use for an image whose file states `own`."""
        if self.prefer_own_pixel_size:
            return own or self.pixel_size
        return self.pixel_size or own

    def pixel_size_override(self, own_sizes: Collection[float | None]) -> float | None:
        """Return the `pixel_size` setting, or None if all images keep their `own_sizes`."""
        return None if self.prefer_own_pixel_size and all(own_sizes) else self.pixel_size

    def effective(self) -> Self:
        """Return the effective settings. With `as_published`, the paper's values replace the defaults."""
        return self.model_copy(update=self.published_values) if self.as_published else self

    def extraction_values(self) -> dict[str, Any]:
        """Return the values on which the stored cells depend."""
        names = self.names_in("method", "main", "advanced", "files")
        return self.effective().model_dump(include=set(names) - set(self.after_extraction))

    def changed(self, **values: Any) -> Self:
        """Return a copy with other values. None leaves a value unchanged, like an option that was not given."""
        return self.replaced(**{name: value for name, value in values.items() if value is not None})

    def replaced(self, **values: Any) -> Self:
        """Return a copy with other values. None unsets a value."""
        return type(self)(**self.model_dump(exclude_unset=True) | values)

    def to_toml(self) -> str:
        """Return the settings as TOML, each with its description as a comment."""
        lines = [f"format = {SETTINGS_FORMAT.version}", f'gamete = "{self.gamete}"']
        for name in self.names_in(*get_args(Group)):
            # ASCII, so that the text survives any console's redirection.
            description = str(type(self).model_fields[name].description).replace("µ", "u")
            lines += ["", *(f"# {line}" for line in textwrap.wrap(description, _COMMENT_WIDTH))]
            value = getattr(self, name)
            lines.append(f"# {name} =" if value is None else tomli_w.dumps({name: value}).strip())
        return "\n".join(lines) + "\n"

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a TOML file from this or an earlier release. Settings that it omits keep their defaults."""
        try:
            text = read_text(Path(path))
            values = tomllib.loads(text)
        except (OSError, tomllib.TOMLDecodeError) as error:
            raise SettingsError(f"Cannot read the settings in {path}: {error}") from None
        if not text.strip():
            raise SettingsError(f"{path} is empty.")
        # A file without a version may have been written by hand for any release, so every migration applies.
        version = values.pop("format", 1)
        values = SETTINGS_FORMAT.migrate(values, version, path)
        gamete = str(values.pop("gamete", cls.gamete)).lower()
        if gamete != cls.gamete:
            raise SettingsError(f'{path} says gamete = "{gamete}", where "{cls.gamete}" is needed.')
        return cls(**values)


@cache
def _names_in_group(kind: type[Settings], group: Group) -> tuple[str, ...]:
    return tuple(name for name in kind.model_fields if kind.group_of(name) == group)
