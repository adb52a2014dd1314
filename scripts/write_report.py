"""Write a dataset's report, its settings, its first screen and a list of what failed."""

from typing import TYPE_CHECKING

from cotaxa.files import write_text
from cotaxa.report.page import render_report
from cotaxa.workflow.jobs import building, running
from cotaxa.workflow.layout import ERROR_MARK, FAILURES, FILES
from cotaxa.workflow.reporting import assemble, settings_text

if TYPE_CHECKING:
    from snakemake.iocontainers import Snakemake, snakemake


def main(job: "Snakemake") -> None:
    entry = job.params["dataset"]
    with running(job.log[0]) as folder, building(job.output[0]) as work:
        write_text(settings_text(entry, folder), work / FILES / "settings.yaml")
        if "/" in entry["name"]:  # one of several tables, which share a report
            return
        report = assemble(entry, dict(zip(job.params["steps"], job.input["work"], strict=True)))
        write_text(render_report(report), work / FILES / "report.html")
        failures = (f"{ERROR_MARK}{line}\n" for line in report.failures)
        write_text("".join(failures), work / FAILURES)
        report.summary().save(work / "summary.json")


if __name__ == "__main__":
    main(snakemake)
