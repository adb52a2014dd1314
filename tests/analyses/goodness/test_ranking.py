import numpy as np
import pandas as pd
import pytest
from scipy import stats

from cotaxa import Dirichlet, DirichletMultinomial, LogisticNormal
from cotaxa.analyses.goodness.measurement import Measurement
from cotaxa.analyses.goodness.ranking import energy_scores, heldout_scores, rank
from cotaxa.study import subjects


def test_the_energy_score_of_a_normal_is_its_closed_form_even_from_few_draws():
    draws = np.random.default_rng(0).normal(size=(10_000, 3, 1))
    exact = 2 * stats.norm.cdf(1) - 1 + 2 * stats.norm.pdf(1) - 1 / np.sqrt(np.pi)
    scores = [energy_scores(each, np.ones((1, 1))) for each in draws]
    assert np.mean(scores) == pytest.approx(exact, abs=0.015)


def test_copies_of_a_sample_do_not_shrink_the_standard_error():
    rng = np.random.default_rng(0)
    best = rng.normal(size=50)
    scores = {
        "bad": best + 1 + rng.normal(size=50),
        "best": best,
        "near": best + 0.01 + rng.normal(size=50) / 3,
    }
    once = rank(scores, np.arange(50))
    thrice = rank(
        {name: np.tile(each, 3) for name, each in scores.items()}, np.tile(np.arange(50), 3)
    )
    pd.testing.assert_frame_equal(once, thrice)
    assert once["tied_with_best"].to_dict() == {"best": True, "near": True, "bad": False}
    assert once["gap_se"].iloc[-1] == pytest.approx(
        stats.sem(scores["bad"] - scores[once.index[0]])
    )


def test_dependence_decides_between_families_with_like_margins():
    rng, measurement = np.random.default_rng(0), Measurement(np.full(200, 1000))
    loadings = np.resize([1.0, -1.0], 20) * 0.4
    truth = LogisticNormal(np.zeros(20), 0.15 * np.eye(20) + np.outer(loadings, loadings))
    shares, folds = measurement.simulate(truth, 200, rng), np.arange(200) % 5
    scores = {}
    for family in (Dirichlet, DirichletMultinomial, LogisticNormal):
        prepared = pd.DataFrame(measurement.prepare(shares, family.support, 0.5))
        scores[family] = heldout_scores(
            family.fit(prepared), prepared, shares, measurement, folds, rng
        )
    ranking = rank({family.name: each for family, each in scores.items()}, np.arange(200))
    assert list(ranking.index[ranking["tied_with_best"]]) == ["logistic_normal"]
    # Sequenced, the Dirichlet is the Dirichlet-multinomial.
    assert abs(scores[Dirichlet].mean() / scores[DirichletMultinomial].mean() - 1) < 0.02


def test_subjects_stay_whole():
    rng = np.random.default_rng(0)
    numbers = rng.integers(20, size=200)
    folds = subjects.deal_folds(numbers, 5, rng)
    assert (pd.Series(folds).groupby(numbers).nunique() == 1).all()
    assert sorted(numbers[subjects.one_each(numbers, rng)]) == list(range(20))
    assert np.bincount(numbers[subjects.thin(numbers, 40, rng)]).tolist() == [2] * 20
    times = np.bincount(numbers[subjects.resample(numbers, 19, rng)], minlength=20)
    assert (times % np.bincount(numbers) == 0).all()
    assert (times // np.bincount(numbers)).sum() == 19
