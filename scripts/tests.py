"""Test and rank the fitted families, and give their parameters intervals."""

from typing import TYPE_CHECKING

from cotaxa.analyses.goodness import ANALYSIS
from cotaxa.analyses.goodness.stage import combine, tasks
from cotaxa.workflow.jobs import running
from cotaxa.workflow.stages import Stage

if TYPE_CHECKING:
    from snakemake.iocontainers import Snakemake, snakemake


def main(job: "Snakemake") -> None:
    with running(job.log[0]):
        stage = Stage(ANALYSIS, job.params["dataset"], dict(job.input.items()))
        stage.save(lambda: stage.run_tasks(tasks, combine, job.threads), job.output[0])


if __name__ == "__main__":
    main(snakemake)
