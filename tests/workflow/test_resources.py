"""What jobs ask for, and that Snakemake keeps them within `memory_gb`."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
import yaml

from cotaxa.analyses.arguments import as_dataset
from cotaxa.analyses.goodness import ComparisonSettings
from cotaxa.analyses.goodness.stage import tasks
from cotaxa.analyses.models.stage import fit_models
from cotaxa.files import write_tsv
from cotaxa.workflow.resources import workloads

RESAMPLING = workloads(memory_gb=8)["resampling"]


@pytest.fixture
def work(tmp_path):
    """The work of `prepare_table`, for a table of some shape that is saved in so many MB."""

    def made(samples, taxa, megabytes):
        folder = tmp_path / f"{samples}x{taxa}"
        rows = [("as read", 10**6, 10**5, 0.5), ("a\tstep", samples, taxa, 0.5)]
        ledger = pd.DataFrame(rows, columns=["step", "samples", "taxa", "reads"])
        write_tsv(ledger, folder / "files/filters.tsv")
        (folder / "prepared.pickle").write_bytes(bytes(int(megabytes * 10**6)))
        return [folder]

    return made


def test_a_larger_input_or_a_retry_asks_for_more(work):
    small, large = work(60, 15, 0.001), work(2000, 500, 10)
    assert RESAMPLING.threads(None, large) > RESAMPLING.threads(None, small)
    assert RESAMPLING.mem_mb(None, large, 2, 1) > RESAMPLING.mem_mb(None, small, 2, 1)
    assert RESAMPLING.mem_mb(None, small, 2, 2) == 2 * RESAMPLING.mem_mb(None, small, 2, 1)
    assert RESAMPLING.runtime(None, large, 1) > RESAMPLING.runtime(None, small, 1)
    assert RESAMPLING.runtime(None, small, 3) == 4 * RESAMPLING.runtime(None, small, 1)


@pytest.mark.parametrize(("shape", "measured_mb"), [((100_000, 500), 6260), ((2000, 2000), 2660)])
def test_a_large_table_gets_only_the_workers_that_fit(work, shape, measured_mb):
    table = work(*shape, 20)  # as small as a sparse table's file
    assert RESAMPLING.threads(None, table) == 1
    assert measured_mb < RESAMPLING.mem_mb(None, table, 1, 1) < 1.5 * measured_mb
    roomy = workloads(memory_gb=32)["resampling"]
    assert 1 < (threads := roomy.threads(None, table)) < 32_000 / measured_mb - 1
    assert 50 < roomy.memory_percent(None, table, threads) <= 100


def test_the_community_asks_for_its_matrix_of_distances(work):
    asked = workloads(memory_gb=8)["distances"].mem_mb(None, work(20_000, 20, 1), 1, 1)
    assert 1e6 * asked > 2 * 20_000**2 * np.float32().nbytes


@pytest.mark.parametrize(("memory_gb", "together", "threads"), [(8, 3, 4), (0.5, 1, 1)])
def test_jobs_run_side_by_side_only_within_the_memory(
    run, study, tmp_path, memory_gb, together, threads
):
    config = {"memory_gb": memory_gb, "datasets": {"gut": str(study / "gut table.tsv")}}
    (tmp_path / "my.yaml").write_text(yaml.safe_dump(config))
    words = "-d", tmp_path, "--configfile", tmp_path / "my.yaml", "--cores", 4
    stages = "margins", "network", "community"
    targets = ["results/gut/margins.tsv", "results/gut/network", "results/gut/community"]
    log, names = run.snakemake(*targets, *words).stderr, "|".join(stages)
    events = re.findall(rf"^localrule (?:{names}):|\(Rule: (?:{names})\)", log, re.MULTILINE)
    running = np.cumsum([1 if each.startswith("local") else -1 for each in events])
    assert (len(running), running.max()) == (6, together)
    planned = run.snakemake("results/gut/comparison.tsv", "--dry-run", *words).stdout
    assert max(map(int, re.findall(r"threads: (\d+)", planned)), default=1) == threads


def test_a_task_of_the_tests_carries_only_the_samples_that_it_uses():
    counts = np.random.default_rng(0).poisson(20, (20_000, 8))
    models, settings = fit_models(counts, ["dirichlet"]), ComparisonSettings(max_samples=50)
    every = tasks(as_dataset(counts, subject=False), settings, seed=0, models=models)
    assert len(every) == 6
    assert max(len(pickle.dumps(task)) for task in every) < len(pickle.dumps(counts)) / 50
