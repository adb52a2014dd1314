import numpy as np
import pytest
from scipy import stats

from cotaxa.analyses.multiple_testing import p_values, q_values, sign_q_values


@pytest.mark.parametrize("least", [1, 2])
def test_q_values_match_the_true_share_of_nulls_beyond_each_z(least):
    z = np.random.default_rng(0).normal(np.repeat([0, 3], [80_000, 20_000]))
    null, real = 0.8 * stats.norm.sf(z), 0.2 * stats.norm.sf(z, 3)
    truth, far = null / (null + real), z > 2
    assert sign_q_values(z, least=least)[far] == pytest.approx(truth[far], abs=0.025)


@pytest.mark.parametrize("tests", [1, 5, 12, 100, 5000])
def test_null_tables_rarely_have_a_find(tests):
    rng = np.random.default_rng(tests)
    finds = [(sign_q_values(rng.normal(size=tests)) <= 0.05).any() for _ in range(200)]
    assert np.mean(finds) <= 0.07


def test_lopsided_changes_are_found_more_often_than_by_benjamini_and_hochberg():
    rng = np.random.default_rng(1)
    means = np.repeat([0, -2.5], [140, 60])
    ours, theirs, false = [], [], []
    for _ in range(50):
        z = rng.normal(means)
        found = sign_q_values(z) <= 0.05
        ours.append(found[140:].mean())
        theirs.append((q_values(p_values(z)) <= 0.05)[140:].mean())
        false.append((z * means <= 0)[found].mean())
    assert np.mean(ours) > 1.2 * np.mean(theirs)
    assert np.mean(false) <= 0.06


def test_one_test_keeps_its_p_value():
    z = np.array([2.2])
    assert sign_q_values(z) == pytest.approx(p_values(z), rel=0.03)


def test_sure_findings_carry_none_without_evidence():
    assert (sign_q_values(np.r_[np.full(95, 9.0), np.full(5, 0.5)]) <= 0.05).sum() == 95


def test_each_stratum_has_its_own_prior_and_a_nan_is_no_test():
    rng = np.random.default_rng(2)
    z = np.r_[2.5, rng.normal(3, 1, 99), 2.5, rng.normal(size=998), np.nan]
    q = sign_q_values(z, np.arange(z.size) < 100)
    assert q[0] < 0.05 < q[100]
    assert np.isnan(q).tolist() == np.isnan(z).tolist()


def test_q_values_are_scipy_s():
    p = np.random.default_rng(0).random(200).round(2) ** 3
    assert q_values(p) == pytest.approx(stats.false_discovery_control(p))
