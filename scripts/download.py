"""Get one file, and record where it came from."""

from dataclasses import asdict
from typing import TYPE_CHECKING

import pandas as pd

from cotaxa.files import write_tsv
from cotaxa.sources.download import download
from cotaxa.workflow.config import downloads
from cotaxa.workflow.digests import source_digests
from cotaxa.workflow.fetched import reuse
from cotaxa.workflow.jobs import building, running
from cotaxa.workflow.layout import FILES, RECORD
from cotaxa.workflow.records import Record

if TYPE_CHECKING:
    from snakemake.iocontainers import Snakemake, snakemake


def main(job: "Snakemake") -> None:
    entry, role, mirror = job.params["dataset"], job.wildcards["role"], job.params["mirror"]
    address, name = entry[role], downloads(entry)[role][1]
    sha256 = entry.get("sha256") if role == "table" else None
    with running(job.log[0]) as folder, building(job.output[0]) as work:
        file = work / FILES / name
        if not reuse(folder, role, name, address, sha256, to=file):
            source = download(address, file, sha256=sha256, mirror=mirror, cache="downloads")
            write_tsv(pd.DataFrame([asdict(source)]), f"{file}.source")
        settings = {"generation": job.params["generation"]}
        Record(source=source_digests(address, file), settings=settings).save(work / RECORD)


if __name__ == "__main__":
    main(snakemake)
