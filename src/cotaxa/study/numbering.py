"""Subjects that are numbered again in each arm or cage, told from those of a crossover."""

from collections.abc import Iterator

from cotaxa.arrays import Array, IntArray
from cotaxa.study.checks import Finding
from cotaxa.study.design import Design
from cotaxa.study.likeness import Strata
from cotaxa.study.spans import arms_of
from cotaxa.study.subjects import crossing, is_nested, numbered

SAME_THROUGHOUT = 0.01
"""The p-value below which a label has been shown to mean the same in several arms."""
ALIKE_WITHIN = 0.05
FULL = 0.8
"""Numbers that start again fill at least this share of the table of numbers by cages."""


def renumbered(profiles: Array, terms: Array, design: Design) -> Iterator[Finding]:
    """The declared levels whose labels start again in each arm, or in each of another level."""
    levels = {str(name): numbered(own) for name, own in design.clusters.items()}
    for name in levels:
        for arm, own in arms_of(design).items():
            if starts_again(levels[name], own, profiles, terms):
                levels[name] = crossing(levels[name], own)
                yield Finding(name, "renumbered", arm)
    for name in sorted(levels, key=lambda name: levels[name].max()):
        for other, own in levels.items():
            cells, pairs = crossing(levels[name], own), (levels[name].max() + 1) * (own.max() + 1)
            is_grid = design.time is None and cells.max() + 1 == cells.size >= FULL * pairs
            test = _may_start_again if is_grid else starts_again  # single samples have no likeness
            if test(levels[name], own, profiles, terms):
                levels[name] = cells
                yield Finding(name, "renumbered", other)


def starts_again(labels: IntArray, outer: IntArray, profiles: Array, terms: Array) -> bool:
    """Whether a label's samples are alike in one `outer` group, and not from one to another."""
    if not _may_start_again(labels, outer, profiles, terms):
        return False
    strata = Strata(profiles, terms, [outer])
    apart = strata.likeness(crossing(labels, outer))
    return apart.p < ALIKE_WITHIN and apart.gain > strata.likeness(labels).gain


def _may_start_again(labels: IntArray, outer: IntArray, profiles: Array, terms: Array) -> bool:
    """Whether most labels recur in several `outer` groups, with no sign of being the same."""
    cells = crossing(labels, outer)
    if cells.max() - labels.max() < (labels.max() + 1) / 2 or is_nested(outer, labels):
        return False
    return Strata(profiles, terms, [cells, outer]).likeness(labels).p >= SAME_THROUGHOUT
