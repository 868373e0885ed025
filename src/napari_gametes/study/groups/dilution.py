"""Each sample's dilution factor, from the sample sheet or else from the settings."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from napari_gametes.study.groups.names import quote_names

# A header names the dilution if it has one of these words, and any other word in it is a qualifier.
_DILUTION_WORD = re.compile(r"df|dil|(dilution|dilucion|diluicao|diluizione|verdunnung|verdunning)s?(fa[ck]tor)?")
_QUALIFIER = re.compile(r"fa[ck]?tor|facteur|fattore|fold|times|ratio|rate|x|n|1|in|of|de|di|sample|semen|sperm")
_FACTOR = re.compile(r"([1-9][0-9]{0,3}(?:[.,][0-9]{1,2})?) ?[x×]?", re.IGNORECASE)  # noqa: RUF001
_RATIO = "1:"  # 1:10 is tenfold in one laboratory and elevenfold in the next


@dataclass(frozen=True)
class Dilution:
    """A sample's dilution `factor`. It is NaN if it is not known, and `error` then says why."""

    factor: float
    error: str = ""

    @property
    def is_known(self) -> bool:
        """Whether a concentration can be computed with it."""
        return not math.isnan(self.factor)


def dilution_columns(columns: Iterable[str]) -> list[str]:
    """Return the columns of a sheet whose header is one of the usual names for the dilution."""
    return [
        column
        for column in columns
        if _mentions_dilution(column)
        and all(_DILUTION_WORD.fullmatch(word) or _QUALIFIER.fullmatch(word) for word in _words(column))
    ]


class Dilutions:
    """Reads the dilutions in a sheet, given all of its `rows` by column."""

    def __init__(self, rows: Collection[Mapping[str, str]] = ()) -> None:
        filled = list(dict.fromkeys(column for row in rows for column, value in row.items() if value))
        self._columns = dilution_columns(filled)
        self._lookalikes = [
            column
            for column in filter(_mentions_dilution, filled)
            if any(_FACTOR.fullmatch(row[column]) for row in rows)
        ]

    def read(self, row: Mapping[str, str], default: float) -> Dilution:
        """Return the dilution of the sample with this row, which may be empty.

        Once the sheet gives any dilution, an empty cell is an omission and does not mean undiluted.
        Only a `default` other than 1, which the user must have set, then fills it.
        """
        if stated := _parse(row, self._columns):
            return stated
        if default != 1 or not (self._columns or self._lookalikes):
            return Dilution(default)
        if self._columns:
            return Dilution(
                math.nan, "the sheet gives other samples a dilution, but not this one. Write 1 if undiluted."
            )
        return Dilution(
            math.nan,
            f"the sheet's column {quote_names(self._lookalikes)} may be the dilution. If so, rename it 'dilution'.",
        )


def _parse(row: Mapping[str, str], columns: list[str]) -> Dilution | None:
    """Return the dilution that one row of the sheet states, or None if it states none."""
    texts = [_RATIO + row[column] if _RATIO in column else row[column] for column in columns if row.get(column)]
    factors = set()
    for text in texts:
        match = _FACTOR.fullmatch(text.strip())
        if match is None:
            return Dilution(math.nan, f"the sheet's dilution '{text}' is not a factor. Write 10 for one part in ten.")
        factors.add(float(match[1].replace(",", ".")))
    if len(factors) > 1:
        return Dilution(math.nan, f"the sheet's columns {quote_names(columns)} disagree. Keep one.")
    return Dilution(factors.pop()) if factors else None


def _mentions_dilution(column: str) -> bool:
    return any(map(_DILUTION_WORD.fullmatch, _words(column)))


def _words(column: str) -> list[str]:
    """Split a header into words, without accents or punctuation."""
    without_accents = "".join(each for each in unicodedata.normalize("NFKD", column) if not unicodedata.combining(each))
    return re.findall(r"[^\W_]+", without_accents.lower())
