import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cotaxa.workflow.config import resolve
from cotaxa.workflow.plan import Plan
from cotaxa.workflow.prepare import filter_tables, settle_design

ROOT = Path(__file__).parents[2]
ODD_NAMES = ["<b>Bold</b>", "$x^2$ & co", '=HYPERLINK("a/b")', "</script><img src=x>"]
QUICK = """
models: {families: [dirichlet, msig, latent_copula]}
tests: {repeats: 100, replicates: 19, resamples: 10, folds: 2}
mixtures: {max_k: 2, starts: 1, resamples: 2}
"""


class Commands:
    """Runs programs as a user does, and keeps what they print."""

    root = ROOT
    odd_names = ODD_NAMES

    def __call__(self, *words, cwd=ROOT, check=True, **options):
        done = subprocess.run(
            list(map(str, words)), cwd=cwd, capture_output=True, text=True, **options
        )
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def cotaxa(self, *words, **options):
        return self(Path(sys.executable).with_name("cotaxa"), *words, **options)

    def snakemake(self, *words, **options):
        return self(sys.executable, "-m", "snakemake", *words, **options)

    def copy_workflow(self, folder):
        """Copy the checkout to `folder`, and give the environment in which that copy runs."""
        for name in ("src", "scripts", "workflow", "config", "envs", "profiles"):
            shutil.copytree(ROOT / name, folder / name, ignore=lambda *_: ["__pycache__"])
        shutil.copy2(ROOT / "Snakefile", folder)
        return os.environ | {"PYTHONPATH": str(folder / "src")}

    def prepare(self, name="gut", **settings):
        """Each table of a dataset with these settings, as the first step leaves it."""
        entry = Plan(resolve({"datasets": {name: settings}})).entry(name)
        return settle_design(entry, filter_tables(entry))

    def would_run(self, *words, **options):
        """The rules that a run would execute."""
        lines = self.snakemake("--dry-run", *words, **options).stdout.splitlines()
        starts = ("rule ", "localrule ")
        return {line.split()[1].rstrip(":") for line in lines if line.startswith(starts)}


@pytest.fixture(scope="session")
def run():
    return Commands()


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """A folder with a small table, in which the first four taxa go together in pairs."""
    rng = np.random.default_rng(7)
    latent = rng.normal(size=(120, 10))
    latent[:, [1, 3]] = 0.9 * latent[:, [0, 2]] + 0.44 * latent[:, [1, 3]]
    abundance = np.exp(latent + np.linspace(0.5, -3.5, 10))
    counts = rng.multinomial(rng.integers(800, 3000, 120), abundance / abundance.sum(1)[:, None])
    samples = pd.Index([f"{number:04d}" for number in range(120)], name="sample_id")
    taxa = ODD_NAMES + [f"Genus{number}" for number in range(6)]
    folder = tmp_path_factory.mktemp("my study")
    pd.DataFrame(counts, samples, taxa).to_csv(folder / "gut table.tsv", sep="\t")
    metadata = {
        "arm": np.repeat(["a/b", "<i>c</i>"], 60),
        "age": rng.integers(20, 70, 120),
        "person": [f"p{number * 2 // 3}" for number in range(120)],
        "patient_name": [f"Secret Name {number}" for number in range(120)],
    }
    pd.DataFrame(metadata, samples).to_csv(folder / "samples.csv")
    return folder


@pytest.fixture(scope="session")
def finished(run, study):
    """The folder that `cotaxa run` sets up for the study, after a run of every stage in it."""
    design = ["--group", "ARM", "--covariates", "age", "--subject", "person"]
    design += ["--taxa", "Genus0,Genus1", "--reference", "a/b"]
    table = ["gut table.tsv", "--metadata", "samples.csv", "--name", "gut", "--out", "out put"]
    done = run.cotaxa("run", *table, *design, "--", "--dry-run", cwd=study)
    assert "prepare_table" in done.stdout
    with (study / "out put/config.yaml").open("a") as config:
        config.write(QUICK)
    run.snakemake(cwd=study / "out put")
    return study / "out put"


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None and not os.getenv("CI"):
        pytest.skip("chromium is not installed")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=quiet)
