"""Write the manual's pages of settings, commands and columns from the code. A test checks that they are current."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from typer.main import get_command

from napari_gametes import OocyteSettings, SpermSettings
from napari_gametes.analyses import ANALYSES
from napari_gametes.cli.main import app
from napari_gametes.core.cells import EXCLUSIONS, SCORED
from napari_gametes.core.columns import Column, Table
from napari_gametes.core.settings import Settings
from napari_gametes.oocyte.tracking.frame import EVENTS, TRACKED_SAMPLES, TRACKING_COLUMNS
from napari_gametes.sperm.ejaculate.columns import EJACULATES
from napari_gametes.sperm.tracking.columns import FIELDS, MOTILITY, MOTILITY_SAMPLES, TRACK_POINTS
from napari_gametes.study.groups.comparison import COMPARISON
from napari_gametes.study.limits import LIMIT_COLUMNS
from napari_gametes.study.results.run import ERRORS, UNPLACED
from napari_gametes.study.stills.summary import samples_table

NOTICE = "<!-- Written by scripts/reference_pages.py -->"
SETTINGS = """# Settings

The forms, the TOML files and Python share these names. `gametes settings sperm --out my.toml` writes the defaults.
A file may leave out any setting. An unknown name is refused, with the nearest known one.
"""
COMMANDS = """# Command line

Options win over a `--settings` file, the file over a [`--protocol`](install.md#protocols), and that over the defaults.

| Exit status | Meaning |
|---|---|
| 0 | All went well, also where no cell was found |
| 1 | A file failed and the others were written; a write, the cluster or the camera failed; or an internal error |
| 2 | A wrong call; nothing was changed |
"""
COLUMNS = """# Columns

The tables of a [results folder](formats.md#results-folder). Python's results and napari's features table have the same
columns. Read them by name, since a later release may add more. Without a pixel size, the µm columns are empty.

In `samples.csv`, each measure also has `<column>_mean` and `<column>_sd` over the scored or motile cells,
and each status has `excluded_<status>`. Each further class has `percent_<class>`, `ci_low_<class>` and
`ci_high_<class>`, and each defect tag the same with `tag_<tag>`.
"""


def section(title: str, header: Sequence[str], rows: Iterable[Sequence[str]], introduction: str = "") -> str:
    """Write a heading and a Markdown table, if there are rows for one."""
    lines = [f"| {' | '.join(row)} |" for row in rows]
    table = [f"| {' | '.join(header)} |", "|" + "---|" * len(header), *lines] if lines else []
    return "\n\n".join(filter(None, [f"## {title}", introduction, "\n".join(table)])) + "\n"


def settings_page() -> str:
    sections = []
    for title, kind in (("Both gametes", Settings), ("Sperm", SpermSettings), ("Oocytes", OocyteSettings)):
        rows = []
        for name, field in kind.model_fields.items():
            if (kind is Settings) == (name in Settings.model_fields and name not in ("classes", "min_cells")):
                value = list(field.default) if isinstance(field.default, tuple) else field.default
                default = "unset" if value is None else f"`{str(value).lower()}`"
                rows.append((f"`{name}`", default, field.description))
        sections.append(section(title, ("Name", "Default", "Meaning"), rows))
    return "\n".join([NOTICE, SETTINGS, *sections])


def commands_page() -> str:
    sections = []
    for name, group in get_command(app).commands.items():
        for subname, command in getattr(group, "commands", {"": group}).items():
            rows = []
            for parameter in command.params:
                option = parameter.opts[0] if parameter.opts[0].startswith("-") else ""
                words = f"{option} {parameter.metavar or ''}".strip().replace("|", "&#124;")
                meaning = f"{parameter.help} Required." if parameter.required else parameter.help
                rows.append((f"<code>{words}</code>", meaning))
            sections.append(section(f"gametes {name} {subname}".strip(), ("", ""), rows, command.help))
    return "\n".join([NOTICE, COMMANDS, *sections])


def columns_section(title: str, columns: Iterable[Column]) -> str:
    """List columns, with a measure's two units on one line."""
    by_meaning: dict[str, list[Column]] = {}
    for column in columns:
        by_meaning.setdefault(column.description, []).append(column)
    rows = [
        (", ".join(f"`{column.name}`" for column in same), units_of(same), meaning)
        for meaning, same in by_meaning.items()
    ]
    return section(title, ("Column", "Unit", "Meaning"), rows)


def units_of(columns: Iterable[Column]) -> str:
    return ", ".join(dict.fromkeys(column.unit for column in columns if column.unit))


def table_section(table: Table) -> str:
    return columns_section(f"{table.name}.csv", table.columns)


def columns_page() -> str:
    statuses = {SCORED: "It counts. It has no verdict if the sample's `note` says why not"} | EXCLUSIONS
    sections = [section("Status", ("`status`", "Meaning"), [(f"`{name}`", text) for name, text in statuses.items()])]
    for gamete, kind in ANALYSES.items():
        sections += map(table_section, (kind.cell_table, *kind.part_tables))
        analysis = kind.create(kind.settings_type())
        of_sample = [
            column
            for column in samples_table(analysis, analysis.percentages(())).columns
            if not column.name.startswith("excluded_") and not column.name.endswith(("_mean", "_sd"))
        ]
        sections.append(columns_section(f"samples.csv, {gamete}", of_sample))
    sections += map(table_section, (FIELDS, MOTILITY, TRACK_POINTS))
    of_motility = [column for column in MOTILITY_SAMPLES.columns if not column.name.endswith(("_mean", "_sd"))]
    sections.append(columns_section("samples.csv, motility", of_motility))
    sections.append(columns_section("samples.csv, added by limits", LIMIT_COLUMNS))
    sections += [table_section(EJACULATES), table_section(COMPARISON)]
    sections.append(columns_section("oocytes.csv, added by tracking", TRACKING_COLUMNS))
    sections.append(columns_section("samples.csv, oocyte tracking", TRACKED_SAMPLES.columns))
    sections += map(table_section, (EVENTS, ERRORS, UNPLACED))
    return "\n".join([NOTICE, COLUMNS, *sections])


PAGES = {"settings.md": settings_page, "command-line.md": commands_page, "columns.md": columns_page}

if __name__ == "__main__":
    for file, page in PAGES.items():
        (Path(__file__).parents[1] / "docs" / file).write_text(page(), "utf-8", newline="\n")
