"""The manual's examples run as they are written."""

import os
import re
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

import cotaxa
from cotaxa.workflow.config import resolve
from cotaxa.workflow.layout import HOME

PAGES = [HOME / "README.md", HOME / "config/README.md", *sorted(HOME.glob("docs/**/*.md"))]


def examples(page, language):
    text = (HOME / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


@pytest.fixture
def folder(tmp_path):
    for name in ("Twins.csv", "metadata.tsv"):
        shutil.copy(HOME / "resources/twins" / name, tmp_path)
    return tmp_path


def test_the_walk_through(run, folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    script = "".join(examples("docs/own-data.md", "sh"))
    done = run("bash", "-ec", script, cwd=folder, env=os.environ | {"PATH": path})
    assert "Nothing to be done" in done.stderr
    assert len(pd.read_csv(folder / "types.tsv", sep="\t")) == 100
    results = folder / "analysis/results/twins"
    comparison = pd.read_csv(results / "comparison.tsv", sep="\t")
    assert len(comparison) >= 8 * 2
    assert comparison[["heldout_score", "p_value"]].notna().all(axis=None)
    assert "Uknown" not in (results / "models/msig.focus.json").read_text()


def test_the_toy_analysis_plugs_in(run, study, tmp_path):
    environment, analyses = run.copy_workflow(tmp_path), tmp_path / "src/cotaxa/analyses"
    (analyses / "richness").mkdir()
    names = ("__init__", "stage", "figures", "text")
    for name, code in zip(names, examples("docs/developing.md", "py"), strict=False):
        (analyses / "richness" / f"{name}.py").write_text(code)
    [template] = examples("docs/developing.md", "jinja")
    (analyses / "richness/text.jinja").write_text(template)
    registry = analyses / "registry.py"
    registry.write_text(registry.read_text().replace('"margins",', '"margins", "richness",'))
    rules, script = tmp_path / "workflow/rules/analyses.smk", tmp_path / "scripts/margins.py"
    [rule] = re.findall(r"rule margins:.*?margins\.py\"\n", rules.read_text(), re.DOTALL)
    rules.write_text(rules.read_text() + rule.replace("margins", "richness"))
    script.with_stem("richness").write_text(script.read_text().replace("margins", "richness"))

    command = ["run", study / "gut table.tsv", "--metadata", study / "samples.csv", "--name", "gut"]
    command += ["--only", "richness", "--out", tmp_path / "out"]
    assert "needs a group" in run.cotaxa(*command, env=environment, check=False).stderr
    command += ["--group", "arm", "--", "--config", "richness={least_reads: 100}"]
    done = run.cotaxa(*command, env=environment)

    results = tmp_path / "out/results/gut"
    counts = pd.read_csv(study / "gut table.tsv", sep="\t", index_col=0)
    expected = (counts >= 100).sum(axis="columns")
    assert list(pd.read_csv(results / "richness/samples.tsv", sep="\t")["taxa"]) == list(expected)
    assert (results / "figures/richness.pdf").exists()
    for shown in (done.stdout, (results / "report.html").read_text()):
        assert f"A sample has {expected.median():.0f} taxa" in shown
        assert "Richness grows with depth" in shown
        assert "<td>0117" not in shown
    assert len(done.stdout.splitlines()) < 20


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page, "python")], ids=lambda page: page.name
)
def test_the_library_examples(page, folder, monkeypatch):
    (folder / "resources").symlink_to(HOME / "resources")
    monkeypatch.chdir(folder)
    names = {}
    exec("".join(examples(page, "python")), names)
    assert {"model", "table", "margin", "mixture"} & names.keys()


def test_every_config_example_is_valid():
    configs = [yaml.safe_load(text) for page in PAGES for text in examples(page, "yaml")]
    assert len(configs) >= 2
    for config in configs:
        assert resolve(config).wanted == list(config.get("datasets", ["twins"]))


def test_every_link_leads_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:)([^)#\s]+)[)#]", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_the_version_is_the_same_everywhere():
    assert yaml.safe_load((HOME / "CITATION.cff").read_text())["version"] == cotaxa.__version__
    assert f"## {cotaxa.__version__}\n" in (HOME / "CHANGELOG.md").read_text()
