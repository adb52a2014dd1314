"""The mixtures stage: community types, how many there are, and their equally abundant taxa."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from cotaxa.analyses.mixtures import MixtureSettings as MixtureSettings
from cotaxa.analyses.mixtures.moves import Moves, find_moves
from cotaxa.analyses.mixtures.reads import NoCountsError, read_counts
from cotaxa.analyses.mixtures.types import CommunityTypes, Start, TypeSearch
from cotaxa.analyses.mixtures.verdict import Verdict, verdict_of
from cotaxa.arrays import Array
from cotaxa.families.composition import as_amounts
from cotaxa.files import PathLike, write_tsv
from cotaxa.study.dataset import Dataset
from cotaxa.tables.table import Table


@dataclass(frozen=True, eq=False)
class MixtureResult:
    settings: MixtureSettings
    subject: str | None
    group: str | None
    types: CommunityTypes | None
    """None if the stage does not apply to this table."""
    skipped: str = ""
    moves: Moves | None = None
    verdict: Verdict | None = None


def tasks(
    dataset: Dataset, settings: MixtureSettings, *, seed: int
) -> list[Callable[[], Start | Array]]:
    plan = _search(dataset, settings, seed)
    return [] if isinstance(plan, str) else plan.tasks()


def combine(
    dataset: Dataset,
    settings: MixtureSettings,
    results: Sequence[Start | Array],
    *,
    seed: int,
    threads: int = 1,
) -> MixtureResult:
    design = dataset.design
    subject = design.unit
    group = None if design.group is None else str(design.group.name)
    if isinstance(plan := _search(dataset, settings, seed), str):
        return MixtureResult(settings, subject, group, None, plan)
    types = plan.combine(results, threads)
    moves = find_moves(types.assignments, dataset.design)
    verdict = verdict_of(types, k_is_set=bool(settings.k))
    return MixtureResult(settings, subject, group, types, moves=moves, verdict=verdict)


def write(result: MixtureResult, table: Table, folder: PathLike) -> None:
    if (types := result.types) is None:
        return
    home = Path(folder, "mixtures")
    types.mixture.save(home / "model.json", table.labels)
    types.equalities.model.save(home / "constrained_model.json", table.labels)
    write_tsv(types.selection, home / "selection.tsv")
    write_tsv(types.assignments, home / "assignments.tsv")
    write_tsv(types.clusters, home / "clusters.tsv")
    write_tsv(types.drivers, home / "drivers.tsv")
    write_tsv(types.contrasts, home / "contrasts.tsv")
    write_tsv(types.ordination, home / "ordination.tsv")
    write_tsv(pd.DataFrame([result.verdict]), home / "separation.tsv")
    write_tsv(equality_table(types, table), home / "equalities.tsv")
    if result.moves is not None:
        write_tsv(result.moves.table, home / "moves.tsv")
    if types.grouping is not None:
        by_group = types.grouping.counts.add_prefix("cluster_").reset_index()
        write_tsv(by_group, home / "groups.tsv")


def equality_table(types: CommunityTypes, table: Table) -> pd.DataFrame:
    """One row for each cluster and taxon. Blocks are numbered from the most abundant."""
    free, tied = types.mixture.alpha, types.equalities.model.alpha
    rows = [
        (g + 1, number, len(block), taxon, table.labels.iloc[j], free[g, j], tied[g, j])
        for g, blocks in enumerate(types.equalities.blocks)
        for number, block in enumerate(blocks, 1)
        for taxon, j in zip(block, table.taxon_ids.get_indexer(block), strict=True)
    ]
    names = ["cluster", "block", "block_size", "taxon", "label", "alpha", "block_alpha"]
    frame = pd.DataFrame(rows, columns=names)
    return frame.assign(block_share=frame["block_alpha"] / free.sum(axis=1)[frame["cluster"] - 1])


def _search(dataset: Dataset, settings: MixtureSettings, seed: int) -> TypeSearch | str:
    """The search, or the reason to skip it."""
    if min(dataset.table.shape) < 2:
        return "community types need at least 2 samples and 2 taxa"
    values, taxa = as_amounts(dataset.table.data)
    try:
        return TypeSearch(dataset, *read_counts(values, settings.depth), taxa, settings, seed)
    except NoCountsError:
        return (
            "the table holds proportions whose read counts cannot be recovered. To search anyway, "
            "set depth, under mixtures, to about how many reads a sample had"
        )
