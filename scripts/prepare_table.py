"""Read a dataset's tables, filter them, and settle the study's design."""

from typing import TYPE_CHECKING

from cotaxa.workflow.jobs import building, running
from cotaxa.workflow.prepare import filter_tables, settle_design, write_prepared

if TYPE_CHECKING:
    from snakemake.iocontainers import Snakemake, snakemake


def main(job: "Snakemake") -> None:
    entry = job.params["dataset"]
    with running(job.log[0]), building(job.output[0]) as work:
        for own, prepared in settle_design(entry, filter_tables(entry)):
            write_prepared(own, prepared, work)


if __name__ == "__main__":
    main(snakemake)
