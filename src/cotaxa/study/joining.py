"""Several tables on the same samples, such as bacteria and fungi, set side by side."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import reduce

import numpy as np
import pandas as pd
from scipy import sparse

from cotaxa.errors import CotaxaError, some
from cotaxa.tables.categories import in_order
from cotaxa.tables.notes import Removal
from cotaxa.tables.table import Table


def join_frames(frames: Mapping[str, pd.DataFrame]) -> tuple[pd.DataFrame, pd.Series]:
    """One frame of all samples, with zeros where a table lacks one, and each taxon's table.

    >>> a = pd.DataFrame({"Dorea": [3, 1], "Other": [5, 9]}, ["A", "B"])
    >>> joined, tables = join_frames({"16S": a, "ITS": pd.DataFrame({"Other": [7]}, ["B"])})
    >>> joined.to_dict("list")
    {'Dorea': [3, 1], '16S:Other': [5, 9], 'ITS:Other': [0, 7]}
    """
    tables = _taxon_tables({name: frame.columns for name, frame in frames.items()})
    parts, samples = list(frames.values()), next(iter(frames.values())).index
    if not all(part.index.equals(samples) for part in parts):
        ids = {name: frame.index.astype(str) for name, frame in frames.items()}
        _shared_samples(ids)
        every = samples.append([part.index for part in parts[1:]])
        samples = every[~every.astype(str).duplicated()]
        parts = [
            part.set_axis(own).reindex(samples.astype(str), fill_value=0)
            for part, own in zip(parts, ids.values(), strict=True)
        ]
    return pd.DataFrame(np.hstack(parts), samples, tables.index), tables


def join_tables(tables: Mapping[str, Table]) -> Table:
    """The samples that all tables have. Its `taxa` name each one's `table`.

    Its `dropped` has each sample that a table lacks or that its filters took, once for each table.
    """
    shared = _shared_samples({name: table.sample_ids for name, table in tables.items()})
    origin = _taxon_tables({name: table.taxon_ids for name, table in tables.items()})
    taxa = pd.concat(table.taxa for table in tables.values())
    names = np.where(taxa["name"] == taxa.index, origin.index, taxa["name"])
    rows = [table.sample_ids.get_indexer(shared) for table in tables.values()]
    parts = list(zip(tables.values(), rows, strict=True))
    return Table(
        sparse.hstack([table.matrix[own] for table, own in parts], format="csr"),
        taxa.set_axis(origin.index).assign(name=names, table=origin),
        joint_metadata(table.metadata for table in tables.values()).loc[shared],
        np.any([table.has_metadata[own] for table, own in parts], axis=0),
        removals=_unmatched(tables),
    )


def joint_metadata(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Every column of every frame. Where two have a value, the first one's holds."""
    frames = list(frames)
    joint = reduce(pd.DataFrame.combine_first, (frame.astype(object) for frame in frames))
    for frame in reversed(frames):
        for name, cells in frame.select_dtypes("category").items():
            values = joint[name].astype(object)
            levels = dict.fromkeys([*cells.cat.categories, *in_order(values.dropna())])
            joint[name] = pd.Categorical(values, list(levels), cells.cat.ordered)
    return joint


def _shared_samples(ids: Mapping[str, pd.Index]) -> pd.Index:
    shared = next(iter(ids.values()))
    for name, own in ids.items():
        if own.has_duplicates:
            raise CotaxaError(
                f"The table {name!r} has the samples {some(own[own.duplicated()].unique())} twice, "
                "so they cannot be matched to the other tables. Give each row its own id."
            )
        if not shared.isin(own).any():
            raise CotaxaError(
                f"No sample is in every table: {name!r} has {some(own)}, and those before it "
                f"have {some(shared)}. Give a sample the same id in each."
            )
        shared = shared[shared.isin(own)]
    return shared


def _taxon_tables(ids: Mapping[str, pd.Index]) -> pd.Series:
    """Each taxon's table, by id. An id that two tables have becomes `TABLE:ID` in both."""
    uses = Counter(taxon for own in ids.values() for taxon in set(map(str, own)))
    joint = [
        f"{name}:{taxon}" if uses[str(taxon)] > 1 else taxon
        for name, own in ids.items()
        for taxon in own
    ]
    names = [name for name, own in ids.items() for _ in own]
    return pd.Series(names, pd.Index(joint, tupleize_cols=False), name="table")


def _unmatched(tables: Mapping[str, Table]) -> tuple[Removal, ...]:
    every = pd.Index(np.concatenate([table.sample_ids for table in tables.values()])).unique()
    removals = []
    for name, table in tables.items():
        lacking = every[~every.isin(table.sample_ids)]
        filtered = lacking.isin(table.dropped.query("kind == 'sample'")["id"])
        removals += [
            Removal(f"missing from {name}", "sample", tuple(lacking[~filtered])),
            Removal(f"filtered out of {name}", "sample", tuple(lacking[filtered])),
        ]
    return tuple(each for each in removals if each.ids)
