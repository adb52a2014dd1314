"""The twins analysis on a one-node Slurm, split over three jobs a stage, against a local run.

The local run has one core. Any arguments, such as `--configfile`, go to every run. Then a job
fails, and then a submission, and neither may change a result or an edit to one.
"""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import ROOT
from benchmarks.same_results import differences

ON_SLURM = ["--profile", "profiles/slurm", "--slurm-init-seconds-before-status-checks", "2"]
FAULTS = {
    "A mistyped filter": ["--config", "filters=[{keep: {weihgt: lean}}]"],
    "An unknown partition": ["--config", "seed=2", "--default-resources", "slurm_partition=none"],
}


def main() -> None:
    snakemake = [sys.executable, "-m", "snakemake", *sys.argv[1:]]
    with TemporaryDirectory() as folder:
        local, cluster = Path(folder, "local"), Path(folder, "cluster")
        subprocess.run([*snakemake, "--directory", str(local), "-c1"], cwd=ROOT, check=True)
        on_slurm = ["benchmarks/with_slurm.sh", *snakemake, *ON_SLURM, "--directory", str(cluster)]
        subprocess.run([*on_slurm, "--config", "jobs=3"], cwd=ROOT, check=True)
        [log] = cluster.glob(".snakemake/log/*.log")
        submitted = log.read_text().count("has been submitted with SLURM jobid")
        results = cluster / "results/twins"
        changed = {f"{submitted} Slurm jobs": differences(local / "results/twins", results)}
        (results / "taxa.tsv").write_text("edited")
        before = Path(shutil.copytree(results, Path(folder, "before")))
        for fault, words in FAULTS.items():
            if not subprocess.call([*on_slurm, "--retries", "0", *words], cwd=ROOT):
                raise SystemExit(f"{fault} did not fail the run.")
            changed[fault] = differences(before, results)
    for case, files in changed.items():
        print(f"{case}. Files that differ: {files or 'none'}")
    if any(changed.values()) or not submitted:
        raise SystemExit(1)


if __name__ == "__main__":
    main()
