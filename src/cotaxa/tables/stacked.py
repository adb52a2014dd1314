"""Tables in which ranks or strata are stacked, so that a read is in the rows of several clades.

A hierarchy is proposed from whatever could spell one out: the ids, or a column of lineages,
parents or ranks. It is accepted if the values are cumulative along it.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd
from scipy import sparse

from cotaxa.arrays import BoolArray, IntArray
from cotaxa.tables import headings
from cotaxa.tables.conventions import where
from cotaxa.tables.headings import is_a, rank_prefix
from cotaxa.tables.lineages import (
    LETTERS,
    LEVELS,
    RANKS,
    UNRANKED,
    clades,
    has_ranks,
    names_nothing,
)
from cotaxa.tables.notes import Note
from cotaxa.tables.ranks import rank_level

_USUAL_MARKS = re.compile(r"[;|]|\.(?=[kpcofgst]__)")
_OTHER_MARKS = "./>\\,:_- "
_UNNAMED_END = re.compile(r"([;|] ?([a-z]?__|NA)?)+$")


class Unstacked(NamedTuple):
    keep: BoolArray
    lineages: list[str]
    notes: list[Note]


def unstack(
    matrix: sparse.csr_array,
    ids: Sequence[str],
    lineages: list[str],
    about: pd.DataFrame,
    rank: str | None,
) -> Unstacked:
    """Which taxa of a samples-by-taxa matrix to keep so that no read counts twice.

    In a cumulative table a clade holds at least the sum of the clades in it, and only the leaves
    are kept. With `rank`, the rows of that rank are the leaves: they hold reads that go no deeper.
    """
    parents = _by_prefix(ids, _USUAL_MARKS)
    if _is_spelt_out(ids, parents):
        if _is_cumulative(matrix, ids, parents, is_spelt_out=True):
            return _leaves(matrix, ids, lineages, parents, _levels(ids), rank)
        if not any(_UNNAMED_END.search(name) for name in ids) or (parents < 0).mean() < 0.5:
            text = (
                "Some lineages lie within others, but their values are not cumulative: each holds "
                "only the reads that go no deeper, so all were kept."
            )
            return Unstacked(np.ones(len(ids), dtype=bool), lineages, [Note(text)])
    stated = _stated_levels(ids, about)
    names = next((about[each].tolist() for each in about if is_a(headings.NAME, each)), list(ids))
    found = []
    for parents, paths, own in _hierarchies(ids, names, lineages, about, stated):
        is_spelt_out = 2 * int((parents >= 0).sum()) > len(ids)
        if _is_cumulative(matrix, paths, parents, is_spelt_out):
            known = _lineages_along(parents, own, stated) if own else lineages
            found.append(_leaves(matrix, ids, known, parents, _levels(known), rank))
            if is_spelt_out:
                return found[-1]
    # Rows between the ranks, such as NCBI's clades, lie within rows that have one.
    is_unranked = (stated < 0) & (stated.max() >= 0)
    is_between = where(names, lambda name: not names_nothing(name), is_unranked)
    parents = _by_order(stated)
    if 2 * (parents >= 0).sum() > (stated >= 0).sum() and _is_cumulative(
        matrix, ids, parents, True
    ):
        if _are_names(lineages):
            lineages = _lineages_along(parents, names, stated)
        return _leaves(matrix, ids, lineages, parents, stated, rank, is_between)
    found += _one_rank(matrix, lineages, stated, is_between, rank)
    whole = Unstacked(np.ones(len(ids), dtype=bool), lineages, [])
    return min(found, key=lambda each: int(each.keep.sum()), default=whole)


def _are_names(lineages: list[str]) -> bool:
    return all(len(clades(each)) < 2 for each in lineages[:50])


def _is_spelt_out(ids: Sequence[str], parents: IntArray) -> bool:
    children = np.flatnonzero(parents >= 0).tolist()
    return 2 * len(children) > len(ids) or any(has_ranks(ids[at]) for at in children)


def _hierarchies(
    ids: Sequence[str], names: list[str], lineages: list[str], about: pd.DataFrame, levels: IntArray
) -> Iterator[tuple[IntArray, Sequence[str], Sequence[str]]]:
    """Each taxon's parent, its path as written, and if its lineage has to be made, its own name."""
    has_levels = bool((levels >= 0).any()) and _are_names(lineages)
    for heading in about:
        if is_a(headings.PARENT, heading):
            columns = [list(ids), *(about[each].tolist() for each in about if each != heading)]
            links = (_by_lookup(own, about[heading].tolist()) for own in columns)
            yield max(links, key=lambda each: int((each >= 0).sum())), ids, names
    written = [list(ids), lineages]
    spelt = [each for each in about if re.search("lineage|path", each, re.I)]
    written += [about[each].tolist() for each in spelt if not is_a(headings.RANK_PATH, each)]
    written.append(
        [f"{path};{name}" if path else name for path, name in zip(lineages, names, strict=True)]
        if any(lineages)
        else []
    )
    for paths in written:
        # A table of OTUs repeats its lineages.
        if len(set(paths)) > 0.8 * len(ids) and re.search("[;|]", "".join(paths[:500])):
            trimmed = [_UNNAMED_END.sub("", path) for path in paths]
            yield _by_prefix(trimmed, _USUAL_MARKS), paths, names if has_levels else ()
    start = "".join(ids[:500])
    for mark in _OTHER_MARKS:
        if mark in start:
            parents = _by_prefix(ids, re.compile(re.escape(mark)))
            own = [
                name if above < 0 or mark == " " else name[len(ids[above]) :].strip(f"{mark} ")
                for name, above in zip(ids, parents.tolist(), strict=True)
            ]
            yield parents, ids, () if any(lineages) or mark == " " else own


def _by_prefix(paths: Sequence[str], marks: re.Pattern[str]) -> IntArray:
    """For each path, the place of the longest other that it extends at one of `marks`, or -1."""
    places = {path.removesuffix(";"): at for at, path in enumerate(paths)}
    parents = np.full(len(paths), -1)
    for path, at in places.items():
        for mark in reversed(list(marks.finditer(path))):
            if mark.start() and (above := places.get(path[: mark.start()].rstrip())) is not None:
                parents[at] = above
                break
    return parents


def _by_lookup(ids: Sequence[str], parents: Sequence[str]) -> IntArray:
    places = {name: at for at, name in enumerate(ids) if name}
    found = np.array([places.get(name, -1) for name in parents])
    return np.where(found == np.arange(len(ids)), -1, found)


def _by_order(levels: IntArray) -> IntArray:
    """The parents, if each clade is followed by those in it."""
    parents = np.full(len(levels), -1)
    above: list[int] = []
    for at in np.flatnonzero(levels >= 0).tolist():
        while above and levels[above[-1]] >= levels[at]:
            above.pop()
        parents[at] = above[-1] if above else -1
        above.append(at)
    return parents


def _levels(lineages: Sequence[str]) -> IntArray:
    named = ([step.level for step in clades(each) if step.name] for each in lineages)
    return np.array([levels[-1] if levels else UNRANKED for levels in named])


def _stated_levels(ids: Sequence[str], about: pd.DataFrame) -> IntArray:
    """Each taxon's place in RANKS, by a column of ranks or by a prefix such as g__."""
    for heading in about:
        if is_a(headings.RANK, heading):
            known = {each: _level_of(normalize("NFKC", each)) for each in set(about[heading])}
            tops = [each for each, level in known.items() if level == 0]
            if len(tops) > 1:  # a kingdom lies within a domain
                known |= {each: UNRANKED for each in tops if each.lower().startswith("k")}
            return np.array([known[each] for each in about[heading]])
    levels = np.full(len(ids), UNRANKED)
    short = [at for at, name in enumerate(ids) if "__" in name and not _USUAL_MARKS.search(name)]
    if 2 * len(short) > len(ids):  # Among bare names, a few like f__Lachnospiraceae are bins.
        levels[short] = [
            clades(ids[at])[0].level if has_ranks(ids[at]) else UNRANKED for at in short
        ]
    return levels


def _level_of(rank: str) -> int:
    if number := re.fullmatch(r"L?([1-8])", rank):
        return int(number[1]) - 1
    letter = rank.lower() if len(rank) == 1 else rank_prefix(rank)
    return LEVELS.get(letter, UNRANKED)


def _lineages_along(parents: IntArray, names: Sequence[str], levels: IntArray) -> list[str]:
    """Each taxon's lineage, with the ranks that are known."""
    lineages = []
    is_ranked = bool((levels >= 0).any())
    for at in range(len(names)):
        path = [at]
        while parents[path[-1]] >= 0 and parents[path[-1]] not in path:
            path.append(int(parents[path[-1]]))
        steps = [
            f"{LETTERS[levels[each]]}__{names[each]}"
            if levels[each] >= 0 and "__" not in names[each]
            else names[each]
            for each in reversed(path)
            if each == at or levels[each] >= 0 or not is_ranked
        ]
        lineages.append(";".join(steps))
    return lineages


def _is_cumulative(
    matrix: sparse.csr_array, paths: Sequence[str], parents: IntArray, is_spelt_out: bool
) -> bool:
    children = np.flatnonzero(parents >= 0)
    if not children.size:
        return False
    links = (np.ones(len(children)), (children, parents[children]))
    below = (matrix @ sparse.csr_array(links, shape=(len(paths), len(paths)))).tocoo()
    has_bars = is_spelt_out and "|" in paths[children[0]]  # the style of MetaPhlAn and Kraken
    if not below.nnz:
        return has_bars
    own = matrix[below.row, below.col]
    is_whole = np.array_equal(own, np.rint(own))
    slack = 0 if is_whole else 0.01 * below.data + 1e-4 * matrix.data.max()
    short = np.mean(own < below.data - slack)
    if has_bars:
        return bool(short < 0.25)
    if not is_spelt_out:  # A few names that extend others prove nothing, and rare taxa tie.
        is_equal = np.abs(own - below.data) <= (0 if is_whole else 0.002 * below.data)
        return bool(is_equal.mean() > 0.5 and short < 0.1 and len(set(own[is_equal])) > 1)
    if np.mean(np.abs(own - below.data) <= slack) > 0.5:
        return bool(short < 0.1)
    # In MGnify's and QIIME's tables a clade can outweigh its members by chance.
    is_marked = any(path.startswith("sk__") or path.endswith("__") for path in paths)
    return not is_marked and bool(short < 0.01) and len(set(parents[children])) > 1


def _leaves(
    matrix: sparse.csr_array,
    ids: Sequence[str],
    lineages: list[str],
    parents: IntArray,
    levels: IntArray,
    rank: str | None,
    ignored: BoolArray | None = None,
) -> Unstacked:
    children = np.flatnonzero(parents >= 0)
    keep = np.ones(len(ids), dtype=bool) if ignored is None else ~ignored
    is_root = keep & (parents < 0)
    if all(re.fullmatch(r"[^|]+\|unclassified", ids[at]) for at in children.tolist()):
        text = "Rows are repeated under their only stratum, 'unclassified', and were read once."
        return Unstacked(parents < 0, lineages, [Note(text)])
    if rank is not None:
        keep[children] = levels[parents[children]] < rank_level(rank)
        for _ in RANKS:  # what lies within a dropped clade that has no rank
            keep[children] &= keep[parents[children]]
    keep[parents[keep & (parents >= 0)]] = False
    sums = matrix.sum(axis=0)
    top, left = sums[is_root].sum(), sums[is_root].sum() - sums[keep].sum()
    text = (
        f"Ranks are stacked, each holding those below it, so only the {keep.sum():,} leaves of "
        f"the {len(ids):,} lineages were kept."
    )
    if np.array_equal(sums, np.rint(sums)) and left > 0:
        text += f" That leaves out {left:,.0f} reads ({left / top:.1%}) that stop above the leaves."
    elif left > 1e-4 * top:
        text += f" That leaves out {left / top:.2%} of the total, which stops above the leaves."
    return Unstacked(keep, lineages, [Note(text)])


def _one_rank(
    matrix: sparse.csr_array,
    lineages: list[str],
    levels: IntArray,
    is_between: BoolArray,
    rank: str | None,
) -> list[Unstacked]:
    """Stacked ranks in any order show by adding up to much the same."""
    present = np.unique(levels[levels >= 0])
    if len(present) < 2:
        return []
    sums = matrix @ (levels[:, None] == present).astype(float)
    top = sums[:, :1]
    is_equal = np.allclose(sums[:, 1:2], top, rtol=0.01)
    if not is_equal and not (len(present) > 2 and ((sums <= 1.01 * top) & (sums >= top / 3)).all()):
        return []
    level = rank_level(rank) if rank and rank_level(rank) in present else present[-1]
    share = sums[:, present == level].sum() / max(top.sum(), 1e-300)
    text = (
        f"Ranks are stacked, so only the {(levels == level).sum():,} taxa of one were kept. "
        f"They hold {share:.1%} of the top rank."
    )
    return [Unstacked((levels == level) | ((levels < 0) & ~is_between), lineages, [Note(text)])]
