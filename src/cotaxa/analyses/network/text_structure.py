"""What the report says of hidden gradients, and the pairs that they explain."""

import pandas as pd

from cotaxa.analyses.network.agreement import DEPTH, TOGETHER
from cotaxa.analyses.network.result import Network
from cotaxa.analyses.network.wording import is_quotable, listing, named_first
from cotaxa.analyses.section import Part
from cotaxa.analyses.wording import count, series, signed
from cotaxa.tables.table import Table

MOST_DESCRIBED = 5
MOST_EXPLAINED = 200
LEAST_LOADING = 0.3
TAXA_AT_EACH_END = 3
LEAST_PLAIN = 0.3
"""A column that explains less of a gradient stays off the first screen."""
MOST_AGREEING = 3


def parts(found: Network, table: Table) -> list[Part]:
    explained = _explained(found).head(MOST_EXPLAINED)
    columns = ["taxon_a", "taxon_b", "explained_by", "marginal_correlation"]
    caption = "The strongest pairs that are correlated mainly through a gradient or a covariate"
    agreements = found.agreements.drop(columns="p")
    listings = [
        listing("Metadata that agree with hidden structure", agreements, "agreements.tsv", table),
        listing(caption, explained[columns], "edges.tsv", table),
    ]
    paragraphs = _paragraphs(found, table)
    return [Part("Indirect links", _finding(found), paragraphs, ["network_gradients"], listings)]


def facts(found: Network) -> dict[str, list[str]]:
    """For each taxon, the gradients that it follows."""
    known: dict[str, list[str]] = {}
    agreeing = {name: _agreeing(found, name) for name in found.loadings}
    for taxon, loadings in found.loadings.to_dict("index").items():
        for name in sorted(loadings, key=lambda each: -abs(loadings[each]))[:2]:
            if abs(loadings[name]) >= LEAST_LOADING:
                which = f", which agrees with {agreeing[name]}" * bool(agreeing[name])
                known.setdefault(str(taxon), []).append(
                    f"It follows hidden {name} (loading {signed(loadings[name])}){which}."
                )
    return known


def _finding(found: Network) -> str:
    causes = found.edges["explained_by"].value_counts().drop("", errors="ignore")
    if not (pairs := int(causes.sum())):
        return ""
    leading = causes[causes >= pairs / 5].index[:2].tolist() or [causes.index[0]]
    names = series(f"hidden {name}" if name in found.gradients else name for name in leading)
    which = f"something else, above all {names}" if causes[leading].sum() < pairs else names
    share = f" ({pairs / len(found.edges):.0%} of all)" * (pairs > len(found.edges) / 100)
    verb = "is" if pairs == 1 else "are"
    return f"{count(pairs, 'pair')}{share} {verb} correlated mainly because both follow {which}."


def alerts(found: Network) -> list[str]:
    best = _best(found)
    plain = best.loc[best["agreement"] >= LEAST_PLAIN, "column"].unique()
    if not len(plain):
        return []
    return [
        f"Many taxa follow {series(map(_column, plain), MOST_DESCRIBED)}. See the hidden gradients."
    ]


def _paragraphs(found: Network, table: Table) -> list[str]:
    texts = []
    if number := found.gradients.shape[1]:
        texts.append(
            f"{count(number, 'hidden gradient')} stand{'s' * (number == 1)} out. A gradient is "
            "something undeclared that moves many taxa at once, such as a batch, a habitat or a "
            "type of community." + _together(found)
        )
        texts += [
            _gradient(found, name, table) for name in found.gradients.columns[:MOST_DESCRIBED]
        ]
        if number > MOST_DESCRIBED:
            texts[-1] += " The other gradients are in network/loadings.tsv."
    return texts


def _best(found: Network) -> pd.DataFrame:
    return found.agreements[found.agreements["best"]].set_index("structure")


def _column(name: str) -> str:
    return name if name.startswith(DEPTH) else f"the column {name!r}"


def _together(found: Network) -> str:
    best = _best(found)
    if TOGETHER not in best.index:
        return ""
    column, agreement = best.loc[TOGETHER, ["column", "agreement"]]
    return f" A combination of them agrees best with {_column(column)} (R² {agreement:.2f})."


def _gradient(found: Network, name: str, table: Table) -> str:
    loadings = found.loadings[name]
    text = f"{name.capitalize()} holds {(loadings**2).mean():.0%} of the variance."
    named = loadings[~found.nodes["unclassified"].to_numpy()]
    ends = [
        f"{series(table.labels[end.index])} {verb}{'s' * (len(end) == 1)}"
        for verb, signed in (("rise", named), ("fall", -named))
        if len(end := signed[signed >= LEAST_LOADING].nlargest(TAXA_AT_EACH_END))
    ]
    if ends:
        text += f" Along it {', while '.join(ends)}."
    if agreeing := _agreeing(found, name):
        return f"{text} It agrees with {agreeing}."
    return f"{text} No column of the metadata agrees with it."


def _agreeing(found: Network, gradient: str) -> str:
    rows = found.agreements[found.agreements["structure"] == gradient]
    rows = rows.sort_values(["best", "agreement"], ascending=False)[:MOST_AGREEING]
    pairs = zip(rows["column"], rows["agreement"], strict=True)
    return series(f"{_column(column)} (R² {agreement:.2f})" for column, agreement in pairs)


def _explained(found: Network) -> pd.DataFrame:
    """The strongest first, but those that are poorly measured, or touch a bin, last."""
    rows = found.edges[found.edges["explained_by"] != ""]
    size, precise = rows["marginal_correlation"].abs(), is_quotable(rows, "marginal_correlation")
    rows = rows.assign(size=size, precise=precise)
    return named_first(rows.sort_values(["precise", "size"], ascending=False))
