"""``gametes sperm ...``. Each command imports what it needs, so that --help answers at once."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import napari_gametes as gametes
from napari_gametes.cli import options

app = options.command_group("Find, measure and score sperm heads.")
Crops = Annotated[Path, Argument(metavar="DIR", help="One subfolder of crops a class; one is named normal.")]
Threshold = Annotated[float | None, Option(metavar="X", help="Overrides the model's own threshold, or 4.25.")]


@app.command()
def analyze(
    inputs: options.Inputs,
    out: options.Out,
    model: Annotated[
        str | None,
        Option(
            metavar="FILE|NAME",
            help="A trained model, or human-stained. Without one, each sample is its own reference.",
        ),
    ] = None,
    threshold: Threshold = None,
    crops: Annotated[bool, Option("--crops", help="Each image shows one head near its centre.")] = False,
    as_published: options.AsPublished = False,
    settings: options.SettingsFile = None,
    pixel_size: options.PixelSize = None,
    sample_by: options.SampleBy = None,
    stack: options.Stack = None,
    channel: options.Channel = None,
    region: options.Region = None,
    no_corrections: options.NoCorrections = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Analyse fields or crops into a results folder."""
    from napari_gametes.cli import console

    chosen = console.settings_from(
        gametes.SpermSettings,
        settings,
        threshold=threshold,
        crops=crops,
        as_published=as_published,
        pixel_size=pixel_size,
        sample_by=sample_by,
        region=region,
        stack=stack,
        channel=channel,
    )
    if no_corrections:
        chosen = chosen.changed(use_corrections=False)
    console.run_batch(inputs, out, chosen, model=model, jobs=jobs, scheduler=scheduler, overwrite=overwrite)


@app.command()
def train(
    folder: Annotated[
        Path,
        Argument(
            metavar="DIR", help="One subfolder of crops a class, one of them named normal; or a model to fit again."
        ),
    ],
    out: options.ModelOut,
    method: Annotated[
        str | None, Option(metavar="deviation|learned", help="The paper's model (the default), or an SVM.")
    ] = None,
    as_published: options.AsPublished = False,
    settings: options.SettingsFile = None,
    pixel_size: options.PixelSize = None,
    overwrite: options.OverwriteModel = False,
) -> None:
    """Build a model from labelled crops, and say how it does on heads that did not build it."""
    from napari_gametes.cli import console

    console.check_model_path(out, overwrite)
    with console.progress_bar() as progress:
        model, assessment = gametes.train_sperm_model(
            folder,
            console.settings_from(
                gametes.SpermSettings, settings, method=method, as_published=as_published, pixel_size=pixel_size
            ),
            progress,
        )
    console.save_trained(model, assessment, out, overwrite)


@app.command()
def evaluate(
    folder: Crops,
    model: Annotated[str, Option(metavar="FILE|NAME", help="A trained model, or human-stained.")],
    threshold: Threshold = None,
    as_published: options.AsPublished = False,
    settings: options.SettingsFile = None,
    pixel_size: options.PixelSize = None,
) -> None:
    """Print a model's confusion matrix and error rates on labelled crops."""
    from napari_gametes.cli import console

    chosen = console.settings_from(
        gametes.SpermSettings, settings, threshold=threshold, as_published=as_published, pixel_size=pixel_size
    )
    with console.progress_bar() as progress:
        assessment = gametes.evaluate_sperm_model(folder, model, chosen, progress)
    print(assessment)


@app.command()
def export(model: options.ModelIn, out: options.NewModelOut, with_pictures: options.WithPictures = False) -> None:
    """Copy a model for someone else, without the pictures of its training cells."""
    from napari_gametes.cli import console
    from napari_gametes.sperm.classify.model import load_model

    console.export(load_model(model), out, with_pictures)
