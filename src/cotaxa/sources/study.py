"""A public study as a table and its metadata: counts from MGnify, samples from ENA."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cotaxa.errors import CotaxaError
from cotaxa.files import PathLike, write_biom, write_text, write_tsv
from cotaxa.sources import ena, mgnify
from cotaxa.sources.choice import choose_table
from cotaxa.sources.download import Source
from cotaxa.sources.merge import ROOT, Merged, count_note
from cotaxa.sources.replies import Replies
from cotaxa.sources.web import DEFAULT_POLICY, Client, Policy

ACCESSION = re.compile(f"{mgnify.ENA_STUDY}|MGYS[0-9]+")
OWN_COLUMNS = ("sample_id", "run_accessions", "run_strategies")


def fetch_study(
    accession: str,
    folder: PathLike,
    *,
    services: Mapping[str, str],
    cache: PathLike,
    table: str | None = None,
    mirror: PathLike | None = None,
    policy: Policy = DEFAULT_POLICY,
) -> tuple[Source, ...]:
    """Write `table.biom`, `metadata.tsv`, `sources.tsv` and `notes.txt` of a study in `folder`.

    Parameters
    ----------
    accession : str
        The study at ENA or MGnify, such as ERP012803, PRJEB11419 or MGYS00000596.
    folder : path
        Where the four files go.
    services : mapping
        The base addresses `mgnify`, `mgnify_files`, `ena_portal` and `ena_browser`.
    cache : path
        Keeps whatever has been fetched, so that a call that was interrupted loses little.
    table : str, optional
        A marker (`ssu`, `unite`, `itsonedb`, `lsu`) or the name of one of MGnify's tables.
        By default the numbers of reads decide.
    mirror : path, optional
        A folder that is searched for MGnify's tables before the file server is.
    policy : Policy, optional
        Time-outs, retries and limits.

    Returns
    -------
    tuple of Source
        The address, date and checksum of every reply that was used.

    Examples
    --------
    >>> fetch_study("ERP012803", "gut", services=services, cache="downloads")  # doctest: +SKIP
    """
    name = accession.strip().upper()
    if not ACCESSION.fullmatch(name):
        raise CotaxaError(
            f"{accession!r} is not the accession of a study. Give one such as ERP012803, "
            "PRJEB11419 or MGYS00000596."
        )
    base = {service: address.strip().rstrip("/") for service, address in services.items()}
    with Client(policy) as client:
        replies = Replies(client, Path(cache) / name)
        study = mgnify.find_study(replies, base["mgnify"], name)
        runs = ena.fetch_runs(replies, base["ena_portal"], study.ena_accession)
        server = mgnify.FileServer(study, replies, base["mgnify_files"], mirror)
        merged, notes = choose_table(server, runs, table)
        answers = ena.fetch_samples(replies, base["ena_browser"], list(merged.runs))
        metadata, on_samples = _metadata(merged, runs, answers)

    folder = Path(folder)
    if study.accession == mgnify.AMERICAN_GUT:
        notes.append(
            "This table holds today's taxa as MGnify names them, not the OTUs of the paper "
            '"Dependence structure analysis and its application in human microbiome", so the '
            "results will differ from the paper's."
        )
    notes += [*merged.notes, *on_samples]
    _write_biom(merged, study.accession, folder / "table.biom")
    write_tsv(metadata, folder / "metadata.tsv")
    write_tsv(pd.DataFrame(map(asdict, replies.sources)), folder / "sources.tsv")
    write_text("".join(f"{note}\n" for note in notes), folder / "notes.txt")
    return tuple(replies.sources)


def _metadata(
    merged: Merged,
    runs: Mapping[str, ena.SequencingRun],
    answers: Iterable[tuple[str, ena.Attributes]],
) -> tuple[pd.DataFrame, list[str]]:
    """A row for each sample, and notes. Answers go straight to columns: there can be millions."""
    places = {sample: at for at, sample in enumerate(merged.runs)}
    strategies = [" ".join(sorted({runs[r].strategy for r in own})) for own in merged.runs.values()]
    own = list(places), list(map(" ".join, merged.runs.values())), strategies
    columns: dict[str, Any] = defaultdict(lambda: np.full(len(places), "", dtype=object))
    # The subject's column is always there, so that a config can name it before it is seen.
    columns |= dict(zip(OWN_COLUMNS, own, strict=True), host_subject_id=[""] * len(places))
    unanswered = set(places)
    for sample, attributes in answers:
        unanswered.discard(sample)
        for tag, value in attributes.items():
            columns[f"submitted_{tag}" if tag in OWN_COLUMNS else tag][places[sample]] = value
    mixed = [sample for sample, at in places.items() if " " in strategies[at].strip()]
    return pd.DataFrame(columns, dtype=object, copy=False), [
        *count_note("Samples whose runs differ in library strategy (`run_strategies`)", mixed),
        *count_note("Samples missing from ENA, kept without attributes", unanswered),
    ]


def _write_biom(merged: Merged, identifier: str, path: Path) -> None:
    # The root is no rank, and the reads that it holds itself are of no taxon.
    lineages = ["Unassigned" if name == ROOT else name for name in merged.lineages]
    taxonomy = [{"taxonomy": name.removeprefix(f"{ROOT};").split(";")} for name in lineages]
    about = {"observation_metadata": taxonomy, "table_id": identifier, "type": "Taxon table"}
    write_biom(path, merged.counts, merged.lineages, list(merged.runs), **about)
