"""`snakemake erp012803` at full width, against mock services that fail along the way.

Usage: python -m benchmarks.study [STAGE,...]    (all stages by default)
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.invented_study import invent_study
from benchmarks.measure import command_cost, show
from benchmarks.mock_ebi import MockEBI

RUNS, LINEAGES, QUESTIONS = 28_000, 3_000, 200
READ_DENSELY = "import pandas, sys; pandas.read_csv(sys.argv[1], sep='\\t', index_col=0)"


def main() -> None:
    config = {"stages": sys.argv[1].split(",")} if len(sys.argv) > 1 else {}
    study = invent_study(RUNS, LINEAGES, questions=QUESTIONS)
    with tempfile.TemporaryDirectory() as scratch, MockEBI(study) as ebi:
        folder, table = Path(scratch), ebi.files[ebi.table_path]
        (folder / "summary.tsv").write_bytes(table)
        snakemake = ebi.snakemake(folder, **config)
        commands: dict[str, list[str | Path]] = {
            "pandas, reading the table": [
                sys.executable,
                "-c",
                READ_DENSELY,
                folder / "summary.tsv",
            ],
            "fetch, merge and filter": [*snakemake, "results/erp012803/table.tsv"],
            "analyse and report": [*snakemake, "erp012803"],
        }
        ebi.have_a_bad_day()
        costs = pd.DataFrame([command_cost(command) for command in commands.values()])
        costs.insert(0, "step", list(commands))
        costs["cpu_over_pandas"] = costs["cpu_seconds"] / costs["cpu_seconds"][0]
        costs["memory_over_pandas"] = costs["peak_gib"] / costs["peak_gib"][0]
        show(f"{RUNS:,} runs x {LINEAGES:,} lineages, {len(table) / 1e6:.0f} MB", costs)
        show("Filters", pd.read_csv(folder / "results/erp012803/filters.tsv", sep="\t"))
        study.check(folder / "results/erp012803/table.tsv")
        print(
            f"\nThe filtered table is right, cell for cell. {len(ebi.requests):,} requests; "
            f"the table was sent {ebi.file_bytes_sent / len(table):.2f} times."
        )


if __name__ == "__main__":
    main()
