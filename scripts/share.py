"""Run one job's share of a stage's bootstraps, resamples or starts."""

from typing import TYPE_CHECKING

from cotaxa.analyses.registry import ANALYSES
from cotaxa.parallel import Shard, run_shard
from cotaxa.workflow.jobs import attempt, running, save
from cotaxa.workflow.stages import Stage

if TYPE_CHECKING:
    from snakemake.iocontainers import Snakemake, snakemake


def main(job: "Snakemake") -> None:
    name = job.wildcards["stage"]
    shard = Shard(int(job.wildcards["share"]), int(job.wildcards["jobs"]))
    with running(job.log[0]):
        stage = Stage(ANALYSES[name], job.params["dataset"], dict(job.input.items()))

        def work() -> object:
            tasks = ANALYSES[name].module("stage").tasks
            every = tasks(stage.dataset, stage.settings, **stage.given())
            return run_shard(every, name, shard=shard, threads=job.threads)

        save(attempt(work), job.output[0])


if __name__ == "__main__":
    main(snakemake)
