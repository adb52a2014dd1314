"""The workflow's `network` stage, and the files that it writes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from cotaxa.analyses.labelled import labelled
from cotaxa.analyses.network import Settings as Settings
from cotaxa.analyses.network.across import with_tables
from cotaxa.analyses.network.assembly import assemble
from cotaxa.analyses.network.graphml import write_graphml
from cotaxa.analyses.network.layout import positions
from cotaxa.analyses.network.result import EDGE_COLUMNS, Network
from cotaxa.analyses.network.samples import group_sizes, observe
from cotaxa.analyses.network.tasks import Skipped, TaskResult, network_tasks
from cotaxa.files import write_tsv
from cotaxa.latent.observations import Observations, TooSmallError
from cotaxa.study.dataset import Dataset
from cotaxa.tables.table import Table


@dataclass(frozen=True)
class NetworkResult:
    settings: Settings
    network: Network | None
    """None if the table is too small for one."""
    skipped: str
    """Why there is no network."""
    positions: pd.DataFrame
    """`x` and `y`, by id, of the taxa that have an edge in any of the networks."""
    group_sizes: pd.Series
    covariates: tuple[str, ...]
    group: str | None
    subject: str | None


def tasks(dataset: Dataset, settings: Settings, *, seed: int) -> list[Callable[[], TaskResult]]:
    """The stage's work, in pieces for any number of jobs. A table too small has only the reason."""
    try:
        return network_tasks(_observe(dataset)[0], dataset.table.taxa, settings, seed)
    except TooSmallError as error:
        return [partial(Skipped, None, str(error))]


def combine(
    dataset: Dataset, settings: Settings, results: list[TaskResult], *, seed: int, threads: int = 1
) -> NetworkResult:
    """The stage's result, from those of its tasks. Nothing here is random, or worth a thread."""
    every, notes = _observe(dataset)
    skipped = results[0].reason if isinstance(results[0], Skipped) else ""
    with threadpool_limits(1):
        metadata = dataset.table.metadata
        found = None if skipped else assemble(every, notes, results, settings.fdr, metadata)
        found = found and with_tables(found, every.tables)
        places = positions(found)
    adjusted = tuple(every.design.covariates.columns)
    group, subject = (
        None if part is None else str(part.name)
        for part in (dataset.design.group, dataset.design.subject)
    )
    sizes = group_sizes(every.design)
    return NetworkResult(settings, found, skipped, places, sizes, adjusted, group, subject)


def write(result: NetworkResult, table: Table, folder: Path) -> None:
    """Write `network/`. Without a network, `edges.tsv` and `network.graphml` hold no edges."""
    folder = Path(folder) / "network"
    found = result.network
    edges = _no_edges() if found is None else found.edges
    write_tsv(labelled(edges, table), folder / "edges.tsv")
    write_graphml(found, table, folder / "network.graphml")
    write_tsv(labelled(set_aside(found), table), folder / "set_aside.tsv")
    if found is None:
        return
    write_tsv(labelled(found.nodes, table), folder / "nodes.tsv")
    write_tsv(found.gradients.rename_axis("sample_id").reset_index(), folder / "gradients.tsv")
    loadings = found.loadings.rename_axis("taxon").reset_index()
    write_tsv(labelled(loadings, table), folder / "loadings.tsv")
    write_tsv(found.agreements, folder / "agreements.tsv")
    write_tsv(found.left_out, folder / "left_out.tsv")
    if found.time is not None:
        names = "within", "between", "lagged", "dynamics"
        for name in names:
            write_tsv(labelled(getattr(found, name), table), folder / f"{name}.tsv")
        write_tsv(labelled(found.time.trajectories, table), folder / "trajectories.tsv")
        for name, own in found.time.networks.items():
            write_graphml(own, table, folder / f"{name}.graphml")
    if found.differences is None or found.comparisons is None:
        return
    write_tsv(found.comparisons, folder / "comparisons.tsv")
    write_tsv(found.confounders, folder / "confounders.tsv")
    write_tsv(group_summary(result), folder / "groups.tsv")
    write_tsv(labelled(found.differences, table), folder / "differences.tsv")
    for number, (name, own) in enumerate(found.groups.items(), start=1):
        write_tsv(labelled(own.edges, table).assign(group=name), folder / f"group-{number}.tsv")
        write_graphml(own, table, folder / f"group-{number}.graphml")


def set_aside(found: Network | None) -> pd.DataFrame:
    """The taxa left out of the network, then those left out of a group's network only."""
    if found is None:
        return pd.DataFrame(columns=["taxon", "reason", "present_in", "group"])
    frames = [found.set_aside.assign(group="")]
    for name, own in found.groups.items():
        frames.append(own.set_aside[own.set_aside["taxon"].isin(found.taxa)].assign(group=name))
    return pd.concat(frames, ignore_index=True)


def group_summary(result: NetworkResult) -> pd.DataFrame:
    """One row for each group: its network's size and file, or why it has none."""
    assert result.network is not None
    rows = []
    for number, (name, own) in enumerate(result.network.groups.items(), start=1):
        reach, file = own.power.smallest_detectable, f"group-{number}.tsv"
        rows.append((name, own.samples, len(own.taxa), len(own.selected), reach, file, ""))
    for name, reason in result.network.skipped_groups.items():
        rows.append((name, result.group_sizes[name], 0, 0, np.nan, "", reason))
    columns = ["group", "samples", "taxa", "edges", "smallest_detectable", "file", "skipped"]
    return pd.DataFrame(rows, columns=columns)


def _observe(dataset: Dataset) -> tuple[Observations, list[str]]:
    return observe(dataset.table.data, dataset.design, dataset.table.taxa.get("table"))


def _no_edges() -> pd.DataFrame:
    return pd.DataFrame(columns=EDGE_COLUMNS)
