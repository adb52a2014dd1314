import errno
import shutil
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pandas as pd
import pytest
import yaml

from cotaxa import Dirichlet
from cotaxa.analyses.registry import ANALYSES
from cotaxa.cli.main import main
from cotaxa.errors import explain
from cotaxa.files import replacing, write_text
from cotaxa.workflow.jobs import load, running
from cotaxa.workflow.prepare import write_prepared
from cotaxa.workflow.records import claim
from cotaxa.workflow.stages import Stage


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--subject", "persn"], "'person'"),
        (["--taxa", "Genus1,Genuss2"], "'Genus2'"),
        (["--only", "netwrok"], "'network'"),
        (["--time", "agge"], "'age'"),
        (["--group", "arm", "--reference", "ab"], "'a/b'"),
        (["--group", "arm", "--load", "agge"], "'age'"),
        (["--reference", "c"], "COLUMN=c"),
        (["--load", "age"], "needs --group"),
        (["--keep", "arm"], "site=stool"),
        (["--drop", "armm=c"], "'arm'"),
        (["--name", "a/b"], "'a_b'"),
        (["--taxonomy", "absent.tsv"], "absent.tsv"),
    ],
)
def test_run_refuses_in_one_line_and_writes_nothing(study, tmp_path, capsys, options, words):
    files = [str(study / "gut table.tsv"), "--metadata", str(study / "samples.csv")]
    assert main(["run", *files, "--out", str(tmp_path), *options]) == 1
    [message] = capsys.readouterr().err.splitlines()
    assert words in message
    assert list(tmp_path.iterdir()) == []


def test_a_model_that_was_not_saved_gets_the_nearest_that_were(tmp_path, capsys):
    (tmp_path / "models").mkdir()
    Dirichlet([1, 2]).save(tmp_path / "models/dirichlet.whole.json")
    absent = tmp_path / "models/latent_copula.whole.json"
    assert main(["probability", str(absent), "--above", "0=0.5"]) == 1
    assert "proportions. The nearest are 'dirichlet.whole.json'" in capsys.readouterr().err


def test_a_full_disk_is_named_and_leaves_the_old_file(tmp_path):
    claim(tmp_path)
    (tmp_path / "logs").mkdir()
    target, log = tmp_path / "table.tsv", tmp_path / "logs/job.log"
    target.write_text("old")
    with pytest.raises(SystemExit) as stop, running(log), replacing(target) as scratch:
        scratch.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert f"The disk is full, so {target} was not written" in stop.value.code
    assert target.read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == [".cotaxa", "logs", "table.tsv"]


def test_an_unwritable_folder_is_named():
    assert "No permission to use out" in explain(OSError(errno.EROFS, "Read-only", "out"))


def test_only_a_fault_of_the_path_blames_the_path():
    assert "Check the path" in explain(OSError(errno.ENOENT, "No such file", "out"))
    assert "path" not in explain(OSError(errno.ENOLCK, "No locks available", "out"))


def test_a_stage_that_breaks_while_writing_leaves_only_its_reason(
    run, study, tmp_path, monkeypatch
):
    def write(result, table, folder):
        write_text("half", folder / "margins/fits.tsv")
        raise KeyError("edge")

    monkeypatch.setattr("cotaxa.analyses.margins.stage.write", write)
    analysis = replace(ANALYSES["margins"], outputs=("margins/", "margins.tsv"))
    [(entry, prepared)] = run.prepare(table=str(study / "gut table.tsv"))
    write_prepared(entry, prepared, tmp_path / "table")
    Stage(analysis, entry, {"table": tmp_path / "table"}).save(lambda: 1, tmp_path / "margins")
    files = tmp_path / "margins/files"
    assert [path.name for path in (files / "margins").iterdir()] == ["FAILED.txt"]
    assert "KeyError" in (files / "margins.tsv").read_text()
    assert "KeyError" in load(tmp_path / "margins/result.pickle").reason


def test_failures_spare_the_rest_of_the_run_and_show_in_its_status(run, study, tmp_path):
    # Identical compositions have no finite maximum of the Dirichlet's likelihood.
    alike = pd.DataFrame([[50, 30, 20]] * 30, columns=["A", "B", "C"])
    alike.rename_axis("sample_id").to_csv(tmp_path / "alike.tsv", sep="\t")
    datasets = {
        "alike": {
            "table": "alike.tsv",
            "stages": ["models"],
            "models": {"families": ["dirichlet"]},
        },
        "emptied": {"table": str(study / "gut table.tsv"), "filters": [{"depth": 10800}]},
    }
    (tmp_path / "my.yaml").write_text(yaml.safe_dump({"datasets": datasets}))
    done = run.snakemake("-d", tmp_path, "--configfile", tmp_path / "my.yaml", check=False)
    assert done.returncode != 0
    assert "Traceback" not in done.stderr
    last_words = done.stderr.partition("Exiting because a job execution failed")[2]
    assert "Dirichlet" in last_words
    assert "10,800" in last_words
    page = (tmp_path / "results/alike/report.html").read_text()
    assert "Dirichlet" in page.partition('role="alert"')[2].partition("</div>")[0]
    assert not (tmp_path / "results/alike/models/dirichlet.whole.json").exists()


def test_a_stage_that_failed_fails_as_a_target(run, study, tmp_path):
    (tmp_path / "my.yaml").write_text(
        f"mixtures: {{k: 500}}\ndatasets: {{gut: {study}/gut table.tsv}}"
    )
    for _ in range(2):
        words = ["results/gut/mixtures", "-d", tmp_path, "--configfile", tmp_path / "my.yaml"]
        done = run.snakemake(*words, check=False)
        assert done.returncode != 0
        assert "The mixtures stage failed" in done.stderr


def test_a_token_in_an_address_is_written_nowhere_and_its_file_is_fetched_once(
    run, study, tmp_path
):
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=study)
    ) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/gut%20table.tsv?token=SECRET"
        (tmp_path / "my.yaml").write_text(f"stages: []\ndatasets:\n  gut: {address}\n")
        words = ["-d", tmp_path / "run", "--configfile", tmp_path / "my.yaml"]
        done = run.snakemake(*words)
        server.shutdown()
    shutil.rmtree(tmp_path / "run/results/gut/work")
    run.snakemake(*words)  # without the server, from the copy in source/
    assert "gut%20table.tsv" in (tmp_path / "run/results/gut/report.html").read_text()
    assert "SECRET" not in done.stderr
    files = [path for path in (tmp_path / "run").rglob("*") if path.is_file()]
    assert [path for path in files if b"SECRET" in path.read_bytes()] == []
