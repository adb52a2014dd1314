"""A run harms only what cotaxa made, and a results folder describes one table."""

import os
import shutil
from pathlib import Path

import pandas as pd
import pytest
import yaml
from cotaxa.workflow.folder import take_over
from cotaxa.workflow.project import check_same_table, set_up

from cotaxa.cli.main import main
from cotaxa.errors import CotaxaError
from cotaxa.files import write_text
from cotaxa.workflow.config import resolve
from cotaxa.workflow.guards import check_index, check_results
from cotaxa.workflow.prepare import prepare
from cotaxa.workflow.records import Record, claim, publishing, read_records, repairs_due

RELEASED = Path(__file__).with_name("released")


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def prepared(folder, table, **settings):
    entry = resolve({"datasets": {"gut": {"table": str(table), **settings}}}).datasets["gut"]
    claim(folder)
    prepare(entry, folder)


def publish(folder, step, files):
    with publishing(folder, step, Record(table=read_records(folder)["table"].table)) as scratch:
        for name, text in files.items():
            write_text(text, scratch / name)


@pytest.fixture
def gut(study, tmp_path):
    """A results folder with a table, a model and a network."""
    folder = tmp_path / "results/gut"
    prepared(folder, study / "gut table.tsv")
    publish(folder, "models", {"models/a.json": "a", "figures/a.png": "a"})
    publish(folder, "network", {"network/edges.tsv": "1", "network/group-1.tsv": "1"})
    return folder


@pytest.fixture
def other_table(study, tmp_path):
    """Another table, in a file of the same name."""
    counts = pd.read_csv(study / "gut table.tsv", sep="\t", dtype=str)
    counts.head(50).to_csv(tmp_path / "gut table.tsv", sep="\t", index=False)
    return tmp_path / "gut table.tsv"


@pytest.fixture
def refusal(tmp_path, capsys):
    """The one line with which `cotaxa run` refuses, having changed nothing."""

    def refused(*words):
        before = contents(tmp_path)
        assert main(["run", *map(str, words), "--out", str(tmp_path)]) == 1
        assert contents(tmp_path) == before
        [message] = capsys.readouterr().err.splitlines()
        return message

    return refused


def test_a_result_is_refused_as_input_by_any_path(gut, study, tmp_path, refusal):
    (tmp_path / "link.tsv").symlink_to(gut / "table.tsv")
    (tmp_path / "door").symlink_to(gut)
    for table in (gut / "table.tsv", tmp_path / "link.tsv", tmp_path / "door/../gut/table.tsv"):
        assert "is a result of dataset 'gut'" in refusal(table, "--name", "gut")
    metadata = ["--metadata", gut / "network/edges.tsv"]
    assert "is a result" in refusal(study / "gut table.tsv", *metadata, "--name", "gut")


def test_a_result_is_an_input_only_while_its_dataset_does_not_run(gut, study):
    datasets = {"again": str(gut / "table.tsv")}
    check_results(resolve({"datasets": datasets}), "again", gut.parent)
    both = resolve({"datasets": datasets | {"gut": str(study / "gut table.tsv")}})
    with pytest.raises(CotaxaError, match="is a result of dataset 'gut'"):
        check_results(both, "again", gut.parent)


@pytest.mark.parametrize("name", ["table.tsv", "notes.txt", "figures/mine.png"])
def test_a_folder_of_the_users_is_refused(study, tmp_path, refusal, name):
    write_text("mine", tmp_path / "results/gut" / name)
    assert "did not make it" in refusal(study / "gut table.tsv", "--name", "gut")


def test_plain_snakemake_refuses_a_folder_of_the_users(run, study, tmp_path):
    write_text((study / "gut table.tsv").read_text(), tmp_path / "results/gut/table.tsv")
    before = contents(tmp_path / "results")
    config = ["--config", "datasets={gut: results/gut/table.tsv}"]
    done = run.snakemake("-d", tmp_path, *config, check=False)
    assert done.returncode != 0
    assert "cotaxa did not make it" in done.stderr
    assert "Traceback" not in done.stderr
    assert contents(tmp_path / "results") == before


def test_a_users_file_with_a_results_name_is_refused(gut, study, refusal):
    (gut / "margins.tsv").write_text("mine")
    assert "margins.tsv would be replaced" in refusal(study / "gut table.tsv", "--name", "gut")
    (gut / "network/groups.tsv").write_text("mine")
    before = contents(gut)
    with pytest.raises(CotaxaError, match=r"groups\.tsv would be replaced"):
        publish(gut, "network", {"network/edges.tsv": "2", "network/groups.tsv": "2"})
    assert contents(gut) == before


def test_an_index_of_the_users_is_refused(tmp_path):
    (tmp_path / "index.html").write_text("<p>My results from cotaxa</p>")
    with pytest.raises(CotaxaError, match="did not make it"):
        check_index(tmp_path / "index.html")


def test_a_step_replaces_its_own_files_and_keeps_added_and_edited_ones(gut):
    (gut / "network/mine.txt").write_text("mine")
    (gut / "network/edges.tsv").write_text("edited")
    publish(gut, "network", {"network/edges.tsv": "2"})
    expected = {"edges.tsv": b"2", "edges.edited-1.tsv": b"edited", "mine.txt": b"mine"}
    assert contents(gut / "network") == expected


def test_a_step_that_was_killed_while_publishing_runs_again(gut, monkeypatch):
    def killed(source, target):
        if source.name == "nodes.tsv":
            raise KeyboardInterrupt
        source.rename(target)

    files = {"network/edges.tsv": "2", "network/nodes.tsv": "2"}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(shutil, "move", killed)
        publish(gut, "network", files)
    assert repairs_due(gut, "network") == 1
    publish(gut, "network", files)
    assert contents(gut / "network") == {"edges.tsv": b"2", "nodes.tsv": b"2"}


def test_results_stay_with_their_table_and_go_with_it(gut, study, other_table):
    (gut / "figures/mine.png").write_text("mine")
    prepared(gut, study / "gut table.tsv", metadata=str(study / "samples.csv"), group="arm")
    assert {"models/a.json", "figures/a.png"} <= contents(gut).keys()
    prepared(gut, other_table)
    assert contents(gut / "figures") == {"mine.png": b"mine"}
    assert not (gut / "models").exists()


def test_another_table_of_the_same_file_name_needs_a_name(study, tmp_path, other_table, refusal):
    prepared(tmp_path / "results/gut_table", study / "gut table.tsv")
    assert "--name" in refusal(other_table)
    moved = shutil.copy(study / "gut table.tsv", tmp_path / "moved.tsv")
    check_same_table(tmp_path, "gut_table", str(moved))


def test_a_second_run_is_refused_before_it_touches_the_config(study, tmp_path, refusal):
    set_up(tmp_path, {"seed": 3})
    lock = take_over(tmp_path / "results")
    try:
        assert "Another run is writing" in refusal(study / "gut table.tsv")
    finally:
        os.close(lock)


def test_only_cotaxas_scratch_files_are_cleared(gut):
    ours = [gut / ".partial-1-report.html", gut / "work/.partial-1-x/table.tsv"]
    theirs = gut.parent / "theirs/.partial-1-report.html"
    for path in [*ours, theirs]:
        write_text("", path)
    os.close(take_over(gut.parent))
    assert [path for path in [*ours, theirs] if path.exists()] == [theirs]


def test_a_config_of_the_users_is_refused_and_an_edited_one_is_kept(study, tmp_path, refusal):
    (tmp_path / "config.yaml").write_text("mine")
    assert "--out" in refusal(study / "gut table.tsv")
    for seed in (3, 4, 4):
        set_up(tmp_path / "new", {"seed": seed})
    [kept] = tmp_path.glob("new/config.*.yaml")
    assert yaml.safe_load(kept.read_text()) == {"seed": 3}


@pytest.mark.parametrize("name", ["Snakefile", "workflow/Snakefile", "snakefile"])
def test_another_workflow_gets_no_default_profile(tmp_path, name):
    write_text("mine", tmp_path / name)
    write_text((RELEASED / "profile.yaml").read_text(), tmp_path / "profiles/default/config.yaml")
    assert "--workflow-profile" in set_up(tmp_path, {"seed": 3})
    assert contents(tmp_path).keys() == {name, "config.yaml", "profiles/slurm/config.yaml"}
    write_text("cores: 3", tmp_path / "profiles/default/config.yaml")
    set_up(tmp_path, {"seed": 3})
    assert (tmp_path / "profiles/default/config.yaml").read_text() == "cores: 3"


def test_reruns_in_a_folder_of_the_first_release(run, study, tmp_path):
    """With its Snakefile, its kind of config, and every file that it made of another table."""
    gut, old = tmp_path / "results/gut", (RELEASED / "files.txt").read_text().split()
    mine = ["notes.txt", "figures/mine.png", "network/mine.tsv", "models/mine.json", "work/mine"]
    for name in old + mine:
        write_text("mine" if name in mine else "old", gut / name)
    shutil.copy(RELEASED / "Snakefile.txt", tmp_path / "Snakefile")
    write_text((RELEASED / "profile.yaml").read_text(), tmp_path / "profiles/default/config.yaml")
    dataset = {"table": str(study / "gut table.tsv"), "metadata": str(study / "samples.csv")}
    config = {"seed": 1, "stages": ["margins"], "datasets": {"gut": dataset}}
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))

    run.snakemake(cwd=tmp_path)
    first = contents(gut)
    assert [name for name in first if first[name] == b"old" and "logs/" not in name] == []

    # Fewer stages: the others' files stay, and the folder says what made them.
    run.snakemake("--config", "stages=[]", "seed=2", cwd=tmp_path)
    recorded = yaml.safe_load((gut / "settings.yaml").read_text())
    assert recorded["settings"]["seed"] == 2
    assert recorded["from_earlier_runs"]["margins"]["settings"] == {"seed": 1}
    assert "numpy" in recorded["versions"]

    # A misspelt column stops the run before any result is touched.
    before = contents(gut)
    done = run.snakemake("--config", "datasets={gut: {group: armm}}", cwd=tmp_path, check=False)
    assert done.returncode != 0
    assert "'arm'" in done.stderr
    after = contents(gut)
    for name in ["table.tsv", "report.html", "margins.tsv", "figures/margin_densities.png"]:
        assert after[name] == before[name]
    assert [after[name] for name in mine] == [b"mine"] * len(mine)
