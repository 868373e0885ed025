"""What a sheet says of each ejaculate: its animal, date, operator, volume and dilution."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path

import pandas as pd
from dateutil import parser
from pydantic import BaseModel

from napari_gametes.core.columns import SAMPLE
from napari_gametes.core.errors import InputError
from napari_gametes.core.limits import parse_number
from napari_gametes.io.atomic import write_text
from napari_gametes.io.read_table import read_table
from napari_gametes.study.groups.names import quote_names
from napari_gametes.study.groups.sheet import ANIMAL, GROUP, Details, Sheet

SHEET_NAME = "sheet.csv"
"""The sheet in a study's own folder, which the Semen analysis widget keeps."""

VOLUME = "volume_ml"

_VOLUME_HEADER = re.compile(r"((ejaculate|semen)_)?vol(\.|ume|umen)?[_,]*[(\[]?(in_)?(ml)?[)\]]?")
_VOLUME = re.compile(r"([0-9]*[.,]?[0-9]+)\s*(ml|cc)?\.?", re.IGNORECASE)
_MAX_VOLUME = 2000  # mL; no animal gives more
_YEAR_FIRST = re.compile(r"[0-9]{4}")
_DOTTED = re.compile(r"[0-9]{1,2}\. ?[0-9]{1,2}\.")  # written only where the day comes first
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_FILLERS = (datetime(2000, 1, 1), datetime(2004, 3, 3))  # a part that a text lacks differs between the two


class EjaculateDetails(BaseModel, frozen=True):
    """One ejaculate's entries. An unknown number is None, and its error says why if it was given wrongly."""

    animal: str = ""
    date: str = ""
    operator: str = ""
    volume_ml: float | None = None
    dilution: float | None = None
    date_error: str = ""
    volume_error: str = ""
    dilution_error: str = ""


class EjaculateSheet:
    """A sheet, matched to the `names` of a study's ejaculates. `dilution` applies if it gives none.

    Attributes
    ----------
    listed : collection of str
        The ejaculates that have a row.
    notes : list of str
    """

    def __init__(self, sheet: Sheet, names: Sequence[str], dilution: float) -> None:
        self._groups = sheet.applied_to(names)
        self._dilution = dilution
        self.listed: Collection[str] = self._groups.details.keys()
        self.notes = self._groups.describe()
        volumes = [column for column in sheet.columns if _VOLUME_HEADER.fullmatch(column)]
        if len(volumes) > 1:
            raise InputError(f"{sheet.name} has several columns of volumes: {quote_names(volumes)}. Keep one.")
        self._volume_column = next(iter(volumes), VOLUME)
        dates = [row.get("date", "") for row in sheet.rows.values()]
        # One date such as 25/01/2027 shows how all the others are meant.
        orders = {order for text in dates if len(own := _readings(text)) == 1 for order in own.values() if order}
        self._order = orders.pop() if len(orders) == 1 else ""

    def details_of(self, name: str) -> EjaculateDetails:
        """Read one ejaculate's row. Without a date, one in its name counts."""
        row = self._groups.details.get(name, {})
        dilution = self._groups.dilution_of(name, self._dilution)
        day, date_error = self._read_date(row.get("date") or "".join(_ISO_DATE.findall(name)[:1]))
        volume, volume_error = _read_volume(row.get(self._volume_column, ""))
        return EjaculateDetails(
            animal=row.get(ANIMAL, ""),
            date=day,
            operator=row.get("operator", ""),
            volume_ml=volume,
            dilution=dilution.factor if dilution.is_known else None,
            date_error=date_error,
            volume_error=volume_error,
            dilution_error=dilution.error,
        )

    def _read_date(self, text: str) -> tuple[str, str]:
        readings = _readings(text)
        days = [day for day, order in readings.items() if len(readings) == 1 or order == self._order]
        if len(days) == 1:
            return days[0].isoformat(), ""
        if readings:
            return "", f"The date '{text}' is ambiguous. Write {' or '.join(map(str, readings))}."
        return "", f"'{text}' is not a date. Write it as year-month-day." if text else ""


def _readings(text: str) -> dict[date, str]:
    """Return each day that a text may mean, with "day" or "month" if that reading needs it to come first."""
    is_fixed = bool(_YEAR_FIRST.match(text) or re.search("[A-Za-z]{3}", text))
    orders = {"": False} if is_fixed else {"": True} if _DOTTED.match(text) else {"day": True, "month": False}
    readings: dict[date, str] = {}
    for order, is_day_first in orders.items():
        with suppress(ValueError, OverflowError):
            first, second = (parser.parse(text, dayfirst=is_day_first, default=each).date() for each in _FILLERS)
            leading = first.day if is_day_first else first.month
            if first == second and (not order or re.match(f"0?{leading}[^0-9]", text)):
                readings[first] = "" if first in readings else order
    return readings


def _read_volume(text: str) -> tuple[float | None, str]:
    if not text:
        return None, ""
    match = _VOLUME.fullmatch(unicodedata.normalize("NFKC", text))
    try:
        volume = parse_number(match[1]) if match else 0
    except ValueError as error:
        return None, f"The volume {error}."
    return (volume, "") if 0 < volume <= _MAX_VOLUME else (None, f"'{text}' is not a volume in mL.")


def read_sheet(path: Path) -> Sheet:
    """Read a CSV or .xlsx table that has the column `sample`. Any groups in it are ignored."""
    if not path.is_file():
        raise InputError(f"There is no sheet {path}.")
    return Sheet.from_table(read_table(path, [SAMPLE.name]).assign(**{GROUP: ""}), str(path))


def typed_details(study: Path, name: str) -> Details:
    """Return an ejaculate's row in the study's own sheet, as it was typed."""
    path = study / SHEET_NAME
    return read_sheet(path).as_typed([name]).get(name, {}) if path.exists() else {}


def store_details(study: Path, name: str, values: Mapping[str, str]) -> None:
    """Change an ejaculate's row in the study's own sheet, and keep everything else in it."""
    path = study / SHEET_NAME
    table = read_table(path, [SAMPLE.name]) if path.exists() else pd.DataFrame(columns=[SAMPLE.name])
    sheet = Sheet.from_table(table.assign(**{GROUP: table.get(GROUP, "")}), str(path))
    write_text(path, sheet.edited([name], {name: dict(values)}).as_csv())
