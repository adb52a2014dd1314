"""Figures of the community types and of their equally abundant taxa."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.colors import LogNorm, Normalize
from matplotlib.ticker import FuncFormatter, MaxNLocator

from cotaxa.analyses.charts import look, name_rows, ordination, panels, stacked, write_cells
from cotaxa.analyses.mixtures.moves import Moves
from cotaxa.analyses.mixtures.stage import MixtureResult, equality_table
from cotaxa.analyses.mixtures.types import CommunityTypes
from cotaxa.analyses.style import (
    BLACK,
    BLUE,
    GREY,
    MARKERS,
    RED,
    SEQUENTIAL,
    Drawing,
    heat_map,
    ink_on,
    new_figure,
    wrapped,
)
from cotaxa.analyses.wording import count
from cotaxa.tables.table import Table

HEAT_MAP_TAXA = 30
MOST_GROUPS = 15
MOST_BLOCK_ROWS = 60
PERCENT = FuncFormatter(lambda share, _: f"{100 * share:.3g}%")


def draw(result: MixtureResult, table: Table) -> Iterator[Drawing]:
    if (types := result.types) is None:
        return
    yield _selection(types)
    yield _ordination(types)
    yield _heat_map(types, table)
    if types.grouping is not None and types.mixture.k > 1 and len(types.grouping.counts):
        yield _groups(types.grouping.counts, str(result.group))
    if result.moves is not None:
        yield draw_moves(result.moves)
    yield _fitness(types)
    yield _blocks(types, table)


def _selection(types: CommunityTypes) -> Drawing:
    rows = types.selection.set_index("k")
    figure = new_figure(2.8)
    left, right = figure.subplots(1, 2, sharex=True)
    curves = {"Laplace": rows["laplace"], "BIC / 2": rows["bic"] / 2, "AIC / 2": rows["aic"] / 2}
    criteria = pd.DataFrame(curves)
    markers = list(MARKERS[: len(curves)])
    sns.lineplot(criteria - criteria.min(), markers=markers, mec="auto", dashes=False, ax=left)
    left.set(ylabel="Criterion, less its minimum")
    left.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, columnspacing=1)
    gain = rows["heldout_loglik"] - rows.at[1, "heldout_loglik"]
    right.errorbar(rows.index, gain, rows["heldout_gain_se"], marker="o", color=BLACK, capsize=2)
    right.set(ylabel="Held-out gain over one type")
    for axes in (left, right):
        axes.axvline(types.mixture.k, color=GREY, linestyle="--", zorder=0)
        axes.set(xlabel="Number of community types, k")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    caption = (
        "How many community types. Left: three criteria, where lower is better. Right: the gain "
        "in held-out log likelihood, with one standard error, where higher is better. The dashed "
        "line is the number reported."
    )
    return Drawing("mixture_selection", figure, caption)


def _ordination(types: CommunityTypes) -> Drawing:
    points, rows = types.ordination, types.clusters
    labels = [f"{row.cluster} ({row.samples:,})" for row in rows.itertuples()]
    by = pd.Series(pd.Categorical.from_codes(points["cluster"] - 1, pd.Index(labels)), name="Type")
    figure = ordination(points[["axis_1", "axis_2"]].to_numpy(), types.explained, by)
    caption = (
        "The samples on the two leading principal components of the taxa's normal scores, with "
        "each axis's share of the variance. Separate groups show as clouds with a gap between "
        "them, unless the gap lies along a later axis. Parts of a continuum touch."
    )
    return Drawing("mixture_ordination", figure, caption)


def _heat_map(types: CommunityTypes, table: Table) -> Drawing:
    drivers, k = types.drivers, types.mixture.k
    turns = drivers.groupby("cluster").cumcount().sort_values(kind="stable").index
    picked = drivers.loc[turns, "taxon"].unique()[:HEAT_MAP_TAXA]
    peaks = drivers[drivers["taxon"].isin(picked)].sort_values("share", ascending=False)
    taxa = peaks.drop_duplicates("taxon").sort_values("cluster", kind="stable")["taxon"]
    order = types.assignments.sort_values(["cluster", "probability"], ascending=[True, False]).index
    counts = table.matrix[:, table.taxon_ids.get_indexer(taxa)].toarray()
    shares = (counts / table.matrix.sum(axis=1)[:, None])[order].T

    figure = new_figure(1.2 + 0.16 * max(len(taxa), 6))
    axes = figure.subplots()
    image = heat_map(
        axes, np.where(shares > 0, shares, np.nan), SEQUENTIAL, LogNorm(1e-4, 1), "white"
    )
    sizes = types.clusters["samples"].to_numpy()
    ends = sizes.cumsum() - 0.5
    for end in ends[:-1]:
        axes.axvline(end, color=RED, linewidth=1.2)
    axes.set_xticks(ends - sizes / 2, [str(g + 1) for g in range(k)])
    axes.set_yticks(range(len(taxa)), list(table.labels[taxa]), fontsize=7)
    axes.set(xlabel="Samples, by community type")
    bar = figure.colorbar(
        image, ax=axes, label="Share of the sample's reads", format=PERCENT, aspect=30
    )
    bar.minorticks_off()
    which = "taxa that most set the types apart" if k > 1 else "most abundant taxa"
    caption = (
        f"The {len(taxa)} {which}. Each column is a sample, with the surest members of a type "
        "first. White is no reads."
    )
    return Drawing("mixture_heat_map", figure, caption)


def _groups(counts: pd.DataFrame, column: str) -> Drawing:
    totals = counts.sum(axis=1)
    shown = counts[counts.index.isin(totals.nlargest(MOST_GROUPS).index)]
    figure = new_figure(0.9 + 0.35 * max(len(shown), 2))
    axes, colours = figure.subplots(), [look(g)["color"] for g in range(shown.shape[1])]
    shares = shown.div(totals[shown.index], axis="index")
    bars = stacked(axes.barh, shares, colours)
    for number, own, colour in zip(shown, bars, colours, strict=True):
        sizes = shown[number].map("{:,}".format).where(shares[number] >= 0.04, "")
        axes.bar_label(own, list(sizes), label_type="center", color=ink_on(colour), size=8)
    name_rows(axes, (wrapped(str(group)) for group in shown.index))
    axes.set(xlabel="Share of the group's samples", xlim=(0, 1))
    axes.xaxis.set_major_formatter(PERCENT)
    labels = [f"Type {number}" for number in shown]
    figure.legend(bars, labels, loc="outside upper center", ncols=7, columnspacing=1)
    caption = f"The types in each group of {column}, with their numbers of samples."
    if len(shown) < len(counts):
        caption += f" The {len(shown)} largest of {len(counts):,} groups are shown."
    return Drawing("mixture_groups", figure, caption)


def _fitness(types: CommunityTypes) -> Drawing:
    figure = new_figure(2.8, 5.5)
    axes, found = figure.subplots(), types.equalities
    for g, (history, yardstick) in enumerate(zip(found.histories, found.yardsticks, strict=True)):
        axes.plot(history, markevery=[-1], label=f"Type {g + 1}", **look(g))
        axes.axhline(yardstick, color=look(g)["color"], linestyle=":", linewidth=0.8)
    axes.set(xlabel="Generation", ylabel="Fall in BIC of the fittest partition")
    figure.legend(loc="outside right upper", ncols=1 + types.mixture.k // 13)
    caption = (
        "The evolutionary search for equally abundant taxa. Dotted lines are the best partitions "
        "into runs of the sorted alphas, found apart by dynamic programming."
    )
    return Drawing("mixture_fitness", figure, caption)


def _blocks(types: CommunityTypes, table: Table) -> Drawing:
    rows, k = equality_table(types, table), types.mixture.k
    rows["share"] = rows["alpha"] * rows["block_share"] / rows["block_alpha"]
    named = table.shape[1] <= MOST_BLOCK_ROWS and k <= 2
    across = min(k, 2 if named else 4)
    down = -(-k // across)
    figure = new_figure(1.2 + 0.12 * max(table.shape[1], 10) if named else 0.5 + 2.6 * down)
    grid = panels(figure, k, across, sharex=True, sharey=not named)
    for (number, cluster), axes in zip(rows.groupby("cluster"), grid, strict=True):
        ranked = cluster.sort_values(["block", "alpha"], ascending=[True, False])
        ranked = ranked.assign(rank=np.arange(1, len(ranked) + 1))
        blocks = ranked.groupby("block")
        spans = blocks["rank"].min() - 0.5, blocks["rank"].max() + 0.5
        axes.vlines(blocks["block_share"].first(), *spans, color=RED, linewidth=2.5)
        dot = 3 if len(ranked) <= 150 else 0.8
        axes.plot(ranked["share"], ranked["rank"], ".", color=BLUE, markersize=dot)
        axes.set(xscale="log", ylim=(len(ranked) + 1, 0))
        axes.set_title(f"Type {number}: {count(blocks.ngroups, 'block')}")
        axes.xaxis.set_major_formatter(PERCENT)
        if named:
            axes.set_yticks(ranked["rank"], list(table.labels[ranked["taxon"]]), fontsize=6)
    low, high = np.log10([rows["share"].min(), rows["share"].max()])
    decades = np.arange(np.ceil(high), np.floor(low) - 1, -1)
    grid[0].set_xticks(10 ** decades[:: -(-len(decades) // (6 if across == 1 else 3))])
    grid[0].set_xlim(10 ** (np.floor(low) - 0.1), 10 ** (np.ceil(high) + 0.1))
    grid[0].xaxis.minorticks_off()
    figure.supxlabel("Share expected by the model", fontsize="medium")
    if not named:
        grid[0].yaxis.set_major_locator(MaxNLocator(integer=True))
        figure.supylabel("Taxa, by rank within the type", fontsize="medium")
    caption = (
        "Blocks of about equally abundant taxa. Dots are the taxa's own estimates, and each bar "
        "is the mean that a block shares. Sharing a block says nothing about interaction."
    )
    return Drawing("mixture_blocks", figure, caption)


def draw_moves(moves: Moves) -> Drawing:
    shares, steps = (
        moves.table.pivot(index="from_cluster", columns="to_cluster", values=name)
        for name in ("share", "steps")
    )
    side = min(1.2 + 0.5 * len(shares), 6)
    figure = new_figure(side, side + 1)
    axes = figure.subplots()
    image = heat_map(axes, 100 * shares, "Blues", Normalize(0, 100), "white")
    write_cells(axes, steps.map("{:,}".format).where(shares.notna(), ""), shares > 0.55, size=7.5)
    figure.colorbar(image, ax=axes, label="Share of the row (%)", shrink=0.8)
    axes.set_xticks(range(len(shares)), shares.columns)
    axes.set_yticks(range(len(shares)), shares.index)
    axes.set(xlabel="Type at the next visit", ylabel="Type at this visit", aspect=1, frame_on=False)
    caption = (
        f"Moves between types from one visit to the next, typically {moves.lag} later. Numbers "
        "count the steps. Those on the diagonal stayed in their type."
    )
    return Drawing("mixtures_moves", figure, caption)
