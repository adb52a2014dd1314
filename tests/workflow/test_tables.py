"""A dataset of several tables."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from cotaxa.cli.tables import table_settings
from cotaxa.errors import CotaxaError
from cotaxa.files import as_text
from cotaxa.workflow.config import resolve

TABLES = {"bacteria": "a.tsv", "fungi": {"table": "b.tsv", "rank": "genus", "filters": []}}


@pytest.fixture
def files(study, tmp_path):
    """Two tables that share an id. The second lacks two samples, and has a third too shallow."""
    counts = pd.read_csv(study / "gut table.tsv", sep="\t", dtype={0: str}, index_col=0)
    counts.iloc[:, ::2].to_csv(tmp_path / "bacteria.csv")
    fungi = counts.iloc[2:, 1::2].rename(columns={"Genus5": "Genus4"}).copy()
    fungi.loc["0002"] = 1
    fungi[::-1].to_csv(tmp_path / "fungi.csv")
    return {name: str(tmp_path / f"{name}.csv") for name in ("bacteria", "fungi")}


def test_a_run_joins_the_network_and_analyses_each_table(run, study, files, tmp_path):
    options = ["--metadata", study / "samples.csv", "--name", "gut", "--only", "network,margins"]
    done, again = (run.cotaxa("run", *files.values(), *options, cwd=tmp_path) for _ in range(2))
    assert again.stdout == done.stdout[done.stdout.index("\n\n") + 1 :]
    results = tmp_path / "results/gut"
    assert "2 missing from fungi, 1 filtered out of fungi" in done.stdout
    dropped = pd.read_csv(results / "dropped.tsv", sep="\t", dtype=str)
    assert sorted(dropped["id"]) == ["0000", "0001", "0002"]
    for name, samples in (("bacteria", 120), ("fungi", 117)):
        assert len(pd.read_csv(results / "tables" / name / "table.tsv", sep="\t")) == samples
        assert "Genus4" in (results / "tables" / name / "margins.tsv").read_text()

    edges = pd.read_csv(results / "network/edges.tsv", sep="\t")
    best = edges.head(2)
    assert {*best["taxon_a"], *best["taxon_b"]} == set(map(as_text, run.odd_names))
    assert set(zip(best["table_a"], best["table_b"], strict=True)) == {("bacteria", "fungi")}
    graph = nx.read_graphml(results / "network/network.graphml")
    assert graph.nodes["fungi:Genus4"]["table"] == "fungi"
    page = (results / "report.html").read_text()
    assert "tables/fungi/margins.tsv" in page
    assert str(tmp_path) not in page
    assert ">0001<" not in page

    # The dataset's name is then given to one table, which must not be one of its own results.
    own = results / "tables/fungi/table.tsv"
    refused = run.cotaxa("run", own, "--name", "gut", cwd=tmp_path, check=False)
    assert "which this run would replace" in refused.stderr
    assert own.exists()
    (results / "tables/fungi/notes.txt").write_text("mine")
    run.cotaxa("run", files["fungi"], "--name", "gut", "--only", "margins", cwd=tmp_path)
    left = [path.name for path in results.glob("tables/*/[!.]*") if path.is_file()]
    assert left == ["notes.txt"]
    assert not (results / "network").exists()


def test_a_column_that_marks_repeats_in_one_table_does_in_all(run, tmp_path):
    rng, people = np.random.default_rng(3), np.arange(120) // 4
    samples = pd.Index([f"s{number}" for number in range(120)], name="sample_id")
    pd.DataFrame({"tube": people}, samples).to_csv(tmp_path / "samples.csv")
    files = {name: str(tmp_path / f"{name}.csv") for name in ("unlike", "alike")}
    for path, weight in zip(files.values(), (0, 2), strict=True):
        logs = weight * rng.normal(size=(30, 30))[people] + rng.normal(size=(120, 30))
        pd.DataFrame(rng.poisson(50 * np.exp(logs / 2)), samples).add_prefix("OTU").to_csv(path)
    (_, unlike), *_ = run.prepare(tables=files, metadata=str(tmp_path / "samples.csv"))
    assert unlike.design.subject.name == "tube"


def test_each_table_has_its_own_settings_over_those_of_the_dataset():
    entry = {"tables": TABLES, "rank": "family", "group": "arm", "stages": ["network", "margins"]}
    datasets = resolve({"datasets": {"gut": entry}}).datasets
    bacteria, fungi = datasets["gut/tables/bacteria"], datasets["gut/tables/fungi"]
    assert (bacteria["rank"], fungi["rank"]) == ("family", "genus")
    assert (len(bacteria["filters"]), fungi["filters"]) == (3, [])
    assert (fungi["group"], fungi["stages"]) == ("arm", ["margins"])


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"tables": TABLES, "taxonomy": "t.tsv"}, "`taxonomy` is about one table"),
        ({"tables": {"a": {"table": "a.tsv", "group": "arm"}}}, "Put it beside `tables`"),
        ({"tables": {"../a": "a.tsv"}}, "cannot name a file"),
        ({"tables": {"a": {"tabel": "a.tsv"}}}, "gut.tables.a.*'tabel' is not a setting"),
    ],
)
def test_a_misplaced_key_is_refused(entry, message):
    with pytest.raises(CotaxaError, match=message):
        resolve({"datasets": {"gut": entry}})


def test_tables_on_the_command_line_get_names_and_their_own_options():
    options = {"taxonomy": ["/t/1.tsv", "/t/2.tsv"], "rank": ["genus"], "taxa": ["ITS=a, b"]}
    found = table_settings(["/16S/table.biom", "/ITS/table.biom"], options)
    assert found["16S"] == {"table": "/16S/table.biom", "taxonomy": "/t/1.tsv", "rank": "genus"}
    assert (found["ITS"]["taxonomy"], found["ITS"]["taxa"]) == ("/t/2.tsv", ["a", "b"])
    with pytest.raises(CotaxaError, match="Say which table --taxonomy is about"):
        table_settings(["a.tsv", "b.tsv"], {"taxonomy": ["t.tsv"]})
    with pytest.raises(CotaxaError, match="given twice"):
        table_settings(["a.tsv", "b=./a.tsv"], {})
