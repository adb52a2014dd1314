import argparse

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

from cotaxa import (
    MSIG,
    CotaxaError,
    Dirichlet,
    DirichletMultinomial,
    DMMixture,
    FGMCopula,
    GaussianCopula,
    LatentCopula,
    LogisticNormal,
    ZeroInflatedMSIG,
)
from cotaxa.cli import probability
from cotaxa.families.probability.events import QUADRATURE_ERROR
from cotaxa.families.probability.sequencing import _quantile
from cotaxa.latent.scores.margins import KNOTS
from cotaxa.margins.margin import Margin


@pytest.fixture(autouse=True)
def less_work(monkeypatch):
    monkeypatch.setattr("cotaxa.families.probability.splitting._MOST_DRAWS", 200_000)


def assert_close(found, truth, precision=0.1):
    assert found.standard_error < precision * truth
    assert abs(found.value - truth) < 4 * found.standard_error


def quad(function, low, high):
    return integrate.quad(function, low, high, epsabs=0, limit=200)[0]


@pytest.mark.parametrize("chance", [1e-3, 1e-12])
def test_dirichlet_tails_are_exact(chance):
    model, distribution = Dirichlet([0.4, 2.0, 3.0]), stats.beta(0.4, 5.0)
    for event in (
        {"above": {0: distribution.isf(chance)}},
        {"below": {0: distribution.ppf(chance)}},
    ):
        found = model.probability(**event)
        assert (found.value / chance, found.standard_error) == (pytest.approx(1), 0)


@pytest.mark.parametrize("parts", [3, 40])
def test_msig_tails_with_shape_one_half(parts):
    """These inverse gammas are Levy variables, whose sums are too and whose ratios are Cauchy."""
    model = MSIG(0.5, np.random.default_rng(0).lognormal(0, 3, parts))
    scale = np.sqrt(model.beta[1:]).sum() ** 2 / model.beta[0]
    for limit in (1e-28, 1e-6, 1 - 1e-15):
        ratio = np.sqrt(scale * limit / (1 - limit))
        below, above = model.probability(below={0: limit}), model.probability(above={0: limit})
        assert below.value == pytest.approx(2 / np.pi * np.arctan(ratio), rel=1e-4, abs=0)
        assert above.value == pytest.approx(2 / np.pi * np.arctan(1 / ratio), rel=1e-4, abs=0)


@pytest.mark.parametrize(
    ("alpha", "low", "high"), [(0.2, 1e-60, 1 - 1e-15), (3.0, 1e-5, 0.9998), (40.0, 0.04, 0.5)]
)
def test_msig_tails_against_a_beta_integral(alpha, low, high):
    """Given the ratio of the other two gammas, the first's share of all three is a beta."""
    beta = [0.2, 0.3, 0.5]
    model = MSIG(alpha, beta)
    t = np.linspace(-400, 400, 400_001)
    weights = np.exp(-alpha * (np.logaddexp(0, t) + np.logaddexp(0, -t)))
    others = np.logaddexp(
        np.log(beta[1]) + np.logaddexp(0, t), np.log(beta[2]) + np.logaddexp(0, -t)
    )
    for side, limit, sign, shapes in (("above", high, -1, (1, 2)), ("below", low, 1, (2, 1))):
        share = special.expit(sign * (special.logit(limit) + others - np.log(beta[0])))
        truth = special.betainc(*np.multiply(shapes, alpha), share) @ weights / weights.sum()
        found = model.probability(**{side: {0: limit}})
        assert truth < 1e-3
        assert found.value == pytest.approx(truth, rel=QUADRATURE_ERROR, abs=0)


def test_rare_box_of_a_dirichlet():
    first, second = stats.beta(0.5, 22), stats.beta(2, 20)
    truth = quad(lambda y: first.pdf(y) * second.sf(0.35 / (1 - y)), 0.45, 0.65)
    assert truth < 1e-12
    assert_close(Dirichlet([0.5, 2, 8, 12]).probability({0: 0.45, 1: 0.35}, rng=0), truth)


@pytest.mark.parametrize(
    "model",
    [
        MSIG(4.0, [0.2, 0.3, 0.5]),
        LogisticNormal([0, 0.5, 1], [[1, 0.3, 0], [0.3, 0.5, 0], [0, 0, 0.2]]),
        GaussianCopula(
            [Margin("beta", (3.0, 4.0)), Margin("simplex", (0.3, 9.0))], [[1, 0.5], [0.5, 1]]
        ),
        FGMCopula([Margin("msig", (0.3, 3.0)), Margin("beta", (3.0, 6.0))], {(0, 1): -0.8}),
    ],
)
def test_rare_box_against_the_integral_of_the_density(model):
    roots, weights = np.polynomial.legendre.leggauss(120)
    a, b = (each.ravel() for each in np.meshgrid(*2 * [(1 + roots) / 2]))
    first, second = 0.002 * a, 0.8 + (0.2 - 0.002 * a) * b
    density = np.exp(model.logpdf(np.column_stack([first, second, 1 - first - second])))
    truth = density * 0.002 * (0.2 - first) @ np.outer(weights, weights).ravel() / 4
    assert truth < 1e-4
    assert_close(model.probability(above={1: 0.8}, below={0: 0.002}, rng=0), truth)


def test_a_tiny_remainder_of_a_copula(monkeypatch):
    """Independent uniform shares that sum to under 1 are a flat Dirichlet."""
    monkeypatch.undo()  # so thin an event needs the product's full work
    model = GaussianCopula([Margin("beta", (1.0, 1.0))] * 4, np.eye(4))
    assert_close(model.probability(below={4: 1e-9}, rng=0), stats.beta.cdf(1e-9, 1, 4), 0.3)


def test_error_covers_a_box_that_is_reached_through_rare_absences():
    margins = [Margin("beta", (1.0, 1.0), absent) for absent in (0, 0, 0.004, 0.08)]
    present = np.convolve([0.004, 0.996], [0.08, 0.92])
    parts = np.array([2, 3, 4])
    volumes = present / special.factorial(parts)
    found = GaussianCopula(margins, np.eye(4)).probability({0: 0.495, 1: 0.495}, rng=0)
    assert_close(found, volumes @ 0.01**parts / volumes.sum(), precision=1)


def test_absence_is_conditioned_on():
    model = ZeroInflatedMSIG(2.0, [1, 1, 1], [1e-9, 0.5, 0.0])
    assert model.probability(absent=[0]).value == pytest.approx(1e-9, rel=1e-9, abs=0)
    assert_close(
        model.probability({1: 0.99}, absent=[0], rng=0), 1e-9 * 0.5 * stats.beta.sf(0.99, 2, 2)
    )
    margins = [Margin("beta", (1.0, 1.0), 0.2), Margin("beta", (1.0, 1.0))]
    found = GaussianCopula(margins, np.eye(2)).probability({1: 0.9}, {0: 0}, rng=0)
    assert_close(found, 0.2 * 0.1 / (0.2 + 0.8 * 0.5))


def test_standard_error_is_the_spread():
    model, truth = Dirichlet([1, 1, 1]), 0.001**2
    found = [model.probability({0: 0.5, 1: 0.499}, rng=seed) for seed in range(6)]
    scores = [(each.value - truth) / each.standard_error for each in found]
    assert 0.2 < np.mean(np.square(scores)) < 4


@pytest.mark.parametrize("family", [GaussianCopula, FGMCopula])
def test_a_copula_of_many_parts_with_absences(family):
    """Independent Beta(a, 1) shares that sum to under 1 are Dirichlet, given how many are there."""
    a, others = 0.3, np.arange(16)
    margins = [Margin("beta", (a, 1.0), absent) for absent in [0] + [0.3] * 15]
    model = family(margins, np.eye(16) if family is GaussianCopula else {})
    weights = stats.binom.pmf(others, 15, 0.7) * special.gamma(a + 1) ** others
    weights /= special.gamma(a * (others + 1) + 1)
    truth = weights @ stats.beta.sf(0.998, a, a * others + 1) / weights.sum()
    assert truth < 1e-6
    assert_close(model.probability({0: 0.998}, rng=0), truth, 0.2)


def test_counts_from_normals_are_binomial_quantiles():
    rng = np.random.default_rng(0)
    u, p = rng.uniform(-5, 5, 3000), special.expit(rng.normal(0, 5, 3000))
    n = np.rint(10 ** rng.uniform(0, 5, 3000))
    counts = _quantile(u, n, np.array([p, 1 - p]), 0 * n, n)
    assert counts.tolist() == stats.binom.ppf(special.ndtr(u), n, p).tolist()


def test_a_latent_copula_is_asked_about_observed_shares():
    """No true share is above 86% or is zero, so only sequencing reaches this event."""
    curves = np.array([0.7 * KNOTS - 0.3, 0 * KNOTS - 2, 0 * KNOTS + 0.7])
    z = np.linspace(-8, 8, 3201)
    first = special.expit(np.interp(z, KNOTS, curves[0]) - np.logaddexp(-2, 0.7))[:, None]
    k = np.arange(97, 101)
    chances = stats.binom.pmf(k, 100, first) * special.expit(2.7) ** (100 - k)
    truth = special.softmax(-(z**2) / 2) @ chances.sum(axis=1)
    assert truth < 1e-8
    found = LatentCopula(curves, np.eye(3), 100).probability({0: 0.96}, absent=[1], rng=0)
    assert_close(found, truth)


@pytest.mark.parametrize("below", [{1: 0.02}, {1: 0.02, 2: 0.3}])
def test_a_mixture_against_the_sum_over_counts(below):
    weights, alpha, n = [1 - 1e-4, 1e-4], [[1.0, 25.0, 10.0], [2.0, 9.0, 4.0]], 200
    counts = np.array([(a, b, n - a - b) for a in range(121, n + 1) for b in range(5)])
    counts = counts[(counts[:, 2] >= 0) & (counts[:, 2] / n <= below.get(2, 1))]
    chances = [stats.dirichlet_multinomial.pmf(counts, each, n).sum() for each in alpha]
    found = DMMixture(weights, alpha, depths=n).probability({0: 0.6}, below, rng=0)
    assert_close(found, np.dot(weights, chances))


def test_intervals_cover_the_truth_when_subjects_repeat():
    truth, subject, covered = Dirichlet([2.0, 3.0, 5.0]), np.arange(160) // 4, 0
    for seed in range(30):
        y = truth.sample(40, seed)[subject]
        found = Dirichlet.fit(y).probability({0: 0.9}, table=y, subject=subject, rng=0)
        covered += found.ci_low < stats.beta.sf(0.9, 2, 8) < found.ci_high < 1e-3
    assert covered >= 26


def test_an_interval_spans_a_table_that_contradicts_the_model():
    y = np.vstack(
        [Dirichlet([20.0] * 30).sample(190, 0), Dirichlet([300] + [20] * 29).sample(10, 0)]
    )
    found = Dirichlet.fit(y).probability({0: 0.2}, table=y, rng=0)
    assert found.value < 1e-4 and found.observed == (10, 200) and found.contradicted
    assert found.ci_high == pytest.approx(stats.binomtest(10, 200).proportion_ci().high)


def test_an_absence_that_the_table_never_shows_has_a_binomial_limit():
    y = Dirichlet([2.0, 3.0]).sample(50, 0)
    found = ZeroInflatedMSIG.fit(y).probability(absent=[0], table=y, rng=0)
    limits = stats.binomtest(0, 50).proportion_ci()
    assert (found.value, found.ci_low, found.ci_high) == pytest.approx((0, *limits))


@pytest.mark.parametrize(
    ("event", "reason"),
    [
        ({"above": {0: 0.6, 1: 0.4}}, "more than 1"),
        ({"above": {0: 1}}, "both above and below"),
        ({"above": {0: 0.3}, "below": {0: 0.2}}, "both above and below"),
        ({"below": {0: 0.2, 1: 0.2, 2: 0.2}}, "less than 1"),
        ({"absent": [1]}, "no zeros"),
    ],
)
def test_an_impossible_event_is_said_to_be(event, reason):
    found = Dirichlet([1, 1, 1]).probability(**event)
    assert (found.value, found.upper_bound) == (0, None)
    assert found.method.startswith("impossible") and reason in found.method


def test_an_event_not_reached_gets_a_bound():
    counts = np.random.default_rng(0).multinomial(500, np.ones(40) / 40, 30)
    for found in (
        DirichletMultinomial.fit(counts).probability({0: 0.5, 1: 0.4}, rng=0),
        Dirichlet([1, 1e4]).probability({0: 0.9}),
        LogisticNormal(np.zeros(3), 1e-3 * np.eye(3)).probability({0: 0.9}, rng=0),
    ):
        assert 0 < found.upper_bound < 1e-5 and found.standard_error > 0
        assert str(found).startswith("probability below ")


@pytest.fixture
def command(tmp_path, capsys):
    model = Dirichlet([1, 1, 1], ["326792", "a=b", "rest"])
    model.save(tmp_path / "m.json", {"326792": "Faecalibacterium"})

    def run(*arguments):
        parser = argparse.ArgumentParser()
        probability.add_arguments(parser)
        probability.run(parser.parse_args([str(tmp_path / "m.json"), *arguments]))
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize("limit", ["326792=0.9", "faecalibacterium = 90%", "a=b=9e-1"])
def test_command_takes_an_id_or_a_label(command, limit):
    assert command("--above", limit) == "probability 0.01, standard error 0 (exact)\n"


def test_command_keeps_the_tightest_limit(command):
    assert "0.01," in command("--above", "326792=0.9", "--above", "Faecalibacterium=0.1")
    assert "0.19," in command("--below", "326792=0.1", "--below", "Faecalibacterium=0.9")
    assert command("--absent", "rest") == command("--below", "rest=0")


def test_command_takes_the_table_subjects_and_pseudocount_of_a_results_folder(tmp_path, capsys):
    subject = pd.Series(np.arange(60) // 3, [f"s{row}" for row in range(60)], name="subject")
    counts = DirichletMultinomial([1, 2, 3], depths=50).sample(20, 0)[subject]
    table = pd.DataFrame(counts, subject.index, ["a", "b", "c"]).rename_axis("sample_id")
    table.to_csv(tmp_path / "table.tsv", sep="\t")
    subject.rename_axis("sample_id").to_csv(tmp_path / "subjects.tsv", sep="\t")
    (tmp_path / "filters.tsv").touch()
    (tmp_path / "settings.yaml").write_text("settings: {models: {pseudocount: 2}}")
    y = pd.DataFrame({"a": table.a + 2, "rest": table.b + table.c + 2}) / 54
    (tmp_path / "models").mkdir()
    (model := Dirichlet.fit(y)).save(path := tmp_path / "models/dirichlet.focus.json")
    parser = argparse.ArgumentParser()
    probability.add_arguments(parser)
    raw = table.assign(filtered_out=40)
    pd.concat([raw, raw[:3].add_prefix("x", axis=0)]).to_csv(tmp_path / "raw.tsv", sep="\t")
    fitted, unfiltered = {"table": y, "subject": subject}, ["--table", str(tmp_path / "raw.tsv")]
    for options, data in ([], fitted), (unfiltered, fitted), (["--no-interval"], {}):
        probability.run(parser.parse_args([str(path), "--above", "a=0.9", *options]))
        assert capsys.readouterr().out == f"{model.probability({'a': 0.9}, **data, rng=0)}\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--above", "Fecalibacterium=0.1"], "nearest are 'Faecalibacterium'"),
        (["--above", "rest=40"], "ID=40%"),
        (["--below", "rest=nan"], "from 0 to 1"),
        (["--below", "rest"], "ID=0.4"),
        ([], "Name the event"),
        (["--above", "rest=0.5", "--interval"], "--table FILE"),
    ],
)
def test_command_refuses_with_the_remedy(command, arguments, message):
    with pytest.raises(CotaxaError, match=message):
        command(*arguments)
