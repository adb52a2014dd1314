"""Get one file, and record where it came from."""

from dataclasses import asdict
from typing import TYPE_CHECKING

import pandas as pd

from cotaxa.files import write_tsv
from cotaxa.sources.download import download
from cotaxa.workflow.config import downloads
from cotaxa.workflow.jobs import building, running
from cotaxa.workflow.layout import FILES

if TYPE_CHECKING:
    from snakemake.iocontainers import Snakemake, snakemake


def main(job: "Snakemake") -> None:
    entry, role = job.params["dataset"], job.wildcards["role"]
    with running(job.log[0]), building(job.output[0]) as work:
        file = work / FILES / downloads(entry)[role][1]
        sha256 = entry.get("sha256") if role == "table" else None
        mirror = job.params["mirror"]
        source = download(entry[role], file, sha256=sha256, mirror=mirror, cache="downloads")
        write_tsv(pd.DataFrame([asdict(source)]), f"{file}.source")


if __name__ == "__main__":
    main(snakemake)
