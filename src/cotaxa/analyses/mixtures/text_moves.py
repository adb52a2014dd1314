"""The moves between types, in words."""

from cotaxa.analyses.mixtures.moves import Moves
from cotaxa.analyses.section import Listing, Part


def describe_moves(moves: Moves) -> Part:
    table = moves.table
    total, same = table["steps"].sum(), table["from_cluster"] == table["to_cluster"]
    leaving, arriving = (table.groupby(end)["steps"].sum() for end in table.columns[:2])
    finding = (
        f"From one visit to the next, typically {moves.lag} later, the type stays the same in "
        f"{table.loc[same, 'steps'].sum() / total:.0%} of {total:,} steps, against "
        f"{leaving @ arriving / total**2:.0%} by chance."
    )
    commonest = ""
    for move in table[~same & (table["steps"] > 0)].nlargest(1, "steps").itertuples():
        back = table.set_index(list(table.columns[:2])).at[
            (move.to_cluster, move.from_cluster), "steps"
        ]
        commonest = (
            f"The commonest move is from type {move.from_cluster} to {move.to_cluster} "
            f"({move.steps:,}, and {back:,} the other way)."
        )
    caution = (
        "A sample near the border of two types can change type with little change in its taxa, "
        "above all where the types are parts of a continuum."
    )
    rows = table[table["steps"] > 0].set_axis(
        ["From type", "To type", "Steps", "Share of those from it", "Subjects"], axis="columns"
    )
    listing = Listing("Moves between types", rows, "mixtures/moves.tsv")
    return Part("Moves between types", finding, [commonest, caution], ["mixtures_moves"], [listing])
