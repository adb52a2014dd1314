"""The report's section on community types."""

import numpy as np

from cotaxa.analyses.mixtures.clusters import PERMUTATIONS
from cotaxa.analyses.mixtures.drivers import percent
from cotaxa.analyses.mixtures.listings import type_listings
from cotaxa.analyses.mixtures.selection import favourites
from cotaxa.analyses.mixtures.separation import FEWEST_SUBJECTS, FEWEST_TAXA, Separation
from cotaxa.analyses.mixtures.stage import MixtureResult
from cotaxa.analyses.mixtures.text_moves import describe_moves
from cotaxa.analyses.mixtures.types import CommunityTypes
from cotaxa.analyses.references import HOLMES, SHAIKH_BEYENE
from cotaxa.analyses.section import Listing, Part, Section
from cotaxa.analyses.wording import p_value, series
from cotaxa.tables.table import Table

TITLE = "Community types"
STABLE = 0.75
SURE = 0.9
FEW_SUBJECTS = 40
FEW_TAXA = 10
LEVEL = 0.05


def section(result: MixtureResult, table: Table) -> Section:
    if (types := result.types) is None:
        sentence = f"The search for community types was skipped: {result.skipped}."
        return Section(TITLE, finding=sentence)
    listings = dict(type_listings(result, types, table))

    def listed(*names: str) -> list[Listing]:
        return [listings[name] for name in names if name in listings]

    several, shown = types.mixture.k > 1, ["mixture_ordination", "mixture_heat_map"]
    parts = [
        Part(
            "What marks each type" if several else "The samples",
            paragraphs=[*types.descriptions, _certainty(types)] * several,
            figures=shown,
            listings=listed("clusters", "drivers", "contrasts", "assignments"),
        ),
        *_against_group(result, types),
        *([] if result.moves is None else [describe_moves(result.moves)]),
        Part(
            "How many types, and how stable",
            paragraphs=[_choice(result, types), _stability(result, types) if several else ""],
            figures=["mixture_selection"],
            listings=listed("selection"),
            folded=True,
        ),
        Part(
            "Taxa that are equally abundant within a type",
            paragraphs=[_equalities(types)],
            figures=["mixture_blocks", "mixture_fitness"],
            listings=listed("equalities"),
            folded=True,
        ),
    ]
    return Section(
        TITLE,
        finding=_finding(result, types),
        limit=_limit(types),
        paragraphs=[*_counts_from(result, types), _separation(result, types) if several else ""],
        parts=parts,
        facts=_facts(types) if several else {},
        methods=_methods(result, types),
        references=[HOLMES, SHAIKH_BEYENE],
    )


def _facts(types: CommunityTypes) -> dict[str, list[str]]:
    shares = types.drivers.pivot(index="taxon", columns="cluster", values="share")
    return {
        str(taxon): [
            f"Its mean share is highest in type {row.idxmax()} ({percent(row.max())}) and lowest "
            f"in type {row.idxmin()} ({percent(row.min())})."
        ]
        for taxon, row in shares.iterrows()
    }


def _finding(result: MixtureResult, types: CommunityTypes) -> str:
    k, sizes = types.mixture.k, types.clusters["samples"]
    if k == 1 and types.subjects < FEW_SUBJECTS:
        text = (
            f"None was found, but with so few {_units(result)} real groups can be missed. "
            "The samples are described as one community type."
        )
    elif k == 1:
        text = "No distinct ones: the samples are described as one community type."
    else:
        spread = series(f"{n:,}" for n in sizes) if k <= 5 else f"{min(sizes):,} to {max(sizes):,}"
        if types.distinct:
            text = (
                f"Yes: the samples fall into distinct types ({_p(types.separation)} against one "
                f"continuous population). The best description has {k} types, of {spread} samples."
            )
        elif np.isnan(types.pvalue):
            text = (
                f"Unclear: the samples can be cut into {k} parts, of {spread} samples, but there "
                f"are too few {_units(result)} or taxa to tell whether those are separate groups."
            )
        else:
            text = (
                f"No distinct ones: the samples are a continuum, cut into {k} parts of {spread} "
                "samples. They are no more clustered than one population "
                f"would be ({_p(types.separation)})."
            )
            if types.separation.samples < FEW_SUBJECTS or len(types.mixture.taxa) < FEW_TAXA:
                text += f" With so few {_units(result)} or taxa, real groups can be missed."
        if types.distinct and types.clusters["stability"].notna().all():
            stable = int((types.clusters["stability"] >= STABLE).sum())
            count = {0: "None is", 1: "One is", k: "All are"}.get(stable, f"{stable} are")
            text += f" {count} stable under resampling."
    if types.distinct and set(favourites(types.selection).values()) != {k}:
        text += " Criteria disagree on the number."
    if types.distinct and k == len(types.selection):
        text += " No larger number was tried."
    return text


def _preferences(types: CommunityTypes) -> str:
    by_k: dict[int, list[str]] = {}
    for name, k in favourites(types.selection).items():
        by_k.setdefault(k, []).append(name)
    return "; ".join(
        f"{series(names)} prefer{'s' * (len(names) == 1)} {k}" for k, names in sorted(by_k.items())
    )


def _limit(types: CommunityTypes) -> str:
    if types.subjects < FEWEST_SUBJECTS:
        return f"Community types cannot be shown in fewer than {FEWEST_SUBJECTS} subjects."
    # A type of share p is missing from all of n subjects with chance (1 - p)^n.
    rarest = 1 - 0.05 ** (1 / types.subjects)
    return (
        f"A community type found in under {100 * rarest:.2g}% of subjects could be missing "
        "altogether, and groups that overlap widely look like a continuum."
    )


def _choice(result: MixtureResult, types: CommunityTypes) -> str:
    rows, k = types.selection, types.mixture.k
    largest, preferred = len(rows), favourites(types.selection)
    agree = "agree" if len(set(preferred.values())) == 1 else "disagree"
    text = (
        f"Mixtures of up to {largest} types were fitted. The criteria {agree}: "
        f"{_preferences(types)}. "
    )
    if result.settings.k:
        text += f"The settings fix the number at {k}."
    elif k == 1 and types.separation.samples:
        text += (
            f"We report 1: the {types.subjects} subjects are no more clustered than one population "
            f"({_p(types.separation)}), and with so few, more types would be sets of individuals."
        )
    elif types.subjects == 1:
        text += (
            f"All samples are from one subject, so none could be held out, and Laplace alone chose "
            f"{k}. It counts repeats as independent, and may find too many types."
        )
    else:
        text += (
            f"We report {k}: the best by Laplace among the numbers that predict held-out "
            f"{_units(result)} clearly better than every smaller number does."
        )
    at_edge = [name for name, best in preferred.items() if best == largest]
    if largest > 1 and (at_edge or k == largest):
        text += (
            f" The best number by {series(at_edge) or 'this rule'} is the largest tried, so a "
            "larger one may fit better: raise the setting max_k, under mixtures, to see."
        )
    if len(empty := rows.loc[rows["laplace"].isna(), "k"]):
        text += f" With {series(map(str, empty))} types, the best fit leaves a type empty."
    return text


def _separation(result: MixtureResult, types: CommunityTypes) -> str:
    test, k = types.separation, types.mixture.k
    text = "A mixture cuts even one continuous population into parts, so the cut itself is tested. "
    if np.isnan(test.pvalue):
        least = f"{FEWEST_SUBJECTS} {_units(result)} and {FEWEST_TAXA} taxa"
        return f"{text}That was not possible here: it needs {least}."
    text += (
        f"We simulated {test.null_distribution.size} tables from a single population, fitted to "
        f"{_tested(result, types)} and free to lie along a gradient. "
    )
    if types.distinct:
        return text + (
            f"The data are more clustered than one population ({_p(test)}), "
            "so there are several."
            + f" Some of the {k} types may still be parts of one: see the ordination."
            * (k > 2)
        )
    return text + (
        f"The data are no more clustered than one population ({_p(test)}). The {k} parts, "
        "called types below, summarise the samples, but no gap between them was found. "
        "Groups that overlap widely would look the same."
    )


def _tested(result: MixtureResult, types: CommunityTypes) -> str:
    count, total = types.separation.samples, len(types.assignments)
    if count == total:
        return f"all {total:,} samples"
    independent = "" if result.subject is None else " independent ones"
    return f"{count:,}{independent} of the {total:,} samples"


def _p(test: Separation) -> str:
    return p_value(test.pvalue, 1 / (test.null_distribution.size + 1))


def _certainty(types: CommunityTypes) -> str:
    sure = (types.assignments["probability"] >= SURE).mean()
    return (
        f"These percentages are mean shares of the reads. {sure:.0%} of the samples belong to one "
        f"type with a probability of {SURE:.0%} or more."
    )


def _counts_from(result: MixtureResult, types: CommunityTypes) -> list[str]:
    return {
        "recovered": ["Proportions were made counts, at the depths that their least values imply."],
        "depth": [f"Proportions were rounded to counts at {result.settings.depth or 0:,} reads."],
    }.get(types.counts_from, [])


def _stability(result: MixtureResult, types: CommunityTypes) -> str:
    stability = types.clusters["stability"]
    if stability.isna().any():
        return "Stability could not be measured: it needs two or more subjects."
    reached = " to ".join(dict.fromkeys(f"{each:.2f}" for each in (min(stability), max(stability))))
    weak = [str(number) for number in types.clusters.loc[stability < STABLE, "cluster"]]
    text = (
        f"The mixture was fitted afresh {result.settings.resamples} times, each to a random half "
        f"of the {_units(result)}. A type's stability is its mean overlap (Jaccard index) with its "
        f"best match, where 1 is the same samples every time. It is {reached}."
    )
    if weak:
        text += (
            f" We call {STABLE} or more stable, so treat the borders of "
            f"type{'s' * (len(weak) > 1)} {series(weak)} as uncertain."
        )
    return text


def _against_group(result: MixtureResult, types: CommunityTypes) -> list[Part]:
    if (crossed := types.grouping) is None or types.mixture.k == 1:
        return []
    title, figures = "Types by group", ["mixture_groups"]
    if np.isnan(crossed.pvalue):
        text = f"Types were not tested against {result.group}: that needs two groups and two types."
        return [Part(title, paragraphs=[text], figures=figures)]
    test = p_value(crossed.pvalue, 1 / (PERMUTATIONS + 1))
    finding = f"The types' frequencies do not clearly differ by {result.group} ({test})."
    if crossed.pvalue <= LEVEL:
        counts = crossed.counts.to_numpy()
        inside = counts / counts.sum(axis=1, keepdims=True)
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0) / counts.sum())
        excess = (counts - expected) / np.sqrt(np.maximum(expected, 1))
        row, column = np.unravel_index(excess.argmax(), counts.shape)
        others = np.delete(counts, row, axis=0)
        finding = (
            f"The types' frequencies differ by {result.group} ({test}): type "
            f"{crossed.counts.columns[column]} holds {inside[row, column]:.0%} of the samples of "
            f"{crossed.counts.index[row]}, and {others[:, column].sum() / others.sum():.0%} of "
            "the others."
        )
    text = (
        f"The test shuffled the groups among the {_units(result)} {PERMUTATIONS:,} times. The "
        f"strength of the link, from 0 to 1, is {crossed.cramers_v:.2f} (Cramér's V)."
    )
    if unknown := len(types.assignments) - crossed.counts.to_numpy().sum():
        text += f" Samples with no value in that column ({unknown:,}) are left out of this test."
    return [Part(title, finding, [text], figures)]


def _equalities(types: CommunityTypes) -> str:
    found, model = types.equalities, types.mixture
    blocks = sum(map(len, found.blocks))
    if blocks == model.alpha.size:
        return "No two taxa in a type are near enough in abundance to share a parameter."
    return (
        "Within a type, some taxa are about equally abundant, as far as this table can tell. "
        f"Letting them share a parameter reduces {model.alpha.size:,} alphas to {blocks:,} and "
        f"lowers BIC by {found.gain:,.1f}. As a yardstick, the best grouping of neighbours in "
        f"abundance lowers it by {found.yardstick:,.1f}. Sharing a block is about abundance alone: "
        "it is no evidence that taxa interact or occur together."
    )


def _methods(result: MixtureResult, types: CommunityTypes) -> str:
    settings = result.settings
    rule = (
        f"The number of components was set to {settings.k}."
        if settings.k
        else "The number of components minimised the Laplace approximation to the negative log "
        "evidence"
        + (
            f", among those whose {min(settings.folds, types.subjects)}-fold held-out likelihood "
            "exceeded that of every smaller number by more than one standard error, with whole "
            f"{_units(result)} held out."
            if types.subjects > 1
            else "."
        )
    )
    stability = (
        f" Stability was the mean best Jaccard index over {settings.resamples} refits to half of "
        f"the {_units(result)}."
    ) * bool(types.clusters["stability"].notna().all())
    separation = (
        " Clustering was tested against one continuous population by a parametric bootstrap "
        f"({types.separation.null_distribution.size} replicates, on {_tested(result, types)}) "
        "from a Gaussian copula about an evenly sampled gradient, using Wilks' lambda and the "
        "deepest valley between groups, in the principal components and the Laplacian eigenmap of "
        "normal scores." + " As that found no groups, one type was kept." * (types.mixture.k == 1)
    ) * bool(types.separation.null_distribution.size)
    against = (
        f" Types were tested against {result.group} by {PERMUTATIONS:,} permutations of "
        f"{_units(result)}, with Pearson's chi-squared."
    ) * bool(types.grouping is not None and types.grouping.pvalue >= 0)
    return "".join(f"{each} " for each in _counts_from(result, types)) + (
        f"Dirichlet-multinomial mixtures ({HOLMES.cited}) of 1 to {len(types.selection)} "
        "components were fitted by EM under a Gamma(0.1, 0.1) prior, keeping the best of "
        f"{settings.starts} multi-start searches. {rule}{separation}{stability}{against} "
        "Equal alphas were sought by an evolutionary search on the complete-data BIC (after "
        f"{SHAIKH_BEYENE.cited}), with a "
        f"population of {settings.population} and up to "
        f"{max(map(len, types.equalities.histories)) - 1:,} generations."
    )


def _units(result: MixtureResult) -> str:
    return "samples" if result.subject is None else "subjects"
