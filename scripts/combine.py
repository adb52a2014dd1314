"""Combine the effects and the networks of the datasets."""

from pathlib import Path
from typing import TYPE_CHECKING

from cotaxa.analyses.combine import Settings
from cotaxa.analyses.combine.stage import run
from cotaxa.analyses.combine.studies import read_study
from cotaxa.workflow.jobs import attempt, running, save
from cotaxa.workflow.publish import clear_work

if TYPE_CHECKING:
    from snakemake.iocontainers import Snakemake, snakemake


def main(job: "Snakemake") -> None:
    stages, settings = job.params["stages"], Settings(**job.params["settings"])
    with running(job.log[0]) as folder:

        def combined() -> object:
            studies = {name: read_study(folder.parent / name, stages[name]) for name in stages}
            return run(studies, settings)

        clear_work(folder, "combine", Path(job.output[0]).name)
        save(attempt(combined), job.output[0])


if __name__ == "__main__":
    main(snakemake)
