"""Gather CSV tables into one Excel workbook, which opens alike whatever the decimal sign."""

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
_CREATED = datetime(2000, 1, 1)  # in place of the present time, so that the same tables give the same bytes
_ROWS_A_STEP = 2000  # of progress
_NUMBER_WIDTH = 10  # letters
_TEXT_WIDTH = 18


def write_workbook(path: Path, tables: Mapping[Path, Table], progress: Progress = no_progress) -> None:
    """Write a workbook, whole or not at all, with one row in memory at a time.

    Parameters
    ----------
    path : Path
        The .xlsx file.
    tables : mapping of Path to Table
        Files that `csv_text` wrote, and what declares their columns. Each becomes a worksheet of the table's name,
        which goes on in ``<name> 2`` past Excel's last row. Text stays text: none becomes a number, date or formula.
    progress : Progress
        Told of each few thousand rows.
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
            raise error.args[0] from None  # the OSError, which `atomic` puts into words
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
        if line % _ROWS_A_STEP == 0:
            progress(line, 0, "Writing the workbook")
        for place, value in enumerate(row):
            if value:
                writers[place](line, place, value)


def _add_worksheet(workbook: Any, table: Table, page: int) -> list[Callable[[int, int, str], object]]:
    """Begin a worksheet with its header, and give the function that writes a value into each of its columns."""
    sheet = workbook.add_worksheet(table.name if page == 1 else f"{table.name} {page}")
    sheet.freeze_panes(1, 0)
    bold = workbook.add_format({"bold": True})

    def write_text(line: int, place: int, value: str, style: Any = None) -> None:
        text = _APOSTROPHE.sub("", value)
        if text.startswith("<r>"):  # the library would take it for its own XML, unless it comes in pieces
            sheet.write_rich_string(line, place, text[:1], text[1:2], text[2:])
        else:
            sheet.write_string(line, place, text, style)

    def write_number(line: int, place: int, value: str) -> None:
        if value.endswith("inf"):  # Excel has no such number
            write_text(line, place, value)
        else:
            sheet.write_number(line, place, float(value))

    def write_flag(line: int, place: int, value: str) -> None:
        sheet.write_boolean(line, place, value.lower() == "true")

    writers: dict[Kind, Callable[[int, int, str], object]] = {
        "text": write_text,
        "whole": write_number,
        "number": write_number,
        "flag": write_flag,
    }
    for place, column in enumerate(table.columns):
        least_width = _TEXT_WIDTH if column.kind == "text" else _NUMBER_WIDTH
        sheet.set_column(place, place, max(least_width, len(column.name) + 2))
        write_text(0, place, column.name, bold)
    return [writers[column.kind] for column in table.columns]
