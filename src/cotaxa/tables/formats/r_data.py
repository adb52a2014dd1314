"""phyloseq objects, SummarizedExperiments and matrices, in R's .rds and .RData files.

Classes are known by their slots, so that those derived from them are read too.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import sparse

from cotaxa.errors import CotaxaError, some
from cotaxa.tables.formats.source import InputFile
from cotaxa.tables.headings import measure_rank
from cotaxa.tables.inputs import refusing_damage
from cotaxa.tables.notes import Note
from cotaxa.tables.r.serialized import DOUBLE, INTEGER, START, RObject, unserialize
from cotaxa.tables.r.values import columns, dimnames, matrix, members, row_names, texts
from cotaxa.tables.raw import RawTable


def recognises(source: InputFile) -> bool:
    return START.match(source.file.start) is not None


@refusing_damage("It is cut short or damaged. In R, save it again.")
def read(source: InputFile) -> RawTable:
    found = _the_table(unserialize(source.file.read_bytes()))
    return _experiment(found) if "colData" in found.attributes else _phyloseq(found)


def _the_table(objects: dict[str, RObject]) -> RObject:
    """The one phyloseq object or experiment or, failing that, the one matrix of numbers."""
    found = [
        name
        for name, each in objects.items()
        if "otu_table" in each.attributes or {"assays", "colData"} <= each.attributes.keys()
    ] or [
        name
        for name, each in objects.items()
        if (each.kind in (INTEGER, DOUBLE) and each["dimnames"].value) or each["Dimnames"].value
    ]
    if not found:
        raise CotaxaError(
            "It holds no phyloseq object, no SummarizedExperiment and no matrix with names. In R, "
            "save one with saveRDS(), or save the counts with write.csv()."
        )
    if len(found) > 1:
        raise CotaxaError(
            f"It holds {len(found)} tables: {some(found)}. In R, save the one to analyse with "
            f'saveRDS({found[0]}, "table.rds").'
        )
    return objects[found[0]]


def _phyloseq(found: RObject) -> RawTable:
    """A phyloseq object, its otu_table alone, or any other matrix."""
    counts = found.attributes.get("otu_table", found)
    values, (taxa, samples) = matrix(counts), dimnames(counts)
    _check_ids(values, taxa, samples)
    if "taxa_are_rows" not in counts.attributes:
        return RawTable(values, taxa, samples)
    if not counts["taxa_are_rows"].value[0]:
        values, taxa, samples = values.T.tocsr(), samples, taxa
    listed, ranks = dimnames(found["tax_table"])
    names = np.array(texts(found["tax_table"]), dtype=object).reshape(len(ranks), len(listed))
    lineages = pd.DataFrame(names.T, listed, ranks, dtype=object).reindex(taxa, fill_value="")
    ids = row_names(found["sam_data"])
    facts = _frame(columns(found["sam_data"]), len(ids)).set_axis(ids)
    facts = facts.reindex(samples, fill_value="").reset_index(drop=True)
    return RawTable(values, taxa, samples, lineages.reset_index(drop=True), facts, taxa_in="rows")


def _experiment(found: RObject) -> RawTable:
    """A SummarizedExperiment. A SingleCell- or TreeSummarizedExperiment is a ranged one."""
    holder = found["assays"]
    fields = dict(holder[".xData"].value)  # before Bioconductor 3.10, they lay in an environment
    assays = members(fields.get(".->data") or fields.get("data") or holder["data"])
    if not assays:
        raise CotaxaError('It has no assay. In R, put the counts in assay(x, "counts").')
    best = min(measure_rank(name) for name, _ in assays)
    name, assay, values = min(
        ((name, each, matrix(each)) for name, each in assays if measure_rank(name) == best),
        key=lambda each: bool((each[2].data % 1).any()),
    )
    ranges, (taxa, samples) = found["rowRanges"], dimnames(assay)
    stated = (texts(each["NAMES"]) for each in (found, ranges["partitioning"], ranges["ranges"]))
    taxa, samples = next(filter(None, stated), taxa), row_names(found["colData"]) or samples
    _check_ids(values, taxa, samples)
    ranks = columns((ranges if ranges.kind else found)["elementMetadata"], is_prefixed=False)
    about = _frame(ranks, len(taxa)).astype(object), _frame(columns(found["colData"]), len(samples))
    notes = [Note(f"Of its {len(assays)} assays, {name!r} was read.")] if assays[1:] else []
    return RawTable(values, taxa, samples, *about, taxa_in="rows", notes=notes)


def _check_ids(values: sparse.csr_array, rows: list[str], names: list[str]) -> None:
    if values.shape != (len(rows), len(names)):
        raise CotaxaError("Its matrix lacks ids. In R, give it rownames() and colnames().")


def _frame(named: Iterable[tuple[str, pd.Series]], rows: int) -> pd.DataFrame:
    """R allows two columns of one name. The second gets a number, as from make.unique()."""
    found: dict[str, pd.Series] = {}
    for name, cells in named:
        own, copies = name, 0
        while own in found:
            own = f"{name}.{(copies := copies + 1)}"
        found[own] = cells.set_axis(range(rows))
    return pd.DataFrame(found, range(rows))
