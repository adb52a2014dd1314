"""Get a study's table and its samples' attributes."""

from pathlib import Path
from typing import TYPE_CHECKING

from cotaxa.sources.study import fetch_study
from cotaxa.workflow.jobs import building, running
from cotaxa.workflow.layout import FILES, RECORD
from cotaxa.workflow.records import Record

if TYPE_CHECKING:
    from snakemake.iocontainers import Snakemake, snakemake


def main(job: "Snakemake") -> None:
    entry = job.params["dataset"]
    with running(job.log[0]), building(job.output[0]) as work:
        fetch_study(
            entry["study"],
            work / FILES / "source",
            table=entry.get("study_table"),
            services=job.params["services"],
            cache=Path("downloads"),
            mirror=job.params["mirror"],
        )
        Record(settings={"generation": job.params["generation"]}).save(work / RECORD)


if __name__ == "__main__":
    main(snakemake)
