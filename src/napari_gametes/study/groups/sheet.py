"""The sample sheet: a user's table that assigns samples to groups, and may have any other columns."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Self

import pandas as pd

from napari_gametes.core.columns import SAMPLE, Column, Table
from napari_gametes.core.errors import InputError
from napari_gametes.io.discovery import Source
from napari_gametes.io.read_table import read_table
from napari_gametes.io.tables import csv_text
from napari_gametes.study.groups.dilution import Dilution, Dilutions, dilution_columns
from napari_gametes.study.groups.names import (
    SampleNames,
    group_by_key,
    is_spreadsheet_error,
    is_unknown_placeholder,
    label_key,
    normalise_name,
    quote_names,
)

GROUP = "group"
ANIMAL = "animal"
MAX_GROUPS = 50  # every two are compared, which makes 1,225 tests of each measure

Details = dict[str, str]
"""One sample's values in a sheet, by column."""


@dataclass(frozen=True)
class Sheet:
    """A sample sheet, as it was typed. An empty sheet assigns no sample to a group.

    Attributes
    ----------
    columns : tuple of str
        All columns except `sample`. The first is `group`.
    rows : dict of int to Details
        The rows by their line number, including the `sample` column.
    name : str
        The name used in messages.
    """

    columns: tuple[str, ...] = ()
    rows: dict[int, Details] = field(default_factory=dict)
    name: str = field(default="The sheet", compare=False)

    def __bool__(self) -> bool:
        """Return whether the sheet has any rows."""
        return bool(self.rows)

    @classmethod
    def read(cls, path: str | Path) -> Self:
        """Read a CSV or .xlsx file that has the columns `sample` and `group` or a dilution, and at least one row."""
        path = Path(path)
        if not path.is_file():
            raise InputError(f"There is no sheet {path}.")
        sheet = cls.from_table(_read_sheet_table(path), str(path))
        if not sheet:
            raise InputError(f"{path} lists no sample below its header.")
        return sheet

    @classmethod
    def from_table(cls, table: pd.DataFrame, name: str) -> Self:
        """Make a sheet from a table of text, as `read_table` returns it."""
        columns = (GROUP, *(column for column in table.columns if column not in (SAMPLE.name, GROUP, "")))
        rows = table[[SAMPLE.name, *columns]].to_dict("index")
        return cls(columns, {line: row for line, row in rows.items() if any(row.values())}, name)

    @classmethod
    def from_samples(cls, samples: Sequence[str]) -> Self:
        """Return a blank sheet with a row for each sample."""
        rows = [{SAMPLE.name: sample, GROUP: "", ANIMAL: ""} for sample in samples]
        return cls((GROUP, ANIMAL), dict(enumerate(rows, start=2)))

    def as_csv(self) -> str:
        """Return the sheet as CSV text, or "" if it is empty."""
        return csv_text(pd.DataFrame(self.rows.values(), columns=[SAMPLE.name, *self.columns])) if self else ""

    def as_typed(self, samples: Sequence[str]) -> dict[str, Details]:
        """Return the row of each sample that has one, with the values as they were typed."""
        return {sample: self.rows[lines[0]] for sample, lines in self._lines_by_sample(samples).items() if lines}

    def edited(self, samples: Sequence[str], changes: Mapping[str, Details]) -> "Sheet":
        """Return a copy with some values changed, or an empty sheet if no value is left.

        `changes` are keyed by sample. Missing columns are added, and so is a row for each of the study's `samples` that
        has none. The rows of other studies' samples are kept.
        """
        named = [column for details in changes.values() for column in details]
        columns = tuple(dict.fromkeys([GROUP, *self.columns, *named]))
        blank = dict.fromkeys(columns, "")
        rows = {line: blank | row for line, row in self.rows.items()}
        free_lines = count(max(rows, default=1) + 1)
        for sample, lines in self._lines_by_sample(samples).items():
            for line in lines or [next(free_lines)]:
                rows[line] = rows.get(line, blank | {SAMPLE.name: sample}) | changes.get(sample, {})
        if not any(row[column] for row in rows.values() for column in columns):
            return Sheet()
        return Sheet(columns, rows, self.name)

    def applied_to(self, samples: Sequence[str]) -> "Groups":
        """Match the rows to a study's samples.

        An `InputError` is raised if a row matches two samples, or if two rows for one sample disagree.
        """
        if not self:
            return Groups()
        rows, notes = self._unify_spellings()
        names = SampleNames(samples)
        details: dict[str, Details] = {}
        first_lines: dict[str, int] = {}
        unknown_samples = []
        for line, row in rows.items():
            typed = self.rows[line][SAMPLE.name]
            matches = names.find_matches(typed)
            if len(matches) > 1:
                raise InputError(
                    f"{self.name}, line {line}: '{typed}' may be any of the samples {quote_names(matches)}. "
                    "Write the name exactly; in a spreadsheet, make the column text."
                )
            if not typed:
                notes.append(f"Line {line} of the sheet names no sample, and was skipped.")
            elif not matches:
                unknown_samples.append(typed)
            elif details.setdefault(matches[0], row) != row:
                raise InputError(
                    f"{self.name}: lines {first_lines[matches[0]]} and {line} both describe the sample '{matches[0]}', "
                    "and disagree. Keep one."
                )
            else:
                first_lines.setdefault(matches[0], line)
        ungrouped = [sample for sample in dict.fromkeys(samples) if not details.get(sample, {}).get(GROUP)]
        groups = Groups(
            self.columns, details, list(dict.fromkeys(unknown_samples)), ungrouped, notes, Dilutions(rows.values())
        )
        if len(groups.names) > MAX_GROUPS:
            raise InputError(f"{self.name} has {len(groups.names)} groups. At most {MAX_GROUPS} can be compared.")
        return groups

    def _lines_by_sample(self, samples: Sequence[str]) -> dict[str, list[int]]:
        """Return the lines that unambiguously name each sample."""
        names = SampleNames(samples)
        lines: dict[str, list[int]] = {sample: [] for sample in samples}
        for line, row in self.rows.items():
            matches = names.find_matches(row[SAMPLE.name])
            if len(matches) == 1:
                lines[matches[0]].append(line)
        return lines

    def _unify_spellings(self) -> tuple[dict[int, Details], list[str]]:
        """Return the rows without `sample`, with the first spelling of each group and animal, and notes on this."""
        rows = {line: {column: row[column] for column in self.columns} for line, row in self.rows.items()}
        notes = []
        for column in (name for name in self.columns if name in (GROUP, ANIMAL)):
            for row in rows.values():
                # "None" can be a treatment. As an animal, it would merge unrelated samples and pair them.
                if is_spreadsheet_error(row[column]) or (column == ANIMAL and is_unknown_placeholder(row[column])):
                    row[column] = ""
            typed = [normalise_name(row[column]) for row in rows.values() if row[column]]
            key: Callable[[str], str] = label_key
            if column == GROUP and len(group_by_key(typed, label_key)) == 1 and len(set(typed)) > 1:
                # Genotypes such as Aa and aa would leave nothing to compare if they were merged.
                key = normalise_name
                notes.append(f"The groups {quote_names(list(dict.fromkeys(typed)))} look alike, but were kept apart.")
            spellings = group_by_key(typed, key)
            for row in rows.values():
                row[column] = spellings.get(key(row[column]), [""])[0]
            notes += [f"{quote_names(own)} were taken as one {column}." for own in spellings.values() if len(own) > 1]
        return rows, notes


@dataclass(frozen=True)
class Groups:
    """A sheet, applied to a study's samples.

    Attributes
    ----------
    columns : tuple of str
        The sheet's columns except `sample`. Empty without a sheet.
    details : mapping of str to Details
        By the sample's name in the tables, in the sheet's order.
    unknown_samples : sequence of str
        The sheet's names that match no sample.
    ungrouped : sequence of str
        The samples that the sheet omits or assigns to no group.
    notes : sequence of str
        The assumptions that were made in reading the sheet.
    dilutions : Dilutions
        How the sheet states dilutions, if it does.
    """

    columns: tuple[str, ...] = ()
    details: Mapping[str, Details] = field(default_factory=dict)
    unknown_samples: Sequence[str] = ()
    ungrouped: Sequence[str] = ()
    notes: Sequence[str] = ()
    dilutions: Dilutions = field(default_factory=Dilutions, compare=False)

    @property
    def names(self) -> list[str]:
        """The groups that have a sample, in the sheet's order."""
        return list(dict.fromkeys(row[GROUP] for row in self.details.values() if row[GROUP]))

    def dilution_of(self, sample: str, default: float) -> Dilution:
        """Return a sample's dilution, given the `default` from the settings."""
        return self.dilutions.read(self.details.get(sample, {}), default)

    def members(self, group: str) -> list[str]:
        """List a group's samples."""
        return [sample for sample, row in self.details.items() if row[GROUP] == group]

    def describe(self, in_full: bool = False) -> list[str]:
        """Return the `notes`, after those on unknown and ungrouped samples. `in_full` lists all of their names."""
        warnings = []
        for title, names in (
            ("In the sheet, but not among the samples", self.unknown_samples),
            (
                "Samples that the sheet puts in no group, and that are not compared",
                self.ungrouped if self.names else (),
            ),
        ):
            if names:
                warnings.append(f"{title}: {quote_names(names, most=None) if in_full else quote_names(names)}.")
        return [*warnings, *self.notes]

    def add_columns_to(self, table: Table) -> Table:
        """Add the sheet's columns to a table, after its `sample`."""
        added = [Column(header, "text", "From the sheet") for header in self._headers(table.names).values()]
        sample, *others = table.columns
        return Table(table.name, (sample, *added, *others))

    def values_for(self, sample: str, table: Table) -> Details:
        """Return a sample's values for the columns that `add_columns_to` adds to a table."""
        details = self.details.get(sample, {})
        return {header: details.get(column, "") for column, header in self._headers(table.names).items()}

    def _headers(self, taken: Collection[str]) -> dict[str, str]:
        """Return each column's header in a table. A name that is taken, such as `note`, becomes `sheet_note`."""
        headers: dict[str, str] = {}
        for column in self.columns if SAMPLE.name in taken else ():
            header = column
            while header in taken or (header != column and header in (*self.columns, *headers.values())):
                header = f"sheet_{header}"
            headers[column] = header
        return headers


def _read_sheet_table(path: Path) -> pd.DataFrame:
    """Read a sheet's file. One that gives dilutions needs no column of groups."""
    try:
        return read_table(path, [SAMPLE.name, GROUP])
    except InputError:
        table = read_table(path, [SAMPLE.name])
        if not dilution_columns(table.columns):
            raise
        return table.assign(**{GROUP: ""})


def samples_of(sources: Iterable[Source]) -> list[str]:
    """List the samples of some files, in their order."""
    return list(dict.fromkeys(source.sample for source in sources))


def read_checked_sheet(path: str | Path, samples: Sequence[str]) -> Sheet:
    """Read a sheet that a user gave, and refuse one that is ambiguous or belongs to another study."""
    sheet = Sheet.read(path)
    groups = sheet.applied_to(samples)
    if not groups.details:
        raise InputError(
            f"{path} names none of the samples. It has {quote_names(groups.unknown_samples) or 'no names'}, "
            f"and the samples are {quote_names(groups.ungrouped)}. "
            "Use those names, or change how files are grouped into samples."
        )
    return sheet
