"""Which ids keep to the naming of a table's samples or taxa, and which stand out from it."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from cotaxa.arrays import BoolArray, IntArray
from cotaxa.tables import headings, names
from cotaxa.tables.headings import is_a
from cotaxa.tables.lineages import is_lineage, names_nothing

_PATHWAY = re.compile(r"[\w+-]+: .*")
_ORGANISM = re.compile(r"ba[ck]t[eé]r|archae|fung|vir[ua]|phage|alga|myc|flagell|ciliat", re.I)
_INFORMAL_CLADE = re.compile(r".*(\d|marine|gut|soil).*[ _.](group|cluster)")


class Naming(NamedTuple):
    proven: BoolArray
    """Ids that are surely data: in a numbered series, listed in another file, or plainly taxa."""
    usual: BoolArray
    """Ids that are formed as most are. Without a convention, all that show no other sign."""
    points: IntArray
    """The signs that an id names a descriptor."""


def where(ids: Sequence[str], test: Callable[[str], object], among: BoolArray) -> BoolArray:
    """Which of the ids that `among` selects pass `test`."""
    found = among.copy()
    found[among] = [bool(test(ids[at])) for at in np.flatnonzero(among).tolist()]
    return found


def sample_naming(ids: Sequence[str], listed: Collection[str]) -> Naming:
    """A point each for a word such as "length", and for having no number where samples have."""
    sizes = _series_sizes(ids)
    proven = sizes > 2
    proven |= where(ids, lambda name: name in listed or names.words(name) & names.CONTROLS, ~proven)
    is_open = ~proven & ~where(ids, str.isupper, sizes > 0)  # Random codes spell words by chance.
    worded = where(ids, lambda name: names.words(name) & names.ABOUT_TAXA, is_open)
    if not proven.any() and worded.mean() > 0.8:  # as in Ann_reads and Bob_reads
        worded[:] = False
    usual = proven | ((sizes > 0) & ~worded)
    if usual.sum() < max(3, len(ids) / 3):
        return Naming(proven, ~worded, worded.astype(np.int64))
    return Naming(proven, usual, worded.astype(np.int64) + ~usual)


def taxon_naming(ids: Sequence[str], listed: Collection[str], are_rows: bool) -> Naming:
    """A point each for a word such as "days", for looking like no taxon where the others do, and
    for then being a plain word. The usual names of facts, such as "age", have three."""
    microbes = [name for name in ids[:200] if names.is_scientific(name) and not is_lineage(name)]
    if microbes and all(name[0].islower() for name in microbes):  # as janitor's clean_names writes
        ids = [name if name in listed else name[:1].upper() + name[1:] for name in ids]
    sizes = _series_sizes(ids)
    proven = (sizes > 2) & (5 * sizes >= len(ids))
    proven |= where(ids, lambda name: name in listed or _is_taxon(name), ~proven)
    known = where(ids, lambda name: is_a(headings.SAMPLE_VARIABLE, name), ~proven)
    worded = where(ids, lambda name: names.words(name) & names.ABOUT_SAMPLES, ~proven)
    points = 3 * known + worded + where(ids, lambda name: name.startswith("#"), ~proven)
    usual = proven | where(ids, _could_be_taxon, ~proven & ~known)
    if (~usual).sum() > 10 and np.mean(sizes[~usual] > 0) > 0.8:
        usual |= (sizes > 0) & ~worded  # codes, such as those of genes

    is_one_block = usual[usual.argmax() :][: usual.sum()].all()
    examples = [ids[at] for at in np.flatnonzero(usual)[:50]]
    are_latin = 2 * sum(map(names.is_latin, examples)) > len(examples)
    is_bar_plot = is_one_block and 2 * sum(";" in name for name in examples) > len(examples)
    if not is_bar_plot and usual.sum() < max(
        3, len(ids) / (5 if is_one_block and not are_latin else 2)
    ):
        return Naming(proven, points == 0, points)
    plain = ~usual & ((sizes == 0) | (is_bar_plot and (~usual).sum() > 1))
    if are_latin and not is_bar_plot and not all(re.search(r"[\W_]", name) for name in examples):
        # Among genera, a word with a capital could be one more.
        plain = where(ids, lambda name: name[:1].islower(), plain)
    elif are_latin and not is_bar_plot:
        plain = where(ids, lambda name: name[:1].islower() or _is_word(name), plain)
    if are_rows:  # Facts stand above the taxa. An odd name below them is rather one more taxon.
        plain[usual.argmax() :] = False
    return Naming(proven, usual, points + ~usual + plain)


def _series_sizes(ids: Sequence[str]) -> IntArray:
    """For each id, how many differ from it only in their digits. 0 if it has none."""
    stems = [re.sub(r"\d+", "0", name) for name in ids]
    uses = Counter(stems)
    return np.array([uses[stem] * ("0" in stem) for stem in stems])


def _is_word(name: str) -> bool:
    """In a script without case, such as Chinese, no space parts the words of a name either."""
    return name.isalpha() and name.lower() != name.upper()


def _is_taxon(name: str) -> bool:
    if name.casefold() == "host":  # reads of the host, or who the host is
        return False
    is_formed = is_lineage(name) or _PATHWAY.fullmatch(name) or _INFORMAL_CLADE.fullmatch(name)
    return bool(is_formed or names.looks_like_taxon(name) or (name and names_nothing(name)))


def _could_be_taxon(name: str) -> bool:
    if names.is_latin(name):
        return names.ABOUT_SAMPLES.isdisjoint(names.words(re.split(r"[ _.]", name)[0]))
    found = names.words(name)
    return (
        bool(found & names.ORGANISMS or _ORGANISM.search(name)) and not found & names.ABOUT_SAMPLES
    )
