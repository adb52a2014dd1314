import numpy as np
import pytest
from scipy import stats

from cotaxa import (
    MSIG,
    CotaxaError,
    Dirichlet,
    DirichletMultinomial,
    GaussianCopula,
    ZeroInflatedMSIG,
    repeated_test,
)
from cotaxa.analyses.goodness.two_sample import TESTS, bin_edges
from cotaxa.margins.margin import Margin


def chi_squared_p(observed, drawn):
    edges = bin_edges(observed)
    bins = [np.searchsorted(edges, each) for each in (observed, drawn)]
    table = np.array([np.bincount(each, minlength=edges.size + 1) for each in bins])
    return stats.chi2_contingency(table[:, table.any(axis=0)], correction=False).pvalue


SCIPY = {
    "ks": lambda observed, drawn: stats.ks_2samp(observed, drawn).pvalue,
    "mannwhitney": lambda observed, drawn: stats.mannwhitneyu(observed, drawn).pvalue,
    "chisquared": chi_squared_p,
}


def copula(absent, shape=1.0):
    margins = [Margin("beta", (shape, 5.0), absent), Margin("simplex", (0.2, 4.0), absent)]
    return GaussianCopula(margins, [[1, -0.4], [-0.4, 1]])


@pytest.mark.filterwarnings("ignore:ks_2samp")
@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize(("n", "shift"), [(3, 1.0), (7, 1.2), (12, 1.0), (150, 0.25)])
@pytest.mark.parametrize("ties", [False, True])
def test_every_repeat_gets_scipys_verdict(test, n, shift, ties):
    rng = np.random.default_rng(n)
    distribution = np.sort(rng.normal(size=3000))
    observed = stats.norm.ppf((np.arange(n) + 0.5) / n) + shift
    if ties:
        distribution, observed = (
            np.where(x < 1, x.round().clip(0), x) for x in (distribution, observed)
        )
    observed.sort()
    places = np.sort(rng.integers(distribution.size, size=(80, n), dtype=np.int32))
    expected = [SCIPY[test](observed, distribution[row]) < 0.05 for row in places]
    assert TESTS[test](observed, distribution)(places).tolist() == expected
    assert n < 12 or 0 < sum(expected) < 80


@pytest.mark.parametrize(
    ("model", "source"),
    [
        (copula(0.0), copula(0.0, 1.35)),
        (copula(0.5), copula(0.43)),
        (Dirichlet([1.0, 2.0, 3.0]), Dirichlet([1.3, 2.0, 3.0])),
        (ZeroInflatedMSIG(2, [1, 1, 1], [0.5] * 3), ZeroInflatedMSIG(2, [1, 1, 1], [0.4] * 3)),
        (MSIG(2.0, [1, 1, 1, 2]), MSIG(2.0, [1, 1, 1, 1.7])),
    ],
    ids=["copula", "copula with zeros", "dirichlet", "msig with zeros", "four parts"],
)
def test_rates_are_those_of_the_literal_procedure(model, source):
    n, repeats = 80, 300
    y = source.sample(n, rng=1)
    observed = np.sort(model.cdf(y)).round(12)
    drawn = model.cdf(model.sample(n * repeats, rng=2)).round(12).reshape(repeats, n)
    for test, p_value in SCIPY.items():
        literal = np.mean([p_value(observed, row) < 0.05 for row in drawn])
        fast = repeated_test(model, y, test=test, rng=3)
        rate = fast.rejection_rate
        assert abs(rate - literal) < 3 * np.sqrt(rate * (1 - rate) / repeats) + 0.02
        assert fast.informative


def test_the_standard_error_covers_the_scatter_between_seeds():
    model, y = copula(0.0), copula(0.0, 1.2).sample(200, rng=4)
    runs = [repeated_test(model, y, rng=seed) for seed in range(12)]
    rates = [run.rejection_rate for run in runs]
    assert 0.1 < np.mean(rates) < 0.9
    assert np.std(rates) < 1.6 * runs[0].standard_error < 0.025
    assert repeated_test(model, y, rng=0) == runs[0]


def test_many_parts_are_flagged_as_uninformative():
    model = Dirichlet(np.ones(40))
    assert not repeated_test(model, Dirichlet(np.full(40, 3.0)).sample(50, 1), rng=0).informative


def test_a_count_family_takes_counts():
    counts = np.random.default_rng(0).multinomial(500, [0.2, 0.3, 0.5], size=100)
    wrong = DirichletMultinomial.fit(counts[:, ::-1])
    assert not repeated_test(wrong, counts, rng=0).passes


@pytest.mark.parametrize("spelling", ["Mann-Whitney", "mann_whitney", "chi2", "chi-squared", "KS"])
def test_usual_spellings_name_a_test(spelling):
    found = repeated_test(copula(0.0), copula(0.0).sample(20, 0), 10, spelling, 0)
    assert found.test[0] == spelling[0].lower()


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (copula(0.0), {"test": "t"}, "no test 't'"),
        (copula(0.0), {"repeats": 0}, "repeats must be"),
        (MSIG, {}, "fitted model"),
    ],
)
def test_refusals(model, options, message):
    with pytest.raises(CotaxaError, match=message):
        repeated_test(model, [[0.2, 0.3, 0.5]], **options)
