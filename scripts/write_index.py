"""Write the page that compares datasets."""

from pathlib import Path
from typing import TYPE_CHECKING

from cotaxa.files import write_text
from cotaxa.report.page import render_index
from cotaxa.report.summary import Summary
from cotaxa.workflow.jobs import running
from cotaxa.workflow.publish import clear_work

if TYPE_CHECKING:
    from snakemake.iocontainers import Snakemake, snakemake


def main(job: "Snakemake") -> None:
    with running(job.log[0]) as folder:
        clear_work(folder, "index", Path(job.output["work"]).name)
        summaries = [Summary.load(Path(work, "summary.json")) for work in job.input["reports"]]
        write_text(render_index(summaries), job.output["page"])


if __name__ == "__main__":
    main(snakemake)
