"""Which taxa, and which comparisons, are the same in several studies."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from cotaxa.analyses.combine.studies import Study
from cotaxa.errors import CotaxaError, some
from cotaxa.study.labels import CONTROLS
from cotaxa.tables.labels import short_id, unique_labels
from cotaxa.tables.lineages import RANKS, clades, names_nothing
from cotaxa.tables.names import HASH, SEQUENCE, fold, words

NAMED = 0.9
"""If this share of a study's names are distinct, its taxa are clades. Otherwise they are OTUs."""
LEAST_SHARED = 0.1
_ANSWERS = {"yes", "y", "true", "t", "positive", "present", "high"}
"""Levels that say nothing without the name of their column."""


def match_taxa(studies: Mapping[str, Study]) -> pd.DataFrame:
    """Each `study` and `taxon` with its `label`, and a `key` that it shares with its matches."""
    frames = [_named(each.taxa).assign(study=name) for name, each in studies.items()]
    taxa = pd.concat(frames, ignore_index=True)
    homonyms = taxa.loc[taxa.duplicated(["study", "key"]), "key"]
    taxa["key"] = taxa["key"].mask(taxa["key"].isin(homonyms), taxa["path"])
    is_alone = taxa.duplicated(["study", "key"], keep=False) | (taxa["key"] == "")
    taxa["key"] = pd.factorize(taxa["key"].mask(is_alone, taxa.index.map("\0{}".format)))[0]
    taxa["is_matched"] = taxa.duplicated("key", keep=False)
    for name, own in taxa.groupby("study", sort=False):
        if own["is_matched"].mean() < LEAST_SHARED:
            others = taxa[taxa["study"] != name]
            raise CotaxaError(
                f"Study {name!r} shares only {own['is_matched'].sum()} of its {len(own)} taxa with "
                f"the others: it has {_kind(own)}, and they have {_kind(others)}. Run all studies "
                "at one rank, as with --rank genus."
            )
    return taxa[["study", "taxon", "label", "key", "is_matched"]]


def match_terms(studies: Mapping[str, Study]) -> pd.DataFrame:
    """Each `study` and `term` with its `key`, and the `sign` that turns it like its first match."""
    tested = {name: each for name, each in studies.items() if each.terms is not None}
    if len({each.is_absolute for each in tested.values()}) > 1:
        absolute = [name for name, each in tested.items() if each.is_absolute]
        raise CotaxaError(
            f"The changes of {some(absolute)} are absolute, and the others' relative. Run all "
            "studies with a load, or all without."
        )
    frames = [_keyed(each.terms).assign(study=name) for name, each in tested.items()]
    terms = pd.concat(frames, ignore_index=True)
    terms["sign"] *= terms.groupby("key")["sign"].transform("first")
    terms["is_matched"] = terms.duplicated("key", keep=False)
    for name, own in terms.groupby("study", sort=False):
        if not own["is_matched"].any():
            others = terms.loc[terms["study"] != name, "meaning"].unique()
            raise CotaxaError(
                f"Study {name!r} has changes {some(own['meaning'])}, and the others "
                f"{some(others)}. Give the groups the same names in each study, and run it again."
            )
    return terms


def _named(taxa: pd.DataFrame) -> pd.DataFrame:
    """A clade goes by its name and a sequence by its hash. An OTU needs its id and its name."""
    ids, names = pd.Series(taxa.index.map(str)), taxa["name"].reset_index(drop=True)
    lineages = [clades(each) for each in taxa["lineage"]]
    steps = [[step for step in each if not names_nothing(step.name)] for each in lineages]
    named = names[~taxa["unclassified"].to_numpy()]
    keys = names.map(fold).mask(names.map(names_nothing), "")
    if named.nunique() < NAMED * len(named):
        keys = keys + " " + ids
    keys = keys.mask(taxa["lineage"].eq("").to_numpy() & keys.ne(""), ids.map(fold))
    keys = keys.mask(ids.str.fullmatch(SEQUENCE), ids.map(lambda each: short_id(each)[-8:]))
    return pd.DataFrame(
        {
            "taxon": taxa.index,
            "label": unique_labels(names.set_axis(ids)).to_numpy(),
            "key": keys.mask(ids.str.fullmatch(HASH), ids.str[:8]),
            "path": [fold(";".join(step.name for step in each)) for each in steps],
            "level": [each[-1].level if each else np.nan for each in steps],
        }
    )


def _kind(taxa: pd.DataFrame) -> str:
    levels = taxa["level"].dropna().clip(0, len(RANKS) - 1).astype(int)
    rank = f"the rank of {RANKS[levels.mode()[0]]}" if len(levels) else "no lineages"
    return f"{some(taxa['label'], 2)} ({rank})"


def _keyed(terms: pd.DataFrame) -> pd.DataFrame:
    """Two groups are compared in either order, and a control under any name.

    A study's first column may have any name. Any other term must have the same words.
    """
    is_pair = terms["part_of"].eq(terms["covariate"]) & terms["within"].eq("")
    is_pair &= terms["level"].ne("") & terms["meaning"].str.startswith("in ")
    keys = list((terms["part_of"] + " " + terms["within"] + " " + terms["meaning"]).map(fold))
    signs = np.ones(len(terms))
    for column, own in terms[is_pair.to_numpy()].groupby("covariate", sort=False):
        levels = {level: fold(level) for level in (*own["reference"], *own["level"])}
        controls = [each for each in levels if words(each) & {*CONTROLS} or fold(each)[:3] == "non"]
        levels |= dict.fromkeys(controls[:1], "\0control")
        is_telling = all(each not in _ANSWERS and not each[0].isdigit() for each in levels.values())
        name = "" if is_telling and column == terms["covariate"].iloc[0] else fold(column)
        for place, level, reference in zip(own.index, own["level"], own["reference"], strict=True):
            pair = [levels[level], levels[reference]]
            keys[place], signs[place] = repr([name, *sorted(pair)]), 1 if pair[0] > pair[1] else -1
    return terms[["term", "meaning", "covariate", "level", "reference"]].assign(
        key=keys, sign=signs
    )
