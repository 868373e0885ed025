"""A protocol: a laboratory's named set-up for one gamete, and its JSON format."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import BaseModel

from napari_gametes.core.errors import ProtocolError, SettingsError
from napari_gametes.core.formats import DAMAGED_FILE_ERRORS, json_object, validated
from napari_gametes.core.settings import CALIBRATION, SETTINGS_FORMAT, Settings
from napari_gametes.study.migrations import PROTOCOL_FORMAT
from napari_gametes.study.results.run import Command

PROTOCOL_FILE = "protocol.json"
CELLS = "cells"
TRAINED_PARTS = ("finder", "model")
"""The trained parts of which a protocol keeps its own copy."""

NAME_LISTS = ("classes", "tags")
"""The settings that list names whose positions must not change."""

_TYPED_OBJECTIVES: dict[Command, str] = {"analyze": "typed", "track": "typed for videos"}
"""The name of the objective that holds a pixel size typed into a form, for stills and for videos."""

_MAX_NAME_LENGTH = 60  # characters; a longer name does not fit in a menu
_LEARNED_FILE = re.compile(r"learned/[0-9a-f]+/[^/\\:]+\.npz")


@dataclass(frozen=True)
class Objective:
    """The calibration of one objective with its camera.

    Attributes
    ----------
    pixel_size : float
        In µm.
    overrides_files : bool
        Whether it applies even to a file that states a pixel size of its own.
    picture_shape : tuple of int
        The height and width of the image on which it was measured. Empty if it was typed.
    """

    pixel_size: float
    overrides_files: bool = False
    picture_shape: tuple[int, ...] = ()


class _ProtocolFile(BaseModel):
    """The entries of protocol.json."""

    gamete: str
    name: str
    revision: int
    settings_format: int
    settings: dict[str, Any]
    objectives: dict[str, Objective]
    objective: str
    video_objective: str
    viability_objective: str | None = None
    finder: str | None
    model: str | None


@dataclass(frozen=True, repr=False)
class Protocol:
    """A laboratory's named settings, objectives, finder and model for one gamete.

    It is immutable: `ProtocolStore.change` stores a changed copy.

    Attributes
    ----------
    name : str
        The name that the user gave it.
    folder : Path
        The folder of its files, which stays the same when it is renamed.
    settings : Settings
        They include the classes, and the pixel size of the chosen objective.
    objectives : mapping of str to Objective
        The calibrations, by name.
    chosen_objectives : mapping of str to str
        The objective for stills (``"analyze"``) and the one for videos (``"track"``), which often differ.
    viability_objective : str or None
        The objective for an ejaculate's viability slide. With None, that for stills applies.
    finder, model : Path or None
        The protocol's own copies. With None, the analysis uses its default.
    revision : int
        It increases with each stored change.
    command : {"analyze", "track"} or None
        The command whose objective is in `settings`, and is changed by `with_objective`.
        With None, `settings` has the objective for stills, and `with_objective` changes both.
    """

    name: str
    folder: Path
    settings: Settings
    objectives: Mapping[str, Objective] = field(default_factory=dict)
    chosen_objectives: Mapping[Command, str] = field(default_factory=dict)
    finder: Path | None = None
    model: Path | None = None
    revision: int = 1
    command: Command | None = None
    viability_objective: str | None = None

    def __repr__(self) -> str:
        """Describe the protocol in one line."""
        return f"<Protocol {self.name!r}: {self.gamete}, revision {self.revision}>"

    @property
    def objective(self) -> str:
        """The name of the chosen objective. Empty if each file has to state its own pixel size."""
        return self.chosen_objectives.get(self.command or "analyze", "")

    @property
    def gamete(self) -> str:
        """The name of the gamete."""
        return self.settings.gamete

    @property
    def cells_folder(self) -> Path:
        """The folder of its labelled cells, which need not exist yet."""
        return self.folder / CELLS

    @property
    def calibration_summary(self) -> str:
        """A sentence on where the pixel size comes from."""
        if not self.objective:
            return "Each file gives its own pixel size."
        chosen = self.objectives[self.objective]
        where = "also where a file states its own" if chosen.overrides_files else "where a file states none"
        return f"Objective '{self.objective}': {chosen.pixel_size:g} µm a pixel, {where}."

    def has_learned(self, kind: str, fingerprint: str | None) -> bool:
        """Return whether its "model" or "finder" has this fingerprint. None matches only if it has no such file."""
        path = getattr(self, kind)
        if path is None or fingerprint is None:
            return path is None and fingerprint is None
        return fingerprint.startswith(path.parent.name)

    def with_learned(self, files: Mapping[str, Path | None]) -> "Protocol":
        """Return a copy with another "model" or "finder", or both. The paths come from `copy_into_protocol`."""
        return replace(self, finder=files.get("finder", self.finder), model=files.get("model", self.model))

    def with_settings(self, **values: Any) -> "Protocol":
        """Return a copy with other settings. Per-image ones are ignored, and a pixel size selects an objective."""
        ignored = {*self.settings.per_image, *CALIBRATION}
        kept = {name: value for name, value in values.items() if name not in ignored}
        changed = replace(self, settings=self.settings.replaced(**kept))
        pixel_size = values.get("pixel_size", self.settings.pixel_size)
        if pixel_size == self.settings.pixel_size:
            return changed
        if pixel_size is None:
            return changed.with_objective("")
        for name, objective in self.objectives.items():
            if objective.pixel_size == pixel_size:
                return changed.with_objective(name)
        typed = _TYPED_OBJECTIVES[self.command or "analyze"]
        for command, name in self.chosen_objectives.items():
            if name == typed and self.command not in (None, command):  # the other command keeps its pixel size
                changed = changed.for_command(command).with_objective(
                    _TYPED_OBJECTIVES[command], self.objectives[typed]
                )
        return changed.for_command(self.command).with_objective(typed, Objective(pixel_size))

    def objective_named(self, name: str) -> str:
        """Return the stored spelling of an objective's name, ignoring case. An unknown name is returned unchanged."""
        return next((known for known in self.objectives if known.casefold() == name.casefold()), name)

    def for_command(self, command: Command | None) -> "Protocol":
        """Return a copy whose settings have the pixel size of one command's objective."""
        for_command = replace(self, command=command)
        chosen = self.objectives.get(for_command.objective)
        settings = self.settings.replaced(
            pixel_size=chosen.pixel_size if chosen else None,
            prefer_own_pixel_size=chosen is not None and not chosen.overrides_files,
        )
        return replace(for_command, settings=settings)

    def for_viability(self) -> "Protocol":
        """Return a copy whose objective for stills is that of the viability slide."""
        of_stills = self.for_command("analyze")
        return of_stills if self.viability_objective is None else of_stills.with_objective(self.viability_objective)

    def with_objective(self, name: str, calibration: Objective | None = None) -> "Protocol":
        """Return a copy in which an objective is chosen, or with "" none. A `calibration` adds it, or replaces it."""
        name = self.objective_named(name)
        objectives = dict(self.objectives) | ({} if calibration is None else {name: calibration})
        if name and name not in objectives:
            known = ", ".join(objectives) or "none"
            raise ProtocolError(f"The protocol '{self.name}' has no objective '{name}'. It has: {known}.")
        chosen = dict(self.chosen_objectives) | dict.fromkeys(
            [self.command] if self.command else _TYPED_OBJECTIVES, name
        )
        return replace(self, objectives=objectives, chosen_objectives=chosen).for_command(self.command)

    def with_objective_renamed(self, name: str, new_name: str) -> "Protocol":
        """Return a copy in which an objective is renamed. The new name must not be taken."""
        new_name = validate_name(new_name)
        others = self.without_objective(name)
        if others.objective_named(new_name) in others.objectives:
            raise ProtocolError(f"There is an objective '{new_name}' already. Choose another name.")
        objectives = {**others.objectives, new_name: self.with_objective(name).objectives[name]}
        return self._with_choice_replaced(objectives, name, new_name)

    def without_objective(self, name: str) -> "Protocol":
        """Return a copy without one objective."""
        others = {other: calibration for other, calibration in self.objectives.items() if other != name}
        return self._with_choice_replaced(others, name, "")

    def _with_choice_replaced(self, objectives: Mapping[str, Objective], old: str, new: str) -> "Protocol":
        chosen = {command: new if name == old else name for command, name in self.chosen_objectives.items()}
        of_viability = new if self.viability_objective == old else self.viability_objective
        changed = replace(self, objectives=objectives, chosen_objectives=chosen, viability_objective=of_viability)
        return changed.for_command(self.command)

    def to_json(self) -> str:
        """Return the text of protocol.json.

        Default settings are omitted, so that they follow a later release. Classes and tags are always stored.
        """
        settings = self.settings.model_dump(mode="json", exclude_defaults=True, exclude=set(CALIBRATION))
        settings |= {name: getattr(self.settings, name) for name in NAME_LISTS}
        contents = {
            "format": PROTOCOL_FORMAT.version,
            "gamete": self.gamete,
            "name": self.name,
            "revision": self.revision,
            "settings_format": SETTINGS_FORMAT.version,
            "settings": settings,
            "objectives": {name: vars(calibration) for name, calibration in self.objectives.items()},
            "objective": self.chosen_objectives.get("analyze", ""),
            "video_objective": self.chosen_objectives.get("track", ""),
            "viability_objective": self.viability_objective,
        }
        for kind in TRAINED_PARTS:
            path = getattr(self, kind)
            contents[kind] = None if path is None else path.relative_to(self.folder).as_posix()
        return json.dumps(contents, indent=1, ensure_ascii=False) + "\n"

    @classmethod
    def from_json(cls, text: bytes, folder: Path, settings_type: type[Settings], source: Path) -> "Protocol":
        """Parse the text of protocol.json. The files that it names are in `folder`, and messages name `source`.

        A `ProtocolError` is raised if it is damaged, is for another gamete, or is from a newer release.
        """
        try:
            contents = json_object(text)
            stored = validated(_ProtocolFile, PROTOCOL_FORMAT.migrate(contents, contents["format"], source))
            if stored.gamete != settings_type.gamete:
                raise ProtocolError(f"{source} is a protocol for {stored.gamete}, not for {settings_type.gamete}.")
            values = SETTINGS_FORMAT.migrate(stored.settings, stored.settings_format, source)
            protocol = cls(
                validate_name(stored.name),
                folder,
                settings_type(),
                finder=_learned_file(folder, stored.finder),
                model=_learned_file(folder, stored.model),
                revision=stored.revision,
                viability_objective=stored.viability_objective,
            ).with_settings(**values)
            for name, objective in stored.objectives.items():
                protocol = protocol.with_objective(validate_name(name), objective)
            protocol.for_viability()  # checks that its objective exists
            protocol = protocol.for_command("track").with_objective(stored.video_objective)
            return protocol.for_command("analyze").with_objective(stored.objective).for_command(None)
        except ProtocolError:
            raise
        except SettingsError as error:
            raise ProtocolError(f"{source} is damaged, or from a newer release. {error}") from error
        except DAMAGED_FILE_ERRORS as error:
            raise ProtocolError(f"{source} is damaged, or is not a protocol ({error}).") from error


def validate_name(name: str) -> str:
    """Return the name of a protocol or an objective with its whitespace normalised, or raise `ProtocolError`."""
    normalised = " ".join(name.split())
    if not 0 < len(normalised) <= _MAX_NAME_LENGTH:
        raise ProtocolError(f"A name needs 1 to {_MAX_NAME_LENGTH} characters.")
    return normalised


def unused_name(wanted: str, taken: list[str]) -> str:
    """Return a name, with a number appended if it is already taken. Case is ignored."""
    folded = {name.casefold() for name in taken}
    name = wanted
    number = 1
    while name.casefold() in folded:
        number += 1
        ending = f" ({number})"
        name = wanted[: _MAX_NAME_LENGTH - len(ending)].rstrip() + ending
    return name


def _learned_file(folder: Path, relative: str | None) -> Path | None:
    """Return the path of a model or finder, which must be inside the protocol's folder."""
    if relative is None:
        return None
    if not _LEARNED_FILE.fullmatch(relative):
        raise ValueError(f"{relative!r} is not a file in the protocol's folder")
    return folder / PurePosixPath(relative)
