"""Finding what was not declared, in studies whose truth is known."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from cotaxa import CotaxaError, read_table
from cotaxa.analyses.arguments import as_dataset
from cotaxa.study.checks import CheckWarning
from cotaxa.study.design import Design
from cotaxa.study.formulas import formula_columns
from cotaxa.study.likeness import Strata

TAXA = 50


def drawn(metadata, seed=0, **spreads):
    """Counts in which the samples that share a value of each named column share an offset."""
    rng = np.random.default_rng(seed)
    logs = rng.normal(size=TAXA) + rng.normal(size=(len(metadata), TAXA))
    for name, spread in spreads.items():
        codes = pd.factorize(metadata[name])[0]
        logs += spread * rng.normal(size=(codes.max() + 1, TAXA))[codes]
    shares = np.exp(logs) / np.exp(logs).sum(axis=1, keepdims=True)
    return pd.DataFrame(rng.multinomial(10_000, shares), metadata.index)


def settled(counts, metadata, **parts):
    given = {part: name if name is False else metadata[name] for part, name in parts.items()}
    with warnings.catch_warnings(action="ignore", category=CheckWarning):
        return as_dataset(counts, metadata=metadata, **given).design


def roles(design):
    return {each.name: each.role for each in design.findings}


@pytest.fixture
def mice():
    """Two diets x 4 cages x 4 mice x 3 weeks."""
    row = np.arange(96)
    columns = {"diet": row // 48, "cage": row // 12, "mouse": row // 3, "week": row % 3}
    frame = pd.DataFrame(columns).assign(sex=row // 3 % 2)
    frame = frame.assign(cage_no=frame["cage"] % 4, mouse_no=frame["mouse"] % 4)
    return frame.astype(str).radd("x").assign(week=frame["week"])


def test_one_taxon_in_a_balanced_design_gives_the_p_of_a_nested_anova():
    rng = np.random.default_rng(0)
    mouse = np.arange(72) // 3
    cage = mouse // 4
    y = rng.normal(size=72) + rng.normal(size=24)[mouse] + rng.normal(size=6)[cage]
    means = y.reshape(6, 4, 3).mean(axis=2)
    found = Strata(y[:, None], np.empty((72, 0)), [mouse]).likeness(cage)
    expected = stats.f_oneway(*means)
    assert found.p == pytest.approx(expected.pvalue)
    assert found.share == pytest.approx((expected.statistic - 1) / (expected.statistic + 3))


def test_labels_at_random_are_alike_no_more_often_than_chance():
    rng = np.random.default_rng(1)
    y = rng.normal(size=(60, 4)) @ rng.normal(size=(4, 30)) + rng.normal(size=(60, 30))
    strata = Strata(y, rng.normal(size=(60, 2)), [np.arange(60) // 6])
    ps = [strata.likeness(pd.factorize(rng.integers(8, size=60))[0]).p for _ in range(1000)]
    assert 0.03 < np.mean(np.less(ps, 0.05)) < 0.075


@pytest.mark.parametrize("declared", [{"subject": "mouse", "time": "week"}, {}])
def test_cages_are_found_above_mice_whatever_they_are_called(mice, declared):
    counts = drawn(mice, cage=0.6, mouse=0.7, diet=1)
    metadata = mice[["diet", "mouse", "week", "sex"]].assign(q7=mice["cage"])
    design = settled(counts, metadata, group="diet", **declared)
    assert list(design.clusters) == ["q7", "mouse"]
    assert (design.subject.name, design.n_units) == ("mouse", 8)


def test_the_size_of_the_groups_difference_changes_no_finding(mice):
    metadata = mice[["diet", "cage", "mouse", "sex"]]
    for diet in (0, 2):
        design = settled(drawn(mice, mouse=0.7, diet=diet), metadata, group="diet")
        assert roles(design) == {"mouse": "level"}


def test_a_column_that_follows_from_the_group_is_not_used():
    row = np.arange(100)
    metadata = pd.DataFrame({"arm": row < 50, "lab_result": (row < 50) ^ (row % 16 == 0)})
    assert roles(settled(drawn(metadata, arm=1), metadata, group="arm")) == {}
    design = settled(drawn(metadata, lab_result=1), metadata, group="arm")
    assert (roles(design), design.found) == ({"lab_result": "entangled"}, ())


@pytest.mark.parametrize(
    ("arm", "label", "role"),
    [
        ("visit // 3", "visit", "part"),  # everyone at three sites of each area
        ("visit // 3", "visit // 3 * 3 + person % 3", "level"),  # a crossover, caged in each arm
        ("person % 2", "person % 2 * 6 + visit", "level"),  # arms on plates of their own
    ],
)
def test_labels_within_arms_are_units_unless_everyone_goes_through_them(arm, label, role):
    metadata = pd.DataFrame({"person": np.arange(180) // 6, "visit": np.arange(180) % 6})
    metadata = metadata.eval(f"arm = {arm}\nx = {label}").astype(str).radd("x")
    counts = drawn(metadata, person=0.7, x=0.7)
    design = settled(counts, metadata.drop(columns="visit"), group="arm", subject="person")
    assert roles(design)["x"] == role
    assert ("x" in design.clusters) == (role == "level")


def test_body_sites_are_parts_of_their_areas(shared):
    folder = shared / "data/studies/hmp-v35"
    table = read_table(folder / "table.tsv.gz", folder / "metadata.tsv")
    design = settled(table, table.metadata, group="area", subject="subject")
    assert roles(design)["site"] == "part"
    assert (design.n_units, "site" in design.found) == (238, False)


def test_a_batch_is_a_covariate_that_hides_its_values_and_loses_no_sample():
    row = np.arange(120)
    metadata = pd.DataFrame({"arm": row % 2, "by": np.take(["Ann", "Bo", "Cy"], row // 40)})
    counts = drawn(metadata, by=0.5)
    design = settled(counts, metadata.assign(by=metadata["by"].mask(row < 3)), group="arm")
    assert design.found == ("by",)
    assert design.complete.all()
    assert "Ann" not in f"{design.checks}{design.covariates['by'].cat.categories}"
    assert settled(counts, metadata, group="arm", subject=False).found == ()


def test_an_amount_is_not_taken_for_labels():
    rng = np.random.default_rng(2)
    metadata = pd.DataFrame({"age": rng.integers(20, 50, 300)})
    trend = np.outer((metadata["age"] - 35) / 15, rng.normal(size=TAXA))
    design = settled(drawn(metadata) * np.exp(trend), metadata)
    assert (roles(design), design.n_units) == ({"age": "quantity"}, 300)


def test_mice_numbered_again_in_each_cage_and_cages_in_each_arm(mice):
    counts = drawn(mice, cage=0.6, mouse=0.7)
    metadata = mice[["diet", "week", "cage_no", "mouse_no"]]
    design = settled(counts, metadata, group="diet", time="week", subject=["cage_no", "mouse_no"])
    assert (design.n_subjects, design.n_units) == (32, 8)
    assert {check.column for check in design.checks} == {"cage_no", "mouse_no"}


@pytest.mark.parametrize("declared", [{"subject": "mouse_no"}, {}])
def test_subjects_numbered_again_in_each_arm(mice, declared):
    mice = mice[mice["cage_no"] == "x0"]
    metadata = mice[["diet", "mouse_no"]]
    design = settled(drawn(mice, mouse=1), metadata, group="diet", **declared)
    assert design.n_units == 8
    assert [check.column for check in design.checks] == ["mouse_no"]


def test_a_crossover_keeps_its_subjects(mice):
    mice = mice[mice["cage_no"] == "x0"]
    counts = drawn(mice, mouse_no=1, mouse=0.3)
    design = settled(counts, mice[["diet", "mouse_no"]], group="diet", subject="mouse_no")
    assert (design.n_units, design.checks) == (4, ())


def test_a_level_that_is_crossed_with_the_subjects_is_not_the_unit(mice):
    levels = mice[["mouse"]].assign(plate=mice["week"])
    assert Design.parse(mice, subject=levels).n_units == 32
    moved = mice[["mouse", "cage"]].copy()
    moved.loc[0, "cage"] = "x1"
    assert Design.parse(mice, subject=moved).n_units == 7


def test_python_calls_warn_and_take_a_settled_design(mice):
    counts = drawn(mice, mouse=1)
    with pytest.warns(CheckWarning, match="'mouse'"):
        design = as_dataset(counts, metadata=mice[["mouse"]]).design
    again = as_dataset(counts[::-1][:48], design=design).design
    assert (again.n_units, again.samples[0]) == (16, 95)


@pytest.mark.parametrize("text", ["a +", "log(a)", "(a + b", "a) + (b", "a ~ b", "", "a**2"])
def test_a_formula_holds_only_names_and_operators(text):
    with pytest.raises(CotaxaError, match="cannot be read"):
        formula_columns(text)


@pytest.mark.parametrize(
    ("study", "group", "found"),
    [
        ("twins-uk", "zygosity", {"subject": "level", "family": "level", "plate": "batch"}),
        ("jacobs-families", "group", {"family": "level", "generation": "batch"}),
        ("baxter-otus", "diagnosis", {}),
    ],
)
def test_real_studies(shared, study, group, found):
    folder = shared / "data/studies" / study
    table = read_table(folder / "table.tsv.gz", folder / "metadata.tsv")
    assert roles(settled(table, table.metadata, group=group)) == found
