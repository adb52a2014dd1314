import numpy as np
import pandas as pd
import pytest
from scipy import stats

from cotaxa import (
    MSIG,
    ConvergenceError,
    CotaxaError,
    Dirichlet,
    GaussianCopula,
    LatentCopula,
    LogisticNormal,
    ZeroInflatedMSIG,
    goodness_of_fit,
)
from cotaxa.analyses.goodness.discrepancy import gaps, joined, score
from cotaxa.analyses.goodness.indirect_inference import fit_true_compositions
from cotaxa.analyses.goodness.measurement import Measurement
from cotaxa.analyses.goodness.replicates import looks, stops_at
from cotaxa.analyses.ranks import midranks
from cotaxa.families.composition import closure
from cotaxa.families.copulas.em import fit_by_em
from cotaxa.margins.distributions import MARGIN_FAMILIES
from cotaxa.margins.margin import Margin
from cotaxa.study.checks import CheckWarning

DIRICHLET = Dirichlet([0.44, 0.37, 0.26, 0.35, 0.55])


def assert_uniform(p_values):
    """With 19 replicates, a true model's p-value is uniform on 0.05, 0.1, ..., 1."""
    count = len(p_values)
    assert abs(np.mean(p_values) - 0.525) < 3 * 0.29 / np.sqrt(count)
    assert sum(p <= 0.05 for p in p_values) <= stats.binom.ppf(0.999, count, 0.05)


def test_midranks_are_scipys():
    rows = np.random.default_rng(0).poisson(2, size=(6, 40)).astype(float)
    np.testing.assert_array_equal(midranks(rows) + 0.5, stats.rankdata(rows, axis=1))


def test_gaps_between_tables_of_one_law_are_standard_normal():
    model = ZeroInflatedMSIG(2.0, np.ones(12), np.full(12, 0.3))
    own = np.arange(80)[None]
    found = [
        gaps(model.sample(80, k), model.sample(160, 999 + k), np.arange(12), own)
        for k in range(150)
    ]
    for aspect in ("zeros", "margins", "pairs", "diversity"):
        values = joined(found)[aspect]
        assert abs(values.mean()) < 0.1
        assert values.std() == pytest.approx(1, abs=0.1)
    forward, backward = score(joined(found)).overall, score(joined(found[::-1])).overall
    np.testing.assert_allclose(forward, backward[::-1])


def test_a_permutation_has_the_gaps_of_the_swapped_tables():
    rows, taxa = DIRICHLET.sample(150, rng=0).round(1) + np.eye(5)[0], np.arange(5)
    tables = np.random.default_rng(0).permuted(np.arange(150).reshape(3, 50), axis=0)
    permuted = gaps(rows[:50], rows[50:], taxa, tables[:1])
    swapped = gaps(rows[tables[0]], rows[tables[1:].ravel()], taxa, np.arange(50)[None])
    for aspect in ("zeros", "margins", "pairs", "richness", "diversity"):
        np.testing.assert_allclose(permuted[aspect], swapped[aspect], atol=1e-9)
    np.testing.assert_allclose(permuted["clustering"], swapped["clustering"], atol=0.5)


def test_a_plain_misfit_needs_no_more_refits_unless_the_fit_is_biased(monkeypatch):
    class Biased(Dirichlet):
        @classmethod
        def fit(cls, y, *, rng=None):
            return cls(super().fit(y).alpha * [1.5, 1, 1, 1, 1])

    y = Dirichlet([9.0] * 5).sample(500, rng=0)
    assert not goodness_of_fit(Biased, y, 19, rng=0).permuted
    monkeypatch.setattr("cotaxa.analyses.goodness.replicates.CONTROLS", 0)
    assert goodness_of_fit(Biased, y, 19, rng=0).permuted
    monkeypatch.undo()
    wrong = goodness_of_fit(MSIG, DIRICHLET.sample(200, rng=0), rng=0)
    assert wrong.permuted and wrong.pvalue == 0.005


def test_a_true_model_gets_uniform_p_values():
    assert_uniform(
        [goodness_of_fit(Dirichlet, DIRICHLET.sample(60, k), 19, k).pvalue for k in range(60)]
    )


def test_the_level_holds_when_a_pseudocount_fills_many_zeros():
    found, naive = [], []
    for seed in range(24):
        rng = np.random.default_rng(seed)
        depths = rng.integers(10, 40, size=150)
        y = closure(rng.multinomial(depths, DIRICHLET.sample(150, rng)) + 0.5)
        found.append(goodness_of_fit(Dirichlet, y, 19, rng, depths=depths, pseudocount=0.5).pvalue)
        naive.append(goodness_of_fit(Dirichlet, y, 19, rng).pvalue)
    assert_uniform(found)
    assert np.mean(naive) < 0.15


@pytest.mark.parametrize(
    ("truth", "pseudocount"),
    [
        (Dirichlet(np.geomspace(0.03, 1, 8)), 0.5),
        (MSIG(0.5, np.geomspace(0.01, 1, 8)), 0.5),
        (
            LogisticNormal(
                np.linspace(-3, 3, 8), 3 * np.eye(8) + np.outer(*[np.arange(8) % 2] * 2)
            ),
            0.5,
        ),
        (ZeroInflatedMSIG(0.8, np.geomspace(0.03, 1, 8), np.full(8, 0.2)), 0.0),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_indirect_inference_recovers_the_share_of_zeros_that_the_plain_fit_misses(
    truth, pseudocount
):
    rng, measurement = np.random.default_rng(0), Measurement(np.full(1000, 150))
    shares = measurement.simulate(truth, 1000, rng)
    plain = truth.refit(measurement.prepare(shares, truth.support, pseudocount))
    corrected = fit_true_compositions(plain, shares, measurement, rng).model
    before, after = (
        abs((measurement.simulate(each, 5000, rng) == 0).mean() - (shares == 0).mean())
        for each in (plain, corrected)
    )
    assert after < 0.015 < 0.04 < before


def test_the_level_holds_when_own_zeros_and_sequencing_zeros_mix_in_many_taxa():
    truth = ZeroInflatedMSIG(1.0, np.geomspace(0.01, 1, 100), np.full(100, 0.5))
    found = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        y = closure(rng.multinomial(800, truth.sample(200, rng)))
        found.append(goodness_of_fit(ZeroInflatedMSIG, y, 19, rng, depths=800).pvalue)
    assert_uniform(found)


def test_own_zeros_do_not_excuse_sequenced_dirichlet_data():
    rng = np.random.default_rng(0)
    y = closure(rng.multinomial(500, Dirichlet(np.geomspace(0.05, 2, 20)).sample(200, rng)))
    assert goodness_of_fit(ZeroInflatedMSIG, y, 39, rng, depths=500).pvalue == 0.025


@pytest.mark.parametrize("parts", [3, 5, 127])
def test_dirichlet_data_are_not_msig(parts):
    y = Dirichlet(np.resize(DIRICHLET.alpha, parts)).sample(289, rng=parts)
    assert goodness_of_fit(MSIG, y, 39, rng=0).pvalue == 0.025


def test_a_planted_dependence_is_named():
    amounts = np.random.default_rng(0).gamma(2.0, size=(200, 10))
    amounts[amounts[:, 2].argsort(), 7] = np.sort(amounts[:, 7])
    y = pd.DataFrame(closure(amounts), columns=list("abcdefghij"))
    found = goodness_of_fit(Dirichlet, y, 39, rng=0)
    worst = found.misfit.iloc[0]
    assert (worst.aspect, worst.taxon_a, worst.taxon_b) == ("pairs", "c", "h")
    assert worst.observed == pytest.approx(stats.spearmanr(y["c"], y["h"]).statistic)
    assert worst.low < worst.expected < worst.high < 0.2
    assert found.aspects["z"].idxmax() == "pairs"


def test_planted_zeros_are_named():
    rng = np.random.default_rng(0)
    counts = rng.multinomial(2000, Dirichlet(np.full(6, 3.0)).sample(150, rng))
    counts[:30, 4] = 0
    depths = counts.sum(axis=1)
    found = goodness_of_fit(Dirichlet, closure(counts + 1), 39, 0, depths=depths, pseudocount=1)
    zeros = found.misfit.query("aspect == 'zeros'").iloc[0]
    assert (zeros.taxon_a, zeros.observed) == (4, 0.2)
    raw = goodness_of_fit(Dirichlet, closure(counts), 39, 0, depths=depths, pseudocount=1)
    assert raw.statistic == found.statistic
    np.testing.assert_allclose(found.envelope.observed[4, -1], (counts[:, 4] / depths).max())


def test_repeats_of_a_subject_do_not_count_as_independent():
    y, subject = np.repeat(DIRICHLET.sample(40, rng=0), 8, axis=0), np.repeat(np.arange(40), 8)
    assert goodness_of_fit(Dirichlet, y, 39, rng=0, subject=np.arange(320)).pvalue == 0.025
    found = goodness_of_fit(Dirichlet, y, 39, rng=0, subject=subject)
    assert found.samples == 40
    assert found.pvalue > 0.05
    with pytest.warns(CheckWarning, match="repeats"):
        goodness_of_fit(Dirichlet, Dirichlet([2] * 30).sample(40, rng=0)[subject], 19, rng=0)


@pytest.mark.parametrize("clusters", [1, 3])
def test_a_latent_copula_fails_on_the_clustering_of_pooled_habitats(twins_counts, clusters):
    rng = np.random.default_rng(0)
    pooled = twins_counts[twins_counts.sum().nlargest(15).index].to_numpy()[:240].copy()
    for habitat in range(3):
        pooled[habitat::3] = pooled[habitat::3][:, rng.permutation(15)]
    model = LatentCopula.fit(pooled, clusters=clusters, rng=0)
    assert goodness_of_fit(model, pooled, 19, 0).aspects.at["clustering", "p_adjusted"] == 0.05


def test_em_removes_the_bias_that_truncation_gives_the_two_stage_fit():
    rng = np.random.default_rng(0)
    truth = GaussianCopula([Margin("beta", (1.0, 7.0))] * 7, np.eye(7))
    y = truth.sample(1500, rng)
    model = GaussianCopula.fit(y, margins="beta")
    assert model.mass_outside < truth.mass_outside / 2
    assert fit_by_em(model, y, rng).mass_outside == pytest.approx(truth.mass_outside, abs=0.07)


def test_em_builds_up_no_correlations_from_its_own_draws():
    rng = np.random.default_rng(0)
    y = GaussianCopula([Margin("beta", (1.0, 59.0))] * 60, np.eye(60)).sample(600, rng)
    found = fit_by_em(GaussianCopula.fit(y, margins="beta"), y, rng)
    # Marchenko and Pastur's limit for half the samples, as half of what EM sees is imputed.
    noise = (1 + np.sqrt(60 / 300)) ** 2
    assert np.linalg.eigvalsh(found.correlation)[-1] < noise


def test_depths_are_matched_by_sample_id():
    rng = np.random.default_rng(0)
    counts = pd.DataFrame(rng.multinomial(rng.integers(50, 900, 30), DIRICHLET.sample(30, rng)))
    counts.index = [f"s{k}" for k in range(30)]
    y, depths = (counts + 0.5).div(counts.sum(axis=1) + 2.5, axis=0), counts.sum(axis=1)
    first, second = (
        goodness_of_fit(Dirichlet, y, 19, 0, depths=each, pseudocount=0.5).statistic
        for each in (depths, depths[::-1])
    )
    assert first == second


def test_threads_and_early_stopping_leave_the_result_alone():
    y = DIRICHLET.sample(50, rng=4)
    early = goodness_of_fit(Dirichlet, y, rng=0)
    used = early.null_distribution.size
    assert used < 999
    full = goodness_of_fit(Dirichlet, y, used, rng=0, stop_early=False, threads=2)
    np.testing.assert_allclose(early.null_distribution, full.null_distribution)
    assert early.pvalue == ((full.null_distribution >= full.statistic).sum() + 1) / (used + 1)


@pytest.mark.parametrize(("repeats", "verdict_only"), [(999, False), (99, False), (99, True)])
def test_the_stopping_rule_keeps_the_level(repeats, verdict_only):
    """Exactly: among exchangeable statistics, b + 1 of m + 2 is the chance of one more above."""
    chances, rejected = np.ones(1), 0.0
    for m in range(1, repeats + 1):
        above = chances * np.arange(1, m + 1) / (m + 1)
        chances = np.append(chances - above, 0) + np.append(0, above)
        if m in looks(repeats):
            stops = np.array([stops_at(b, m, repeats, verdict_only) for b in range(m + 1)])
            stops |= m == repeats
            rejected += chances[stops & (np.arange(1, m + 2) <= 0.05 * (m + 1))].sum()
            chances[stops] = 0
    assert rejected == pytest.approx(0.05, abs=2e-3 if verdict_only else 1e-4)


class Fragile(Dirichlet):
    limit = 0.25

    def refit(self, y, *, rng=None):
        if y[0, 0] > self.limit:
            raise ConvergenceError("No optimum.")
        return self.fit(y)


def test_replicates_that_cannot_be_fitted_are_counted_and_drawn_again(monkeypatch):
    y = DIRICHLET.sample(40, rng=0)
    found = goodness_of_fit(Fragile, y, 19, rng=0)
    assert found.null_distribution.size == 19
    assert found.failed > 0
    monkeypatch.setattr(Fragile, "limit", 0)
    with pytest.raises(ConvergenceError, match=r"cannot be tested.*No optimum"):
        goodness_of_fit(Fragile, y, 19, rng=0)


@pytest.mark.parametrize("family", MARGIN_FAMILIES)
def test_a_margin_keeps_its_level_and_sees_two_modes(family):
    margin = Margin(family, (0.3, 2.0), zero_probability=0.3)
    assert_uniform([goodness_of_fit(family, margin.sample(60, k), 19, k).pvalue for k in range(60)])
    two_modes = stats.beta.rvs(np.repeat([20, 80], 50), 200, random_state=0)
    assert goodness_of_fit(family, two_modes, rng=0).pvalue == 0.005


@pytest.mark.parametrize(
    ("family", "rows", "options", "message"),
    [
        (Dirichlet, 30, {"repeats": 5}, "at least 19"),
        (Dirichlet, 3, {}, "5 or more samples"),
        (Dirichlet, 30, {"subject": ["a", "b"] * 15}, "5 or more subjects"),
        (Dirichlet, 30, {"pseudocount": 0.5}, "give each sample's depths"),
        (Dirichlet, 30, {"depths": [100] * 29}, "one value for each of the 30"),
        (Dirichlet, 30, {"depths": 0}, "at least 1"),
        (Dirichlet, 30, {"depths": 10, "pseudocount": 0.5}, "part of a read"),
        ("betta", 30, {}, "'beta'"),
        ("beta", 30, {}, "one taxon's shares"),
        (np.mean, 30, {}, "Give a family"),
    ],
)
def test_refusals(family, rows, options, message):
    with pytest.raises(CotaxaError, match=message):
        goodness_of_fit(family, DIRICHLET.sample(rows, rng=0), **options)
