import numpy as np
import pandas as pd
import pytest
from scipy import stats

from cotaxa.analyses.regression import Regression, regress
from cotaxa.analyses.regression.levels import variance_ratios
from cotaxa.analyses.regression.pooling import Variance, pooled
from cotaxa.study.design import Design

CAGE, MOUSE, VISIT = (
    np.repeat(np.arange(6), 12),
    np.repeat(np.arange(24), 3),
    np.tile([0, 1, 2], 24),
)
LEVELS = pd.DataFrame({"cage": CAGE, "mouse": MOUSE})


def noise(rng, labels, responses=300):
    return rng.normal(size=(labels.max() + 1, responses))[labels]


def table(values, **columns):
    return regress(Design.parse(values, **columns), pd.DataFrame(values))


def test_equal_arms_get_students_test_and_pairs_the_paired_one():
    values, second = np.random.default_rng(0).normal(size=(20, 3)), np.arange(20) >= 10
    free, paired = (
        table(values, group=second),
        table(values, group=second, subject=np.arange(20) % 10),
    )
    assert list(free["p"]) == pytest.approx(
        stats.ttest_ind(values[10:], values[:10]).pvalue, rel=1e-4
    )
    assert list(paired["p"]) == pytest.approx(
        stats.ttest_rel(values[10:], values[:10]).pvalue, rel=1e-4
    )


def test_one_response_whose_small_arm_varies_most_gets_nearly_welchs_test():
    small = np.arange(66) < 6
    values = np.random.default_rng(0).normal(size=(66, 1)) * np.where(small, 6, 1)[:, None]
    (row,) = table(values, group=small).to_dict("records")
    welch = stats.ttest_ind(values[small, 0], values[~small, 0], equal_var=False)
    assert row["difference"] / row["standard_error"] == pytest.approx(welch.statistic, rel=0.08)
    assert row["freedom"] == pytest.approx(welch.df, rel=0.25)


def test_crossed_levels_get_the_weights_of_generalised_least_squares():
    rng = np.random.default_rng(0)
    levels = [rng.permutation(np.arange(120) % k) for k in (12, 40)]
    matrix = np.column_stack([np.ones(120), rng.normal(size=120)])
    values = 2 * noise(rng, levels[0]) + noise(rng, levels[1]) + noise(rng, np.arange(120))
    ratios = variance_ratios(levels, np.linalg.qr(matrix)[0], values)
    assert ratios == pytest.approx([4, 1], rel=0.2)
    covariance = np.eye(120) + sum(
        r * (x[:, None] == x) for r, x in zip(ratios, levels, strict=True)
    )
    solved = np.linalg.solve(covariance, matrix)
    weights = Regression(matrix, levels, values).weights(np.array([0.0, 1.0]))
    assert weights == pytest.approx(solved @ np.linalg.inv(matrix.T @ solved)[1])


@pytest.mark.parametrize("spread", [1, 2, 4])
def test_five_against_sixty_keep_the_level_whatever_their_spread(spread):
    rng, small = np.random.default_rng(0), np.arange(65) < 5
    p = table(noise(rng, np.arange(65), 5000) * np.where(small, spread, 1)[:, None], group=small)[
        "p"
    ]
    assert 0.035 < (p < 0.05).mean() < 0.06
    assert (p < 0.002).mean() < 0.004


@pytest.mark.parametrize("cages", [0, 1, np.arange(3000) % 20 == 0])
def test_cages_and_their_drift_keep_the_level_of_every_term(cages):
    rng = np.random.default_rng(0)
    own = noise(rng, CAGE, 3000) + noise(rng, CAGE * 3 + VISIT, 3000)
    values = noise(rng, np.arange(72), 3000) + noise(rng, MOUSE, 3000) + own * cages
    rows = table(values, group=CAGE % 2, subject=LEVELS, time=VISIT)
    assert (rows["p"] < 0.05).groupby(rows["term"]).mean().between(0.03, 0.065).all()
    assert (rows["p"] < 0.002).mean() < 0.004


@pytest.mark.parametrize("arm", [CAGE % 2, (VISIT + MOUSE) % 2])
def test_cages_without_variance_cost_little_power(arm):
    rng = np.random.default_rng(0)
    values = noise(rng, np.arange(72)) + noise(rng, MOUSE)
    values += 4 * table(values, group=arm, subject=MOUSE)["standard_error"].mean() * arm[:, None]
    power = [(table(values, group=arm, subject=s)["p"] < 0.005).mean() for s in (MOUSE, LEVELS)]
    assert power[1] > power[0] - 0.08 > 0.6


def test_pooling_matches_quadrature_where_the_prior_is_flat():
    own, lower = Variance(np.array([3.0]), np.array([6.0])), Variance(np.ones(1), np.array([20.0]))
    variance, ratio = np.meshgrid(np.geomspace(0.2, 300, 400), np.geomspace(0.88, 3000, 400))
    density = stats.gamma.pdf(3, 3, scale=variance / 3) * stats.gamma.pdf(
        1, 10, scale=variance / ratio / 10
    )
    exact = np.average(2 * stats.norm.sf(4 / np.sqrt(variance)), weights=density)
    found = pooled(own, lower)
    assert 2 * stats.t.sf(4 / np.sqrt(found.values), found.freedom) == pytest.approx(exact, rel=0.1)


def test_a_slope_an_interaction_and_a_groups_own_slope_are_those_of_least_squares():
    rng = np.random.default_rng(0)
    columns = pd.DataFrame({"dose (mg)": rng.normal(5, 2, 24), "a+b": list("xy") * 12})
    values, dose = rng.normal(size=(24, 1)), columns["dose (mg)"]
    rows = table(values, covariates=columns, formula="`dose (mg)` * `a+b`").set_index("term")
    x, y = (np.polyfit(dose[k::2], values[k::2, 0], 1)[0] for k in (0, 1))
    assert rows.at["dose (mg) | a+b[x]", "difference"] == pytest.approx(x)
    assert rows.at["dose (mg):a+b[y]", "difference"] == pytest.approx(y - x)
