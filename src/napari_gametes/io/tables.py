"""CSV tables that are safe to open in a spreadsheet."""

import csv
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from napari_gametes.core.errors import InputError
from napari_gametes.io.atomic import atomic, write_text

# A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
_FORMULA = r"'*[=+\-@\t\r]"
BOM = "\ufeff"  # without it, Excel misreads accents and Chinese


def csv_text(table: pd.DataFrame, header: bool = True) -> str:
    table = table.copy()
    for name, column in table.items():
        if pd.api.types.is_float_dtype(column):
            table[name] = column.astype(float).round(4)
        elif pd.api.types.infer_dtype(column) == "boolean":
            table[name] = column.map({True: "true", False: "false"})
        elif pd.api.types.infer_dtype(column) == "string":
            table[name] = column.str.replace(f"^(?={_FORMULA})", "'", regex=True)
    return BOM * header + table.to_csv(index=False, header=header, lineterminator="\n", float_format="%.10g")


def write_table(path: Path, table: pd.DataFrame) -> None:
    write_text(path, csv_text(table))


@contextmanager
def table_writer(path: Path, columns: Sequence[str]) -> Iterator[Callable[[list[dict[str, Any]]], pd.DataFrame]]:
    """Yields a function that appends rows and returns them as a table. The file appears when the block ends."""
    with atomic(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        file.write(csv_text(pd.DataFrame(columns=list(columns))))

        def write(rows: list[dict[str, Any]]) -> pd.DataFrame:
            table = pd.DataFrame(rows, columns=list(columns))
            file.write(csv_text(table, header=False))
            return table

        yield write


def read_table(path: Path, columns: list[str]) -> pd.DataFrame:
    """A table as text, however a spreadsheet saved it again. It must have the given columns."""
    try:
        table = pd.read_csv(
            path, sep=None, engine="python", encoding="utf-8-sig", dtype=str, keep_default_na=False, index_col=False
        )
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    except (OSError, ValueError, csv.Error) as error:
        raise InputError(f"Cannot read {path}: {error}") from error
    table = table.rename(columns=lambda name: name.strip().lower().replace(" ", "_")).fillna("")
    if missing := [name for name in columns if name not in table]:
        raise InputError(
            f"{path} has no column '{missing[0]}'. Its first line must name the columns {', '.join(columns)}."
        )
    return (
        table.apply(lambda column: column.str.strip().str.replace(f"^'(?={_FORMULA})", "", regex=True))
        if len(table)
        else table
    )
