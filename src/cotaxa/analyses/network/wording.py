"""Phrases and table headings that the parts of the network's section share."""

from functools import partial
from typing import Any

import pandas as pd

from cotaxa.analyses.labelled import TAXON_COLUMNS
from cotaxa.analyses.network.result import Network, TimeSeries
from cotaxa.analyses.prose import Prose
from cotaxa.analyses.section import Listing
from cotaxa.analyses.wording import percent, signed
from cotaxa.study.times import duration
from cotaxa.tables.table import Table

OUT_OF_REACH = 0.95
WIDE_INTERVAL = 0.6
HEADINGS = {
    "group_a": "Group A",
    "group_b": "Group B",
    "taxon_a": "Taxon A",
    "taxon_b": "Taxon B",
    "taxon": "Taxon",
    "source": "This taxon now",
    "target": "Predicts this one",
    "coefficient": "Coefficient",
    "persistence": "Persistence",
    "between_share": "Share between subjects",
    "trend_share": "Share in the trend",
    "table_a": "Table A",
    "table_b": "Table B",
    "table": "Table",
    "structure": "What was found",
    "column": "Column",
    "agreement": "Agreement",
    "explained_by": "Explained by",
    "module": "Module",
    "module_stability": "Stability of module",
    "degree": "Partners",
    "hub_stability": "Stability as hub",
    "abundance": "Mean share",
    "prevalence": "Prevalence",
    "partial_correlation": "Partial correlation",
    "partial_correlation_a": "In group A",
    "partial_correlation_b": "In group B",
    "difference": "Difference",
    "ci_low": "95% low",
    "ci_high": "95% high",
    "p": "p",
    "q": "q",
    "marginal_correlation": "Correlation given covariates",
    "stability": "Stability",
    "unclassified": "Unclassified bin",
    "reason": "Reason",
    "present_in": "Samples with it",
    "group": "Group",
    "samples": "Samples",
    "taxa": "Taxa",
    "pairs": "Pairs tested",
    "edges": "Associations",
    "smallest_detectable": "Smallest detectable",
    "file": "File",
    "skipped": "Why no network",
}


def prose_of(module: str, found: Network, table: Table, **facts: object) -> Prose:
    """The template beside `module`, with what all of the network's templates see."""
    return Prose(
        module,
        found=found,
        labels=table.labels,
        rate=percent(found.fdr),
        out_of_reach=OUT_OF_REACH,
        clearest=_clearest,
        moves=partial(_moves, table.labels),
        **facts,
    )


def associations(caption: str, edges: pd.DataFrame, file: str, table: Table) -> Listing:
    """The selected ones among `edges`."""
    rows = edges[edges["selected"]].drop(columns=["p", "explained_by"], errors="ignore")
    return listing(caption, named_first(rows) if len(rows) else rows, file, table)


def listing(caption: str, rows: pd.DataFrame, file: str, table: Table) -> Listing:
    """The columns that have a heading, with taxa by name and flags as words."""
    shown = rows[[column for column in HEADINGS if column in rows]].copy()
    if "unclassified" in shown and not shown["unclassified"].any():
        del shown["unclassified"]
    for name, column in shown.items():
        if name in TAXON_COLUMNS:
            shown[name] = column.map({taxon: table.display(taxon) for taxon in column.unique()})
        elif column.dtype == bool:
            shown[name] = column.map({True: "yes", False: ""})
    return Listing(caption, shown.rename(columns=HEADINGS), f"network/{file}")


def named_first(pairs: pd.DataFrame) -> pd.DataFrame:
    """The pairs in their order, but with those that touch an unclassified bin last."""
    return pairs.sort_values("unclassified", kind="stable")


def is_precise(edges: pd.DataFrame) -> pd.Series:
    """A wide interval marks a rare taxon, whose large correlation may be mere noise."""
    return edges["ci_high"] - edges["ci_low"] < WIDE_INTERVAL


def is_quotable(edges: pd.DataFrame, measure: str = "partial_correlation") -> pd.Series:
    """An estimate that had to be cut off below 1 is a bound, and no number to quote."""
    return is_precise(edges) & (edges[measure].abs() < 0.99)


def _clearest(selected: pd.DataFrame) -> list[Any]:
    """The edge to quote, if any is between named taxa. The precisely measured come first."""
    named = selected[~selected["unclassified"]]
    return list(named.iloc[(~is_quotable(named)).argsort(kind="stable")].head(1).itertuples())


def _moves(labels: pd.Series, edge: Any) -> str:
    value = edge.partial_correlation
    how = "rise and fall together" if value > 0 else "move in opposite directions"
    pair = f"{labels[edge.taxon_a]} and {labels[edge.taxon_b]}"
    return f"{pair} {how} (partial correlation {signed(value)})"


def lag_in_words(series: TimeSeries) -> str:
    return duration(series.lag, series.unit, series.column)


def whose(series: TimeSeries) -> str:
    """What the network `within` is within."""
    return "subjects" if series.subjects > 1 else "the series"
