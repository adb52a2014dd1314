"""Compare diversity and composition by each term of the design."""

from functools import partial
from typing import TYPE_CHECKING

from cotaxa.analyses.community import ANALYSIS
from cotaxa.analyses.community.stage import run
from cotaxa.workflow.jobs import load, running
from cotaxa.workflow.prepared import UNFILTERED, place_in
from cotaxa.workflow.stages import Stage

if TYPE_CHECKING:
    from snakemake.iocontainers import Snakemake, snakemake


def main(job: "Snakemake") -> None:
    with running(job.log[0]):
        stage = Stage(ANALYSIS, job.params["dataset"], dict(job.input.items()))
        table = load(place_in(job.input["table"], job.params["dataset"]) / UNFILTERED)
        fit = partial(run, stage.dataset, stage.settings, seed=stage.seed, unfiltered=table)
        stage.save(fit, job.output[0])


if __name__ == "__main__":
    main(snakemake)
