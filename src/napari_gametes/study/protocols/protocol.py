"""A protocol: a laboratory's named set-up for one gamete, and the JSON that describes it."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import BaseModel

from napari_gametes.core.errors import ProtocolError, SettingsError
from napari_gametes.core.formats import DAMAGE, json_object, validated
from napari_gametes.core.settings import CALIBRATION, SETTINGS_FORMAT, Settings
from napari_gametes.study.migrations import PROTOCOL_FORMAT
from napari_gametes.study.results.run import Command

DESCRIPTION = "protocol.json"
CELLS = "cells"
LEARNED = ("finder", "model")
"""What a protocol keeps a file of."""

NAME_LISTS = ("classes", "tags")
"""The settings in which a name keeps its place."""

TYPED: dict[Command, str] = {"analyze": "typed", "track": "typed for videos"}
"""For stills and for videos, the objective that holds a pixel size which was typed into a form."""

_LONGEST_NAME = 60  # characters; a longer one fits no menu
_LEARNED_FILE = re.compile(r"learned/[0-9a-f]+/[^/\\:]+\.npz")


@dataclass(frozen=True)
class Objective:
    """The calibration of one objective with its camera.

    Attributes
    ----------
    pixel_size : float
        In µm.
    overrides_files : bool
        Whether it counts even for a file that states a pixel size of its own.
    picture_shape : tuple of int
        The height and width of the picture on which it was measured. Empty if it was typed.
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
    finder: str | None
    model: str | None


@dataclass(frozen=True, repr=False)
class Protocol:
    """A named set-up. It is immutable: `ProtocolStore.change` stores another.

    Attributes
    ----------
    name : str
        What the user calls it.
    folder : Path
        Its own, which a new name does not move.
    settings : Settings
        With the classes, and with the pixel size of the chosen objective.
    objectives : mapping of str to Objective
        By name.
    chosen_objectives : mapping of str to str
        The objective for stills (``"analyze"``) and the one for videos (``"track"``), which often differ.
    finder, model : Path or None
        Its own copies. None leaves the choice to the analysis.
    revision : int
        Rises with each change that is stored.
    command : {"analyze", "track"} or None
        The job whose objective is in `settings`, and is changed by `with_objective`.
        With None, that of stills is in `settings`, and both are changed.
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

    def __repr__(self) -> str:
        """Describe the protocol in one line."""
        return f"<Protocol {self.name!r}: {self.gamete}, revision {self.revision}>"

    @property
    def objective(self) -> str:
        """The name of the chosen objective. Empty where each file has to state its own pixel size."""
        return self.chosen_objectives.get(self.command or "analyze", "")

    @property
    def gamete(self) -> str:
        """Whose set-up it is."""
        return self.settings.gamete

    @property
    def cells_folder(self) -> Path:
        """Where its labelled cells gather. It need not exist yet."""
        return self.folder / CELLS

    @property
    def calibration_in_words(self) -> str:
        """A sentence on where the pixel size comes from."""
        if not self.objective:
            return "Each file gives its own pixel size."
        chosen = self.objectives[self.objective]
        where = "also where a file states its own" if chosen.overrides_files else "where a file states none"
        return f"Objective '{self.objective}': {chosen.pixel_size:g} µm a pixel, {where}."

    def has_learned(self, kind: str, fingerprint: str | None) -> bool:
        """Tell whether its "model" or "finder" is the one with a fingerprint, or like it None."""
        path = getattr(self, kind)
        if path is None or fingerprint is None:
            return path is None and fingerprint is None
        return fingerprint.startswith(path.parent.name)

    def with_learned(self, files: Mapping[str, Path | None]) -> "Protocol":
        """Make a copy with another "model" or "finder", or both. The files are those of `copy_into_protocol`."""
        return replace(self, finder=files.get("finder", self.finder), model=files.get("model", self.model))

    def with_settings(self, **values: Any) -> "Protocol":
        """Make a copy with other settings. Those of one picture are passed over, and a pixel size is an objective's."""
        passed_over = {*self.settings.per_image, *CALIBRATION}
        kept = {name: value for name, value in values.items() if name not in passed_over}
        changed = replace(self, settings=self.settings.replaced(**kept))
        pixel_size = values.get("pixel_size", self.settings.pixel_size)
        if pixel_size == self.settings.pixel_size:
            return changed
        if pixel_size is None:
            return changed.with_objective("")
        for name, objective in self.objectives.items():
            if objective.pixel_size == pixel_size:
                return changed.with_objective(name)
        typed = TYPED[self.command or "analyze"]
        for command, name in self.chosen_objectives.items():
            if name == typed and self.command not in (None, command):  # the other job keeps the size that it has
                changed = changed.for_command(command).with_objective(TYPED[command], self.objectives[typed])
        return changed.for_command(self.command).with_objective(typed, Objective(pixel_size))

    def objective_named(self, name: str) -> str:
        """Spell a name as the objective that has it in any letter case does. An unknown one stays as it is."""
        return next((known for known in self.objectives if known.casefold() == name.casefold()), name)

    def for_command(self, command: Command | None) -> "Protocol":
        """Return the protocol as one job sees it, with that job's objective in its settings."""
        viewed = replace(self, command=command)
        chosen = self.objectives.get(viewed.objective)
        settings = self.settings.replaced(
            pixel_size=chosen.pixel_size if chosen else None,
            prefer_own_pixel_size=chosen is not None and not chosen.overrides_files,
        )
        return replace(viewed, settings=settings)

    def with_objective(self, name: str, calibration: Objective | None = None) -> "Protocol":
        """Return a copy in which an objective is chosen, or with "" none. A `calibration` adds it, or replaces it."""
        name = self.objective_named(name)
        objectives = dict(self.objectives) | ({} if calibration is None else {name: calibration})
        if name and name not in objectives:
            known = ", ".join(objectives) or "none"
            raise ProtocolError(f"The protocol '{self.name}' has no objective '{name}'. It has: {known}.")
        chosen = dict(self.chosen_objectives) | dict.fromkeys([self.command] if self.command else TYPED, name)
        return replace(self, objectives=objectives, chosen_objectives=chosen).for_command(self.command)

    def with_objective_renamed(self, name: str, new_name: str) -> "Protocol":
        """Return a copy in which an objective has a name that no other has."""
        new_name = checked_name(new_name)
        others = self.without_objective(name)
        if others.objective_named(new_name) in others.objectives:
            raise ProtocolError(f"There is an objective '{new_name}' already. Choose another name.")
        objectives = {**others.objectives, new_name: self.with_objective(name).objectives[name]}
        return self._with_choice_replaced(objectives, name, new_name)

    def without_objective(self, name: str) -> "Protocol":
        """Return a copy that has forgotten an objective."""
        others = {other: calibration for other, calibration in self.objectives.items() if other != name}
        return self._with_choice_replaced(others, name, "")

    def _with_choice_replaced(self, objectives: Mapping[str, Objective], old: str, new: str) -> "Protocol":
        chosen = {command: new if name == old else name for command, name in self.chosen_objectives.items()}
        return replace(self, objectives=objectives, chosen_objectives=chosen).for_command(self.command)

    def to_json(self) -> str:
        """Describe it. Settings at their default follow a later release's, but classes and tags keep their places."""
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
        }
        for kind in LEARNED:
            path = getattr(self, kind)
            contents[kind] = None if path is None else path.relative_to(self.folder).as_posix()
        return json.dumps(contents, indent=1, ensure_ascii=False) + "\n"

    @classmethod
    def from_json(cls, text: bytes, folder: Path, settings_type: type[Settings], source: Path) -> "Protocol":
        """Undo `to_json`.

        Parameters
        ----------
        text : bytes
            The description.
        folder : Path
            Where the files that it names lie.
        settings_type : type
            That of the gamete which is wanted.
        source : Path
            Where the text is from, for messages.

        Returns
        -------
        Protocol

        Raises
        ------
        ProtocolError
            If it is damaged, of another gamete, or from a newer release.
        """
        try:
            contents = json_object(text)
            stored = validated(_ProtocolFile, PROTOCOL_FORMAT.migrate(contents, contents["format"], source))
            if stored.gamete != settings_type.gamete:
                raise ProtocolError(f"{source} is a protocol for {stored.gamete}, not for {settings_type.gamete}.")
            values = SETTINGS_FORMAT.migrate(stored.settings, stored.settings_format, source)
            protocol = cls(
                checked_name(stored.name),
                folder,
                settings_type(),
                finder=_learned_file(folder, stored.finder),
                model=_learned_file(folder, stored.model),
                revision=stored.revision,
            ).with_settings(**values)
            for name, objective in stored.objectives.items():
                protocol = protocol.with_objective(checked_name(name), objective)
            protocol = protocol.for_command("track").with_objective(stored.video_objective)
            return protocol.for_command("analyze").with_objective(stored.objective).for_command(None)
        except ProtocolError:
            raise
        except SettingsError as error:
            raise ProtocolError(f"{source} is damaged, or from a newer release. {error}") from error
        except DAMAGE as error:
            raise ProtocolError(f"{source} is damaged, or is no protocol ({error}).") from error


def checked_name(name: str) -> str:
    """Tidy the name of a protocol or an objective, or say why it is none."""
    tidy = " ".join(name.split())
    if not 0 < len(tidy) <= _LONGEST_NAME:
        raise ProtocolError(f"A name needs 1 to {_LONGEST_NAME} characters.")
    return tidy


def free_name(wanted: str, taken: list[str]) -> str:
    """Give a name, numbered if it is taken in any letter case."""
    folded = {name.casefold() for name in taken}
    name = wanted
    number = 1
    while name.casefold() in folded:
        number += 1
        ending = f" ({number})"
        name = wanted[: _LONGEST_NAME - len(ending)].rstrip() + ending
    return name


def _learned_file(folder: Path, relative: str | None) -> Path | None:
    """Find a model or finder, which must lie inside the protocol."""
    if relative is None:
        return None
    if not _LEARNED_FILE.fullmatch(relative):
        raise ValueError(f"{relative!r} is no file of its own")
    return folder / PurePosixPath(relative)
