"""Recognise a name as people type it and as spreadsheets rewrite it."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from pathlib import PurePosixPath

from napari_gametes.io.discovery import READABLE

_NUMBER = re.compile(r"[0-9]+([.,][0-9]+)?")
_WHOLE_NUMBER = re.compile(r"0*([0-9]+)([.,]0+)?")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NV|[A-Z/0]+[!?])")  # such as #REF!; #NV is the German #N/A
_NOT_KNOWN = re.compile(r"[-–—?.]*|n/?a|n\.a\.?|nan|none|unknown")
_LISTED = 12  # names in one sentence


def tidied(name: str) -> str:
    """Drop stray spaces, and spell accents in one way: macOS stores them apart from their letters."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def in_any_case(name: str) -> str:
    """Give what a name shares with itself in another letter case, or with stray spaces or Windows' slashes."""
    return tidied(name).casefold().replace("\\", "/")


def as_number(name: str) -> str:
    """Give what a name shares with what a spreadsheet makes of it: 001 becomes 1, and 1.10 becomes 1.1."""
    name = in_any_case(name)
    if _NUMBER.fullmatch(name):
        name = format(Decimal(name.replace(",", ".")), "f")
        return name.rstrip("0").removesuffix(".") if "." in name else name
    return name


def without_path(name: str) -> str:
    """Give a sample's name without the folders above it, and without an image's extension."""
    path = PurePosixPath(in_any_case(name))
    return as_number(path.stem if path.suffix in READABLE else path.name)


def as_label(name: str) -> str:
    """Give what the spellings of one group or animal share. Decimals stay, since litters 1.1 and 1.10 differ."""
    name = in_any_case(unicodedata.normalize("NFKC", name))
    name = name.removesuffix(".") or name
    number = _WHOLE_NUMBER.fullmatch(name)
    return number[1] if number else name


def is_spreadsheet_error(text: str) -> bool:
    """Tell whether a cell holds what a failed formula leaves."""
    return bool(_SPREADSHEET_ERROR.fullmatch(text))


def says_unknown(text: str) -> bool:
    """Tell whether a cell holds a way of saying that its value is not known, such as a dash."""
    return bool(_NOT_KNOWN.fullmatch(in_any_case(text)))


def gathered(names: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    """List the distinct names that have each key, in the order in which they come."""
    by_key: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        by_key.setdefault(key(name), []).append(name)
    return by_key


def listed(names: Sequence[str], most: int | None = _LISTED) -> str:
    """Quote names for a sentence; past the first few, only count them."""
    shown = ", ".join(f"'{name}'" for name in names[:most])
    if most is not None and len(names) > most:
        return f"{shown} and {len(names) - most} more"
    return shown


class SampleNames:
    """A study's samples, looked up by what a sheet calls them."""

    def __init__(self, samples: Sequence[str]) -> None:
        self._by_key = {key: gathered(samples, key) for key in (tidied, in_any_case, as_number)}
        self._by_last_part = gathered(samples, without_path)

    def meant_by(self, typed: str) -> list[str]:
        """List the samples that a name fits best. More than one leaves it ambiguous."""
        for key, samples in self._by_key.items():
            if key(typed) in samples:
                return samples[key(typed)]
        if "/" in in_any_case(typed):  # it names other folders than any sample's
            return []
        return self._by_last_part.get(without_path(typed), [])
