"""Time and peak memory to read and filter large tables, beside the usual library's reader."""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks.measure import command_cost, show
from cotaxa.tables.table import Table
from cotaxa.tables.write import write_table
from cotaxa.workflow.config import defaults

OURS = f"""
import sys
from cotaxa import read_table
from cotaxa.tables.filters import apply_filters
table = read_table(sys.argv[1])
assert table.total == int(sys.argv[2])
assert apply_filters(table, {defaults()["filters"]})[0].data.shape[1] > 100
"""
BIOM = "import sys, biom; biom.load_table(sys.argv[1])"
PANDAS = "import sys, pandas; pandas.read_csv(sys.argv[1], sep='\\t', index_col=0)"


def community(samples: int, taxa: int, density: float) -> Table:
    """Counts in which a few taxa are common and most are rare."""
    rng = np.random.default_rng(0)
    chance = 1 / np.arange(1, taxa + 1) ** 0.7
    for _ in range(20):
        chance = np.minimum(chance * density / chance.mean(), 0.9)
    owners = [np.sort(rng.choice(samples, n, replace=False)) for n in rng.binomial(samples, chance)]
    starts = np.cumsum([0, *map(len, owners)])
    counts = np.ceil(rng.lognormal(2, 1.5, starts[-1])).astype(np.int32)
    matrix = sparse.csc_array((counts, np.concatenate(owners), starts), shape=(samples, taxa))
    lineages = [f"k__Bacteria;p__P{at % 9};f__F{at % 90};g__G{at % 900}" for at in range(taxa)]
    sample_ids = [f"ERR{at:07}" for at in range(samples)]
    return Table.from_matrix(matrix, sample_ids, [f"OTU_{at}" for at in range(taxa)], lineages)


def write_rows(table: Table, path: Path) -> None:
    """Text with taxa in rows."""
    by_taxon = table.matrix.T.tocsr()
    with path.open("w") as file:
        print("#OTU ID", *table.sample_ids, sep="\t", file=file)
        for taxon, start, stop in zip(
            table.taxon_ids, by_taxon.indptr, by_taxon.indptr[1:], strict=False
        ):
            gaps = np.diff([-1, *by_taxon.indices[start:stop], table.shape[0]]) - 1
            cells = [*(f"\t{count}" for count in by_taxon.data[start:stop].tolist()), "\n"]
            file.write(
                taxon + "".join("\t0" * n + c for n, c in zip(gaps.tolist(), cells, strict=True))
            )


def write_json(table: Table, path: Path) -> None:
    """BIOM 1.0."""
    cells = table.matrix.T.tocoo()
    document = {
        "format": "Biological Observation Matrix 1.0.0",
        "type": "OTU table",
        "generated_by": "benchmark",
        "date": "1970-01-01",
        "matrix_type": "sparse",
        "matrix_element_type": "float",
        "shape": cells.shape,
        "rows": [{"id": taxon, "metadata": None} for taxon in table.taxon_ids],
        "columns": [{"id": sample, "metadata": None} for sample in table.sample_ids],
    }
    with path.open("w") as file:
        file.write(json.dumps(document)[:-1] + ', "data": [')
        for start in range(0, cells.nnz, 100_000):
            block = (each[start : start + 100_000].tolist() for each in (*cells.coords, cells.data))
            triples = ",".join(f"[{r},{c},{n}.0]" for r, c, n in zip(*block, strict=True))
            file.write(f",{triples}" if start else triples)
        file.write("]}")


# The peers are left out where they would need well over 2 GiB.
CASES = {
    "hdf5": ("BIOM 2.1", (20_000, 50_000, 0.01), write_table, ".biom", BIOM),
    "json": ("BIOM 1.0", (20_000, 50_000, 0.01), write_json, ".biom", None),
    "text": ("TSV", (20_000, 50_000, 0.01), write_rows, ".tsv", None),
    "wide": ("TSV, as MGnify's", (28_000, 2_000, 0.05), write_rows, ".tsv", PANDAS),
    "dense": ("TSV, few zeros", (20_000, 500, 0.6), write_table, ".tsv", PANDAS),
}


def write_case(case: str, path: Path) -> None:
    """Write the table of `case`, and its total beside it."""
    _, size, write, _, _ = CASES[case]
    table = community(*size)
    write(table, path)
    path.with_suffix(".total").write_text(str(table.total))


def main() -> None:
    """Run the cases named on the command line, or all."""
    rows = []
    for case in sys.argv[1:] or CASES:
        title, size, _, suffix, peer = CASES[case]
        with TemporaryDirectory() as folder:
            path = Path(folder) / f"table{suffix}"
            # A child starts with its parent's peak memory, so the parent must stay small.
            making = "import sys, pathlib, benchmarks.reading as r; "
            making += "r.write_case(sys.argv[1], pathlib.Path(sys.argv[2]))"
            command_cost([sys.executable, "-c", making, case, path])
            total = path.with_suffix(".total").read_text()
            ours = command_cost([sys.executable, "-c", OURS, path, total])
            row = {"format": title, "size": "{:,} x {:,}, {:.0%}".format(*size)}
            costs = {
                "GB": path.stat().st_size / 1e9,
                "CPU s": ours.cpu_seconds,
                "GiB": ours.peak_gib,
            }
            if peer:
                theirs = command_cost([sys.executable, "-c", peer, path])
                costs["CPU / peer's"] = ours.cpu_seconds / theirs.cpu_seconds
                costs["memory / peer's"] = ours.peak_gib / theirs.peak_gib
            rows.append(row | costs)
    show("Reading and filtering, against a peer that only reads", pd.DataFrame(rows))


if __name__ == "__main__":
    main()
