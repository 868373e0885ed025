"""CSV tables that are safe to open in a spreadsheet."""

import csv
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_gametes.io.atomic import atomic, write_text
from napari_gametes.io.discovery import printable

BOM = "\ufeff"  # without it, Excel misreads accents and Chinese

# A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
FORMULA = r"'*[=+\-@\t\r]"
_FORMULA_START = re.compile(FORMULA)
DECIMALS = 4  # set by hand
_FLOAT_FORMAT = "%.10g"  # no trailing zeros, and none of binary rounding's stray digits


def csv_text(table: pd.DataFrame, header: bool = True, rounded: bool = True) -> str:
    """Return a table as CSV text, without its index and with formulas escaped.

    With `header`, the text starts with the byte-order mark and the column names. With `rounded`, numbers keep only
    `DECIMALS` places, which would turn a small p-value into 0.
    """
    buffer = StringIO()
    # The writer quotes a cell only for the characters of its line terminator, so that must contain both CR and LF.
    writer = csv.writer(buffer, lineterminator="\r\n")
    if header:
        writer.writerow(_cell(str(name)) for name in table.columns)  # users name some columns
    writer.writerows(zip(*(_cells(column, rounded) for _, column in table.items()), strict=True))
    pieces = printable(buffer.getvalue()).split('"')
    pieces[::2] = [unquoted.replace("\r\n", "\n") for unquoted in pieces[::2]]
    text = '"'.join(pieces)
    return BOM + text if header else text


def _cells(column: pd.Series, rounded: bool) -> list[object]:
    """Format a column's values. pandas' own writer takes three times as long."""
    if pd.api.types.is_float_dtype(column):
        numbers = column.to_numpy(float, na_value=np.nan)
        numbers = numbers.round(DECIMALS) if rounded else numbers
        return ["" if math.isnan(number) else _FLOAT_FORMAT % number for number in numbers.tolist()]
    values = column.to_numpy(object, na_value=None).tolist() if column.hasnans else column.tolist()
    return values if pd.api.types.is_integer_dtype(column) else list(map(_cell, values))


def _cell(value: object) -> object:
    if isinstance(value, str):
        return "'" + value if _FORMULA_START.match(value) else value
    return str(value).lower() if isinstance(value, bool | np.bool_) else value


def write_table(path: Path, table: pd.DataFrame, rounded: bool = True) -> None:
    """Write a table to a CSV file atomically."""
    write_text(path, csv_text(table, rounded=rounded))


@contextmanager
def table_writer(path: Path, columns: Sequence[str]) -> Iterator[Callable[[list[dict[str, Any]]], pd.DataFrame]]:
    """Write a table a few rows at a time, so that it is never all in memory.

    Yields a function that appends a list of rows, each a dict by column name, and returns them as a DataFrame.
    The file appears when the ``with`` block ends.
    """
    with atomic(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        file.write(csv_text(pd.DataFrame(columns=list(columns))))

        def write(rows: list[dict[str, Any]]) -> pd.DataFrame:
            table = pd.DataFrame(rows, columns=list(columns))
            file.write(csv_text(table, header=False))
            return table

        yield write
