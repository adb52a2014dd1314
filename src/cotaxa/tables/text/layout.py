"""The part that each column of a text table plays: ids, values or something else."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from cotaxa.errors import CotaxaError, some
from cotaxa.tables import headings
from cotaxa.tables.headings import describes_rows, holds_facts, is_a, key, names_rows, rank_prefix
from cotaxa.tables.lineages import has_ranks
from cotaxa.tables.names import is_sequence
from cotaxa.tables.numbers import is_number, is_words
from cotaxa.tables.text.head import Head


@dataclass
class Layout:
    """Columns are counted from 0. Any that is not listed is passed over."""

    ids: list[int]
    """The column of ids, or the columns of ranks that together make an id."""
    values: dict[int, str]
    annotations: list[int] = field(default_factory=list)
    blank: list[int] = field(default_factory=list)
    """Columns without a heading, which must be empty."""


def find_layout(head: Head, passed_over: Collection[int] = ()) -> Layout:
    """Every column that holds numbers is among the values, unless its heading says otherwise."""
    header, columns = head.header, head.columns
    blank = [at for at, heading in enumerate(header) if not heading and not any(columns[at])]
    skipped = {*blank, *passed_over}
    used = [at for at in range(len(header)) if at not in skipped]
    if are_row_numbers(header[used[0]], columns[used[0]]) and _are_names(
        header, columns, used[1:2]
    ):
        used.pop(0)
    layout = Layout(_id_columns(header, columns, used), {}, blank=blank)

    def is_in_series(at: int) -> bool:
        """A column of text that is named like the numbers beside it is faulty, and not a note."""
        beside = {at - 1, at + 1}.intersection(head.numeric)
        return any(stem(header[at]) == stem(header[other]) != "" for other in beside)

    def holds_values(at: int) -> bool:
        name, cells = header[at], columns[at]
        if name[-1:].isdigit() and all(map(is_number, cells[:3])):
            return True  # even if it is named like a rank, as Level1 is
        if any(map(is_number, cells)) and not _is_text(cells):
            # One that is named like a fact about samples could be a sample, such as PH.
            return not (holds_facts(name) and (describes_rows(name) or at not in head.numeric))
        return not holds_facts(name) and (not any(map(is_words, cells)) or is_in_series(at))

    for at in used:
        if at in layout.ids:
            continue
        if holds_values(at):
            layout.values[at] = header[at]
        else:
            layout.annotations.append(at)
    if not layout.values:
        raise CotaxaError(
            f"It has no column of counts, only {some(header, 5)}. If it is metadata or a "
            "taxonomy, give it beside the table, with --metadata or --taxonomy."
        )
    return layout


def _is_text(cells: list[str]) -> bool:
    """Whether most cells are words. Strains and cages can have names that are numbers."""
    if all(map(is_number, cells[:3])):
        return False
    return sum(map(is_words, cells)) > max(2, sum(map(is_number, cells)))


def stem(name: str) -> str:
    """What the names of one series have in common."""
    if is_sequence(name) or has_ranks(name):
        return "a sequence" if is_sequence(name) else "a lineage"
    return re.sub(r"\d+", "", name)


def are_row_numbers(heading: str, cells: list[str]) -> bool:
    """Whether this is the unnamed index that R and pandas write, with gaps if rows were cut."""
    is_unnamed = key(heading) in ("", "x", "no", "row", "index", "unnamed0", "1")
    return is_unnamed and all(cell.isdecimal() for cell in cells)


def _are_names(header: list[str], columns: list[list[str]], places: list[int]) -> bool:
    return any(
        len(set(columns[at])) == len(columns[at])
        and (names_rows(header[at]) or all(map(is_words, columns[at])))
        for at in places
    )


def _id_columns(header: list[str], columns: list[list[str]], used: list[int]) -> list[int]:
    """The first column, unless its heading or its numbers show that the ids are elsewhere."""
    first, corner = used[0], header[used[0]]
    if not corner or is_a(headings.ID, corner):
        return [first]
    named = [at for at in used if is_a(headings.ID, header[at])]
    is_numeric = all(map(is_number, columns[first]))
    is_fact = holds_facts(corner)
    if not is_numeric and not is_fact and _are_names(header, columns, [first]):
        return [first]
    is_distinct = len(set(columns[first])) == len(columns[first])
    if is_distinct and (is_numeric or names_rows(corner)) and is_fact:
        named = [at for at in named if key(header[at]) != "name"]  # Names can repeat.
    if named and key(corner) not in ("taxonomyid", "taxid"):
        return named[:1]
    ranks = [at for at in used if rank_prefix(header[at])]
    if first in ranks:
        return ranks
    if is_fact and not is_distinct:
        return [next((at for at in used if names_rows(header[at])), first)]
    if not is_numeric or is_fact:
        return [first]
    names = [at for at in used if _are_names(header, columns, [at])]
    stems = {stem(header[at]) for at in used[:2]}
    holds_values = len(stems) < len(used[:2]) or not is_distinct
    if names and (holds_values or not describes_rows(header[names[-1]])):
        return names[-1:]
    if holds_values:
        raise CotaxaError(
            f"Its first column, {some([corner])}, seems to hold values and not distinct ids "
            f"({some(columns[first])}). Add a first column that names each row."
        )
    return [first]
