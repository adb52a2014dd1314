from itertools import combinations, product

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import betainc, betaincinv, factorial, ndtr, ndtri

from cotaxa import ConvergenceError, CotaxaError, FGMCopula, GaussianCopula
from cotaxa.families.composition import closure
from cotaxa.margins.margin import Margin

SMALL = Margin("beta", (2.0, 200.0))
"""Shares that stay far inside the simplex, so that truncation changes nothing."""
WIDE = [Margin("beta", (1.2, 2.0)), Margin("beta", (1.5, 2.5))]
CORRELATION = np.array([[1, 0.6, -0.3], [0.6, 1, 0.1], [-0.3, 0.1, 1]])


def pair(rho):
    return [[1, rho], [rho, 1]]


def test_gaussian_density_with_zeros_is_equation_27():
    model = GaussianCopula([Margin("beta", SMALL.parameters, 0.3)] * 3, CORRELATION)
    y, distribution = model.sample(30, rng=0), stats.beta(*SMALL.parameters)
    for row, found in zip(y[:, :3], model.logpdf(y), strict=True):
        seen = row > 0
        z = stats.norm.ppf(distribution.cdf(row[seen]))
        expected = stats.bernoulli.logpmf(seen, 0.7).sum() + distribution.logpdf(row[seen]).sum()
        if seen.any():
            joint = stats.multivariate_normal(cov=CORRELATION[np.ix_(seen, seen)]).logpdf(z)
            expected += joint - stats.norm.logpdf(z).sum()
        assert found == pytest.approx(expected)


@pytest.mark.parametrize("rho", [-0.99, -0.6, 0.0, 0.89, 0.95])
def test_two_taxon_cdf_is_the_bivariate_normal(rho):
    model = GaussianCopula([SMALL] * 2, pair(rho))
    y = GaussianCopula([SMALL] * 2, pair(0)).sample(20, rng=0)
    z = stats.norm.ppf(SMALL.cdf(y[:, :2]))
    assert model.cdf(y) == pytest.approx(stats.multivariate_normal(cov=pair(rho)).cdf(z), abs=1e-7)


def test_taus_follow_the_corrected_formulas():
    gaussian = GaussianCopula([SMALL] * 2, pair(0.7)).kendall_tau(0, draws=80_000)
    assert gaussian.tau.iloc[0, 1] == pytest.approx(2 / np.pi * np.arcsin(0.7), abs=0.01)
    fgm = FGMCopula([SMALL] * 2, {(0, 1): -0.9}).kendall_tau(0, draws=80_000)
    assert fgm.tau.iloc[0, 1] == pytest.approx(2 * -0.9 / 9, abs=0.01)


@pytest.mark.parametrize("absent", [0.0, 0.3])
def test_mass_inside_is_the_volume_of_the_simplex(absent):
    model = GaussianCopula([Margin("beta", (1.0, 1.0), absent)] * 5, np.eye(5))
    present = np.arange(6)
    volume = stats.binom.pmf(present, 5, 1 - absent) @ (1 / factorial(present))
    assert 1 - model.mass_outside == pytest.approx(volume, rel=1e-3)


@pytest.mark.parametrize("family", [GaussianCopula, FGMCopula])
def test_mass_outside_is_the_chance_of_a_sum_over_one(family):
    margins = [Margin("beta", (0.5, 3.0), 0.3), WIDE[0], Margin("beta", (1.5, 2.5), 0.1)]
    rng, n = np.random.default_rng(0), 200_000
    if family is GaussianCopula:
        model = family(margins, CORRELATION)
        u = ndtr(rng.multivariate_normal(np.zeros(3), CORRELATION, n))
        weights = np.ones(n)
    else:
        model, u = family(margins, {(0, 2): 0.5, (0, 1, 2): -0.5}), rng.random((n, 3))
        v = 1 - 2 * u
        weights = 1 + 0.5 * v[:, 0] * v[:, 2] * (1 - v[:, 1])
    y = betaincinv(*model.margins.parameters, u) * (rng.random((n, 3)) > [0.3, 0, 0.1])
    assert model.mass_outside == pytest.approx(np.mean(weights * (y.sum(axis=1) > 1)), abs=0.004)


@pytest.mark.parametrize("family", [GaussianCopula, FGMCopula])
def test_fit_with_most_mass_outside_beats_the_truth_in_any_order(family):
    margins = [Margin("logit_normal", (mu, 3.0)) for mu in (2.0, -1.0, 0.0, 1.0)]
    truth = GaussianCopula(margins, np.eye(4))
    y, order = truth.sample(300, rng=0), [2, 0, 3, 1, 4]
    model, moved = (family.fit(each, margins="logit_normal") for each in (y, y[:, order]))
    assert truth.mass_outside > 0.9 and model.method == "truncated"
    assert any("cut off" in note or "no maximum" in note for note in model.notes)
    assert 2 < model.loglik(y) - truth.loglik(y) < 20
    assert moved.loglik(y[:, order]) == pytest.approx(model.loglik(y), abs=0.01)


def test_a_likelihood_without_a_maximum_is_held_and_said_to_be(five_part):
    model = GaussianCopula.fit(five_part, margins="beta")
    naive = GaussianCopula.fit(five_part, margins="beta", method="two_stage")
    assert model.mass_outside == pytest.approx(0.98, abs=0.003)
    assert "no maximum" in model.notes[0]
    assert model.loglik(five_part) > naive.loglik(five_part) + 100


def test_a_constant_taxon_has_no_truncated_fit():
    y = np.column_stack([np.full(50, 0.2), 0.8 * np.random.default_rng(0).dirichlet([1, 2, 3], 50)])
    assert GaussianCopula.fit(y).method == "two_stage"
    with pytest.raises(ConvergenceError, match="to vary"):
        GaussianCopula.fit(y, method="truncated")


def test_fewer_samples_than_taxa_leave_no_direction_without_variance():
    truth = GaussianCopula([SMALL] * 30, np.eye(30))
    model, fresh = GaussianCopula.fit(truth.sample(15, rng=0)), truth.sample(50, rng=1)
    assert model.loglik(fresh) > truth.loglik(fresh) - 3 * fresh.size


def test_truncated_fit_removes_the_bias_of_the_two_stage_fit():
    y = GaussianCopula(WIDE, pair(-0.3)).sample(4000, rng=0)
    naive = GaussianCopula.fit(y, margins="beta", method="two_stage")
    model = GaussianCopula.fit(y, margins="beta")
    assert (naive.method, model.method) == ("two_stage", "truncated")
    assert naive.correlation[0, 1] < -0.45
    assert model.correlation[0, 1] == pytest.approx(-0.3, abs=0.07)
    assert naive.refit(y).to_json() == naive.to_json()


@pytest.mark.parametrize("family", [GaussianCopula, FGMCopula])
def test_truncated_fit_is_the_maximum(family):
    u = (np.arange(400) + 0.5) / 400

    def copula(u, v, r):
        """The density, and the cdf of v given u."""
        if family is FGMCopula:
            return 1 + r * (1 - 2 * u) * (1 - 2 * v), v * (1 + r * (1 - 2 * u) * (1 - v))
        v = v.clip(1e-300, 1 - 1e-16)
        residual = (ndtri(v) - r * ndtri(u)) / np.sqrt(1 - r**2)
        return np.exp((ndtri(v) ** 2 - residual**2) / 2) / np.sqrt(1 - r**2), ndtr(residual)

    def loglik(a, b, c, d, r, zero):
        inside = copula(u, betainc(c, d, 1 - betaincinv(a, b, u)), r)[1].mean()
        first, second = y[y[:, 0] > 0, :2].T
        joint = copula(betainc(a, b, first), betainc(c, d, second), r)[0]
        total = np.log(joint * (1 - zero) * stats.beta.pdf(first, a, b)).sum()
        total += stats.beta.logpdf(y[:, 1], c, d).sum() + (len(y) - len(first)) * np.log(zero)
        return total - len(y) * np.log(zero + (1 - zero) * inside)

    y = GaussianCopula([Margin("beta", (1.2, 2.0), 0.2), WIDE[1]], pair(-0.2)).sample(300, rng=1)
    model = family.fit(y, margins="beta")
    found = model.parameters().to_numpy()[[0, 1, 3, 4, 6, 2]]
    bounds = [(0.3, 9)] * 4 + [(-0.95, 0.95), (0.05, 0.5)]
    best = optimize.minimize(lambda x: -loglik(*x), found, bounds=bounds)
    assert model.loglik(y) == pytest.approx(loglik(*found), abs=0.3)
    assert loglik(*found) > -best.fun - 0.5


def test_fgm_recovers_terms_of_every_order():
    theta = {(0, 1): 0.3, (0, 2): 0.0, (1, 2): -0.2, (0, 1, 2): 0.45}
    model = FGMCopula([Margin("beta", SMALL.parameters, 0.1)] * 3, theta)
    y = model.sample(12_000, rng=0)
    assert FGMCopula.fit(y, margins="beta").theta == pytest.approx(theta, abs=0.15)
    counted = [(y[:, :3] <= row[:3]).all(axis=1).mean() for row in y[:30]]
    assert model.cdf(y[:30]) == pytest.approx(counted, abs=0.015)


@pytest.mark.parametrize("size", [2, 4, 8])
def test_fgm_obeys_its_constraint_and_reports_a_tau_beyond_it(size):
    model = FGMCopula.fit(GaussianCopula([SMALL] * size, 0.8 + 0.2 * np.eye(size)).sample(300, 0))
    corners = [
        1 + sum(value * np.prod(np.take(signs, term)) for term, value in model.theta.items())
        for signs in product((-1, 1), repeat=size)
    ]
    assert min(corners) >= 0 and sum(model.theta.values()) > 0.99
    assert any("beyond 2/9" in note for note in model.notes)


def test_pairwise_fgm_is_the_constrained_maximum():
    y = FGMCopula([SMALL] * 7, {(0, 3): 0.6, (2, 5): -0.4}).sample(500, rng=0)
    model = FGMCopula.fit(y)
    v = 1 - 2 * model.margins.cdf(y[:, :7])
    products = np.column_stack([v[:, i] * v[:, j] for i, j in combinations(range(7), 2)])
    signed = np.hstack([products, -products])
    best = optimize.minimize(
        lambda x: -np.log1p(signed @ x).sum(),
        np.zeros(42),
        bounds=[(0, 1)] * 42,
        constraints={"type": "ineq", "fun": lambda x: 1 - x.sum()},
    )
    assert model.loglik(y) - model.margins.logpdf(y[:, :7]).sum() == pytest.approx(
        -best.fun, abs=0.01
    )


def test_pairwise_correlations_of_a_real_table_are_repaired(twins_counts):
    y = closure(twins_counts[twins_counts.sum().sort_values().index])
    model = GaussianCopula.fit(y)
    assert np.linalg.eigvalsh(model.correlation)[0] > 0
    assert model.method == "two_stage" and "repaired" in model.notes[0]
    assert np.isfinite(model.logpdf(y)).all()
    with pytest.raises(ConvergenceError, match="at most 6 parts"):
        GaussianCopula.fit(y, method="truncated")


@pytest.mark.parametrize("family", [GaussianCopula, FGMCopula])
def test_a_zero_remainder_is_raised_and_counted(family):
    y = np.random.default_rng(0).dirichlet([2, 2, 5], 100)
    y[:2] = [[0.4, 0.6, 0], [1, 0, 0]]
    model = family.fit(y)
    assert any("zero in 2 of 100 samples" in note for note in model.notes)
    floor = y[y > 0].min() / 2
    raised = y[:2] * (1 - floor) + [0, 0, floor]
    assert model.logpdf(y[:2]) == pytest.approx(model.logpdf(raised))


def test_a_model_outside_the_simplex_is_refused():
    model = GaussianCopula([Margin("beta", (90.0, 10.0))] * 3, np.eye(3))
    for call in (lambda: model.sample(10, rng=0), lambda: model.logpdf([[0.25] * 4])):
        with pytest.raises(CotaxaError, match="inside the simplex"):
            call()


def test_invalid_parameters_are_refused():
    with pytest.raises(CotaxaError, match="positive definite"):
        GaussianCopula([SMALL] * 2, pair(1.2))
    with pytest.raises(CotaxaError, match="negative"):
        FGMCopula([SMALL] * 3, {(0, 1): 0.8, (1, 2): 0.8})
    with pytest.raises(CotaxaError, match="places from 0 to 1"):
        FGMCopula([SMALL] * 2, {(0, 2): 0.5})


CROWDED = GaussianCopula(
    [Margin("beta", (2.0, 2.0)), Margin("beta", (1.5, 2.0), 0.1), Margin("simplex", (0.4, 9.0))],
    CORRELATION,
)
"""Most of its mass is outside the simplex."""


@pytest.mark.parametrize("family", [GaussianCopula, FGMCopula])
def test_a_refit_reaches_the_likelihood_of_a_fit(family):
    parent, y = family.fit(CROWDED.sample(200, rng=0)), CROWDED.sample(200, rng=1)
    assert parent.mass_outside > 0.5
    # Tables like the parent's, without its zeros, unlike it, and with fewer taxa.
    unlike = np.random.default_rng(0).dirichlet([2, 3, 4, 30], 200)
    for data in y, y[y[:, 1] > 0], unlike, closure(y[:, [0, 2, 3]]):
        refitted = parent.refit(data)
        assert refitted.method == "truncated"
        assert refitted.loglik(data) == pytest.approx(family.fit(data).loglik(data), abs=0.3)
    assert parent.reestimate(y).margins.families == parent.margins.families
