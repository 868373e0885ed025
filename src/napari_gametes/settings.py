"""What the settings of both analyses share. Forms, TOML files and the reference page all derive from these fields."""

import re
import textwrap
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Any, ClassVar, Literal, Self, get_origin

import tomli_w
from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from napari_gametes.errors import SettingsError

FORMAT = 1
Group = Literal["main", "advanced", "files", "training", "tracking"]


def setting(default: Any, title: str, description: str, group: Group = "main", **limits: Any) -> Any:
    return Field(default, title=title, description=description, json_schema_extra={"group": group}, **limits)


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
    gamete: ClassVar[str]

    pixel_size: float | None = setting(
        None,
        "Pixel size (µm)",
        "Micrometres a pixel. Unset, it is read from the file; unknown, the µm columns stay empty.",
        gt=0,
        le=1000,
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

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise SettingsError(" ".join(self._explain(problem) for problem in error.errors())) from None

    @classmethod
    def _explain(cls, problem: Any) -> str:
        name, message = ".".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            nearest = get_close_matches(name.lower(), cls.model_fields, 1, 0)[0]
            return f"There is no {cls.gamete} setting '{name}'. The nearest is '{nearest}'."
        return f"{name} = {problem['input']!r}: {message}." if name else f"{message}."

    @field_validator("*", mode="before")
    @classmethod
    def _as_typed(cls, value: Any, about: ValidationInfo) -> Any:
        """A choice may be in any letter case. `true` must not pass for the number 1."""
        kind = cls.model_fields[str(about.field_name)].annotation
        if isinstance(value, bool) and kind is not bool:
            raise ValueError("this setting is not a switch")
        return value.strip().lower() if isinstance(value, str) and get_origin(kind) is Literal else value

    @field_validator("sample_by")
    @classmethod
    def _names_a_sample(cls, rule: str) -> str:
        try:
            if rule in ("folder", "file") or re.compile(rule).groups:
                return rule
        except re.error as error:
            raise ValueError(f"not a regular expression ({error})") from None
        raise ValueError("use folder, file, or a regular expression with a (group)")

    @classmethod
    def group_of(cls, name: str) -> str:
        extra: Any = cls.model_fields[name].json_schema_extra
        return str(extra["group"])

    def changed(self, **values: Any) -> Self:
        """A copy with other values. None leaves a value as it is."""
        return type(self)(**self.model_dump() | {name: value for name, value in values.items() if value is not None})

    def to_toml(self) -> str:
        lines = [f"format = {FORMAT}", f'gamete = "{self.gamete}"']
        groups = ["main", "advanced", "files", "training", "tracking"]
        for name, field in sorted(
            type(self).model_fields.items(), key=lambda item: groups.index(self.group_of(item[0]))
        ):
            value = getattr(self, name)
            # ASCII, so that the text survives any console's redirection.
            lines += ["", *(f"# {line}" for line in textwrap.wrap(str(field.description).replace("µ", "u"), 100))]
            lines.append(f"# {name} =" if value is None else tomli_w.dumps({name: value}).strip())
        return "\n".join(lines) + "\n"

    @classmethod
    def load(cls, path: str | Path) -> Self:
        try:
            text = Path(path).read_text("utf-8-sig")
            values = tomllib.loads(text)
        except UnicodeError:
            raise SettingsError(
                f"{path} is not UTF-8 text. Save it as UTF-8, or write it with `gametes settings --out`."
            ) from None
        except (OSError, tomllib.TOMLDecodeError) as error:
            raise SettingsError(f"Cannot read the settings in {path}: {error}") from None
        if not text.strip():
            raise SettingsError(f"{path} is empty.")
        if (version := str(values.pop("format", FORMAT))) != str(FORMAT):
            raise SettingsError(
                f"{path} has settings format {version}; this release reads {FORMAT}. Update napari-gametes."
            )
        if (gamete := str(values.pop("gamete", cls.gamete)).lower()) != cls.gamete:
            raise SettingsError(f'{path} says gamete = "{gamete}", where "{cls.gamete}" is needed.')
        return cls(**values)
