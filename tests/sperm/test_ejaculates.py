"""Whole ejaculates: their slides, verdicts, doses and pages."""

import shutil

import numpy as np
import pytest
import tifffile
from helpers import contents, open_review, read, save, save_ejaculate, scored_ids

from napari_gametes import (
    GametesError,
    SpermSettings,
    add_starting_point,
    analyze_files,
    analyze_sample,
    assess_ejaculates,
    load_protocol,
    track_sperm_files,
)
from napari_gametes.sperm.ejaculate.details import EjaculateDetails, EjaculateSheet, read_sheet
from napari_gametes.sperm.ejaculate.slides import SlideFigures, slide_workflows
from napari_gametes.sperm.ejaculate.verdict import Ejaculate
from napari_gametes.sperm.simulate.field import sperm_field
from napari_gametes.sperm.simulate.look import Look
from napari_gametes.study.protocols.protocol import Objective, Protocol
from napari_gametes.study.stills.labelling import set_label

SET_UP = {"stain": "eosin", "chamber_depth": 20, "min_cells": 5, "sperm_per_dose": 2, "dose_volume": 80}


@pytest.fixture
def day(tmp_path):
    return save_ejaculate(tmp_path / "day/boar 1").parent


def assess(day, limits="percent_motile >= 1", sheet=None, **options):
    if sheet:
        (day.parent / "sheet.csv").write_text(sheet)
        options["sheet"] = day.parent / "sheet.csv"
    return assess_ejaculates(day, day.parent / "out", SpermSettings(**SET_UP, limits=limits), jobs=1, **options)


def ejaculate(limits="percent_motile >= 70", volume=200, cells=250, without=(), **settings):
    """One with 250 million sperm a mL, of which 80% are motile and 50% progressive."""
    values = {"percent_motile": 80, "percent_progressive": 50, "concentration_million_ml": 250}
    slides = {
        "motility": SlideFigures(values=values, cells=dict.fromkeys(values, cells), counted=cells),
        "morphology": SlideFigures(counted=250),
        "viability": SlideFigures(values={"percent_viable": 90}, cells={"percent_viable": 250}, counted=250),
    }
    slides = {name: figures for name, figures in slides.items() if name not in without}
    return Ejaculate(
        "a", EjaculateDetails(volume_ml=volume, dilution=1), slides, SpermSettings(limits=limits, **settings)
    )


def test_each_figure_equals_that_of_the_single_command(day, tmp_path, deviation_model):
    sheet = "Sample;Animal;Date;Volume (mL);Dilution\nboar 1;<b>17;3.1.2027;212,5;10"
    assessment = assess(day, sheet=sheet, model=deviation_model)
    row, slides = read(tmp_path / "out", "ejaculates").iloc[0], day / "boar 1"
    settings = SpermSettings(chamber_depth=20, dilution=10)
    motility = track_sperm_files(slides / "motility", tmp_path / "a", settings).samples.iloc[0]
    morphology = analyze_files(slides / "Morphology", tmp_path / "b", SpermSettings(), model=deviation_model).samples
    viability = analyze_files(slides / "VIABILITY", tmp_path / "c", SpermSettings(stain="eosin")).samples
    expected = {name: motility[name] for name in ("percent_motile", "percent_progressive", "concentration_million_ml")}
    expected |= {"percent_normal": morphology.percent_normal[0], "percent_viable": viability.percent_viable[0]}
    assert row[list(expected)].to_dict() == pytest.approx(expected, abs=1e-3)
    assert row.total_sperm_billion == pytest.approx(0.2125 * motility.concentration_million_ml, abs=1e-3)
    assert (row.date, row.verdict) == ("2027-01-03", "pass")
    page = assessment.page("boar 1").read_text("utf-8")
    assert "&lt;b&gt;17" in page and page.count("data:image/jpeg") == 3 and "Signature" in page


@pytest.mark.parametrize(("counts", "doses"), [("motile", 16), ("all", 20), ("progressive", 10)])
def test_doses_and_extender_are_given_whatever_the_verdict(counts, doses):
    row = ejaculate("percent_motile >= 90", sperm_per_dose=2.5, dose_volume=80, dose_counts=counts).row
    assert (row["verdict"], row["total_sperm_billion"], row["doses"]) == ("fail", 50, doses)
    assert row["extender_ml"] == 80 * doses - 200


@pytest.mark.parametrize(
    ("options", "verdict", "reason"),
    [
        ({}, "pass", ""),
        ({"without": ["viability"]}, "incomplete", "The viability slide is missing."),
        ({"without": ["viability"], "slides": "Motility, morphology"}, "pass", ""),
        ({"without": ["viability"], "slides": "motility", "limits": "percent_viable > 5"}, "incomplete", "is missing"),
        ({"cells": 199}, "incomplete", "too few cells: 199 of 200"),
        ({"cells": 199, "limits": "percent_motile >= 90"}, "incomplete", "too few cells"),
        ({"without": ["viability"], "limits": "percent_motile > 80"}, "fail", "is 80, and must be above 80"),
        ({"volume": None, "limits": "total_sperm_billion >= 20"}, "incomplete", "the volume is not known"),
        ({"limits": "percent_morphology_normal >= 70"}, "incomplete", "until the heads are graded"),
        ({"limits": ""}, "incomplete", "No limits are set"),
        ({"limits": "", "references": "percent_motile >= 90"}, "", "no verdict"),
    ],
)
def test_the_verdict_and_its_reasons(options, verdict, reason):
    row = ejaculate(**options).row
    assert row["verdict"] == verdict and reason in row["reasons"] and bool(reason) == bool(row["reasons"])


@pytest.mark.parametrize(
    ("dates", "expected"),
    [
        (["2027-01-03"], "2027-01-03"),
        (["3.1.27"], "2027-01-03"),
        (["3 Jan 2027"], "2027-01-03"),
        (["03/01/2027", "25/01/2027"], "2027-01-03"),
        (["03/01/2027", "01/25/2027"], "2027-03-01"),
        (["03/01/2027"], ""),
        (["3 May"], ""),
    ],
)
def test_a_date_is_read_as_typed_or_is_named_as_unclear(tmp_path, dates, expected):
    (path := tmp_path / "a.csv").write_text("sample,date\n" + "\n".join(f"s{i},{each}" for i, each in enumerate(dates)))
    details = EjaculateSheet(read_sheet(path), ["s0", "s1"], 1).details_of("s0")
    assert details.date == expected and bool(details.date_error) == (not expected)


@pytest.mark.parametrize(
    ("typed", "volume"),
    [("4,5", 4.5), ("210 mL", 210), ("\uff19\uff15", 95), ("1,250", None), ("-3", None), ("x", None)],
)
def test_a_volume_is_read_as_typed_or_is_named_as_unclear(tmp_path, typed, volume):
    (path := tmp_path / "a.csv").write_text(f"sample;volume\na;{typed}", "utf-8")
    details = EjaculateSheet(read_sheet(path), ["a"], 1).details_of("a")
    assert details.volume_ml == volume and bool(details.volume_error) == (volume is None)


def test_a_study_gathers_ejaculates_and_follows_corrections(day, tmp_path):
    first = assess(day, sheet="sample,volume_ml\nboar 1,200").table
    before = contents(tmp_path / "out/boar 1")
    shutil.copytree(day / "boar 1/motility", day / "boar 2/motility")
    second = assess(day, sheet="sample,volume_ml\nboar 2,100").table
    assert second.volume_ml.tolist() == [200, 100] and second.verdict.tolist() == ["pass", "incomplete"]
    assert contents(tmp_path / "out/boar 1") == before and np.isnan(first.percent_normal[0])

    review = open_review(tmp_path / "out/boar 1/morphology")
    for cell, name in zip(scored_ids(review), ["normal"] * 3 + ["non-normal"], strict=False):
        set_label(review, cell, name)
    assert assess(day).table.percent_normal[0] == 75

    with pytest.raises(GametesError, match="other settings"):
        assess_ejaculates(
            day, tmp_path / "out", SpermSettings(**SET_UP | {"chamber_depth": 10}, limits="percent_motile >= 1")
        )


def test_a_run_without_limits_removes_no_verdict_unless_it_may_overwrite(day, tmp_path):
    assess(day)
    before = contents(tmp_path / "out")
    with pytest.raises(GametesError, match="no limits"):
        assess(day, limits="")
    assert contents(tmp_path / "out") == before
    assert "No limits" in assess(day, limits="", overwrite=True).table.reasons[0]
    assert "No limits" in assess(day, limits="").table.reasons[0]


def test_an_unreadable_slide_is_named_and_is_never_a_pass(day, tmp_path, gametes):
    video = day / "boar 1/motility/1.tif"
    intact = video.read_bytes()
    video.write_bytes(b"no video")
    command = "sperm", "assess", day, "--out", tmp_path / "out", "--stain", "eosin", "--min-cells", 5, "--limits"
    status, output = gametes(*command, "percent_viable >= 1")
    assert status == 1 and "incomplete. The motility slide could not be analysed" in output
    video.write_bytes(intact)
    assert (
        gametes(*command, "percent_viable >= 1")[0] == 0 and read(tmp_path / "out", "ejaculates").verdict[0] == "pass"
    )
    assert gametes(*command, "volume >= 1")[0] == 2


def test_each_slide_has_its_own_objective_which_a_protocol_keeps(tmp_path):
    objectives = {"10x": Objective(0.6), "20x": Objective(0.3), "100x": Objective(0.06)}
    chosen = {"track": "10x", "analyze": "100x"}
    protocol = Protocol("a", tmp_path, SpermSettings(stain="eosin"), objectives, chosen, viability_objective="20x")
    protocol = protocol.with_objective_renamed("20x", "dry")
    protocol = Protocol.from_json(protocol.to_json().encode(), tmp_path, SpermSettings, tmp_path)
    settings = [each.settings for each in slide_workflows(protocol, SpermSettings(), None, None).values()]
    assert [(each.pixel_size, each.stain) for each in settings] == [(0.6, "none"), (0.06, "none"), (0.3, "eosin")]


@pytest.mark.parametrize(("species", "verdict"), [("boar", "fail"), ("bull", "incomplete"), ("human", "")])
def test_the_starting_points_run_and_human_centiles_give_no_verdict(day, tmp_path, species, verdict):
    name = add_starting_point(species).name
    assert load_protocol(name, "sperm").settings.limits_source
    settings = SpermSettings(stain="eosin", min_cells=5)
    assert assess_ejaculates(day, tmp_path / "out", settings, protocol=name, jobs=1).table.verdict[0] == verdict
    assert not len(analyze_files(day / "boar 1/Morphology", tmp_path / "alone", protocol=name).errors)


@pytest.mark.parametrize(
    ("look", "differs_in"),
    [
        (Look(head_length=32), ""),
        (Look(head_length=56), "size"),
        (Look(head_length=28, emitting=True, halo=0), "stain"),
    ],
)
def test_slides_that_plainly_differ_are_not_pooled(tmp_path, look, differs_in):
    for seed, own in enumerate([Look(head_length=28), look]):
        field = sperm_field(seed, (500, 600), look=own, heads=8, touching=0, debris=0, margin=40)
        save(tmp_path / f"in/{seed}.png", field.image)
    summary = analyze_sample(tmp_path / "in", settings=SpermSettings(parts=False)).summary
    assert summary["mixed"] == np.isnan(summary["length_px_mean"]) == bool(differs_in)
    assert (f"differ in {differs_in}" in summary["note"]) == bool(differs_in)


def test_a_slide_that_gives_no_figure_is_never_a_pass(day):
    video = day / "boar 1/motility/1.tif"
    tifffile.imwrite(video, tifffile.imread(video), imagej=True, metadata={"axes": "TYX", "finterval": 1 / 50})
    row = assess(day, "percent_viable >= 1").table.iloc[0]
    assert row.verdict == "incomplete" and "needs the videos' pixel size" in row.reasons
