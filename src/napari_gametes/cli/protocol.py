"""``gametes protocol ...``. Each command imports its own dependencies, so that --help is fast."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import napari_gametes as gametes
from napari_gametes.cli import options
from napari_gametes.core.errors import InputError

app = options.command_group("List, start, export and import protocols.")


@app.command("list")
def list_() -> None:
    """Print each protocol's name, calibration, finder and model."""
    from napari_gametes.cli import console

    names = gametes.protocol_names()
    if not any(names.values()):
        print("There is no protocol yet. Set one up in napari, or import one.")
    for gamete, own in names.items():
        for name in own:
            try:
                print(f"{gamete}: {console.describe_protocol(gametes.load_protocol(name, gamete))}")
            except gametes.GametesError as error:
                print(f"{gamete}: '{name}' cannot be used. {error}")


@app.command()
def start(species: Annotated[str, Argument(metavar="boar|bull|human", help="Whose published limits to use.")]) -> None:
    """Add a sperm protocol with a species' published limits, for `gametes sperm assess`."""
    protocol = gametes.add_starting_point(species)
    print(f"Added the sperm protocol '{protocol.name}'. Source: {dict(protocol.settings)['limits_source']}")


@app.command()
def export(
    gamete: Annotated[options.Gamete, Argument(metavar="sperm|oocyte", help="The protocol's gamete.")],
    name: Annotated[str, Argument(metavar="NAME", help="The protocol's name in napari.")],
    out: options.NewModelOut,
    with_pictures: Annotated[
        bool, Option("--with-pictures", help="Include the model's training images and the labelled cells.")
    ] = False,
) -> None:
    """Write a protocol as one file, with its finder and model."""
    if out.exists():
        raise InputError(f"{out} exists already. Choose another name.")
    gametes.export_protocol(gametes.load_protocol(name, gamete.value), out, with_pictures)
    print(f"The protocol is in {out}, {'with' if with_pictures else 'without'} images.")


@app.command("import")
def import_(file: Annotated[Path, Argument(metavar="FILE", help="An exported protocol.")]) -> None:
    """Import a protocol. If its name is taken, a number is added to it."""
    protocol = gametes.import_protocol(file)
    print(f"Imported as the {protocol.gamete} protocol '{protocol.name}'.")


@app.command()
def cells(
    gamete: Annotated[options.Gamete, Argument(metavar="sperm|oocyte", help="The protocol's gamete.")],
    name: Annotated[str, Argument(metavar="NAME", help="The protocol's name in napari.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new or empty folder.")],
) -> None:
    """Write a protocol's labelled cells as class folders, which `train` reads."""
    written = gametes.export_labelled_cells(gametes.load_protocol(name, gamete.value), out)
    print(f"Cells: {', '.join(f'{name} {count}' for name, count in sorted(written.items()))}. They are in {out}")
