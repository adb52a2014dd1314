"""Write the page on all datasets: what holds across them, and their findings side by side."""

from pathlib import Path
from typing import TYPE_CHECKING

from cotaxa.report.combined import combined_report
from cotaxa.report.page import render_report
from cotaxa.report.summary import Summary
from cotaxa.workflow.jobs import Failure, building, load, running
from cotaxa.workflow.publish import clear_work, publish_index

if TYPE_CHECKING:
    from snakemake.iocontainers import Snakemake, snakemake


def main(job: "Snakemake") -> None:
    result, reports = load(job.input["combined"]), list(map(Path, job.input["reports"]))
    summaries = [Summary.load(work / "summary.json") for work in reports]
    digests = {each.name: work.name for each, work in zip(summaries, reports, strict=True)}
    with running(job.log[0]) as folder, building(job.output[0]) as work:
        combined = result.reason if isinstance(result, Failure) else result
        page = render_report(combined_report(combined, work, summaries))
        publish_index(page, folder.parent, digests)
    clear_work(folder, "index", Path(job.output[0]).name)


if __name__ == "__main__":
    main(snakemake)
