"""Small seeded versions of the simulations in `benchmarks/networks.py`."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks import networks as simulations
from benchmarks.communities import Community
from benchmarks.network_groups import compared, paired_groups, real_groups, two_blocks, two_groups
from benchmarks.networks import HARDSHIPS, one_network
from cotaxa import network


def mean_of(trial, runs):
    return pd.DataFrame([trial(np.random.default_rng(seed)) for seed in range(runs)]).mean()


def test_random_graphs_are_found_at_the_stated_rate(margins):
    scores = mean_of(lambda rng: one_network(Community(), margins, rng), 6)
    assert scores.f1 > 0.74
    assert scores.false_share < 0.08
    assert 0.94 < scores.coverage < 0.96
    assert scores.coverage_of_edges > 0.9


@pytest.mark.parametrize(
    ("shape", "taxa"), [("hub", 50), ("block", 50), ("cliques", 40), ("random", 12)]
)
def test_the_rate_holds_on_other_graphs(margins, shape, taxa):
    scores = mean_of(lambda rng: one_network(Community(shape, taxa), margins, rng), 8)
    assert scores.f1 > 0.7
    assert scores.false_share < 0.09


@pytest.mark.parametrize("hardship", HARDSHIPS)
def test_independent_taxa_get_no_edges(margins, hardship):
    for taxa, runs in ((12, 4), (60, 1)):
        community = HARDSHIPS[hardship](Community("none", taxa))
        scores = mean_of(lambda rng, each=community: one_network(each, margins, rng), runs)
        assert scores.false_edges <= (0.5 if runs > 1 else 1)
        assert scores.coverage > 0.92


@pytest.mark.parametrize("hardship", ["confounder", "58 subjects x 5"])
def test_a_design_that_is_not_declared_invents_no_edges(margins, hardship):
    community = HARDSHIPS[hardship](Community("none", 60))
    assert one_network(community, margins, np.random.default_rng(0), adjusted=False)["edges"] <= 1


def test_noisy_partners_make_no_edges_in_a_large_study(margins):
    scores = mean_of(lambda rng: one_network(Community("chain", 40, 20_000), margins, rng), 1)
    assert scores["f1"] > 0.93


def test_more_taxa_than_samples(margins):
    scores = mean_of(lambda rng: one_network(Community("cliques", 120, 60), margins, rng), 3)
    assert scores.edges > 40
    assert scores.false_share < 0.08


def test_strong_structure_in_few_samples_invents_little(margins):
    community = Community("cliques", 48, 24, absent=0.5)
    assert mean_of(lambda rng: one_network(community, margins, rng), 8).false_edges <= 0.5


def test_real_dependence_does_not_leak_between_independent_sets(paper_counts):
    scores = mean_of(lambda rng: simulations.real_halves(paper_counts, rng), 3)
    assert scores.edges > 50
    assert scores.false_share < 0.08


@pytest.mark.parametrize(
    "change", [{}, {"samples": 24}, {"depths": (200, 600)}, {"absent": 0.7}], ids=str
)
def test_groups_with_one_network_do_not_differ(margins, change):
    first = Community("cliques", 24, 200)
    scores = mean_of(lambda rng: two_groups(first, replace(first, **change), margins, rng), 4)
    assert scores.false_edges <= 0.5
    assert scores.coverage > 0.93


@pytest.mark.parametrize("change", [{"samples": 24}, {"confounding": 0.7}], ids=str)
def test_a_small_group_or_batches_in_one_seldom_make_networks_differ(margins, change):
    first = Community("cliques" if "samples" in change else "random", 48, 250)
    scores = mean_of(lambda rng: two_groups(first, replace(first, **change), margins, rng), 10)
    assert scores.rejected <= 0.2


def test_subjects_in_both_groups_do_not_make_them_differ(margins):
    assert mean_of(lambda rng: paired_groups(margins, rng), 2).false_edges == 0


def test_a_real_table_cut_at_random_does_not_differ(twins_counts):
    assert mean_of(lambda rng: real_groups(twins_counts, rng), 3).false_edges == 0


def test_true_differences_are_found_at_the_stated_rate(margins):
    each = Community(taxa=30, samples=500)
    scores = mean_of(lambda rng: two_groups(each, each, margins, rng, same_graph=False), 4)
    assert scores.f1 > 0.75
    assert scores.false_share < 0.09
    assert scores.coverage_of_edges > 0.9


def test_a_new_graph_in_one_block_is_found_as_a_whole_and_pair_by_pair(margins):
    assert mean_of(lambda rng: two_blocks(70, "redrawn", margins, rng), 6).rejected >= 0.5
    scores = mean_of(lambda rng: two_blocks(150, "redrawn", margins, rng), 6)
    assert scores.true_edges >= 8
    assert scores.false_share < 0.1


def test_other_means_and_depths_do_not_make_networks_differ(margins):
    scores = mean_of(lambda rng: two_blocks(70, "same", margins, rng), 8)
    assert scores.rejected <= 1 / 8
    assert scores.false_edges <= 0.25


def test_an_edge_of_the_smallest_detectable_size_is_usually_found(margins):
    community = Community("none", taxa=30)
    found = mean_of(lambda rng: simulations.stated_reach(community, 1, margins, rng), 50).edges
    assert 0.65 < found < 0.97


def test_the_smallest_detectable_size_allows_for_negative_edges_among_many_zeros(margins):
    community = Community("none", taxa=20, absent=0.7)
    found = mean_of(lambda rng: simulations.stated_reach(community, -1, margins, rng), 40).edges
    assert found > 0.6


def test_real_subjects_dealt_to_arms_do_not_make_networks_differ(shared):
    counts, about = (
        pd.read_csv(shared / "data/studies/hmp2-ibd" / name, sep="\t", index_col=0)
        for name in ("table.tsv.gz", "metadata.tsv")
    )
    counts = counts.iloc[:, :60].loc[lambda rows: rows.sum(axis=1) > 0]
    subject = about.loc[counts.index, "subject"]
    p = []
    for seed in range(8):
        arm = subject.isin(np.random.default_rng(seed).permutation(np.array(subject.unique()))[:65])
        found = network(counts, subject=subject, group=arm.rename("arm"), splits=1, rng=0)
        p.append(found.comparisons.at[0, "p"])
    assert (np.array(p) <= 0.05).sum() <= 1


def test_networks_of_groups_of_subjects_are_still_told_apart(margins):
    each = Community(taxa=30, subjects=(5,) * 30)
    rng, subject = np.random.default_rng(0), pd.Series(np.arange(300) // 5)
    own, truths = each.margins(margins, rng), [each.truth(rng), each.truth(rng)]
    tables = [each.draw(truth, own, margins, rng).counts for truth in truths]
    assert compared(tables, truths[0].partial - truths[1].partial, subject)["rejected"]
