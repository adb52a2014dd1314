"""What a taxon's card says of it, besides its partners, which the page takes from the graph."""

from collections.abc import Iterator
from itertools import chain

import pandas as pd

from cotaxa.analyses.network.result import Network
from cotaxa.analyses.network.text_structure import LEAST_LOADING
from cotaxa.analyses.network.wording import lag_in_words
from cotaxa.analyses.prose import Prose
from cotaxa.analyses.section import TaxonList

MOST_GRADIENTS = 2
MOST_FELLOWS = 20
"""Of the taxa that share a gradient. All pairs of a large table would swell the page."""
Facts = Iterator[tuple[str, str | TaxonList]]


def facts(found: Network) -> dict[str, list[str | TaxonList]]:
    prose = Prose(__file__)
    known: dict[str, list[str | TaxonList]] = {}
    kinds = _roles, _differences, _gradients, _dynamics
    for taxon, fact in chain.from_iterable(kind(prose, found) for kind in kinds):
        known.setdefault(taxon, []).append(fact)
    return known


def _roles(prose: Prose, found: Network) -> Facts:
    for taxon, reason in zip(found.set_aside["taxon"], found.set_aside["reason"], strict=True):
        yield taxon, prose("set_aside", reason)
    for module, own in found.nodes[found.nodes["stable_module"]].groupby("module")["taxon"]:
        for taxon in own:
            yield taxon, TaxonList(prose("module", module, len(own) - 1), list(own[own != taxon]))
    for hub in found.nodes[found.nodes["stable_hub"]].to_dict("records"):
        yield hub["taxon"], prose("hub", hub["hub_stability"])


def _differences(prose: Prose, found: Network) -> Facts:
    if found.differences is None or found.differences.empty:
        return
    rows = _from_both_ends(found.differences[found.differences["selected"]])
    keys = [rows["taxon_a"], rows["group_a"], rows["group_b"], rows["difference"] > 0]
    for (taxon, *how), others in rows.groupby(keys)["taxon_b"]:
        yield taxon, TaxonList(prose("differs", *how, len(others)), list(others))


def _gradients(prose: Prose, found: Network) -> Facts:
    """The gradients that a taxon follows most, each with the taxa that it brings along."""
    sizes = found.loadings.abs()
    leading = sizes.rank(axis="columns", ascending=False, method="first") <= MOST_GRADIENTS
    for name, loadings in found.loadings.items():
        pairs = found.edges.loc[found.edges["explained_by"] == name, ["taxon_a", "taxon_b"]]
        fellows = _from_both_ends(pairs).groupby("taxon_a")["taxon_b"].agg(list)
        followers = loadings[leading[name] & (sizes[name] >= LEAST_LOADING)]
        for taxon, loading in followers.to_dict().items():
            yield taxon, prose("follows", name, loading)
            alike = loadings.loc[fellows.get(taxon, [])] * loading
            for sign in (1, -1):
                if len(own := (sign * alike)[sign * alike > 0]):
                    shown = own.nlargest(MOST_FELLOWS).index
                    text = prose("through", name, sign > 0, len(shown), len(shown) < len(own))
                    yield taxon, TaxonList(text, list(shown))


def _dynamics(prose: Prose, found: Network) -> Facts:
    if (series := found.time) is None:
        return
    for row in series.dynamics.to_dict("records"):
        known = {name: value for name, value in row.items() if pd.notna(value)}
        for sentence in prose.paragraphs("dynamics", known, lag_in_words(series)):
            yield row["taxon"], sentence


def _from_both_ends(pairs: pd.DataFrame) -> pd.DataFrame:
    turned = pairs.rename(columns={"taxon_a": "taxon_b", "taxon_b": "taxon_a"})
    return pd.concat([pairs, turned], ignore_index=True)
