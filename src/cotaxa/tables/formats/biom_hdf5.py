"""BIOM 2.1, which is HDF5.

It is read with h5py. biom-format drops unnamed ranks, which moves the others up, trusts the
matrix's indices, and before version 2.1.18 fails on ids that are not ASCII.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from cotaxa.tables import limits
from cotaxa.tables.formats.source import InputFile
from cotaxa.tables.inputs import HDF5, refusing_damage
from cotaxa.tables.raw import RawTable

DAMAGED = (
    "It is not a complete BIOM file: it may be cut short or damaged. Download or export it again."
)


def recognises(source: InputFile) -> bool:
    return source.file.start.startswith(HDF5)


@refusing_damage(DAMAGED)
def read(source: InputFile) -> RawTable:
    import h5py

    with source.file.open() as file, h5py.File(file, "r") as store:
        sizes: list[int] = []
        store.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
        limits.check(sum(sizes), limits.FILE_BYTES, "bytes")
        axes = store["observation"], store["sample"]
        parts = [axes[0]["matrix"][name] for name in ("data", "indices", "indptr")]
        shape = tuple(axis["ids"].size for axis in axes)
        limits.check(max(shape), limits.IDS, "samples or taxa")
        limits.check(max(part.size for part in parts), limits.NONZERO_VALUES, "values")
        matrix = sparse.csr_array(tuple(part[:] for part in parts), shape=shape)
        matrix.check_format(full_check=True)  # Wrong indices would take SciPy outside its arrays.
        taxa, samples = (list(map(as_text, axis["ids"][:])) for axis in axes)
        about_taxa, about_samples = map(_about, axes)
    return RawTable(matrix, taxa, samples, about_taxa, about_samples, taxa_in="rows")


def _about(axis: Any) -> pd.DataFrame:
    columns = {
        name.replace("@@SLASH@@", "/"): list(map(as_text, values[:].tolist()))
        for name, values in axis.get("metadata", {}).items()
    }
    return pd.DataFrame(columns, index=range(axis["ids"].size), dtype=object)


def as_text(value: object) -> str:
    """A value of BIOM's metadata. A list, such as a lineage, is joined by semicolons."""
    if isinstance(value, bytes):
        return value.decode().strip()
    if isinstance(value, list | tuple | np.ndarray):
        return ";".join(map(as_text, value)).rstrip(";")
    return "" if value is None else str(value).strip()
