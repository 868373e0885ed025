"""A sample library's manifest. People edit it in spreadsheets, so whatever they put there is written back as it was."""

import csv
import io
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from napari_gametes.core.errors import InputError
from napari_gametes.io.atomic import write_text
from napari_gametes.io.tables import BOM

COLUMNS = ("file", "source", "y", "x", "labelled_by")

_SEPARATORS = ",;\t|"
_FORMULA = re.compile(r"'*[=+\-@]")  # a spreadsheet runs a cell that starts so, unless an apostrophe comes first


@dataclass(eq=False)
class Row:
    """One line of a manifest.

    Attributes
    ----------
    cells : list of str
        As they stand in the file.
    positions : dict of str to int
        Where each of the `COLUMNS` is among them.
    """

    cells: list[str]
    positions: dict[str, int]

    def __getitem__(self, column: str) -> str:
        """Give a cell's text, without the spaces around it or the apostrophe before a formula."""
        position = self.positions[column]
        text = self.cells[position].strip() if position < len(self.cells) else ""
        return text.removeprefix("'") if _FORMULA.match(text) else text

    def __setitem__(self, column: str, text: str) -> None:
        """Set a cell's text."""
        position = self.positions[column]
        self.cells += [""] * (position + 1 - len(self.cells))
        self.cells[position] = f"'{text}" if _FORMULA.match(text) else text

    @property
    def path(self) -> PurePosixPath:
        """Its `file`, in lower case and with forward slashes."""
        return PurePosixPath(self["file"].replace("\\", "/").lower())

    @property
    def has_notes(self) -> bool:
        """Whether a person has written in a column of their own."""
        known = self.positions.values()
        return any(cell.strip() for position, cell in enumerate(self.cells) if position not in known)


class Manifest:
    """The rows of a manifest, with its own separator, titles, columns and order.

    Parameters
    ----------
    path : Path
        The file, in the library's folder. It need not exist yet.

    Attributes
    ----------
    rows : list of Row
        Those below the header.

    Raises
    ------
    InputError
        If the file cannot be read, or has no header.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._separator, lines, header = _parsed(path)
        self._top = lines[: header + 1]
        names = _column_names(lines[header])
        if repeated := [column for column in COLUMNS if names.count(column) > 1]:
            raise InputError(f"{path} has two columns named '{repeated[0]}'. Rename one.")
        self._positions = {column: names.index(column) for column in COLUMNS}
        self.rows = [Row(cells, self._positions) for cells in lines[header + 1 :]]

    def new_row(self) -> Row:
        """Add an empty row at the end."""
        row = Row([""] * len(self._top[-1]), self._positions)
        self.rows.append(row)
        return row

    def rows_of(self, files: list[Path]) -> dict[Path, Row]:
        """Find each file's row: by its path, or else by its name, so that a row follows a file that was moved.

        Parameters
        ----------
        files : list of Path
            Every patch in the library.

        Returns
        -------
        dict of Path to Row
            Without the files that have no row.

        Raises
        ------
        InputError
            If a row could mean several files, or a file's rows disagree.
        """
        rows_named = defaultdict(list)
        for row in self.rows:
            rows_named[row.path.name].append(row)
        files_named = defaultdict(list)
        for file in files:
            files_named[file.name.lower()].append(file)

        found = {}
        for name, namesakes in files_named.items():
            spare_rows = rows_named[name]
            for file in sorted(namesakes, key=lambda file: len(file.parts), reverse=True):
                if own_rows := [row for row in spare_rows if self.lists_at(row, file)]:
                    found[file] = self._agreed(own_rows)
                    spare_rows = [row for row in spare_rows if row not in own_rows]
            unlisted = [file for file in namesakes if file not in found]
            bare_rows = [row for row in spare_rows if len(row.path.parts) == 1]
            if bare_rows and len(unlisted) > 1:
                raise InputError(
                    f"In {self._path}, '{bare_rows[0]['file']}' could mean {unlisted[0]} or {unlisted[1]}. "
                    "Give the file with its subfolder."
                )
            if spare_rows and len(unlisted) == 1:
                found[unlisted[0]] = spare_rows[-1]
        return found

    def lists_at(self, row: Row, file: Path) -> bool:
        """Tell whether a row gives a file's present place. It may put any folders before the library's own."""
        parts = tuple(part.lower() for part in file.relative_to(self._path.parent).parts)
        return row.path.parts[-len(parts) :] == parts

    def save(self) -> None:
        """Write the file, whole or not at all."""
        text = io.StringIO()
        writer = csv.writer(text, delimiter=self._separator, lineterminator="\n")
        writer.writerows(self._top)
        writer.writerows(row.cells for row in self.rows)
        write_text(self._path, BOM + text.getvalue())

    def _agreed(self, rows: list[Row]) -> Row:
        """Give the first of one file's rows, which must all say the same."""
        if len({(row["source"], row["labelled_by"].lower()) for row in rows}) > 1:
            raise InputError(f"{self._path} has rows for '{rows[0]['file']}' that disagree. Keep one of them.")
        return rows[0]


def _parsed(path: Path) -> tuple[str, list[list[str]], int]:
    """Give a manifest's separator, its lines as cells, and which line is the header."""
    if not path.exists():
        return ",", [list(COLUMNS)], 0
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error}") from error

    for header_line in text.split("\n"):
        for separator in _SEPARATORS:
            if _is_header(header_line.replace('"', "").split(separator)):
                lines = _cells_of(text, separator, path)
                for number, cells in enumerate(lines):
                    if _is_header(cells):
                        return separator, lines, number
    raise InputError(f"{path} has no line that names the columns {', '.join(COLUMNS)}.")


def _cells_of(text: str, separator: str, path: Path) -> list[list[str]]:
    """Split a manifest's text. A quotation mark that is never closed would swallow rows, so it is refused."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        return list(reader)
    except csv.Error as error:
        raise InputError(
            f"Cannot read {path} at line {reader.line_num}: {error}. Check its quotation marks."
        ) from error


def _is_header(cells: list[str]) -> bool:
    """Tell whether a line names all of the `COLUMNS`."""
    return set(_column_names(cells)) >= set(COLUMNS)


def _column_names(cells: list[str]) -> list[str]:
    """Spell a header's cells as `COLUMNS` does."""
    return [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in cells]
