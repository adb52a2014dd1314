"""A run harms only what cotaxa made, and a results folder describes one table."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from tempfile import mkdtemp

import pandas as pd
import psutil
import pytest
import yaml

from cotaxa.cli.main import main
from cotaxa.cli.project import check_same_table, config_text, save_config, set_up, workflow_options
from cotaxa.errors import CotaxaError
from cotaxa.files import write_text
from cotaxa.workflow import publish as publishing
from cotaxa.workflow.config import resolve
from cotaxa.workflow.guards import check_index, check_results
from cotaxa.workflow.plan import Plan
from cotaxa.workflow.prepare import filter_tables, settle_design, write_prepared
from cotaxa.workflow.records import claim, is_published

RELEASED = Path(__file__).with_name("released")


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def new_work(folder):
    claim(folder)
    (folder / "work").mkdir(exist_ok=True)
    return Path(mkdtemp(dir=folder / "work"))


def prepared(folder, table, **settings):
    entry = Plan(resolve({"datasets": {"gut": {"table": str(table), **settings}}})).entry("gut")
    [(entry, found)] = settle_design(entry, filter_tables(entry))
    write_prepared(entry, found, work := new_work(folder))
    publishing.withdraw_others(work, folder, [])
    publishing.publish(work, folder, "table", "new")


def publish(folder, step, files):
    work = new_work(folder)
    try:
        for name, text in files.items():
            write_text(text, work / "files" / name)
        publishing.publish(work, folder, step, "new")
    finally:
        shutil.rmtree(work)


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


def test_the_index_goes_with_one_of_its_reports_and_an_edited_one_stays(tmp_path):
    claim(tmp_path / ".index")
    publishing.publish_index("first", tmp_path, {"gut": "1"})
    (tmp_path / "index.html").write_text("edited")
    publishing.publish_index("second", tmp_path, {"gut": "1"})
    for name, digest, stays in (("soil", "2", True), ("gut", "1", True), ("gut", "2", False)):
        publishing.withdraw_index(tmp_path, name, digest)
        assert (tmp_path / "index.html").exists() == stays
    assert (tmp_path / "index.edited-1.html").read_text() == "edited"


def test_a_deleted_download_gives_every_later_step_new_work(gut):
    def network():
        config = resolve({"datasets": {"gut": "http://127.0.0.1/table.tsv"}})
        return Plan(config, lambda: gut.parent).work("gut", "network")

    first = network()
    publish(gut, "download.table", {"source/table/table.tsv": "1"})
    assert network() == first
    shutil.rmtree(gut / "source")
    assert network() != first


def test_a_step_replaces_its_own_files_and_keeps_added_and_edited_ones(gut):
    (gut / "network/mine.txt").write_text("mine")
    (gut / "network/edges.tsv").write_text("edited")
    publish(gut, "network", {"network/edges.tsv": "2"})
    expected = {"edges.tsv": b"2", "edges.edited-1.tsv": b"edited", "mine.txt": b"mine"}
    assert contents(gut / "network") == expected


def test_a_step_that_was_killed_while_publishing_runs_again(gut, monkeypatch):
    def killed(source, target):
        if target.name == "nodes.tsv":
            raise KeyboardInterrupt
        source.rename(target)

    files = {"network/edges.tsv": "2", "network/nodes.tsv": "2"}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(shutil, "move", killed)
        publish(gut, "network", files)
    assert not is_published(gut, "network", "new")
    publish(gut, "network", files)
    assert is_published(gut, "network", "new")
    assert contents(gut / "network") == {"edges.tsv": b"2", "nodes.tsv": b"2"}


def test_a_model_that_is_replaced_or_dropped_moves_aside(gut):
    for files in ({"models/a.json": "a"}, {"models/a.json": "b"}, {"models/c.json": "c"}):
        publish(gut, "models", files)
    assert contents(gut / "earlier") == {"1/models/a.json": b"a", "2/models/a.json": b"b"}
    assert contents(gut / "models") == {"c.json": b"c"}


def test_a_new_label_is_no_new_table_to_a_record_of_the_second_release(gut, study):
    for path in gut.glob(".cotaxa/*.json"):
        record = json.loads(path.read_text())
        path.write_text(json.dumps(record | {"table": record["table"] + "0" * 16, "repairs": 0}))
    prepared(gut, study / "gut table.tsv")
    assert {"models/a.json", "network/edges.tsv"} <= contents(gut).keys()


def test_results_stay_with_their_table_and_go_with_it(gut, study, other_table):
    (gut / "figures/mine.png").write_text("mine")
    prepared(gut, study / "gut table.tsv", metadata=str(study / "samples.csv"), group="arm")
    assert {"models/a.json", "figures/a.png"} <= contents(gut).keys()
    prepared(gut, other_table)
    assert contents(gut / "figures") == {"mine.png": b"mine"}
    assert not (gut / "models").exists()
    assert contents(gut / "earlier") == {"1/models/a.json": b"a"}


def test_another_table_of_the_same_file_name_needs_a_name(study, tmp_path, other_table, refusal):
    prepared(tmp_path / "results/gut_table", study / "gut table.tsv")
    assert "--name" in refusal(other_table)
    moved = shutil.copy(study / "gut table.tsv", tmp_path / "moved.tsv")
    check_same_table(tmp_path, "gut_table", str(moved))


def started(words, folder, sign, **options):
    """A command, once its run has got as far as the file `sign`."""
    program = Path(sys.executable).with_name(words[0])
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "start_new_session": True}
    process = subprocess.Popen([program, *words[1:]], cwd=folder, **quiet, **options)
    while not any(folder.glob(sign)):
        assert process.poll() is None
        time.sleep(0.01)
    return process


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_jobs_and_leaves_no_lock_and_no_metadata(run, study, tmp_path, number):
    (out := tmp_path / "out").mkdir()
    (scratch := tmp_path / "tmp").mkdir()
    words = ["cotaxa", "run", study / "gut table.tsv", "--metadata", study / "samples.csv"]
    process = started(
        words,
        out,
        "results/*/logs/models.*",
        env=os.environ | {"TMPDIR": scratch},
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),  # the tests may run under nohup
    )
    family = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(number)
    assert process.wait() == 128 + number
    assert psutil.wait_procs(family, timeout=10)[1] == []
    assert not (out / "results/gut_table/comparison.tsv").exists()
    assert not any(b"Secret Name" in text for text in contents(tmp_path).values())
    run.snakemake("results/gut_table/table.tsv", cwd=out)


def test_a_folder_of_a_release_gets_its_lock_back(run, study, tmp_path):
    shutil.copy(RELEASED / "Snakefile.txt", tmp_path / "Snakefile")
    write_text((RELEASED / "profile.yaml").read_text(), tmp_path / "profiles/default/config.yaml")
    config = yaml.safe_dump({"datasets": {"gut": str(study / "gut table.tsv")}})
    (tmp_path / "config.yaml").write_text(config)
    first = started(["snakemake"], tmp_path, "results/gut/logs/*")
    os.killpg(first.pid, signal.SIGSTOP)
    try:
        words = ["run", study / "gut table.tsv", "--name", "gut", "--seed", 2]
        [refusal] = run.cotaxa(*words, cwd=tmp_path, check=False).stderr.splitlines()
    finally:
        os.killpg(first.pid, signal.SIGKILL)
        first.wait()
    assert "Another run is writing" in refusal
    assert (tmp_path / "config.yaml").read_text() == config
    assert "--unlock" in refusal
    run.cotaxa(*words, "--", "--unlock", cwd=tmp_path)
    run.snakemake("results/gut/table.tsv", cwd=tmp_path)


def test_a_config_of_the_users_is_refused_and_an_edited_one_is_kept(study, tmp_path, refusal):
    (tmp_path / "config.yaml").write_text("mine")
    assert "--out" in refusal(study / "gut table.tsv")
    for seed in (3, 4, 4):
        save_config(tmp_path / "new", config_text(tmp_path / "new", {"seed": seed}))
    [kept] = tmp_path.glob("new/config.*.yaml")
    assert yaml.safe_load(kept.read_text()) == {"seed": 3}


@pytest.mark.parametrize("name", ["Snakefile", "workflow/Snakefile", "snakefile"])
def test_another_workflow_gets_no_default_profile(tmp_path, name):
    write_text("mine", tmp_path / name)
    write_text((RELEASED / "profile.yaml").read_text(), tmp_path / "profiles/default/config.yaml")
    set_up(tmp_path)
    assert "--workflow-profile" in workflow_options(tmp_path)
    assert contents(tmp_path).keys() == {name, "profiles/slurm/config.yaml"}
    write_text("cores: 3", tmp_path / "profiles/default/config.yaml")
    set_up(tmp_path)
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
    old = [name for name in old if not re.match(r"logs/|.*_timestamp", name)]
    left = {name.removeprefix("earlier/1/") for name in first if first[name] == b"old"}
    left = {name for name in left if not name.startswith("logs/")}
    assert left == {name for name in old if not name.startswith("work/")}
    assert not any(first.get(name) == b"old" for name in old)

    # Fewer stages: the others' files stay, and the folder says what made them.
    run.snakemake("--config", "stages=[]", "seed=2", cwd=tmp_path)
    recorded = yaml.safe_load((gut / "settings.yaml").read_text())
    assert recorded["settings"]["seed"] == 2
    assert recorded["from_earlier_runs"]["margins"]["settings"] == {"seed": 1}
    assert "numpy" in recorded["versions"]

    # A misspelt column stops the run before any result is touched.
    (gut / "table.tsv").write_text("edited")
    before = contents(gut)
    done = run.snakemake("--config", "datasets={gut: {group: armm}}", cwd=tmp_path, check=False)
    assert done.returncode != 0
    assert "'arm'" in done.stderr
    after = contents(gut)
    for name in ["table.tsv", "report.html", "margins.tsv", "figures/margin_densities.png"]:
        assert after[name] == before[name]
    assert [after[name] for name in mine] == [b"mine"] * len(mine)
