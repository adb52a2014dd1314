"""Fit the first paper's composition, and set our numbers beside its own."""

from functools import partial
from typing import TYPE_CHECKING

from cotaxa.analyses.paper import ANALYSIS
from cotaxa.analyses.paper.stage import run
from cotaxa.workflow.jobs import running
from cotaxa.workflow.stages import Stage

if TYPE_CHECKING:
    from snakemake.iocontainers import Snakemake, snakemake


def main(job: "Snakemake") -> None:
    with running(job.log[0]):
        stage = Stage(ANALYSIS, job.params["dataset"], dict(job.input.items()))
        fit = partial(run, stage.dataset, stage.settings, seed=stage.seed, threads=job.threads)
        stage.save(fit, job.output[0])


if __name__ == "__main__":
    main(snakemake)
