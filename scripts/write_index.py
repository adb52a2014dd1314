"""Write the page that compares datasets."""

from pathlib import Path
from typing import TYPE_CHECKING

from cotaxa.report.page import render_index
from cotaxa.report.summary import Summary
from cotaxa.workflow.jobs import building, running
from cotaxa.workflow.publish import clear_work, publish_index

if TYPE_CHECKING:
    from snakemake.iocontainers import Snakemake, snakemake


def main(job: "Snakemake") -> None:
    reports = list(map(Path, job.input["reports"]))
    summaries = [Summary.load(work / "summary.json") for work in reports]
    with running(job.log[0]) as folder, building(job.output[0]):
        digests = {each.name: work.name for each, work in zip(summaries, reports, strict=True)}
        publish_index(render_index(summaries), folder.parent, digests)
    clear_work(folder, "index", Path(job.output[0]).name)


if __name__ == "__main__":
    main(snakemake)
