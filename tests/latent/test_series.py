import numpy as np
import pytest
from scipy.linalg import null_space
from scipy.stats import multivariate_normal, norm

from cotaxa.latent.residuals import Residuals
from cotaxa.latent.scores import Scores
from cotaxa.latent.time.kalman import Dynamics, fit_dynamics
from cotaxa.latent.time.lags import fit_lags
from cotaxa.latent.time.visits import Visits

TIMES = np.array([0.0, 1, 2, 4.5, 5, 6, 11])


def covariance(times, decay, white, drift):
    apart = np.abs(times[:, None] - times)
    return (
        (1 - white) * decay**apart + white * (apart == 0) + drift * np.minimum.outer(times, times)
    )


def autoregression(rng, steps, columns, decay):
    values = rng.standard_normal((steps, columns))
    for step in range(1, steps):
        values[step] = decay * values[step - 1] + np.sqrt(1 - decay**2) * values[step]
    return values


def test_the_filter_gives_the_restricted_likelihood_at_uneven_times():
    values = np.random.default_rng(0).normal(40, 1, (TIMES.size, 1))
    gaps = Visits.of(np.zeros(TIMES.size), TIMES).gaps
    errors, variances, *_ = Dynamics(*np.array([[0.6], [0.2], [0.05]])).filter(values, gaps)
    contrasts = null_space(np.ones((1, TIMES.size)))
    exact = multivariate_normal(cov=contrasts.T @ covariance(TIMES, 0.6, 0.2, 0.05) @ contrasts)
    filtered = norm.logpdf(errors[1:], scale=np.sqrt(variances[1:])).sum()
    assert filtered + np.log(TIMES.size) / 2 == pytest.approx(exact.logpdf(values.T @ contrasts))


def test_the_level_is_the_generalised_least_squares_mean():
    values = np.random.default_rng(1).normal(size=(TIMES.size, 1))
    gaps = Visits.of(np.zeros(TIMES.size), TIMES).gaps
    filtered = Dynamics(*np.array([[0.6], [0.2], [0.0]])).filter(values, gaps)
    weights = np.linalg.inv(covariance(TIMES, 0.6, 0.2, 0)).sum(axis=0)
    assert filtered.levels[-1] == pytest.approx(weights @ values / weights.sum())
    assert filtered.level_variances[-1] == pytest.approx(1 / weights.sum())


def test_short_series_do_not_bias_the_decay():
    """Regression about each subject's mean would give about 0.1 here."""
    rng = np.random.default_rng(2)
    values = autoregression(rng, 5, 400 * 6, 0.5) + 3 * rng.standard_normal(400 * 6)
    values = values.reshape(5, 400, 6).transpose(1, 0, 2).reshape(-1, 6)
    visits = Visits.of(np.repeat(np.arange(400), 5), np.tile(np.arange(5.0), 400))
    assert fit_dynamics(values, visits.gaps, np.zeros(6)).decay.mean() == pytest.approx(
        0.5, abs=0.07
    )


def residuals(values, noise=0.0):
    rows, taxa = values.shape
    scores = Scores(
        values, np.zeros((rows, 1)), np.full((taxa, 1), 1e-3), np.zeros(taxa), np.full(taxa, noise)
    )
    return Residuals(scores, np.empty((rows, 0)), sequence=np.arange(rows))


def test_noise_in_a_taxons_past_does_not_make_its_partner_a_predictor():
    rng = np.random.default_rng(3)
    latent = autoregression(rng, 6000, 12, 0.7)
    latent[:, 1] = 0.8 * latent[:, 0] + 0.6 * latent[:, 1]
    seen = latent + rng.normal(0, 0.4, latent.shape)
    errors, past = seen[1:] - 0.6 * seen[:-1], seen[:-1]

    def z(variance):
        shared = np.full(12, -0.6 * variance)
        lags = fit_lags(residuals(errors), residuals(past, variance), shared, None)[0]
        return lags.coefficients[0, 1] / lags.standard_errors[0, 1]

    assert z(0.0) > 4
    assert abs(z(0.16)) < 2.5


def test_steps_count_for_less_if_both_taxa_persist():
    slow = residuals(autoregression(np.random.default_rng(4), 8000, 2, 0.6))
    assert slow.samples == pytest.approx(8000 * (1 - 0.36) / (1 + 0.36), rel=0.1)
