"""What holds across studies, in words."""

import pandas as pd

from cotaxa.analyses.combine.result import Combined
from cotaxa.analyses.references import DERSIMONIAN_LAIRD
from cotaxa.analyses.section import Listing, Part, Section
from cotaxa.analyses.wording import count, series

MOST_TERMS = 3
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
    terms = [rows for _, rows in result.table.groupby("term", sort=False)]
    told = [rows for rows in terms if rows["verdict"].any()] or terms[:1]
    changes = " ".join(map(_changes, told[:MOST_TERMS]))
    networks = Part("Networks", _edges(result.edges), listings=[_listed(result.edges, "edges")])
    unmatched = result.unmatched.sort_values("findings", ascending=False, kind="stable")
    listing = Listing(
        "What only one study has", unmatched.rename(columns=str.title), "unmatched.tsv"
    )
    return Section(
        "Combining the studies",
        finding=changes or "Fewer than two studies have effects, so only networks were combined.",
        alerts=result.checks,
        paragraphs=[
            "A finding holds if it passes the false discovery rate when the studies are combined, "
            "and the others show it without the one that supports it most. One study carries a "
            "finding that it alone made, and that does not hold. Studies conflict if one made a "
            "finding, and another shows the opposite. Studies that are small cannot confirm much."
        ],
        listings=[_listed(result.table, "effects")],
        parts=[
            *[networks] * bool(len(result.edges)),
            Part("Not matched", _unmatched(result.unmatched), listings=[listing]),
        ],
        methods=(
            f"The standardised estimates of {count(len(result.studies), 'study', 'studies')} "
            f"({series(result.studies)}) were combined by random effects "
            f"({DERSIMONIAN_LAIRD.cited}), for taxa that were matched by name or lineage. Findings "
            f"were selected at a false discovery rate of {result.fdr:g}, if the remaining studies "
            f"also showed their sign, at a one-sided p of {result.fdr:g}, without the study that "
            "supported them most."
        ),
        references=[DERSIMONIAN_LAIRD],
    )


def _changes(rows: pd.DataFrame) -> str:
    holding, meaning = rows[rows["selected"]], rows["meaning"].iloc[0]
    sentences = [f"Of {len(rows):,} shared taxa, {_holds(len(holding), 'change')} {meaning}."]
    for word, sign in (("Higher", 1), ("Lower", -1)):
        if len(names := holding.loc[sign * holding["log2_fold_change"] > 0, "label"]):
            sentences.append(f"{word}: {series(names, 4)}.")
    return " ".join(sentences + _doubts(rows, rows["label"]))


def _edges(rows: pd.DataFrame) -> str:
    told = rows[rows["verdict"] != ""]
    pairs = told["label_a"] + " with " + told["label_b"]
    sentence = f"Of {len(rows):,} shared pairs, {_holds(rows['selected'].sum(), 'association')}."
    return " ".join([sentence, *_doubts(told, pairs)])


def _holds(number: int, noun: str) -> str:
    return f"{count(number, noun)} {'holds' if number == 1 else 'hold'}"


def _doubts(rows: pd.DataFrame, names: pd.Series) -> list[str]:
    leads = {"one study": "One study carries", "conflict": "Studies conflict on"}
    chosen = {lead: names[rows["verdict"] == verdict] for verdict, lead in leads.items()}
    return [f"{lead} {series(each, 2)}." for lead, each in chosen.items() if len(each)]


def _unmatched(rows: pd.DataFrame) -> str:
    taxa, terms = (int((rows["kind"] == kind).sum()) for kind in ("taxon", "term"))
    if not taxa + terms:
        return ""
    parts = [count(taxa, "taxon", "taxa")] * bool(taxa) + [count(terms, "term")] * bool(terms)
    unchecked = int((rows["findings"] > 0).sum())
    verb = "is" if taxa + terms == 1 else "are"
    return f"{series(parts)} {verb} in only one study, {unchecked:,} with findings there."


def _listed(rows: pd.DataFrame, name: str) -> Listing:
    shown = rows.loc[rows["verdict"] != "", [each for each in _HEADINGS if each in rows]]
    caption = "What any study found, or all of them together"
    return Listing(caption, shown.rename(columns=_HEADINGS), f"{name}.tsv")
