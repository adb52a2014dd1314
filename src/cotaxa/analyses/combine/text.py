"""What holds across studies, in words."""

import pandas as pd

from cotaxa.analyses.combine.result import Combined
from cotaxa.analyses.prose import Prose
from cotaxa.analyses.references import DERSIMONIAN_LAIRD
from cotaxa.analyses.section import Listing, Part, Section

_HEADINGS = {
    "label": "Taxon",
    "label_a": "Taxon A",
    "label_b": "Taxon B",
    "term": "Term",
    "verdict": "Verdict",
    "log2_fold_change": "Log2 fold change",
    "bound": "Only a bound",
    "partial_correlation": "Partial correlation",
    "ci_low": "From",
    "ci_high": "To",
    "q": "q",
    "studies": "Studies",
    "agreeing": "With that sign",
    "heterogeneity": "I²",
}


def section(result: Combined) -> Section:
    prose = Prose(__file__, result=result)
    terms = [rows for _, rows in result.table.groupby("term", sort=False)]
    unmatched = result.unmatched.sort_values("findings", ascending=False, kind="stable")
    alone = Listing("What only one study has", unmatched.rename(columns=str.title), "unmatched.tsv")
    verdicts, changes = prose.paragraphs("verdicts"), _listed(result.table, "effects")
    parts = [Part("What holds, and what does not", "", verdicts, [], [changes], folded=True)]
    if len(result.edges):
        edges = _listed(result.edges, "edges")
        parts.append(Part("Networks", prose("edges"), listings=[edges], folded=True))
    return Section(
        "Combining the studies",
        finding=prose("finding", [rows for rows in terms if rows["verdict"].any()] or terms[:1]),
        alerts=result.checks,
        parts=[*parts, Part("Not matched", prose("unmatched"), listings=[alone], folded=True)],
        methods=prose("methods"),
        references=[DERSIMONIAN_LAIRD],
    )


def _listed(rows: pd.DataFrame, name: str) -> Listing:
    shown = rows.loc[rows["verdict"] != "", [each for each in _HEADINGS if each in rows]]
    caption = "What any study found, or all of them together"
    return Listing(caption, shown.rename(columns=_HEADINGS), f"{name}.tsv")
