"""Put a step's finished files in the results folder."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

from cotaxa.files import write_text
from cotaxa.workflow.jobs import running
from cotaxa.workflow.publish import clear_work, publish, withdraw_index, withdraw_others

if TYPE_CHECKING:
    from snakemake.iocontainers import Snakemake, snakemake


def main(job: "Snakemake") -> None:
    work = Path(job.input["work"])
    with running(job.log[0]) as folder:
        for step, parcel in job.params["parcels"].items():
            if step == "table":
                withdraw_others(work / parcel, folder, job.params["stays"])
            if step == "report":
                withdraw_index(folder.parent, folder.name, work.name)
            publish(work / parcel, folder, step, work.name)
        clear_work(folder, job.wildcards["step"], work.name)
        write_text(f"{time.time()}\n", job.output[0])  # Snakemake compares contents


if __name__ == "__main__":
    main(snakemake)
