import numpy as np
import pytest
from scipy import stats

from cotaxa import Dirichlet, LatentCopula, LogisticNormal, ZeroInflatedMSIG
from cotaxa.analyses.goodness.intervals import intervals, resampled


def test_intervals_cover_the_limit_of_a_wrong_family():
    truth = LogisticNormal([0.0, 0.5, 1.0], np.diag([0.2, 1.0, 2.0]))
    limit = Dirichlet.fit(truth.sample(200_000, rng=0))
    tau = limit.kendall_tau(rng=0, draws=100_000).tau.to_numpy()[np.triu_indices(3, 1)]
    covered = []
    for seed in range(25):
        y = truth.sample(150, rng=seed + 1)
        found = intervals(Dirichlet.fit(y), y, 10, seed)
        for rows, values in ((found.parameters, limit.alpha), (found.taus, tau)):
            covered += list((rows["ci_low"] < values) & (values < rows["ci_high"]))
    assert 0.88 < np.mean(covered) < 1


@pytest.mark.parametrize("case", ["independent", "copies", "capped"])
def test_the_standard_error_of_a_mean_is_the_textbook_one(case):
    y = LogisticNormal([0.0, 0.0], 2 * np.eye(2)).sample(400, rng=0)
    error = stats.sem(np.log(y[:, 0] / y[:, 1]) / 2)
    times = 4 if case == "copies" else 1
    y, subjects = np.tile(y, (times, 1)), np.tile(np.arange(400), times)
    found = resampled(
        LogisticNormal.fit(y), y, subjects, 100, 0, 60 if case == "capped" else len(y)
    )
    row = found.parameters.loc["mean[0]"]
    assert row["standard_error"] == pytest.approx(error, rel=0.2)
    assert row["ci_high"] - row["ci_low"] == pytest.approx(4 * row["standard_error"], rel=0.02)


def test_a_taxon_that_is_never_absent_gets_the_binomial_limit():
    y = ZeroInflatedMSIG(1.0, [1, 1, 1], [0, 0.02, 0.5]).sample(100, rng=0)
    found = intervals(ZeroInflatedMSIG.fit(y), y, 20, rng=0).parameters
    exact = stats.binomtest(0, 100).proportion_ci()
    assert tuple(found.loc["pi[0]", ["ci_low", "ci_high"]]) == pytest.approx(tuple(exact))
    assert (found["ci_low"] >= 0).all()
    assert (found["ci_low"] <= found["estimate"]).all()
    assert (found["estimate"] < found["ci_high"]).all()


def test_a_prevalence_near_one_is_no_surer_than_the_binomial_limit():
    rng = np.random.default_rng(0)
    y = rng.multinomial(2000, rng.dirichlet([2, 4, 40], 50))
    assert y.all()
    found = intervals(LatentCopula.fit(y), y, 10, rng=0).parameters
    prevalence = found.filter(like="prevalence", axis=0)
    assert (prevalence["ci_low"] <= stats.binomtest(50, 50).proportion_ci().low + 1e-9).all()
    assert prevalence["ci_high"].between(prevalence["estimate"], 1).all()
    assert (found["ci_high"] - found["ci_low"])["mean_share[0]"] < 0.03
