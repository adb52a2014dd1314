import re

import numpy as np
import pandas as pd
import pytest

from cotaxa import CotaxaError, Table
from cotaxa.tables.filters import apply_filters
from cotaxa.workflow.config import defaults

COUNTS = pd.DataFrame(
    [[50, 40, 10, 0], [90, 110, 0, 0], [2000, 100, 0, 900], [1, 2, 3, 0]],
    index=list("ABCD"),
    columns=list("wxyz"),
)
METADATA = pd.DataFrame(
    {"Site": ["gut", "Gut", "skin", None], "ill": ["No", "no", "yes", "no"], "day": [1.0, 7, 7, 7]},
    index=list("ABCD"),
)
TABLE = Table.from_frame(COUNTS, METADATA)


@pytest.mark.parametrize(
    ("steps", "samples", "taxa"),
    [
        ([], "ABCD", "wxyz"),
        ([{"keep": {"site": "GUT"}}], "AB", "wxy"),
        ([{"keep": {"site": ["gut", "faeces"]}}], "AB", "wxy"),
        ([{"keep": {"ill": False, "day": 7}}], "BD", "wxy"),
        ([{"drop": {"site": "skin", "day": 1}}], "BD", "wxy"),
        ([{"drop": {"site": None}}], "ABC", "wxyz"),
        ([{"drop": {"sample_id": ["A", "D"]}}], "BC", "wxz"),
        ([{"depth": 100}], "ABC", "wxyz"),
        ([{"relative_depth": 1}], "BC", "wxz"),
        ([{"prevalence": 0.5}], "ABCD", "wxy"),
        ([{"most_abundant": 3}], "ABCD", "wxy"),
        ([{"occurrences": 3}, {"depth": 100}], "BC", "wx"),
        ([{"depth": 100}, {"occurrences": 3}], "ABC", "wx"),
    ],
)
def test_what_each_step_leaves(steps, samples, taxa):
    table, ledger = apply_filters(TABLE, steps)
    expected = COUNTS.loc[list(samples), list(taxa)]
    assert table.data.to_dict() == expected.to_dict()
    assert list(table.metadata.index) == list(samples)
    assert len(ledger) == len(steps) + 2
    assert list(ledger.iloc[0, 1:]) == [4, 4, 3306]
    assert list(ledger.iloc[-1, 1:]) == [*expected.shape, expected.to_numpy().sum()]


def test_a_share_is_not_rounded_up_by_floating_point():
    counts = pd.DataFrame({"a": 1, "b": 1, "c": (np.arange(100) < 7).astype(int)})
    assert apply_filters(Table.from_frame(counts), [{"prevalence": 0.07}])[0].shape == (100, 3)


@pytest.mark.parametrize(
    "step", [{"depth": 10800}, {"depth": 1000}, {"occurrences": 5}, {"most_abundant": 1}]
)
def test_an_emptying_step_is_named_with_a_threshold_that_works(step):
    (name,) = step
    with pytest.raises(CotaxaError, match=rf"Filter 2 \({name}") as refusal:
        apply_filters(TABLE, [{"depth": 1}, step])
    offered = re.search(rf"(?:Lower {name}:|Set {name} to) ([\d.]+)", str(refusal.value))
    assert min(apply_filters(TABLE, [{name: float(offered[1])}])[0].shape) >= 2


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"keep": {"sight": "gut"}}, "no column 'sight'.*'Site'"),
        ({"keep": {"site": "skn"}}, "'skn'.*nearest values are 'skin'"),
        ({"keep": {"site": ["gut", "skn"]}}, "'skn'.*nearest values are 'skin'"),
        ({"drop": {"site": ["skin", "mouth"]}}, "'mouth'"),
        ({"keep": {"site": "skin", "ill": False}}, "leaves no samples"),
        ({"prevalence": 37}, "0.1 for 10%"),
        ({"depth": "many"}, "number of reads"),
        ({"deph": 1}, "nearest are 'depth'"),
        ({"depth": 1, "prevalence": 0.1}, "one name and value"),
    ],
)
def test_faulty_steps(step, message):
    with pytest.raises(CotaxaError, match=message):
        apply_filters(TABLE, [step])


def test_proportions_have_no_depth():
    shares = Table.from_frame(COUNTS.div(COUNTS.sum(axis=1), axis=0))
    table, _ = apply_filters(shares, defaults()["filters"])
    assert table.shape == (4, 4) and "not filtered by depth" in table.notes[-1]
    with pytest.raises(CotaxaError, match="needs read counts"):
        apply_filters(shares, [{"depth": 1}])


@pytest.mark.parametrize(
    ("rule", "title"),
    [
        ({"patient": "Ann 3"}, "patient is among 1 of its 10 values"),
        ({"sample_id": ["S1", "S2"]}, "is among 2 of its 20 values"),
        ({"who": "Bo"}, "who is among 1 of its 2 values"),
        ({"failed": "yes"}, "failed is 'yes'"),
        ({"site": "skin"}, "site is 'skin'"),
    ],
)
def test_the_ledger_names_categories_but_no_person_or_sample(rule, title):
    ids = [f"S{n}" for n in range(20)]
    metadata = {"patient": [f"Ann {n // 2}" for n in range(20)], "site": ["gut", "skin"] * 10}
    metadata |= {"who": ["Al", "Bo"] * 10, "failed": ["yes", "no"] * 10}
    table = Table.from_frame(pd.DataFrame(5, ids, ["x", "y"]), pd.DataFrame(metadata, ids))
    assert apply_filters(table, [{"drop": rule}])[1]["step"][1].endswith(title)


@pytest.mark.parametrize(("cases", "least"), [(80, 8), (3, 5), (0, 20)])
def test_the_smallest_group_sets_how_many_samples_a_taxon_needs(cases, least):
    present = np.arange(200)[:, None] < np.array([200, 200, least, least - 1])
    table = Table.from_frame(pd.DataFrame(5 * present))
    for labels in (np.arange(200) < cases, np.arange(200)[::-1] < cases):
        groups = [pd.Series(labels, table.sample_ids)]
        kept, _ = apply_filters(table, [{"group_prevalence": 0.1}], groups)
        assert list(kept.taxon_ids) == ["0", "1", "2"]
