"""Writing a table as text or BIOM, and the list of its taxa."""

import csv
from pathlib import Path

from cotaxa.errors import CotaxaError
from cotaxa.files import FORMULA_STARTS, PathLike, replacing, write_biom, write_tsv
from cotaxa.tables.lineages import clades
from cotaxa.tables.table import Table

_CELLS_AT_ONCE = 1_000_000


def write_table(table: Table, path: PathLike) -> None:
    """Write a table, so that `read_table` gives it back.

    Parameters
    ----------
    table : Table
        The values and ids to write.
    path : path or str
        Ending in `.tsv` or `.csv` (samples in rows), or `.biom` (version 2.1, with lineages).

    Examples
    --------
    >>> import tempfile
    >>> table = Table.from_matrix([[3, 5]], ["A"], ["Dorea", "Rothia"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_table(table, f"{folder}/out.csv")
    ...     print(Path(folder, "out.csv").read_text().split())
    ['sample_id,Dorea,Rothia', 'A,3,5']
    """
    suffix = Path(path).suffix.lower()
    if suffix == ".biom":
        _write_biom(table, path)
    elif suffix in (".tsv", ".csv"):
        _write_text(table, path, "," if suffix == ".csv" else "\t")
    else:
        raise CotaxaError(f"Cannot write {Path(path).name}. End its name in .tsv, .csv or .biom.")


def write_taxa(table: Table, path: PathLike) -> None:
    """Write the `id`, `label`, `lineage` and `unclassified` flag of each taxon.

    Parameters
    ----------
    table : Table
        The table whose taxa to list.
    path : path or str
        The TSV file to write.

    Examples
    --------
    >>> import tempfile
    >>> table = Table.from_matrix([[3, 5]], ["A"], ["Dorea", "Rothia"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_taxa(table, f"{folder}/out.tsv")
    ...     print(Path(folder, "out.tsv").read_text().split()[:4])
    ['id', 'label', 'lineage', 'unclassified']
    """
    about = table.taxa.assign(label=table.labels).reset_index(names="id")
    write_tsv(about.filter(["id", "label", "lineage", "unclassified", "table"]), path)


def _guarded(name: str) -> str:
    """`name` behind an apostrophe if it could be a formula. The reader takes exactly one off."""
    return f"'{name}" if name.lstrip("'").startswith(FORMULA_STARTS) else name


def _write_text(table: Table, path: PathLike, separator: str) -> None:
    rows = max(1, _CELLS_AT_ONCE // table.shape[1])
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=separator, lineterminator="\n")
        writer.writerow(["sample_id", *map(_guarded, table.taxon_ids)])
        for start in range(0, table.shape[0], rows):
            block = table.matrix[start : start + rows].toarray().tolist()
            for sample, values in zip(table.sample_ids[start : start + rows], block, strict=True):
                writer.writerow([_guarded(sample), *values])


def _write_biom(table: Table, path: PathLike) -> None:
    lineages = table.taxa["lineage"]
    taxonomy = [{"taxonomy": [step.text for step in clades(each)] or [""]} for each in lineages]
    about = {"observation_metadata": taxonomy if (lineages != "").any() else None}
    write_biom(path, table.matrix.T, table.taxon_ids, table.sample_ids, type="OTU table", **about)
