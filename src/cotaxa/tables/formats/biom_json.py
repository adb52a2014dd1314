"""BIOM 1.0, which is JSON."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from cotaxa.arrays import Array
from cotaxa.tables import limits
from cotaxa.tables.formats.biom_hdf5 import DAMAGED, as_text
from cotaxa.tables.formats.source import InputFile
from cotaxa.tables.inputs import refusing_damage
from cotaxa.tables.raw import RawTable

_JSON_DATA = re.compile(rb'"data"\s*:\s*\[\s*(?=\[)')
_JSON_END = re.compile(rb"\]\s*\]")
_JSON_BLOCK = 2**20


def recognises(source: InputFile) -> bool:
    return re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"', source.file.start) is not None


@refusing_damage(DAMAGED)
def read(source: InputFile) -> RawTable:
    """The matrix is parsed in blocks: biom-format's lists would take ten times the memory."""
    text = source.file.read_bytes()
    start = stop = 0
    if (opening := _JSON_DATA.search(text)) and (closing := _JSON_END.search(text, opening.end())):
        start, stop = opening.end(), closing.start() + 1
    document = json.loads((text[:start] + text[stop:]).decode("utf-8-sig"))
    if document["data"]:
        raise ValueError("the matrix is not a list of lists")
    taxa, samples = document["rows"], document["columns"]
    shape = len(taxa), len(samples)
    limits.check(max(shape), limits.IDS, "samples or taxa")
    matrix = _json_matrix(_json_blocks(text, start, stop), shape, document["matrix_type"])
    if matrix.shape != shape or shape != tuple(map(int, document["shape"])):
        raise ValueError("the matrix does not fit its ids")
    taxon_ids, sample_ids = ([as_text(each["id"]) for each in axis] for axis in (taxa, samples))
    about_taxa, about_samples = _about(taxa, "taxonomy"), _about(samples, "metadata")
    return RawTable(matrix, taxon_ids, sample_ids, about_taxa, about_samples, taxa_in="rows")


def _about(axis: list[Any], unnamed: str) -> pd.DataFrame:
    """The metadata of `axis`. R's biomformat writes it as lists, without names."""
    records = (each.get("metadata") or {} for each in axis)
    named = (each if isinstance(each, dict) else {unnamed: each} for each in records)
    texts = [{name: as_text(value) for name, value in each.items()} for each in named]
    return pd.DataFrame(texts, dtype=object).fillna("").drop(columns="metadata", errors="ignore")


def _json_blocks(text: bytes, start: int, stop: int) -> Iterator[Array]:
    while start < stop:
        end = text.index(b"]", min(start + _JSON_BLOCK, stop - 1)) + 1
        yield np.array(json.loads(b"[" + text[start:end].lstrip(b", \t\r\n") + b"]"), dtype=float)
        start = end


def _json_matrix(blocks: Iterator[Array], shape: tuple[int, int], layout: object) -> Any:
    is_dense = "dense" in str(layout).casefold()
    parts: list[Any] = []
    stored = 0
    for block in blocks:
        parts.append(sparse.csr_array(block) if is_dense else block)
        stored += parts[-1].nnz if is_dense else len(block)
        limits.check(stored, limits.NONZERO_VALUES, "values")
    if not parts:
        return sparse.csr_array(shape)
    if is_dense:
        return sparse.vstack(parts, format="csr")
    rows, columns, values = np.concatenate(parts).T
    parts.clear()
    return sparse.csr_array(
        (values, (rows.astype(np.int32), columns.astype(np.int32))), shape=shape
    )
