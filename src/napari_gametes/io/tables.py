"""CSV tables that are safe to open in a spreadsheet."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from napari_gametes.io.atomic import atomic, write_text
from napari_gametes.io.discovery import printable

BOM = "\ufeff"  # without it, Excel misreads accents and Chinese

# A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
FORMULA = r"'*[=+\-@\t\r]"
DECIMALS = 4  # set by hand
_FLOAT_FORMAT = "%.10g"  # no trailing zeros, and none of binary rounding's stray digits


def csv_text(table: pd.DataFrame, header: bool = True, rounded: bool = True) -> str:
    """Return a table as CSV text, without its index and with formulas escaped.

    With `header`, the text starts with the byte-order mark and the column names. With `rounded`, numbers keep only
    `DECIMALS` places, which would turn a small p-value into 0.
    """
    table = table.copy()
    for name, column in table.items():
        if pd.api.types.is_float_dtype(column):
            table[name] = column.astype(float).round(DECIMALS) if rounded else column.astype(float)
        elif pd.api.types.infer_dtype(column) == "boolean":
            table[name] = column.map({True: "true", False: "false"})
        elif pd.api.types.infer_dtype(column) == "string":
            table[name] = column.str.replace(f"^(?={FORMULA})", "'", regex=True)
    table.columns = [re.sub(f"^(?={FORMULA})", "'", str(name)) for name in table.columns]  # users name some columns
    # The writer quotes a cell only for the characters of its line terminator, so that must contain both CR and LF.
    text = table.to_csv(index=False, header=header, lineterminator="\r\n", float_format=_FLOAT_FORMAT)
    pieces = printable(text).split('"')
    pieces[::2] = [unquoted.replace("\r\n", "\n") for unquoted in pieces[::2]]
    text = '"'.join(pieces)
    return BOM + text if header else text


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
