"""MGnify's API v2 and file server: finding a study, and fetching its tables."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cotaxa.errors import CotaxaError
from cotaxa.files import PathLike
from cotaxa.sources.download import Source, find_in_mirror
from cotaxa.sources.replies import Replies
from cotaxa.sources.resume import cache_path, fetch_file, file_name
from cotaxa.sources.summary import SummaryTable, read_summary
from cotaxa.sources.web import PassingError, RefusedError, public_address

EBI_FILES = "https://ftp.ebi.ac.uk/pub/databases/metagenomics/mgnify_results"
ENA_STUDY = r"([EDS]RP|PRJ[EDN][A-Z])[0-9]+"
AMERICAN_GUT = "MGYS00000596"
# For a server without the look-up by ENA accession, which is a recent addition to the API.
KNOWN_STUDIES = {"ERP012803": AMERICAN_GUT, "PRJEB11419": AMERICAN_GUT}

MARKERS = {
    "ssu": "SSU rRNA (16S and 18S)",
    "unite": "ITS (UNITE)",
    "itsonedb": "ITS (ITSoneDB)",
    "lsu": "LSU rRNA (23S and 28S)",
}
"""In order of preference. Pipelines 1 to 3 know only the first, and leave it out of names."""
ITS = ("unite", "itsonedb")

_MARKER = f"(?P<marker>{'|'.join(MARKERS)})"
_UP_TO_PIPELINE_5 = rf"taxonomy_abundances_(?:{_MARKER}_)?v(?P<version>\d+\.\d+)\.tsv"
_PIPELINE_6 = rf"(?:SILVA-)?{_MARKER}_study_summary\.tsv"


@dataclass(frozen=True)
class ListedTable:
    """A table of lineages by runs among a study's downloads."""

    alias: str
    marker: str
    pipeline: str
    shotgun: bool
    """Whether it is pipeline 6's table of shotgun reads. Earlier ones mix them with amplicons."""
    url: str | None
    size: int | None

    def __str__(self) -> str:
        return (
            f"{MARKERS[self.marker]}, pipeline {self.pipeline}" + ", shotgun reads" * self.shotgun
        )

    def preference(self) -> tuple[int, bool, bool, float]:
        """Least is best. Summaries of pipeline 6 can lack runs, so pipeline 5 comes first."""
        marker = list(MARKERS).index(self.marker)
        return marker, self.shotgun, self.pipeline != "5.0", -float(self.pipeline)


@dataclass(frozen=True)
class MGnifyStudy:
    accession: str
    ena_accession: str
    updated: str
    tables: list[ListedTable]
    """In order of preference."""


class MissingTableError(CotaxaError):
    def __init__(self, table: ListedTable) -> None:
        super().__init__(
            f"MGnify lists the table {table.alias}, but its file server does not have it. Run "
            "again later, put a copy in the `mirror` folder, or name another as `study_table`."
        )


def find_study(replies: Replies, api: str, accession: str) -> MGnifyStudy:
    """The study with an ENA or MGnify `accession`. It has at least one table."""
    try:
        own = accession if accession.startswith("MGYS") else _look_up(replies, api, accession)
        study = replies.get(f"{api}/studies/{own}", lambda body: parse_study(body, accession))
    except RefusedError as error:
        if error.status != 404:
            raise
        raise CotaxaError(
            f"MGnify at {public_address(api)} has no public study {accession}. Check the "
            "accession, or give the one starting with MGYS from the study's page on MGnify."
        ) from None
    if not study.tables:
        raise CotaxaError(
            f"MGnify lists no table of taxa for the study {accession}. Its analysis may not be "
            "finished: run again later, or give a table of your own as `table`."
        )
    return study


def parse_study(body: bytes, asked: str) -> MGnifyStudy:
    record = _record(body)
    try:
        names = [asked, record.get("first_accession"), *(record.get("ena_accessions") or [])]
        ena = [name for name in map(str, names) if re.fullmatch(ENA_STUDY, name)]
        tables = [table for item in record["downloads"] for table in _listings(item, ena)]
        tables.sort(key=ListedTable.preference)
        return MGnifyStudy(record["accession"], ena[0], str(record.get("updated_at")), tables)
    except (LookupError, TypeError):
        raise PassingError("the reply does not describe a study and its downloads") from None


@dataclass(frozen=True)
class FileServer:
    """The tables of a study, from the folder `mirror`, the cache or the server at `base`."""

    study: MGnifyStudy
    replies: Replies
    base: str
    mirror: PathLike | None

    def mirrored(self, table: ListedTable) -> Path | None:
        names = map(file_name, addresses(table, self.base))
        return find_in_mirror(self.mirror, table.alias, *names)

    def fetch(self, table: ListedTable) -> SummaryTable:
        if copy := self.mirrored(table):
            self.replies.sources.append(Source.of(copy, f"mirror:{copy.name}"))
            try:
                return read_summary(copy)
            except PassingError as error:
                raise CotaxaError(f"Could not use {copy}: {error}. Replace or remove it.") from None
        for url in dict.fromkeys(addresses(table, self.base)):
            try:
                return self._download(table, url)
            except RefusedError as error:
                if error.status not in (404, 410):
                    raise
        raise MissingTableError(table)

    def _download(self, table: ListedTable, url: str) -> SummaryTable:
        def accept(path: Path) -> SummaryTable:
            if table.size and path.stat().st_size < table.size:
                raise PassingError(f"it is shorter than the {table.size:,} bytes MGnify lists")
            return read_summary(path)

        replies = self.replies
        path = cache_path(replies.cache, f"{url} {self.study.updated} {table.size}", ".tsv")
        summary = _stored(path) or fetch_file(
            replies.client, url, path, cache=replies.cache, accept=accept
        )
        replies.sources.append(Source.of(path, public_address(url), stored=path))
        return summary


def _stored(path: Path) -> SummaryTable | None:
    """The table in the cache. One without rows may be a server's fault, so it is not used."""
    try:
        summary = read_summary(path)
    except (FileNotFoundError, PassingError):
        return None
    return summary if summary.lineages else None


def _look_up(replies: Replies, api: str, accession: str) -> str:
    try:
        return str(replies.get(f"{api}/studies/insdc/{accession}", _record)["accession"])
    except RefusedError:
        if accession not in KNOWN_STUDIES:
            raise
        return KNOWN_STUDIES[accession]


def _record(body: bytes) -> dict[str, Any]:
    try:
        record = json.loads(body)
    except ValueError:
        raise PassingError("the reply is not JSON") from None
    if not isinstance(record, dict) or not re.fullmatch(r"MGYS\d+", str(record.get("accession"))):
        raise PassingError("the reply does not name a study")
    return record


def _listings(item: dict[str, Any], accessions: list[str]) -> Iterator[ListedTable]:
    """`item` if it is such a table. The whole name is matched, to pass over `phylum_` summaries."""
    alias = item["alias"] or ""
    prefix, _, name = alias.partition("_")
    if prefix not in accessions:
        return
    place = item.get("url"), item.get("file_size_bytes")
    if match := re.fullmatch(_UP_TO_PIPELINE_5, name, re.IGNORECASE):
        yield ListedTable(
            alias, (match["marker"] or "ssu").lower(), match["version"], False, *place
        )
    elif match := re.fullmatch(_PIPELINE_6, name, re.IGNORECASE):
        # The amplicons' table is SILVA-SSU and the shotgun reads' is silva-ssu.
        version = re.search(r"\.v(6\.\d+)\.", item.get("download_group") or "")
        pipeline, shotgun = version[1] if version else "6", name.startswith("silva-")
        yield ListedTable(alias, match["marker"].lower(), pipeline, shotgun, *place)


def addresses(table: ListedTable, files: str) -> Iterator[str]:
    """Where the table is said to be, then where such tables are stored."""
    accession, _, name = table.alias.partition("_")
    if table.url:
        url = table.url.replace(EBI_FILES, files, 1)
        yield url
        if float(table.pipeline) >= 6 and "/study-summaries/" not in url:
            yield "/study-summaries/".join(url.rsplit("/", 1))
    if float(table.pipeline) < 6:
        folder = f"{accession[:-3]}/{accession}/version_{table.pipeline}/project-summary"
        yield f"{files}/{folder}/{name}"
