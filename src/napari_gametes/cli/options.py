"""Options that several commands share. This module imports little, so that --help is fast."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

Inputs = Annotated[list[Path], Argument(metavar="INPUT...", help="Files, or folders to search.", show_default=False)]
Out = Annotated[Path, Option(metavar="DIR", help="The results folder.")]
ModelOut = Annotated[Path, Option(metavar="FILE", help="The model file to write.")]
OverwriteModel = Annotated[bool, Option("--overwrite", help="Replace the model file if it exists.")]
ModelIn = Annotated[Path, Argument(metavar="MODEL", help="A trained model.")]
NewModelOut = Annotated[Path, Option(metavar="FILE", help="The new file to write.")]
WithPictures = Annotated[
    bool, Option("--with-pictures", help="Include the training images, so that it can be refitted.")
]
SettingsFile = Annotated[
    Path | None, Option("--settings", metavar="FILE", help="A TOML file, as from `gametes settings`.")
]
Protocol = Annotated[
    str | None, Option(metavar="NAME|FILE", help="A protocol from napari, or its exported file. Options override it.")
]
Objective = Annotated[
    str | None, Option(metavar="NAME", help="One of the protocol's objectives; by default its selected one.")
]
PixelSize = Annotated[float | None, Option(metavar="UM", help="Micrometres per pixel; by default from each file.")]
SampleBy = Annotated[
    str | None, Option(metavar="folder|file|REGEX", help="How files are grouped into samples; by default by folder.")
]
Stack = Annotated[
    str | None, Option(metavar="frames|channels", help="How to read a stack whose file does not name its axes.")
]
Channel = Annotated[int | None, Option(metavar="N", help="The channel to analyse, from 0.")]
Region = Annotated[
    str | None, Option(metavar='"Y,X Y,X ..."', help="List only the cells in this rectangle or polygon, in pixels.")
]
Sheet = Annotated[
    Path | None, Option(metavar="FILE", help="A CSV or .xlsx table with the columns sample and group, to compare them.")
]
Limits = Annotated[str | None, Option(metavar='"NAME >= X; ..."', help="Limits by which each sample passes or fails.")]
Jobs = Annotated[int | None, Option(metavar="N", help="Worker processes; by default one per core.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this dask cluster.")]
AsPublished = Annotated[bool, Option("--as-published", help="Run only the paper's steps, with no network.")]
NoCorrections = Annotated[bool, Option("--no-corrections", help="Ignore the corrections that were made in napari.")]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace results of other inputs or settings. Corrections are kept.")
]


class Gamete(StrEnum):
    """The gamete argument of a command."""

    sperm = "sperm"
    oocyte = "oocyte"


def command_group(description: str) -> Typer:
    """Make a group of commands whose help is plain text."""
    return Typer(
        help=description,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
