"""The outputs of a run with a sample sheet, and how long the sheet is kept."""

import re
import shutil

import numpy as np
import openpyxl
import pytest
from helpers import open_review, read, review_of, save, scored_ids, small_field
from scipy import stats

from napari_gametes import GametesError, OocyteSettings, SpermSettings, analyze_files
from napari_gametes.core.columns import Column, Table
from napari_gametes.core.limits import parse_limits
from napari_gametes.io import workbook
from napari_gametes.sperm.stills import summary
from napari_gametes.study.groups.sheet import Sheet
from napari_gametes.study.stills.labelling import set_class

SHEET = "sample;group;note\n1;<b>$a$;=1+1\n2;<b>$a$;1-2\n3;b;<r>é</r>\n4;b;\n9;b;"


@pytest.fixture
def sheet(tmp_path):
    (path := tmp_path / "sheet.csv").write_text(SHEET, "utf-8")
    return path


@pytest.fixture
def images(tmp_path):
    for number in range(1, 5):
        save(tmp_path / f"in/00{number}/field.png", small_field(number))
    return tmp_path / "in"


def test_a_sheet_reaches_the_tables_the_workbook_and_the_report(gametes, images, sheet, tmp_path):
    review = review_of(images / "001")
    for cell, name in zip(scored_ids(review), ["normal", "normal", "tapered"], strict=False):
        set_class(review, cell, name)
    limits = "percent_normal >= 60; scored 1 to 200"
    out = tmp_path / "out"
    options = ["--sheet", sheet, "--limits", limits, "--min-cells", 3, "--pixel-size", 0.2, "--jobs", 1]
    status, output = gametes("sperm", "analyze", images, "--out", out, *options)
    assert status == 0 and "not among the samples: '9'" in output

    samples = read(out, "samples")
    assert samples.limits.tolist() == ["pass", "incomplete", "incomplete", "incomplete"]
    assert read(out, "heads").groupby("sample").group.first().tolist() == samples.group.tolist()
    tests = read(out, "comparison").set_index("measure")
    lengths = samples.length_um_mean
    assert tests.p["length_um"] == pytest.approx(stats.ttest_ind(lengths[:2], lengths[2:], equal_var=False)[1], 0.01)
    assert np.isnan(tests.p["percent_tapered"]) and (tests.p_holm.dropna() >= tests.p.dropna()).all()

    book = openpyxl.load_workbook(out / "tables.xlsx")
    assert book.sheetnames[:3] == ["comparison", "samples", "heads"]
    columns = {cells[0].value: cells[1:] for cells in book["samples"].columns}
    assert [cell.value for cell in columns["sample"]] == ["001", "002", "003", "004"]
    notes = [(cell.value, cell.data_type) for cell in columns["sheet_note"][:3]]
    assert notes == [("=1+1", "s"), ("1-2", "s"), ("<r>é</r>", "s")]
    assert [cell.value for cell in columns["length_um_mean"]] == lengths.tolist()

    opening, *pages = (out / "report.html").read_text("utf-8").split('<section class="sample">')
    assert len(pages) == 4 and opening.index("Comparison of groups") < opening.index("<h2>Samples")
    assert "&lt;b&gt;$a$</text>" in opening and "<b>$a$" not in opening + pages[0]
    assert "<td>2 of 3</td>" in pages[0] and "<td>Reviewed by the user</td><td>3</td>" in pages[0]
    assert "% normal ≥ 60" in pages[0] and ">incomplete<" not in pages[0] and "no value" in pages[1]
    axes = [re.findall(r">([^<n][^<]*)</text>", page) for page in pages]
    assert "Length (µm)" in axes[0] and all(each == axes[0] for each in axes)


def test_a_sheet_is_kept_until_it_is_replaced(images, sheet, tmp_path):
    images = shutil.move(images / "001", tmp_path / "001")
    out = tmp_path / "out"

    def groups(folder=out):
        return list(read(folder, "samples").get("group", []))

    analyze_files(images, out, SpermSettings(), sheet=sheet)
    assert sheet.read_text("utf-8") == SHEET
    sheet.unlink()
    analyze_files(images, out, SpermSettings(threshold=3), overwrite=True)
    assert groups() == ["<b>$a$"]
    review_of(images, SpermSettings(threshold=3)).save(out)
    assert groups() == ["<b>$a$"]
    review = open_review(out)
    review.save(tmp_path / "copy")
    assert groups(tmp_path / "copy") == ["<b>$a$"]
    review.unsaved_sheet = Sheet()
    review.save(tmp_path / "copy")
    assert not groups(tmp_path / "copy") and not (tmp_path / "copy/comparison.csv").exists()

    other_study = save(tmp_path / "other/001/field.png", small_field(2)).parent
    analyze_files(other_study, out, SpermSettings(), overwrite=True)
    assert not groups()


def test_oocytes_are_compared_too(dish, sheet, tmp_path):
    (dish / "0.png").rename(dish / "4.png")
    result = analyze_files(dish, tmp_path / "out", OocyteSettings(sample_by="file"), sheet=sheet, jobs=1)
    tests = result.comparison.set_index("measure")
    assert tests.difference["percent_visible"] == 50 and tests.test["diameter_px"] == "Welch's t-test"


def test_an_unreliable_count_gets_no_verdict(images, tmp_path, monkeypatch):
    review = review_of(images / "001", SpermSettings(limits="scored > 200; length_px ≥ 1,5"))
    assert review.save(tmp_path / "out").samples[["limits", "limits_failed"]].to_numpy().tolist() == [
        ["fail", "scored"]
    ]
    review.change_settings(limits="scored > 1; length_um > 1")
    assert review.save(tmp_path / "out").remarks == [
        "The limit on length_um gives no verdict: no sample has a value for it."
    ]
    review.change_settings(limits="scored > 1")
    monkeypatch.setattr(summary, "MIN_UNCERTAINTY", 0)
    monkeypatch.setattr(summary, "MAX_UNCERTAINTY", -1)
    assert review.save(tmp_path / "out").samples.limits.item() == "incomplete"


@pytest.mark.parametrize(
    ("limits", "message"),
    [("lenght_um > 4", "nearest is 'length_um'"), ("scored 5 to 1", "lower number"), ("scored > 1,000", "may be 1000")],
)
def test_a_mistyped_limit_is_refused_before_any_work(images, tmp_path, limits, message):
    with pytest.raises(GametesError, match=message):
        analyze_files(images, tmp_path / "out", SpermSettings(limits=limits), jobs=1)
    assert not (tmp_path / "out").exists()


def test_a_value_on_a_limit_meets_it_unless_the_sign_is_strict():
    assert [limit.is_met_by(4) for limit in parse_limits("a >= 4%; a > 4; a 4 to 5; a < 4")] == [
        True,
        False,
        True,
        False,
    ]


def test_a_table_too_long_for_excel_continues_on_another_sheet(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_ROWS", 3)
    (table := tmp_path / "t.csv").write_text("n\n1\n2\n3\n")
    workbook.write_workbook(tmp_path / "t.xlsx", {table: Table("t", (Column("n", "whole", ""),))})
    sheets = {sheet.title: list(sheet.values) for sheet in openpyxl.load_workbook(tmp_path / "t.xlsx")}
    assert sheets == {"t": [("n",), (1,), (2,)], "t 2": [("n",), (3,)]}
