"""Apply a protocol to a Python call or a command. Neither uses a protocol unless one is given."""

import atexit
from dataclasses import dataclass
from pathlib import Path
from shutil import rmtree
from tempfile import mkdtemp
from typing import Any, Generic, TypeVar

from napari_gametes.core.errors import ProtocolError
from napari_gametes.core.settings import Settings
from napari_gametes.study.protocols.archive import unpack
from napari_gametes.study.protocols.protocol import Protocol
from napari_gametes.study.protocols.store import ProtocolStore
from napari_gametes.study.results.run import Command

SettingsType = TypeVar("SettingsType", bound=Settings)

GivenProtocol = Protocol | str | Path | None
"""A protocol, the name of one of the user's protocols, or an exported file."""


def find_protocol(protocol: Protocol | str | Path, settings_type: type[Settings]) -> Protocol:
    """Read one gamete's protocol by its name, or else from an exported file, without importing that file."""
    if isinstance(protocol, Protocol):
        if protocol.gamete != settings_type.gamete:
            raise ProtocolError(f"The protocol '{protocol.name}' is for {protocol.gamete}, not {settings_type.gamete}.")
        return protocol
    store = ProtocolStore(settings_type)
    if isinstance(protocol, str) and (named := store.folder_of(protocol)):
        return store.read(named)
    if not Path(protocol).is_file():
        known = ", ".join(store.names().values()) or "none"
        raise ProtocolError(
            f"There is no {settings_type.gamete} protocol '{protocol}', and no such file. Your protocols are: {known}."
        )
    folder = Path(mkdtemp(prefix="gametes-protocol-"))
    atexit.register(rmtree, folder, ignore_errors=True)
    return unpack(Path(protocol), folder, settings_type, with_cells=False)


@dataclass(frozen=True)
class CallOptions(Generic[SettingsType]):
    """The `settings`, `model` and `finder` of one call."""

    settings: SettingsType
    model: Any = None
    finder: Any = None

    @classmethod
    def from_call(
        cls,
        settings_type: type[SettingsType],
        protocol: GivenProtocol,
        settings: SettingsType | None = None,
        model: Any = None,
        finder: Any = None,
        command: Command = "analyze",
        pixel_size: float | None = None,
    ) -> "CallOptions[SettingsType]":
        """Fill in the options that a caller has not given from a protocol, or without one from the defaults.

        Parameters
        ----------
        settings : Settings, optional
            Explicitly set values override the protocol's. A pixel size applies to every file, as without a protocol.
        model, finder : optional
            They override the protocol's. Its threshold belongs to its own model, so it is not used with another.
        command : {"analyze", "track"}
            The command whose objective applies.
        pixel_size : float, optional
            In µm. It overrides every other pixel size, including those in the files.
        """
        settings = settings_type.given_or_default(settings)
        if pixel_size is not None:
            settings = settings.replaced(pixel_size=pixel_size, prefer_own_pixel_size=False)
        if protocol is None:
            return cls(settings, model, finder)
        found = find_protocol(protocol, settings_type).for_command(command)
        given = settings.model_dump(exclude_unset=True)
        if given.get("pixel_size") is None:
            given.pop("pixel_size", None)
            given.pop("prefer_own_pixel_size", None)
        else:
            given.setdefault("prefer_own_pixel_size", False)
        overridden: set[str] = set()
        if settings.as_published:
            overridden |= set(settings.published_values)
        if model is not None:
            overridden |= set(settings.per_model)
        combined = settings_type(**found.settings.model_dump(exclude_defaults=True, exclude=overridden) | given)
        if finder is None and combined.takes_finder:
            finder = found.finder
        return cls(combined, found.model if model is None else model, finder)
