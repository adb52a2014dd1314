"""`snakemake erp012803` from start to end, against the mock services."""

import shutil
import subprocess

from benchmarks.invented_study import invent_study
from benchmarks.measure import ROOT
from benchmarks.mock_ebi import MockEBI, cut, status


def test_target_outlasts_faults_and_carries_on_after_an_outage(tmp_path):
    study = invent_study(runs=150, lineages=30)
    # As ENA may have it today: only the newer wording of the survey's answers.
    for attributes in study.attributes.values():
        for tag, value in attributes.items():
            if value.startswith("I do not have"):
                attributes[tag] = "I do not have this condition"
    results = tmp_path / "results/erp012803"
    with MockEBI(study) as ebi:
        command = [*ebi.snakemake(tmp_path, stages=["margins"]), "erp012803"]

        def run():
            return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)

        ebi.inject("file", cut(0.4), status(503, "3600"))
        failed = run()
        assert failed.returncode
        assert "pause of 3,600 s" in failed.stderr
        assert "Traceback" not in failed.stderr
        assert not list(results.glob("source/*"))

        ebi.have_a_bad_day()
        finished = run()
        assert finished.returncode == 0, finished.stderr
        assert ebi.file_bytes_sent < 1.01 * len(ebi.files[ebi.table_path])

        ebi.requests.clear()
        assert "Nothing to be done" in run().stderr
        assert not ebi.requests

        shutil.rmtree(results / "source")
        assert "rule fetch_study" in subprocess.check_output([*command, "-n"], cwd=ROOT, text=True)

    study.check(results / "table.tsv")
    assert (results / "margins.tsv").stat().st_size
    report = (results / "report.html").read_text(encoding="utf-8")
    for fact in ["Runs of one sample were merged", "Samples missing from ENA", ebi.table_path]:
        assert fact in report
