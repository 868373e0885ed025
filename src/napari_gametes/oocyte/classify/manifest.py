"""A sample library's manifest, which users edit in spreadsheets.

It is decoded, and its columns are recognised, as for any other table. But `read_table` drops titles, empty rows and the
separator, which must be written back as the user left them, so the rows are kept here as lists of cells.
"""

import csv
import io
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from napari_gametes.core.errors import InputError
from napari_gametes.core.formats import read_text
from napari_gametes.io.atomic import write_text
from napari_gametes.io.read_table import column_name
from napari_gametes.io.tables import BOM, FORMULA

COLUMNS = ("file", "source", "y", "x", "labelled_by")

_SEPARATORS = ",;\t|"


@dataclass(eq=False)
class Row:
    """One line of a manifest.

    Attributes
    ----------
    cells : list of str
        Exactly as in the file.
    positions : dict of str to int
        The index in `cells` of each of the `COLUMNS`.
    """

    cells: list[str]
    positions: dict[str, int]

    def __getitem__(self, column: str) -> str:
        """Return a cell's text, without surrounding spaces or the apostrophe that escapes a formula."""
        position = self.positions[column]
        text = self.cells[position].strip() if position < len(self.cells) else ""
        return text.removeprefix("'") if re.match(FORMULA, text) else text

    def __setitem__(self, column: str, text: str) -> None:
        """Set a cell's text, escaping anything that a spreadsheet would run as a formula."""
        position = self.positions[column]
        self.cells += [""] * (position + 1 - len(self.cells))
        self.cells[position] = f"'{text}" if re.match(FORMULA, text) else text

    @property
    def path(self) -> PurePosixPath:
        """Its `file`, in lower case and with forward slashes."""
        return PurePosixPath(self["file"].replace("\\", "/").lower())

    @property
    def has_notes(self) -> bool:
        """Whether the user has written anything in an extra column."""
        known = self.positions.values()
        return any(cell.strip() for position, cell in enumerate(self.cells) if position not in known)


class Manifest:
    """The manifest at a path in a library's folder, with its own separator, titles, columns and order.

    The file need not exist yet. The constructor raises an `InputError` if it cannot be read or has no header.

    Attributes
    ----------
    rows : list of Row
        The lines below the header.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._separator, lines, header = _parse(path)
        self._header_lines = lines[: header + 1]
        names = _column_names(lines[header])
        if repeated := [column for column in COLUMNS if names.count(column) > 1]:
            raise InputError(f"{path} has two columns named '{repeated[0]}'. Rename one.")
        self._positions = {column: names.index(column) for column in COLUMNS}
        self.rows = [Row(cells, self._positions) for cells in lines[header + 1 :]]

    def new_row(self) -> Row:
        """Add an empty row at the end."""
        row = Row([""] * len(self._header_lines[-1]), self._positions)
        self.rows.append(row)
        return row

    def rows_of(self, files: list[Path]) -> dict[Path, Row]:
        """Match all of the library's files to their rows, by path or else by name, so that a moved file keeps its row.

        Files without a row are left out. An `InputError` is raised if a row is ambiguous, or if a file's rows disagree.
        """
        rows_named = defaultdict(list)
        for row in self.rows:
            rows_named[row.path.name].append(row)
        files_named = defaultdict(list)
        for file in files:
            files_named[file.name.lower()].append(file)

        found = {}
        for name, same_name in files_named.items():
            unmatched_rows = rows_named[name]
            for file in sorted(same_name, key=lambda file: len(file.parts), reverse=True):
                if own_rows := [row for row in unmatched_rows if self.lists_at(row, file)]:
                    found[file] = self._first_if_consistent(own_rows)
                    unmatched_rows = [row for row in unmatched_rows if row not in own_rows]
            unlisted = [file for file in same_name if file not in found]
            bare_rows = [row for row in unmatched_rows if len(row.path.parts) == 1]
            if bare_rows and len(unlisted) > 1:
                raise InputError(
                    f"In {self._path}, '{bare_rows[0]['file']}' could mean {unlisted[0]} or {unlisted[1]}. "
                    "Give the file with its subfolder."
                )
            if unmatched_rows and len(unlisted) == 1:
                found[unlisted[0]] = unmatched_rows[-1]
        return found

    def lists_at(self, row: Row, file: Path) -> bool:
        """Return whether a row has a file's current path. The row may prefix it with any other folders."""
        parts = tuple(part.lower() for part in file.relative_to(self._path.parent).parts)
        return row.path.parts[-len(parts) :] == parts

    def save(self) -> None:
        """Write the file atomically."""
        text = io.StringIO()
        writer = csv.writer(text, delimiter=self._separator, lineterminator="\n")
        writer.writerows(self._header_lines)
        writer.writerows(row.cells for row in self.rows)
        write_text(self._path, BOM + text.getvalue())

    def _first_if_consistent(self, rows: list[Row]) -> Row:
        """Return the first of one file's rows, after checking that they all agree."""
        if len({(row["source"], row["labelled_by"].lower()) for row in rows}) > 1:
            raise InputError(f"{self._path} has rows for '{rows[0]['file']}' that disagree. Keep one of them.")
        return rows[0]


def _parse(path: Path) -> tuple[str, list[list[str]], int]:
    """Return a manifest's separator, its lines as lists of cells, and the index of the header line."""
    if not path.exists():
        return ",", [list(COLUMNS)], 0
    try:
        text = read_text(path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error}") from error

    for header_line in text.splitlines():
        for separator in _SEPARATORS:
            if _is_header(header_line.replace('"', "").split(separator)):
                lines = _split_cells(text, separator, path)
                for number, cells in enumerate(lines):
                    if _is_header(cells):
                        return separator, lines, number
    raise InputError(f"{path} has no line that names the columns {', '.join(COLUMNS)}.")


def _split_cells(text: str, separator: str, path: Path) -> list[list[str]]:
    """Split a manifest's text. An unclosed quotation mark would swallow rows, so it is an error."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        return list(reader)
    except csv.Error as error:
        raise InputError(
            f"Cannot read {path} at line {reader.line_num}: {error}. Check its quotation marks."
        ) from error


def _is_header(cells: list[str]) -> bool:
    """Return whether a line names all of the `COLUMNS`."""
    return set(_column_names(cells)) >= set(COLUMNS)


def _column_names(cells: list[str]) -> list[str]:
    """Normalise a header's cells to the spelling of `COLUMNS`."""
    return [column_name(cell.replace("-", " ")) for cell in cells]
