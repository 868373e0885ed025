"""An ejaculate's page to sign, and the plot of an animal's ejaculates over time."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader

from napari_gametes import __version__
from napari_gametes.core.limits import Limit, parse_limits
from napari_gametes.io.atomic import write_text
from napari_gametes.sperm.ejaculate.columns import MEASURES
from napari_gametes.sperm.ejaculate.slides import IMAGE_FILE
from napari_gametes.sperm.ejaculate.verdict import Ejaculate, format_value, title_of
from napari_gametes.sperm.settings import MORPHOLOGY, MOTILITY, SLIDES, SpermSettings
from napari_gametes.sperm.tracking.grades import describe_cut_offs
from napari_gametes.study.limits import FAIL
from napari_gametes.study.report.formatting import UNKNOWN
from napari_gametes.study.workflow import Workflow
from napari_gametes.vision import palette
from napari_gametes.vision.arrays import Bytes
from napari_gametes.vision.charts import chart_style, screen_figure, to_pixels

PAGE_FILE = "page.html"

_ALWAYS_PLOTTED = ("percent_motile", "percent_morphology_normal", "percent_viable", "total_sperm_billion")
_CHART_HEIGHT = 110  # pixels
_TEMPLATES = Environment(loader=PackageLoader(__package__, "."), autoescape=True, trim_blocks=True, lstrip_blocks=True)


def write_page(ejaculate: Ejaculate, results: Path, workflows: Mapping[str, Workflow[Any]]) -> None:
    """Write the page into an ejaculate's folder of results, unless it is there already."""
    images = {slide: results / slide / IMAGE_FILE for slide in SLIDES if slide in ejaculate.slides}
    model = workflows[MORPHOLOGY].analysis.model
    page = _TEMPLATES.get_template("page.html").render(
        ejaculate=ejaculate,
        settings=ejaculate.settings,
        row=ejaculate.row,
        lines=_table_lines(ejaculate),
        doses=describe_doses(ejaculate),
        images={slide: b64encode(path.read_bytes()).decode() for slide, path in images.items() if path.exists()},
        grading=describe_cut_offs(workflows[MOTILITY].settings),
        model=model.name if model else "none",
        version=__version__,
    )
    path = results / PAGE_FILE
    if not path.exists() or path.read_bytes() != page.encode():
        write_text(path, page)


def describe_doses(ejaculate: Ejaculate) -> str:
    """Describe the doses and their extender in a sentence, or return "" if they are not known."""
    settings, doses = ejaculate.settings, ejaculate.figure("doses").value
    if np.isnan(doses):
        return ""
    kind = "" if settings.dose_counts == "all" else f" {settings.dose_counts}"
    sentence = f"Doses: {doses:.0f}, of {settings.sperm_per_dose:g} billion{kind} sperm"
    if settings.dose_volume is None:
        return f"{sentence}."
    extender = f" Add {format_value(ejaculate.extender_ml)} mL of extender." if ejaculate.extender_ml else ""
    return f"{sentence} in {settings.dose_volume:g} mL.{extender}"


def _bounds(settings: SpermSettings) -> list[Limit]:
    return [*parse_limits(settings.limits), *parse_limits(settings.references)]


def _table_lines(ejaculate: Ejaculate) -> list[tuple[str, ...]]:
    """List the title, value, interval, cells, limit and verdict of each measure that has a value or a limit."""
    bounds = _bounds(ejaculate.settings)
    lines: list[tuple[str, ...]] = []
    for measure in dict.fromkeys([*MEASURES, *(limit.name for limit in bounds)]):
        figure = ejaculate.figure(measure)
        checks = [check for check in ejaculate.checks if check.limit.name == measure]
        limits = [check.limit.wording for check in checks]
        limits += [
            f"reference {each.wording}" for each in parse_limits(ejaculate.settings.references) if each.name == measure
        ]
        is_known = np.isfinite(figure.value)
        if limits or (is_known and measure != "doses"):
            verdicts = [check.verdict for check in checks]
            lines.append(
                (
                    title_of(measure),
                    format_value(figure.value) if is_known else UNKNOWN,
                    f"{format_value(figure.low)} to {format_value(figure.high)}" if np.isfinite(figure.low) else "",
                    ""
                    if not is_known or np.isinf(figure.cells)
                    else f"{figure.cells:.0f}"
                    if figure.cells
                    else "provisional",
                    ", ".join(limits),
                    FAIL if FAIL in verdicts else min(verdicts, default=""),
                )
            )
    return lines


def plot_history(ejaculates: Sequence[Ejaculate], width: int, pixel_ratio: float = 1) -> Bytes | None:
    """Plot each measure of some dated ejaculates over time, against its limits. Return None if there is no value."""
    dated = sorted((each for each in ejaculates if each.details.date), key=lambda each: each.details.date)
    bounds = _bounds(dated[0].settings) if dated else []
    wanted = dict.fromkeys([*_ALWAYS_PLOTTED, *(limit.name for limit in bounds)])
    measures = [name for name in wanted if any(np.isfinite(each.figure(name).value) for each in dated)]
    if not measures:
        return None
    from matplotlib import dates  # here, as in `chart_style`

    days = np.array([date.fromisoformat(each.details.date) for each in dated], "datetime64[D]")
    with chart_style():
        figure = screen_figure((width, _CHART_HEIGHT * len(measures) + _CHART_HEIGHT // 4), pixel_ratio)
        for axes, name in zip(figure.subplots(len(measures), sharex=True, squeeze=False)[:, 0], measures, strict=True):
            values, lows, highs = np.array(
                [(each.value, each.low, each.high) for each in (own.figure(name) for own in dated)]
            ).T
            axes.vlines(days, lows, highs, color=palette.SKY)
            axes.plot(days[np.isfinite(values)], values[np.isfinite(values)], "o-", color=palette.BLUE, ms=4, lw=1)
            for _, bound in (bound for limit in bounds if limit.name == name for bound in limit.bounds):
                axes.axhline(bound, color=palette.VERMILION, lw=1, ls="--")
            axes.set_title(title_of(name), loc="left", fontsize="medium", pad=2)
            axes.set_xlim(days[0] - 2, days[-1] + 2)
            locator = dates.AutoDateLocator(minticks=2, maxticks=6)
            axes.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))
        return to_pixels(figure)
