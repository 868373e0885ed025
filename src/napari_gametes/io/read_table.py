"""Read a table as people type it and as spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from napari_gametes.core.errors import InputError
from napari_gametes.core.formats import read_text
from napari_gametes.io.tables import FORMULA
from napari_gametes.vision.arrays import Floats

Grid = list[list[str]]
"""A file's rows of cells, whatever they hold."""

_SEPARATORS = "\t;,|"
_WORKBOOKS = (".xlsx", ".xlsm")
_OTHER_WORKBOOKS = (".xls", ".ods", ".numbers")


def read_table(path: Path, columns: Sequence[str], or_columns: Sequence[str] = ()) -> pd.DataFrame:
    """Read a table as text, from the line that names its columns on. Empty rows are left out.

    Parameters
    ----------
    path : Path
        Text with any of the usual separators, or an Excel workbook, of which the first sheet that fits is read.
    columns : sequence of str
        The columns that it must have.
    or_columns : sequence of str
        Others that will do in their place.

    Returns
    -------
    DataFrame
        Every column of the file, named in lower case and with underscores, and indexed by the number of the line.
        A missing value is empty text.

    Raises
    ------
    InputError
        If the file cannot be read, or lacks a column.
    """
    nearest: set[str] = set()
    for grid in _readings(path):
        for number, cells in enumerate(grid):
            names = [column_name(cell) for cell in cells]
            if set(columns) <= set(names) or (or_columns and set(or_columns) <= set(names)):
                return _table_below(grid, number, names, path)
            nearest = max(nearest, set(columns) & set(names), key=len)
    missing = next(name for name in columns if name not in nearest)
    raise InputError(f"{path} has no column '{missing}'. One line must name the columns {', '.join(columns)}.")


def numbers_in(table: pd.DataFrame, column: str, path: Path) -> Floats:
    """Read a column of `read_table` as (rows,) finite numbers, with a decimal point or comma."""
    texts = table[column]
    numbers = pd.to_numeric(texts.str.replace(",", "."), errors="coerce").to_numpy(float)
    if not np.isfinite(numbers).all():
        line = table.index[~np.isfinite(numbers)][0]
        raise InputError(f"{path}, line {line}: {column} must be a number, not '{texts[line]}'.")
    return numbers


def _readings(path: Path) -> Iterator[Grid]:
    """Give each sheet of a workbook, or a text as each separator would split it."""
    try:
        if path.suffix.lower() in _OTHER_WORKBOOKS:
            raise InputError(f"{path} cannot be read. Save it as .xlsx or as 'CSV UTF-8'.")
        if path.suffix.lower() in _WORKBOOKS:
            yield from _worksheets(path)
            return
        text = read_text(path)
        for separator in _SEPARATORS:
            yield list(csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True))
    except BadZipFile:
        raise InputError(f"{path} is no Excel workbook, or is damaged or locked by a password.") from None
    except (OSError, ValueError, KeyError, SyntaxError, csv.Error) as error:  # broken XML is a SyntaxError
        raise InputError(f"Cannot read {path}: {error}") from error


def _worksheets(path: Path) -> Iterator[Grid]:
    """Read a workbook's values. One that is merged over several rows stands in each."""
    from openpyxl import load_workbook  # here, since it is slow to load and most tables are text

    for sheet in load_workbook(path, data_only=True, keep_links=False).worksheets:
        grid = [[_as_text(cell) for cell in row] for row in sheet.iter_rows(values_only=True)]
        for merged in sheet.merged_cells.ranges:
            column = merged.min_col - 1
            for row in grid[merged.min_row : merged.max_row]:
                row[column] = grid[merged.min_row - 1][column]
        yield grid


def _as_text(cell: object) -> str:
    """Write a workbook's cell as it is shown: a whole number has no decimals, and a date no time of day."""
    if cell is None:
        return ""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return str(cell).removesuffix(" 00:00:00")


def column_name(cell: str) -> str:
    """Write a header in lower case and with underscores."""
    return "_".join(_as_typed(cell).lower().split())


def _table_below(grid: Grid, header: int, names: list[str], path: Path) -> pd.DataFrame:
    """Make the table whose columns are named in one row of a grid."""
    for name in filter(None, names):
        if names.count(name) > 1:
            raise InputError(f"{path} has two columns named '{name}'. Rename one.")
    rows = {}
    for line, cells in enumerate(grid[header + 1 :], start=header + 2):
        values = [_as_typed(cell) for cell in cells]
        if any(values[len(names) :]):
            raise InputError(f"{path}, line {line}: it has more values than columns. Put quotes around each value.")
        is_header_again = [column_name(value) for value in values] == names
        if any(values) and not is_header_again:
            rows[line] = (values + [""] * len(names))[: len(names)]
    table = pd.DataFrame(list(rows.values()), index=list(rows), columns=names, dtype=str)
    return table.loc[:, ~table.columns.duplicated()]


def _as_typed(cell: str) -> str:
    """Strip the spaces around a text, and the apostrophe that `csv_text` puts before a formula."""
    return re.sub(f"^'(?={FORMULA})", "", cell.strip())
