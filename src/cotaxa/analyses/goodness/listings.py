"""The tables in the report's section on which model fits."""

from collections.abc import Iterator

import pandas as pd

from cotaxa.analyses.goodness.result import CompositionResult, ModelComparison
from cotaxa.analyses.listings import listed
from cotaxa.analyses.section import Listing

MOST_ROWS = 200
_RANKING = {
    "composition": "Composition",
    "rank": "Rank",
    "family": "Family",
    "tied_with_best": "Ties with rank 1",
    "verdict": "Test of fit",
    "p_value": "p-value",
    "fails_on": "Fails on",
    "heldout_score": "Held-out score",
    "gap_to_best": "Gap to rank 1",
    "gap_se": "Its standard error",
    "rejection_rate": "Rejection rate",
}
_MISFIT = {"taxa": "Taxa", "measure": "Measure", "observed": "In the data", "expected": "Expected"}
_MISFIT |= {"low": "95% from", "high": "to", "z": "Misfit (SD)"}
_INTERVAL = {"estimate": "Estimate", "ci_low": "95% from", "ci_high": "to"}


def ranking(result: ModelComparison) -> Listing:
    rows = result.table
    rows["family"] = rows["family"].map(result.titles)
    rows["tied_with_best"] = rows["tied_with_best"].map({True: "yes", False: "no"})
    rows.loc[~rows["rejection_rate_informative"].fillna(False), "rejection_rate"] = float("nan")
    floors = {"p-value": (1 / (rows["replicates"] + 1)).fillna(0).tolist()}
    caption = "The families, by held-out score"
    return listed(caption, rows, _RANKING, "comparison.tsv", floors=floors)


def details(result: ModelComparison) -> Iterator[Listing]:
    for compared in result.compositions:
        about = f"the {result.titles.get(compared.best)} for {compared.title}"
        if (test := compared.tests.get(compared.best)) and len(test.faults):
            rows = _named(test.faults.head(MOST_ROWS), compared)
            yield listed(f"Where {about} fails", rows, _MISFIT, "tests/misfit.tsv")
        if (found := compared.intervals.get(compared.best)) is not None:
            rows = found.parameters.head(MOST_ROWS)
            rows = rows.assign(name=rows.index.map(compared.relabel))
            cut = f" (the first {MOST_ROWS})" * (len(found.parameters) > MOST_ROWS)
            headings = {"name": "Parameter"} | _INTERVAL
            yield listed(f"Parameters of {about}{cut}", rows, headings, "tests/parameters.tsv")
            rows = found.taus.sort_values("estimate", key=abs, ascending=False).head(MOST_ROWS)
            rows, headings = _named(rows, compared), {"taxa": "Pair"} | _INTERVAL
            caption = f"The strongest Kendall's taus of {about}"
            yield listed(caption, rows, headings, "tests/taus.tsv")


def _named(rows: pd.DataFrame, compared: CompositionResult) -> pd.DataFrame:
    pairs = (pair.dropna() for _, pair in rows[["taxon_a", "taxon_b"]].iterrows())
    return rows.assign(taxa=[" and ".join(map(compared.displays.__getitem__, p)) for p in pairs])
