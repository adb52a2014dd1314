"""Adding up taxa to one rank."""

from dataclasses import replace
from statistics import median

import numpy as np
import pandas as pd
from scipy import sparse

from cotaxa.errors import CotaxaError, some
from cotaxa.tables.labels import describe_taxa
from cotaxa.tables.lineages import LETTERS, RANKS, SPECIES, clades, names_nothing
from cotaxa.tables.table import Table

_DOMAINS = ("domain", "superkingdom")


def rank_level(rank: str) -> int:
    """The place of `rank` in RANKS."""
    name = str(rank).strip().casefold()
    if name not in (*RANKS, *_DOMAINS):
        raise CotaxaError(f"There is no rank {rank!r}. Choose from domain, {', '.join(RANKS)}.")
    return 0 if name in _DOMAINS else RANKS.index(name)


def collapse(table: Table, rank: str) -> Table:
    """Add together the taxa that share their whole lineage down to a rank.

    Parameters
    ----------
    table : Table
        A table with lineages.
    rank : str
        From "domain" to "strain".

    Returns
    -------
    Table

    Examples
    --------
    >>> ids = ["k__B;f__X;g__", "k__B;f__Y;g__Z;s__a", "k__B;f__Y;g__Z;s__b"]
    >>> collapse(Table.from_frame(pd.DataFrame([[1, 2, 3]], columns=ids)), "genus").data.values
    array([[1, 5]])
    """
    level = rank_level(rank)
    is_domain = str(rank).strip().casefold() in _DOMAINS
    lineages = {each: clades(each) for each in table.taxa["lineage"].unique()}
    steps = [step for each in lineages.values() for step in each if not names_nothing(step.name)]
    if not any(step.level == level for step in steps):
        raise CotaxaError(
            f"No taxon has a lineage that names its {rank}, so the table cannot be collapsed to "
            "that rank. Give the lineages with --taxonomy, or leave the rank out."
        )
    if lone := [s[0].name for s in lineages.values() if len(s) == 1 and s[0].level > level]:
        raise CotaxaError(
            f"Nothing says in which {rank} {some(lone)} lie. Give the lineages with --taxonomy, "
            "or leave the rank out."
        )
    notes = []
    if not any(step.has_rank for step in steps):
        if median(each[-1].level for each in lineages.values() if each) > SPECIES:
            raise CotaxaError(
                "The lineages have more than seven ranks and no prefixes, so their ranks are "
                "unknown. Add prefixes such as g__, or give a taxonomy with a column for each rank."
            )
        notes.append("The lineages name no ranks, which were counted from kingdom downwards.")
    cut = {lineage: _cut(lineage, level, is_domain) for lineage in lineages}
    groups, ids = pd.factorize(table.taxa["lineage"].map(cut))
    members = (np.ones(len(groups), dtype=table.matrix.dtype), (np.arange(len(groups)), groups))
    matrix = table.matrix @ sparse.csr_array(members)
    matrix.sort_indices()
    notes.append(
        f"The {len(groups):,} taxa were added up by their lineage to {rank}: {len(ids):,} remain."
    )
    taxa = describe_taxa(list(ids), list(ids))
    return replace(table, matrix=matrix, taxa=taxa).with_notes(*notes)


def _cut(lineage: str, level: int, is_domain: bool) -> str:
    """`lineage` down to `level`, with a prefix on every rank and a blank for each unnamed one."""
    named = [
        step
        for step in clades(lineage)
        if 0 <= step.level <= level and step.name.casefold() not in ("", "na")
    ]
    if all(names_nothing(step.name) for step in named):
        return "Unassigned"
    tops = [step for step in named if step.level == 0][: 1 if is_domain else None]
    steps = [step.text if "__" in step.text else f"k__{step.name}" for step in tops]
    names = {step.level: step.name for step in named}
    steps += [f"{LETTERS[at]}__{names.get(at, '')}" for at in range(1, level + 1)]
    return ";".join(steps)
