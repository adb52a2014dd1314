"""Reading a table in any supported format, with its metadata and taxonomy."""

import re
from dataclasses import replace
from pathlib import Path

import pandas as pd

from cotaxa.errors import CotaxaError, some
from cotaxa.files import PathLike
from cotaxa.tables.annotations import Annotations, read_annotations
from cotaxa.tables.assemble import assemble
from cotaxa.tables.formats import FORMATS
from cotaxa.tables.formats.mothur_shared import TAXONOMY_ENDING
from cotaxa.tables.formats.source import InputFile
from cotaxa.tables.headings import lineages_in
from cotaxa.tables.inputs import is_url, naming, opened
from cotaxa.tables.labels import describe_taxa
from cotaxa.tables.names import is_sequence
from cotaxa.tables.notes import Note
from cotaxa.tables.orientation import OTHER_WAY, orient
from cotaxa.tables.ranks import collapse, rank_level
from cotaxa.tables.raw import RawTable
from cotaxa.tables.spellings import tidy_metadata
from cotaxa.tables.table import Table


def read_table(
    source: PathLike,
    metadata: PathLike | pd.DataFrame | None = None,
    *,
    taxonomy: PathLike | None = None,
    taxa_in: str | None = None,
    rank: str | None = None,
) -> Table:
    """Read a table of counts or proportions from a path or URL. Its format is told by content.

    Parameters
    ----------
    source : path or str
        Text, a workbook, BIOM, a QIIME 2 artifact or an R object. See docs/inputs.md.
    metadata : path, str or DataFrame, optional
        A row for each sample, matched by id. It replaces what the table says about its samples.
    taxonomy : path or str, optional
        A lineage for each taxon, matched by id. It replaces the table's own.
    taxa_in : {"rows", "columns"}, optional
        Where the taxa are. By default the evidence in the files decides.
    rank : str, optional
        Add taxa up to this rank, such as "genus".

    Returns
    -------
    Table
        Its `notes` say all that was assumed or dropped, and its `assumptions` what to check.

    Raises
    ------
    CotaxaError
        If a file cannot be read without guessing at its values.

    Examples
    --------
    >>> read_table("resources/twins/Twins.csv", "resources/twins/metadata.tsv")
    Table(278 samples x 130 taxa, counts)
    """
    if taxa_in is not None and taxa_in not in OTHER_WAY:
        raise CotaxaError(f"taxa_in is {taxa_in!r}. Set it to 'rows' or 'columns'.")
    if rank is not None:
        rank_level(rank)
    companion = None if taxonomy else companion_taxonomy(source)
    name, raw = _read_raw(source, taxonomy or companion)

    def annotations(other: PathLike | None) -> Annotations | None:
        is_same = other is not None and Path(other).resolve() == Path(source).resolve()
        return None if other is None else read_annotations(other, raw.sheet if is_same else "")

    if isinstance(metadata, pd.DataFrame):
        samples: Annotations | None = Annotations.of_ids(metadata.index)
    else:
        samples = annotations(metadata)
    taxa = annotations(taxonomy)
    taxa_in, reason = orient(raw, taxa_in, samples, taxa)
    with naming(name):
        table, own = assemble(raw, taxa_in, rank, [samples, taxa])
    table = replace(table, log=(reason, *table.log))
    if not own.columns.empty:
        fate = "read as metadata" if metadata is None else "left out, as metadata was given"
        table = table.with_notes(
            f"The table's own facts about samples were {fate}: {some(own, 10)}."
        )
        table = _with_metadata(table, own) if metadata is None else table
    if taxa:
        table = _with_taxonomy(table, taxa)
    elif companion:
        table = _with_companion(table, companion)
    if isinstance(metadata, pd.DataFrame):
        table = table.with_metadata(metadata)
    elif samples:
        with naming(samples.name):
            rows, notes = samples.rows_for(list(table.sample_ids), "metadata", "sample")
        table = _with_metadata(table.with_notes(*notes), rows)
    return table if rank is None else collapse(table, rank)


def companion_taxonomy(source: PathLike) -> Path | None:
    """The one taxonomy beside a table whose name says that it belongs to it, if there is one.

    That is X.cons.taxonomy for mothur's X.shared, and taxonomy.qza for a QIIME 2 artifact.
    """
    path = Path(source).expanduser()
    if is_url(source) or not path.is_file():
        return None
    if shared := re.fullmatch(r"(.+)\.shared(\.gz)?", path.name, re.I):
        pattern = re.escape(shared[1]) + TAXONOMY_ENDING
    elif path.suffix.lower() == ".qza":
        pattern = r".*taxonomy.*\.qza"
    else:
        return None
    found = [each for each in path.parent.iterdir() if re.fullmatch(pattern, each.name, re.I)]
    return found[0] if len(found) == 1 and found != [path] else None


def _read_raw(path: PathLike, taxonomy: PathLike | None) -> tuple[str, RawTable]:
    with opened(path) as file, naming(file.name):
        source = InputFile(file, str(taxonomy or ""))
        reader = next(each for each in FORMATS if each.recognises(source))
        return file.name, reader.read(source)


def _with_metadata(table: Table, rows: pd.DataFrame) -> Table:
    rows, notes = tidy_metadata(rows)
    return table.with_metadata(rows).with_notes(*notes)


def _with_taxonomy(table: Table, file: Annotations) -> Table:
    ids = list(table.taxon_ids)
    with naming(file.name):
        rows, notes = file.rows_for(ids, "taxonomy", "taxon")
        lineages = lineages_in(rows)
        if lineages is None:
            raise CotaxaError(
                "It holds no lineages. Give it a column named Taxonomy, or one for each rank."
            )
    found = dict(zip(rows.index, lineages, strict=True))
    notes.append(Note(f"Lineages were read from {file.name}."))
    if missing := [taxon for taxon in ids if taxon not in found]:
        notes.append(Note(f"It lacks {len(missing):,} of the {len(ids):,} taxa: {some(missing)}."))
    taxa = describe_taxa(
        ids, [found.get(taxon, own) for taxon, own in table.taxa["lineage"].items()]
    )
    return replace(table, taxa=taxa).with_notes(*notes)


def _with_companion(table: Table, path: Path) -> Table:
    """A taxonomy that nobody asked for is used only if it names every taxon of the table."""
    ids = list(table.taxon_ids)
    try:
        file = read_annotations(path)
        # In a shared folder, ids like OTU_1 could belong to another table; sequences cannot.
        is_sure = path.suffix.lower() != ".qza" or all(map(is_sequence, ids))
        if is_sure and len(file.match(ids).pairs) == len(ids):
            found = table.with_notes(f"The taxonomy {path.name} was found beside the table.")
            return _with_taxonomy(found, file)
        problem = "It may belong to another table. To use it, give it with --taxonomy."
    except CotaxaError as error:
        problem = str(error)
    return table.with_notes(f"{path.name} lies beside the table but was not used. {problem}")
