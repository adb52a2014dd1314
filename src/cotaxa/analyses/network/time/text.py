"""What the network's section says when the samples have times."""

import numpy as np
import pandas as pd

from cotaxa.analyses.network.result import Network, TimeSeries
from cotaxa.analyses.network.wording import (
    OUT_OF_REACH,
    clearest,
    goes_with,
    listing,
    named_first,
    percent,
    weakest_found,
)
from cotaxa.analyses.section import Listing, Part
from cotaxa.analyses.wording import count
from cotaxa.analyses.wording import series as in_series
from cotaxa.study.times import duration
from cotaxa.tables.table import Table

SHOWN = 3


def lag_in_words(series: TimeSeries) -> str:
    return duration(series.lag, series.unit, series.column)


def finding(found: Network, table: Table) -> str:
    """The networks in time, which lead the first screen. Empty if there are none."""
    if (series := found.time) is None or not series.networks:
        return ""
    within = series.networks["within"].selected
    where = "within subjects" if series.subjects > 1 else "within the series"
    text = (
        f"Among {len(found.taxa)} taxa, {count(len(within), 'pair')} "
        f"change{'s' * (len(within) == 1)} together {where}"
    )
    if between := series.networks.get("between"):
        pairs = len(between.selected)
        text += f", and {pairs or 'none'} go{'es' * (pairs < 2)} together between subjects"
    text += f", at a false discovery rate of {percent(found.fdr)}."
    for edge in clearest(within).head(1).itertuples():
        text += f" Most clearly {where}, {goes_with(edge, table, 'partial correlation ')}."
    return text


def _predictions(series: TimeSeries, table: Table) -> str:
    if "lagged" in series.skipped:
        return ""
    lagged, later = series.lagged[series.lagged["selected"]], f"{lag_in_words(series)} later"
    if lagged.empty:
        return f"No taxon was shown to predict another {later}."
    text = f"In {count(len(lagged), 'pair')}, one taxon predicts the other {later}."
    for edge in lagged[~lagged["unclassified"]].head(1).itertuples():
        source, target = table.labels[edge.source], table.labels[edge.target]
        direction = "more" if edge.coefficient > 0 else "less"
        text += f" Most clearly, more {source} predicts {direction} {target}."
    return text


def limit(found: Network) -> str:
    """What the networks in time could have shown. Empty if there are none."""
    if (series := found.time) is None or not series.networks:
        return ""
    reaches = {name: own.power.smallest_detectable for name, own in series.networks.items()}
    whose = f"of {count(series.subjects, 'subject')}" if series.subjects > 1 else "in one series"
    sizes = [
        f"about {size:.2f}" + f" {name} subjects" * (series.subjects > 1)
        for name, size in reaches.items()
        if size < OUT_OF_REACH
    ]
    reach = f"associations weaker than {', or '.join(sizes)}"
    if not sizes:
        reach = "even the strongest associations"
    elif len(sizes) > 1:
        reach += ","
    elif len(reaches) > 1:
        reach += f", and nearly all {max(reaches, key=reaches.__getitem__)} them,"
    return (
        f"With {series.visits:,} visits {whose}, {reach} would often be missed in a typical pair."
        + weakest_found(series.networks["within"].selected, reaches["within"])
    )


def alerts(found: Network) -> list[str]:
    if (series := found.time) is None:
        return []
    if series.crowded:
        return [
            f"The {series.samples:,} samples were taken as one series with {series.visits:,} "
            f"values of {series.column!r}, and those of one time were averaged. If they come from "
            "several subjects, name the column that tells them apart as the subject."
        ]
    if not series.networks:
        return [f"No network in time was estimated. {series.skipped['within']}"]
    return []


def listings(found: Network, table: Table) -> list[Listing]:
    """The networks within and between subjects, which lead the section as they do its finding."""
    return [
        each
        for name, own in (found.time.networks if found.time else {}).items()
        for each in _listed(f"Associations {name} subjects", own.edges, name, table)
    ]


def _listed(caption: str, rows: pd.DataFrame, name: str, table: Table) -> list[Listing]:
    rows = named_first(rows[rows["selected"]]).drop(columns=["p", "explained_by"], errors="ignore")
    return [listing(caption, rows, f"{name}.tsv", table)] if len(rows) else []


def parts(found: Network, table: Table) -> list[Part]:
    if (series := found.time) is None:
        return []
    figures = ["network_trajectories", "network_dynamics"]
    if not series.networks:
        return [Part("Each taxon over time", figures=figures)]
    overall = (
        "The network of all samples, adjusted for time, has "
        f"{count(len(found.selected), 'association')}. It mixes lasting differences with changes "
        "from visit to visit. Modules, hubs, gradients and comparisons of groups refer to that one."
    )
    lagged = _listed(
        f"Predictive edges over {lag_in_words(series)}", series.lagged, "lagged", table
    )
    dynamics = series.dynamics.dropna(axis="columns", how="all")
    courses = [listing("How each taxon varies in time", dynamics, "dynamics.tsv", table)]
    return [
        Part("Within and between subjects", "", [_levels(series), overall], ["network_time"]),
        Part(
            "From one visit to the next",
            _predictions(series, table),
            [_lagged(series)],
            ["network_lagged"],
            lagged,
        ),
        Part("Each taxon over time", "", [_dynamics(series, table)], figures, courses),
    ]


def facts(found: Network) -> dict[str, list[str]]:
    """By taxon, how it varies in time."""
    if (series := found.time) is None:
        return {}
    forms = {
        "persistence": "Of a departure from its usual level, {0:.0%} is still there {lag} later.",
        "between_share": "Lasting differences between subjects make up {0:.0%} of its variance.",
        "trend_share": "The shared trend in time explains {0:.0%} of its variance.",
    }
    lag = lag_in_words(series)
    return {
        taxon: [forms[name].format(value, lag=lag) for name, value in row.dropna().items()]
        for taxon, row in series.dynamics.set_index("taxon")[list(forms)].iterrows()
    }


def methods(found: Network) -> str:
    if (series := found.time) is None or not series.networks:
        return ""
    text = (
        f" For the analysis in time ({series.column}; {series.visits:,} visits of "
        f"{count(series.subjects, 'subject')}), a shared piecewise linear trend was removed from "
        "the latent scores, and each taxon was modelled as a subject's level with drift, a "
        "continuous-time autoregression and white noise, by restricted likelihood and a Kalman "
        "filter. The network within subjects was estimated from the errors of prediction"
    )
    if "between" in series.networks:
        text += ", and that between subjects from the levels"
    if "lagged" not in series.skipped:
        text += (
            f". Lagged coefficients, at a lag of {lag_in_words(series)}, came from regressing "
            "those errors on the other taxa's past, in the same mixed model"
        )
    return f"{text}. The false discovery rate was controlled in each network separately."


def _levels(series: TimeSeries) -> str:
    within, (shortest, longest) = series.networks["within"], series.gaps
    spacing = f"Visits are typically {lag_in_words(series)} apart"
    if shortest < longest:
        most = duration(longest, series.unit, series.column)
        spacing += f" (four in five from {shortest:.3g} to {most})"
    if pooled := series.samples - series.visits:
        spacing += f", and samples that repeat a subject's visit ({pooled:,}) were averaged with it"
    levels = (
        f"{spacing}. The course in time that subjects share was taken out first, since taxa that "
        "merely follow the same trend are not associated. Within subjects, two taxa are associated "
        "if they depart together from what earlier visits predicted: "
        f"{count(len(within.selected), 'pair')} here. "
    )
    if between := series.networks.get("between"):
        shared = len(between.selected.merge(within.selected, on=["taxon_a", "taxon_b"]))
        levels += (
            "Between subjects, they are associated if those who carry more of one over the whole "
            f"study carry more, or less, of the other: {count(len(between.selected), 'pair')}"
            + f", including {shared} found within subjects too" * bool(shared)
            + f". That network has only the {series.subjects:,} subjects to go on."
        )
    else:
        levels += f"There is no network between subjects. {series.skipped['between']}"
    return levels


def _lagged(series: TimeSeries) -> str:
    if "lagged" in series.skipped:
        return f"There is no lagged network. {series.skipped['lagged']}"
    rows = series.lagged
    return (
        f"A lagged edge says that one taxon now predicts another {lag_in_words(series)} later, "
        f"beyond what that taxon's own past does: {count(int(rows['selected'].sum()), 'edge')} "
        "here. It is predictive only: both taxa may follow something that was not measured, the "
        "one sooner than the other. Its coefficient is in standard deviations of latent abundance, "
        f"and is typically known to within {np.median(rows['ci_high'] - rows['ci_low']) / 2:.2f}."
    )


def _dynamics(series: TimeSeries, table: Table) -> str:
    rows, sentences = series.dynamics.set_index("taxon"), []
    meanings = {
        "persistence": "Persistence is how much of a taxon's departure from its usual level is "
        f"still there {lag_in_words(series)} later",
        "between_share": "Lasting differences between subjects make up a share of a taxon's "
        "variance, once the trend is taken out",
        "trend_share": "The trend that subjects share explains a share of it",
    }
    for name, meaning in meanings.items():
        if (values := rows[name].dropna()).size:
            top = [f"{table.labels[t]} ({v:.2f})" for t, v in values.nlargest(SHOWN).items()]
            most = f", and most in {in_series(top)}" * bool(values.max() >= 0.05)
            sentences.append(f"{meaning}: {values.median():.2f} in the median taxon{most}.")
    return " ".join(sentences)
