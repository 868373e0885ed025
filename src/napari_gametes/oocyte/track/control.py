"""What a controller can tell a tracker while it runs."""

import json
from collections.abc import Iterable
from queue import SimpleQueue
from threading import Thread
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, StrictBool, ValidationError

from napari_gametes.core.errors import SettingsError
from napari_gametes.oocyte.settings import OocyteSettings

_SETTINGS = {"target_clock", "tolerance", "pixel_size"}
_Number = Annotated[float, Field(strict=True)]


class Command(BaseModel):
    """One or more changes, which hold from the next frame on. What is not given stays as it is.

    Attributes
    ----------
    target_clock, tolerance, pixel_size : float
        As the settings. A pixel size of None is unknown.
    reset : bool
        Forget every cell, and which one was followed. The next ones get new labels.
    follow : int, (y, x) or None
        Report only the cell with this label, or at this point. None reports all again.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    target_clock: _Number | None = None
    tolerance: _Number | None = None
    pixel_size: _Number | None = None
    reset: StrictBool = False
    follow: Annotated[int, Field(strict=True)] | tuple[_Number, _Number] | None = None

    @classmethod
    def checked(cls, values: Any) -> Self:
        """Make a command from a dictionary, or raise a `SettingsError` that says what is wrong with it."""
        try:
            command = cls.model_validate(values)
        except ValidationError:
            raise SettingsError(
                f"{json.dumps(values, default=str)} is no command. Give a JSON object with any of: target_clock, "
                "tolerance, pixel_size (numbers), reset (true), follow (a label, [y, x], or null)."
            ) from None
        OocyteSettings(**command.settings)  # which knows each value's limits
        return command

    @property
    def given(self) -> dict[str, Any]:
        """What it changes, by name."""
        return self.model_dump(exclude_unset=True)

    @property
    def settings(self) -> dict[str, Any]:
        """Those of its changes that are settings."""
        return self.model_dump(exclude_unset=True, include=_SETTINGS)


class TrackControl:
    """Steers `track_live` or `track_oocytes`, from a callback or from any other thread.

    Each call takes effect at the next frame, whose result lists it under `commands`.
    A value that cannot be right raises a `GametesError` at once, and changes nothing.
    """

    def __init__(self) -> None:
        self._waiting: SimpleQueue[Command | str] = SimpleQueue()

    def set_target(self, clock: float, tolerance: float | None = None) -> None:
        """Change the hour to which the polar body is to be brought, and perhaps the tolerance in degrees."""
        values = {"target_clock": clock} if tolerance is None else {"target_clock": clock, "tolerance": tolerance}
        self._waiting.put(Command.checked(values))

    def reset(self) -> None:
        """Begin afresh for the next cell. The target stays, and no label is used again."""
        self._waiting.put(Command(reset=True))

    def follow(self, cell: int | tuple[float, float] | None) -> None:
        """Report only one cell, given by its label or by a (y, x) inside it, or with None all again.

        If there is no such cell, the next result says so under `refused`.
        """
        label_or_point = cell.tolist() if hasattr(cell, "tolist") else cell  # type: ignore[union-attr]
        self._waiting.put(Command.checked({"follow": label_or_point}))

    def send(self, line: str | bytes) -> None:
        """Take a command as a line of JSON. A wrong one raises nothing: the next result lists it under `refused`."""
        if not line.strip():
            return
        try:
            self._waiting.put(Command.checked(json.loads(line)))
        except SettingsError as error:
            self._waiting.put(str(error))
        except ValueError as error:
            self._waiting.put(f"A command must be one line of JSON: {error}.")

    def listen(self, lines: Iterable[str | bytes]) -> None:
        """`send` each line of a file, pipe or socket as it comes, from a thread."""

        def send_all() -> None:
            for line in lines:
                self.send(line)

        Thread(target=send_all, daemon=True).start()

    def take(self) -> list[Command | str]:
        """Hand the tracker what has come since the last frame: commands, and why any line was none."""
        return [self._waiting.get() for _ in range(self._waiting.qsize())]
