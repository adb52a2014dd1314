import numpy as np
import pandas as pd
import pytest

from cotaxa.errors import CotaxaError
from cotaxa.study.candidates import candidate_columns
from cotaxa.study.design import Design
from cotaxa.study.times import parse_times

DATES = pd.Series(pd.to_datetime(["2024-03-01", "2023-12-30", "2024-02-13", "2024-01-02"]))


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%Y-%m-%dT09:30:00Z", "%Y-%m-%d 00:00"),
        *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m/%d/%y", "%d. %m. %Y"),
        *("%m/%d/%Y 1:30 PM", "%d %B %Y", "%b %d, %Y", "%d-%b-%y", "%d%b%Y", "%A, %B %d, %Y"),
    ],
)
def test_dates_are_days_however_they_are_spelled(spelling):
    values, unit, _ = parse_times(DATES.dt.strftime(spelling))
    assert (values.tolist(), unit) == ([62, 0, 45, 3], "day")


@pytest.mark.parametrize(
    "column",
    [
        DATES,
        DATES.dt.date,
        (DATES - pd.Timestamp("1899-12-30")).dt.days,
        DATES.dt.tz_localize("Asia/Tokyo"),
        DATES.dt.to_period("D"),
        DATES - DATES.min(),
        DATES.dt.strftime("%Y%m%d").astype(float),
        pd.Series(["1/3/2024", "2023-12-30", "13/2/2024", "2 Jan 2024"]),
    ],
)
def test_dates_of_any_type(column):
    assert parse_times(column).values.tolist() == [62, 0, 45, 3]


@pytest.mark.parametrize(
    ("name", "cells", "values", "unit"),
    [
        ("day_of_life", ["10", "2", "1,5", "n/a", ""], [10, 2, 1.5, np.nan, np.nan], "day"),
        ("collection", [3, 1, 2], [3, 1, 2], ""),
        ("year", [2019, 2021], [2019, 2021], "year"),
        ("t", ["V10", "v2", "V 1"], [10, 2, 1], "visit"),
        ("week", ["T0", "T12"], [0, 12], "week"),
        ("t", ["D-7", "D0", "D14"], [-7, 0, 14], "day"),
        ("t", ["day-1", "day-12"], [1, 12], "day"),
        ("t", ["Week_4", "Week_12", "Baseline"], [4, 12, 0], "week"),
        ("t", ["3 days", "2 weeks", "0"], [3, 14, 0], "day"),
        ("t", ["08:30", "12:00"], [8.5, 12], "hour"),
        ("t", ["post", "Pre"], [1, 0], "visit"),
        ("t", ["D-7", "D-1", "baseline"], [-7, -1, 0], "day"),
        ("t", ["day -7", "day -1"], [-7, -1], "day"),
        ("t", ["Day-0", "Day-7"], [0, 7], "day"),
        ("t", ["-2w", "+3d", "pre-dose"], [-14, 3, 0], "day"),
        ("t", ["30m", "1h", "2 h"], [30, 60, 120], "minute"),
        ("t", ["6m", "1y"], [6, 12], "month"),
        ("t", ["M0", "M6"], [0, 6], "month"),
        ("t", ["15m", "30m"], [15, 30], ""),
        ("t", ["after treatment", "baseline"], [1, 0], "visit"),
        ("t", ["Baseline", "relapse"], [0, 1], "visit"),
        ("t", ["post-treatment", "pre-treatment"], [1, 0], "visit"),
        ("t", ["follow-up", "endpoint", "baseline"], [2, 1, 0], "visit"),
        ("t", ["follow-up 2", "follow-up 1", "baseline"], [2, 1, 0], ""),
        ("t", pd.Categorical(["D-7", "D-1"], ["D-7", "D-1"], True), [0, 1], "visit"),
        ("t", pd.Categorical(["wk 10", "wk 2"], ordered=True), [10, 2], "week"),
        ("t", pd.Categorical(["egg", "adult"], ["egg", "larva", "adult"], True), [0, 2], "visit"),
    ],
)
def test_numbers_and_labels_keep_their_units(name, cells, values, unit):
    found = parse_times(pd.Series(cells, name=name))
    np.testing.assert_array_equal(found.values, values)
    assert found.unit == unit


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "03/02/2024"], "'01/02/2024' in 'when' is ambiguous.*01 February.*02 Jan"),
        (["24-01-15", "24-02-16"], "ambiguous"),
        (["24/03/01", "24/03/15"], "ambiguous"),
        (["30m", "1h", "1d"], "--time-order"),
        (["baseline", "Week-4", "Week-12"], "--time-order"),
        (["baseline", "pretest"], "--time-order"),
        (["baseline", "screening"], "--time-order"),
        (["baseline", "screening", "week 2"], "--time-order"),
        (["baseline", "flare", "remission"], "--time-order"),
        (["pre 7", "pre 1", "baseline"], "--time-order"),
        (["20240131", "20240201", "99999999"], "'99999999'"),
        (["13/02/2024", "02/14/2024"], "no single order"),
        (["2024-02-03", "2024-02-31"], "also '2024-02-31'"),
        (["1", "2", "3", "soon"], "holds 'soon', which"),
        (["Jan 5", "Feb 7"], "cannot be put in order"),
        (["visit 1", "week 2"], "cannot be put in order"),
        (["baseline", "day 0", "day 3"], "cannot be put in order"),
        (["", "NA"], "is empty"),
    ],
)
def test_unclear_times_are_refused(cells, message):
    with pytest.raises(CotaxaError, match=message):
        parse_times(pd.Series(cells, name="when"))


@pytest.mark.parametrize("cells", [["D-7", "D-1"], ["V-1", "V-2", "baseline"]])
def test_a_hyphen_that_may_be_a_minus_sign_raises_a_check(cells):
    (check,) = Design.parse(cells, time=pd.Series(cells, name="when")).checks
    assert "In 'when', the hyphen" in check.text


def test_an_order_settles_any_labels():
    cells = pd.Series(["Remission", "flare", "", "onset"], name="when")
    design = Design.parse(cells, time=cells, time_order=["onset", "remission", "flare"])
    np.testing.assert_array_equal(design.time, [1, 2, np.nan, 0])
    assert design.visits == {0: "onset", 1: "Remission", 2: "flare"}
    with pytest.raises(CotaxaError, match="'when' lacks 'flare'"):
        parse_times(cells, ["onset", "remission"])


def test_a_design_matches_times_by_sample_and_keeps_them_in_a_subset():
    counts = pd.DataFrame({"Dorea": [3, 0, 8]}, index=list("abc"))
    design = Design.parse(counts, time=pd.Series({"c": "wk 1", "a": "wk 4"}, name="when"))
    kept = design.take(np.array([2, 0]))
    assert (kept.time.tolist(), kept.time.name, kept.time_unit) == ([1, 4], "when", "week")


def test_dates_and_labels_are_offered_as_times():
    columns = {"taken": ["01/02/2024", "03/02/2024"], "visit": ["V1", "V2"], "kit": ["K1", "K2"]}
    assert candidate_columns(pd.DataFrame(columns))["time"] == ["taken", "visit"]
