"""The sample sheet, its dilutions, and the statistical tests between groups."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from napari_gametes import GametesError
from napari_gametes.core.tally import class_percentage
from napari_gametes.study.groups.comparison import Comparison, holm, paired_test, welch_test
from napari_gametes.study.groups.sheet import Sheet, read_checked_sheet


def sheet_of(tmp_path, text):
    (path := tmp_path / "sheet.csv").write_bytes(text.encode())
    return Sheet.read(path)


def compared(tmp_path, rows):
    """Compare percent_normal, given each sample's (group, animal, value)."""
    lines = [f"s{number},{group},{animal}" for number, (group, animal, _) in enumerate(rows)]
    samples = [{"sample": f"s{number}", "percent_normal": row[2]} for number, row in enumerate(rows)]
    sheet = sheet_of(tmp_path, "\n".join(["sample,group,animal", *lines]))
    return Comparison(sheet.applied_to([row["sample"] for row in samples]), samples, [], [class_percentage("normal")])


def interval_and_p(result):
    return [*result.confidence_interval(), result.pvalue]


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.integers(0, 1000), st.integers(2, 9), st.integers(2, 9))
def test_the_t_tests_match_scipy(seed, first_count, second_count):
    random = np.random.default_rng(seed)
    first = random.normal(5, 1, first_count)
    second = random.normal(6, 3, second_count)
    again = first + random.normal(1, 1, first_count)
    for ours, theirs in (
        (welch_test(first, second), stats.ttest_ind(first, second, equal_var=False)),
        (paired_test(first, again), stats.ttest_rel(first, again)),
    ):
        assert [ours.ci_low, ours.ci_high, ours.p] == pytest.approx(interval_and_p(theirs))


def test_holm_adjustment_is_monotonic_and_skips_nan():
    np.testing.assert_allclose(holm(np.array([0.04, np.nan, 0.01, 0.03, 0.6])), [0.09, np.nan, 0.04, 0.09, 0.6])


def test_an_animals_samples_are_averaged_and_it_counts_once(tmp_path):
    rows = [("a", 1, 10), ("a", 1, 20), ("a", 1, 60), ("a", 2, 40), ("b", 3, 70), ("b", 4, 85), ("b", "", 60)]
    comparison = compared(tmp_path, rows)
    test = comparison.table.iloc[0]
    assert (test.n_a, test.n_b, test.test) == (2, 3, "Welch's t-test")
    expected = interval_and_p(stats.ttest_ind([30, 40], [70, 85, 60], equal_var=False))
    assert [test.ci_low, test.ci_high, test.p] == pytest.approx(expected)
    assert comparison.notes() == ["Samples with no animal, each of which counts as one: 's6'."]


def test_animals_in_both_groups_are_paired_and_the_others_are_named(tmp_path):
    before = [("a", "Max", 10), ("a", "Rex", 20), ("a", "Rex", 30), ("a", "Bo", 50), ("a", "Solo", 9), ("a", "Lu", 1)]
    after = [("b", "Bo", 58), ("b", "rex", 26), ("b", "Max", 15), ("b", "Lu", np.nan)]
    comparison = compared(tmp_path, before + after)
    test = comparison.table.iloc[0]
    assert (test.n_a, test.n_b, test.test) == (3, 3, "paired t-test")
    assert [test.ci_low, test.ci_high, test.p] == pytest.approx(
        interval_and_p(stats.ttest_rel([10, 25, 50], [15, 26, 58]))
    )
    unpaired, missing = comparison.notes()
    assert "'Solo'" in unpaired and "'s9'" in missing and "'Lu'" in missing


@pytest.mark.parametrize(
    "rows",
    [
        [("a", "", 10), ("b", "", 20), ("b", "", 30)],
        [("a", 1, 5), ("a", 1, 15), ("b", 2, 20), ("b", 3, 30)],
        [("a", "", 10), ("a", "", 10), ("b", "", 25), ("b", "", 25)],
    ],
)
def test_one_value_or_no_spread_gives_a_difference_but_no_p(tmp_path, rows):
    test = compared(tmp_path, rows).table.iloc[0]
    assert test.difference == -15 and test.test.startswith("none: ")
    assert test[["ci_low", "ci_high", "p", "p_holm"]].isna().all()


def test_an_untidy_sheet_is_read_from_csv_and_excel(tmp_path):
    samples = ["Boar A", "007", "day 2/boar C", "forgotten"]
    lines = [["Trial 3", "", ""], ["", "", ""], [" Sample", "GROUP ", "Date of birth"], ["boar  a ", "Fresh", "1.2."]]
    lines += [["", "", ""], [7, " fresh", ""], ["Boar C", "NA", ""], ["stranger", "Fresh", ""]]
    pd.DataFrame(lines).to_excel(tmp_path / "sheet.xlsx", header=False, index=False)
    text = "\ufeff" + "\r\n".join(";".join(map(str, line)) for line in lines)
    for sheet in (sheet_of(tmp_path, text), Sheet.read(tmp_path / "sheet.xlsx")):
        groups = sheet.applied_to(samples)
        assert {name: groups.members(name) for name in groups.names} == {"Fresh": samples[:2], "NA": samples[2:3]}
        assert groups.details["Boar A"]["date_of_birth"] == "1.2."
        assert (groups.unknown_samples, groups.ungrouped) == (["stranger"], ["forgotten"])


def test_merged_cells_apply_to_each_row_and_unknown_animals_stay_separate(tmp_path):
    book = openpyxl.Workbook()
    rows = [("a", "None", "-"), ("b", None, 1), ("c", "x", "-"), ("d", "x.", "1.0"), ("e", "#N/A", "#N/A")]
    for row in [("sample", "group", "animal"), *rows]:
        book.active.append(row)
    book.active.merge_cells("B2:B3")
    book.save(tmp_path / "sheet.xlsx")
    details = Sheet.read(tmp_path / "sheet.xlsx").applied_to(list("abcde")).details
    assert [tuple(row.values()) for row in details.values()] == [
        ("None", ""),
        ("None", "1"),
        ("x", ""),
        ("x", "1"),
        ("", ""),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sample,group\n01,a\n01,b", "lines 2 and 3"),
        ("sample,group\n1,a", "may be any of the samples '01', '001'"),
        ("sample,group\nother,a", "names none of the samples"),
        ("sample,treatment\n01,a", "no column 'group'"),
    ],
)
def test_an_ambiguous_or_unrelated_sheet_is_refused(tmp_path, text, message):
    (path := tmp_path / "sheet.csv").write_text(text)
    with pytest.raises(GametesError, match=message):
        read_checked_sheet(path, ["01", "001"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("group", ["gekühlt", "±", "\N{MULTIPLICATION SIGN}10", "ÉÉÉ", "37°C", "Œuf €"])
def test_a_sheet_reads_the_same_in_each_encoding_that_excel_saves(tmp_path, encoding, group):
    (path := tmp_path / "sheet.csv").write_bytes(f"sample;group\r\nA;{group}\r\n".encode(encoding))
    assert Sheet.read(path).applied_to(["A"]).details == {"A": {"group": group}}


def dilutions_in(tmp_path, text, default=1):
    groups = sheet_of(tmp_path, text).applied_to(["A", "B", "unlisted"])
    return [groups.dilution_of(sample, default) for sample in ("A", "B", "unlisted")]


@pytest.mark.parametrize(
    "header",
    ["dilution", "Dilution factor", "DILUTION (x)", "dil.", "DF", "fold-dilution", "Verdünnungsfaktor", "Dilución"],
)
@pytest.mark.parametrize("text", ["sample;group;{}\nA;a;12,5\nB;b;", "sample;{}\nA;12.5x\nB;"])
def test_a_dilution_missing_from_the_sheet_is_unknown(tmp_path, header, text):
    given, empty, unlisted = dilutions_in(tmp_path, text.format(header))
    assert given.factor == 12.5 and not empty.is_known and not unlisted.is_known and "not this one" in empty.error
    assert [each.factor for each in dilutions_in(tmp_path, text.format(header), default=2)] == [12.5, 2, 2]


@pytest.mark.parametrize(
    ("columns", "values", "message"),
    [
        ("dilution", "1:10", "'1:10' is not a factor"),
        ("Dilution (1:x)", "10", "'1:10' is not a factor"),
        ("dilution;DF", "10;20", "disagree"),
        ("final dilution", "10", "may be the dilution"),
    ],
)
def test_an_ambiguous_dilution_is_not_guessed(tmp_path, columns, values, message):
    dilution, *_ = dilutions_in(tmp_path, f"sample;group;{columns}\nA;a;{values}")
    assert not dilution.is_known and message in dilution.error


def test_dilutions_are_expected_only_of_a_sheet_that_gives_some(tmp_path):
    for text in ("sample,group\nA,a", "sample,group,dilution\nA,a,", "sample,group,dilution medium\nA,a,BTS"):
        assert [each.factor for each in dilutions_in(tmp_path, text)] == [1, 1, 1]
    assert not dilutions_in(tmp_path, "sample,group,dilution\nA,a,\nof another study,b,10")[0].is_known


def test_editing_keeps_the_other_rows_and_columns(tmp_path):
    samples = ["A", "B"]
    sheet = sheet_of(tmp_path, "sample,group,date\na,x,=1\nlater,y,").edited(samples, {"B": {"animal": "2"}})
    assert sheet.as_csv() == "\ufeffsample,group,date,animal\na,x,'=1,\nlater,y,,\nB,,,2\n"
    assert sheet_of(tmp_path, sheet.as_csv()) == sheet
    assert not Sheet().edited(samples, {"A": {"group": "x"}}).edited(samples, {"A": {"group": ""}})


def test_each_group_has_its_mean_and_sd_and_the_plot_joins_paired_animals(tmp_path):
    rows = [("a", "1", 10), ("a", "1", 20), ("a", "2", 45), ("a", "3", 90), ("b", "1", 20), ("b", "2", 60)]
    comparison = compared(tmp_path, rows)
    (quantity,), test = comparison.quantities, comparison.table.iloc[0]
    assert test[["mean_a", "sd_a", "mean_b", "sd_b"]].tolist() == pytest.approx([30, 450**0.5, 40, 800**0.5])
    assert comparison.paired_samples(quantity, "a", "b") == [(["s0", "s1"], ["s4"]), (["s2"], ["s5"])]
    mean, half_width = comparison.mean_and_interval(quantity, "a")
    expected = stats.ttest_1samp([15, 45, 90], 0).confidence_interval()
    assert [mean - half_width, mean + half_width] == pytest.approx(list(expected))
