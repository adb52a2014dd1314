"""The declared design, with what the samples show beyond it. No stage changes it afterwards."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cotaxa.arrays import IntArray
from cotaxa.study.checks import UNMARKED, Finding
from cotaxa.study.columns import as_categories, as_labels
from cotaxa.study.design import Design
from cotaxa.study.likeness import Strata
from cotaxa.study.numbering import renumbered
from cotaxa.study.profiles import nearness, profiles_of
from cotaxa.study.search import search
from cotaxa.study.spans import as_codes, declared_terms
from cotaxa.study.subjects import crossing, is_nested, n_clusters, numbered
from cotaxa.tables.table import Table


def settle(table: Table, design: Design, metadata: pd.DataFrame) -> Design:
    """`design`, with what the columns of `metadata` show. All three are in the same order."""
    profiles, depths = profiles_of(table)
    terms = np.hstack([declared_terms(design), depths])
    design = with_findings(design, metadata, list(renumbered(profiles, terms, design)))
    metadata = metadata.rename(columns=str)
    load = [] if design.load is None else [design.load.name]
    declared = list(map(str, [*design.columns, *design.clusters, *load]))
    others = metadata.drop(columns=declared, errors="ignore")
    design = with_findings(design, metadata, search(profiles, terms, design, others))
    is_plain = design.time is None and design.clusters.columns.empty
    if is_plain and nearness(Strata(profiles, terms).residuals) > 2:
        return replace(design, checks=(*design.checks, UNMARKED))
    return design


def with_findings(design: Design, metadata: pd.DataFrame, findings: Sequence[Finding]) -> Design:
    """A found column holds numbers in place of its values, so that nothing can show those."""
    if not findings:
        return design
    declared = {str(name): level for name, level in design.clusters.items()}
    columns = {str(name): column for name, column in design.columns.items()}
    cells = {str(name): column for name, column in metadata.items()}
    levels, batches = {}, {}
    for each in findings:
        own = None if each.column in declared else as_codes(as_labels(cells[each.column]))
        labels = numbered(declared[each.column]) if own is None else own.codes
        if each.within:
            labels = crossing(labels, numbered((columns | declared)[each.within]))
        if each.role == "renumbered":
            declared[each.column] = _column(labels, design, each.column)
        elif each.role == "level":
            levels[each.name] = _column(labels, design, each.name)
        elif each.role == "batch" and own is not None:
            batches[each.name] = _column(own.values, design, each.name).array
    subject = max(declared.values(), key=n_clusters) if declared else _followed(levels, design)
    return replace(
        design,
        covariates=design.covariates.assign(**batches),
        subject=subject,
        other_levels=tuple(own for own in (declared | levels).values() if own is not subject),
        findings=(*design.findings, *findings),
        found=(*design.found, *levels, *batches),
        checks=(*design.checks, *(each.check for each in findings)),
    )


def _followed(levels: dict[str, pd.Series], design: Design) -> pd.Series | None:
    """Of the levels in which time passes, the finest within the first that was found."""
    passing = [
        level
        for level in levels.values()
        if design.time is None or not is_nested(numbered(level), numbered(design.time))
    ]
    inner = [level for level in passing if is_nested(numbered(level), numbered(passing[0]))]
    return max(inner, key=n_clusters, default=None)


def _column(labels: IntArray, design: Design, name: str) -> pd.Series:
    return as_categories(pd.Series(pd.factorize(labels)[0] + 1, design.samples, name=name))
