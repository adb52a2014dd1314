"""Draw the figures of each stage from its saved result."""

import shutil
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from cotaxa.analyses.analysis import Analysis
from cotaxa.analyses.registry import ANALYSES
from cotaxa.tables.table import Table
from cotaxa.workflow.config import own_stages
from cotaxa.workflow.jobs import Failure, attempt, building, load, running, save
from cotaxa.workflow.layout import FILES, RESULT
from cotaxa.workflow.prepared import Prepared

if TYPE_CHECKING:
    from snakemake.iocontainers import Snakemake, snakemake


def main(job: "Snakemake") -> None:
    entry = job.params["dataset"]
    with running(job.log[0]), building(job.output[0]) as work:
        table = Prepared.load(job.input["table"], entry).table
        for stage in own_stages(entry):
            result = load(Path(job.input[stage], RESULT))
            captions = attempt(partial(draw, ANALYSES[stage], result, table, work / stage / FILES))
            save(captions, work / stage / RESULT)


def draw(analysis: Analysis, result: object, table: Table, folder: Path) -> dict[str, str]:
    """Save each figure as PNG and PDF, and give their captions by name."""
    from cotaxa.analyses import style  # which loads a third faster within `running`

    captions: dict[str, str] = {}
    if isinstance(result, Failure):
        return captions
    with style.house_style():
        for drawing in analysis.module("figures").draw(result, table):
            style.save(drawing, folder / "figures")
            captions[drawing.name] = drawing.caption
    for name in analysis.outputs:
        if (folder / "figures" / name).is_file():
            shutil.copy(folder / "figures" / name, folder / name)
    return captions


if __name__ == "__main__":
    main(snakemake)
