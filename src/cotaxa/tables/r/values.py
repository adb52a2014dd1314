"""R's vectors, data frames and matrices, as text and numbers."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from cotaxa.arrays import Array
from cotaxa.errors import CotaxaError
from cotaxa.tables import limits
from cotaxa.tables.r.serialized import (
    AS_CHARACTER,
    DOUBLE,
    INTEGER,
    LIST,
    LOGICAL,
    NA_INTEGER,
    NULL,
    TEXT,
    RObject,
)

_SECONDS = {"Date": 86400, "POSIXct": 1}


def numbers(vector: RObject) -> Array:
    """A vector as floats, with NaN for NA."""
    if isinstance(vector.value, range):
        limits.check(len(vector.value), limits.NONZERO_VALUES, "values")
    values = np.asarray(vector.value)
    if "integer64" in vector["class"].value:
        return np.where((whole := _integer64(vector)) == -(2**63), np.nan, whole)
    # R's NA is a signalling NaN, on which arithmetic warns.
    is_missing = values == NA_INTEGER if values.dtype.kind == "i" else np.isnan(values)
    return np.where(is_missing, np.nan, values)


def texts(vector: RObject) -> list[str]:
    """A vector's values as text, which is empty for NA. What is no vector has none."""
    classes = vector["class"].value
    if vector.kind == TEXT:
        return [(each or "").strip() for each in vector.value]
    if "POSIXlt" in classes:
        fields = ("second", "minute", "hour", "day", "month", "year")
        parts = pd.DataFrame(dict(zip(fields, map(numbers, vector.value), strict=False)))
        return _times(pd.to_datetime(parts + np.array([0, 0, 0, 0, 1, 1900]), errors="coerce"))
    if vector.kind not in (LOGICAL, INTEGER, DOUBLE, AS_CHARACTER):
        return []
    values = pd.Series(numbers(vector))
    if dated := _SECONDS.keys() & classes:
        seconds = np.floor(values) if "Date" in dated else values.round(6)
        seconds = (seconds * _SECONDS[dated.pop()]).where(np.isfinite(values))
        times = pd.Series((seconds * 1e6).to_numpy().astype("datetime64[us]"))
        if (zone := "".join(texts(vector["tzone"])[:1])) not in ("", "UTC", "GMT"):
            with suppress(KeyError):  # R too takes a zone that it does not know for UTC
                times = times.dt.tz_localize("UTC").dt.tz_convert(zone)
        return _times(times)
    if "levels" in vector.attributes:
        words = values.map(dict(enumerate(texts(vector["levels"]), 1)))
    elif "integer64" in classes:  # ids can have more digits than a float
        words = pd.Series(_integer64(vector).astype(str))
    elif vector.kind == LOGICAL:
        words = values.map({0: "FALSE", 1: "TRUE"})
    elif vector.kind == AS_CHARACTER and np.asarray(vector.value).dtype.kind == "f":
        words = values.map(_as_character)
    else:
        words = values.map(_in_full)
    return list(words.astype(object).where(values.notna() & words.notna(), ""))


def columns(frame: RObject, is_prefixed: bool = True) -> Iterator[tuple[str, pd.Series]]:
    """The columns of a data.frame or DataFrame, and of those within it. Factors stay factors."""
    for name, column in members(frame):
        if "listData" in column.attributes or "row.names" in column.attributes:
            if "nrows" in column.attributes or column.kind == LIST:  # and is no SimpleList
                for inner, cells in columns(column, is_prefixed):
                    yield f"{name}.{inner}" if is_prefixed else inner, cells
            continue
        column, runs = _runs(column)
        cells = pd.Series(texts(column), dtype=object)
        if "levels" in column.attributes:
            levels = pd.Index(["", *texts(column["levels"])], dtype=object).unique()
            cells = cells.astype(pd.CategoricalDtype(levels, "ordered" in column["class"].value))
        if len(cells) and np.prod(column["dim"].value[1:]) == 1:  # scale() gives a matrix
            yield name, cells.repeat(runs).reset_index(drop=True)


def members(found: RObject) -> list[tuple[str, RObject]]:
    """The names and parts of a list, or of a Bioconductor list or DataFrame."""
    found = found.attributes.get("listData", found)
    parts = found.value if found.kind == LIST else []
    return list(zip(texts(found["names"]) or [""] * len(parts), parts, strict=False))


def row_names(frame: RObject) -> list[str]:
    """Those of a data.frame or DataFrame."""
    names = frame["row.names"]
    if names.kind == INTEGER and list(names.value[:1]) == [NA_INTEGER]:  # R's short form of 1:n
        names = RObject(INTEGER, range(1, abs(int(names.value[1])) + 1))
    return texts(frame["rownames"]) or texts(names)


def dimnames(found: RObject) -> tuple[list[str], list[str]]:
    """The names of the rows and columns of any matrix or data frame."""
    if names := found["dimnames"].value or found["Dimnames"].value:
        return texts(names[0]), texts(names[1])
    return row_names(found), [name for name, _ in members(found)]


def matrix(found: RObject) -> sparse.csr_array:
    """A matrix of base R or of the Matrix package, or a data frame of numbers."""
    while "seed" in found.attributes:  # a DelayedArray, or one of its pending operations
        kind = "".join(texts(found["class"]))
        found = found["seed"] if kind in ("DelayedMatrix", "DelayedSetDimnames") else NULL
    kind = "".join(texts(found["class"]))
    shape = tuple(map(int, found["Dim" if "Dim" in found.attributes else "dim"].value))
    limits.check(max(shape, default=0), limits.IDS, "samples or taxa")
    parts = [_runs(part) for _, part in members(found)]
    if kind in ("dgCMatrix", "dgRMatrix", "dgTMatrix"):
        return _sparse(found, kind, shape)
    cells = found["x"] if kind == "dgeMatrix" else found
    if len(shape) == 2 and _is_numeric(cells):
        return sparse.csr_array(numbers(cells).reshape(shape, order="F"))
    if parts and all(_is_numeric(part) for part, _ in parts):
        return sparse.csr_array(np.transpose([numbers(part).repeat(n) for part, n in parts]))
    raise CotaxaError(
        "Its abundances are not a matrix of numbers that the file itself holds. In R, make them "
        "one with as.matrix(), and save it again."
    )


def _sparse(found: RObject, kind: str, shape: tuple[int, ...]) -> sparse.csr_array:
    values = numbers(found["x"])
    i, j, p = (np.asarray(found[name].value, dtype=np.int64) for name in "ijp")
    if kind != "dgTMatrix":  # through coordinates, which SciPy checks before it follows them
        if p[0] or p[-1] != len(values) or (np.diff(p) < 0).any():
            raise ValueError("pointers out of order")
        lines = np.repeat(np.arange(len(p) - 1), np.diff(p))
        i, j = (i, lines) if kind == "dgCMatrix" else (lines, j)
    return sparse.coo_array((values, (i, j)), shape).tocsr()


def _runs(column: RObject) -> tuple[RObject, Any]:
    """A column's values and how often each repeats, which is once unless it is an Rle."""
    if "Rle" not in column["class"].value:
        return column, 1
    lengths = numbers(column["lengths"]).astype(np.int64)
    limits.check(int(lengths.sum()), limits.IDS, "samples or taxa")
    return column["values"], lengths


def _is_numeric(vector: RObject) -> bool:
    return vector.kind in (INTEGER, DOUBLE) and "levels" not in vector.attributes


def _integer64(vector: RObject) -> Any:
    """bit64 keeps each integer in the bytes of a double."""
    return np.asarray(vector.value, dtype=np.float64).view(np.int64)


def _times(times: pd.Series) -> list[str]:
    return list(times.astype(str).where(times.notna(), ""))


def _in_full(number: float) -> str:
    return f"{number:.0f}" if number.is_integer() and abs(number) < 2**53 else f"{number:.15g}"


def _as_character(number: float) -> str:
    """The shorter of two notations, as in R.

    >>> _as_character(100000.0), _as_character(120000.0)
    ('1e+05', '120000')
    """
    return min(_in_full(number), np.format_float_scientific(number, 14, trim="-"), key=len)
