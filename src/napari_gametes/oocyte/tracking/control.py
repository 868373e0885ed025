"""The commands that a controller can send to a running tracker."""

import json
from collections.abc import Iterable
from queue import SimpleQueue
from threading import Thread
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, StrictBool, ValidationError

from napari_gametes.core.errors import SettingsError
from napari_gametes.oocyte.settings import OocyteSettings

TARGET_SETTINGS = frozenset({"target_clock", "tolerance"})
_SETTINGS = {*TARGET_SETTINGS, "pixel_size"}
_Number = Annotated[float, Field(strict=True)]


class Command(BaseModel):
    """One or more changes, which apply from the next frame on. Anything that is not given stays as it is.

    Attributes
    ----------
    target_clock, tolerance, pixel_size : float
        New values of these settings. A pixel size of None means unknown.
    reset : bool
        Forget every cell, and which one was followed. Later cells get new labels.
    follow : int, (y, x) or None
        Report only the cell with this label, or at this point. None reports all again.
    aspirating : bool
        Whether the needle's suction is on.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    target_clock: _Number | None = None
    tolerance: _Number | None = None
    pixel_size: _Number | None = None
    reset: StrictBool = False
    follow: Annotated[int, Field(strict=True)] | tuple[_Number, _Number] | None = None
    aspirating: StrictBool = False

    @classmethod
    def from_dict(cls, values: Any) -> Self:
        """Make a command from a dictionary, or raise a `SettingsError` that says what is wrong with it."""
        try:
            command = cls.model_validate(values)
        except ValidationError:
            raise SettingsError(
                f"{json.dumps(values, default=str)} is not a command. Send a JSON object with any of: target_clock, "
                "tolerance, pixel_size (numbers), reset (true), aspirating (true or false), "
                "follow (a label, [y, x], or null)."
            ) from None
        OocyteSettings(**command.settings)  # checks each value's range
        return command

    @property
    def given(self) -> dict[str, Any]:
        """The values that it sets, by name."""
        return self.model_dump(exclude_unset=True)

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that it sets, by name."""
        return self.model_dump(exclude_unset=True, include=_SETTINGS)


class TrackControl:
    """Steers `track_live` or `track_oocytes`, from a callback or from any other thread.

    Each call takes effect at the next frame, whose result lists it under `commands`.
    An invalid value raises a `GametesError` at once, and changes nothing.

    Examples
    --------
    >>> from napari_gametes import TrackControl, track_oocytes
    >>> from napari_gametes.oocyte.simulate.still import oocyte_image
    >>> control = TrackControl()
    >>> results = track_oocytes([oocyte_image(3).image] * 2, control=control)
    >>> next(results).target.clock
    3.0
    >>> control.set_target(6, tolerance=5)
    >>> next(results).target.clock
    6.0
    """

    def __init__(self) -> None:
        self._queue: SimpleQueue[Command | str] = SimpleQueue()

    def set_target(self, clock: float, tolerance: float | None = None) -> None:
        """Change the clock hour to which the polar body is to be turned, and optionally the tolerance in degrees."""
        values = {"target_clock": clock} if tolerance is None else {"target_clock": clock, "tolerance": tolerance}
        self._queue.put(Command.from_dict(values))

    def reset(self) -> None:
        """Forget every cell, to start on the next one. The target is kept, and no label is used again."""
        self._queue.put(Command(reset=True))

    def set_aspirating(self, is_on: bool) -> None:
        """Say whether the needle's suction is on. The cytoplasm's loss is measured from the first time that it is."""
        self._queue.put(Command(aspirating=bool(is_on)))

    def follow(self, cell: int | tuple[float, float] | None) -> None:
        """Report only one cell, given by its label or by a (y, x) inside it. None reports all cells again.

        If there is no such cell, the next result says so under `refused`.
        """
        label_or_point = cell.tolist() if hasattr(cell, "tolist") else cell  # type: ignore[union-attr]
        self._queue.put(Command.from_dict({"follow": label_or_point}))

    def send(self, line: str | bytes) -> None:
        """Queue a command given as a line of JSON. An invalid one is listed under the next result's `refused`."""
        if not line.strip():
            return
        try:
            self._queue.put(Command.from_dict(json.loads(line)))
        except SettingsError as error:
            self._queue.put(str(error))
        except ValueError as error:
            self._queue.put(f"A command must be one line of JSON: {error}.")

    def listen(self, lines: Iterable[str | bytes]) -> None:
        """Start a thread that passes each line of a file, pipe or socket to `send` as it arrives."""

        def send_all() -> None:
            for line in lines:
                self.send(line)

        Thread(target=send_all, daemon=True).start()

    def drain(self) -> list[Command | str]:
        """Return the commands queued since the last frame, and an error message for each invalid line."""
        return [self._queue.get() for _ in range(self._queue.qsize())]
