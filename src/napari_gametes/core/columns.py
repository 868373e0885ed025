"""Column and table declarations, from which the CSV files, features table, report and manual are derived."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, Protocol

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks

from napari_gametes.vision.arrays import Array

Rows = dict[str, Array]
"""Rows of a table, as one (rows,) array per column. Unknown values are "" for text, NaN for numbers, None for flags."""

Row = dict[str, Any]
"""One row of a table."""

Kind = Literal["text", "whole", "number", "flag"]
DTYPES: dict[Kind, type] = {"text": object, "whole": np.int64, "number": np.float64, "flag": object}


@dataclass(frozen=True)
class Column:
    """One column of a table.

    Attributes
    ----------
    name : str
        The header.
    kind : {"text", "whole", "number", "flag"}
        The data type. A count that may be unknown is a `number`, because a `whole` number cannot be NaN.
    description : str
        The description in the manual.
    unit : str
        Empty for a ratio, a count or text.
    is_headline : bool
        Whether the report's table of samples shows the column.
    takes_classes : bool
        Whether text typed into the column, in napari's features table, sets the cell's class.
    """

    name: str
    kind: Kind
    description: str
    unit: str = ""
    is_headline: bool = False
    takes_classes: bool = False


class ColumnGroup(Protocol):
    """An object that contributes several columns, such as a set of measures."""

    @property
    def columns(self) -> Sequence[Column]:
        """The columns, in order."""


@dataclass(frozen=True, eq=False)
class Table:
    """One CSV file of a results folder: its `name` without ``.csv``, and its columns or column groups in order."""

    name: str
    contents: tuple[Column | ColumnGroup, ...]

    @property
    def columns(self) -> tuple[Column, ...]:
        """Every column, in order."""
        columns: list[Column] = []
        for item in self.contents:
            columns += [item] if isinstance(item, Column) else item.columns
        return tuple(columns)

    @property
    def names(self) -> list[str]:
        """Every column's name, in order."""
        return [column.name for column in self.columns]

    def rows_from(self, rows: Sequence[Row]) -> Rows:
        """Convert a list of rows to one array per column. Columns that the rows lack are left out."""
        present = [column for column in self.columns if not rows or column.name in rows[0]]
        return {
            column.name: np.array([row[column.name] for row in rows], dtype=DTYPES[column.kind]) for column in present
        }

    def data_frame(self, rows: Rows) -> pd.DataFrame:
        """Return a pandas table, in which unknown text is missing rather than empty.

        It is assembled from one block per kind, because pandas's constructor would take a fifth of the time that is
        available for a video frame.
        """
        columns = self.columns
        header, positions_by_kind = _layout(tuple((column.name, column.kind) for column in columns))
        blocks: list[Any] = []
        for kind, positions in positions_by_kind.items():
            block: Array = np.array([rows[columns[position].name] for position in positions], dtype=DTYPES[kind])
            if kind == "text":
                block[block == ""] = None
            blocks.append((block, np.array(positions)))
        row_count = len(rows[columns[0].name])
        index = pd.RangeIndex.from_range(range(row_count))
        return create_dataframe_from_blocks(blocks, index, header.view())


@cache
def _layout(names_and_kinds: tuple[tuple[str, Kind], ...]) -> tuple[pd.Index, dict[Kind, list[int]]]:
    """Return a table's header, and the positions of the columns of each kind."""
    positions: dict[Kind, list[int]] = {}
    for position, (_, kind) in enumerate(names_and_kinds):
        positions.setdefault(kind, []).append(position)
    return pd.Index([name for name, _ in names_and_kinds]), positions


def concatenate_rows(parts: Iterable[Rows]) -> Rows:
    """Concatenate one or more sets of rows that have the same columns."""
    parts = list(parts)
    return {name: np.concatenate([rows[name] for rows in parts]) for name in parts[0]}


def split_rows(rows: Rows) -> list[Row]:
    """Convert column arrays to a list of rows of plain Python values."""
    columns = [values.tolist() for values in rows.values()]
    return [dict(zip(rows, values, strict=True)) for values in zip(*columns, strict=True)]


SAMPLE = Column("sample", "text", "The sample's name", is_headline=True)
FILE = Column("file", "text", "The path below the input folder; with several folders, it starts with the folder's name")
FRAME = Column("frame", "whole", "The frame in that file, from 0")
LABEL = Column("label", "whole", "The cell's value in the mask")
PLACE = (SAMPLE, FILE, FRAME, LABEL)

CENTRE = (
    Column("y", "number", "The centroid's row, from the top", "px"),
    Column("x", "number", "The centroid's column, from the left", "px"),
)
STATUS = Column("status", "text", "`scored`, or why the cell does not count, after any correction")
MACHINE_STATUS = Column("machine_status", "text", "The status before any correction")
CLASS = Column("class", "text", "The user's class if there is one, or else the predicted class", takes_classes=True)
MACHINE_CLASS = Column("machine_class", "text", "The predicted class")
REVIEWED_CLASS = Column("reviewed_class", "text", "The class that the user assigned", takes_classes=True)
IS_DRAWN = Column("drawn", "flag", "Whether the user drew the cell, added it, or corrected its outline")
TAGS = Column("tags", "text", "The defect tags that the user assigned, separated by ;")
