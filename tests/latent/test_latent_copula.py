"""The latent copula against truths that are not of its own form."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, ndtr, softmax

from benchmarks import realism
from cotaxa import CotaxaError, LatentCopula, load_model
from cotaxa.families.composition import closure
from cotaxa.families.counts.latent_copula import MAX_TAXA
from cotaxa.latent.scores.margins import KNOTS
from cotaxa.latent.simulation.closure import true_shares
from cotaxa.latent.simulation.correlation import fit_covariance, nearest_root
from cotaxa.latent.simulation.means import hermite_coefficients
from cotaxa.latent.simulation.mehler import invert_mehler


def logistic_normal(n, depths, seed, taxa=8):
    loadings = np.random.default_rng(0).normal(size=(3, taxa))
    rng = np.random.default_rng(seed)
    logs = rng.normal(size=(n, 3)) @ loadings * 0.7 + rng.normal(size=(n, taxa)) * 0.6
    return rng.multinomial(depths, softmax(logs + np.linspace(0, 6, taxa), axis=1))


def spearman(counts):
    return stats.spearmanr(closure(counts)).statistic


def largest_gap(first, second):
    return stats.ks_2samp(closure(first), closure(second), method="asymp").statistic.max()


def test_deconvolution_recovers_true_shares_from_few_reads():
    rng = np.random.default_rng(0)
    depths, truth = rng.integers(20, 100, 5000), stats.beta(6, 30)
    reads = rng.binomial(depths, truth.rvs(5000, random_state=rng))
    middle = np.abs(KNOTS) <= 1.5
    levels = ndtr(KNOTS[middle])
    found = expit(true_shares(np.column_stack([reads, depths - reads])).log_odds[0, middle])
    assert found == pytest.approx(truth.ppf(levels), abs=0.01)
    assert np.quantile(reads / depths, levels) != pytest.approx(truth.ppf(levels), abs=0.02)


def test_a_taxon_with_two_humps_keeps_the_gap_between_them():
    rng = np.random.default_rng(1)
    share = expit(np.where(rng.random(400) < 0.4, -1, -6) + rng.normal(0, 0.4, 400))
    counts = rng.multinomial(10_000, np.outer(share, [1, -0.5, -0.5]) + np.array([0, 0.5, 0.5]))
    drawn = LatentCopula.fit(counts).sample_compositions(10_000, 0)[:, 0]
    assert (drawn > 0.03).mean() == pytest.approx((share > 0.03).mean(), abs=0.02)
    assert ((drawn > 0.015) & (drawn < 0.06)).mean() < 0.03


def test_correlation_of_censored_normals_is_restored():
    # The covariance of max(z, 0) at correlation r is known exactly.
    r = np.array([[1, 0.7, -0.5], [0.7, 1, 0], [-0.5, 0, 1]])
    covariance = (np.sqrt(1 - r**2) + r * (np.pi - np.arccos(r)) - 1) / (2 * np.pi)
    series = hermite_coefficients(np.maximum(KNOTS, 0)[None], np.zeros((1, 1)), np.ones(1), 6)
    assert invert_mehler(covariance, list(series[1:] ** 2)) == pytest.approx(r, abs=0.01)


def test_denoising_halves_the_error_and_keeps_a_close_pair():
    rng = np.random.default_rng(2)
    truth = np.full((60, 60), 0.2) + 0.8 * np.eye(60)
    truth[0, 1] = truth[1, 0] = 0.95
    scores = stats.zscore(rng.multivariate_normal(np.zeros(60), truth, 100))
    found = fit_covariance(scores, None)[0]
    np.fill_diagonal(found, 1)
    assert ((found - truth) ** 2).sum() < 0.5 * ((np.corrcoef(scores.T) - truth) ** 2).sum()
    assert found[0, 1] == pytest.approx(0.95, abs=0.03)


def test_repair_spares_the_reliable_pair():
    impossible = np.array([[1, 0.9, 0.9], [0.9, 1, -0.9], [0.9, -0.9, 1]])
    root = nearest_root(impossible, np.array([1, 1, 0.05]), 3)
    repaired = root @ root.T
    assert repaired.diagonal() == pytest.approx(1)
    assert repaired[0, 1] == pytest.approx(0.9, abs=0.02)


def test_draws_have_the_margins_and_dependence_of_the_truth():
    depths = np.random.default_rng(3).integers(300, 3000, 3000)
    drawn = LatentCopula.fit(logistic_normal(3000, depths, 1)).sample(12_000, 0)
    truth = logistic_normal(12_000, np.tile(depths, 4), 2)
    assert largest_gap(drawn, truth) < 0.05
    assert spearman(drawn) == pytest.approx(spearman(truth), abs=0.08)
    assert stats.ks_2samp(drawn.sum(axis=1), depths).statistic < 0.02


@pytest.mark.parametrize("depth", [100, 1000, 10_000])
def test_zeros_respond_to_depth_as_the_truth_does(depth):
    depths = np.geomspace(100, 10_000, 2000).astype(int)
    model = LatentCopula.fit(logistic_normal(2000, depths, 1))
    drawn, truth = model.sample(8000, 0, depths=depth), logistic_normal(8000, depth, 2)
    assert (drawn.sum(axis=1) == depth).all()
    assert (drawn == 0).mean(axis=0) == pytest.approx((truth == 0).mean(axis=0), abs=0.04)


def test_one_shallow_sample_does_not_make_a_rare_taxon_bloom():
    rng = np.random.default_rng(0)
    shares = softmax(rng.normal(size=(50, 4)) + np.array([-2, 4, 8, 8]), axis=1)
    counts = rng.multinomial([*[50_000] * 49, 10], shares)
    drawn = LatentCopula.fit(counts).sample(20_000, 0, depths=50_000)[:, 0]
    assert drawn.mean() == pytest.approx(counts[:-1, 0].mean(), rel=0.3)
    assert drawn.max() < 10 * counts[:, 0].max()


def test_widely_spread_taxa_keep_their_zeros():
    rng = np.random.default_rng(1)
    logs = 3 * rng.normal(size=(2000, 50)) + np.linspace(2, -2, 50)
    counts = rng.multinomial(10_000, softmax(logs, axis=1))
    drawn = LatentCopula.fit(counts).sample(5000, 1)
    assert (drawn == 0).mean() == pytest.approx((counts == 0).mean(), abs=0.01)


def test_mean_shares_are_those_of_the_draws():
    rng = np.random.default_rng(2)
    logs = rng.normal(size=(300, 40)) + rng.normal(size=(300, 2)) @ rng.normal(size=(2, 40))
    logs[:, 0] = 9
    model = LatentCopula.fit(rng.multinomial(100_000, softmax(logs, axis=1)))
    drawn = model.sample(200_000, 0).mean(axis=0) / 100_000
    assert model.parameters().filter(like="mean_share").to_numpy() == pytest.approx(drawn, rel=0.05)


def test_two_parts_with_many_zeros():
    rng = np.random.default_rng(4)
    counts = rng.multinomial(rng.integers(30, 900, 3000), rng.dirichlet([0.2, 2], 3000))
    assert largest_gap(LatentCopula.fit(counts).sample(10_000, 0), counts) < 0.03


def test_refitting_own_draws_gives_nearly_the_same_model(twins_counts):
    model = LatentCopula.fit(twins_counts.loc[:, (twins_counts > 0).mean() > 0.2])
    again = model.refit(pd.DataFrame(model.sample(4000, 0), columns=model.taxa))
    first, second = model.sample(10_000, 1), again.sample(10_000, 2)
    assert largest_gap(first, second) < 0.05
    assert np.abs(spearman(first) - spearman(second)).mean() < 0.02
    assert (second == 0).mean() == pytest.approx((first == 0).mean(), abs=0.006)


def test_a_refit_without_the_covariates_has_no_fewer_gradients():
    counts = logistic_normal(300, 1000, 1, taxa=24)
    arms = pd.DataFrame({"arm": np.tile(["a", "b"], 150)})
    shown = LatentCopula.fit(counts).gradients
    refits = (LatentCopula.fit(counts, arms, gradients=k).refit(counts) for k in (0, shown + 2))
    assert shown > 0
    assert [each.gradients for each in refits] == [shown, shown + 2]


def test_draws_are_independent_of_each_other():
    """The mean of a table varies as the mean of independent samples does."""
    model = LatentCopula.fit(logistic_normal(200, 1000, 1))
    tables = np.array([model.sample(25, seed)[:, -1] for seed in range(600)])
    assert 25 * tables.mean(axis=1).var() / tables.var() == pytest.approx(1, abs=0.15)


def test_parameters_describe_the_draws():
    model = LatentCopula.fit(logistic_normal(200, 300, 1))
    drawn = model.sample(40_000, 0)
    expected = [*closure(drawn).mean(axis=0), *(drawn > 0).mean(axis=0)]
    assert model.parameters().to_numpy() == pytest.approx(expected, abs=0.008)


def test_absent_constant_and_single_read_taxa():
    counts = logistic_normal(100, 950, 1)
    extra = np.column_stack([np.zeros(100, int), np.full(100, 50), np.arange(100) == 0])
    model = LatentCopula.fit(np.hstack([counts, extra]))
    absent, constant, single = model.sample(5000, 0)[:, -3:].T
    assert not absent.any() and not model.sample(100, 0, depths=10**12)[:, -3].any()
    assert np.median(constant) == pytest.approx(50, abs=3)
    assert 0.002 < (single > 0).mean() < 0.03


@pytest.mark.parametrize("depth", [1, 30, 10**5, 10**11])
@pytest.mark.parametrize(("samples", "taxa"), [(2, 2), (3, 2), (3, 40), (12, 150), (80, 3)])
def test_extreme_tables_give_a_usable_model(samples, taxa, depth):
    rng = np.random.default_rng(samples)
    counts = rng.multinomial(depth, rng.dirichlet(np.full(taxa, 0.1), samples))
    counts[:2] = depth * np.eye(2, taxa, dtype=int)
    model = LatentCopula.fit(counts)
    drawn = model.sample(500, 0)
    assert (drawn.sum(axis=1) == depth).all()
    assert closure(drawn).mean(axis=0) == pytest.approx(closure(counts).mean(axis=0), abs=0.2)


def test_a_saved_model_does_not_grow_with_the_samples(tmp_path):
    sizes = []
    for n in (600, 3000):
        LatentCopula.fit(logistic_normal(n, 1000, 1)).save(tmp_path / "model.json")
        fields = json.loads((tmp_path / "model.json").read_text())
        sizes.append({name: np.shape(value) for name, value in fields.items()})
    assert sizes[0] == sizes[1]


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("curves", [[0, 1], [0, 1]], "65 rising"),
        ("curves", [list(range(65, 0, -1))] * 2, "65 rising"),
        ("correlation", [[1, 2], [2, 1]], "correlation matrix"),
        ("depths", [0], "depths"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, field, value, cause):
    fields = json.loads(LatentCopula.fit([[1, 9], [5, 5], [7, 3]]).to_json())
    (tmp_path / "model.json").write_text(json.dumps(fields | {field: value}))
    with pytest.raises(CotaxaError, match=cause):
        load_model(tmp_path / "model.json")


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ([[0.2, 0.8], [0.5, 0.5]], "not proportions"),
        ([[3, 4]], "at least two samples"),
        ([[3, 0], [9, 0]], "at least two samples"),
        (np.eye(2, MAX_TAXA + 1), "at most 4,000 taxa"),
    ],
)
def test_unusable_tables_are_refused(table, cause):
    with pytest.raises(CotaxaError, match=cause):
        LatentCopula.fit(table)


def test_there_is_no_likelihood():
    with pytest.raises(CotaxaError, match="no tractable likelihood"):
        LatentCopula.fit([[1, 9], [5, 5]]).logpdf([[1, 9]])


@pytest.mark.parametrize("table", ["twins_counts", "paper_counts"])
def test_draws_are_hard_to_tell_from_held_out_samples(table, request):
    counts = request.getfixturevalue(table).to_numpy()
    scores = pd.DataFrame(
        [realism.score(realism.latent_copula, counts, np.random.default_rng(s)) for s in range(3)]
    ).mean()
    baseline = realism.score(realism.dirichlet_multinomial, counts, np.random.default_rng(0))
    assert scores["auc"] < 0.75 < baseline.auc
    assert scores["distance_ratio"] >= 0.9
    assert scores["depth_ratio"] == pytest.approx(1, abs=0.1)


def test_the_distance_ratio_catches_resequenced_copies(twins_counts):
    train, real = np.array_split(twins_counts.to_numpy(), 2)
    copies = np.random.default_rng(0).multinomial(train.sum(axis=1), closure(train))
    assert realism.distance_ratio(train, real, copies) < 0.6
