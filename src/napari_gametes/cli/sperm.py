"""``gametes sperm ...``. Each command imports its own dependencies, so that --help responds at once."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

import napari_gametes as gametes
from napari_gametes.cli import options

app = options.command_group("Find, measure and score sperm, and track them.")
Threshold = Annotated[float | None, Option(metavar="X", help="Overrides the model's own threshold, or 4.25.")]
FinderFile = Annotated[Path | None, Option("--finder", metavar="FILE", help="A finder from `gametes sperm teach`.")]
MinCells = Annotated[
    int | None, Option(metavar="N", help="A limit passes or fails only on this many cells; 200 by default.")
]
Model = Annotated[
    str | None,
    Option(
        metavar="FILE|NAME", help="A trained model, or human-stained. Without one, each sample is its own reference."
    ),
]
Stain = Annotated[
    str | None, Option(metavar="eosin|green-red", help="A viability stain: white or green heads are live.")
]
FrameRate = Annotated[
    float | None, Option(metavar="HZ", help="The stored frames per second; by default read from each file.")
]
ChamberDepth = Annotated[float | None, Option(metavar="UM", help="Needed to calculate the concentration.")]
Dilution = Annotated[float | None, Option(metavar="X", help="10 for one part of semen in ten.")]
_POINTS_HELP = "A table that marks every head in some of the images: file, y, x."


@app.command()
def analyze(
    inputs: options.Inputs,
    out: options.Out,
    model: Model = None,
    finder: FinderFile = None,
    threshold: Threshold = None,
    stain: Stain = None,
    no_parts: Annotated[bool, Option("--no-parts", help="Measure heads alone, which is faster.")] = False,
    crops: Annotated[bool, Option("--crops", help="Each image shows one head near its centre.")] = False,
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
    min_cells: MinCells = None,
    no_corrections: options.NoCorrections = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Analyse fields or crops into a results folder."""
    from napari_gametes.cli import console
    from napari_gametes.sperm.stills.analysis import SpermStills

    chosen = console.settings_from(
        gametes.SpermSettings,
        settings,
        threshold=threshold,
        stain=stain,
        crops=crops,
        as_published=as_published,
        pixel_size=pixel_size,
        sample_by=sample_by,
        region=region,
        limits=limits,
        min_cells=min_cells,
        stack=stack,
        channel=channel,
    )
    if no_parts:
        chosen = chosen.changed(parts=False)
    if no_corrections:
        chosen = chosen.changed(use_corrections=False)
    used = console.with_protocol(protocol, objective, chosen, model, finder)
    console.run_batch(SpermStills, inputs, out, used, sheet=sheet, jobs=jobs, scheduler=scheduler, overwrite=overwrite)


@app.command()
def track(
    inputs: options.Inputs,
    out: options.Out,
    frame_rate: FrameRate = None,
    pixel_size: options.PixelSize = None,
    chamber_depth: ChamberDepth = None,
    dilution: Dilution = None,
    chamber_factor: Annotated[
        float | None, Option(metavar="X", help="The correction factor of a capillary chamber; by default 1.")
    ] = None,
    start: Annotated[float | None, Option(metavar="S", help="Analyse each video from this time on.")] = None,
    end: Annotated[float | None, Option(metavar="S", help="Analyse each video up to this time.")] = None,
    finder: FinderFile = None,
    as_published: options.AsPublished = False,
    protocol: options.Protocol = None,
    objective: options.Objective = None,
    settings: options.SettingsFile = None,
    sample_by: options.SampleBy = None,
    stack: options.Stack = None,
    channel: options.Channel = None,
    region: options.Region = None,
    sheet: options.Sheet = None,
    limits: options.Limits = None,
    min_cells: MinCells = None,
    no_corrections: options.NoCorrections = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Measure motility and concentration in videos. The grades are the WHO's, unless the settings give cut-offs."""
    from napari_gametes.cli import console

    chosen = console.settings_from(
        gametes.SpermSettings,
        settings,
        as_published=as_published,
        frame_rate=frame_rate,
        pixel_size=pixel_size,
        chamber_depth=chamber_depth,
        dilution=dilution,
        chamber_factor=chamber_factor,
        start_s=start,
        end_s=end,
        sample_by=sample_by,
        region=region,
        limits=limits,
        min_cells=min_cells,
        stack=stack,
        channel=channel,
    )
    if no_corrections:
        chosen = chosen.changed(use_corrections=False)
    used = console.with_protocol(protocol, objective, chosen, finder=finder, command="track")
    with console.progress_bar() as progress:
        result = gametes.track_sperm_files(
            inputs,
            out,
            used.settings,
            finder=used.finder,
            sheet=sheet,
            jobs=jobs,
            scheduler=scheduler,
            overwrite=overwrite,
            progress=progress,
            on_grouped=console.show_grouping,
        )
    console.show_result(result)


@app.command()
def assess(
    study: Annotated[
        Path,
        Argument(
            metavar="STUDY", help="One folder an ejaculate, with the subfolders motility, morphology and viability."
        ),
    ],
    out: options.Out,
    sheet: Annotated[
        Path | None,
        Option(metavar="FILE", help="A table: sample, and any of animal, date, volume_ml, dilution, operator."),
    ] = None,
    protocol: options.Protocol = None,
    settings: options.SettingsFile = None,
    model: Model = None,
    finder: FinderFile = None,
    pixel_size: Annotated[
        float | None,
        Option(metavar="UM", help="Of the videos. The stills take theirs from the protocol or their files."),
    ] = None,
    frame_rate: FrameRate = None,
    chamber_depth: ChamberDepth = None,
    dilution: Dilution = None,
    stain: Stain = None,
    sperm_per_dose: Annotated[float | None, Option(metavar="BILLIONS", help="Needed to calculate the doses.")] = None,
    dose_counts: Annotated[
        str | None,
        Option(metavar="motile|all|progressive", help="The sperm that count toward a dose; by default motile."),
    ] = None,
    dose_volume: Annotated[float | None, Option(metavar="ML", help="Needed to calculate the extender.")] = None,
    limits: options.Limits = None,
    min_cells: MinCells = None,
    no_corrections: options.NoCorrections = False,
    jobs: options.Jobs = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Give each ejaculate a verdict, its doses and a page to sign, from its slides."""
    from napari_gametes.cli import console

    chosen = console.settings_from(
        gametes.SpermSettings,
        settings,
        pixel_size=pixel_size,
        frame_rate=frame_rate,
        chamber_depth=chamber_depth,
        dilution=dilution,
        stain=stain,
        sperm_per_dose=sperm_per_dose,
        dose_counts=dose_counts,
        dose_volume=dose_volume,
        limits=limits,
        min_cells=min_cells,
    )
    if no_corrections:
        chosen = chosen.changed(use_corrections=False)
    with console.progress_bar() as progress:
        assessment = gametes.assess_ejaculates(
            study,
            out,
            chosen,
            sheet=sheet,
            protocol=protocol,
            model=model,
            finder=finder,
            jobs=jobs,
            overwrite=overwrite,
            progress=progress,
        )
    console.show_assessment(assessment)


@app.command()
def train(
    folder: Annotated[
        Path,
        Argument(metavar="DIR", help="A folder with one subfolder of crops per class, or a model to retrain."),
    ],
    out: options.ModelOut,
    method: Annotated[
        str | None,
        Option(
            metavar="auto|deviation|learned",
            help="The paper's model (deviation) or an SVM (learned). With ten normal crops, auto is the paper's.",
        ),
    ] = None,
    as_published: options.AsPublished = False,
    protocol: options.Protocol = None,
    objective: options.Objective = None,
    settings: options.SettingsFile = None,
    pixel_size: options.PixelSize = None,
    overwrite: options.OverwriteModel = False,
) -> None:
    """Train a model on labelled crops, and print its cross-validated performance."""
    from napari_gametes.cli import console

    console.check_model_path(out, overwrite)
    chosen = console.settings_from(
        gametes.SpermSettings, settings, method=method, as_published=as_published, pixel_size=pixel_size
    )
    chosen = console.with_protocol(protocol, objective, chosen).settings
    with console.progress_bar() as progress:
        model, evaluation = gametes.train_sperm_model(folder, chosen, progress)
    console.save_trained(model, evaluation, out, overwrite)


@app.command()
def teach(
    images: Annotated[list[Path], Argument(metavar="IMAGES...", help="Files, or folders to search.")],
    points: Annotated[Path, Option(metavar="TABLE", help=_POINTS_HELP)],
    out: Annotated[Path, Option(metavar="FILE", help="The finder file to write.")],
    protocol: options.Protocol = None,
    settings: options.SettingsFile = None,
    stack: options.Stack = None,
    channel: options.Channel = None,
    region: options.Region = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the finder file if it exists.")] = False,
) -> None:
    """Adapt the finder to your microscope, and print its performance on held-out marks."""
    from napari_gametes.cli import console

    console.check_model_path(out, overwrite)
    chosen = console.settings_from(gametes.SpermSettings, settings, stack=stack, channel=channel, region=region)
    chosen = console.with_protocol(protocol, None, chosen).settings
    with console.progress_bar() as progress:
        finder, teaching = gametes.teach_finder(images, points, chosen, progress)
    console.save_trained(finder, teaching, out, overwrite, kind="finder")


@app.command()
def evaluate(
    folder: Annotated[
        Path,
        Argument(metavar="DIR", help="With --model, one subfolder of crops per class. With --points, the fields."),
    ],
    model: Annotated[str | None, Option(metavar="FILE|NAME", help="A trained model, or human-stained.")] = None,
    points: Annotated[Path | None, Option(metavar="TABLE", help=_POINTS_HELP)] = None,
    finder: FinderFile = None,
    threshold: Threshold = None,
    as_published: options.AsPublished = False,
    protocol: options.Protocol = None,
    objective: options.Objective = None,
    settings: options.SettingsFile = None,
    pixel_size: options.PixelSize = None,
    stack: options.Stack = None,
    channel: options.Channel = None,
    region: options.Region = None,
) -> None:
    """Test a model on labelled crops, or the finder on fields whose heads are marked."""
    from napari_gametes.cli import console

    chosen = console.settings_from(
        gametes.SpermSettings,
        settings,
        threshold=threshold,
        as_published=as_published,
        pixel_size=pixel_size,
        stack=stack,
        channel=channel,
        region=region,
    )
    used = console.with_protocol(protocol, objective, chosen, model, finder)
    if points is not None and model is None:
        with console.progress_bar() as progress:
            scores = gametes.evaluate_finder(folder, points, used.finder, used.settings, progress)
        total = sum(scores.values(), gametes.FinderScore())
        for name, score in scores.items():
            print(f"{name}: {score}")
        print(f"All: {total}, recall {total.recall:.3f}, precision {total.precision:.3f}")
    elif used.model is not None and points is None and finder is None:
        with console.progress_bar() as progress:
            evaluation = gametes.evaluate_sperm_model(folder, used.model, used.settings, progress)
        print(evaluation)
    else:
        raise BadParameter("Give --model to test a model on crops, or --points to test the finder on fields.")


@app.command()
def export(model: options.ModelIn, out: options.NewModelOut, with_pictures: options.WithPictures = False) -> None:
    """Copy a model for sharing, without the images of its training cells."""
    from napari_gametes.cli import console
    from napari_gametes.sperm.classify.model import load_model

    console.export(load_model(model), out, with_pictures)
