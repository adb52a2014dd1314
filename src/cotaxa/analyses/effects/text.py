"""The report's section on changes with the group, the covariates and time."""

from collections.abc import Iterator, Mapping
from html import escape
from typing import Any, TypeAlias

import pandas as pd

from cotaxa.analyses.effects.leading import best_rows, comparisons, of_question
from cotaxa.analyses.effects.meanings import explain, phrases
from cotaxa.analyses.effects.result import Effects
from cotaxa.analyses.effects.stage import EffectsResult
from cotaxa.analyses.effects.words import size
from cotaxa.analyses.references import BELL_MCCAFFREY, STEPHENS
from cotaxa.analyses.section import Listing, Part, Section
from cotaxa.analyses.wording import count, p_value, series
from cotaxa.tables.table import Table

TITLE = "Changes in abundance"
MOST_NAMED = 3
ERRORS_TO_DETECT = 3.7
"""Standard errors that give 80% power at p = 0.005, where a 5% false discovery rate often cuts."""
HEADINGS = {
    "taxon": "Taxon",
    "term": "Comparison",
    "log2_fold_change": "log2 fold change",
    "ci_low": "95% low",
    "ci_high": "95% high",
    "q": "q",
    "bound": "Size",
    "differs_in": "Differs in",
}

Row: TypeAlias = Mapping[Any, Any]


def section(result: EffectsResult, table: Table) -> Section:
    found = result.effects
    if found is None:
        return Section(TITLE, finding=f"No changes were estimated. {result.skipped}")
    terms = comparisons(found)
    rows = best_rows(found, terms["term"])
    changed, meanings = (
        rows[rows["selected"]],
        dict(zip(terms["term"], terms["meaning"], strict=True)),
    )
    listed = changed if len(changed) else rows[: 2 * MOST_NAMED]
    caption = "Taxa that change" if len(changed) else "The nearest misses"
    wholes = found.overall[found.overall["selected"]]
    folded = [_listing("Taxa that differ with a term as a whole", wholes, "overall.tsv", {}, table)]
    return Section(
        TITLE,
        finding=finding(found),
        limit=_limit(found),
        alerts=list(_alerts(found)),
        paragraphs=list(_paragraphs(found, terms)),
        listings=[_listing(caption, listed, "effects.tsv", meanings, table)],
        parts=[
            Part("What was tested, and what was left out", "", [*_details(found)], (), folded, True)
        ],
        methods=_methods(found),
        references=[BELL_MCCAFFREY, STEPHENS],
        facts=_facts(found, terms, changed),
    )


def notebook_summary(found: Effects) -> str:
    """The finding and the best-supported rows, as HTML."""
    sentences = "".join(f"<p>{escape(each)}</p>" for each in (finding(found), *_alerts(found)))
    rows = best_rows(found, comparisons(found)["term"])[["label", *list(HEADINGS)[1:]]]
    return sentences + str(rows[:10].to_html(index=False, float_format="{:.3g}".format))


def finding(found: Effects) -> str:
    """The design's question leads, even if nothing changes with it."""
    asked, tested = _each(of_question(found)), found.overall["taxon"].nunique()
    lead, subject, wholes = (
        asked[0],
        _subject(found, found.question),
        found.overall.query("selected"),
    )
    whole = wholes.loc[wholes["term"] == found.question, "label"]
    others = list(wholes.loc[wholes["term"] != found.question, "term"].unique())
    if lead["changes"]:
        text = _told(found, lead) + _each_group(found, lead) + _other_pairs(found, lead)
        # Beside an interaction, the main effects of its columns are mere averages.
        parts = [each.column for each in found.contrasts[lead["term"]].differences]
        others = [term for term in others if term not in parts]
    else:
        where = lead["meaning"] if len(asked) == 1 and lead["level"] else subject
        text = f"None of {tested:,} taxa was shown to differ {where}."
        if len(whole):
            verb = "differs" if len(whole) == 1 else "differ"
            text = f"{series(whole, MOST_NAMED)} {verb} {subject}, but in no single comparison."
        for term in _each(comparisons(found).query("changes > 0 and within == ''")[:1]):
            text += f" {_told(found, term)}{_other_pairs(found, term)}"
            others = [other for other in others if other != term["part_of"]]
    if others:
        text += (
            f" Taxa also differ {series((_subject(found, term) for term in others), MOST_NAMED)}."
        )
    relative = f"Changes are relative to {found.relative_to}. " * (len(wholes) > 0)
    return f"{text} {relative}The false discovery rate is {100 * found.fdr:g}%."


def _told(found: Effects, term: Row) -> str:
    return (
        f"{_capital(term['meaning'])}, {term['changes']:,} of {found.overall['taxon'].nunique():,} "
        f"taxa differ{'s' * (term['changes'] == 1)}: {term['rose']:,} higher and {term['fell']:,} "
        f"lower. Most clearly, {_clearest(found, term, 1)}."
    )


def _each(rows: pd.DataFrame) -> list[dict[Any, Any]]:
    return list(rows.to_dict("records"))


def _subject(found: Effects, term: object) -> str:
    """A column or an interaction, to follow "differ"."""
    contrast = next(each for each in found.contrasts.values() if each.term == term)
    columns, time = [each.column for each in contrast.differences], found.dataset.design.time
    if time is not None and str(time.name) in columns:
        columns.remove(str(time.name))
        return f"by {series(columns)} in the course over {time.name}" if columns else f"over {term}"
    return f"with the interaction of {series(columns)}" if columns[1:] else f"with {term}"


def _change(row: Row, term: Row) -> str:
    """Where only presence was shown to differ, the counts say more than a ratio."""
    if pd.isna(row["present"]) or not (row["bound"] or row["differs_in"] == "presence"):
        return size(row)
    return (
        f"{size(row)}, being found in {row['present']:,.0f} of {term['samples']:,.0f} samples "
        f"against {row['present_in_reference']:,.0f} of {term['reference_samples']:,.0f}"
    )


def _clearest(found: Effects, term: Row, most: int) -> str:
    rows = _each(best_rows(found, pd.Series([term["term"]]))[: min(most, term["changes"])])
    return "; ".join(f"{row['label']} is {_change(row, term)}" for row in rows)


def _each_group(found: Effects, lead: Row) -> str:
    """What lies behind the leading taxon's interaction: its change within each of two groups."""
    contrast = found.contrasts[lead["term"]]
    groups = [each for each in contrast.differences if each.level and each.level.time is None]
    if len(contrast.differences) != 2 or not groups:
        return ""
    change = tuple(each for each in contrast.differences if each is not groups[-1])
    own = [
        contrast._replace(differences=change, within=level)
        for level in (groups[-1].level, groups[-1].reference)
    ]
    if any(each.name() not in found.contrasts for each in own):
        return ""
    taxon = best_rows(found, pd.Series([lead["term"]]))["taxon"].iloc[0]
    rows = found.rows([each.name() for each in own]).loc[lambda rows: rows["taxon"] == taxon]
    if not rows["selected"].any():
        return ""
    told = (
        (size(row, interval=False) if row["selected"] else "not shown to differ")
        + f" {phrases(each)[1]}"
        for row, each in zip(_each(rows), own, strict=True)
    )
    return f" {_capital(phrases(own[0])[0])}, it is {series(told)}."


def _other_pairs(found: Effects, lead: Row) -> str:
    """Each further pair of groups at the leading comparison's visit, with or without finds."""
    contrast = found.contrasts[lead["term"]]
    if not any(each.level and each.level.time is None for each in contrast.differences):
        return ""
    terms, first = comparisons(found), phrases(contrast)
    terms = terms[(terms["part_of"] == lead["part_of"]) & (terms["within"] == "")]
    told = [
        f"{term['changes'] or 'none'} {words[0]}"
        for term in _each(terms)
        if (words := phrases(found.contrasts[term["term"]])) != first and words[1:] == first[1:]
    ]
    return f" Other comparisons: {series(told, MOST_NAMED)}." if told else ""


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def _limit(found: Effects) -> str:
    lead = _each(of_question(found))[0]
    errors = found.rows([lead["term"]])["standard_error"]
    span = found.contrasts[lead["term"]].span
    within_reach = (ERRORS_TO_DETECT * errors * span <= 2).sum()
    over = " over two standard deviations" * bool(lead["per"])
    some = f"{within_reach:,}" if within_reach else "none"
    return (
        f"With {count(found.units, 'independent unit')}, a change of just fourfold{over} would "
        f"usually be found in {some} of {found.overall['taxon'].nunique():,} taxa."
    )


def _alerts(found: Effects) -> Iterator[str]:
    terms = comparisons(found).query("within == '' and changes > 0 and is_widespread")
    if len(terms) and not found.load:
        subjects = series((_subject(found, term) for term in terms["part_of"].unique()), MOST_NAMED)
        yield (
            f"The shares of most taxa differ {subjects}, "
            "so reads cannot say which stand still. A rise may really be a smaller fall, and a "
            "taxon that is not listed may have changed. A column of total load would tell (--load)."
        )
    untested = found.untested.query("is_main")
    if len(untested):
        yield f"Not tested for changes: {explain(untested)}."
    if len(found.left_out) > found.samples / 4:
        yield (
            f"Changes in abundance rest on {found.samples:,} of "
            f"{found.samples + len(found.left_out):,} samples. Most of the others lack "
            f"{found.left_out['lacks'].mode()[0]}."
        )


def _paragraphs(found: Effects, terms: pd.DataFrame) -> Iterator[str]:
    terms = terms[terms["within"] == ""]
    is_asked = terms["part_of"] == found.question
    told = terms[terms.groupby("part_of").cumcount() < is_asked.map({True: MOST_NAMED, False: 1})]
    for term in _each(told[told["changes"] > 0]):
        tally = f"{term['rose']:,} higher and {term['fell']:,} lower"
        yield f"{_capital(term['meaning'])}: {tally}. {_clearest(found, term, MOST_NAMED)}."
    wholes = found.overall.groupby("term", sort=False)["selected"].any()
    if wholes.any() and not wholes.all():
        quiet = (_subject(found, term) for term in wholes.index[~wholes])
        yield f"No taxon was shown to differ {', nor '.join(quiet)}."
    yield (
        f"Changes are absolute: each sample's shares were multiplied by {found.load!r}. A change "
        "of load shows in every taxon, and so does any error in measuring it."
        if found.load
        else "Reads cannot show absolute change. Each change is relative to the typical taxon, and "
        'is absolute only if most taxa stay the same. "At least" marks a bound: the taxon is too '
        "often undetected for the reads to measure the change."
    )


def _details(found: Effects) -> Iterator[str]:
    levels = found.terms.query("level != '' and within == ''").drop_duplicates("covariate")
    if len(levels):
        references = series(f"{term['reference']} ({term['covariate']})" for term in _each(levels))
        yield f"In effects/effects.tsv, levels are compared with {references}."
    for name, holds in (
        ("pairwise", "every pair of levels"),
        ("visits", "the groups at each visit"),
    ):
        if len(getattr(found, name)):
            yield f"effects/{name}.tsv compares {holds}."
    if len(found.untested):
        yield f"No test exists for {count(len(found.untested), 'term')} (effects/untested.tsv)."
    if len(found.set_aside):
        aside = count(len(found.set_aside), "taxon was", "taxa were")
        yield f"{aside} too rare or too constant to test (effects/set_aside.tsv)."
    for lacks, lacking in found.left_out["lacks"].value_counts().items():
        yield f"{count(lacking, 'sample was', 'samples were')} left out for lack of {lacks}."


def _facts(found: Effects, terms: pd.DataFrame, changed: pd.DataFrame) -> dict[str, list[str]]:
    """A taxon's selected changes or, failing any, its estimate in the leading comparison."""
    by_name = {term["term"]: term for term in _each(terms)}
    facts: dict[str, list[str]] = {}
    for row in _each(found.rows(list(terms["term"][:1]))):
        meaning = by_name[row["term"]]["meaning"]
        estimate = "" if row["bound"] else f" The estimate is {size(row)}."
        facts[row["taxon"]] = [f"No change was shown {meaning}.{estimate}"] * (not row["selected"])
    for row in _each(changed.groupby("taxon").head(MOST_NAMED)):
        term, q = by_name[row["term"]], p_value(row["q"], name="q")
        facts.setdefault(row["taxon"], []).append(
            f"{_capital(term['meaning'])}, it is {_change(row, term)} ({q})."
        )
    rare = ["Too rare or constant to test for changes."]
    return facts | dict.fromkeys(found.set_aside["taxon"], rare)


def _listing(
    caption: str, rows: pd.DataFrame, file: str, meanings: Mapping[str, str], table: Table
) -> Listing:
    shown = rows.assign(taxon=rows["taxon"].map(table.display), term=rows["term"].replace(meanings))
    if "bound" in shown:
        shown["bound"] = shown["bound"].map({True: "at least", False: "measured"})
        shown = shown.replace([float("inf"), -float("inf")], float("nan"))
    shown = shown[[name for name in HEADINGS if name in shown]]
    return Listing(caption, shown.rename(columns=HEADINGS), f"effects/{file}")


def _methods(found: Effects) -> str:
    design = found.dataset.design
    batches = [name for name in design.found if name in design.covariates]
    terms = series([*found.overall["term"].unique(), *batches])
    levels = series(map(str, design.clusters))
    intercepts = f", with random intercepts for {levels}" if levels else ""
    scale = (
        f"Abundances were scaled to the total load ({found.load})."
        if found.load
        else "One shift of scale that all taxa share was integrated out, so that changes are "
        "relative to the typical taxon."
    )
    return (
        f"Each taxon's latent normal scores, which allow for depth and zeros, were regressed on "
        f"{terms} in {found.samples:,} samples{intercepts}. "
        f"Variances were robust to clustering and to unequal spread ({BELL_MCCAFFREY.cited}), over "
        f"{count(found.units, 'independent unit')}. {scale} Taxa were selected within each "
        f"comparison by the chance of a wrong sign ({STEPHENS.cited}), at a false discovery rate "
        f"of {100 * found.fdr:g}%."
    )
