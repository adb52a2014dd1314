"""The formats of tables. Each is a module with `recognises` and `read`, and a line in FORMATS."""

from typing import Protocol

from cotaxa.tables.formats import (
    biom_hdf5,
    biom_json,
    cami,
    kraken_report,
    lefse,
    long,
    measures,
    mothur_shared,
    mothur_summary,
    qiime2,
    r_data,
    wide,
)
from cotaxa.tables.formats.source import InputFile
from cotaxa.tables.raw import RawTable


class Format(Protocol):
    def recognises(self, source: InputFile) -> bool:
        """Whether the file is of this format, going by its content."""

    def read(self, source: InputFile) -> RawTable:
        """The file's matrix and ids. A file that cannot be used raises CotaxaError."""


FORMATS: list[Format] = [
    qiime2,
    biom_hdf5,
    biom_json,
    r_data,
    # From here on formats look at `source.head`, which refuses what is not text or a workbook.
    cami,
    kraken_report,
    mothur_shared,
    mothur_summary,
    long,
    measures,
    lefse,
    wide,
]
"""The first format that recognises a file reads it. The last one takes any."""
