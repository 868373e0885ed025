"""``gametes oocyte ...``. Each command imports its own dependencies, so that --help responds at once."""

import sys
from io import FileIO
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import napari_gametes as gametes
from napari_gametes.cli import options

app = options.command_group("Trace oocytes and find their polar bodies.")
_LABELLED_HELP = "A library with the subfolders positive and negative, or one subfolder of whole cells per class."
Library = Annotated[Path, Argument(metavar="DIR", help=_LABELLED_HELP)]
Model = Annotated[str | None, Option(metavar="FILE", help="A trained model; by default the bundled one.")]
TargetClock = Annotated[
    float | None, Option(metavar="HOUR", help="The target clock position of the polar body; by default 3.")
]


@app.command()
def analyze(
    inputs: options.Inputs,
    out: options.Out,
    model: Model = None,
    search: Annotated[str | None, Option(metavar="auto|curvature|ring", help="Where to look for polar bodies.")] = None,
    cosine_threshold: Annotated[
        float | None, Option(metavar="X", help="The cosine threshold of the curvature search; by default 0.707.")
    ] = None,
    as_published: options.AsPublished = False,
    protocol: options.Protocol = None,
    objective: options.Objective = None,
    settings: options.SettingsFile = None,
    pixel_size: options.PixelSize = None,
    sample_by: options.SampleBy = None,
    stack: options.Stack = None,
    channel: options.Channel = None,
    region: options.Region = None,
    sheet: options.Sheet = None,
    limits: options.Limits = None,
    no_corrections: options.NoCorrections = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Analyse still images into a results folder."""
    from napari_gametes.cli import console
    from napari_gametes.oocyte.stills.analysis import OocyteStills

    chosen = console.settings_from(
        gametes.OocyteSettings,
        settings,
        search=search,
        cosine_threshold=cosine_threshold,
        as_published=as_published,
        pixel_size=pixel_size,
        sample_by=sample_by,
        region=region,
        limits=limits,
        stack=stack,
        channel=channel,
    )
    if no_corrections:
        chosen = chosen.changed(use_corrections=False)
    used = console.with_protocol(protocol, objective, chosen, model)
    if cosine_threshold is not None and used.settings.search == "ring":
        raise gametes.GametesError("The ring search has no cosine threshold. Leave it out, or use --search auto.")
    console.run_batch(OocyteStills, inputs, out, used, sheet=sheet, jobs=jobs, scheduler=scheduler, overwrite=overwrite)


@app.command()
def track(
    sequence: Annotated[
        Path, Argument(metavar="INPUT", help="A video, a TIFF stack, a folder of frames or a recording.")
    ],
    out: options.Out,
    target_clock: TargetClock = None,
    model: Model = None,
    as_published: options.AsPublished = False,
    protocol: options.Protocol = None,
    objective: options.Objective = None,
    settings: options.SettingsFile = None,
    pixel_size: options.PixelSize = None,
    stack: options.Stack = None,
    channel: options.Channel = None,
    no_corrections: options.NoCorrections = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Track each oocyte and its polar body through a sequence."""
    from napari_gametes.cli import console
    from napari_gametes.io.camera.recording import RECORDING_LOG

    if target_clock is not None and (sequence / RECORDING_LOG).is_file():
        raise gametes.GametesError("A recording keeps the targets that it was made with. Leave --target-clock out.")
    chosen = console.settings_from(
        gametes.OocyteSettings,
        settings,
        target_clock=target_clock,
        as_published=as_published,
        pixel_size=pixel_size,
        stack=stack,
        channel=channel,
    )
    if no_corrections:
        chosen = chosen.changed(use_corrections=False)
    used = console.with_protocol(protocol, objective, chosen, model, command="track")
    with console.progress_bar() as progress:
        result = gametes.track_file(
            sequence, out, used.settings, model=used.model, overwrite=overwrite, progress=progress
        )
    console.show_result(result)


@app.command()
def live(
    source: Annotated[
        Path,
        Argument(metavar="SOURCE", help="A Micro-Manager .cfg file, of which only the camera is loaded, or a video."),
    ],
    target_clock: TargetClock = None,
    frames: Annotated[
        int | None, Option(metavar="N", min=1, help="Stop after this many results; by default at Ctrl+C.")
    ] = None,
    commands: Annotated[
        bool, Option("--commands", help="Take commands from the standard input, as one JSON object per line.")
    ] = False,
    record: Annotated[Path | None, Option(metavar="DIR", help="Keep the frames and events in this new folder.")] = None,
    frame_rate: Annotated[
        float | None, Option(metavar="HZ", help="The rate at which a video is replayed; by default its own.")
    ] = None,
    model: Model = None,
    as_published: options.AsPublished = False,
    protocol: options.Protocol = None,
    objective: options.Objective = None,
    settings: options.SettingsFile = None,
    pixel_size: options.PixelSize = None,
) -> None:
    """Track oocytes on a camera, and print each result as one line of JSON."""
    from napari_gametes.cli import console
    from napari_gametes.io.camera.replay import is_video

    chosen = console.settings_from(
        gametes.OocyteSettings,
        settings,
        target_clock=target_clock,
        as_published=as_published,
        pixel_size=pixel_size,
        frame_rate=frame_rate,
    )
    used = console.with_protocol(protocol, objective, chosen, model, command="track")
    control = gametes.TrackControl()
    if commands:
        # Unbuffered, since a buffer's lock would keep Python from exiting while the thread waits for a line.
        control.listen(FileIO(sys.stdin.fileno(), closefd=False))
    gametes.track_live(
        source if is_video(source) else gametes.open_camera(source),
        lambda result: print(result.to_json(), flush=True),
        settings=used.settings,
        model=used.model,
        frames=frames,
        control=control,
        record=record,
    )


@app.command()
def train(
    library: Annotated[
        Path,
        Argument(metavar="DIR", help=f"Whole images, with --points. {_LABELLED_HELP} Or a model to retrain."),
    ],
    out: options.ModelOut,
    points: Annotated[
        Path | None,
        Option(
            metavar="CSV",
            help="A table of the polar bodies in whole images, with the columns file, y and x. For an image without"
            " one, leave y and x empty.",
        ),
    ] = None,
    model: Annotated[
        str | None, Option(metavar="FILE", help="A model that supplies the classifier that is not trained.")
    ] = None,
    as_published: options.AsPublished = False,
    protocol: options.Protocol = None,
    settings: options.SettingsFile = None,
    overwrite: options.OverwriteModel = False,
) -> None:
    """Train the classifier of polar bodies or of whole cells, and cross-validate it by cell."""
    from napari_gametes.cli import console
    from napari_gametes.oocyte.classify.combined import train_from_path

    console.check_model_path(out, overwrite)
    chosen = console.settings_from(gametes.OocyteSettings, settings, as_published=as_published)
    if model is not None and library.is_file() and points is None:
        raise gametes.GametesError("A retrained model keeps both of its own classifiers. Leave --model out.")
    used = console.with_protocol(protocol, None, chosen, model)
    with console.progress_bar() as progress:
        result = train_from_path(library, used.settings, used.model, progress, points)
    console.save_trained(result.model, result, out, overwrite)


@app.command()
def evaluate(
    library: Library, model: Model = None, as_published: options.AsPublished = False, protocol: options.Protocol = None
) -> None:
    """Print TP, TN, FP, FN, precision and recall on a library, or a confusion matrix on class folders."""
    from napari_gametes.cli import console
    from napari_gametes.oocyte.classify.library import has_class_folders

    chosen = console.settings_from(gametes.OocyteSettings, None, as_published=as_published)
    used = console.with_protocol(protocol, None, chosen, model)
    if has_class_folders(library):
        with console.progress_bar() as progress:
            evaluation = gametes.evaluate_oocyte_classes(library, used.model, used.settings, progress)
        print(evaluation)
    else:
        print(gametes.evaluate_oocyte_model(library, used.model, settings=used.settings))


@app.command()
def export(model: options.ModelIn, out: options.NewModelOut, with_pictures: options.WithPictures = False) -> None:
    """Copy a model for sharing, without the images of its training cells."""
    from napari_gametes.cli import console
    from napari_gametes.oocyte.classify.model import load_model

    console.export(load_model(model), out, with_pictures)
