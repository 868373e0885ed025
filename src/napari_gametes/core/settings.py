"""What the settings of both gametes share. Forms, TOML files and the reference page all derive from these fields."""

import re
import textwrap
import tomllib
from collections.abc import Collection
from difflib import get_close_matches
from pathlib import Path
from typing import Any, ClassVar, Literal, Self, get_args, get_origin

import tomli_w
from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator, model_validator

from napari_gametes.core.classes import normalise_class_name
from napari_gametes.core.errors import SettingsError
from napari_gametes.core.formats import Format, read_text
from napari_gametes.core.limits import parse_limits
from napari_gametes.core.region_parser import parse_region

Group = Literal["method", "main", "advanced", "files", "training", "tracking", "colour", "report", "classes"]
"""Where a setting stands in the forms and in a TOML file, in this order."""

CALIBRATION = ("pixel_size", "prefer_own_pixel_size")
"""The settings that decide each picture's pixel size."""

_COMMENT_WIDTH = 100


def _add_the_switch(values: dict[str, Any]) -> dict[str, Any]:
    """Version 1 to 2. Version 1 ran networks whatever its settings, and its files keep that meaning."""
    return {"as_published": False} | values


SETTINGS_FORMAT = Format("settings", SettingsError, (_add_the_switch,))


def setting(default: Any, title: str, description: str, group: Group = "main", **limits: Any) -> Any:
    """Declare a setting.

    Parameters
    ----------
    default
        Its value unless the user gives one.
    title : str
        Its label in a form.
    description : str
        Its tooltip, its comment in a TOML file, and its line in the manual.
    group : Group
        Where it stands.
    **limits : float
        pydantic's `gt`, `ge`, `lt` and `le`.
    """
    return Field(default, title=title, description=description, json_schema_extra={"group": group}, **limits)


def classes_setting(*default: str) -> Any:
    """Declare the setting `classes`, with a gamete's own."""
    description = (
        "What a person can call a cell. Each one's place gives it its key and colour; an empty name holds a place."
    )
    return setting(default, "Classes", description, "classes")


class Settings(BaseModel):
    """Frozen, checked settings. A wrong value raises `SettingsError`, which names it.

    Attributes
    ----------
    gamete : str
        Whose settings these are.
    published_values : dict
        The settings that `as_published` decides, and their values then.
    after_finding : tuple of str
        The settings that act on stored cells, so that another value needs no picture to be read again.
    per_image : tuple of str
        The settings that would be wrong for the next picture, so that no protocol keeps them.
    per_model : tuple of str
        The settings that were chosen for one model, and mean nothing for another.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
    gamete: ClassVar[str]
    published_values: ClassVar[dict[str, Any]] = {}
    after_finding: ClassVar[tuple[str, ...]] = (*CALIBRATION, "sample_by", "use_corrections")
    per_image: ClassVar[tuple[str, ...]] = ("region",)
    per_model: ClassVar[tuple[str, ...]] = ()

    as_published: bool = setting(False, "Analysis", "Run the paper's steps alone, with no network.", "method")
    pixel_size: float | None = setting(
        None,
        "Pixel size (µm)",
        "Micrometres a pixel. Unset, it is read from the file; unknown, the µm columns stay empty.",
        gt=0,
        le=1000,
    )
    region: str = setting(
        "",
        "Region (y,x y,x)",
        "Only cells centred in this part of each picture are listed: two corners of a rectangle, or more of a polygon,"
        " in pixels, with ; between shapes. Empty, the whole picture.",
        "advanced",
    )
    sample_by: str = setting(
        "folder",
        "Sample by",
        "What makes one sample: folder, file, or a regular expression whose first group names it.",
        "files",
    )
    stack: Literal["auto", "frames", "channels"] = setting(
        "auto", "Stack axis", "What the planes of a stack are, where its file does not say.", "files"
    )
    channel: int | None = setting(
        None, "Channel", "The channel to analyse in a multichannel file, from 0.", "files", ge=0, le=99
    )
    prefer_own_pixel_size: bool = setting(
        False,
        "Files' own size wins",
        "The pixel size serves only pictures whose file states none, as a protocol's does. Off, it serves all.",
        "files",
    )
    use_corrections: bool = setting(
        True,
        "Apply corrections",
        "A batch applies what a person corrected in napari on the same pictures. Off, it gives the machine's answers.",
        "files",
    )
    limits: str = setting(
        "",
        "Limits",
        "Each sample passes or fails by these, such as percent_normal >= 4; length_um 4 to 5.5."
        " A name is a measure or a column of samples.csv.",
        "report",
    )
    classes: tuple[str, ...] = classes_setting()
    tags: tuple[str, ...] = setting(
        (), "Defect tags", "What a cell can have any number of, beside its class.", "classes"
    )

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise SettingsError(" ".join(self._explain(problem) for problem in error.errors())) from None

    @classmethod
    def _explain(cls, problem: Any) -> str:
        name = ".".join(map(str, problem["loc"]))
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            nearest = get_close_matches(name.lower(), cls.model_fields, n=1, cutoff=0)[0]
            return f"There is no {cls.gamete} setting '{name}'. The nearest is '{nearest}'."
        return f"{name} = {problem['input']!r}: {message}." if name else f"{message}."

    @field_validator("*", mode="before")
    @classmethod
    def _as_typed(cls, value: Any, about: ValidationInfo) -> Any:
        """Take a choice in any letter case, and keep `true` from passing for the number 1."""
        kind = cls.model_fields[str(about.field_name)].annotation
        if isinstance(value, bool) and kind is not bool:
            raise ValueError("this setting is not a switch")
        if isinstance(value, str) and get_origin(kind) is Literal:
            return value.strip().lower()
        return value

    @field_validator("classes", "tags")
    @classmethod
    def _each_name_once(cls, typed: tuple[str, ...]) -> tuple[str, ...]:
        names = tuple(map(normalise_class_name, typed))
        for name in filter(None, names):
            if names.count(name) > 1:
                raise ValueError(f"'{name}' is there twice")
        return names

    @field_validator("region")
    @classmethod
    def _holds_shapes(cls, region: str) -> str:
        return region if parse_region(region) else ""

    @field_validator("limits")
    @classmethod
    def _holds_limits(cls, limits: str) -> str:
        return limits if parse_limits(limits) else ""

    @field_validator("sample_by")
    @classmethod
    def _names_a_sample(cls, rule: str) -> str:
        try:
            if rule in ("folder", "file") or re.compile(rule).groups:
                return rule
        except re.error as error:
            raise ValueError(f"not a regular expression ({error})") from None
        raise ValueError("use folder, file, or a regular expression with a (group)")

    @model_validator(mode="after")
    def _fits_the_paper(self) -> Self:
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
        """Tell where a setting stands."""
        extra: Any = cls.model_fields[name].json_schema_extra
        return extra["group"]

    @classmethod
    def names_in(cls, *groups: Group) -> list[str]:
        """List the settings of some groups, group by group."""
        return [name for group in groups for name in cls.model_fields if cls.group_of(name) == group]

    @property
    def takes_finder(self) -> bool:
        """Whether a taught finder can run under these settings."""
        return False

    def pixel_size_given(self, own: float | None) -> float | None:
        """Give the pixel size in µm that counts for a picture whose file states `own`."""
        if self.prefer_own_pixel_size:
            return own or self.pixel_size
        return self.pixel_size or own

    def pixel_size_imposed(self, own_sizes: Collection[float | None]) -> float | None:
        """Give the `pixel_size`, or None if all pictures keep their `own_sizes`."""
        return None if self.prefer_own_pixel_size and all(own_sizes) else self.pixel_size

    def in_force(self) -> Self:
        """Give the settings as they act: with `as_published`, the paper's choices stand in for the defaults."""
        return self.model_copy(update=self.published_values) if self.as_published else self

    def for_finding(self) -> dict[str, Any]:
        """Give the values on which the stored cells depend."""
        names = self.names_in("method", "main", "advanced", "files")
        return self.in_force().model_dump(include=set(names) - set(self.after_finding))

    def changed(self, **values: Any) -> Self:
        """Make a copy with other values. None leaves a value as it is, as an option that was not given does."""
        return self.replaced(**{name: value for name, value in values.items() if value is not None})

    def replaced(self, **values: Any) -> Self:
        """Make a copy with other values. None unsets a value."""
        return type(self)(**self.model_dump(exclude_unset=True) | values)

    def to_toml(self) -> str:
        """Write the settings as TOML, each with its description as a comment."""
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
        """Read a TOML file of any released version.

        Parameters
        ----------
        path : str or Path
            The file. It may leave out any setting.

        Returns
        -------
        Settings
        """
        try:
            text = read_text(Path(path))
            values = tomllib.loads(text)
        except (OSError, tomllib.TOMLDecodeError) as error:
            raise SettingsError(f"Cannot read the settings in {path}: {error}") from None
        if not text.strip():
            raise SettingsError(f"{path} is empty.")
        # A file that states no version may have been typed for any release, so it takes every step.
        version = values.pop("format", 1)
        values = SETTINGS_FORMAT.migrate(values, version, path)
        gamete = str(values.pop("gamete", cls.gamete)).lower()
        if gamete != cls.gamete:
            raise SettingsError(f'{path} says gamete = "{gamete}", where "{cls.gamete}" is needed.')
        return cls(**values)
