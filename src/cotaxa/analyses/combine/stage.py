"""Combining the findings of several studies, and the files that hold the result."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtri

from cotaxa.analyses.combine import Settings
from cotaxa.analyses.combine.matching import match_taxa, match_terms
from cotaxa.analyses.combine.pooling import pool
from cotaxa.analyses.combine.result import Combined
from cotaxa.analyses.combine.studies import Study, as_study
from cotaxa.analyses.effects.result import Effects
from cotaxa.analyses.network.result import Network
from cotaxa.errors import CotaxaError
from cotaxa.files import PathLike, write_tsv

_POOLED = ["ci_low", "ci_high", "p", "q", "selected", "studies", "heterogeneity", "verdict"]
_POOLED += ["agreeing", "found_by", "others_p", "standardised", "standardised_error"]
COLUMNS = ["taxon", "label", "term", "log2_fold_change", *_POOLED, "bound", "meaning"]
COLUMNS += ["covariate", "level", "reference"]
EDGE_COLUMNS = ["taxon_a", "taxon_b", "label_a", "label_b", "partial_correlation", *_POOLED]
STUDY_COLUMNS = ["taxon", "label", "term", "study", "log2_fold_change", "ci_low", "ci_high", "p"]
STUDY_COLUMNS += ["selected", "bound"]
FILES = {"effects": "table", "edges": "edges", "by_study": "by_study", "unmatched": "unmatched"}


def combine(studies: Mapping[str, Effects | Network | PathLike], fdr: float = 0.05) -> Combined:
    """Combine the effects, and the networks, of independent studies by random effects.

    Parameters
    ----------
    studies : dict
        By name, results of `effects` or of `network`, or the results folders of finished runs.
    fdr : float, default 0.05
        The false discovery rate of `selected`, within each term and among the edges.

    Returns
    -------
    Combined
        Its `table` has a row for each taxon and term that two studies share, and its `edges` for
        each such pair of taxa.

    Notes
    -----
    Taxa are matched by name or lineage, and groups by name. A finding is selected only if the other
    studies show it without the one that supports it most. docs/methods/combine.md has the method.

    Examples
    --------
    >>> from cotaxa import effects
    >>> rng, arms = np.random.default_rng(0), ["control"] * 30 + ["case"] * 30
    >>> abundance = rng.lognormal(4, 0.7, (2, 60, 20))
    >>> abundance[:, 30:, 3] *= 4
    >>> paris, boston = (effects(rng.poisson(each), group=arms) for each in abundance)
    >>> combine({"paris": paris, "boston": boston}).table.query("selected")[["taxon", "studies"]]
       taxon  studies
    0      3        2
    """
    if not isinstance(studies, Mapping):
        raise CotaxaError("Give each study a name, as in combine({'paris': one, 'boston': other}).")
    named = {str(name): as_study(str(name), each) for name, each in studies.items()}
    return run(named, Settings(fdr=fdr))


def run(studies: Mapping[str, Study], settings: Settings) -> Combined:
    tested = {name: each for name, each in studies.items() if each.effects is not None}
    linked = {name: each for name, each in studies.items() if each.edges is not None}
    if max(len(tested), len(linked)) < 2:
        raise CotaxaError(
            "Combining needs at least two studies with effects, or two with networks."
        )
    studies = {name: each for name, each in studies.items() if name in tested | linked}
    checks, taxa = tuple(_overlaps(studies)), match_taxa(studies)
    named = taxa.drop_duplicates("key").set_index("key")[["taxon", "label"]]
    keys = {name: own.set_index("taxon")["key"] for name, own in taxa.groupby("study")}
    table, by_study, edges = (
        pd.DataFrame(columns=c) for c in (COLUMNS, STUDY_COLUMNS, EDGE_COLUMNS)
    )
    alone = [taxa[~taxa["is_matched"]].rename(columns={"taxon": "id"}).assign(kind="taxon")]
    if len(tested) > 1:
        terms = match_terms(tested)
        table, by_study = _effects(tested, keys, terms[terms["is_matched"]], named, settings.fdr)
        lacking = terms[~terms["is_matched"]].rename(columns={"term": "id", "meaning": "label"})
        alone.append(lacking.assign(kind="term"))
    if len(linked) > 1:
        edges = _edges(linked, keys, named, settings.fdr)
    unmatched = pd.concat(alone, ignore_index=True)[["study", "kind", "id", "label"]]
    finds = {name: _findings(each) for name, each in studies.items()}
    unmatched["findings"] = [
        finds[s].get(i, 0) for s, i in zip(unmatched["study"], unmatched["id"], strict=True)
    ]
    table, edges = (each.astype({"selected": bool}) for each in (table, edges))
    return Combined(table, edges, by_study, unmatched, tuple(studies), checks, settings.fdr)


def write(result: Combined, folder: Path) -> None:
    for name, part in FILES.items():
        write_tsv(getattr(result, part), folder / f"{name}.tsv")


def _effects(
    studies: Mapping[str, Study],
    keys: Mapping[str, pd.Series],
    terms: pd.DataFrame,
    named: pd.DataFrame,
    fdr: float,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    tables, parts = [], []
    for _, same in terms.groupby("key", sort=False):
        each = zip(same["study"], same["term"], same["sign"], strict=True)
        rows = pd.concat(_turned(studies[n], t, s, keys[n]).assign(study=n) for n, t, s in each)
        first = same.iloc[0][["term", "meaning", "covariate", "level", "reference"]]
        pooled = pool(rows, fdr).join(named).assign(**first)
        pooled["ci_low"] = pooled["ci_low"].mask(pooled["bound"] & (pooled["size"] < 0), -np.inf)
        pooled["ci_high"] = pooled["ci_high"].mask(pooled["bound"] & (pooled["size"] > 0), np.inf)
        tables.append(pooled)
        parts.append(rows[rows["item"].isin(pooled.index)].join(named, on="item").assign(**first))
    table, by_study = (
        pd.concat(each, ignore_index=True).rename(columns={"size": "log2_fold_change"})
        for each in (tables, parts)
    )
    return table[COLUMNS], by_study[STUDY_COLUMNS]


def _turned(study: Study, term: str, sign: float, keys: pd.Series) -> pd.DataFrame:
    """A term's rows for `pool`. An error is widened so that a normal test gives the study's p."""
    assert study.effects is not None
    rows = study.effects[study.effects["term"] == term]
    error = rows["standardised"].abs() / -ndtri(rows["p"].clip(upper=0.999) / 2)
    ends = sign * rows[["ci_low", "ci_high"]]
    return rows[["p", "selected", "bound"]].assign(
        item=rows["taxon"].map(keys),
        estimate=sign * rows["standardised"],
        error=np.maximum(error, rows["standardised_error"]),
        size=sign * rows["log2_fold_change"],
        ci_low=ends.min(axis="columns"),
        ci_high=ends.max(axis="columns"),
    )


def _edges(
    studies: Mapping[str, Study], keys: Mapping[str, pd.Series], named: pd.DataFrame, fdr: float
) -> pd.DataFrame:
    frames = []
    for name, study in studies.items():
        assert study.edges is not None
        a, b = (study.edges[end].map(keys[name]) for end in ("taxon_a", "taxon_b"))
        rows = study.edges.rename(
            columns={"standard_error": "error", "partial_correlation": "size"}
        )
        pairs = np.minimum(a, b) * len(named) + np.maximum(a, b)
        rows = rows[["estimate", "error", "size", "selected"]].assign(item=pairs, study=name)
        frames.append(rows.assign(bound=False).dropna())
    pooled = pool(pd.concat(frames), fdr).rename(columns={"size": "partial_correlation"})
    for end, places in zip("ab", np.divmod(pooled.index.to_numpy(), len(named)), strict=True):
        pooled[[f"taxon_{end}", f"label_{end}"]] = named.loc[places].to_numpy()
    sizes = ["partial_correlation", "ci_low", "ci_high"]
    return pooled.assign(**pooled[sizes].clip(-1, 1))[EDGE_COLUMNS].reset_index(drop=True)


def _findings(study: Study) -> pd.Series:
    """How many of a study's changes and edges each of its taxa and terms has."""
    frames = (each[each["selected"]] for each in (study.effects, study.edges) if each is not None)
    ids = (
        each.filter(["taxon", "term", "taxon_a", "taxon_b"]).to_numpy().ravel() for each in frames
    )
    return pd.Series(np.concatenate([each.astype(object) for each in ids])).value_counts()


def _overlaps(studies: Mapping[str, Study]) -> Iterator[str]:
    """Samples that stand in two studies would confirm themselves."""
    for (one, a), (other, b) in combinations(studies.items(), 2):
        shared = len(a.samples & b.samples)
        results = ((a.effects, b.effects), (a.edges, b.edges))
        is_copy = any(x is not None and y is not None and x["p"].equals(y["p"]) for x, y in results)
        if is_copy or (shared and a.source and a.source == b.source):
            raise CotaxaError(
                f"{one!r} and {other!r} have the same samples, so one cannot confirm the other. "
                "Combine only independent studies."
            )
        if shared > min(len(a.samples), len(b.samples)) / 2:
            yield (
                f"{one!r} and {other!r} share {shared:,} values of sample_id. If those are the "
                "same samples, they confirm themselves."
            )
