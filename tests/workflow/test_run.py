"""One whole run of `cotaxa run`, in folders with spaces: its files, its page, and its reruns."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from fnmatch import fnmatch

import networkx as nx
import pandas as pd
import pytest
import yaml

from benchmarks.same_results import differences
from cotaxa.analyses.registry import ANALYSES
from cotaxa.workflow.records import read_records

FINAL = {"write_report", "publish", "check_failures", "reports"}


def read(folder, name):
    return pd.read_csv(folder / "results/gut" / name, sep="\t", dtype={"sample_id": str})


def test_the_promised_files_have_the_promised_columns(finished):
    promised = {
        "filters.tsv": {"step", "samples", "taxa", "reads"},
        "comparison.tsv": {"family", "parts", "loglik", "heldout_score", "p_value"},
        "network/edges.tsv": {"taxon_a", "taxon_b", "partial_correlation", "q", "selected"},
    }
    for name, columns in promised.items():
        assert columns <= set(read(finished, name).columns)
    assert read(finished, "table.tsv")["sample_id"][0] == "0000"
    assert set(read(finished, "effects/effects.tsv")["term"]) == {"arm[<i>c</i>]", "age"}
    assert len(read(finished, "margins.tsv")) == 4 * 10
    assert len(read(finished, "mixtures/assignments.tsv")) == 120
    results = finished / "results/gut"
    assert json.loads((results / "models/msig.focus.json").read_text())["format"] == 2
    pictures = {path.stem for path in results.glob("figures/*.png")}
    assert len(pictures) > 5
    assert pictures == {path.stem for path in results.glob("figures/*.pdf")}


def test_diversity_counts_the_taxa_that_the_filters_drop(run, study, tmp_path):
    config = {"filters": [{"most_abundant": 3}], "datasets": {"gut": str(study / "gut table.tsv")}}
    (tmp_path / "my.yaml").write_text(yaml.safe_dump(config))
    target = "results/gut/community/diversity.tsv"
    run.snakemake(target, "-d", tmp_path, "--configfile", tmp_path / "my.yaml")
    assert read(tmp_path, "table.tsv").shape == (120, 4)
    assert read(tmp_path, "community/diversity.tsv")["richness"].median() > 9


def test_the_planted_pairs_are_found_under_their_own_names(finished, run):
    graph = nx.read_graphml(finished / "results/gut/network/network.graphml")
    assert graph.has_edge(*run.odd_names[:2])
    assert graph.has_edge(*run.odd_names[2:])


def test_no_cell_of_any_table_is_a_formula(finished):
    tables = list(finished.glob("results/gut/**/*.tsv"))
    assert len(tables) > 8
    for path in tables:
        cells = pd.read_csv(path, sep="\t", header=None, dtype=str).stack().dropna()
        assert not cells.str.startswith("=").any(), path


def test_saved_models_serve_the_other_commands(finished, run, study, tmp_path):
    results, new = finished / "results/gut", tmp_path / "new.biom"
    model = results / "models/latent_copula.whole.json"
    run.cotaxa("simulate", model, "--samples", 30, "--seed", 1, "--out", new)
    assert json.loads(run.cotaxa("inspect", new, "--json").stdout)["samples"] == 30
    assert len(run.cotaxa("assign", results / "mixtures/model.json", new).stdout.splitlines()) == 31
    refusal = run.cotaxa("probability", model, "--above", "Genus01=0.1", check=False)
    assert refusal.returncode == 1
    assert "'Genus1'" in refusal.stderr


def test_plain_snakemake_finds_nothing_left_to_do(finished, run):
    assert "Nothing to be done" in run.snakemake(cwd=finished).stderr
    from_checkout = ["--directory", finished, "--configfile", finished / "config.yaml"]
    assert run.would_run(*from_checkout) == set()


EVERY = " ".join(["prepare_table draw_figures", *sorted(ANALYSES.keys() - {"paper", "combine"})])


@pytest.mark.parametrize(
    ("settings", "steps"),
    [
        ("{jobs: 3, mirror: elsewhere, network: {fdr: 0.05}}", None),
        ("{network: {fdr: 0.1}, tests: {folds: 3}}", "network tests draw_figures"),
        ("{effects: {fdr: 0.1}, mixtures: {max_k: 3}}", "effects mixtures tests draw_figures"),
        ("{memory_gb: 2}", None),
        ("{report_sample_ids: true, datasets: {gut: {description: New}}}", ""),
        ("{datasets: {gut: {taxa: [Genus2]}}}", "models tests draw_figures"),
        ("{datasets: {gut: {subject: false}}}", EVERY),
        ("{filters: [{prevalence: 0.9}]}", EVERY),
    ],
)
def test_a_setting_reruns_what_depends_on_it_and_no_more(finished, run, tmp_path, settings, steps):
    (tmp_path / "more.yaml").write_text(settings)
    rules = run.would_run("--configfile", tmp_path / "more.yaml", cwd=finished)
    assert rules == (set() if steps is None else {*steps.split(), *FINAL})


@pytest.fixture
def copy(finished, tmp_path):
    """As users copy a run: without Snakemake's own folder."""
    return shutil.copytree(finished, tmp_path / "copy", ignore=lambda *_: [".snakemake"])


def test_every_file_of_a_stage_is_one_that_it_declares(finished):
    for stage, record in read_records(finished / "results/gut").items():
        for name in record.files if stage in ANALYSES else ():
            assert any(fnmatch(name, each) for each in ANALYSES[stage].outputs), name


def test_deleted_results_come_back_without_being_computed(finished, copy, run):
    for name in ("margins.tsv", "network/edges.tsv", "figures/network.png"):
        (copy / "results/gut" / name).unlink()
    assert run.would_run(cwd=copy) <= FINAL
    run.snakemake(cwd=copy)
    assert differences(finished / "results/gut", copy / "results/gut") == []


def test_a_result_file_is_a_target_that_is_never_stale(finished, copy, run):
    edges, loose = "results/gut/network/edges.tsv", ["--config", "network={fdr: 0.9}"]
    assert run.would_run(edges, cwd=copy) == {"check_failures", "result_file"}
    run.snakemake(edges, cwd=copy)
    assert (copy / edges).read_bytes() == (finished / edges).read_bytes()
    assert run.would_run(edges, cwd=copy) == set()
    assert run.would_run(edges, *loose, cwd=copy) == {
        "network",
        "publish",
        "check_failures",
        "result_file",
    }
    run.snakemake(edges, *loose, cwd=copy)
    loosely = (copy / edges).read_bytes()
    assert loosely != (finished / edges).read_bytes()

    # Snakemake's own records now speak of the new setting, and the results of the old one.
    shutil.rmtree(copy / "results")
    shutil.copytree(finished / "results", copy / "results")
    run.snakemake(edges, *loose, cwd=copy)
    assert (copy / edges).read_bytes() == loosely


def test_a_copy_with_another_filter_is_computed_again(copy, run):
    rules = run.would_run("--config", "filters=[{most_abundant: 5}]", cwd=copy)
    assert rules == {*EVERY.split(), *FINAL}


def test_no_column_outside_the_design_is_stored(finished):
    files = [path for path in finished.rglob("*") if path.is_file()]
    assert [path for path in files if b"Secret Name" in path.read_bytes()] == []


def test_a_table_swapped_for_an_older_one_is_noticed(finished, run, study):
    table = study / "gut table.tsv"
    text, before = table.read_bytes(), table.stat()
    try:
        table.write_bytes(text.replace(b"Genus0", b"Genus9"))
        os.utime(table, (0, 0))
        assert {"prepare_table", "margins", "network", "tests"} <= run.would_run(cwd=finished)
    finally:
        table.write_bytes(text)
        os.utime(table, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    ("file", "steps"),
    [
        ("goodness/stage.py", {"tests", "draw_figures"}),
        ("style.py", {"draw_figures"}),
        ("network/text.py", set()),
    ],
)
def test_an_edit_to_the_library_reruns_what_uses_it(finished, run, tmp_path, file, steps):
    environment = run.copy_workflow(tmp_path)
    with (tmp_path / "src/cotaxa/analyses" / file).open("a") as source:
        source.write("# An edit.\n")
    assert run.would_run(cwd=finished, env=environment) == FINAL | steps


def test_killed_runs_on_one_core_in_two_jobs_end_with_the_same_bytes(finished, run, tmp_path):
    config = yaml.safe_load((finished / "config.yaml").read_text()) | {"jobs": 2}
    (tmp_path / "my.yaml").write_text(yaml.safe_dump(config))
    options = ["--directory", tmp_path, "--configfile", tmp_path / "my.yaml", "--cores", "1"]
    for sign in ("table.tsv", "models/*.json", "logs/tests.*.1-of-2.log"):
        process = subprocess.Popen(
            [sys.executable, "-m", "snakemake", *options],
            cwd=run.root,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        while not any(tmp_path.glob(f"results/gut/{sign}")):
            assert process.poll() is None
            time.sleep(0.005)
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        run.snakemake(*options, "--unlock")
    run.snakemake(*options)
    assert differences(finished / "results/gut", tmp_path / "results/gut") == []
    assert run.would_run(*options, "--config", "jobs=1") == set()


@pytest.fixture
def page(browser, finished):
    page = browser.new_page(viewport={"width": 1366, "height": 768})
    page.requests, page.problems = [], []
    page.on("request", lambda request: page.requests.append(request.url))
    page.on("pageerror", lambda error: page.problems.append(error))
    page.on("console", lambda message: page.problems.append(message.text))
    page.goto((finished / "results/gut/report.html").as_uri())
    yield page
    assert page.problems == []
    page.close()


def test_the_page_is_one_file_and_opens_with_its_findings(page, study):
    assert [url for url in page.requests if not url.startswith("data:")] == [page.url]
    headings = {"What goes together?", "Are there types?", "Which model fits?"}
    assert headings <= set(page.locator(".findings dt").all_inner_texts())
    box = page.locator(".findings").bounding_box()
    assert box["y"] + box["height"] < 768
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 500)")
    assert study.name not in page.content()
    assert not re.search(r"(?<![\w.])(0117|p77)\b", page.locator("main").text_content())


def test_odd_names_stay_text_on_the_page(page, run):
    assert page.locator("main b, main i, img[src=x]").count() == 0
    assert set(run.odd_names) <= set(page.locator("#data td").all_text_contents())


def test_the_search_gathers_what_the_stages_know_of_a_taxon(page, run):
    page.get_by_label("Find a taxon").fill("bold")
    page.keyboard.press("Enter")
    assert run.odd_names[1] in page.locator("dialog .partners:visible").first.inner_text()
