"""Metadata as people type them: the clean design, or a check that names the column."""

import numpy as np
import pandas as pd
import pytest

import cotaxa
from cotaxa.study.design import Design
from cotaxa.study.strays import find_strays


def parsed(part, cells, **others):
    design = Design.parse(np.zeros((len(cells), 1)), **{part: pd.Series(cells, name="x")}, **others)
    assert all(check.column == "x" and "'x'" in check.text for check in design.checks)
    column = design.covariates["x"] if part == "covariates" else getattr(design, part)
    return column, " ".join(check.text for check in design.checks)


@pytest.mark.parametrize("part", ["subject", "group", "covariates"])
@pytest.mark.parametrize(
    ("usual", "other"),
    [("C001", "c001"), ("C001", "C 001"), ("high fat", "High \xa0fat"), ("KO", "ko"), ("0", "0.0")],
)
def test_a_label_typed_two_ways_is_one(part, usual, other):
    column, checks = parsed(part, [other, usual, usual, "zebra"])
    assert (column.tolist(), checks) == ([usual] * 3 + ["zebra"], "")


@pytest.mark.parametrize(
    "cells",
    [
        ["01", "1"],
        ["1.1", "1.10"],
        ["M-1", "M01"],
        ["AA", "Aa", "aa"],
        ["high_fat", "high fat"],
        ["C1", "C2", "C3", "c1", "c2", "c3"],
    ],
)
def test_labels_that_may_differ_stay_apart_with_a_check(cells):
    column, checks = parsed("subject", cells)
    assert column.tolist() == cells and "look alike" in checks


@pytest.mark.parametrize(
    "cells",
    [
        ["1 11", "11 1", "111", "1.01", "1.1", "10", "100", "1"],
        ["CD4+", "CD4-", "CD4"],
        ["+", "-"],
        ["ND", "HFD"],
        ["not treated", "treated"],
    ],
)
def test_plain_answers_raise_no_check(cells):
    column, checks = parsed("group", cells)
    assert (column.tolist(), checks) == (cells, "")


@pytest.mark.parametrize("dtype", [object, "category"])
@pytest.mark.parametrize(
    ("part", "gap"),
    [
        *(("group", gap) for gap in ("#N/A", "Not applicable", "n/a", "#REF!", "not_collected")),
        *(("subject", gap) for gap in ("#N/A", "NA", "unknown", "-")),
        ("covariates", "missing: not provided"),
    ],
)
def test_a_word_for_a_gap_is_missing(part, gap, dtype):
    column, checks = parsed(part, pd.Series([gap, "a", "b", gap, ""], dtype=dtype))
    assert list(column.cat.categories) == ["a", "b"]
    assert f"{gap!r} was read as a missing value, in 2 of 5" in checks


@pytest.mark.parametrize(
    ("part", "word"), [("group", "NA"), ("group", "Unknown"), ("covariates", "Not applicable")]
)
def test_a_word_that_may_be_a_gap_is_kept_but_is_not_the_reference(part, word):
    column, checks = parsed(part, [word, "colon", "ileum"])
    assert list(column.cat.categories) == ["colon", "ileum", word] and repr(word) in checks


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["CD", "Control"], "Control"),
        (["CD", "UC", "nonIBD"], "nonIBD"),
        (["KO", "Wild-type"], "Wild-type"),
        (["adenoma", "cancer", "normal"], "normal"),
        (["Asthma", "Disease control", "Healthy controls"], "Healthy controls"),
        (["KO_control", "KO_fat", "WT_control", "WT_fat"], "WT_control"),
        (["Amoxicillin", "None"], "None"),
        (["None", "case", "control"], "control"),
        (["Omnivore", "Omnivore but no red meat"], "Omnivore"),
        (["post", "pre"], "pre"),
        (["controlled", "active"], "active"),
        (pd.Categorical(["drug", "placebo"]), "placebo"),
        (pd.Categorical(["Placebo", "drug"], ["drug", "Placebo"]), "Placebo"),
        (pd.Categorical(["drug", "placebo"], ordered=True), "drug"),
        (pd.Categorical(["control", "drug"], ["drug", "control"]), "drug"),
    ],
)
def test_the_reference_is_declared_or_a_control_or_first(cells, first):
    for part in ("group", "covariates"):
        assert parsed(part, cells)[0].cat.categories[0] == first


PH = np.random.default_rng(0).uniform(4, 8.5, 60).round(2).tolist()
DAYS = pd.date_range("2024-01-01", periods=60, freq="5D").strftime("%Y-%m-%d").tolist()


@pytest.mark.parametrize(
    ("part", "cells", "strays"),
    [
        ("covariates", PH, [65]),
        ("covariates", PH, [-999] * 6 + [65]),
        ("covariates", [0, 1] * 30, [99]),
        ("time", [2, 4, 6, 12] * 15, [999]),
        ("time", DAYS, ["1900-01-01"] * 3),
        ("time", DAYS, ["2042-03-01"]),
        ("time", list(range(45300, 45360)), [0]),
    ],
)
def test_strays_are_missing_and_the_rest_is_as_if_clean(part, cells, strays):
    column, checks = parsed(part, cells + strays)
    clean, none = parsed(part, cells)
    np.testing.assert_array_equal(column, [*clean, *[np.nan] * len(strays)])
    assert str(strays[0]) in checks and not none


def test_a_subject_column_without_a_label_raises_a_check():
    assert "names no subject" in parsed("subject", [None, "", None])[1]
    assert not parsed("subject", [None, "Ann", "Ann"])[1]


def test_a_subjects_stray_counts_once():
    ages = np.repeat([*range(20, 60, 2), 450], 10)
    column, _ = parsed("covariates", ages, subject=np.arange(210) // 10)
    assert column.isna().tolist() == list(ages == 450)


@pytest.mark.parametrize(
    "cells",
    [
        [0, 1, 2, 3, 7, 180] * 3,
        [0, 0.1, 1, 10, 100, 1000] * 2,
        [0] * 50 + [1, 5, 20, 100, 150],
        [*np.linspace(0.1, 3, 85), *np.linspace(25, 40, 15)],
        [*np.exp(np.random.default_rng(0).normal(0, 2, 50)).clip(max=40), 250],
        [1] * 10,
        [np.nan] * 3,
    ],
)
def test_planned_and_skewed_values_are_no_strays(cells):
    assert not find_strays(pd.Series(cells, dtype=float), np.arange(len(cells))).any()


@pytest.mark.filterwarnings("ignore::cotaxa.study.checks.CheckWarning")
def test_one_mistyped_number_costs_no_finds():
    rng, ph = np.random.default_rng(1), pd.DataFrame({"ph": PH})
    logs = rng.normal(0, 0.5, (60, 30)) + np.outer(PH, [0.5] * 3 + [0] * 27) - [[3] * 3 + [0] * 27]
    ph.loc[0, "ph"] = 65
    found = cotaxa.effects(rng.poisson(100 * np.exp(logs)), ph, rng=0).table
    assert found["selected"][:3].all()
