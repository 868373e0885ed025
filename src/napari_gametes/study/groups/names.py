"""Match names despite the ways in which users type them and spreadsheets rewrite them."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from pathlib import PurePosixPath

from napari_gametes.io.discovery import READABLE

_NUMBER = re.compile(r"[0-9]+([.,][0-9]+)?")
_WHOLE_NUMBER = re.compile(r"0*([0-9]+)([.,]0+)?")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NV|[A-Z/0]+[!?])")  # such as #REF!; #NV is the German #N/A
_UNKNOWN = re.compile(r"[-–—?.]*|n/?a|n\.a\.?|nan|none|unknown")
_MAX_LISTED = 12  # names in one sentence


def normalise_name(name: str) -> str:
    """Collapse whitespace and compose accents, which macOS stores separately from their letters."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def _caseless_key(name: str) -> str:
    """Return a key that ignores letter case, extra spaces and the direction of slashes."""
    return normalise_name(name).casefold().replace("\\", "/")


def _numeric_key(name: str) -> str:
    """Return a key that also ignores how a spreadsheet rewrites numbers: 001 becomes 1, and 1.10 becomes 1.1."""
    name = _caseless_key(name)
    if _NUMBER.fullmatch(name):
        name = format(Decimal(name.replace(",", ".")), "f")
        return name.rstrip("0").removesuffix(".") if "." in name else name
    return name


def _basename_key(name: str) -> str:
    """Return a key that also ignores the parent folders and an image's extension."""
    path = PurePosixPath(_caseless_key(name))
    return _numeric_key(path.stem if path.suffix in READABLE else path.name)


def label_key(name: str) -> str:
    """Return a key for the spellings of one group or animal. Decimals are kept, as litters 1.1 and 1.10 differ."""
    name = _caseless_key(unicodedata.normalize("NFKC", name))
    name = name.removesuffix(".") or name
    number = _WHOLE_NUMBER.fullmatch(name)
    return number[1] if number else name


def is_spreadsheet_error(text: str) -> bool:
    """Return whether a spreadsheet cell holds the error value of a failed formula."""
    return bool(_SPREADSHEET_ERROR.fullmatch(text))


def is_unknown_placeholder(text: str) -> bool:
    """Return whether a spreadsheet cell holds a placeholder for an unknown value, such as a dash."""
    return bool(_UNKNOWN.fullmatch(_caseless_key(text)))


def group_by_key(names: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    """Group the distinct names by their key, keeping their order."""
    by_key: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        by_key.setdefault(key(name), []).append(name)
    return by_key


def quote_names(names: Sequence[str], most: int | None = _MAX_LISTED) -> str:
    """Quote names for use in a sentence. Names after the first `most` are only counted."""
    shown = ", ".join(f"'{name}'" for name in names[:most])
    if most is not None and len(names) > most:
        return f"{shown} and {len(names) - most} more"
    return shown


class SampleNames:
    """An index of a study's samples, which finds them by the names in a sheet."""

    def __init__(self, samples: Sequence[str]) -> None:
        self._by_key = {key: group_by_key(samples, key) for key in (normalise_name, _caseless_key, _numeric_key)}
        self._by_last_part = group_by_key(samples, _basename_key)

    def find_matches(self, typed: str) -> list[str]:
        """Return the samples that best match a name. If there are several, the name is ambiguous."""
        for key, samples in self._by_key.items():
            if key(typed) in samples:
                return samples[key(typed)]
        if "/" in _caseless_key(typed):  # its folders match no sample's
            return []
        return self._by_last_part.get(_basename_key(typed), [])
