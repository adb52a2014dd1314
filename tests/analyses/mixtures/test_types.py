"""Types are called distinct only where they exist."""

import numpy as np
import pandas as pd
import pytest

from cotaxa import CotaxaError, DMMixture, find_types
from cotaxa.analyses.clustering import clustering_indices
from cotaxa.analyses.mixtures.separation import separation_test
from cotaxa.families.composition import closure

QUICK = {"rng": 0, "max_k": 4, "starts": 1, "resamples": 1, "generations": 1}
TAXA = 30


def sequenced(logs, rng, depths=5000):
    return rng.multinomial(depths, closure(np.exp(logs)))


def population(rng, n=120):
    return rng.normal(rng.normal(0, 1.5, TAXA), 1, (n, TAXA))


@pytest.mark.parametrize("shape", ["factors", "gradient", "niches", "peaks", "two depths"])
def test_one_continuous_population_is_not_distinct(shape):
    rng = np.random.default_rng(1)
    logs, t = population(rng), rng.uniform(-1.7, 1.7, (120, 1))
    logs += {
        "factors": rng.normal(size=(120, 3)) @ rng.normal(0, 0.7, (3, TAXA)),
        "gradient": t * rng.normal(0, 1.5, TAXA),
        "niches": -((t - rng.uniform(-2, 2, TAXA)) ** 2),
        "peaks": 4 * np.exp(-((t - np.linspace(-1.7, 1.7, TAXA)) ** 2)),
        "two depths": logs,
    }[shape]
    depths = rng.choice([200, 50_000], 120) if shape == "two depths" else 5000
    assert separation_test(sequenced(logs, rng, depths), np.arange(120), rng).pvalue > 0.05


def test_a_gradient_is_cut_into_parts_and_pooled_habitats_are_distinct(twins_counts):
    rng = np.random.default_rng(0)
    logs = population(rng) + rng.uniform(-1.7, 1.7, (120, 1)) * rng.normal(0, 1, TAXA)
    cut = find_types(sequenced(logs, rng), **QUICK)
    assert cut.mixture.k > 1 and not cut.distinct
    assert cut.mixture.taxa == tuple(range(TAXA))

    pooled = twins_counts[twins_counts.sum().nlargest(TAXA).index].to_numpy()[:120].copy()
    pooled[::2] = pooled[::2, rng.permutation(TAXA)]
    found = find_types(pooled, group=np.arange(120) % 2, **QUICK)
    assert found.distinct and found.grouping.pvalue < 0.01
    sides = found.ordination["axis_1"].to_numpy().reshape(-1, 2) > 0
    assert (sides[:, 0] != sides[:, 1]).all()


@pytest.mark.parametrize("seed", range(3))
def test_habitats_that_overlap_in_every_taxon_are_distinct(shared, seed):
    rng = np.random.default_rng(seed)
    paper = pd.read_csv(shared / "data/american-gut/paper_289x127.tsv", sep="\t", index_col=0)
    counts = rng.permutation(paper.to_numpy()[:, :40])[:200]
    for habitat in range(4):
        counts[habitat::4] = counts[habitat::4, rng.permutation(40)]
    assert separation_test(counts, np.arange(200), rng).pvalue <= 0.05


def test_real_soils_along_a_ph_gradient_are_a_continuum_and_body_sites_are_not(shared):
    for study, distinct in ("central-park-soil", False), ("hmp-v35", True):
        table = pd.read_csv(shared / f"data/studies/{study}/table.tsv.gz", sep="\t", index_col=0)
        counts = table.sample(200, random_state=0).to_numpy()[:, :100]
        found = separation_test(
            counts[counts.any(axis=1)], np.arange(200), np.random.default_rng(0)
        )
        assert (found.pvalue <= 0.05) == distinct


def test_too_few_taxa_get_no_verdict():
    found = find_types(DMMixture([0.5, 0.5], [[20, 2], [2, 20]]).sample(40, rng=0), **QUICK)
    assert found.mixture.k == 2 and np.isnan(found.pvalue) and not found.distinct


def test_the_first_index_is_minus_the_log_of_wilks_lambda():
    rng = np.random.default_rng(0)
    groups = np.arange(100) % 2
    points = rng.normal(size=(100, 2)) + np.outer(groups, [12, 0])
    within = sum(np.cov(points[groups == g].T, ddof=0) for g in (0, 1)) / 2
    wilks = np.linalg.det(within) / np.linalg.det(np.cov(points.T, ddof=0))
    found, valley = clustering_indices(np.pad(points, ((0, 0), (0, 1))), rng)[0]
    assert found == pytest.approx(-np.log(wilks))
    assert valley == pytest.approx(50 / np.sqrt(51), abs=0.3)


@pytest.mark.parametrize("kinds", [1, 2])
def test_repeats_make_no_types_and_hide_none(kinds):
    rng = np.random.default_rng(0)
    people = np.repeat(np.arange(12), 5)
    logs = rng.normal(rng.normal(0, 1.5, (kinds, TAXA))[np.arange(12) % kinds], 1)
    found = find_types(sequenced(rng.normal(logs[people], 0.4), rng), subject=people, **QUICK)
    assert (found.mixture.k, found.distinct) == (kinds, kinds == 2)
    assert pd.crosstab(people % kinds, found.assignments["cluster"]).max(axis=1).sum() == 60


def test_a_few_repeated_people_along_a_gradient_are_not_cut_into_parts():
    rng = np.random.default_rng(0)
    people = np.repeat(np.arange(18), 5)
    logs = population(rng, 18) + np.linspace(-1.7, 1.7, 18)[:, None] * rng.normal(0, 3, TAXA)
    found = find_types(sequenced(rng.normal(logs[people], 0.4), rng), subject=people, **QUICK)
    assert found.selection["supported"][1:].any()
    assert found.mixture.k == 1 and found.pvalue > 0.05


def test_proportions_get_the_types_of_their_counts():
    truth = DMMixture([0.6, 0.4], [[9] * 6 + [0.5] * 6, [0.5] * 6 + [9] * 6], depths=300)
    counts = truth.sample(40, rng=0)
    expected, shares = find_types(counts, **QUICK).mixture.alpha, closure(counts)
    assert find_types(shares, **QUICK).mixture.alpha == pytest.approx(expected, rel=0.05)

    blurred = closure(shares * np.random.default_rng(0).lognormal(0, 1e-2, shares.shape))
    with pytest.raises(CotaxaError, match="Give the depth"):
        find_types(blurred, **QUICK)
    assert find_types(blurred, depths=300, **QUICK).mixture.alpha == pytest.approx(
        expected, rel=0.05
    )
