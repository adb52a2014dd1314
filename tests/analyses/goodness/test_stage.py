import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cotaxa import ConvergenceError, DirichletMultinomial, DMMixture, LogisticNormal, Table
from cotaxa.analyses.goodness import assessment, stage
from cotaxa.analyses.goodness.figures import draw
from cotaxa.analyses.goodness.result import with_objections
from cotaxa.analyses.goodness.text import section
from cotaxa.analyses.models import stage as models
from cotaxa.analyses.style import house_style
from cotaxa.families.registry import default_families
from cotaxa.parallel import Shard, gather, run_shard
from cotaxa.study.dataset import Dataset

QUICK = stage.ComparisonSettings(repeats=200, replicates=19, resamples=10, folds=3)
TWO = ("dirichlet", "logistic_normal")


def simulated(n, parts=4, depth=2000):
    rng = np.random.default_rng(0)
    loadings = np.resize([1.5, -1.0, 0.0], parts)
    truth = LogisticNormal(
        np.linspace(-2, 1, parts), 0.2 * np.eye(parts) + np.outer(loadings, loadings)
    )
    counts = rng.multinomial(depth, truth.sample(n, rng))
    return pd.DataFrame(counts, [f"s{k}" for k in range(n)], [f"t${k}" for k in range(parts)])


def run(table, families=TWO, settings=QUICK, jobs=1, threads=1, **design):
    dataset = Dataset.of(table, **design)
    fitted = models.run(dataset, models.ModelSettings(families=families), seed=1)
    every = stage.tasks(dataset, settings, seed=1, models=fitted)
    shards = [run_shard(every, "", shard=Shard(k, jobs), threads=threads) for k in range(jobs)]
    results = pickle.loads(pickle.dumps(gather(shards)))
    return stage.combine(dataset, settings, results, seed=1, models=fitted)


def drawn(result, table):
    with house_style():
        drawings = list(draw(result, table))
        for drawing in drawings:
            drawing.figure.draw_without_rendering()
    return [drawing.name for drawing in drawings]


def test_the_true_family_wins_and_is_not_rejected_for_any_split(tmp_path):
    counts = simulated(160)
    people = pd.DataFrame({"person": [f"p{k // 2}" for k in range(160)]}, counts.index)
    table = Table.from_frame(counts, people)
    result = run(table, subject="person")
    stage.write(result, table, tmp_path / "one")
    stage.write(run(table, subject="person", jobs=3, threads=2), table, tmp_path / "split")
    files = sorted((tmp_path / "one").rglob("*.tsv"))
    assert len(files) == 4
    for path in files:
        twin = tmp_path / "split" / path.relative_to(tmp_path / "one")
        assert path.read_bytes() == twin.read_bytes()

    rows = pd.read_csv(tmp_path / "one/comparison.tsv", sep="\t")
    fixed = ["family", "parts", "loglik", "heldout_score", "p_value", "rejection_rate"]
    assert list(rows.columns[:6]) == fixed
    assert list(rows["family"]) == ["logistic_normal", "dirichlet"]
    assert list(rows["samples_tested"]) == [80, 80]
    assert rows["p_value"][0] > 0.05 == rows["p_value"][1]
    assert rows[["best", "verdict"]].to_numpy().tolist() == [
        [True, "not rejected"],
        [False, "rejected"],
    ]
    assert section(result, table).finding.startswith(
        "Of 2 families, the logistic normal describes the whole table best, and it is not rejected"
    )
    assert drawn(result, table) == ["family_ranking", "best_model_misfit", "quantiles_whole"]


def test_every_family_gets_every_check():
    table = Table.from_frame(simulated(40, parts=3, depth=100))
    result = run(table, default_families())
    whole = result.compositions[0]
    assert result.failures == ()
    assert set(whole.intervals) == set(default_families())
    assert whole.comparison[["heldout_score", "p_value", "rejection_rate"]].notna().all(axis=None)


def test_of_families_that_were_not_named_only_those_kept_get_intervals():
    whole = run(Table.from_frame(simulated(100, parts=3)), None).compositions[0]
    kept = whole.comparison.query("best or verdict == 'not rejected'")["family"]
    assert set(whole.intervals) == set(kept)
    assert "logistic_normal" in whole.intervals and "dirichlet" not in whole.intervals


def test_proportions_with_zeros_skip_count_families_and_cap_samples():
    counts = simulated(300, parts=30, depth=300)
    table = Table.from_frame(100 * counts.div(counts.sum(axis=1), axis=0))
    families = ("dirichlet", "dirichlet_multinomial")
    result = run(table, families, QUICK.model_copy(update={"max_samples": 60}))
    row = result.compositions[0].comparison.squeeze()
    assert (row["family"], row["samples_tested"], row["p_value"]) == ("dirichlet", 60, 0.05)
    assert not row["rejection_rate_informative"]
    assert "Steps 1-4 say nothing" in row["note"]
    page = section(result, table)
    assert "it is rejected (p ≤ 0.05)" in page.finding
    assert "tested on 60 samples" in page.methods
    assert np.isnan(page.parts[0].listings[0].rows["Rejection rate"][0])


def test_the_verdict_says_when_it_rests_on_part_of_the_samples():
    # Sequenced Dirichlet draws are Dirichlet-multinomial, so both families are true, and tie.
    table = Table.from_frame(pd.DataFrame(DirichletMultinomial([2, 3, 5, 9]).sample(300, rng=0)))
    families = ("dirichlet", "dirichlet_multinomial")
    page = section(run(table, families, QUICK.model_copy(update={"max_samples": 60})), table)
    assert "not rejected on 60 samples" in page.finding
    assert "it ties with 1 other." in page.finding
    assert "The ranking used 60 of the samples" in page.methods


def test_the_headline_agrees_with_the_focus_the_types_and_the_power():
    table = Table.from_frame(simulated(120, parts=7))
    result = run(table, ["logistic_normal"])

    def page(on_focus="not rejected", *, distinct=False, rate=0.0, detectable=0.7):
        shared = {"detectable": detectable, "rejection_rate": rate}
        shared["rejection_rate_informative"] = True
        parts = [
            replace(each, comparison=each.comparison.assign(verdict=verdict, **shared))
            for each, verdict in zip(result.compositions, ("not rejected", on_focus), strict=True)
        ]
        parts[1].comparison["fails_on"] = "zeros"
        parts = with_objections(parts, result.models, distinct_types=distinct)
        return section(replace(result, compositions=tuple(parts)), table)

    assert "but" not in page().finding and "can miss an error of 0.7" in page().limit
    assert "but that family is rejected for the focus" in page("rejected").finding
    assert "distinct types" in page(distinct=True).finding
    assert "a published test rejects it" in page(rate=0.9).finding
    assert "only gross misfit" in page(detectable=1.0).limit


def test_the_chosen_mixture_is_ranked_and_tested():
    truth = DMMixture([0.6, 0.4], [[9, 9, 1, 1, 3], [1, 1, 9, 9, 3]], list("abcde"))
    counts = pd.DataFrame(truth.sample(100, rng=0), columns=truth.taxa)
    mixture = DMMixture.fit(counts.iloc[:, ::-1], 2, rng=0)
    found = stage.compare_models(
        counts, ["dirichlet_multinomial"], mixture=mixture, rng=0, **QUICK.model_dump()
    )
    best, single = found.table.itertuples()
    assert (best.family, single.tied_with_best) == ("dm_mixture", False)
    assert best.p_value > 0.05 == single.p_value
    assert best.loglik == pytest.approx(mixture.loglik(counts))
    page = section(found, Table.from_frame(counts))
    assert "Of 2 families" in page.finding and "2 families were ranked" in page.methods
    weight = found.compositions[0].intervals["dm_mixture"].parameters.loc["weight[1]"]
    assert weight.ci_low < 0.6 < weight.ci_high
    assert weight.standard_error == pytest.approx(0.05, abs=0.02)  # binomial, with 100 samples


def test_a_very_wide_table_is_tested_on_its_most_abundant_taxa(monkeypatch):
    monkeypatch.setattr(assessment, "MOST_PARTS", 6)
    counts = simulated(120, parts=9)
    table = Table.from_frame(counts)
    result = run(table)
    whole = result.compositions[0]
    assert not result.failures and set(whole.taxa) == set(counts.sum().nlargest(6).index)
    assert whole.tests["logistic_normal"].pvalue > 0.05 == whole.tests["dirichlet"].pvalue
    assert len(whole.intervals["dirichlet"].parameters) == 9
    assert len(whole.intervals["logistic_normal"].taus) == 15
    assert "the 6 most abundant taxa" in section(result, table).methods
    assert drawn(result, table)


def test_a_tiny_table_is_skipped_without_failing(tmp_path):
    table = Table.from_frame(simulated(3, parts=2))
    result = run(table, default_families())
    stage.write(result, table, tmp_path)
    page = section(result, table)
    assert not page.failures
    assert "5 or more samples, and the table has 3" in page.finding
    assert drawn(result, table) == []


def test_one_failing_family_leaves_the_others(monkeypatch):
    def refuse(self, y, *, rng=None):
        raise ConvergenceError("No optimum.")

    monkeypatch.setattr(LogisticNormal, "refit", refuse)
    table = Table.from_frame(simulated(40, parts=2))
    result = run(table)
    assert result.compositions[0].best == "dirichlet"
    assert len(section(result, table).failures) == 3
    assert result.compositions[0].comparison["note"][1] == "No test of fit: No optimum."


def test_settings_are_checked():
    with pytest.raises(ValueError, match=r"folds.*equal to 2"):
        stage.ComparisonSettings(folds=1)


def test_the_latent_copula_is_fitted_to_samples_that_are_numbered():
    fitted = models.fit_models(simulated(30).to_numpy(), ["latent_copula"], rng=0)
    assert list(fitted.models) == [("latent_copula", "whole")]


def test_a_named_fault_comes_before_the_neighbours_that_it_moves(twins_counts):
    result = run(
        Table.from_frame(twins_counts[twins_counts.sum().nlargest(30).index]), ["dirichlet"]
    )
    failing = result.compositions[0].comparison["fails_on"].iloc[0].split(", ")
    assert len(failing) > 1
    assert failing[-1] == "clustering"
