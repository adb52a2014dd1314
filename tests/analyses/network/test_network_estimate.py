import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import softmax

import cotaxa
from cotaxa.errors import CotaxaError
from cotaxa.latent.scores import as_reads


def by_pair(found):
    edges = found.edges
    keys = [" ".join(sorted(pair)) for pair in zip(edges.taxon_a, edges.taxon_b, strict=True)]
    return edges.set_axis(keys).sort_index()


@pytest.fixture(scope="module")
def found(planted):
    return cotaxa.network(planted, rng=0)


def test_planted_edges_have_their_sign_size_and_stability(found):
    edges = by_pair(found)
    assert len(edges) == 66
    assert list(edges.index[edges.selected]) == ["t0 t1", "t2 t3"]
    for pair, truth in (("t0 t1", 0.7), ("t2 t3", -0.7)):
        # Among only twelve taxa, the scale takes up part of a pair's association.
        assert 0.65 < edges.partial_correlation[pair] / truth < 1.05
        assert 0.65 < edges.marginal_correlation[pair] / truth < 1.05
        assert edges.stability[pair] == 1
    assert edges.stability[~edges.selected].mean() < 0.1


def test_among_more_taxa_the_planted_sizes_are_recovered():
    logs = np.random.default_rng(1).normal(size=(300, 60))
    logs[:, [1, 3]] = [0.7, -0.7] * logs[:, [0, 2]] + 0.71 * logs[:, [1, 3]]
    counts = np.random.default_rng(2).multinomial(10_000, softmax(1.5 * logs, axis=1))
    edges = cotaxa.network(counts, splits=1).edges.set_index(["taxon_a", "taxon_b"])
    for pair, truth in (((0, 1), 0.7), ((2, 3), -0.7)):
        assert edges.partial_correlation[pair] == pytest.approx(truth, abs=0.12)


def test_intervals_and_standard_errors_agree_with_the_p_values(found):
    edges = found.edges
    np.testing.assert_allclose(
        edges.p, 2 * stats.norm.sf(abs(edges.estimate / edges.standard_error))
    )
    assert ((edges.ci_low * edges.ci_high > 0) == (edges.p < 0.05)).all()
    assert (edges.q >= edges.p).all()


@pytest.mark.parametrize("log_reads", [1, 4])
def test_an_indirect_association_is_marginal_only(log_reads):
    """Its interval holds 0 too, if the taxon between the two is measured well."""
    rng = np.random.default_rng(2)
    logs = rng.normal(size=(1500, 20))
    logs[:, 1:3] += logs[:, :1]
    edges = cotaxa.network(rng.poisson(np.exp(logs + log_reads)), rng=0).edges
    pair = edges.set_index(["taxon_a", "taxon_b"]).loc[1, 2]
    assert pair.marginal_correlation == pytest.approx(0.5, abs=0.07)
    assert not pair.selected
    assert log_reads == 1 or pair.ci_low < 0 < pair.ci_high


def test_community_types_do_not_lift_the_marginal_correlations():
    rng = np.random.default_rng(100)
    centres = np.linspace(2.5, -2.5, 100) + rng.normal(0, 0.6, (3, 100))
    own = rng.normal(size=(3000, 100))
    own[:, 1::2] = 0.8 * own[:, 1::2] + 0.6 * own[:, ::2]
    logs = 1.5 * own + centres[rng.integers(3, size=3000)]
    counts = rng.multinomial(5000, softmax(logs, axis=1))
    edges = cotaxa.network(counts, rng=0, splits=1).edges
    error = edges.marginal_correlation - np.corrcoef(logs.T)[edges.taxon_a, edges.taxon_b]
    assert abs(error.mean()) < 0.01
    assert error.std() < 0.035


def test_order_of_samples_and_taxa_does_not_matter(planted, found):
    shuffled = planted.sample(frac=1, random_state=0).sample(frac=1, axis=1, random_state=1)
    columns = ["partial_correlation", "ci_low", "ci_high", "q", "marginal_correlation"]
    np.testing.assert_allclose(
        by_pair(cotaxa.network(shuffled, rng=5))[columns], by_pair(found)[columns], atol=1e-4
    )


def test_a_seed_repeats_on_any_number_of_threads(planted, found):
    again = cotaxa.network(planted, rng=0, threads=2)
    pd.testing.assert_frame_equal(again.edges, found.edges, check_exact=True)


@pytest.mark.parametrize("total", [1, 100])
def test_exact_proportions_give_the_network_of_their_counts(planted, found, total):
    shares = total * planted.div(planted.sum(axis=1), axis=0)
    np.testing.assert_allclose(
        by_pair(cotaxa.network(shares, rng=0)).partial_correlation,
        by_pair(found).partial_correlation,
        atol=0.01,
    )


def test_rounded_proportions_reveal_each_samples_depth(margins):
    counts = margins.to_numpy()
    reads = as_reads((counts / counts.sum(axis=1, keepdims=True)).round(6))
    np.testing.assert_allclose(reads.sum(axis=1), counts.sum(axis=1), rtol=0.05)


def test_constant_and_nearly_absent_taxa_are_set_aside_by_name(planted):
    table = planted.assign(none=0, flat=7, rare=[3, 1] + [0] * 158)
    found = cotaxa.network(table, rng=0)
    assert found.set_aside.to_numpy().tolist() == [
        ["none", "absent", 0],
        ["flat", "constant", 160],
        ["rare", "nearly absent", 2],
    ]
    assert list(found.taxa) == list(planted.columns)


def test_a_count_that_was_filled_in_is_set_aside(planted):
    found = cotaxa.network(planted.assign(ones=[0, 2, 5, 9, 40] + [1] * 155), splits=1)
    assert found.set_aside.to_numpy().tolist() == [["ones", "constant", 159]]


def test_a_constant_count_is_set_aside_in_proportions_too(planted):
    table = planted.assign(flat=7)
    found = cotaxa.network(table.div(table.sum(axis=1), axis=0), rng=0, splits=1)
    assert found.set_aside.to_numpy().tolist() == [["flat", "constant", 160]]


def test_a_copy_of_a_taxon_is_one_more_edge(planted):
    edges = by_pair(cotaxa.network(planted.assign(u=planted.t5), rng=0))
    assert list(edges.index[edges.selected]) == ["t0 t1", "t2 t3", "t5 u"]


def test_samples_needed_inverts_the_smallest_detectable(found):
    power = found.power
    assert power.samples_needed(power.smallest_detectable) == pytest.approx(160, abs=1)
    assert power.samples_needed(0.3) / power.samples_needed(0.6) > 3
    assert power.samples_needed(0.01) == math.inf


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("kind", ["huge", "tiny shares", "twelve rows", "presence"])
def test_extreme_tables_give_finite_results(kind):
    rng = np.random.default_rng(3)
    counts = rng.poisson(np.exp(rng.normal(1, 2, (60, 20))))
    table = {
        "huge": counts * 10**9 + rng.integers(2, size=counts.shape),
        "tiny shares": rng.dirichlet(np.full(20, 0.005), 60),
        "twelve rows": counts[np.arange(60) % 12],
        "presence": counts > 2,
    }[kind]
    edges = cotaxa.network(table, rng=0, splits=1).edges
    assert np.isfinite(edges.drop(columns="explained_by").to_numpy(float)).all()
    assert (edges.ci_low <= edges.partial_correlation).all()
    assert (edges.partial_correlation <= edges.ci_high).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.iloc[:3], "at least 10 samples"),
        (lambda t: t.iloc[:, :2], "at least 5 taxa"),
        (lambda t: t.assign(t4=-1), "'t4' in sample 's0' has the value -1"),
        (lambda t: t.assign(t4=np.nan), "'t4' in sample 's0' has the value nan"),
        (lambda t: t.assign(t4="many"), "table of numbers"),
        (lambda t: t.rename(columns={"t4": "t5"}), "Duplicate taxon id 't5'"),
        (lambda t: np.tile(t, 200), "at most 2,000 taxa"),
    ],
)
def test_unusable_tables_are_refused(planted, change, message):
    with pytest.raises(CotaxaError, match=message):
        cotaxa.network(change(planted))


def test_a_rate_in_percent_is_refused(planted):
    with pytest.raises(CotaxaError, match="as a share such as"):
        cotaxa.network(planted, fdr=5)
