"""The report's section on associations between taxa."""

import math
from collections.abc import Callable

import pandas as pd

from cotaxa.analyses.network import text_groups, text_modules, text_structure, text_tables
from cotaxa.analyses.network.layers import every_layer
from cotaxa.analyses.network.layout import roles
from cotaxa.analyses.network.result import Network
from cotaxa.analyses.network.stage import NetworkResult, set_aside
from cotaxa.analyses.network.time import text as time_text
from cotaxa.analyses.network.wording import (
    OUT_OF_REACH,
    clearest,
    goes_with,
    listing,
    named_first,
    percent,
    weakest_found,
)
from cotaxa.analyses.references import BLONDEL, STEPHENS
from cotaxa.analyses.section import Graph, Listing, Part, Section
from cotaxa.analyses.wording import count, series
from cotaxa.latent.observations import FEWEST_SUBJECTS
from cotaxa.tables.table import Table

TITLE = "Associations between taxa"
SIZES = (0.1, 0.15, 0.2, 0.3, 0.4, 0.5)
NEAR_MISSES = 10
LONG_PHRASE = 90


def section(result: NetworkResult, table: Table) -> Section:
    found = result.network
    if found is None:
        is_few = result.subject and table.column(result.subject).nunique() < FEWEST_SUBJECTS
        remedy = " If each was sampled many times, --time gives a network within them." * bool(
            is_few
        )
        return Section(TITLE, finding=f"No network was estimated. {result.skipped}{remedy}")
    return Section(
        TITLE,
        finding=time_text.finding(found, table) or _finding(found, table),
        limit=time_text.limit(found) or _limit(found),
        alerts=[
            *time_text.alerts(found),
            *text_groups.alerts(result, found),
            *text_structure.alerts(found),
        ],
        paragraphs=_paragraphs(found),
        graph=_graph(result, found, table),
        listings=[*time_text.listings(found, table), _associations(found, table)],
        parts=[
            *text_tables.parts(found, table),
            *time_text.parts(found, table),
            *text_modules.parts(found, table),
            *text_groups.parts(result, found, table),
            *text_structure.parts(found, table),
            _all_pairs(),
            _reach(found, table),
        ],
        facts=_facts(found, table),
        methods=_methods(result, found) + time_text.methods(found),
        references=[BLONDEL, STEPHENS],
    )


def _finding(found: Network, table: Table) -> str:
    selected, rate = found.selected, f"a false discovery rate of {percent(found.fdr)}"
    if selected.empty:
        return (
            f"No pair among {len(found.taxa)} taxa was shown to be directly associated at {rate}."
        )
    text = (
        f"Among {len(found.taxa)} taxa, {count(len(selected), 'pair')} "
        f"{'is' if len(selected) == 1 else 'are'} directly associated, at {rate}."
    )
    named = clearest(selected)
    if named.empty:
        return f"{text} Each involves an unclassified bin of reads."
    first, *others = named.head(2).itertuples()
    pairs = [goes_with(first, table, "partial correlation ")]
    if len(pairs[0]) < LONG_PHRASE:
        pairs += [goes_with(edge, table) for edge in others]
    return f"{text} Most clearly, {', and '.join(pairs)}."


def _limit(found: Network) -> str:
    power, smallest = found.power, found.power.smallest_detectable
    reach = (
        f"associations weaker than about {smallest:.2f}"
        if smallest < OUT_OF_REACH
        else "even the strongest associations"
    )
    unit, needed = _planning_unit(found)
    subjects = f" of {power.subjects:,} independent {unit}" * (unit != "samples")
    text = (
        f"With {power.samples:,} samples{subjects}, {reach} would often be missed in a typical pair"
    )
    weaker = [size for size in SIZES if size < 0.8 * smallest]
    if weaker and math.isfinite(number := needed(weaker[-1])):
        text += f"; finding those of {weaker[-1]} needs about {_rounded(number):,} {unit}"
    return f"{text}.{weakest_found(found.selected, smallest)}"


def _planning_unit(found: Network) -> tuple[str, Callable[[float], float]]:
    if not FEWEST_SUBJECTS <= found.subjects < found.samples:
        return "samples", found.power.samples_needed
    return "subjects", found.power.subjects_needed


def _paragraphs(found: Network) -> list[str]:
    paragraphs = [
        "Two taxa are directly associated if they rise and fall together, or in opposition, more "
        "than the other taxa explain. The partial correlation measures this, from \u22121 to 1. "
        "It does not show that one acts on the other: both may follow something unmeasured."
    ]
    if len(found.selected):
        paragraphs[0] += f" About {percent(found.fdr)} of those shown are expected to be false."
    if bins := int(found.selected["unclassified"].sum()):
        paragraphs.append(
            f"An unclassified bin is part of {count(bins, 'association')}. Such a bin pools the "
            "reads that could not be named, often those of its partner's own relatives, so these "
            "are flagged and listed last."
        )
    return paragraphs


def _associations(found: Network, table: Table) -> Listing:
    edges = found.edges.drop(columns=["p", "explained_by"])
    if found.selected.empty:
        caption = "The pairs that came closest. None is selected."
        return listing(caption, edges.head(NEAR_MISSES), "edges.tsv", table)
    caption = "Associations in all samples"
    return listing(caption, named_first(edges[edges["selected"]]), "edges.tsv", table)


def _all_pairs() -> Part:
    paragraphs = [
        "Shares must sum to 1, so they look dependent even when the taxa are not. The correlations "
        "here are therefore those of the abundances behind the reads, and differ from those of "
        "the shares. An association's stability is the share of random halves of the data that "
        "show the same sign at p < 0.05."
    ]
    return Part("All pairs", paragraphs=paragraphs, figures=["network_heat_map"], folded=True)


def _reach(found: Network, table: Table) -> Part:
    worth = f"{found.samples:,} samples count as {found.effective_samples:,.0f} independent ones"
    used = [*found.notes, f"For a typical pair of taxa, the {worth}."]
    if len(found.left_out):
        used.append("The samples left out are in network/left_out.tsv.")
    if len(found.set_aside):
        names = [table.display(taxon) for taxon in found.set_aside["taxon"]]
        used.append(f"Set aside as constant or nearly absent: {series(names, 8)}.")
    unit, needed = _planning_unit(found)
    reach = [(size, _rounded(needed(size))) for size in SIZES if math.isfinite(needed(size))]
    return Part(
        "What these samples could have shown",
        paragraphs=[
            f"{_limit(found)} “Often” is more than one time in five. A missing line is "
            "therefore no evidence that two taxa are unrelated.",
            " ".join(used),
        ],
        listings=[
            Listing(
                f"{unit.capitalize()} like these needed to find an association four times in five",
                pd.DataFrame(reach, columns=["Partial correlation", unit.capitalize()]),
            ),
            listing("Taxa set aside", set_aside(found), "set_aside.tsv", table),
        ],
        folded=True,
    )


def _facts(found: Network, table: Table) -> dict[str, list[str]]:
    facts = {
        taxon: [f"It was left out of the network: {reason}."]
        for taxon, reason in zip(found.set_aside["taxon"], found.set_aside["reason"], strict=True)
    }
    for known in (
        text_modules.facts(found),
        text_structure.facts(found),
        text_groups.facts(found, table),
        time_text.facts(found),
    ):
        for taxon, sentences in known.items():
            facts.setdefault(taxon, []).extend(sentences)
    return facts


def _graph(result: NetworkResult, found: Network, table: Table) -> Graph | None:
    if result.positions.empty:
        return None
    about = roles(found, result.positions.index)
    return Graph(result.positions.join(about).rename_axis("id").reset_index(), every_layer(found))


def _methods(result: NetworkResult, found: Network) -> str:
    text = (
        f"Associations among {len(found.taxa)} taxa in {found.samples:,} samples were estimated as "
        "partial correlations in a Gaussian copula on latent abundances, with nonparametric "
        "margins, zeros censored at each sample's detection limit, and each sample's scale unknown."
    )
    units = _planning_unit(found)[0]
    adjusted = list(result.covariates)
    if result.group is not None and found.differences is not None:
        adjusted.append(result.group)
    if adjusted:
        text += f" They were adjusted for {series(dict.fromkeys(adjusted))}."
    if units != "samples":
        text += " Repeated samples were decorrelated by generalised least squares."
    given = result.settings.given_gradients
    components = "their leading components" if given is None else count(given, "component")
    text += text_tables.methods(found) + (
        f" Each taxon was regressed on all the others{f' and on {components}' * (given != 0)} in a "
        "mixed model with a spike-and-slab prior, and each coefficient was tested against the "
        f"spike. Edges were selected at a false sign rate of {percent(found.fdr)} "
        f"({STEPHENS.cited}), with separate priors for taxa of one genus or family where lineages "
        "were known. Modules were found by the Louvain method on absolute partial correlations "
        f"({BLONDEL.cited}), and hubs were taxa whose degree lay in the upper 5% of a Poisson law. "
        f"For stability, the model was refitted to {2 * result.settings.splits} random halves."
    )
    return text + text_groups.methods(found)


def _rounded(number: float) -> int:
    return int(float(f"{number:.2g}"))
