"""Write docs/settings.md and docs/command-line.md from the code. A test checks that they are current."""

from pathlib import Path

from typer.main import get_command

from napari_gametes import OocyteSettings, SpermSettings
from napari_gametes.cli.main import app
from napari_gametes.core.settings import Settings

NOTICE = "<!-- Written by scripts/reference_pages.py -->"
SETTINGS = """# Settings

The forms, the TOML files and Python share these names. `gametes settings sperm --out my.toml` writes the defaults.
A file may leave out any setting. An unknown name is refused, with the nearest known one.
"""
COMMANDS = """# Command line

Options win over a `--settings` file, and the file over the defaults.

| Exit status | Meaning |
|---|---|
| 0 | All went well, also where no cell was found |
| 1 | A file failed and the others were written; or a write or the camera failed |
| 2 | A wrong call; nothing was changed |
"""


def settings_page() -> str:
    lines = [NOTICE, SETTINGS]
    for title, kind in (("Both gametes", Settings), ("Sperm", SpermSettings), ("Oocytes", OocyteSettings)):
        lines += [f"## {title}\n", "| Name | Default | Meaning |", "|---|---|---|"]
        for name, field in kind.model_fields.items():
            if kind is Settings or name not in Settings.model_fields:
                default = "unset" if field.default is None else f"`{str(field.default).lower()}`"
                lines.append(f"| `{name}` | {default} | {field.description} |")
        lines.append("")
    return "\n".join(lines)


def commands_page() -> str:
    lines = [NOTICE, COMMANDS]
    for name, group in get_command(app).commands.items():
        for subname, command in getattr(group, "commands", {"": group}).items():
            lines += [f"## gametes {name} {subname}".strip() + "\n", f"{command.help}\n", "| | |", "|---|---|"]
            for parameter in command.params:
                option = parameter.opts[0] if parameter.opts[0].startswith("-") else ""
                words = f"{option} {parameter.metavar or ''}".strip().replace("|", "&#124;")
                lines.append(f"| <code>{words}</code> | {parameter.help}{' Required.' * parameter.required} |")
            lines.append("")
    return "\n".join(lines)


PAGES = {"settings.md": settings_page, "command-line.md": commands_page}

if __name__ == "__main__":
    for file, page in PAGES.items():
        (Path(__file__).parents[1] / "docs" / file).write_text(page(), "utf-8", newline="\n")
