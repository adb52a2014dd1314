"""The report's section on changes with the group, the covariates and time."""

from dataclasses import replace
from html import escape

import numpy as np
import pandas as pd

from cotaxa.analyses.effects import leading
from cotaxa.analyses.effects.leading import MOST_NAMED, Row
from cotaxa.analyses.effects.meanings import explain
from cotaxa.analyses.effects.result import Effects
from cotaxa.analyses.effects.stage import EffectsResult
from cotaxa.analyses.effects.words import ratio
from cotaxa.analyses.listings import listed
from cotaxa.analyses.prose import Prose
from cotaxa.analyses.references import BELL_MCCAFFREY, STEPHENS
from cotaxa.analyses.regression import levels_of
from cotaxa.analyses.section import OVER_TIME, Listing, Part, Section
from cotaxa.study.terms import Terms
from cotaxa.tables.table import Table

TITLE = "Changes in abundance"
_CHANGES = {"taxon": "Taxon", "meaning": "Comparison", "log2_fold_change": "log2 fold change"}
_CHANGES |= {"ci_low": "95% low", "ci_high": "95% high", "q": "q", "bound": "Size"}
_CHANGES |= {"differs_in": "Differs in"}
_TALLIES = {"meaning": "Comparison", "rose": "Higher", "fell": "Lower"}
_WHOLES = {"taxon": "Taxon", "term": "Term", "q": "q"}


def section(result: EffectsResult, table: Table) -> Section:
    found = result.effects
    if found is None:
        return Section(TITLE, finding=Prose(__file__)("skipped", result.skipped))
    prose, terms, rows = _read(found)
    design, lead = found.dataset.design, next(iter(terms.values()))
    rows["meaning"] = rows["term"].map(found.comparisons.set_index("term")["meaning"])
    rows["file"] = np.select(
        [rows["term"].isin(each["term"]) for each in (found.table, found.pairwise)],
        ["effects/effects.tsv", "effects/pairwise.tsv"],
        "effects/visits.tsv",
    )
    timed = [name for name, term in terms.items() if term["in_time"]]
    is_trial = lead["in_time"] and lead["crossed"]
    asked = rows["term"].isin([n for n, term in terms.items() if term["part_of"] == found.question])
    own = asked & lead["in_time"] | ~rows["term"].isin(timed)
    over_time = Part(
        "Abundance",
        prose("time_finding"),
        prose.paragraphs("over_time"),
        [] if is_trial else ["effects_course"],
        [_changes("Changes over time, or at one time", rows[~own & rows["selected"]], table)],
        question=OVER_TIME,
    )
    wholes = found.overall[found.overall["selected"]]
    wholes = wholes.assign(taxon=wholes["taxon"].map(table.display))
    tested = Part(
        "What was tested, and what was left out",
        paragraphs=prose.paragraphs("details"),
        listings=[
            listed("Every comparison", found.comparisons, _TALLIES, "effects/terms.tsv"),
            listed("Terms as a whole: taxa that differ", wholes, _WHOLES, "effects/overall.tsv"),
        ],
        folded=True,
    )
    changed = rows[own & rows["selected"]]
    clusters = len(levels_of(replace(design, time=None)))
    return Section(
        TITLE,
        finding=prose("finding"),
        limit=prose("limit", *leading.within_reach(found, lead["term"])),
        alerts=prose.paragraphs("alerts"),
        paragraphs=prose.paragraphs("below"),
        listings=[
            _changes("Taxa that change", changed, table)
            if len(changed)
            else _changes("The nearest misses", rows[own][: 2 * MOST_NAMED], table)
        ],
        parts=[over_time, tested] if timed else [tested],
        methods=prose("methods", Terms.of(design), clusters > 0, len(levels_of(design)) > clusters),
        references=[BELL_MCCAFFREY, STEPHENS],
        facts=_facts(found, prose, terms, rows),
    )


def notebook_summary(found: Effects) -> str:
    """The findings and the best-supported rows, as HTML."""
    prose, _, rows = _read(found)
    said = filter(None, [prose("finding"), prose("time_finding"), *prose.paragraphs("alerts")])
    shown = rows[["label", "term", *list(_CHANGES)[2:]]][:10]
    sentences = "".join(f"<p>{escape(each)}</p>" for each in said)
    return sentences + str(shown.to_html(index=False, float_format="{:.3g}".format))


def _read(found: Effects) -> tuple[Prose, dict[str, Row], pd.DataFrame]:
    """The template, the comparisons by name with the leading one first, and their taxa's rows."""
    rows = leading.best_rows(found, leading.comparisons(found)["term"])
    terms = leading.described(found, rows)
    lead, design = next(iter(terms.values())), found.dataset.design
    prose = Prose(
        __file__,
        found=found,
        design=design,
        time="" if design.time is None else str(design.time.name),
        tested=found.overall["taxon"].nunique(),
        terms=terms,
        lead=lead,
        wholes=leading.wholes(found),
        groups=leading.in_each_group(found, lead),
        most=MOST_NAMED,
        ratio=ratio,
        explain=explain,
    )
    return prose, terms, rows


def _facts(
    found: Effects, prose: Prose, terms: dict[str, Row], rows: pd.DataFrame
) -> dict[str, list[str]]:
    """The leading comparison, selected or not, and then what else was shown of each taxon."""
    lead = next(iter(terms))
    unseen = found.labels.index.difference(rows.loc[rows["term"] == lead, "taxon"], sort=False)
    facts = {taxon: [prose("undetected")] for taxon in unseen}
    facts |= {row["taxon"]: [prose("set_aside", row)] for row in found.set_aside.to_dict("records")}
    for row in leading.on_cards(rows, terms).to_dict("records"):
        facts.setdefault(row["taxon"], []).append(prose("fact", row))
    changed = rows[rows["selected"]]
    parts = (terms[name]["part_of"] for name in changed["term"])
    shown = set(zip(changed["taxon"], parts, strict=True))
    for row in found.overall[found.overall["selected"]].to_dict("records"):
        if (row["taxon"], row["term"]) not in shown:
            facts[row["taxon"]].append(prose("whole_fact", row))
    scale = prose("scale_fact")
    for taxon in rows["taxon"].unique():
        facts[taxon].append(scale)
    return facts


def _changes(caption: str, rows: pd.DataFrame, table: Table) -> Listing:
    shown = rows.replace([np.inf, -np.inf], np.nan).assign(
        taxon=rows["taxon"].map(table.display),
        bound=rows["bound"].map({True: "at least", False: "measured"}),
    )
    return listed(caption, shown, _CHANGES, " and ".join(sorted(set(rows["file"]))))
