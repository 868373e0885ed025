"""Combine CSV tables into one Excel workbook, which opens correctly with any decimal separator."""

import csv
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from napari_gametes.core.columns import Kind, Table
from napari_gametes.core.progress import Progress, no_progress
from napari_gametes.io.atomic import atomic
from napari_gametes.io.tables import FORMULA

MAX_ROWS = 1_048_576  # Excel's limit on a worksheet, with its header

_APOSTROPHE = re.compile(f"^'(?={FORMULA})")
_CREATED = datetime(2000, 1, 1)  # instead of the present time, so that the same tables give the same bytes
_ROWS_PER_PROGRESS_STEP = 2000
_NUMBER_WIDTH = 10  # characters
_TEXT_WIDTH = 18


def write_workbook(path: Path, tables: Mapping[Path, Table], progress: Progress = no_progress) -> None:
    """Write an .xlsx file atomically, with one row in memory at a time.

    `tables` maps files that `csv_text` wrote to the declarations of their columns. Each becomes a worksheet with the
    table's name, which continues in ``<name> 2`` after Excel's last row. Text is never converted to a number, date
    or formula.
    """
    with _workbook(path) as workbook:
        for file, table in tables.items():
            with file.open(encoding="utf-8-sig", newline="") as text:
                rows = islice(csv.reader(text), 1, None)
                _copy_table(workbook, table, rows, progress)


@contextmanager
def _workbook(path: Path) -> Iterator[Any]:
    with atomic(path) as temporary, TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        workbook = Workbook(temporary, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        workbook.set_properties({"created": _CREATED})
        try:
            yield workbook
            workbook.close()
        except FileCreateError as error:
            raise error.args[0] from None  # the OSError, which `atomic` turns into a message
        finally:
            for sheet in workbook.worksheets():
                sheet.row_data_fh.close()  # the library leaves it open unless all went well


def _copy_table(workbook: Any, table: Table, rows: Iterator[list[str]], progress: Progress) -> None:
    pages = count(1)
    writers = _add_worksheet(workbook, table, next(pages))
    line = 0
    for row in rows:
        line += 1
        if line == MAX_ROWS:
            writers = _add_worksheet(workbook, table, next(pages))
            line = 1
        if line % _ROWS_PER_PROGRESS_STEP == 0:
            progress(line, 0, "Writing the workbook")
        for index, value in enumerate(row):
            if value:
                writers[index](line, index, value)


def _add_worksheet(workbook: Any, table: Table, page: int) -> list[Callable[[int, int, str], object]]:
    """Add a worksheet with its header, and return for each column the function that writes a value into it."""
    sheet = workbook.add_worksheet(table.name if page == 1 else f"{table.name} {page}")
    sheet.freeze_panes(1, 0)
    bold = workbook.add_format({"bold": True})

    def write_text(line: int, index: int, value: str, style: Any = None) -> None:
        text = _APOSTROPHE.sub("", value) if value.startswith("'") else value
        if text.startswith("<r>"):  # xlsxwriter would treat this as its own XML unless it is written in pieces
            sheet.write_rich_string(line, index, text[:1], text[1:2], text[2:])
        else:
            sheet.write_string(line, index, text, style)

    def write_number(line: int, index: int, value: str) -> None:
        if value.endswith("inf"):  # Excel has no such number
            write_text(line, index, value)
        else:
            sheet.write_number(line, index, float(value))

    def write_flag(line: int, index: int, value: str) -> None:
        sheet.write_boolean(line, index, value.lower() == "true")

    writers: dict[Kind, Callable[[int, int, str], object]] = {
        "text": write_text,
        "whole": write_number,
        "number": write_number,
        "flag": write_flag,
    }
    for index, column in enumerate(table.columns):
        min_width = _TEXT_WIDTH if column.kind == "text" else _NUMBER_WIDTH
        sheet.set_column(index, index, max(min_width, len(column.name) + 2))
        write_text(0, index, column.name, bold)
    return [writers[column.kind] for column in table.columns]
