"""What is said of gradients, batches, modules and hubs, against planted truths."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cotaxa
from benchmarks.network_groups import planted_roles
from cotaxa.analyses.network import differences, stage
from cotaxa.analyses.network.agreement import basis, regression
from cotaxa.analyses.network.figures import draw
from cotaxa.analyses.network.text import section
from cotaxa.analyses.section import TaxonList
from cotaxa.study.dataset import Dataset
from cotaxa.tables.table import Table

SAMPLES, TAXA = 240, 40
GROUP = np.repeat(["case", "control"], SAMPLES // 2)


def community(shift, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.poisson(np.exp(2.5 + rng.normal(size=np.shape(shift)) + shift)))


def shifts(labels, size=0.9, seed=1):
    codes = pd.factorize(np.asarray(labels))[0]
    return np.random.default_rng(seed).normal(0, size, (codes.max() + 1, TAXA))[codes]


def network(counts, **options):
    return cotaxa.network(counts, rng=0, splits=1, **options)


def stage_result(table, **design):
    dataset, settings = Dataset.of(table, **design), stage.Settings(splits=1)
    results = [task() for task in stage.tasks(dataset, settings, seed=0)]
    return stage.combine(dataset, settings, results, seed=0)


def best(found):
    return found.agreements[found.agreements.best].set_index("structure").column.to_dict()


@pytest.fixture(scope="module")
def along_ph():
    """The first 12 taxa follow pH, half of them up and half down."""
    ph = np.random.default_rng(2).normal(6, 1, SAMPLES)
    return ph, community(np.outer(ph - 6, [1, -1] * 6 + [0] * (TAXA - 12)))


def test_the_regression_is_the_usual_one_without_repeats():
    x, y = np.random.default_rng(0).normal(size=(2, 400))
    y += 0.15 * x
    found = regression(basis(y[:, None]), basis(x[:, None]), np.arange(400))
    usual = stats.linregress(x, y)
    assert found.r_squared == pytest.approx(1 - (1 - usual.rvalue**2) * 399 / 398)
    assert np.log(found.p) == pytest.approx(np.log(usual.pvalue), rel=0.05)


def test_the_regression_keeps_its_level_among_repeats():
    rng, subjects = np.random.default_rng(0), np.repeat(np.arange(30), 8)
    draws = rng.normal(size=(400, 2, 30, 1))[:, :, subjects]
    p = [regression(basis(y + rng.normal(size=y.shape)), basis(x), subjects).p for y, x in draws]
    assert 0.02 < np.mean(np.array(p) < 0.05) < 0.08


def test_a_gradient_is_named_among_junk_and_shown(along_ph):
    ph, counts = along_ph
    rng = np.random.default_rng(3)
    metadata = pd.DataFrame(rng.normal(size=(SAMPLES, 20))).add_prefix("noise")
    metadata["acidity"] = [">9", "not provided", None, "-999", *ph[4:].round(2).astype(str)]
    metadata["tube"] = [f"tube {number}" for number in range(SAMPLES)]
    metadata["pair"] = rng.permutation(SAMPLES) // 2
    metadata["empty"], metadata["constant"] = None, "x"
    table = Table.from_frame(counts, metadata)
    result = stage_result(table)
    assert set(result.network.agreements.column) - {"sequencing depth"} == {"acidity"}
    assert set(result.network.loadings["gradient 1"].abs().nlargest(12).index) == set(
        map(str, range(12))
    )
    page = section(result, table)
    [alert] = page.alerts
    assert alert.startswith("Many taxa follow the column 'acidity'.")
    assert any("both taxa follow hidden gradient 1." in part.finding for part in page.parts)
    assert "It agrees with the column 'acidity'" in repr(page.parts)
    alike, opposed = (fact for fact in page.facts["0"] if isinstance(fact, TaxonList))
    assert "rises and falls with" in alike.text and "moves against" in opposed.text
    assert {int(taxon) % 2 for taxon in alike.taxa if int(taxon) < 12} == {0}
    assert {int(taxon) % 2 for taxon in opposed.taxa if int(taxon) < 12} == {1}
    assert "network_gradients" in [drawing.name for drawing in draw(result, table)]


def test_numbered_batches_are_named_across_their_gradients():
    batch = np.random.default_rng(4).integers(4, size=SAMPLES)
    metadata = pd.DataFrame({"x": batch, "finer": batch * 10 + np.arange(SAMPLES) % 6})
    found = stage_result(Table.from_frame(community(shifts(batch)), metadata[::-1])).network
    assert found.gradients.shape[1] == 3
    assert best(found) == dict.fromkeys([*found.gradients, "gradients together"], "x")


def test_a_column_of_repeats_is_used_as_if_declared(margins):
    person = np.tile(np.arange(60), 3)
    counts = pd.DataFrame(np.random.default_rng(0).poisson(margins.to_numpy()[person, :60] + 1))
    metadata = pd.DataFrame({"sex": person % 2, "code": person, "visit": np.arange(180) // 60})
    found = network(counts, metadata=metadata)
    pd.testing.assert_frame_equal(found.edges, network(counts, subject=person).edges)


@pytest.mark.parametrize("cause", ["gradient 1", "ph"])
def test_pairs_are_explained_only_by_what_moves_both(along_ph, cause):
    ph, counts = along_ph
    edges = network(counts, covariates=pd.DataFrame({"ph": ph}) if cause == "ph" else None).edges
    moved = edges.taxon_b < 12
    assert (edges.explained_by[moved] == cause).mean() > 0.95
    assert (edges.explained_by[~moved] != "").mean() < 0.02


def mostly(share):
    """Two batches, of which the first holds `share` of the cases and the rest of the controls."""
    return ((np.arange(SAMPLES) % 20 < 20 * share) == (GROUP == "case")).astype(int)


@pytest.mark.parametrize(
    ("name", "batch", "declared", "separable"),
    [
        ("x", np.arange(SAMPLES) // 60, True, False),
        ("x", mostly(0.9), False, True),
        ("x", mostly(0.9), True, True),
        ("seq_run", mostly(1), True, False),
    ],
)
def test_a_batch_that_is_confounded_with_the_group_is_named(name, batch, declared, separable):
    columns = {"covariates" if declared else "metadata": pd.DataFrame({name: batch})}
    found = network(community(shifts(batch)), group=GROUP, **columns).confounders
    assert found.query("kind == 'column'")[["name", "separable"]].to_numpy().tolist() == [
        [name, separable]
    ]


@pytest.mark.parametrize("size", [15, 60])
def test_plates_within_the_groups_are_found_and_leave_each_group_its_network(size):
    plate = np.arange(SAMPLES) // size
    with pytest.warns(UserWarning, match="'x'"):
        found = network(community(shifts(plate)), group=GROUP, metadata=pd.DataFrame({"x": plate}))
    assert len(found.groups) == 2
    assert len(found.selected) <= 1
    assert found.comparisons.p[0] > 0.01


def test_a_confounded_batch_shows_without_its_column():
    found = network(community(shifts(mostly(0.85))), group=GROUP).confounders
    assert found.name.tolist() == ["gradient 1"]


def test_a_column_s_name_changes_no_verdict():
    counts = community(shifts(GROUP))
    named, plain = (
        network(counts, group=GROUP, metadata=pd.DataFrame({name: mostly(1)})).confounders
        for name in ("seq_run", "x")
    )
    pd.testing.assert_frame_equal(named, plain)


def test_a_warning_cites_the_figure_of_the_file_that_it_names(tmp_path):
    table = Table.from_frame(community(shifts(mostly(0.85))), pd.DataFrame({"arm": GROUP}))
    result = stage_result(table, group="arm")
    stage.write(result, table, tmp_path)
    [(cited, file)] = re.findall(r"R² ([.\d]+),.*?(\S+tsv)", section(result, table).alerts[0])
    assert cited == f"{pd.read_table(tmp_path / file).overlap.max():.2f}"


def test_no_alarm_at_balanced_or_idle_batches_subjects_or_a_recoded_group():
    metadata = pd.DataFrame(
        {
            "batch": mostly(0.5),
            "plate": np.arange(SAMPLES) // 60,
            "who": np.arange(SAMPLES) // 4,
            "status": GROUP == "case",
        }
    )
    shift = shifts(metadata.batch) + shifts(GROUP, seed=2)
    assert network(community(shift), group=GROUP, metadata=metadata).confounders.empty
    counts = community(shift + shifts(metadata.who, seed=4))
    for subject in (None, metadata.who):
        assert network(counts, subject=subject, group=GROUP, metadata=metadata).confounders.empty


def test_planted_stars_are_stable_modules_around_hubs(margins):
    scores = planted_roles("hub", margins, np.random.default_rng(0))
    assert min(scores["pairs_right"], scores["pairs_found"]) > 0.75
    assert scores["centres"] >= 8
    assert scores["other_hubs"] == 0
    assert scores["hub_stability"] > 0.6


def test_nodes_follow_the_edges_in_any_order_of_taxa(planted):
    nodes = network(planted).nodes.set_index("taxon")
    assert nodes.degree.tolist() == [1] * 4 + [0] * 8
    assert nodes.module.tolist() == [1, 1, 2, 2] + [0] * 8
    assert nodes.module_stability.fillna(0).tolist() == [1] * 4 + [0] * 8
    turned = network(planted.iloc[:, ::-1]).nodes.set_index("taxon")
    pd.testing.assert_frame_equal(turned[::-1], nodes)


def test_the_summed_test_keeps_its_level_among_correlated_pairs():
    """Taxa 1 to 7 go together, so the estimates of their pairs with taxon 0 do too."""
    rng, (one, other) = np.random.default_rng(0), np.triu_indices(8, 1)
    candidate, edges, p = one == 0, 0.6 * (one > 0), []
    for _ in range(2000):
        z = candidate * (0.6**0.5 * rng.normal() + 0.4**0.5 * rng.normal(size=other.size))
        p.append(differences._whole_p(z, 1.0 * candidate, edges))
    assert 0.025 < np.mean(np.array(p) < 0.05) < 0.065


def test_no_difference_is_named_with_more_evidence_than_its_networks_have(paper_counts):
    found = cotaxa.network(paper_counts, group=np.arange(len(paper_counts)) % 2, splits=1)
    assert found.differences["q"].min() >= found.comparisons["q"].iloc[0]
    assert found.differences["q"].is_monotonic_increasing
