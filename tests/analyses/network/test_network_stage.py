import pickle
from copy import deepcopy
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax

from cotaxa.analyses.network import stage
from cotaxa.analyses.network.curves import around, chords
from cotaxa.analyses.network.figure_network import draw_network
from cotaxa.analyses.network.figures import draw
from cotaxa.analyses.network.layout import positions
from cotaxa.analyses.network.text import section
from cotaxa.analyses.style import house_style, save, wrapped
from cotaxa.errors import CotaxaError
from cotaxa.parallel import Shard, gather, run_shard
from cotaxa.study.dataset import Dataset
from cotaxa.tables.table import Table

ODD = {"t0": '<b>"A" & $x$', "t1": "=SUM(A1)", "t2": "007", "t3": "bell\x07"}
DESIGN = {"subject": "Person", "group": "diet", "covariates": ["age"]}


def run(table, jobs=1, **design):
    settings, dataset = stage.Settings(splits=2), Dataset.of(table, **design)
    shards = [
        run_shard(stage.tasks(dataset, settings, seed=1), "", shard=Shard(number, jobs))
        for number in range(jobs)
    ]
    results = gather(pickle.loads(pickle.dumps(shards)))
    return stage.combine(dataset, settings, results, seed=1)


@pytest.fixture(scope="module")
def table():
    """Two groups, of which only the first has the edge between t0 and t1."""
    rng = np.random.default_rng(1)
    logs = rng.normal(size=(800, 12))
    logs[:400, 1] = 0.7 * logs[:400, 0] + 0.71 * logs[:400, 1]
    logs[:, 3] = -0.7 * logs[:, 2] + 0.71 * logs[:, 3]
    reads = rng.multinomial(rng.integers(500, 3000, 800), softmax(1.5 * logs, axis=1))
    counts = pd.DataFrame(reads).rename(index="s{}".format, columns="t{}".format)
    counts = counts.rename(columns=ODD).assign(lost=0)
    metadata = {
        "person": (np.arange(800) // 2).astype(str),
        "diet": ["../plants"] * 400 + ["_$meat$"] * 390 + ["fasting"] * 10,
        "age": np.random.default_rng(0).integers(18, 80, 800).astype(str),
    }
    return Table.from_frame(counts, pd.DataFrame(metadata, counts.index))


@pytest.fixture(scope="module")
def result(table):
    return run(table, **DESIGN)


def test_the_split_into_jobs_changes_nothing(table, result):
    split = run(table, jobs=3, **DESIGN).network
    for name in ("edges", "differences"):
        ours, theirs = getattr(split, name), getattr(result.network, name)
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)


def test_files(table, result, tmp_path):
    folder = tmp_path / "network"
    stage.write(result, table, tmp_path)
    assert {path.name for path in folder.iterdir()} == {
        *("edges.tsv", "network.graphml", "set_aside.tsv", "groups.tsv", "differences.tsv"),
        *("group-1.tsv", "group-1.graphml", "group-2.tsv", "group-2.graphml"),
        *("nodes.tsv", "gradients.tsv", "loadings.tsv", "agreements.tsv", "left_out.tsv"),
        *("comparisons.tsv", "confounders.tsv"),
    }

    def read(name):
        return pd.read_csv(folder / name, sep="\t", dtype={"taxon_a": str})

    edges = read("edges.tsv")
    assert len(edges) == 66
    assert list(edges.columns[:4]) == ["taxon_a", "taxon_b", "label_a", "label_b"]
    assert "'=SUM(A1)" in set(edges.taxon_b)
    assert read("set_aside.tsv").taxon.tolist() == ["lost"]
    assert read("groups.tsv").group.tolist() == ["../plants", "_$meat$", "fasting"]
    top = read("differences.tsv").iloc[0]
    assert (top.taxon_a, top.group_a, top.selected) == (ODD["t0"], "../plants", True)
    assert 0.45 < top.partial_correlation_a < 0.75
    assert 0 < top.ci_low < top.partial_correlation_a - top.partial_correlation_b < top.ci_high

    graph = nx.read_graphml(folder / "network.graphml")
    lines = (folder / "network.graphml").read_text("utf-8").splitlines()
    keys = [line.split()[1] for line in lines if "<key " in line]
    assert len(set(keys)) == len(keys) > 12
    assert len(graph) == 12
    assert len(graph.edges) == edges.selected.sum()
    assert graph.nodes[ODD["t0"]]["label"] == table.labels[ODD["t0"]]
    assert read("comparisons.tsv").p[0] < 0.001
    node = read("nodes.tsv").set_index("taxon").loc["007"]
    shares = table.data["007"] / table.data.sum(axis=1)
    assert [node.abundance, node.prevalence] == pytest.approx(
        [shares.mean(), (shares > 0).mean()], rel=1e-4
    )
    for name in ("degree", "module", "hub", "module_stability", "abundance", "prevalence"):
        assert graph.nodes["007"][name] == pytest.approx(node[name], rel=1e-4)
    edge = graph.edges["007", r"bell\x07"]
    assert edge["weight"] == -edge["partial_correlation"] > 0.4


def part(page, title):
    return next(each for each in page.parts if each.title == title)


@pytest.mark.filterwarnings("error:Glyph")
def test_figures(table, result, tmp_path):
    with house_style():
        drawings = list(draw(result, table))
        for drawing in drawings:
            save(drawing, tmp_path)
    names = ["network", "network_heat_map", "network_groups", "network_differences"]
    assert [each.name for each in drawings] == names
    joined = result.network.nodes.query("degree > 0")["taxon"]
    written = {text.get_text() for text in drawings[0].figure.axes[0].texts}
    assert written == {wrapped(label, 24) for label in table.labels[joined]}


def test_a_crowded_network_names_every_taxon_in_full_and_apart():
    rng = np.random.default_rng(0)
    taxa = [f"Lachnospiraceae_UCG-{number:03} bacterium" for number in range(90)]
    pairs = {tuple(sorted(rng.choice(90, 2, replace=False))) for _ in range(150)}
    first, second = np.array(sorted(pairs | {(each, each + 1) for each in range(0, 90, 2)})).T
    edges = pd.DataFrame({"taxon_a": np.take(taxa, first), "taxon_b": np.take(taxa, second)})
    edges = edges.assign(partial_correlation=0.3, ci_low=0.1, ci_high=0.5, q=0.01, selected=True)
    nodes = pd.DataFrame({"taxon": taxa, "module": np.arange(90) // 10 + 1, "hub": False})
    nodes = nodes.assign(stable_module=True, stable_hub=False)
    found = SimpleNamespace(edges=edges, nodes=nodes, taxa=taxa, fdr=0.05, groups={}, time=None)
    table = Table.from_matrix(np.ones((1, 90)), ["a"], taxa)
    with house_style():
        figure = draw_network(found, positions(found), table).figure
        texts = figure.axes[0].texts
        boxes = [text.get_window_extent() for text in texts]
    assert {"".join(text.get_text().split()) for text in texts} == {
        t.replace(" ", "") for t in taxa
    }
    assert max(box.count_overlaps(boxes) for box in boxes) == 1
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_report(table, result):
    page = section(result, table)
    assert "interaction" not in repr(page)
    assert f"{result.network.power.smallest_detectable:.2f}" in page.limit
    for words in ("400 independent units", "1 taxon was set aside", "age and diet"):
        assert words in repr(page)
    assert len(page.graph.layers) == 1 + len(result.network.groups)
    ends = pd.concat(layer.edges.filter(like="taxon").stack() for layer in page.graph.layers)
    assert set(page.graph.nodes.id) == set(ends)
    assert all(set(layer.tested) == set(result.network.taxa) for layer in page.graph.layers)
    assert set(page.facts) == {*ODD.values(), "lost"}
    named = part(page, "Between groups").finding.partition("clearest for")[2]
    assert all(words in named for words in (ODD["t0"], ODD["t1"], "in ../plants", "in _$meat$"))


@pytest.mark.parametrize("stable", [True, False])
def test_only_stable_modules_and_hubs_are_named(table, result, stable):
    result = deepcopy(result)
    nodes = result.network.nodes
    nodes["hub"] = nodes.degree > 0
    nodes["stable_hub"] = nodes["stable_module"] = nodes.hub & stable
    page = section(result, table)
    legend = draw_network(result.network, result.positions, table).figure.axes[0].get_legend()
    keys = [text.get_text() for text in legend.texts]
    named = [page.graph.nodes.hub.any(), page.graph.nodes.module.any(), "Hub" in keys]
    named += ["Module 1" in keys, "Module 1" in repr(page.parts), "a hub" in repr(page.facts)]
    assert named == [stable] * 6


def test_no_edge_passes_through_another_taxon():
    angles = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    ring = 65 * np.column_stack([np.sin(angles), np.cos(angles)])
    row = np.array([[0.0, 0], [40, 0], [80, 0], [120, 0], [60, 50]])
    for dots, route in (
        (ring, lambda ends: chords(ring, np.zeros(2), ends)),
        (row, lambda ends: around(row, np.full(5, 3.0), ends)),
    ):
        ends = np.column_stack(np.triu_indices(len(dots), 1))
        for pair, path in zip(ends, route(ends), strict=True):
            np.testing.assert_allclose(path[[0, -1]], dots[pair], atol=1e-9)
            assert cdist(path, np.delete(dots, pair, axis=0)).min() > 4


def test_finding_no_difference_comes_with_what_could_have_been_found(planted):
    arms = pd.DataFrame({"arm": ["a", "b"] * 80}, planted.index)
    table = Table.from_frame(planted, arms)
    result = run(table, group="arm")
    finding = part(section(result, table), "Between groups").finding
    assert "was not shown to differ" in finding
    assert f"below about {result.network.comparisons.smallest_detectable[0]:.2f}" in finding


def test_unclassified_bins_are_flagged_and_do_not_lead(planted):
    table = Table.from_frame(planted.rename(columns={"t0": "Unknown"}))
    result = run(table)
    edges, page = result.network.edges, section(result, table)
    assert (edges.unclassified == (edges.taxon_a == "Unknown")).all()
    assert result.network.selected.unclassified.sum() == 1
    assert "t2 and t3 move in opposite directions" in page.finding
    assert "Unknown" not in page.finding
    assert page.listings[0].rows["Unclassified bin"].tolist() == ["", "yes"]


def test_no_sample_is_named(margins, tmp_path):
    counts = pd.concat([margins[:60]] * 2).set_axis([f"tube{i}" for i in range(120)])
    counts = counts.apply(np.random.default_rng(0).poisson)
    counts.iloc[0] = 0
    table = Table.from_frame(counts)
    result = run(table)
    page = section(result, table)
    assert page.limit.startswith("With 119 samples, ") and "units" not in page.limit
    assert "tube" not in repr(page)
    stage.write(result, table, tmp_path)
    assert "tube0" in (tmp_path / "network/left_out.tsv").read_text()


def test_a_group_of_too_many_values_is_not_passed_off_as_compared(table):
    page = section(run(table, group="person"), table)
    assert "No two groups of person" in part(page, "Between groups").finding
    assert "adjusted for" not in page.methods


def test_an_empty_network_explains_itself(planted):
    table = Table.from_frame(planted.iloc[:60, 4:])
    result = run(table)
    page = section(result, table)
    assert page.finding.startswith("No pair among 8 taxa")
    assert "needs about" in repr(page.parts)
    assert page.graph is None
    assert not list(draw(result, table))


@pytest.mark.parametrize("shape", [(3, 12), (160, 2)])
def test_a_tiny_table_is_skipped_with_the_reason(planted, shape, tmp_path):
    table = Table.from_frame(planted.iloc[: shape[0], : shape[1]])
    result = run(table)
    stage.write(result, table, tmp_path)
    page = section(result, table)
    assert "needs at least" in page.finding
    assert not page.failures
    assert not list(draw(result, table))
    assert pd.read_csv(tmp_path / "network/edges.tsv", sep="\t").empty


def test_a_misspelt_column_gets_the_nearest_name(table):
    with pytest.raises(CotaxaError, match="'age'"):
        run(table, covariates=["aeg"])
