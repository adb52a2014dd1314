"""The report's section on which model describes the table best, and whether it is adequate."""

from collections.abc import Iterator

import pandas as pd

from cotaxa.analyses.goodness.replicates import JointFitTest
from cotaxa.analyses.goodness.result import CompositionResult, ModelComparison
from cotaxa.analyses.models.focus import WHOLE
from cotaxa.analyses.models.text import UNADJUSTED
from cotaxa.analyses.monte_carlo import LEVEL
from cotaxa.analyses.ranks import MOST_PAIRED_TAXA
from cotaxa.analyses.references import DEPENDENCE_STRUCTURE
from cotaxa.analyses.section import Listing, Part, Section
from cotaxa.analyses.wording import p_value, series
from cotaxa.families.counts.mixture.model import DMMixture
from cotaxa.tables.table import Table

TITLE = "Which model fits"
CITED = DEPENDENCE_STRUCTURE.cited
GROSS = 0.8
"""A test that would miss an error this large in a rank correlation shows only gross misfit."""
MOSTLY = 0.5
"""A rejection rate that a true model hardly ever reaches, unlike the paper's 5%."""
MOST_ROWS = 200
MOST_NAMED = 10
ASPECTS = {
    "zeros": "how often taxa are absent",
    "margins": "how abundant taxa are",
    "pairs": "which taxa go together",
    "richness": "the number of taxa in a sample",
    "diversity": "the samples' diversity",
    "clustering": "where the samples crowd together",
}


def section(result: ModelComparison, table: Table) -> Section:
    whole = result.compositions[0]
    ranking, *details = _listings(result)
    about = [_about(result, each) for each in result.compositions if each.best]
    meaning = (
        "A model is what you need to simulate tables like this one, or to put a probability on a "
        "sample. Each family of models is ranked by how well it predicts samples that it was not "
        "fitted to, and tested for whether the data could have come from it. With enough samples "
        "nearly every model is rejected, so what it gets wrong matters more than the p-value."
    )
    how = [
        "For the test, tables are simulated from the fit, each is fitted again, and the p-value is "
        "the share that fit as badly as the data do. A family ties with the top of the ranking if "
        "its gap is within chance, which differs from family to family. Of those tied, the first "
        "that the test does not reject is called best.",
        _about_samples(result),
        _about_steps(result),
        "Log-likelihoods are given for the record. They are on different measures (densities "
        "with and without zeros, and probabilities of counts), so they do not rank the families.",
    ]
    intervals = (
        "The 95% intervals come from resampling the data, and so hold for a rejected model too: "
        f"they cover what the same fit would give with unlimited samples. {UNADJUSTED}"
    )
    quantiles = [f"quantiles_{each.name}" for each in result.compositions]
    parts = [
        Part("How the models were ranked and tested", "", how, [], [ranking], folded=True),
        Part(
            "The best model, in detail",
            "",
            [intervals] * bool(details),
            ["best_model_misfit", *quantiles],
            details,
            folded=True,
        ),
    ]
    return Section(
        TITLE,
        finding=_finding(result, whole, "this table"),
        limit=" ".join(filter(None, [_limit(whole), _sensitivity(whole)])),
        paragraphs=[meaning, *about],
        parts=parts,
        methods=_methods(result),
        references=[DEPENDENCE_STRUCTURE],
        failures=result.failures,
    )


def _finding(result: ModelComparison, compared: CompositionResult, subject: str) -> str:
    titles = result.titles
    if not compared.best:
        return f"No family could be ranked on {subject}. {compared.skipped}".strip()
    count, best = compared.comparison["rank"].count(), titles[compared.best]
    sentence = f"Of {count} families of distributions, the {best} describes {subject} best."
    if count == 1:
        sentence = f"Only the {best} was scored on {subject}."
    return " ".join(filter(None, [sentence, _verdict(result, compared), _ties(compared, titles)]))


def _verdict(result: ModelComparison, compared: CompositionResult) -> str:
    if (test := compared.tests.get(compared.best)) is None:
        return "Its fit could not be tested."
    if test.pvalue <= LEVEL:
        failing = test.aspects[test.aspects["p_adjusted"] <= LEVEL].nlargest(2, "z").index
        missed = series(ASPECTS[each] for each in failing)
        return f"It is not adequate ({_p(test)}): it chiefly misses {missed}."
    some = f" on {test.samples:,} of the samples" * (compared.tested < compared.subjects)
    some += f" for {len(compared.taxa):,} of the taxa" * (len(compared.taxa) < len(compared.labels))
    passed = f"the test of fit{some} does not reject it ({_p(test)})"
    if objection := _objection(result, compared):
        return f"It is not adequate in every respect: {passed}, but {objection}."
    if test.detectable >= GROSS:
        few = f"{test.samples} {_units(compared)}"
        return f"Its fit is unproven: {passed}, but {few} can show only gross misfit."
    return (
        f"It is adequate: {passed}, and would usually catch a rank correlation that is off by "
        f"{test.detectable:.1g}."
    )


def _objection(result: ModelComparison, compared: CompositionResult) -> str:
    """What else in the report speaks against a best family that passed its own test."""
    best = compared.best
    for other in result.compositions[1:] if compared.name == WHOLE else ():
        if (test := other.tests.get(best)) is not None and test.pvalue <= LEVEL:
            return f"that family is rejected for {other.title} ({_p(test)})"
    model = result.models[best, compared.name]
    clustered = isinstance(model, DMMixture) or getattr(model, "n_clusters", 1) > 1
    if compared.name == WHOLE and result.distinct_types and not clustered:
        return "it describes one population, and the samples form distinct types"
    row = compared.comparison.set_index("family").fillna({"rejection_rate_informative": False})
    if row.at[best, "rejection_rate_informative"] and row.at[best, "rejection_rate"] > MOSTLY:
        return f"a published test rejects it in {row.at[best, 'rejection_rate']:.0%} of its repeats"
    return ""


def _sensitivity(compared: CompositionResult) -> str:
    """What a test that did not reject could have missed."""
    test = compared.tests.get(compared.best)
    if test is None or test.pvalue <= LEVEL or test.detectable >= GROSS:
        return ""
    return f"The test of fit can miss an error of under {test.detectable:.1g} in a correlation."


def _rivals(compared: CompositionResult) -> tuple[pd.Series, pd.Series]:
    """The families tied with the best: those that its test does not set apart, and the others."""
    rows = compared.comparison.set_index("family", drop=False)
    tied = rows[rows["tied_with_best"]].drop(compared.best)
    apart = (tied["p_value"] <= LEVEL) & (rows["p_value"][compared.best] > LEVEL)
    return tied["family"][~apart], tied["family"][apart]


def _ties(compared: CompositionResult, titles: dict[str, str]) -> str:
    def named(families: pd.Series) -> str:
        if len(families) > 2:
            return f"{len(families)} others"
        return series(f"the {titles[each]}" for each in families)

    alike, rejected = _rivals(compared)
    parts = [f"with {named(alike)}"] * bool(len(alike))
    parts += [f"with {named(rejected)}, which the test rejects"] * bool(len(rejected))
    return f"In predicting new samples it is tied {', and '.join(parts)}." if parts else ""


def _units(compared: CompositionResult) -> str:
    return "subjects" if compared.subjects < compared.samples else "samples"


def _p(test: JointFitTest) -> str:
    return p_value(test.pvalue, 1 / (test.null_distribution.size + 1))


def _about(result: ModelComparison, compared: CompositionResult) -> str:
    sentences, titles = [], result.titles
    if compared.name == WHOLE:  # its finding opens the report
        borrowed = compared.best == DMMixture.name and result.borrows_mixture
        path = "mixtures/model.json" if borrowed else f"models/{compared.best}.{WHOLE}.json"
        sentences.append(f"The best model is saved as {path}.")
    else:
        parts = [compared.displays[each] for each in compared.taxa]
        listed = series(parts) if len(parts) <= MOST_NAMED else f"{len(parts):,} parts"
        sentences.append(f"{compared.title[0].upper()}{compared.title[1:]} has {listed}.")
        sentences.append(_finding(result, compared, "it"))
    if (test := compared.tests.get(compared.best)) is not None and test.pvalue <= LEVEL:
        failing = test.aspects.index[test.aspects["p_adjusted"] <= LEVEL]
        worst = (
            test.faults.loc[lambda rows: rows["aspect"].isin(failing)]
            .drop_duplicates("aspect")
            .head(3)
        )
        if compared.name == WHOLE and len(worst):
            sentences.append(
                f"On the whole table, the {titles[compared.best]} is furthest off here."
            )
        sentences += [
            f"{f'For {names}, the' if (names := _taxa(row, compared)) else 'The'} {row['measure']} "
            f"is {_value(row, 'observed')}, where the model expects {_value(row, 'expected')} "
            f"({_value(row, 'low')} to {_value(row, 'high')})."
            for _, row in worst.iterrows()
        ]
    return " ".join(sentences)


def _about_samples(result: ModelComparison) -> str:
    compared, sentences = result.compositions[0], []
    if not compared.best:
        return ""
    if compared.subjects < compared.samples:
        sentences.append(
            f"The {compared.samples:,} samples come from {compared.subjects:,} subjects. Tests use "
            "one random sample of each, and folds and resamples keep a subject together."
        )
    if compared.ranked < compared.samples:
        sentences.append(
            f"To bound the time, tests use {compared.tested:,} samples and the ranking "
            f"{compared.ranked:,} (the setting max_samples). Intervals come from resamples of "
            "about that size, rescaled to the whole table."
        )
    if len(compared.taxa) < len(compared.labels):
        sentences.append(
            f"They use the shares among the {len(compared.taxa):,} most abundant taxa. A family "
            "with a parameter for every pair has intervals for those, from a fit pooling the rest."
        )
    if len(compared.taxa) > MOST_PAIRED_TAXA:
        sentences.append(
            f"Pairs and clusters are tested in the {MOST_PAIRED_TAXA} most prevalent taxa."
        )
    if failed := sum(test.failed for each in result.compositions for test in each.tests.values()):
        sentences.append(f"Simulated tables that could not be fitted ({failed}) were drawn again.")
    return " ".join(sentences)


def _about_steps(result: ModelComparison) -> str:
    text = (
        f"The rejection rate is that of Steps 1-4 in the paper that proposed the MSIG ({CITED}): "
        f"how often, in {result.settings.repeats:,} repeats, a Kolmogorov-Smirnov test tells the "
        "model's cdf at the data from its cdf at simulated samples. Its authors accept a model "
        "below 5%, which a true model can miss. It is not a p-value, and"
        " it misses much that the test of fit sees."
    )
    if not all(each.comparison["rejection_rate_informative"].all() for each in result.compositions):
        text += (
            " With many taxa the cdf is about 0 at most samples whatever the fit, and the rate is "
            "then left blank here."
        )
    return text


def _limit(compared: CompositionResult) -> str:
    if not compared.best or not (alike := len(_rivals(compared)[0])):
        return ""
    evidence = f"{compared.subjects:,} {_units(compared)}"
    if compared.ranked < compared.samples:
        evidence = f"the {compared.ranked:,} samples ranked (the setting max_samples)"
    return f"With {evidence}, {alike + 1} families of models cannot be told apart."


def _listings(result: ModelComparison) -> Iterator[Listing]:
    rows = result.table
    shown = {
        "Composition": rows["composition"],
        "Rank": rows["rank"],
        "Family": rows["family"].map(result.titles),
        "Ties with best": rows["tied_with_best"].map({True: "yes", False: "no"}),
        "Held-out score": rows["heldout_score"],
        "Gap to best": rows["gap_to_best"],
        "Its standard error": rows["gap_se"],
        "p-value": rows["p_value"],
        "Fails on": rows["fails_on"],
        "Rejection rate": rows["rejection_rate"].where(
            rows["rejection_rate_informative"].fillna(False)
        ),
        "Log-likelihood": rows["loglik"],
    }
    floors = {"p-value": (1 / (rows["replicates"] + 1)).fillna(0).tolist()}
    yield Listing(
        "The families, by held-out score", pd.DataFrame(shown), "comparison.tsv", floors=floors
    )
    for compared in result.compositions:
        if not compared.best:
            continue
        about = f"the {result.titles[compared.best]} for {compared.title}"
        if compared.best in compared.tests:
            test = compared.tests[compared.best]
            if len(wrong := test.faults.head(MOST_ROWS)):
                yield Listing(f"Where {about} fails", _misfit(wrong, compared), "tests/misfit.tsv")
        if (found := compared.intervals.get(compared.best)) is not None:
            kept = found.parameters.head(MOST_ROWS)
            names = [compared.relabel(name) for name in kept.index]
            yield Listing(
                f"Parameters of {about}" + f" (the first {MOST_ROWS})" * (len(kept) == MOST_ROWS),
                _with_interval("Parameter", names, kept),
                "tests/parameters.tsv",
            )
            kept = found.taus.sort_values("estimate", key=abs, ascending=False).head(MOST_ROWS)
            pairs = [_taxa(row, compared) for _, row in kept.iterrows()]
            yield Listing(
                f"The strongest Kendall's taus of {about}",
                _with_interval("Pair", pairs, kept),
                "tests/taus.tsv",
            )


def _misfit(rows: pd.DataFrame, compared: CompositionResult) -> pd.DataFrame:
    shown = {
        "Taxa": [_taxa(row, compared) for _, row in rows.iterrows()],
        "Measure": rows["measure"],
        "In the data": rows["observed"],
        "Expected": rows["expected"],
        "95% from": rows["low"],
        "to": rows["high"],
        "Misfit (SD)": rows["z"],
    }
    return pd.DataFrame(shown)


def _with_interval(heading: str, names: list[str], rows: pd.DataFrame) -> pd.DataFrame:
    shown = rows[["estimate", "ci_low", "ci_high"]].set_axis(["Estimate", "95% from", "to"], axis=1)
    shown.insert(0, heading, names)
    return shown.reset_index(drop=True)


def _methods(result: ModelComparison) -> str:
    whole, settings = result.compositions[0], result.settings
    steps = (
        f"The repeated two-sample procedure ({CITED}) was run {settings.repeats:,} "
        "times on the fitted cdf."
    )
    if not whole.best:
        return steps
    unit = _units(whole)
    sequenced = " Simulated samples were sequenced at the observed depths."
    if any(model.support != "counts" for model in result.models.values()):
        sequenced += " Families of proportions were corrected for sequencing by indirect inference."
    folds = min(settings.folds, whole.subjects)
    return (
        f"Families were ranked by {folds}-fold cross-validation over {unit}, with the "
        "energy score of standardised log relative abundances plus that of their three leading "
        "principal components. Families not significantly worse than the best (paired one-sided t "
        "tests, Bonferroni, 5%) were declared tied. Goodness of fit was tested on "
        f"{whole.tested:,} independent samples by a parametric bootstrap with "
        f"{'up to ' * settings.stop_early}{settings.replicates} refitted replicates, using the "
        "largest standardised discrepancy in zeros, margins, rank correlations, richness, "
        "Shannon diversity and clustering (Wilks' lambda, gaps between groups and nearest "
        f"neighbours).{sequenced * whole.sequenced} Intervals are Student intervals from "
        f"{settings.resamples} bootstrap resamples of {unit}. {steps}"
    )


def _taxa(row: pd.Series, compared: CompositionResult) -> str:
    ids = row[["taxon_a", "taxon_b"]].dropna()
    return " and ".join(compared.displays[each] for each in ids)


def _value(row: pd.Series, column: str) -> str:
    value = row[column]
    if row["aspect"] in ("zeros", "margins"):
        return f"{float(f'{100 * value:.3g}'):g}%"
    return f"{value:.2f}"
