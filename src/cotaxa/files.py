"""Writing files so that none is ever seen half-written, and no text becomes a formula."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from cotaxa.errors import CotaxaError

if TYPE_CHECKING:  # the Snakefile loads this module
    import pandas as pd

PathLike: TypeAlias = str | os.PathLike[str]

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_QUOTED = re.compile('[\t\n\r"]')
_ROWS_AT_ONCE = 2**14


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A scratch path beside `path`, which takes its place only if the block succeeds."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".partial-{os.getpid()}-{target.name}")
    try:
        yield scratch
        scratch.replace(target)
    except OSError as error:
        if error.errno is not None and error.filename in (None, str(scratch)):
            error.filename = str(target)
        raise
    finally:
        if scratch.exists():
            scratch.unlink()


def write_text(text: str, path: PathLike) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def as_text(cell: object) -> object:
    """`cell`, behind an apostrophe if a spreadsheet would otherwise run it as a formula.

    >>> as_text("=SUM(A1)"), as_text("Blautia"), as_text("-0.5")
    ("'=SUM(A1)", 'Blautia', '-0.5')
    """
    if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) and not _NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell


def write_tsv(frame: "pd.DataFrame", path: PathLike) -> None:
    """Write the columns of `frame`, without its index, as a table safe to open in a spreadsheet."""
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as stream:
        stream.writelines(tsv_text(frame))


def tsv_text(frame: "pd.DataFrame") -> Iterator[str]:
    """In pieces. `to_csv` takes three times as long: minutes, for the pairs of a wide table."""
    yield _lines([map(_cell, frame.columns)])
    for start in range(0, len(frame), _ROWS_AT_ONCE):
        rows = frame.iloc[start : start + _ROWS_AT_ONCE]
        yield _lines(zip(*(_cells(each) for _, each in rows.items()), strict=True))


def _lines(rows: Iterable[Iterable[str]]) -> str:
    return "".join([(line or '""') + "\n" for line in map("\t".join, rows)])


def _cells(column: "pd.Series") -> list[str]:
    """A missing value is an empty cell. A number has the fewest digits that give it back."""
    from pydantic_core import to_json

    if column.dtype.kind == "f":
        numbers = to_json(column.astype(float).tolist())[1:-1].decode()
        return numbers.replace("NaN", "").replace("Infinity", "inf").split(",")
    codes, distinct = column.astype(str).where(column.notna()).factorize()
    texts = [*map(_cell, distinct), ""]
    return [texts[code] for code in codes.tolist()]


def _cell(value: object) -> str:
    text = str(as_text(value))
    return '"' + text.replace('"', '""') + '"' if _QUOTED.search(text) else text


def write_biom(
    path: PathLike, matrix: Any, taxa: Sequence[str], samples: Sequence[str], **about: Any
) -> None:
    """Write a sparse matrix of taxa by samples as BIOM 2.1. `about` goes to `biom.Table`."""
    import biom
    import h5py
    from scipy.sparse import csr_matrix

    content = biom.Table(csr_matrix(matrix), list(taxa), list(samples), **about)
    # Through a Python file HDF5 takes no lock, and a full disk is an ordinary OSError.
    with replacing(path) as scratch, scratch.open("w+b") as file, h5py.File(file, "w") as store:
        # BIOM must carry a date. A fixed one lets the same table give the same bytes.
        content.to_hdf5(store, "cotaxa", creation_date=datetime(1970, 1, 1))


def read_tsv(path: PathLike, texts: Collection[str]) -> "pd.DataFrame":
    """A table of `write_tsv`. The columns that are among `texts` stay text, and may be empty."""
    import pandas as pd

    blank = {"keep_default_na": False, "na_values": [""]}
    try:
        rows = pd.read_csv(
            path, sep="\t", dtype=dict.fromkeys(texts, str), low_memory=False, **blank
        )
    except ValueError as error:
        raise CotaxaError(f"{path} is not a table as cotaxa wrote it. Copy it again.") from error
    for name in rows.columns.intersection(list(texts)):
        rows[name] = rows[name].fillna("").str.replace(r"^'([=+\-@\t\r])", r"\1", regex=True)
    return rows
