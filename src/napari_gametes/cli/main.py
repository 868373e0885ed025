"""The `gametes` command."""

import atexit
import gc
import sys
import traceback
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import napari_gametes as gametes
from napari_gametes.cli import oocyte, options, protocol, sperm
from napari_gametes.core.errors import CameraError, ClusterError, GametesError, InputError, InternalError, WriteError

_GC_THRESHOLD = 100_000  # at Python's default of 700, garbage collection during imports takes a tenth of a short run

app = options.command_group("Analyse microscope images and videos of sperm and oocytes.")
app.add_typer(sperm.app, name="sperm")
app.add_typer(oocyte.app, name="oocyte")
app.add_typer(protocol.app, name="protocol")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"napari-gametes {gametes.__version__}")
        raise Exit


@app.callback()
def _options(
    version: Annotated[bool, Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


@app.command()
def view(
    paths: Annotated[
        list[Path] | None, Argument(metavar="[PATH]...", help="Images, folders or results folders.")
    ] = None,
) -> None:
    """Open napari with the plugin. Without a path, open a simulated sample."""
    if missing := [path for path in paths or () if not path.exists()]:
        raise InputError(f"There is no file or folder {missing[0]}.")
    try:
        from napari_gametes.plugin.launch import launch
    except ImportError as error:
        raise InputError(
            f'The viewer cannot start ({error}). In the napari-gametes folder, run: pip install ".[all]"'
        ) from error
    launch(paths or [])


@app.command()
def demo(out: options.Out) -> None:
    """Run both analyses, and the tracking, on simulated samples. Needs no display."""
    from napari_gametes.cli.demo import run_demo

    run_demo(out)


@app.command()
def rois(
    results: Annotated[Path, Argument(metavar="RESULTS", help="A results folder from `analyze`, or saved in napari.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder that gets one ROI set for each file.")],
    overwrite: Annotated[bool, Option("--overwrite", help="Replace ROI sets that are there already.")] = False,
) -> None:
    """Export the corrected outlines, and oocytes' polar bodies, as ROI sets for Fiji."""
    written = gametes.export_rois(results, out, overwrite=overwrite)
    print(f"ROI sets: {len(written)}, in {out}")


@app.command()
def qc(
    results: Annotated[Path, Argument(metavar="RESULTS", help="A results folder of any workflow.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder that gets the images.")],
) -> None:
    """Draw each field, and contact sheets of the most doubtful cells. Needs no display."""
    from napari_gametes.cli import console

    with console.progress_bar() as progress:
        written = gametes.write_qc_images(results, out, progress)
    print(f"Images: {len(written)}, in {out}")


@app.command()
def plots(
    results: Annotated[Path, Argument(metavar="RESULTS", help="A results folder that was made with a sheet.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder that gets the plots.")],
) -> None:
    """Export the plots that compare the groups, as SVG and PNG at print size."""
    print(f"Files: {len(gametes.write_group_plots(results, out))}, in {out}")


@app.command()
def settings(
    gamete: Annotated[options.Gamete, Argument(metavar="sperm|oocyte", help="The gamete.")],
    out: Annotated[Path | None, Option(metavar="FILE", help="Write to this new file.")] = None,
) -> None:
    """Print the default settings as commented TOML."""
    from napari_gametes.io.atomic import write_text

    text = (gametes.SpermSettings() if gamete == options.Gamete.sperm else gametes.OocyteSettings()).to_toml()
    if not out:
        print(text, end="")
    elif out.exists():
        raise InputError(f"{out} exists already. Choose another name.")
    else:
        write_text(out, text)


def main(arguments: list[str] | None = None) -> None:
    """Run the command. The exit status is 0 for success, 1 for a failure and 2 for invalid input."""
    gc.set_threshold(_GC_THRESHOLD)
    atexit.register(gc.freeze)  # or the exit would search every module for garbage
    if isinstance(sys.stdout, TextIOWrapper):  # a Windows pipe cannot encode every file name
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="gametes")
    except GametesError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, WriteError | ClusterError | CameraError | InternalError) else 2)
    except (OSError, MemoryError) as error:
        print(f"Error: {str(error) or 'There was not enough memory.'}", file=sys.stderr)
        sys.exit(1)
    except Exception as error:
        traceback.print_exc()
        print(f"Error: {InternalError.from_exception(error)}", file=sys.stderr)
        sys.exit(1)
