"""Columns and tables. A column is declared once; the CSV files, features table, report and manual derive from that."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, Protocol

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks

from napari_gametes.vision.arrays import Array

Rows = dict[str, Array]
"""Rows of a table, held as one (rows,) array a column. Unknown text is empty, a number NaN, and a flag None."""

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
        Its header.
    kind : {"text", "whole", "number", "flag"}
        A count that may be unknown is a `number`, since a `whole` cannot be.
    meaning : str
        Its line in the manual.
    unit : str
        Empty for a ratio, a count or text.
    is_headline : bool
        Whether the report's table of samples shows it.
    takes_classes : bool
        Whether a word typed into it, in napari's features table, becomes the cell's class.
    """

    name: str
    kind: Kind
    meaning: str
    unit: str = ""
    is_headline: bool = False
    takes_classes: bool = False


class ColumnGroup(Protocol):
    """Something that brings columns of its own, as a set of measures does."""

    @property
    def columns(self) -> Sequence[Column]:
        """The columns, in order."""


@dataclass(frozen=True, eq=False)
class Table:
    """One CSV file of a results folder.

    Attributes
    ----------
    name : str
        The file's name, without ``.csv``.
    contents : tuple of Column or ColumnGroup
        In order.
    """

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
        """Turn rows that were made one by one into columns. A column that the rows lack is left out."""
        present = [column for column in self.columns if not rows or column.name in rows[0]]
        return {
            column.name: np.array([row[column.name] for row in rows], dtype=DTYPES[column.kind]) for column in present
        }

    def data_frame(self, rows: Rows) -> pd.DataFrame:
        """Make a pandas table, in which unknown text is missing rather than empty.

        It is put together from one block a kind, since pandas's own constructor would take a fifth of the time
        that a video frame has.
        """
        columns = self.columns
        header, places_by_kind = _layout(tuple((column.name, column.kind) for column in columns))
        blocks: list[Any] = []
        for kind, places in places_by_kind.items():
            block: Array = np.array([rows[columns[place].name] for place in places], dtype=DTYPES[kind])
            if kind == "text":
                block[block == ""] = None
            blocks.append((block, np.array(places)))
        row_count = len(rows[columns[0].name])
        index = pd.RangeIndex.from_range(range(row_count))
        return create_dataframe_from_blocks(blocks, index, header.view())


@cache
def _layout(names_and_kinds: tuple[tuple[str, Kind], ...]) -> tuple[pd.Index, dict[Kind, list[int]]]:
    """Give a table's header, and the places of the columns of each kind."""
    places: dict[Kind, list[int]] = {}
    for place, (_, kind) in enumerate(names_and_kinds):
        places.setdefault(kind, []).append(place)
    return pd.Index([name for name, _ in names_and_kinds]), places


def joined_rows(parts: Iterable[Rows]) -> Rows:
    """Put one or more sets of rows with the same columns one after the other."""
    parts = list(parts)
    return {name: np.concatenate([rows[name] for rows in parts]) for name in parts[0]}


def each_row(rows: Rows) -> list[Row]:
    """Turn columns into rows of plain Python values."""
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
MACHINE_STATUS = Column("machine_status", "text", "The status that the machine gave")
CLASS = Column("class", "text", "A person's class where there is one, and otherwise the machine's", takes_classes=True)
MACHINE_CLASS = Column("machine_class", "text", "The class that the machine gave")
REVIEWED_CLASS = Column("reviewed_class", "text", "What a person said", takes_classes=True)
IS_DRAWN = Column("drawn", "flag", "Whether a person drew the cell, added it, or corrected its outline")
TAGS = Column("tags", "text", "The defect tags that a person gave it, with ; between them")
