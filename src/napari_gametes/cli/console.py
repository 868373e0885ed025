"""What the commands print."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from rich import progress as bars
from rich.console import Console
from typer import Exit

import napari_gametes as core
from napari_gametes.core.errors import InputError
from napari_gametes.core.progress import Progress
from napari_gametes.core.settings import Settings
from napari_gametes.io.discovery import Source

if TYPE_CHECKING:
    from napari_gametes.batch.run import BatchResult

S = TypeVar("S", bound=Settings)
_MAX_LINES = 20


def settings_from(kind: type[S], file: Path | None, **options: Any) -> S:
    """Options win over the file, and the file over the defaults."""
    return (kind.load(file) if file else kind()).changed(**options)


def check_model_path(path: Path) -> None:
    """Checked before the training, so that neither the work nor an unrelated file is lost."""
    if path.is_dir() or (path.exists() and path.suffix.lower() != ".npz"):
        raise InputError(f"{path} exists and is not a model. Give a file name such as model.npz.")


@contextmanager
def progress_bar() -> Iterator[Progress]:
    console = Console(stderr=True)
    columns = (
        bars.TextColumn("{task.description}"),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
    )
    with bars.Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda done, total, text: bar.update(task, completed=done, total=total or None, description=text)


def show_grouping(sources: list[Source]) -> None:
    files = Counter(source.sample for source in sources)
    print(
        f"Files: {len(sources)}. Samples: {len(files)}"
        + (f", of which the first {_MAX_LINES} are:" if len(files) > _MAX_LINES else ":")
    )
    for sample, count in list(files.items())[:_MAX_LINES]:
        print(f"  {sample}: {count} file{'s' * (count != 1)}", flush=True)


def show_result(result: "BatchResult") -> None:
    """Ends with status 1 if a file failed."""
    print("\n  ".join([f"Results are in {result.folder}", *result.lines(_MAX_LINES)]))
    if len(result.errors):
        raise Exit(1)


def run_batch(inputs: list[Path], out: Path, settings: Settings, **options: Any) -> None:
    with progress_bar() as progress:
        result = core.analyze_files(inputs, out, settings, progress=progress, on_grouped=show_grouping, **options)
    show_result(result)
