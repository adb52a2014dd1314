"""What the report says of the groups' networks, and of what is confounded with the group."""

from typing import Any

from cotaxa.analyses.network.result import Network
from cotaxa.analyses.network.samples import FEWEST_GROUP_SAMPLES
from cotaxa.analyses.network.stage import NetworkResult, group_summary
from cotaxa.analyses.network.wording import OUT_OF_REACH, listing, named_first, pair, percent
from cotaxa.analyses.section import Listing, Part
from cotaxa.analyses.wording import count, p_value, signed
from cotaxa.errors import some
from cotaxa.latent.observations import FEWEST_SUBJECTS
from cotaxa.tables.table import Table

MOST_ALERTS = 3
MOST_FACTS = 3


def parts(result: NetworkResult, found: Network, table: Table) -> list[Part]:
    if result.group is None:
        return []
    part = Part(
        "Between groups",
        _finding(result, found, table),
        _paragraphs(result, found),
        ["network_groups", "network_differences"],
        _listings(result, found, table),
    )
    return [part]


def facts(found: Network, table: Table) -> dict[str, list[str]]:
    known: dict[str, list[str]] = {}
    if found.differences is None or found.differences.empty:
        return known
    for row in found.differences[found.differences["selected"]].to_dict("records"):
        for taxon, other in ((row["taxon_a"], row["taxon_b"]), (row["taxon_b"], row["taxon_a"])):
            if len(own := known.setdefault(taxon, [])) < MOST_FACTS:
                own.append(f"Its association with {table.labels[other]} differs: {_sides(row)}.")
    return known


def _finding(result: NetworkResult, found: Network, table: Table) -> str:
    if found.differences is None or found.comparisons is None or found.differences.empty:
        return (
            f"No two groups of {result.group} are large enough to compare their networks. Each "
            f"needs {FEWEST_GROUP_SAMPLES} samples and {FEWEST_SUBJECTS} subjects, and enough taxa "
            "that occur in that many."
        )
    top = found.comparisons.sort_values("p").iloc[0]
    several = len(found.comparisons) > 1
    test = p_value(top["q"], name="q" if several else "p")
    differing = named_first(found.differences[found.differences["selected"]])
    if not top["q"] <= found.fdr:
        return (
            f"The network was not shown to differ by {result.group} ({test}), but {_reach(found)}."
        )
    which = f", most clearly between {top['group_a']} and {top['group_b']}" * several
    text = f"The network as a whole differs by {result.group}{which} ({test})."
    if differing.empty:
        return f"{text} No single pair stands out."
    text += f" Single pairs show {count(len(differing), 'difference')}"
    first = differing.iloc[0]
    if first["unclassified"]:
        return f"{text}, each with an unclassified bin."
    return f"{text}, clearest for {pair(first, table)} ({_sides(first)})."


def _sides(row: Any) -> str:
    return ", ".join(
        f"{signed(row[f'partial_correlation_{side}'])} in {row[f'group_{side}']}" for side in "ab"
    )


def alerts(result: NetworkResult, found: Network) -> list[str]:
    group, sentences = repr(result.group), []
    rows = found.confounders.to_dict("records")
    if gradients := [row for row in rows if row["kind"] == "gradient"]:
        what = f"Hidden {gradients[0]['name']} lines up with the group {group} (R² "
        if len(gradients) > 1:
            what = f"{len(gradients)} hidden gradients line up with the group {group} (R² up to "
        sentences.append(
            f"{what}{max(row['overlap'] for row in gradients):.2f}). If that is a batch and not "
            "biology, it is confounded with the group: compare network/gradients.tsv with how the "
            "samples were processed."
        )
    for row in rows:
        name, overlap = row["name"], f"R² {row['overlap']:.2f}"
        if row["kind"] == "gradient":
            continue
        if not row["separable"]:
            sentences.append(
                f"The column {name!r} is wholly confounded with the group {group}: each of its "
                "values holds one group only. If it is a batch, no analysis can tell a difference "
                "between the groups from one between the batches."
            )
        else:
            remedy = (
                "It was adjusted for, so the groups' differences rest on few samples."
                if name in result.covariates
                else "If it is a batch, add it to the covariates."
            )
            sentences.append(
                f"The column {name!r} is largely confounded with the group {group} ({overlap}). "
                + remedy
            )
    if more := sentences[MOST_ALERTS:]:
        return [
            *sentences[:MOST_ALERTS],
            f"network/confounders.tsv has {len(more)} more like these.",
        ]
    return sentences


def _paragraphs(result: NetworkResult, found: Network) -> list[str]:
    if found.differences is None or not found.groups:
        return []
    text = f"Networks were estimated for {count(len(found.groups), 'group')} of {result.group}."
    if found.skipped_groups:
        text += f" These have none, as the table of groups explains: {some(found.skipped_groups)}."
    if found.differences.empty:
        return [f"{text} No two groups could be compared."]
    return [
        f"{text} Smaller groups simply show less, so a line that one has and another lacks is not "
        "yet a difference. Two tests decide. That of the networks as a whole adds up many small "
        "differences, and can succeed where no single pair stands out. That of single pairs found "
        f"{count(int(found.differences['selected'].sum()), 'difference')} in "
        f"{len(found.differences):,} comparisons, at a false discovery rate of "
        f"{percent(found.fdr)}; {_reach(found)}."
    ]


def _listings(result: NetworkResult, found: Network, table: Table) -> list[Listing]:
    if found.differences is None or found.comparisons is None:
        return []
    differing = named_first(found.differences[found.differences["selected"]])
    return [
        listing("Groups", group_summary(result), "groups.tsv", table),
        listing("The groups' networks as a whole", found.comparisons, "comparisons.tsv", table),
        listing("Differences between groups", differing, "differences.tsv", table),
    ]


def methods(found: Network) -> str:
    if found.differences is None or found.differences.empty:
        return ""
    return (
        " Groups' partial correlations were estimated under the adjustment of all samples, and "
        "compared by Wald tests with genomic control. Networks were compared as a whole by the sum "
        "of these statistics over the pairs that were associated in both groups pooled (p < 0.05). "
        "Single differences had a false sign rate of their own."
    )


def _reach(found: Network) -> str:
    assert found.comparisons is not None
    smallest = found.comparisons["smallest_detectable"].min()
    if smallest >= OUT_OF_REACH:
        return "groups this small would often hide even the largest difference"
    return f"differences below about {smallest:.2f} would often be missed"
