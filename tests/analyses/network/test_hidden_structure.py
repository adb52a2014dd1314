"""Small seeded versions of the simulations in `benchmarks/hidden_structure.py`."""

import numpy as np
import pandas as pd
import pytest

import cotaxa
from benchmarks import hidden_structure as hidden
from benchmarks.communities import Community


def total_of(trial, runs):
    return pd.DataFrame([trial(np.random.default_rng(seed)) for seed in range(runs)]).sum()


@pytest.mark.parametrize(
    ("name", "f1", "gradients"),
    [
        ("three batches", 0.72, 2),
        ("two batches", 0.72, 1),
        ("four gradients", 0.62, 4),
        ("subjects of five", 0.45, 0),
        ("sequenced twice", 0.2, 0),
        ("one series", 0.17, 0),
    ],
)
def test_undeclared_structure_is_allowed_for(paper_counts, name, f1, gradients):
    structure = hidden.STRUCTURES[name]
    total = total_of(lambda rng: hidden.simulated(structure, Community(), paper_counts, rng), 10)
    assert total.false_edges <= 0.1 * total.edges
    assert total.f1 / 10 > f1
    assert total.gradients / 10 == pytest.approx(gradients, abs=0.3)


def test_three_batches_invent_no_edges_in_a_sparse_table(margins):
    structure, community = hidden.STRUCTURES["three batches"], Community("none")
    assert total_of(lambda rng: hidden.simulated(structure, community, margins, rng), 4).edges <= 2


def test_near_copies_are_found_at_their_strength(margins):
    total = total_of(lambda rng: hidden.near_copies(margins, rng), 20)
    assert total.edges == 20
    assert total.coverage_of_edges >= 18


@pytest.mark.parametrize(("shape", "taxa", "runs"), [("cliques", 100, 3), ("clade", 10, 20)])
def test_intervals_cover_most_true_edges_in_dense_graphs(paper_counts, shape, taxa, runs):
    community = Community(shape, taxa)
    total = total_of(lambda rng: hidden.simulated(hidden.plain, community, paper_counts, rng), runs)
    assert total.coverage_of_edges / runs >= 0.8


def test_oral_taxa_of_the_gut_go_together_also_within_the_cancers(shared):
    folder = shared / "data/studies/baxter-otus"
    table = cotaxa.read_table(folder / "table.tsv.gz", metadata=folder / "metadata.tsv")
    genera = table.data.T.groupby(lambda otu: otu.partition(";s__")[0]).sum().T
    oral = "g__(?:Parvimonas|Peptostreptococcus|Fusobacterium|Porphyromonas)"
    for counts, joined in ((genera, 4), (genera[table.column("diagnosis") == "cancer"], 3)):
        edges = cotaxa.network(counts, splits=1).selected
        edges = edges[edges.taxon_a.str.contains(oral) & edges.taxon_b.str.contains(oral)]
        assert edges[["taxon_a", "taxon_b"]].stack().nunique() >= joined
        assert edges.partial_correlation.between(0.3, 0.9).all()


def test_gradients_can_be_turned_off_or_counted_out(margins):
    rng = np.random.default_rng(0)
    logs = rng.normal(size=(200, 30)) + np.outer(rng.normal(size=200), rng.normal(size=30))
    counts = rng.poisson(np.exp(logs + 2))
    found = {k: cotaxa.network(counts, gradients=k, splits=1) for k in ("auto", 0, 3)}
    assert [each.gradients.shape for each in found.values()] == [(200, 1), (200, 0), (200, 3)]
    assert len(found["auto"].selected) <= 1
    assert (found["auto"].edges.explained_by != "").any()
    assert (found[0].edges.explained_by == "").all()
    with pytest.raises(cotaxa.CotaxaError, match="too many"):
        cotaxa.network(counts, gradients=25)


def test_the_papers_table_keeps_its_network(paper_counts):
    assert len(cotaxa.network(paper_counts, splits=1).selected) >= 60


@pytest.mark.parametrize("study", hidden.STRATA)
def test_real_strata_invent_no_edges(shared, study):
    folder = shared / "data/studies" / study
    assert hidden.within_strata(folder, "none", np.random.default_rng(0))["edges"] <= 2


def test_real_repeats_invent_few_edges(shared):
    studies, rng = shared / "data/studies", np.random.default_rng(0)
    assert hidden.turned_series(studies / "moving-pictures", rng)["edges"] <= 10
    assert hidden.swapped_subjects(studies / "ecam", True, rng)["edges"] <= 2


def test_no_single_sample_takes_a_fifth_of_the_twins_edges(twins_counts):
    def edges(counts):
        found = cotaxa.network(counts, subject=False, splits=1).selected
        return set(zip(found.taxon_a, found.taxon_b, strict=True))

    whole = edges(twins_counts)
    for sample in [*twins_counts.filter(like="TS162", axis=0).index, *twins_counts.index[::40]]:
        assert len(whole - edges(twins_counts.drop(sample))) <= len(whole) / 5


def test_relatives_have_a_prior_of_their_own_and_a_wrong_one_does_no_harm(margins):
    """Sets of ten taxa are chains, and families. The wrong families cut across the chains."""
    community, totals = Community("chain", samples=100), []
    for rng in map(np.random.default_rng, range(6)):
        truth = community.truth(rng)
        counts = community.draw(truth, community.margins(margins, rng), margins, rng).counts
        for kind, families in (
            ("none", counts.columns),
            ("right", counts.columns // 10),
            ("wrong", counts.columns % 10),
        ):
            names = [f"k__B;f__F{family};g__G{taxon}" for taxon, family in enumerate(families)]
            found = cotaxa.network(counts.set_axis(names, axis="columns"), splits=1).selected
            ends = (pd.Index(names).get_indexer(found[end]) for end in ("taxon_a", "taxon_b"))
            true = truth.partial[*ends] != 0
            totals.append((kind, true.sum(), (~true).sum()))
    total = pd.DataFrame(totals, columns=["kind", "true", "false"]).groupby("kind").sum()
    assert total.true["right"] > 1.2 * total.true["none"]
    false_share = total.false / (total.true + total.false)
    assert false_share["wrong"] < 0.07
    assert false_share["right"] < 0.12


def test_a_gradient_does_not_swallow_the_strongest_pair(shared):
    folder = shared / "data/studies/hmp2-ibd"
    table = cotaxa.read_table(folder / "table.tsv.gz", metadata=folder / "metadata.tsv")
    design = {"subject": table.column("subject"), "time": table.column("collection")}
    within = cotaxa.network(table.data, splits=1, **design).within
    pair = within.taxon_a.str.cat(within.taxon_b).str.contains("Parasutterella.*Burk|Burk.*Parasut")
    assert within.q[pair].min() < 1e-10


def in_sets(paper_counts, rng, taxa, sets, size, share):
    """Independent taxa, in `sets` of samples that hold `share` of the variance."""
    community = Community("none", taxa, log_normal=True)
    common = np.repeat(rng.normal(size=(sets, taxa)), size, axis=0)
    latent = share**0.5 * common + (1 - share) ** 0.5 * rng.normal(size=common.shape)
    return community.sequence(latent, community.margins(paper_counts, rng), paper_counts, rng)


def test_batches_among_twelve_taxa_make_about_one_edge_at_most(paper_counts):
    tables = [in_sets(paper_counts, np.random.default_rng(s), 12, 3, 50, 0.8) for s in range(6)]
    found = [cotaxa.network(table, splits=1) for table in tables]
    assert sum(len(each.selected) for each in found) <= 6


@pytest.mark.parametrize(("taxa", "sets", "size"), [(60, 5, 6), (150, 20, 8)])
def test_unmarked_copies_of_a_few_specimens_give_no_edges(paper_counts, taxa, sets, size):
    tables = [
        in_sets(paper_counts, np.random.default_rng(s), taxa, sets, size, 1) for s in range(3)
    ]
    assert sum(len(cotaxa.network(table, splits=1).selected) for table in tables) <= 1


def test_ten_samples_give_no_false_edges(paper_counts):
    tables = [in_sets(paper_counts, np.random.default_rng(s), 60, 10, 1, 0) for s in range(30)]
    assert sum(len(cotaxa.network(table, splits=1).selected) > 0 for table in tables) <= 1


def test_edges_of_half_absent_taxa_keep_their_size_after_adjustment(paper_counts):
    community, slopes = Community(taxa=40, samples=1500, confounding=1, absent=0.7), []
    for rng in map(np.random.default_rng, range(3)):
        truth = community.truth(rng)
        drawn = community.draw(truth, community.margins(paper_counts, rng), paper_counts, rng)
        edges = cotaxa.network(drawn.counts, drawn.covariates, splits=1).edges
        true = truth.partial[edges["taxon_a"], edges["taxon_b"]]
        slopes.append(edges["partial_correlation"] @ true / (true @ true))
    assert np.mean(slopes) == pytest.approx(1, abs=0.1)
