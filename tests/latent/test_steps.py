"""Each step of the latent model, against an independent calculation."""

import numpy as np
import pytest
from scipy import stats

from cotaxa.latent.dependence.components import _factor_axes
from cotaxa.latent.dependence.contrast import contrast
from cotaxa.latent.dependence.model import Dependence
from cotaxa.latent.dependence.partial import Attenuation, tail_factor
from cotaxa.latent.dependence.regressions import MixedModel, Prior
from cotaxa.latent.residuals import Residuals
from cotaxa.latent.scores import Scores, latent_scores
from cotaxa.latent.whitening import Whitening


def test_scores_are_the_latent_normals_plus_noise_that_ignores_depth():
    rng = np.random.default_rng(4)
    latent, depth = rng.normal(size=(2000, 40)), rng.uniform(-1, 3, 2000)
    scores = latent_scores(rng.poisson(np.exp(1.5 * latent + depth[:, None])).astype(float))
    assert (scores.values * latent).mean() == pytest.approx(1, abs=0.04)
    assert abs(np.polyfit(depth, scores.values.mean(axis=1), 1)[0]) < 0.03
    assert np.corrcoef(scores.scale[:, 0], depth)[0, 1] > 0.96


@pytest.fixture(scope="module")
def standard():
    """Samples by taxa, with two strong factors."""
    rng = np.random.default_rng(5)
    values = rng.normal(size=(200, 20)) + rng.normal(size=(200, 2)) @ rng.normal(size=(2, 20))
    return stats.zscore(values)


def weights_of(components, taxon):
    """Taxa by components."""
    own = np.eye(len(components.axes))[taxon]
    columns = np.column_stack([own, components.axes, components.correlates[taxon]])
    return columns @ components.mixing[taxon]


def test_a_taxons_components_are_those_of_the_table_without_it(standard):
    model = MixedModel(standard.T @ standard / 200, 200)
    components = model.components(np.ones((20, 1)))
    weights = _factor_axes(model.correlation, model.eigen[1][:, :-7:-1], 200)[0]
    for taxon in (0, 7):
        found = weights_of(components, taxon)
        assert np.abs(found[taxon]).max() < 1e-9
        others = np.delete(standard * np.sqrt(weights), taxon, axis=1)
        exact = np.linalg.svd(others, full_matrices=False)[0][:, :2] * np.sqrt(200)
        np.testing.assert_allclose(
            abs(standard @ found[:, :2] / components.common[taxon, :2]), abs(exact), atol=0.01
        )


@pytest.mark.parametrize("n", [200, 16])
@pytest.mark.parametrize("lagged", [False, True])
def test_low_rank_updates_match_generalised_least_squares_over_the_samples(standard, lagged, n):
    rng, x = np.random.default_rng(6), stats.zscore(standard[:n]) / np.sqrt(n)
    y = stats.zscore(rng.normal(size=x.shape) + standard[:n, ::-1]) / np.sqrt(n) if lagged else x
    model = MixedModel(x.T @ x, n, y.T @ x if lagged else None)
    components = model.components(np.ones((20, 1)))
    wide = rng.uniform(1, 30, (20, 20)) * (rng.random((20, 20)) < 0.2)
    prior = Prior(0.4, wide, np.array([50, 20, 0, 1, 3.0]))
    found = model.posterior(model.spectrum(components), prior)
    for j in (0, 11):
        others, weights = np.arange(20) != j, weights_of(components, j)
        variances = np.diag((0.4 + wide[j]) * others) + weights * prior.components @ weights.T
        kernel = np.eye(n) + x @ variances @ x.T
        noise = y[:, j] @ np.linalg.solve(kernel, y[:, j])
        assert found.noise[j, 0] == pytest.approx(noise, rel=1e-3)
        means = variances @ x.T @ np.linalg.solve(kernel, y[:, j])
        np.testing.assert_allclose(found.coefficients[j], means, atol=1e-4)
        for k in np.flatnonzero(others):
            without = kernel - (0.4 + wide[j, k]) * np.outer(x[:, k], x[:, k])
            solved = np.linalg.solve(without, x[:, k])
            information = solved @ x[:, k]
            assert found.estimates[j, k] == pytest.approx(solved @ y[:, j] / information, abs=1e-4)
            assert found.variances[j, k] == pytest.approx(noise / n / information, rel=1e-3)


def test_whitening_undoes_a_random_intercept():
    rng = np.random.default_rng(9)
    subjects = np.repeat(np.arange(40), np.tile([1, 2, 5, 8], 10))
    shared = 0.6 * (subjects[:, None] == subjects) + 0.4 * np.eye(160)
    scores = np.linalg.cholesky(shared) @ rng.normal(size=(160, 2000))
    transform = Whitening.fit(scores, [subjects], noise=0).apply(np.eye(160))
    assert np.abs(transform @ shared @ transform.T - np.eye(160)).max() < 0.25
    assert np.trace(transform @ shared @ transform.T) == pytest.approx(160, rel=0.02)


@pytest.mark.parametrize("crossed", [False, True])
def test_design_effects_give_the_variance_of_products_under_two_levels(crossed):
    """Half of the taxa persist within subjects, and the others do not."""
    rng, subjects = np.random.default_rng(10), np.arange(240) // 4
    plates = np.arange(240) % 12 if crossed else subjects // 5
    values = rng.normal(size=(240, 200)) + 0.5 * rng.normal(size=(12, 200))[plates]
    values[:, :100] += 2 * rng.normal(size=(60, 100))[subjects]
    scores = Scores(values, np.zeros((240, 1)), np.ones((200, 1)), np.zeros(200), np.zeros(200))
    found = Residuals(scores, np.empty((240, 0)), (subjects, plates))
    effects = found.design_effects(found.values, found.values, np.empty((240, 0)), np.empty(0))
    squares = np.corrcoef(found.values.T) ** 2 * found.samples / effects
    for block in (squares[:50, 50:100], squares[100:150, 150:], squares[:100, 100:]):
        assert 0.6 < block.mean() < 1.1


def test_taxa_that_vary_in_the_same_few_samples_have_a_design_effect():
    rng, restless = np.random.default_rng(4), np.arange(8000) < 2000
    values = rng.normal(size=(8000, 2)) * restless[:, None]
    scores = Scores(values, np.zeros((8000, 1)), np.ones((2, 1)), np.zeros(2), np.zeros(2))
    effects = Residuals(scores, np.empty((8000, 0))).design_effects(
        values, values, restless[:, None] * 1.0, np.ones(1)
    )
    assert effects[0, 1] == pytest.approx(4, rel=0.02)


@pytest.mark.parametrize("r", [-0.4, 0.3, 0.7, 0.95])
def test_the_correlation_of_censored_normals_is_restored(r):
    # 2 max(z, 0) has slope 1, and its covariance is known exactly.
    variance = 2 - 2 / np.pi
    observed = 2 * (np.sqrt(1 - r**2) + r * (np.pi - np.arccos(r)) - 1) / np.pi / variance
    found = Attenuation.of(np.full(2, variance), np.zeros(2), np.full(2, variance - 1))
    assert found.latent(observed) == pytest.approx(r, abs=0.02)
    assert found.observed(found.latent(observed)) == pytest.approx(observed)


def test_tails_are_those_of_students_t_and_of_a_gamma():
    t = np.array([-4.0, 2.5, 5])
    z = t / tail_factor(t, np.full(3, 22.0), np.zeros(3))
    np.testing.assert_allclose(z, stats.norm.isf(stats.t.sf(t, 20)), atol=0.01)
    z = t / tail_factor(t, np.full(3, 1e9), np.full(3, 0.4))
    np.testing.assert_allclose(z[1:], stats.norm.isf(stats.pearson3.sf(t[1:], 0.4)), atol=0.08)
    assert z[0] == pytest.approx(-4, abs=1e-3)


def test_the_contrast_of_two_groups_is_that_of_their_partial_correlations():
    """Taxa 0 and 1 are tied in one group only. Both groups tie 1 to 2."""
    rng, taxa, samples = np.random.default_rng(0), 8, 4000
    groups, truths = [], []
    for tie in (0.3, 0):
        precision = np.eye(taxa)
        precision[[0, 1, 1, 2], [1, 0, 2, 1]] = -tie, -tie, -0.4, -0.4
        values = rng.multivariate_normal(np.zeros(taxa), np.linalg.inv(precision), samples)
        none = np.zeros(taxa)
        scores = Scores(values, np.zeros((samples, 1)), none[:, None], none, none)
        groups.append((Residuals(scores, np.empty((samples, 0))), np.arange(taxa)))
        truths.append(np.arctanh(-precision[np.triu_indices(taxa, 1)]))
    pooled = np.linalg.inv(sum(group.correlation for group, _ in groups))
    along = [Dependence.fit(group).along_components for group, _ in groups]
    found = contrast(groups, along, np.eye(taxa) - pooled / pooled.diagonal()[:, None])
    assert found.gap == pytest.approx(truths[0] - truths[1], abs=0.07)
    assert found.variance == pytest.approx(2 / samples, rel=0.1)
