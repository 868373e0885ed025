"""Read tables that users typed by hand or saved from a spreadsheet."""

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
"""A file's rows of cells, as text."""

_SEPARATORS = "\t;,|"
_WORKBOOKS = (".xlsx", ".xlsm")
_OTHER_WORKBOOKS = (".xls", ".ods", ".numbers")


def read_table(path: Path, columns: Sequence[str], or_columns: Sequence[str] = ()) -> pd.DataFrame:
    """Read a table as text, starting at its header line and skipping empty rows.

    Parameters
    ----------
    path : Path
        A text file with any common separator, or an Excel workbook, whose first matching sheet is read.
    columns : sequence of str
        The required columns.
    or_columns : sequence of str
        An alternative set of required columns.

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
    for grid in _candidate_grids(path):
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


def _candidate_grids(path: Path) -> Iterator[Grid]:
    """Yield each sheet of a workbook, or a text file split by each separator in turn."""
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
    """Yield each sheet's values. A cell that is merged over several rows is repeated in each of them."""
    from openpyxl import load_workbook  # here, since it is slow to load and most tables are text

    for sheet in load_workbook(path, data_only=True, keep_links=False).worksheets:
        grid = [[_as_text(cell) for cell in row] for row in sheet.iter_rows(values_only=True)]
        for merged in sheet.merged_cells.ranges:
            column = merged.min_col - 1
            for row in grid[merged.min_row : merged.max_row]:
                row[column] = grid[merged.min_row - 1][column]
        yield grid


def _as_text(cell: object) -> str:
    """Format a workbook's cell as Excel shows it: an integer without decimals, and a date without a time."""
    if cell is None:
        return ""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return str(cell).removesuffix(" 00:00:00")


def column_name(cell: str) -> str:
    """Convert a header to lower case with underscores."""
    return "_".join(_clean_cell(cell).lower().split())


def _table_below(grid: Grid, header: int, names: list[str], path: Path) -> pd.DataFrame:
    """Return the table below the `header` row of a grid."""
    for name in filter(None, names):
        if names.count(name) > 1:
            raise InputError(f"{path} has two columns named '{name}'. Rename one.")
    rows = {}
    for line, cells in enumerate(grid[header + 1 :], start=header + 2):
        values = [_clean_cell(cell) for cell in cells]
        if any(values[len(names) :]):
            raise InputError(f"{path}, line {line}: it has more values than columns. Put quotes around each value.")
        is_header_again = [column_name(value) for value in values] == names
        if any(values) and not is_header_again:
            rows[line] = (values + [""] * len(names))[: len(names)]
    table = pd.DataFrame(list(rows.values()), index=list(rows), columns=names, dtype=str)
    return table.loc[:, ~table.columns.duplicated()]


def _clean_cell(cell: str) -> str:
    """Strip the spaces around a text, and the apostrophe that `csv_text` puts before a formula."""
    return re.sub(f"^'(?={FORMULA})", "", cell.strip())
