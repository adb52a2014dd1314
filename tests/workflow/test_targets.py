"""The commands of the README, and the other ways to start the workflow."""

import re
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

OWN_RULE = """
rule mine:
    input: expand("results/shares/{file}", file=["figures", "margins.tsv", "network/edges.tsv"])
    output: "listing.txt"
    shell: "ls {input} > {output}"
"""


def test_the_default_target_is_the_twins_report(run, tmp_path):
    done = run.snakemake("--directory", tmp_path, "--config", "stages=[]")
    results = tmp_path / "results"
    assert [path.name for path in results.glob("[!.]*")] == ["twins"]
    assert "related to each other" in (results / "twins/report.html").read_text()
    assert "154 independent units" in done.stderr


def test_the_twins_metadata_follow_from_the_packages_files(run, twins_counts):
    folder = run.root / "resources/twins"
    metadata = pd.read_csv(folder / "metadata.tsv", sep="\t", index_col=0)
    codes = metadata["weight_class"].map({"lean": "0", "obese": "1", "overweight": "2"})
    assert list(metadata.index) == list(twins_counts.index)
    assert list(codes) == (folder / "TwinStudy.t").read_text().split()
    assert metadata["subject"].nunique() == 154
    assert metadata["subject"]["TS100.2"] == metadata["subject"]["TS100"]


def test_the_paper_regenerates_from_a_mirror(run, shared, paper_counts, tmp_path):
    options = ["paper", "--directory", tmp_path, "--config", "stages=[]"]
    run.snakemake(*options, f"mirror={shared / 'data/american-gut'}")
    results = tmp_path / "results/paper"
    table = pd.read_csv(results / "table.tsv", sep="\t", dtype={"sample_id": str})
    pd.testing.assert_frame_equal(table.set_index("sample_id"), paper_counts)
    assert len(list(results.glob("figure[1-4].p[nd][gf]"))) == 8
    numbers = pd.read_csv(results / "numbers.tsv", sep="\t", index_col="quantity")
    tau = numbers.loc["sample tau, OTU3 and OTU4"]
    assert tau["computed"] == pytest.approx(-0.4483616, abs=1e-6)
    assert tau["verdict"] == "reproduced but for the sign"
    assert numbers.loc["MSIG alpha", "computed"] == pytest.approx(0.4059734, abs=1e-5)
    assert numbers.loc["MSIG passes Step 4", "verdict"] == "not reproduced"
    assert numbers.loc["MSIG fits better than Dirichlet", "computed"] == pytest.approx(64.8, 1e-3)
    assert run.would_run(*options) == set()


def test_a_wrong_file_in_the_mirror_is_refused(run, tmp_path):
    (tmp_path / "mirror").mkdir()
    (tmp_path / "mirror/study_1925_closed_reference_otu_table.biom").write_text("{}")
    done = run.snakemake("paper", "-d", tmp_path, "--config", "mirror=mirror", check=False)
    assert done.returncode != 0
    assert "checksum" in done.stderr
    assert not list(tmp_path.glob("results/**/*.biom"))


def test_as_a_module_on_two_datasets_it_writes_an_index(run, study, browser, tmp_path):
    counts = pd.read_csv(study / "gut table.tsv", sep="\t", index_col=0)
    counts.div(counts.sum(axis=1), axis=0).to_csv(tmp_path / "shares.csv")
    datasets = {"my counts": {"table": str(study / "gut table.tsv"), "stages": []}}
    config = {"stages": ["margins"], "datasets": datasets | {"shares": "shares.csv"}}
    manual = (run.root / "docs/clusters.md").read_text()
    [snakefile] = re.findall(r"```snakemake\n(.*?)```", manual, re.DOTALL)
    (tmp_path / "Snakefile").write_text(f"config['cotaxa'] = {config!r}\n{snakefile}{OWN_RULE}")
    run.snakemake("cotaxa_all", "listing.txt", "--cores", 2, cwd=tmp_path)
    assert "margin_densities.png" in (tmp_path / "listing.txt").read_text()

    page = browser.new_page()
    page.goto((tmp_path / "results/index.html").as_uri())
    assert "120 samples" in page.inner_text("table")
    page.get_by_role("link", name="shares").click()
    assert "proportions" in page.inner_text(".understood").lower()
    page.go_back()
    page.get_by_role("link", name="my counts").click()
    assert page.inner_text("h1") == "my counts"


def test_as_a_module_from_a_git_address(run, study, tmp_path):
    repository = tmp_path / "repository"
    shutil.copytree(run.root / "workflow", repository / "workflow")
    shutil.copy(run.root / "Snakefile", repository)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for words in (["init"], ["add", "."], ["commit", "-m", "Add the workflow"], ["tag", "v1"]):
        run("git", *author, *words, cwd=repository)
    config = {"stages": ["margins"], "datasets": {"gut": str(study / "gut table.tsv")}}
    (tmp_path / "Snakefile").write_text(
        "module cotaxa:\n"
        f"    snakefile: gitfile({str(repository)!r}, path='workflow/Snakefile', tag='v1')\n"
        f"    config: {config!r}\n"
        "use rule * from cotaxa as cotaxa_*\n"
    )
    assert {"cotaxa_margins", "cotaxa_write_report"} <= run.would_run(cwd=tmp_path)


def test_without_the_library_the_workflow_says_what_to_install(run, tmp_path):
    shutil.copy(run.root / "Snakefile", tmp_path)
    absent = (
        "import sys; sys.modules['cotaxa'] = None; from snakemake.cli import main; main(['-n'])"
    )
    done = run(sys.executable, "-c", absent, cwd=tmp_path, check=False)
    assert done.returncode != 0
    assert "pip install git+" in done.stderr
    assert "Traceback" not in done.stderr


def test_the_wheel_runs_outside_the_checkout(run, study, tmp_path):
    if (uv := shutil.which("uv")) is None:
        pytest.skip("uv builds the wheel")
    environment = tmp_path / "my tools"
    run(uv, "build", "--wheel", "--out-dir", tmp_path)
    run(uv, "venv", "--python", sys.executable, environment, cwd=tmp_path)
    [wheel] = tmp_path.glob("*.whl")
    run(uv, "pip", "install", "--python", environment, wheel, cwd=tmp_path)
    table = [study / "gut table.tsv", "--metadata", study / "samples.csv"]
    run(environment / "bin/cotaxa", "run", *table, "--only", "margins", cwd=tmp_path)
    report = Path(tmp_path, "results/gut_table/report.html")
    report.unlink()
    run(environment / "bin/snakemake", cwd=tmp_path)
    assert "Genus3" in report.read_text()
