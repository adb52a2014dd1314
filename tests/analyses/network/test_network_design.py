import numpy as np
import pandas as pd
import pytest

import cotaxa
from cotaxa.errors import CotaxaError
from cotaxa.study.columns import parse


@pytest.fixture(scope="module")
def age(planted):
    return pd.Series(np.random.default_rng(0).uniform(18, 80, 160).round(1), planted.index)


def network(counts, **design):
    return cotaxa.network(counts, rng=0, splits=1, **design)


def test_numbers_as_users_type_them_give_the_same_network(planted, age):
    clean = age.copy()
    clean.iloc[:4] = np.nan
    typed = age.astype(str).str.replace(".", ",") + " "
    typed.iloc[:4] = ["NA", "None", "not provided", ""]
    expected = network(planted, covariates=clean.to_frame("age"))
    found = network(planted, covariates=typed.to_frame("age")[::-1])
    pd.testing.assert_frame_equal(found.edges, expected.edges)
    assert found.samples == 156
    assert "4 samples were left out for lack of a value of 'age'" in found.notes[0]
    assert list(found.left_out.sample_id) == ["s0", "s1", "s2", "s3"]


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        (["1,200.5", "950", "1,000,000"], [1200.5, 950, 1e6]),
        (["0,125", "2", "1,250"], [0.125, 2, 1.25]),
        (["1e3", "-2", "N/A"], [1000, -2, np.nan]),
        (["None", "NA", "penicillin"], ["None", "NA", "penicillin"]),
        (["1", "2", "control"], ["1", "2", "control"]),
    ],
)
def test_parsing(typed, expected):
    np.testing.assert_equal(parse(pd.Series(typed, name="x")).tolist(), expected)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([*map(str, range(159)), ">90"], "holds numbers, but also '>90'"),
        (["1,200", "950"] * 80, "decimals or thousands"),
        ([f"tube {i}" for i in range(160)], "160 different values"),
        ([None] * 160, "No sample that is left has a value"),
    ],
)
def test_a_covariate_that_cannot_be_used_is_named(planted, column, message):
    with pytest.raises(CotaxaError, match=message) as refusal:
        network(planted, covariates=pd.DataFrame({"dose": column}, planted.index))
    assert "'dose'" in str(refusal.value)


def test_a_constant_covariate_changes_nothing_and_is_noted(planted):
    found = network(planted, covariates=pd.DataFrame({"site": "gut"}, planted.index))
    pd.testing.assert_frame_equal(found.edges, network(planted).edges)
    assert "'site' is constant" in found.notes[0]


def test_batches_that_are_numbered_are_adjusted_for_one_by_one():
    rng = np.random.default_rng(1)
    batch = rng.integers(12, size=300)
    shifts = 0.6 * rng.normal(size=(12, 30))[batch]
    counts = rng.poisson(np.exp(2 + rng.normal(size=(300, 30)) + shifts))
    assert network(counts, gradients=0).effective_samples < 240
    for design in ({"covariates": pd.DataFrame({"batch": batch})}, {"group": batch}):
        found = network(counts, gradients=0, **design)
        assert found.selected.empty
        assert found.effective_samples > 260


def test_copies_of_each_sample_add_no_information(planted):
    found = network(pd.concat([planted] * 3, ignore_index=True), subject=np.tile(range(160), 3))
    assert found.subjects == 160
    assert found.power.effective_samples == pytest.approx(
        network(planted).effective_samples, rel=0.2
    )
    assert len(found.selected) == 2


def test_samples_without_a_subject_are_their_own(planted):
    subject = pd.Series(["a"] * 10 + [None] * 150, planted.index)
    assert network(planted, subject=subject).subjects == 151


@pytest.mark.parametrize(
    ("subject", "message"),
    [
        ("patient", "one for each sample"),
        (["a", "b"], "2 values of subject for 160 samples"),
        (pd.Series(range(160)), "Index both by sample id"),
        (["a", "b"] * 80, "at least 5 subjects"),
    ],
)
def test_subjects_that_do_not_fit_are_refused(planted, subject, message):
    with pytest.raises(CotaxaError, match=message):
        network(planted, subject=subject)


def test_small_groups_and_samples_without_one_are_accounted_for(planted):
    found = network(planted, group=["b"] * 60 + ["a"] * 85 + ["few"] * 10 + [None] * 5)
    assert found.samples == 160
    assert {name: own.samples for name, own in found.groups.items()} == {"a": 85, "b": 60}
    assert found.skipped_groups == {"few": "A group needs at least 20 samples."}
    assert len(found.differences) == 66


def test_half_of_a_group_may_have_fewer_samples_than_the_whole_has_components(margins):
    found = network(margins, group=["few"] * 20 + ["many"] * 280)
    assert np.isfinite(found.groups["few"].edges[["z", "stability"]]).all(axis=None)


def test_a_constant_group_is_noted(planted):
    found = network(planted, group=["all"] * 160)
    assert found.differences is None
    assert "has 1 different value" in found.notes[0]


def test_many_groups_are_each_compared_with_the_largest(planted):
    found = network(planted, group=np.repeat(list("abcde"), [30, 40, 30, 30, 30]))
    assert set(found.differences.group_a) == {"b"}
    assert set(found.differences.group_b) == set("acde")


def test_ids_of_several_levels_give_the_same_network(planted, age):
    rows, taxa = (pd.MultiIndex.from_product([["x"], ids]) for ids in planted.axes)
    nested = planted.set_axis(rows).set_axis(taxa, axis="columns")
    found = network(nested, covariates=age.set_axis(rows).to_frame("age")[::-1])
    expected = network(planted, covariates=age.to_frame("age"))
    np.testing.assert_allclose(found.edges["p"], expected.edges["p"])
    assert set(found.nodes["taxon"]) == set(taxa)


def test_a_table_as_read_gives_the_network_of_its_data(planted, tmp_path):
    planted.rename_axis("sample_id").to_csv(tmp_path / "table.csv")
    table = cotaxa.read_table(tmp_path / "table.csv")
    pd.testing.assert_frame_equal(network(table).edges, network(table.data).edges)
