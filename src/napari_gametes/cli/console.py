"""Option handling and console output that the commands share."""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import rich.console
import rich.progress
from typer import Exit

import napari_gametes as gametes
from napari_gametes.core.errors import InputError
from napari_gametes.core.progress import Progress
from napari_gametes.core.settings import Settings
from napari_gametes.io.discovery import Source
from napari_gametes.study.protocols.options import CallOptions, find_protocol
from napari_gametes.study.protocols.protocol import TRAINED_PARTS, Protocol
from napari_gametes.study.results.run import Command

if TYPE_CHECKING:
    from napari_gametes.sperm.ejaculate.assess import Assessment
    from napari_gametes.study.outputs import BatchResult
    from napari_gametes.study.workflow import Workflow

SettingsType = TypeVar("SettingsType", bound=Settings)
_MAX_LINES = 20


def settings_from(kind: type[SettingsType], file: Path | None, **options: Any) -> SettingsType:
    """Return settings in which options override the file, and the file overrides the defaults.

    An option that is None or False was not given, and keeps the file's value.
    """
    given = {name: value for name, value in options.items() if value is not False}
    if given.get("pixel_size") is not None:
        given["prefer_own_pixel_size"] = False
    return (kind.load(file) if file else kind()).changed(**given)


def with_protocol(
    name: str | None,
    objective: str | None,
    settings: SettingsType,
    model: Any = None,
    finder: Any = None,
    command: Command = "analyze",
) -> CallOptions[SettingsType]:
    """If a protocol is named, use it for everything that the options leave unset, and print a description of it."""
    if name is None:
        if objective is not None:
            raise InputError("An objective belongs to a protocol. Give --protocol too, or give --pixel-size.")
        return CallOptions(settings, model, finder)
    protocol = find_protocol(name, type(settings)).for_command(command)
    if objective is not None:
        protocol = protocol.with_objective(objective)
    chosen = CallOptions.from_call(type(settings), protocol, settings, model, finder, command)
    overridden = [
        setting
        for setting in protocol.settings.model_dump(exclude_defaults=True)
        if getattr(chosen.settings, setting) != getattr(protocol.settings, setting)
        and setting != "prefer_own_pixel_size"
    ]
    overridden += [kind for kind in TRAINED_PARTS if getattr(protocol, kind) not in (None, getattr(chosen, kind))]
    note = f" Options overrule its {', '.join(overridden)}." if overridden else ""
    print(f"Protocol {describe_protocol(protocol)}{note}", file=sys.stderr)  # `live` keeps the output for its JSON
    return chosen


def describe_protocol(protocol: Protocol) -> str:
    """Describe a protocol by its name, its calibration, and any finder and model."""
    sentences = [f"'{protocol.name}', revision {protocol.revision}.", protocol.calibration_summary]
    if protocol.command is None and (for_videos := protocol.for_command("track")).objective != protocol.objective:
        sentences.append(f"For videos: {for_videos.calibration_summary}")
    for kind in TRAINED_PARTS:
        if (path := getattr(protocol, kind)) is not None:
            sentences.append(f"{kind.capitalize()}: {path.stem}.")
    return " ".join(sentences)


def check_model_path(path: Path, overwrite: bool) -> None:
    """Check where a model will go before it is trained, so that neither the work nor an unrelated file is lost."""
    if path.is_dir() or (path.exists() and path.suffix.lower() != ".npz"):
        raise InputError(f"{path} exists and is not a model. Give a file name such as model.npz.")
    if (path.exists() or path.is_symlink()) and not overwrite:
        raise InputError(f"{path} exists already. Choose another name, or give --overwrite to replace it.")
    for folder in path.parents:
        if folder.is_file():
            raise InputError(f"The model cannot go into {folder}, which is a file.")


def save_trained(model: Any, report: object, path: Path, overwrite: bool, kind: str = "model") -> None:
    """Write a new model or finder, and print its evaluation."""
    check_model_path(path, overwrite)  # again, since another program may have taken the name during the training
    model.save(path)
    print(f"{report}\nThe {kind} is in {path}")


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Show progress on a terminal, and nothing in a pipe."""
    console = rich.console.Console(stderr=True)
    with rich.progress.Progress(
        rich.progress.TextColumn("{task.description}"),
        rich.progress.BarColumn(),
        rich.progress.MofNCompleteColumn(),
        rich.progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda done, total, text: bar.update(task, completed=done, total=total or None, description=text)


def show_grouping(sources: list[Source]) -> None:
    """Print how the files were grouped into samples."""
    file_counts = Counter(source.sample for source in sources)
    which = f", of which the first {_MAX_LINES} are" if len(file_counts) > _MAX_LINES else ""
    print(f"Files: {len(sources)}. Samples: {len(file_counts)}{which}:")
    for sample, count in list(file_counts.items())[:_MAX_LINES]:
        print(f"  {sample}: {count} {'file' if count == 1 else 'files'}", flush=True)


def show_result(result: "BatchResult") -> None:
    """Print a run's results, and exit with status 1 if a file failed or the workbook could not be written."""
    print("\n  ".join([f"Results are in {result.folder}", *result.lines(_MAX_LINES)]))
    if len(result.errors) or result.unwritten:
        raise Exit(1)


def show_assessment(assessment: "Assessment") -> None:
    """Print the verdicts of the last ejaculates, and exit with status 1 if any file failed."""
    lines = [f"{each.name}: {each.verdict or 'no verdict'}. {' '.join(each.reasons)}" for each in assessment.ejaculates]
    print("\n  ".join([f"Ejaculates: {len(lines)}, in {assessment.folder}", *lines[-_MAX_LINES:], *assessment.notes]))
    if any(figures.has_errors for each in assessment.ejaculates for figures in each.slides.values()):
        raise Exit(1)


def run_batch(
    kind: type["Workflow[Any]"], inputs: list[Path], out: Path, used: CallOptions[Any], **options: Any
) -> None:
    """Do as `analyze_files`, without loading the other workflows, and print the progress and the result."""
    from napari_gametes.study import batch

    with progress_bar() as progress:
        workflow = kind.create(used.settings, used.model, used.finder, progress)
        result = batch.run_batch(workflow, inputs, out, progress=progress, on_grouped=show_grouping, **options)
    show_result(result)


def export(model: Any, out: Path, with_pictures: bool) -> None:
    """Write a model to a new file, and print whether it includes its training images."""
    if out.exists():
        raise InputError(f"{out} exists already. Choose another name.")
    gametes.export_model(model, out, with_pictures)
    print(f"The model is in {out}, {'with' if with_pictures else 'without'} its training images.")
